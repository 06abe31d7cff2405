//! Fills one batch after another, reusing their memory, and chooses each batch's id type.
//!
//! A batch holds integers while all its ids fit `i64`, or all fit `u64`. The first id that does not
//! turns the batch into text, and every later one with it.

use std::mem;

use super::cell::Id;
use super::filter::Verdict;
use crate::graph::{Batch, Coded, Ids, Span};
use crate::ops::copy_short;

/// Readable bytes after the last text id, so that ids can be loaded in whole vectors.
pub const SLACK: usize = 64;

/// Which of the two integer types some ids rule out.
#[derive(Debug, Default, Clone, Copy)]
pub struct Signs {
    /// One is below zero.
    pub negative: bool,
    /// One is above `i64::MAX`.
    pub huge: bool,
}

impl Signs {
    /// The signs with one more id, unless no integer type holds them all.
    #[inline]
    pub fn with(self, value: i128) -> Option<Signs> {
        let negative = self.negative || value < 0;
        let huge = self.huge || value > i64::MAX.into();
        (!(negative && huge)).then_some(Signs { negative, huge })
    }
}

/// The batch being filled. Fast paths write its columns directly, when it is empty.
#[derive(Debug, Default)]
pub struct Builder {
    /// The ids are in `bytes` and `spans`, not in `integers`.
    pub is_text: bool,
    pub integers: Vec<u64>,
    pub signs: Signs,
    /// Holds nothing of value while `spans` is empty, but keeps its length: it may go back to
    /// being a read buffer, which then needs no zeroing.
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    /// In place of either.
    pub coded: Option<Coded>,
    pub weights: Vec<u64>,
    pub relations: Vec<u16>,
    /// The rows covered, rejected ones included.
    pub num_rows: usize,
    /// The row of each edge, or nothing while edge `i` is row `i`.
    rows: Vec<u32>,
    has_gaps: bool,
}

impl Builder {
    /// Adds a row: a node's id, or an edge's two.
    #[inline]
    pub fn push(&mut self, ids: &[Id], weight: Option<u64>) {
        for &id in ids {
            match id {
                Id::Integer(value) => self.push_integer(value),
                Id::Text(text) => self.push_text(text),
            }
        }
        self.weights.extend(weight);
        if self.has_gaps {
            self.rows.push(self.num_rows as u32);
        }
        self.num_rows += 1;
    }

    /// Adds a row that gives no edge.
    pub fn push_gap(&mut self) {
        self.number_rows();
        self.num_rows += 1;
    }

    /// Counts so many `rows` whose edges a fast path has added, and takes out those that `verdicts`
    /// are against. Returns how many those are.
    pub fn cover(&mut self, rows: usize, verdicts: &[Verdict]) -> usize {
        let first = self.num_rows as u32;
        let refused = verdicts.iter().filter(|&&verdict| verdict == Verdict::No).count();
        if refused > 0 {
            self.number_rows();
        }
        if self.has_gaps {
            self.rows.extend(first..first + rows as u32);
        }
        if refused > 0 {
            sift::<_, 1>(&mut self.rows, verdicts);
            sift::<_, 1>(&mut self.weights, verdicts);
            sift::<_, 2>(&mut self.integers, verdicts);
            sift::<_, 2>(&mut self.spans, verdicts);
            self.coded.iter_mut().for_each(|coded| sift::<_, 1>(&mut coded.edges, verdicts));
        }
        self.num_rows += rows;
        refused
    }

    /// How many bytes the text ids take.
    pub fn text_bytes(&self) -> usize {
        self.spans.last().map_or(0, |span| (span.start + span.len) as usize)
    }

