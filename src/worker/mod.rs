//! One worker of a task: its runtime, its device, the record of what it has done, and its part in
//! writing and committing the outputs.

mod checkpoint;
pub mod commit;
mod footprint;
mod record;
pub mod run_record;
mod seal;

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cluster::CancelToken;
use crate::device::{Cpu, Device};
use crate::formats::Room;
use crate::hooks::fault_point;
use crate::memory::Spool;
use crate::memory::{peak_resident_bytes, release_idle_code};
use crate::plan::{Export, Plan};
use crate::runtime::{Outbox, Runtime};
use crate::store::{Files, Graph, Staging};
use std::path::Path;

pub use checkpoint::{Checkpoint, State};
pub use footprint::{Footprint, INPUT_FILE_BYTES, Shape};
pub use record::{Progress, RunRecord, Stage, StageRecord, Summary};

/// What a process's workers share.
pub struct Context<'a> {
    pub cancel: Arc<CancelToken>,
    pub progress: &'a dyn Progress,
    pub output: &'a Path,
    /// The task's output and then its exports. Rank 0 alone has them.
    pub staging: &'a [Staging],
    /// What else to write of the graph that the task builds.
    pub exports: &'a [Export],
    pub files: Files,
    pub room: Room,
    pub footprint: Footprint,
    pub require_unchanged_inputs: &'a (dyn Fn() -> Result<()> + Sync),
    pub checkpoint: Option<Checkpoint>,
    pub rank: usize,
    pub processes: usize,
    pub encrypted_links: bool,
    pub peer_timeout: Duration,
    /// The most edges in a batch that the budget has room for.
    pub batch_edges: usize,
    pub device_fallback: Option<String>,
    pub started: Instant,
    /// Where the leader leaves something for the process's other workers.
    pub handover: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

/// `P` is the plan of its task.
pub struct Worker<'a, P = Plan> {
    pub context: &'a Context<'a>,
    pub plan: &'a P,
    pub runtime: Runtime<'a>,
    pub device: Box<dyn Device>,

    /// The context's, until the build that it is for has ended.
    pub checkpoint: Option<&'a Checkpoint>,
    /// Each stage that has run, in the order that they ended.
    pub stages: Vec<Lap>,
    pub resumed: Vec<Stage>,
    /// Those of the running step, if it goes in rounds.
    pub rounds: Option<u64>,
}

/// How a stage went on one worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lap {
    pub stage: Stage,
    /// Which step, if it is one.
    pub step: Option<String>,
    pub rounds: Option<u64>,
    /// Without those of any stage that ran within it.
    pub seconds: f64,
    pub share: u64,
    pub peak_memory_bytes: u64,
}

/// Reports a stage's progress, if this is the leader of its process.
#[derive(Clone, Copy)]
pub struct Meter<'a>(Option<&'a dyn Progress>, Stage);

impl Meter<'_> {
    fn show_round(self, round: u64) {
        self.0.inspect(|progress| progress.round(round));
    }

    pub fn show(self, done: u64, total: u64) {
        if let Meter(Some(progress), stage) = self {
            progress.advance(stage, (done as f64 / total.max(1) as f64).min(1.0));
        }
    }
}

impl<'a, P> Worker<'a, P> {
    pub fn new(
        context: &'a Context,
        plan: &'a P,
        runtime: Runtime<'a>,
        device: Box<dyn Device>,
    ) -> Self {
        let checkpoint = context.checkpoint.as_ref();
        Worker {
            context,
            plan,
            runtime,
            device,
            checkpoint,
            stages: Vec::new(),
            resumed: Vec::new(),
            rounds: None,
        }
    }

    /// Runs `body` as a worker of another `plan`: to read a further table, or to build a graph
    /// within a larger task.
    pub fn with_plan<Q, T>(
        &mut self,
        plan: &Q,
        body: impl FnOnce(&mut Worker<Q>) -> Result<T>,
    ) -> Result<T> {
        let device = std::mem::replace(&mut self.device, Box::new(Cpu::default()));
        let mut inner = Worker::new(self.context, plan, self.runtime.reborrow(), device);
        inner.checkpoint = self.checkpoint;
        let result = body(&mut inner);
        self.device = inner.device;
        self.stages.extend(inner.stages);
        self.resumed.extend(inner.resumed);

        result
    }

    /// Runs and times a stage. `body` returns its result, and this worker's share of the work.
    pub fn stage<T>(
        &mut self,
        stage: Stage,
        body: impl FnOnce(&mut Self) -> Result<(T, u64)>,
    ) -> Result<T> {
        let started = Instant::now();
        let earlier = self.stages.len();
        self.meter(stage).show(0, 1);
        fault_point(&stage.to_string(), self.runtime.index)?;
        if self.runtime.budget.is_small() {
            release_idle_code();
        }
        let (result, share) = body(self)?;
        self.device.release();
        let within: f64 = self.stages[earlier..].iter().map(|lap| lap.seconds).sum();
        let seconds = started.elapsed().as_secs_f64() - within;
        self.stages.push(Lap {
            stage,
            step: None,
            rounds: None,
            seconds,
            share,
            peak_memory_bytes: peak_resident_bytes(),
        });
        Ok(result)
    }

