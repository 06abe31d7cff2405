//! Joins tables of nodes to a graph that is already stored.

use std::ops::Range;
use std::path::Path;

use super::held::Held;
use super::{Joined, node_owners, stage, write_nodes};
use crate::Result;
use crate::build::lookup::look_up;
use crate::build::nodes::{NO_NODE, Nodes};
use crate::build::read::{self, JoinedRows, Shard};
use crate::error::count;
use crate::graph::{Domain, Id, starts};
use crate::memory::Spool;
use crate::plan::{Purpose, TRAIN_MASK, Unmatched};
use crate::store::{Block, Graph, Numbering};
use crate::worker::{Stage, Worker};

/// Writes the features of the plan's tables into `folder`, with a row for every node of their types.
/// Also returns how many of the tables' rows name a node of each part.
pub fn join_to_stored(
    worker: &mut Worker,
    graph: &Graph,
    folder: &Path,
) -> Result<(Joined, Vec<u64>)> {
    let numbering = Numbering::new(graph.manifest());
    let mut shard = worker.stage(Stage::Read, read::read)?;
    look_up(worker, graph, &mut shard)?;
    let nodes = as_nodes(worker, graph, &numbering)?;
    let (by_part, warnings) = list_nodes(worker, &mut shard, &numbering, &nodes)?;
    let joined = stage(worker, |worker, joined| {
        joined.warnings.extend(warnings);
        let mut owners = node_owners(worker, &nodes, folder);
        for mask in graph
            .manifest()
            .features
            .iter()
            .filter(|it| it.name == TRAIN_MASK && it.domain == Domain::Node && it.is_scalar())
        {
            let mut values = worker.runtime.writer();
            for (block, own) in
                our_blocks(&numbering, &nodes).filter(|(block, _)| mask.types == [block.node_type])
            {
                let part = &graph.manifest().parts[block.part];
                let first =
                    block.before_in_type - numbering.before_in_type(block.part, block.node_type);
                let mut array = graph.feature(
                    part,
                    mask,
                    part.type_sizes()[block.node_type],
                    first + own.start,
                )?;
                array.pass((own.end - own.start) * mask.row_bytes() as u64, |bytes| {
                    values.extend(bytes)
                })?;
            }
            owners[mask.types[0]].hold(Held { feature: mask.clone(), values: values.finish()? });
        }
        write_nodes(worker, &shard.input, &nodes, owners, joined)
    })?;
    Ok((joined, by_part))
}

/// The graph's nodes as a build has them, by their [ranks](Numbering::rank).
fn as_nodes(worker: &Worker, graph: &Graph, numbering: &Numbering) -> Result<Nodes> {
    let manifest = graph.manifest();
    let mut nodes = Nodes {
        id_type: manifest.id_type,
        total: manifest.num_nodes,
        shares: worker.runtime.even_shares(manifest.num_nodes),
        records: Spool::default(),
        total_edges: 0,
        owned_edges: [0..0, 0..0],
        part_starts: starts(manifest.parts.iter().map(|part| part.num_nodes())),
        type_sizes: manifest.parts.iter().map(|part| part.type_sizes()).collect(),
    };
    let mut records = worker.runtime.writer();
    for (block, own) in our_blocks(numbering, &nodes) {
        graph.for_each_id_in(
            &manifest.parts[block.part],
            block.first_row + own.start..block.first_row + own.end,
            |id| worker.runtime.cancel.check().and_then(|()| records.push_record(id, [0; 2])),
        )?;
    }
    nodes.records = records.finish()?;
    Ok(nodes)
}

/// The blocks with some of this worker's `nodes`, in order of their ranks, and which those are.
fn our_blocks<'a>(
    numbering: &'a Numbering,
    nodes: &Nodes,
) -> impl Iterator<Item = (&'a Block, Range<u64>)> {
    let own = |block: &'a Block| {
        (
            block,
            nodes.shares.within(block.rank..block.rank + block.numbers.end - block.numbers.start),
        )
    };
    let mut blocks =
        Vec::from_iter(numbering.blocks().iter().map(own).filter(|(_, own)| !own.is_empty()));
    blocks.sort_by_key(|(block, _)| block.rank);
    blocks.into_iter()
}

/// Gives each row its node's rank. Returns how many rows each part has, and warnings of the others.
fn list_nodes(
    worker: &mut Worker,
    shard: &mut Shard,
    numbering: &Numbering,
    nodes: &Nodes,
) -> Result<(Vec<u64>, Vec<String>)> {
    let mut by_part = vec![0; nodes.type_sizes.len()];
    let mut warnings = Vec::new();
    for (index, table) in worker.plan.schema.all_joined() {
        let mut listed = Spool::default();
        let mut unmatched = 0;
        for run in shard.runs.iter().filter(|run| run.table == index) {
            let numbers = run.node_numbers()?;
            run.ids.clone().for_each_record(|id, usage| {
                match (table.unmatched, numbers[usage.local as usize]) {
                    (Unmatched::Fail, NO_NODE) if table.purpose != Purpose::Refresh => {
                        let id = Id::from_stored(run.kind.id_type(), id);
                        Err(table.mismatch(
                            "names a node that the graph does not have:",
                            id,
                            "remove it, or set `unmatched = \"drop\"`",
                        ))
                    }
                    _ => Ok(()),
                }
            })?;
            listed.append(run.edges.clone().map(&worker.runtime.scratch, |local| {
                match numbers.get(local as usize) {
                    None => NO_NODE,
                    Some(&NO_NODE) => {
                        unmatched += u64::from(table.purpose != Purpose::Refresh);
                        NO_NODE
                    }
                    Some(&number) => {
                        let (part, rank) = numbering.rank(number);
                        by_part[part] += 1;
                        rank
                    }
                }
            })?);
        }
        let unmatched = worker.runtime.add_up(&[unmatched])?[0];
        if unmatched > 0 && table.unmatched == Unmatched::Keep {
            let rows = count(unmatched as usize, "row");
            warnings.push(format!(
                "{}: {rows} of no node of the graph left out; `update` adds nodes",
                table.name
            ));
        }
        shard.input.listed.push(JoinedRows { numbers: listed, unmatched });
    }
    Ok((worker.runtime.add_up(&by_part)?, warnings))
}
