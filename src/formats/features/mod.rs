//! Reads features: the values that go with each row of a table of nodes or edges.
//!
//! Features are often far larger than the graph, so they are not read with the ids. A second pass
//! reads them once their places are known, as rows of fixed width in their stored types.

mod choices;
mod coding;
mod declared;
mod encode;
mod field;
mod file;
mod fitted;
mod labels;
mod layout;
mod profile;
mod read;
mod survey;
mod vector;

use std::ops::Range;

pub use coding::{Aggregate, Buckets, Coding, Fill, NO_TIME, Transform};
pub use declared::{Duty, Feature};
pub(super) use encode::{Encoder, Slot};
pub use field::Field;
use file::{FeatureFile, RowCount};
pub use fitted::{Fitted, store_real};
pub use labels::{Labels, label_key};
#[cfg(fuzzing)]
pub(super) use profile::Seen;
use read::Start;
pub(super) use survey::holds_words;

use super::listing::ListedFile;
use super::room::{Appetite, Measure, Room};
use super::share::Position;
use crate::{Error, Result};

/// The widest row of features, in bytes.
pub const MAX_FEATURE_BYTES: usize = 256 << 10;

/// Files that hold the same features, for consecutive rows of a table.
#[derive(Debug)]
pub struct FeatureFiles {
    files: Vec<FeatureFile>,
    pub fields: Vec<Field>,
    /// The bytes in a row.
    pub width: usize,
    /// Null and empty numbers are read as zero.
    pub fills_gaps: bool,
    place: Place,
}

#[derive(Debug)]
enum Place {
    /// The table's own files, the first of which has this index among the sources.
    InTable(usize),
    /// Other files, with these numbers of rows.
    Beside(Vec<RowCount>),
}

/// Takes each row's features, or why they cannot be read, and says whether it has used them. A row
/// that was rejected or dropped is not used, and then neither its faults nor its labels count.
pub type Visit<'a> = &'a mut dyn FnMut(Result<&[u8]>) -> Result<bool>;

impl FeatureFiles {
    /// Reads some `rows` of a table that has `table_rows`. They are those of a share that begins at
    /// `position`. Returns how many gaps it filled in rows that were used.
    pub fn read(
        &self,
        position: Position,
        rows: Range<u64>,
        table_rows: u64,
        room: &Room,
        labels: &mut Labels,
        visit: Visit,
    ) -> Result<u64> {
        let mut file = 0;
        let mut start = Start::default();
        match &self.place {
            Place::InTable(first) if position.file >= *first => {
                file = position.file - first;
                start.offset = position.offset;
            }
            Place::InTable(_) => {}
            Place::Beside(counts) => {
                start.keeps_blanks = self.needs_blanks(counts, table_rows)?;
                start.skipped = rows.start;
                for count in
                    counts.iter().map(|it| if start.keeps_blanks { it.all } else { it.filled })
                {
                    let Some(left) = start.skipped.checked_sub(count) else { break };
                    file += 1;
                    start.skipped = left;
                }
            }
        }
        let mut encoder = Encoder::new(self, rows.end - rows.start, labels, visit);
        for file in self.files.iter().skip(file) {
            if encoder.wanted() > 0 {
                file.read(start, room, &mut encoder)?;
                start = Start { offset: 0, skipped: 0, ..start };
            }
        }
        match (encoder.wanted(), self.files.last()) {
            (1.., Some(last)) => Err(last.stored().changed().into()),
            _ => Ok(encoder.gaps_filled),
        }
    }

    /// Whether it takes the blank lines, but for some last ones, to have a row for each of the table's.
    fn needs_blanks(&self, counts: &[RowCount], table_rows: u64) -> Result<bool> {
        let filled: u64 = counts.iter().map(|count| count.filled).sum();
        let all: u64 = counts.iter().map(|count| count.all).sum();
        let spare = counts.last().map_or(0, |count| count.trailing);
        if filled == table_rows || (all - spare..=all).contains(&table_rows) {
            return Ok(filled != table_rows);
        }
        let what = format!("{} rows of features for a table of {table_rows} rows", all - spare);
        let remedy = "give one row of features for each row of the table, in its order";
        Err(self.files[0].stored().unsupported(what, remedy).into())
    }

    /// The row of a node that has none.
    pub fn blank_row(&self) -> Vec<u8> {
        let mut row = vec![0; self.width];
        for field in &self.fields {
            let values = row[field.offset..][..field.bytes()].chunks_exact_mut(field.dtype.bytes());
            values.for_each(|value| field.fill(value));
        }
        row
    }

    /// Whether a node may lack a row, by the table's rule or by each feature's own.
    pub fn allows_missing_rows(&self) -> bool {
        let rules = || self.fields.iter().filter(|it| it.is_stored()).map(|it| it.coding.missing);
        let allows = |rule: Option<Fill>| rule.map_or(self.fills_gaps, |rule| rule != Fill::Fail);
        rules().all(allows) && (self.fills_gaps || rules().next().is_some())
    }

    pub fn aggregates(&self) -> bool {
        self.fields.iter().any(|field| field.coding.aggregates())
    }

    /// Merges the `next` duplicate's row into that of those so far.
    pub fn merge(&self, merged: &mut [u8], next: &[u8]) -> Result<()> {
        self.fields.iter().try_for_each(|field| {
            let Some(rule) = field.coding.duplicates else { return Ok(()) };
            let bytes = field.offset..field.offset + field.bytes();
            let merged =
                rule.merge(field.dtype, field.is_time, &mut merged[bytes.clone()], &next[bytes]);
            merged.ok_or_else(|| Error::misfit(&field.name, field.dtype))
        })
    }

    pub fn stored_files(&self) -> impl Iterator<Item = &ListedFile> {
        self.files.iter().map(FeatureFile::stored)
    }

    /// What reading them takes.
    pub fn appetite(&self, measure: Measure) -> Result<Appetite> {
        let mut each = self.files.iter().map(|file| file.appetite(measure));
        each.try_fold(Appetite::default(), |most, next| Ok(most.or(next?)))
    }
}
