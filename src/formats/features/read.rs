//! Takes the cells of a file of features to the encoder.

use std::ops::Range;

use super::choices::{Choice, choose, choose_all};
use super::file::{FeatureFile, Origin};
use super::{Encoder, Slot, vector};
use crate::Result;
use crate::error::{Expected, RowProblem};
use crate::formats::cell::Cell;
use crate::formats::columnar::{Scan, Values};
use crate::formats::room::Room;
use crate::formats::source::{Body, Source};
use crate::formats::text::{Row, TextFile};
use crate::graph::is_gap;

/// About the most items of vectors in one column's batch.
const BATCH_ITEMS: usize = 32 << 10;

/// Where in a file to start.
#[derive(Default, Clone, Copy)]
pub struct Start {
    /// As a share's position has it.
    pub offset: u64,
    /// How many rows to pass from there.
    pub skipped: u64,
    /// A blank line is a row of empty values.
    pub keeps_blanks: bool,
}

/// One column on its way into one feature.
struct Lane<'a> {
    column: usize,
    name: &'a str,
    feature: usize,
    /// Which of the feature's elements it holds.
    elements: Range<usize>,
    /// Each of its values is a vector.
    has_vectors: bool,
    /// Each is any number of labels.
    has_sets: bool,
}

impl FeatureFile {
    /// Encodes rows while the encoder wants more.
    pub fn read(&self, start: Start, room: &Room, encoder: &mut Encoder) -> Result<()> {
        let first = start.offset + start.skipped;
        let source = match &self.origin {
            _ if !self.has_rows() => return Ok(()),
            Origin::Array(stored, array) => return array.read(stored, first, encoder),
            Origin::Table(source) => source,
        };
        let lanes = self.lanes(source, encoder);
        let table = match &source.body {
            Body::Text(text) => {
                return read_text(source, text, &lanes, &self.choices, start, encoder);
            }
            Body::Columnar(table) => table,
            Body::Numbers(_) => return Ok(()),
        };
        let columns =
            Vec::from_iter(self.judged_columns().chain(lanes.iter().map(|lane| lane.column)));
        let judged = columns.len() - lanes.len();
        let rows =
            first..first.saturating_add(encoder.wanted()).min(table.reader.rows()).max(first);
        let Range { start: mut next, end } = rows;
        // A smaller batch has room for longer text.
        let longest = lanes.iter().map(|lane| lane.elements.len()).max().unwrap_or(1);
        let scan = Scan {
            coded_columns: 0,
            filter: source.filter.as_deref(),
            rows,
            batch_rows: encoder.chunk_rows().min(BATCH_ITEMS.div_ceil(longest)),
            room,
        };
        table.scan(&source.file, &source.columns, &columns, scan, &mut |rows, values| {
            encoder.pass_over(rows.start - std::mem::replace(&mut next, rows.end))?;
            let count = encoder.begin(rows.end - rows.start);
            let (judged, values) = values.split_at(judged);
            let mut bad = choose_all(&self.choices, judged, count, encoder);
            for (lane, values) in lanes.iter().zip(values) {
                bad.extend(lane.put_all(values, encoder));
            }
            for (row, problem) in bad {
                encoder.refuse(row, || {
                    source.file.bad_record(rows.start + row as u64 + 1, problem, false)
                });
            }
            encoder.flush().map(|()| true)
        })?;
        encoder.pass_over(end - next)
    }

    fn lanes<'a>(&self, source: &'a Source, encoder: &Encoder) -> Vec<Lane<'a>> {
        let mut lanes = Vec::new();
        for (feature, columns) in self.columns.iter().enumerate() {
            let field = encoder.field(feature);
            let mut end = 0;
            for &(column, profile) in columns {
                // A column without values has the length that it has in other files.
                let length = match columns.len() {
                    1 => (!field.shape.is_empty()).then(|| field.len()),
                    _ => profile.length.map(|length| length as usize),
                };
                let elements = end..end + length.unwrap_or(1);
                end = elements.end;
                let name = source.columns.names.get(column).filter(|name| !name.is_empty());
                let name = name.map_or("feature", String::as_str);
                let has_sets = field.is_multi_hot() && columns.len() == 1;
                lanes.push(Lane {
                    column,
                    name,
                    feature,
                    elements,
                    has_vectors: length.is_some(),
                    has_sets,
                });
            }
        }
        lanes
    }
}

fn read_text(
    source: &Source,
    text: &TextFile,
    lanes: &[Lane],
    choices: &[Choice],
    start: Start,
    encoder: &mut Encoder,
) -> Result<()> {
    let Source { file, columns, .. } = source;
    let mut skipped = start.skipped;
    let mut lines_before = None;
    let mut take = |line: u64, row: &Row| {
        if row.is_blank() && !start.keeps_blanks {
            return Ok(true);
        } else if skipped > 0 {
            skipped -= 1;
            return Ok(true);
        }
        encoder.begin(1);
        let mut first_problem = choose(choices, |column| row.cell(columns, column), encoder).err();
        for lane in lanes {
            let field = encoder.field(lane.feature);
            let is_number = !(field.is_label || field.is_time);
            let written = row
                .get(lane.column)
                .map(|it| if is_number { text.with_point(it) } else { it.into() });
            let is_cut = lane.column + 1 == columns.tail.end && row.used_len() > columns.tail.end;
            let put = match (columns.implied(lane.column), written.as_deref()) {
                (Some(implied), _) => lane.put(0, implied.cell(0), encoder),
                (None, _) if is_cut => {
                    Err(lane.misfit(row.used_len() - columns.tail.start, columns.tail.len()))
                }
                (None, Some(written)) => lane.put(0, Cell::Untyped(written), encoder),
                (None, None) if row.is_blank() => lane.put(0, Cell::Untyped(b""), encoder),
                (None, None) => Err(Cell::Null.problem(lane.column, lane.name, Expected::Field)),
            };
            first_problem = first_problem.or(put.err());
        }
        if let Some(problem) = first_problem {
            let before = match lines_before {
                Some(before) => before,
                None => *lines_before.insert(text.lines_before(file, start.offset)?),
            };
            encoder.refuse(0, || file.bad_line(before + line, problem, false));
        }
        encoder.flush()?;
        Ok(encoder.wanted() > 0)
    };
    for _ in 0..text.preamble.blanks {
        if !take(0, &Row::default())? {
            return Ok(());
        }
    }
    text.for_each_row(file, start.offset, take)
}

