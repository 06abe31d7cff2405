//! The number stage: gives every node its global number.
//!
//! Each run asks once for each of its distinct ids. The requests are sorted across the workers
//! into the order of the nodes, so a node's number is its rank there, and its owner answers every
//! request with it. A request comes from a *slot*: its local number, counted on through all runs
//! of all workers. Slots thus follow the input's order, and a node's least is where it first occurs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::node_key::KeyLayout;
use super::nodes::{NO_NODE, Nodes};
use super::read::{JoinedRows, Shard};
use super::requests::{Request, Requests};
use super::run::Run;
use super::{cuts, place};
use crate::Result;
use crate::formats::parse_integer;
use crate::graph::id_type;
use crate::graph::{Direction, Id, owner, starts};
use crate::graph::{IdKind, IdType};
use crate::memory::{Pages, Spool};
use crate::plan::{JoinedTable, Order, Partition, Schema, Unmatched};
use crate::runtime::{Runtime, Shares, Unsorted};
use crate::worker::{Stage, State, Worker};

/// A worker's edges with their nodes' numbers, and the nodes that it owns.
#[derive(Serialize, Deserialize)]
pub struct Numbered {
    pub shard: Shard,
    pub nodes: Nodes,
}

impl State for Numbered {
    fn spools(&mut self) -> Vec<&mut Pages> {
        self.shard.spools().into_iter().chain([&mut self.nodes.records.pages]).collect()
    }
}

/// What a worker finds among the nodes that it owns.
#[derive(Default, Serialize, Deserialize)]
struct Census {
    nodes: u64,
    edges: [u64; 2],
    /// Nodes by the part and the type in their keys.
    groups: Vec<((usize, usize), u64)>,
    /// For each table, its ids that are in no edge.
    unmatched: Vec<u64>,
}

/// Chooses the parts of the nodes, as [`place::place`] does.
pub type Placer<'a> = &'a dyn Fn(&mut Worker, &mut Shard, &Nodes) -> Result<Spool<u16>>;

pub fn number(worker: &mut Worker, shard: Shard) -> Result<(Numbered, u64)> {
    let is_placed = place::is_needed(worker.plan);
    number_with(worker, shard, is_placed.then_some(&place::place))
}

/// Numbers the nodes part by part: as `placer` says, or else as the plan's rule implies.
pub fn number_with(
    worker: &mut Worker,
    mut shard: Shard,
    placer: Option<Placer>,
) -> Result<(Numbered, u64)> {
    let meter = worker.meter(Stage::Number);
    let slots = assign_slots(&mut worker.runtime, &mut shard.runs)?;
    let mut kinds: Vec<_> = shard.runs.iter().map(|run| run.kind).collect();
    kinds.dedup();
    let kinds = worker.runtime.gather(&kinds)?;

    let mut layout = KeyLayout::new(worker.plan, id_type(&kinds.concat()));
    let mut sorted = Requests::ask(worker, &mut shard.runs, layout)?;
    meter.show(1, 4);
    if let Some(ranked) = layout.ranked(worker.plan.graph.order) {
        let requests = rank(worker, sorted, layout)?;
        (sorted, layout) = (Requests::Keyed(worker.runtime.shuffle(requests)?), ranked);
    }
    meter.show(2, 4);
    if let Some(place) = placer {
        let provisional = resolve(worker, sorted.clone(), layout, &mut shard, &slots)?;
        let parts = place(worker, &mut shard, &provisional)?;
        (sorted, layout) = (with_parts(worker, sorted, parts)?, layout.placed());
    }
    meter.show(3, 4);
    let nodes = resolve(worker, sorted, layout, &mut shard, &slots)?;
    shard.runs.retain(|run| worker.plan.schema.joined(run.table).is_none());
    let share = nodes.shares.ours.end - nodes.shares.ours.start;
    Ok((Numbered { shard, nodes }, share))
}

/// Gives each run its first slot. Returns each worker's share of the slots.
pub fn assign_slots(runtime: &mut Runtime, runs: &mut [Run]) -> Result<Shares> {
    let offsets = starts(runs.iter().map(|run| run.locals));
    let slots = runtime.enumerate(offsets[runs.len()])?;
    for (run, offset) in runs.iter_mut().zip(offsets) {
        run.first_slot = slots.ours.start + offset;
    }
    Ok(slots)
}

