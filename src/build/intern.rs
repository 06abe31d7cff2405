//! Interns a worker's input in [runs](Run).
//!
//! A run ends when its dictionary reaches the budget, or the ids change type or come from another
//! of the job's tables. Its ids then go to a spool: that is how it spills.

use std::sync::Arc;

use super::card::CardIntake;
use super::code_cache::CodeCache;
use super::run::{FILTERED, Run, Usage};
use super::weights::WeightPacker;
use crate::Result;
use crate::device::{Device, Limits};
use crate::gpu::ops::Numbering;
use crate::graph::IdKind;
use crate::graph::{Batch, Ids};
use crate::memory::{Record, Spool, SpoolWriter};
use crate::ops::{Counts, IdTable, Numbers, TextTable, prefetch, with_vectors};
use crate::plan::{Layout, Order, Plan};
use crate::runtime::Runtime;

/// Keeps a run's counts within `u32`, even when every edge counts twice.
const MAX_RUN_ENDS: u64 = 1 << 30;

/// How many ends ahead an id's roles are fetched into the cache.
const AHEAD: usize = 32;

enum Dictionary {
    /// Small integers are their own local numbers, and a bitmap says which have occurred.
    Direct(Vec<u64>),
    Integers(IdTable),
    Text(TextTable),
    /// The ids go to a GPU, which numbers them and keeps the edges.
    Card(Box<Numbering>),
}

/// Turns batches into runs.
pub struct Interner<'a> {
    plan: &'a Plan,
    limits: Limits,
    /// While a GPU numbers the integer ids of edges.
    card: Option<CardIntake>,
    work_bytes: usize,
    /// Integers below this may go in a direct table.
    direct_limit: u64,
    runs: Vec<Run>,
    /// How many rows of edges have been read, and how many rows of each table.
    rows_read: u64,
    table_rows: Vec<u64>,
    open: Option<OpenRun>,
    codes: CodeCache,
    locals: Vec<u32>,
    packer: WeightPacker,
    /// The columns of the open run.
    edges: SpoolWriter<u32>,
    weights: SpoolWriter<u8>,
    rows: SpoolWriter<u64>,
    relations: SpoolWriter<u16>,
    ids: SpoolWriter<Record<Usage>>,
}

struct OpenRun {
    /// The job's table that it is from, and the node types of that table's two ends.
    table: usize,
    node_types: [u8; 2],
    kind: IdKind,
    ids: Dictionary,
    ends: u64,
    /// If those types differ: 1 + the local number of each id as a source and as a target, or 0.
    roles: Vec<[u32; 2]>,
    locals: usize,
    edges: [Counts; 2],
    rows: Counts,
}

impl<'a> Interner<'a> {
    /// `expected_rows` keeps a few large ids in a small input from making a large direct table.
    pub fn new(plan: &'a Plan, device: &dyn Device, runtime: &Runtime, expected_rows: u64) -> Self {
        let work_bytes = runtime.budget.work_bytes;
        // Direct local numbers say nothing of which id came first.
        let one_type = plan.schema.edge_tables.iter().all(|table| table.ends[0] == table.ends[1]);
        let direct = plan.graph.order != Order::FirstSeen && one_type;
        // Each id has its counts now and its global number later, but never both.
        let counts = 1
            + usize::from(plan.layout.contains(&Layout::Csc))
            + usize::from(plan.graph.order == Order::Degree);
        let per_id = (counts * Counts::PEAK_BYTES + 1).max(Numbers::PEAK_BYTES);
        let limits = device.limits();
        let room = match device.is_gpu() {
            true => {
                (work_bytes / CardIntake::HOST_BYTES_PER_ID).min(limits.run_ids * 4).min(1 << 30)
            }
            false => work_bytes / per_id,
        };
        let limit = (room as u64).min(expected_rows.saturating_mul(4).max(1 << 16));

        Interner {
            plan,
            limits,
            card: CardIntake::of(device, runtime),
            work_bytes,
            direct_limit: if direct { limit } else { 0 },
            runs: Vec::new(),
            rows_read: 0,
            table_rows: vec![0; plan.schema.num_tables()],
            open: None,
            codes: CodeCache::default(),
            locals: Vec::new(),
            packer: WeightPacker::new(plan),
            edges: runtime.writer(),
            weights: runtime.writer(),
            rows: runtime.writer(),
            relations: runtime.writer(),
            ids: runtime.writer(),
        }
    }

    /// Lets the edges that a GPU has numbered stay there, while it has room for them all.
    pub fn keep_edges_on_card(&mut self) {
        self.card.iter_mut().for_each(|card| card.keeps = true);
    }

