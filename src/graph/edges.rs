//! Numbered edges, before and after they are sorted and coalesced.
//!
//! An edge's *key* is `row << col_bits | col`, with the row counted from its bucket's first row.
//! Key order is (row, column) order, and a key fits 64 bits however many nodes the graph has.

use std::ops::Range;

/// The keys of a batch of edges, grouped by bucket and in input order within each.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Bucketed {
    pub keys: Vec<u64>,
    /// Where in the batch each key's edge was. Empty unless asked for.
    pub origins: Vec<u32>,
    /// Bucket `b` has the keys `offsets[b]..offsets[b + 1]`.
    pub offsets: Vec<u32>,
}

impl Bucketed {
    /// Where each bucket's keys are.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|bucket| bucket[0] as usize..bucket[1] as usize)
    }

    /// Each bucket's share of a column that is in the order of the keys, whatever its width.
    pub fn split<'a>(&self, column: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let width = column.len() / self.keys.len().max(1);
        self.ranges().map(move |range| &column[range.start * width..range.end * width])
    }

    /// Sets `out` to another column of the batch, in the order of the keys.
    pub fn gather(&self, column: &[u64], out: &mut Vec<u64>) {
        out.clear();
        out.extend(self.origins.iter().map(|&origin| column[origin as usize]));
    }
}

/// Edges of one bucket, in input order. A column that the job has no use for is empty.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Edges {
    pub keys: Vec<u64>,
    pub weights: Vec<u64>,
    pub edge_ids: Vec<u64>,
}

/// Sorted, merged edges of one bucket: a CSR matrix that leaves its empty rows out.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Coalesced {
    /// The rows that have edges, ascending, counted from the bucket's first row.
    pub rows: Vec<u64>,
    /// Row `rows[i]` has the edges `ends[i - 1]..ends[i]`; the first starts at 0.
    pub ends: Vec<u32>,
    pub cols: Vec<u64>,
    pub weights: Vec<u64>,
    /// The id of the first of each edge's duplicates.
    pub edge_ids: Vec<u64>,
}
