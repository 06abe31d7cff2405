//! The adjacency matrix as a Matrix Market file. The format has no place for original ids, so
//! node `n` is index `n + 1`. In a bipartite graph, sources and targets each count from 1.

use std::io::Write;
use std::path::Path;

use super::write_weight;
use crate::Result;
use crate::error::IoContext;
use crate::graph::WeightType;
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
    let (height, width, entries) = (rows.len, cols.len, manifest.num_edges);
    writeln!(out, "%%MatrixMarket matrix coordinate {field} general\n{height} {width} {entries}")
        .cannot("write", path)?;
    graph.for_each_edge(|edge| {
        let mut write_entry = || {
            write!(out, "{} {}", rows.index(edge.src), cols.index(edge.dst))?;
            if let Some(weight) = edge.weight {
                out.write_all(b" ")?;
                write_weight(out, manifest.weight_type, weight)?;
            }
            out.write_all(b"\n")
        };
        write_entry().cannot("write", path)
    })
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
