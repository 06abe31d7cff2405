//! Gathers what every worker measured into the record of the run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Lap, RunRecord, StageRecord, Worker};
use crate::Result;
use crate::memory::peak_resident_bytes;

/// What a worker adds to `run.json`.
#[derive(Serialize, Deserialize)]
struct WorkerRecord {
    device: String,
    stages: Vec<Lap>,
    peak_memory_bytes: u64,
    peak_page_bytes: u64,
    spilled_bytes: u64,
    peak_spill_bytes: u64,
    bytes_sent: u64,
    kernel_launches: BTreeMap<String, u64>,
}

/// `columns` and `warnings` are of the input.
pub fn gather<P>(
    worker: &mut Worker<P>,
    columns: String,
    warnings: Vec<String>,
) -> Result<RunRecord> {
    let all = worker.runtime.gather(&WorkerRecord {
        device: worker.device.name(),
        stages: worker.stages.clone(),
        peak_memory_bytes: peak_resident_bytes(),
        peak_page_bytes: worker.runtime.scratch.pool().peak_bytes(),
        spilled_bytes: worker.runtime.scratch.bytes_spilled(),
        peak_spill_bytes: worker.runtime.scratch.peak_bytes(),
        bytes_sent: worker.runtime.bytes_sent(),
        kernel_launches: worker.device.kernel_launches(),
    })?;
    let stage = |at: usize| StageRecord {
        name: worker.stages[at].stage,
        step: worker.stages[at].step.clone(),
        rounds: worker.stages[at].rounds,
        seconds: all.iter().map(|worker| worker.stages[at].seconds).fold(0.0, f64::max),
        shares: all.iter().map(|worker| worker.stages[at].share).collect(),
        peak_memory_bytes: all
            .iter()
            .map(|worker| worker.stages[at].peak_memory_bytes)
            .max()
            .unwrap_or(0),
    };
    let mut devices: Vec<_> = all.iter().map(|worker| worker.device.as_str()).collect();
    devices.sort_unstable();
    devices.dedup();
    let mut kernel_launches = BTreeMap::new();
    for (family, launches) in all.iter().flat_map(|worker| &worker.kernel_launches) {
        *kernel_launches.entry(family.clone()).or_insert(0) += launches;
    }
    let context = worker.context;
    Ok(RunRecord {
        version: env!("CARGO_PKG_VERSION").into(),
        seconds: context.started.elapsed().as_secs_f64(),
        processes: context.processes,
        encrypted_links: context.encrypted_links,
        workers: all.len() / context.processes,
        device: devices.join(", "),
        device_fallback: context.device_fallback.clone(),
        columns,
        warnings,
        stages: (0..worker.stages.len()).map(stage).collect(),
        resumed_stages: worker.resumed.clone(),
        memory_limit_bytes: worker.runtime.budget.limit,
        peak_memory_bytes: all.iter().map(|worker| worker.peak_memory_bytes).max().unwrap_or(0),
        peak_page_bytes: all.iter().map(|worker| worker.peak_page_bytes).max().unwrap_or(0),
        spilled_bytes: all.iter().map(|worker| worker.spilled_bytes).sum(),
        peak_spill_bytes: all.iter().map(|worker| worker.peak_spill_bytes).sum(),
        exchanged_bytes: all.iter().map(|worker| worker.bytes_sent).sum(),
        kernel_launches,
    })
}
