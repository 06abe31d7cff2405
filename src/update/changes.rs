//! Takes each change to the worker that owns its row's part, and sorts the changes there.
//!
//! They end up in the order of the stored edges. Of those to one edge, the removals come first and
//! then the additions, in input order.

use serde::{Deserialize, Serialize};

use super::manifest::renumbered_types;
use super::{Updater, part_owner};
use crate::Result;
use crate::build::nodes::NO_NODE;
use crate::build::read::{InputFacts, Shard};
use crate::build::run::{Run, RunReader};
use crate::graph::{Direction, MAX_EDGE_TYPES};
use crate::memory::Spool;
use crate::plan::Plan;
use crate::runtime::{Outbox, Rows, Runtime};
use crate::store::{Manifest, Numbering};
use crate::worker::Stage;

/// How many edges of a run are in memory at a time.
const BATCH_EDGES: usize = 4 << 10;

const TYPE_BITS: u32 = MAX_EDGE_TYPES.ilog2();

/// In place of an added edge's row: a removal as it was read, and the reverse that it implies.
const REMOVAL: u64 = u64::MAX;
const IMPLIED_REMOVAL: u64 = u64::MAX - 1;
/// The same for one stored edge that expires. Which of its duplicates it is stands for its weight.
const EXPIRY: u64 = u64::MAX - 2;

/// A change as it travels: two keys, its row's node, a weight and an action.
type ChangeRow = [u64; 5];

/// A worker's share of the removals or of the additions, with its nodes' numbers.
pub struct Side<'a> {
    pub plan: &'a Plan,
    pub shard: Shard,
}

/// An edge as it was read. An end that the graph lacks is [`NO_NODE`].
pub struct ReadEdge {
    pub ends: [u64; 2],
    /// Its type and that of its reverse, as the side numbers them.
    types: [u16; 2],
    weight: u64,
    /// Among this worker's rows.
    row: u64,
}

/// Visits the edges of some runs in input order.
pub fn for_each_edge(
    plan: &Plan,
    runs: &[Run],
    input: &InputFacts,
    mut visit: impl FnMut(ReadEdge) -> Result<()>,
) -> Result<()> {
    for run in runs {
        let numbers = run.node_numbers()?;
        let mut run = RunReader::new(plan, run.clone());
        while run.read(BATCH_EDGES)? {
            for (at, ends) in run.edges.iter().enumerate() {
                visit(ReadEdge {
                    ends: ends.map(|local| numbers[local as usize]),
                    types: input.edge_types.of_relations[run.table][run.relation(at)],
                    weight: run.weights.get(at).copied().unwrap_or(0),
                    row: run.rows.get(at).copied().unwrap_or(0),
                })?;
            }
        }
    }
    Ok(())
}

/// One change to one edge.
#[derive(Clone, Copy)]
pub struct Change {
    /// The nodes of its row and of its column, and its type in the next generation.
    pub edge: (u64, u64, usize),
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// It is `as_read` unless it is the reverse of such a one, in an undirected graph.
    Remove { as_read: bool },
    /// Takes out one stored edge, by its place among its duplicates.
    Expire { copy: u64 },
    /// `row` is among the rows of all additions.
    Add { weight: u64, row: u64 },
}

/// What became of the edges that a worker read, before they left it.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub struct Sent {
    /// Removals that name a node or a type which does not exist.
    pub absent: u64,
    pub reversed: u64,
    pub dropped: u64,
    pub additions: u64,
}

/// The changes to a worker's parts, in one direction.
pub struct Received {
    rows: Spool<ChangeRow>,
    pub sent: Sent,
}

pub fn exchange(
    worker: &mut Updater,
    [removals, additions]: [Option<&Side>; 2],
    expired: &Spool<[u64; 4]>,
    next: &Manifest,
    numbering: &Numbering,
    direction: Direction,
) -> Result<Received> {
    worker.stage(Stage::Exchange, |worker| {
        let workers = worker.runtime.count;
        let mut sender = Sender { next, numbering, direction, workers, sent: Sent::default() };
        let mut rows = Spool::default();
        if let Some(side) = removals {
            rows.append(worker.runtime.route(|outbox| sender.send_removals(side, outbox))?);
        }
        if !(worker.plan.expiries.is_empty() && worker.plan.removed_nodes.is_empty()) {
            let types =
                renumbered_types(&worker.plan.graph.manifest().edge_types, &next.edge_types);
            rows.append(worker.runtime.route(|outbox| {
                expired.clone().for_each(|[src, dst, of, copy]| {
                    sender.send([src, dst], types[of as usize], [copy, EXPIRY], outbox)
                })
            })?);
        }
        if let Some(side) = additions {
            let tables = 0..side.plan.schema.edge_tables.len();
            let first_row = tables.map(|table| side.shard.input.rows[table].ours.start).sum();
            rows.append(
                worker.runtime.route(|outbox| sender.send_additions(side, first_row, outbox))?,
            );
        }
        let count = rows.len();
        Ok((Received { rows, sent: sender.sent }, count))
    })
}

