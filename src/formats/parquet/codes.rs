//! Reads a column as its dictionary and each row's *code*: its place there.
//!
//! This is the fast path for the commonest pages. It reports no damage: whatever else it meets, a
//! null included, makes it give up, and the `parquet` crate reads on from that row.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::schema::types::ColumnDescriptor;

use super::hybrid::Hybrid;
use super::pages::VettedPages;
use crate::formats::cell::Cell;
use crate::formats::columnar::Meaning;
use crate::graph::{Coded, Ids, Span};

/// How many codes are decoded at a time on the way to the first row.
const SKIPPED: usize = 4 << 10;

pub struct Codes {
    pages: VettedPages,
    is_nullable: bool,
    /// Floats are their bits as `f64`, among the unsigned integers.
    pub dictionary: Arc<Ids>,
    page: Hybrid,
    /// The codes that were decoded ahead.
    ahead: Vec<u32>,
}

impl Codes {
    /// Opens a column at its row `first`.
    pub fn open(
        mut pages: VettedPages,
        column: &ColumnDescriptor,
        meaning: Meaning,
        mut first: usize,
    ) -> Option<Codes> {
        let is_flat = column.max_rep_level() == 0 && column.max_def_level() <= 1;
        pages.peek_next_page().ok()?.filter(|page| page.is_dict && is_flat)?;
        let dictionary = dictionary(pages.get_next_page().ok()??, column.physical_type(), meaning)?;
        loop {
            let page = pages.peek_next_page().ok()??;
            let Some(later) = first.checked_sub(page.num_levels?) else { break };
            pages.skip_next_page().ok()?;
            first = later;
        }
        let mut codes = Codes {
            pages,
            is_nullable: column.max_def_level() == 1,
            dictionary: Arc::new(dictionary),
            page: Hybrid::default(),
            ahead: Vec::new(),
        };
        let mut skipped = Vec::new();
        for start in (0..first).step_by(SKIPPED) {
            codes.read(SKIPPED.min(first - start), &mut skipped)?;
        }
        Some(codes)
    }

    /// Decodes the codes of at least so many `rows`, or gives up.
    pub fn look_ahead(&mut self, rows: usize) -> Option<()> {
        while self.ahead.len() < rows {
            if self.page.is_empty() {
                self.page = self.next_page()?;
            }
            self.page.extend(&mut self.ahead, rows)?;
        }
        Some(())
    }

    /// Sets `codes` to those of the next `rows` rows, or gives up.
    pub fn read(&mut self, rows: usize, codes: &mut Vec<u32>) -> Option<()> {
        self.look_ahead(rows)?;
        std::mem::swap(codes, &mut self.ahead);
        self.ahead.clear();
        self.ahead.extend(codes.drain(rows..));
        let largest = codes.iter().fold(0, |largest, &code| code.max(largest));
        ((largest as usize) < self.dictionary.len()).then_some(())
    }

    fn next_page(&mut self) -> Option<Hybrid> {
        let page = self.pages.get_next_page().ok()??;
        let len = page.num_values() as usize;
        if !matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY) {
            return None;
        }
        let levels = match page {
            Page::DataPage { .. } if !self.is_nullable => 0..0,
            Page::DataPage { ref buf, def_level_encoding: Encoding::RLE, .. } => {
                4..4 + u32::from_le_bytes(*buf.first_chunk()?) as usize
            }
            Page::DataPageV2 {
                num_nulls: 0, rep_levels_byte_len: 0, def_levels_byte_len, ..
            } => 0..def_levels_byte_len as usize,
            _ => return None,
        };
        let data = page.buffer();
        let &bits = data.get(levels.end)?;
        if self.is_nullable && !Hybrid::new(data.slice(levels.clone()), 1, len)?.only_ones()? {
            return None;
        }
        Hybrid::new(data.slice(levels.end + 1..), bits, len)
    }
}

fn dictionary(page: Page, physical: Physical, meaning: Meaning) -> Option<Ids> {
    let Page::DictionaryPage {
        buf,
        num_values,
        encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY,
        ..
    } = page
    else {
        return None;
    };
    let len = num_values as usize;
    Some(match (physical, meaning) {
        (Physical::INT32, Meaning::Integer { is_signed: true, .. }) => {
            Ids::Signed(words(&buf, len, |it| i64::from(i32::from_le_bytes(it)).cast_unsigned())?)
        }
        (Physical::INT32, Meaning::Integer { .. }) => {
            Ids::Unsigned(words(&buf, len, |it| u32::from_le_bytes(it).into())?)
        }
        (Physical::INT64, Meaning::Integer { is_signed: true, .. }) => {
            Ids::Signed(words(&buf, len, u64::from_le_bytes)?)
        }
        (Physical::INT64, Meaning::Integer { .. }) | (Physical::DOUBLE, _) => {
            Ids::Unsigned(words(&buf, len, u64::from_le_bytes)?)
        }
        (Physical::FLOAT, _) => {
            Ids::Unsigned(words(&buf, len, |it| f64::from(f32::from_le_bytes(it)).to_bits())?)
        }
        (Physical::BYTE_ARRAY, Meaning::Text) => texts(buf, len)?,
        _ => return None,
    })
}

fn words<const N: usize>(
    data: &[u8],
    len: usize,
    word: impl Fn([u8; N]) -> u64,
) -> Option<Vec<u64>> {
    Some(data.as_chunks().0.get(..len)?.iter().map(|&bytes| word(bytes)).collect())
}

/// Each follows its length. All must be short, and good ids.
fn texts(data: Bytes, len: usize) -> Option<Ids> {
    let mut spans = Vec::with_capacity(len.min(data.len() / 4));
    let mut rest = &data[..];
    for _ in 0..len {
        let len = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
        spans.push(Span { start: u32::try_from(data.len() - rest.len()).ok()?, len });
        let text = rest.split_off(..len as usize).filter(|it| it.len() <= Coded::MAX_TEXT_BYTES)?;
        Cell::Text(text).id().ok()?;
    }
    Some(Ids::Text { bytes: data.into(), spans })
}
