//! Features from Parquet: columns of scalars, and columns of lists that all have one length.

use std::sync::Arc;

use parquet::schema::types::SchemaDescPtr;

use super::column::{Decoder, Leaf};
use super::guard::guarded;
use super::{count_rows, explain, read_footer};
use crate::Result;
use crate::formats::cell::Cell;
use crate::formats::features::{Encoder, Slot};
use crate::formats::listing::ListedFile;
use crate::formats::problem::Expected;
use crate::formats::typed::Values;
use crate::graph::Dtype;

/// What is kept of a footer.
#[derive(Debug)]
pub struct ParquetValues {
    schema: SchemaDescPtr,
    rows: u64,
}

/// One column on its way into one feature.
struct Lane {
    column: usize,
    leaf: Leaf,
    feature: usize,
    /// Which of the feature's elements it holds.
    elements: std::ops::Range<usize>,
}

impl ParquetValues {
    pub fn open(file: &ListedFile) -> Result<ParquetValues> {
        let footer = read_footer(file, &file.open()?)?;
        let schema = footer.file_metadata().schema_descr_ptr();
        Ok(ParquetValues { schema, rows: count_rows(file, &footer)? })
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn names(&self) -> Vec<String> {
        self.schema.root_schema().get_fields().iter().map(|field| field.name().into()).collect()
    }

    /// A column's type, unless it is text.
    pub fn dtype(&self, file: &ListedFile, column: usize) -> Result<Option<Dtype>> {
        Ok(self.leaf(file, column)?.dtype(&self.schema))
    }

    /// The length of a column's first list that is not null, if it holds lists.
    pub fn list_length(&self, file: &ListedFile, column: usize) -> Result<Option<u64>> {
        let leaf = self.leaf(file, column)?;
        if !leaf.is_list(&self.schema) {
            return Ok(None);
        }
        let handle = Arc::new(file.open()?);
        let (footer, mut values) = (read_footer(file, &handle)?, Values::new(leaf.kind()));
        let mut find = || {
            for group in footer.row_groups() {
                let mut decoder = Decoder::open(&handle, group, &leaf, 0)?;
                for _ in 0..group.num_rows() {
                    decoder.read(1, &mut values)?;
                    if !values.words.is_empty() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        guarded(&mut find).map_err(|error| explain(file, error))?;
        Ok(Some(values.repeats.len().max(1) as u64))
    }

    /// Encodes each feature from its `columns`, from row `first` on.
    pub fn read(
        &self,
        file: &ListedFile,
        columns: &[Vec<usize>],
        first: u64,
        encoder: &mut Encoder,
    ) -> Result<()> {
        let mut lanes = Vec::new();
        for (feature, columns) in columns.iter().enumerate() {
            let mut elements = 0..0;
            for &column in columns {
                let length = self.list_length(file, column)?.unwrap_or(1) as usize;
                elements = elements.end..elements.end + length;
                let (leaf, elements) = (self.leaf(file, column)?, elements.clone());
                lanes.push(Lane { column, leaf, feature, elements });
            }
        }
        let handle = Arc::new(file.open()?);
        let (mut next, mut group_end) = (first, 0);
        for group in read_footer(file, &handle)?.row_groups() {
            let skipped = next.saturating_sub(group_end) as usize;
            group_end += group.num_rows() as u64;
            if next >= group_end || encoder.wanted() == 0 {
                continue;
            }
            let open = |lane: &Lane| Decoder::open(&handle, group, &lane.leaf, skipped);
            let mut decoders: Vec<_> = guarded(|| lanes.iter().map(open).collect())
                .map_err(|error| explain(file, error))?;
            while let rows @ 1.. = encoder.begin(group_end - next) {
                for (lane, decoder) in lanes.iter().zip(&mut decoders) {
                    let mut values = Values::new(lane.leaf.kind());
                    guarded(|| decoder.read(rows, &mut values))
                        .map_err(|error| explain(file, error))?;
                    self.encode(file, lane, &values, next, encoder);
                }
                encoder.flush()?;
                next += rows as u64;
            }
        }
        Ok(())
    }

    fn encode(
        &self,
        file: &ListedFile,
        lane: &Lane,
        values: &Values,
        first: u64,
        out: &mut Encoder,
    ) {
        let mut cells = values.cells().peekable();
        for (row, length) in values.row_lengths().enumerate() {
            let refuse = |out: &mut Encoder, cell: Cell, expected| {
                out.refuse(row, || {
                    let problem = cell.problem(lane.column, &self.names()[lane.column], expected);
                    file.bad_record(first + row as u64 + 1, problem, false)
                })
            };
            let is_null = length == 1 && cells.next_if(|cell| matches!(cell, Cell::Null)).is_some();
            if length != lane.elements.len() && !is_null {
                cells.nth(length - 1);
                let found = format!("a list of {length}");
                refuse(out, Cell::Text(found.as_bytes()), Expected::Length(lane.elements.len()));
                continue;
            }
            for element in lane.elements.clone() {
                let cell = if is_null { None } else { cells.next() }.unwrap_or(Cell::Null);
                if let Err(expected) = out.put(Slot { row, feature: lane.feature, element }, cell) {
                    refuse(out, cell, expected);
                }
            }
        }
    }

    fn leaf(&self, file: &ListedFile, column: usize) -> Result<Leaf> {
        Ok(Leaf::of_feature(&self.schema, column).map_err(|problem| file.bad_columns(problem))?)
    }
}
