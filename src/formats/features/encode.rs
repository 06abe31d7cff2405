//! Turns the cells of any format into rows of features.

use std::collections::BTreeMap;

use half::f16;

use super::{FeatureFiles, Field, Labels, Visit, label_key};
use crate::Result;
use crate::error::{Expected, InputError};
use crate::formats::cell::Cell;
use crate::formats::columnar::{Kind, Values};
use crate::formats::time;
use crate::graph::{Dtype, WeightType, is_gap};

/// About how many bytes of rows are encoded at a time.
const CHUNK_BYTES: usize = 256 << 10;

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
    notes: BTreeMap<usize, Notes>,
    /// How many each row of the chunk has.
    gaps: Vec<u32>,
    pub(super) gaps_filled: u64,
    labels: &'a mut Labels,
    visit: Visit<'a>,
}

/// What counts of a row of the chunk only if the row is used.
#[derive(Default)]
struct Notes {
    /// Its first problem.
    problem: Option<InputError>,
    /// Its labels that are new, by their fields.
    labels: Vec<(usize, String)>,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        files: &'a FeatureFiles,
        wanted: u64,
        labels: &'a mut Labels,
        visit: Visit<'a>,
    ) -> Self {
        Encoder {
            files,
            wanted,
            rows: Vec::new(),
            notes: BTreeMap::new(),
            gaps: Vec::new(),
            gaps_filled: 0,
            labels,
            visit,
        }
    }

    /// How many more rows are to be read.
    pub fn wanted(&self) -> u64 {
        self.wanted
    }

    pub fn field(&self, feature: usize) -> &'a Field {
        &self.files.fields[feature]
    }

    /// The most rows in a chunk.
    pub fn chunk_rows(&self) -> usize {
        CHUNK_BYTES.div_ceil(self.files.width.max(64))
    }

    /// Starts a chunk of at most `available` rows, and returns how many it has.
    pub fn begin(&mut self, available: u64) -> usize {
        let rows = available.min(self.wanted).min(self.chunk_rows() as u64) as usize;
        self.rows.resize(rows * self.files.width, 0);
        self.gaps.clear();
        self.gaps.resize(rows, 0);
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
        let text = match cell {
            Cell::Text(text) | Cell::Untyped(text) => Some(text),
            _ => None,
        };
        let is_absent = match (cell, text) {
            (Cell::Null, _) => true,
            (_, Some(text)) if field.is_label => text.is_empty(),
            (_, Some(text)) => {
                is_gap(text)
                    || (field.coding.missing.is_some() && text.eq_ignore_ascii_case(b"nan"))
            }
            (Cell::Float(value), _) => {
                value.is_nan() && (field.is_label || field.coding.missing.is_some())
            }
            _ => false,
        };
        if is_absent && field.allows_gaps(self.files.fills_gaps) {
            field.fill(&mut self.rows[at..]);
            self.gaps[slot.row] += u32::from(!field.is_label && field.is_stored());
        } else if field.is_label && !is_absent {
            let key = self.label(slot, cell)?;
            store(&mut self.rows[at..], key.to_le_bytes());
        } else if field.is_label {
            return Err(Expected::Label);
        } else if field.is_time {
            let micros = match (cell, &field.time_format) {
                (Cell::Integer(micros), _) => i64::try_from(micros).ok(),
                (_, Some(pattern)) => text.and_then(|text| time::parse_as(pattern, text)),
                (_, None) => text.and_then(time::parse),
            };
            let micros = micros
                .and_then(|it| encode(Cell::Integer(it.into()), field.dtype, &mut self.rows[at..]));
            micros.ok_or(Expected::Time)?;
        } else {
            let cell = if is_absent { Cell::Null } else { cell };
            encode(cell, field.dtype, &mut self.rows[at..]).ok_or(Expected::Value(field.dtype))?;
        }
        Ok(())
    }

    /// The fast path: stores a column of plain numbers at one `slot` of every row. Returns the rows
    /// that it has left to [`Encoder::put`], unless it does not suit.
    pub fn put_words(
        &mut self,
        slot: Slot,
        values: &Values,
    ) -> Option<Vec<(usize, Cell<'static>)>> {
        let field = self.field(slot.feature);
        let at = field.offset + slot.element * field.dtype.bytes();
        let rows = self.rows.chunks_exact_mut(self.files.width).map(|row| &mut row[at..]);
        let float = |word| Some(f64::from_bits(word)).filter(|it| it.abs() <= f32::MAX.into());
        Some(match (values.kind, field.dtype) {
            _ if field.is_label || !values.repeats.is_empty() => return None,
            (Kind::Signed, Dtype::I64) => scatter(values, rows, |word| Some(word.to_le_bytes())),
            (Kind::Signed, Dtype::F64) => {
                scatter(values, rows, |word| Some((word.cast_signed() as f64).to_le_bytes()))
            }
            (Kind::Float, Dtype::F64) => {
                scatter(values, rows, |word| float(word).map(f64::to_le_bytes))
            }
            (Kind::Float, Dtype::F32) => {
                scatter(values, rows, |word| float(word).map(|it| (it as f32).to_le_bytes()))
            }
            _ => return None,
        })
    }

    /// The bytes of a feature in a row of the chunk.
    #[inline]
    pub fn bytes_of(&mut self, row: usize, feature: usize) -> &mut [u8] {
        let field = self.field(feature);
        &mut self.rows[row * self.files.width + field.offset..][..field.bytes()]
    }

    /// Hands over so many `rows` that a filter has ruled out unread, and that nothing uses.
    pub fn pass_over(&mut self, mut rows: u64) -> Result<()> {
        while let begun @ 1.. = self.begin(rows) {
            rows -= begun as u64;
            self.flush()?;
        }
        Ok(())
    }

    fn label(&mut self, slot: Slot, cell: Cell) -> Result<u64, Expected> {
        let mut digits = itoa::Buffer::new();
        let name = match cell {
            // pandas makes floats of integers that have gaps.
            Cell::Float(value) if value.fract() == 0.0 && value.abs() < 1e15 => {
                digits.format(value as i64)
            }
            Cell::Integer(value) => digits.format(value),
            Cell::Text(text) | Cell::Untyped(text) => {
                str::from_utf8(text).or(Err(Expected::Unicode))?
            }
            _ => return Err(Expected::Label),
        };
        let key = label_key(name);
        if !self.labels.has(slot.feature, key) {
            self.notes.entry(slot.row).or_default().labels.push((slot.feature, name.into()));
        }
        Ok(key)
    }

    /// Marks a row of the chunk as unreadable.
    #[cold]
    pub fn refuse(&mut self, row: usize, error: impl FnOnce() -> InputError) {
        self.notes.entry(row).or_default().problem.get_or_insert_with(error);
    }

    /// Hands the chunk over.
    pub fn flush(&mut self) -> Result<()> {
        for (index, row) in self.rows.chunks_exact(self.files.width).enumerate() {
            self.wanted -= 1;
            let Some(noted) = self.notes.first_entry().filter(|first| *first.key() == index) else {
                self.gaps_filled += u64::from((self.visit)(Ok(row))?) * u64::from(self.gaps[index]);
                continue;
            };
            let Notes { problem, labels } = noted.remove();
            if (self.visit)(problem.map_or(Ok(row), |error| Err(error.into())))? {
                self.gaps_filled += u64::from(self.gaps[index]);
                labels
                    .into_iter()
                    .try_for_each(|(field, name)| self.labels.insert(self.files, field, name))?;
            }
        }
        Ok(())
    }
}

/// Stores what `convert` makes of each value at the start of its row. Returns the other rows.
#[inline]
fn scatter<'a, const N: usize>(
    values: &Values,
    rows: impl Iterator<Item = &'a mut [u8]>,
    convert: impl Fn(u64) -> Option<[u8; N]>,
) -> Vec<(usize, Cell<'static>)> {
    let mut left = Vec::new();
    let mut words = values.words.iter();
    for (row, out) in rows.enumerate() {
        match (values.presence.get(row) != Some(&0)).then(|| words.next()).flatten() {
            Some(&word) if let Some(bytes) = convert(word) => store(out, bytes),
            Some(&word) => left.push((row, Cell::Float(f64::from_bits(word)))),
            None => left.push((row, Cell::Null)),
        }
    }
    left
}

/// Stores a cell at the start of `out`, if `dtype` holds it. Floats are rounded to fit.
#[inline]
pub(super) fn encode(cell: Cell, dtype: Dtype, out: &mut [u8]) -> Option<()> {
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
