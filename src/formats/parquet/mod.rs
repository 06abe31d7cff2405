//! Parquet files, read a page at a time, and only in the columns that are needed.
//!
//! A share may start at any row: whole pages before it are skipped without being decoded.

mod batches;
mod bounds;
mod codes;
mod column;
mod cost;
mod footer;
mod hybrid;
mod pages;
mod schema;
mod spark;
mod thrift;

use std::io;
use std::sync::Arc;

use parquet::errors::ParquetError;

use self::batches::Batches;
use self::bounds::Sieve;
use self::footer::Footer;
use self::schema::{Leaf, top_columns};
use super::columnar::{self, ColumnType, Columnar, Scan, Visit, pandas};
use super::columns::Role;
use super::filter::Filter;
use super::heading::Heading;
use super::input::Input;
use super::listing::ListedFile;
use super::room::{Appetite, Measure};
use super::source::Source;
use crate::Result;
use crate::error::InputError;
use crate::storage::is_refusal;

/// What is kept of a footer. The rest is read again with the rows: it can take megabytes a file.
#[derive(Debug)]
struct ParquetFile {
    rows: u64,
}

/// Whether a file with these first and last bytes is Parquet, even cut short. The magic alone is
/// not enough: `PAR1` is also a gene. A page header follows it, and a length comes before the last.
pub fn is_parquet(first: &[u8], last: &[u8]) -> bool {
    first.starts_with(b"PAR1\x15") || (first.starts_with(b"PAR") && last.get(3) == Some(&0))
}

pub fn open(file: ListedFile, role: Role, input: &Input) -> Result<Source, InputError> {
    let footer = read_footer(&file)?;
    let reader = Arc::new(ParquetFile { rows: footer.rows });
    let types = types_in(&footer);
    let names = footer.schema.root_schema().get_fields().iter().map(|field| field.name().into());
    let mut heading = Heading::new(names.collect(), types.len());
    if let Some(frame) = footer.note(pandas::KEY).map_err(|error| explain(&file, error))? {
        pandas::add_index(&mut heading, &frame);
    }
    columnar::open(file, role, input, reader, heading, &types)
}

impl Columnar for ParquetFile {
    fn rows(&self) -> u64 {
        self.rows
    }

    fn types(&self, file: &ListedFile) -> Result<Vec<ColumnType>, InputError> {
        Ok(types_in(&read_footer(file)?))
    }

    fn appetite(
        &self,
        file: &ListedFile,
        columns: &[usize],
        measure: Measure,
    ) -> Result<Appetite, InputError> {
        Batches::open(file, &leaves(file, columns)?.concat())?.appetite(measure)
    }

    fn read(&self, file: &ListedFile, columns: &[usize], scan: Scan, visit: Visit) -> Result<()> {
        let sieve = scan.filter.map(|filter| sieve(file, filter)).transpose()?;
        let leaves = leaves(file, columns)?;
        Batches::open(file, &leaves.concat())?.read(scan, sieve, |rows, mut rest| {
            let mut columns = Vec::new();
            for of_column in &leaves {
                match rest.split_off_mut(..of_column.len()).expect("each leaf has its values") {
                    [sizes, indices, values] => {
                        let placed = spark::place(sizes, indices, values);
                        placed.ok_or_else(|| file.damaged("Parquet", spark::MISFIT))?;
                        columns.push(&*values);
                    }
                    only => columns.extend(&*only),
                }
            }
            visit(rows, &columns)
        })
    }

    fn mean_length(&self, file: &ListedFile, column: usize) -> Result<u64, InputError> {
        let items = leaves(file, &[column])?.concat().pop().expect("the column is readable");
        let mut footer = read_footer(file)?;
        let mut count = || {
            let mut all = 0u64;
            while let Some(group) = footer.next_group()? {
                all = all.saturating_add(items.chunk(&group)?.num_values() as u64);
            }
            Ok(all)
        };
        Ok(count().map_err(|error| explain(file, error))? / self.rows.max(1))
    }
}

fn types_in(footer: &Footer) -> Vec<ColumnType> {
    top_columns(&footer.schema).into_iter().map(|column| column.column_type).collect()
}

/// The leaves of each of some `columns`.
fn leaves(file: &ListedFile, columns: &[usize]) -> Result<Vec<Vec<Leaf>>, InputError> {
    let all = top_columns(&read_footer(file)?.schema);
    let leaves = columns.iter().map(|&column| Some(all.get(column)?.leaves.clone()));
    leaves.collect::<Option<_>>().ok_or_else(|| file.changed())
}

fn sieve<'a>(file: &ListedFile, filter: &'a Filter) -> Result<Sieve<'a>, InputError> {
    let all = top_columns(&read_footer(file)?.schema);
    let leaf = |&column: &usize| Some((column, *all.get(column)?.leaves.first()?));
    Ok(Sieve { filter, leaves: filter.columns.iter().filter_map(leaf).collect() })
}

fn read_footer(file: &ListedFile) -> Result<Footer, InputError> {
    Footer::open(&Arc::new(file.open()?), file.size).map_err(|error| explain(file, error))
}

fn explain(file: &ListedFile, error: ParquetError) -> InputError {
    match error {
        ParquetError::NYI(feature) => file.unsupported(
            format!("this Parquet file: {feature}"),
            "write it again with default settings, and Snappy, zstd, gzip or LZ4 compression",
        ),
        ParquetError::General(cause) | ParquetError::EOF(cause) => file.damaged("Parquet", cause),
        // What the system refuses says nothing of the file.
        ParquetError::External(cause) => match cause.downcast::<io::Error>() {
            Ok(cause) if is_refusal(&cause) => file.io(*cause),
            Ok(cause) => file.damaged("Parquet", cause),
            Err(cause) => file.damaged("Parquet", cause),
        },
        other => file.damaged("Parquet", other),
    }
}
