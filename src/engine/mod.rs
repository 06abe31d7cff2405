//! Takes a job from its plan to its commit, as one process of however many run it.

mod follow;
mod identity;
mod resources;
mod stdin;
mod task;
mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use follow::Follow;
pub use resources::{Resources, usable_cores};
use serde::{Deserialize, Serialize};
pub use stdin::copy_stdin;
use task::{Planned, Task};
pub use update::{compact, update};

use crate::cluster::{self, ClusterError, Fate, LocalRanks, Meeting, Monitor, Secret};
use crate::dataflow::{Checkpoint, Context, Crew, Progress, Summary};
use crate::job::{Config, DeviceChoice, Export, Job, Placement, Seat};
use crate::memory::{Pool, Scratch};
use crate::store::{self, Contents, Graph, Staging};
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
struct Errand {
    task: Task,
    config: Config,
    stdin: Option<PathBuf>,
}

/// All that a process can set up before it meets the others.
struct Prepared {
    planned: Planned,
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

    /// Builds the graph that `job` describes, and then writes its exports. In a cluster, every rank
    /// makes this call.
    pub fn run(&self, job: &Job, config: &Config) -> Result<Summary> {
        let job = job.expanded()?;
        let output = job.check()?;
        if Placement::from_environment(config)?.rank() == 0 {
            job.exports.iter().try_for_each(|export| require_free(export, output))?;
        }
        let summary = self.perform(&Task::Build(Box::new(job.clone())), config)?;
        // Rank 0 writes files alone, so those come last, when nobody waits for it.
        let (folders, files): (Vec<_>, Vec<_>) =
            job.exports.iter().partition(|export| export.to.is_folder());
        folders
            .into_iter()
            .chain(files)
            .try_for_each(|export| self.export(output, export, config))?;
        Ok(summary)
    }

    /// Writes the graph in the folder `graph` in another format: whole, or not at all. In a
    /// cluster, every rank makes this call.
    pub fn export(&self, graph: impl AsRef<Path>, export: &Export, config: &Config) -> Result<()> {
        let graph = graph.as_ref();
        if Placement::from_environment(config)?.rank() == 0 {
            require_free(export, graph)?;
            if !export.to.is_folder() {
                return Graph::open(graph)?.export_file(export);
            }
        } else if !export.to.is_folder() {
            return Ok(());
        }
        self.perform(&Task::Export { graph: graph.into(), export: export.clone() }, config)
            .map(drop)
    }

    fn perform(&self, task: &Task, config: &Config) -> Result<Summary> {
        let (started, fate) = (Instant::now(), Fate::new(Arc::clone(&self.interrupt)));
        let (timeout, placement) = (peer_timeout(config)?, Placement::from_environment(config)?);
        match &placement {
            Placement::Local { .. } => {
                self.perform_here(task, config, placement.seat(), &task.begin()?)
            }
            Placement::Member { .. } if task.reads_stdin() => Err(Error::invalid(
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
                let (staging, prepared) = match (*rank == 0).then(|| task.begin()).transpose() {
                    Ok(staging) => (staging, prepare(task, config, None, placement.seat())),
                    Err(error) => (None, Err(error)),
                };
                self.take_part(prepared, staging.as_ref(), Some(meeting), fate, started)
            }
        }
    }

    /// Performs a task whose `staging` has begun, with all its processes on this machine.
    fn perform_here(
        &self,
        task: &Task,
        config: &Config,
        seat: Seat,
        staging: &Staging,
    ) -> Result<Summary> {
        let (started, fate) = (Instant::now(), Fate::new(Arc::clone(&self.interrupt)));
        let stdin = task.reads_stdin().then(|| staging.temporary_file("stdin"));
        stdin.as_deref().map_or(Ok(()), |copy| copy_stdin(copy, &fate))?;
        let prepared = prepare(task, config, stdin.as_deref(), seat)?;
        let errand = Errand { task: task.clone(), config: config.clone(), stdin };
        let cluster = (seat.processes > 1).then(|| {
            LocalRanks::start(&self.program, seat.processes, peer_timeout(config)?, &errand)
        });
        let (_children, meeting) = cluster.transpose()?.unzip();
        self.take_part(Ok(prepared), Some(staging), meeting, fate, started)
    }

    /// Works as a rank that [`Runner::run`] started, and that reports its failures to rank 0.
    pub(crate) fn run_for_parent(&self) -> Result<bool> {
        let (meeting, Errand { task, config, stdin }) = cluster::join_parent()?;
        let seat = Seat {
            processes: meeting.hosts.len(),
            on_host: meeting.hosts.len(),
            index_on_host: meeting.rank,
        };
        let prepared = prepare(&task, &config, stdin.as_deref(), seat);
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
        let Prepared { planned, resources, scratch, checkpoint, .. } = prepared?;
        let connections: Arc<[_]> = connections?.into();
        let _monitor = (!connections.is_empty())
            .then(|| Monitor::start(rank, &connections, peer_timeout, &fate));

        if rank == 0 {
            planned.warnings().iter().for_each(|warning| self.progress.warn(warning));
        }
        let Resources { devices, budget, batch_edges, device_fallback } = resources;
        let (progress, processes) = (&*self.progress, connections.len() + 1);
        let context = Context {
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
            handover: Default::default(),
        };
        let equipment = devices.into_iter().zip(scratch).collect();
        let summary =
            planned.execute(Crew { context: &context, connections: &connections, equipment })?;
        context.checkpoint.iter().for_each(Checkpoint::clear);
        Ok(summary)
    }
}

fn prepare(task: &Task, config: &Config, stdin: Option<&Path>, seat: Seat) -> Result<Prepared> {
    let (planned, mut identity) =
        task.plan(stdin, seat.processes > 1 || config.checkpoint.is_some())?;
    let resources = match planned.device_rows() {
        Some(rows) => Resources::claim(config, seat, rows)?,
        None => Resources::claim(
            &Config { device: Some(DeviceChoice::Cpu), ..config.clone() },
            seat,
            0,
        )?,
    };
    let (pool, spill_folder) =
        (Pool::new(resources.budget.resident_pages), spill_folder(config, task.output()?)?);
    let scratch = resources
        .devices
        .iter()
        .map(|_| Scratch::new(Arc::clone(&pool), &spill_folder))
        .collect::<Result<_>>()?;
    identity.extend(identity::of_place(config, seat.processes, resources.devices.len()));
    let checkpoint = config.checkpoint.as_deref().zip(planned.as_build()).map(|(folder, plan)| {
        Checkpoint::new(folder, identity::fingerprint(&identity, plan, &resources.budget)?)
    });
    Ok(Prepared { checkpoint: checkpoint.transpose()?, planned, resources, scratch, identity })
}

/// Checks that an export of `graph` may be written, so that a long build is not in vain.
fn require_free(export: &Export, graph: &Path) -> Result<()> {
    let [path, graph] =
        [&export.path, graph].map(|path| std::path::absolute(path).unwrap_or_default());
    if path.starts_with(&graph) || graph.starts_with(&path) {
        let problem = format!(
            "{} and the graph's own folder would be one inside the other",
            export.path.display()
        );
        Err(Error::invalid(problem, "put the export beside the graph"))
    } else if let Some(option) = export.stray_option() {
        Err(Error::invalid(
            format!("`{option}` does not apply to this format of export"),
            "leave it out",
        ))
    } else if export.to.is_folder() {
        Contents::Export.require_replaceable(&export.path, export.overwrite)
    } else {
        store::check_place(&export.path, export.overwrite)
    }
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
