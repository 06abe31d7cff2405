//! The nodes and the pairs that a step is about.

use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::formats::{Column, Delimiter, Encoding};

/// Some of the graph's nodes: those in files, in a mask or in a range. With none of those, all.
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
}

impl Nodes {
    /// The ids that these files list.
    pub fn listed(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Nodes {
        Nodes { paths: paths.into_iter().map(Into::into).collect(), ..Nodes::default() }
    }
}

/// Reads a table that has `paths`, or just a path, or a list of them.
pub fn paths_or_table<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let table = match Value::deserialize(deserializer)? {
        Value::String(path) => json!({ "paths": [path] }),
        Value::Array(ids) if ids.iter().any(Value::is_number) => {
            return Err(D::Error::custom("expected the path of a file that lists the ids"));
        }
        Value::Array(paths) => json!({ "paths": paths }),
        table => table,
    };
    T::deserialize(table).map_err(D::Error::custom)
}

/// The schema of what [`paths_or_table`] reads.
pub fn paths_or<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let [path, paths] = [String::json_schema(generator), Vec::<String>::json_schema(generator)];
    json_schema!({ "anyOf": [path, paths, generator.subschema_for::<T>()] })
}
