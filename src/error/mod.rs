//! Why a job failed, and the way out.

mod cluster;
mod gpu;
mod input;
mod problem;
mod secrets;

use std::io;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

pub use self::cluster::ClusterError;
pub use self::gpu::{GpuError, driver_cause};
pub use self::input::InputError;
pub use self::problem::{ColumnProblem, Expected, RowProblem, count, describe, excerpt};
pub(crate) use self::secrets::without_secrets;
use crate::graph::Overflow;

/// The result of anything that can fail in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. [`Error::help`] gives the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message shows what its fields hold")]
pub enum Error {
    /// The job or its config asks for something impossible.
    #[error("{problem}")]
    #[non_exhaustive]
    Invalid { problem: String, help: String },

    /// A job or config file has a mistake in it.
    #[error("{}:{line}: {problem}\n{line:>5} | {text}", path.display())]
    #[non_exhaustive]
    JobFile { path: PathBuf, line: usize, text: String, problem: String, nearest: Option<String> },

    /// A step does not suit the graph that it would get. `place` shows its line in the job file.
    #[error("{step}: {problem}{place}")]
    #[non_exhaustive]
    BadStep { step: String, problem: String, place: String, help: String },

    /// A `where` does not suit its table or its graph. `place` shows its line in the job file.
    #[error("where {condition:?}: {problem}{place}")]
    #[non_exhaustive]
    BadCondition { condition: String, problem: String, place: String, help: String },
    /// A step found the graph or its own table to be unfit.
    #[error("{step}: {problem}")]
    #[non_exhaustive]
    StepFailed { step: String, problem: String, help: String },

