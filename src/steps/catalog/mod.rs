//! The steps of a job: operators that run in order on the sharded graph, before it is committed.
//!
//! Each is one `[[step]]` of a job file, or one [`Step`] in [`Job::steps`](crate::Job::steps).
//! `docs/steps.md` says what each one writes.
//!
//! ```
//! use graphmill::step::{Degrees, TopK};
//! use graphmill::{Config, Job};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let (edges, out) = (folder.path().join("likes.csv"), folder.path().join("likes"));
//! std::fs::write(&edges, "src,dst,weight\nann,tea,5\nbob,tea,2\ncyd,tea,4\n")?;
//!
//! let mut job = Job::new([edges], &out);
//! let mut strongest = TopK::default();
//! strongest.k = 2;
//! job.steps = vec![strongest.into(), Degrees::default().into()];
//! assert_eq!(graphmill::run(&job, &Config::default())?.manifest.num_edges, 2);
//! assert!(out.join("results/degrees").is_dir());
//! # Ok(())
//! # }
//! ```

mod communities;
mod components;
mod cores;
mod degrees;
mod disjoint_union;
mod distances;
mod find_edges;
mod hash;
mod line_graph;
mod minibatches;
mod pagerank;
mod propagate;
mod relabel;
mod remove;
mod repartition;
mod rows;
mod sample;
mod score;
mod simplify;
mod split;
mod subgraph;
mod tensor;
mod top_k;
mod transpose;
mod triangles;
mod union;
mod walks;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub use super::nodes::Nodes;
use super::{Description, Effect, Operation, Reads};
pub use crate::graph::Direction;
use crate::plan::file::BadKey;

/// Lists each step once, with the `op` that a job file calls it by.
macro_rules! steps {
    ($($op:literal => $file:ident::$name:ident,)*) => {
        $(pub use $file::*;)*

        /// One operator of a job. Each kind converts into it.
        #[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "op")]
        #[non_exhaustive]
        #[expect(missing_docs, reason = "each variant's type describes it")]
        pub enum Step {
            $(#[serde(rename = $op)] $name($name),)*
        }

        $(impl From<$name> for Step {
            fn from(step: $name) -> Step {
                Step::$name(step)
            }
        })*

        impl Step {
            /// What a job file calls it.
            pub fn op(&self) -> &'static str {
                match self {
                    $(Step::$name(_) => $op,)*
                }
            }

            pub(super) fn operation(&self) -> &dyn Operation {
                match self {
                    $(Step::$name(step) => step,)*
                }
            }

            pub(super) fn reads(&mut self) -> Reads<'_> {
                match self {
                    $(Step::$name(step) => step.reads(),)*
                }
            }

            fn with_keys(op: &str, keys: Map<String, Value>) -> Result<Step, BadKey> {
                match &*op.trim().to_lowercase().replace('_', "-") {
                    $($op => parse_keys(keys).map(Step::$name),)*
                    _ => {
                        let known = [$($op),*].join("`, `");
                        Err(("op".into(), format!("unknown op `{op}`, expected one of `{known}`")))
                    }
                }
            }
        }
    };
}

steps! {
    "transpose" => transpose::Transpose,
    "relabel" => relabel::Relabel,
    "simplify" => simplify::Simplify,
    "subgraph" => subgraph::Subgraph,
    "remove" => remove::Remove,
    "union" => union::Union,
    "disjoint-union" => disjoint_union::DisjointUnion,
    "split" => split::Split,
    "line-graph" => line_graph::LineGraph,
    "repartition" => repartition::Repartition,
    "degrees" => degrees::Degrees,
    "find-edges" => find_edges::FindEdges,
    "rows" => rows::Rows,
    "top-k" => top_k::TopK,
    "sample" => sample::Sample,
    "minibatches" => minibatches::Minibatches,
    "propagate" => propagate::Propagate,
    "score" => score::Score,
    "hash" => hash::Hash,
    "tensor" => tensor::Tensor,
    "pagerank" => pagerank::Pagerank,
    "components" => components::Components,
    "distances" => distances::Distances,
    "communities" => communities::Communities,
    "triangles" => triangles::Triangles,
    "cores" => cores::Cores,
    "walks" => walks::Walks,
}

impl Step {
    /// Serde's own tagged enums would not say which key is wrong.
    pub(crate) fn from_table(mut table: Map<String, Value>) -> Result<Step, BadKey> {
        match table.remove("op") {
            Some(Value::String(op)) => Step::with_keys(&op, table),
            _ => Err(("op".into(), "a step needs an `op`, such as `op = \"degrees\"`".into())),
        }
    }

    pub(crate) fn describe(&self) -> Description<'_> {
        self.operation().describe()
    }

    /// Whether a step of this `op` leaves its graph as it was.
    pub(crate) fn only_reads(op: &str) -> bool {
        Step::with_keys(op, Map::new()).is_ok_and(|step| {
            matches!(step.describe().effect, Effect::Reads | Effect::WritesNumbers)
        })
    }

    /// The name of its folder in `results/`, if it writes one.
    pub(crate) fn result(&self) -> Option<&str> {
        self.describe().result.map(|name| name.as_deref().unwrap_or(self.op()))
    }

    /// The built graph that it reads.
    pub(crate) fn stored_graph(&self) -> Option<PathBuf> {
        if let Reads::Graph(_, from) = self.clone().reads() { from.take() } else { None }
    }

    /// Every path that it names.
    pub(crate) fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        self.reads().paths()
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Step, D::Error> {
        Step::from_table(Map::deserialize(deserializer)?)
            .map_err(|(_, problem)| D::Error::custom(problem))
    }
}

/// Every key of a step has a default, so each can be tried alone.
fn parse_keys<T: DeserializeOwned>(keys: Map<String, Value>) -> Result<T, BadKey> {
    let parse = |keys, key: &str| {
        T::deserialize(Value::Object(keys)).map_err(|error| (key.into(), error.to_string()))
    };
    for (key, value) in &keys {
        parse(Map::from_iter([(key.clone(), value.clone())]), key)?;
    }
    parse(keys, "op")
}
