//! The ways back out of a stored graph. Each streams the edges, or the nodes, in stored order.

mod csv;
mod dgl;
mod features;
mod indices;
mod matrix_market;
mod nodes;
mod parquet;

use std::io::{self, Write};
use std::path::Path;

use super::id_map::IdReader;
use super::{Graph, IdMap, Manifest, Staging};
use crate::Result;
use crate::error::IoContext;
use crate::graph::{EdgeType, WeightType};
use crate::hooks::fault_point;
use crate::plan::outline::Outline;
use crate::plan::{Export, ExportFormat};

pub use self::csv::write_id;

/// The ids of the edges' sources and of their targets.
type Ends<'a> = [IdReader<'a>; 2];

impl Graph {
    /// Stages an export that is one file. Its table of ids goes in the folder `temp`, and at most
    /// `room` bytes of that into memory.
    pub(crate) fn export_file(
        &self,
        export: &Export,
        staging: &Staging,
        temp: &Path,
        room: u64,
    ) -> Result<()> {
        export.check_against(&Outline::of_manifest(&self.manifest))?;
        let path = &export.path;
        if export.to == ExportFormat::Nodes {
            let named = self
                .manifest
                .node_types
                .iter()
                .position(|it| Some(it) == export.node_type.as_ref());
            return staging.write_file(|out| nodes::write(self, named.unwrap_or(0), out, path));
        }
        self.read_edges_intact(|| {
            let ids = IdMap::new(self, temp)?;
            fault_point("export-file", 0)?;
            let ends = [ids.reader(room), ids.reader(room)];
            staging.write_file(|out| match export.to {
                ExportFormat::Parquet => parquet::write(self, ends, out, path),
                ExportFormat::Mtx => matrix_market::write(self, ends, out, path),
                ExportFormat::DglCoo => dgl::write(self, ends, out, path),
                ExportFormat::Distdgl | ExportFormat::Graphbolt | ExportFormat::Nodes => {
                    unreachable!("these are written elsewhere")
                }
            })
        })
    }

    /// Writes a header and a row for each edge, as CSV. `name` stands for `out` in errors.
    pub(crate) fn dump(&self, out: impl Write, name: &str, for_spreadsheet: bool) -> Result<()> {
        self.read_edges_intact(|| {
            let ids = IdMap::new(self, &std::env::temp_dir())?;
            let mut out = io::BufWriter::with_capacity(1 << 16, out);
            csv::write(self, &ids, &mut out, name, for_spreadsheet)?;
            out.flush().cannot("write", name)
        })
    }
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
