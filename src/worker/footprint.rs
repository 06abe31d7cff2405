//! What a task holds that grows with the shape of its graphs: their parts, files and types.
//!
//! Unlike edges, none of this spills, so the budget is charged for it before the work starts. The
//! sizes cover every copy that any stage makes; `tests/budget.rs` holds them to a count.

use crate::graph::{Domain, MAX_EDGE_TYPES, MAX_RELATION_BYTES};
use crate::plan::outline::Outline;
use crate::plan::{Export, ExportFormat, Plan};
use crate::store::Manifest;

/// For the process: an input file as it was sniffed; an output file, while it is written and in
/// the manifests; a checksum; and a cell of DistDGL's book.
pub const INPUT_FILE_BYTES: usize = 1800;
const FILE_BYTES: usize = 900;
const CHECKSUM_BYTES: usize = 160;
const BOOK_CELL_BYTES: usize = 200;

/// For each worker: a part, a run of one part's nodes of one type, an edge type, and an entry of
/// GraphBolt's metadata.
const PART_BYTES: usize = 900;
const NODE_RUN_BYTES: usize = 300;
const TYPE_BYTES: usize = 900;
const ENTRY_BYTES: usize = 2000;

/// How many copies a worker has of the name of a type or a class.
const NAME_COPIES: usize = 6;

/// What each worker keeps of every other's count or name.
const GATHERED_BYTES: usize = 100;

/// The counts that the size of a graph's description follows from.
#[derive(Debug, Default, Clone, Copy)]
pub struct Shape {
    parts: usize,
    node_runs: usize,
    files: usize,
    checksums: usize,
    edge_types: usize,
    edge_features: usize,
    name_bytes: usize,
}

/// All that a task holds at once.
#[derive(Debug, Default, Clone)]
pub struct Footprint {
    /// In each count, the most that any of its graphs has.
    shape: Shape,
    /// The stored graphs that it reads besides its first.
    other_graphs: usize,
    input_files: usize,
    exports: Vec<ExportFormat>,
    has_open_types: bool,
}

impl Shape {
    pub fn of_manifest(manifest: &Manifest) -> Shape {
        let names = manifest.edge_types.iter().flat_map(|of| [&of.src, &of.relation, &of.dst]);
        let fitted =
            manifest.features.iter().flat_map(|it| &it.coding).flat_map(|it| &it.fitted().classes);
        let classes =
            manifest.features.iter().flat_map(|it| it.classes.iter().flatten()).chain(fitted);
        let ranges = manifest.parts.iter().map(|part| part.rows.len()).sum::<usize>();
        let of_edges = manifest.features.iter().filter(|it| it.domain == Domain::Edge);
        Shape {
            parts: manifest.parts.len(),
            node_runs: ranges * manifest.types(Domain::Node).len(),
            files: manifest.parts.iter().map(|part| part.files.len()).sum::<usize>()
                + manifest.files.len(),
            checksums: manifest
                .all_files()
                .map(|(_, file)| file.xxh3.len().saturating_sub(1))
                .sum(),
            edge_types: manifest.edge_types.len(),
            edge_features: of_edges.count(),
            name_bytes: names.map(String::len).sum::<usize>()
                + classes.map(|name| name.len() + size_of::<String>()).sum::<usize>(),
        }
    }

    pub fn of_outline(outline: &Outline) -> Shape {
        let names = |domain| {
            let features = outline.features.iter().filter(move |it| it.domain == domain);
            features.map(|feature| &feature.name)
        };
        let edge_features = std::collections::BTreeSet::from_iter(names(Domain::Edge)).len();
        let each = outline.arrays + names(Domain::Node).count() + edge_features;
        Shape {
            parts: outline.parts,
            node_runs: outline.parts * outline.node_types.len().max(1),
            files: outline.parts * each,
            edge_types: outline.edge_types.len(),
            edge_features,
            ..Shape::default()
        }
    }

