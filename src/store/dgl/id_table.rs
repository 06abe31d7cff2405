//! The way back from a trainer's node ids to the original ones, as GraphStorm lays it out.

use std::ops::Range;
use std::path::Path;

use crate::Result;
use crate::store::{ColumnType, Graph, Part, TableWriter};

/// Writes a table of some `rows` of a part: `orig` is each one's id, and `new` counts from `first`.
pub fn write_id_table(
    graph: &Graph,
    part: &Part,
    rows: Range<u64>,
    first: u64,
    path: &Path,
) -> Result<()> {
    let columns = [("orig", graph.manifest().id_type.into()), ("new", ColumnType::Int64)];
    let (mut table, mut numbers) = (TableWriter::create(path, &columns)?, first..);
    graph.for_each_id_in(part, rows, |id| {
        table.push(id)?;
        table.push(&numbers.next().unwrap_or(0).to_le_bytes())
    })?;
    table.finish()
}