    #[inline]
    fn push_integer(&mut self, value: i128) {
        match self.signs.with(value) {
            Some(signs) if !self.is_text => {
                self.signs = signs;
                self.integers.push(value as u64);
            }
            _ => self.push_text(itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    /// Makes so many `edges` of the last texts: all their sources, and then all their targets.
    pub fn pair_texts(&mut self, edges: usize) {
        let ends = self.spans.split_off(self.spans.len() - 2 * edges);
        let (sources, targets) = ends.split_at(edges);
        self.spans.extend(sources.iter().zip(targets).flat_map(|(&src, &dst)| [src, dst]));
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: &[u8]) {
        if !self.is_text {
            self.turn_to_text();
        }
        let start = self.text_bytes();
        let end = start + text.len();
        if self.bytes.len() < end {
            self.bytes.resize(end + end / 4, 0);
        }
        copy_short(&mut self.bytes[start..end], text);
        self.spans.push(Span { start: start as u32, len: text.len() as u32 });
    }

    #[cold]
    fn turn_to_text(&mut self) {
        self.is_text = true;
        for word in mem::take(&mut self.integers) {
            let value = if self.signs.huge { word.into() } else { word.cast_signed().into() };
            self.push_integer(value);
        }
    }

    fn number_rows(&mut self) {
        if !mem::replace(&mut self.has_gaps, true) {
            self.rows.extend(0..self.num_rows as u32);
        }
    }

    /// Follows each edge but the self loops with its reverse, weighted by `reflect`. Returns how
    /// many edges that adds.
    pub fn mirror(&mut self, reflect: impl Fn(u64) -> u64) -> u64 {
        self.number_rows();
        let is_loop: Vec<bool> = if self.is_text {
            let text = |span: Span| span.of(&self.bytes);
            self.spans.as_chunks().0.iter().map(|&[src, dst]| text(src) == text(dst)).collect()
        } else {
            self.integers.as_chunks().0.iter().map(|[src, dst]| src == dst).collect()
        };
        mirror_column(&mut self.integers, &is_loop, |[src, dst]| [dst, src]);
        mirror_column(&mut self.spans, &is_loop, |[src, dst]| [dst, src]);
        mirror_column(&mut self.weights, &is_loop, |[weight]| [reflect(weight)]);
        mirror_column(&mut self.rows, &is_loop, |[row]| [row]);
        (self.rows.len() - is_loop.len()) as u64
    }

    /// Lends the finished batch to `consume`, and starts an empty one in the memory it leaves.
    pub fn finish<T>(
        &mut self,
        table: usize,
        declares: Option<usize>,
        consume: impl FnOnce(&mut Batch) -> T,
    ) -> T {
        let ids = if self.is_text {
            let end = self.spans.iter().rev().take(2).map(|span| span.start + span.len).max();
            self.bytes.resize(self.bytes.len().max(end.unwrap_or(0) as usize + SLACK), 0);
            Ids::Text { bytes: mem::take(&mut self.bytes), spans: mem::take(&mut self.spans) }
        } else if self.signs.huge {
            Ids::Unsigned(mem::take(&mut self.integers))
        } else {
            Ids::Signed(mem::take(&mut self.integers))
        };
        let mut batch = Batch {
            table,
            ids,
            coded: self.coded.take(),
            declares,
            relations: mem::take(&mut self.relations),
            weights: mem::take(&mut self.weights),
            num_rows: self.num_rows as u64,
            rows: mem::take(&mut self.rows),
        };
        let result = consume(&mut batch);
        match batch.ids {
            Ids::Signed(integers) | Ids::Unsigned(integers) => self.integers = integers,
            Ids::Text { bytes, spans } => (self.bytes, self.spans) = (bytes, spans),
        }
        (self.weights, self.relations, self.rows) = (batch.weights, batch.relations, batch.rows);
        self.clear();
        result
    }

    /// Drops the rows added so far.
    pub fn clear(&mut self) {
        self.integers.clear();
        self.spans.clear();
        self.weights.clear();
        self.relations.clear();
        self.rows.clear();
        (self.signs, self.num_rows, self.has_gaps) = (Signs::default(), 0, false);
    }
}

/// Keeps those of a column's last edges that `verdicts` are for. It has `N` values for each, or none.
fn sift<T: Copy, const N: usize>(column: &mut Vec<T>, verdicts: &[Verdict]) {
    let edges = column.as_chunks_mut::<N>().0;
    let Some(first) = edges.len().checked_sub(verdicts.len()) else { return };
    let mut kept = first;
    for (at, &verdict) in (first..).zip(verdicts) {
        edges[kept] = edges[at];
        kept += usize::from(verdict == Verdict::Yes);
    }
    column.truncate(kept * N);
}

/// Mirrors a column with `N` values for each edge, or with none at all.
fn mirror_column<T: Copy, const N: usize>(
    column: &mut Vec<T>,
    is_loop: &[bool],
    reverse: impl Fn([T; N]) -> [T; N],
) {
    let mut mirrored = Vec::with_capacity(2 * column.len());
    for (&edge, &is_loop) in column.as_chunks().0.iter().zip(is_loop) {
        mirrored.extend(edge);
        if !is_loop {
            mirrored.extend(reverse(edge));
        }
    }
    *column = mirrored;
}