    /// Whether a batch's edges may be coded. A GPU takes the ids themselves.
    pub fn takes_codes(&self) -> bool {
        self.card.is_none()
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        let is_joined = self.plan.schema.joined(batch.table).is_some();
        if batch.num_ids() > 0 || (is_joined && batch.num_rows > 0) {
            self.make_room_on_card(batch)?;
            let missed = batch.coded.as_ref().map(|coded| self.codes.look_up(coded));
            let ids = missed.as_ref().unwrap_or(&batch.ids);
            let mut run = self.run_with_room(batch.table, ids)?;
            // What the codes stood for were the numbers of a run that has now ended. The second
            // try has nothing to forget.
            if run.ends == 0 && self.codes.forget() {
                self.open = Some(run);
                return self.push(batch);
            }
            self.intern(&mut run, ids, batch)?;
            if batch.declares.is_none() {
                self.store_edges(batch)?;
            } else if is_joined {
                self.store_node_rows(batch)?;
            }
            self.open = Some(run);
        }
        if batch.declares.is_none() {
            self.table_rows[batch.table] += batch.num_rows;
            self.rows_read += batch.num_rows;
        }
        Ok(())
    }

    /// Every row of a table of nodes keeps its place, since its features are found by that.
    fn store_node_rows(&mut self, batch: &Batch) -> Result<()> {
        let rows = self.locals.len().max(batch.num_rows as usize);
        self.table_rows[batch.table] += rows as u64;
        if rows == self.locals.len() {
            return self.edges.extend(&self.locals);
        }
        let mut named = batch.rows.iter().zip(&self.locals).peekable();
        (0..rows as u32).try_for_each(|row| {
            self.edges
                .push(named.next_if(|&(&at, _)| at == row).map_or(FILTERED, |(_, &local)| local))
        })
    }

    /// The runs in input order, and how many rows of each table they cover.
    pub fn finish(mut self) -> Result<(Vec<Run>, Vec<u64>)> {
        self.open.take().map_or(Ok(()), |run| self.close(run))?;
        Ok((self.runs, self.table_rows))
    }

    /// Brings the edges down from the card if it is full, or if it cannot take such a `batch`.
    fn make_room_on_card(&mut self, batch: &Batch) -> Result<()> {
        let Some(card) = &self.card else { return Ok(()) };
        let open = self.open.as_ref().filter(|run| matches!(run.ids, Dictionary::Card(_)));
        let is_full = !card.has_room(open.map_or(0, |run| run.ends as usize) + batch.ids.len());
        let is_edge_table = self.plan.schema.joined(batch.table).is_none();
        // The card takes every pair of ids for an edge.
        let has_lone_nodes = is_edge_table && batch.declares.is_some();
        if is_full || has_lone_nodes {
            let open = self.open.take_if(|run| matches!(run.ids, Dictionary::Card(_)));
            open.map_or(Ok(()), |run| self.close(run))?;
            if let Some(mut card) = self.card.take() {
                card.stop_keeping(&mut self.runs)?;
                self.card = (!has_lone_nodes).then_some(card);
            }
        }
        Ok(())
    }

    /// The open run if it can take `ids`, or else a new one.
    fn run_with_room(&mut self, table: usize, ids: &Ids) -> Result<OpenRun> {
        let (kind, bits) = classify(ids);
        // The bits bound the ids, and are quicker to find than the largest.
        if let Ids::Signed(ids) | Ids::Unsigned(ids) = ids
            && bits >= self.direct_limit
            && ids.iter().any(|&id| id >= self.direct_limit)
        {
            self.direct_limit = 0;
        }
        let mut text_capacity = 0;
        if let Some(mut run) = self.open.take() {
            // Besides the table, each id has its counts now and its global number later.
            let per_id = if run.has_two_types() { 32 } else { 12 };
            let fits = |distinct: usize, table_bytes| {
                distinct < self.limits.run_ids
                    && table_bytes + (distinct + ids.len()) * per_id <= self.work_bytes
            };
            let has_room = match (&run.ids, ids) {
                (Dictionary::Text(table), Ids::Text { bytes, .. }) => {
                    fits(table.len(), table.peak_bytes_after(ids.len(), bytes.len()))
                }
                (Dictionary::Text(_), _) | (_, Ids::Text { .. }) => false,
                (Dictionary::Direct(_), _) => self.direct_limit > 0,
                (Dictionary::Integers(table), _) => {
                    fits(table.len(), IdTable::peak_bytes(table.len() + ids.len()))
                }
                (Dictionary::Card(card), _) => match card.most_in_table() {
                    Some(distinct) => fits(distinct, size_of::<u64>() * (distinct + ids.len())),
                    None => self.direct_limit > 0,
                },
            };
            let agree = run.kind == kind || run.kind == IdKind::Natural || kind == IdKind::Natural;
            if has_room && agree && run.table == table && run.ends < MAX_RUN_ENDS {
                run.kind = if kind == IdKind::Natural { run.kind } else { kind };
                return Ok(run);
            }
            // One table was not enough, so the next starts at the most that the budget holds.
            if let (Dictionary::Text(texts), false) = (&run.ids, has_room) {
                text_capacity = texts.capacity_within(self.work_bytes / 16 * 15, per_id);
            }
            self.close(run)?;
        }
        let node_types = self.plan.schema.ends(table);
        let suits_card = node_types[0] == node_types[1] && self.plan.schema.joined(table).is_none();
        let are_small = self.direct_limit > 0;
        let ids = match (kind, &self.card) {
            (IdKind::Text, _) => Dictionary::Text(TextTable::with_capacity(text_capacity)),
            (_, Some(card)) if suits_card => Dictionary::Card(Box::new(card.start_run(are_small))),
            _ if are_small => Dictionary::Direct(Vec::new()),
            _ => Dictionary::Integers(IdTable::default()),
        };
        Ok(OpenRun {
            table,
            node_types,
            kind,
            ids,
            ends: 0,
            roles: Vec::new(),
            locals: 0,
            edges: Default::default(),
            rows: Counts::default(),
        })
    }