    /// An input could not be read as edges.
    #[error(transparent)]
    Input(#[from] InputError),

    /// The weights of one edge's duplicates add up to more than their type holds.
    #[error("the weights of a repeated edge add up to more than their type can hold")]
    SumOverflow,

    /// A table of nodes does not match the graph.
    #[error("{table} {problem} {id:?}")]
    #[non_exhaustive]
    TableMismatch { table: String, problem: &'static str, id: String, help: &'static str },

    /// A GPU was unusable, or failed part-way.
    #[error(transparent)]
    Gpu(#[from] GpuError),

    /// The memory budget is too small to work in.
    #[error("a memory budget of {} is too small for {workers} worker(s): the least is {} MiB", ByteSize(*limit), least >> 20)]
    #[non_exhaustive]
    BudgetTooSmall { limit: u64, least: u64, workers: usize },

    /// The memory budget has no room for what the locality rule holds of each node.
    #[error("a memory budget of {} is too small to partition {nodes} nodes by locality: the least is {} MiB, with {workers} worker(s)", ByteSize(*limit), least >> 20)]
    #[non_exhaustive]
    TooManyNodes { nodes: u64, limit: u64, least: u64, workers: usize },

    /// The memory budget has no room for something that cannot spill.
    #[error("a memory budget of {} is too small for {what}: the least is {} MiB, with {workers} worker(s)", ByteSize(*limit), least >> 20)]
    #[non_exhaustive]
    OverBudget { what: String, limit: u64, least: u64, workers: usize },

    /// The system refused memory that the budget allowed.
    #[error("the system refused more memory: {0}")]
    OutOfMemory(io::Error),

    /// A spill file could not be made, written or read.
    #[error("cannot spill to {}: {source}", folder.display())]
    #[non_exhaustive]
    Spill { folder: PathBuf, source: io::Error },

    /// Any other file could not be used.
    #[error("cannot {action} {}: {source}", path.display())]
    #[non_exhaustive]
    Io { action: &'static str, path: PathBuf, source: io::Error },

    /// The output's place is taken by an earlier output.
    #[error("{} already exists", path.display())]
    #[non_exhaustive]
    OutputExists { path: PathBuf },

    /// The output's place holds something that no job wrote.
    #[error("{} is in the way: it is not part of a graphmill output", path.display())]
    #[non_exhaustive]
    OutputOccupied { path: PathBuf },

    /// Another job is writing the same output.
    #[error("another job is writing {}", path.display())]
    #[non_exhaustive]
    OutputBusy { path: PathBuf },

    /// Another job has committed to the same output in a bucket, since this one began.
    #[error("another job changed {} first, so this one could not commit", path.display())]
    #[non_exhaustive]
    LostRace { path: PathBuf },

    /// The output's file system lacks something that a whole output depends on.
    #[error("the file system of {} cannot {need}: {source}", path.display())]
    #[non_exhaustive]
    UnfitFileSystem { path: PathBuf, need: &'static str, source: io::Error },

    /// A folder holds no stored graph.
    #[error("{} is not a graphmill output: it has no manifest.json of ours", path.display())]
    #[non_exhaustive]
    NotAGraph { path: PathBuf },

    /// A stored graph was written by a later release.
    #[error("{} has format version {version}, which is newer than this program", path.display())]
    #[non_exhaustive]
    NewerFormat { path: PathBuf, version: u64 },

    /// A stored graph is not as it was written.
    #[error("{} is damaged: {problem}", path.display())]
    #[non_exhaustive]
    Damaged { path: PathBuf, problem: String },

    /// The cluster could not form, or one of its other ranks failed.
    #[error(transparent)]
    Cluster(#[from] ClusterError),

    /// The job was told to stop.
    #[error("the job was interrupted")]
    Interrupted,

    /// A thread panicked, which is a bug in this crate.
    #[error("internal error: {message}")]
    #[non_exhaustive]
    Bug { message: String },
}

impl Error {
    /// That of a computed value which a feature's type cannot hold.
    pub(crate) fn misfit(feature: &str, dtype: crate::graph::Dtype) -> Error {
        let problem = format!("a value of the feature {feature:?} does not fit {dtype}");
        Error::invalid(problem, "build the graph with a wider `dtype` for it")
    }

    /// What the user can do about it.
    pub fn help(&self) -> Option<String> {
        let help = match self {
            Error::Input(error) => return error.help(),
            Error::Gpu(error) => return error.help(),
            Error::Cluster(error) => return error.help(),
            Error::JobFile { nearest, .. } => {
                return nearest.as_ref().map(|word| format!("did you mean `{word}`?"));
            }
            Error::BudgetTooSmall { least, workers, .. } => {
                let otherwise = if *workers > 1 { ", or use fewer workers" } else { "" };
                return Some(format!("pass `--memory {}MiB` or more{otherwise}", least >> 20));
            }
            Error::OverBudget { least, workers, .. } => {
                return Some(format!("pass `--memory {}MiB --workers {workers}`", least >> 20));
            }
            Error::TooManyNodes { least, workers, .. } => {
                return Some(format!(
                    "pass `--memory {}MiB --workers {workers}`, or choose another `--partition`",
                    least >> 20
                ));
            }
            Error::Invalid { help, .. }
            | Error::BadStep { help, .. }
            | Error::BadCondition { help, .. }
            | Error::StepFailed { help, .. } => help,
            Error::SumOverflow => "pass `--weight-type f64`, or choose another `--duplicates` rule",
            Error::TableMismatch { help, .. } => help,
            Error::OutOfMemory(_) => "pass a smaller `--memory`",
            Error::Spill { .. } => {
                "pass `--temp-dir` with a folder that has room, or a larger `--memory`"
            }
            Error::Io { source, .. } if source.kind() == io::ErrorKind::StorageFull => {
                "free some space on that disk, or choose another"
            }
            Error::OutputExists { .. } => "pass `--overwrite` to replace it",
            Error::OutputOccupied { .. } => "move it away, or choose another output folder",
            Error::OutputBusy { .. } => "wait for it to end, or stop it",
            Error::LostRace { .. } => "run it again",
            Error::UnfitFileSystem { .. } => {
                "write to a local disk, to NFS with locking, or to Lustre mounted with `flock`"
            }
            Error::NotAGraph { .. } => "name the folder that was given to `build -o`",
            Error::NewerFormat { .. } => "upgrade graphmill",
            Error::Damaged { .. } => "restore it from a copy, or build it again",
            Error::Bug { .. } => "this is a bug in graphmill: please report it",
            Error::Io { .. } | Error::Interrupted => return None,
        };
        Some(help.into())
    }

    pub(crate) fn invalid(problem: impl Into<String>, help: impl Into<String>) -> Error {
        Error::Invalid { problem: problem.into(), help: help.into() }
    }

    /// The failure of whichever step is running, which then adds its name.
    pub(crate) fn in_step(problem: impl Into<String>, help: impl Into<String>) -> Error {
        Error::StepFailed { step: "a step".into(), problem: problem.into(), help: help.into() }
    }

    pub(crate) fn unfit(path: &Path, need: &'static str) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::UnfitFileSystem { path: path.into(), need, source }
    }

    pub(crate) fn damaged(path: impl Into<PathBuf>, problem: impl ToString) -> Error {
        Error::Damaged { path: path.into(), problem: problem.to_string() }
    }
}

impl From<Overflow> for Error {
    fn from(_: Overflow) -> Error {
        Error::SumOverflow
    }
}

/// Runs `work`, and turns a panic in it into an error.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| payload.downcast_ref::<&str>().copied());
        Err(Error::Bug { message: text.unwrap_or("a thread stopped").into() })
    })
}

/// Says which file an I/O error is about.
pub(crate) trait IoContext<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        // One of ours may have come through another crate's writer.
        let of_file = |source| Error::Io { action, path: without_secrets(path.as_ref()), source };
        self.map_err(|source| source.downcast().unwrap_or_else(of_file))
    }
}
