//! An export of a built graph, as the user asks for it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WEIGHT;
use super::outline::Outline;
use crate::formats::any_case;
use crate::graph::Domain;
use crate::{Error, Result};

/// What a trainer's folder calls the edge ids.
pub const INPUT_ROW: &str = "_input_row";

/// Another format to write a graph in: one `[[export]]` of a job file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Export {
    /// The format to write.
    #[serde(deserialize_with = "any_case")]
    pub to: ExportFormat,
    /// The file or folder to write.
    pub path: PathBuf,
    /// With distdgl: also store each partition as a GraphBolt sampling graph.
    #[serde(default)]
    pub graphbolt: bool,

    /// With distdgl: store each partition only as that, with what `find_edges` needs (DGL 2.3 on).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub graphbolt_only: bool,
    /// With distdgl or graphbolt: leave out the weights, which are else the edge feature `weight`.
    #[serde(default)]
    pub no_weights: bool,
    /// With graphbolt: the node feature to predict (default: one named label, target, class or y).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// With nodes: their type, in a graph of several.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    /// Replace an earlier export.
    #[serde(default)]
    pub overwrite: bool,
}

impl Export {
    /// An export with every default.
    pub fn new(to: ExportFormat, path: impl Into<PathBuf>) -> Export {
        Export {
            to,
            path: path.into(),
            graphbolt: false,
            graphbolt_only: false,
            no_weights: false,
            labels: None,
            node_type: None,
            overwrite: false,
        }
    }

    /// Refuses an option that its format has no use for.
    pub(crate) fn check_options(&self) -> Result<()> {
        let options = [
            ("graphbolt", self.graphbolt && self.to != ExportFormat::Distdgl),
            ("graphbolt-only", self.graphbolt_only && self.to != ExportFormat::Distdgl),
            ("labels", self.labels.is_some() && self.to != ExportFormat::Graphbolt),
            ("type", self.node_type.is_some() && self.to != ExportFormat::Nodes),
            ("no-weights", self.no_weights && !self.to.is_folder()),
        ];
        let Some((option, _)) = options.into_iter().find(|&(_, is_stray)| is_stray) else {
            return Ok(());
        };
        let problem = format!("`{option}` does not apply to this format of export");
        Err(Error::invalid(problem, "leave it out"))
    }

    /// Refuses what the graph's outline shows that it cannot write.
    pub(crate) fn check_against(&self, graph: &Outline) -> Result<()> {
        let has = |domain, name: &str| {
            graph
                .features
                .iter()
                .filter(move |it| it.domain == domain && it.name == name)
                .collect::<Vec<_>>()
        };
        if let Some(name) = &self.labels
            && !has(Domain::Node, name).iter().any(|feature| feature.values.len == 1)
        {
            let problem = format!("no node feature of one value is named {name}");
            return Err(Error::invalid(problem, "`inspect` and `--dry-run` list the features"));
        }
        let is_known = self
            .node_type
            .as_ref()
            .map_or(graph.node_types.len() <= 1, |it| graph.node_types.contains(it));
        if self.to == ExportFormat::Nodes && !is_known {
            let help = match graph.node_types.join(", ") {
                known if known.is_empty() => "leave `type` out: the graph has no types".into(),
                known => format!("pass `--type`, or set `type`, to one of {known}"),
            };
            return Err(Error::invalid(
                "a table of nodes is of one of the graph's node types",
                help,
            ));
        }
        let own = [
            (WEIGHT, graph.weight_type.is_some() && !self.no_weights),
            (INPUT_ROW, graph.has_edge_ids),
        ];
        for (name, is_written) in own {
            if self.to.is_folder() && is_written && !has(Domain::Edge, name).is_empty() {
                let problem =
                    format!("the export needs the name {name}, which an edge feature has");
                let help = "rename the feature; for `weight`, `--no-weights` also does";
                return Err(Error::invalid(problem, help));
            }
        }
        // A column of relations may name one, or none.
        let types = graph.edge_types.iter().filter(|it| !it.is_pattern()).count();
        let most = 1 + usize::from(graph.rules.bipartite && graph.rules.undirected);
        if matches!(self.to, ExportFormat::Mtx | ExportFormat::DglCoo) && types > most {
            let problem = format!("a matrix cannot tell {types} edge types apart");
            return Err(Error::invalid(problem, "export to parquet"));
        }
        Ok(())
    }

    /// Whether each of DistDGL's partitions is stored as a GraphBolt sampling graph.
    pub(crate) fn has_sampling_graphs(&self) -> bool {
        self.graphbolt || self.graphbolt_only
    }
}

/// A format that a graph can be exported to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ExportFormat {
    /// A folder of DistDGL partitions, with halos and features. Its partition book is graph.json.
    Distdgl,
    /// A folder that GraphBolt opens as an OnDiskDataset.
    Graphbolt,
    /// One table of src, dst and any weight, edge id and features, in original ids.
    Parquet,
    /// A Matrix Market coordinate file: in original ids if they count from 1, else renumbered.
    Mtx,
    /// DGL's binary COO matrix, without weights: the indices of mtx, less 1.
    DglCoo,
    /// One Parquet table of the nodes of one type: id, node number and features.
    Nodes,
}

impl ExportFormat {
    /// Whether it is a folder, which workers write together, and not one file.
    pub(crate) fn is_folder(self) -> bool {
        matches!(self, ExportFormat::Distdgl | ExportFormat::Graphbolt)
    }
}
