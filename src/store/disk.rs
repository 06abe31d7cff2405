//! What is asked of a file system, with every error that it reports on the way to the disk.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IoSlice, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::Result;
use crate::error::IoContext;
use crate::memory::Page;
use crate::storage::{Writer, close, is_url};

/// How many blocks a writer must write together. Any one block is whole pages of the system's.
pub(super) const RUN_BLOCKS: u64 = 1;

/// How many pages go to the system in one call.
const PAGES_PER_WRITE: usize = 16;

/// Writes one run of a file's blocks.
pub(super) struct RunWriter {
    file: File,
    start: u64,
    pages: Vec<Arc<Page>>,
}

impl RunWriter {
    pub fn open(path: &Path, start: u64) -> io::Result<RunWriter> {
        let open = || File::options().write(true).create(true).truncate(false).open(path);
        let mut file = in_new_folder(path, open)?;
        file.seek(SeekFrom::Start(start))?;
        Ok(RunWriter { file, start, pages: Vec::new() })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_pages()?;
        self.file.write_all(bytes)
    }

    pub fn write_page(&mut self, page: Arc<Page>) -> io::Result<()> {
        self.pages.push(page);
        if self.pages.len() == PAGES_PER_WRITE { self.write_pages() } else { Ok(()) }
    }

    /// The run is then on its way to the disk.
    pub fn close(mut self) -> io::Result<()> {
        self.write_pages()?;
        let end = self.file.stream_position()?;
        start_writeback(&self.file, self.start, end - self.start);
        close(self.file)
    }

    fn write_pages(&mut self) -> io::Result<()> {
        let mut slices: Vec<_> = self.pages.iter().map(|page| IoSlice::new(page.bytes())).collect();
        let mut left = &mut slices[..];
        while !left.is_empty() {
            match self.file.write_vectored(left) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut left, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.pages.clear();
        Ok(())
    }
}

/// Sets the disk to work while the job goes on, so that the commit has little to wait for.
#[cfg(target_os = "linux")]
fn start_writeback(file: &File, offset: u64, len: u64) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open. This is only a hint: the commit's sync reports failures.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE)
    };
}

#[cfg(not(target_os = "linux"))]
fn start_writeback(_: &File, _: u64, _: u64) {}

/// Has `make` make the file at `path`: a second time, if its folder had to be made first.
pub(super) fn in_new_folder<T>(path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (make(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| make())
        }
        (made, _) => made,
    }
}

/// Shows `visit` everything in `root`, and in the folders below it for which it says so.
pub(super) fn walk(root: &Path, mut visit: impl FnMut(&Path) -> Result<bool>) -> Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder).cannot("read", &folder)? {
            let entry = entry.cannot("read", &folder)?;
            let path = entry.path();
            if visit(&path)? && path.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

/// The paths, within `root`, of everything below it.
pub(super) fn list(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    walk(root, |path| {
        found.extend(path.strip_prefix(root).map(PathBuf::from));
        Ok(true)
    })?;
    Ok(found)
}

/// Writes a new file by one writer, and waits until it is on disk.
pub(super) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<Writer>) -> Result<()>,
) -> Result<()> {
    fill(path, write)?.finish().cannot("write", path)
}

/// The same, but leaves it to be finished.
pub(super) fn fill(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<Writer>) -> Result<()>,
) -> Result<Writer> {
    let mut out = BufWriter::with_capacity(256 << 10, Writer::create(path).cannot("create", path)?);
    write(&mut out)?;
    out.into_inner().map_err(io::Error::from).cannot("write", path)
}

/// Writes a record as all JSON files of an output are.
pub fn write_json(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut out, value)?;
    out.write_all(b"\n")
}

/// Waits until a file, or a folder's list of names, is on disk. An object is once it is there.
pub fn sync(path: &Path) -> io::Result<()> {
    if is_url(path) {
        return Ok(());
    }
    let file = File::open(path)?;
    file.sync_all().and_then(|()| close(file))
}

/// Makes a network file system forget what it has learnt of the names that lead to `path`. It
/// remembers even that one is absent, until that name's folder is opened.
pub fn look_afresh(path: &Path) {
    if is_url(path) {
        return;
    }
    let path = std::path::absolute(path).unwrap_or_default();
    let folders: Vec<_> = path.ancestors().skip(1).collect();
    folders.into_iter().rev().for_each(|folder| drop(fs::read_dir(folder)));
}
