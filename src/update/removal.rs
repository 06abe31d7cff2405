//! Finds the stored nodes and edges that are to go, other than by a list of pairs.
//!
//! A removed node keeps its number, its row and its id, so that no other node moves. It loses its
//! edges and its masks, and the feature [`REMOVED`] marks it. A new edge to it brings it back.

use std::ops::Range;

use super::Updater;
use super::changes::Side;
use crate::graph::{Domain, Dtype};
use crate::memory::Spool;
use crate::runtime::Runtime;
use crate::steps::Sharded;
use crate::store::{Manifest, REMOVED, StoredFeature};
use crate::worker::Stage;
use crate::{Error, Result};

/// Every worker has all of its nodes.
#[derive(Default)]
pub struct Removal {
    before: NodeSet,
    pub after: NodeSet,
    /// How many of the listed ids the graph lacks.
    absent: u64,
    /// This worker's edges: the source, the target, the stored type, and which of its duplicates.
    pub edges: Spool<[u64; 4]>,
}

/// A bit for each stored node, or nothing at all.
#[derive(Default, Clone)]
pub struct NodeSet(Vec<u64>);

impl NodeSet {
    fn new(runtime: &Runtime, nodes: u64) -> Result<NodeSet> {
        let words = nodes.div_ceil(64) as usize;
        if 4 * words * size_of::<u64>() > runtime.budget.work_bytes {
            let problem =
                format!("the memory budget is too small to remove nodes from among {nodes}");
            return Err(Error::invalid(problem, "pass a larger `--memory` or fewer `--workers`"));
        }
        Ok(NodeSet(vec![0; words]))
    }

    #[inline]
    pub fn has(&self, node: u64) -> bool {
        self.0.get((node / 64) as usize).is_some_and(|word| word >> (node % 64) & 1 == 1)
    }

    /// Puts every worker's `nodes` in, or takes them out.
    fn set(&mut self, runtime: &mut Runtime, nodes: Spool<u64>, is_in: bool) -> Result<()> {
        let workers = runtime.count;
        let all = runtime.route(|outbox| {
            nodes.for_each_page(|nodes| (0..workers).try_for_each(|to| outbox.extend(to, nodes)))
        })?;
        all.for_each(|node| {
            let word = &mut self.0[(node / 64) as usize];
            *word = *word & !(1 << (node % 64)) | u64::from(is_in) << (node % 64);
            Ok(())
        })
    }
}

impl Removal {
    /// The runs of the `additions` must have the stored nodes' numbers only.
    pub fn find(worker: &mut Updater, additions: Option<&Side>) -> Result<Removal> {
        let plan = worker.plan;
        let stored = plan.graph.manifest();
        let mut removal = Removal::default();
        let has_nodes = !plan.removed_nodes.is_empty() || stored.removed_nodes > 0;
        if !has_nodes && plan.expiries.is_empty() {
            return Ok(removal);
        }
        worker.with_plan(&(), |worker| {
            worker.stage(Stage::Read, |worker| {
                let graph = Sharded::by_parts(worker, &plan.graph);
                let scans = !(plan.expiries.is_empty() && plan.removed_nodes.is_empty());
                if scans {
                    worker.verified(&plan.graph)?;
                }
                if has_nodes {
                    removal.before = NodeSet::new(&worker.runtime, stored.num_nodes)?;
                    let removed = graph.removed(&worker.runtime)?.into_spool()?;
                    removal.before.set(&mut worker.runtime, removed, true)?;
                    removal.after = removal.before.clone();
                }
                for (nodes, table) in &plan.removed_nodes {
                    let (chosen, absent) =
                        nodes.find(worker, &graph, table.as_ref()).map_err(as_removal)?;
                    removal.after.set(&mut worker.runtime, chosen, true)?;
                    removal.absent += worker.runtime.add_up(&[absent])?[0];
                }
                if scans {
                    let expired = plan.expiries.iter().map(|(condition, types)| {
                        graph.matching(&worker.runtime, condition, Domain::Edge, types)
                    });
                    removal.edges = doomed_edges(
                        &worker.runtime,
                        &graph,
                        expired.collect::<Result<_>>()?,
                        &removal.after,
                    )?;
                }
                if let Some(side) = additions.filter(|_| has_nodes) {
                    let mut named = Spool::default();
                    for run in side
                        .shard
                        .runs
                        .iter()
                        .filter(|run| side.plan.schema.joined(run.table).is_none())
                    {
                        named.append(
                            run.numbers
                                .clone()
                                .filter_map(&worker.runtime.scratch, |[_, node]| {
                                    removal.after.has(node).then_some(node)
                                })?,
                        );
                    }
                    removal.after.set(&mut worker.runtime, named, false)?;
                }
                Ok(((), removal.edges.len()))
            })
        })?;
        Ok(removal)
    }

    /// Whether any of some `nodes` goes or comes back.
    pub fn changes(&self, mut nodes: Range<u64>) -> bool {
        !self.after.0.is_empty() && nodes.any(|node| self.before.has(node) != self.after.has(node))
    }

    /// Counts the nodes in the `next` manifest, and lists the feature that marks them.
    pub fn describe(&self, next: &mut Manifest) {
        let pairs = || self.before.0.iter().zip(&self.after.0);
        next.removed_nodes = pairs().map(|(_, after)| u64::from(after.count_ones())).sum();
        if let Some(update) = &mut next.update {
            update.nodes_removed =
                pairs().map(|(before, after)| u64::from((after & !before).count_ones())).sum();
            update.node_removals_absent = self.absent;
        }
        if next.removed_nodes > 0 && !next.features.iter().any(|feature| feature.name == REMOVED) {
            let prefix = |at| StoredFeature::node_prefix(&next.node_types, at);
            let marks = next.types(Domain::Node).map(|at| {
                StoredFeature::new(&prefix(at), REMOVED, Domain::Node, vec![at], Dtype::U8)
            });
            next.features.extend(Vec::from_iter(marks));
        }
    }
}

/// Those of our edges whose numbers are among the `expired`, or that touch one of the `nodes`.
fn doomed_edges(
    runtime: &Runtime,
    graph: &Sharded,
    expired: Vec<Spool<u64>>,
    nodes: &NodeSet,
) -> Result<Spool<[u64; 4]>> {
    let mut expired = Vec::from_iter(expired.into_iter().map(|numbers| runtime.rows(numbers)));
    let mut doomed = runtime.writer();
    let mut last = None;
    let mut copy = 0;
    graph.for_each_edge(|number, edge| {
        let key = [edge.src, edge.dst, edge.edge_type as u64];
        copy = if last.replace(key) == Some(key) { copy + 1 } else { 0 };
        let mut is_doomed = nodes.has(edge.src) || nodes.has(edge.dst);
        for numbers in &mut expired {
            is_doomed |= numbers.seek(number)?.is_some();
        }
        if is_doomed { doomed.push([key[0], key[1], key[2], copy]) } else { Ok(()) }
    })?;
    doomed.finish()
}

fn as_removal(error: Error) -> Error {
    match error {
        Error::StepFailed { problem, help, .. } => Error::StepFailed {
            step: "remove-nodes".into(),
            problem,
            help: help.replace(" in `nodes`", ""),
        },
        other => other,
    }
}
