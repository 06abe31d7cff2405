//! A job as the user writes it. It alone decides the bytes of the output.

mod dgl;
mod ogb;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};

use crate::formats::{Input, is_pipe};
use crate::plan::file::{self, Origin};
use crate::plan::{Export, GraphOptions, Intake, Masks, NodeTable, Output, Recipe, Variables};
use crate::steps::Program;
use crate::steps::catalog::Step;
use crate::store::Manifest;
use crate::{Error, Result};

/// What to compute: the contents of a job file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Job {
    /// In place of any input: the folder of a built graph to start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<PathBuf>,
    /// A built graph whose encodings and classes the features take, so that none is fitted anew.
    #[serde(rename = "fitted-from", skip_serializing_if = "Option::is_none")]
    pub fitted_from: Option<PathBuf>,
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
        Job::from_file_with(path, &Variables::new())
    }

    /// The same, with a value for each `${NAME}` in it.
    pub fn from_file_with(path: impl AsRef<Path>, variables: &Variables) -> Result<Job> {
        Job::from_origin(Origin::read(path.as_ref())?.filled(variables)?)
    }

    pub(crate) fn from_origin(origin: Origin) -> Result<Job> {
        origin.check_steps(Step::from_table)?;
        let mut job = Job { origin: origin.clone(), ..origin.parse()? };
        origin.anchor(job.paths_mut());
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
            .chain(&mut self.fitted_from)
            .chain(&mut self.output.assignment)
            .chain(&mut self.output.path)
            .chain(self.exports.iter_mut().map(|export| &mut export.path))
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

    /// Checks what needs no file to be opened, and returns the output folder.
    pub(crate) fn check(&self) -> Result<&Path> {
        self.check_options()?;
        let path = self.output.path.as_deref().filter(|path| !path.as_os_str().is_empty());
        path.ok_or_else(|| {
            Error::invalid(
                "the job has no output folder",
                "pass `-o DIR`, or set `path` under [output]",
            )
        })
    }

    /// Checks all that [`Job::check`] does but the output folder, which may be named later.
    pub(crate) fn check_options(&self) -> Result<()> {
        if self.from.is_some() { self.check_start_from_graph() } else { self.recipe().check() }
    }

    /// A built graph comes with its nodes, its rules and its parts.
    fn check_start_from_graph(&self) -> Result<()> {
        let Output { path, overwrite, .. } = self.output.clone();
        let has_edge_masks = self.masks.iter().any(|masks| masks.edges.is_some());
        if has_edge_masks {
            Err(Error::invalid(
                "masks of edges are made from their rows, which a built graph has not",
                "put them in the job that builds it",
            ))
        } else if self.input != Input::default() || !self.edges.is_empty() {
            Err(Error::invalid(
                "the job starts from a built graph, and also has inputs",
                "add edges to it with a `union` step",
            ))
        } else if self.graph != GraphOptions::default()
            || self.output != (Output { path, overwrite, ..Output::default() })
        {
            Err(Error::invalid(
                "a built graph keeps its own rules, parts and layout",
                "change its `parts`, `partition`, `order` or `layout` in a `repartition` step",
            ))
        } else {
            Ok(())
        }
    }

    /// The job with the tables that a folder of DGL's or OGB's stands for, and the parts that an
    /// assignment does.
    pub(crate) fn expanded(&self) -> Result<Job> {
        let mut job = self.clone();
        if let ([path], None) = (&self.input.paths[..], self.input.format) {
            if let Some(metadata) = dgl::metadata_file(path) {
                job.input.paths.clear();
                dgl::add_chunks(&mut job, &metadata)?;
            } else if let Some(raw) = ogb::raw_folder(path) {
                job.input.paths.clear();
                ogb::add_tables(&mut job, &raw)?;
            }
        }
        if let Some(folder) = self.output.assignment.as_ref().filter(|_| self.output.parts == 1) {
            job.output.parts = dgl::assigned_parts(folder)?.unwrap_or(1);
        }
        Ok(job)
    }

    /// What it builds from files.
    pub(crate) fn recipe(&self) -> Recipe {
        let Job { input, edges, nodes, masks, graph, output, .. } = self.clone();
        Recipe {
            input,
            edges,
            nodes,
            masks,
            graph,
            output,
            takes_declared_types: true,
            ..Recipe::default()
        }
    }

    /// Checks it from end to end, which reads the start of each of its files.
    pub(crate) fn plan(&self, intake: Intake) -> Result<Program> {
        self.check()?;
        let earlier = self.fitted_from.as_deref().map(Manifest::read).transpose()?;
        let recipe = Recipe { earlier: earlier.map(|it| it.earlier_features()), ..self.recipe() };
        let program = Program::new(&recipe, self.from.as_deref(), intake);
        let mut program = program.map_err(|error| self.origin.place(error))?;
        program
            .add_steps(&self.steps, &self.origin, &recipe.edge_inputs(), intake)
            .map_err(|error| self.origin.place(error))?;
        self.exports.iter().try_for_each(|export| export.check_against(&program.outline))?;
        Ok(program)
    }

    /// The built graphs that it reads.
    pub(crate) fn stored_graphs(&self) -> Vec<PathBuf> {
        self.from.iter().cloned().chain(self.steps.iter().filter_map(Step::stored_graph)).collect()
    }

    /// The inputs that can be read only once.
    pub(crate) fn pipes(&self) -> Vec<PathBuf> {
        let mut inputs = Job { steps: Vec::new(), exports: Vec::new(), ..self.clone() };
        inputs.output.path = None;
        inputs.paths_mut().filter(|path| is_pipe(path)).map(|path| path.clone()).collect()
    }
}
