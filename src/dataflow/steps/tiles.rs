//! Brings to each worker's nodes the feature rows of their neighbours, for SpMM and SDDMM.
//!
//! A *tile* is as many of a worker's nodes as it can hold a row for. Its edges are in order of their
//! neighbours, whose rows arrive in that same order, each once, and stream by. So neither a hub nor
//! a wide feature needs more memory, and a node hears from its neighbours in one fixed order.

use std::ops::Range;

use super::feature::Real;
use super::{Sharded, Worker};
use crate::dataflow::rows::Row;
use crate::graph::Direction;
use crate::memory::{Column, Spool, SpoolWriter};
use crate::sparse::{Coo, Tensor};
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
    places: Spool,
    values: Spool,
    /// Pairs of one of our nodes and a worker that needs its row for its own tile, in order.
    wanted: Spool,
}

/// Some of a tile's edges, as a matrix from their neighbours' rows to the tile's nodes.
pub struct Batch<'b, T: Real> {
    pub entries: Coo<i32>,
    pub neighbors: Tensor<T>,
    pub values: &'b [u64],
}

/// Gives an edge its value, from its number.
pub type Valuer<'v> = &'v mut dyn FnMut(u64, &Edge) -> Result<u64>;

/// Cuts `nodes` into stretches whose rows of so many bytes fit the worker and its device.
pub fn tile_ranges(worker: &Worker, nodes: &Range<u64>, row_bytes: usize) -> Vec<Range<u64>> {
    let on_device = worker.device.limits().sort_edges.saturating_mul(32);
    let bytes = (worker.context.budget.work_bytes / 2).min(on_device).min(MAX_TILE_BYTES);
    let len = hooks::step_size().unwrap_or(bytes / row_bytes).max(1);
    nodes.clone().step_by(len).map(|first| first..nodes.end.min(first + len as u64)).collect()
}

/// Which edges the tiles have.
pub struct Layout<'l> {
    pub direction: Direction,
    /// Whether each edge type is among them.
    pub followed: &'l [bool],
    pub row_bytes: usize,
    /// The value of an edge to add from each node to itself.
    pub self_loop: Option<u64>,
}

/// Our tiles. Every worker has as many, so some may be empty.
pub fn tiles(
    worker: &mut Worker,
    graph: &Sharded,
    layout: &Layout,
    mut valuer: Option<Valuer>,
) -> Result<Vec<Tile>> {
    let width = 2 + usize::from(valuer.is_some());
    let mut edges = worker.route(|outbox| {
        graph.for_each_edge(|number, edge| {
            let [node, neighbor] = layout.direction.orient([edge.src, edge.dst]);
            let lane = graph.nodes.owner(node);
            match &mut valuer {
                _ if !layout.followed[edge.edge_type] => Ok(()),
                Some(valuer) => outbox.extend(lane, &[neighbor, node, valuer(number, &edge)?]),
                None => outbox.push(lane, [neighbor, node]),
            }
        })
    })?;
    if !graph.is_sorted_by(layout.direction.opposite()) {
        edges = worker.sorted(edges, width).into_spool()?;
    }
    let mut ranges = tile_ranges(worker, &graph.nodes.ours, layout.row_bytes);
    let count = worker.peers.gather(&ranges.len())?.into_iter().max().unwrap_or(0);
    ranges.resize(count, 0..0);
    let with_edges = ranges.into_iter().zip(std::iter::repeat_n(edges, count));
    with_edges
        .map(|(nodes, edges)| Tile::new(worker, graph, nodes, edges, width, layout.self_loop))
        .collect()
}

