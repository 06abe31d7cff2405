//! The operators on plain slices, as the CPU runs them. Their CUDA twins are in `gpu`.

mod bits;
mod buckets;
mod coalesce;
mod counts;
mod flatten;
mod gather;
mod hash;
mod intern;
mod key_order;
mod numbers;
pub mod product;
#[cfg(target_arch = "x86_64")]
mod quicksort;
pub mod radix;
pub mod random;
mod reindex;
mod runs;
pub mod select;
mod table;
mod vectors;
mod words;

pub use bits::{bit_width, bits_for};
pub use buckets::Buckets;
pub use coalesce::Coalescer;
pub use counts::Counts;
pub use flatten::{Flattener, flat_key, group};
pub use gather::{copy_short, gather, gather_with};
pub use hash::{hash_id, hash_seeded};
pub use intern::TextTable;
pub use key_order::KeyOrder;
pub use numbers::{Numbers, UNUSED};
pub use reindex::IdTable;
pub use runs::find_runs;
pub use table::{mix, prefetch};
pub use vectors::{Vectors, with_vectors};
