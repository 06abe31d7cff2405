//! The edges as one Parquet table in original ids, with their features and with every type kept.

use std::io::Write;
use std::path::Path;

use super::features::FeatureColumns;
use super::{Ends, type_columns};
use crate::Result;
use crate::graph::Domain;
use crate::store::{ColumnType, Graph, TableWriter};

pub fn write(graph: &Graph, mut ids: Ends, out: impl Write + Send, path: &Path) -> Result<()> {
    let manifest = &graph.manifest;
    let mut columns = Vec::from(["src", "dst"].map(|name| (name, manifest.id_type.into())));
    columns.extend(manifest.weight_type.map(|weights| ("weight", weights.into())));
    columns.extend(manifest.options.edge_ids.then_some(("edge_id", ColumnType::Int64)));
    columns.extend(type_columns(manifest).iter().map(|&(name, _)| (name, ColumnType::Text)));

    let mut columns = Vec::from_iter(columns.into_iter().map(Into::into));
    let features =
        FeatureColumns::new(manifest.features.iter().filter(|it| it.domain == Domain::Edge));
    features.declare(&mut columns);
    graph.read_intact(&Vec::from_iter(features.files()), || {
        let mut table = TableWriter::new(out, path, columns)?;
        for part in &manifest.parts {
            let counted = if features.files().next().is_some() { part.num_edges } else { 0 };
            let mut rows = features.open(graph, part, &graph.count_types(part, counted)?)?;
            graph.for_each_edge_of(part, graph.directions()[0], |edge| {
                table.push(ids[0].stored(edge.src)?)?;
                table.push(ids[1].stored(edge.dst)?)?;
                edge.weight
                    .iter()
                    .chain(&edge.id)
                    .try_for_each(|word| table.push(&word.to_le_bytes()))?;
                for (_, value) in type_columns(manifest) {
                    table.push(value(&manifest.edge_types[edge.edge_type]).as_bytes())?;
                }
                rows.next(edge.edge_type, Some(&mut table))
            })?;
        }
        table.finish().map(drop)
    })
}
