//! Tries whether several hosts can write one file, before a job depends on it.
//!
//! Every rank opens the file; then each writes a mark of its own; then each looks for all marks.
//! That fails where a file cannot be written at an offset, and where the last to close it wins.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::storage::close;

/// No system has larger pages.
const MARK_SPACING: u64 = 64 << 10;
const MARK: [u8; 1] = [1];

/// One rank's part in the trial.
pub struct Trial(File);

impl Trial {
    pub fn open(path: &Path) -> io::Result<Trial> {
        File::options().write(true).create(true).truncate(false).open(path).map(Trial)
    }

    pub fn mark(self, rank: usize) -> io::Result<()> {
        self.0.write_all_at(&MARK, rank as u64 * MARK_SPACING)?;
        close(self.0)
    }

    pub fn find_marks(path: &Path, ranks: usize) -> io::Result<()> {
        let file = File::open(path)?;
        for rank in 0..ranks {
            let mut found = [0];
            file.read_at(&mut found, rank as u64 * MARK_SPACING)?;
            if found != MARK {
                return Err(io::Error::other(format!("what rank {rank} wrote is not there")));
            }
        }
        Ok(())
    }
}
