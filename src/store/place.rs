//! Where an output really is, however its path is spelt.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::{MANIFEST_FILE, Manifest};
use crate::error::IoContext;
use crate::storage::{self, Handle, is_url};
use crate::{Error, Result};

/// The folder that `output` is in, and the hidden folder in it where `output` is staged. In a
/// bucket, it is staged within itself.
pub fn beside(output: &Path) -> Result<(PathBuf, PathBuf)> {
    let output = resolve(output)?;
    if is_url(&output) {
        return Ok((output.clone(), output));
    }
    let (Some(parent), Some(name)) = (output.parent(), output.file_name()) else {
        return Err(Error::OutputOccupied { path: output });
    };
    let hidden: OsString = [".".as_ref(), name, ".graphmill".as_ref()].into_iter().collect();
    Ok((parent.into(), parent.join(hidden)))
}

/// The one name of `path`: from the root, with no `..` and no symbolic link. It need not exist.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    if is_url(path) {
        return storage::normal_url(path).cannot("find", path);
    }
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).cannot("find", path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        if resolved.is_symlink() {
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// Refuses a place within a graph's folder: it would replace one of the graph's files, or keep the
/// graph from being replaced.
pub fn require_outside_graphs(output: &Path) -> Result<()> {
    match resolve(output)?
        .ancestors()
        .skip(1)
        .filter(|it| is_url(it) == is_url(output))
        .find(|folder| holds_graph(folder))
    {
        None => Ok(()),
        Some(graph) => Err(Error::invalid(
            format!("{} is inside the graph {}", output.display(), graph.display()),
            "put it beside the graph",
        )),
    }
}

/// Goes by the start of the manifest, which may be long, or damaged further on.
fn holds_graph(folder: &Path) -> bool {
    let path = folder.join(MANIFEST_FILE);
    let mut start = Vec::new();
    if is_url(&path) || path.is_file() {
        let _ = Handle::open(&path).and_then(|file| file.take(64).read_to_end(&mut start));
    }
    start.retain(|byte| !byte.is_ascii_whitespace());
    start.starts_with(format!(r#"{{"format":"{}""#, Manifest::FORMAT).as_bytes())
}
