//! Takes a job from its plan to its commit, as one process of however many run it.

mod identity;
mod resources;
mod stdin;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use resources::{Resources, usable_cores};
use serde::{Deserialize, Serialize};
pub use stdin::copy_stdin;

use crate::cluster::{self, ClusterError, Fate, LocalRanks, Meeting, Monitor, Secret};
use crate::dataflow::{self, Checkpoint, Context, Progress, Summary};
use crate::job::{Config, Job, Placement, Plan, Seat};
use crate::memory::{Pool, Scratch};
use crate::store::{self, Staging};
use crate::{Error, Result};

const DEFAULT_PEER_TIMEOUT: Duration = Duration::from_secs(30);

/// Builds the graph that `job` describes. The output is whole, or as it was before.
pub fn run(job: &Job, config: &Config) -> Result<Summary> {
    Runner::new().run(job, config)
}

/// Runs jobs as [`run`] does, with more control.
pub struct Runner {
    progress: Arc<dyn Progress>,
    interrupt: Arc<AtomicBool>,
    program: PathBuf,
}

/// What rank 0 asks of the ranks that it starts.
#[derive(Serialize, Deserialize)]
struct Task {
    job: Job,
    config: Config,
    stdin: Option<PathBuf>,
}

/// All that a process can set up before it meets the others.
struct Prepared {
    plan: Plan,
    resources: Resources,
    scratch: Vec<Scratch>,
    checkpoint: Option<Checkpoint>,
    identity: identity::Aspects,
}

impl Default for Runner {
    fn default() -> Self {
        Runner { progress: Arc::new(()), interrupt: Arc::default(), program: "graphmill".into() }
    }
}

impl Runner {
    /// A runner that reports nothing and cannot be interrupted.
    pub fn new() -> Runner {
        Runner::default()
    }

    /// Tells `progress` how jobs are going.
    pub fn progress(self, progress: Arc<dyn Progress>) -> Runner {
        Runner { progress, ..self }
    }

    /// Ends a job with [`Error::Interrupted`] soon after `flag` is set, as by a signal handler.
    pub fn interrupt_on(self, flag: Arc<AtomicBool>) -> Runner {
        Runner { interrupt: flag, ..self }
    }

    /// Starts further [`Config::processes`] from this program, and not from `graphmill` on `PATH`.
    pub fn program(self, program: impl Into<PathBuf>) -> Runner {
        Runner { program: program.into(), ..self }
    }

    /// Builds the graph that `job` describes. In a cluster, every rank makes this call.
    pub fn run(&self, job: &Job, config: &Config) -> Result<Summary> {
        let (started, fate) = (Instant::now(), Fate::new(Arc::clone(&self.interrupt)));
        let job = &job.expanded()?;
        let (output, timeout) = (job.check()?, peer_timeout(config)?);
        let placement = Placement::from_environment(config)?;
        let begin = || Staging::begin(output, job.output.overwrite, job.output.parts);
        match &placement {
            Placement::Local { processes } => {
                let staging = begin()?;
                let stdin = job.reads_stdin().then(|| staging.temporary_file("stdin"));
                stdin.as_deref().map_or(Ok(()), |copy| copy_stdin(copy, &fate))?;
                let prepared = prepare(job, config, stdin.as_deref(), placement.seat())?;
                let task = Task { job: job.clone(), config: config.clone(), stdin };
                let cluster = (*processes > 1)
                    .then(|| LocalRanks::start(&self.program, *processes, timeout, &task));
                let (_children, meeting) = cluster.transpose()?.unzip();
                self.take_part(Ok(prepared), Some(&staging), meeting, fate, started)
            }
            Placement::Member { .. } if job.reads_stdin() => Err(Error::invalid(
                "ranks on several hosts cannot share standard input",
                "save it to a file that they all see",
            )),
            Placement::Member { rank, hosts } => {
                let meeting = Meeting::listen(
                    *rank,
                    hosts.clone(),
                    Secret::find(config.secret_file.as_deref())?,
                    timeout,
                )?;
                let (staging, prepared) = match (*rank == 0).then(begin).transpose() {
                    Ok(staging) => (staging, prepare(job, config, None, placement.seat())),
                    Err(error) => (None, Err(error)),
                };
                self.take_part(prepared, staging.as_ref(), Some(meeting), fate, started)
            }
        }
    }

