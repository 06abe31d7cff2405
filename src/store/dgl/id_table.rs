//! The way back from a trainer's node ids to the original ones, as GraphStorm lays it out.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::Result;
use crate::error::IoContext;
use crate::graph::IdType;
use crate::store::export::write_column;
use crate::store::nodes::id_column;
use crate::store::{Graph, Part};

/// A row group ends when its ids take about this much memory.
const GROUP_BYTES: usize = 2 << 20;

/// Writes a table of some `rows` of a part: `orig` is each one's id, and `new` counts from `first`.
pub fn write_id_table(
    graph: &Graph,
    part: &Part,
    rows: Range<u64>,
    mut first: u64,
    path: &Path,
) -> Result<()> {
    let id_type = graph.manifest().id_type;
    let written = |result: ParquetResult<()>| result.map_err(io::Error::from).cannot("write", path);
    let properties = Arc::new(WriterProperties::builder().set_dictionary_enabled(false).build());
    let out = File::create(path).cannot("create", path)?;
    let schema = format!("message schema {{ {} required int64 new; }}", id_column(id_type, "orig"));
    let file = parse_message_type(&schema)
        .and_then(|schema| SerializedFileWriter::new(out, Arc::new(schema), properties));
    let mut file = file.map_err(io::Error::from).cannot("write", path)?;

    let mut write_group = |ids: &mut Vec<Vec<u8>>| {
        let mut group = file.next_row_group()?;
        let numbers = first.cast_signed()..(first + ids.len() as u64).cast_signed();
        first += ids.len() as u64;
        if id_type == IdType::String {
            write_column::<ByteArrayType, _>(&mut group, ids.drain(..).map(ByteArray::from))?;
        } else {
            write_column::<Int64Type, _>(
                &mut group,
                ids.drain(..).map(|id| bytemuck::pod_read_unaligned(&id)),
            )?;
        }
        write_column::<Int64Type, _>(&mut group, numbers)?;
        group.close().map(drop)
    };
    let (mut ids, mut bytes) = (Vec::new(), 0);
    graph.for_each_id_in(part, rows, |id| {
        if bytes >= GROUP_BYTES {
            written(write_group(&mut ids))?;
            bytes = 0;
        }
        bytes += id.len() + 64;
        ids.push(id.into());
        Ok(())
    })?;
    written(write_group(&mut ids))?;
    written(file.close().map(drop))
}
