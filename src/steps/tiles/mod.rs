//! Brings to each worker's nodes the feature rows of their neighbours, for SpMM and SDDMM.
//!
//! A *tile* is as many of a worker's nodes as it can hold a row for. Its edges are in order of their
//! neighbours, whose rows arrive in that same order, each once, and stream by. So neither a hub nor
//! a wide feature needs more memory, and a node hears from its neighbours in one fixed order.
//!
//! Sending rows takes a pass over all of them. So tiles that need few get theirs together, as one
//! *wave*, and the passes never cost more than the sending itself.

mod plain;

use std::ops::Range;

use super::feature::Real;
use super::{Sharded, Worker};
use crate::graph::Direction;
use crate::memory::{Spool, Wide};
use crate::runtime::{Runtime, WideRow};
use crate::sparse::{BinaryOp, Coo, Reduce, Reducer, Tensor};
use crate::store::Edge;
use crate::{Result, hooks};

/// A GPU counts a tile's values in 31 bits, and [`NEW_NEIGHBOR`] needs the top bit of a place.
const MAX_TILE_BYTES: usize = 2 << 30;

/// The most that the neighbours' rows of one batch take, on a CPU.
const BATCH_BYTES: usize = 2 << 20;

/// Marks an edge whose neighbour is not that of the edge before it.
const NEW_NEIGHBOR: u32 = 1 << 31;

pub struct Tile {
    pub nodes: Range<u64>,
    /// For each edge, its node's place in the tile; and its value, if they have any.
    places: Spool<u32>,
    values: Spool<u64>,
    /// How many neighbours its edges have.
    neighbors: u64,
}

/// Consecutive tiles. Every worker has as many in each wave, so some may be empty.
pub struct Wave {
    tiles: Vec<Tile>,
    /// One of our nodes, a worker that needs its row, and for which of its tiles; by node.
    wanted: Spool<[u64; 3]>,
}

/// Some of a tile's edges, as a matrix from their neighbours' rows to the tile's nodes.
pub struct TileBatch<'b, T: Real> {
    pub entries: Coo<i32>,
    pub neighbors: Tensor<T>,
    pub values: &'b [u64],
}

/// Gives an edge its value, from its number.
pub type Valuer<'v> = &'v mut dyn FnMut(u64, &Edge) -> Result<u64>;

/// How many rows of so many bytes fit the worker and its device.
fn tile_len(worker: &Worker, row_bytes: usize) -> usize {
    let on_device = worker.device.limits().sort_edges.saturating_mul(32);
    let bytes = (worker.runtime.budget.work_bytes / 2).min(on_device).min(MAX_TILE_BYTES);
    hooks::step_size().unwrap_or(bytes / row_bytes).max(1)
}

/// Cuts `nodes` into stretches whose rows of so many bytes fit the worker and its device, and gives
/// each its share of `items`: rows of `width` words, of which the one `at` this place is a node.
pub fn deal_to_tiles(
    worker: &Worker,
    nodes: &Range<u64>,
    row_bytes: usize,
    items: Spool<Wide>,
    width: usize,
    at: usize,
) -> Result<Vec<(Range<u64>, Spool<Wide>)>> {
    let len = tile_len(worker, row_bytes);
    let tile = |first| first..nodes.end.min(first + len as u64);
    let tiles: Vec<_> = nodes.clone().step_by(len).map(tile).collect();
    let tile_of = |item: &[u64]| (item[at] - nodes.start) as usize / len;
    let dealt = worker.runtime.deal(items, width, 0..tiles.len(), &tile_of)?;
    Ok(tiles.into_iter().zip(dealt).collect())
}

/// Which edges the tiles have.
pub struct Tiling<'l> {
    pub direction: Direction,
    /// Whether each edge type is among them.
    pub followed: &'l [bool],
    pub row_bytes: usize,
    /// The value of an edge to add from each node to itself.
    pub self_loop: Option<u64>,
}

