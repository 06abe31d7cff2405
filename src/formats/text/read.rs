//! Reads any range of a text file's rows, a block at a time.

use std::io::Read;

use memchr::{memchr, memmem, memrchr};

use super::TextFile;
use super::dialect::Split;
use super::fast::Block;
use super::lines::{count_line_ends, first_line};
use super::row::Row;
use super::storage::Progress;
use super::window::Window;
use crate::Result;
use crate::error::{Expected, InputError, excerpt};
use crate::formats::cell::Cell;
use crate::formats::listing::ListedFile;
use crate::formats::sink::Sink;
use crate::graph::MAX_ROW_BYTES;

/// A block, its marks and its ids fit a core's own cache together.
const BLOCK_BYTES: usize = 256 << 10;

impl TextFile {
    /// Reads from the sink's origin the rows that start before `limit`. Returns where the next row
    /// starts, unless the file ends there.
    pub fn read(&self, limit: u64, sink: &mut Sink) -> Result<Option<u64>> {
        let source = sink.source;
        let file = &source.file;
        let mut offset = sink.origin.offset;
        let failed = |error| self.storage.explain(file, error);
        let block_bytes = (sink.rules.batch_rows.saturating_mul(self.row_bytes.min(64)))
            .min(self.storage.estimated_len(file) as usize + 1)
            .min(BLOCK_BYTES);
        let progress = Progress::default();
        let text = self.storage.open_ahead(file, self.preamble.bytes + offset, &progress)?;
        let mut parser = Parser {
            file: self,
            sink,
            window: Window::new(text),
            lines: 0,
            lists: 0,
            marks: Vec::new(),
            row: Row::default(),
        };

        while offset < limit {
            parser.window.fill(block_bytes).map_err(failed)?;
            if parser.window.text().is_empty() {
                return Ok(None);
            }
            let wanted = usize::try_from(limit - offset).unwrap_or(usize::MAX);
            let len = match parser.parse_quickly(wanted) {
                Some(len) => len,
                None => parser.parse_carefully(wanted)?,
            };
            if len == 0 && !parser.window.widen(block_bytes).map_err(failed)? {
                let problem = self.endless_row(&parser.window, source.role);
                return Err(parser.sink.fatal_row(parser.lines + 1, problem));
            }
            parser.sink.unreported_bytes += match self.storage.is_plain() {
                true => len as u64,
                false => progress.take(),
            };
            parser.sink.flush()?;
            offset += len as u64;
        }
        Ok(Some(offset).filter(|&offset| Some(offset) != self.extent(file)))
    }

    /// The first line that starts at or after `offset`, if any does, and whether it is certain to
    /// start a row. It is if no quote is near enough before it to be still open.
    pub fn guess_row_start(
        &self,
        file: &ListedFile,
        offset: u64,
    ) -> Result<(Option<u64>, bool), InputError> {
        let failed = |error| self.storage.explain(file, error);
        let mut window = self.window(file, offset - 1, u64::MAX)?;
        let len = loop {
            match first_line(window.text(), window.is_last()) {
                Some((_, len)) => break len,
                None if window.widen(4 << 10).map_err(failed)? => {}
                // The share in which this line starts fails on it, so any answer will do.
                None => break window.text().len(),
            }
        };
        let start = offset - 1 + len as u64;
        drop(window);

        let mut has_quote = false;
        if let Some(quote) = self.dialect.quote {
            let from = start.saturating_sub(MAX_ROW_BYTES as u64);
            self.scan(file, from, start, |text| has_quote |= memchr(quote, text).is_some())?;
        }
        Ok((Some(start).filter(|&start| Some(start) != self.extent(file)), !has_quote))
    }

    /// The number of lines before the row at `offset`.
    pub fn lines_before(&self, file: &ListedFile, offset: u64) -> Result<u64, InputError> {
        let mut lines = self.preamble.lines;
        self.scan(file, 0, offset, |text| lines += count_line_ends(text))?;
        Ok(lines)
    }

    /// Shows `visit` the text between two offsets, in pieces that split no CRLF.
    fn scan(
        &self,
        file: &ListedFile,
        from: u64,
        to: u64,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<(), InputError> {
        let mut window = self.window(file, from, to - from)?;
        while !window.is_last() {
            let len = (to - from + 2).min(BLOCK_BYTES as u64) as usize;
            window.fill(len).map_err(|error| self.storage.explain(file, error))?;
            let text = window.text();
            let len = text.len() - usize::from(!window.is_last() && text.ends_with(b"\r"));
            visit(&text[..len]);
            window.consume(len);
        }
        Ok(())
    }

    pub(super) fn window(
        &self,
        file: &ListedFile,
        offset: u64,
        len: u64,
    ) -> Result<Window, InputError> {
        let text = self.storage.open(file, self.preamble.bytes + offset, &Progress::default())?;
        Ok(Window::new(Box::new(text.take(len))))
    }
}

/// Parses the window into the sink. Both ways of parsing consume whole rows that start within the
/// first `wanted` bytes, and return how many bytes those took.
struct Parser<'a, 'b> {
    file: &'a TextFile,
    sink: &'a mut Sink<'b>,
    window: Window,
    /// The lines consumed.
    lines: u64,
    /// Those of them that were lists of edges.
    lists: u64,
    marks: Vec<u32>,
    row: Row,
}

impl Parser<'_, '_> {
    fn parse_quickly(&mut self, wanted: usize) -> Option<usize> {
        let columns = &self.sink.source.columns;
        let has_implied = columns.iter().any(|column| columns.implied(column.index).is_some());
        if columns.relation.is_some()
            || has_implied
            || self.sink.source.filter.as_ref().is_some_and(|filter| !filter.is_always())
            || !self.file.dialect.is_plain()
            || self.file.lists.is_some()
        {
            return None;
        }
        let text = self.window.text();
        let at_limit = text.get(wanted - 1..).and_then(|rest| memchr(b'\n', rest));
        let len = at_limit.map(|at| wanted + at).or_else(|| Some(memrchr(b'\n', text)? + 1))?;

        let Sink { source, rules, builder, .. } = self.sink;
        let padded = self.window.padded();
        let columns = &source.columns;
        let block = Block { padded, len, file: self.file, columns, weight_type: rules.weight_type };
        let parsed = block.parse(&mut self.marks, builder);
        if parsed.is_none() || source.matrix().is_some_and(|matrix| !matrix.admits(builder)) {
            builder.clear();
            return None;
        }
        self.lines += builder.num_rows as u64;
        if builder.is_text {
            self.window.hand_over(len, &mut builder.bytes);
        } else {
            self.window.consume(len);
        }
        Some(len)
    }

