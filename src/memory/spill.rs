//! A worker's spill file.
//!
//! The file has no name from the moment it is made, so it cannot outlive the process, even one
//! that is killed. It is handed out in extents, which are reused as soon as they have been read:
//! the file grows only to the most that was ever spilled at once.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{PAGE_BYTES, Page, Pool};
use crate::{Error, Result};

/// A mebibyte: long enough to read in sequence, and to keep the lists of extents small.
pub(super) const EXTENT_PAGES: usize = 32;

/// Where a worker's pages come from, and where they go when the pool has no room.
#[derive(Clone)]
pub struct Scratch(Arc<SpillFile>);

struct SpillFile {
    pool: Arc<Pool>,
    file: File,
    folder: PathBuf,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    extents: u64,
    free: Vec<u64>,
    pages_written: u64,
}

impl Scratch {
    /// Makes a spill file in `folder`.
    pub fn new(pool: Arc<Pool>, folder: &Path) -> Result<Scratch> {
        let file = tempfile::tempfile_in(folder)
            .map_err(|source| Error::Spill { folder: folder.into(), source })?;
        Ok(Scratch(Arc::new(SpillFile {
            pool,
            file,
            folder: folder.into(),
            ledger: Mutex::default(),
        })))
    }

    /// The process's pool.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.0.pool
    }

    /// All the bytes spilled so far.
    pub fn bytes_spilled(&self) -> u64 {
        self.ledger().pages_written * PAGE_BYTES as u64
    }

    /// The size that the file has grown to.
    pub fn peak_bytes(&self) -> u64 {
        self.ledger().extents * (EXTENT_PAGES * PAGE_BYTES) as u64
    }

    pub(super) fn extent(&self) -> Extent {
        let mut ledger = self.ledger();
        let index = ledger.free.pop().unwrap_or_else(|| {
            ledger.extents += 1;
            ledger.extents - 1
        });
        Extent { scratch: self.clone(), index }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn error(&self, source: std::io::Error) -> Error {
        Error::Spill { folder: self.0.folder.clone(), source }
    }
}

/// Room for [`EXTENT_PAGES`] in a spill file. Free for reuse once dropped.
pub(super) struct Extent {
    scratch: Scratch,
    index: u64,
}

impl Extent {
    pub fn write(&self, slot: usize, mut page: Page) -> Result<()> {
        self.scratch.ledger().pages_written += 1;
        self.scratch
            .0
            .file
            .write_all_at(page.image(), self.offset(slot))
            .map_err(|error| self.scratch.error(error))
    }

    pub fn read(&self, slot: usize) -> Result<Page> {
        let mut page = self.scratch.pool().page()?;
        page.load_image(|image| self.scratch.0.file.read_exact_at(image, self.offset(slot)))
            .map_err(|error| self.scratch.error(error))?;
        Ok(page)
    }

    fn offset(&self, slot: usize) -> u64 {
        (self.index * EXTENT_PAGES as u64 + slot as u64) * PAGE_BYTES as u64
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.scratch.ledger().free.push(self.index);
    }
}

#[cfg(test)]
impl Scratch {
    pub fn for_tests(resident_pages: usize) -> Scratch {
        Scratch::new(Pool::new(resident_pages), &std::env::temp_dir()).unwrap()
    }
}
