//! Exports a stored graph for training, as a dataflow under the memory budget.
//!
//! The workers share the stored edges evenly, and take consecutive parts for all else. Senders are
//! always taken in order and every sort is stable, so the bytes never depend on their number.

mod dataset;
mod distdgl;
mod edges;
mod halo;
mod links;
mod partition;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use self::edges::Payload;
use crate::Result;
use crate::error::IoContext;
use crate::graph::{Domain, owner, starts};
use crate::plan::outline::Outline;
use crate::plan::{Export, ExportFormat};
use crate::runtime::Runtime;
use crate::store::dgl::{Tensor, TypeNames, write_id_table};
use crate::store::{
    self, Arrays, FileWriter, Files, Graph, Manifest, Numbering, Staging, StoredFeature,
};
use crate::worker::{RunRecord, Stage, Summary, Worker, commit, run_record};

/// What to export, checked against the graph.
pub struct ExportPlan {
    pub graph: Graph,
    pub export: Export,
    names: TypeNames,
    numbering: Numbering,
    payload: Payload,
    /// The place of each part's first node, and the number of nodes.
    part_starts: Vec<u64>,
    /// The same for each type of each part.
    type_starts: Vec<u64>,
}

type Exporter<'a> = Worker<'a, ExportPlan>;

/// Exports a stored graph, and commits the export.
pub fn export(worker: &mut Exporter) -> Result<Summary> {
    let plan = worker.plan;
    let root = commit::find_staged_folders(worker)?.swap_remove(0);
    let Runtime { index, count, cancel, .. } = worker.runtime;
    plan.graph.verify_share(index, count, |path| plan.reads(path), || cancel.check())?;
    worker.runtime.barrier()?;
    let run = stage_folder(worker, root, 0)?;
    commit::conclude(worker, Staging::commit)?;
    Ok(Summary { manifest: plan.manifest().clone(), run, is_repeat: false })
}

/// Stages each of the job's exports of the graph that it has staged in `graph`, at its `places`.
pub fn stage_all<P>(worker: &mut Worker<P>, graph: &Path, places: &[PathBuf]) -> Result<()> {
    let context = worker.context;
    worker.files().forget(graph);
    let open = || Graph::open(graph).map(|graph| graph.interrupt_on(context.cancel.interrupt()));
    for ((export, place), output) in context.exports.iter().zip(places).zip(1..) {
        if export.to.is_folder() {
            let plan = worker
                .shared_in_process(|| ExportPlan::new(open()?, export.clone()).map(Arc::new))?;

            worker.with_plan(&*plan, |worker| stage_folder(worker, place.clone(), output))?;
            continue;
        }
        let temp = worker.runtime.scratch.folder().to_owned();
        let room = (worker.runtime.budget.work_bytes * worker.runtime.local_workers() / 2) as u64;
        worker.on_first_worker(|| {
            open()?.export_file(export, &context.staging[output], &temp, room)
        })?;
    }
    Ok(())
}

/// Writes all of the export in `root`. It is the task's `output` of this number.
fn stage_folder(worker: &mut Exporter, root: PathBuf, output: usize) -> Result<RunRecord> {
    let folder = Folder { files: worker.files().clone(), root };
    match worker.plan.export.to {
        ExportFormat::Distdgl => distdgl::write(worker, &folder)?,
        _ => dataset::write(worker, &folder)?,
    }
    worker.stage(Stage::Commit, |worker| Ok(((), worker.seal_unlisted(&folder.root)?)))?;
    folder.files.forget(&folder.root);
    let run = run_record::gather(worker, String::new(), Vec::new())?;
    let staging = worker.context.staging;
    worker.on_first_worker(|| staging[output].write_export_list(&run))?;
    Ok(run)
}