    /// That of a graph with the more of each.
    pub fn or(self, other: Shape) -> Shape {
        Shape {
            parts: self.parts.max(other.parts),
            node_runs: self.node_runs.max(other.node_runs),
            files: self.files.max(other.files),
            checksums: self.checksums.max(other.checksums),
            edge_types: self.edge_types.max(other.edge_types),
            edge_features: self.edge_features.max(other.edge_features),
            name_bytes: self.name_bytes.max(other.name_bytes),
        }
    }
}

impl Footprint {
    /// Of a task whose graphs have these `shapes`, of which so many are `stored`.
    pub fn new<'a>(
        shapes: impl IntoIterator<Item = Shape>,
        stored: usize,
        plans: &[&Plan],
        exports: impl IntoIterator<Item = &'a Export>,
    ) -> Footprint {
        Footprint {
            shape: shapes.into_iter().fold(Shape::default(), Shape::or),
            other_graphs: stored.saturating_sub(1),
            input_files: plans.iter().map(|plan| plan.stored_files().count()).sum(),
            exports: exports.into_iter().map(|export| export.to).collect(),
            has_open_types: plans.iter().any(|plan| plan.has_open_types()),
        }
    }

    /// With `count` more edge types, whose relations' names take so many bytes.
    pub fn with_relations(&self, count: usize, name_bytes: usize) -> Footprint {
        let mut footprint = self.clone();
        footprint.shape.edge_types += count;
        footprint.shape.name_bytes += name_bytes;
        footprint
    }

    /// With as many relations as its inputs may turn out to have.
    pub fn at_most(&self) -> Footprint {
        let count = if self.has_open_types { 2 * MAX_EDGE_TYPES } else { 0 };
        self.with_relations(count, count * MAX_RELATION_BYTES)
    }

    /// In a process of so many `workers`, among `all_workers`.
    pub fn bytes(&self, workers: usize, all_workers: usize) -> usize {
        let Shape { parts, node_runs, files, checksums, edge_types, name_bytes, .. } = self.shape;
        let names =
            NAME_COPIES * name_bytes + all_workers * (edge_types * GATHERED_BYTES + name_bytes);
        let each =
            parts * PART_BYTES + node_runs * NODE_RUN_BYTES + edge_types * TYPE_BYTES + names;
        let graph = files * FILE_BYTES + checksums * CHECKSUM_BYTES + workers * each;
        let export = self.exports.iter().map(|&to| self.of_export(to, workers, all_workers)).max();
        self.input_files * INPUT_FILE_BYTES + (1 + self.other_graphs) * graph + export.unwrap_or(0)
    }

    fn of_export(&self, format: ExportFormat, workers: usize, all_workers: usize) -> usize {
        let Shape { parts, node_runs, edge_types, edge_features, .. } = self.shape;
        // Each type has its ends, and may have weights and edge ids.
        let arrays = edge_types * (3 + edge_features);
        match format {
            ExportFormat::Distdgl => {
                let counts = 2 * size_of::<u64>() * (2 + all_workers);
                (7 * parts + node_runs) * FILE_BYTES
                    + parts * edge_types * (BOOK_CELL_BYTES + workers * counts)
                    + workers * arrays * ENTRY_BYTES / 8
            }
            ExportFormat::Graphbolt => {
                (arrays + node_runs) * FILE_BYTES + workers * arrays * ENTRY_BYTES
            }
            ExportFormat::Parquet
            | ExportFormat::Mtx
            | ExportFormat::DglCoo
            | ExportFormat::Nodes => 0,
        }
    }

    /// What it is mostly for, in words.
    pub fn in_words(&self) -> String {
        let Shape { parts, files, edge_types, .. } = self.shape;
        let inputs = self.input_files;
        format!(
            "{inputs} input file(s), and a graph of {parts} part(s), {files} files and {} edge type(s)",
            edge_types.max(1)
        )
    }
}
