//! Puts an output in place whole, or not at all.
//!
//! The job writes into a hidden folder beside the output, which it holds a lock in. When all is on
//! disk, one rename swaps the new output for the old. A failed job removes the hidden folder, and
//! what a killed job leaves there is removed by the next.
//!
//! An update stages only the folder of its generation. That is moved into the graph's, and then
//! one rename replaces the manifest.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{sync, walk, write_json};
use super::generation::{History, PREVIOUS_FILE, remove_uncommitted};
use super::manifest::{MANIFEST_FILE, RUN_FILE};
use super::{Manifest, part_folder};
use crate::error::IoContext;
use crate::hooks::fault_point;
use crate::{Error, Result};

const LOCK_FILE: &str = "lock";
/// Where the earlier output waits between two renames, on file systems that cannot swap.
const OLD_FOLDER: &str = "old";

/// Lists an export's files, so that it is known when it is to be replaced.
const EXPORT_FILE: &str = "export.json";

/// What an output holds. One kind never replaces the other.
#[derive(Clone, Copy)]
pub enum Contents {
    Graph {
        parts: usize,
    },
    /// The next generation of the graph that is there.
    Generation,
    Export,
}

#[derive(Serialize, Deserialize)]
struct ExportList {
    graphmill_export: Vec<PathBuf>,
}

/// The sole right to write an output.
pub struct Staging {
    output: PathBuf,
    contents: Contents,
    overwrite: bool,
    hidden: PathBuf,
    name: String,
    _lock: File,
}

/// The folder that `output` is in, and the hidden folder in it where `output` is staged.
pub fn beside(output: &Path) -> Result<(PathBuf, PathBuf)> {
    let output = resolve(output)?;
    let (Some(parent), Some(name)) = (output.parent(), output.file_name()) else {
        return Err(Error::OutputOccupied { path: output });
    };
    let hidden: OsString = [".".as_ref(), name, ".graphmill".as_ref()].into_iter().collect();
    Ok((parent.into(), parent.join(hidden)))
}

/// An output that is a symbolic link is written where the link leads.
fn resolve(output: &Path) -> Result<PathBuf> {
    output.canonicalize().or_else(|_| std::path::absolute(output)).cannot("find", output)
}

impl Staging {
    /// Checks that `output` may be written, and makes the folders of any parts.
    pub fn begin(output: &Path, overwrite: bool, contents: Contents) -> Result<Staging> {
        contents.require_replaceable(output, overwrite)?;
        let (parent, hidden) = beside(output)?;
        let _lock = lock(&hidden)
            .cannot("create", &hidden)?
            .ok_or_else(|| Error::OutputBusy { path: output.into() })?;
        // Ranks of a killed job may still be writing, so no two jobs stage under one name.
        let name = format!(
            "new-{:016x}",
            getrandom::u64().map_err(io::Error::other).cannot("create", &hidden)?
        );
        let staging =
            Staging { output: resolve(output)?, contents, overwrite, hidden, name, _lock };
        staging.clear().cannot("clear", &staging.hidden)?;
        contents.require_replaceable(output, overwrite)?;

        let device = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.dev());
        if device(output).is_some_and(|inner| Some(inner) != device(&parent)) {
            let problem = format!(
                "{} is a mount point, which cannot be replaced in one step",
                output.display()
            );
            return Err(Error::invalid(problem, "write to a new folder inside it"));
        }
        let parts = if let Contents::Graph { parts } = contents { parts } else { 0 };
        let folders = (0..parts).map(|part| part_folder(&staging.folder(), part));
        for folder in folders.chain([staging.folder()]) {
            fs::create_dir_all(&folder).cannot("create", &folder)?;
        }
        Ok(staging)
    }

    /// The name of the new output within the hidden folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A place for a file that lasts as long as the job.
    pub fn temporary_file(&self, name: &str) -> PathBuf {
        self.hidden.join(name)
    }

    /// Writes the records and replaces the output. The files in the manifest must be on disk.
    pub fn commit(&self, manifest: &Manifest, run: &impl Serialize) -> Result<()> {
        self.commit_with(MANIFEST_FILE, manifest, run)
    }

    /// Does the same for an export, all of whose files must be on disk.
    pub fn commit_export(&self, run: &impl Serialize) -> Result<()> {
        let folder = self.folder();
        let paths = walk(&folder, |_| true)?;
        let mut files: Vec<_> =
            paths.iter().filter_map(|path| Some(path.strip_prefix(&folder).ok()?.into())).collect();
        files.sort();
        self.commit_with(EXPORT_FILE, &ExportList { graphmill_export: files }, run)
    }

    /// Adds the generation that `manifest` describes to the graph. Its files must be on disk.
    pub fn commit_generation(&self, manifest: &Manifest, run: &impl Serialize) -> Result<()> {
        let (folder, name) = (self.folder(), manifest.generation_folder());
        let (staged, previous) = (folder.join(&name), folder.join(&name).join(PREVIOUS_FILE));
        fs::create_dir_all(&staged).cannot("create", &staged)?;
        fs::copy(self.output.join(MANIFEST_FILE), &previous)
            .and_then(|_| sync(&previous))
            .and_then(|()| sync(&staged))
            .cannot("write", &previous)?;
        self.write_records(MANIFEST_FILE, manifest, run)?;
        remove_uncommitted(&self.output, manifest.generation())?;
        let publish = |name: &str| {
            let path = self.output.join(name);
            fs::rename(folder.join(name), &path).cannot("write", &path)
        };
        publish(&name)?;
        sync(&self.output).cannot("write", &self.output)?;
        fault_point("swap", 0)?;
        publish(MANIFEST_FILE)?;
        // The generation is in place, so the update has succeeded whatever happens here.
        let _ = (publish(RUN_FILE), sync(&self.output));
        Ok(())
    }

    /// Empties the staged folder, for a further generation under the same lock.
    pub fn renew(&self) -> Result<()> {
        self.clear().and_then(|()| fs::create_dir_all(self.folder())).cannot("clear", &self.hidden)
    }

    fn write_records(
        &self,
        name: &str,
        listing: &impl Serialize,
        run: &impl Serialize,
    ) -> Result<()> {
        let folder = self.folder();
        fault_point("run-record", 0)?;
        write_json(&folder.join(RUN_FILE), run)?;
        fault_point("manifest", 0)?;
        write_json(&folder.join(name), listing)?;
        fault_point("sync", 0)?;
        sync(&folder).cannot("write", &folder)
    }

    fn commit_with(
        &self,
        name: &str,
        listing: &impl Serialize,
        run: &impl Serialize,
    ) -> Result<()> {
        let folder = self.folder();
        self.write_records(name, listing, run)?;
        self.contents.require_replaceable(&self.output, self.overwrite)?;
        fault_point("swap", 0)?;
        if !self.output.exists() {
            fs::rename(&folder, &self.output).cannot("create", &self.output)?;
        } else if fault_point("exchange-folders", 0).is_err()
            || swap(&folder, &self.output).is_err()
        {
            fs::rename(&self.output, self.hidden.join(OLD_FOLDER))
                .cannot("replace", &self.output)?;
            fs::rename(&folder, &self.output).cannot("replace", &self.output)?;
        }
        // The output is in place, so the job has succeeded whatever happens here.
        let _ = self.output.parent().map(sync);
        Ok(())
    }

    fn folder(&self) -> PathBuf {
        self.hidden.join(&self.name)
    }

    /// Puts back an output that a commit had moved aside, and removes all else but the lock.
    fn clear(&self) -> io::Result<()> {
        let old = self.hidden.join(OLD_FOLDER);
        if old.exists() && !self.output.exists() {
            fs::rename(&old, &self.output)?;
        } else if old.exists() {
            // Half removed under that name, it could later be taken for a whole output.
            fs::rename(&old, self.hidden.join(format!("{}-replaced", self.name)))?;
        }
        for entry in fs::read_dir(&self.hidden)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                // Another rank may make a file meanwhile. What stays is in nobody's way.
                let _ =
                    fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            } else if entry.file_name() != LOCK_FILE {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // Whatever cannot be removed now is removed by the next job.
        let _ = self
            .clear()
            .and_then(|()| fs::remove_file(self.hidden.join(LOCK_FILE)))
            .and_then(|()| fs::remove_dir(&self.hidden));
    }
}

