//! Takes a draft through the first two stages of the main job, in place of reading files.
//!
//! Its edges are interned as if the old numbers were ids. Only then are the runs' distinct numbers
//! swapped for the real ids, so an id travels once for each run and not once for each edge.

use super::{Draft, Numbers};
use crate::Result;
use crate::build::edge_types::EdgeTypes;
use crate::build::intern::Interner;
use crate::build::nodes::Nodes;
use crate::build::number::{self, Numbered};
use crate::build::read::{InputFacts, Shard};
use crate::build::run::{Run, Usage};
use crate::graph::IdKind;
use crate::graph::{Batch, Ids, starts};
use crate::memory::Spool;
use crate::runtime::{Rows, Runtime, Shares};
use crate::worker::Worker;

/// The table that lists the nodes. That of the edges is 0.
pub const NODE_TABLE: usize = 1;

/// A run's use of an old number, as it is sent to the worker that holds that node.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Use {
    old: u64,
    worker: u32,
    run: u32,
    usage: Usage,
    /// Makes it whole words.
    padding: u32,
}

/// Also returns the old and the new number of each of the draft's nodes.
pub fn number(
    worker: &mut Worker,
    draft: &mut Draft,
    numbers: Numbers,
) -> Result<(Numbered, Spool<[u64; 2]>)> {
    let mut runs = intern(worker, draft, numbers)?;
    let uses = send_uses(worker, draft, &runs)?;
    let input = InputFacts {
        edge_types: EdgeTypes::given(draft.manifest.edge_types.clone()),
        rows: vec![Shares::default(); 2],
        ..InputFacts::default()
    };
    let mut numbered = if numbers == Numbers::Kept {
        runs.iter_mut().try_for_each(|run| keep_numbers(&worker.runtime, run))?;
        Numbered {
            nodes: kept_nodes(&mut worker.runtime, draft, uses)?,
            shard: Shard { runs, input },
        }
    } else {
        name_ids(worker, draft, uses, &mut runs)?;
        number::number(worker, Shard { runs, input })?.0
    };
    let listed = numbered.shard.input.listed.pop().unwrap_or_default().numbers;
    let mut listed = worker.runtime.rows(listed);
    let mut map = worker.runtime.writer();
    std::mem::take(&mut draft.nodes)
        .for_each_record(|_, [old, _]| map.push([old, listed.next()?.map_or(old, |&new| new)]))?;
    Ok((numbered, map.finish()?))
}

fn intern(worker: &mut Worker, draft: &mut Draft, numbers: Numbers) -> Result<Vec<Run>> {
    let size = worker.batch_edges();
    let total = draft.node_shares.total();
    let mut edges = worker.runtime.rows(std::mem::take(&mut draft.edges));
    let mut old_numbers = worker.runtime.writer();
    let mut rows = Vec::new();

    let mut interner = Interner::new(worker.plan, &*worker.device, &worker.runtime, total);
    while edges.take(size, &mut rows)? {
        let is_typed = draft.manifest.edge_types.len() > 1;
        interner.push(&Batch {
            ids: Ids::Signed(rows.iter().flat_map(|row| [row.node, row.neighbor]).collect()),
            relations: rows.iter().filter(|_| is_typed).map(|row| row.edge_type as u16).collect(),
            weights: rows.iter().map(|row| row.weight).collect(),
            ..Batch::default()
        })?;
        if worker.plan.edge_ids {
            rows.iter().try_for_each(|row| old_numbers.push(row.number))?;
        }
    }
    if numbers == Numbers::Fresh {
        let mut declare = |nodes| {
            interner.push(&Batch {
                table: NODE_TABLE,
                ids: Ids::Signed(nodes),
                declares: Some(0),
                ..Batch::default()
            })
        };
        let mut nodes = Vec::new();
        draft.nodes.clone().for_each_record(|_, [old, _]| {
            nodes.push(old);
            if nodes.len() == size { declare(std::mem::take(&mut nodes)) } else { Ok(()) }
        })?;
        declare(nodes)?;
    }
    let (mut runs, _) = interner.finish()?;
    let mut old_numbers = old_numbers.finish()?.reader();
    let mut ours = worker.runtime.writer();
    let mut rows = Vec::new();
    for run in &mut runs {
        let count = run.rows.len() as usize;
        for first in (0..count).step_by(size) {
            old_numbers.read(size.min(count - first), &mut rows)?;
            ours.extend(&rows)?;
        }
        run.rows = ours.finish()?;
    }
    Ok(runs)
}

