//! Sparse operators on the CPU and on CUDA: all of DGL's COO interface, and PaddlePaddle's
//! reindexing, flattening and hashing.
//!
//! A [`Coo`] is checked once, when it is made, and its methods are the operators. Each one runs on
//! the [`Device`] that holds the matrix and leaves its result there. Arguments that are elsewhere
//! are copied there first. Results are the same on every device and for any number of threads, and
//! a bad argument is an [`Error`], never a panic.
//!
//! ```
//! use graphmill::sparse::{BinaryOp, Coo, Device, Reduce, Sampling, Tensor};
//!
//! let device = Device::cuda(0).unwrap_or(Device::CPU);
//! let follows = Coo::new([3, 3], [2, 0, 0, 2], [1, 1, 2, 1])?.to_device(&device)?;
//! let follows = follows.coalesce()?.matrix;
//! assert_eq!(follows.to_csr()?.indptr(), &[0, 2, 2, 3]);
//!
//! let one_each = follows.sample_rows([0, 2], 1, None, &Sampling::new(7))?;
//! assert_eq!(one_each.row(), &[0, 2]);
//!
//! let scores = Tensor::new([3], [1.0, 2.0, 4.0])?;
//! let received = follows.spmm(BinaryOp::CopyLhs(&scores), Reduce::Sum)?;
//! assert_eq!(received.out.values(), &[0.0, 5.0, 1.0]);
//! # Ok::<(), graphmill::sparse::Error>(())
//! ```
//!
//! Large calls on the CPU use the current [rayon](https://docs.rs/rayon) pool, which by default has
//! a thread for each core.
//!
//! | To | See |
//! |---|---|
//! | Query, reshape, slice, join, sample or multiply a matrix | [`Coo`] |
//! | Renumber a sampled subgraph | [`reindex`] |
//! | Turn coordinates into keys, and back | [`flatten`], [`unflatten`] |
//! | Hash ids into buckets | [`hash_rows`] |

mod array;
mod binary;
mod column;
mod combine;
mod coo;
mod csr;
mod device;
mod error;
mod flatten;
mod hash;
mod keys;
mod labor;
mod lookup;
mod placement;
mod product;
mod query;
mod reindex;
mod reshape;
mod sample;
mod select;
mod slice;
mod tensor;

pub use array::{Array, Element, Float, Index};
pub(crate) use column::work_alone;
pub use coo::{Coo, Parts, Sorted};
pub use csr::Csr;
pub use device::{Device, Stream};
pub use error::{Error, Result};
pub use flatten::{flatten, strides, unflatten};
pub use hash::hash_rows;
pub use labor::{Labor, LaborSample, labor_variate};
pub(crate) use product::Reducer;
pub use product::{BinaryOp, On, Reduced};
pub use query::Entries;
pub use reindex::{
    IdMap, Reindexed, expand_counts, reindex, reindex_with_buffers, relabel, unique_in_order,
};
pub use reshape::{Coalesced, Simple};
pub use sample::Sampling;
pub use select::{ALL, Weights};
pub use tensor::Tensor;

pub use crate::ops::product::Reduce;
