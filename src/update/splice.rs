//! Writes a new array from a stored one: stretches that are kept, and rows that are put between.

use std::path::PathBuf;

use crate::Result;
use crate::build::slab::narrow;
use crate::cluster::CancelToken;
use crate::graph::Dtype;
use crate::store::{ArrayReader, FileWriter, Files, npy_header};

/// A stored array being read, and its successor being written.
pub struct Splice<'a> {
    stored: ArrayReader,
    out: ArrayWriter,
    row_bytes: u64,
    cancel: &'a CancelToken,
}

/// An array whose length is known before its rows.
pub struct ArrayWriter {
    file: FileWriter,
    dtype: Dtype,
}

impl ArrayWriter {
    pub fn create(
        files: &Files,
        path: PathBuf,
        dtype: Dtype,
        shape: &[u64],
    ) -> Result<ArrayWriter> {
        let mut file = files.at(path, 0);
        file.write(&npy_header(dtype, shape))?;
        Ok(ArrayWriter { file, dtype })
    }

    /// Appends a value, given as [`ArrayReader::word`] gives it.
    #[inline]
    pub fn push(&mut self, word: u64) -> Result<()> {
        match self.dtype {
            Dtype::I64 => self.file.push(word),
            Dtype::I32 => self.file.push(word as u32),
            Dtype::U8 => self.file.push(word as u8),
            Dtype::I16 => self.file.push(word as u16),
            float => narrow(&[word], float, |bytes| self.file.write(bytes)),
        }
    }

    /// Returns the number of bytes written.
    pub fn finish(self) -> Result<u64> {
        self.file.finish_file()
    }
}

impl<'a> Splice<'a> {
    pub fn new(
        stored: ArrayReader,
        out: ArrayWriter,
        row_bytes: usize,
        cancel: &'a CancelToken,
    ) -> Self {
        Splice { stored, out, row_bytes: row_bytes as u64, cancel }
    }

    /// Copies the next `rows` as they are.
    pub fn keep(&mut self, rows: u64) -> Result<()> {
        self.stored.pass(rows * self.row_bytes, |bytes| {
            self.cancel.check().and_then(|()| self.out.file.write(bytes))
        })
    }

    pub fn skip(&mut self, rows: u64) -> Result<()> {
        self.stored.pass(rows * self.row_bytes, |_| Ok(()))
    }

    /// Takes the next stored row, to be changed and pushed.
    pub fn read(&mut self, row: &mut [u8]) -> Result<()> {
        self.cancel.check().and_then(|()| self.stored.read(row))
    }

    pub fn push_row(&mut self, row: &[u8]) -> Result<()> {
        self.out.file.write(row)
    }

    pub fn push(&mut self, word: u64) -> Result<()> {
        self.out.push(word)
    }

    /// Returns the number of bytes written.
    pub fn finish(self) -> Result<u64> {
        self.out.finish()
    }
}
