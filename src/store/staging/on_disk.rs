//! Puts an output in place on a file system.
//!
//! It is written into a hidden folder beside it, in which the job holds a lock. When all are on
//! disk, one rename for each swaps it for the old, and if one fails the others are swapped back. A
//! failed job removes the hidden folders, and what a killed job leaves there is removed by the next.
//!
//! An update stages only the folder of its generation. That is moved into the graph's, and then
//! one rename replaces the manifest.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::error::IoContext;
use crate::hooks::fault_point;
use crate::store::disk::{self, sync};
use crate::store::generation::{PREVIOUS_FILE, remove_uncommitted};
use crate::store::lock::{LOCK_FILE, Lock};
use crate::store::{Contents, MANIFEST_FILE, Manifest, RUN_FILE, beside, permissions, resolve};
use crate::{Error, Result};

/// Where the earlier output waits between two renames, on file systems that cannot swap.
const OLD_NAME: &str = "old";

/// The sole right to write an output.
pub struct OnDisk {
    output: PathBuf,
    contents: Contents,
    overwrite: bool,
    hidden: PathBuf,
    name: String,
    _lock: Lock,
}

/// How an output came into its place.
pub enum Move {
    Swapped,
    /// Any earlier one waits in the hidden folder.
    Renamed,
}

impl OnDisk {
    /// Requires that `output` may be written, as far as that shows without writing.
    pub fn check(output: &Path, overwrite: bool, contents: Contents) -> Result<()> {
        contents.require_replaceable(output, overwrite)?;
        let (parent, _) = beside(output)?;
        let device = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.dev());
        if output.is_dir() && device(output) != device(&parent) {
            let problem = format!(
                "{} is a mount point, which cannot be replaced in one step",
                output.display()
            );
            return Err(Error::invalid(problem, "write to a new folder inside it"));
        }
        // Moving a folder changes it, as well as the one that it is in.
        let nearest = parent.ancestors().find(|folder| folder.exists()).unwrap_or(&parent);
        for folder in [nearest].into_iter().chain(output.is_dir().then_some(output)) {
            let writable = rustix::fs::access(folder.join("."), Access::WRITE_OK);
            writable.map_err(io::Error::from).cannot("write in", folder)?;
        }
        Ok(())
    }

    /// Takes the right to write `output`, if its file system can commit it.
    pub fn begin(output: &Path, overwrite: bool, contents: Contents) -> Result<OnDisk> {
        OnDisk::check(output, overwrite, contents)?;
        let (_, hidden) = beside(output)?;
        let _lock = Lock::take(&hidden, output)?;
        // Ranks of a killed job may still be writing, so no two jobs stage under one name.
        let random = getrandom::u64().map_err(io::Error::other).cannot("create", &hidden)?;
        let name = format!("new-{random:016x}");
        let staging = OnDisk { output: resolve(output)?, contents, overwrite, hidden, name, _lock };
        staging.clear().cannot("clear", &staging.hidden)?;
        contents.require_replaceable(output, overwrite)?;
        permissions::guard(&staging.hidden, &staging.output)?;
        if contents != Contents::File {
            staging.make_folder()?;
        }
        Ok(staging)
    }

    /// A place for a file that lasts as long as the job.
    pub fn temporary_file(&self, name: &str) -> PathBuf {
        self.hidden.join(name)
    }

    /// Empties the staged folder, for a further generation under the same lock.
    pub fn renew(&self) -> Result<()> {
        self.clear().cannot("clear", &self.hidden)?;
        self.make_folder()
    }

    /// Readies the completed output to be moved in.
    pub fn prepare(&self) -> Result<()> {
        self.contents.require_replaceable(&self.output, self.overwrite)?;
        permissions::inherit(&self.staged(), &self.output)
    }

    /// The output is in place, so the job has succeeded whatever happens here.
    pub fn sync_move(&self) {
        drop(self.output.parent().map(sync));
    }

    /// Makes the manifest at `previous` the graph's.
    pub fn restore(&self, previous: &Path) -> Result<()> {
        let staged = self.temporary_file(MANIFEST_FILE);
        let path = self.output.join(MANIFEST_FILE);
        let copy = || fs::copy(previous, &staged).and_then(|_| sync(&staged));
        fs::hard_link(previous, &staged).or_else(|_| copy()).cannot("write", &staged)?;
        fault_point("swap", 0)?;
        fs::rename(&staged, &path).cannot("write", &path)
    }

    /// Adds the completed generation that `manifest` describes to the graph.
    pub fn commit_generation(&self, manifest: &Manifest) -> Result<()> {
        let folder = self.staged();
        let name = manifest.generation_folder();
        let staged = folder.join(&name);
        let previous = staged.join(PREVIOUS_FILE);
        fs::create_dir_all(&staged).cannot("create", &staged)?;
        let present = self.output.join(MANIFEST_FILE);
        let mut present = File::open(&present).cannot("read", &present)?;
        disk::write_file(&previous, |out| {
            io::copy(&mut present, out).map(drop).cannot("write", &previous)
        })?;
        // On NFS, a file that is replaced while it is open stays under a hidden name.
        drop(present);
        sync(&staged).cannot("write", &staged)?;
        permissions::inherit(&folder, &self.output)?;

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

    /// Makes the staged folder by a rename, since the commit will need one too.
    fn make_folder(&self) -> Result<()> {
        let trial = self.staged().with_extension("trial");
        fs::create_dir(&trial).cannot("create", &trial)?;
        fs::rename(&trial, self.staged()).map_err(Error::unfit(&self.output, "rename a folder"))
    }

    pub fn move_in(&self) -> Result<Move> {
        let staged = self.staged();
        if self.output.exists() {
            if fault_point("exchange-folders", 0).is_ok() && swap(&staged, &self.output).is_ok() {
                return Ok(Move::Swapped);
            }
            // A file can keep its name until the new one takes it.
            let old = self.hidden.join(OLD_NAME);
            fs::hard_link(&self.output, &old)
                .or_else(|_| fs::rename(&self.output, &old))
                .cannot("replace", &self.output)?;
        }
        fs::rename(&staged, &self.output).cannot("create", &self.output)?;
        Ok(Move::Renamed)
    }

    /// The job is failing for another cause, so a failure here has nobody to tell.
    pub fn move_back(&self, how: Move) {
        let _ = match how {
            Move::Swapped => swap(&self.staged(), &self.output),
            Move::Renamed => fs::rename(&self.output, self.staged()).and_then(|()| self.clear()),
        };
    }

    pub fn staged(&self) -> PathBuf {
        self.hidden.join(&self.name)
    }

    /// Puts back an output that a commit had moved aside, and removes all else but the lock.
    fn clear(&self) -> io::Result<()> {
        let old = self.hidden.join(OLD_NAME);
        if old.exists() && !self.output.exists() {
            fs::rename(&old, &self.output)?;
        } else if old.exists() {
            // Half removed under that name, it could later be taken for a whole output.
            fs::rename(&old, self.hidden.join(format!("{}-replaced", self.name)))?;
        }
        for entry in fs::read_dir(&self.hidden)? {
            let entry = entry?;
            // Another rank may make a file meanwhile. What stays is in nobody's way.
            let remove_folder = || fs::remove_dir_all(entry.path());
            if entry.file_type()?.is_dir() {
                let _ = remove_folder().or_else(|_| remove_folder());
            } else if entry.file_name() != LOCK_FILE {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

impl Drop for OnDisk {
    fn drop(&mut self) {
        // Whatever cannot be removed now is removed by the next job.
        let _ = self.clear();
    }
}

fn swap(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}
