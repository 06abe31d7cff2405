//! An export of a built graph, as the user asks for it.

use std::path::PathBuf;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::any_case;

/// Another format to write a graph in: one `[[export]]` of a job file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
#[group(skip)]
#[non_exhaustive]
pub struct Export {
    /// The format to write.
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    #[serde(deserialize_with = "any_case")]
    pub to: ExportFormat,
    /// The file or folder to write.
    #[arg(short = 'o', long = "output", value_name = "PATH")]
    pub path: PathBuf,
    /// With distdgl: also store each partition as a GraphBolt sampling graph.
    #[arg(long)]
    #[serde(default)]
    pub graphbolt: bool,
    /// With distdgl or graphbolt: leave out the weights, which are else the edge feature `weight`.
    #[arg(long)]
    #[serde(default)]
    pub no_weights: bool,
    /// With graphbolt: the node feature to predict (default: one named label, target, class or y).
    #[arg(long, value_name = "FEATURE")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// Replace an earlier export.
    #[arg(long)]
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
            no_weights: false,
            labels: None,
            overwrite: false,
        }
    }

    /// An option that is set, but that its format has no use for.
    pub(crate) fn stray_option(&self) -> Option<&'static str> {
        let options = [
            ("graphbolt", self.graphbolt && self.to != ExportFormat::Distdgl),
            ("labels", self.labels.is_some() && self.to != ExportFormat::Graphbolt),
            ("no-weights", self.no_weights && !self.to.is_folder()),
        ];
        options.into_iter().find_map(|(name, is_stray)| is_stray.then_some(name))
    }
}

/// A format that a graph can be exported to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ExportFormat {
    /// A folder of DistDGL partitions, with halos and features. Its partition book is graph.json.
    Distdgl,
    /// A folder that GraphBolt opens as an OnDiskDataset.
    Graphbolt,
    /// One table of src, dst and any weight and edge id, in original ids.
    Parquet,
    /// A Matrix Market coordinate file: in original ids if they count from 1, else renumbered.
    Mtx,
    /// DGL's binary COO matrix, without weights: the indices of mtx, less 1.
    DglCoo,
}

impl ExportFormat {
    /// Whether it is a folder, which workers write together, and not one file.
    pub(crate) fn is_folder(self) -> bool {
        matches!(self, ExportFormat::Distdgl | ExportFormat::Graphbolt)
    }
}
