//! Writes a Parquet table a cell at a time. Its bytes depend on nothing but its cells.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::{FileWriter, Files};
use crate::Result;
use crate::error::IoContext;
use crate::graph::{Dtype, IdType, WeightType};

/// A row group ends once its cells take this much memory.
const GROUP_BYTES: usize = 4 << 20;

/// What a text takes besides its bytes.
const TEXT_OVERHEAD: usize = 96;

/// What a column holds. A cell is the UTF-8 of a text, or else a word's 8 little-endian bytes. That
/// of any float is an `f64`.
#[derive(Clone, Copy, PartialEq)]
pub enum ColumnType {
    Bool,
    Int64,
    Uint64,
    F32,
    F64,
    Text,
    /// Integers of 8, 16 or 32 bits.
    Narrow(Dtype),
    /// Microseconds since 1970 UTC.
    Time,
}

/// What each row has in a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Cells {
    One,
    OneOrNull,
    ListOrNull,
}

pub struct TableColumn {
    pub name: String,
    pub of: ColumnType,
    pub cells: Cells,
}

impl From<(&str, ColumnType)> for TableColumn {
    fn from((name, of): (&str, ColumnType)) -> Self {
        TableColumn { name: name.into(), of, cells: Cells::One }
    }
}

impl From<Dtype> for ColumnType {
    fn from(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F16 | Dtype::F32 => ColumnType::F32,
            Dtype::F64 => ColumnType::F64,
            Dtype::I64 => ColumnType::Int64,
            narrow => ColumnType::Narrow(narrow),
        }
    }
}

impl From<IdType> for ColumnType {
    fn from(id_type: IdType) -> Self {
        match id_type {
            IdType::Int64 => ColumnType::Int64,
            IdType::Uint64 => ColumnType::Uint64,
            IdType::String => ColumnType::Text,
        }
    }
}

impl From<WeightType> for ColumnType {
    fn from(weight_type: WeightType) -> Self {
        match weight_type {
            WeightType::F32 => ColumnType::F32,
            WeightType::F64 => ColumnType::F64,
            WeightType::I64 => ColumnType::Int64,
        }
    }
}

impl ColumnType {
    /// A column of it, in Parquet's schema language.
    pub fn declare(self, name: &str) -> String {
        self.declare_as("required", name)
    }

    fn declare_as(self, repetition: &str, name: &str) -> String {
        let (physical, logical) = match self {
            ColumnType::Narrow(Dtype::U8) => ("int32", " (integer(8, false))"),
            ColumnType::Narrow(Dtype::I8) => ("int32", " (integer(8, true))"),
            ColumnType::Narrow(Dtype::I16) => ("int32", " (integer(16, true))"),
            ColumnType::Narrow(_) => ("int32", ""),
            ColumnType::Time => ("int64", " (timestamp(micros, true))"),
            ColumnType::Bool => ("boolean", ""),
            ColumnType::Int64 => ("int64", ""),
            ColumnType::Uint64 => ("int64", " (integer(64, false))"),
            ColumnType::F32 => ("float", ""),
            ColumnType::F64 => ("double", ""),
            ColumnType::Text => ("binary", " (string)"),
        };
        format!("{repetition} {physical} {name}{logical};")
    }
}

impl TableColumn {
    fn declare(&self) -> String {
        let TableColumn { name, of, cells } = self;
        match cells {
            Cells::One => of.declare(name),
            Cells::OneOrNull => of.declare_as("optional", name),
            Cells::ListOrNull => format!(
                "optional group {name} (list) {{ repeated group list {{ {} }} }}",
                of.declare("element")
            ),
        }
    }
}

/// A column's part of the open row group.
struct Chunk {
    column: TableColumn,
    words: Vec<u64>,
    texts: Vec<ByteArray>,
    /// Parquet's levels of definition and of repetition, as far as the column has any.
    levels: [Vec<i16>; 2],
}

/// What is written counts only after [`TableWriter::finish`].
pub struct TableWriter<W: Write + Send = FileWriter> {
    file: SerializedFileWriter<W>,
    path: PathBuf,
    columns: Vec<Chunk>,
    bytes: usize,
    /// The column of the next cell.
    next: usize,
}

impl TableWriter {
    pub fn create(files: &Files, path: &Path, columns: &[(&str, ColumnType)]) -> Result<Self> {
        TableWriter::new(
            files.at(path.into(), 0),
            path,
            columns.iter().map(|&it| it.into()).collect(),
        )
    }

    /// The same without dictionaries, which a column of distinct values only gives up on.
    pub fn create_plain(
        files: &Files,
        path: &Path,
        columns: &[(&str, ColumnType)],
    ) -> Result<Self> {
        let columns = columns.iter().map(|&it| it.into()).collect();
        let properties = WriterProperties::builder().set_dictionary_enabled(false);
        TableWriter::with(properties, files.at(path.into(), 0), path, columns)
    }

