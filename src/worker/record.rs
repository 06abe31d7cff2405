//! What a run tells of itself: progress while it goes, and `run.json` at its end.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::store::Manifest;

/// A stage of a job. They compare in the order listed here, which is not always that of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// Parse the input and intern its ids. A worker's share is in rows.
    Read,
    /// Order the distinct ids and number them. A share is in nodes.
    Number,
    /// Find parts with few edges between them, in the middle of numbering. A share is in arcs.
    Partition,
    /// Translate the edges and send them to their buckets. A share is in edges sent.
    Exchange,
    /// Sort and coalesce each bucket. A share is in edges sorted.
    Sort,
    /// Finish the writing that ran beside the sort. A share is in bytes.
    Write,
    /// Read the features, and write each row at its node or edge. A share is in bytes.
    Features,
    /// Complete the files and wait for the disk. A share is in bytes.
    Commit,
    /// Run one of the job's steps, before the commit. A share is in bytes sent.
    Step,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Hears how a job is going. It is called from the workers' threads.
pub trait Progress: Send + Sync {
    /// This process's first worker has done this `fraction` of its share of a stage.
    fn advance(&self, _stage: Stage, _fraction: f64) {}

    /// A step that goes in rounds has begun this one, from 1.
    fn round(&self, _round: u64) {}

    /// Something in the input is ambiguous, and was read in the way that the message says.
    fn warn(&self, _message: &str) {}
}

/// Hears nothing.
impl Progress for () {}

/// What a finished job wrote, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The graph's manifest. Only rank 0 has the files' checksums.
    pub manifest: Manifest,
    /// How the job ran.
    pub run: RunRecord,
    /// It was an update whose key the graph held already, and so did nothing.
    pub is_repeat: bool,
}

/// How one run went: the contents of `run.json`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RunRecord {
    /// The release of graphmill.
    pub version: String,
    /// The time from the start until the manifest was written.
    pub seconds: f64,
    /// The number of processes.
    pub processes: usize,
    /// Whether they spoke over encrypted links.
    pub encrypted_links: bool,
    /// The number of workers in each process.
    pub workers: usize,
    /// The devices used, in words.
    pub device: String,
    /// Why no GPU was used, if one was allowed.
    pub device_fallback: Option<String>,
    /// Which of the input's columns were used, in words.
    pub columns: String,
    /// What was ambiguous in the input.
    pub warnings: Vec<String>,
    /// The stages that ran.
    pub stages: Vec<StageRecord>,
    /// The stages that were taken from a checkpoint.
    pub resumed_stages: Vec<Stage>,
    /// Rank 0's memory budget.
    pub memory_limit_bytes: u64,
    /// The most memory that any process had resident, or 0 where the system does not say.
    pub peak_memory_bytes: u64,
    /// The most that any process held in pages, which spill when there is no room for more.
    pub peak_page_bytes: u64,
    /// All that was written to spill files.
    pub spilled_bytes: u64,
    /// The most that the spill files held, added over the workers.
    pub peak_spill_bytes: u64,
    /// Columns and records sent from one worker to another.
    pub exchanged_bytes: u64,
    /// How many GPU kernels of each family ran.
    pub kernel_launches: BTreeMap<String, u64>,
}

/// How one stage went.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct StageRecord {
    /// Which stage.
    pub name: Stage,
    /// The `op` of a step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// How many rounds a step took, if it goes in rounds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<u64>,
    /// The slowest worker's time.
    pub seconds: f64,
    /// How much of it each worker did, in the stage's unit.
    pub shares: Vec<u64>,
    /// The most memory that any process had had resident by its end.
    pub peak_memory_bytes: u64,
}
