//! The kinds of work that a cluster can be given, and what each needs before it starts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::buffers::Buffers;
use super::identity::{self, Aspects};
use super::outputs::{self, Destination};
use super::resources::{Demand, Resources, bytes_to_open, require_room_to_plan};
use crate::cluster::Seat;
use crate::device::Device;
use crate::export::ExportPlan;
use crate::formats::{Appetite, ListedFile, count_files};
use crate::job::Job;
use crate::plan::{Changes, Config, Export, Intake, Plan};
use crate::runtime::Runtime;
use crate::sampling::IndexOptions;
use crate::steps::{self, Program};
use crate::store::Manifest;
use crate::store::{self, Contents, Graph, Staging, resolve};
use crate::update::UpdatePlan;
use crate::worker::{Context, Footprint, Shape, Summary, Worker, commit};
use crate::{Result, export, update};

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
    /// A sampler's index, of the generation that has this `manifest`.
    Index {
        graph: PathBuf,
        manifest: Box<Manifest>,
        options: IndexOptions,
        folder: PathBuf,
    },
}

/// A task, checked against its inputs.
pub enum Planned {
    Job(Box<Program>),
    Export(Box<ExportPlan>),
    Update(Box<UpdatePlan>),
    Renumber(Box<Graph>),
    Index(Box<Graph>, IndexOptions),
}

