//! Writes a new array from a stored one: stretches that are kept, and rows that are put between.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::cluster::Fate;
use crate::dataflow::slab::narrow;
use crate::error::IoContext;
use crate::graph::Dtype;
use crate::store::{ArrayReader, FileWriter, npy_header};

/// A stored array being read, and its successor being written.
pub struct Splice<'a> {
    stored: ArrayReader,
    out: ArrayWriter,
    row_bytes: u64,
    fate: &'a Fate,
}

/// An array whose length is known before its rows.
pub struct ArrayWriter {
    file: FileWriter,
    dtype: Dtype,
}

impl ArrayWriter {
    pub fn create(path: PathBuf, dtype: Dtype, shape: &[u64]) -> Result<ArrayWriter> {
        let mut file = FileWriter::at(path, 0)?;
        file.write(&npy_header(dtype, shape))?;
        Ok(ArrayWriter { file, dtype })
    }

    /// Appends a value, given as [`ArrayReader::word`] gives it.
    #[inline]
    pub fn push(&mut self, word: u64) -> Result<()> {
        match self.dtype {
            Dtype::I64 => self.file.write(&[word]),
            Dtype::I32 => self.file.write(&[word as u32]),
            Dtype::I16 => self.file.write(&[word as u16]),
            float => narrow(&[word], float, |bytes| self.file.write(bytes)),
        }
    }

    /// Returns the number of bytes written.
    pub fn finish(self) -> Result<u64> {
        self.file.finish()
    }
}

impl<'a> Splice<'a> {
    pub fn new(stored: ArrayReader, out: ArrayWriter, row_bytes: usize, fate: &'a Fate) -> Self {
        Splice { stored, out, row_bytes: row_bytes as u64, fate }
    }

    /// Copies the next `rows` as they are.
    pub fn keep(&mut self, rows: u64) -> Result<()> {
        self.stored.pass(rows * self.row_bytes, |bytes| {
            self.fate.check().and_then(|()| self.out.file.write(bytes))
        })
    }

    pub fn skip(&mut self, rows: u64) -> Result<()> {
        self.stored.pass(rows * self.row_bytes, |_| Ok(()))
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

/// Gives a file that has not changed a second name; or copies it, where that is not possible.
pub fn share(stored: &Path, path: &Path) -> Result<u64> {
    fs::hard_link(stored, path)
        .map(|()| 0)
        .or_else(|_| fs::copy(stored, path))
        .cannot("create", path)
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}
