//! Which edges an index has, in what order, and where it is kept.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::graph::{Direction, Domain};
use crate::plan::WEIGHT;
use crate::store::Manifest;
use crate::{Error, Result};

/// What a sampler needs to have prepared. Each choice has an index of its own.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct IndexOptions {
    /// Which of a node's edges are drawn (default: those that come in).
    pub direction: Direction,
    /// A feature of integers or times. An edge has its own, or else its neighbour's, or else none,
    /// and then counts at any time.
    pub time: Option<String>,
    /// Draw in proportion to this: `weight`, or an edge feature. Types that lack it weigh 1.
    pub weights: Option<String>,
    /// Leave out the edges for which this feature is 0. Types that lack it stay whole.
    pub mask: Option<String>,
    /// Where to keep indexes (default: beside the graph, or else in the user's cache).
    pub folder: Option<PathBuf>,
    /// Treats all nodes as one type, and all edges.
    pub(crate) merges_types: bool,
}

impl IndexOptions {
    /// Requires a graph to have the features that it names.
    pub(crate) fn check(&self, manifest: &Manifest) -> Result<()> {
        let uses = [
            ("times", &self.time, true, true),
            ("weights", &self.weights, false, false),
            ("a mask", &self.mask, false, true),
        ];
        for (purpose, name, may_be_of_nodes, needs_integers) in uses {
            let Some(name) = name else { continue };
            let all = manifest.features.iter().filter(|it| it.name == *name);
            let own = Vec::from_iter(all.filter(|it| may_be_of_nodes || it.domain == Domain::Edge));
            let are_weights = !needs_integers && name == WEIGHT && manifest.weight_type.is_some();
            let (problem, help) = if own.is_empty() && !are_weights {
                let of = if may_be_of_nodes { "feature" } else { "edge feature" };
                (format!("the graph has no {of} {name:?}"), "`inspect` lists its features")
            } else if own.iter().any(|it| !it.is_scalar() || it.classes.is_some()) {
                (format!("{name:?} holds vectors or labels"), "choose a feature of one number")
            } else if needs_integers && own.iter().any(|it| it.dtype.is_float()) {
                (
                    format!("{name:?} holds floats"),
                    "build it with `dtype = \"i64\"`, and no transform",
                )
            } else {
                continue;
            };
            return Err(Error::invalid(format!("{problem}, and so cannot give {purpose}"), help));
        }
        Ok(())
    }
}
