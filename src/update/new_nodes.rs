//! Numbers the ids that the graph lacks, after all that it has.
//!
//! They go through the build's own numbering, as if they were a graph of their own: by part, then
//! by type, then in the graph's order. Each part thus gains one range of numbers at most.

use super::changes::Side;
use super::{Updater, homes, part_owner};
use crate::build::nodes::{NO_NODE, Nodes};
use crate::build::number::{Numbered, Placer, number_with};
use crate::build::read::Shard;
use crate::build::run::Run;
use crate::graph::IdKind;
use crate::graph::{Id, IdType};
use crate::memory::{Record, Spool};
use crate::plan::{Partition, Stored};
use crate::runtime::Runtime;
use crate::store::{Manifest, push_stored_form};
use crate::worker::{Stage, Worker};
use crate::{Error, Result};

pub struct NewNodes {
    /// Numbered from 0.
    pub nodes: Nodes,
    /// How many rows of node tables name a stored node.
    pub rows_ignored: u64,
}

impl NewNodes {
    /// Afterwards the runs of `side` have a number for every id.
    pub fn number(worker: &mut Updater, side: &mut Side) -> Result<NewNodes> {
        let graph = &worker.plan.graph;
        let plan = side.plan;
        worker.with_plan(plan, |worker| {
            worker.stage(Stage::Number, |worker| {
                let stored = graph.manifest();
                let mut shard = std::mem::take(&mut side.shard);
                let mut found = Vec::new();
                let mut rows_ignored = 0;
                for run in &mut shard.runs {
                    rows_ignored += keep_unknown_ids(worker, stored, run)?;
                    let numbers = std::mem::take(&mut run.numbers);
                    found.extend(plan.schema.joined(run.table).is_none().then_some(numbers));
                }
                let place = |worker: &mut Worker, shard: &mut Shard, nodes: &Nodes| {
                    let runs = with_found(worker, &shard.runs, &found, stored.num_nodes)?;
                    homes::place(worker, graph, shard, &runs, nodes)
                };
                let placer = (plan.partition != Partition::Hash).then_some(&place as Placer);
                let (Numbered { mut shard, nodes }, share) = number_with(worker, shard, placer)?;
                shard.runs = with_found(worker, &shard.runs, &found, stored.num_nodes)?;
                side.shard = shard;
                let rows_ignored = worker.runtime.add_up(&[rows_ignored])?[0];
                Ok((NewNodes { nodes, rows_ignored }, share))
            })
        })
    }

    /// Sends each id to the owner of its part. Returns those that come here, in order of their
    /// numbers, each with its part as a `u16`.
    pub fn deal_ids(&self, runtime: &mut Runtime) -> Result<Spool<Record<u16>>> {
        let mut numbers = self.nodes.shares.ours.clone();
        let workers = runtime.count;
        runtime.route(|outbox| {
            self.nodes.records.clone().for_each_record(|id, _| {
                let part = self.nodes.part_of(numbers.next().expect("each id has a number"));
                outbox.push_record(part_owner(part, workers), id, part as u16)
            })
        })
    }
}

/// Leaves a run only the ids that were not found, in the graph's type. If it is of a node table,
/// returns how many of its rows name the others.
fn keep_unknown_ids(worker: &Worker, stored: &Manifest, run: &mut Run) -> Result<u64> {
    // The first nodes of a graph choose the type of its ids.
    if stored.num_nodes == 0 {
        return Ok(0);
    }
    let numbers = run.node_numbers()?;
    let mut unknown = worker.runtime.writer();
    let mut form = Vec::new();
    std::mem::take(&mut run.ids).for_each_record(|id, usage| {
        let id = Id::from_stored(run.kind.id_type(), id);
        form.clear();
        if numbers[usage.local as usize] != NO_NODE {
            worker.runtime.cancel.check()
        } else if push_stored_form(id, stored.id_type, &mut form) {
            unknown.push_record(&form, usage)
        } else {
            Err(misfit(id, stored.id_type))
        }
    })?;
    run.ids = unknown.finish()?;
    run.kind = IdKind::of(stored.id_type);
    let mut rows = 0;
    if worker.plan.schema.joined(run.table).is_some_and(|table| table.stored == Stored::Keep) {
        run.edges.clone().for_each_page(|locals| {
            rows += locals
                .iter()
                .filter(|&&local| numbers.get(local as usize).is_some_and(|&it| it != NO_NODE))
                .count();
            Ok(())
        })?;
    }
    Ok(rows as u64)
}

/// As text, the stored ids would hash and sort otherwise, and so belong in other parts.
pub fn misfit(id: Id, id_type: IdType) -> Error {
    let kind = if id_type == IdType::Uint64 { "unsigned" } else { "signed" };
    Error::invalid(
        format!("the graph's ids are {kind} 64-bit integers, and {:?} is not one", id.to_string()),
        "correct the id, or build the graph again with it",
    )
}

/// The runs of edges with both kinds of numbers: those `found`, and their own from `first` on.
fn with_found(
    worker: &Worker,
    runs: &[Run],
    found: &[Spool<[u64; 2]>],
    first: u64,
) -> Result<Vec<Run>> {
    let of_edges = runs.iter().filter(|run| worker.plan.schema.joined(run.table).is_none());
    let unite = |(run, found): (&Run, &Spool<_>)| {
        let shift = |[slot, number]: [u64; 2]| [slot, first + number];
        let mut numbers = run.numbers.clone().map(&worker.runtime.scratch, shift)?;
        numbers.append(found.clone());
        Ok(Run { numbers, ..run.clone() })
    };
    of_edges.zip(found).map(unite).collect()
}
