//! `manifest.json`: what a stored graph holds. Nothing in it depends on where the job ran.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    Accounting, Arrays, JoinAccounting, NODES_FILE, Part, StoredFeature, StoredFile, StoredUpdate,
    look_afresh,
};
use crate::error::IoContext;
use crate::graph::{Direction, Domain, EdgeType, IdType, WeightType};
use crate::plan::{Balance, Duplicates, Earlier, Layout, Order, Partition, Plan, Remembered};
use crate::storage::{self, is_url};
use crate::{Error, Result};

/// The newest format that this release reads. It writes the oldest that holds a graph.
pub const FORMAT_VERSION: u64 = 2;
/// The node feature that is 1 for a node which an update has removed. No job can so name one.
pub const REMOVED: &str = "graphmill.removed";

pub const MANIFEST_FILE: &str = "manifest.json";
pub const RUN_FILE: &str = "run.json";
pub const REJECTED_FILE: &str = "rejected.jsonl";

/// What a stored graph holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    pub(crate) format: String,
    /// The version of the output format.
    pub version: u64,
    /// The number of nodes, which are numbered from 0.
    pub num_nodes: u64,
    /// How many of those numbers are of nodes that an update has removed.
    #[serde(default, skip_serializing_if = "super::accounting::is_zero")]
    pub removed_nodes: u64,
    /// The number of stored edges.
    pub num_edges: u64,
    /// The type of the original ids.
    pub id_type: IdType,
    /// The type of the node numbers in the arrays.
    pub index_type: IndexType,
    /// The type of the weights, if there are any.
    pub weight_type: Option<WeightType>,
    /// The names of the id spaces, in a typed graph: `src` and `dst` in a bipartite one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_types: Vec<String>,
    /// The types of the edges, in a typed graph, in sorted order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edge_types: Vec<EdgeType>,
    /// How many stored edges have each of those types.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges_by_type: Vec<u64>,
    /// What is stored with the nodes and edges, besides weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<StoredFeature>,
    /// How each table of nodes matched the graph.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_tables: Vec<JoinAccounting>,
    /// The steps that it has been through, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StoredStep>,
    pub(crate) options: Options,
    /// How its tables were read, for updates to do likewise.
    #[serde(default, skip_serializing_if = "Remembered::is_empty")]
    pub(crate) input: Remembered,
    /// The key of each update that it holds, with the generation that this made.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, u64>,
    /// What the last update did, if it has had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<StoredUpdate>,
    /// The folder of each update that was written to a bucket, by its generation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) data_folders: BTreeMap<u64, String>,
    /// What became of the input's rows.
    pub accounting: Accounting,
    pub(crate) checksum_block_bytes: u64,
    /// The parts, in order.
    pub parts: Vec<Part>,
    /// The files that belong to no part.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) files: BTreeMap<String, StoredFile>,
}

/// A step that a graph has been through.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredStep {
    /// What it did, as a job file says it: `top-k`.
    pub op: String,
    /// The folder that holds its result, within the graph's, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// The number of nodes after it.
    pub num_nodes: u64,
    /// The number of edges after it.
    pub num_edges: u64,
    /// What else it counted, such as listed ids that it skipped.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, u64>,
}

/// The type of the node numbers in a graph's arrays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexType {
    /// For up to 2^31 - 1 nodes.
    Int32,
    /// For more.
    Int64,
}

impl IndexType {
    /// The narrowest for so many nodes.
    pub(crate) fn of(nodes: u64) -> IndexType {
        if nodes <= crate::hooks::max_int32_nodes() { IndexType::Int32 } else { IndexType::Int64 }
    }
}

/// The options that shaped the graph.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub bipartite: bool,
    pub undirected: bool,
    pub drop_self_loops: bool,
    pub duplicates: Duplicates,
    pub order: Order,
    pub partition: Partition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imbalance: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub balance: Vec<Balance>,
    pub layout: Vec<Layout>,
    pub edge_ids: bool,
}

impl Options {
    pub fn of(plan: &Plan) -> Options {
        Options {
            bipartite: plan.graph.bipartite,
            undirected: plan.graph.undirected,
            drop_self_loops: plan.graph.drop_self_loops,
            duplicates: plan.graph.duplicates,
            order: plan.graph.order,
            partition: plan.partition,
            imbalance: (plan.partition == Partition::Locality).then_some(plan.imbalance),
            balance: plan.balance.clone(),
            layout: plan.layout.clone(),
            edge_ids: plan.edge_ids,
        }
    }
}

impl Manifest {
    pub(crate) const FORMAT: &str = "graphmill";

    /// Reads the manifest in `folder`, and checks that it agrees with itself.
    pub(crate) fn read(folder: &Path) -> Result<Manifest> {
        Manifest::read_file(folder, Path::new(MANIFEST_FILE))
    }

