//! The share of the budget that goes to reading and writing buckets.

use super::resources::{Demand, Resources};
use super::task::{Planned, Task};
use crate::cluster::Seat;
use crate::plan::Config;
use crate::storage::{
    LEAST_CACHE_BYTES, LEAST_PART_BYTES, MAX_PARTS, MOST_CACHE_BYTES, WRITER_BYTES, is_url,
    set_cache_bytes,
};
use crate::{Error, Result};

/// The clients' code, their threads and their connections.
const CLIENT_BYTES: usize = 20 << 20;
const MOST_PART_BYTES: u64 = 4 << 30;
const LEAST_PARTS_UNDER_WAY: usize = 2;
/// A budget above this gives a part of the excess, so that more requests are under way.
const AMPLE_BYTES: u64 = 128 << 20;
const MOST_EXTRA_BYTES: u64 = 2 * (MOST_CACHE_BYTES - LEAST_CACHE_BYTES) as u64;

pub struct Buffers {
    /// The size of an upload's parts, which all ranks must agree on; or 0 if nothing is uploaded.
    part_bytes: u64,
    /// Whether each worker saves checkpoints to one.
    saves: bool,
}

impl Buffers {
    /// Those of a `task` that uses a bucket.
    pub fn of(task: &Task, planned: &Planned, config: &Config) -> Result<Option<Buffers>> {
        let uploads = task.outputs()?.iter().any(|output| is_url(output.path));
        let saves = config.checkpoint.as_deref().is_some_and(is_url);
        let graphs = planned.graphs();
        let reads = planned.files().any(|it| is_url(&it.path))
            || graphs.iter().any(|it| is_url(it.folder()));
        // Parts are cut before a file's size is known, so they allow for the largest that is likely.
        let stored =
            graphs.iter().flat_map(|it| it.manifest().all_files()).map(|(_, file)| file.bytes);
        let bytes =
            planned.files().map(|file| file.size).chain(stored).fold(0, u64::saturating_add);
        let largest =
            bytes.saturating_mul(8).max(planned.device_rows().unwrap_or(0).saturating_mul(16));
        let fitting = (largest / MAX_PARTS).clamp(LEAST_PART_BYTES, MOST_PART_BYTES);
        let part_bytes = config.upload_part.unwrap_or(fitting);
        if !(LEAST_PART_BYTES..=MOST_PART_BYTES).contains(&part_bytes) {
            let problem = "the size of an upload's parts is out of range";
            return Err(Error::invalid(problem, "choose an `--upload-part` from 5MiB to 4GiB"));
        }
        Ok((uploads || saves || reads).then_some(Buffers {
            part_bytes: if uploads {
                part_bytes.next_multiple_of(planned.block_bytes())
            } else {
                0
            },
            saves,
        }))
    }

    /// Claims a process's other resources from what these leave.
    pub fn claim(&self, config: &Config, seat: Seat, demand: &Demand) -> Result<Resources> {
        let claim_with = |extra: usize| {
            let uploads = LEAST_PARTS_UNDER_WAY * self.part_bytes as usize + extra / 2;
            let cache = LEAST_CACHE_BYTES + extra / 2;
            let writers =
                usize::from(self.saves) * config.workers.unwrap_or(seat.cores) * WRITER_BYTES;
            let host_bytes = seat.host_bytes + CLIENT_BYTES + uploads + cache + writers;
            let resources = Resources::claim(config, Seat { host_bytes, ..seat }, demand)?;
            set_cache_bytes(cache, resources.devices.len());
            let uploads = (self.part_bytes > 0).then_some((self.part_bytes, uploads));
            Ok(Resources { uploads, ..resources })
        };
        let extra = (seat.memory.saturating_sub(AMPLE_BYTES) / 4).min(MOST_EXTRA_BYTES);
        claim_with(extra as usize)
            .or_else(|error| if extra > 0 { claim_with(0) } else { Err(error) })
    }
}