/// Returns the uses of the nodes that this worker holds, in order of their old numbers.
fn send_uses<'a>(worker: &mut Worker<'a>, draft: &Draft, runs: &[Run]) -> Result<Rows<'a, Use>> {
    let index = worker.runtime.index as u32;

    let uses = worker.runtime.route(|outbox| {
        runs.iter().zip(0..).try_for_each(|(Run { ids, .. }, run)| {
            ids.clone().for_each_record(|old, usage| {
                let old = bytemuck::pod_read_unaligned(old);
                outbox.post(&draft.node_shares, Use { old, worker: index, run, usage, padding: 0 })
            })
        })
    })?;
    Ok(worker.runtime.sort(uses))
}

fn keep_numbers(runtime: &Runtime, run: &mut Run) -> Result<()> {
    let mut numbers = runtime.writer();
    std::mem::take(&mut run.ids).for_each_record(|old, usage| {
        numbers.push([usage.local.into(), bytemuck::pod_read_unaligned::<u64>(old)])
    })?;
    numbers.finish().map(|numbers| run.numbers = numbers)
}

/// The nodes as they were, with the edges that they have now.
fn kept_nodes(runtime: &mut Runtime, draft: &Draft, mut uses: Rows<Use>) -> Result<Nodes> {
    let mut records = runtime.writer();
    let mut ours = [0; 2];
    draft.nodes.clone().for_each_record(|id, [old, _]| {
        let mut edges = [0u64; 2];
        while let Some(&Use { usage, .. }) = uses.next_if(|key| key == old)? {
            edges = [0, 1].map(|end| edges[end] + u64::from(usage.edges[end]));
        }
        ours = [0, 1].map(|end| ours[end] + edges[end]);
        records.push_record(id, edges)
    })?;
    let out = runtime.enumerate(ours[0])?;
    let into = runtime.enumerate(ours[1])?;
    let parts = &draft.manifest.parts;
    Ok(Nodes {
        id_type: draft.manifest.id_type,
        total: draft.manifest.num_nodes,
        shares: draft.node_shares.clone(),
        records: records.finish()?,
        total_edges: out.total(),
        owned_edges: [out.ours, into.ours],
        part_starts: starts(parts.iter().map(|part| part.num_nodes())),
        type_sizes: parts.iter().map(|part| part.type_sizes()).collect(),
    })
}

/// Gives each run the real ids and types of the nodes that it uses.
fn name_ids(
    worker: &mut Worker,
    draft: &Draft,
    mut uses: Rows<Use>,
    runs: &mut [Run],
) -> Result<()> {
    let mut key = Vec::new();
    let named = worker.runtime.route(|outbox| {
        draft.nodes.clone().for_each_record(|id, [old, node_type]| {
            while let Some(&Use { worker, run, usage, .. }) = uses.next_if(|key| key == old)? {
                key.clear();
                key.extend(run.to_be_bytes().iter().chain(id));
                outbox.push_record(
                    worker as usize,
                    &key,
                    Usage { node_type: node_type as u32, ..usage },
                )?;
            }
            Ok(())
        })
    })?;
    drop(uses);
    let mut ids = worker.runtime.writer();
    let mut open = 0;
    worker.runtime.sort_records(named)?.for_each(|key, usage: Usage| {
        let (run, id) = key.split_first_chunk().expect("a key starts with its run");
        let run = u32::from_be_bytes(*run) as usize;
        if run != open {
            runs[std::mem::replace(&mut open, run)].ids = ids.finish()?;
        }
        ids.push_record(id, usage)
    })?;
    if let Some(last) = runs.last_mut() {
        last.ids = ids.finish()?;
    }
    let kind = IdKind::of(draft.manifest.id_type);
    runs.iter_mut().for_each(|run| run.kind = kind);
    Ok(())
}
