//! Where every reader puts its rows: checks them, batches them and accounts for them.

use std::ops::Range;

use super::builder::Builder;
use super::cell::{Cell, Id};
use super::columnar::steps;
use super::columns::{Chosen, Role};
use super::filter::Verdict;
use super::options::BadRows;
use super::room::Room;
use super::share::{Position, Reading, Rejected, RowCounts, Sighting, Tally};
use super::source::Source;
use crate::error::{Expected, RowProblem};
use crate::graph::{MAX_EDGE_TYPES, MAX_RELATION_BYTES, WeightType};
use crate::{Error, Result};

/// A batch of long text ids goes out once they take this much, however few they are.
const MAX_BATCH_BYTES: usize = 1 << 20;

/// How the rows of one table's files are to be read.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// Any type, if there are no weights.
    pub weight_type: WeightType,
    /// Which of the job's tables they belong to.
    pub table: usize,
    pub bad_rows: BadRows,
    pub batch_rows: usize,
}

/// Takes the rows that one share holds of one file. Lines are counted from `origin`, from 1.
pub struct Sink<'a> {
    pub source: &'a Source,
    pub origin: Position,
    pub rules: Rules,
    pub room: &'a Room,
    pub builder: &'a mut Builder,
    pub tally: &'a mut Tally,
    pub reading: &'a mut dyn Reading,
    /// The lines before `origin`. Counting them means reading them, so it waits for a bad row.
    pub lines_before: Option<u64>,
    /// Stored bytes that were used up since the last batch went out.
    pub unreported_bytes: u64,
    /// Rows that were filtered out since then.
    pub filtered: u64,
}

