//! Reads a stored array through a small buffer: in order, or at any index.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::{HEADER_BYTES, npy_header};
use crate::error::IoContext;
use crate::graph::Dtype;
use crate::storage::{self, Handle};
use crate::{Error, Result};

/// An array's file, whose header and size are as the manifest says.
pub struct ArrayReader {
    file: BufReader<Handle>,
    dtype: Dtype,
    path: PathBuf,
}

impl ArrayReader {
    /// Opens an array of this `shape` at its row `first`.
    pub fn open(path: PathBuf, dtype: Dtype, shape: &[u64], first: u64) -> Result<ArrayReader> {
        let file = Handle::open(&path).cannot("read", &path)?;
        let size = file.size().cannot("read", &path)?;
        let mut reader =
            ArrayReader { file: BufReader::with_capacity(32 << 10, file), dtype, path };

        let row_bytes =
            shape[1..].iter().fold(dtype.bytes() as u64, |bytes, &more| bytes.saturating_mul(more));
        let offset = |row: u64| row.saturating_mul(row_bytes).saturating_add(HEADER_BYTES as u64);
        let mut header = [0; HEADER_BYTES];
        if size == offset(shape[0]) {
            reader.read(&mut header)?;
        }
        if header[..] != npy_header(dtype, shape) {
            return Err(reader.damaged(format!(
                "it is not the array of {} rows that the manifest describes",
                shape[0]
            )));
        }
        if first > 0 {
            reader.file.seek(SeekFrom::Start(offset(first))).cannot("read", &reader.path)?;
        }
        Ok(reader)
    }

    /// The file of an array of this `shape`, to be mapped. An object is fetched first.
    pub fn file(path: &Path, dtype: Dtype, shape: &[u64]) -> Result<File> {
        let path = storage::on_disk(path).cannot("read", path)?;
        match ArrayReader::open(path, dtype, shape, 0)?.file.into_inner() {
            Handle::File(file) => Ok(file),
            Handle::Object(_) => unreachable!("it is on disk"),
        }
    }

    /// Fills `bytes` with the next values, as they are stored.
    #[inline]
    pub fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact(bytes).cannot("read", &self.path)
    }

    /// Shows `visit` the next so many `bytes`, a piece at a time.
    pub fn pass(
        &mut self,
        mut bytes: u64,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while bytes > 0 {
            let piece = self.file.fill_buf().cannot("read", &self.path)?;
            let len = piece.len().min(usize::try_from(bytes).unwrap_or(usize::MAX));
            if len == 0 {
                return Err(self.damaged("it ends early"));
            }
            visit(&piece[..len])?;
            self.file.consume(len);
            bytes -= len as u64;
        }
        Ok(())
    }

    /// The next value, widened to the bits of an `i64` or of an `f64`.
    #[inline]
    pub fn word(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.read(&mut bytes[..self.dtype.bytes()])?;
        Ok(self.dtype.word(&bytes))
    }

    /// Sets `words` to the next `count` of those.
    pub fn words(&mut self, count: usize, words: &mut Vec<u64>) -> Result<()> {
        words.clear();
        let dtype = self.dtype;
        let mut bytes = vec![0; count * dtype.bytes()];
        self.read(&mut bytes)?;
        words.extend(bytes.chunks_exact(dtype.bytes()).map(|value| dtype.word(value)));
        Ok(())
    }

    pub fn damaged(&self, problem: impl ToString) -> Error {
        Error::damaged(&self.path, problem)
    }

    /// The same array, which has `len` values, to be read in any order.
    pub(super) fn probe(self, len: u64) -> ArrayProbe {
        let ArrayReader { file, dtype, path } = self;
        let bytes = len * dtype.bytes() as u64;
        ArrayProbe { file: file.into_inner(), dtype, path, bytes, start: None, block: Vec::new() }
    }
}

/// An array's file, and the block of it that was last read.
pub(super) struct ArrayProbe {
    file: Handle,
    dtype: Dtype,
    path: PathBuf,
    /// Of all the values. The block's `start` counts from the first.
    bytes: u64,
    start: Option<u64>,
    block: Vec<u8>,
}

impl ArrayProbe {
    const BLOCK_BYTES: u64 = 4 << 10;

    /// The value at `index`, which must exist, as [`ArrayReader::word`] gives it.
    #[inline]
    pub fn get(&mut self, index: u64) -> Result<u64> {
        let at = index * self.dtype.bytes() as u64;
        let start = at - at % Self::BLOCK_BYTES;
        if self.start != Some(start) {
            self.start = None;
            self.block.resize(Self::BLOCK_BYTES.min(self.bytes - start) as usize, 0);
            let offset = HEADER_BYTES as u64 + start;
            self.file.read_exact_at(&mut self.block, offset).cannot("read", &self.path)?;
            self.start = Some(start);
        }
        Ok(self.dtype.word(&self.block[(at - start) as usize..]))
    }

    pub fn damaged(&self, problem: impl ToString) -> Error {
        Error::damaged(&self.path, problem)
    }
}
