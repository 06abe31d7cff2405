//! Turns (row, column) pairs into single keys that order as the pairs do.

use super::Result;
use super::array::check_index;
use super::column::{Column, Groups, Kind, Scatter};
use crate::ops::bit_width;

/// How many low bits of a key are its column, with its row above them, if the two fit a word.
pub fn col_bits(shape: [usize; 2]) -> Option<u32> {
    let [row_bits, col_bits] = shape.map(|dim| bit_width(dim.saturating_sub(1) as u64));
    (row_bits + col_bits < 64).then_some(col_bits)
}

/// A key for each pair in a matrix of this `shape`.
pub fn pair_keys(row: &Column, col: &Column, shape: [usize; 2]) -> Result<Column> {
    if let Some(col_bits) = col_bits(shape) {
        return row.flatten(col, 1 << col_bits, Kind::I64);
    }
    // A sort takes fewer than 2^32 items, so their ranks nearly always fit where they do not.
    let [rows, cols] = [Distinct::of(row)?, Distinct::of(col)?];
    let [height, width] = [&rows, &cols].map(|distinct| distinct.runs.count() as u128);
    check_index::<i64>("the number of possible pairs", height * width)?;
    rows.ranks()?.flatten(&cols.ranks()?, width as u64, Kind::I64)
}

/// The positions of a column's keys, grouped by key in ascending order.
pub struct Distinct {
    pub order: Column,
    pub runs: Groups,
}

impl Distinct {
    pub fn of(keys: &Column) -> Result<Distinct> {
        let sorted = keys.sort()?;
        Ok(Distinct { order: sorted.order, runs: sorted.keys.runs()? })
    }

    /// For each key, how many distinct keys are less.
    pub fn ranks(&self) -> Result<Column> {
        self.ranks_at(&self.order)
    }

    /// The same ranks, with that of the key at `order[i]` in `places[i]`, which is a permutation.
    pub fn ranks_at(&self, places: &Column) -> Result<Column> {
        let kind = Kind::counting(places.len());
        let mut ranks = places.constant(kind, places.len(), 0)?;
        ranks.scatter(places, &self.runs.owners(kind)?, Scatter::Set)?;
        Ok(ranks)
    }
}
