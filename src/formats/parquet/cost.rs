//! What it takes in memory to decode columns. A page is decompressed whole, and a writer may make
//! it as large as it likes.

use std::io::BufReader;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::pages::{FileAt, damage, locate};
use super::schema::Leaf;
use super::thrift::{I32, STRUCT, Thrift};
use crate::formats::room::{Appetite, Measure};
use crate::storage::Handle;

/// A column's entry in the footer, and its buffer of decoded values.
const COLUMN_BYTES: usize = 1 << 10;

/// What a decoded dictionary has for each value of bytes, besides its page.
const ENTRY_BYTES: u64 = 32;

const DICTIONARY_PAGE: i64 = 2;

/// For one column of one row group, in bytes.
#[derive(Clone, Copy)]
pub struct Cost {
    /// Between two reads.
    held: u64,
    /// While it turns a page.
    peak: u64,
    /// Besides, to be read by its codes: a word and a number for each entry of its dictionary, and
    /// the crate's copy of that when it takes over.
    for_codes: u64,
}

#[derive(Default, Clone, Copy)]
struct PageSize {
    stored: u64,
    plain: u64,
    values: u64,
}

/// The costs of some columns of a row group.
pub fn costs(
    file: &Arc<Handle>,
    group: &RowGroupMetaData,
    leaves: &[Leaf],
    measure: Measure,
) -> Result<Vec<Cost>> {
    let cost = |leaf: &Leaf| {
        let chunk = leaf.chunk(group)?;
        if measure == Measure::Exact { Cost::exact(file, chunk) } else { Ok(Cost::bound(chunk)) }
    };
    leaves.iter().map(cost).collect()
}

/// What columns of these `costs` take.
pub fn appetite(costs: &[Cost]) -> Appetite {
    let held = costs.iter().fold(0u64, |sum, cost| sum.saturating_add(cost.held));
    let turning = costs.iter().map(|cost| cost.peak - cost.held).max().unwrap_or(0);
    let wanted = held.saturating_add(turning) as usize;
    let for_codes = costs.iter().map(|cost| cost.for_codes as usize);
    Appetite {
        each: costs.len() * COLUMN_BYTES,
        wanted,
        with_codes: for_codes.fold(wanted, usize::saturating_add),
        largest: costs.iter().map(|cost| cost.peak()).max().unwrap_or(0),
    }
}

impl Cost {
    pub fn peak(self) -> usize {
        self.peak as usize
    }

    /// As if the whole column were its dictionary, and again one page.
    fn bound(chunk: &ColumnChunkMetaData) -> Cost {
        let [stored, plain, values] =
            [chunk.compressed_size(), chunk.uncompressed_size(), chunk.num_values()].map(size);
        let whole = PageSize { stored, plain: plain.max(stored), values };
        Cost::of(
            chunk,
            PageSize { values: values.min(plain), ..whole },
            [whole, PageSize::default()],
        )
    }

    fn exact(file: &Arc<Handle>, chunk: &ColumnChunkMetaData) -> Result<Cost> {
        let mut left = locate(file, chunk)?;
        let file = &file.expecting(left.clone());
        let mut dictionary = PageSize::default();
        let mut largest = [PageSize::default(); 2];
        while !left.is_empty() {
            let mut header =
                Thrift::new(BufReader::with_capacity(256, FileAt::new(file, left.start)));
            let (page_type, page) = read_header(&mut header)?;
            if page.plain > size(chunk.uncompressed_size().max(chunk.compressed_size())) {
                return Err(damage("a page is larger than its column"));
            }
            left.start += header.passed.len() as u64 + page.stored;
            if page_type == DICTIONARY_PAGE {
                dictionary = PageSize { values: page.values.min(page.plain), ..page };
                continue;
            }
            let [first, second] = largest;
            largest[0] = PageSize {
                stored: first.stored.max(page.stored),
                plain: first.plain.max(page.plain),
                values: first.values.max(page.values),
            };
            largest[1].plain = second.plain.max(first.plain.min(page.plain));
        }
        Ok(Cost::of(chunk, dictionary, largest))
    }

    /// With a `dictionary`, and the two largest of its other pages: one stays until the next is read.
    fn of(chunk: &ColumnChunkMetaData, dictionary: PageSize, [page, next]: [PageSize; 2]) -> Cost {
        let has_bytes =
            matches!(chunk.column_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let has_lengths = chunk.encodings().any(|encoding| {
            matches!(encoding, Encoding::DELTA_BYTE_ARRAY | Encoding::DELTA_LENGTH_BYTE_ARRAY)
        });
        let decoder = match chunk.compression() {
            Compression::ZSTD(_) => 256 << 10,
            // Its window is as large as the page, rounded up.
            Compression::BROTLI(_) => (256 << 10) + 2 * page.plain.max(dictionary.plain),
            _ => 16 << 10,
        };
        let entries = if has_bytes { ENTRY_BYTES * dictionary.values } else { 0 };
        let lengths = if has_lengths { 8 * page.values } else { 0 };
        let decoded = decoder + dictionary.plain + entries;
        // Numbers are copied out of their page, and bytes are left in it.
        let copied = if has_bytes { 0 } else { dictionary.plain };
        let opening = decoded + copied.max(dictionary.stored);
        let held = decoded + page.plain + lengths;
        let for_codes = dictionary.plain + 12 * dictionary.values;
        Cost { held, peak: opening.max(held + next.plain + page.stored), for_codes }
    }
}

/// A size from a file. No real one is near this bound, under which no sum here overflows.
fn size(declared: i64) -> u64 {
    declared.clamp(0, 1 << 48).cast_unsigned()
}

/// A page's type and sizes are its header's first fields, and its number of values is the first of
/// the struct for its type.
fn read_header(header: &mut Thrift<BufReader<FileAt>>) -> Result<(i64, PageSize)> {
    let mut page = PageSize::default();
    let mut page_type = 0;
    let mut id = 0;
    while let Some(of_type) = header.field(&mut id)? {
        match (id, of_type) {
            (1, I32) => page_type = header.integer()?,
            (2, I32) => page.plain = size(header.integer()?),
            (3, I32) => page.stored = size(header.integer()?),
            (_, STRUCT) => {
                let mut id = 0;
                while let Some(of_type) = header.field(&mut id)? {
                    match (id, of_type) {
                        (1, I32) => page.values = size(header.integer()?),
                        _ => header.skip(of_type)?,
                    }
                }
            }
            _ => header.skip(of_type)?,
        }
    }
    Ok((page_type, page))
}
