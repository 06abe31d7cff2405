//! The fields of DGL's binary form of a sparse matrix. All are little-endian, with no padding.
//!
//! A matrix is a magic number, its numbers of columns and then of rows, three arrays, and a byte
//! for each flag. An array is a header and then its items.

pub(super) mod edges;

use std::io::{self, Read, Write};

pub const COO_MAGIC: u64 = 0xDD61_FFD3_05DF_F127;
pub const CSR_MAGIC: u64 = 0xDD6C_D312_05DF_F127;
pub const ARRAY_MAGIC: u64 = 0xDD5E_40F0_96B4_A13F;

/// The magic number and the shape.
const SHAPE_BYTES: u64 = 24;

/// Why a matrix could not be read.
#[derive(Debug)]
pub enum Fault {
    Io(io::Error),
    /// Says which field is wrong.
    Field(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Io(error)
    }
}

/// What precedes an array of signed integers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ArrayHeader {
    pub len: u64,
    /// The bytes in an item: 4 or 8.
    pub size: usize,
}

impl ArrayHeader {
    const BYTES: u64 = 48;

    /// What stands for `data` that is absent, in a matrix of either width.
    pub const ABSENT: ArrayHeader = ArrayHeader { len: 0, size: 8 };

    /// The name, bytes and value of each field. A reader ignores those without a name.
    fn fields(self) -> [(&'static str, usize, u64); 10] {
        [
            ("an array's magic number", 8, ARRAY_MAGIC),
            ("", 8, 0),
            ("an array's type of device", 4, 1),
            ("", 4, 0),
            ("an array's rank", 4, 1),
            ("an array's type code", 1, 0),
            ("an array's width in bits", 1, 8 * self.size as u64),
            ("an array's number of lanes", 2, 1),
            ("an array's length", 8, self.len),
            ("an array's number of bytes", 8, self.len.saturating_mul(self.size as u64)),
        ]
    }

    pub fn write(self, writer: &mut dyn Write) -> io::Result<()> {
        let fields = self.fields().into_iter();
        let bytes = fields.flat_map(|(_, len, value)| value.to_le_bytes().into_iter().take(len));
        writer.write_all(&bytes.collect::<Vec<_>>())
    }

    pub fn read(reader: &mut dyn Read) -> Result<ArrayHeader, Fault> {
        let mut found = [0; 10];
        for (value, (_, len, _)) in found.iter_mut().zip(ArrayHeader::ABSENT.fields()) {
            *value = read_number(reader, len)?;
        }
        let [.., bits, _, len, _] = found;
        let len = not_negative("an array's length", len)?;
        let header = ArrayHeader { len, size: if bits == 32 { 4 } else { 8 } };
        let mut named = header.fields().into_iter().zip(found).filter(|(f, _)| !f.0.is_empty());
        named.try_for_each(|((name, _, expected), found)| expect(name, found, expected))?;
        Ok(header)
    }

    pub fn expect_size(self, size: usize) -> Result<(), Fault> {
        expect("an array's width in bits", 8 * self.size as u64, 8 * size as u64)
    }
}

pub fn write_shape(writer: &mut dyn Write, magic: u64, [rows, cols]: [u64; 2]) -> io::Result<()> {
    writer.write_all([magic, cols, rows].map(u64::to_le_bytes).as_flattened())
}

/// Reads a matrix's start, and returns its numbers of rows and of columns.
pub fn read_shape(reader: &mut dyn Read, magic: u64) -> Result<[u64; 2], Fault> {
    expect("the magic number", read_number(reader, 8)?, magic)?;
    let cols = not_negative("the number of columns", read_number(reader, 8)?)?;
    Ok([not_negative("the number of rows", read_number(reader, 8)?)?, cols])
}

pub fn read_flags<const N: usize>(reader: &mut dyn Read) -> Result<[bool; N], Fault> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    match bytes.iter().find(|&&byte| byte > 1) {
        Some(byte) => Err(Fault::Field(format!("a flag is {byte}, expected 0 or 1"))),
        None => Ok(bytes.map(|byte| byte == 1)),
    }
}

fn read_number(reader: &mut dyn Read, len: usize) -> io::Result<u64> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes[..len])?;
    Ok(u64::from_le_bytes(bytes))
}

fn expect(name: &str, found: u64, expected: u64) -> Result<(), Fault> {
    let problem = || Fault::Field(format!("{name} is {found}, expected {expected}"));
    (found == expected).then_some(()).ok_or_else(problem)
}

fn not_negative(name: &str, found: u64) -> Result<u64, Fault> {
    match found.cast_signed() {
        negative @ ..0 => Err(Fault::Field(format!("{name} is {negative}"))),
        _ => Ok(found),
    }
}