impl ExportPlan {
    pub fn new(graph: Graph, export: Export) -> Result<ExportPlan> {
        let manifest = graph.manifest();
        export.check_against(&Outline::of_manifest(manifest))?;
        if export.to == ExportFormat::Distdgl {
            distdgl::require_few_blocks(manifest)?;
        }
        let numbering = Numbering::new(manifest);
        let type_starts = starts(manifest.parts.iter().flat_map(|part| part.type_sizes()));
        Ok(ExportPlan {
            names: TypeNames::new(manifest)?,
            type_starts,
            numbering,
            payload: Payload::new(manifest, !export.no_weights),
            part_starts: starts(manifest.parts.iter().map(|part| part.num_nodes())),
            graph,
            export,
        })
    }

    fn manifest(&self) -> &Manifest {
        self.graph.manifest()
    }

    /// Whether it reads the graph's file at `path`: all of the parts' but their second direction.
    fn reads(&self, path: &Path) -> bool {
        let unread = self.graph.directions().into_iter().skip(1);
        let mut unread = unread.flat_map(|it| Arrays::of(self.manifest(), it).with_lengths(0, 0));
        let is_of_no_part = path.to_str().is_some_and(|it| self.manifest().files.contains_key(it));
        !is_of_no_part && !unread.any(|(array, _)| path.ends_with(array.file))
    }

    fn part_of(&self, place: u64) -> usize {
        owner(&self.part_starts, place)
    }

    fn node_features(&self) -> impl Iterator<Item = &StoredFeature> {
        self.manifest().features.iter().filter(|feature| feature.domain == Domain::Node)
    }

    /// How many nodes of a type the parts before this one have.
    fn before(&self, part: usize, node_type: usize) -> u64 {
        self.numbering.before_in_type(part, node_type)
    }

    /// A part's rows of a node feature.
    fn feature<'a>(&'a self, part: usize, feature: &'a StoredFeature) -> Tensor<'a> {
        let part = &self.manifest().parts[part];
        let rows = part.type_sizes()[feature.types[0]];
        Tensor::new(feature.dtype, feature.shape_with(rows), move |sink| {
            let mut array = self.graph.feature(part, feature, rows, 0)?;
            let mut buffer = vec![0; 256 << 10];
            let total = rows * feature.row_bytes() as u64;
            (0..total).step_by(buffer.len()).try_for_each(|done| {
                let len = buffer.len().min((total - done) as usize);
                array.read(&mut buffer[..len])?;
                sink(&buffer[..len])
            })
        })
    }

    /// Writes the original id of each of a part's nodes, beside its place within its type.
    fn write_id_tables(&self, part: usize, folder: &Folder) -> Result<()> {
        for (node_type, name) in self.names.nodes.iter().enumerate() {
            let path = folder.root.join(format!("raw_id_mappings/{name}/part-{part:05}.parquet"));
            let first = self.before(part, node_type);
            write_id_table(
                &self.graph,
                &self.manifest().parts[part],
                node_type,
                first,
                &folder.files,
                &path,
            )?;
        }
        Ok(())
    }
}

impl Exporter<'_> {
    /// The worker that writes each part.
    fn part_owners(&self) -> Vec<usize> {
        let parts = self.plan.manifest().parts.len();
        (0..parts).map(|part| part * self.runtime.count / parts).collect()
    }

    /// The parts that this worker writes.
    fn own_parts(&self) -> Vec<usize> {
        let owners = self.part_owners().into_iter().enumerate();
        owners.filter_map(|(part, owner)| (owner == self.runtime.index).then_some(part)).collect()
    }
}

/// The staged export.
struct Folder {
    files: Files,
    root: PathBuf,
}

impl Folder {
    /// Starts a stretch of the file of this `name`.
    fn at(&self, name: &str, offset: u64) -> FileWriter {
        self.files.at(self.root.join(name), offset)
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let mut file = self.at(name, 0);
        store::write_json(&mut file, value).cannot("write", self.root.join(name))?;
        file.finish_file().map(drop)
    }
}
