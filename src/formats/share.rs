//! How a worker asks for its share of the input, and what it gets back.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::room::Room;
use crate::Result;
use crate::error::InputError;
use crate::graph::Batch;

/// Which part of the input to read.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub index: usize,
    pub count: usize,
    /// Where to begin, in place of the guess.
    pub start: Option<Position>,
    /// About how many rows to put in a batch. Text blocks are at most 64 bytes for each, unless
    /// one row is longer.
    pub batch_rows: usize,
    pub room: &'a Room,
}

/// A place between two rows of the input. The end of a file is the start of the next.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub(super) file: usize,
    /// From the file's first data row: in bytes for text, in rows for the other formats.
    pub(super) offset: u64,
}

impl Position {
    pub(super) fn start_of(file: usize) -> Position {
        Position { file, offset: 0 }
    }
}

/// Takes what a reader finds, in input order. An error from it ends the read with that error.
pub trait Reading {
    /// Takes a batch, which used up `bytes` more of the stored input. It may be swapped for
    /// another batch, whose contents the reader then overwrites.
    fn deliver(&mut self, batch: &mut Batch, bytes: u64) -> Result<()>;

    /// Whether a batch's edges may be [`Coded`](crate::graph::Coded).
    fn takes_codes(&self) -> bool {
        false
    }

    /// Takes a row that `--bad-rows skip` left out.
    fn reject(&mut self, row: Rejected) -> Result<()>;
}

/// How the reading of a share went.
#[derive(Debug)]
pub struct Outcome {
    pub start: Position,
    /// `start` cannot be a wrong guess.
    pub start_is_certain: bool,
    /// Where the next share must start, or the share's first error.
    pub end: Result<Position>,
    pub tally: Tally,
}

/// What one share held besides its edges. Small, however large the share.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Tally {
    /// Those of each table of edges.
    pub(super) rows: BTreeMap<usize, RowCounts>,
    pub(super) edges_mirrored: u64,
    pub(super) comment_lines: u64,
    /// The index and the rows read of each file that other shares also read a part of, or whose
    /// first row may be their count.
    pub(super) shared_files: Vec<(usize, u64)>,
    /// The first comment that could have been a row.
    pub(super) row_like_comment: Option<Sighting>,
    /// The first key for weights, in a file whose first rows have none.
    pub(super) late_weight: Option<Sighting>,
    /// The first id that is no integer.
    pub(super) text_id: Option<Sighting>,
    pub relations: Relations,
}

/// For each table with a column of relations: the names met, and what batches call each.
pub type Relations = BTreeMap<usize, HashMap<Vec<u8>, u16>>;

/// The rows of one table.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct RowCounts {
    /// Of edges, with those that were rejected or filtered out.
    pub read: u64,
    pub filtered: u64,
    pub rejected: u64,
    /// Its file, its line and its cause.
    pub first_rejected: Option<String>,
}

/// Some text, and where it was seen. Only the first sighting of all is reported, so only for that
/// one are the lines before it counted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub origin: Position,
    /// Counted from `origin`, from 1.
    pub line: u64,
    pub text: String,
}

/// What the whole input held. The counts are the same however it was shared out.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// Data rows of edge files, rejected ones included.
    pub rows_read: u64,
    pub rows_rejected: u64,
    /// Those that a `where` left out; and that number for each table, those of nodes too.
    pub rows_filtered: u64,
    pub filtered_by_table: Vec<u64>,
    pub(super) first_rejected: Option<String>,
    /// Edges added because a symmetric matrix stores only one triangle.
    pub edges_mirrored: u64,
    pub comment_lines: u64,
    pub warnings: Vec<String>,
}

impl Totals {
    /// Refuses a job that has rejected every row of `all` its inputs.
    pub fn require_a_good_row(all: &[&Totals]) -> Result<()> {
        let rows = all.iter().map(|totals| totals.rows_read - totals.rows_filtered).sum();
        match all.iter().find_map(|totals| totals.first_rejected.clone()) {
            Some(first) if all.iter().map(|totals| totals.rows_rejected).sum::<u64>() == rows => {
                Err(InputError::TooManyBadRows { rejected: rows, rows, limit: None, first }.into())
            }
            _ => Ok(()),
        }
    }
}

/// A bad row that was left out. Nothing in it depends on how the input was shared out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    /// The file's index in [`Sources::files`](super::Sources::files).
    pub file: usize,
    /// The line of a text file, or the row of a binary one, from 1.
    pub line: u64,
    /// At most a few hundred bytes.
    pub cause: String,
}
