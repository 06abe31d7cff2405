//! Turns raw edge lists of any size into COO/CSR partitions.
#![allow(dead_code)]

mod device;
mod error;
mod formats;
mod gpu;
mod graph;
mod ops;

pub use error::{Error, Result};
#[cfg(fuzzing)]
#[doc(hidden)]
pub use formats::harness;
