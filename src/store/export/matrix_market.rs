//! The adjacency matrix as a Matrix Market file, whose indices must run from 1 without gaps.
//!
//! Ids that do so are kept, and ids from 0 go up by one, so such a matrix does not depend on the
//! order or the parts. Otherwise node `n` is index `n + 1`, and in a bipartite graph sources and
//! targets each count from 1. A comment in the file says which.

use std::io::Write;
use std::path::Path;

use super::write_weight;
use crate::Result;
use crate::error::IoContext;
use crate::graph::{Id, WeightType};
use crate::store::id_map::IdMap;
use crate::store::{Graph, Manifest};

pub fn write(graph: &Graph, out: &mut impl Write, path: &Path) -> Result<()> {
    let manifest = &graph.manifest;
    let field = match manifest.weight_type {
        None => "pattern",
        Some(WeightType::I64) => "integer",
        Some(WeightType::F32 | WeightType::F64) => "real",
    };
    // Reversed edges lead from targets to sources, and only a square matrix has room for those.
    let rectangular = manifest.options.bipartite && !manifest.options.undirected;
    let [rows, cols] =
        [0, 1].map(|node_type| Axis::new(manifest, rectangular.then_some(node_type)));
    let ids = IdMap::new(graph)?;
    let first_id = first_of_gapless_ids(&ids, manifest);
    let index = |axis: &Axis, number| match first_id {
        Some(first) if let Id::Signed(id) = ids.get(number) => (id - first).cast_unsigned() + 1,
        _ => axis.index(number),
    };
    let meaning = match first_id {
        Some(0) => "the original ids plus 1",
        Some(_) => "the original ids",
        None if rectangular => "places among the sources and among the targets, in node order",
        None => "the node numbers plus 1",
    };
    let size = format!("{} {} {}", rows.len, cols.len, manifest.num_edges);
    writeln!(out, "%%MatrixMarket matrix coordinate {field} general")
        .and_then(|()| writeln!(out, "% Indices are {meaning}.\n{size}"))
        .cannot("write", path)?;
    graph.for_each_edge(|edge| {
        let mut write_entry = || {
            write!(out, "{} {}", index(&rows, edge.src), index(&cols, edge.dst))?;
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
    manifest.node_types.is_empty().then(|| [1, 0].into_iter().find(start_at))?
}

/// The nodes of one type, or all nodes, as indices from 1.
struct Axis {
    /// The first number of each run of those nodes, and how many come before it.
    runs: Vec<(u64, u64)>,
    len: u64,
}

impl Axis {
    fn new(manifest: &Manifest, node_type: Option<usize>) -> Axis {
        let Some(node_type) = node_type else {
            return Axis { runs: vec![(0, 0)], len: manifest.num_nodes };
        };
        let mut axis = Axis { runs: vec![(0, 0)], len: 0 };
        for part in &manifest.parts {
            let start = part.ranges().next().map_or(0, |range| range.start);
            axis.runs
                .push((start + part.nodes_by_type.iter().take(node_type).sum::<u64>(), axis.len));
            axis.len += part.nodes_by_type.get(node_type).unwrap_or(&0);
        }
        axis
    }

    fn index(&self, number: u64) -> u64 {
        let (start, before) =
            self.runs[self.runs.partition_point(|&(start, _)| start <= number) - 1];
        before + number - start + 1
    }
}