impl Task {
    /// What it writes: its own output, and then the exports of that.
    pub fn outputs(&self) -> Result<Vec<Destination<'_>>> {
        let own = match self {
            Task::Build(job) => Destination {
                path: job.check()?,
                contents: Contents::Graph,
                overwrite: job.output.overwrite,
            },
            Task::Export { export, .. } => export.into(),
            Task::Index { folder, .. } => {
                Destination { path: folder, contents: Contents::Export, overwrite: false }
            }
            Task::Update { graph, .. } | Task::Renumber { graph } => {
                Destination { path: graph, contents: Contents::Generation, overwrite: true }
            }
        };
        Ok([own].into_iter().chain(self.exports().iter().map(Destination::from)).collect())
    }

    /// The other formats that it writes its graph in.
    pub fn exports(&self) -> &[Export] {
        if let Task::Build(job) = self { &job.exports } else { &[] }
    }

    /// Requires all that rank 0 can without writing, and without opening an input.
    pub fn check(&self, config: &Config, seat: Seat) -> Result<()> {
        let own = if let Task::Export { export, .. } = self { Some(export) } else { None };
        self.exports().iter().chain(own).try_for_each(Export::check_options)?;
        let outputs = self.outputs()?;
        let mut graphs = match self {
            Task::Build(job) => job.stored_graphs(),
            Task::Export { graph, .. } | Task::Index { graph, .. } => vec![graph.clone()],
            Task::Update { .. } | Task::Renumber { .. } => Vec::new(),
        };
        // A job may replace the graph that it starts from, but no export may.
        let exports = &outputs[usize::from(own.is_none())..];
        outputs::require_apart(exports, graphs.iter().map(PathBuf::as_path), "the graph")?;
        graphs.push(outputs[0].path.into());
        require_room_to_plan(
            &graphs,
            self.count_input_files(),
            self.may_read_features(),
            config,
            seat,
        )?;
        outputs::require_free(&outputs, config)
    }

    fn may_read_features(&self) -> bool {
        let Task::Build(job) = self else { return true };
        !job.nodes.is_empty()
            || job.recipe().edge_inputs().iter().any(|input| !input.features.is_empty())
    }

    /// About how many files it reads as tables.
    fn count_input_files(&self) -> usize {
        match self.clone() {
            Task::Build(mut job) => {
                let graphs = job.stored_graphs();
                (job.output.path, job.fitted_from) = (None, None);
                job.exports.clear();
                job.paths_mut()
                    .filter(|path| !graphs.contains(path))
                    .map(|it| count_files(it))
                    .sum()
            }
            Task::Update { mut changes, .. } => changes.paths_mut().map(|it| count_files(it)).sum(),
            Task::Export { .. } | Task::Renumber { .. } | Task::Index { .. } => 0,
        }
    }

    /// Takes the right to write its outputs.
    pub fn begin(&self, config: &Config, seat: Seat) -> Result<Vec<Staging>> {
        self.check(config, seat)?;
        self.outputs()?.into_iter().map(Destination::begin).collect()
    }

    /// Requires that it replaces none of the files that it reads, unless they are in a graph that
    /// it starts from and so means to replace.
    pub fn require_inputs_kept(&self, planned: &Planned) -> Result<()> {
        let Task::Build(job) = self else { return Ok(()) };
        let mut outputs = self.outputs()?;
        let own = resolve(outputs[0].path)?;
        if job.stored_graphs().iter().any(|graph| resolve(graph).is_ok_and(|it| it == own)) {
            outputs.remove(0);
        }
        // Nothing is replaced where nothing is.
        outputs.retain(|output| {
            resolve(output.path).is_ok_and(|place| place.exists() || crate::storage::is_url(&place))
        });
        if outputs.is_empty() {
            return Ok(());
        }
        let files = planned.files().map(|file| file.path.as_path());
        outputs::require_apart(&outputs, files.chain(job.origin.path()), "the input")
    }

    /// Opens the devices that it runs on, once it is `planned`.
    pub fn claim(&self, planned: &Planned, config: &Config, seat: Seat) -> Result<Resources> {
        let appetite = |measure| {
            let mut each = planned.plans().into_iter().map(|plan| plan.appetite(measure));
            each.try_fold(Appetite::default(), |most, next| Ok(most.or(next?)))
        };

        let demand = Demand {
            device_rows: planned.device_rows(),
            footprint: self.footprint(planned),
            replaced_bytes: bytes_to_open(self.outputs()?[0].path),
            reads_objects: planned.files().any(|file| crate::storage::is_url(&file.path)),
            appetite: &appetite,
        };
        match Buffers::of(self, planned, config)? {
            Some(buffers) => buffers.claim(config, seat, &demand),
            None => Resources::claim(config, seat, &demand),
        }
    }

    pub fn footprint(&self, planned: &Planned) -> Footprint {
        let graphs = planned.graphs();
        let stored = graphs.iter().map(|graph| Shape::of_manifest(graph.manifest()));
        let (made, export) = match planned {
            Planned::Job(program) => (program.shape, None),
            Planned::Export(plan) => (Shape::default(), Some(&plan.export)),
            Planned::Update(_) | Planned::Renumber(_) | Planned::Index(..) => {
                (Shape::default(), None)
            }
        };
        let exports = self.exports().iter().chain(export);
        Footprint::new(stored.chain([made]), graphs.len(), &planned.plans(), exports)
    }

    /// The inputs that can be read only once.
    pub fn pipes(&self) -> Vec<PathBuf> {
        match self {
            Task::Build(job) => job.pipes(),
            Task::Update { changes, .. } => changes.pipes(),
            Task::Export { .. } | Task::Renumber { .. } | Task::Index { .. } => Vec::new(),
        }
    }

    /// Also returns what every rank must agree on, if `with_aspects`.
    pub fn plan(&self, intake: Intake, with_aspects: bool) -> Result<(Planned, Aspects)> {
        Ok(match self {
            Task::Build(job) => {
                let program = job.plan(intake)?;
                let aspects = with_aspects.then(|| identity::of_job(job, &program)).transpose()?;
                (Planned::Job(Box::new(program)), aspects.unwrap_or_default())
            }
            Task::Export { graph, export } => {
                let graph = Graph::open(graph)?;
                let aspects = identity::of_export(&graph, export);
                (Planned::Export(Box::new(ExportPlan::new(graph, export.clone())?)), aspects)
            }
            Task::Index { graph, manifest, options, .. } => {
                let graph = Graph::staged(graph.clone(), Manifest::clone(manifest));
                (Planned::Index(Box::new(graph), options.clone()), Aspects::new())
            }
            Task::Renumber { graph } => {
                let graph = Graph::open(graph)?;
                update::require_renumberable(&graph)?;
                let aspects = identity::of_renumbering(&graph);
                (Planned::Renumber(Box::new(graph)), aspects)
            }
            Task::Update { graph, changes, followed } => {
                let plan = UpdatePlan::new(Graph::open(graph)?, changes, followed.clone(), intake)?;
                let aspects = with_aspects.then(|| identity::of_update(changes, &plan));
                (Planned::Update(Box::new(plan)), aspects.transpose()?.unwrap_or_default())
            }
        })
    }
}

