//! Checks that a stored graph's files are as they were written, and stay so while they are read.

use std::fs::File;
use std::hash::Hash;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3Default;

use super::checksum::BlockHasher;
use super::{Graph, Part, StoredFile};
use crate::error::{InputError, IoContext};
use crate::storage::{self, Handle, is_url};
use crate::{Error, Result};

/// Differs once one of a graph's files has been replaced or written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct GraphStamp(u128);

impl Graph {
    /// Checks every file against its checksums.
    pub(crate) fn verify_checksums(&self) -> Result<()> {
        self.verify_share(0, 1, |_| true, || Ok(()))
    }

    /// Checks one of so many `shares` of the blocks of those files whose paths are `wanted`.
    /// `check` may stop it.
    pub(crate) fn verify_share(
        &self,
        share: usize,
        shares: usize,
        wanted: impl Fn(&Path) -> bool,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut turns = (0..shares).cycle();
        for (name, file) in self.manifest.all_files().filter(|(name, _)| wanted(name)) {
            // An empty list of checksums takes a turn too, for the file's size.
            for block in (0..file.xxh3.len().max(1)).filter(|_| turns.next() == Some(share)) {
                check()?;
                self.verify_block(&self.folder.join(&name), file, block)?;
            }
        }
        Ok(())
    }

    pub(crate) fn verify_file(&self, part: &Part, name: &str) -> Result<()> {
        let path = self.folder.join(&part.path).join(name);
        let file = &part.files[name];
        (0..file.xxh3.len().max(1)).try_for_each(|block| self.verify_block(&path, file, block))
    }

    fn verify_block(&self, path: &Path, stored: &StoredFile, block: usize) -> Result<()> {
        self.check_interrupt()?;
        let block_bytes = self.manifest.checksum_block_bytes;
        let file = Arc::new(Handle::open(path).cannot("read", path)?);
        let bytes = file.size().cannot("read", path)?;
        if bytes != stored.bytes {
            return Err(Error::damaged(
                path,
                format!("it has {bytes} bytes, not {}", stored.bytes),
            ));
        }
        let start = block as u64 * block_bytes;
        let end = bytes.min(start.saturating_add(block_bytes));
        let file = file.expecting(start..end);
        let mut buffer = vec![0; bytes.clamp(1, 256 << 10) as usize];
        let mut hasher = BlockHasher::new(block_bytes);
        for offset in (start..end).step_by(buffer.len()) {
            let len = buffer.len().min((end - offset) as usize);
            file.read_exact_at(&mut buffer[..len], offset).cannot("read", path)?;
            hasher.update(&buffer[..len]);
        }
        if hasher.finish().first() == stored.xxh3.get(block) {
            return Ok(());
        }
        Err(Error::damaged(path, format!("block {block} does not match its checksum")))
    }

    /// The time of change is left out, since an update sets it when it links a file.
    pub(crate) fn stamp(&self) -> Result<GraphStamp> {
        let mut hasher = Xxh3Default::new();
        if is_url(&self.folder) {
            let all = storage::object(&self.folder)
                .and_then(|it| it.below())
                .cannot("read", &self.folder)?;
            for (name, _) in self.manifest.all_files() {
                all.get(&*name.to_string_lossy()).map(|it| it.identity()).hash(&mut hasher);
            }
            return Ok(GraphStamp(hasher.digest128()));
        }
        for path in self.manifest.all_files().map(|(name, _)| self.folder.join(name)) {
            self.check_interrupt()?;
            let found = match File::open(&path).and_then(|file| file.metadata()) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                other => Some(other.cannot("read", &path)?),
            };
            found.map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec())).hash(&mut hasher);
        }
        Ok(GraphStamp(hasher.digest128()))
    }

    pub(crate) fn require_unchanged(&self, since: GraphStamp) -> Result<()> {
        if self.stamp()? == since {
            return Ok(());
        }
        Err(InputError::Changed { path: self.folder.clone() }.into())
    }

    /// Lets `read` read the ids and the edges, whose checksums must hold, and which must not change.
    pub(super) fn read_edges_intact<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let arrays = super::Arrays::of(&self.manifest, self.directions()[0]).with_lengths(0, 0);
        self.read_intact(&Vec::from_iter(arrays.map(|(array, _)| array.file)), read)
    }

    /// The same for the parts' files of these `names`.
    pub(super) fn read_intact<T>(
        &self,
        names: &[&str],
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let stamp = self.stamp()?;
        let is_array = |path: &Path| names.iter().any(|name| path.ends_with(name));
        let result = self.verify_share(0, 1, is_array, || Ok(())).and_then(|()| read());
        self.require_unchanged(stamp).and(result)
    }
}
