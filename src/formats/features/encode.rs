//! Turns the cells of any format into rows of features.

use std::collections::BTreeMap;

use half::f16;
use xxhash_rust::xxh3::xxh3_64;

use super::{FeatureFiles, Field, Visit};
use crate::Result;
use crate::formats::InputError;
use crate::formats::cell::Cell;
use crate::formats::problem::Expected;
use crate::graph::{Dtype, WeightType};

/// The most classes of one feature, and the longest name of one in bytes.
pub const MAX_CLASSES: usize = 1 << 16;
pub const MAX_LABEL_BYTES: usize = 256;

/// About how many bytes of rows are encoded at a time.
const CHUNK_BYTES: usize = 256 << 10;

/// The labels that have been read: for each field, their names by their keys.
pub type Labels = BTreeMap<usize, BTreeMap<u64, String>>;

/// What stands for a label until the classes are numbered. It is 0 only for no label.
pub fn label_key(name: &str) -> u64 {
    if name.is_empty() { 0 } else { xxh3_64(name.as_bytes()) | 1 }
}

/// The place of one value among the rows being encoded.
#[derive(Clone, Copy)]
pub struct Slot {
    pub row: usize,
    pub feature: usize,
    pub element: usize,
}

/// Fills a chunk of rows in any order, and then hands them over in theirs.
pub struct Encoder<'a> {
    files: &'a FeatureFiles,
    wanted: u64,
    rows: Vec<u8>,
    /// The first problem of each row of the chunk that has any.
    problems: BTreeMap<usize, InputError>,
    labels: &'a mut Labels,
    visit: Visit<'a>,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        files: &'a FeatureFiles,
        wanted: u64,
        labels: &'a mut Labels,
        visit: Visit<'a>,
    ) -> Self {
        Encoder { files, wanted, rows: Vec::new(), problems: BTreeMap::new(), labels, visit }
    }

    /// How many more rows are to be read.
    pub fn wanted(&self) -> u64 {
        self.wanted
    }

    pub fn field(&self, feature: usize) -> &'a Field {
        &self.files.fields[feature]
    }

    /// Starts a chunk of at most `available` rows, and returns how many it has.
    pub fn begin(&mut self, available: u64) -> usize {
        let most = CHUNK_BYTES.div_ceil(self.files.width.max(64)) as u64;
        let rows = available.min(self.wanted).min(most) as usize;
        self.rows.resize(rows * self.files.width, 0);
        rows
    }

    /// The chunk, for a reader whose rows are already as they should be.
    pub fn rows(&mut self) -> &mut [u8] {
        &mut self.rows
    }

    #[inline]
    pub fn put(&mut self, slot: Slot, cell: Cell) -> Result<(), Expected> {
        let field = self.field(slot.feature);
        let at = slot.row * self.files.width + field.offset + slot.element * field.dtype.bytes();
        let out = &mut self.rows[at..];
        match cell {
            _ if field.is_label => {
                store(
                    out,
                    key_of(cell, self.labels.entry(slot.feature).or_default())?.to_le_bytes(),
                );
                Ok(())
            }
            Cell::Null | Cell::Untyped(b"") if self.files.fills_gaps => {
                encode(Cell::Integer(0), field.dtype, out).ok_or(Expected::Value(field.dtype))
            }
            _ => encode(cell, field.dtype, out).ok_or(Expected::Value(field.dtype)),
        }
    }

    /// Marks a row of the chunk as unreadable.
    #[cold]
    pub fn refuse(&mut self, row: usize, error: impl FnOnce() -> InputError) {
        self.problems.entry(row).or_insert_with(error);
    }

    /// Hands the chunk over.
    pub fn flush(&mut self) -> Result<()> {
        for (index, row) in self.rows.chunks_exact(self.files.width).enumerate() {
            self.wanted -= 1;
            (self.visit)(self.problems.remove(&index).map_or(Ok(row), |error| Err(error.into())))?;
        }
        Ok(())
    }
}

fn key_of(cell: Cell, known: &mut BTreeMap<u64, String>) -> Result<u64, Expected> {
    let mut digits = itoa::Buffer::new();
    let name = match cell {
        Cell::Null => "",
        Cell::Integer(value) => digits.format(value),
        Cell::Text(text) | Cell::Untyped(text) => {
            str::from_utf8(text).or(Err(Expected::Unicode))?
        }
        _ => return Err(Expected::Label),
    };
    let key = label_key(name);
    if key != 0 && !known.contains_key(&key) {
        if known.len() == MAX_CLASSES || name.len() > MAX_LABEL_BYTES {
            return Err(Expected::Label);
        }
        known.insert(key, name.into());
    }
    Ok(key)
}

/// Stores a cell at the start of `out`, if `dtype` holds it. Floats are rounded to fit.
#[inline]
fn encode(cell: Cell, dtype: Dtype, out: &mut [u8]) -> Option<()> {
    let truth = || cell.truth().map(i64::from);
    let integer = || cell.weight(WeightType::I64).ok().map(u64::cast_signed).or_else(truth);
    let float = |largest: f64| {
        let value = match cell {
            Cell::Float(value) => value,
            Cell::Integer(value) => value as f64,
            Cell::Text(text) | Cell::Untyped(text) => fast_float2::parse(text).ok()?,
            _ => return None,
        };
        (value.abs() <= largest || !value.is_finite()).then_some(value)
    };
    match dtype {
        Dtype::U8 => store(out, u8::try_from(integer()?).ok()?.to_le_bytes()),
        Dtype::I8 => store(out, i8::try_from(integer()?).ok()?.to_le_bytes()),
        Dtype::I16 => store(out, i16::try_from(integer()?).ok()?.to_le_bytes()),
        Dtype::I32 => store(out, i32::try_from(integer()?).ok()?.to_le_bytes()),
        Dtype::I64 => store(out, integer()?.to_le_bytes()),
        // In software, since the processor's own conversion rounds twice and is not everywhere.
        Dtype::F16 => store(out, f16::from_f64_const(float(f16::MAX.into())?).to_le_bytes()),
        Dtype::F32 => store(out, (float(f32::MAX.into())? as f32).to_le_bytes()),
        Dtype::F64 => store(out, float(f64::MAX)?.to_le_bytes()),
    }
    Some(())
}

#[inline]
fn store<const N: usize>(out: &mut [u8], bytes: [u8; N]) {
    out[..N].copy_from_slice(&bytes);
}
