//! Takes a job from its plan to its commit, as one process of however many run it.

mod aside;
mod buffers;
mod identity;
mod index;
mod outputs;
pub mod prepared;
pub mod resources;
pub mod task;
mod update;

use crate::formats::Frame;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::prepared::{Prepared, make_scratch, require_unchanged};
use self::task::{Planned, Task};
use crate::cluster::{self, CancelToken, LocalRanks, Meeting, Monitor, Placement, Seat, Secret};
use crate::cluster::{Environment, Machine};
use crate::error::{ClusterError, InputError};
use crate::formats::Pipes;
use crate::formats::Room;
use crate::job::Job;
use crate::plan::{Config, Export};
use crate::runtime::Process;
use crate::steps::Program;
use crate::store::{self, Files, Graph, Staging};
use crate::worker::{Checkpoint, Context, Progress, Summary};
use crate::{Error, Result};

pub use aside::copy_pipes;
pub use prepared::spill_folder;
pub use resources::Resources;

const DEFAULT_PEER_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs jobs as [`run`](crate::run) does, with more control.
#[derive(Clone)]
pub struct Runner {
    pub(crate) environment: &'static dyn Environment,
    pub(crate) progress: Arc<dyn Progress>,
    pub(crate) interrupt: Arc<AtomicBool>,
    /// What starts a further process, before its arguments.
    pub(crate) program: Vec<OsString>,
    /// The tables in memory that a job's paths may name.
    pub(crate) frames: Vec<Arc<Frame>>,
    /// What the process holds besides the engine, if that is to count against the budget.
    pub(crate) host_bytes: usize,
}

/// What rank 0 asks of the ranks that it starts.
#[derive(Serialize, Deserialize)]
struct Errand {
    task: Task,
    config: Config,
    seat: Seat,
    pipes: Pipes,
}

/// One process's attempt at a task.
struct Attempt<'a> {
    task: &'a Task,
    config: &'a Config,
    /// Rank 0 alone has any.
    staging: &'a [Staging],
    cancel: Arc<CancelToken>,
    started: Instant,
}

impl Runner {
    /// A runner for use inside another program. Unlike [`Runner::new`], it reads no scheduler's
    /// variables and no secret from the environment, and leaves the panic hook alone.
    pub fn embedded() -> Runner {
        Runner {
            environment: &(),
            progress: Arc::new(()),
            interrupt: Arc::default(),
            program: vec!["graphmill".into()],
            frames: Vec::new(),
            host_bytes: 0,
        }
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
        Runner { program: vec![program.into().into()], ..self }
    }

    /// Builds the graph that `job` describes, and writes its exports: all of them, or none. In a
    /// cluster, every rank makes this call.
    pub fn run(&self, job: &Job, config: &Config) -> Result<Summary> {
        config.admit_clients();
        let job = job.expanded()?;
        job.check()?;
        self.perform(&Task::Build(Box::new(job)), config)
    }

    /// Writes the graph in the folder `graph` in another format: whole, or not at all. In a
    /// cluster, every rank makes this call.
    pub fn export(&self, graph: impl AsRef<Path>, export: &Export, config: &Config) -> Result<()> {
        let graph = graph.as_ref();
        let task = Task::Export { graph: graph.into(), export: export.clone() };
        let (placement, seat) = self.place(config)?;
        if export.to.is_folder() {
            return self.perform(&task, config).map(drop);
        } else if placement.rank() > 0 {
            return Ok(());
        }
        let staging = task.begin(config, seat)?;
        let graph = Graph::open(graph)?.interrupt_on(&self.interrupt);
        let room = seat.memory / 4;
        graph.export_file(export, &staging[0], &spill_folder(config, &export.path)?, room)?;
        self.cancel().check()?;
        Staging::commit(&staging)
    }

    /// Writes the file at `path`, whole or not at all. `write` gets an error once it is interrupted.
    pub(crate) fn write_file(
        &self,
        path: &Path,
        overwrite: bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let cancel = self.cancel();
        store::write_whole(path, overwrite, || cancel.check(), write)
    }

