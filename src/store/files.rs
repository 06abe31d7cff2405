//! The one way by which a job writes its files: in whole blocks, each of which has one writer.
//!
//! Workers make *stretches* of a file, at whatever offsets their counts give. Written as they are,
//! those of two hosts would meet within a page, and on NFS zero each other's bytes. So a stretch is
//! cut where *runs* of blocks meet, and a run is held until all of it is in one process. It is then
//! written once, and its checksums are taken from memory.
//!
//! The threads of a process complete each other's runs as they go. What is left are the *odd ends*
//! between processes, which the dataflow brings together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::checksum::{BlockHasher, Checksum};
use super::disk::{self, RunWriter};
use super::syncer::Syncer;
use super::{FileWriter, StoredFile};
use crate::error::IoContext;
use crate::memory::{PAGE_BYTES, Scratch, Spool, SpoolWriter};
use crate::storage::{UploadedPart, Uploads, is_url};
use crate::{Error, Result};

/// Short pieces wait on the heap, up to this much in all, since each would waste most of a page.
const MOST_SHORT_BYTES: u64 = 1 << 20;
const SHORT_PIECE_BYTES: u64 = PAGE_BYTES as u64 / 4;

/// No longer than the record of it, so it always may.
const TINY_PIECE_BYTES: u64 = 128;

/// All that one process writes. Its clones share it.
#[derive(Clone)]
pub struct Files {
    pub(super) scratch: Scratch,
    block_bytes: u64,
    pub(super) run_bytes: u64,
    state: Arc<Mutex<State>>,
    syncer: Syncer,
    uploads: Arc<Uploads>,
}

#[derive(Default)]
struct State {
    /// The runs that lack some bytes, by file and offset.
    open: BTreeMap<(PathBuf, u64), BlockRun>,
    short_bytes: u64,
    written: BTreeMap<PathBuf, Blocks>,
}

/// What a process holds of one run.
#[derive(Default)]
pub struct BlockRun {
    /// Each with its offset in the file.
    pub pieces: Vec<(u64, Piece)>,
    /// The file's size, if it is known to end in this run.
    pub file_size: Option<u64>,
    bytes: u64,
}

/// Consecutive bytes within a run.
pub enum Piece {
    Short(Vec<u8>),
    Paged(Spool<u8>),
}

/// The blocks of one file that a process has written.
#[derive(Default, Clone, serde::Serialize, serde::Deserialize)]
pub struct Blocks {
    /// Where the last of them ends.
    end: u64,
    /// Each with its block's number.
    checksums: Vec<(u64, Checksum)>,
}

impl Files {
    /// With checksums for each `block_bytes`. What waits is kept in pages from `scratch`.
    pub fn new(scratch: &Scratch, block_bytes: u64) -> Files {
        Files::with_runs(scratch, block_bytes, disk::RUN_BLOCKS)
    }

    pub(super) fn with_runs(scratch: &Scratch, block_bytes: u64, run_blocks: u64) -> Files {
        let run_bytes = block_bytes.saturating_mul(run_blocks);
        Files {
            scratch: scratch.clone(),
            block_bytes,
            run_bytes,
            state: Arc::default(),
            syncer: Syncer::default(),
            uploads: Arc::new(Uploads::new(0)),
        }
    }

    /// The same for a job that writes to a bucket: each run is then a part of an upload, of at least
    /// `part_bytes`, and `room` bytes of those may be under way.
    pub fn uploading(self, part_bytes: u64, room: usize) -> Files {
        let run_bytes = part_bytes.next_multiple_of(self.block_bytes);
        Files { run_bytes, uploads: Arc::new(Uploads::new(room)), ..self }
    }

    /// Waits for this process's uploads, and returns the parts within `folder`. `check` may stop it.
    pub fn take_uploaded(
        &self,
        folder: &Path,
        check: impl Fn() -> Result<()>,
    ) -> Result<Vec<UploadedPart>> {
        self.uploads.take_parts(folder, check)
    }

