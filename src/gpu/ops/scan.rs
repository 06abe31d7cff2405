//! Prefix sums, and the ranking and compaction of marked items.

use cudarc::driver::CudaSlice;

use crate::gpu::stream::Stream;
use crate::gpu::tiles::SCAN_TILE;
use crate::gpu::{Result, kernels};

/// Replaces each value by the sum of those before it, modulo 2^32, and returns the sum of all.
pub fn exclusive_scan(stream: &Stream, values: &mut CudaSlice<u32>) -> Result<u32> {
    let mut progress = stream.zeros(1 + values.len().div_ceil(SCAN_TILE))?;
    let mut total = stream.alloc(1)?;
    // SAFETY: `progress` holds the ticket counter and a status for each block.
    unsafe { kernels::scan_u32(stream, values.len(), values, &mut progress, &mut total)? };
    stream.first(&total)
}

/// One bit for each item, and the means to rank any item among the marked ones: `marks.cuh`.
pub struct Marks {
    len: usize,
    pub words: CudaSlice<u32>,
    /// How many marks come before each word.
    pub before: CudaSlice<u32>,
    /// How many there are in all.
    pub count: usize,
}

impl Marks {
    /// Has `mark` launch a kernel that marks `len` items, given their words and the words' counts.
    pub fn new(
        stream: &Stream,
        len: usize,
        mark: impl FnOnce(&mut CudaSlice<u32>, &mut CudaSlice<u32>) -> Result<()>,
    ) -> Result<Self> {
        let mut words = stream.alloc(len.div_ceil(u32::BITS as usize))?;
        let mut before = stream.alloc(words.len())?;
        mark(&mut words, &mut before)?;
        let count = exclusive_scan(stream, &mut before)? as usize;
        Ok(Marks { len, words, before, count })
    }

    /// The position of each marked item, and then the number of items.
    pub fn positions(&self, stream: &Stream) -> Result<CudaSlice<u32>> {
        let Marks { len, words, before, count } = self;
        let mut positions = stream.alloc(count + 1)?;
        // SAFETY: there is a word for every 32 items, and no rank is above `count`.
        unsafe { kernels::scan_positions(stream, *len, words, before, &mut positions)? };
        Ok(positions)
    }
}
