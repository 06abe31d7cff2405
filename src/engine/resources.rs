//! Decides a process's workers, their devices and their memory.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use crate::cluster::Seat;
use crate::device::{Cards, Cpu, Device};
use crate::formats::Pipes;
use crate::formats::{Appetite, Measure};
use crate::memory::{
    Budget, PROCESS_BYTES, READER_BYTES, Tenants, WINDOW_BYTES, least_limit, peak_resident_bytes,
};
use crate::plan::{Config, DeviceChoice, Intake};
use crate::store::MANIFEST_FILE;
use crate::worker::{Footprint, INPUT_FILE_BYTES};
use crate::{Error, Result, gpu, hooks};

const MAX_WORKERS: usize = 1024;

/// What a driver takes of the host's memory varies, so a limit that is advised allows for more.
const DRIVER_SPARE_BYTES: usize = 4 << 20;

/// Pinning is slow, and beyond this it saves a process few calls.
const MAX_PINNED_BYTES: usize = 256 << 20;

/// Enough for each pinned buffer to hold all of a small input, and for a step's transfers.
const PINNED_BYTES_PER_ROW: usize = 128;
const MIN_PINNED_BYTES: usize = 4 << 20;

/// What a worker's own share of the budget has room for in a batch.
const CPU_BATCH_EDGES: usize = 32 << 10;

/// The host memory for each edge of a GPU's batch: as text, parsed, and on its way to a bucket.
const BATCH_BYTES_PER_EDGE: usize = 256;

pub struct Resources {
    /// One for each worker.
    pub devices: Vec<Box<dyn Device>>,
    pub budget: Budget,
    pub batch_edges: usize,
    /// The budget's `work_bytes` for these workers, before measured memory was taken from it.
    pub planned_work_bytes: usize,
    pub device_fallback: Option<String>,
    /// If it writes to a bucket: the size of a part, and how many bytes may be under way.
    pub uploads: Option<(u64, usize)>,
}

/// What a task asks of a process.
pub struct Demand<'a> {
    /// About how many edges it gives its devices, if it has any use for a GPU.
    pub device_rows: Option<u64>,
    pub footprint: Footprint,
    /// What it holds of the manifest of a graph that it replaces.
    pub replaced_bytes: usize,
    pub reads_objects: bool,
    pub appetite: &'a dyn Fn(Measure) -> Result<Appetite>,
}

/// Until its workers start, a process has all of its budget to plan in.
pub fn intake(pipes: &Pipes, seat: Seat) -> Intake<'_> {
    Intake { pipes, room: (seat.memory as usize).saturating_sub(PROCESS_BYTES) }
}

/// What it takes to read the manifest of a `graph`, and an earlier one beside it.
pub fn bytes_to_open(graph: &Path) -> usize {
    4 * crate::storage::size(&graph.join(MANIFEST_FILE)).unwrap_or(0) as usize
}

/// Refuses a task that could not even be planned in the budget: for the manifests of its `graphs`,
/// and for so many input `files`, each of which is opened twice if the task `has_features`. All that
/// is known of those is their size, so it asks for plenty.
pub fn require_room_to_plan(
    graphs: &[PathBuf],
    files: usize,
    has_features: bool,
    config: &Config,
    seat: Seat,
) -> Result<()> {
    let manifests: usize = graphs.iter().map(|graph| bytes_to_open(graph)).sum();
    let inputs = (1 + usize::from(has_features)) * files * INPUT_FILE_BYTES;
    let limit = seat.memory;
    let bare = Tenants { workers: 1, processes: 1, ..Tenants::default() };
    // A limit that is too small for anything gets its own message.
    if (PROCESS_BYTES + manifests + inputs) as u64 <= limit.max(Budget::least(bare)) {
        return Ok(());
    }
    let workers = config.workers.unwrap_or(1).clamp(1, MAX_WORKERS);
    let shape_bytes = inputs + 2 * (1 + workers) * manifests;
    let least = Budget::least(Tenants { workers, processes: seat.processes, shape_bytes, ..bare });
    let what = match inputs > manifests {
        true => format!("{files} input files"),
        false => format!("the manifest of {}", graphs[0].display()),
    };
    Err(Error::OverBudget { what, limit, least, workers })
}

impl Resources {
    /// Opens the devices for a task, or refuses it with the memory that it needs.
    pub fn claim(config: &Config, seat: Seat, demand: &Demand) -> Result<Resources> {
        let limit = seat.memory;
        let cores = seat.cores.min(MAX_WORKERS);
        let choose_workers = |appetite| {
            let fit = |&workers: &usize| {
                Budget::new(limit, demand.tenants(workers, seat, appetite)).is_ok()
            };
            config.workers.unwrap_or_else(|| (1..=cores).rfind(fit).unwrap_or(1))
        };
        let most_workers = choose_workers(Appetite::default());
        if !(1..=MAX_WORKERS).contains(&most_workers) {
            return Err(Error::invalid(
                format!("a process cannot have {most_workers} workers"),
                format!("choose from 1 to {MAX_WORKERS}"),
            ));
        }
        // A look at every page's header is worth its time only if the bound would be felt. In a bucket
        // it costs a download.
        let felt_share = if demand.reads_objects { 2 } else { 16 };
        let spare = limit.saturating_sub(Budget::least(demand.tenants(
            most_workers,
            seat,
            Appetite::default(),
        )));
        let mut appetite = (demand.appetite)(Measure::Bound)?;
        if appetite.largest > READER_BYTES.max(spare as usize / felt_share) {
            appetite = (demand.appetite)(Measure::Exact)?;
        }
        let workers = choose_workers(appetite);
        let tenants = demand.tenants(workers, seat, appetite);
        let budget =
            Budget::new(limit, tenants).map_err(|error| demand.explain(error, tenants, seat));

        let choice =
            demand.device_rows.map_or(DeviceChoice::Cpu, |_| config.device.unwrap_or_default());
        let claim_gpus = || {
            let fewest = config.workers.unwrap_or(1);
            Self::claim_gpus(seat, demand, appetite, fewest..=workers)
        };
        // No timing from a real card says yet from how many rows a GPU gains.
        let gains = hooks::min_gpu_rows().is_some_and(|least| demand.device_rows >= Some(least));
        let device_fallback = match choice {
            DeviceChoice::Cpu => None,
            DeviceChoice::Cuda => return claim_gpus(),
            DeviceChoice::Auto if !gains && gpu::driver_is_installed() => {
                Some("no GPU is known to be faster yet; `--device cuda` tries one".into())
            }
            DeviceChoice::Auto => match claim_gpus() {
                Ok(resources) => return Ok(resources),
                Err(why) => Some(why.to_string()),
            },
        };
        let budget = budget?;
        Ok(Resources {
            devices: (0..workers).map(|_| Box::new(Cpu::default()) as _).collect(),
            budget,
            batch_edges: CPU_BATCH_EDGES,
            planned_work_bytes: budget.work_bytes,
            device_fallback,
            uploads: None,
        })
    }