    /// Works as a rank that [`Runner::run`] started, and that reports its failures to rank 0.
    pub(crate) fn run_for_parent(&self) -> Result<bool> {
        let (meeting, Task { job, config, stdin }) = cluster::join_parent()?;
        let seat = Seat {
            processes: meeting.hosts.len(),
            on_host: meeting.hosts.len(),
            index_on_host: meeting.rank,
        };
        let prepared = prepare(&job, &config, stdin.as_deref(), seat);
        Ok(self
            .take_part(
                prepared,
                None,
                Some(meeting),
                Fate::new(Arc::clone(&self.interrupt)),
                Instant::now(),
            )
            .is_ok())
    }

    /// Meets the other ranks, if only to tell them why this one cannot start, and runs the job.
    fn take_part(
        &self,
        prepared: Result<Prepared>,
        staging: Option<&Staging>,
        meeting: Option<Meeting>,
        fate: Arc<Fate>,
        started: Instant,
    ) -> Result<Summary> {
        let (rank, peer_timeout) =
            meeting.as_ref().map_or((0, Duration::MAX), |meeting| (meeting.rank, meeting.timeout));
        let identity = prepared
            .as_ref()
            .map(|prepared| prepared.identity.clone())
            .map_err(|error| ClusterError::from_rank(rank, error));
        let connections =
            meeting.map_or(Ok(Vec::new()), |meeting| meeting.connect(identity, &fate));
        let Prepared { plan, resources, scratch, checkpoint, .. } = prepared?;
        let connections: Arc<[_]> = connections?.into();
        let _monitor = (!connections.is_empty())
            .then(|| Monitor::start(rank, &connections, peer_timeout, &fate));

        if rank == 0 {
            plan.sources.warnings().iter().for_each(|warning| self.progress.warn(warning));
        }
        let Resources { devices, budget, batch_edges, device_fallback } = resources;
        let (progress, processes) = (&*self.progress, connections.len() + 1);
        let context = Context {
            plan: &plan,
            budget,
            fate,
            progress,
            staging,
            checkpoint,
            rank,
            processes,
            peer_timeout,
            batch_edges,
            device_fallback,
            started,
        };
        let summary = dataflow::execute(
            &context,
            &connections,
            devices.into_iter().zip(scratch).collect(),
            dataflow::build,
        )?;
        context.checkpoint.iter().for_each(Checkpoint::clear);
        Ok(summary)
    }
}

fn prepare(job: &Job, config: &Config, stdin: Option<&Path>, seat: Seat) -> Result<Prepared> {
    let plan = Plan::new(job, stdin)?;
    let resources = Resources::claim(config, seat, plan.sources.estimated_rows())?;
    let (pool, spill_folder) =
        (Pool::new(resources.budget.resident_pages), spill_folder(config, &plan.output)?);
    let scratch = resources
        .devices
        .iter()
        .map(|_| Scratch::new(Arc::clone(&pool), &spill_folder))
        .collect::<Result<_>>()?;
    let needs_identity = seat.processes > 1 || config.checkpoint.is_some();
    let identity = if needs_identity {
        identity::aspects(job, config, &plan, seat.processes, resources.devices.len())?
    } else {
        identity::Aspects::new()
    };
    let checkpoint = |folder| {
        Checkpoint::new(folder, identity::fingerprint(&identity, &plan, &resources.budget)?)
    };
    let checkpoint = config.checkpoint.as_deref().map(checkpoint).transpose()?;
    Ok(Prepared { plan, resources, scratch, checkpoint, identity })
}

/// Beside the output by default: that disk has room for a graph, and `/tmp` is often memory.
pub fn spill_folder(config: &Config, output: &Path) -> Result<PathBuf> {
    match &config.temp_dir {
        Some(folder) => Ok(folder.clone()),
        // Rank 0 may not have made the output's parents yet.
        None => Ok(store::beside(output)?
            .0
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(output)
            .into()),
    }
}

fn peer_timeout(config: &Config) -> Result<Duration> {
    let (timeout, allowed) = (
        config.peer_timeout.unwrap_or(DEFAULT_PEER_TIMEOUT),
        Duration::from_millis(100)..=Duration::from_secs(86_400),
    );
    if allowed.contains(&timeout) {
        Ok(timeout)
    } else {
        Err(Error::invalid("the peer timeout is out of range", "choose from 100ms to 24h"))
    }
}
