//! NumPy `.npy` arrays of integers: edges of shape (2, E) or (E, 2), or a list of nodes.
//!
//! Either memory order and either byte order is read. The shape is checked against the size of the
//! file before anything depends on it.

mod values;

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::columnar::{self, ColumnType, Columnar, Kind, Meaning, Scan, Values, Visit, steps};
use super::columns::{Role, locate};
use super::heading::Heading;
use super::input::Input;
use super::listing::ListedFile;
use super::options::NpyEdges;
use super::source::Source;
use crate::Result;
use crate::error::InputError;
use crate::graph::Column;
use crate::storage::Handle;

pub use self::values::NpyValues;

pub const MAGIC: &[u8] = b"\x93NUMPY";

const FORMAT: &str = "NumPy";
const CAST: &str = "save a plain array of integers, such as `edges.astype(\"int64\")`";

/// NumPy writes 128 bytes for the arrays that are read here.
const MAX_HEADER_BYTES: u64 = 1024;
/// More values for each edge suggest an array that is no list of edges.
const MAX_WIDTH: u64 = 64;

/// The array as a table: a row for each edge, whichever way they lie.
#[derive(Debug)]
pub struct NpyFile {
    rows: u64,
    width: u64,
    data_start: u64,
    element: Element,
    /// In elements.
    row_stride: u64,
    column_stride: u64,
}

#[derive(Debug, Clone, Copy)]
struct Element {
    kind: Kind,
    size: usize,
    is_big_endian: bool,
}

pub fn open(file: ListedFile, role: Role, input: &Input) -> Result<Source, InputError> {
    let (header, data_start) = read_header(&file)?;
    let element = Element::of(&header.dtype()).ok_or_else(|| {
        file.unsupported(format!("an array of type {} as ids", header.dtype().descr()), CAST)
    })?;
    let (rows, width, edges) = orient(&file, header.shape(), role, input.npy_edges)?;
    check_size(&file, header.shape(), element, data_start)?;
    let rows_are_contiguous = (edges == NpyEdges::Rows) == (header.order() == Order::C);
    let (row_stride, column_stride) = if rows_are_contiguous { (width, 1) } else { (1, rows) };
    let reader = NpyFile { rows, width, data_start, element, row_stride, column_stride };
    let heading = Heading::new(Vec::new(), width as usize).with_partition(&file);
    let mut asked = [&input.src, &input.dst, &input.weight, &input.relation].into_iter().flatten();
    let is_absent = |column: &&Column| locate(column, &heading.names, heading.width).is_err();
    if let Some(column) = asked.find(is_absent).filter(|_| role == Role::Edges) {
        let what = format!("the column {column} of an array that has {width}");
        return Err(file.unsupported(what, "give an array's columns by position, from 1"));
    }
    let types = reader.types(&file)?;
    columnar::open(file, role, input, Arc::new(reader), heading, &types)
}

fn check_size(
    file: &ListedFile,
    shape: &[u64],
    element: Element,
    data_start: u64,
) -> Result<(), InputError> {
    let declared =
        shape.iter().map(|&length| u128::from(length)).product::<u128>() * element.size as u128;
    let found = file.size - data_start;
    if declared == u128::from(found) {
        return Ok(());
    }
    Err(file.damaged(
        FORMAT,
        format!("the header declares {declared} bytes of data, but {found} follow"),
    ))
}

/// The header, and where the data starts.
fn read_header(file: &ListedFile) -> Result<(NpyHeader, u64), InputError> {
    let mut start = Vec::new();
    file.open()?.take(MAX_HEADER_BYTES).read_to_end(&mut start).map_err(|error| file.io(error))?;

    // npyz allocates what the length field says, multiplies the shape out unchecked, and takes
    // exponential time over nested brackets. It gets only headers that are safe from all three.
    let text = match start[MAGIC.len().min(start.len())..] {
        [1, _, a, b, ref rest @ ..] | [2 | 3, _, a, b, 0, 0, ref rest @ ..] => {
            rest.get(..u16::from_le_bytes([a, b]).into())
        }
        _ => None,
    };
    let text = text.ok_or_else(|| file.damaged(FORMAT, "the header is cut short or too long"))?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(file.unsupported("an array of records", CAST));
    }
    let numbers = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let digits =
        numbers.filter(|word| word.first().is_some_and(u8::is_ascii_digit)).map(<[u8]>::len);
    if digits.sum::<usize>() > 16 {
        return Err(file.damaged(FORMAT, "the shape is larger than any file"));
    }

    let mut rest = &start[..];
    let header = NpyHeader::from_reader(&mut rest).map_err(|error| file.damaged(FORMAT, error))?;
    Ok((header, (start.len() - rest.len()) as u64))
}

