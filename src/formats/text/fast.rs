//! Parses a block whose rows are all good, unquoted and of one shape, without copying them.
//!
//! Anything else (a comment, a blank row, a quote, a bad field, the first id that is no integer)
//! makes it give the whole block up. So it reports no errors, and has no rules of its own.

use memchr::memchr;

use super::TextFile;
use super::dialect::{is_blank, trim_blanks};
use super::read::has_replacement;
use super::scan::find_marks;
use crate::formats::builder::{Builder, Signs};
use crate::formats::cell::Cell;
use crate::formats::columns::Columns;
use crate::formats::numbers::{parse_integer, parse_short_integer};
use crate::graph::{MAX_ID_BYTES, Span, WeightType};

/// Parses the first `len` bytes of `padded`, which end with LF, into the empty `builder`. Text ids
/// are spans of `padded`. On `None`, the builder must be cleared.
pub fn parse_block(
    padded: &[u8],
    len: usize,
    file: &TextFile,
    columns: &Columns,
    weight_type: WeightType,
    marks: &mut Vec<u32>,
    builder: &mut Builder,
) -> Option<()> {
    let text = &padded[..len];
    if file.dialect.quote.is_some_and(|quote| memchr(quote, text).is_some()) {
        return None;
    }
    let marks = find_marks(padded, len, &file.dialect, marks);
    let table = Table::new(padded, marks, file, columns.needed())?;
    builder.num_rows = marks.len() / table.stride;

    if builder.is_text {
        simdutf8::basic::from_utf8(text).ok()?;
        if file.storage.is_transcoded() && has_replacement(text) {
            return None;
        }
        table.gather_ids(columns, &mut builder.spans, |start, end| text_id(padded, start, end))?;
    } else {
        let signs = &mut builder.signs;
        table.gather_ids(columns, &mut builder.integers, |start, end| {
            let word = *padded[start..].first_chunk()?;
            parse_short_integer(word, end - start).or_else(|| long_id(&padded[start..end], signs))
        })?;
    }
    if let Some(column) = &columns.weight {
        table.gather([column.index], &mut builder.weights, |start, end| {
            Cell::Untyped(trim_blanks(&padded[start..end])).weight(weight_type).ok()
        })?;
    }
    Some(())
}

/// Rows that all have the same sequence of marks.
struct Table<'a> {
    marks: &'a [u32],
    /// The marks of one row: one after each field, and one more for CRLF.
    stride: usize,
}

impl<'a> Table<'a> {
    /// Takes the first row's shape, and checks that every row has it.
    fn new(text: &[u8], marks: &'a [u32], file: &TextFile, needed: usize) -> Option<Table<'a>> {
        let byte = |mark: &u32| text[*mark as usize];
        let stride = 1 + marks.iter().position(|mark| byte(mark) == b'\n')?;
        let fields = 1 + marks.iter().position(|mark| matches!(byte(mark), b'\r' | b'\n'))?;
        if fields < needed || stride > fields + 1 || !marks.len().is_multiple_of(stride) {
            return None;
        }
        let repeats = marks.iter().zip(&marks[stride..]).all(|(a, b)| byte(a) == byte(b));

        // From this mark on, nothing may lie between them: no extra field, nothing inside CRLF.
        let last = if file.is_ragged { fields } else { fields.min(file.width) } - 1;
        let ends_tightly =
            |row: &[u32]| (row[stride - 1] - row[last]) as usize == stride - 1 - last;
        let is_tight = last == stride - 1 || marks.chunks_exact(stride).all(ends_tightly);

        let line_starts = marks[stride - 1..marks.len() - 1].iter().step_by(stride);
        let mut lines = [0].into_iter().chain(line_starts.map(|&mark| mark as usize + 1));
        let has_comment = lines.any(|start| file.dialect.is_comment(&text[start..]));
        (repeats && is_tight && !has_comment).then_some(Table { marks, stride })
    }

    #[inline(always)]
    fn gather_ids<T: Copy + Default>(
        &self,
        columns: &Columns,
        ids: &mut Vec<T>,
        parse: impl FnMut(usize, usize) -> Option<T>,
    ) -> Option<()> {
        match &columns.ids[..] {
            [src, dst] => self.gather([src.index, dst.index], ids, parse),
            nodes => self.gather([nodes.first()?.index], ids, parse),
        }
    }

    /// Fills `values` with these columns of each row in turn. `parse` gets a field's bounds.
    #[inline(always)]
    fn gather<T: Copy + Default, const N: usize>(
        &self,
        columns: [usize; N],
        values: &mut Vec<T>,
        mut parse: impl FnMut(usize, usize) -> Option<T>,
    ) -> Option<()> {
        values.resize(self.marks.len() / self.stride * N, T::default());
        let mut line_start = 0;
        for (row, values) in self.marks.chunks_exact(self.stride).zip(values.as_chunks_mut::<N>().0)
        {
            for (column, value) in columns.into_iter().zip(values) {
                let start = if column == 0 { line_start } else { row[column - 1] + 1 };
                *value = parse(start as usize, row[column] as usize)?;
            }
            line_start = row[self.stride - 1] + 1;
        }
        Some(())
    }
}

/// An integer id that is long, negative or padded.
#[inline(never)]
fn long_id(field: &[u8], signs: &mut Signs) -> Option<u64> {
    let value = parse_integer(trim_blanks(field))?;
    *signs = signs.with(value)?;
    Some(value as u64)
}

#[inline(always)]
fn text_id(text: &[u8], mut start: usize, mut end: usize) -> Option<Span> {
    while start < end && is_blank(text[start]) {
        start += 1;
    }
    while start < end && is_blank(text[end - 1]) {
        end -= 1;
    }
    let span = Span { start: start as u32, len: (end - start) as u32 };
    (1..=MAX_ID_BYTES).contains(&(end - start)).then_some(span)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::columns::Role;
    use crate::formats::input::Input;
    use crate::formats::listing::list;
    use crate::formats::source::Source;

    /// The rows taken from a file that is `row` three times over. That they are the right ones is
    /// for the comparison with the general path to show.
    fn rows_taken(row: &str, is_text: bool) -> Option<usize> {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), row.repeat(3));
        std::fs::write(&file, &text).unwrap();
        let stored = list(file.path(), None).unwrap().remove(0);
        let source = Source::open(stored, Role::Edges, &Input::default(), None).unwrap();

        let padded = [text.as_bytes(), &[b'\n'; 64]].concat();
        let mut builder = Builder::default();
        builder.is_text = is_text;
        let (file, columns, marks) = (source.text()?, &source.columns, &mut Vec::new());
        parse_block(&padded, text.len(), file, columns, WeightType::F64, marks, &mut builder)?;
        Some(builder.num_rows)
    }

    #[test]
    fn the_usual_spellings_take_the_fast_path() {
        for row in ["1\t2\n", "-1,12345678901\r\n", " 1   2  0.5 \n", "1, 2, x\n", "1|2|\r\n"] {
            assert_eq!(rows_taken(row, false), Some(3), "{row:?}");
        }
        assert_eq!(rows_taken("a b,é\n", true), Some(3));
        assert_eq!(rows_taken("a b,é\n", false), None);
        assert_eq!(rows_taken("1,2\r", false), None);
    }
}
