//! What the columns of a Parquet schema hold, and in which of its leaves.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::pages::damage;
use crate::formats::columnar::{ColumnType, Meaning, Tick};
use crate::graph::Dtype;

/// The fields of the struct that Spark ML saves a vector as.
const SPARK_VECTOR: [&str; 4] = ["type", "size", "indices", "values"];

/// A flat column, or the items of one of lists.
#[derive(Debug, Clone, Copy)]
pub struct Leaf {
    /// Among the schema's leaves, of which a nested column has several.
    pub index: usize,
    pub meaning: Meaning,
    /// What it counts in, if it holds times.
    pub tick: Tick,
}

/// A column at the top of the schema.
pub struct TopColumn {
    pub column_type: ColumnType,
    /// One; or those of a Spark vector's size, indices and values; or none, if it cannot be read.
    pub leaves: Vec<Leaf>,
}

pub fn top_columns(schema: &SchemaDescriptor) -> Vec<TopColumn> {
    let fields = schema.root_schema().get_fields();
    let mut members = vec![Vec::new(); fields.len()];
    (0..schema.num_columns()).for_each(|leaf| members[schema.get_column_root_idx(leaf)].push(leaf));
    let describe = |members: Vec<usize>| {
        let columns: Vec<_> = members.iter().map(|&index| schema.column(index)).collect();
        let depths: Vec<_> = columns.iter().map(|column| column.max_rep_level()).collect();
        let inner = columns.iter().filter_map(|column| column.path().parts().get(1));

        let used = match depths[..] {
            [0 | 1] => &members[..],
            [0, 0, 1, 1] if inner.eq(SPARK_VECTOR) => &members[1..],
            _ => &[],
        };
        let leaves = used.iter().map(|&index| Leaf::of(index, &schema.column(index)));
        let leaves = leaves.collect::<Option<Vec<_>>>().unwrap_or_default();
        let is_list = depths.last() != Some(&0);
        let name = match &columns[..] {
            [only] if !is_list => type_name(only),
            [only] if depths == [1] && leaves.is_empty() => format!("list of {}", type_name(only)),
            _ => "list, map or struct".into(),
        };
        let meaning = leaves.last().map(|leaf| leaf.meaning);
        TopColumn { column_type: ColumnType { meaning, is_list, name }, leaves }
    };
    members.into_iter().map(describe).collect()
}

impl Leaf {
    pub fn chunk<'a>(&self, group: &'a RowGroupMetaData) -> Result<&'a ColumnChunkMetaData> {
        group.columns().get(self.index).ok_or_else(|| damage("a column is missing"))
    }

    fn of(index: usize, column: &ColumnDescriptor) -> Option<Leaf> {
        use ConvertedType::*;
        use Physical::*;
        let time = |tick| Some(Leaf { index, meaning: Meaning::Time, tick });
        let bytes = match (column.converted_type(), column.physical_type()) {
            (INT_8 | UINT_8, _) => 1,
            (INT_16 | UINT_16, _) => 2,
            (_, INT32) => 4,
            _ => 8,
        };
        // The crate derives the converted type from the logical one, wherever there is a match.
        let meaning = match (column.physical_type(), column.converted_type()) {
            (_, NONE) if let Some(logical) = column.logical_type_ref() => match logical {
                LogicalType::Uuid => Meaning::Uuid,
                LogicalType::Float16 => Meaning::Float(Dtype::F16),
                LogicalType::Unknown => Meaning::Integer { bytes, is_signed: true },
                LogicalType::Timestamp(of) => {
                    return time(match of.unit {
                        TimeUnit::MILLIS => Tick::Milli,
                        TimeUnit::MICROS => Tick::Micro,
                        TimeUnit::NANOS => Tick::Nano,
                    });
                }
                _ => return None,
            },
            (INT32, DATE) => return time(Tick::Day),
            (INT64, TIMESTAMP_MILLIS) => return time(Tick::Milli),
            (INT64, TIMESTAMP_MICROS) | (INT96, NONE) => return time(Tick::Micro),
            (INT32 | INT64, NONE | INT_8 | INT_16 | INT_32 | INT_64) => {
                Meaning::Integer { bytes, is_signed: true }
            }
            (INT32 | INT64, UINT_8 | UINT_16 | UINT_32 | UINT_64) => {
                Meaning::Integer { bytes, is_signed: false }
            }
            (BOOLEAN, NONE) => Meaning::Boolean,
            (FLOAT, NONE) => Meaning::Float(Dtype::F32),
            (DOUBLE, NONE) => Meaning::Float(Dtype::F64),
            (_, DECIMAL) => Meaning::Decimal(column.type_scale()),
            (BYTE_ARRAY, NONE | UTF8 | ENUM | JSON) | (FIXED_LEN_BYTE_ARRAY, NONE) => Meaning::Text,
            _ => return None,
        };
        Some(Leaf { index, meaning, tick: Tick::Micro })
    }
}

fn type_name(column: &ColumnDescriptor) -> String {
    match (column.converted_type(), column.logical_type_ref()) {
        (ConvertedType::NONE, None) => column.physical_type().to_string(),
        (ConvertedType::NONE, Some(logical)) => {
            format!("{logical:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
        }
        (converted, _) => converted.to_string(),
    }
    .to_lowercase()
}