    /// This process's place among the job's, and its share of the machine.
    pub(crate) fn place(&self, config: &Config) -> Result<(Placement, Seat)> {
        config.admit_clients();
        let placement = Placement::new(config, self.environment)?;
        let seat = placement.seat(config, self.environment, Machine::this());
        Ok((placement, Seat { host_bytes: self.host_bytes, ..seat }))
    }

    pub(crate) fn cancel(&self) -> Arc<CancelToken> {
        CancelToken::new(Arc::clone(&self.interrupt))
    }

    fn perform(&self, task: &Task, config: &Config) -> Result<Summary> {
        let started = Instant::now();
        let timeout = peer_timeout(config)?;
        let (placement, seat) = self.place(config)?;
        if !self.frames.is_empty() && (seat.processes > 1 || config.checkpoint.is_some()) {
            return Err(Error::invalid(
                "a table in memory is for one process, and no checkpoint",
                "use `workers` alone, or save it as Parquet",
            ));
        }
        let Placement::Member { rank, hosts } = placement else {
            return self.perform_here(task, config, seat, &task.begin(config, seat)?);
        };
        if !task.pipes().is_empty() {
            return Err(Error::invalid(
                "ranks on several hosts cannot share standard input or a pipe",
                "save it to a file that they all see",
            ));
        }
        let secret = Secret::find(config.secret_file.as_deref(), self.environment)?;
        let meeting = Meeting::listen(rank, hosts, secret, timeout)?;
        let cancel = self.cancel();
        let begun = if rank == 0 { task.begin(config, seat) } else { Ok(Vec::new()) };
        let (staging, prepared) = match begun {
            Ok(staging) => (
                staging,
                Prepared::new(
                    task,
                    config,
                    &Pipes { frames: self.frames.clone(), ..Pipes::default() },
                    seat,
                    &cancel,
                ),
            ),
            Err(error) => (Vec::new(), Err(error)),
        };
        self.take_part(
            Attempt { task, config, staging: &staging, cancel, started },
            prepared,
            Some(meeting),
        )
    }

    /// Performs a task whose `staging` has begun, with all its processes on this machine.
    pub(crate) fn perform_here(
        &self,
        task: &Task,
        config: &Config,
        seat: Seat,
        staging: &[Staging],
    ) -> Result<Summary> {
        let started = Instant::now();
        let cancel = self.cancel();
        let temp = spill_folder(config, task.outputs()?[0].path)?;
        let pipes =
            copy_pipes(task.pipes(), |name| staging[0].temporary_file(name, &temp), &cancel)?;
        let pipes = Pipes { frames: self.frames.clone(), ..pipes };
        let prepared = Prepared::new(task, config, &pipes, seat, &cancel)?;
        let errand = Errand { task: task.clone(), config: config.clone(), seat, pipes };
        let cluster = (seat.processes > 1).then(|| {
            LocalRanks::start(&self.program, seat.processes, peer_timeout(config)?, &errand)
        });
        let (_children, meeting) = cluster.transpose()?.unzip();
        self.take_part(Attempt { task, config, staging, cancel, started }, Ok(prepared), meeting)
    }

    /// Works as a rank that [`Runner::run`] started, and that reports its failures to rank 0.
    pub(crate) fn run_for_parent(&self) -> Result<bool> {
        let (meeting, Errand { task, config, seat, pipes }) = cluster::join_parent()?;
        config.admit_clients();
        let seat = Seat { index_on_host: meeting.rank, host_bytes: self.host_bytes, ..seat };
        let cancel = self.cancel();
        let prepared = Prepared::new(&task, &config, &pipes, seat, &cancel);
        let attempt =
            Attempt { task: &task, config: &config, staging: &[], cancel, started: Instant::now() };
        Ok(self.take_part(attempt, prepared, Some(meeting)).is_ok())
    }

