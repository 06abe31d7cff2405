//! A job as the user writes it. It alone decides the bytes of the output.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};

use super::file::{self, Origin};
use super::step::Step;
use super::{Export, Masks, NodeTable};
use crate::Result;
use crate::formats::{Input, STDIN, any_case, any_case_list};

/// The most parts that a graph can have.
pub const MAX_PARTS: usize = 1 << 16;

/// What to compute: the contents of a job file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Job {
    /// In place of any input: the folder of a built graph to start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<PathBuf>,
    /// Which files hold the edges; or, beside `edges`, how to read each of those by default.
    pub input: Input,
    /// The files of each edge type, in a graph of several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Input>,
    /// Tables of node features.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeTable>,
    /// Which nodes are for training, validation and testing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<Masks>,
    /// What graph the edges make.
    pub graph: GraphOptions,
    /// What to do with the graph before it is stored, in order.
    #[serde(rename = "step", skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// Where and how the graph is stored.
    pub output: Output,
    /// Other formats to write it in, once it is built.
    #[serde(rename = "export", skip_serializing_if = "Vec::is_empty")]
    pub exports: Vec<Export>,
    #[serde(skip)]
    pub(crate) origin: Origin,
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
        let (origin, folder) = (Origin::read(path.as_ref())?, file::folder_of(path.as_ref()));
        let mut job = Job { origin: origin.clone(), ..origin.parse_job()? };
        // The folder needs no escaping: the part of a glob that exists is taken literally.
        for path in job.paths_mut().filter(|path| *path != Path::new(STDIN)) {
            *path = folder.join(&path);
        }
        Ok(job)
    }

    /// Every path that it names.
    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let edges = [&mut self.input].into_iter().chain(&mut self.edges).flat_map(Input::paths_mut);
        edges
            .chain(self.nodes.iter_mut().flat_map(NodeTable::paths_mut))
            .chain(self.masks.iter_mut().flat_map(Masks::paths_mut))
            .chain(self.steps.iter_mut().flat_map(Step::paths_mut))
            .chain(&mut self.from)
            .chain(&mut self.output.assignment)
            .chain(&mut self.output.path)
            .chain(self.exports.iter_mut().map(|export| &mut export.path))
    }

    /// Each table of edges, with the defaults filled in.
    pub(crate) fn edge_inputs(&self) -> Vec<Input> {
        let with_defaults = |edges: &Input| {
            let mut input = self.input.clone();
            input.overlay(edges.clone());
            input
        };
        if self.edges.is_empty() {
            vec![self.input.clone()]
        } else {
            self.edges.iter().map(with_defaults).collect()
        }
    }

    /// The job as the text of a job file.
    pub fn to_toml(&self) -> Result<String> {
        file::to_text(self)
    }

    /// The JSON Schema of job files, which gives editors completion.
    pub(crate) fn schema() -> String {
        let generator = SchemaSettings::draft07().into_generator();
        format!("{:#}\n", generator.into_root_schema_for::<Job>().as_value())
    }
}

/// A job file's `[graph]` table.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// For [`Partition::Locality`]: how many times the mean a part may hold. The default is 1.03.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imbalance: Option<f64>,
    /// For [`Partition::Locality`]: what to balance besides the nodes.
    #[serde(deserialize_with = "any_case_list", skip_serializing_if = "Vec::is_empty")]
    pub balance: Vec<Balance>,
    /// In place of a rule: a table of ids and parts, or a folder with a file for each node type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignment: Option<PathBuf>,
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
            imbalance: None,
            balance: Vec::new(),
            assignment: None,
            layout: vec![Layout::Csr],
            edge_ids: false,
            overwrite: false,
        }
    }
}

/// What becomes of edges with the same source and target. Without weights, the first five rules
/// just keep one.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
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
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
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
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Partition {
    /// Runs of the node order, balanced by their input edges.
    #[default]
    Range,
    /// XXH64 of the id, modulo the number of parts.
    Hash,
    /// Few edges between parts, which have about equal numbers of nodes.
    Locality,
    /// As [`Output::assignment`] says.
    #[value(skip)]
    #[schemars(skip)]
    Assignment,
}

/// What [`Partition::Locality`] can spread evenly over the parts, besides the nodes.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Balance {
    /// The input edges that each part gets.
    Edges,
    /// The nodes of each type.
    Types,
    /// The nodes of `train_mask`.
    Train,
}

/// A set of arrays that each part holds.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
)]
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
