//! The edges of a worker's nodes, in compressed rows.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Whole;
use crate::graph::Direction;
use crate::memory::{Paged, Spool, Wide};
use crate::runtime::{Rows, Runtime};
use crate::steps::Worker;
use crate::steps::feature::EdgeValues;
use crate::steps::plain_rows::PlainRows;
use crate::store::Edge;
use crate::{Error, Result};

/// Which way edges are followed.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    /// From source to target.
    #[default]
    Out,
    /// From target to source.
    In,
    /// Either way.
    Both,
}

/// Each row ascends. An *entry* is a neighbour above one bit, which in a [simple](Whole::simple_arcs)
/// graph says that there are edges both ways.
pub struct Arcs {
    /// Where each row starts, and where the last ends.
    starts: Paged<u64>,
    pub entries: Paged<u32>,
    pub weights: Option<Paged<f64>>,
}

#[inline(always)]
pub fn neighbor_of(entry: u32) -> u32 {
    entry >> 1
}

impl Arcs {
    /// The positions of the entries of the node at a `place`.
    #[inline(always)]
    pub fn row(&mut self, place: usize) -> Range<usize> {
        self.starts.get(place) as usize..self.starts.get(place + 1) as usize
    }

    /// Visits those entries.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        place: usize,
        mut visit: impl FnMut(u32) -> Result<()>,
    ) -> Result<()> {
        let row = self.row(place);
        self.entries.for_each(row, |entries| entries.iter().try_for_each(|&entry| visit(entry)))
    }

    /// How many there are in the rows before the one at this `place`.
    pub fn before(&mut self, place: usize) -> usize {
        self.starts.get(place) as usize
    }

    pub fn is_resident(&self) -> bool {
        self.starts.is_resident()
            && self.entries.is_resident()
            && self.weights.iter().all(Paged::is_resident)
    }

    /// From `count` sorted `rows`, of which each is a message of an entry to one of the `nodes`, and
    /// perhaps its weight. If they are `simple`, those of one neighbour merge, and their bits tell
    /// the two directions apart.
    pub fn new(
        whole: &Whole,
        nodes: Range<u32>,
        mut rows: Rows<Wide>,
        count: usize,
        simple: bool,
    ) -> Result<Arcs> {
        let mut starts = whole.memory.array(nodes.len() + 1, 0)?;
        let mut entries = whole.memory.array(count, 0)?;
        let mut weights = (rows.width() > 1).then(|| whole.memory.array(count, 0.0)).transpose()?;
        let mut len = 0;
        for (place, node) in nodes.enumerate() {
            let mut last = u32::MAX;
            while let Some(row) = rows.next_if(|key| key >> 32 == u64::from(node))? {
                let entry = row[0] as u32;
                if simple && neighbor_of(entry) == neighbor_of(last) {
                    *entries.at(len - 1) |= entry ^ last;
                    continue;
                }
                entries.set(len, if simple { entry & !1 } else { entry });
                if let Some(weights) = &mut weights {
                    weights.set(len, f64::from_bits(row[1]));
                }
                (last, len) = (entry, len + 1);
            }
            starts.set(place + 1, len as u64);
        }
        Ok(Arcs { starts, entries, weights })
    }
}

/// Reads the weights of a worker's edges in order, and refuses those that are no length or chance.
pub struct Weigher<'a>(EdgeValues<'a>);

impl<'a> Weigher<'a> {
    pub fn open(
        worker: &Worker<'a>,
        whole: &Whole,
        name: Option<&str>,
    ) -> Result<Option<Weigher<'a>>> {
        name.map(|name| whole.graph.edge_values(worker, name).map(Weigher)).transpose()
    }

    #[inline]
    pub fn bits(&mut self, number: u64, edge: &Edge) -> Result<u64> {
        match self.0.real(number, edge)? {
            weight @ 0.0..1e290 => Ok(weight.abs().to_bits()),
            weight => {
                let kind = if weight < 0.0 { "negative" } else { "out of range" };
                let help = "weights must be from 0 to 1e290: mend them, or leave such rows out with `where`";
                Err(Error::in_step(format!("an edge's weight is {kind}: {weight:?}"), help))
            }
        }
    }
}

