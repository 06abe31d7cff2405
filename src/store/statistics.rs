//! Degrees, balance and cut of a stored graph, from one pass over its edges.

use serde::Serialize;

use super::{Direction, Graph, Part};
use crate::Result;

/// What `inspect` adds to the manifest.
#[derive(Debug, Serialize)]
pub struct Statistics {
    /// `out`, or `in` for a graph that stores only in-edges.
    pub degree_direction: &'static str,
    pub max_degree: u64,
    pub mean_degree: f64,
    pub nodes_of_degree_zero: u64,
    pub self_loops: u64,
    /// Edges whose ends are in different parts.
    pub cut_edges: u64,
    pub cut_fraction: f64,
    /// The largest part over the mean.
    pub node_balance: f64,
    pub edge_balance: f64,
    pub parts: Vec<PartStatistics>,
}

#[derive(Debug, Serialize)]
pub struct PartStatistics {
    pub path: String,
    pub num_nodes: u64,
    pub num_edges: u64,
    pub cut_edges: u64,
    pub bytes: u64,
}

impl Graph {
    pub(crate) fn statistics(&self) -> Result<Statistics> {
        let (manifest, direction) = (&self.manifest, self.directions()[0]);
        let (mut max_degree, mut rows_with_edges, mut self_loops) = (0, 0, 0);
        let (mut current, mut degree) = (None, 0);
        let mut parts = Vec::new();
        for part in &manifest.parts {
            let mut cut_edges = 0;
            self.for_each_edge_of(part, direction, |edge| {
                let [row, col] = direction.orient([edge.src, edge.dst]);
                if current.replace(row) != Some(row) {
                    (rows_with_edges, degree) = (rows_with_edges + 1, 0);
                }
                degree += 1;
                max_degree = max_degree.max(degree);
                self_loops += u64::from(row == col);
                cut_edges += u64::from(!part.ranges().any(|range| range.contains(&col)));
                Ok(())
            })?;
            let bytes = part.files.values().fold(0, |sum, file| file.bytes.saturating_add(sum));
            parts.push(PartStatistics {
                path: part.path.clone(),
                num_nodes: part.num_nodes(),
                num_edges: part.num_edges,
                cut_edges,
                bytes,
            });
        }
        let ratio = |a: u64, b: u64| if b == 0 { 0.0 } else { a as f64 / b as f64 };
        let balance = |size: fn(&Part) -> u64, total| match manifest.parts.iter().map(size).max() {
            None | Some(0) => 1.0,
            Some(largest) => ratio(largest, total) * manifest.parts.len() as f64,
        };
        let cut_edges = parts.iter().map(|part| part.cut_edges).sum();
        Ok(Statistics {
            degree_direction: if direction == Direction::Out { "out" } else { "in" },
            max_degree,
            mean_degree: ratio(manifest.num_edges, manifest.num_nodes),
            nodes_of_degree_zero: manifest.num_nodes - rows_with_edges,
            self_loops,
            cut_edges,
            cut_fraction: ratio(cut_edges, manifest.num_edges),
            node_balance: balance(Part::num_nodes, manifest.num_nodes),
            edge_balance: balance(|part| part.num_edges, manifest.num_edges),
            parts,
        })
    }
}
