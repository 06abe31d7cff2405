//! Brings rows to the workers that own their keys, and answers them there.

use std::ops::Range;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::{Keyed, Outbox, Rows, Runtime};
use crate::Result;
use crate::graph::{owner, scale, starts};
use crate::memory::Spool;

/// Numbers from 0, dealt to the workers in consecutive shares.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Shares {
    starts: Vec<u64>,
    pub ours: Range<u64>,
}

impl Shares {
    #[inline]
    pub fn owner(&self, number: u64) -> usize {
        owner(&self.starts, number)
    }

    /// Those of one `worker`.
    #[inline]
    pub fn of(&self, worker: usize) -> Range<u64> {
        self.starts[worker]..self.starts[worker + 1]
    }

    pub fn total(&self) -> u64 {
        self.starts.last().copied().unwrap_or(0)
    }

    /// Ours that are in `stretch`, counted from its start.
    pub fn within(&self, stretch: Range<u64>) -> Range<u64> {
        let place = |number: u64| number.clamp(stretch.start, stretch.end) - stretch.start;
        place(self.ours.start)..place(self.ours.end)
    }
}

impl<'a> Runtime<'a> {
    /// Shares of these `sizes`, one for each worker.
    pub fn shares(&self, sizes: impl IntoIterator<Item = u64>) -> Shares {
        let starts = starts(sizes);
        Shares { ours: starts[self.index]..starts[self.index + 1], starts }
    }

    /// Even shares of `total` things.
    pub fn even_shares(&self, total: u64) -> Shares {
        let start = |worker: usize| scale(total, worker as u64, self.count as u64);
        self.shares((0..self.count).map(|worker| start(worker + 1) - start(worker)))
    }

    /// Numbers every worker's things in the order of the workers. This one has `count`.
    pub fn enumerate(&mut self, count: u64) -> Result<Shares> {
        self.gather(&count).map(|sizes| self.shares(sizes))
    }

    /// Sends each of the `rows` to the owner of its key. Returns those that came here, sorted.
    pub fn send_to_owners<T: Pod>(
        &mut self,
        rows: Spool<T>,
        owners: &Shares,
    ) -> Result<Rows<'a, T>> {
        let arrived = self.route(|outbox| rows.for_each(|row| outbox.post(owners, row)))?;
        Ok(self.sort(arrived))
    }

    /// Has each of the `questions` answered from the first row of `table` with its key, if there is
    /// one. Both are this worker's, in order. Returns the answers that came here.
    pub fn join<Q: Keyed + ?Sized, R: Keyed + ?Sized, A: ?Sized>(
        &mut self,
        mut questions: Rows<Q>,
        mut table: Rows<R>,
        mut answer: impl FnMut(&Q, Option<&R>, &mut Outbox<A>) -> Result<()>,
    ) -> Result<Spool<A>> {
        self.route(|outbox| {
            while let Some(question) = questions.next()? {
                answer(question, table.seek(question.key())?, outbox)?;
            }
            Ok(())
        })
    }
}

impl<T: Pod> Outbox<'_, T> {
    /// Sends a row to the owner of its key.
    #[inline]
    pub fn post(&mut self, owners: &Shares, row: T) -> Result<()> {
        self.push(owners.owner(row.key()), row)
    }
}
