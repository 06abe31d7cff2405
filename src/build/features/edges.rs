//! Takes each edge's features from its input row to its stored place.
//!
//! An edge's id is its first input row, and a reversed edge shares its row's. Each edge asks the
//! worker that read its row, which answers to the worker that writes its place. Where a feature
//! needs all of an edge's duplicates, each of those asks too, and their answers meet in input order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::held::Held;
use super::masks::{self, DRAW};
use super::owner::Owner;
use super::{Joined, computed};
use crate::Result;
use crate::build::read::InputFacts;
use crate::formats::{FeatureFiles, Labels};
use crate::graph::{Domain, Dtype, Merge, starts};
use crate::memory::{Spool, Wide};
use crate::plan::Split;
use crate::runtime::{Shares, WideRow};
use crate::worker::Worker;

/// Marks the id of a row that merged into the edge before it.
pub const DUPLICATE: u64 = 1 << 63;

/// The ids of consecutive stored edges, which follow `before` others in their part. If the plan
/// aggregates, each is followed by those of its duplicates.
#[derive(Clone)]
pub struct SortedIds {
    pub part: usize,
    pub before: u64,
    pub ids: Spool<u64>,
}

/// A row, and the place of an edge that wants it.
type Asked = [u64; 2];

/// What the edges of one table ask of this worker.
struct Requests<'a> {
    input: &'a InputFacts,
    table: usize,
    /// In pieces, by their rows.
    asked: Vec<Spool<Asked>>,
    /// Who writes each place.
    writers: Shares,
}

pub fn write(
    worker: &mut Worker,
    input: &InputFacts,
    mut sorted: Vec<SortedIds>,
    folder: &Path,
    joined: &mut Joined,
) -> Result<()> {
    let schema = &worker.plan.schema;
    let tables = &schema.edge_tables;
    let first_ids = starts((0..tables.len()).map(|table| input.rows[table].total()));
    for (index, table) in tables.iter().enumerate() {
        let subject = (Domain::Edge, index);
        let split = schema.split_of(subject);
        if table.features.is_empty() && split.is_none() {
            continue;
        }
        let ids = first_ids[index]..first_ids[index + 1];
        let sorted = another(&mut sorted, index + 1 == tables.len());
        let (asked, part_starts) = ask(worker, sorted, ids, &input.rows[index])?;
        let writers = worker.runtime.even_shares(part_starts[part_starts.len() - 1]);
        let prefix = match &table.edge_type {
            Some(named) if !named.is_pattern() => {
                format!("edge.{}.{}.{}", named.src, named.relation, named.dst)
            }
            _ if tables.len() > 1 => format!("edge.{index}"),
            _ => "edge".into(),
        };
        let types = input.edge_types.of_table(index);
        let mut owner = Owner {
            subject,
            types,
            prefix,
            folder,
            part_starts,
            first: writers.ours.start,
            held: BTreeMap::new(),
        };
        let mut requests = Requests { input, table: index, asked, writers };

        if let Some(split) = split.filter(|split| split.is_drawn()) {
            let values = requests.draws(worker, split, schema.rows_before + first_ids[index])?;
            owner.hold(Held { feature: owner.feature(DRAW, Dtype::F64), values });
        }
        for (done, files) in (1..).zip(&table.features) {
            let asked = another(&mut requests.asked, done == table.features.len());
            let (answers, labels) = requests.answer(worker, asked, files)?;
            store(worker, answers, files, &labels, &mut owner, joined)?;
        }
        split.map(|split| masks::write(worker, split, &mut owner, joined)).transpose()?;
        computed::write(worker, &mut owner, joined)?;
    }
    Ok(())
}

/// Some spools, to be read once more. The last reader takes them, and so frees them as it goes.
fn another<T: Clone>(spools: &mut Vec<T>, is_last: bool) -> Vec<T> {
    if is_last { std::mem::take(spools) } else { spools.clone() }
}

