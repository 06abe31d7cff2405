//! Keeps a process within its memory budget.
//!
//! A [`Budget`] is divided once, before any work. Hash tables and sort buffers get a fixed share,
//! and are emptied when it is full. Everything else that grows with the graph lives in [`Page`]s,
//! strung into [`Spool`]s: a page stays in memory while the [`Pool`] has room, and goes to a spill
//! file when it has not. No stage knows which happened, so there is one code path for both.

mod budget;
mod page;
mod paged;
mod pages;
mod records;
mod resident;
mod sorter;
mod spill;
mod spool;

pub use budget::{
    Budget, EPOCHS_IN_FLIGHT, PROCESS_BYTES, READER_BYTES, Tenants, WINDOW_BYTES, default_limit,
    least_limit, usable_share,
};
pub use page::{Filler, PAGE_BYTES, Page, Pool};
pub use paged::{Allowance, Paged};
pub use pages::Pages;
pub use records::{Record, Records};
pub use resident::{peak_resident_bytes, release_freed_memory, release_idle_code};
pub use sorter::{Sorted, Sorter};
pub use spill::Scratch;
pub use spool::{Spool, SpoolReader, SpoolWriter, Wide};