    /// Sets `self.locals` to the local numbers of a batch's ids, unless those are on the card.
    /// `ids` are those that no code stands for.
    fn intern(&mut self, run: &mut OpenRun, ids: &Ids, batch: &Batch) -> Result<()> {
        let in_table = match (&mut run.ids, ids) {
            (Dictionary::Text(table), Ids::Text { bytes, spans }) => {
                table.intern(bytes, spans, &mut self.locals);
                table.len()
            }
            (Dictionary::Integers(table), Ids::Signed(ids) | Ids::Unsigned(ids)) => {
                table.reindex(ids, &mut self.locals);
                table.len()
            }
            (Dictionary::Card(card), Ids::Signed(ids) | Ids::Unsigned(ids)) => {
                card.push(ids)?;
                self.locals.clear();
                0
            }
            (Dictionary::Direct(seen), Ids::Signed(ids) | Ids::Unsigned(ids)) => with_vectors(
                #[inline(always)]
                || mark(seen, ids, &mut self.locals),
            ),
            _ => unreachable!("a run's table suits its ids"),
        };
        if batch.coded.is_some() {
            self.codes.complete(&mut self.locals);
        }
        run.ends += batch.num_ids() as u64;
        if run.has_two_types() {
            run.separate_roles(in_table, batch.declares, &mut self.locals);
        } else {
            run.locals = in_table;
        }
        Ok(())
    }

