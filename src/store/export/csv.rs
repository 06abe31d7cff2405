//! The edges as CSV in original ids, quoted so that they read back as the same graph.

use std::io::{self, BufWriter, Write};

use super::write_weight;
use crate::Result;
use crate::error::IoContext;
use crate::store::Graph;
use crate::store::id_map::IdMap;

impl Graph {
    /// Writes a header and a row for each edge. `name` stands for `out` in errors.
    pub(crate) fn dump(&self, out: impl Write, name: &str) -> Result<()> {
        let (ids, weight_type) = (IdMap::new(self)?, self.manifest.weight_type);
        let (mut out, mut digits) = (BufWriter::with_capacity(1 << 16, out), itoa::Buffer::new());
        writeln!(out, "src,dst{}", if weight_type.is_some() { ",weight" } else { "" })
            .cannot("write", name)?;
        self.for_each_edge(|edge| {
            let mut write_row = || {
                write_id(&mut out, ids.get(edge.src).text(&mut digits))?;
                out.write_all(b",")?;
                write_id(&mut out, ids.get(edge.dst).text(&mut digits))?;
                if let Some(weight) = edge.weight {
                    out.write_all(b",")?;
                    write_weight(&mut out, weight_type, weight)?;
                }
                out.write_all(b"\n")
            };
            write_row().cannot("write", name)
        })?;
        out.flush().cannot("write", name)
    }
}

/// Quotes more than CSV itself needs: a reader must also not take the id for a comment, trim it,
/// or find another delimiter in it.
fn write_id(out: &mut impl Write, id: &[u8]) -> io::Result<()> {
    let special = |byte: &u8| matches!(byte, b',' | b'"' | b';' | b'|' | ..=b' ');
    if !matches!(id, [b'#' | b'%', ..]) && !id.iter().any(special) {
        return out.write_all(id);
    }
    for piece in id.split(|&byte| byte == b'"') {
        [b"\"", piece, b"\""].iter().try_for_each(|bytes| out.write_all(bytes))?;
    }
    Ok(())
}
