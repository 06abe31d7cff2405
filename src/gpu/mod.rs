//! The CUDA device.

use crate::device::Device;

/// Why a GPU is unusable, or how it failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The NVIDIA driver is not installed.
    #[error("no NVIDIA driver was found (libcuda.so)")]
    NoDriver,
}

impl GpuError {
    /// The way out.
    pub fn help(&self) -> Option<String> {
        None
    }
}

/// Opens a device for each of a process's `workers`, taking the local GPUs round-robin from the
/// one numbered `first` (modulo their count). About `sharers` workers on this host, in all its
/// processes, split the GPUs' memory. Each device pins at most `pinned_bytes` of host memory.
pub fn open(
    _workers: usize,
    _first: usize,
    _sharers: usize,
    _pinned_bytes: usize,
) -> Result<Vec<Box<dyn Device>>, GpuError> {
    Err(GpuError::NoDriver)
}

/// One line on each usable local GPU, for `doctor`.
pub fn describe() -> Result<Vec<String>, GpuError> {
    Err(GpuError::NoDriver)
}
