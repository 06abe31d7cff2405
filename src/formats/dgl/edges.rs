//! A saved COO matrix as an input: its entries are the edges, and its shape fixes the nodes.
//!
//! The headers are checked against the size of the file before anything depends on them, and the
//! coordinates against the shape as they are read. Edge ids and flags play no part in a job.

use std::io::{BufReader, ErrorKind};
use std::sync::Arc;

use super::{ArrayHeader, COO_MAGIC, Fault, SHAPE_BYTES, read_flags, read_shape};
use crate::Result;
use crate::error::InputError;
use crate::formats::columnar::{self, ColumnType, Columnar, Scan, Visit};
use crate::formats::columns::Role;
use crate::formats::heading::Heading;
use crate::formats::input::Input;
use crate::formats::listing::{ListedFile, can_declare};
use crate::formats::npy::NpyFile;
use crate::formats::source::Source;
use crate::storage::Handle;

const FORMAT: &str = "DGL COO";

#[derive(Debug)]
struct DglFile {
    /// `row` and `col`, which lie as the two columns of an array do.
    entries: NpyFile,
    /// The numbers of rows and of columns.
    shape: [u64; 2],
}

pub fn is_coo(first: &[u8]) -> bool {
    first.starts_with(&COO_MAGIC.to_le_bytes())
}

pub fn open(file: ListedFile, role: Role, input: &Input) -> Result<Source, InputError> {
    if role == Role::Nodes {
        return Err(file.unsupported("a matrix as nodes", "list the ids, one in each row"));
    }
    let (shape, ArrayHeader { len, size }) = read_headers(BufReader::new(file.open()?), file.size)
        .map_err(|fault| match fault {
            Fault::Io(error) if error.kind() != ErrorKind::UnexpectedEof => file.io(error),
            Fault::Io(_) => file.damaged(FORMAT, "it is cut short"),
            Fault::Field(problem) => file.damaged(FORMAT, problem),
        })?;
    let gap = len + ArrayHeader::BYTES / size as u64;
    let entries = NpyFile::of_columns(len, size, SHAPE_BYTES + ArrayHeader::BYTES, gap);
    let nodes = shape[0].max(shape[1]);
    if !can_declare(file.size, nodes) {
        let what = format!("{nodes} nodes from a file of {} bytes", file.size);
        return Err(file.unsupported(what, "save `row` and `col` as a NumPy array instead"));
    }
    let heading = Heading::new(vec!["row".into(), "col".into()], 2);
    let types = entries.types(&file)?;
    let source =
        columnar::open(file, role, input, Arc::new(DglFile { entries, shape }), heading, &types)?;
    let nodes = |end: usize| {
        0..source.columns.ids.get(end).and_then(|it| shape.get(it.index)).map_or(0, |&it| it)
    };
    Ok(Source { declared_nodes: [0, 1].map(nodes), ..source })
}

/// The shape and the header of `row`, once the rest of the file is known to fit them.
fn read_headers(
    mut reader: BufReader<Handle>,
    bytes: u64,
) -> Result<([u64; 2], ArrayHeader), Fault> {
    let shape = read_shape(&mut reader, COO_MAGIC)?;
    let mut used = SHAPE_BYTES;
    let mut skip_array = || {
        let header = ArrayHeader::read(&mut reader)?;
        let items = header.len.saturating_mul(header.size as u64).min(bytes);
        reader.seek_relative(items as i64)?;
        used += ArrayHeader::BYTES + items;
        Ok::<_, Fault>(header)
    };
    let [row, col, data] = [skip_array()?, skip_array()?, skip_array()?];
    if col != row || (data != row && data.len != 0) {
        return Err(Fault::Field("its arrays differ in length or in width".into()));
    }
    match bytes.saturating_sub(used + read_flags::<2>(&mut reader)?.len() as u64) {
        0 => Ok((shape, row)),
        more => Err(Fault::Field(format!("{more} bytes follow the matrix"))),
    }
}

impl Columnar for DglFile {
    fn rows(&self) -> u64 {
        self.entries.rows()
    }

    fn types(&self, file: &ListedFile) -> Result<Vec<ColumnType>, InputError> {
        self.entries.types(file)
    }

    fn read(&self, file: &ListedFile, columns: &[usize], scan: Scan, visit: Visit) -> Result<()> {
        self.entries.read(file, columns, scan, &mut |rows, values| {
            for (&axis, ids) in columns.iter().zip(values) {
                let end = self.shape[axis];
                if let Some(id) = ids.words.iter().find(|&&id| id >= end) {
                    let name = ["row", "column"][axis];
                    let problem = format!("a {name} is {}, outside 0..{end}", id.cast_signed());
                    return Err(file.damaged(FORMAT, problem).into());
                }
            }
            visit(rows, values)
        })
    }
}
