//! Puts an output in place whole, or not at all.
//!
//! The job writes into a hidden folder beside the output, which it holds a lock in. When all is on
//! disk, one rename swaps the new output for the old. A failed job removes the hidden folder, and
//! what a killed job leaves there is removed by the next.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::manifest::{MANIFEST_FILE, RUN_FILE};
use super::{Manifest, Part};
use crate::error::IoContext;
use crate::hooks::fault_point;
use crate::{Error, Result};

const LOCK_FILE: &str = "lock";
/// Where the earlier output waits between two renames, on file systems that cannot swap.
const OLD_FOLDER: &str = "old";

/// The sole right to write an output.
pub struct Staging {
    output: PathBuf,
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
    /// Checks that `output` may be written, and makes the folders of its `parts`.
    pub fn begin(output: &Path, overwrite: bool, parts: usize) -> Result<Staging> {
        require_replaceable(output, overwrite)?;
        let (parent, hidden) = beside(output)?;
        let _lock = lock(&hidden)
            .cannot("create", &hidden)?
            .ok_or_else(|| Error::OutputBusy { path: output.into() })?;
        // Ranks of a killed job may still be writing, so no two jobs stage under one name.
        let name = format!(
            "new-{:016x}",
            getrandom::u64().map_err(io::Error::other).cannot("create", &hidden)?
        );
        let staging = Staging { output: resolve(output)?, overwrite, hidden, name, _lock };
        staging.clear().cannot("clear", &staging.hidden)?;
        require_replaceable(output, overwrite)?;

        let device = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.dev());
        if device(output).is_some_and(|inner| Some(inner) != device(&parent)) {
            let problem = format!(
                "{} is a mount point, which cannot be replaced in one step",
                output.display()
            );
            return Err(Error::invalid(problem, "write to a new folder inside it"));
        }
        for folder in (0..parts).map(|part| staging.folder().join(Part::folder_name(part))) {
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
        let folder = self.folder();
        fault_point("run-record", 0)?;
        write_json(&folder.join(RUN_FILE), run)?;
        fault_point("manifest", 0)?;
        write_json(&folder.join(MANIFEST_FILE), manifest)?;
        fault_point("sync", 0)?;
        sync(&folder).cannot("write", &folder)?;
        require_replaceable(&self.output, self.overwrite)?;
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

/// Only nothing, an empty folder, or with `overwrite` an output with nothing added may be replaced.
fn require_replaceable(output: &Path, overwrite: bool) -> Result<()> {
    let entries = |folder: &Path| {
        fs::read_dir(folder).and_then(|entries| {
            entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()
        })
    };
    let mut pending = match entries(output) {
        Err(error) if error.kind() == ErrorKind::NotFound && !output.is_symlink() => return Ok(()),
        Err(error) if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound) => {
            return Err(Error::OutputOccupied { path: output.into() });
        }
        other => other.cannot("read", output)?,
    };
    let Some(first) = pending.first() else { return Ok(()) };
    let manifest = match Manifest::read(output) {
        Err(Error::NotAGraph { .. }) => return Err(Error::OutputOccupied { path: first.clone() }),
        Err(Error::Damaged { .. }) => {
            return Err(Error::OutputOccupied { path: output.join(MANIFEST_FILE) });
        }
        other => other?,
    };
    let listed = manifest
        .all_files()
        .map(|(path, _)| path)
        .chain([MANIFEST_FILE, RUN_FILE].map(PathBuf::from));
    let ours: HashSet<_> = listed
        .chain(manifest.parts.iter().map(|part| PathBuf::from(&part.path)))
        .map(|path| output.join(path))
        .collect();
    while let Some(path) = pending.pop() {
        if !ours.contains(&path) {
            return Err(Error::OutputOccupied { path });
        } else if path.is_dir() {
            pending.extend(entries(&path).cannot("read", &path)?);
        }
    }
    if overwrite { Ok(()) } else { Err(Error::OutputExists { path: output.into() }) }
}

fn swap(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut text = serde_json::to_vec_pretty(value).expect("records have string keys");
    text.push(b'\n');
    fs::write(path, text).and_then(|()| sync(path)).cannot("write", path)
}

/// Waits until a file, or a folder's list of names, is on disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
