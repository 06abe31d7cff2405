//! Features from an array of numbers, whose first axis is the rows.

use npyz::{DType, Order, TypeChar};

use super::{Element, check_size, read_header};
use crate::Result;
use crate::formats::columnar::{Kind, Values};
use crate::formats::features::{Encoder, Slot};
use crate::formats::listing::ListedFile;
use crate::graph::Dtype;

#[derive(Debug)]
pub struct NpyValues {
    pub rows: u64,
    /// Of one row.
    pub shape: Vec<u64>,
    data_start: u64,
    element: Element,
    is_by_column: bool,
}

impl NpyValues {
    pub fn open(file: &ListedFile) -> Result<NpyValues> {
        const REMEDY: &str =
            "save numbers in C order, as `np.ascontiguousarray(a, \"float32\")` does";
        let (header, data_start) = read_header(file)?;
        let refuse = || {
            let dtype = header.dtype().descr();
            let shape = header.shape();
            file.unsupported(format!("an array of {dtype} in shape {shape:?} as a feature"), REMEDY)
        };
        let element = Element::of_number(&header.dtype()).ok_or_else(refuse)?;
        let (&rows, shape) = header.shape().split_first().ok_or_else(refuse)?;
        let is_by_column = header.order() == Order::Fortran;
        if is_by_column && shape.len() > 1 {
            return Err(refuse().into());
        }
        check_size(file, header.shape(), element, data_start)?;
        Ok(NpyValues { rows, shape: shape.into(), data_start, element, is_by_column })
    }

    pub fn dtype(&self) -> Dtype {
        match (self.element.kind, self.element.size) {
            (Kind::Float, 2) => Dtype::F16,
            (Kind::Float, 4) => Dtype::F32,
            (Kind::Float, _) => Dtype::F64,
            (kind, size) => Dtype::for_integers(size, kind == Kind::Signed),
        }
    }

    /// Encodes the only feature, from row `first` on.
    pub fn read(&self, file: &ListedFile, mut first: u64, encoder: &mut Encoder) -> Result<()> {
        let handle = file.open()?;
        let field = encoder.field(0);
        let size = self.element.size;
        let read = |bytes: &mut [u8], element: u64| {
            let offset = self.data_start + element * size as u64;
            handle.read_exact_at(bytes, offset).map_err(|cause| file.io(cause))
        };
        let is_as_stored = (field.dtype, field.dtype.bytes()) == (self.dtype(), size)
            && (self.element.kind != Kind::Unsigned || size == 1)
            && !(field.is_label || self.is_by_column || self.element.is_big_endian);
        let width = field.len();
        let mut bytes = Vec::new();
        let mut values = Values::new(self.element.kind, encoder.chunk_rows());
        while let rows @ 1.. = encoder.begin(self.rows.saturating_sub(first)) {
            if is_as_stored {
                read(encoder.rows(), first * width as u64)?;
            } else {
                bytes.resize(rows * width * size, 0);
                if self.is_by_column {
                    for (column, bytes) in (0..).zip(bytes.chunks_mut(rows * size)) {
                        read(bytes, column * self.rows + first)?;
                    }
                } else {
                    read(&mut bytes, first * width as u64)?;
                }
                self.element.decode(&bytes, 1, &mut values);
                for (at, cell) in values.cells().enumerate() {
                    let (row, element) = match self.is_by_column {
                        true => (at % rows, at / rows),
                        false => (at / width, at % width),
                    };
                    if let Err(expected) = encoder.put(Slot { row, feature: 0, element }, cell) {
                        let problem = cell.problem(element, &field.name, expected);
                        encoder.refuse(row, || {
                            file.bad_record(first + row as u64 + 1, problem, false)
                        });
                    }
                }
            }
            encoder.flush()?;
            first += rows as u64;
        }
        Ok(())
    }
}

impl Element {
    /// Any integer, float or boolean.
    fn of_number(dtype: &DType) -> Option<Element> {
        let DType::Plain(plain) = dtype else { return None };
        let is_big_endian = plain.endianness() == npyz::Endianness::Big;
        match (plain.type_char(), plain.num_bytes()?) {
            (TypeChar::Float, size @ (2 | 4 | 8)) => {
                Some(Element { kind: Kind::Float, size, is_big_endian })
            }
            (TypeChar::Bool, size) => Some(Element { kind: Kind::Unsigned, size, is_big_endian }),
            _ => Element::of(dtype),
        }
    }
}