/// The rows and columns of the table that an array stands for, and which way they lie.
fn orient(
    file: &ListedFile,
    shape: &[u64],
    role: Role,
    given: Option<NpyEdges>,
) -> Result<(u64, u64, NpyEdges), InputError> {
    use NpyEdges::{Columns, Rows};
    match (role, shape, given) {
        (Role::Nodes, &[rows] | &[rows, 1], _) => Ok((rows, 1, Rows)),
        (Role::Nodes, ..) => Err(file.unsupported(
            format!("an array of shape {shape:?} as nodes"),
            "save the ids as an array of one dimension",
        )),
        (_, &[rows, width @ 2..=MAX_WIDTH], Some(Rows)) => Ok((rows, width, Rows)),
        (_, &[width @ 2..=MAX_WIDTH, rows], Some(Columns)) => Ok((rows, width, Columns)),
        (_, &[rows, 2], None) if rows != 2 => Ok((rows, 2, Rows)),
        (_, &[2, rows], None) if rows != 2 => Ok((rows, 2, Columns)),
        (_, &[rows, width], _) if rows == width && rows > 2 => Err(file.unsupported(
            format!("an array of shape {shape:?}, which looks like a dense adjacency matrix"),
            "save its edges, as `np.argwhere(matrix)` gives them",
        )),
        _ => Err(file.unsupported(
            format!("an array of shape {shape:?}, which does not show where its edges are"),
            "pass `--npy-edges rows` or `--npy-edges columns`, or save shape (2, E) or (E, 2)",
        )),
    }
}

impl NpyFile {
    /// Two columns of little-endian signed integers of `size` bytes, `column_stride` elements apart.
    pub fn of_columns(rows: u64, size: usize, data_start: u64, column_stride: u64) -> NpyFile {
        let element = Element { kind: Kind::Signed, size, is_big_endian: false };
        NpyFile { rows, width: 2, data_start, element, row_stride: 1, column_stride }
    }

    fn read_column(
        &self,
        handle: &Handle,
        column: usize,
        rows: Range<u64>,
        buffer: &mut Vec<u8>,
        values: &mut Values,
    ) -> io::Result<()> {
        let size = self.element.size;
        let first = rows.start * self.row_stride + column as u64 * self.column_stride;
        let elements = (rows.end - rows.start - 1) * self.row_stride + 1;
        buffer.resize(elements as usize * size, 0);
        handle.read_exact_at(buffer, self.data_start + first * size as u64)?;
        self.element.decode(buffer, self.row_stride as usize, values);
        Ok(())
    }
}

impl Columnar for NpyFile {
    fn rows(&self) -> u64 {
        self.rows
    }

    fn types(&self, _: &ListedFile) -> Result<Vec<ColumnType>, InputError> {
        let is_signed = self.element.kind == Kind::Signed;
        let meaning = Some(Meaning::Integer { bytes: self.element.size, is_signed });
        Ok(vec![
            ColumnType { meaning, is_list: false, name: "integer".into() };
            self.width as usize
        ])
    }

    fn read(&self, file: &ListedFile, columns: &[usize], scan: Scan, visit: Visit) -> Result<()> {
        let handle = file.open()?;
        let (mut values, step) = scan.batches(columns.iter().map(|_| self.element.kind));
        let mut buffer = Vec::new();
        for rows in steps(scan.rows, (2 * step / self.row_stride.max(2) as usize).max(1)) {
            for (&column, values) in columns.iter().zip(&mut values) {
                self.read_column(&handle, column, rows.clone(), &mut buffer, values)
                    .map_err(|cause| file.io(cause))?;
            }
            if !visit(rows, &Vec::from_iter(&values))? {
                break;
            }
        }
        Ok(())
    }
}

impl Element {
    fn of(dtype: &DType) -> Option<Element> {
        let DType::Plain(plain) = dtype else { return None };
        let kind = match plain.type_char() {
            TypeChar::Int => Kind::Signed,
            TypeChar::Uint => Kind::Unsigned,
            _ => return None,
        };
        let size = plain.num_bytes().filter(|size| [1, 2, 4, 8].contains(size))?;
        Some(Element { kind, size, is_big_endian: plain.endianness() == Endianness::Big })
    }

    /// Replaces `values` with every `stride`th element of `bytes`.
    fn decode(self, bytes: &[u8], stride: usize, values: &mut Values) {
        values.clear();
        match self.size {
            1 => self.widen::<1>(bytes, stride, &mut values.words),
            2 => self.widen::<2>(bytes, stride, &mut values.words),
            4 => self.widen::<4>(bytes, stride, &mut values.words),
            _ => self.widen::<8>(bytes, stride, &mut values.words),
        }
    }

    /// Appends every `stride`th element of `N` bytes as a 64-bit word.
    fn widen<const N: usize>(self, bytes: &[u8], stride: usize, words: &mut Vec<u64>) {
        let spare = 64 - 8 * N;
        words.extend(bytes.as_chunks::<N>().0.iter().step_by(stride).map(|element| {
            let mut padded = [0; 8];
            padded[..N].copy_from_slice(element);
            let word = u64::from_le_bytes(padded);
            let high = if self.is_big_endian { word.swap_bytes() } else { word << spare };
            match self.kind {
                Kind::Signed => (high.cast_signed() >> spare).cast_unsigned(),
                Kind::Float if N == 2 => f16::from_bits((high >> spare) as u16).to_f64().to_bits(),
                Kind::Float if N == 4 => {
                    f64::from(f32::from_bits((high >> spare) as u32)).to_bits()
                }
                _ => high >> spare,
            }
        }));
    }
}
