//! Samples the neighbourhoods of seed nodes, for training on a graph that need not fit in memory.
//!
//! A [`NeighborSampler`] maps an *index* of the graph's edges, which is built once and kept. Drawing
//! from a node costs its fanout, and not its degree. A sample depends only on its [`Batch`] and its
//! [`Draw`], so any number of threads or processes can share the work.
//!
//! Nodes and edges are numbered from 0 within their types, in order of their numbers in the graph.
//!
//! ```
//! use graphmill::sampling::{Batch, Draw, IndexOptions, Seeds};
//! use graphmill::{Config, Graph, Job, Runner};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let (edges, out) = (folder.path().join("likes.csv"), folder.path().join("likes"));
//! std::fs::write(&edges, "src,dst\n1,0\n2,0\n3,0\n3,1\n")?;
//! graphmill::run(&Job::new([edges], &out), &Config::default())?;
//!
//! let options = IndexOptions::default();
//! let sampler = Runner::new().sampler(&Graph::open(&out)?, &options, &Config::default())?;
//! let sample = sampler.sample(&Batch::new([Seeds::new(0, [0])], 7, 0, 0), &Draw::new([2]))?;
//! assert_eq!(sample.nodes[0].counts, [1, 2]);
//! assert_eq!(sample.edges[0].nodes, [0, 0]);
//! # Ok(())
//! # }
//! ```

mod column;
mod features;
mod hops;
mod index;
mod members;
mod options;
mod request;
mod urn;

pub use self::features::Gathered;
pub(crate) use self::features::{Features, named};
pub(crate) use self::index::{Index, Layout};
pub use self::options::IndexOptions;
pub use self::request::{Batch, Draw, Link, Sample, SampledEdges, SampledNodes, Seeds};
use crate::store::Graph;
use crate::{Error, Result};

/// Samples one generation of a graph. [`Runner::sampler`](crate::Runner::sampler) opens one.
pub struct NeighborSampler {
    index: Index,
    features: Features,
}

impl NeighborSampler {
    pub(crate) fn new(index: Index) -> NeighborSampler {
        NeighborSampler { index, features: Features::default() }
    }

    /// Has each sample bring the features with these `names` from its `graph`, of nodes and of edges.
    /// The edges' weights are called `weight`.
    pub fn with_features(self, graph: &Graph, names: &[String]) -> Result<NeighborSampler> {
        let wanted = named(graph.manifest(), names);
        if let Some(name) = names.iter().find(|&name| wanted.iter().all(|it| it.name != *name)) {
            let problem = format!("the graph has no feature {name:?}");
            return Err(Error::invalid(problem, "`inspect` lists its features"));
        }
        Ok(NeighborSampler { features: Features::open(graph, wanted)?, ..self })
    }

    /// The neighbourhoods of a `batch` of seeds.
    pub fn sample(&self, batch: &Batch, draw: &Draw) -> Result<Sample> {
        let mut sample = hops::sample(&self.index, batch, draw)?;
        self.features.gather(&self.index, &mut sample)?;
        Ok(sample)
    }

    /// Whether the index has an edge of this type and these ends, at whatever time. That is a search
    /// in an index without times, and a scan of the node's edges in one with them.
    pub fn has_edge(&self, link: &Link) -> Result<bool> {
        self.index.has_edge(link)
    }
}