struct Sender<'a> {
    next: &'a Manifest,
    numbering: &'a Numbering,
    direction: Direction,
    workers: usize,
    sent: Sent,
}

impl Sender<'_> {
    fn send_removals(&mut self, side: &Side, outbox: &mut Outbox<ChangeRow>) -> Result<()> {
        let types = side.types_in(self.next);
        side.for_each_edge(|ReadEdge { ends: [src, dst], types: own, .. }| {
            let [Some(forward), Some(back)] = own.map(|own| types[usize::from(own)]) else {
                self.sent.absent += 1;
                return Ok(());
            };
            if src == NO_NODE || dst == NO_NODE {
                self.sent.absent += 1;
                return Ok(());
            }
            self.send([src, dst], forward, [0, REMOVAL], outbox)?;
            if self.next.options.undirected && src != dst {
                self.send([dst, src], back, [0, IMPLIED_REMOVAL], outbox)?;
            }
            Ok(())
        })
    }

    fn send_additions(
        &mut self,
        side: &Side,
        first_row: u64,
        outbox: &mut Outbox<ChangeRow>,
    ) -> Result<()> {
        let types = side.types_in(self.next);
        let options = &self.next.options;
        side.for_each_edge(|ReadEdge { ends: [src, dst], types: own, weight, row }| {
            let dropped = options.drop_self_loops && src == dst;
            let reversed = options.undirected && src != dst;
            self.sent.dropped += u64::from(dropped);
            self.sent.reversed += u64::from(reversed);
            for (ends, own, wanted) in
                [([src, dst], own[0], !dropped), ([dst, src], own[1], reversed)]
            {
                if wanted {
                    let edge_type = types[usize::from(own)].expect("its type has been added");
                    self.sent.additions += 1;
                    self.send(ends, edge_type, [weight, first_row + row], outbox)?;
                }
            }
            Ok(())
        })
    }

    fn send(
        &self,
        ends: [u64; 2],
        edge_type: usize,
        [weight, action]: [u64; 2],
        outbox: &mut Outbox<ChangeRow>,
    ) -> Result<()> {
        let [row, col] = self.direction.orient(ends);
        let minor = col << TYPE_BITS | edge_type as u64;
        let major = self.numbering.place(row);
        let owner = part_owner(self.numbering.block(row).part, self.workers);
        outbox.push(owner, [minor, major, row, weight, action])
    }
}

impl Side<'_> {
    /// Whether it has a `where` that holds of none of its edges.
    pub fn is_all_filtered(&self) -> bool {
        let totals = &self.shard.input.totals;
        self.plan.schema.remembered.edges.iter().any(|table| table.keys.filter.is_some())
            && totals.rows_filtered == totals.rows_read
    }

    fn for_each_edge(&self, visit: impl FnMut(ReadEdge) -> Result<()>) -> Result<()> {
        for_each_edge(self.plan, &self.shard.runs, &self.shard.input, visit)
    }

    /// The number that a graph has for each of this side's edge types.
    pub fn types_in(&self, manifest: &Manifest) -> Vec<Option<usize>> {
        match &self.shard.input.edge_types.all[..] {
            [] => vec![Some(0)],
            types => types.iter().map(|of| manifest.edge_types.binary_search(of).ok()).collect(),
        }
    }
}

/// A cursor over changes in order.
pub struct SortedChanges<'a>(Rows<'a, ChangeRow>);

impl Received {
    pub fn len(&self) -> u64 {
        self.rows.len()
    }

    /// Sorts by column and then by row, since in a large graph one word does not hold both.
    pub fn sorted<'a>(self, runtime: &Runtime<'a>) -> Result<SortedChanges<'a>> {
        let by_column = runtime.sort(self.rows);
        let rows = by_column
            .map(|[minor, major, row, weight, action]| [major, minor, row, weight, action])?;
        Ok(SortedChanges(runtime.sort(rows)))
    }
}

impl SortedChanges<'_> {
    pub fn next(&mut self) -> Result<Option<Change>> {
        let Some(&[_, minor, row, weight, action]) = self.0.next()? else { return Ok(None) };
        let edge = (row, minor >> TYPE_BITS, minor as usize % MAX_EDGE_TYPES);
        let action = match action {
            REMOVAL | IMPLIED_REMOVAL => Action::Remove { as_read: action == REMOVAL },
            EXPIRY => Action::Expire { copy: weight },
            row => Action::Add { weight, row },
        };
        Ok(Some(Change { edge, action }))
    }
}
