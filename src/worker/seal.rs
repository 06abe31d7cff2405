//! Completes the files that all workers have made stretches of, and lists them in a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Stage, Worker};
use crate::error::IoContext;
use crate::graph::Dtype;
use crate::memory::{Page, Spool};
use crate::storage::{self, is_url};
use crate::store::{self, Blocks, HEADER_BYTES, Manifest, StoredFile, npy_header};
use crate::{Error, Result};

impl<P> Worker<'_, P> {
    /// Makes one array of every worker's `values`, in the order of the workers.
    pub fn write_array<T>(&mut self, path: PathBuf, dtype: Dtype, values: Spool<T>) -> Result<()> {
        self.write_rows(path, dtype, &[], values)
    }

    /// The same for an array whose rows have this `shape`.
    pub fn write_rows<T>(
        &mut self,
        path: PathBuf,
        dtype: Dtype,
        shape: &[u64],
        values: Spool<T>,
    ) -> Result<()> {
        let bytes = self.runtime.enumerate(values.bytes())?;
        let total = bytes.total();
        if self.runtime.index == 0 {
            let rows = total / dtype.bytes() as u64 / shape.iter().product::<u64>();
            let header = npy_header(dtype, &[&[rows], shape].concat());
            self.files().write_header(path.clone(), &header, total)?;
        }
        let mut file = self.files().at(path, HEADER_BYTES as u64 + bytes.ours.start);
        file.append(values, || self.runtime.cancel.check())?;
        file.finish().map(drop)
    }

    /// Waits until all that any worker has made within `folder` is written, and can be read.
    pub fn settle(&mut self, folder: &Path) -> Result<()> {
        self.runtime.barrier()?;
        if self.context.processes > 1 {
            let odd_ends = self.send_odd_ends(folder)?;
            self.take_odd_ends(folder, odd_ends)?;
        }
        if self.runtime.is_leader() {
            self.files().flush(folder)?;
        }
        if is_url(folder) {
            let take = || self.files().take_uploaded(folder, || self.runtime.cancel.check());
            let ours = self.runtime.is_leader().then(take).transpose()?.unwrap_or_default();
            let parts = self.runtime.gather_on_first(&ours)?.concat();
            if self.runtime.index == 0 && !parts.is_empty() {
                storage::complete(folder, parts)?;
            }
        }
        self.runtime.barrier()
    }

    /// Sends each run that this process has only a part of to the rank that will write it. A piece
    /// travels as its offset and two lengths, its file's name within `folder`, and its bytes.
    fn send_odd_ends(&mut self, folder: &Path) -> Result<Spool<u8>> {
        let runs =
            if self.runtime.is_leader() { self.files().take_odd_ends(folder) } else { Vec::new() };
        let ranks = self.context.processes as u64;
        let workers = self.runtime.local_workers();
        self.runtime.route(|outbox| {
            for (path, start, run) in runs {
                let name = path.strip_prefix(folder).unwrap_or(&path).as_os_str().as_bytes();
                let leader = (xxh3_64_with_seed(name, start) % ranks) as usize * workers;
                for (offset, piece) in run.pieces {
                    outbox.extend(
                        leader,
                        bytemuck::bytes_of(&[offset, name.len() as u64, piece.len()]),
                    )?;
                    outbox.extend(leader, name)?;
                    piece.for_each(|bytes| outbox.extend(leader, bytes))?;
                }
            }
            Ok(())
        })
    }

    fn take_odd_ends(&self, folder: &Path, pieces: Spool<u8>) -> Result<()> {
        let mut pieces = pieces.reader();
        let mut bytes = Vec::<u8>::new();
        while pieces.read(size_of::<[u64; 3]>(), &mut bytes)? {
            self.runtime.cancel.check()?;
            let [offset, name_len, len]: [u64; 3] = bytemuck::pod_read_unaligned(&bytes);
            pieces.read(name_len as usize, &mut bytes)?;
            let mut file = self.files().at(folder.join(OsStr::from_bytes(&bytes)), offset);
            for done in (0..len as usize).step_by(Page::CAPACITY) {
                pieces.read(Page::CAPACITY.min(len as usize - done), &mut bytes)?;
                file.write(&bytes)?;
            }
            file.finish()?;
        }
        Ok(())
    }

    /// Completes the `parts` of the graph in `folder` and some `other` files of it, waits for the
    /// disk, and on the first worker lists them in `manifest`. Returns this worker's share of bytes.
    pub fn seal(
        &mut self,
        manifest: &mut Manifest,
        folder: &Path,
        parts: Vec<usize>,
        other: &[String],
    ) -> Result<u64> {
        manifest.settle_version();
        let paths = {
            let of_parts = manifest.files_of(parts.clone());
            let of_parts =
                of_parts.map(|(part, name)| Path::new(&manifest.parts[part].path).join(name));
            of_parts.chain(other.iter().map(PathBuf::from)).map(|name| folder.join(name))
        };
        self.settle(folder)?;
        let count = parts.len() * manifest.part_files().len() + other.len();
        let ours = self.sync(folder, paths, count)?;
        let block_bytes = self.files().block_bytes();
        let bytes = ours.iter().map(|(_, blocks)| blocks.bytes(block_bytes)).sum();
        let shares = self.runtime.gather_on_first(&{ ours })?;
        if self.runtime.index > 0 {
            return Ok(bytes);
        }

        let mut all = vec![Blocks::default(); count];
        shares.into_iter().flatten().for_each(|(number, blocks)| all[number].add(blocks));
        let mut all = all.into_iter();
        let mut list = |names: &[String]| -> Result<BTreeMap<String, StoredFile>> {
            let entry = |(name, blocks): (&String, Blocks)| match blocks.into_file(block_bytes) {
                Some(file) if file.bytes > 0 => Ok((name.clone(), file)),
                _ => Err(Error::Bug { message: format!("{name} was not written exactly once") }),
            };
            names.iter().zip(all.by_ref()).map(entry).collect()
        };
        let names = manifest.part_files();
        for part in parts {
            manifest.parts[part].files = Arc::new(list(&names)?);
        }
        manifest.files.extend(list(other)?);
        Ok(bytes)
    }

    /// Completes all files within `folder`, which no manifest lists, and waits for the disk.
    pub fn seal_unlisted(&mut self, folder: &Path) -> Result<u64> {
        self.settle(folder)?;
        let paths = self.files().written_in(folder);
        let count = paths.len();
        let ours = self.sync(folder, paths.into_iter(), count)?;
        self.runtime.barrier()?;
        Ok(ours.iter().map(|(_, blocks)| blocks.bytes(self.files().block_bytes())).sum())
    }

    /// Syncs this worker's share of what its process wrote of so many `paths` within `folder`, and
    /// of the folders on the way. Returns those blocks, with their file's place among the `paths`.
    fn sync(
        &self,
        folder: &Path,
        paths: impl Iterator<Item = PathBuf>,
        count: usize,
    ) -> Result<Vec<(usize, Blocks)>> {
        let workers = self.runtime.local_workers();
        let is_ours = |number: usize| number % workers == self.runtime.index % workers;
        let mut folders = BTreeSet::new();
        let mut ours = Vec::new();
        for (number, path) in paths.enumerate() {
            self.runtime.cancel.check()?;
            self.meter(Stage::Commit).show(number as u64, count as u64);
            let above = path.ancestors().skip(1).take_while(|above| above.starts_with(folder));
            folders.extend(above.map(PathBuf::from));
            if is_ours(number) {
                ours.extend(self.files().sync(&path)?.map(|blocks| (number, blocks)));
            }
        }
        for (_, folder) in folders.iter().enumerate().filter(|&(number, _)| is_ours(number)) {
            self.runtime.cancel.check()?;
            store::sync(folder).cannot("write", folder)?;
        }
        Ok(ours)
    }
}
