//! The manifest's account of every row that was read.

use serde::{Deserialize, Serialize};

/// What became of the input's rows. Rows read and edges added equal the edges stored, merged and
/// dropped and the rows rejected.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accounting {
    /// Data rows of the edge files: all but headers, comments and blank lines.
    pub rows_read: u64,
    /// Bad rows that were skipped on request.
    pub rows_rejected: u64,
    /// Rows that a `where` left out. Those of folders that it rules out are not read at all.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_filtered: u64,
    /// Edges added because a symmetric matrix stores only one triangle.
    pub edges_mirrored: u64,
    /// Edges added to make the graph undirected.
    pub edges_reversed: u64,
    /// Self loops left out on request.
    pub self_loops_dropped: u64,
    /// Duplicates merged into an earlier edge.
    pub edges_merged: u64,
    /// Edges that a job's steps added.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub edges_added: u64,
    /// Edges that a job's steps or an update removed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub edges_removed: u64,
    /// Edges in the graph.
    pub edges_stored: u64,
    /// Comment lines, which are not rows.
    pub comment_lines: u64,
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Accounting {
    /// Adds that of a graph whose edges join this one's.
    pub(crate) fn add(&mut self, other: &Accounting) {
        self.rows_read += other.rows_read;
        self.rows_rejected += other.rows_rejected;
        self.rows_filtered += other.rows_filtered;
        self.edges_mirrored += other.edges_mirrored;
        self.edges_reversed += other.edges_reversed;
        self.self_loops_dropped += other.self_loops_dropped;
        self.edges_merged += other.edges_merged;
        self.edges_added += other.edges_added;
        self.edges_removed += other.edges_removed;
        self.edges_stored += other.edges_stored;
        self.comment_lines += other.comment_lines;
    }

    pub(crate) fn balances(&self) -> bool {
        let total = |counts: &[u64]| counts.iter().map(|&count| u128::from(count)).sum::<u128>();
        total(&[self.rows_read, self.edges_mirrored, self.edges_reversed, self.edges_added])
            == total(&[
                self.rows_rejected,
                self.rows_filtered,
                self.self_loops_dropped,
                self.edges_merged,
                self.edges_removed,
                self.edges_stored,
            ])
    }
}