impl Lane<'_> {
    /// Encodes one row's cell, which may hold a whole vector.
    #[inline]
    fn put(&self, row: usize, cell: Cell, encoder: &mut Encoder) -> Result<(), RowProblem> {
        match cell {
            Cell::Text(text) | Cell::Untyped(text) if self.has_sets => {
                let labels =
                    vector::labels(text, encoder.field(self.feature).coding.separator.as_deref());
                self.put_set(row, labels.iter().map(|label| Cell::Text(label.as_ref())), encoder)
            }
            _ if self.has_sets => self.put_set(row, [cell].into_iter(), encoder),
            Cell::Text(text) | Cell::Untyped(text) if self.has_vectors => {
                if is_gap(text) || vector::is_empty(text) {
                    return self.put(row, Cell::Null, encoder);
                }
                let length = vector::items(text).count();
                self.put_items(
                    row,
                    length,
                    vector::items(text).map(Cell::Untyped).enumerate(),
                    encoder,
                )
            }
            _ => self.elements.clone().try_for_each(|at| self.put_at(row, at, cell, encoder)),
        }
    }

    /// Encodes a batch, and returns the rows that are bad.
    fn put_all(&self, values: &Values, encoder: &mut Encoder) -> Vec<(usize, RowProblem)> {
        let slot = Slot { row: 0, feature: self.feature, element: self.elements.start };
        if let Some(left) =
            (self.elements.len() == 1).then(|| encoder.put_words(slot, values)).flatten()
        {
            let put = |(row, cell)| Some((row, self.put(row, cell, encoder).err()?));
            return left.into_iter().filter_map(put).collect();
        }
        let mut bad = Vec::new();
        let mut cells = values.cells().peekable();
        let mut places = &values.places[..];
        for (row, count) in values.row_lengths().enumerate() {
            let is_single = values.repeats.is_empty()
                || (count == 1 && matches!(cells.peek(), Some(Cell::Null)));
            let mut own = cells.by_ref().take(count);
            let put = match (values.lengths.get(row), places.split_off(..count)) {
                (Some(&length @ 1..), Some(places)) => {
                    let zeros =
                        (0..length.min(self.elements.len())).map(|at| (at, Cell::Float(0.0)));
                    let listed =
                        places.iter().copied().zip(&mut own).filter(|&(at, _)| at < length);
                    self.put_items(row, length, zeros.chain(listed), encoder)
                }
                _ if is_single => self.put(row, own.next().unwrap_or(Cell::Null), encoder),
                _ if self.has_sets => self.put_set(row, own.by_ref(), encoder),
                _ => self.put_items(row, count, own.by_ref().enumerate(), encoder),
            };
            own.for_each(drop);
            bad.extend(put.err().map(|problem| (row, problem)));
        }
        bad
    }

    fn put_set<'a>(
        &self,
        row: usize,
        labels: impl Iterator<Item = Cell<'a>>,
        encoder: &mut Encoder,
    ) -> Result<(), RowProblem> {
        encoder.bytes_of(row, self.feature).fill(0);
        let mut places = self.elements.clone();
        for label in labels {
            let Some(at) = places.next() else {
                let problem = format!(
                    "column {} ({}) has over {} labels",
                    self.column + 1,
                    self.name,
                    self.elements.len()
                );
                return Err(RowProblem::Other {
                    problem,
                    help: "keep the commonest, or check the feature's `separator`",
                });
            };
            self.put_at(row, at, label, encoder)?;
        }
        Ok(())
    }

    /// Encodes the `items` of a vector of this `length`, each with its place.
    #[inline]
    fn put_items<'a>(
        &self,
        row: usize,
        length: usize,
        mut items: impl Iterator<Item = (usize, Cell<'a>)>,
        encoder: &mut Encoder,
    ) -> Result<(), RowProblem> {
        if length != self.elements.len() {
            return Err(self.misfit(length, self.elements.len()));
        }
        items.try_for_each(|(at, cell)| self.put_at(row, self.elements.start + at, cell, encoder))
    }

    #[inline]
    fn put_at(
        &self,
        row: usize,
        element: usize,
        cell: Cell,
        encoder: &mut Encoder,
    ) -> Result<(), RowProblem> {
        let put = encoder.put(Slot { row, feature: self.feature, element }, cell);
        put.map_err(|expected| cell.problem(self.column, self.name, expected))
    }

    fn misfit(&self, length: usize, expected: usize) -> RowProblem {
        let found = format!("a list of {length}");
        Cell::Text(found.as_bytes()).problem(self.column, self.name, Expected::Length(expected))
    }
}
