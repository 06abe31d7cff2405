//! Columns of typed values, as Parquet and NumPy files hold them, on their way to the sink.

use super::builder::{Builder, Signs};
use super::cell::Cell;
use super::sink::Sink;
use crate::Result;
use crate::graph::WeightType;

/// What a column's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Text,
    /// Numbers that no 64-bit type holds, written out.
    Numeral,
}

/// Consecutive values of one column.
#[derive(Debug)]
pub struct Values {
    pub kind: Kind,
    /// For each value that is not null: its bits, or where it ends in `bytes`.
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    /// For each row, 0 if it is null. May be empty if none is.
    pub presence: Vec<i16>,
    /// In a column of lists, `presence` is of their items. This is 0 for each that starts a row.
    pub repeats: Vec<i16>,
}

impl Values {
    pub fn new(kind: Kind) -> Values {
        Values {
            kind,
            words: Vec::new(),
            bytes: Vec::new(),
            presence: Vec::new(),
            repeats: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.bytes.clear();
        self.presence.clear();
        self.repeats.clear();
    }

    pub fn push_text(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.words.push(self.bytes.len() as u64);
    }

    /// Every value in turn, nulls included.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut values = (0..self.words.len()).map(|index| self.cell(index));
        (0..self.presence.len().max(self.words.len())).map(move |at| match self.presence.get(at) {
            Some(0) => Cell::Null,
            _ => values.next().unwrap_or(Cell::Null),
        })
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
    fn cell(&self, index: usize) -> Cell<'_> {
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
            Kind::Numeral => Cell::Untyped(text()),
        }
    }
}

/// Gives the sink the next `rows` rows, which follow `rows_before` others in it. `columns` are in
/// the order of the source's.
pub fn deliver(columns: &[Values], rows: usize, rows_before: u64, sink: &mut Sink) -> Result<()> {
    let (ids, weight) = columns.split_at(sink.source.columns.ids.len());
    let is_whole = columns.iter().all(|column| column.words.len() == rows);
    let weight_type = sink.rules.weight_type;
    if is_whole && sink.builder.num_rows == 0 && sink.source.columns.relation.is_none() {
        match copy_integer_edges(ids, weight.first(), weight_type, sink.builder) {
            Some(()) => return sink.flush(),
            None => sink.builder.clear(),
        }
    }

    let mut taken = [0; 4];
    for row in 0..rows {
        let mut cells = [Cell::Null; 4];
        for ((cell, column), taken) in cells.iter_mut().zip(columns).zip(&mut taken) {
            if column.presence.get(row) != Some(&0) {
                *cell = column.cell(*taken);
                *taken += 1;
            }
        }
        sink.row(rows_before + row as u64 + 1, &cells)?;
    }
    if sink.builder.num_rows + rows > sink.rules.batch_rows { sink.flush() } else { Ok(()) }
}

/// The fast path: integer ids and good weights, a column at a time.
fn copy_integer_edges(
    ids: &[Values],
    weight: Option<&Values>,
    weight_type: WeightType,
    builder: &mut Builder,
) -> Option<()> {
    let [src, dst] = ids else { return None };
    if builder.is_text {
        return None;
    }
    builder.signs = add_signs(add_signs(Signs::default(), src)?, dst)?;
    builder.integers.extend(src.words.iter().zip(&dst.words).flat_map(|(&s, &d)| [s, d]));
    builder.num_rows = src.words.len();

    let Some(weight) = weight else { return Some(()) };
    let is_small = |&word: &u64| f64::from_bits(word).abs() <= f32::MAX.into();
    let all_small = || weight.words.iter().fold(true, |all, word| all & is_small(word));
    if weight.kind == Kind::Float && weight_type != WeightType::I64 && all_small() {
        builder.weights.extend_from_slice(&weight.words);
        return Some(());
    }
    for index in 0..weight.words.len() {
        builder.weights.push(weight.cell(index).weight(weight_type).ok()?);
    }
    Some(())
}

fn add_signs(signs: Signs, column: &Values) -> Option<Signs> {
    let any_bits = column.words.iter().fold(0, |bits, word| bits | word);
    match column.kind {
        Kind::Signed => signs.with(any_bits.cast_signed().into()),
        Kind::Unsigned => signs.with(any_bits.into()),
        _ => None,
    }
}
