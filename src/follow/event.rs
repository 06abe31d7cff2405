//! What `follow` tells, as one line of JSON each.

use serde::Serialize;

/// The start, a batch or a fold. It has the views that changed, and at the start all but degrees.
#[derive(Default, Serialize)]
pub struct Event {
    /// The generation that was opened or has been committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<u64>,
    #[serde(flatten)]
    pub batch: Option<BatchCounts>,
    /// The batch's file, or the last that the generation holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edges: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartSize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<Vec<Degree>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub degrees: Vec<Degree>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Membership>,
}

#[derive(Serialize)]
pub struct BatchCounts {
    /// Counted from 1, in this run.
    pub batch: u64,
    pub changes: usize,
    /// Removals of an edge that was not there.
    pub absent: u64,
}

#[derive(Default, Serialize)]
pub struct PartSize {
    pub part: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edges: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Node {
    /// As text, since many readers of JSON round large integers.
    pub id: String,
    /// In a graph of several.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Degree {
    #[serde(flatten)]
    pub node: Node,
    pub degree: u64,
}

/// A node, and the one that its component is named after.
#[derive(Serialize)]
pub struct Membership {
    #[serde(flatten)]
    pub node: Node,
    pub component: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component_type: Option<String>,
}