impl Sink<'_> {
    /// Takes a row, whose `cells` are in the order of the source's columns.
    #[inline]
    pub fn row(&mut self, line: u64, cells: &[Cell]) -> Result<()> {
        let columns = &self.source.columns;
        let mut ids = [Id::Integer(0); 2];
        for ((id, column), &cell) in ids.iter_mut().zip(&columns.ids).zip(cells) {
            match cell.id() {
                Ok(checked) => *id = checked,
                Err(expected) => return self.bad_field(line, column, cell, expected),
            }
        }
        let ids = &ids[..columns.ids.len()];
        let mut weight = None;
        if let Some(column) = &columns.weight {
            match cells[ids.len()].weight(self.rules.weight_type) {
                Ok(word) => weight = Some(word),
                Err(expected) => return self.bad_field(line, column, cells[ids.len()], expected),
            }
        }
        if let Some(column) = &columns.relation {
            let cell = cells[ids.len() + usize::from(weight.is_some())];
            match self.relation(cell) {
                Ok(relation) => self.builder.relations.push(relation),
                Err(Expected::Relation) => {
                    let problem = cell.problem(column.index, column.purpose, Expected::Relation);
                    return Err(self.fatal_row(line, problem));
                }
                Err(expected) => return self.bad_field(line, column, cell, expected),
            }
        }
        if !self.builder.is_text
            && let Some(at) = ids.iter().position(|id| matches!(id, Id::Text(_)))
        {
            self.tally.text_id = cells[at].excerpt().map(|text| self.sighting(line, text));
        }
        self.builder.push(ids, weight);
        if self.builder.text_bytes() > MAX_BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn relation(&mut self, cell: Cell) -> Result<u16, Expected> {
        let mut digits = itoa::Buffer::new();
        let name = match cell.id()? {
            Id::Integer(value) => digits.format(value).as_bytes(),
            Id::Text(text) => text,
        };
        let met = self.tally.relations.entry(self.rules.table).or_default();
        match (met.get(name), met.len()) {
            (Some(&relation), _) => Ok(relation),
            (None, next @ ..MAX_EDGE_TYPES) if name.len() <= MAX_RELATION_BYTES => {
                Ok(*met.entry(name.into()).or_insert(next as u16))
            }
            (None, _) => Err(Expected::Relation),
        }
    }

    /// Takes a row with a field that is not what `column` needs.
    #[cold]
    pub fn bad_field(
        &mut self,
        line: u64,
        column: &Chosen,
        cell: Cell,
        expected: Expected,
    ) -> Result<()> {
        let name = column.name.as_deref().unwrap_or(column.purpose);
        self.bad_row(line, cell.problem(column.index, name, expected))
    }

    /// Rejects a row, or fails with it. A list of nodes has no accounting, so it always fails.
    #[cold]
    pub fn bad_row(&mut self, line: u64, problem: RowProblem) -> Result<()> {
        let can_skip = self.source.role == Role::Edges;
        let line = self.line_in_file(line)?;
        if !(can_skip && self.rules.bad_rows == BadRows::Skip) {
            return Err(self.source.bad_row(line, problem, can_skip).into());
        }
        self.builder.push_gap();
        let row = Rejected { file: self.origin.file, line, cause: problem.to_string() };
        let name = self.source.file.name.display();
        let counts = self.counts();
        counts.rejected += 1;
        counts.first_rejected.get_or_insert_with(|| format!("{name}:{line}: {}", row.cause));
        self.reading.reject(row)
    }

    /// Takes a row that the source's filter does not hold of.
    #[inline]
    pub fn filter_out(&mut self) {
        self.builder.push_gap();
        self.filtered += 1;
    }

    /// Takes so many such `rows`, which were not read.
    pub fn pass_over(&mut self, rows: u64) -> Result<()> {
        for some in steps(0..rows, 1 << 20) {
            self.flush()?;
            self.builder.num_rows = (some.end - some.start) as usize;
            self.filtered += some.end - some.start;
            self.flush()?;
        }
        Ok(())
    }

    /// Takes so many `rows` whose edges are in the builder, with the filter's `verdicts` on them.
    pub fn cover(&mut self, rows: usize, verdicts: &[Verdict]) {
        self.filtered += self.builder.cover(rows, verdicts) as u64;
    }

    /// Those of this table so far.
    pub fn counts(&mut self) -> &mut RowCounts {
        self.tally.rows.entry(self.rules.table).or_default()
    }

    /// The error for a row that cannot be skipped, such as one whose end cannot be found.
    pub fn fatal_row(&mut self, line: u64, problem: RowProblem) -> Error {
        match self.line_in_file(line) {
            Ok(line) => self.source.bad_row(line, problem, false).into(),
            Err(error) => error,
        }
    }

    pub fn sighting(&self, line: u64, text: String) -> Sighting {
        Sighting { origin: self.origin, line, text }
    }

    /// Hands the batch over if it is full, or if so many more `rows` would make it too long.
    pub fn flush_before(&mut self, rows: usize) -> Result<()> {
        let is_full = self.builder.num_rows + rows > self.rules.batch_rows
            || self.builder.text_bytes() > MAX_BATCH_BYTES / 2;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// Hands over the rows taken so far, if there are any.
    pub fn flush(&mut self) -> Result<()> {
        if self.builder.num_rows == 0 {
            return Ok(());
        }
        let filtered = std::mem::take(&mut self.filtered);
        if self.source.role == Role::Nodes {
            self.counts().filtered += filtered;
            return self.deliver(Some(0));
        }
        self.counts().read += self.builder.num_rows as u64;
        self.counts().filtered += filtered;
        if let Some(matrix) = self.source.matrix() {
            self.tally.edges_mirrored += matrix.mirror(self.builder, self.rules.weight_type);
        }
        self.deliver(None)
    }

    /// Declares nodes of the sources' or the targets' type, a batch at a time.
    pub fn declare_nodes(&mut self, end: usize, nodes: Range<u64>) -> Result<()> {
        for node in nodes.clone() {
            self.builder.push(&[Id::Integer(node.into())], None);
            if self.builder.num_rows == self.rules.batch_rows || node + 1 == nodes.end {
                self.deliver(Some(end))?;
            }
        }
        Ok(())
    }

    fn deliver(&mut self, declares: Option<usize>) -> Result<()> {
        let bytes = std::mem::take(&mut self.unreported_bytes);
        self.builder.finish(self.rules.table, declares, |batch| self.reading.deliver(batch, bytes))
    }

    fn line_in_file(&mut self, line: u64) -> Result<u64> {
        let before = match self.lines_before {
            Some(before) => before,
            None => *self.lines_before.insert(self.source.lines_before(self.origin.offset)?),
        };
        Ok(before + line)
    }
}
