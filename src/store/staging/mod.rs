//! Puts a job's outputs in place whole, or not at all: by renames on a file system, and by a
//! conditional put in a bucket.

mod data_folders;
mod in_bucket;
mod on_disk;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::data_folders::{is_data_folder, remove_abandoned, remove_unused};
use self::in_bucket::InBucket;
use self::on_disk::OnDisk;
use super::contents::{EXPORT_FILE, ExportList};
use super::disk::{self, sync, write_json};
use super::{Contents, MANIFEST_FILE, Manifest, RUN_FILE};
use crate::Result;
use crate::error::IoContext;
use crate::hooks::fault_point;
use crate::storage::{Writer, is_url};

/// Where an output is written before its commit.
pub enum Staging {
    OnDisk(OnDisk),
    InBucket(Box<InBucket>),
}

impl Staging {
    /// Requires that `output` may be written, as far as that shows without writing.
    pub fn check(output: &Path, overwrite: bool, contents: Contents) -> Result<()> {
        match is_url(output) {
            true => contents.require_replaceable(output, overwrite),
            false => OnDisk::check(output, overwrite, contents),
        }
    }

    /// Begins to write `output`, if its place can commit it.
    pub fn begin(output: &Path, overwrite: bool, contents: Contents) -> Result<Staging> {
        Ok(match is_url(output) {
            true => Staging::InBucket(Box::new(InBucket::begin(output, overwrite, contents)?)),
            false => Staging::OnDisk(OnDisk::begin(output, overwrite, contents)?),
        })
    }

    /// The name of the new output within the folder that it is staged in.
    pub fn name(&self) -> String {
        self.staged().file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// A place on a disk for a file that lasts as long as the job: beside the output, or else in
    /// the folder `temp`.
    pub fn temporary_file(&self, name: &str, temp: &Path) -> Result<PathBuf> {
        match self {
            Staging::OnDisk(staging) => Ok(staging.temporary_file(name)),
            Staging::InBucket(staging) => staging.temporary_file(name, temp),
        }
    }

    /// Starts afresh, for a further generation.
    pub fn renew(&self) -> Result<()> {
        match self {
            Staging::OnDisk(staging) => staging.renew(),
            Staging::InBucket(staging) => staging.renew(),
        }
    }

    /// Lets `write` fill an output that is one file.
    pub fn write_file(
        &self,
        write: impl FnOnce(&mut BufWriter<Writer>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Staging::OnDisk(staging) => disk::write_file(&staging.staged(), write),
            Staging::InBucket(staging) => staging.write_file(write),
        }
    }

    /// Completes a graph or a generation. The files in the manifest must be stored.
    pub fn write_manifest(&self, manifest: &Manifest, run: &impl Serialize) -> Result<()> {
        self.write_records(MANIFEST_FILE, manifest, run)
    }

    /// Completes an export, all of whose files must be stored.
    pub fn write_export_list(&self, run: &impl Serialize) -> Result<()> {
        let mut files = match self {
            Staging::OnDisk(staging) => disk::list(&staging.staged())?,
            Staging::InBucket(staging) => staging.list()?.into_keys().map(PathBuf::from).collect(),
        };
        files.sort();
        self.write_records(EXPORT_FILE, &ExportList { graphmill_export: files }, run)
    }

    /// Puts completed outputs in their places. The first goes last: whoever finds it new finds the
    /// others new too, even after a kill. If one fails, those on disks are moved back.
    pub fn commit(all: &[Staging]) -> Result<()> {
        for staging in all {
            if let Staging::OnDisk(staging) = staging {
                staging.prepare()?;
            }
        }
        let mut moved = Vec::new();
        let committed = all.iter().enumerate().rev().try_for_each(|(index, staging)| {
            fault_point("swap", index)?;
            match staging {
                Staging::OnDisk(staging) => staging.move_in().map(|how| moved.push((staging, how))),
                Staging::InBucket(staging) => staging.commit(),
            }
        });
        for (staging, how) in moved {
            if committed.is_ok() { staging.sync_move() } else { staging.move_back(how) }
        }
        committed
    }

    /// Adds the completed generation that `manifest` describes to the graph.
    pub fn commit_generation(&self, manifest: &Manifest) -> Result<()> {
        match self {
            Staging::OnDisk(staging) => staging.commit_generation(manifest),
            Staging::InBucket(staging) => staging.commit_generation(manifest),
        }
    }

    /// Makes the manifest at `previous` the graph's, in place of the one that it had at the start.
    pub(super) fn restore(&self, previous: &Path) -> Result<()> {
        match self {
            Staging::OnDisk(staging) => staging.restore(previous),
            Staging::InBucket(staging) => staging.restore(previous),
        }
    }

    fn staged(&self) -> PathBuf {
        match self {
            Staging::OnDisk(staging) => staging.staged(),
            Staging::InBucket(staging) => staging.staged(),
        }
    }

    fn write_records(&self, name: &str, list: &impl Serialize, run: &impl Serialize) -> Result<()> {
        let folder = self.staged();
        let [run_path, list_path] = [RUN_FILE, name].map(|name| folder.join(name));
        fault_point("run-record", 0)?;
        disk::write_file(&run_path, |out| write_json(out, run).cannot("write", &run_path))?;
        fault_point("manifest", 0)?;
        disk::write_file(&list_path, |out| write_json(out, list).cannot("write", &list_path))?;
        fault_point("sync", 0)?;
        sync(&folder).cannot("write", &folder)
    }
}

/// Writes an output that is one file. `write` gets an error once `check` gives one.
pub fn write_whole(
    path: &Path,
    overwrite: bool,
    check: impl Fn() -> Result<()>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    struct Checked<W, C>(W, C);

    impl<W: Write, C: Fn() -> Result<()>> Write for Checked<W, C> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1().map_err(io::Error::other)?;
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            self.0.flush()
        }
    }

    let staging = Staging::begin(path, overwrite, Contents::File)?;
    staging.write_file(|out| write(&mut Checked(out, &check)).cannot("write", path))?;
    check()?;
    Staging::commit(&[staging])
}
