//! What an output holds, and so what may be replaced by it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Manifest;
use super::disk::walk;
use super::generation::{History, PathSet};
use super::lease::LEASE_FILE;
use super::manifest::{MANIFEST_FILE, RUN_FILE};
use super::place::{require_outside_graphs, resolve};
use super::staging::is_data_folder;
use crate::error::IoContext;
use crate::storage::{self, is_url};
use crate::{Error, Result};

/// Lists an export's files, so that it is known when it is to be replaced.
pub const EXPORT_FILE: &str = "export.json";

/// What GraphBolt derives from a dataset when it loads it, and keeps there.
const PREPROCESSED_FOLDER: &str = "preprocessed";

/// One kind never replaces another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Graph,
    /// The next generation of the graph that is there.
    Generation,
    /// A folder for a trainer.
    Export,
    File,
}

#[derive(Serialize, Deserialize)]
pub struct ExportList {
    pub graphmill_export: Vec<PathBuf>,
}

impl Contents {
    /// Only nothing, an empty folder, or with `overwrite` an output with nothing added may be
    /// replaced.
    pub fn require_replaceable(self, output: &Path, overwrite: bool) -> Result<()> {
        if is_url(output) {
            return self.require_replaceable_objects(output, overwrite);
        }
        require_outside_graphs(output)?;
        // A path through a folder that is yet to be made may lead back to something.
        let resolved = resolve(output)?;
        let output = if output.symlink_metadata().is_ok() { output } else { &resolved };
        match self {
            Contents::Generation => Manifest::read(output).map(drop),
            Contents::File => require_file(output, overwrite),
            Contents::Graph | Contents::Export => self.require_folder(output, overwrite),
        }
    }

    /// The same in a bucket, where other writers' data folders are in nobody's way.
    fn require_replaceable_objects(self, output: &Path, overwrite: bool) -> Result<()> {
        if self == Contents::Generation {
            return Manifest::read(output).map(drop);
        }
        let place = storage::object(output).cannot("write", output)?;
        let mut below = place.below().cannot("write", output)?;
        require_outside_graphs(output)?;
        let is_taken = if self == Contents::File {
            if !below.is_empty() {
                return Err(no_file(output, "a folder"));
            }
            storage::has_file(output).cannot("write", output)?
        } else if storage::has_bytes(output).cannot("write", output)? {
            return Err(Error::OutputOccupied { path: output.into() });
        } else {
            // Some tools keep an empty object for each folder.
            below.retain(|name, it| {
                it.size > 0 && name != LEASE_FILE && !is_data_folder(name.as_ref())
            });
            let ours = if below.is_empty() { PathSet::default() } else { self.files_in(output)? };
            if let Some(name) = below.keys().find(|name| !ours.contains(name.as_ref())) {
                return Err(Error::OutputOccupied { path: output.join(name) });
            }
            !below.is_empty()
        };
        if is_taken && !overwrite {
            Err(Error::OutputExists { path: output.into() })
        } else {
            Ok(())
        }
    }

    /// The files and folders that an earlier `output` of this kind says are its own.
    pub(super) fn files_in(self, output: &Path) -> Result<PathSet> {
        if self == Contents::Export { of_export(output) } else { of_graph(output) }
    }

    fn require_folder(self, output: &Path, overwrite: bool) -> Result<()> {
        let occupied = |path: &Path| Error::OutputOccupied { path: path.into() };
        match fs::read_dir(output).map(drop) {
            Err(error) if error.kind() == ErrorKind::NotFound && !output.is_symlink() => {
                return Ok(());
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound) =>
            {
                return Err(occupied(output));
            }
            other => other.cannot("read", output)?,
        }
        let ours = self.files_in(output)?;
        let mut is_empty = true;
        walk(output, |path| {
            is_empty = false;
            let name = path.strip_prefix(output).unwrap_or(path);
            let is_derived = self == Contents::Export && name == Path::new(PREPROCESSED_FOLDER);
            if ours.contains(name) { Ok(!is_derived) } else { Err(occupied(path)) }
        })?;
        if overwrite || is_empty {
            Ok(())
        } else {
            Err(Error::OutputExists { path: output.into() })
        }
    }
}

fn require_file(path: &Path, overwrite: bool) -> Result<()> {
    let what = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error).cannot("create", path),
        Ok(found) if found.is_dir() => "a folder",
        Ok(found) if !found.is_file() => "a pipe, a socket or a device",
        Ok(_) if overwrite => return Ok(()),
        Ok(_) => return Err(Error::OutputExists { path: path.into() }),
    };
    Err(no_file(path, what))
}

fn no_file(path: &Path, what: &str) -> Error {
    Error::invalid(format!("{} is {what}", path.display()), "name the file to write")
}

/// The files and folders that an earlier graph says are its own.
fn of_graph(folder: &Path) -> Result<PathSet> {
    let manifest = match Manifest::read(folder) {
        Err(Error::NotAGraph { .. } | Error::Damaged { .. }) => return Ok(PathSet::default()),
        other => other?,
    };
    let mut ours = PathSet::default();
    ours.extend([MANIFEST_FILE, RUN_FILE]);
    ours.extend(manifest.all_files().map(|(file, _)| file));
    History::read(folder, &manifest)?.add_files(&mut ours)?;
    Ok(ours)
}

/// The same for an earlier export.
fn of_export(folder: &Path) -> Result<PathSet> {
    let path = folder.join(EXPORT_FILE);
    let text = match storage::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.cannot("read", &path)?,
    };
    let mut ours = PathSet::default();
    if let Ok(ExportList { graphmill_export }) = serde_json::from_slice(&text) {
        ours.extend([EXPORT_FILE, RUN_FILE, PREPROCESSED_FOLDER]);
        ours.extend(graphmill_export);
    }
    Ok(ours)
}
