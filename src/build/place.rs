//! Chooses each node's part, for the rules that need the nodes to be numbered first.
//!
//! Those first numbers are provisional: they run through one part, by type and then in the job's
//! order. Once each node has its part, all are numbered again.

use super::features::Join;
use super::locality;
use super::nodes::Nodes;
use super::read::Shard;
use crate::graph::scale;
use crate::memory::{Spool, SpoolWriter};
use crate::plan::{Partition, Plan, Purpose};
use crate::worker::{Stage, Worker};
use crate::{Error, Result};

/// Whether a job's parts are chosen here. A hash needs no numbers, and the ranges of a single
/// type's order change none.
pub fn is_needed(plan: &Plan) -> bool {
    match plan.partition {
        Partition::Hash => false,
        Partition::Range => plan.parts > 1 && plan.schema.num_node_types() > 1,
        Partition::Locality => plan.parts > 1,
        Partition::Assignment => true,
    }
}

/// The part of each owned node, as a `u16`. The shard's runs and tables have their numbers.
pub fn place(worker: &mut Worker, shard: &mut Shard, nodes: &Nodes) -> Result<Spool<u16>> {
    let mut parts = worker.runtime.writer();
    match worker.plan.partition {
        Partition::Locality => worker.stage(Stage::Partition, |worker| {
            locality::place(worker, shard, nodes, &mut parts).map(|arcs| ((), arcs))
        })?,
        Partition::Assignment => as_assigned(worker, shard, nodes, &mut parts)?,
        Partition::Range => by_ranges_of_each_type(worker, nodes, &mut parts)?,
        Partition::Hash => unreachable!("a hash needs no numbers"),
    }
    parts.finish()
}

/// Gives each part a range of every type. A node weighs one more than its edges, since a type may
/// have none of its own.
fn by_ranges_of_each_type(
    worker: &mut Worker,
    nodes: &Nodes,
    parts: &mut SpoolWriter<u16>,
) -> Result<()> {
    let for_each_weight = |visit: &mut dyn FnMut(usize, u64) -> Result<()>| {
        let mut types = nodes.owned_types();
        nodes
            .records
            .clone()
            .for_each_record(|_, [edges, _]| visit(types.next().unwrap_or(0), edges + 1))
    };
    let mut ours = vec![0u64; worker.plan.schema.num_node_types()];
    for_each_weight(&mut |node_type, weight| {
        ours[node_type] += weight;
        Ok(())
    })?;
    let all = worker.runtime.gather(&ours)?;
    let sums = |workers: &[Vec<u64>]| -> Vec<u64> {
        (0..ours.len())
            .map(|node_type| workers.iter().map(|weights| weights[node_type]).sum())
            .collect()
    };
    let mut before = sums(&all[..worker.runtime.index]);
    let totals = sums(&all);
    for_each_weight(&mut |node_type, weight| {
        let middle = before[node_type] + weight / 2;
        before[node_type] += weight;
        parts.push(scale(middle, worker.plan.parts as u64, totals[node_type]) as u16)
    })
}

fn as_assigned(
    worker: &mut Worker,
    shard: &Shard,
    nodes: &Nodes,
    parts: &mut SpoolWriter<u16>,
) -> Result<()> {
    let plan = worker.plan;
    // These tables are in order of their types, as the nodes are.
    for (index, table) in
        plan.schema.all_joined().filter(|(_, table)| table.purpose == Purpose::Assignment)
    {
        Join::new(worker, &shard.input, nodes, index, table.features.first())?.for_each(
            nodes,
            |id, row| {
                let part =
                    row.and_then(<[u8]>::first_chunk).map_or(0, |&part| i64::from_le_bytes(part));
                if !(0..plan.parts as i64).contains(&part) {
                    let problem = format!(
                        "{} puts node {id} in part {part}, but the last is {}",
                        table.name,
                        plan.parts - 1
                    );
                    return Err(Error::invalid(
                        problem,
                        "parts count from 0, and `--parts` gives their number",
                    ));
                }
                parts.push(part as u16)
            },
        )?;
    }
    Ok(())
}
