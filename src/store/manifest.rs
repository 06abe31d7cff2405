//! `manifest.json`: what a stored graph holds. Nothing in it depends on where the job ran.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Arrays, Direction, Domain, JoinAccounting, NODES_FILE, StoredFeature, StoredUpdate};
use crate::error::IoContext;
use crate::formats::MAX_FEATURE_BYTES;
use crate::graph::{EdgeType, IdType, WeightType};
use crate::job::{Balance, Duplicates, Layout, Order, Partition, Plan};
use crate::{Error, Result};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u64 = 1;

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
    /// What the last update did, if it has had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<StoredUpdate>,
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

/// What became of the input's rows. Rows read and edges added equal the edges stored, merged and
/// dropped and the rows rejected.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accounting {
    /// Data rows of the edge files: all but headers, comments and blank lines.
    pub rows_read: u64,
    /// Bad rows that were skipped on request.
    pub rows_rejected: u64,
    /// Edges added because a symmetric matrix stores only one triangle.
    pub edges_mirrored: u64,
    /// Edges added to make the graph undirected.
    pub edges_reversed: u64,
    /// Self loops left out on request.
    pub self_loops_dropped: u64,
    /// Duplicates merged into an earlier edge.
    pub edges_merged: u64,
    /// Edges that a job's steps added.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub edges_added: u64,
    /// Edges that a job's steps or an update removed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub edges_removed: u64,
    /// Edges in the graph.
    pub edges_stored: u64,
    /// Comment lines, which are not rows.
    pub comment_lines: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Accounting {
    /// Adds that of a graph whose edges join this one's.
    pub(crate) fn add(&mut self, other: &Accounting) {
        self.rows_read += other.rows_read;
        self.rows_rejected += other.rows_rejected;
        self.edges_mirrored += other.edges_mirrored;
        self.edges_reversed += other.edges_reversed;
        self.self_loops_dropped += other.self_loops_dropped;
        self.edges_merged += other.edges_merged;
        self.edges_added += other.edges_added;
        self.edges_removed += other.edges_removed;
        self.edges_stored += other.edges_stored;
        self.comment_lines += other.comment_lines;
    }

    pub(crate) fn balances(&self) -> bool {
        let total = |counts: &[u64]| counts.iter().map(|&count| u128::from(count)).sum::<u128>();
        total(&[self.rows_read, self.edges_mirrored, self.edges_reversed, self.edges_added])
            == total(&[
                self.rows_rejected,
                self.self_loops_dropped,
                self.edges_merged,
                self.edges_removed,
                self.edges_stored,
            ])
    }
}

/// A set of nodes, and their edges.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// Its folder, within the graph's.
    pub path: String,
    /// The half-open ranges of node numbers that it owns, in row order.
    pub rows: Vec<[u64; 2]>,
    /// The number of edges from its nodes, or to them if only CSC is stored.
    pub num_edges: u64,
    /// The number of edges to its nodes, if CSC is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub num_in_edges: Option<u64>,
    /// How many of its rows have each of the graph's node types. Within each range of `rows`, the
    /// types follow each other in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes_by_type: Vec<u64>,
    /// The same for each range of `rows`, once a typed part has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes_by_range: Vec<Vec<u64>>,
    pub(crate) files: BTreeMap<String, StoredFile>,
}

impl Part {
    pub(crate) fn folder_name(index: usize) -> String {
        format!("part-{index:05}")
    }

    /// The number of nodes that it owns.
    pub fn num_nodes(&self) -> u64 {
        self.ranges().map(|range| range.end - range.start).sum()
    }

    pub(crate) fn num_edges_of(&self, direction: Direction) -> u64 {
        self.num_in_edges.filter(|_| direction == Direction::In).unwrap_or(self.num_edges)
    }

    /// Its number of nodes of each type, even in an untyped graph.
    pub(crate) fn type_sizes(&self) -> Vec<u64> {
        if self.nodes_by_type.is_empty() {
            vec![self.num_nodes()]
        } else {
            self.nodes_by_type.clone()
        }
    }

