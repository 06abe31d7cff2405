//! One input file, of whichever format the job names or its first bytes show.

use std::ops::Range;
use std::sync::Arc;

use super::columnar::{ColumnarFile, chosen_indices};
use super::columns::{Columns, Role};
use super::dgl::edges as dgl;
use super::filter::Filter;
use super::input::Input;
use super::listing::ListedFile;
use super::options::Format;
use super::room::{Appetite, Measure};
use super::sink::Sink;
use super::text::{Matrix, TextFile};
use super::{arrow, npy, parquet, text};
use crate::Result;
use crate::error::{InputError, RowProblem};
use crate::graph::WeightType;

/// A file, with all that is known of it before its rows are read.
#[derive(Debug, Clone)]
pub struct Source {
    pub file: ListedFile,
    pub role: Role,
    pub body: Body,
    /// Empty if the file is.
    pub columns: Columns,
    /// Which of its rows count, if not all.
    pub filter: Option<Arc<Filter>>,
    /// The type that its weights have of themselves.
    pub weight_type: Option<WeightType>,
    /// Zero only if there are none.
    pub estimated_rows: u64,
    /// The first rows' ids are integers, or seem meant to be.
    pub starts_with_integers: bool,
    /// The sources and the targets that its shape makes nodes.
    pub declared_nodes: [Range<u64>; 2],
    /// How many rows it says that it has.
    pub declared_rows: Option<u64>,
    pub warnings: Vec<String>,
}

/// What reads a file's rows.
#[derive(Debug, Clone)]
pub enum Body {
    Text(Box<TextFile>),
    Columnar(ColumnarFile),
    /// No file at all, but the nodes from 0 up to this.
    Numbers(u64),
}

/// The format of a file with these first and last bytes, unless it is some kind of text.
pub fn binary_format(first: &[u8], last: &[u8]) -> Option<Format> {
    let formats = [
        (parquet::is_parquet(first, last), Format::Parquet),
        (arrow::is_arrow(first), Format::Arrow),
        (first.starts_with(npy::MAGIC), Format::Npy),
        (dgl::is_coo(first), Format::DglCoo),
    ];
    formats.into_iter().find_map(|(is_it, format)| is_it.then_some(format))
}

impl Source {
    /// Works out a file's format and columns. `edges` is a text file of the same job, whose habits
    /// a list of nodes probably shares.
    pub fn open(
        file: ListedFile,
        role: Role,
        input: &Input,
        edges: Option<&TextFile>,
    ) -> Result<Source, InputError> {
        if let Some(frame) = file.frame.clone() {
            return frame.open(file, role, input);
        }
        let (first, last) = file.ends()?;
        // An empty part has no format.
        match input.format.filter(|_| file.size > 0).or_else(|| binary_format(&first, &last)) {
            Some(Format::Parquet) => parquet::open(file, role, input),
            Some(Format::Arrow) => arrow::open(file, role, input),
            Some(Format::Npy) => npy::open(file, role, input),
            Some(Format::DglCoo) => dgl::open(file, role, input),
            _ => text::open(file, &first, role, input, edges),
        }
    }

    /// A source with no rows.
    pub fn new(file: ListedFile, role: Role, body: Body, columns: Columns) -> Source {
        Source {
            file,
            role,
            body,
            weight_type: columns.weight.is_some().then_some(WeightType::F64),
            columns,
            filter: None,
            estimated_rows: 0,
            starts_with_integers: false,
            declared_nodes: [0..0, 0..0],
            declared_rows: None,
            warnings: Vec::new(),
        }
    }

    /// The nodes from 0 up to `count`.
    pub fn numbers(count: u64) -> Source {
        let file = ListedFile::virtual_file(format!("0..{count}"), count);
        Source {
            estimated_rows: count,
            starts_with_integers: true,
            ..Source::new(file, Role::Nodes, Body::Numbers(count), Columns::default())
        }
    }

    /// What reading it takes.
    pub fn appetite(&self, measure: Measure) -> Result<Appetite, InputError> {
        match &self.body {
            Body::Columnar(table) if measure == Measure::Bound && self.filter.is_none() => {
                Ok(table.bound)
            }
            Body::Columnar(table) => {
                let mut wanted = chosen_indices(&self.columns);
                wanted.extend(self.filter.iter().flat_map(|filter| &filter.columns));
                table.appetite(&self.file, &self.columns, &wanted, measure)
            }
            Body::Text(text) => Ok(text.appetite()),
            Body::Numbers(_) => Ok(Appetite::default()),
        }
    }

    pub fn text(&self) -> Option<&TextFile> {
        match &self.body {
            Body::Text(text) => Some(text),
            Body::Columnar(_) | Body::Numbers(_) => None,
        }
    }

    /// Whether it is a file of edges again, for the nodes of its lines.
    pub fn is_reread(&self) -> bool {
        self.role == Role::Nodes && self.text().is_some_and(TextFile::names_nodes)
    }

    pub fn matrix(&self) -> Option<&Matrix> {
        self.text()?.matrix.as_ref()
    }

    /// The offset of the file's end, unless it can only be read from its start.
    pub fn extent(&self) -> Option<u64> {
        match &self.body {
            Body::Text(text) => text.extent(&self.file),
            Body::Columnar(table) => Some(table.reader.rows()),
            Body::Numbers(rows) => Some(*rows),
        }
    }

    /// The stored bytes that the offsets in `range` stand for. Adjacent ranges add up exactly.
    pub fn stored_bytes(&self, range: Range<u64>) -> u64 {
        let extent = u128::from(self.extent().unwrap_or(0).max(1));
        let before = |offset| (u128::from(offset) * u128::from(self.file.size) / extent) as u64;
        before(range.end) - before(range.start)
    }

    /// The first row that starts at or after `offset`, if any does, and whether that is certain.
    pub fn find_row(&self, offset: u64) -> Result<(Option<u64>, bool), InputError> {
        match self.text() {
            Some(text) if offset > 0 => text.guess_row_start(&self.file, offset),
            _ => Ok((Some(offset), true)),
        }
    }

    /// Reads from the sink's origin the rows that start before `limit`. Returns where the next row
    /// starts, unless the file ends there.
    pub fn read(&self, limit: u64, sink: &mut Sink) -> Result<Option<u64>> {
        let rows = |extent: u64| sink.origin.offset..limit.min(extent);
        match &self.body {
            Body::Text(text) => return text.read(limit, sink),
            Body::Columnar(table) => table.read(rows(table.reader.rows()), sink)?,
            Body::Numbers(count) => sink.declare_nodes(0, rows(*count))?,
        }
        sink.flush()?;
        Ok((Some(limit) < self.extent()).then_some(limit))
    }

    /// How many lines, or rows of a binary file, lie before the row at `offset`.
    pub fn lines_before(&self, offset: u64) -> Result<u64, InputError> {
        self.text().map_or(Ok(offset), |text| text.lines_before(&self.file, offset))
    }

    /// The error for the row at this line of the file.
    pub fn bad_row(&self, line: u64, problem: RowProblem, can_skip: bool) -> InputError {
        match self.body {
            Body::Text(_) => self.file.bad_line(line, problem, can_skip),
            _ => self.file.bad_record(line, problem, can_skip),
        }
    }

    /// Checks the number of rows that the whole file held.
    pub fn check_rows(&self, found: u64) -> Result<(), InputError> {
        match self.declared_rows {
            Some(declared) if declared != found => {
                Err(InputError::EntryCount { path: self.file.name.clone(), declared, found })
            }
            _ => Ok(()),
        }
    }
}
