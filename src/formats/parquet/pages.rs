//! The pages of a column. The `parquet` crate allocates whatever a size field says, so each size is
//! first held against another.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::formats::guard::guard;
use crate::storage::Handle;

/// Runs a call into the crate. A panic in it is bad input.
pub fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    guard(call).map_err(damage)?
}

pub fn damage(cause: impl Into<String>) -> ParquetError {
    ParquetError::General(cause.into())
}

/// Where a column's pages are in its file.
pub fn locate(file: &Handle, column: &ColumnChunkMetaData) -> Result<Range<u64>> {
    let start = dictionary_offset(column).unwrap_or(column.data_page_offset());
    let stored = column.compressed_size();
    if start < 0 || stored < 0 || start as u64 + stored as u64 > file.size()? {
        return Err(damage("a column lies outside the file"));
    }
    Ok(start as u64..start as u64 + stored as u64)
}

/// Some writers put 0 for a column that has no dictionary.
fn dictionary_offset(column: &ColumnChunkMetaData) -> Option<i64> {
    column.dictionary_page_offset().filter(|&offset| offset != 0)
}

/// The pages of one column of a row group, each vetted before it is decoded.
pub struct VettedPages {
    pages: SerializedPageReader<Chunk>,
    /// The most values that the column holds, nulls included.
    values: u64,
    /// How many lists of levels come before a page's values: of repetition, and of definition.
    levels: usize,
}

impl VettedPages {
    pub fn open(
        file: &Arc<Handle>,
        column: &ColumnChunkMetaData,
        rows: usize,
    ) -> Result<VettedPages> {
        let range = locate(file, column)?;
        let stored = (range.end - range.start) as i64;
        let max_page = column.uncompressed_size().max(stored) as u64;
        let chunk = Arc::new(Chunk { at: FileAt::new(&file.expecting(range), 0), max_page });
        let mended = column.clone().into_builder();
        let mended = mended.set_dictionary_page_offset(dictionary_offset(column)).build()?;
        let levels = [column.column_descr().max_rep_level(), column.column_descr().max_def_level()];
        Ok(VettedPages {
            pages: SerializedPageReader::new(chunk, &mended, rows, None)?,
            values: if levels[0] > 0 { column.num_values() as u64 } else { rows as u64 },
            levels: levels.iter().filter(|&&level| level > 0).count(),
        })
    }

    fn vet(&self, page: Option<Page>) -> Result<Option<Page>> {
        match &page {
            Some(page) if self.holds_its_values(page).is_none() => {
                Err(damage("a page declares more values than it can hold"))
            }
            _ => Ok(page),
        }
    }

    fn holds_its_values(&self, page: &Page) -> Option<()> {
        let mut data = &page.buffer()[..];
        let count = u64::from(page.num_values());
        let level_bytes = match *page {
            Page::DictionaryPage { .. } => return (count <= data.len() as u64).then_some(()),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                rep_levels_byte_len as usize + def_levels_byte_len as usize
            }
            Page::DataPage { .. } => (0..self.levels).fold(0, |at, _| {
                let len = data.get(at..).and_then(<[u8]>::first_chunk);
                at + 4 + len.map_or(0, |&len| u32::from_le_bytes(len)) as usize
            }),
        };
        // These encodings start with lists of lengths, which are decoded whole.
        let lists = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Some(()),
        };
        data = data.get(level_bytes..)?;
        for _ in 0..lists {
            if !data.is_empty() {
                skip_delta_list(&mut data, count.min(self.values))?;
            }
        }
        Some(())
    }
}

impl Iterator for VettedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl PageReader for VettedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.pages.get_next_page().and_then(|page| self.vet(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

/// Steps over a `DELTA_BINARY_PACKED` list, unless it declares more than `max_len` values.
fn skip_delta_list(data: &mut &[u8], max_len: u64) -> Option<()> {
    let block_len = varint(data)?;
    let miniblocks = varint(data)?;
    let len = varint(data)?;
    let _first = varint(data)?;
    let miniblock_len = block_len.checked_div(miniblocks).filter(|_| len <= max_len)?;
    let mut left = len.saturating_sub(1);
    while left > 0 {
        let _least_delta = varint(data)?;
        for &bits in data.split_off(..miniblocks as usize)? {
            if left > 0 {
                let bytes = miniblock_len.saturating_mul(bits.into()) / 8;
                *data = data.get(bytes as usize..).unwrap_or_default();
                left = left.saturating_sub(miniblock_len);
            }
        }
    }
    Some(())
}

pub fn varint(data: &mut &[u8]) -> Option<u64> {
    let len = 1 + data.iter().take(10).position(|&byte| byte < 0x80)?;
    let bytes = data.split_off(..len)?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
}

/// Reads on from an offset of its own, so that any number of readers need only one descriptor.
#[derive(Clone)]
pub struct FileAt {
    file: Arc<Handle>,
    offset: u64,
}

impl FileAt {
    pub fn new(file: &Arc<Handle>, offset: u64) -> FileAt {
        FileAt { file: Arc::clone(file), offset }
    }
}

impl Read for FileAt {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&len| self.offset += len as u64)
    }
}

/// A column's bytes. As a reader, it starts at a page header.
#[derive(Clone)]
struct Chunk {
    at: FileAt,
    /// What the footer says that all of the column's pages take.
    max_page: u64,
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.at.file.size().unwrap_or(0)
    }
}

impl ChunkReader for Chunk {
    type T = BufReader<Chunk>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(
            1024,
            Chunk { at: FileAt::new(&self.at.file, offset), ..*self },
        ))
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes> {
        let mut bytes = vec![0; len];
        self.at.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }
}

impl Read for Chunk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.at.read(buffer)?;
        // A header starts with two Thrift integers: the page's type, and its size, doubled. Only the
        // first read is at its start.
        let max_page = std::mem::replace(&mut self.max_page, u64::MAX);
        if let [0x15, _, 0x15, size @ ..] = &buffer[..len]
            && varint(&mut &*size).is_some_and(|doubled| doubled / 2 > max_page)
        {
            return Err(io::Error::other("a page is larger than its column"));
        }
        Ok(len)
    }
}
