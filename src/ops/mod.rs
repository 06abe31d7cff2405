//! The operators on plain slices, as the CPU runs them. Their CUDA twins are in `gpu`.

mod buckets;

pub use buckets::Buckets;
