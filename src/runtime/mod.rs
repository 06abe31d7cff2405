//! What workers do together: exchange, sort, join, fold and iterate. No other layer knows timely.
//!
//! The runtime is bulk-synchronous. A job is one dataflow, and each operation here is one
//! *superstep* of it: every worker makes the same calls in the same order, and a call returns when
//! all that any worker sent in it has arrived. Three things hold for all of them:
//!
//! - **Order.** What arrives is in the order of its senders, and each sender's in the order sent.
//!   Sorts of rows are stable, and folds go by the workers' order. So no result depends on timing.
//! - **Memory.** All that grows is in spools, which spill, and senders are paced.
//! - **Failure.** Every wait ends with an error once any worker of any process has failed.

mod channel;
mod exchange;
mod gather;
mod join;
mod key_range;
mod labels;
mod link;
mod rows;
mod shuffle;
mod sort;
mod start;
#[cfg(test)]
mod tests;
mod views;

use self::channel::Channel;
use crate::Result;
use crate::cluster::CancelToken;
use crate::memory::{Budget, Scratch, SpoolWriter};

pub use exchange::Outbox;
pub use gather::Gathering;
pub use join::Shares;
pub use key_range::KeyRange;
pub use labels::Labels;
pub use rows::{Keyed, Rows, WideRow};
pub use shuffle::Unsorted;
pub use start::{Process, time_supersteps};
pub use views::{Count, Fact, Views};

/// One worker's way to all the others.
pub struct Runtime<'a> {
    channel: &'a mut Channel,
    /// This worker, among those of all processes.
    pub index: usize,
    pub count: usize,
    pub cancel: &'a CancelToken,
    pub budget: &'a Budget,
    pub scratch: Scratch,
}

impl Runtime<'_> {
    /// Itself, for a while.
    pub fn reborrow(&mut self) -> Runtime<'_> {
        Runtime { channel: self.channel, scratch: self.scratch.clone(), ..*self }
    }

    /// How many workers each process has.
    pub fn local_workers(&self) -> usize {
        self.budget.tenants.workers
    }

    /// Whether this is the first worker of its process.
    pub fn is_leader(&self) -> bool {
        self.index.is_multiple_of(self.local_workers())
    }

    /// Starts a spool.
    pub fn writer<T: ?Sized>(&self) -> SpoolWriter<T> {
        SpoolWriter::new(&self.scratch)
    }

    /// How much this worker has sent to others in exchanges.
    pub fn bytes_sent(&self) -> u64 {
        self.channel.page_bytes_sent
    }

    /// Passes on what is under way, for a worker that is busy with something else.
    pub fn step(&mut self) -> Result<()> {
        self.cancel.check().map(|()| self.channel.step())
    }

    /// As [`Runtime::step`], but sleeps a while if there is nothing to do.
    pub fn wait(&mut self) -> Result<()> {
        self.cancel.check().map(|()| self.channel.wait())
    }
}