    /// The same for a stage that writes much, which goes to the disk meanwhile.
    pub fn writing_stage<T>(
        &mut self,
        stage: Stage,
        body: impl FnOnce(&mut Self) -> Result<(T, u64)>,
    ) -> Result<T> {
        let files = self.files().clone();
        self.stage(stage, |worker| files.syncing(|| body(worker)))
    }

    /// Runs and times one of a job's steps, with all the stages within it.
    pub fn step<T>(&mut self, op: &str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let earlier = self.stages.len();
        let result = self.stage(Stage::Step, |worker| {
            let sent = worker.runtime.bytes_sent();
            let result = body(worker)?;
            worker.stages.truncate(earlier);
            Ok((result, worker.runtime.bytes_sent() - sent))
        })?;
        self.stages[earlier].step = Some(op.into());
        self.stages[earlier].rounds = self.rounds.take();
        Ok(result)
    }

    /// Counts a round of the running step, and shows it.
    pub fn begin_round(&mut self) {
        let round = self.rounds.unwrap_or(0) + 1;
        self.rounds = Some(round);
        self.meter(Stage::Step).show_round(round);
    }

    /// Does the same for each round of [`Runtime::iterate`].
    pub fn iterate<T: ?Sized>(
        &mut self,
        mut round: impl FnMut(Spool<T>, &mut Outbox<T>) -> Result<()>,
    ) -> Result<()> {
        let meter = self.meter(Stage::Step);
        let rounds = self.rounds.get_or_insert(0);
        let counted = |arrived, outbox: &mut Outbox<T>| {
            *rounds += 1;
            meter.show_round(*rounds);
            round(arrived, outbox)
        };
        self.runtime.iterate(counted).map(drop)
    }

    /// Has the first worker do something to the shared files, and the others wait for that.
    pub fn on_first_worker(&mut self, act: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.runtime.index == 0 {
            act()?;
        }
        self.runtime.barrier()
    }

    /// The state after `stage`, if every worker's checkpoint has it.
    pub fn resume<T: State>(&mut self, stage: Stage) -> Result<Option<T>> {
        let Some(checkpoint) = self.checkpoint else { return Ok(None) };
        let Runtime { index, cancel, .. } = self.runtime;
        if !self.runtime.fold(checkpoint.holds(stage, index, cancel), |a, b| a && b)? {
            return Ok(None);
        }
        self.resumed = Checkpoint::STAGES.into_iter().filter(|&earlier| earlier <= stage).collect();
        checkpoint.load(stage, index, &self.runtime.scratch, cancel).map(Some)
    }

    /// Runs a [stage](Worker::stage), and saves the state after it in any checkpoint.
    pub fn saved_stage<T: State>(
        &mut self,
        stage: Stage,
        body: impl FnOnce(&mut Self) -> Result<(T, u64)>,
    ) -> Result<T> {
        let mut state = self.stage(stage, body)?;
        let Some(checkpoint) = self.checkpoint else { return Ok(state) };
        checkpoint.save(stage, self.runtime.index, &mut state, self.runtime.cancel)?;
        // The stage before is needed until every worker has saved this one.
        self.runtime.barrier()?;
        checkpoint.remove_before(stage, self.runtime.index);
        Ok(state)
    }

    /// What the leader of this worker's process `make`s, for all its workers.
    pub fn shared_in_process<T: Send + Sync + 'static>(
        &mut self,
        make: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        let context = self.context;
        let handover = || context.handover.lock().unwrap_or_else(PoisonError::into_inner);
        self.runtime.barrier()?;
        if self.runtime.is_leader() {
            let made = make()?;
            *handover() = Some(made);
        }
        self.runtime.barrier()?;
        let shared = handover().clone().and_then(|shared| shared.downcast().ok());
        self.runtime.barrier()?;
        if self.runtime.is_leader() {
            *handover() = None;
        }
        Ok(shared.expect("the leader has made it"))
    }

    /// A built graph, once its checksums hold. What is made of it gets new ones, which would hide
    /// damage.
    pub fn verified(&mut self, graph: &Graph) -> Result<Graph> {
        let Runtime { index, count, cancel, .. } = self.runtime;
        graph.verify_share(index, count, |_| true, || cancel.check())?;
        self.runtime.barrier()?;
        Ok(Graph::staged(graph.folder().into(), graph.manifest().clone()))
    }

    pub fn files(&self) -> &'a Files {
        &self.context.files
    }

    pub fn meter(&self, stage: Stage) -> Meter<'a> {
        Meter(self.runtime.is_leader().then_some(self.context.progress), stage)
    }

    /// How many edges to hand the device at a time.
    pub fn batch_edges(&self) -> usize {
        self.device.limits().batch_edges.min(self.context.batch_edges)
    }
}
