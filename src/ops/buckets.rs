//! Cuts the (row, column) order into consecutive buckets, and finds an edge's bucket.
//!
//! A cut may fall inside a row, so that several workers can share a hub.

use super::flat_key;

/// How many cells the rows are split into for the first, approximate look-up: 64 KiB of guide.
const GUIDE_BITS: u32 = 15;

/// Consecutive ranges of (row, column) pairs that together cover a graph.
#[derive(Debug, Clone)]
pub struct Buckets {
    col_bits: u32,
    /// Each bucket's least pair as `row << 64 | col`, and a last entry above every pair.
    starts: Vec<u128>,
    /// The same in brief, which nearly always decides: twice the row, and 1 unless the column is 0.
    marks: Vec<u64>,
    /// The bucket in which each cell of `1 << cell_bits` rows begins, and one for the end.
    guide: Vec<u16>,
    cell_bits: u32,
}

impl Buckets {
    /// The most buckets there can be.
    pub const MAX: usize = 1 << 16;

    /// Buckets that start at `(0, 0)` and at each of `cuts`, which never descend.
    ///
    /// No bucket may span more than [`Buckets::max_rows`] rows.
    pub fn new(num_nodes: u64, cuts: &[(u64, u64)]) -> Self {
        assert!(cuts.is_sorted() && cuts.len() < Self::MAX);
        let col_bits = bits_for(num_nodes);
        let cuts = cuts.iter().map(|&(row, col)| pair(row, col));
        let starts: Vec<u128> = [0].into_iter().chain(cuts).chain([u128::MAX]).collect();
        let cell_bits = col_bits.saturating_sub(GUIDE_BITS);
        let bucket_at = |row| starts.partition_point(|&start| start <= pair(row, 0)) - 1;
        let cells = 0..=(num_nodes >> cell_bits) + 1;
        let guide = cells.map(|cell| bucket_at(cell << cell_bits) as u16).collect();
        let mark = |&start: &u128| ((start >> 64) as u64) << 1 | u64::from(start as u64 > 0);
        let marks = starts.iter().map(mark).collect();
        Buckets { col_bits, starts, marks, guide, cell_bits }
    }

    /// The most rows whose keys fit 64 bits, in a graph of `num_nodes`.
    pub fn max_rows(num_nodes: u64) -> u64 {
        1 << (u64::BITS - bits_for(num_nodes))
    }

    /// The number of buckets.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// How many of a key's low bits hold the column. At least 1.
    pub fn col_bits(&self) -> u32 {
        self.col_bits
    }

    /// The least (row, column) that belongs to `bucket`, unless the next one starts there too.
    pub fn start(&self, bucket: usize) -> (u64, u64) {
        ((self.starts[bucket] >> 64) as u64, self.starts[bucket] as u64)
    }

    /// An edge's bucket, which is the last that starts at or before it, and its key there.
    #[inline(always)]
    pub fn flatten(&self, row: u64, col: u64) -> (usize, u64) {
        let cell = (row >> self.cell_bits) as usize;
        let mut bucket = self.guide[cell] as usize;
        bucket += usize::from(self.marks[bucket + 1] <= 2 * row);
        if self.marks[bucket + 1] <= 2 * row + 1 {
            let later = &self.starts[bucket + 1..=self.guide[cell + 1] as usize];
            bucket += later.partition_point(|&start| start <= pair(row, col));
        }
        (bucket, flat_key(row - self.marks[bucket] / 2, col, 1 << self.col_bits))
    }
}

fn pair(row: u64, col: u64) -> u128 {
    u128::from(row) << 64 | u128::from(col)
}

fn bits_for(num_nodes: u64) -> u32 {
    (num_nodes.max(2) - 1).ilog2() + 1
}