    /// Does so with the one of this `name`, such as that of an earlier generation.
    pub(super) fn read_file(folder: &Path, name: &Path) -> Result<Manifest> {
        let path = folder.join(name);
        look_afresh(&path);
        if !is_url(folder) {
            std::fs::metadata(folder).cannot("open", folder)?;
        }
        let text = match storage::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(Error::NotAGraph { path: folder.into() });
            }
            other => other.cannot("read", &path)?,
        };
        Manifest::parse(folder, &path, &text)
    }

    /// From the `text` of the file at `path`, of the graph in `folder`.
    pub(super) fn parse(folder: &Path, path: &Path, text: &[u8]) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Signature {
            format: Option<String>,
            version: Option<u64>,
        }
        let signature: Signature =
            serde_json::from_slice(text).map_err(|error| Error::damaged(path, error))?;
        if signature.format.as_deref() != Some(Self::FORMAT) {
            return Err(Error::NotAGraph { path: folder.into() });
        }
        if let Some(version) = signature.version.filter(|&version| version > FORMAT_VERSION) {
            return Err(Error::NewerFormat { path: folder.into(), version });
        }
        let manifest: Manifest =
            serde_json::from_slice(text).map_err(|error| Error::damaged(path, error))?;
        manifest.check().map_err(|problem| Error::damaged(path, problem))?;
        Ok(manifest)
    }

    /// Sets its version to the oldest whose readers and writers get it right.
    pub(crate) fn settle_version(&mut self) {
        let is_beyond_first = self.accounting.rows_filtered > 0
            || self.removed_nodes > 0
            || self.options.order == Order::Natural
            || !(self.keys.is_empty() && self.input.masks.is_empty())
            || self.features.iter().any(|feature| feature.coding.is_some());
        self.version = if is_beyond_first { 2 } else { 1 };
    }

    /// Its features, as further rows must go on from them.
    pub(crate) fn earlier_features(&self) -> Vec<Earlier> {
        let earlier = |it: &StoredFeature| Earlier {
            name: it.name.clone(),
            domain: it.domain,
            node_type: it.types.first().and_then(|&at| self.node_types.get(at)).cloned(),
            edge_types: it
                .types
                .iter()
                .filter_map(|&at| self.edge_types.get(at))
                .cloned()
                .collect(),
            dtype: it.dtype,
            coding: it.coding.as_deref().cloned().unwrap_or_default(),
            classes: it.classes.clone().unwrap_or_default(),
        };
        self.features.iter().map(earlier).collect()
    }

    /// The places of its node types or of its edge types. An untyped graph has one of each.
    pub(crate) fn types(&self, domain: Domain) -> Range<usize> {
        0..match domain {
            Domain::Node => self.node_types.len().max(1),
            Domain::Edge => self.edge_types.len().max(1),
        }
    }

    /// For each edge type, that of its edges' reverses in an undirected graph, and whether it is
    /// itself the one that was made for them.
    pub(crate) fn reverse_types(&self) -> Vec<(usize, bool)> {
        let mut reverses: Vec<_> = self.types(Domain::Edge).map(|index| (index, false)).collect();
        for (index, of) in self.edge_types.iter().enumerate() {
            if let Ok(back) = self.edge_types.binary_search(&of.reversed()) {
                (reverses[back], reverses[index]) = ((index, true), (back, false));
            }
        }
        reverses
    }

    /// The node types of an edge type's two ends, by their places.
    pub(crate) fn ends_of(&self, edge_type: usize) -> [usize; 2] {
        EdgeType::ends(&self.edge_types, edge_type, &self.node_types)
    }

    /// The names of the files that each part must have.
    pub(crate) fn part_files(&self) -> Vec<String> {
        let arrays = Direction::all_of(&self.options.layout)
            .into_iter()
            .flat_map(|direction| Arrays::of(self, direction).with_lengths(0, 0));
        let names = arrays.map(|(array, _)| array.file).chain([NODES_FILE]).map(String::from);
        names.chain(self.features.iter().map(|feature| feature.file.clone())).collect()
    }

    pub(crate) fn all_parts(&self) -> Vec<usize> {
        (0..self.parts.len()).collect()
    }

    /// Those names in each of some `parts`, with its part.
    pub(crate) fn files_of(
        &self,
        parts: Vec<usize>,
    ) -> impl Iterator<Item = (usize, String)> + use<> {
        let names = self.part_files();
        parts
            .into_iter()
            .flat_map(move |part| names.clone().into_iter().map(move |name| (part, name)))
    }

    /// Every file that it lists, by its path within the graph's folder.
    pub(crate) fn all_files(&self) -> impl Iterator<Item = (PathBuf, &StoredFile)> {
        let folders = self
            .parts
            .iter()
            .map(|part| (part.path.as_str(), &*part.files))
            .chain([("", &self.files)]);
        folders.flat_map(|(folder, files)| {
            files.iter().map(move |(name, file)| (Path::new(folder).join(name), file))
        })
    }
}
