//! Some nodes of a graph, as a step or an update chooses them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::formats::{Condition, Delimiter, Encoding};
use crate::graph::Column;

/// Some of the graph's nodes: those in files, in a list, in a mask or in a range, or else all; and of
/// those, the ones that any `where` holds of.
/// A job file may give just a path.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Nodes {
    /// Their type. A list of ids needs it in a graph of several.
    #[serde(rename = "type")]
    pub node_type: Option<String>,
    /// Files, folders or globs that list their ids.
    pub paths: Vec<PathBuf>,
    /// The column of ids, in files with several.
    pub id: Option<Column>,
    /// Whether the files' first row names the columns.
    pub header: Option<bool>,
    /// What separates the files' fields.
    pub delimiter: Option<Delimiter>,
    /// The encoding of text without a byte order mark.
    pub encoding: Option<Encoding>,
    /// Pass over listed ids that the graph does not have, and count them.
    pub skip_unknown: bool,
    /// A node feature that is not 0 for them.
    pub mask: Option<String>,
    /// Their numbers: from the first, up to but not including the second.
    pub range: Option<[u64; 2]>,
    /// Their ids.
    #[serde(deserialize_with = "ids", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("items" = { "type": ["string", "integer"] }))]
    pub ids: Option<Vec<String>>,
    /// A condition on their features, and on their `id`.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<Condition>,
}

impl Nodes {
    /// The ids that these files list.
    pub fn listed(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Nodes {
        Nodes { paths: paths.into_iter().map(Into::into).collect(), ..Nodes::default() }
    }
}

fn ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let text = |id| match id {
        Value::String(text) => Ok(text),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(de::Error::custom("expected ids, each an integer or a string")),
    };
    Vec::deserialize(deserializer)?.into_iter().map(text).collect::<Result<_, _>>().map(Some)
}