/// Our tiles.
pub fn waves(
    worker: &mut Worker,
    graph: &Sharded,
    layout: &Tiling,
    mut valuer: Option<Valuer>,
) -> Result<Vec<Wave>> {
    if valuer.is_none()
        && let Some(waves) = plain::waves(worker, graph, layout)?
    {
        return Ok(waves);
    }
    let width = 2 + usize::from(valuer.is_some());
    let mut edges = worker.runtime.route(|outbox| {
        graph.for_each_edge(|number, edge| {
            let [node, neighbor] = layout.direction.orient([edge.src, edge.dst]);
            let lane = graph.nodes.owner(node);
            match &mut valuer {
                _ if !layout.followed[edge.edge_type] => Ok(()),
                Some(valuer) => outbox.push_row(lane, &[neighbor, node, valuer(number, &edge)?]),
                None => outbox.push_row(lane, &[neighbor, node]),
            }
        })
    })?;
    if !graph.is_sorted_by(layout.direction.opposite()) {
        let mut sorted = worker.runtime.sort_wide(edges, width);
        let mut rows = worker.runtime.writer();
        while let Some(row) = sorted.next()? {
            rows.push_row(row)?;
        }
        edges = rows.finish()?;
    }
    let mut dealt = deal_to_tiles(worker, &graph.nodes.ours, layout.row_bytes, edges, width, 1)?;
    let count = worker.runtime.fold(dealt.len(), Ord::max)?;
    dealt.resize(count, (0..0, Spool::default()));

    let mut waves = Vec::new();
    let mut tiles = Vec::new();
    let mut needed = worker.runtime.writer();
    let mut rows_to_send = 0;
    for (number, (nodes, edges)) in dealt.into_iter().enumerate() {
        let need =
            |neighbor| needed.push([neighbor, worker.runtime.index as u64, tiles.len() as u64]);
        let tile = Tile::new(&worker.runtime, nodes, edges, width, layout.self_loop, need)?;
        rows_to_send += worker.runtime.enumerate(tile.neighbors)?.total();
        tiles.push(tile);
        if 2 * rows_to_send >= graph.manifest.num_nodes || number + 1 == count {
            let wanted = worker.runtime.send_to_owners(needed.finish()?, &graph.nodes)?;
            waves.push(Wave { tiles: std::mem::take(&mut tiles), wanted: wanted.into_spool()? });
            rows_to_send = 0;
        }
    }
    Ok(waves)
}

impl Wave {
    /// As [`Wave::fetch`], for one `value` of each of our nodes, which are asked for in order.
    pub fn fetch_values(
        &self,
        runtime: &mut Runtime,
        mut value: impl FnMut(u64) -> f64,
    ) -> Result<Vec<(&Tile, Spool<u8>)>> {
        if let [only] = &self.tiles[..] {
            let wanted = self.wanted.clone();
            let arrived = runtime.route(|outbox| {
                wanted.for_each(|[node, asker, _]| outbox.push(asker as usize, value(node)))
            })?;
            return Ok(vec![(only, arrived.cast())]);
        }
        let rows = self
            .wanted
            .clone()
            .map(&runtime.scratch, |[node, ..]| [node, value(node).to_bits()])?;
        self.fetch(runtime, rows.cast(), size_of::<f64>())
    }

    /// Sends our `rows` of so many `bytes` to the tiles that need them. Returns each of our tiles
    /// with the rows of its neighbours.
    pub fn fetch(
        &self,
        runtime: &mut Runtime,
        rows: Spool<Wide>,
        bytes: usize,
    ) -> Result<Vec<(&Tile, Spool<u8>)>> {
        let is_alone = self.tiles.len() == 1;
        let absent = vec![0; bytes.next_multiple_of(8)];
        let rows = runtime.wide_rows(rows, WideRow::width(bytes));
        let wanted = runtime.rows(self.wanted.clone());
        let arrived = runtime.join(wanted, rows, |&[_, asker, tile], row, outbox| {
            let row = row.map_or(&absent[..], WideRow::bytes);
            if is_alone {
                return outbox.extend(asker as usize, &row[..bytes]);
            }
            outbox.extend(asker as usize, &tile.to_ne_bytes())?;
            outbox.extend(asker as usize, row)
        })?;
        if is_alone {
            return Ok(vec![(&self.tiles[0], arrived)]);
        }
        let mut arrived = runtime.sort_wide(arrived.cast(), WideRow::width(bytes));
        let mut own = runtime.writer();
        let mut fetched = Vec::new();
        for (tile, number) in self.tiles.iter().zip(0..) {
            while let Some(row) = arrived.next_if(|key| key == number)? {
                own.extend(&WideRow::bytes(row)[..bytes])?;
            }
            fetched.push((tile, own.finish()?));
        }
        Ok(fetched)
    }
}