/// Numbers the nodes in the order of their requests, and gives the runs those numbers.
fn resolve(
    worker: &mut Worker,
    sorted: Requests,
    layout: KeyLayout,
    shard: &mut Shard,
    slots: &Shares,
) -> Result<Nodes> {
    let (nodes, answers, unmatched) = enumerate(worker, sorted, layout)?;
    answer(&mut worker.runtime, answers, nodes.shares.ours.start, slots, &mut shard.runs)?;
    list_nodes(worker, shard, &unmatched)?;
    Ok(nodes)
}

/// Puts into each request's key its node's rank, which takes all the node's requests to know.
fn rank(worker: &mut Worker, sorted: Requests, layout: KeyLayout) -> Result<Unsorted<Request>> {
    let id_types = match worker.plan.graph.order {
        Order::Natural => own_id_types(worker, sorted.clone(), layout)?,
        _ => Vec::new(),
    };
    let mut ranked = Unsorted::new(&worker.runtime);
    let mut ranked_key = Vec::new();
    sorted.for_each_node(&worker.runtime, |key, requests| {
        let rank = match worker.plan.graph.order {
            Order::Degree => !requests.iter().map(|request| u64::from(request.rows)).sum::<u64>(),
            Order::Natural => {
                match (id_types[layout.group(key).1], parse_integer(layout.id(key, &mut [0; 8]))) {
                    (IdType::Int64, Some(value)) => (value - i128::from(i64::MIN)) as u64,
                    (IdType::Uint64, Some(value)) => value as u64,
                    _ => 0,
                }
            }
            Order::FirstSeen | Order::Sorted => {
                let counts = |request: &&Request| {
                    worker.plan.first_seen_in.is_none_or(|table| table == request.table as usize)
                };
                requests.iter().filter(counts).map(|request| request.slot).min().unwrap_or(0)
            }
        };
        layout.insert_rank(key, rank, &mut ranked_key);
        requests.iter().try_for_each(|&request| ranked.push(&ranked_key, request))
    })?;
    Ok(ranked)
}

/// The type that each node type's ids would have by themselves, in a graph whose ids are text.
fn own_id_types(worker: &mut Worker, sorted: Requests, layout: KeyLayout) -> Result<Vec<IdType>> {
    let schema = &worker.plan.schema;
    let mut kinds = vec![Vec::new(); schema.num_node_types()];
    sorted.for_each_node(&worker.runtime, |key, requests| {
        if is_node(schema, requests) {
            IdKind::note(
                parse_integer(layout.id(key, &mut [0; 8])),
                &mut kinds[layout.group(key).1],
            );
        }
        Ok(())
    })?;
    let all = worker.runtime.gather(&kinds)?;
    Ok((0..kinds.len())
        .map(|at| id_type(&Vec::from_iter(all.iter().flat_map(|kinds| kinds[at].clone()))))
        .collect())
}

