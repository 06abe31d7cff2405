//! Why a job failed, and the way out.

use crate::formats::InputError;
use crate::gpu::GpuError;

/// The result of anything that can fail in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. [`Error::help`] gives the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An input could not be read as edges.
    #[error(transparent)]
    Input(#[from] InputError),

    /// A GPU was unusable, or failed part-way.
    #[error(transparent)]
    Gpu(#[from] GpuError),

    /// The weights of one edge's duplicates add up to more than their type holds.
    #[error("the weights of a repeated edge add up to more than their type can hold")]
    SumOverflow,
}
