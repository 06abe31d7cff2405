//! Walks a text file's rows one by one, for readers that want other fields than an edge's.

use std::borrow::Cow;

use super::TextFile;
use super::dialect::Split;
use super::row::Row;
use crate::Result;
use crate::formats::columns::Role;
use crate::formats::listing::ListedFile;

const BLOCK_BYTES: usize = 64 << 10;

impl TextFile {
    /// A number with a decimal point, if the file has commas for those. A point, which there
    /// separates thousands, becomes a comma and so is no number.
    pub fn with_point<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
        if self.has_decimal_comma { swap_marks(field).into() } else { field.into() }
    }

    /// Visits each row from `offset` on, blank or not, while `visit` returns true. It is given the
    /// row's line, counted from there.
    pub fn for_each_row(
        &self,
        file: &ListedFile,
        offset: u64,
        mut visit: impl FnMut(u64, &Row) -> Result<bool>,
    ) -> Result<()> {
        let mut window = self.window(file, offset, u64::MAX)?;
        let mut row = Row::default();
        let mut line = 1;
        loop {
            let split = match window.text() {
                [] if window.is_last() => return Ok(()),
                [] => Split::Unfinished,
                text => self.dialect.split(text, window.is_last(), &mut row),
            };
            match split {
                Split::Row(len) => {
                    if !visit(line, &row)? {
                        return Ok(());
                    }
                    line += row.lines;
                    window.consume(len);
                }
                Split::Comment(len) => {
                    line += 1;
                    window.consume(len);
                }
                Split::Unfinished => {
                    let widened = window.widen(BLOCK_BYTES);
                    if !widened.map_err(|error| self.storage.explain(file, error))? {
                        let line = self.lines_before(file, offset)? + line;
                        return Err(file
                            .bad_line(line, self.endless_row(&window, Role::Nodes), false)
                            .into());
                    }
                }
            }
        }
    }
}

/// With commas for points, and points for commas.
pub fn swap_marks(field: &[u8]) -> Vec<u8> {
    let swap = |&byte: &u8| match byte {
        b',' => b'.',
        b'.' => b',',
        other => other,
    };
    field.iter().map(swap).collect()
}
