//! What graph the edges make and how it is stored, as the user writes that.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::{any_case, any_case_list};

/// The most parts that a graph can have.
pub const MAX_PARTS: usize = 1 << 16;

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
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// As sorted, but each node type by itself: one whose ids are all integers goes by their values.
    Natural,
}

/// Which part each node goes to.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

    #[schemars(skip)]
    Assignment,
}

/// What [`Partition::Locality`] can spread evenly over the parts, besides the nodes.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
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
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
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
