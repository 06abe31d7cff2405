//! The operators on plain slices, as the CPU runs them. Their CUDA twins are in `gpu`.

mod bits;
mod buckets;
mod coalesce;
mod counts;
mod flatten;
mod hash;
mod intern;
mod numbers;
pub mod product;
pub mod radix;
pub mod random;
mod reindex;
pub mod select;
mod table;
mod vectors;

pub use bits::{bit_width, bits_for};
pub use buckets::Buckets;
pub use coalesce::{Coalescer, find_runs};
pub use counts::Counts;
pub use flatten::{Flattener, flat_key, group};
pub use hash::{hash_id, hash_seeded};
pub use intern::TextTable;
pub use numbers::{Numbers, UNUSED};
pub use reindex::IdTable;
pub use table::{mix, prefetch};
pub use vectors::with_vectors;
