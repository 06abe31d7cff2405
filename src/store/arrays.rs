//! The `.npy` arrays of a part: which there are, their names, their types and their headers.

use super::{IndexType, Manifest, Options};
use crate::graph::WeightType;
use crate::job::Layout;

const _: () = assert!(cfg!(target_endian = "little"), "arrays are written as they lie in memory");

/// Which of its nodes' edges a part's arrays hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Rows are sources and columns are targets: CSR and COO.
    Out,
    /// Rows are targets and columns are sources: CSC.
    In,
}

impl Direction {
    /// Those that `layout` stores, `Out` first.
    pub fn all_of(layout: &[Layout]) -> Vec<Direction> {
        let out = layout.iter().any(|&layout| layout != Layout::Csc).then_some(Direction::Out);
        out.into_iter().chain(layout.contains(&Layout::Csc).then_some(Direction::In)).collect()
    }

    /// Turns (source, target) into (row, column), and back.
    #[inline]
    pub fn orient<T>(self, [a, b]: [T; 2]) -> [T; 2] {
        if self == Direction::Out { [a, b] } else { [b, a] }
    }
}

/// The type of an array's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dtype {
    I32,
    I64,
    F32,
    F64,
}

impl Dtype {
    pub fn bytes(self) -> u64 {
        if matches!(self, Dtype::I32 | Dtype::F32) { 4 } else { 8 }
    }
}

/// One file of every part.
#[derive(Debug, Clone, Copy)]
pub struct Array {
    pub file: &'static str,
    pub dtype: Dtype,
}

impl Array {
    /// Fixed, so that values can be written before the array's length is known.
    const HEADER_BYTES: usize = 128;

    /// Where the value at `index` is in the file.
    pub fn offset(self, index: u64) -> u64 {
        index.saturating_mul(self.dtype.bytes()).saturating_add(Self::HEADER_BYTES as u64)
    }

    /// What precedes `len` values: a header of NumPy's format 1.0.
    pub fn header(self, len: u64) -> Vec<u8> {
        let kind = if matches!(self.dtype, Dtype::F32 | Dtype::F64) { 'f' } else { 'i' };
        let fields = format!(
            "{{'descr': '<{kind}{}', 'fortran_order': False, 'shape': ({len},), }}",
            self.dtype.bytes()
        );
        let mut header = b"\x93NUMPY\x01\x00".to_vec();
        header.extend((Self::HEADER_BYTES as u16 - 10).to_le_bytes());
        header.extend(fields.bytes());
        header.resize(Self::HEADER_BYTES - 1, b' ');
        header.push(b'\n');
        header
    }
}

/// The arrays that hold the edges of one direction.
#[derive(Debug, Clone, Copy)]
pub struct Arrays {
    pub indptr: Option<Array>,
    pub rows: Option<Array>,
    pub indices: Array,
    pub weights: Option<Array>,
    pub edge_ids: Option<Array>,
}

impl Arrays {
    pub fn new(
        direction: Direction,
        options: &Options,
        index_type: IndexType,
        weight_type: Option<WeightType>,
    ) -> Arrays {
        let index = match index_type {
            IndexType::Int32 => Dtype::I32,
            IndexType::Int64 => Dtype::I64,
        };
        let weight = weight_type.map(|weight_type| match weight_type {
            WeightType::F32 => Dtype::F32,
            WeightType::F64 => Dtype::F64,
            WeightType::I64 => Dtype::I64,
        });
        let out = direction == Direction::Out;
        let array =
            |out_file, in_file, dtype| Array { file: if out { out_file } else { in_file }, dtype };
        Arrays {
            indptr: (!out || options.layout.contains(&Layout::Csr))
                .then(|| array("indptr.npy", "csc_indptr.npy", Dtype::I64)),
            rows: (out && options.layout.contains(&Layout::Coo))
                .then_some(Array { file: "rows.npy", dtype: index }),
            indices: array("indices.npy", "csc_indices.npy", index),
            weights: weight.map(|dtype| array("weights.npy", "csc_weights.npy", dtype)),
            edge_ids: options
                .edge_ids
                .then(|| array("edge_ids.npy", "csc_edge_ids.npy", Dtype::I64)),
        }
    }

    pub fn of(manifest: &Manifest, direction: Direction) -> Arrays {
        Arrays::new(direction, &manifest.options, manifest.index_type, manifest.weight_type)
    }

    /// Each array, with its length in a part of so many nodes and edges.
    pub fn with_lengths(self, nodes: u64, edges: u64) -> impl Iterator<Item = (Array, u64)> {
        let per_edge =
            [self.rows, Some(self.indices), self.weights, self.edge_ids].into_iter().flatten();
        self.indptr
            .map(|indptr| (indptr, nodes.saturating_add(1)))
            .into_iter()
            .chain(per_edge.map(move |array| (array, edges)))
    }
}
