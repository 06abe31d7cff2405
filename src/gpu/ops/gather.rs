//! Reorders and selects the items of a column.

use cudarc::driver::CudaSlice;

use crate::gpu::stream::Stream;
use crate::gpu::{Result, kernels};

/// The numbers `0..len`.
pub fn identity(stream: &Stream, len: usize) -> Result<CudaSlice<u32>> {
    let mut index = stream.alloc(len)?;
    // SAFETY: one thread for each item.
    unsafe { kernels::gather_identity(stream, len, &mut index)? };
    Ok(index)
}

/// `column[index[i]]` for each `i` in `0..len`.
///
/// # Safety
/// Those entries of `index` must be below the length of `column`.
pub unsafe fn gather(
    stream: &Stream,
    column: &CudaSlice<u64>,
    index: &CudaSlice<u32>,
    len: usize,
) -> Result<CudaSlice<u64>> {
    assert!(len <= index.len());
    let mut gathered = stream.alloc(len)?;
    // SAFETY: `index` and `gathered` have `len` items, and the caller promises the rest.
    unsafe { kernels::gather_u64(stream, len, index, column, &mut gathered)? };
    Ok(gathered)
}
