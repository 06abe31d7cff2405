//! One worker: its peers, its device, its memory, and the record of what it has done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, State};
use super::peers::Peers;
use super::{Progress, Stage};
use crate::Result;
use crate::cluster::Fate;
use crate::device::Device;
use crate::hooks::fault_point;
use crate::job::Plan;
use crate::memory::{Budget, Scratch};
use crate::store::Staging;

/// What a process's workers share.
pub struct Context<'a> {
    pub budget: Budget,
    pub fate: Arc<Fate>,
    pub progress: &'a dyn Progress,
    /// Rank 0 alone has it.
    pub staging: Option<&'a Staging>,
    pub checkpoint: Option<Checkpoint>,
    pub rank: usize,
    pub processes: usize,
    pub peer_timeout: Duration,
    /// The most edges in a batch that the budget has room for.
    pub batch_edges: usize,
    pub device_fallback: Option<String>,
    pub started: Instant,
}

/// `P` is the plan of its task.
pub struct Worker<'a, P = Plan> {
    pub(super) context: &'a Context<'a>,
    pub(super) plan: &'a P,
    pub(super) peers: Peers<'a>,
    pub(super) device: Box<dyn Device>,
    pub(super) scratch: Scratch,
    /// Each stage that has run, with its seconds and this worker's share.
    pub(super) stages: Vec<(Stage, f64, u64)>,
    pub(super) resumed: Vec<Stage>,
}

/// Reports a stage's progress, if this is the worker that speaks for its process.
#[derive(Clone, Copy)]
pub struct Meter<'a>(Option<&'a dyn Progress>, Stage);

impl Meter<'_> {
    pub fn show(self, done: u64, total: u64) {
        if let Meter(Some(progress), stage) = self {
            progress.advance(stage, (done as f64 / total.max(1) as f64).min(1.0));
        }
    }
}

impl<'a, P> Worker<'a, P> {
    pub(super) fn new(
        context: &'a Context,
        plan: &'a P,
        peers: Peers<'a>,
        device: Box<dyn Device>,
        scratch: Scratch,
    ) -> Self {
        Worker { context, plan, peers, device, scratch, stages: Vec::new(), resumed: Vec::new() }
    }

    /// Runs and times a stage. `body` returns its result, and this worker's share of the work.
    pub(super) fn stage<T>(
        &mut self,
        stage: Stage,
        body: impl FnOnce(&mut Self) -> Result<(T, u64)>,
    ) -> Result<T> {
        let started = Instant::now();
        self.meter(stage).show(0, 1);
        fault_point(&stage.to_string(), self.peers.index)?;
        let (result, share) = body(self)?;
        self.device.release();
        self.stages.push((stage, started.elapsed().as_secs_f64(), share));
        Ok(result)
    }

    /// The state after `stage`: from the checkpoint if every worker has it, or else from `compute`.
    pub(super) fn resumable<T: State>(
        &mut self,
        stage: Stage,
        compute: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(checkpoint) = &self.context.checkpoint else { return compute(self) };
        let (index, fate) = (self.peers.index, self.peers.fate);
        if self.peers.gather(&checkpoint.holds(stage, index, fate))?.into_iter().all(|held| held) {
            self.resumed =
                Checkpoint::STAGES.into_iter().filter(|&earlier| earlier <= stage).collect();
            return checkpoint.load(stage, index, &self.scratch, fate);
        }
        let mut state = compute(self)?;
        checkpoint.save(stage, index, &mut state, fate)?;
        // The stage before is needed until every worker has saved this one.
        self.peers.gather(&())?;
        checkpoint.remove_before(stage, index);
        Ok(state)
    }

    pub(super) fn meter(&self, stage: Stage) -> Meter<'a> {
        let speaks = self.peers.index.is_multiple_of(self.peers.count / self.context.processes);
        Meter(speaks.then_some(self.context.progress), stage)
    }

    /// How many edges to hand the device at a time.
    pub(super) fn batch_edges(&self) -> usize {
        self.device.limits().batch_edges.min(self.context.batch_edges)
    }
}
