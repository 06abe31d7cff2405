//! The kinds of work that a cluster can be given, and what each needs before it starts.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::identity::{self, Aspects};
use crate::Result;
use crate::dataflow::steps::{self, Program};
use crate::dataflow::{self, Crew, ExportPlan, Summary, UpdatePlan};
use crate::job::{Changes, Export, Job, Plan};
use crate::store::{Contents, Graph, Staging};

/// One dataflow that ends in one commit.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Build(Box<Job>),
    Export {
        graph: PathBuf,
        export: Export,
    },
    /// `followed` is the last file of a followed folder that the changes are from.
    Update {
        graph: PathBuf,
        changes: Box<Changes>,
        followed: Option<String>,
    },
    Renumber {
        graph: PathBuf,
    },
}

/// A task, checked against its inputs.
pub enum Planned {
    Build(Box<Plan>),
    Steps(Box<Program>),
    Export(Box<ExportPlan>),
    Update(Box<UpdatePlan>),
    Renumber(Box<Graph>),
}

impl Task {
    /// The folder that it writes.
    pub fn output(&self) -> Result<&Path> {
        match self {
            Task::Build(job) => job.check(),
            Task::Export { export, .. } => Ok(&export.path),
            Task::Update { graph, .. } | Task::Renumber { graph } => Ok(graph),
        }
    }

    /// Takes the right to write that folder.
    pub fn begin(&self) -> Result<Staging> {
        let (contents, overwrite) = match self {
            Task::Build(job) => {
                // The last step's parts are moved in.
                let parts = if job.has_steps() { 0 } else { job.output.parts };
                (Contents::Graph { parts }, job.output.overwrite)
            }
            Task::Export { export, .. } => (Contents::Export, export.overwrite),
            Task::Update { .. } | Task::Renumber { .. } => (Contents::Generation, true),
        };
        Staging::begin(self.output()?, overwrite, contents)
    }

    pub fn reads_stdin(&self) -> bool {
        matches!(self, Task::Build(job) if job.reads_stdin())
            || matches!(self, Task::Update { changes, .. } if changes.reads_stdin())
    }

    /// Also returns what every rank must agree on, if `with_aspects`.
    pub fn plan(&self, stdin: Option<&Path>, with_aspects: bool) -> Result<(Planned, Aspects)> {
        Ok(match self {
            Task::Build(job) if job.has_steps() => {
                let program = Program::new(job, stdin)?;
                let aspects =
                    with_aspects.then(|| identity::of_steps(job, &program)).transpose()?;
                (Planned::Steps(Box::new(program)), aspects.unwrap_or_default())
            }
            Task::Build(job) => {
                let plan = Plan::new(job, stdin)?;
                let aspects = with_aspects.then(|| identity::of_build(job, &plan)).transpose()?;
                (Planned::Build(Box::new(plan)), aspects.unwrap_or_default())
            }
            Task::Export { graph, export } => {
                let graph = Graph::open(graph)?;
                let aspects = identity::of_export(&graph, export);
                (Planned::Export(Box::new(ExportPlan::new(graph, export.clone())?)), aspects)
            }
            Task::Renumber { graph } => {
                let graph = Graph::open(graph)?;
                dataflow::require_renumberable(&graph)?;
                let aspects = identity::of_renumbering(&graph);
                (Planned::Renumber(Box::new(graph)), aspects)
            }
            Task::Update { graph, changes, followed } => {
                let plan = UpdatePlan::new(Graph::open(graph)?, changes, followed.clone(), stdin)?;
                let aspects = with_aspects.then(|| identity::of_update(changes, &plan));
                (Planned::Update(Box::new(plan)), aspects.transpose()?.unwrap_or_default())
            }
        })
    }
}

impl Planned {
    /// The plan of the graph that it builds from files. Nothing else uses a checkpoint.
    pub fn as_build(&self) -> Option<&Plan> {
        match self {
            Planned::Build(plan) => Some(plan),
            Planned::Steps(program) => program.build(),
            Planned::Export(_) | Planned::Update(_) | Planned::Renumber(_) => None,
        }
    }

    /// About how many edges it gives its devices, if it has any use for a GPU.
    pub fn device_rows(&self) -> Option<u64> {
        match self {
            Planned::Build(plan) => Some(plan.sources.estimated_rows()),
            Planned::Steps(program) => Some(program.estimated_rows()),
            Planned::Update(plan) => plan.sides().map(|side| side.sources.estimated_rows()).max(),
            Planned::Renumber(graph) => Some(graph.manifest().num_edges),
            Planned::Export(_) => None,
        }
    }

    /// What was ambiguous at the start of its files.
    pub fn warnings(&self) -> Vec<String> {
        match self {
            Planned::Build(plan) => plan.sources.warnings(),
            Planned::Steps(program) => program.warnings(),
            Planned::Update(plan) => plan.warnings(),
            Planned::Export(_) | Planned::Renumber(_) => Vec::new(),
        }
    }

    pub fn execute(&self, crew: Crew) -> Result<Summary> {
        match self {
            Planned::Build(plan) => crew.execute(&**plan, dataflow::build),
            Planned::Steps(program) => crew.execute(&**program, steps::run),
            Planned::Export(plan) => crew.execute(&**plan, dataflow::export),
            Planned::Update(plan) => crew.execute(&**plan, dataflow::update),
            Planned::Renumber(graph) => crew.execute(&**graph, dataflow::renumber),
        }
    }
}
