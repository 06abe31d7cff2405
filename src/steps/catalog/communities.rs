//! `communities`: label propagation, after Raghavan, Albert and Kumara, "Near Linear Time Algorithm to
//! Detect Community Structures in Large-Scale Networks" (2007), in LDBC Graphalytics' synchronous form.
//!
//! A label is the rank of an id. Every worker has a copy of all labels, and hears only of changes. A
//! node counts its votes again only if a neighbour has changed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::graph::{Dtype, IdType};
use crate::memory::{Paged, Spool};
use crate::plan::outline::Outline;
use crate::runtime::Runtime;
use crate::steps::require::{Checked, within};
use crate::steps::whole::{Arcs, Whole, declare, halves, neighbor_of, pair};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::store::ColumnType;

const MAX_ROUNDS: u64 = 100_000;
/// The most votes of one node that are counted in memory.
const MAX_HELD_VOTES: usize = 1 << 18;
/// If more than one node in so many has changed, it is quicker to count all votes than to tell whose.
const BUSY_PART: u64 = 8;

/// Stores a label for each node, which it has taken from most of its neighbours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Communities {
    /// Its node feature, and its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// How many times all nodes take a label (default: 10).
    pub rounds: u64,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Communities {
    fn default() -> Self {
        Communities { name: None, rounds: 10, edge_types: Vec::new() }
    }
}

impl Operation for Communities {
    fn describe(&self) -> Description<'_> {
        Description::new(
            Effect::AddsFeatures,
            "edges by both ends; for each round, the labels that change",
        )
        .with_result(&self.name)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        within("rounds", self.rounds, MAX_ROUNDS)?;
        outline.edge_types("edge-types", &self.edge_types)?;
        declare(outline, self.name.as_deref().unwrap_or("communities"), Dtype::I64)
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        let whole = Whole::new(worker, graph, &self.edge_types)?;
        let mut ranks = whole.ranks(&mut worker.runtime)?;
        let mut labels = spread(worker, &whole, &mut ranks, self.rounds)?;
        let mut by_rank = whole.invert(&mut worker.runtime, &mut ranks)?;
        let mut leaders = whole.fetch(&mut worker.runtime, &mut labels, &mut by_rank)?;
        drop((ranks, by_rank));

        // A feature can hold the id only if that is an i64.
        let manifest = graph.manifest;
        let mut ids = None;
        if manifest.id_type == IdType::Int64 && manifest.node_types.len() <= 1 {
            let mut own = whole.per_node(0u64)?;
            graph.for_each_node(|node, _, id| {
                own.set(whole.place(node as u32), bytemuck::pod_read_unaligned(id));
                Ok(())
            })?;
            ids = Some(whole.fetch(&mut worker.runtime, &mut leaders, &mut own)?);
        }
        let columns =
            [("community", manifest.id_type.into()), ("community_type", ColumnType::Text)];
        let has_types = manifest.node_types.len() > 1;
        whole.publish(
            worker,
            space,
            Dtype::I64,
            &columns[..1 + usize::from(has_types)],
            |place, table| {
                if let Some(id) = ids.as_mut().map(|ids| ids.get(place)) {
                    return table.word(id).map(|()| id);
                }
                let leader = leaders.get(place).into();
                table.node(leader)?;
                if has_types {
                    table.bytes(manifest.node_types[graph.type_of(leader)].as_bytes())?;
                }
                Ok(labels.get(place).into())
            },
        )
    }
}

