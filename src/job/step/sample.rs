//! The steps that pick some of each node's edges, as the user writes them.

use std::collections::BTreeMap;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lists::{paths_or, paths_or_table};
use super::{Direction, Nodes};
use crate::formats::any_case;

/// Keeps the heaviest of each node's edges. Ties go to the one that is stored first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct TopK {
    /// How many each node keeps.
    pub k: u64,
    /// What ranks them: `weight` (the default), or an edge feature.
    pub by: String,
    /// Keep the lightest instead.
    pub ascending: bool,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
}

impl Default for TopK {
    fn default() -> Self {
        TopK { k: 0, by: "weight".into(), ascending: false, direction: Direction::default() }
    }
}

/// Keeps a random sample of each node's edges, drawn without replacement.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Sample {
    /// How many each node keeps; -1 is all. Beside `fanouts`: how many of each other type.
    pub fanout: Option<i64>,
    /// How many it keeps of each relation, or type such as `user:buys:item`.
    pub fanouts: BTreeMap<String, i64>,
    /// Draw in proportion to this: `weight`, or an edge feature (default: uniformly).
    pub weights: Option<String>,
    /// Another seed gives other draws.
    pub seed: u64,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
}

/// Writes batches for GNN training: seed nodes, and sampled neighbours over several hops.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Minibatches {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// The seed nodes (default: all).
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
    /// How many edges each node gets in each hop, from the seeds outward; -1 is all.
    pub fanouts: Vec<i64>,
    /// How many seeds a batch has (default: 1,024).
    pub batch_size: u64,
    /// Deal the seeds to the batches at random (the default), and not in order of their numbers.
    pub shuffle: bool,
    /// How the edges are drawn.
    #[serde(deserialize_with = "any_case")]
    pub sampler: Sampler,
    /// Draw in proportion to this: `weight`, or an edge feature (default: uniformly).
    pub weights: Option<String>,
    /// Another seed gives other draws.
    pub seed: u64,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
}

impl Default for Minibatches {
    fn default() -> Self {
        Minibatches {
            name: None,
            nodes: Nodes::default(),
            fanouts: Vec::new(),
            batch_size: 1024,
            shuffle: true,
            sampler: Sampler::default(),
            weights: None,
            seed: 0,
            direction: Direction::default(),
        }
    }
}

/// How a minibatch's edges are drawn.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sampler {
    /// For each node by itself, without replacement.
    #[default]
    #[value(alias = "neighbour")]
    Neighbor,
    /// So that a batch's nodes share neighbours. The fanout is a mean.
    Labor,
}
