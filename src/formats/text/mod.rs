//! Every format that has lines: delimited text, JSON lines, N-Triples, matrices and adjacency lists.
//!
//! `sniff` looks at the top of a file once. `read` then takes it in blocks: `fast` parses those
//! whose rows are all plain and alike, and `dialect` splits the others row by row.

mod advice;
mod attributes;
mod compression;
mod delimited;
mod delimiter;
mod dialect;
mod dimacs;
mod doubts;
mod fast;
mod feed;
mod frames;
mod head;
mod header;
mod json;
mod keys;
mod lines;
mod lists;
mod matrix;
#[cfg(target_arch = "x86_64")]
mod pairs;
mod read;
mod read_ahead;
mod row;
mod rows;
mod sample;
mod scan;
mod shape;
mod sniff;
mod storage;
mod table;
mod triples;
mod window;

use self::advice::Habits;
use self::dialect::{Dialect, Syntax};
pub use self::feed::{Change, Feed, FeedColumns, Line, is_feed};
use self::lists::Lists;
pub use self::matrix::Matrix;
pub use self::row::Row;
pub use self::rows::swap_marks;
pub use self::sniff::open;
use self::storage::Storage;
use super::cell::Cell;
use super::listing::ListedFile;
use super::names::Declared;
use super::room::Appetite;

/// How to read the rows of one text file.
#[derive(Debug, Clone)]
pub struct TextFile {
    storage: Storage,
    dialect: Dialect,
    pub preamble: Preamble,
    /// The table's number of columns.
    width: usize,
    /// A row may have more fields than that.
    is_ragged: bool,
    pub has_decimal_comma: bool,
    /// A key named `weight` would be read as the weights.
    reads_weights: bool,
    /// The mean length of the first rows.
    row_bytes: usize,
    /// A hash of the header's names.
    pub header: Option<u64>,
    /// A hash of a first row that was taken for data, but could be a header.
    pub doubtful_row: Option<u64>,
    /// How many rows there are below the first, if that is a line of counts and not an edge.
    pub counted_rows: Option<u64>,
    habits: Habits,
    pub matrix: Option<Matrix>,
    pub lists: Option<Lists>,
}

impl TextFile {
    /// The bytes after the preamble, if they can be read from any offset.
    pub fn extent(&self, file: &ListedFile) -> Option<u64> {
        // Only a reader that starts at the top knows which line it is on.
        if !matches!(self.lists, None | Some(Lists::Adjacency)) {
            return None;
        }
        Some(self.storage.seekable_len(file)?.saturating_sub(self.preamble.bytes))
    }

    pub fn appetite(&self) -> Appetite {
        Appetite { each: self.storage.window_bytes() as usize, ..Appetite::default() }
    }

    /// Whether it is a plain table, which the flags for delimited text apply to.
    pub fn is_delimited(&self) -> bool {
        matches!(self.dialect.syntax, Syntax::Delimited)
            && self.matrix.is_none()
            && self.lists.is_none()
    }

    /// Whether its rows name their own fields, and may leave any out.
    pub fn has_keys(&self) -> bool {
        self.dialect.keys().is_some()
    }

    /// Whether each line names a node, which may have no edge.
    pub fn names_nodes(&self) -> bool {
        self.lists.as_ref().is_some_and(Lists::names_nodes)
    }

    /// What its syntax says that a column holds.
    pub fn declared(&self, column: usize) -> Option<Declared> {
        let key = self.dialect.keys()?.of_column(column)?;
        (key.values > 0 && key.strings == key.values).then_some(Declared::Strings)
    }

    /// A warning, if the first of the file's `rows` turns out to count the others.
    pub fn doubt_counts(&self, file: &ListedFile, rows: u64) -> Option<String> {
        let line = self.preamble.lines + 1;
        (self.counted_rows? == rows.checked_sub(1)?).then(|| {
            format!(
                "{}:{line}: this row is read as an edge, but it also counts the nodes and the rows below; pass `--skip-rows {line}` if it is a line of counts",
                file.name.display()
            )
        })
    }

    #[inline(always)]
    fn weight_cell<'a>(&self, field: &'a [u8]) -> Cell<'a> {
        if self.has_decimal_comma { Cell::DecimalComma(field) } else { Cell::Untyped(field) }
    }
}

/// What lies above some line of a file.
#[derive(Debug, Default, Clone, Copy)]
pub struct Preamble {
    /// Of UTF-8, without the byte order mark.
    bytes: u64,
    lines: u64,
    pub comments: u64,
    /// The lines that hold no value.
    pub blanks: u64,
}
