//! Finds the file that gives each node's part.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::error::IoContext;
use crate::formats::is_pipe;
use crate::storage::{self, Handle};
use crate::{Error, Result};

/// What DGL describes a folder of assignments in.
pub const ASSIGNMENT_FILE: &str = "partition_meta.json";

/// The file that assigns one of `types` node types. If it has one column, as DGL's and METIS's
/// do, line `i` holds the part of node `i`, and its number of lines comes with it.
pub fn assignment_file(
    path: &Path,
    node_type: Option<&str>,
    types: usize,
) -> Result<(PathBuf, Option<u64>)> {
    let entries = storage::entries(path).into_iter().flatten();
    let mut files: Vec<_> = entries.filter(|file| !file.ends_with(ASSIGNMENT_FILE)).collect();
    files.extend((!storage::is_folder(path)).then(|| path.into()));
    files.sort();
    let name = node_type.unwrap_or("_N");
    let named = files.iter().find(|file| file.file_prefix().is_some_and(|prefix| prefix == name));
    let Some(file) = named.or(files.first().filter(|_| files.len() == 1 && types == 1)) else {
        let problem = format!("{} does not assign the nodes of type {name}", path.display());
        return Err(Error::invalid(
            problem,
            "name a folder with a file for each node type, such as user.txt or user.csv",
        ));
    };
    // A pipe can be read only once.
    if is_pipe(file) {
        return Ok((file.clone(), None));
    }
    let mut lines = 0;
    for line in BufReader::new(Handle::open(file).cannot("read", file)?).split(b'\n') {
        match line.cannot("read", file)?.trim_ascii() {
            [] => {}
            digits if digits.iter().all(u8::is_ascii_digit) => lines += 1,
            _ => return Ok((file.clone(), None)),
        }
    }
    Ok((file.clone(), Some(lines)))
}
