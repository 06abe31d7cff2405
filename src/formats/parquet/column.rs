//! Decodes one leaf of one row group.

use std::sync::Arc;

use arrow_buffer::i256;
use half::f16;
use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;

use super::codes::Codes;
use super::pages::{VettedPages, damage};
use super::schema::Leaf;
use crate::formats::columnar::{Kind, Meaning, Values};
use crate::storage::Handle;

impl Leaf {
    pub fn push_integer(self, signed: i64, unsigned: u64, values: &mut Values) {
        match self.meaning {
            Meaning::Decimal(scale) => values.push_decimal(signed.into(), scale),
            Meaning::Time => values.words.push(self.tick.to_micros(signed)),
            Meaning::Integer { is_signed: false, .. } => values.words.push(unsigned),
            _ => values.words.push(signed.cast_unsigned()),
        }
    }

    fn push_bytes(self, bytes: &[u8], values: &mut Values) -> Result<()> {
        let misfit = || damage(format!("a value of {} bytes does not fit its type", bytes.len()));
        match (self.meaning, bytes) {
            (Meaning::Text, _) => values.push_text(bytes),
            (Meaning::Decimal(scale), _) => {
                values.push_decimal(unscaled(bytes).ok_or_else(misfit)?, scale)
            }
            (Meaning::Float(_), &[low, high]) => {
                values.words.push(f16::from_le_bytes([low, high]).to_f64().to_bits())
            }
            (Meaning::Uuid, _) if bytes.len() == 16 => values.push_uuid(bytes),
            _ => return Err(misfit()),
        }
        Ok(())
    }
}

/// The integer with these big-endian bytes, if it fits 256 bits.
fn unscaled(bytes: &[u8]) -> Option<i256> {
    let sign = (bytes.first()?.cast_signed() >> 7).cast_unsigned();
    let (spare, used) = bytes.split_at(bytes.len().saturating_sub(32));
    let mut wide = [sign; 32];
    wide[32 - used.len()..].copy_from_slice(used);
    let fits = spare.iter().all(|&byte| byte == sign) && (wide[0] ^ sign) < 0x80;
    fits.then(|| i256::from_be_bytes(wide))
}

/// Reads one column of one row group: by its dictionary for as long as that goes.
pub struct Reader<'a> {
    file: Arc<Handle>,
    group: &'a RowGroupMetaData,
    leaf: &'a Leaf,
    row: usize,
    codes: Option<Codes>,
    /// It is opened when there are no more codes.
    decoder: Option<Decoder>,
}

impl<'a> Reader<'a> {
    /// Opens the column at its row `first`. Only with room `for_codes` are those read.
    pub fn open(
        file: &Arc<Handle>,
        group: &'a RowGroupMetaData,
        leaf: &'a Leaf,
        first: usize,
        for_codes: bool,
    ) -> Result<Reader<'a>> {
        let chunk = leaf.chunk(group)?;
        let codes = || {
            let pages = VettedPages::open(file, chunk, group.num_rows() as usize).ok()?;
            Codes::open(pages, chunk.column_descr(), leaf.meaning, first)
        };
        let codes = for_codes.then(codes).flatten();
        Ok(Reader { file: Arc::clone(file), group, leaf, row: first, codes, decoder: None })
    }

    /// Whether the next so many `rows` are all short: no text, or from a dictionary.
    pub fn has_short_values(&mut self, rows: usize) -> bool {
        self.codes.take_if(|codes| codes.look_ahead(rows).is_none());
        self.codes.is_some() || self.leaf.meaning.kind() != Kind::Text
    }

    /// Replaces `values` with those of the next `rows` rows, which may be coded.
    pub fn read(&mut self, rows: usize, values: &mut Values) -> Result<()> {
        let first = self.row;
        self.row += rows;
        values.clear();
        self.codes.take_if(|codes| codes.read(rows, &mut values.codes).is_none());
        if let Some(codes) = &self.codes {
            values.dictionary = Some(Arc::clone(&codes.dictionary));
            values.ends_dictionary = self.row == self.group.num_rows() as usize;
            return Ok(());
        }
        values.codes.clear();
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => none.insert(Decoder::open(&self.file, self.group, self.leaf, first)?),
        };
        decoder.read(rows, values)
    }
}

