//! The steps that compute features and tensors, as the user writes them.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Direction;
use crate::formats::any_case;
use crate::graph::Domain;
use crate::job::{Duplicates, Missing};

/// Stores what each node gathers of a feature from its neighbours, over some hops.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Propagate {
    /// The node feature to start from.
    pub feature: String,
    /// How many times it passes along the edges (default: 1).
    pub hops: u64,
    /// How a node combines what it gets. Without a neighbour it gets 0.
    #[serde(deserialize_with = "any_case")]
    pub reduce: Reduce,
    /// Scale what each edge carries by this: `weight`, or an edge feature. A degree is then
    /// their sum.
    pub weights: Option<String>,
    /// What becomes of a node type that sends, but lacks the feature.
    #[serde(deserialize_with = "any_case")]
    pub missing: Missing,
    /// Also pass each node its own value, with weight 1.
    pub self_loops: bool,
    /// Store each hop's result, as SIGN needs, and not only the last.
    pub every_hop: bool,
    /// What the result of hop K is called before `_hopK` (default: the feature's name).
    pub name: Option<String>,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Propagate {
    fn default() -> Self {
        Propagate {
            feature: String::new(),
            hops: 1,
            reduce: Reduce::default(),
            weights: None,
            missing: Missing::Fail,
            self_loops: false,
            every_hop: false,
            name: None,
            direction: Direction::default(),
            edge_types: Vec::new(),
        }
    }
}

/// How a node combines what its neighbours send.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reduce {
    /// The total, added in order of the neighbours' numbers.
    #[default]
    Sum,
    /// The total over the node's degree.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The total, each over the roots of both ends' degrees, as in GCN, SGC and SIGN.
    Symmetric,
}

/// Stores an edge feature that is computed from a feature of each of its ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Score {
    /// The feature of the source.
    pub src: String,
    /// The feature of the target (default: the same).
    pub dst: Option<String>,
    /// What is made of the two.
    #[serde(deserialize_with = "any_case")]
    pub combine: Combine,
    /// The new feature (default: `score`).
    pub name: String,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Score {
    fn default() -> Self {
        Score {
            src: String::new(),
            dst: None,
            combine: Combine::default(),
            name: "score".into(),
            edge_types: Vec::new(),
        }
    }
}

/// What an edge makes of its source's and its target's features.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Combine {
    /// The sum of their products.
    #[default]
    Dot,
    /// Their sum, element by element.
    Add,
    /// The source's less the target's.
    Sub,
    /// Their product, element by element.
    Mul,
    /// The source's over the target's.
    Div,
}

/// Stores the embedding buckets that each node's or edge's ids hash to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Hash {
    /// Features of integers or labels, which are hashed together (default: the node's own id).
    pub features: Vec<String>,
    /// Whether those are of each `node` (the default) or `edge`.
    #[serde(deserialize_with = "any_case")]
    pub of: Domain,
    /// How many buckets there are.
    pub buckets: u64,
    /// How many hashes each gets (default: 1).
    pub seeds: u64,
    /// The new feature (default: `bucket`).
    pub name: String,
}

impl Default for Hash {
    fn default() -> Self {
        Hash { features: Vec::new(), of: Domain::Node, buckets: 0, seeds: 1, name: "bucket".into() }
    }
}

/// Writes the edges as a sparse tensor in sorted, coalesced N-d COO.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Tensor {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// One to nine of `src`, `dst`, `relation` and the edge features that hold integers or labels.
    pub coords: Vec<String>,
    /// The size of each dimension (default: as many as there are, or one past the greatest).
    pub shape: Vec<u64>,
    /// `weight`, or an edge feature (default: the weights, or else each edge counts 1).
    pub values: Option<String>,
    /// What becomes of entries with the same coordinates.
    #[serde(deserialize_with = "any_case")]
    pub duplicates: Duplicates,
    /// How many equal parts to write (default: as many as the graph has).
    pub parts: Option<usize>,
}