/// Counts off the nodes that this worker owns. Also returns each request's slot, paired with its
/// node's place among them, and how many of each table's ids are in no edge.
fn enumerate(
    worker: &mut Worker,
    sorted: Requests,
    layout: KeyLayout,
) -> Result<(Nodes, Spool<[u64; 2]>, Vec<u64>)> {
    let mut records = worker.runtime.writer();
    let mut answers = worker.runtime.writer();
    let schema = &worker.plan.schema;
    let mut census = Census { unmatched: vec![0; schema.num_tables()], ..Census::default() };
    sorted.for_each_node(&worker.runtime, |key, requests| {
        let tables = || requests.iter().map(|request| request.table as usize);
        if tables().all(|table| schema.joined(table).is_some()) {
            BTreeSet::from_iter(tables())
                .into_iter()
                .for_each(|table| census.unmatched[table] += 1);
        }
        if !is_node(schema, requests) {
            let strict = tables()
                .filter_map(|table| schema.joined(table))
                .find(|table| table.unmatched == Unmatched::Fail);
            if let Some(table) = strict {
                let rule = "remove it, or set `unmatched` to \"keep\" or \"drop\"";
                let mut integer = [0; 8];
                let id = Id::from_stored(layout.id_type, layout.id(key, &mut integer));
                return Err(table.mismatch("names a node that the graph does not have:", id, rule));
            }
            return requests.iter().try_for_each(|request| answers.push([request.slot, NO_NODE]));
        }
        let mut edges = [0u64; 2];
        for &Request { slot, edges: more, .. } in requests {
            answers.push([slot, census.nodes])?;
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

    let all = worker.runtime.gather(&census)?;
    let index = worker.runtime.index;
    let shares = worker.runtime.shares(all.iter().map(|census| census.nodes));
    let first_edges = [0, 1].map(|end| starts(all.iter().map(|census| census.edges[end])));
    let mut nodes = Nodes {
        id_type: layout.id_type,
        total: shares.total(),
        shares,
        records: records.finish()?,
        total_edges: first_edges[0][all.len()],
        owned_edges: first_edges.map(|starts| starts[index]..starts[index + 1]),
        part_starts: Vec::new(),
        type_sizes: Vec::new(),
    };
    divide(worker, &mut nodes, &all)?;
    let unmatched = |table: usize| all.iter().map(|census| census.unmatched[table]).sum();
    Ok((nodes, answers.finish()?, (0..schema.num_tables()).map(unmatched).collect()))
}

/// Works out where each part starts, and how many nodes of each type it has.
fn divide(worker: &mut Worker, nodes: &mut Nodes, all: &[Census]) -> Result<()> {
    let plan = worker.plan;
    nodes.type_sizes = vec![vec![0; plan.schema.num_node_types()]; plan.parts];
    for &((part, node_type), count) in all.iter().flat_map(|census| &census.groups) {
        nodes.type_sizes[part][node_type] += count;
    }
    nodes.part_starts = starts(nodes.type_sizes.iter().map(|sizes| sizes.iter().sum()));
    if plan.partition == Partition::Range && plan.schema.num_node_types() == 1 {
        let cuts = cuts::locate(worker, nodes, Direction::Out, plan.parts)?;
        let inner = cuts.iter().map(cuts::Cut::nearest_row);
        nodes.part_starts = [0].into_iter().chain(inner).chain([nodes.total]).collect();
        nodes.type_sizes =
            nodes.part_starts.windows(2).map(|part| vec![part[1] - part[0]]).collect();
    }
    Ok(())
}

/// Puts each node's part before the key of each of its requests.
fn with_parts(worker: &mut Worker, sorted: Requests, parts: Spool<u16>) -> Result<Requests> {
    let schema = &worker.plan.schema;
    let mut parts = parts.reader();
    let mut part = Vec::new();
    sorted.placed(&mut worker.runtime, |requests| {
        parts.read(is_node(schema, requests).into(), &mut part)?;
        Ok(part.first().copied().unwrap_or(0))
    })
}

/// Whether an id with these requests is a node: an edge names it, or a table that keeps it.
#[inline]
fn is_node(schema: &Schema, requests: &[Request]) -> bool {
    let keeps = |table: &JoinedTable| table.unmatched == Unmatched::Keep;
    requests.iter().any(|request| schema.joined(request.table as usize).is_none_or(keeps))
}

/// Translates the rows of each table of nodes.
fn list_nodes(worker: &Worker, shard: &mut Shard, unmatched: &[u64]) -> Result<()> {
    shard.input.listed.clear();
    for (table, _) in worker.plan.schema.all_joined() {
        let mut listed = Spool::default();
        for run in shard.runs.iter().filter(|run| run.table == table) {
            let numbers = run.node_numbers()?;
            listed.append(run.edges.clone().map(&worker.runtime.scratch, |local| {
                numbers.get(local as usize).copied().unwrap_or(NO_NODE)
            })?);
        }
        shard.input.listed.push(JoinedRows { numbers: listed, unmatched: unmatched[table] });
    }
    Ok(())
}

/// Sends pairs of a slot and a number, counted from `first_number`, to the runs that asked.
pub fn answer(
    runtime: &mut Runtime,
    answers: Spool<[u64; 2]>,
    first_number: u64,
    slots: &Shares,
    runs: &mut [Run],
) -> Result<()> {
    let numbers = runtime.route(|outbox| {
        answers.for_each(|[slot, place]| {
            outbox.post(slots, [slot, first_number.saturating_add(place)])
        })
    })?;
    let firsts: Vec<_> = runs.iter().map(|run| run.first_slot).collect();
    let dealt = runtime.deal(numbers.cast(), 2, 0..runs.len(), &|pair| owner(&firsts, pair[0]))?;
    runs.iter_mut().zip(dealt).for_each(|(run, numbers)| run.numbers = numbers.cast());
    Ok(())
}