    fn store_edges(&mut self, batch: &Batch) -> Result<()> {
        self.edges.extend(&self.locals)?;
        self.relations.extend(&batch.relations)?;
        if self.plan.carries_weights() {
            self.weights.extend(self.packer.pack(&batch.weights))?;
        }
        if self.plan.edge_ids {
            let row_of = |edge: usize| {
                self.rows_read + batch.rows.get(edge).map_or(edge as u64, |&row| u64::from(row))
            };
            self.rows.extend(&(0..batch.num_ids() / 2).map(row_of).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn close(&mut self, mut run: OpenRun) -> Result<()> {
        let edges = self.edges.finish()?;
        // In a pass of its own the counters stay in the cache, which parsing would take from them.
        if self.plan.schema.joined(run.table).is_none() {
            edges.clone().for_each_page(|ends| {
                run.count(self.plan, ends.as_chunks().0);
                Ok(())
            })?;
        }
        let dictionary = std::mem::replace(&mut run.ids, Dictionary::Direct(Vec::new()));
        let mut write = |id: &[u8], in_table: u32| {
            run.usages(in_table).try_for_each(|usage| self.ids.push_record(id, usage))
        };
        let mut held = None;
        match dictionary {
            Dictionary::Text(table) => {
                table.entries().try_for_each(|(id, local)| write(id, local))?
            }
            Dictionary::Integers(table) => (table.into_ids().iter().zip(0u32..))
                .try_for_each(|(id, local)| write(&id.to_le_bytes(), local))?,
            Dictionary::Direct(seen) => {
                marked(&seen).try_for_each(|id| write(&u64::from(id).to_le_bytes(), id))?
            }
            Dictionary::Card(numbering) => {
                let card = self.card.as_mut().expect("it stays until its run is closed");
                let (locals, ends) =
                    card.close_run(*numbering, self.plan, run.node_types[0], &mut self.ids)?;
                (run.locals, held) = (locals, Some(Arc::new(ends)));
            }
        }
        let mut closed = Run {
            held,
            table: run.table,
            kind: run.kind,
            first_slot: 0,
            locals: run.locals as u64,
            ids: self.ids.finish()?,
            edges,
            weights: self.weights.finish()?,
            rows: self.rows.finish()?,
            relations: self.relations.finish()?,
            numbers: Spool::default(),
        };
        if let Some(card) = &mut self.card {
            card.keep_or_download(&mut closed)?;
        }
        self.runs.push(closed);
        Ok(())
    }
}

impl OpenRun {
    fn has_two_types(&self) -> bool {
        self.node_types[0] != self.node_types[1]
    }

    /// Renumbers `ends` so that an id as a source and as a target are two nodes. They alternate
    /// between those roles, unless all have the one that is `declared`.
    fn separate_roles(&mut self, in_table: usize, declared: Option<usize>, ends: &mut [u32]) {
        self.roles.resize(in_table, [0; 2]);
        for end in 0..ends.len() {
            if let Some(&later) = ends.get(end + AHEAD) {
                prefetch(self.roles.as_ptr().wrapping_add(later as usize).cast());
            }
            let local = &mut ends[end];
            let role = &mut self.roles[*local as usize][declared.unwrap_or(end % 2)];
            if *role == 0 {
                self.locals += 1;
                *role = self.locals as u32;
            }
            *local = *role - 1;
        }
    }

    fn count(&mut self, plan: &Plan, edges: &[[u32; 2]]) {
        let no_loops = || edges.iter().filter(|[src, dst]| src != dst);
        let ends = if plan.layout.contains(&Layout::Csc) { 2 } else { 1 };
        for (end, counts) in self.edges.iter_mut().enumerate().take(ends) {
            if plan.graph.drop_self_loops {
                counts.add(self.locals, no_loops().map(|edge| edge[end]));
            } else {
                counts.add(self.locals, edges.iter().map(|edge| edge[end]));
            }
            if plan.graph.undirected {
                counts.add(self.locals, no_loops().map(|edge| edge[1 - end]));
            }
        }
        if plan.graph.order == Order::Degree {
            self.rows.add(self.locals, edges.iter().map(|&[src, _]| src));
            self.rows.add(self.locals, no_loops().map(|&[_, dst]| dst));
        }
    }

    /// The one or two nodes that the table's id number `in_table` stands for.
    fn usages(&self, in_table: u32) -> impl Iterator<Item = Usage> {
        let roles = self.roles.get(in_table as usize).copied().unwrap_or([in_table + 1, 0]);
        self.node_types.map(u32::from).into_iter().zip(roles).filter_map(|(node_type, role)| {
            let local = role.checked_sub(1)?;
            let count = |counts: &Counts| counts.get(local);
            Some(Usage {
                local,
                node_type,
                edges: self.edges.each_ref().map(count),
                rows: count(&self.rows),
            })
        })
    }
}

/// The ids' kind and, if they are integers, all the bits that any of them has.
fn classify(ids: &Ids) -> (IdKind, u64) {
    let (ids, with_top_bit) = match ids {
        Ids::Text { .. } => return (IdKind::Text, 0),
        Ids::Signed(ids) => (ids, IdKind::Negative),
        Ids::Unsigned(ids) => (ids, IdKind::Huge),
    };
    let bits = ids.iter().fold(0, |bits, id| bits | id);
    (if bits > i64::MAX as u64 { with_top_bit } else { IdKind::Natural }, bits)
}

/// Marks small `ids` as seen and narrows them into `locals`. Returns a number above all seen.
#[inline(always)]
fn mark(seen: &mut Vec<u64>, ids: &[u64], locals: &mut Vec<u32>) -> usize {
    locals.clear();
    locals.extend(ids.iter().map(|&id| id as u32));
    let words = locals.iter().fold(0, |largest, &id| id.max(largest)) as usize / 64 + 1;
    seen.resize(seen.len().max(words), 0);
    let bits = &mut seen[..];
    for &id in locals.iter() {
        bits[id as usize / 64] |= 1 << (id % 64);
    }
    seen.len() * 64
}

fn marked(seen: &[u64]) -> impl Iterator<Item = u32> {
    seen.iter().zip((0..).step_by(64)).flat_map(|(&word, first)| {
        let without_lowest = |&bits: &u64| Some(bits & bits.checked_sub(1)?);
        std::iter::successors(Some(word), without_lowest)
            .take_while(|&bits| bits != 0)
            .map(move |bits| first + bits.trailing_zeros())
    })
}