impl Tile {
    /// Picks those of `nodes` out of `edges`: rows of a neighbour, a node and perhaps a value.
    fn new(
        worker: &mut Worker,
        graph: &Sharded,
        nodes: Range<u64>,
        edges: Spool,
        width: usize,
        self_loop: Option<u64>,
    ) -> Result<Tile> {
        let [mut places, mut values, mut needed] =
            [(); 3].map(|()| SpoolWriter::new(&worker.scratch));
        let (index, mut last) = (worker.peers.index as u64, None);
        let mut add = |edge: &[u64]| {
            let is_new = last.replace(edge[0]) != Some(edge[0]);
            if is_new {
                needed.push([edge[0], index])?;
            }
            places.push((edge[1] - nodes.start) as u32 | if is_new { NEW_NEIGHBOR } else { 0 })?;
            edge.get(2).map_or(Ok(()), |&value| values.push(value))
        };
        let mut loops = self_loop
            .iter()
            .flat_map(|&value| nodes.clone().map(move |node| [node, node, value]))
            .peekable();
        let (mut edges, mut words) = (Column::new(edges), Vec::new());
        while edges.read(width << 12, &mut words).map(|()| !words.is_empty())? {
            graph.fate.check()?;
            for edge in words.chunks_exact(width).filter(|edge| nodes.contains(&edge[1])) {
                while let Some(added) = loops.next_if(|added| added[0] < edge[0]) {
                    add(&added[..width])?;
                }
                add(edge)?;
            }
        }
        loops.try_for_each(|added| add(&added[..width]))?;
        let wanted =
            worker.route_rows(needed.finish()?, 2, |node| graph.nodes.owner(node))?.into_spool()?;
        Ok(Tile { nodes, places: places.finish()?, values: values.finish()?, wanted })
    }

    pub fn len(&self) -> usize {
        (self.nodes.end - self.nodes.start) as usize
    }

    /// Sends our `rows` of `len` values to the tiles that need them, and visits our tile's edges.
    pub fn for_each_batch<T: Real>(
        &self,
        worker: &mut Worker,
        rows: Spool,
        len: usize,
        mut visit: impl FnMut(Batch<T>) -> Result<()>,
    ) -> Result<()> {
        let (bytes, device) = (len * size_of::<T>(), worker.operators());
        let (mut rows, absent) = (worker.in_order(rows, Row::width(bytes)), vec![0; bytes]);
        let arrived = worker.route(|outbox| {
            self.wanted.clone().for_each(|pairs: &[[u64; 2]]| {
                pairs.iter().try_for_each(|&[node, asker]| {
                    outbox.extend(
                        asker as usize,
                        &rows.seek(node)?.map_or(&absent[..], Row::bytes)[..bytes],
                    )
                })
            })
        })?;
        let most_bytes = if device.is_gpu() { worker.batch() * 128 } else { BATCH_BYTES };
        let size = worker.batch().min(most_bytes / bytes).max(1);
        let [mut arrived, mut all_places, mut all_values] =
            [arrived, self.places.clone(), self.values.clone()].map(Column::new);
        let (mut places, mut values, mut last_row) =
            (Vec::<u32>::new(), Vec::new(), Vec::<T>::new());
        while all_places.read(size, &mut places).map(|()| !places.is_empty())? {
            worker.peers.fate.check()?;
            all_values.read(size, &mut values)?;
            // Row 0 is the last neighbour of the batch before, whose edges may go on.
            let mut count = 0;
            let sources = Vec::from_iter(places.iter().map(|place| {
                count += i32::from(place & NEW_NEIGHBOR != 0);
                count
            }));
            let targets = Vec::from_iter(places.iter().map(|place| (place & !NEW_NEIGHBOR) as i32));
            let (count, mut neighbors) =
                (count as usize + 1, Vec::with_capacity((count as usize + 1) * len));
            last_row.resize(len, T::from(0.0));
            neighbors.append(&mut last_row);
            arrived.read_more((count - 1) * len, &mut neighbors)?;
            last_row.extend_from_slice(&neighbors[(count - 1) * len..]);
            visit(Batch {
                entries: Coo::new([count, self.len()], sources, targets)?.to_device(&device)?,
                neighbors: Tensor::new([count, len], neighbors)?,
                values: &values,
            })?;
        }
        Ok(())
    }
}