impl Requests<'_> {
    /// Returns the rows that came here, and the labels of those that were sent.
    fn answer(
        &self,
        worker: &mut Worker,
        asked: Vec<Spool<Asked>>,
        files: &FeatureFiles,
    ) -> Result<(Vec<Spool<Wide>>, Labels)> {
        let room = &worker.context.room;
        let rows = &self.input.rows[self.table];
        let mut asked = worker.runtime.sort_pieces(asked, 2);
        let mut next = asked.next()?.copied();
        let mut labels = Labels::default();
        let mut row = rows.ours.start;
        let answers = worker.runtime.route_in_pieces(
            &self.writers,
            (1, WideRow::width(files.width)),
            |outbox, lanes| {
                let mut send = |features: Result<&[u8]>| {
                    row += 1;
                    let is_for_row = |&[wanted, _]: &Asked| wanted == row - 1;
                    // A row that cannot be read matters only if some edge asks for it.
                    if next.filter(is_for_row).is_none() {
                        return Ok(false);
                    }
                    let features = features?;
                    while let Some([_, place]) = next.filter(is_for_row) {
                        outbox.push_keyed(lanes.of(place), place, features)?;
                        next = asked.next()?.copied();
                    }
                    Ok(true)
                };
                files
                    .read(
                        self.input.start,
                        rows.ours.clone(),
                        rows.total(),
                        room,
                        &mut labels,
                        &mut send,
                    )
                    .map(drop)
            },
        )?;
        Ok((answers, labels))
    }

    /// The draw of each of our places. A kept duplicate is drawn by its id, which is its row after so
    /// many others. Any other edge is drawn by its two ends, whichever way round they are.
    fn draws(&self, worker: &mut Worker, split: &Split, rows_before: u64) -> Result<Spool<u8>> {
        let shares = &self.input.rows;
        let read_before =
            shares[..self.table].iter().map(|rows| rows.ours.end - rows.ours.start).sum::<u64>();
        let first = shares[self.table].ours.start;
        let are_kept = worker.plan.merge == Merge::Keep;
        let mut asked = worker.runtime.sort_pieces(self.asked.clone(), 2);
        let mut pairs = worker.runtime.rows(self.input.pairs.clone());
        let answers = worker.runtime.route(|outbox| {
            while let Some(&[row, place]) = asked.next()? {
                let key = if are_kept {
                    rows_before + row
                } else {
                    pairs.seek(read_before + row - first)?.map_or(0, |&[_, hash]| hash)
                };
                outbox.post(&self.writers, [place, split.draw(&key.to_le_bytes()).to_bits()])?;
            }
            Ok(())
        })?;
        let mut answers = worker.runtime.sort(answers);
        let mut draws = worker.runtime.writer();
        for place in self.writers.ours.clone() {
            draws.push(answers.seek(place)?.map_or(0, |&[_, draw]| draw))?;
        }
        draws.finish().map(Spool::cast)
    }
}

/// Writes the `answers` for our places.
fn store(
    worker: &mut Worker,
    answers: Vec<Spool<Wide>>,
    files: &FeatureFiles,
    labels: &Labels,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<()> {
    let outputs = owner.outputs(&mut worker.runtime, files, labels)?;
    let mut writer = owner.writer(worker, outputs, files.width);
    let mut answers = worker.runtime.sort_pieces(answers, WideRow::width(files.width));
    let has_duplicates = worker.plan.aggregates();
    let mut merged = vec![0; files.width];
    while let Some(answer) = answers.next()? {
        let (place, row) = (answer[0], &WideRow::bytes(answer)[..files.width]);
        if !has_duplicates {
            writer.push(row)?;
            continue;
        }
        merged.copy_from_slice(row);
        while let Some(duplicate) = answers.next_if(|next| next == place)? {
            files.merge(&mut merged, WideRow::bytes(duplicate))?;
        }
        writer.push(&merged)?;
    }
    owner.take(writer.finish(worker)?, joined);
    Ok(())
}

/// Sends the row and the place of each edge with one of a table's `ids` to the worker that read
/// that row. Also returns the first place in each part.
fn ask(
    worker: &mut Worker,
    pieces: Vec<SortedIds>,
    ids: Range<u64>,
    readers: &Shares,
) -> Result<(Vec<Spool<Asked>>, Vec<u64>)> {
    let mut counts = Vec::new();
    for piece in &pieces {
        let mut count = 0;
        piece.ids.clone().for_each_page(|some| {
            count += some.iter().filter(|id| ids.contains(id)).count() as u64;
            worker.runtime.cancel.check()
        })?;
        counts.extend((count > 0).then_some(((piece.part, piece.before), count)));
    }
    let mut counts = worker.runtime.gather(&counts)?.concat();
    counts.sort_unstable();
    let firsts = starts(counts.iter().map(|&(_, count)| count));
    let first_at = |position| firsts[counts.partition_point(|&(start, _)| start < position)];
    let requests = worker.runtime.route_in_pieces(readers, (1, 2), |outbox, lanes| {
        pieces.into_iter().try_for_each(|piece| {
            let mut next = first_at((piece.part, piece.before));
            piece.ids.for_each(|id| {
                if !ids.contains(&(id & !DUPLICATE)) {
                    return Ok(());
                }
                next += u64::from(id < DUPLICATE);
                let row = (id & !DUPLICATE) - ids.start;
                outbox.push(lanes.of(row), [row, next - 1])
            })
        })
    })?;
    Ok((requests, (0..=worker.plan.parts).map(|part| first_at((part, 0))).collect()))
}
