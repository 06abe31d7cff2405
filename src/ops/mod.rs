//! The operators on plain slices, as the CPU runs them. Their CUDA twins are in `gpu`.

mod buckets;
mod coalesce;
mod counts;
mod flatten;
mod hash;
mod intern;
mod radix;
mod reindex;
mod table;

pub use buckets::Buckets;
pub use coalesce::Coalescer;
pub use counts::Counts;
pub use flatten::{Flattener, group};
pub use hash::hash_id;
pub use intern::TextTable;
pub use reindex::IdTable;
