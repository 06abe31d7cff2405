//! Reads a footer one row group at a time.
//!
//! Decoded whole, that of a file of many small groups would take more memory than its rows. So
//! each group's bytes are cut out, and decoded as the footer of a file that has only that one.

use std::io::{BufReader, Read, Take};
use std::sync::Arc;

use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;

use super::pages::{FileAt, damage, guarded};
use super::thrift::{LIST, STOP, STRUCT, Thrift};
use crate::storage::Handle;

/// The field that lists the row groups. The schema and the number of rows come before it.
const ROW_GROUPS: i64 = 4;
const NOTES: i64 = 5;

pub struct Footer {
    pub schema: SchemaDescPtr,
    pub rows: u64,
    thrift: Thrift<BufReader<Take<FileAt>>>,
    /// The length of all that comes before the list of groups, which `thrift` keeps.
    head_bytes: usize,
    groups_left: u64,
    rows_left: u64,
    options: ParquetMetaDataOptions,
}

impl Footer {
    /// That of a `file` of this `size`.
    pub fn open(file: &Arc<Handle>, size: u64) -> Result<Footer> {
        let mut tail = [0; 8];
        let too_short = || damage("it is too short for its footer");
        let end = size.checked_sub(tail.len() as u64).ok_or_else(too_short)?;
        file.read_exact_at(&mut tail, end)?;
        let tail = FooterTail::try_new(&tail)?;
        if tail.is_encrypted_footer() {
            return Err(ParquetError::NYI("it is encrypted".into()));
        }
        let len = tail.metadata_length() as u64;
        let start = end.checked_sub(len).ok_or_else(too_short)?;
        let mut thrift = Thrift::new(BufReader::new(FileAt::new(file, start).take(len)));

        let mut id = 0;
        loop {
            match thrift.field(&mut id)? {
                Some(LIST) if id == ROW_GROUPS => break,
                Some(of_type) => thrift.skip(of_type)?,
                None => return Err(damage("its footer has no list of row groups")),
            }
        }
        let head_bytes = thrift.passed.len();
        let (groups_left, _) = thrift.list()?;
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let empty = decode(&[&thrift.passed[..head_bytes], &[STRUCT, STOP]].concat(), &options)?;
        let schema = empty.file_metadata().schema_descr_ptr();
        let rows = empty.file_metadata().num_rows().try_into().map_err(|_| miscounted())?;
        let options = options.with_schema(Arc::clone(&schema));
        Ok(Footer { schema, rows, thrift, head_bytes, groups_left, rows_left: rows, options })
    }

    /// Decodes the statistics of these `leaves`, and not only of none.
    pub fn with_statistics(self, leaves: &[usize]) -> Footer {
        let policy = ParquetStatisticsPolicy::skip_except(leaves);
        Footer { options: self.options.with_column_stats_policy(policy), ..self }
    }

    /// What the writer has noted under a `key`. Such notes follow the row groups.
    pub fn note(mut self, key: &str) -> Result<Option<String>> {
        for _ in 0..self.groups_left {
            self.thrift.passed.truncate(self.head_bytes);
            self.thrift.skip(STRUCT)?;
        }
        self.thrift.passed.truncate(self.head_bytes);
        self.thrift.passed.push(STRUCT);
        let mut id = ROW_GROUPS;
        let Some(LIST) = self.thrift.field(&mut id)?.filter(|_| id == NOTES) else {
            return Ok(None);
        };
        self.thrift.skip(LIST)?;
        self.thrift.passed.push(STOP);
        let rest = decode(&self.thrift.passed, &self.options)?;
        let mut notes = rest.file_metadata().key_value_metadata().into_iter().flatten();
        Ok(notes.find(|note| note.key == key).and_then(|note| note.value.clone()))
    }

    /// The next row group. Together they have as many rows as the file.
    pub fn next_group(&mut self) -> Result<Option<RowGroupMetaData>> {
        let Some(groups_left) = self.groups_left.checked_sub(1) else {
            return if self.rows_left == 0 { Ok(None) } else { Err(miscounted()) };
        };
        self.groups_left = groups_left;
        self.thrift.passed.truncate(self.head_bytes);
        self.thrift.passed.push(1 << 4 | STRUCT);
        self.thrift.skip(STRUCT)?;
        self.thrift.passed.push(STOP);
        let mut only = decode(&self.thrift.passed, &self.options)?.into_builder().take_row_groups();
        let group = only.pop().ok_or_else(miscounted)?;
        let rows = group.num_rows().try_into().map_err(|_| miscounted())?;
        self.rows_left = self.rows_left.checked_sub(rows).ok_or_else(miscounted)?;
        Ok(Some(group))
    }
}

fn decode(footer: &[u8], options: &ParquetMetaDataOptions) -> Result<ParquetMetaData> {
    guarded(|| ParquetMetaDataReader::decode_metadata_with_options(footer, Some(options)))
}

fn miscounted() -> ParquetError {
    damage("the row counts disagree")
}
