//! Exports a stored graph for training, as a dataflow under the memory budget.
//!
//! The workers share the stored edges evenly, and take consecutive parts for all else. Senders are
//! always taken in order and every sort is stable, so the bytes never depend on their number.

mod dataset;
mod distdgl;
mod edges;
mod halo;
mod partition;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use self::edges::Payload;
use super::{Stage, Summary, Worker, commit, run_record};
use crate::error::IoContext;
use crate::graph::{Domain, owner, starts};
use crate::job::{Export, ExportFormat};
use crate::store::dgl::{Tensor, TypeNames, write_id_table};
use crate::store::{self, Graph, Manifest, Numbering, StoredFeature};
use crate::{Error, Result};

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
    /// For each of those: how many nodes of other types have earlier places.
    type_offsets: Vec<u64>,
}

type Exporter<'a> = Worker<'a, ExportPlan>;

pub fn export(worker: &mut Exporter) -> Result<Summary> {
    let plan = worker.plan;
    let mut folder = Folder {
        root: commit::find_staged_folder(worker, &plan.export.path)?,
        written: BTreeSet::new(),
    };
    if plan.export.to == ExportFormat::Distdgl {
        distdgl::write(worker, &mut folder)?;
    } else {
        dataset::write(worker, &mut folder)?;
    }
    worker.stage(Stage::Commit, |worker| {
        let bytes = folder.sync()?;
        worker.peers.gather(&())?;
        Ok(((), bytes))
    })?;
    let run = run_record::gather(worker, String::new(), Vec::new())?;
    commit::conclude(worker, |staging| staging.commit_export(&run))?;
    Ok(Summary { manifest: plan.manifest().clone(), run })
}

impl ExportPlan {
    pub fn new(graph: Graph, export: Export) -> Result<ExportPlan> {
        let manifest = graph.manifest();
        let is_labels = |name: &String, feature: &StoredFeature| {
            feature.domain == Domain::Node && feature.name == *name && feature.is_scalar()
        };
        if let Some(name) = export
            .labels
            .as_ref()
            .filter(|name| !manifest.features.iter().any(|feature| is_labels(name, feature)))
        {
            return Err(Error::invalid(
                format!("no node feature of one value is named {name}"),
                "`inspect` lists the features",
            ));
        }
        let numbering = Numbering::new(manifest);
        let sizes = || manifest.parts.iter().flat_map(|part| part.type_sizes());
        let (type_starts, types) = (starts(sizes()), numbering.type_sizes.len());
        let mut before = vec![0; types];
        let offset = |(at, size): (usize, u64)| {
            before[at % types] += size;
            type_starts[at + 1] - before[at % types]
        };
        Ok(ExportPlan {
            names: TypeNames::new(manifest)?,
            type_offsets: sizes().enumerate().map(offset).collect(),
            type_starts,
            numbering,
            payload: Payload::new(manifest, !export.no_weights)?,
            part_starts: starts(manifest.parts.iter().map(|part| part.num_nodes())),
            graph,
            export,
        })
    }

    fn manifest(&self) -> &Manifest {
        self.graph.manifest()
    }

    fn part_of(&self, place: u64) -> usize {
        owner(&self.part_starts, place)
    }

    fn node_features(&self) -> impl Iterator<Item = &StoredFeature> {
        self.manifest().features.iter().filter(|feature| feature.domain == Domain::Node)
    }

    /// A node's part, and its rank among all nodes by part, by type and by row. After an update a
    /// part's rows are not in order of their types, and trainers need them to be.
    #[inline]
    fn part_and_place(&self, number: u64) -> (usize, u64) {
        let (block, types) = (self.numbering.block(number), self.numbering.type_sizes.len());
        let offset = self.type_offsets[block.part * types + block.node_type];
        (block.part, offset + block.before_in_type + number - block.numbers.start)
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
            let (mut array, mut buffer) =
                (self.graph.feature(part, feature, rows, 0)?, vec![0; 256 << 10]);
            let total = rows * feature.row_bytes() as u64;
            (0..total).step_by(buffer.len()).try_for_each(|done| {
                let len = buffer.len().min((total - done) as usize);
                array.read(&mut buffer[..len])?;
                sink(&buffer[..len])
            })
        })
    }

    /// Writes the original id of each of a part's nodes, beside its place within its type.
    fn write_id_tables(&self, part: usize, folder: &mut Folder) -> Result<()> {
        for (node_type, name) in self.names.nodes.iter().enumerate() {
            let path = folder.file(format!("raw_id_mappings/{name}/part-{part:05}.parquet"))?;
            let first = self.before(part, node_type);
            write_id_table(&self.graph, &self.manifest().parts[part], node_type, first, &path)?;
        }
        Ok(())
    }
}

impl Exporter<'_> {
    /// The worker that writes each part.
    fn part_owners(&self) -> Vec<usize> {
        let parts = self.plan.manifest().parts.len();
        (0..parts).map(|part| part * self.peers.count / parts).collect()
    }

    /// The parts that this worker writes.
    fn own_parts(&self) -> Vec<usize> {
        let owners = self.part_owners().into_iter().enumerate();
        owners.filter_map(|(part, owner)| (owner == self.peers.index).then_some(part)).collect()
    }
}

/// The staged export, and what this worker has written in it.
struct Folder {
    root: PathBuf,
    written: BTreeSet<PathBuf>,
}

impl Folder {
    /// The path of a file that is about to be written.
    fn file(&mut self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.root.join(&name);
        let parent = path.parent().unwrap_or(&self.root);
        fs::create_dir_all(parent).cannot("create", parent)?;
        self.written.extend(name.as_ref().ancestors().map(|name| self.root.join(name)));
        Ok(path)
    }

    fn write_json(&mut self, name: &str, value: &serde_json::Value) -> Result<()> {
        let path = self.file(name)?;
        fs::write(&path, format!("{value:#}\n")).cannot("write", &path)
    }

    /// Waits for the disk. Returns the size of the files.
    fn sync(&self) -> Result<u64> {
        let sync = |path: &PathBuf| {
            store::sync(path)
                .and_then(|()| path.metadata())
                .map(|file| file.len())
                .cannot("write", path)
        };
        self.written.iter().map(sync).sum()
    }
}
