//! Arrow's IPC files, which are also called Feather, and its streams. A record batch is decoded
//! whole, so the budget is charged for the largest.

mod arrays;
mod frame;
mod messages;

use std::ops::Range;
use std::sync::Arc;

pub use self::frame::Frame;
use super::columnar::{Meaning, Values};
use arrow_array::ArrayRef;
use arrow_schema::Schema;

use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::FileDecoder;
use arrow_schema::ArrowError;

use self::messages::{Messages, damage};
use super::columnar::{self, ColumnType, Columnar, Scan, Visit, pandas, steps};
use super::columns::Role;
use super::guard::guard;
use super::heading::Heading;
use super::input::Input;
use super::listing::ListedFile;
use super::room::{Appetite, Measure};
use super::source::Source;
use crate::Result;
use crate::error::InputError;
use crate::storage::is_refusal;

const MAGIC: &[u8] = b"ARROW1\0\0";

/// What each message of a stream starts with.
const CONTINUATION: [u8; 4] = [0xff; 4];

#[derive(Debug)]
struct ArrowFile {
    rows: u64,
    /// What its dictionaries and its largest batch take.
    bytes: u64,
}

pub fn is_arrow(first: &[u8]) -> bool {
    first.starts_with(MAGIC) || first.starts_with(&CONTINUATION)
}

pub fn open(file: ListedFile, role: Role, input: &Input) -> Result<Source, InputError> {
    let Messages { schema, all, .. } = &read_messages(&file)?;
    let (batches, dictionaries): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.rows.is_some());
    let rows = batches.iter().filter_map(|batch| batch.rows).try_fold(0, u64::checked_add);
    let rows = rows.ok_or_else(|| explain(&file, damage("it declares too many rows")))?;
    let largest = batches.iter().map(|batch| batch.bytes).max().unwrap_or(0);
    let bytes = dictionaries.iter().map(|it| it.bytes).fold(largest, u64::saturating_add);

    open_table(file, role, input, schema, Arc::new(ArrowFile { rows, bytes }))
}

fn open_table(
    file: ListedFile,
    role: Role,
    input: &Input,
    schema: &Schema,
    reader: Arc<dyn Columnar>,
) -> Result<Source, InputError> {
    let types = types_in(schema);
    let names = schema.fields().iter().map(|field| field.name().clone());
    let mut heading = Heading::new(names.collect(), types.len());
    if let Some(frame) = schema.metadata().get(pandas::KEY) {
        pandas::add_index(&mut heading, frame);
    }
    columnar::open(file, role, input, reader, heading, &types)
}

impl Columnar for ArrowFile {
    fn rows(&self) -> u64 {
        self.rows
    }

    fn types(&self, file: &ListedFile) -> Result<Vec<ColumnType>, InputError> {
        Ok(types_in(&read_messages(file)?.schema))
    }

    fn appetite(&self, _: &ListedFile, _: &[usize], _: Measure) -> Result<Appetite, InputError> {
        Ok(Appetite { each: self.bytes.min(1 << 48) as usize, ..Appetite::default() })
    }

    fn read(&self, file: &ListedFile, columns: &[usize], scan: Scan, visit: Visit) -> Result<()> {
        let messages = read_messages(file)?;
        let mut values = Decoder::new(&messages.schema, columns, &scan);
        let mut distinct = columns.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        // The first version stands for any.
        let mut decoder = FileDecoder::new(Arc::new(messages.schema.clone()), MetadataVersion::V1)
            .with_projection(distinct.clone());

        let mut start = 0;
        for message in &messages.all {
            let block = &message.block;
            let Some(rows) = message.rows else {
                guarded(file, || decoder.read_dictionary(block, &messages.load(block)?))?;
                continue;
            };
            if !values.wanted(&(start..start + rows)).is_empty() {
                let batch =
                    guarded(file, || decoder.read_record_batch(block, &messages.load(block)?))?;
                let batch = batch.ok_or_else(|| file.changed())?;
                let place = |column| distinct.partition_point(|other| other < column);
                let arrays = Vec::from_iter(columns.iter().map(|it| batch.column(place(it))));
                if !values.visit(&arrays, start..start + rows, visit)? {
                    return Ok(());
                }
            }
            start += rows;
        }
        Ok(())
    }
}

/// Cuts record batches into those of a scan.
struct Decoder {
    meanings: Vec<Meaning>,
    values: Vec<Values>,
    rows: Range<u64>,
    step: usize,
}

impl Decoder {
    fn new(schema: &Schema, columns: &[usize], scan: &Scan) -> Decoder {
        let types = types_in(schema);
        let meanings: Vec<_> = columns.iter().filter_map(|&it| types[it].meaning).collect();
        let (values, step) = scan.batches(meanings.iter().map(|meaning| meaning.kind()));
        Decoder { meanings, values, rows: scan.rows.clone(), step }
    }

    /// Those of some `rows` that the scan is for.
    fn wanted(&self, rows: &Range<u64>) -> Range<u64> {
        self.rows.start.max(rows.start)..self.rows.end.min(rows.end)
    }

    /// Visits them, given an array of all the `rows` for each column. Says whether to go on.
    fn visit(&mut self, arrays: &[&ArrayRef], rows: Range<u64>, visit: Visit) -> Result<bool> {
        for own in steps(self.wanted(&rows), self.step) {
            for ((array, &meaning), values) in
                arrays.iter().zip(&self.meanings).zip(&mut self.values)
            {
                let slice = array.slice((own.start - rows.start) as usize, own.clone().count());
                arrays::decode(&slice, meaning, values);
            }
            if !visit(own, &Vec::from_iter(&self.values))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn types_in(schema: &Schema) -> Vec<ColumnType> {
    schema.fields().iter().map(|field| arrays::column_type(field)).collect()
}

fn read_messages(file: &ListedFile) -> Result<Messages, InputError> {
    let handle = file.open()?;
    guarded(file, || Messages::read(handle, file.size))
}

fn guarded<T>(
    file: &ListedFile,
    call: impl FnOnce() -> Result<T, ArrowError>,
) -> Result<T, InputError> {
    guard(call).map_err(damage).flatten().map_err(|error| explain(file, error))
}

fn explain(file: &ListedFile, error: ArrowError) -> InputError {
    match error {
        ArrowError::IoError(_, cause) if is_refusal(&cause) => file.io(cause),
        ArrowError::IpcError(cause) => file.damaged("Arrow", cause),
        other => file.damaged("Arrow", other),
    }
}