    /// Its rows in order, as runs of a node type and a number of rows.
    pub(crate) fn type_runs(&self) -> impl Iterator<Item = (usize, u64)> + use<> {
        let ranges = match &self.nodes_by_range[..] {
            [] => vec![self.type_sizes()],
            ranges => ranges.to_vec(),
        };
        ranges.into_iter().flat_map(|sizes| sizes.into_iter().enumerate())
    }

    /// Gives it a further range from the number `first` on, with so many nodes of each type.
    pub(crate) fn append(&mut self, first: u64, sizes: &[u64]) {
        let nodes @ 1.. = sizes.iter().sum::<u64>() else { return };
        self.rows.push([first, first + nodes]);
        if !self.nodes_by_type.is_empty() {
            if self.nodes_by_range.is_empty() {
                self.nodes_by_range.push(self.nodes_by_type.clone());
            }
            self.nodes_by_range.push(sizes.into());
            self.nodes_by_type.iter_mut().zip(sizes).for_each(|(total, size)| *total += size);
        }
    }

    /// Whether `nodes_by_range` is absent, or adds up both to the ranges and to the types.
    fn ranges_add_up(&self) -> bool {
        let (table, types) = (&self.nodes_by_range, self.nodes_by_type.len());
        let of_range = |sizes: &Vec<u64>| {
            let sum = sizes.iter().try_fold(0u64, |sum, &size| sum.checked_add(size));
            sum.filter(|_| sizes.len() == types)
        };
        let of_type = |index: usize| table.iter().map(|sizes| sizes[index]).sum::<u64>();
        table.is_empty()
            || (table
                .iter()
                .map(of_range)
                .eq(self.ranges().map(|rows| Some(rows.end - rows.start)))
                && (0..types).map(of_type).eq(self.nodes_by_type.iter().copied()))
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.rows.iter().map(|&[start, end]| start..end)
    }
}

/// A file's size, and the XXH3-64 of each of its blocks in hexadecimal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredFile {
    pub bytes: u64,
    pub xxh3: Vec<String>,
}

impl Manifest {
    pub(crate) const FORMAT: &str = "graphmill";

    /// Reads the manifest in `folder`, and checks that it agrees with itself.
    pub(crate) fn read(folder: &Path) -> Result<Manifest> {
        Manifest::read_file(folder, Path::new(MANIFEST_FILE))
    }

