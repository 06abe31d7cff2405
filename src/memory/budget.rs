//! Divides a process's memory limit among the things that need memory.

use sysinfo::{ProcessesToUpdate, System};

use super::PAGE_BYTES;
use crate::{Error, Result, hooks};

const MIB: usize = 1 << 20;

/// How many epochs of an exchange a sender may have under way.
pub const EPOCHS_IN_FLIGHT: usize = 3;

/// The program, its libraries and the plan.
pub const PROCESS_BYTES: usize = 16 * MIB;
/// A worker's stack, its reader's buffers and its batches.
const WORKER_BYTES: usize = 12 * MIB;
/// Of those, what a reader has for columns' pages, and for a decompressor's window.
pub const READER_BYTES: usize = 6 * MIB;
pub const WINDOW_BYTES: usize = 4 * MIB;

/// Of the process's own, what describes its graphs.
const SHAPE_BYTES: usize = 3 * MIB;

/// The least share for a worker's tables that gets through a batch of long ids.
const LEAST_WORK: usize = 6 * MIB;
/// A worker's tables count their entries in 32 bits.
const MOST_WORK: usize = 2048 * MIB;
/// Keys, weights and edge ids.
const EDGE_COLUMNS: usize = 3;

/// Who needs memory in a process.
#[derive(Debug, Default, Clone, Copy)]
pub struct Tenants {
    /// Workers in each process.
    pub workers: usize,
    pub processes: usize,
    /// What the process holds besides, such as a GPU's driver and pinned buffers.
    pub other_bytes: usize,
    /// What describes its graphs: as far as that is known, and at most.
    pub shape_bytes: usize,
    pub most_shape_bytes: usize,
    /// What would let each reader decode its columns side by side.
    pub wanted_reader_bytes: usize,
    /// What would let it take every fast path too.
    pub fastest_reader_bytes: usize,
}

/// The shares of one process's memory limit. They decide the speed, never the output.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub limit: u64,
    pub tenants: Tenants,
    /// For each worker's id table, run of records or bucket of edges: one at a time.
    pub work_bytes: usize,
    /// How many pages each worker may be filling at once.
    pub open_pages: usize,
    /// How many pages each worker sends in one epoch of an exchange.
    pub epoch_pages: usize,
    /// How many pages the process keeps in memory before it spills.
    pub resident_pages: usize,
    /// For each reader's pages of columns.
    pub reader_bytes: usize,
    /// For what describes the process's graphs.
    pub shape_bytes: usize,
}

impl Budget {
    /// Divides `limit`, or refuses it and names the least that would work.
    pub fn new(limit: u64, tenants: Tenants) -> Result<Budget> {
        let refuse = || Error::BudgetTooSmall {
            limit,
            least: Self::least(tenants),
            workers: tenants.workers,
        };
        Self::divide(limit, tenants).ok_or_else(refuse)
    }

    /// The least limit that these `tenants` can work in.
    pub fn least(tenants: Tenants) -> u64 {
        least_limit(|limit| Self::divide(limit, tenants).is_some())
    }

    /// Requires room for so many `bytes` that describe its graphs, which `what` has made grow.
    pub fn require_shape(&self, bytes: usize, what: &str) -> Result<()> {
        if bytes <= self.shape_bytes {
            return Ok(());
        }
        let tenants = Tenants { most_shape_bytes: bytes, ..self.tenants };
        let least = least_limit(|limit| {
            Self::divide(limit, tenants).is_some_and(|budget| bytes <= budget.shape_bytes)
        });
        let workers = tenants.workers;
        Err(Error::OverBudget { what: what.into(), limit: self.limit, least, workers })
    }

    /// Whether the program's own code is a share of it that matters.
    pub fn is_small(&self) -> bool {
        self.limit <= 16 * PROCESS_BYTES as u64
    }

    /// How much the process keeps in pages before it spills.
    pub fn resident_bytes(&self) -> u64 {
        (self.resident_pages * PAGE_BYTES) as u64
    }

    /// The least limit, and number of workers, at which a process's work shares add up to `bytes`.
    pub fn least_for_work(&self, bytes: usize) -> (u64, usize) {
        let workers = self.tenants.workers.max(bytes.div_ceil(MOST_WORK));
        let suffices = |limit| {
            Self::divide(limit, Tenants { workers, ..self.tenants })
                .is_some_and(|budget| workers * budget.work_bytes >= bytes)
        };
        (least_limit(suffices), workers)
    }

