//! Sorts a bucket's edges, merges the duplicates and builds its rows.
//!
//! The sort is stable, so duplicates merge in input order. It moves only the keys and their
//! positions; the other columns are gathered once, afterwards. Memory peaks below 48 bytes an edge.

use cudarc::driver::CudaSlice;

use super::gather::{gather, identity};
use super::segments::Segments;
use super::sort::{sort, sort_pairs, varying_bits};
use crate::gpu::stream::Stream;
use crate::gpu::{Result, kernels};
use crate::graph::Merge;

/// [`Edges`](crate::graph::Edges), on the device. The columns have one length.
pub struct Columns {
    pub keys: CudaSlice<u64>,
    pub weights: Option<CudaSlice<u64>>,
    pub edge_ids: Option<CudaSlice<u64>>,
}

/// The rows that have edges, and which edges each one has.
pub struct Rows {
    pub rows: CudaSlice<u64>,
    pub edges: Segments,
}

/// Sorts and merges `edges`, replaces their keys by their columns, and returns their rows.
pub fn coalesce(
    stream: &Stream,
    edges: &mut Columns,
    col_bits: u32,
    merge: Merge,
) -> crate::Result<Rows> {
    sort_columns(stream, edges)?;
    if merge != Merge::Keep {
        merge_duplicates(stream, edges, merge)?;
    }
    Ok(split_keys(stream, &mut edges.keys, col_bits)?)
}

fn sort_columns(stream: &Stream, edges: &mut Columns) -> Result<()> {
    let Columns { keys, weights, edge_ids } = edges;
    let bits = varying_bits(stream, keys)?;
    if weights.is_none() && edge_ids.is_none() {
        return sort(stream, keys, bits);
    }
    let mut order = identity(stream, keys.len())?;
    sort_pairs(stream, keys, &mut order, bits)?;
    for column in weights.iter_mut().chain(edge_ids) {
        assert_eq!(column.len(), order.len());
        // SAFETY: `order` is a permutation of the column's positions.
        *column = unsafe { gather(stream, column, &order, order.len())? };
    }
    Ok(())
}

fn merge_duplicates(stream: &Stream, edges: &mut Columns, merge: Merge) -> crate::Result<()> {
    let Columns { keys, weights, edge_ids } = edges;
    let duplicates = Segments::of(stream, keys, u64::MAX)?;
    for column in edge_ids.iter_mut().chain([keys]) {
        *column = duplicates.firsts(stream, column)?;
    }
    *weights = match weights {
        Some(weights) => Some(duplicates.reduce(stream, weights, merge)?),
        None if merge == Merge::Count => Some(duplicates.lengths(stream)?),
        None => None,
    };
    Ok(())
}

fn split_keys(stream: &Stream, keys: &mut CudaSlice<u64>, col_bits: u32) -> Result<Rows> {
    let edges = Segments::of(stream, keys, u64::MAX << col_bits)?;
    let mut rows = stream.alloc(edges.count())?;
    // SAFETY: every row starts at one of the keys.
    unsafe {
        kernels::csr_rows(stream, rows.len(), edges.bounds(), keys, col_bits, &mut rows)?;
        kernels::csr_cols(stream, keys.len(), col_bits, keys)?;
    }
    Ok(Rows { rows, edges })
}
