//! Raw edges as a reader hands them over: a few thousand rows, in columns.

use std::sync::Arc;

/// The longest text id, in bytes of UTF-8.
pub const MAX_ID_BYTES: usize = 16 << 10;

/// Consecutive input rows. Readers refill one batch, so reading allocates nothing per row.
#[derive(Debug, Default, Clone)]
pub struct Batch {
    /// Which of the job's tables the rows are from: those of edges come first, then those of nodes.
    pub table: usize,
    /// Each edge's source, then its target; or one id for each declared node.
    pub ids: Ids,
    /// The edges, in place of `ids`, for a consumer that has asked for them so.
    pub coded: Option<Coded>,
    /// The ids form no edges, but declare nodes: of the sources' type (0) or of the targets' (1).
    pub declares: Option<usize>,
    /// Each edge's relation, if a column names them: its place among those that the share has met.
    pub relations: Vec<u16>,
    /// One word for each edge (see [`WeightType`](super::WeightType)), or none if unweighted.
    pub weights: Vec<u64>,
    /// How many data rows the batch covers, with those that were rejected or filtered out.
    pub num_rows: u64,
    /// Which of those rows each edge came from. Empty when edge `i` is row `i`, as it is unless a
    /// row was left out or stands for two edges.
    pub rows: Vec<u32>,
}

impl Batch {
    /// The number of ids, whether or not they are coded.
    pub fn num_ids(&self) -> usize {
        self.coded.as_ref().map_or(self.ids.len(), |coded| 2 * coded.edges.len())
    }
}

/// Edges as a file with dictionaries holds them. Many batches share those.
#[derive(Debug, Clone)]
pub struct Coded {
    /// That of the sources and that of the targets, of one variant. An entry may be in no edge.
    pub dictionaries: [Arc<Ids>; 2],
    /// Each edge's places in them.
    pub edges: Vec<[u32; 2]>,
}

impl Coded {
    /// The longest text in a dictionary.
    pub const MAX_TEXT_BYTES: usize = 256;
}

/// Original node ids.
#[derive(Debug, Clone)]
pub enum Ids {
    /// Signed integers, as their two's complement bits.
    Signed(Vec<u64>),
    /// Unsigned integers, which may exceed `i64::MAX`.
    Unsigned(Vec<u64>),
    /// Valid UTF-8 of 1 to [`MAX_ID_BYTES`] bytes each. `bytes` may hold anything between the
    /// spans, so a reader can hand over the block it parsed as it is.
    Text { bytes: Vec<u8>, spans: Vec<Span> },
}

impl Ids {
    /// The number of ids.
    pub fn len(&self) -> usize {
        match self {
            Ids::Signed(ids) | Ids::Unsigned(ids) => ids.len(),
            Ids::Text { spans, .. } => spans.len(),
        }
    }
}

impl Default for Ids {
    fn default() -> Self {
        Ids::Signed(Vec::new())
    }
}

/// Where one text lies in a buffer.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    /// The text itself.
    #[inline]
    pub fn of(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..][..self.len as usize]
    }
}
