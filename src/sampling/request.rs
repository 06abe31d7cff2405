//! What a sampler is asked for, and what it gives.

use super::Gathered;

/// How neighbours are drawn.
#[derive(Debug, Default, Clone)]
#[non_exhaustive]
pub struct Draw {
    /// For each hop, how many edges a node gets of each edge type; -1 is all. One number stands for
    /// every type.
    pub fanouts: Vec<Vec<i64>>,
    /// Draw with replacement.
    pub replace: bool,
    /// Take the latest edges, and draw none.
    pub latest: bool,
    /// Give each seed nodes of its own. Seeds with times always have.
    pub disjoint: bool,
    /// In place of the drawn edges, give all between the sampled nodes. That costs their degrees.
    pub induced: bool,
    /// The most edges that a sample may have, if that is less than 2^31.
    pub(crate) most_edges: Option<usize>,
}

impl Draw {
    /// Uniformly and without replacement, with one fanout for each hop.
    pub fn new(fanouts: impl IntoIterator<Item = i64>) -> Draw {
        Draw { fanouts: fanouts.into_iter().map(|it| vec![it]).collect(), ..Draw::default() }
    }
}

/// The nodes to start from.
#[derive(Debug, Default, Clone)]
#[non_exhaustive]
pub struct Batch {
    /// Those of each type. A node may be listed twice.
    pub seeds: Vec<Seeds>,
    /// Edges never to draw, in either direction.
    pub barred: Vec<Link>,
    pub(super) stream: [u64; 3],
}

impl Batch {
    /// One whose draws follow from a random `seed`, an `epoch`, and its `number` in that.
    pub fn new(seeds: impl Into<Vec<Seeds>>, seed: u64, epoch: u64, number: u64) -> Batch {
        Batch { seeds: seeds.into(), barred: Vec::new(), stream: [seed, epoch, number] }
    }
}

/// Seeds of one node type.
#[derive(Debug, Default, Clone)]
#[non_exhaustive]
pub struct Seeds {
    /// Its place in the manifest.
    pub node_type: usize,
    /// Their numbers.
    pub numbers: Vec<u64>,
    /// In an index with times: the latest that each may see, on every hop.
    pub times: Vec<i64>,
}

impl Seeds {
    /// Seeds without times.
    pub fn new(node_type: usize, numbers: impl Into<Vec<u64>>) -> Seeds {
        Seeds { node_type, numbers: numbers.into(), times: Vec::new() }
    }
}

/// The edges of one type between two nodes.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    /// Its place in the manifest.
    pub edge_type: usize,
    /// The numbers of the source and of the target.
    pub ends: [u64; 2],
    /// Where edges have times, only those of this one are barred, and only for seeds that have it too.
    /// To a later seed they are the past.
    pub time: i64,
}

/// A sampled subgraph.
#[derive(Debug, Default, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// For each node type.
    pub nodes: Vec<SampledNodes>,
    /// For each edge type.
    pub edges: Vec<SampledEdges>,
}

/// The seeds in order, and then each hop's new nodes. Only those are expanded in the next.
#[derive(Debug, Default, Clone, PartialEq)]
#[non_exhaustive]
pub struct SampledNodes {
    /// Their numbers.
    pub numbers: Vec<u64>,
    /// In a disjoint sample: each one's seed, by its place among all of the batch.
    pub roots: Vec<u64>,
    /// How many are seeds, and how many each hop has added.
    pub counts: Vec<usize>,
    /// A row of each feature for each.
    pub features: Vec<Gathered>,
}

/// Each hop's edges in turn.
#[derive(Debug, Default, Clone, PartialEq)]
#[non_exhaustive]
pub struct SampledEdges {
    /// The place of each one's neighbour among the sampled nodes of its type.
    pub neighbors: Vec<u64>,
    /// That of the node that it was drawn for.
    pub nodes: Vec<u64>,
    /// Their numbers.
    pub numbers: Vec<u64>,
    /// How many each hop has. An induced sample has one count for all.
    pub counts: Vec<usize>,
    /// A row of each feature for each.
    pub features: Vec<Gathered>,
    /// Where they are in the index.
    pub(super) positions: Vec<u64>,
}