    pub fn block_bytes(&self) -> u64 {
        self.block_bytes
    }

    /// Starts a spool in the pages that it holds its own bytes in.
    pub fn spool(&self) -> SpoolWriter<u8> {
        SpoolWriter::new(&self.scratch)
    }

    /// Starts a stretch of the file at `path`.
    pub fn at(&self, path: PathBuf, offset: u64) -> FileWriter {
        FileWriter::new(self, path, offset)
    }

    /// Writes the `header` of a file in which so many bytes follow it, as other stretches.
    pub fn write_header(&self, path: PathBuf, header: &[u8], body_bytes: u64) -> Result<()> {
        self.set_size(&path, header.len() as u64 + body_bytes)?;
        let mut file = self.at(path, 0);
        file.write(header)?;
        file.finish().map(drop)
    }

    /// Says where a file ends. Without that, its last run waits for [`Files::flush`].
    pub fn set_size(&self, path: &Path, size: u64) -> Result<()> {
        if size > 0 && size.is_multiple_of(self.run_bytes) {
            return Ok(());
        }
        self.change_run(path, size, |run| run.file_size = Some(size))
    }

    /// Gives the stored file at `from` a second name, if the file system can, and says so.
    pub fn link(&self, from: &Path, stored: &StoredFile, path: PathBuf) -> bool {
        let is_linked = !is_url(from)
            && !is_url(&path)
            && disk::in_new_folder(&path, || std::fs::hard_link(from, &path)).is_ok();
        if is_linked {
            let checksums = (0..).zip(stored.xxh3.iter().copied()).collect();
            self.state().written.insert(path, Blocks { end: stored.bytes, checksums });
        }
        is_linked
    }

    /// Takes `bytes` that lie in one run.
    pub(super) fn add_to_run(&self, path: &Path, offset: u64, bytes: Spool<u8>) -> Result<()> {
        let piece = self.state().hold(bytes)?;
        self.change_run(path, offset, |run| {
            run.bytes += piece.len();
            run.pieces.push((offset, piece));
        })
    }

    /// Lets `change` add to the run that holds `offset`, and writes that if it is then whole.
    fn change_run(
        &self,
        path: &Path,
        offset: u64,
        change: impl FnOnce(&mut BlockRun),
    ) -> Result<()> {
        let start = offset - offset % self.run_bytes;
        let key = (path.to_owned(), start);
        let mut state = self.state();
        let run = state.open.entry(key.clone()).or_default();
        change(run);
        if run.bytes < run.file_size.map_or(self.run_bytes, |size| size - start) {
            return Ok(());
        }
        let run = state.release(&key);
        drop(state);
        self.write_run(key.0, start, run)
    }

    /// Takes out the runs within `folder` that lack some bytes, each with its file and offset.
    pub fn take_odd_ends(&self, folder: &Path) -> Vec<(PathBuf, u64, BlockRun)> {
        let mut state = self.state();
        let keys = state.open.keys().filter(|(path, _)| path.starts_with(folder));
        let keys: Vec<_> = keys.cloned().collect();
        let take = |key: (PathBuf, u64)| {
            let run = state.release(&key);
            (key.0, key.1, run)
        };
        keys.into_iter().map(take).collect()
    }

    /// Writes all that waits within `folder`, as the last runs of its files.
    pub fn flush(&self, folder: &Path) -> Result<()> {
        let mut runs = self.take_odd_ends(folder).into_iter();
        runs.try_for_each(|(path, start, run)| self.write_run(path, start, run))
    }

    /// Waits until this process's blocks of a file are on disk, and returns them, if it has any.
    pub fn sync(&self, path: &Path) -> Result<Option<Blocks>> {
        let blocks = self.state().written.get(path).cloned();
        if blocks.is_some() {
            disk::sync(path).cannot("write", path)?;
        }
        Ok(blocks)
    }

