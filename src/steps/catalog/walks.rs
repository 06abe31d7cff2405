//! `walks`: Grover and Leskovec's "node2vec" (KDD 2016), by the rejection sampling of Yang et al.,
//! "KnightKing: A Fast Distributed Graph Random Walk Engine" (SOSP 2019).
//!
//! A walker travels to the worker that has its node's edges. It draws one, and a height. Only if the
//! height does not settle whether to take that edge does it ask at the node that it came from.
//! Meanwhile nodes go by the ranks of their ids, so that no numbering changes a walk.

use bytemuck::{Pod, Zeroable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::graph::Dtype;
use crate::memory::{Paged, Spool, SpoolWriter};
use crate::ops::random::{below, bits, unit};
use crate::plan::outline::Outline;
use crate::steps::nodes::Nodes;
use crate::steps::reads::{Reads, paths_or, paths_or_table};
use crate::steps::require::{Checked, fault, within};
use crate::steps::whole::{Arcs, Weigher, Whole, halves, neighbor_of, pair};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::{Error, Result};

const MAX_LENGTH: u64 = 100_000;
const MAX_COUNT: u64 = 1 << 20;
/// A step takes about as many draws as the ratio of the greatest bias to the least.
const BIASES: std::ops::RangeInclusive<f64> = 0.01..=100.0;
/// What each cell takes of the disk meanwhile.
const BYTES_PER_CELL: u64 = 48;
const NONE: u32 = u32::MAX;

/// Writes an array of random walks along the edges, in node numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Walks {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// How many edges a walk takes (default: 80).
    pub length: u64,
    /// How many start from each node (default: 1).
    pub count: u64,
    /// The nodes to start from (default: all).
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
    /// Follow edges in proportion to this: `weight`, or an edge feature (default: uniformly).
    pub weights: Option<String>,
    /// Going back is so many times less likely (default: 1).
    pub p: f64,
    /// Going to a node that the last one has no edge to is so many times less likely (default: 1).
    pub q: f64,
    /// Another seed gives other walks.
    pub seed: u64,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Walks {
    fn default() -> Self {
        let nodes = Nodes::default();
        Walks {
            name: None,
            length: 80,
            count: 1,
            nodes,
            weights: None,
            p: 1.0,
            q: 1.0,
            seed: 0,
            edge_types: Vec::new(),
        }
    }
}

impl Operation for Walks {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::WritesNumbers, "edges by node; for each round, the walkers")
            .with_result(&self.name)
    }

    fn reads(&mut self) -> Reads<'_> {
        Reads::Nodes(&mut self.nodes)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        within("length", self.length, MAX_LENGTH)?;
        within("count", self.count, MAX_COUNT)?;
        if let Some((key, _)) =
            [("p", self.p), ("q", self.q)].into_iter().find(|it| !BIASES.contains(&it.1))
        {
            return fault(key, format!("`{key}` is out of range"), "choose from 0.01 to 100");
        }
        outline.nodes(&self.nodes)?;
        outline.weights(&self.weights, &outline.edge_types("edge-types", &self.edge_types)?)
    }

    fn run(&self, Scope { worker, graph, space, table, .. }: Scope) -> Result<Outcome> {
        let whole = Whole::new(worker, graph, &self.edge_types)?;
        let starts = self.nodes.select(worker, graph, table, space)?;
        let walks = worker.runtime.enumerate(starts.len())?.total() * self.count;
        let width = self.length + 1;
        let folder = worker.runtime.scratch.folder();
        let disk = rustix::fs::statvfs(folder)
            .map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize));
        if walks.saturating_mul(width * BYTES_PER_CELL) / worker.context.processes as u64 > disk {
            let problem = format!("{walks} walks of this length need more disk than there is");
            return Err(Error::in_step(
                problem,
                "lower `count` or `length`, or choose some `nodes`",
            ));
        }
        let mut ranks = whole.ranks(&mut worker.runtime)?;
        let starts = worker.runtime.route(|outbox| {
            starts.for_each(|node| whole.post(outbox, pair(ranks.get(whole.place(node as u32)), 0)))
        })?;
        let arcs = ranked_arcs(worker, &whole, &mut ranks, self.weights.as_deref())?;
        let visits = walk(worker, &whole, self, arcs, starts)?;

        let runtime = &mut worker.runtime;
        let mut by_rank = whole.invert(runtime, &mut ranks)?;
        let cells = runtime.even_shares(walks * width);
        let visits = runtime.route_in_pieces(&cells, (1, 2), |outbox, lanes| {
            whole.sorted_unless(by_rank.is_resident(), outbox.runtime(), visits)?.for_each(
                |[rank, cell]| {
                    outbox.push(
                        lanes.of(cell),
                        [cell, by_rank.get(whole.place(halves(rank).0)).into()],
                    )
                },
            )
        })?;
        let mut visits = runtime.sort_pieces(visits, 2);
        let mut values = runtime.writer();
        for cell in cells.ours {
            values.push(visits.seek(cell)?.map_or(u64::MAX, |visit: &[u64; 2]| visit[1]))?;
        }
        graph.cancel.check()?;
        worker.write_rows(
            space.result_file("walks.npy"),
            Dtype::I64,
            &[width],
            values.finish()?,
        )?;
        Ok(Outcome::Same)
    }
}

