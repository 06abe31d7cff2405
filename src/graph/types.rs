//! The types of nodes and edges.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The most edge types in a graph, so that their numbers fit an `i16`.
pub const MAX_EDGE_TYPES: usize = 1 << 15;

/// The longest name of a relation.
pub const MAX_RELATION_BYTES: usize = 256;

/// What a feature is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    /// Its rows follow the part's rows.
    Node,
    /// Its rows follow the part's edges.
    Edge,
}

/// A relation between two node types. Parse one from `user:buys:item`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EdgeType {
    /// The node type of the sources.
    pub src: String,
    /// The relation's name. In a job, `*` stands for the names in the `relation` column.
    pub relation: String,
    /// The node type of the targets.
    pub dst: String,
}

impl EdgeType {
    pub(crate) fn new(src: &str, relation: &str, dst: &str) -> EdgeType {
        EdgeType { src: src.into(), relation: relation.into(), dst: dst.into() }
    }

    /// The relation that stands for the names in a column.
    pub(crate) const ANY: &str = "*";

    pub(crate) fn is_pattern(&self) -> bool {
        self.relation == Self::ANY
    }

    /// The type of a reversed edge. It is the same if both ends are.
    pub(crate) fn reversed(&self) -> EdgeType {
        let prefix = if self.src == self.dst { "" } else { "rev_" };
        EdgeType::new(&self.dst, &format!("{prefix}{}", self.relation), &self.src)
    }
}

impl FromStr for EdgeType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [src, relation, dst] => Ok(EdgeType::new(src, relation, dst)),
            _ => Err("expected SOURCE:RELATION:TARGET, such as `user:buys:item`".into()),
        }
    }
}

impl fmt::Display for EdgeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.src, self.relation, self.dst)
    }
}
