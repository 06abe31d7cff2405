//! The edges as CSV in original ids, quoted so that they read back as the same graph.

use std::io::{self, Write};

use super::{type_columns, write_weight};
use crate::Result;
use crate::error::IoContext;
use crate::formats::parse_integer;
use crate::store::Graph;
use crate::store::id_map::IdMap;

pub fn write(
    graph: &Graph,
    ids: &IdMap,
    out: &mut impl Write,
    name: &str,
    for_spreadsheet: bool,
) -> Result<()> {
    let write_id = if for_spreadsheet { write_as_text } else { write_id };
    let manifest = &graph.manifest;
    let types = type_columns(manifest);
    let names = ["src", "dst"].into_iter().chain(manifest.weight_type.map(|_| "weight"));
    let names: Vec<_> = names.chain(types.iter().map(|(name, _)| *name)).collect();
    writeln!(out, "{}", names.join(",")).cannot("write", name)?;
    let mut digits = itoa::Buffer::new();
    graph.for_each_edge(|edge| {
        let mut write_row = || {
            write_id(out, ids.get(edge.src).text(&mut digits))?;
            out.write_all(b",")?;
            write_id(out, ids.get(edge.dst).text(&mut digits))?;
            if let Some(weight) = edge.weight {
                out.write_all(b",")?;
                write_weight(out, manifest.weight_type, weight)?;
            }
            for (_, value) in types {
                out.write_all(b",")?;
                write_id(out, value(&manifest.edge_types[edge.edge_type]).as_bytes())?;
            }
            out.write_all(b"\n")
        };
        write_row().cannot("write", name)
    })
}

/// Puts a `'` before an id that a spreadsheet would run as a formula.
fn write_as_text(out: &mut impl Write, id: &[u8]) -> io::Result<()> {
    let is_formula = matches!(id.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
        || matches!(id, [b'\t' | b'\r', ..]);
    if is_formula && parse_integer(id).is_none() {
        write_id(out, &[b"'", id].concat())
    } else {
        write_id(out, id)
    }
}

/// Quotes more than CSV itself needs: a reader must also not take the id for a comment, trim it,
/// or find another delimiter in it.
pub fn write_id(out: &mut impl Write, id: &[u8]) -> io::Result<()> {
    let special = |byte: &u8| matches!(byte, b',' | b'"' | b';' | b'|' | ..=b' ');
    if !matches!(id, [b'#' | b'%', ..]) && !id.iter().any(special) {
        return out.write_all(id);
    }
    for piece in id.split(|&byte| byte == b'"') {
        [b"\"", piece, b"\""].iter().try_for_each(|bytes| out.write_all(bytes))?;
    }
    Ok(())
}
