//! Reads `nodes.parquet` as a stream. A Parquet reader would hold a whole page, which with long ids
//! is a gigabyte; but these pages are only ids, one after another.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use super::GROUP_ROWS;
use super::nodes::{MAGIC, page_header};
use crate::error::IoContext;
use crate::graph::{IdType, MAX_ID_BYTES};
use crate::storage::Handle;
use crate::{Error, Result};

/// Visits the stored form of the `wanted` ids of a file, which must hold `rows` of `id_type`. The
/// pages before them are passed over.
pub fn read_ids(
    path: &Path,
    id_type: IdType,
    rows: u64,
    wanted: Range<u64>,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let file = BufReader::with_capacity(32 << 10, Handle::open(path).cannot("read", path)?);
    let mut reader = IdPages { file, path, id: Vec::new() };
    reader.expect(MAGIC)?;
    for first in (0..rows.min(wanted.end)).step_by(GROUP_ROWS as usize) {
        let page = first..rows.min(first + GROUP_ROWS);
        let mut left = reader.page_bytes(page.end - page.start)?;
        if page.end <= wanted.start {
            reader.file.seek_relative(left.cast_signed()).cannot("read", path)?;
            continue;
        }
        let mut rows = page.start..page.end.min(wanted.end);
        while let Some(row) = rows.next() {
            // The fast path: integers that are in the buffer.
            let buffered = reader.file.buffer().as_chunks::<8>().0;
            let count = (buffered.len() as u64).min(rows.end - row).min(left / 8);
            if id_type != IdType::String && row >= wanted.start && count > 0 {
                buffered[..count as usize].iter().try_for_each(|id| visit(id))?;
                reader.file.consume(8 * count as usize);
                (left, rows.start) = (left - 8 * count, row + count);
                continue;
            }
            let bytes = reader.next_id(id_type)?;
            left = left.checked_sub(bytes).ok_or_else(|| reader.miscounted())?;
            if row >= wanted.start {
                visit(&reader.id)?;
            }
        }
        if page.end <= wanted.end && left > 0 {
            return Err(reader.miscounted());
        }
    }
    Ok(())
}

struct IdPages<'a> {
    file: BufReader<Handle>,
    path: &'a Path,
    /// What was read last.
    id: Vec<u8>,
}

impl IdPages<'_> {
    /// Reads the header of a page that must have so many `rows`, and returns the size of its ids.
    fn page_bytes(&mut self, rows: u64) -> Result<u64> {
        // The header's second field is that size, doubled, at seven bits to a byte.
        let mut header = Vec::new();
        self.take(3)?;
        header.extend(&self.id);
        let mut doubled = 0;
        for shift in (0..35).step_by(7) {
            self.take(1)?;
            header.push(self.id[0]);
            doubled |= u64::from(self.id[0] & 0x7f) << shift;
            if self.id[0] < 0x80 {
                break;
            }
        }
        let expected = page_header(rows, doubled / 2);
        let rest = expected.strip_prefix(&header[..]).ok_or_else(|| self.miscounted())?;
        self.expect(rest).map(|()| doubled / 2)
    }

    /// Returns how many bytes of its page the id takes.
    #[inline]
    fn next_id(&mut self, id_type: IdType) -> Result<u64> {
        if id_type != IdType::String {
            return self.take(8).map(|()| 8);
        }
        self.take(4)?;
        let len = u32::from_le(bytemuck::pod_read_unaligned(&self.id)) as usize;
        if !(1..=MAX_ID_BYTES).contains(&len) {
            return Err(Error::damaged(self.path, "an id is empty or too long"));
        }
        self.take(len).map(|()| 4 + len as u64)
    }

    fn expect(&mut self, bytes: &[u8]) -> Result<()> {
        self.take(bytes.len())?;
        if self.id == bytes { Ok(()) } else { Err(self.miscounted()) }
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<()> {
        self.id.clear();
        if let Some(bytes) = self.file.buffer().get(..len) {
            self.id.extend_from_slice(bytes);
            self.file.consume(len);
            return Ok(());
        }
        self.id.resize(len, 0);
        self.file.read_exact(&mut self.id).map_err(|error| self.explain(error))
    }

    fn explain(&self, source: io::Error) -> Error {
        match source.kind() {
            ErrorKind::UnexpectedEof => self.miscounted(),
            _ => Error::Io { action: "read", path: self.path.into(), source },
        }
    }

    fn miscounted(&self) -> Error {
        Error::damaged(self.path, "its ids are not those of the part's rows, in number or in type")
    }
}
