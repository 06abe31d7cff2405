//! Where every reader puts its rows: checks them, batches them and accounts for them.

use super::builder::Builder;
use super::cell::{Cell, Id};
use super::columns::{Chosen, Role};
use super::options::BadRows;
use super::problem::{Expected, RowProblem};
use super::share::{Position, Reading, Rejected, Sighting, Tally};
use super::source::Source;
use crate::graph::WeightType;
use crate::{Error, Result};

/// A batch of long text ids goes out once they take this much, however few they are.
const MAX_BATCH_BYTES: usize = 1 << 20;

/// How the rows of all files are to be read.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// Any type, if there are no weights.
    pub weight_type: WeightType,
    pub bad_rows: BadRows,
    pub batch_rows: usize,
}

/// Takes the rows that one share holds of one file. Lines are counted from `origin`, from 1.
pub struct Sink<'a> {
    pub source: &'a Source,
    pub origin: Position,
    pub rules: Rules,
    pub builder: &'a mut Builder,
    pub tally: &'a mut Tally,
    pub reading: &'a mut dyn Reading,
    /// The lines before `origin`. Counting them means reading them, so it waits for a bad row.
    pub lines_before: Option<u64>,
    /// Stored bytes that were used up since the last batch went out.
    pub unreported_bytes: u64,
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
        if !self.builder.is_text
            && let Some(at) = ids.iter().position(|id| matches!(id, Id::Text(_)))
        {
            self.tally.text_id = cells[at].excerpt().map(|text| self.sighting(line, text));
        }
        self.builder.push(ids, weight);
        if self.builder.text_bytes() > MAX_BATCH_BYTES { self.flush() } else { Ok(()) }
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
        let name = column.name.as_deref().unwrap_or(column.purpose).into();
        let found = cell.excerpt().map(Into::into);
        self.bad_row(line, RowProblem::Field { column: column.index + 1, name, found, expected })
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
        self.tally.rows_rejected += 1;
        self.reading.reject(Rejected { file: self.origin.file, line, cause: problem.to_string() })
    }

    /// The error for a row whose end cannot be found, so that it cannot be skipped either.
    pub fn endless_row(&mut self, line: u64, problem: RowProblem) -> Error {
        match self.line_in_file(line) {
            Ok(line) => self.source.bad_row(line, problem, false).into(),
            Err(error) => error,
        }
    }

    pub fn sighting(&self, line: u64, text: String) -> Sighting {
        Sighting { origin: self.origin, line, text }
    }

    /// Hands over the rows taken so far, if there are any.
    pub fn flush(&mut self) -> Result<()> {
        if self.builder.num_rows == 0 {
            return Ok(());
        }
        if self.source.role == Role::Nodes {
            return self.deliver(Role::Nodes);
        }
        self.tally.rows_read += self.builder.num_rows as u64;
        if let Some(matrix) = self.source.matrix() {
            self.tally.edges_mirrored += matrix.mirror(self.builder, self.rules.weight_type);
        }
        self.deliver(Role::Edges)
    }

    /// Declares the nodes from 1 to `last`, a batch at a time.
    pub fn declare_nodes(&mut self, last: u64) -> Result<()> {
        for node in 1..=last {
            self.builder.push(&[Id::Integer(node.into())], None);
            if self.builder.num_rows == self.rules.batch_rows || node == last {
                self.deliver(Role::Nodes)?;
            }
        }
        Ok(())
    }

    fn deliver(&mut self, role: Role) -> Result<()> {
        let bytes = std::mem::take(&mut self.unreported_bytes);
        self.builder.finish(role == Role::Nodes, |batch| self.reading.deliver(batch, bytes))
    }

    fn line_in_file(&mut self, line: u64) -> Result<u64> {
        let before = match self.lines_before {
            Some(before) => before,
            None => *self.lines_before.insert(self.source.lines_before(self.origin.offset)?),
        };
        Ok(before + line)
    }
}