    /// Does so with the one of this `name`, such as that of an earlier generation.
    pub(super) fn read_file(folder: &Path, name: &Path) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Signature {
            format: Option<String>,
            version: Option<u64>,
        }
        let path = folder.join(name);
        std::fs::metadata(folder).cannot("open", folder)?;
        let text = match std::fs::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(Error::NotAGraph { path: folder.into() });
            }
            other => other.cannot("read", &path)?,
        };
        let signature: Signature =
            serde_json::from_slice(&text).map_err(|error| Error::damaged(&path, error))?;
        if signature.format.as_deref() != Some(Self::FORMAT) {
            return Err(Error::NotAGraph { path: folder.into() });
        }
        if let Some(version) = signature.version.filter(|&version| version > FORMAT_VERSION) {
            return Err(Error::NewerFormat { path: folder.into(), version });
        }
        let manifest: Manifest =
            serde_json::from_slice(&text).map_err(|error| Error::damaged(&path, error))?;
        manifest.check().map_err(|problem| Error::damaged(&path, problem))?;
        Ok(manifest)
    }

    /// The places of its node types or of its edge types. An untyped graph has one of each.
    pub(crate) fn types(&self, domain: Domain) -> Range<usize> {
        0..match domain {
            Domain::Node => self.node_types.len().max(1),
            Domain::Edge => self.edge_types.len().max(1),
        }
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

    /// Each of those, with each part's index.
    pub(crate) fn files_of_parts(&self) -> impl Iterator<Item = (Option<usize>, String)> + use<> {
        let names = self.part_files();
        (0..self.parts.len())
            .flat_map(move |part| names.clone().into_iter().map(move |name| (Some(part), name)))
    }

    /// Every file that it lists, by its path within the graph's folder.
    pub(crate) fn all_files(&self) -> impl Iterator<Item = (PathBuf, &StoredFile)> {
        let folders = self
            .parts
            .iter()
            .map(|part| (part.path.as_str(), &part.files))
            .chain([("", &self.files)]);
        folders.flat_map(|(folder, files)| {
            files.iter().map(move |(name, file)| (Path::new(folder).join(name), file))
        })
    }

    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let require = |holds: bool, problem| if holds { Ok(()) } else { Err(problem) };
        let mut ranges: Vec<_> = self.parts.iter().flat_map(|part| part.rows.clone()).collect();
        ranges.sort_unstable();
        let end = ranges
            .iter()
            .try_fold(0, |next, &[start, end]| (start == next && end >= start).then_some(end));
        require(
            end == Some(self.num_nodes) && !self.parts.is_empty(),
            "the parts do not own each node once",
        )?;

        let total = |count: fn(&Part) -> Option<u64>| {
            self.parts.iter().try_fold(0u64, |sum, part| sum.checked_add(count(part)?))
        };
        require(
            total(|part| Some(part.num_edges)) == Some(self.num_edges),
            "the parts' edges do not add up",
        )?;
        let in_edges = self.options.layout.contains(&Layout::Csc).then_some(self.num_edges);
        require(total(|part| part.num_in_edges) == in_edges, "the parts' in-edges do not add up")?;
        require(
            self.accounting.balances() && self.accounting.edges_stored == self.num_edges,
            "the rows are not accounted for",
        )?;

        let typed = |part: &Part| {
            let nodes =
                part.nodes_by_type.iter().try_fold(0u64, |sum, &nodes| sum.checked_add(nodes));
            part.nodes_by_type.len() == self.node_types.len()
                && part.ranges_add_up()
                && (self.node_types.is_empty() || nodes == Some(part.num_nodes()))
        };
        require(self.parts.iter().all(typed), "the node types do not add up")?;
        let has_ends = |ends: &EdgeType| {
            [&ends.src, &ends.dst].iter().all(|end| self.node_types.contains(end))
        };
        let typed_edges =
            self.edges_by_type.iter().try_fold(0u64, |sum, &edges| sum.checked_add(edges));
        require(
            self.edge_types.iter().all(has_ends)
                && self.edges_by_type.len() == self.edge_types.len()
                && (self.node_types.is_empty() || typed_edges == Some(self.num_edges)),
            "the edge types do not add up",
        )?;
        let is_sound = |feature: &StoredFeature| {
            let (types, count) = match feature.domain {
                Domain::Node => (self.node_types.len(), 1..=1),
                Domain::Edge => (self.edge_types.len(), 0..=usize::MAX),
            };
            feature.types.is_sorted()
                && count.contains(&feature.types.len())
                && feature.types.iter().all(|&index| index < types.max(1))
                && (1..=MAX_FEATURE_BYTES).contains(&feature.row_bytes())
                && self.parts.iter().all(|part| part.files.contains_key(&feature.file))
        };
        require(self.features.iter().all(is_sound), "a feature has no type, shape or file")?;
        require(
            !self.options.layout.is_empty() && self.checksum_block_bytes > 0,
            "it has no layout or no block size",
        )?;
        let inside = |path: &Path| {
            path.components().all(|component| matches!(component, Component::Normal(_)))
        };
        let mut paths = self
            .all_files()
            .map(|(path, _)| path)
            .chain(self.parts.iter().map(|part| PathBuf::from(&part.path)));
        require(paths.all(|path| inside(&path)), "a path leads out of the graph's folder")
    }
}
