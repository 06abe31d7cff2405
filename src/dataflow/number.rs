//! The second stage: gives every node its global number.
//!
//! Each run asks once for each of its distinct ids. The requests are sorted across the workers
//! into the order of the nodes, so a node's number is its rank there, and its owner answers every
//! request with it. A request comes from a *slot*: its local number, counted on through all runs
//! of all workers. Slots thus follow the input's order, and a node's least is where it first occurs.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::checkpoint::State;
use super::node_key::{KeyLayout, id_type, stored_form};
use super::read::Shard;
use super::run::{Run, Usage};
use super::shuffle::Unsorted;
use super::{Stage, Worker, cuts};
use crate::Result;
use crate::cluster::Fate;
use crate::graph::IdType;
use crate::job::{Order, Partition};
use crate::memory::{Records, Sorted, Spool, SpoolWriter, for_each_record};
use crate::ops::hash_id;
use crate::store::Direction;

/// A worker's edges with their nodes' numbers, and the nodes that it owns.
#[derive(Serialize, Deserialize)]
pub struct Numbered {
    pub shard: Shard,
    /// The slot of the first run's local number 0.
    pub first_slot: u64,
    pub nodes: Nodes,
}

/// A consecutive range of the numbered nodes, and what is known of them all.
#[derive(Serialize, Deserialize)]
pub struct Nodes {
    pub id_type: IdType,
    pub total: u64,
    pub owned: Range<u64>,
    /// A record for each owned node: its id's stored form, and its out-edges and in-edges.
    #[serde(skip)]
    pub records: Spool,
    /// Edges before merging: those of the whole graph, and the out-edges and in-edges of the
    /// owned nodes as positions among them.
    pub total_edges: u64,
    pub owned_edges: [Range<u64>; 2],
    /// Part `p` owns the numbers `part_starts[p]..part_starts[p + 1]`.
    pub part_starts: Vec<u64>,
    /// Each part's number of nodes of the first type.
    pub sources_by_part: Vec<u64>,
}

impl State for Numbered {
    fn spools(&mut self) -> Vec<&mut Spool> {
        self.shard.spools().into_iter().chain([&mut self.nodes.records]).collect()
    }
}

impl Nodes {
    pub fn part_rows(&self, part: usize) -> Range<u64> {
        self.part_starts[part]..self.part_starts[part + 1]
    }

