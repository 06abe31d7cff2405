//! A batch of one column, in the one form that all typed formats are decoded to.

use std::io::Write;
use std::sync::Arc;

use arrow_buffer::i256;

use crate::formats::cell::{Cell, Id};
use crate::formats::heading::Implied;
use crate::graph::{Ids, MAX_ID_BYTES};
use crate::ops::{gather, with_vectors};

/// About the most bytes of text in one column's batch.
const TEXT_BYTES: usize = 2 << 20;

/// What a column's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Text,
    /// Numbers that no 64-bit type holds, written out. Only those with a fraction have an exponent.
    Decimal,
    /// Text that may be a number.
    Untyped,
}

/// Consecutive values of one column.
#[derive(Debug, Clone)]
pub struct Values {
    pub kind: Kind,
    /// For each value that is not null: its bits, or where it ends in `bytes`.
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    /// For each row, 0 if it is null. May be empty if none is.
    pub presence: Vec<i16>,
    /// In a column of lists, `presence` is of their items. This is 0 for each that starts a row.
    pub repeats: Vec<i16>,
    /// In a column of sparse vectors: each row's length, and each item's place in its row.
    pub lengths: Vec<usize>,
    pub places: Vec<usize>,
    /// If it is set, there are no words and no nulls, but each row's place in it. Only a scan that
    /// asks for it gets a column so.
    pub dictionary: Option<Arc<Ids>>,
    pub codes: Vec<u32>,
    /// No later batch has that dictionary.
    pub ends_dictionary: bool,
    /// Text is cut short beyond this many bytes.
    longest: usize,
}

impl Values {
    /// For batches of at most `rows` rows.
    pub fn new(kind: Kind, rows: usize) -> Values {
        Values {
            kind,
            words: Vec::new(),
            bytes: Vec::new(),
            presence: Vec::new(),
            repeats: Vec::new(),
            lengths: Vec::new(),
            places: Vec::new(),
            dictionary: None,
            codes: Vec::new(),
            ends_dictionary: false,
            longest: MAX_ID_BYTES.max(TEXT_BYTES / rows.max(1)),
        }
    }

    /// The values of some `rows` of an implied column.
    pub fn implied(column: &Implied, rows: std::ops::Range<u64>) -> Values {
        let mut values = Values::new(Kind::Signed, 1);
        let integer = |cell: Cell| match cell.id() {
            Ok(Id::Integer(value)) => i64::try_from(value).ok(),
            _ => None,
        };
        for cell in rows.map(|row| column.cell(row)) {
            match (integer(cell), cell) {
                (Some(value), _) => values.words.push(value.cast_unsigned()),
                (None, Cell::Untyped(text)) => {
                    values.kind = Kind::Untyped;
                    values.push_text(text);
                }
                (None, _) => values.presence.push(0),
            }
        }
        values
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.bytes.clear();
        self.presence.clear();
        self.repeats.clear();
        self.lengths.clear();
        self.places.clear();
        self.dictionary = None;
    }

    /// Replaces any codes by their values.
    pub fn decode(&mut self) {
        match self.dictionary.take().as_deref() {
            None => {}
            Some(Ids::Signed(words) | Ids::Unsigned(words)) => with_vectors(
                #[inline(always)]
                || gather(words, &self.codes, &mut self.words),
            ),
            Some(Ids::Text { bytes, spans }) => {
                for &code in &self.codes {
                    self.bytes.extend_from_slice(spans[code as usize].of(bytes));
                    self.words.push(self.bytes.len() as u64);
                }
            }
        }
    }

    /// Text that is cut short is too long for an id, and is no number.
    pub fn push_text(&mut self, text: &[u8]) {
        match text.split_at_checked(self.longest) {
            Some((start, [_, ..])) => self.bytes.extend(start.iter().chain(b"...")),
            _ => self.bytes.extend_from_slice(text),
        }
        self.words.push(self.bytes.len() as u64);
    }

    pub fn push_uuid(&mut self, bytes: &[u8]) {
        for (at, byte) in bytes.iter().enumerate() {
            let hyphen = if [4, 6, 8, 10].contains(&at) { "-" } else { "" };
            write!(self.bytes, "{hyphen}{byte:02x}").expect("memory takes any write");
        }
        self.push_text(b"");
    }