    fn divide(limit: u64, tenants: Tenants) -> Option<Budget> {
        let Tenants { workers, processes, other_bytes, .. } = tenants;
        // Timely keeps a 1 MiB slab and a spare for each link's receiver and each worker's sender.
        let links = (processes - 1) * (workers + 1) * 2 * MIB;
        let known_shape = tenants.shape_bytes.max(SHAPE_BYTES);
        let fixed = PROCESS_BYTES + (known_shape - SHAPE_BYTES) + links + workers * WORKER_BYTES;
        let free = usize::try_from(limit)
            .unwrap_or(usize::MAX)
            .checked_sub(fixed.checked_add(other_bytes)?)?;

        // What is merely wanted comes out of what the least shares leave.
        let least_pages =
            (5 * EDGE_COLUMNS * workers * processes).max(10 * EPOCHS_IN_FLIGHT * (processes + 1));
        let spare = free.saturating_sub(workers * (2 * LEAST_WORK).max(least_pages * PAGE_BYTES));
        let more_shape = tenants.most_shape_bytes.saturating_sub(known_shape).min(spare / 4);
        let more_to_read = tenants.wanted_reader_bytes.saturating_sub(READER_BYTES);
        let more_to_read = more_to_read.min(spare / 8 / workers);
        let share = (free - more_shape) / workers - more_to_read;

        let work_bytes = (share / 2).min(MOST_WORK);
        let open_pages = (share / 5).min(2048 * MIB) / PAGE_BYTES;
        // At worst, every worker of the cluster sends to this process while its own send too.
        let senders = workers * processes + workers;
        let epoch_bytes = (share / 10 * workers / (senders * EPOCHS_IN_FLIGHT)).min(4 * MIB);
        let queued = epoch_bytes * senders * EPOCHS_IN_FLIGHT;
        let resident = (share - work_bytes - open_pages * PAGE_BYTES) * workers - queued;
        // Fast paths take from the resident pages: a smaller table could cost more than they save.
        let reader_bytes = READER_BYTES + more_to_read;
        let for_speed = tenants.fastest_reader_bytes.saturating_sub(reader_bytes);
        let for_speed = for_speed.min(resident / 4 / workers);
        let resident = resident - for_speed * workers;

        let workable = work_bytes >= LEAST_WORK
            && open_pages >= EDGE_COLUMNS * workers * processes
            && epoch_bytes >= PAGE_BYTES;
        workable.then_some(Budget {
            limit,
            tenants,
            work_bytes,
            open_pages,
            epoch_pages: epoch_bytes / PAGE_BYTES,
            resident_pages: hooks::resident_pages().unwrap_or(resident / PAGE_BYTES),
            reader_bytes: reader_bytes + for_speed,
            shape_bytes: known_shape + more_shape,
        })
    }
}

/// The least whole number of MiB that `suffices`, given that more always does too.
pub fn least_limit(suffices: impl Fn(u64) -> bool) -> u64 {
    let mut too_few = 0;
    let mut enough = 1 << 40;
    while enough - too_few > 1 {
        let middle = (too_few + enough) / 2;
        if suffices(middle * MIB as u64) { enough = middle } else { too_few = middle }
    }
    enough * MIB as u64
}

/// Three fifths of so many `bytes`. The rest is left to the page cache, which the inputs, spills
/// and outputs pass through.
pub fn usable_share(bytes: u64) -> u64 {
    bytes / 5 * 3
}

/// That share of what the cgroup or the host allows.
pub fn default_limit() -> u64 {
    const IF_UNKNOWN: u64 = 2 << 30;
    let Ok(mut system) = System::new() else { return IF_UNKNOWN };
    system.refresh_memory();
    let cgroup = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
        system.process(pid)?.cgroup_limits()
    });
    usable_share(cgroup.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_readers_fast_paths_take_nothing_from_the_tables() {
        let plain = Tenants { workers: 2, processes: 1, ..Tenants::default() };
        let [plain, fast] = [plain, Tenants { fastest_reader_bytes: 1 << 30, ..plain }]
            .map(|tenants| Budget::new(200 << 20, tenants).unwrap());
        assert_eq!(fast.work_bytes, plain.work_bytes);
        let given = 2 * (fast.reader_bytes - plain.reader_bytes) as u64;
        let taken = plain.resident_bytes() - fast.resident_bytes();
        assert!(given > 0 && given.abs_diff(taken) < PAGE_BYTES as u64);
    }

    #[test]
    fn the_least_budget_named_is_the_least_that_works() {
        for (workers, processes) in [(1, 1), (2, 1), (64, 1), (3, 4), (32, 32)] {
            let tenants = Tenants { workers, processes, ..Tenants::default() };
            let Err(Error::BudgetTooSmall { least, .. }) = Budget::new(1, tenants) else {
                panic!("one byte was enough")
            };
            assert!(Budget::new(least - MIB as u64, tenants).is_err());
            for limit in [least, least + 1, least * 3, 1 << 50] {
                let budget = Budget::new(limit, tenants).unwrap();
                let pages = budget.resident_pages + workers * budget.open_pages;
                assert!(((pages * PAGE_BYTES + workers * budget.work_bytes) as u64) < limit);
            }
        }
    }
}
