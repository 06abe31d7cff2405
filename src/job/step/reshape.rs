//! The steps that change a graph's nodes or edges, as the user writes them.

use std::path::PathBuf;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nodes;
use super::lists::{paths_or, paths_or_table};
use crate::formats::{Input, any_case, any_case_list, any_case_option};
use crate::job::{Duplicates, Layout, Order, Partition};

/// Reverses every edge.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Transpose {}

/// Gives the nodes new ids. Those that get the same one merge, and so do their edges.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Relabel {
    /// A table of old ids (its `src` column) and new ones (`dst`).
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Input>")]
    pub map: Input,
    /// The type of the nodes, in a graph of several.
    #[serde(rename = "type")]
    pub node_type: Option<String>,
    /// What becomes of a node that the map does not name.
    #[serde(deserialize_with = "any_case")]
    pub unmapped: Unmapped,
}

/// What becomes of a node that a map does not name.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unmapped {
    /// The job fails, and names it.
    #[default]
    Fail,
    /// It keeps its id.
    Keep,
    /// It is left out, with its edges.
    Drop,
}

/// Merges a multigraph's parallel edges, counts them, and writes where each one went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Simplify {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// How their weights merge.
    #[serde(deserialize_with = "any_case")]
    pub duplicates: Duplicates,
    /// The edge feature that gets their number (default: `count`).
    pub counts: String,
}

impl Default for Simplify {
    fn default() -> Self {
        Simplify { name: None, duplicates: Duplicates::default(), counts: "count".into() }
    }
}

/// Keeps some nodes, and the edges between them.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Subgraph {
    /// The nodes to keep. If they have a `type`, all those of other types stay too.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
}

/// Removes the edges between listed pairs of nodes. The nodes stay.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Remove {
    /// Their sources and targets. With a `type` or a `relation` column, only such edges go.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Input>")]
    pub pairs: Input,
}

/// Adds the nodes and edges of another graph. Equal ids are one node.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Union {
    /// Files of the other graph's edges, which are read under the same rules as this one's.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Input>")]
    pub input: Input,
    /// In place of `input`: the folder of a built graph.
    pub from: Option<PathBuf>,
}

/// Adds the nodes and edges of another graph, as nodes of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct DisjointUnion {
    /// Files of the other graph's edges, which are read under the same rules as this one's.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Input>")]
    pub input: Input,
    /// In place of `input`: the folder of a built graph.
    pub from: Option<PathBuf>,
    /// What goes before the ids of this graph and of the other (default: `0:` and `1:`).
    pub prefixes: [String; 2],
    /// A node feature to add: 0 for the nodes of this graph, and 1 for the other's.
    pub mark: Option<String>,
}

impl Default for DisjointUnion {
    fn default() -> Self {
        DisjointUnion {
            input: Input::default(),
            from: None,
            prefixes: ["0:".into(), "1:".into()],
            mark: None,
        }
    }
}

/// Writes each block of nodes, with its edges, as a graph of its own. By default the blocks are
/// the parts.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Split {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// A node feature that holds each node's block, from 0. A negative one is in none.
    pub feature: Option<String>,
    /// In place of a feature: the first number of each block, and the end of the last.
    pub offsets: Vec<u64>,
    /// Leave out the edges that are in no one block, and count them, rather than fail.
    pub drop_crossing: bool,
}

/// Replaces the graph by one whose nodes are its edges. Each leads to every other that starts
/// where it ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct LineGraph {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// Whether an edge also leads to those that go straight back (default: true).
    pub backtracking: bool,
}

impl Default for LineGraph {
    fn default() -> Self {
        LineGraph { name: None, backtracking: true }
    }
}

/// Numbers and places the nodes afresh. What is not set stays as the graph has it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Repartition {
    /// How many parts to cut the graph into.
    pub parts: Option<usize>,
    /// Which part each node goes to.
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub partition: Option<Partition>,
    /// The order of the nodes within a part.
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    /// Which arrays each part holds.
    #[serde(deserialize_with = "any_case_list")]
    pub layout: Vec<Layout>,
}