    /// Does some `work`, while what it writes is brought to the disk.
    pub fn syncing<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.syncer.beside(work)
    }

    /// The files within `folder` that this process has written to.
    pub fn written_in(&self, folder: &Path) -> Vec<PathBuf> {
        self.state().written.keys().filter(|path| path.starts_with(folder)).cloned().collect()
    }

    /// Forgets a file, or all those in a folder. They may then be written anew.
    pub fn forget(&self, path: &Path) {
        let written = &mut self.state().written;
        let within = written.range(path.to_owned()..).map(|(file, _)| file);
        let within: Vec<_> = within.take_while(|file| file.starts_with(path)).cloned().collect();
        within.iter().for_each(|file| drop(written.remove(file)));
    }

    fn write_run(&self, path: PathBuf, start: u64, mut run: BlockRun) -> Result<()> {
        run.pieces.sort_unstable_by_key(|&(offset, _)| offset);
        let mut end = start;
        for (offset, piece) in &run.pieces {
            if *offset != end {
                let message = format!("the stretches of {} do not meet at {end}", path.display());
                return Err(Error::Bug { message });
            }
            end += piece.len();
        }
        let mut hasher = BlockHasher::new(self.block_bytes);
        let pieces = run.pieces.into_iter().map(|(_, piece)| piece);
        if is_url(&path) {
            let part = (end >= self.run_bytes).then_some(start / self.run_bytes);
            self.uploads.send(&path, part, (end - start) as usize, |all| {
                let mut take = |bytes: &[u8]| {
                    hasher.update(bytes);
                    all.extend_from_slice(bytes);
                    Ok(())
                };
                { pieces }.try_for_each(|piece| piece.for_each(&mut take))
            })?;
        } else {
            write_to_disk(&path, start, pieces, &mut hasher)?;
            self.syncer.note(&path, end - start);
        }
        let checksums = (start / self.block_bytes..).zip(hasher.finish()).collect();
        self.state().written.entry(path).or_default().add(Blocks { end, checksums });
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn write_to_disk(
    path: &Path,
    start: u64,
    pieces: impl Iterator<Item = Piece>,
    hasher: &mut BlockHasher,
) -> Result<()> {
    let mut out = RunWriter::open(path, start).cannot("create", path)?;
    for piece in pieces {
        match piece {
            Piece::Short(bytes) => {
                hasher.update(&bytes);
                out.write(&bytes).cannot("write", path)?;
            }
            Piece::Paged(Spool { mut pages, .. }) => {
                while let Some(page) = pages.pop()? {
                    hasher.update(page.bytes());
                    out.write_page(page).cannot("write", path)?;
                }
            }
        }
    }
    out.close().cannot("write", path)
}

impl State {
    fn hold(&mut self, pages: Spool<u8>) -> Result<Piece> {
        let len = pages.len();
        let has_room = self.short_bytes + len <= MOST_SHORT_BYTES;
        if len > if has_room { SHORT_PIECE_BYTES } else { TINY_PIECE_BYTES } {
            return Ok(Piece::Paged(pages));
        }
        let mut bytes = Vec::with_capacity(len as usize);
        pages.for_each_page(|page| {
            bytes.extend_from_slice(page);
            Ok(())
        })?;
        self.short_bytes += len;
        Ok(Piece::Short(bytes))
    }

    fn release(&mut self, key: &(PathBuf, u64)) -> BlockRun {
        let run = self.open.remove(key).unwrap_or_default();
        let short = run.pieces.iter().filter(|(_, piece)| matches!(piece, Piece::Short(_)));
        self.short_bytes -= short.map(|(_, piece)| piece.len()).sum::<u64>();
        run
    }
}

impl Piece {
    pub fn len(&self) -> u64 {
        match self {
            Piece::Short(bytes) => bytes.len() as u64,
            Piece::Paged(pages) => pages.len(),
        }
    }

    pub fn for_each(self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self {
            Piece::Short(bytes) => visit(&bytes),
            Piece::Paged(pages) => pages.for_each_page(visit),
        }
    }
}

impl Blocks {
    /// How many bytes they hold.
    pub fn bytes(&self, block_bytes: u64) -> u64 {
        self.checksums
            .iter()
            .map(|&(block, _)| block_bytes.min(self.end - block * block_bytes))
            .sum()
    }

    /// Takes in further blocks of the same file.
    pub fn add(&mut self, other: Blocks) {
        self.end = self.end.max(other.end);
        if self.checksums.is_empty() {
            self.checksums = other.checksums;
        } else {
            self.checksums.extend(other.checksums);
        }
    }

    /// The file's entry in a manifest, if each of its blocks was written exactly once.
    pub fn into_file(mut self, block_bytes: u64) -> Option<StoredFile> {
        self.checksums.sort_unstable_by_key(|&(block, _)| block);
        let numbers = self.checksums.iter().map(|&(block, _)| block);
        let xxh3 = self.checksums.iter().map(|&(_, checksum)| checksum).collect();
        numbers
            .eq(0..self.end.div_ceil(block_bytes))
            .then_some(StoredFile { bytes: self.end, xxh3 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;
    use crate::memory::Pool;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        /// Stretches of any length, made in any order by any of three processes.
        #[test]
        fn each_block_is_written_once_with_the_checksum_of_its_bytes(
            stretches in prop::collection::vec(
                (prop_oneof![0..200usize, 0..90_000usize], 0..3usize, any::<u8>()), 1..12),
            block_bytes in prop::sample::select(vec![4096u64, 40_000, 1 << 20]),
            run_blocks in 1..3u64,
            resident_pages in prop::sample::select(vec![0, 1000]),
            knows_size: bool,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("new/file");
            let scratch = Scratch::new(Pool::new(resident_pages), folder.path()).unwrap();
            let processes = [(); 3].map(|()| Files::with_runs(&scratch, block_bytes, run_blocks));
            let size = 1 + stretches.iter().map(|&(len, ..)| len).sum::<usize>();
            let bytes: Vec<_> = (0..size).map(|at| (at * 31 % 251) as u8).collect();

            let mut ordered = vec![(0, 0, 0..1)];
            for (len, process, turn) in stretches {
                let start = ordered.last().unwrap().2.end;
                ordered.push((turn, process, start..start + len));
            }
            ordered.sort_by_key(|&(turn, ..)| turn);
            for (_, process, range) in ordered {
                let mut file = processes[process].at(path.clone(), range.start as u64);
                file.write(&bytes[range]).unwrap();
                file.finish().unwrap();
            }
            if knows_size {
                processes[0].set_size(&path, size as u64).unwrap();
            }
            for process in &processes[1..] {
                for (path, _, run) in process.take_odd_ends(folder.path()) {
                    for (offset, piece) in run.pieces {
                        let mut file = processes[0].at(path.clone(), offset);
                        piece.for_each(|bytes| file.write(bytes)).unwrap();
                        file.finish().unwrap();
                    }
                }
            }
            if !knows_size {
                processes[0].flush(folder.path()).unwrap();
            }

            let mut blocks = Blocks::default();
            for process in &processes {
                blocks.add(process.sync(&path).unwrap().unwrap_or_default());
            }
            let xxh3 = bytes.chunks(block_bytes as usize).map(|block| Checksum(xxh3_64(block)));
            let expected = StoredFile { bytes: size as u64, xxh3: xxh3.collect() };
            prop_assert_eq!(blocks.into_file(block_bytes), Some(expected));
            prop_assert_eq!(std::fs::read(&path).unwrap(), bytes);
        }
    }

    #[test]
    fn a_gap_is_never_written() {
        let folder = tempfile::tempdir().unwrap();
        let files = Files::new(&Scratch::new(Pool::new(8), folder.path()).unwrap(), 4096);
        let mut file = files.at(folder.path().join("file"), 10);
        file.write(b"late").unwrap();
        file.finish().unwrap();
        assert!(matches!(files.flush(folder.path()), Err(Error::Bug { .. })));
    }
}
