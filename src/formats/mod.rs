//! Readers of edge files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::graph::{Batch, WeightType};

/// Which files hold the edges, and how to read them: a job file's `[input]` table.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Input {
    /// Files, folders, globs, or `-` for standard input, in input order.
    pub paths: Vec<PathBuf>,
    /// A file of ids that are nodes even if they have no edge.
    pub nodes: Option<PathBuf>,
}

/// Why an input could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// No reader knows this input.
    #[error("unreadable input")]
    Unreadable,
}

impl InputError {
    /// The way out.
    pub fn help(&self) -> Option<String> {
        None
    }
}

/// A job's input files, listed and sniffed: everything that is known before the rows are read.
pub struct Sources {}

impl Sources {
    /// Lists the files and works out the format and columns of each. `stdin` is a file that holds
    /// what standard input gave, if `input` names `-`.
    pub fn open(_input: &Input, _stdin: Option<&Path>) -> Result<Sources> {
        Err(InputError::Unreadable.into())
    }

    /// The one type that all weights are read as, if there are weights.
    pub fn weight_type(&self) -> Option<WeightType> {
        None
    }

    /// The columns used, in words, for the summary: `src = "from", dst = "to", no weights`.
    pub fn columns(&self) -> String {
        String::new()
    }

    /// What was ambiguous, and the flag that settles it.
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Every file read, in input order, the list of nodes included.
    pub fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The size of all files as stored. [`Reading::deliver`] counts up to it.
    pub fn total_bytes(&self) -> u64 {
        0
    }

    /// About how many rows there are, for `--dry-run` and for choosing a device.
    pub fn estimated_rows(&self) -> u64 {
        0
    }

    /// Reads one share of the input. The shares are consecutive, cover the input in order, and are
    /// about equally large. Declared nodes come after the edges of their file, or of all files.
    ///
    /// A share that begins inside a text file guesses that its first newline is not inside quotes.
    /// The guess is right if the outcome's `start` equals the previous share's `end`. Otherwise the
    /// caller drops all it was given, and reads the share again with that `end` as `share.start`.
    pub fn read(&self, _share: Share, _reading: &mut dyn Reading) -> Outcome {
        Outcome {
            start: Position::default(),
            start_is_certain: true,
            end: Ok(Position::default()),
            tally: Tally::default(),
        }
    }

    /// Checks what only the whole input shows, such as a Matrix Market file's entry count, and
    /// adds the shares' tallies up. They come in order.
    pub fn conclude(&self, _tallies: &[Tally]) -> Result<Totals> {
        Ok(Totals::default())
    }
}

/// Which part of the input to read.
#[derive(Debug, Clone, Copy)]
pub struct Share {
    pub index: usize,
    pub count: usize,
    /// Where to begin, in place of the guess.
    pub start: Option<Position>,
    /// About how many rows to put in a batch. Text blocks are at most 64 bytes for each.
    pub batch_rows: usize,
}

/// A place between two rows of the input.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    file: usize,
    offset: u64,
}

/// Takes what a reader finds, in input order. An error from it ends the read with that error.
pub trait Reading {
    /// Takes a batch, which used up `bytes` more of the stored input. It may be swapped for
    /// another batch, whose contents the reader then overwrites.
    fn deliver(&mut self, batch: &mut Batch, bytes: u64) -> Result<()>;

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
pub struct Tally {}

/// What the whole input held. The counts are the same however it was shared out.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Totals {
    /// Data rows of edge files, rejected ones included.
    pub rows_read: u64,
    pub rows_rejected: u64,
    /// Edges added because a symmetric matrix stores only one triangle.
    pub edges_mirrored: u64,
    pub comment_lines: u64,
    pub warnings: Vec<String>,
}

/// A bad row that was left out. Nothing in it depends on how the input was shared out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    /// The file's index in [`Sources::files`].
    pub file: usize,
    /// The line of a text file, or the row of a binary one, from 1.
    pub line: u64,
    /// At most a few hundred bytes.
    pub cause: String,
}