impl Tile {
    /// From its `edges`: rows of a neighbour, a node and perhaps a value. It will `need` each
    /// neighbour's row.
    fn new(
        runtime: &Runtime,
        nodes: Range<u64>,
        edges: Spool<Wide>,
        width: usize,
        self_loop: Option<u64>,
        mut need: impl FnMut(u64) -> Result<()>,
    ) -> Result<Tile> {
        let mut places = runtime.writer();
        let mut values = runtime.writer();
        let mut neighbors = 0;
        let mut last = None;
        let mut add = |edge: &[u64]| {
            let is_new = last.replace(edge[0]) != Some(edge[0]);
            if is_new {
                neighbors += 1;
                need(edge[0])?;
            }
            places.push((edge[1] - nodes.start) as u32 | if is_new { NEW_NEIGHBOR } else { 0 })?;
            edge.get(2).map_or(Ok(()), |&value| values.push(value))
        };
        let mut loops = self_loop
            .iter()
            .flat_map(|&value| nodes.clone().map(move |node| [node, node, value]))
            .peekable();
        let mut edges = edges.cast().reader();
        let mut words = Vec::new();
        while edges.read(width << 12, &mut words)? {
            runtime.cancel.check()?;
            for edge in words.chunks_exact(width) {
                while let Some(added) = loops.next_if(|added| added[0] < edge[0]) {
                    add(&added[..width])?;
                }
                add(edge)?;
            }
        }
        loops.try_for_each(|added| add(&added[..width]))?;
        Ok(Tile { nodes, places: places.finish()?, values: values.finish()?, neighbors })
    }

    pub fn len(&self) -> usize {
        (self.nodes.end - self.nodes.start) as usize
    }

    /// What each of its nodes gathers of the rows that `arrived`, each times its edge's value if they have any.
    pub fn reduce<T: Real>(
        &self,
        worker: &Worker,
        arrived: Spool<u8>,
        len: usize,
        rule: Reduce,
    ) -> Result<Vec<T>> {
        if (len, rule, self.values.len()) == (1, Reduce::Sum, 0) && !worker.device.is_gpu() {
            return self.add_up(worker, arrived);
        }
        let mut reducer = Reducer::new(rule, self.len() * len, &worker.operators())?;
        self.for_each_batch::<T>(worker, arrived, len, |batch| {
            let weights =
                Vec::from_iter(batch.values.iter().map(|&bits| T::nearest(f64::from_bits(bits))));
            let weights = Tensor::new([weights.len(), 1], weights)?;
            let message = match batch.values {
                [] => BinaryOp::CopyLhs(&batch.neighbors),
                _ => BinaryOp::Mul(&batch.neighbors, &weights),
            };
            Ok(reducer.add(&batch.entries, message)?)
        })?;
        Ok(reducer.finish()?)
    }

    /// Visits its edges, given the rows of `len` values that `arrived` for it.
    pub fn for_each_batch<T: Real>(
        &self,
        worker: &Worker,
        arrived: Spool<u8>,
        len: usize,
        mut visit: impl FnMut(TileBatch<T>) -> Result<()>,
    ) -> Result<()> {
        let bytes = len * size_of::<T>();
        let device = worker.operators();

        let most_bytes = if device.is_gpu() { worker.batch() * 128 } else { BATCH_BYTES };
        let size = worker.batch().min(most_bytes / bytes).max(1);
        let mut arrived = arrived.reader();
        let mut all_places = self.places.clone().reader();
        let mut all_values = self.values.clone().reader();
        let mut places = Vec::<u32>::new();
        let mut values = Vec::new();
        let mut last_row = Vec::<T>::new();
        while all_places.read(size, &mut places)? {
            worker.runtime.cancel.check()?;
            all_values.read(size, &mut values)?;
            // Row 0 is the last neighbour of the batch before, whose edges may go on.
            let mut count = 0;
            let sources = Vec::from_iter(places.iter().map(|place| {
                count += i32::from(place & NEW_NEIGHBOR != 0);
                count
            }));
            let targets = Vec::from_iter(places.iter().map(|place| (place & !NEW_NEIGHBOR) as i32));
            let mut neighbors = Vec::with_capacity((count as usize + 1) * len);
            let count = count as usize + 1;
            last_row.resize(len, T::from(0.0));
            neighbors.append(&mut last_row);
            arrived.append_as((count - 1) * len, &mut neighbors)?;
            last_row.extend_from_slice(&neighbors[(count - 1) * len..]);
            visit(TileBatch {
                entries: Coo::new([count, self.len()], sources, targets)?.to_device(&device)?,
                neighbors: Tensor::new([count, len], neighbors)?,
                values: &values,
            })?;
        }
        Ok(())
    }
}
