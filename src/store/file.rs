//! Writes a stretch of a file that other workers write other stretches of.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use bytemuck::Pod;

use crate::Result;
use crate::error::IoContext;

/// The disk is set to work after this much, so that it keeps pace with a long stretch.
const WRITEBACK_BYTES: u64 = 4 << 20;

/// Writes on from an offset. What is written counts only after [`FileWriter::finish`].
pub struct FileWriter {
    file: BufWriter<File>,
    path: PathBuf,
    offset: u64,
    written: u64,
    /// How much of that the disk has been told of.
    handed_over: u64,
}

impl FileWriter {
    /// Opens `path`, or creates it.
    pub fn at(path: PathBuf, offset: u64) -> Result<FileWriter> {
        FileWriter::buffered(path, offset, 512 << 10)
    }

    /// Does so with a buffer of so many bytes.
    pub fn buffered(path: PathBuf, offset: u64, buffer: usize) -> Result<FileWriter> {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .cannot("create", &path)?;
        file.seek(SeekFrom::Start(offset)).cannot("write", &path)?;
        Ok(FileWriter {
            file: BufWriter::with_capacity(buffer, file),
            path,
            offset,
            written: 0,
            handed_over: 0,
        })
    }

    #[inline]
    pub fn write<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        self.written += size_of_val(values) as u64;
        self.file.write_all(bytemuck::cast_slice(values)).cannot("write", &self.path)?;
        if self.written - self.handed_over >= WRITEBACK_BYTES { self.hand_over() } else { Ok(()) }
    }

    /// Returns the number of bytes written, which are then on their way to the disk.
    pub fn finish(mut self) -> Result<u64> {
        self.hand_over().map(|()| self.written)
    }

    fn hand_over(&mut self) -> Result<()> {
        self.file.flush().cannot("write", &self.path)?;
        start_writeback(
            self.file.get_ref(),
            self.offset + self.handed_over,
            self.written - self.handed_over,
        );
        self.handed_over = self.written;
        Ok(())
    }
}

/// Sets the disk to work while the job goes on, so that the commit has little to wait for.
#[cfg(target_os = "linux")]
fn start_writeback(file: &File, offset: u64, len: u64) {
    use std::os::fd::AsRawFd;
    if len > 0 {
        // SAFETY: the descriptor is open. This is only a hint: the commit's sync reports failures.
        unsafe {
            libc::sync_file_range(
                file.as_raw_fd(),
                offset as _,
                len as _,
                libc::SYNC_FILE_RANGE_WRITE,
            )
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: u64, _: u64) {}