impl Whole<'_> {
    /// The edges of our nodes one `way`, with any `weights`.
    pub fn arcs(&self, worker: &mut Worker, way: Way, weights: Option<&str>) -> Result<Arcs> {
        let way = match self.graph.order {
            _ if !self.is_symmetric() || weights.is_some() => way,
            Direction::Out => Way::Out,
            Direction::In => Way::In,
        };
        let plain = match way {
            Way::Out => self.graph.plain_rows(Direction::Out, &self.followed),
            Way::In => self.graph.plain_rows(Direction::In, &self.followed),
            Way::Both => None,
        };
        match plain.filter(|_| weights.is_none()) {
            Some(rows) => self.copy_arcs(&rows),
            None => self.gather_arcs(worker, way, weights, false),
        }
    }

    fn copy_arcs(&self, rows: &PlainRows) -> Result<Arcs> {
        let mut starts = self.memory.array(self.len + 1, 0)?;
        let mut entries = self.memory.array(rows.len()? as usize, 0)?;
        let (mut len, mut started) = (0, 0);
        rows.for_each(|node, neighbors| {
            (started..=self.place(node)).for_each(|place| starts.set(place, len as u64));
            started = self.place(node) + 1;
            entries.set_all(len, neighbors, |neighbor| neighbor << 1);
            len += neighbors.len();
            Ok(())
        })?;
        (started..=self.len).for_each(|place| starts.set(place, len as u64));
        Ok(Arcs { starts, entries, weights: None })
    }

    /// Their distinct neighbours either way, other than themselves.
    pub fn simple_arcs(&self, worker: &mut Worker) -> Result<Arcs> {
        self.gather_arcs(worker, Way::Both, None, true)
    }

    /// From `rows` for our nodes in any order, which are `width` words each.
    pub fn arcs_of(&self, runtime: &Runtime, rows: Spool<Wide>, width: usize) -> Result<Arcs> {
        let count = rows.bytes() as usize / 8 / width;
        Arcs::new(
            self,
            self.first..self.node(self.len),
            runtime.sort_wide(rows, width),
            count,
            false,
        )
    }

    fn gather_arcs(
        &self,
        worker: &mut Worker,
        way: Way,
        weights: Option<&str>,
        simple: bool,
    ) -> Result<Arcs> {
        let graph = self.graph;
        let mut weigher = Weigher::open(worker, self, weights)?;
        let width = 1 + usize::from(weigher.is_some());
        let directions = match way {
            Way::Out => &[Direction::Out][..],
            Way::In => &[Direction::In],
            Way::Both => &[Direction::Out, Direction::In],
        };
        let degree = directions.len() as u64 * graph.manifest.num_edges
            / graph.manifest.num_nodes.max(1)
            + 1;
        let pieces =
            worker.runtime.route_in_pieces(&graph.nodes, (degree, width), |outbox, lanes| {
                graph.for_each_edge(|number, edge| {
                    if !self.followed[edge.edge_type] || (simple && edge.src == edge.dst) {
                        return Ok(());
                    }
                    let weight = weigher.as_mut().map(|it| it.bits(number, &edge)).transpose()?;
                    directions.iter().try_for_each(|&direction| {
                        let [node, neighbor] = direction.orient([edge.src, edge.dst]);
                        let key = node << 32
                            | neighbor << 1
                            | u64::from(simple && direction == Direction::In);
                        outbox.push(lanes.of(node), key)?;
                        weight.map_or(Ok(()), |weight| outbox.push(lanes.of(node), weight))
                    })
                })
            })?;
        let count = pieces.iter().map(Spool::len).sum::<u64>() as usize / width;
        let pieces = Vec::from_iter(pieces.into_iter().map(Spool::cast::<Wide>));
        let rows = if matches!(*directions, [only] if graph.is_sorted_by(only)) {
            let mut all = Spool::default();
            pieces.into_iter().for_each(|piece| all.append(piece));
            worker.runtime.wide_rows(all, width)
        } else {
            worker.runtime.sort_pieces(pieces, width)
        };
        Arcs::new(self, self.first..self.node(self.len), rows, count, simple)
    }
}
