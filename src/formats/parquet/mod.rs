//! Parquet files, read a page at a time, and only in the columns that are needed.
//!
//! A share may start at any row: whole pages before it are skipped without being decoded.

mod column;
mod guard;
mod values;

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use self::column::{Decoder, Leaf};
use self::guard::guarded;
pub use self::values::ParquetValues;
use super::columns::{Columns, Role};
use super::error::InputError;
use super::input::Input;
use super::listing::ListedFile;
use super::sink::Sink;
use super::source::{Format, Source};
use super::typed::{self, Kind, Values};
use crate::Result;

/// Strings may be long, and each keeps its page in memory, so few are decoded at a time.
const MAX_TEXT_ROWS: usize = 256;

/// What is kept of a footer. The rest is read again with the rows: it can take megabytes a file.
#[derive(Debug)]
pub struct ParquetFile {
    pub rows: u64,
    /// In the order of the source's columns.
    leaves: Vec<Leaf>,
}

/// Whether a file with these first and last bytes is Parquet, even cut short. The magic alone is
/// not enough: `PAR1` is also a gene. A page header follows it, and a length comes before the last.
pub fn is_parquet(first: &[u8], last: &[u8]) -> bool {
    first.starts_with(b"PAR1\x15") || (first.starts_with(b"PAR") && last.get(3) == Some(&0))
}

pub fn open(file: ListedFile, role: Role, input: &Input) -> Result<Source, InputError> {
    let footer = read_footer(&file, &file.open()?)?;
    let rows = count_rows(&file, &footer)?;

    let schema = footer.file_metadata().schema_descr();
    let fields = schema.root_schema().get_fields();
    let names: Vec<_> = fields.iter().map(|field| field.name().to_owned()).collect();
    let chosen = Columns::choose(input, role, &names, names.len()).and_then(|columns| {
        let leaves = columns.iter().map(|column| Leaf::find(schema, column));
        Ok((leaves.collect::<Result<Vec<_>, _>>()?, columns))
    });
    let (leaves, columns) = match chosen {
        Ok(chosen) => chosen,
        // An empty part may have lost its columns, or their types.
        Err(_) if rows == 0 => Default::default(),
        Err(problem) => return Err(file.bad_columns(problem)),
    };
    let (ids, weight) = leaves.split_at(columns.ids.len());
    Ok(Source {
        file,
        role,
        weight_type: columns.weight.as_ref().map(|_| weight[0].weight_type()),
        starts_with_integers: ids.iter().all(|leaf| leaf.kind() != Kind::Text),
        format: Format::Parquet(ParquetFile { rows, leaves }),
        columns,
        estimated_rows: rows,
        warnings: Vec::new(),
    })
}

impl ParquetFile {
    pub fn read(&self, rows: Range<u64>, sink: &mut Sink) -> Result<()> {
        let source = sink.source;
        let file = &source.file;
        let handle = Arc::new(file.open()?);
        let footer = read_footer(file, &handle)?;
        let mut columns: Vec<_> = self.leaves.iter().map(|leaf| Values::new(leaf.kind())).collect();
        let has_text = columns.iter().any(|values| values.kind == Kind::Text);
        let step = sink.rules.batch_rows.min(if has_text { MAX_TEXT_ROWS } else { usize::MAX });

        let mut group_end = 0;
        for group in footer.row_groups() {
            let group_start = group_end;
            group_end += group.num_rows() as u64;
            let wanted = rows.start.max(group_start)..rows.end.min(group_end);
            if wanted.is_empty() {
                continue;
            }
            let skipped = (wanted.start - group_start) as usize;
            let open = |leaf| Decoder::open(&handle, group, leaf, skipped);
            let mut decoders: Vec<_> = guarded(|| self.leaves.iter().map(open).collect())
                .map_err(|error| explain(file, error))?;

            for first in wanted.clone().step_by(step) {
                let count = step.min((wanted.end - first) as usize);
                for (decoder, values) in decoders.iter_mut().zip(&mut columns) {
                    guarded(|| decoder.read(count, values))
                        .map_err(|error| explain(file, error))?;
                }
                sink.unreported_bytes += source.stored_bytes(first..first + count as u64);
                typed::deliver(&columns, count, first - rows.start, sink)?;
            }
        }
        Ok(())
    }
}

fn count_rows(file: &ListedFile, footer: &ParquetMetaData) -> Result<u64, InputError> {
    footer
        .row_groups()
        .iter()
        .try_fold(0u64, |rows, group| rows.checked_add(group.num_rows().try_into().ok()?))
        .filter(|&rows| Ok(rows) == footer.file_metadata().num_rows().try_into())
        .ok_or_else(|| file.damaged("Parquet", "the row counts disagree"))
}

fn read_footer(file: &ListedFile, handle: &File) -> Result<ParquetMetaData, InputError> {
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let reader = ParquetMetaDataReader::new().with_metadata_options(Some(options));
    guarded(|| reader.parse_and_finish(handle)).map_err(|error| explain(file, error))
}

fn explain(file: &ListedFile, error: ParquetError) -> InputError {
    match error {
        ParquetError::NYI(feature) => file.unsupported(
            format!("this Parquet file: {feature}"),
            "write it again with default settings, and Snappy, zstd, gzip or LZ4 compression",
        ),
        ParquetError::General(cause) | ParquetError::EOF(cause) => file.damaged("Parquet", cause),
        ParquetError::External(cause) => file.damaged("Parquet", cause),
        other => file.damaged("Parquet", other),
    }
}
