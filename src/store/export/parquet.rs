//! The edges as one Parquet table in original ids, with every type kept.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::type_columns;
use crate::Result;
use crate::error::IoContext;
use crate::graph::{Id, IdType, WeightType};
use crate::store::graph::Edge;
use crate::store::id_map::IdMap;
use crate::store::nodes::id_column;
use crate::store::{Graph, Manifest};

const GROUP_EDGES: usize = 1 << 18;

pub fn write(graph: &Graph, out: impl Write + Send, path: &Path) -> Result<()> {
    let (ids, manifest) = (IdMap::new(graph)?, &graph.manifest);
    let written = |result: ParquetResult<()>| result.map_err(io::Error::from).cannot("write", path);
    let properties =
        Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build());
    let file = parse_message_type(&schema(manifest))
        .and_then(|schema| SerializedFileWriter::new(out, Arc::new(schema), properties));
    let mut file = file.map_err(io::Error::from).cannot("write", path)?;
    let mut edges = Vec::new();
    graph.for_each_edge(|edge| {
        if edges.len() == GROUP_EDGES {
            written(write_group(&mut file, &edges, &ids, manifest))?;
            edges.clear();
        }
        edges.push(edge);
        Ok(())
    })?;
    written(write_group(&mut file, &edges, &ids, manifest))?;
    written(file.close().map(drop))
}

fn schema(manifest: &Manifest) -> String {
    let [src, dst] = ["src", "dst"].map(|name| id_column(manifest.id_type, name));
    let weight = match manifest.weight_type {
        None => "",
        Some(WeightType::F32) => "required float weight;",
        Some(WeightType::F64) => "required double weight;",
        Some(WeightType::I64) => "required int64 weight;",
    };
    let edge_id = if manifest.options.edge_ids { "required int64 edge_id;" } else { "" };
    let types: String =
        type_columns(manifest).iter().map(|(name, _)| id_column(IdType::String, name)).collect();
    format!("message schema {{ {src} {dst} {weight} {edge_id} {types} }}")
}

fn write_group<W: Write + Send>(
    file: &mut SerializedFileWriter<W>,
    edges: &[Edge],
    ids: &IdMap,
    manifest: &Manifest,
) -> ParquetResult<()> {
    let mut group = file.next_row_group()?;
    for end in [0, 1] {
        let ids = edges.iter().map(|edge| ids.get([edge.src, edge.dst][end]));
        if manifest.id_type == IdType::String {
            write_column::<ByteArrayType, W>(
                &mut group,
                ids.map(|id| ByteArray::from(id.text(&mut itoa::Buffer::new()))),
            )?;
        } else {
            write_column::<Int64Type, W>(&mut group, ids.filter_map(integer_bits))?;
        }
    }
    let weights = edges.iter().filter_map(|edge| edge.weight);
    match manifest.weight_type {
        None => {}
        Some(WeightType::F32) => write_column::<FloatType, W>(
            &mut group,
            weights.map(|word| f64::from_bits(word) as f32),
        )?,
        Some(WeightType::F64) => {
            write_column::<DoubleType, W>(&mut group, weights.map(f64::from_bits))?
        }
        Some(WeightType::I64) => {
            write_column::<Int64Type, W>(&mut group, weights.map(u64::cast_signed))?
        }
    }
    if manifest.options.edge_ids {
        write_column::<Int64Type, W>(
            &mut group,
            edges.iter().filter_map(|edge| edge.id).map(u64::cast_signed),
        )?;
    }
    for (_, value) in type_columns(manifest) {
        let values = edges.iter().map(|edge| value(&manifest.edge_types[edge.edge_type]).into());
        write_column::<ByteArrayType, W>(&mut group, values)?;
    }
    group.close().map(drop)
}

fn integer_bits(id: Id<'_>) -> Option<i64> {
    match id {
        Id::Signed(id) => Some(id),
        Id::Unsigned(id) => Some(id.cast_signed()),
        Id::Text(_) => None,
    }
}

pub fn write_column<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<'_, W>,
    values: impl Iterator<Item = T::T>,
) -> ParquetResult<()> {
    let mut column = group.next_column()?.expect("the schema has this column");
    column.typed::<T>().write_batch(&values.collect::<Vec<_>>(), None, None)?;
    column.close()
}
