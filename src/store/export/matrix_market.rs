//! The adjacency matrix as a Matrix Market file, whose indices must run from 1 without gaps.
//!
//! Ids that do so are kept, and ids from 0 go up by one, so such a matrix does not depend on the
//! order or the parts. Otherwise node `n` is index `n + 1`, and in a bipartite graph sources and
//! targets each count from 1. A comment in the file says which.

use std::io::Write;
use std::path::Path;

use super::{is_plain_bipartite, write_weight};
use crate::error::IoContext;
use crate::graph::{Id, WeightType};
use crate::store::id_map::IdMap;
use crate::store::{Graph, Manifest, Numbering};
use crate::{Error, Result};

pub fn write(graph: &Graph, out: &mut impl Write, path: &Path) -> Result<()> {
    let manifest = &graph.manifest;
    let field = match manifest.weight_type {
        None => "pattern",
        Some(WeightType::I64) => "integer",
        Some(WeightType::F32 | WeightType::F64) => "real",
    };
    if manifest.edge_types.len() > 1 && !is_plain_bipartite(manifest) {
        let problem =
            format!("a matrix cannot tell {} edge types apart", manifest.edge_types.len());
        return Err(Error::invalid(problem, "export to parquet"));
    }
    // Reversed edges lead from targets to sources, and only a square matrix has room for those.
    let (numbering, ends) = (Numbering::new(manifest), manifest.ends_of(0));
    let rectangular = manifest.edge_types.len() == 1 && ends[0] != ends[1];
    let [rows, cols] =
        ends.map(|end| if rectangular { numbering.type_sizes[end] } else { manifest.num_nodes });
    let ids = IdMap::new(graph)?;
    let first_id = first_of_gapless_ids(&ids, manifest);
    let index = |number| match first_id {
        Some(first) if let Id::Signed(id) = ids.get(number) => (id - first).cast_unsigned() + 1,
        _ if rectangular => numbering.place_in_type(number) + 1,
        _ => number + 1,
    };
    let meaning = match first_id {
        Some(0) => "the original ids plus 1",
        Some(_) => "the original ids",
        None if rectangular => "places among the sources and among the targets, in node order",
        None => "the node numbers plus 1",
    };
    let size = format!("{rows} {cols} {}", manifest.num_edges);
    writeln!(out, "%%MatrixMarket matrix coordinate {field} general")
        .and_then(|()| writeln!(out, "% Indices are {meaning}.\n{size}"))
        .cannot("write", path)?;
    graph.for_each_edge(|edge| {
        let mut write_entry = || {
            write!(out, "{} {}", index(edge.src), index(edge.dst))?;
            if let Some(weight) = edge.weight {
                out.write_all(b" ")?;
                write_weight(out, manifest.weight_type, weight)?;
            }
            out.write_all(b"\n")
        };
        write_entry().cannot("write", path)
    })
}

/// 0 or 1, if the ids are the integers from there on. Those of one id space are distinct, so it is
/// enough that all lie in the range.
fn first_of_gapless_ids(ids: &IdMap, manifest: &Manifest) -> Option<i64> {
    let nodes = manifest.num_nodes;
    let start_at = |&first: &i64| {
        let range = first..first.saturating_add_unsigned(nodes);
        (0..nodes).all(|number| matches!(ids.get(number), Id::Signed(id) if range.contains(&id)))
    };
    (manifest.node_types.len() <= 1).then(|| [1, 0].into_iter().find(start_at))?
}
