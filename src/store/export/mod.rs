//! The ways back out of a stored graph. Each streams the edges in stored order.

mod csv;
mod dgl;
mod indices;
mod matrix_market;
mod parquet;

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;

pub(super) use self::parquet::write_column;
use super::{Graph, Manifest};
use crate::Result;
use crate::error::IoContext;
use crate::graph::{EdgeType, WeightType};
use crate::job::{Export, ExportFormat};

impl Graph {
    /// Writes an export that is one file: whole, or not at all.
    pub(crate) fn export_file(&self, export: &Export) -> Result<()> {
        let &Export { to: format, ref path, .. } = export;
        let folder = std::path::absolute(path).cannot("create", path)?.with_file_name("");
        std::fs::create_dir_all(&folder).cannot("create", &folder)?;
        let mut builder = tempfile::Builder::new();
        let staged = builder
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(&folder)
            .cannot("create", path)?;
        let mut out = BufWriter::new(staged.as_file());
        match format {
            ExportFormat::Parquet => parquet::write(self, &mut out, path)?,
            ExportFormat::Mtx => matrix_market::write(self, &mut out, path)?,
            ExportFormat::DglCoo => dgl::write(self, &mut out, path)?,
            ExportFormat::Distdgl | ExportFormat::Graphbolt => {
                unreachable!("a dataflow writes these")
            }
        }
        out.flush().and_then(|()| staged.as_file().sync_all()).cannot("write", path)?;
        drop(out);
        staged.persist(path).map(drop).map_err(io::Error::from).cannot("create", path)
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
fn type_columns(manifest: &Manifest) -> &'static [TypeColumn] {
    const ALL: [TypeColumn; 3] =
        [("relation", |of| &of.relation), ("src_type", |of| &of.src), ("dst_type", |of| &of.dst)];
    match (manifest.edge_types.len(), manifest.node_types.len()) {
        (..=1, _) => &[],
        (_, 1) => &ALL[..1],
        _ => &ALL,
    }
}

/// Writes the shortest text that reads back as the same weight.
fn write_weight(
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