    pub fn finish_file(self) -> Result<()> {
        self.finish()?.finish_file().map(drop)
    }
}

impl<W: Write + Send> TableWriter<W> {
    /// Writes to `out`, which messages call `path`.
    pub fn new(out: W, path: &Path, columns: Vec<TableColumn>) -> Result<Self> {
        TableWriter::with(WriterProperties::builder(), out, path, columns)
    }

    fn with(
        properties: WriterPropertiesBuilder,
        out: W,
        path: &Path,
        columns: Vec<TableColumn>,
    ) -> Result<Self> {
        let fields: String = columns.iter().map(TableColumn::declare).collect();
        let properties = properties.set_compression(Compression::SNAPPY).build();
        let file =
            parse_message_type(&format!("message schema {{ {fields} }}")).and_then(|schema| {
                SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))
            });
        let file = file.map_err(io_error).cannot("write", path)?;
        let columns = columns
            .into_iter()
            .map(|column| Chunk {
                column,
                words: Vec::new(),
                texts: Vec::new(),
                levels: Default::default(),
            })
            .collect();
        Ok(TableWriter { file, path: path.into(), columns, bytes: 0, next: 0 })
    }

    /// Takes the next cell, row by row.
    #[inline]
    pub fn push(&mut self, cell: &[u8]) -> Result<()> {
        let Chunk { column, words, texts, levels: [defined, _] } = &mut self.columns[self.next];
        defined.extend((column.cells == Cells::OneOrNull).then_some(1));
        if column.of != ColumnType::Text {
            words.push(u64::from_le(bytemuck::pod_read_unaligned(cell)));
            return self.end_cell(cell.len());
        }
        texts.push(cell.into());
        self.end_cell(cell.len() + TEXT_OVERHEAD)
    }

    pub fn push_null(&mut self) -> Result<()> {
        let Chunk { column, levels: [defined, repeated], .. } = &mut self.columns[self.next];
        defined.push(0);
        repeated.extend((column.cells == Cells::ListOrNull).then_some(0));
        self.end_cell(size_of::<[i16; 2]>())
    }

    /// Takes a list of `items` that is not empty.
    pub fn push_list(&mut self, items: &[u64]) -> Result<()> {
        let Chunk { words, levels: [defined, repeated], .. } = &mut self.columns[self.next];
        words.extend_from_slice(items);
        defined.extend(items.iter().map(|_| 2));
        repeated.extend((0..items.len()).map(|at| i16::from(at > 0)));
        self.end_cell(items.len() * (size_of::<u64>() + size_of::<[i16; 2]>()))
    }

    #[inline]
    fn end_cell(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        self.next = if self.next + 1 == self.columns.len() { 0 } else { self.next + 1 };
        if self.next == 0 && self.bytes >= GROUP_BYTES {
            self.end_group().map_err(io_error).cannot("write", &self.path)?;
        }
        Ok(())
    }

    /// Returns where it was written to.
    pub fn finish(mut self) -> Result<W> {
        self.end_group().map_err(io_error).cannot("write", &self.path)?;
        self.file.into_inner().map_err(io_error).cannot("write", &self.path)
    }

    fn end_group(&mut self) -> ParquetResult<()> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for Chunk { column, words, texts, levels } in &mut self.columns {
            let group = (&mut group, std::mem::take(levels));
            let words = words.drain(..);
            match column.of {
                ColumnType::Narrow(_) => {
                    write_column::<Int32Type, W>(group, words.map(|word| word as i32))
                }
                ColumnType::Bool => write_column::<BoolType, W>(group, words.map(|word| word != 0)),
                ColumnType::Int64 | ColumnType::Uint64 | ColumnType::Time => {
                    write_column::<Int64Type, W>(group, words.map(u64::cast_signed))
                }
                ColumnType::F32 => write_column::<FloatType, W>(
                    group,
                    words.map(|word| f64::from_bits(word) as f32),
                ),
                ColumnType::F64 => write_column::<DoubleType, W>(group, words.map(f64::from_bits)),
                ColumnType::Text => write_column::<ByteArrayType, W>(group, texts.drain(..)),
            }?;
        }
        group.close().map(drop)
    }
}

fn write_column<T: DataType, W: Write + Send>(
    (group, levels): (&mut SerializedRowGroupWriter<'_, W>, [Vec<i16>; 2]),
    values: impl Iterator<Item = T::T>,
) -> ParquetResult<()> {
    let mut column = group.next_column()?.expect("the schema has this column");
    let [defined, repeated] =
        levels.each_ref().map(|levels| Some(&levels[..]).filter(|it| !it.is_empty()));
    column.typed::<T>().write_batch(&values.collect::<Vec<_>>(), defined, repeated)?;
    column.close()
}

/// The writer's own error, if that is what the crate has wrapped.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |own| *own),
        other => other.into(),
    }
}
