//! Hashes node ids.

use cudarc::driver::CudaSlice;

use crate::gpu::stream::Stream;
use crate::gpu::{Result, kernels};

/// Replaces each id by the XXH64 of its 8 little-endian bytes.
pub fn hash(stream: &Stream, ids: &mut CudaSlice<u64>, seed: u64) -> Result<()> {
    // SAFETY: one thread for each id.
    unsafe { kernels::hash_u64(stream, ids.len(), seed, ids) }
}
