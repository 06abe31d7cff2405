//! The ways back out of a stored graph. Each streams the edges in stored order.

mod csv;
mod dgl;
mod indices;
mod matrix_market;
mod parquet;

use std::io::{self, Write};

pub use self::csv::write_id;
use super::{Graph, Manifest, write_whole};
use crate::Result;
use crate::graph::{EdgeType, WeightType};
use crate::job::{Export, ExportFormat};

impl Graph {
    /// Writes an export that is one file: whole, or not at all.
    pub(crate) fn export_file(&self, export: &Export) -> Result<()> {
        let &Export { to: format, ref path, .. } = export;
        write_whole(path, |out| match format {
            ExportFormat::Parquet => parquet::write(self, out, path),
            ExportFormat::Mtx => matrix_market::write(self, out, path),
            ExportFormat::DglCoo => dgl::write(self, out, path),
            ExportFormat::Distdgl | ExportFormat::Graphbolt => {
                unreachable!("a dataflow writes these")
            }
        })
    }
}

/// Whether a graph's only types are the two sides of `--bipartite`.
fn is_plain_bipartite(manifest: &Manifest) -> bool {
    manifest.options.bipartite
        && manifest.edge_types.len() <= 1 + usize::from(manifest.options.undirected)
}

/// A column that tells the edges' types apart: its name, and its value for a type.
type TypeColumn = (&'static str, fn(&EdgeType) -> &str);

/// The columns that a table of a graph's edges needs for that.
pub fn type_columns(manifest: &Manifest) -> &'static [TypeColumn] {
    const ALL: [TypeColumn; 3] =
        [("relation", |of| &of.relation), ("src_type", |of| &of.src), ("dst_type", |of| &of.dst)];
    match (manifest.edge_types.len(), manifest.node_types.len()) {
        (..=1, _) => &[],
        (_, 1) => &ALL[..1],
        _ => &ALL,
    }
}

/// Writes the shortest text that reads back as the same weight.
pub fn write_weight(
    out: &mut impl Write,
    weight_type: Option<WeightType>,
    word: u64,
) -> io::Result<()> {
    match weight_type {
        Some(WeightType::I64) => write!(out, "{}", word.cast_signed()),
        // An `f32` too, since text is read as `f64`: 0.1 would come back as another number.
        _ => write!(out, "{:?}", f64::from_bits(word)),
    }
}
