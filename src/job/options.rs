//! A job as the user writes it. It alone decides the bytes of the output.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::file::{self, any_case, any_case_list};
use crate::Result;
use crate::formats::Input;

/// The most parts that a graph can have.
pub const MAX_PARTS: usize = 1 << 16;

/// What to compute: the contents of a job file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Job {
    /// Which files hold the edges.
    pub input: Input,
    /// What graph the edges make.
    pub graph: GraphOptions,
    /// Where and how the graph is stored.
    pub output: Output,
}

impl Job {
    /// A job that reads `inputs` and writes to the folder `output`, with every default.
    pub fn new(
        inputs: impl IntoIterator<Item = impl Into<PathBuf>>,
        output: impl Into<PathBuf>,
    ) -> Job {
        let mut job = Job::default();
        job.input.paths = inputs.into_iter().map(Into::into).collect();
        job.output.path = Some(output.into());
        job
    }

    /// Reads a job file. The paths in it are relative to it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Job> {
        let (mut job, folder): (Job, _) = file::read(path.as_ref())?;
        job.input.rebase(folder);
        job.output.path = job.output.path.map(|path| folder.join(path));
        Ok(job)
    }

    /// The job as the text of a job file.
    pub fn to_toml(&self) -> Result<String> {
        file::to_text(self)
    }
}

/// A job file's `[graph]` table.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct GraphOptions {
    /// Sources and targets are separate id spaces.
    pub bipartite: bool,
    /// Add the reverse of every edge but self loops, before duplicates merge.
    pub undirected: bool,
    /// Leave self loops out. Their nodes stay.
    pub drop_self_loops: bool,
    /// What becomes of edges with the same source and target.
    #[serde(deserialize_with = "any_case")]
    pub duplicates: Duplicates,
    /// The order of the nodes within a part.
    #[serde(deserialize_with = "any_case")]
    pub order: Order,
}

/// A job file's `[output]` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Output {
    /// The folder to write.
    pub path: Option<PathBuf>,
    /// How many parts to cut the graph into.
    pub parts: usize,
    /// Which part each node goes to.
    #[serde(deserialize_with = "any_case")]
    pub partition: Partition,
    /// Which arrays each part holds.
    #[serde(deserialize_with = "any_case_list")]
    pub layout: Vec<Layout>,
    /// Also store each edge's first input row.
    pub edge_ids: bool,
    /// Replace an earlier output. A folder that holds anything else is never touched.
    pub overwrite: bool,
}

impl Default for Output {
    fn default() -> Self {
        Output {
            path: None,
            parts: 1,
            partition: Partition::default(),
            layout: vec![Layout::Csr],
            edge_ids: false,
            overwrite: false,
        }
    }
}

/// What becomes of edges with the same source and target. Without weights, the first five rules
/// just keep one.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Duplicates {
    /// Add their weights, in input order.
    #[default]
    Sum,
    /// Keep the least weight.
    Min,
    /// Keep the greatest weight.
    Max,
    /// Keep the first row's weight.
    First,
    /// Keep the last row's weight.
    Last,
    /// Their number becomes the weight.
    Count,
    /// Keep them all, in input order: a multigraph.
    Keep,
}

/// The order of the nodes within a part.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Order {
    /// Integers by value, text by bytes.
    #[default]
    Sorted,
    /// As the input first names them, a source before its target.
    FirstSeen,
    /// Those in the most input rows first, and ties in sorted order.
    Degree,
}

/// Which part each node goes to.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Partition {
    /// Runs of the node order, balanced by their input edges.
    #[default]
    Range,
    /// XXH64 of the id, modulo the number of parts.
    Hash,
}

/// A set of arrays that each part holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Layout {
    /// Out-edges as row offsets and targets.
    Csr,
    /// Out-edges as sources and targets.
    Coo,
    /// In-edges as column offsets and sources.
    Csc,
}
