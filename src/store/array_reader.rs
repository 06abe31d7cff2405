//! Reads a stored array in order, through a small buffer.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::{HEADER_BYTES, npy_header};
use crate::error::IoContext;
use crate::graph::Dtype;
use crate::{Error, Result};

/// An array's file, whose header and size are as the manifest says.
pub struct ArrayReader {
    file: BufReader<File>,
    dtype: Dtype,
    path: PathBuf,
}

impl ArrayReader {
    /// Opens an array of this `shape` at its row `first`.
    pub fn open(path: PathBuf, dtype: Dtype, shape: &[u64], first: u64) -> Result<ArrayReader> {
        let file = File::open(&path).cannot("read", &path)?;
        let size = file.metadata().cannot("read", &path)?.len();
        let mut reader =
            ArrayReader { file: BufReader::with_capacity(32 << 10, file), dtype, path };

        let row_bytes =
            shape[1..].iter().fold(dtype.bytes() as u64, |bytes, &more| bytes.saturating_mul(more));
        let offset = |row: u64| row.saturating_mul(row_bytes).saturating_add(HEADER_BYTES as u64);
        let mut header = [0; HEADER_BYTES];
        if size != offset(shape[0])
            || reader.read(&mut header).is_err()
            || header[..] != npy_header(dtype, shape)
        {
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

    /// Fills `bytes` with the next values, as they are stored.
    #[inline]
    pub fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact(bytes).cannot("read", &self.path)
    }

    /// The next value, widened to the bits of an `i64` or of an `f64`.
    #[inline]
    pub fn word(&mut self) -> Result<u64> {
        Ok(match self.dtype {
            Dtype::U8 => u8::from_le_bytes(self.take()?).into(),
            Dtype::I8 => i64::from(i8::from_le_bytes(self.take()?)).cast_unsigned(),
            Dtype::I16 => i64::from(i16::from_le_bytes(self.take()?)).cast_unsigned(),
            Dtype::I32 => i64::from(i32::from_le_bytes(self.take()?)).cast_unsigned(),
            Dtype::F16 => half::f16::from_le_bytes(self.take()?).to_f64().to_bits(),
            Dtype::F32 => f64::from(f32::from_le_bytes(self.take()?)).to_bits(),
            Dtype::I64 | Dtype::F64 => u64::from_le_bytes(self.take()?),
        })
    }

    pub fn damaged(&self, problem: impl ToString) -> Error {
        Error::damaged(&self.path, problem)
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read(&mut bytes)?;
        Ok(bytes)
    }
}
