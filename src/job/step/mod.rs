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

pub(crate) mod check;
mod features;
mod lists;
pub(crate) mod outline;
mod query;
pub(crate) mod require;
mod reshape;
mod sample;
mod tables;

use std::path::PathBuf;

pub use features::{Combine, Hash, Propagate, Reduce, Score, Tensor};
pub use lists::Nodes;
pub use query::{Degrees, FindEdges, Rows};
pub use reshape::{
    DisjointUnion, LineGraph, Relabel, Remove, Repartition, Simplify, Split, Subgraph, Transpose,
    Union, Unmapped,
};
pub use sample::{Minibatches, Sample, Sampler, TopK};
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::formats::Input;
pub use crate::graph::Direction;

/// Lists each step once, with the `op` that a job file calls it by.
macro_rules! steps {
    ($($op:literal => $name:ident,)*) => {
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
    "transpose" => Transpose,
    "relabel" => Relabel,
    "simplify" => Simplify,
    "subgraph" => Subgraph,
    "remove" => Remove,
    "union" => Union,
    "disjoint-union" => DisjointUnion,
    "split" => Split,
    "line-graph" => LineGraph,
    "repartition" => Repartition,
    "degrees" => Degrees,
    "find-edges" => FindEdges,
    "rows" => Rows,
    "top-k" => TopK,
    "sample" => Sample,
    "minibatches" => Minibatches,
    "propagate" => Propagate,
    "score" => Score,
    "hash" => Hash,
    "tensor" => Tensor,
}

/// A key of a step, and what is wrong with it.
pub(super) type BadKey = (String, String);

impl Step {
    /// Serde's own tagged enums would not say which key is wrong.
    pub(super) fn from_table(mut table: Map<String, Value>) -> Result<Step, BadKey> {
        match table.remove("op") {
            Some(Value::String(op)) => Step::with_keys(&op, table),
            _ => Err(("op".into(), "a step needs an `op`, such as `op = \"degrees\"`".into())),
        }
    }

    /// The name of its folder in `results/`, if it writes one.
    pub(crate) fn result(&self) -> Option<&str> {
        match self {
            Step::Simplify(Simplify { name, .. })
            | Step::Split(Split { name, .. })
            | Step::LineGraph(LineGraph { name, .. })
            | Step::Degrees(Degrees { name })
            | Step::FindEdges(FindEdges { name, .. })
            | Step::Rows(Rows { name, .. })
            | Step::Minibatches(Minibatches { name, .. })
            | Step::Tensor(Tensor { name, .. }) => Some(name.as_deref().unwrap_or(self.op())),
            _ => None,
        }
    }

    /// Whether the graph after it has other nodes, edges or numbers.
    pub(crate) fn reshapes(&self) -> bool {
        use Step::*;
        !matches!(
            self,
            Split(_)
                | Degrees(_)
                | FindEdges(_)
                | Rows(_)
                | Minibatches(_)
                | Propagate(_)
                | Score(_)
                | Hash(_)
                | Tensor(_)
        )
    }

    /// Every path that it names.
    pub(super) fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Step::Relabel(Relabel { map: input, .. })
            | Step::Remove(Remove { pairs: input })
            | Step::FindEdges(FindEdges { pairs: input, .. }) => input.paths_mut().collect(),
            Step::Subgraph(Subgraph { nodes })
            | Step::Rows(Rows { nodes, .. })
            | Step::Minibatches(Minibatches { nodes, .. }) => nodes.paths.iter_mut().collect(),
            Step::Union(Union { input, from })
            | Step::DisjointUnion(DisjointUnion { input, from, .. }) => {
                Input::paths_mut(input).chain(from).collect()
            }
            _ => Vec::new(),
        }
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