    /// The part that owns `row`; or the last, for a row beyond the graph.
    pub fn part_of(&self, row: u64) -> usize {
        self.part_starts[1..self.part_starts.len() - 1].partition_point(|&start| start <= row)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Request {
    slot: u64,
    edges: [u32; 2],
    rows: u32,
}

/// What a worker finds among the nodes that it owns.
#[derive(Default, Serialize, Deserialize)]
struct Census {
    nodes: u64,
    edges: [u64; 2],
    /// Nodes by the part and the type in their keys.
    groups: Vec<((usize, usize), u64)>,
}

pub fn number(worker: &mut Worker, mut shard: Shard) -> Result<(Numbered, u64)> {
    let (index, meter) = (worker.peers.index, worker.meter(Stage::Number));
    let slots: u64 = shard.runs.iter().map(|run| run.locals).sum();
    let mut kinds: Vec<_> = shard.runs.iter().map(|run| run.kind).collect();
    kinds.dedup();
    let (slots, kinds): (Vec<_>, Vec<_>) =
        worker.peers.gather(&(slots, kinds))?.into_iter().unzip();
    let first_slots = starts(slots);

    let mut layout = KeyLayout::new(worker.plan, id_type(&kinds.concat()));
    let requests = ask(worker, &mut shard.runs, first_slots[index], layout)?;
    meter.show(1, 4);
    let mut sorted = worker.shuffle(requests)?;
    if let Some(ranked) = layout.ranked(worker.plan.graph.order) {
        let requests = rank(worker, sorted, layout)?;
        (sorted, layout) = (worker.shuffle(requests)?, ranked);
    }
    meter.show(2, 4);
    let (nodes, answers) = enumerate(worker, sorted, layout)?;
    meter.show(3, 4);
    let numbers = answer(worker, answers, nodes.owned.start, &first_slots)?;
    deal(worker, numbers, &mut shard.runs, first_slots[index])?;
    let share = nodes.owned.end - nodes.owned.start;
    Ok((Numbered { shard, first_slot: first_slots[index], nodes }, share))
}

/// Makes a request of each run's ids.
fn ask(
    worker: &mut Worker,
    runs: &mut [Run],
    mut first_slot: u64,
    layout: KeyLayout,
) -> Result<Unsorted> {
    let mut requests = Unsorted::new(&worker.scratch, worker.peers.count);
    let (mut key, mut digits, mut hashes) = (Vec::new(), itoa::Buffer::new(), Vec::new());
    let (parts, hashed) = (worker.plan.parts as u64, worker.plan.partition == Partition::Hash);
    for run in runs {
        // The device hashes integers a batch ahead of the loop below.
        let ids = std::mem::take(&mut run.ids);
        let mut ahead = (hashed && layout.id_type != IdType::String)
            .then(|| Records::<Usage>::new(ids.clone()));
        for_each_record(ids, |id, usage: Usage| {
            worker.peers.fate.check()?;
            let id = stored_form(id, run.kind, layout.id_type, &mut digits);
            if let Some(ahead) = ahead.as_mut().filter(|_| hashes.is_empty()) {
                hash_next(worker, ahead, &mut hashes)?;
            }
            let part = if hashed { hashes.pop().unwrap_or_else(|| hash_id(id)) % parts } else { 0 };
            layout.encode(part as u16, usage.node_type as u8, id, &mut key);
            requests.push(
                &key,
                Request {
                    slot: first_slot + u64::from(usage.local),
                    edges: usage.edges,
                    rows: usage.rows,
                },
            )
        })?;
        first_slot += run.locals;
    }
    Ok(requests)
}

/// Sets `hashes` to those of the next batch of integer ids, last first.
fn hash_next(worker: &mut Worker, ids: &mut Records<Usage>, hashes: &mut Vec<u64>) -> Result<()> {
    let (mut batch, size) = (Vec::new(), worker.batch_edges());
    while batch.len() < size && ids.advance()? {
        batch.push(u64::from_le(bytemuck::pod_read_unaligned(ids.key())));
    }
    batch.reverse();
    worker.device.hash(&batch, hashes)
}

/// Puts into each request's key its node's rank, which takes all the node's requests to know.
fn rank(worker: &Worker, sorted: Sorted<Request>, layout: KeyLayout) -> Result<Unsorted> {
    let (mut ranked, mut ranked_key) =
        (Unsorted::new(&worker.scratch, worker.peers.count), Vec::new());
    for_each_node(sorted, worker.peers.fate, |key, requests| {
        let rank = match worker.plan.graph.order {
            Order::Degree => !requests.iter().map(|request| u64::from(request.rows)).sum::<u64>(),
            Order::FirstSeen | Order::Sorted => {
                requests.iter().map(|request| request.slot).min().unwrap_or(0)
            }
        };
        layout.insert_rank(key, rank, &mut ranked_key);
        requests.iter().try_for_each(|&request| ranked.push(&ranked_key, request))
    })?;
    Ok(ranked)
}

/// Counts off the nodes that this worker owns. Also returns each request's slot, paired with its
/// node's place among them.
fn enumerate(
    worker: &mut Worker,
    sorted: Sorted<Request>,
    layout: KeyLayout,
) -> Result<(Nodes, Spool)> {
    let [mut records, mut answers] = [(); 2].map(|()| SpoolWriter::new(&worker.scratch));
    let mut census = Census::default();
    for_each_node(sorted, worker.peers.fate, |key, requests| {
        let mut edges = [0u64; 2];
        for &Request { slot, edges: more, .. } in requests {
            answers.extend(&[slot, census.nodes])?;
            edges = [0, 1].map(|end| edges[end] + u64::from(more[end]));
        }
        census.nodes += 1;
        census.edges = [0, 1].map(|end| census.edges[end] + edges[end]);
        match census.groups.last_mut() {
            Some((group, nodes)) if *group == layout.group(key) => *nodes += 1,
            _ => census.groups.push((layout.group(key), 1)),
        }
        records.push_record(layout.id(key, &mut [0; 8]), edges)
    })?;

    let (all, index) = (worker.peers.gather(&census)?, worker.peers.index);
    let first_nodes = starts(all.iter().map(|census| census.nodes));
    let first_edges = [0, 1].map(|end| starts(all.iter().map(|census| census.edges[end])));
    let mut nodes = Nodes {
        id_type: layout.id_type,
        total: first_nodes[all.len()],
        owned: first_nodes[index]..first_nodes[index + 1],
        records: records.finish()?,
        total_edges: first_edges[0][all.len()],
        owned_edges: first_edges.map(|starts| starts[index]..starts[index + 1]),
        part_starts: Vec::new(),
        sources_by_part: Vec::new(),
    };
    divide(worker, &mut nodes, &all)?;
    Ok((nodes, answers.finish()?))
}

/// Works out where each part starts, and how many of its nodes are of the first type.
fn divide(worker: &mut Worker, nodes: &mut Nodes, all: &[Census]) -> Result<()> {
    let mut groups = BTreeMap::new();
    for &(group, count) in all.iter().flat_map(|census| &census.groups) {
        *groups.entry(group).or_insert(0) += count;
    }
    let size = |part, node_type| groups.get(&(part, node_type)).copied().unwrap_or(0);
    let parts = 0..worker.plan.parts;
    if worker.plan.partition == Partition::Hash {
        nodes.part_starts = starts(parts.clone().map(|part| size(part, 0) + size(part, 1)));
        nodes.sources_by_part = parts.map(|part| size(part, 0)).collect();
    } else {
        let cuts = cuts::locate(worker, nodes, Direction::Out, parts.len())?;
        nodes.part_starts = [0]
            .into_iter()
            .chain(cuts.iter().map(cuts::Cut::nearest_row))
            .chain([nodes.total])
            .collect();
        nodes.sources_by_part = parts
            .map(|part| nodes.part_rows(part))
            .map(|rows| size(0, 0).clamp(rows.start, rows.end) - rows.start)
            .collect();
    }
    Ok(())
}

/// Sends each slot's number to the worker that asked. Returns the pairs that come here.
fn answer(
    worker: &mut Worker,
    answers: Spool,
    first_number: u64,
    first_slots: &[u64],
) -> Result<Spool> {
    let mut numbers = SpoolWriter::new(&worker.scratch);
    worker.peers.exchange(
        worker.scratch.pool(),
        &worker.context.budget,
        &Vec::from_iter(0..worker.peers.count),
        |delivery| numbers.push_page(delivery.page),
        |outbox| {
            answers.for_each(|pairs| {
                pairs.iter().try_for_each(|&[slot, place]: &[u64; 2]| {
                    outbox.extend(owner(first_slots, slot), &[slot, first_number + place])
                })
            })
        },
    )?;
    numbers.finish()
}

/// Deals pairs of slot and number out to their runs: by groups of runs, if there are more of those
/// than pages may be open.
fn deal(worker: &Worker, numbers: Spool, runs: &mut [Run], first_slot: u64) -> Result<()> {
    if let [] | [_] = runs {
        runs.iter_mut().for_each(|run| run.numbers = numbers.clone());
        return Ok(());
    }
    let mut groups: Vec<_> =
        runs.chunks_mut(runs.len().div_ceil(worker.context.budget.open_pages)).collect();
    let offsets = starts(groups.iter().map(|runs| runs.iter().map(|run| run.locals).sum()));
    let mut writers: Vec<_> = groups.iter().map(|_| SpoolWriter::new(&worker.scratch)).collect();
    numbers.for_each(|pairs: &[[u64; 2]]| {
        worker.peers.fate.check()?;
        pairs
            .iter()
            .try_for_each(|pair| writers[owner(&offsets, pair[0] - first_slot)].extend(pair))
    })?;
    let spools = writers.iter_mut().map(SpoolWriter::finish).collect::<Result<Vec<_>>>()?;
    groups
        .iter_mut()
        .zip(spools)
        .zip(offsets)
        .try_for_each(|((runs, numbers), offset)| deal(worker, numbers, runs, first_slot + offset))
}

/// Visits each distinct key with its requests, of which there is at most one from each run.
fn for_each_node(
    sorted: Sorted<Request>,
    fate: &Fate,
    mut visit: impl FnMut(&[u8], &[Request]) -> Result<()>,
) -> Result<()> {
    let (mut current, mut requests) = (Vec::new(), Vec::new());
    sorted.for_each(|key, request| {
        if key != current {
            fate.check()?;
            if !requests.is_empty() {
                visit(&current, &requests)?;
            }
            key.clone_into(&mut current);
            requests.clear();
        }
        requests.push(request);
        Ok(())
    })?;
    if requests.is_empty() { Ok(()) } else { visit(&current, &requests) }
}

/// Where each of consecutive ranges of these sizes starts, and where the last ends.
pub fn starts(sizes: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut starts = vec![0];
    for size in sizes {
        starts.push(starts[starts.len() - 1] + size);
    }
    starts
}

/// Which of the ranges with these [`starts`] holds `position`.
#[inline]
fn owner(starts: &[u64], position: u64) -> usize {
    starts.partition_point(|&start| start <= position) - 1
}