    /// Takes the most of these `workers` that the budget has room for beside the driver.
    fn claim_gpus(
        seat: Seat,
        demand: &Demand,
        appetite: Appetite,
        workers: RangeInclusive<usize>,
    ) -> Result<Resources> {
        let limit = seat.memory;
        let (&fewest, &most) = (workers.start(), workers.end());
        // A sixteenth of the budget for large batches, and at most as much for pinned buffers.
        let rows = demand.device_rows.unwrap_or(0) as usize;
        let useful = rows.saturating_mul(PINNED_BYTES_PER_ROW).max(most * MIN_PINNED_BYTES);
        let pinned_bytes = |limit: u64| (limit as usize / 16).min(useful).min(MAX_PINNED_BYTES);
        let batch_bytes =
            |limit: u64, workers: usize| (limit as usize / 16 / workers).min(256 << 20);
        let budget = |limit: u64, workers: usize, driver_bytes: usize| {
            let mut tenants = demand.tenants(workers, seat, appetite);
            tenants.other_bytes +=
                driver_bytes + pinned_bytes(limit) + workers * batch_bytes(limit, workers);
            Budget::new(limit, tenants)
        };

        let before = peak_resident_bytes();
        let grown = || (peak_resident_bytes() - before) as usize;
        // A further card needs a worker, and as much of the host's memory as each before it took.
        let wants = |cards: usize| {
            cards <= most && budget(limit, cards.max(fewest), grown() / (cards - 1) * cards).is_ok()
        };
        let cards = Cards::open(seat.index_on_host * most, seat.on_host, wants)?;
        let driver_bytes = grown();
        let fits = |&workers: &usize| budget(limit, workers, driver_bytes).is_ok();
        let Some(workers) = workers.clone().rfind(fits) else {
            let next_time = driver_bytes + driver_bytes / 8 + DRIVER_SPARE_BYTES;
            let least = least_limit(|limit| budget(limit, fewest, next_time).is_ok());
            let what = "a job on a GPU, with its driver and buffers".into();
            return Err(Error::OverBudget { what, limit, least, workers: fewest });
        };

        let devices = cards.seat(workers, pinned_bytes(limit) / workers)?;
        let seated = devices.iter().filter(|device| device.is_gpu()).count();
        let too_few = format!("the GPUs have free memory for {seated} of {workers} workers");
        Ok(Resources {
            devices,
            budget: budget(limit, workers, driver_bytes)?,
            batch_edges: CPU_BATCH_EDGES.max(batch_bytes(limit, workers) / BATCH_BYTES_PER_EDGE),
            planned_work_bytes: budget(limit, workers, 0)?.work_bytes,
            device_fallback: (seated < workers).then_some(too_few),
            uploads: None,
        })
    }
}

impl Demand<'_> {
    fn tenants(&self, workers: usize, seat: Seat, appetite: Appetite) -> Tenants {
        let processes = seat.processes;
        let largest = if appetite.largest > READER_BYTES { appetite.largest } else { 0 };
        let shape = |footprint: &Footprint| {
            footprint.bytes(workers, workers * processes).max(self.replaced_bytes)
        };
        Tenants {
            workers,
            processes,
            other_bytes: seat.host_bytes
                + largest
                + workers * appetite.each.saturating_sub(WINDOW_BYTES),
            shape_bytes: shape(&self.footprint),
            most_shape_bytes: shape(&self.footprint.at_most()),
            wanted_reader_bytes: appetite.wanted,
            fastest_reader_bytes: appetite.with_codes,
        }
    }

    /// Says what has made a budget too small, if that is more than the workers themselves.
    fn explain(&self, error: Error, tenants: Tenants, seat: Seat) -> Error {
        let Error::BudgetTooSmall { limit, least, workers } = error else { return error };
        let bare = Tenants {
            workers,
            processes: tenants.processes,
            other_bytes: seat.host_bytes,
            ..Tenants::default()
        };
        let what = if least == Budget::least(bare) {
            return error;
        } else if tenants.other_bytes > tenants.shape_bytes + seat.host_bytes {
            format!(
                "an input that is decompressed {} at a time",
                ByteSize((tenants.other_bytes - seat.host_bytes) as u64)
            )
        } else {
            self.footprint.in_words()
        };
        Error::OverBudget { what, limit, least, workers }
    }
}