    /// Writes a decimal out, so that it is an integer id, or is rounded as a weight from text is.
    pub fn push_decimal(&mut self, unscaled: i256, mut scale: i32) {
        let start = self.bytes.len();
        let mut digits = itoa::Buffer::new();
        match unscaled.to_i128() {
            Some(0) => return self.push_text(b"0"),
            Some(narrow) => self.bytes.extend(digits.format(narrow).bytes()),
            None => self.bytes.extend(unscaled.to_string().bytes()),
        }
        while scale > 0 && self.bytes[start..].ends_with(b"0") {
            self.bytes.pop();
            scale -= 1;
        }
        if scale > 0 {
            self.bytes.push(b'e');
            self.bytes.extend(digits.format(-scale).bytes());
        } else {
            self.bytes.extend((scale..0).map(|_| b'0'));
        }
        self.push_text(b"");
    }

    /// Every value in turn, nulls included.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let coded = self.dictionary.iter().flat_map(|dictionary| {
            self.codes.iter().map(|&code| self.entry(dictionary, code as usize))
        });
        let mut values = (0..self.words.len()).map(|index| self.cell(index));
        let plain = (0..self.presence.len().max(self.words.len())).map(move |at| {
            match self.presence.get(at) {
                Some(0) => Cell::Null,
                _ => values.next().unwrap_or(Cell::Null),
            }
        });
        coded.chain(plain)
    }

    /// Sets `out` to what `convert` makes of each of those. A short dictionary is converted once.
    #[inline]
    pub fn map_cells<T: Copy>(&self, out: &mut [T], convert: impl Fn(Cell) -> T) {
        match self.dictionary.as_deref().filter(|dictionary| dictionary.len() < out.len()) {
            Some(dictionary) => {
                let entries = Vec::from_iter(
                    (0..dictionary.len()).map(|at| convert(self.entry(dictionary, at))),
                );
                out.iter_mut()
                    .zip(&self.codes)
                    .for_each(|(out, &code)| *out = entries[code as usize]);
            }
            None => out.iter_mut().zip(self.cells()).for_each(|(out, cell)| *out = convert(cell)),
        }
    }

    /// The same for the words of a column that is not coded, with `null` where there is none.
    #[inline]
    pub fn map_words<T: Copy>(&self, out: &mut [T], null: T, convert: impl Fn(u64) -> T) {
        if self.words.len() == out.len() {
            return out.iter_mut().zip(&self.words).for_each(|(out, &word)| *out = convert(word));
        }
        let mut words = self.words.iter();
        for (out, &is_present) in out.iter_mut().zip(&self.presence) {
            *out = if is_present == 0 {
                null
            } else {
                words.next().map_or(null, |&word| convert(word))
            };
        }
    }

    #[inline]
    fn entry<'a>(&self, dictionary: &'a Ids, code: usize) -> Cell<'a> {
        match dictionary {
            Ids::Signed(words) => Cell::Integer(words[code].cast_signed().into()),
            Ids::Unsigned(words) if self.kind == Kind::Float => {
                Cell::Float(f64::from_bits(words[code]))
            }
            Ids::Unsigned(words) => Cell::Integer(words[code].into()),
            Ids::Text { bytes, spans } => Cell::Text(spans[code].of(bytes)),
        }
    }

    /// How many of those each row has.
    pub fn row_lengths(&self) -> impl Iterator<Item = usize> {
        let scalars =
            if self.repeats.is_empty() { self.presence.len().max(self.words.len()) } else { 0 };
        let lists = self.repeats.chunk_by(|_, &next| next != 0).map(<[i16]>::len);
        std::iter::repeat_n(1, scalars).chain(lists)
    }

    /// The value with this index among those that are not null.
    #[inline]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        let word = self.words[index];
        let text = || {
            let start = index.checked_sub(1).map_or(0, |before| self.words[before]);
            &self.bytes[start as usize..word as usize]
        };
        match self.kind {
            Kind::Signed => Cell::Integer(word.cast_signed().into()),
            Kind::Unsigned => Cell::Integer(word.into()),
            Kind::Float => Cell::Float(f64::from_bits(word)),
            Kind::Text => Cell::Text(text()),
            Kind::Decimal if text().contains(&b'e') => {
                fast_float2::parse(text()).map_or(Cell::Null, Cell::Float)
            }
            Kind::Decimal | Kind::Untyped => Cell::Untyped(text()),
        }
    }
}
