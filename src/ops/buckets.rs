//! Cuts the (row, column) order into consecutive buckets, and finds an edge's bucket.
//!
//! A cut may fall inside a row, so that several workers can share a hub.

use super::{bits_for, flat_key};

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
    /// One over the number of columns.
    per_col: f64,
}

impl Buckets {
    /// The most buckets there can be.
    pub const MAX: usize = 1 << 16;

    /// Buckets that start at `(0, 0)` and at each of `cuts`, which never descend.
    ///
    /// No bucket may span more than [`Buckets::max_rows`] rows.
    pub fn new(num_nodes: u64, cuts: &[(u64, u64)]) -> Self {
        assert!(cuts.is_sorted() && cuts.len() < Self::MAX);
        let col_bits = col_bits(num_nodes);
        let cuts = cuts.iter().map(|&(row, col)| pair(row, col));
        let starts: Vec<u128> = [0].into_iter().chain(cuts).chain([u128::MAX]).collect();
        let cell_bits = col_bits.saturating_sub(GUIDE_BITS);
        let bucket_at = |row| starts.partition_point(|&start| start <= pair(row, 0)) - 1;
        let cells = 0..=(num_nodes >> cell_bits) + 1;
        let guide = cells.map(|cell| bucket_at(cell << cell_bits) as u16).collect();
        let mark = |&start: &u128| ((start >> 64) as u64) << 1 | u64::from(start as u64 > 0);
        let marks = starts.iter().map(mark).collect();
        Buckets { col_bits, starts, marks, guide, cell_bits, per_col: 1.0 / num_nodes as f64 }
    }

    /// The most rows whose keys fit 64 bits, in a graph of `num_nodes`.
    pub fn max_rows(num_nodes: u64) -> u64 {
        1 << (u64::BITS - col_bits(num_nodes))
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
            bucket += self.count_up_to(later, row, col);
        }
        (bucket, flat_key(row - self.marks[bucket] / 2, col, 1 << self.col_bits))
    }

    /// How many of these `starts` are at or before an edge. Where there are many, they mostly cut
    /// one hub's columns evenly, so the column tells where to look first.
    fn count_up_to(&self, starts: &[u128], row: u64, col: u64) -> usize {
        let is_before = |start: &u128| *start <= pair(row, col);
        let first = ((col as f64 * self.per_col * starts.len() as f64) as usize).saturating_sub(2);
        match starts.get(first..first + 5) {
            Some([least, near @ .., most]) if is_before(least) && !is_before(most) => {
                first + 1 + near.iter().filter(|start| is_before(start)).count()
            }
            _ => starts.partition_point(is_before),
        }
    }
}

fn pair(row: u64, col: u64) -> u128 {
    u128::from(row) << 64 | u128::from(col)
}

fn col_bits(num_nodes: u64) -> u32 {
    bits_for(num_nodes).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_bucket_in_a_hub_that_is_cut_evenly_or_not() {
        for spread in [|cut: u64| cut * 20, |cut| cut * cut / 3] {
            let cuts: Vec<(u64, u64)> =
                (1..50).map(|cut| (7, spread(cut))).chain([(8, 0)]).collect();
            let buckets = Buckets::new(1000, &cuts);
            for edge in (6..9).flat_map(|row| (0..1000).map(move |col| (row, col))) {
                assert_eq!(
                    buckets.flatten(edge.0, edge.1).0,
                    cuts.partition_point(|&cut| cut <= edge)
                );
            }
        }
    }
}