    fn parse_carefully(&mut self, wanted: usize) -> Result<usize> {
        let text = self.window.text();
        let is_last = self.window.is_last();
        let mut at = 0;
        while at < text.len().min(wanted) {
            let rest = &text[at..];
            let line = self.lines + 1;
            match self.file.dialect.split(rest, is_last, &mut self.row) {
                Split::Row(len) => {
                    match &self.file.lists {
                        Some(lists) => lists.take(&self.row, line, &mut self.lists, self.sink)?,
                        None => self.file.take_row(&self.row, &rest[..len], line, self.sink)?,
                    }
                    (at, self.lines) = (at + len, self.lines + self.row.lines);
                }
                Split::Comment(len) => {
                    self.file.take_comment(&mut self.row, &rest[..len], line, self.sink);
                    (at, self.lines) = (at + len, line);
                }
                Split::Unfinished => break,
            }
        }
        self.window.consume(at);
        Ok(at)
    }
}

impl TextFile {
    /// Checks the shape of a row, which was `written` so, and passes its fields on.
    fn take_row(&self, row: &Row, written: &[u8], line: u64, sink: &mut Sink) -> Result<()> {
        if row.is_blank() {
            return Ok(());
        }
        let columns = &sink.source.columns;
        let is_first = line == 1 && sink.origin.offset == 0 && self.preamble.lines == 0;
        if let Some(problem) = self.misshapen(row, written, is_first, sink.source) {
            return sink.bad_row(line, problem);
        } else if let Some(key) = &row.late_weight
            && self.reads_weights
            && sink.tally.late_weight.is_none()
        {
            sink.tally.late_weight = Some(sink.sighting(line, key.clone()));
        }

        match sink
            .source
            .filter
            .as_ref()
            .map(|filter| filter.holds(|column| row.cell(columns, column)))
        {
            Some(Ok(false)) => {
                sink.filter_out();
                return Ok(());
            }
            Some(Err(problem)) => return sink.bad_row(line, problem),
            Some(Ok(true)) | None => {}
        }

        let mut cells = [Cell::Null; 4];
        for (cell, column) in cells.iter_mut().zip(columns.iter()) {
            if let Some(implied) = columns.implied(column.index) {
                *cell = implied.cell(0);
                continue;
            }
            let field = row.field(column.index);
            let is_weight = column.purpose == "weight";
            let plain = if is_weight { self.weight_cell(field) } else { Cell::Untyped(field) };
            let checked = match &self.matrix {
                Some(matrix) => matrix.cell(column.index, field, plain, sink.rules.weight_type),
                // Ids that differ only in undecodable bytes would otherwise merge.
                None if self.storage.is_transcoded() && has_replacement(field) => {
                    Err(Expected::Unicode)
                }
                None if !is_weight && row.lists.contains(&column.index) => Err(Expected::Id),
                None => Ok(plain),
            };
            match checked {
                Ok(checked) => *cell = checked,
                Err(expected) => {
                    return sink.bad_field(line, column, Cell::Untyped(field), expected);
                }
            }
        }
        sink.row(line, &cells)
    }

    /// Counts a comment, and notes the first that would have been a good row.
    fn take_comment(&self, row: &mut Row, written: &[u8], line: u64, sink: &mut Sink) {
        sink.tally.comment_lines += u64::from(!sink.source.is_reread());
        if sink.tally.row_like_comment.is_some() || !self.is_delimited() {
            return;
        }
        let columns = &sink.source.columns;
        let is_row = self.dialect.split_fields(written, true, row).is_some()
            && row.len() == self.width
            && columns.iter().all(|column| match (row.get(column.index), column.purpose) {
                (None, _) | (_, "relation") => true,
                (Some(field), "weight") => {
                    self.weight_cell(field).weight(sink.rules.weight_type).is_ok()
                }
                (Some(field), _) => Cell::Untyped(field).id().is_ok(),
            });
        if is_row {
            let sighting = sink.sighting(line, excerpt(written.trim_ascii_end()));
            sink.tally.row_like_comment = Some(sighting);
        }
    }
}

/// Whether the text holds U+FFFD, which decoders put in place of invalid bytes.
pub fn has_replacement(text: &[u8]) -> bool {
    memmem::find(text, "\u{fffd}".as_bytes()).is_some()
}
