//! How a graph's tables were read, without their paths: `input` in its manifest.

use serde::{Deserialize, Serialize};

use super::{Masks, NodeTable, Stored};
use crate::formats::{Duty, Feature, Format, Input};

/// It lists only the tables for which the job said anything.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<ReadTable<Input>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<ReadTable<NodeTable>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<ReadMasks>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadTable<T> {
    /// A hash of the names of its first file's columns.
    pub header: String,
    pub keys: T,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadMasks {
    pub keys: Masks,
    /// For shares of an order: the value that each mask's are below.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<f64>,
}

impl Remembered {
    pub fn is_empty(&self) -> bool {
        *self == Remembered::default()
    }

    /// What a job does about bad rows is no part of how they are read, and another format has other columns.
    pub(super) fn add_edges(&mut self, input: &Input, header: String) {
        let keys = Input {
            paths: Vec::new(),
            nodes: None,
            format: None,
            npy_edges: None,
            weight_type: None,
            no_weights: false,
            bad_rows: None,
            max_bad_rows: None,
            min_rows: None,
            features: of_columns(&input.features),
            ..input.clone()
        };
        let by_names = Vec::from_iter(keys.features.iter().map(|it| Feature::new(&it.name)));
        let is_table = matches!(
            input.format,
            None | Some(Format::Csv | Format::Jsonl | Format::Parquet | Format::Arrow)
        );
        if is_table
            && keys
                != (Input {
                    edge_type: keys.edge_type.clone(),
                    features: by_names,
                    ..Input::default()
                })
        {
            self.edges.push(ReadTable { header, keys });
        }
    }

    pub(super) fn add_nodes(&mut self, table: &NodeTable, header: String) {
        let features = table.features.as_deref().map(of_columns);
        let NodeTable { node_type, missing, unmatched, repeated, .. } = table.clone();
        let plain = NodeTable { node_type, missing, unmatched, repeated, ..NodeTable::default() };
        let keys = NodeTable {
            paths: Vec::new(),
            format: None,
            stored: Stored::Keep,
            features,
            ..table.clone()
        };
        if table.count.is_none() && keys != plain {
            self.nodes.push(ReadTable { header, keys });
        }
    }
}

/// Where those `features` are that a table has in its own columns. The manifest has their encodings.
fn of_columns(features: &[Feature]) -> Vec<Feature> {
    let own = features.iter().filter(|it| it.is_in_table() && it.duty == Duty::Stored).cloned();
    own.map(|Feature { name, columns, dtype, labels, time_format, .. }| Feature {
        columns,
        dtype,
        labels,
        time_format,
        ..Feature::new(name)
    })
    .collect()
}