impl Planned {
    /// How it reads each of its tables.
    pub fn plans(&self) -> Vec<&Plan> {
        match self {
            Planned::Job(program) => program.plans().collect(),
            Planned::Update(plan) => plan.plans().collect(),
            Planned::Export(_) | Planned::Renumber(_) | Planned::Index(..) => Vec::new(),
        }
    }

    /// The files of those tables.
    pub fn files(&self) -> impl Iterator<Item = &ListedFile> {
        self.plans().into_iter().flat_map(Plan::stored_files)
    }

    /// The stored graphs that it reads.
    pub fn graphs(&self) -> Vec<&Graph> {
        match self {
            Planned::Job(program) => program.graphs().collect(),
            Planned::Export(plan) => vec![&plan.graph],
            Planned::Update(plan) => vec![&plan.graph],
            Planned::Renumber(graph) | Planned::Index(graph, _) => vec![graph],
        }
    }

    /// Those of them that it holds no lock on.
    pub fn unlocked_graphs(&self) -> Vec<&Graph> {
        match self {
            Planned::Job(_) | Planned::Export(_) | Planned::Index(..) => self.graphs(),
            Planned::Update(_) | Planned::Renumber(_) => Vec::new(),
        }
    }

    /// The size of the blocks that it checksums. A generation keeps that of its graph.
    pub fn block_bytes(&self) -> u64 {
        match self {
            Planned::Update(_) | Planned::Renumber(_) => {
                self.graphs()[0].manifest().checksum_block_bytes
            }
            Planned::Job(_) | Planned::Export(_) | Planned::Index(..) => store::block_bytes(),
        }
    }

    /// The plan of the graph that it builds from files. Nothing else uses a checkpoint.
    pub fn as_build(&self) -> Option<&Plan> {
        match self {
            Planned::Job(program) => program.build(),
            Planned::Export(_) | Planned::Update(_) | Planned::Renumber(_) | Planned::Index(..) => {
                None
            }
        }
    }

    /// About how many edges it gives its devices, if it has any use for a GPU.
    pub fn device_rows(&self) -> Option<u64> {
        match self {
            Planned::Job(program) => Some(program.estimated_rows()),
            Planned::Update(plan) => {
                Some(plan.plans().map(|side| side.sources.estimated_rows()).max().unwrap_or(0))
            }
            Planned::Renumber(graph) => Some(graph.manifest().num_edges),
            Planned::Export(_) | Planned::Index(..) => None,
        }
    }

    /// What was ambiguous at the start of its files.
    pub fn warnings(&self) -> Vec<String> {
        match self {
            Planned::Job(program) => program.warnings(),
            Planned::Update(plan) => plan.warnings(),
            Planned::Export(_) | Planned::Renumber(_) | Planned::Index(..) => Vec::new(),
        }
    }

    /// One worker's part in it, up to and including the commit.
    pub fn execute(
        &self,
        context: &Context,
        runtime: Runtime,
        device: Box<dyn Device>,
    ) -> Result<Summary> {
        let mut worker = Worker::new(context, &(), runtime, device);
        match self {
            Planned::Job(program) => run_job(&mut worker, program),
            Planned::Export(plan) => worker.with_plan(&**plan, export::export),
            Planned::Update(plan) => worker.with_plan(&**plan, update::update),
            Planned::Renumber(graph) => worker.with_plan(&**graph, update::renumber),
            Planned::Index(graph, options) => super::index::build(&mut worker, graph, options),
        }
    }
}

/// Stages a job's graph, and commits that together with its exports.
fn run_job(worker: &mut Worker<()>, program: &Program) -> Result<Summary> {
    let folders = commit::find_staged_folders(worker)?;
    let summary = worker.with_plan(program, |worker| steps::run(worker, &folders[0]))?;
    commit::write_manifest(worker, &summary.manifest, &summary.run)?;
    export::stage_all(worker, &folders[0], &folders[1..])?;
    commit::conclude(worker, Staging::commit)?;
    Ok(Summary { manifest: summary.manifest.committed_from(&folders[0]), ..summary })
}
