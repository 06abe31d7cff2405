//! A table that is in memory already, such as a data frame of Python's.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{Decoder, open_table, types_in};
use crate::Result;
use crate::error::InputError;
use crate::formats::columnar::{ColumnType, Columnar, Scan, Visit};
use crate::formats::columns::Role;
use crate::formats::input::Input;
use crate::formats::listing::ListedFile;
use crate::formats::source::Source;

/// Its batches are their owner's, and no budget is charged for them.
#[derive(Debug)]
pub struct Frame {
    /// The path that stands for it in a job.
    pub name: PathBuf,
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Frame {
    /// What it counts as when the workers share a job's inputs out.
    pub fn size(&self) -> u64 {
        self.rows() * size_of::<[u64; 2]>() as u64
    }

    pub(in crate::formats) fn open(
        self: Arc<Self>,
        file: ListedFile,
        role: Role,
        input: &Input,
    ) -> Result<Source, InputError> {
        open_table(file, role, input, &Arc::clone(&self.schema), self)
    }
}

impl Columnar for Frame {
    fn rows(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    fn types(&self, _: &ListedFile) -> Result<Vec<ColumnType>, InputError> {
        Ok(types_in(&self.schema))
    }

    fn read(&self, _: &ListedFile, columns: &[usize], scan: Scan, visit: Visit) -> Result<()> {
        let mut decoder = Decoder::new(&self.schema, columns, &scan);
        let mut start = 0;
        for batch in &self.batches {
            let arrays = Vec::from_iter(columns.iter().map(|&column| batch.column(column)));
            let rows = start..start + batch.num_rows() as u64;
            start = rows.end;
            if !decoder.visit(&arrays, rows, visit)? {
                break;
            }
        }
        Ok(())
    }
}
