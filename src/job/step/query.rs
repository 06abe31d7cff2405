//! The steps that write a table about the graph, as the user writes them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lists::{paths_or, paths_or_table};
use super::{Direction, Nodes};
use crate::formats::{Input, any_case};

/// Writes a table of each node's number of edges, in and out.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Degrees {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
}

/// Writes a table that says of each listed pair whether it is an edge, and which.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct FindEdges {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// Their sources and targets. With a `type` or a `relation` column, only such edges count.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Input>")]
    pub pairs: Input,
}

/// Writes a table of the edges of some nodes.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Rows {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// The nodes.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
}