/// The `parquet` crate's reader, which knows every encoding.
struct Decoder {
    reader: ColumnReader,
    leaf: Leaf,
    /// The definition level of a value that is not null.
    present: i16,
}

impl Decoder {
    fn open(
        file: &Arc<Handle>,
        group: &RowGroupMetaData,
        leaf: &Leaf,
        first: usize,
    ) -> Result<Decoder> {
        let chunk = leaf.chunk(group)?;
        if chunk.compression() == Compression::LZO {
            return Err(ParquetError::NYI("it is compressed with LZO".into()));
        }
        let pages = VettedPages::open(file, chunk, group.num_rows() as usize)?;
        let mut reader = get_column_reader(chunk.column_descr_ptr(), Box::new(pages));
        let skipped = match &mut reader {
            ColumnReader::BoolColumnReader(reader) => reader.skip_records(first),
            ColumnReader::Int32ColumnReader(reader) => reader.skip_records(first),
            ColumnReader::Int64ColumnReader(reader) => reader.skip_records(first),
            ColumnReader::FloatColumnReader(reader) => reader.skip_records(first),
            ColumnReader::DoubleColumnReader(reader) => reader.skip_records(first),
            ColumnReader::ByteArrayColumnReader(reader) => reader.skip_records(first),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => reader.skip_records(first),
            ColumnReader::Int96ColumnReader(reader) => reader.skip_records(first),
        };
        expect_rows(skipped?, first)?;
        Ok(Decoder { reader, leaf: *leaf, present: chunk.column_descr().max_def_level() })
    }

    /// Fills the empty `values` with those of the next `rows` rows.
    fn read(&mut self, rows: usize, values: &mut Values) -> Result<()> {
        let leaf = self.leaf;
        let present = self.present;
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => {
                values.words =
                    decode(reader, rows, present, values)?.into_iter().map(u64::from).collect();
            }
            ColumnReader::Int32ColumnReader(reader) => {
                for value in decode(reader, rows, present, values)? {
                    leaf.push_integer(value.into(), value.cast_unsigned().into(), values);
                }
            }
            ColumnReader::Int64ColumnReader(reader) => {
                let decoded = decode(reader, rows, present, values)?.into_iter();
                match leaf.meaning {
                    Meaning::Integer { .. } => {
                        values.words = decoded.map(i64::cast_unsigned).collect()
                    }
                    Meaning::Time => {
                        values.words = decoded.map(|it| leaf.tick.to_micros(it)).collect()
                    }
                    _ => decoded.for_each(|it| leaf.push_integer(it, it.cast_unsigned(), values)),
                }
            }
            ColumnReader::FloatColumnReader(reader) => {
                let decoded = decode(reader, rows, present, values)?.into_iter();
                values.words.extend(decoded.map(|value| f64::from(value).to_bits()));
            }
            ColumnReader::DoubleColumnReader(reader) => {
                values.words =
                    decode(reader, rows, present, values)?.into_iter().map(f64::to_bits).collect();
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                for value in decode(reader, rows, present, values)? {
                    leaf.push_bytes(value.data(), values)?;
                }
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                for value in decode(reader, rows, present, values)? {
                    leaf.push_bytes(value.data(), values)?;
                }
            }
            ColumnReader::Int96ColumnReader(reader) => {
                let decoded = decode(reader, rows, present, values)?.into_iter();
                values.words.extend(decoded.map(|time| time.to_micros().cast_unsigned()));
            }
        }
        Ok(())
    }
}

/// The values of the next `rows` rows that are not null. Notes in `values` which rows those are.
fn decode<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    present: i16,
    values: &mut Values,
) -> Result<Vec<T::T>> {
    let mut decoded = Vec::with_capacity(rows);
    let Values { presence, repeats, .. } = values;
    let (found, _, items) =
        reader.read_records(rows, Some(presence), Some(repeats), &mut decoded)?;
    expect_rows(found, rows)?;
    presence.iter_mut().for_each(|level| *level = (*level == present).into());
    let nulls = values.presence.iter().filter(|&&level| level == 0).count();
    expect_rows(decoded.len() + nulls, items)?;
    Ok(decoded)
}

fn expect_rows(found: usize, declared: usize) -> Result<()> {
    if found == declared { Ok(()) } else { Err(damage("a column has fewer rows than declared")) }
}
