//! Makes a stretch of a file that other workers make other stretches of.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::Pod;

use super::Files;
use crate::Result;
use crate::error::IoContext;
use crate::memory::{Spool, SpoolWriter};
use crate::storage::Handle;

/// Writes on from an offset. What is written counts only after it is finished.
pub struct FileWriter {
    files: Files,
    path: PathBuf,
    first: u64,
    /// What it holds of the present run, where that starts, and how much more the run takes.
    piece: SpoolWriter<u8>,
    piece_offset: u64,
    room: u64,
}

impl FileWriter {
    pub(super) fn new(files: &Files, path: PathBuf, offset: u64) -> FileWriter {
        FileWriter {
            files: files.clone(),
            path,
            first: offset,
            piece: SpoolWriter::new(&files.scratch),
            piece_offset: offset,
            room: files.run_bytes - offset % files.run_bytes,
        }
    }

    #[inline]
    pub fn write<T: Pod>(&mut self, values: &[T]) -> Result<()> {
        let mut bytes: &[u8] = bytemuck::cast_slice(values);
        while bytes.len() as u64 >= self.room {
            let (now, later) = bytes.split_at(self.room as usize);
            self.piece.extend(now)?;
            self.end_run()?;
            bytes = later;
        }
        self.room -= bytes.len() as u64;
        self.piece.extend(bytes)
    }

    /// Writes one value, faster than [`FileWriter::write`] does.
    #[inline]
    pub fn push<T: Pod>(&mut self, value: T) -> Result<()> {
        if size_of::<T>() as u64 >= self.room {
            return self.write(&[value]);
        }
        self.room -= size_of::<T>() as u64;
        self.piece.push_as(value)
    }

    /// Writes all of a spool, and takes its pages over where it can. `check` may stop it.
    pub fn append<T>(
        &mut self,
        mut values: Spool<T>,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        while let Some(page) = values.pages.pop()? {
            check()?;
            let len = page.bytes().len() as u64;
            match Arc::try_unwrap(page) {
                Ok(page) if len < self.room => {
                    self.room -= len;
                    self.piece.push_page(page)?;
                }
                Ok(page) => self.write(page.bytes())?,
                Err(shared) => self.write(shared.bytes())?,
            }
        }
        Ok(())
    }

    /// Writes all of the file at `path`. `check` may stop it.
    pub fn copy(&mut self, path: &Path, check: impl Fn() -> Result<()>) -> Result<()> {
        self.copy_from(Handle::open(path).cannot("read", path)?, path, check)
    }

    /// Writes the rest of `file`, which messages call `name`.
    pub(super) fn copy_from(
        &mut self,
        file: Handle,
        name: &Path,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut file = BufReader::with_capacity(256 << 10, file);
        while let bytes @ [_, ..] = file.fill_buf().cannot("read", name)? {
            check()?;
            self.write(bytes)?;
            let len = bytes.len();
            file.consume(len);
        }
        Ok(())
    }

    /// Returns the number of bytes written.
    pub fn finish(mut self) -> Result<u64> {
        self.hand_over().map(|()| self.piece_offset - self.first)
    }

    /// Does the same for the stretch that a file ends with.
    pub fn finish_file(mut self) -> Result<u64> {
        self.hand_over()?;
        self.files.set_size(&self.path, self.piece_offset)?;
        Ok(self.piece_offset - self.first)
    }

    #[cold]
    fn end_run(&mut self) -> Result<()> {
        self.room = self.files.run_bytes;
        self.hand_over()
    }

    fn hand_over(&mut self) -> Result<()> {
        let piece = self.piece.finish()?;
        let offset = self.piece_offset;
        self.piece_offset += piece.len();
        if self.piece_offset == offset {
            return Ok(());
        }
        self.files.add_to_run(&self.path, offset, piece)
    }
}

/// For the crates that write formats.
impl io::Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        FileWriter::write(self, bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