/// Locks the hidden folder, unless another job has.
fn lock(hidden: &Path) -> io::Result<Option<File>> {
    let path = hidden.join(LOCK_FILE);
    fs::create_dir_all(hidden)?;
    let file = File::create(&path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        // Some cluster file systems have no locks. The swap is whole without one.
        Ok(()) | Err(TryLockError::Error(_)) => {}
    }
    // A job that was just ending may have removed the file that we locked.
    let ours = file.metadata()?.ino();
    Ok(fs::metadata(&path).is_ok_and(|named| named.ino() == ours).then_some(file))
}

impl Contents {
    /// Only nothing, an empty folder, or with `overwrite` an output with nothing added may be
    /// replaced.
    pub fn require_replaceable(self, output: &Path, overwrite: bool) -> Result<()> {
        if let Contents::Generation = self {
            return Manifest::read(output).map(drop);
        }
        match fs::read_dir(output) {
            Err(error) if error.kind() == ErrorKind::NotFound && !output.is_symlink() => {
                return Ok(());
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound) =>
            {
                return Err(Error::OutputOccupied { path: output.into() });
            }
            other => other.cannot("read", output)?,
        };
        let ours: HashSet<_> =
            self.listed_in(output)?.into_iter().map(|path| output.join(path)).collect();
        let found = walk(output, |folder| ours.contains(folder))?;
        match found.iter().find(|path| !ours.contains(*path)) {
            Some(path) => Err(Error::OutputOccupied { path: path.clone() }),
            None if overwrite || found.is_empty() => Ok(()),
            None => Err(Error::OutputExists { path: output.into() }),
        }
    }

    /// The files and folders that an earlier output of this kind says are its own.
    fn listed_in(self, output: &Path) -> Result<Vec<PathBuf>> {
        let (name, listed) = match self {
            Contents::Graph { .. } | Contents::Generation => match Manifest::read(output) {
                Err(Error::NotAGraph { .. } | Error::Damaged { .. }) => return Ok(Vec::new()),
                Err(error) => return Err(error),
                Ok(manifest) => {
                    let with_folders =
                        |file: PathBuf| -> Vec<_> { file.ancestors().map(PathBuf::from).collect() };
                    let others = History::read(output, manifest.generation())?.files(output)?;
                    let files = manifest.all_files().map(|(file, _)| file).chain(others);
                    (MANIFEST_FILE, files.flat_map(with_folders).collect())
                }
            },
            Contents::Export => match serde_json::from_slice(
                &fs::read(output.join(EXPORT_FILE)).unwrap_or_default(),
            ) {
                Ok(ExportList { graphmill_export }) => (EXPORT_FILE, graphmill_export),
                Err(_) => return Ok(Vec::new()),
            },
        };
        Ok([listed, vec![name.into(), RUN_FILE.into()]].concat())
    }
}

fn swap(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}