/// The edges out of the nodes whose ranks are ours, by rank, with their weights added up along each row.
fn ranked_arcs(
    worker: &mut Worker,
    whole: &Whole,
    ranks: &mut Paged<u32>,
    weights: Option<&str>,
) -> Result<Arcs> {
    let mut weigher = Weigher::open(worker, whole, weights)?;
    let runtime = &mut worker.runtime;
    let mut edges = runtime.route(|outbox| {
        whole.graph.for_each_edge(|number, edge| {
            if !whole.followed[edge.edge_type] {
                return Ok(());
            }
            match weigher.as_mut().map_or(Ok(1), |it| it.bits(number, &edge))? {
                0 => Ok(()),
                weight => whole.post(outbox, [pair(edge.src as u32, edge.dst as u32), weight]),
            }
        })
    })?;
    // Each pass ranks the first end, and turns the edge round.
    for shift in [0, 1] {
        edges = runtime.route(|outbox| {
            whole.sorted_unless(ranks.is_resident(), outbox.runtime(), edges)?.for_each(
                |[ends, weight]| {
                    let (node, other) = halves(ends);
                    whole.post(outbox, [pair(other, ranks.get(whole.place(node)) << shift), weight])
                },
            )
        })?;
    }
    if weights.is_none() {
        return whole.arcs_of(runtime, edges.map(&runtime.scratch, |[arc, _]| arc)?.cast(), 1);
    }
    let mut arcs = whole.arcs_of(runtime, edges.cast(), 2)?;
    for place in 0..whole.len {
        let row = arcs.row(place);
        let sums = arcs.weights.as_mut().expect("the rows had them");
        for at in row.skip(1) {
            let before = sums.get(at - 1);
            *sums.at(at) += before;
        }
    }
    Ok(arcs)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Walker {
    /// The node whose edges it needs, above how many draws it has made for this step.
    key: u64,
    /// That of its node in the array.
    cell: u64,
    /// The other of its last two nodes; and, if it is back at the earlier, where it would go.
    other: u32,
    candidate: u32,
}

/// Walks from our `starts`. Returns the visits to our ranks, each with its cell.
fn walk(
    worker: &mut Worker,
    whole: &Whole,
    step: &Walks,
    arcs: Arcs,
    starts: Spool<u64>,
) -> Result<Spool<[u64; 2]>> {
    let runtime = &mut worker.runtime;
    let mut walks = runtime.enumerate(starts.len() * step.count)?.ours;
    let mut walkers = runtime.writer();
    whole.read(runtime, starts, false, |_, key| {
        let mut cells =
            walks.by_ref().take(step.count as usize).map(|walk| walk * (step.length + 1));
        cells.try_for_each(|cell| walkers.push(Walker { key, cell, other: NONE, candidate: NONE }))
    })?;
    let mut first = Some(walkers.finish()?);
    let mut guide = Guide { whole, step, arcs, visits: runtime.writer() };
    worker.iterate(|arrived, outbox| {
        let walkers = first.take().unwrap_or(arrived);
        whole.sorted_unless(guide.arcs.is_resident(), outbox.runtime(), walkers)?.for_each(
            |walker| guide.lead(walker)?.map_or(Ok(()), |walker| whole.post(outbox, walker)),
        )
    })?;
    guide.visits.finish()
}

struct Guide<'s> {
    whole: &'s Whole<'s>,
    step: &'s Walks,
    arcs: Arcs,
    visits: SpoolWriter<[u64; 2]>,
}

impl Guide<'_> {
    /// Where a walker goes next, unless it ends here.
    fn lead(&mut self, Walker { key, cell, other, candidate }: Walker) -> Result<Option<Walker>> {
        let Walks { p, q, length, seed, .. } = *self.step;
        let (node, mut draws) = halves(key);
        let row = self.arcs.row(self.whole.place(node));
        let go = |from, to| {
            Some(Walker { key: pair(to, 0), cell: cell + 1, other: from, candidate: NONE })
        };
        if candidate != NONE {
            let at =
                first_where(row.clone(), |at| neighbor_of(self.arcs.entries.get(at)) >= candidate);
            let is_near = row.contains(&at) && neighbor_of(self.arcs.entries.get(at)) == candidate;
            // The height was between 1 and 1 / q, so the greater of those is above it.
            let again = Walker { key: pair(other, draws), cell, other: node, candidate: NONE };
            return Ok(if is_near == (q > 1.0) { go(other, candidate) } else { Some(again) });
        } else if draws == 0 {
            self.visits.push([key, cell])?;
        }
        if row.is_empty() || cell % (length + 1) == length {
            return Ok(None);
        }
        let stream = bits(cell, seed);
        loop {
            let [which, height] = [0, 1].map(|half| bits(pair(draws, half), stream));
            draws += 1;
            let position = match &mut self.arcs.weights {
                None => row.start + below(which, row.len() as u64) as usize,
                Some(sums) => {
                    let point = unit(which) * sums.get(row.end - 1);
                    first_where(row.start..row.end - 1, |at| sums.get(at) > point)
                }
            };
            let next = neighbor_of(self.arcs.entries.get(position));
            let height = unit(height) * (1.0 / p).max(1.0 / q).max(1.0);
            if other == NONE || height < if next == other { 1.0 / p } else { (1.0 / q).min(1.0) } {
                return Ok(go(node, next));
            } else if next != other && height < (1.0 / q).max(1.0) {
                return Ok(Some(Walker {
                    key: pair(other, draws),
                    cell,
                    other: node,
                    candidate: next,
                }));
            }
        }
    }
}

/// The first of some `positions` that `holds`, given that all after it do too.
fn first_where(
    mut positions: std::ops::Range<usize>,
    mut holds: impl FnMut(usize) -> bool,
) -> usize {
    while !positions.is_empty() {
        let middle = positions.start.midpoint(positions.end);
        if holds(middle) { positions.end = middle } else { positions.start = middle + 1 }
    }
    positions.start
}
