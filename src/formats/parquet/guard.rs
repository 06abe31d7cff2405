//! Keeps a damaged file from taking the process down through the `parquet` crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::errors::{ParquetError, Result};

/// Runs a call into the crate, some of whose decoders panic on bytes that make no sense.
pub fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    // After a panic the read fails, so nothing that the call left half done is used.
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(ParquetError::General("its data cannot be decoded".into())))
}