    /// Meets the other ranks, if only to tell them why this one cannot start, and runs the job.
    fn take_part(
        &self,
        Attempt { task, config, staging, cancel, started }: Attempt,
        prepared: Result<Prepared>,
        meeting: Option<Meeting>,
    ) -> Result<Summary> {
        let (rank, peer_timeout) =
            meeting.as_ref().map_or((0, Duration::MAX), |meeting| (meeting.rank, meeting.timeout));
        let prepared = prepared.and_then(|it| Ok((open_checkpoint(&it, config)?, it)));
        let identity = prepared
            .as_ref()
            .map(|(_, prepared)| prepared.identity.clone())
            .map_err(|error| ClusterError::from_rank(rank, error));
        let connections = meeting
            .map_or(Ok(Vec::new()), |meeting| meeting.connect(identity, config.encrypt, &cancel));
        let (checkpoint, Prepared { planned, resources, scratch, stamps, .. }) = prepared?;
        let connections: Arc<[_]> = connections?.into();
        let _monitor = (!connections.is_empty())
            .then(|| Monitor::start(rank, &connections, peer_timeout, &cancel));

        if rank == 0 {
            let binding = self.environment.binding_warning();
            binding
                .iter()
                .chain(&planned.warnings())
                .for_each(|warning| self.progress.warn(warning));
        }
        let Resources { devices, budget, batch_edges, device_fallback, uploads, .. } = resources;
        let mut files = Files::new(&scratch[0], planned.block_bytes());
        if let Some((part_bytes, room)) = uploads {
            files = files.uploading(part_bytes, room);
        }
        let require_unchanged_inputs = || require_unchanged(&planned, &stamps);
        let readers_cancel = Arc::clone(&cancel);
        let context = Context {
            cancel,
            progress: &*self.progress,
            output: task.outputs()?[0].path,
            staging,
            exports: task.exports(),
            files,
            room: Room::new(budget.reader_bytes, scratch[0].folder().into())
                .checked_by(move || readers_cancel.check()),
            footprint: task.footprint(&planned),
            require_unchanged_inputs: &require_unchanged_inputs,
            checkpoint,
            rank,
            processes: connections.len() + 1,
            encrypted_links: connections.iter().any(|it| it.data.is_encrypted()),
            peer_timeout,
            batch_edges,
            device_fallback,
            started,
            handover: Default::default(),
        };
        let equipment = devices.into_iter().zip(scratch).collect();
        let process =
            Process { rank, connections: &connections, cancel: &context.cancel, budget: &budget };
        let summary = process
            .run(equipment, |runtime, device| planned.execute(&context, runtime, device))
            .map_err(|error| match error {
                Error::Interrupted => error,
                // Whatever an input that has changed seems to have wrong, that is the cause.
                _ => match require_unchanged_inputs() {
                    Err(changed @ Error::Input(InputError::Changed { .. })) => changed,
                    _ => error,
                },
            })?;
        context.checkpoint.iter().for_each(Checkpoint::clear);
        Ok(summary)
    }
}

/// Makes all of a run's checks of `job` that write nothing, and gives what it would run.
pub fn rehearse(
    job: &Job,
    config: &Config,
    seat: Seat,
    pipes: &Pipes,
) -> Result<(Program, Resources)> {
    peer_timeout(config)?;

    let task = Task::Build(Box::new(job.clone()));
    task.check(config, seat)?;
    let planned = Planned::Job(Box::new(job.plan(resources::intake(pipes, seat))?));
    task.require_inputs_kept(&planned)?;
    let resources = task.claim(&planned, config, seat)?;
    make_scratch(&task, config, &resources)?;
    let Planned::Job(program) = planned else { unreachable!("it was made so") };
    Ok((*program, resources))
}

fn open_checkpoint(prepared: &Prepared, config: &Config) -> Result<Option<Checkpoint>> {
    let Prepared { planned, identity, resources, .. } = prepared;
    let open = |(folder, plan)| {
        Checkpoint::new(folder, identity::fingerprint(identity, plan, resources.planned_work_bytes))
    };
    config.checkpoint.as_deref().zip(planned.as_build()).map(open).transpose()
}

pub fn peer_timeout(config: &Config) -> Result<Duration> {
    let timeout = config.peer_timeout.unwrap_or(DEFAULT_PEER_TIMEOUT);
    let allowed = Duration::from_millis(100)..=Duration::from_secs(86_400);
    if allowed.contains(&timeout) {
        Ok(timeout)
    } else {
        Err(Error::invalid("the peer timeout is out of range", "choose from 100ms to 24h"))
    }
}
