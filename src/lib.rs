//! Turns raw edge lists of any size into COO/CSR partitions: in bounded memory, on CPUs, GPUs and
//! clusters, and with the same bytes on all of them.
//!
//! A [`Job`] says what to compute and a [`Config`] where. [`run`] builds the graph, a [`Runner`]
//! does so with progress and a way to stop, and [`Graph`] opens the result, in which a [`Reader`]
//! looks nodes up. [`update()`] and [`compact`] keep it current. [`sparse`] has the operators on
//! matrices in memory, and [`step`] has them as stages of a job.
//!
//! ```
//! use graphmill::{Config, Graph, Job};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let (edges, out) = (folder.path().join("roads.csv"), folder.path().join("roads"));
//! std::fs::write(&edges, "from,to\nelm,oak\noak,ash\nelm,oak\n")?;
//!
//! let mut job = Job::new([edges], &out);
//! job.graph.undirected = true;
//! job.output.parts = 2;
//! let summary = graphmill::run(&job, &Config::default())?;
//! assert_eq!((summary.manifest.num_nodes, summary.manifest.num_edges), (3, 4));
//!
//! Graph::open(&out)?.verify()?;
//! # Ok(())
//! # }
//! ```
//!
//! # The source
//!
//! Each layer builds only on those above it, which `tests/integration/layers.rs` checks against this
//! table. `docs/architecture.md` is the tour.
//!
//! | Layer | Holds |
//! |---|---|
//! | `huge_pages` | A hint to the system, which the binary's `allocator` also gives. |
//! | `graph` | The vocabulary: ids, types and weights, and the columns that edges travel in. |
//! | `error` | Why a job failed, and the way out. |
//! | `hooks` | Levers for the tests. |
//! | `storage` | One interface to files and to the objects of S3 and its like. |
//! | `ops` | Reindexing, hashing, flattening, sorting and coalescing, on plain slices. |
//! | `gpu` | The same through CUDA. |
//! | `device` | One interface to both. |
//! | `formats` | Readers of input files. |
//! | [`sparse`] | The operator library: matrices, samplers and products, on any device. |
//! | `memory` | The budget, and typed spools that spill. |
//! | `multilevel` | The partitioner behind `--partition locality`, for one thread or many. |
//! | `plan` | Options and configs as written, and the checked plan of a build. |
//! | `store` | The output: its files, its commit, and reading it back. |
//! | [`sampling`] | Draws neighbourhoods and gathers their features, from mapped files. |
//! | `cluster` | How processes meet, and fail as one. |
//! | `runtime` | Exchange, sort, join, fold and iterate, on timely. |
//! | `worker` | Times stages, keeps checkpoints, and seals and commits files. |
//! | `build` | The main job. |
//! | `steps` | A job's [`step`]s, one to a file. |
//! | `update` | Changes to a stored graph. |
//! | `export` | The folders that trainers load. |
//! | `job` | A job as written: a build, its steps and its exports. |
//! | `engine` | Takes a task from its plan to its commit, as one process of several. |
//! | `follow` | A stream of changes. |
//! | `cli` | The commands, and all that knows of clap, signals, schedulers and the panic hook. |
//! | `python` | The Python package's native module, behind a feature of that name. |

mod build;
#[doc(hidden)]
pub mod cli;
mod cluster;
mod device;
mod engine;
mod error;
mod export;
mod follow;
mod formats;
mod gpu;
mod graph;
mod hooks;
mod huge_pages;
mod job;
mod memory;
mod multilevel;
mod ops;
mod plan;
#[cfg(feature = "python")]
mod python;
mod runtime;
pub mod sampling;
pub mod sparse;
mod steps;
mod storage;
mod store;
mod update;
mod worker;

pub use cli::host::{compact, rollback, run, update};
pub use engine::Runner;
pub use error::{
    ClusterError, ColumnProblem, Error, Expected, GpuError, InputError, Result, RowProblem,
};
#[cfg(fuzzing)]
#[doc(hidden)]
pub use formats::harness;
pub use formats::{
    Aggregate, BadRows, Buckets, Comment, Condition, Delimiter, Encoding, Feature, Fill, Format,
    Input, NpyEdges, Quote, Transform,
};

pub use graph::{Column, Direction, Domain, Dtype, EdgeType, IdType, RowLimit, Scalar, WeightType};
pub use job::Job;
pub use plan::{
    Balance, Changes, Config, DeviceChoice, Duplicates, Export, ExportFormat, GraphOptions, Layout,
    Masks, Missing, NodeTable, Order, Output, Partition, Repeated, Selection, Stored, Unmatched,
    Variables,
};
#[doc(hidden)]
pub use runtime::time_supersteps;
pub use steps::catalog::{self as step, Step};
pub use store::{
    Accounting, Dropped, Graph, IndexType, JoinAccounting, Manifest, MappedArray, Neighbour, Part,
    Reader, StoredFeature, StoredStep, StoredUpdate, TimeUnit,
};
pub use worker::{Progress, RunRecord, Stage, StageRecord, Summary};
