//! Saves and loads matrices in DGL's binary form.

use std::io::{self, Read, Write};

use super::coo::COO_FORMAT;
use super::{Array, Coo, Csr, Error, Index, Parts, Result};
use crate::formats::dgl::{self, ArrayHeader, COO_MAGIC, CSR_MAGIC, Fault};

impl<I: Index> Coo<I> {
    /// Writes the bytes that DGL's `COOMatrix::Save` does.
    ///
    /// ```
    /// # use graphmill::sparse::Coo;
    /// let (m, mut bytes) = (Coo::new([2, 3], [1, 0], [2, 0])?, Vec::new());
    /// m.save(&mut bytes)?;
    /// assert_eq!(Coo::load(&bytes[..])?, m);
    /// # Ok::<(), graphmill::sparse::Error>(())
    /// ```
    pub fn save(&self, mut writer: impl Write) -> Result<()> {
        let arrays = [Some(self.row()), Some(self.col()), self.data()];
        save(&mut writer, COO_MAGIC, self.shape, arrays, &self.clone().into_parts().flags)
    }

    /// Reads and checks one matrix with indices of this width, onto the CPU. Later bytes are left
    /// unread.
    pub fn load(mut reader: impl Read) -> Result<Self> {
        let (shape, arrays, flags) = load(&mut reader, COO_MAGIC)?;
        Coo::from_parts(Parts { format: COO_FORMAT, shape, arrays, flags }).map_err(malformed)
    }
}

impl<I: Index> Csr<I> {
    /// Writes the bytes that DGL's `CSRMatrix::Save` does.
    pub fn save(&self, mut writer: impl Write) -> Result<()> {
        let arrays = [Some(self.indptr()), Some(self.indices()), self.data()];
        save(&mut writer, CSR_MAGIC, self.shape(), arrays, &[self.sorted()])
    }

    /// As [`Coo::load`].
    pub fn load(mut reader: impl Read) -> Result<Self> {
        let (shape, [indptr, indices, data], [sorted]) = load(&mut reader, CSR_MAGIC)?;
        let matrix = Csr::new(shape, indptr, indices);
        matrix.and_then(|matrix| matrix.with_data(data)?.with_sorted(sorted)).map_err(malformed)
    }
}

fn save<I: Index>(
    writer: &mut dyn Write,
    magic: u64,
    shape: [usize; 2],
    arrays: [Option<&Array<I>>; 3],
    flags: &[bool],
) -> Result<()> {
    dgl::write_shape(writer, magic, shape.map(|dim| dim as u64))?;
    for array in arrays {
        let header =
            array.map(|array| ArrayHeader { len: array.len() as u64, size: size_of::<I>() });
        header.unwrap_or(ArrayHeader::ABSENT).write(writer)?;
        if let Some(array) = array {
            writer.write_all(bytemuck::cast_slice(&array.items()?))?;
        }
    }
    Ok(writer.write_all(bytemuck::cast_slice(flags))?)
}

type Fields<I, const FLAGS: usize> = ([usize; 2], [Array<I>; 3], [bool; FLAGS]);

fn load<I: Index, const FLAGS: usize>(
    reader: &mut dyn Read,
    magic: u64,
) -> Result<Fields<I, FLAGS>> {
    let shape = dgl::read_shape(reader, magic)?.map(|dim| dim as usize);
    let arrays = [array(reader, false)?, array(reader, false)?, array(reader, true)?];
    Ok((shape, arrays, dgl::read_flags(reader)?))
}

/// The vector grows as the items arrive, so a false length costs nothing.
fn array<I: Index>(reader: &mut dyn Read, optional: bool) -> Result<Array<I>, Fault> {
    const STEP: u64 = 1 << 16;
    let header = ArrayHeader::read(reader)?;
    if !(optional && header.len == 0) {
        header.expect_size(size_of::<I>())?;
    }
    let mut items = Vec::new();
    while let left @ 1.. = header.len - items.len() as u64 {
        let start = items.len();
        items.resize(start + left.min(STEP) as usize, I::zeroed());
        reader.read_exact(bytemuck::cast_slice_mut(&mut items[start..]))?;
    }
    Ok(items.into())
}

fn malformed(problem: impl ToString) -> Error {
    Error::BadFormat { problem: problem.to_string() }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        match fault {
            Fault::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => Error::Io(error),
            Fault::Io(_) => malformed("it is cut short"),
            Fault::Field(problem) => malformed(problem),
        }
    }
}
