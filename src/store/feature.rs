//! The features of a stored graph, as its manifest describes them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::formats::{Coding, is_label};
use crate::graph::{Domain, Dtype};

/// An array in every part, with a row for each of the part's nodes or edges of some types.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredFeature {
    /// Its name, which no other feature of those types has.
    pub name: String,
    /// Whether it is of nodes or of edges.
    pub domain: Domain,
    /// Those types, by their places in the manifest. All of an untyped graph has type 0.
    pub types: Vec<usize>,
    /// The array's name in each part's folder.
    pub file: String,
    /// The type of its values.
    pub dtype: Dtype,
    /// The shape of one row. Empty for a scalar.
    pub shape: Vec<u64>,
    /// If it holds labels: the name of each class, by its number. No label is -1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<String>>,
    /// If it holds times: what they count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<TimeUnit>,
    /// What was done to its values, and what was fitted for that.
    #[serde(rename = "encoding", default, skip_serializing_if = "Option::is_none")]
    pub(crate) coding: Option<Arc<Coding>>,
}

/// What the integers of a feature of times count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Microseconds since 1970 UTC.
    #[serde(rename = "microseconds since 1970 UTC")]
    Microseconds,
}

impl StoredFeature {
    /// One of scalars, whose file's name starts with `prefix`.
    pub(crate) fn new(
        prefix: &str,
        name: &str,
        domain: Domain,
        types: Vec<usize>,
        dtype: Dtype,
    ) -> StoredFeature {
        let file = format!("{prefix}.{name}.npy");
        let name = name.into();
        StoredFeature {
            name,
            domain,
            types,
            file,
            dtype,
            shape: Vec::new(),
            classes: None,
            time: None,
            coding: None,
        }
    }

    /// The prefix for the features of one of the `node_types`.
    pub(crate) fn node_prefix(node_types: &[String], node_type: usize) -> String {
        node_types.get(node_type).map_or("node".into(), |name| format!("node.{name}"))
    }

    /// How many rows it has for so many nodes or edges of each type.
    pub(crate) fn rows_among(&self, counts: &[u64]) -> u64 {
        self.types.iter().map(|&index| counts[index]).sum()
    }

    /// Whether it holds classes, by name or by number, so that a missing value is -1.
    pub(crate) fn holds_classes(&self) -> bool {
        self.classes.is_some()
            || (is_label(&self.name)
                && self.is_scalar()
                && self.dtype.is_signed_integer()
                && self.time.is_none())
    }

    /// The number of values in a row.
    pub(crate) fn len(&self) -> usize {
        self.row_bytes() / self.dtype.bytes()
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.shape
            .iter()
            .fold(self.dtype.bytes(), |bytes, &more| bytes.saturating_mul(more as usize))
    }

    /// Whether a row is one value, even as a vector.
    pub(crate) fn is_scalar(&self) -> bool {
        self.row_bytes() == self.dtype.bytes()
    }

    /// The shape of an array of so many rows.
    pub(crate) fn shape_with(&self, rows: u64) -> Vec<u64> {
        [&[rows], &self.shape[..]].concat()
    }

    pub(crate) fn covers(&self, domain: Domain, index: usize) -> bool {
        self.domain == domain && self.types.binary_search(&index).is_ok()
    }
}

/// How one table of nodes matched the graph.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JoinAccounting {
    /// What it holds: `features`, `assignment`, or a mask's name.
    pub holds: String,
    /// The type of its nodes, by its place in the manifest.
    pub node_type: usize,
    /// Its data rows.
    pub rows_read: u64,
    /// Those that its `where` left out.
    #[serde(default, skip_serializing_if = "super::accounting::is_zero")]
    pub rows_filtered: u64,
    /// Its ids that are in no edge.
    pub unmatched_ids: u64,
    /// The nodes of its type that it has no row for.
    pub missing_rows: u64,
    /// Its rows that repeat an id.
    pub repeated_rows: u64,
    /// Its empty numbers that were filled in.
    pub gaps_filled: u64,
}