/// The labels of our nodes after so many `rounds`.
fn spread(
    worker: &mut Worker,
    whole: &Whole,
    ranks: &mut Paged<u32>,
    rounds: u64,
) -> Result<Paged<u32>> {
    let mut labels = whole.memory.array(whole.total, 0u32)?;
    let mut arcs = whole.simple_arcs(worker)?;
    let mut changes = worker.runtime.writer();
    (0..whole.len).try_for_each(|place| changes.push(pair(whole.node(place), ranks.get(place))))?;
    let mut changes = changes.finish()?;
    for round in 0..=rounds {
        let all = whole.broadcast(&mut worker.runtime, changes.clone())?;
        let count = all.len();
        all.for_each(|change| {
            labels.set(halves(change).0 as usize, halves(change).1);
            Ok(())
        })?;
        if round == rounds || count == 0 {
            break;
        }
        worker.begin_round();
        let mut active = worker.runtime.writer();
        if count * BUSY_PART > whole.total as u64 {
            (0..whole.len).try_for_each(|place| active.push(whole.node(place)))?;
        } else {
            let told = worker.runtime.route(|outbox| {
                changes.for_each(|change| {
                    arcs.for_each(whole.place(halves(change).0), |entry| {
                        whole.post(outbox, pair(neighbor_of(entry), 0))
                    })
                })
            })?;
            let mut last = None;
            whole.read(&worker.runtime, told, false, |place, _| {
                match last.replace(place) == Some(place) {
                    true => Ok(()),
                    false => active.push(whole.node(place)),
                }
            })?;
        }
        changes = vote(&worker.runtime, whole, &mut arcs, active.finish()?, &mut labels)?;
    }
    let mut ours = whole.memory.stream(whole.len, 0)?;
    (0..whole.len).for_each(|place| ours.set(place, labels.get(whole.node(place) as usize)));
    Ok(ours)
}

/// Those of the `active` nodes whose label changes, with the new one, ascending. A *vote* is a label
/// above a bit, which is set if it counts twice: once for an edge in, and once for an edge out.
fn vote(
    runtime: &Runtime,
    whole: &Whole,
    arcs: &mut Arcs,
    active: Spool<u32>,
    labels: &mut Paged<u32>,
) -> Result<Spool<u64>> {
    let mut chosen = runtime.writer();
    let mut by_neighbor = runtime.writer();
    let mut votes = Vec::new();
    let most = crate::hooks::step_size().unwrap_or(MAX_HELD_VOTES);
    active.for_each(|node| {
        whole.graph.cancel.check()?;
        let place = whole.place(node);
        let row = arcs.row(place);
        let Some(labels) = labels.resident().filter(|_| row.len() <= most) else {
            return arcs.for_each(place, |entry| by_neighbor.push(pair(entry, node)));
        };
        votes.clear();
        arcs.entries.for_each(row, |entries| {
            votes.extend(
                entries.iter().map(|&entry| labels[neighbor_of(entry) as usize] << 1 | entry & 1),
            );
            Ok(())
        })?;
        votes.sort_unstable();
        let mut tally = Tally::default();
        votes.iter().for_each(|&vote| tally.add(vote));
        tally.winner.map_or(Ok(()), |label| chosen.push(pair(node, label)))
    })?;

    // Hubs, and all if the labels have spilled, fetch their votes by two sorts.
    let votes = runtime.sort(by_neighbor.finish()?).map(|asked| {
        let (entry, node) = halves(asked);
        pair(node, labels.get(neighbor_of(entry) as usize) << 1 | entry & 1)
    })?;
    let mut votes = runtime.sort(votes);
    while let Some(node) = votes.peek()?.map(|&first| halves(first).0) {
        let mut tally = Tally::default();
        while let Some(&vote) = votes.next_if(|vote| halves(vote).0 == node)? {
            tally.add(halves(vote).1);
        }
        tally.winner.map_or(Ok(()), |label| chosen.push(pair(node, label)))?;
    }
    drop(votes);
    let chosen = runtime.sort(chosen.finish()?).into_spool()?;
    chosen.filter_map(&runtime.scratch, |it| {
        (labels.get(halves(it).0 as usize) != halves(it).1).then_some(it)
    })
}

/// Finds the first label with most of some ascending votes.
#[derive(Default)]
struct Tally {
    label: u32,
    count: u32,
    winner: Option<u32>,
    most: u32,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, vote: u32) {
        self.count = if vote >> 1 == self.label { self.count } else { 0 } + 1 + (vote & 1);
        self.label = vote >> 1;
        if self.count > self.most {
            (self.winner, self.most) = (Some(self.label), self.count);
        }
    }
}
