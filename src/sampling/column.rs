//! A stored array that is read at random.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytemuck::Pod;
use memmap2::{Advice, Mmap};

use crate::error::IoContext;
use crate::graph::Dtype;
use crate::ops::prefetch;
use crate::store::{ArrayReader, HEADER_BYTES};
use crate::{Error, Result};

/// How arrays are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Mapped,
    /// For those that are larger than memory, where reading ahead would push out what is needed.
    MappedSparsely,
    /// For a job whose budget has no room for them, since mapped pages count against it.
    Read,
}

pub struct Column {
    path: PathBuf,
    map: Option<Mmap>,
    /// Kept only without a map.
    file: Option<File>,
    is_sparse: bool,
}

impl Access {
    /// For arrays of so many `bytes` in all.
    pub fn mapping(bytes: u64) -> Access {
        if bytes <= crate::memory::default_limit() {
            Access::Mapped
        } else {
            Access::MappedSparsely
        }
    }
}

impl Column {
    /// Opens an array whose rows have this `shape`. Also returns their number.
    pub fn open(
        path: PathBuf,
        dtype: Dtype,
        shape: &[u64],
        access: Access,
    ) -> Result<(Column, u64)> {
        let bytes =
            crate::storage::size(&path).cannot("read", &path)?.saturating_sub(HEADER_BYTES as u64);
        let rows = bytes / (dtype.bytes() as u64 * shape.iter().product::<u64>()).max(1);
        let file = ArrayReader::file(&path, dtype, &[&[rows], shape].concat())?;
        if access == Access::Read {
            return Ok((Column { path, map: None, file: Some(file), is_sparse: false }, rows));
        }
        // SAFETY: the files of graphs and of indexes are never changed once they are committed.
        let map = unsafe { Mmap::map(&file) }.cannot("read", &path)?;
        let is_sparse = access == Access::MappedSparsely;
        let _ = map.advise(if is_sparse { Advice::Random } else { Advice::HugePage });
        Ok((Column { path, map: Some(map), file: None, is_sparse }, rows))
    }

    /// The value numbered `at`.
    #[inline(always)]
    pub fn get<T: Pod>(&self, at: u64) -> Result<T> {
        match self.mapped(at, size_of::<T>()) {
            Some(bytes) => Ok(bytemuck::pod_read_unaligned(bytes)),
            None => self.read(at),
        }
    }

    /// The row numbered `at`, among rows of so many `bytes`, if it is there and mapped.
    #[inline(always)]
    pub fn mapped(&self, at: u64, bytes: usize) -> Option<&[u8]> {
        self.map.as_ref()?[HEADER_BYTES..].get((at as usize).checked_mul(bytes)?..)?.get(..bytes)
    }

    /// What `convert` makes of the values at some `places`. The loop is so short that the processor
    /// has many of its loads under way.
    pub fn gather<T: Pod, U>(
        &self,
        places: impl Iterator<Item = u64>,
        convert: impl Fn(T) -> U,
    ) -> Result<Vec<U>> {
        let values =
            self.map.as_ref().and_then(|map| bytemuck::try_cast_slice(&map[HEADER_BYTES..]).ok());
        let Some(values @ [.., last]): Option<&[T]> = values.filter(|_| !self.is_sparse) else {
            let places = Vec::from_iter(places);
            places.iter().for_each(|&at| self.request(at, size_of::<T>()));
            return places.into_iter().map(|at| self.get(at).map(&convert)).collect();
        };
        let mut most = 0;
        let gathered = Vec::from_iter(places.map(|at| {
            most = most.max(at);
            convert(*values.get(at as usize).unwrap_or(last))
        }));
        if most < values.len() as u64 { Ok(gathered) } else { Err(self.damaged()) }
    }

    /// Starts to load a row into the cache.
    #[inline(always)]
    pub fn fetch(&self, at: u64, bytes: usize) {
        let Some(map) = &self.map else { return };
        let row =
            map.as_ptr().wrapping_add((at as usize).wrapping_mul(bytes)).wrapping_add(HEADER_BYTES);
        (0..bytes.min(512)).step_by(64).for_each(|line| prefetch(row.wrapping_add(line)));
    }

    /// Starts to read a row from the disk, if it is likely to be there. Many such reads overlap,
    /// whereas each fault would wait for its own.
    #[inline]
    pub fn request(&self, at: u64, bytes: usize) {
        if let Some(map) =
            self.map.as_ref().filter(|_| self.is_sparse && self.mapped(at, bytes).is_some())
        {
            let _ = map.advise_range(Advice::WillNeed, HEADER_BYTES + at as usize * bytes, bytes);
        }
    }

    #[cold]
    fn read<T: Pod>(&self, at: u64) -> Result<T> {
        let file = self.file.as_ref().ok_or_else(|| self.damaged())?;
        let mut value = T::zeroed();
        let offset = at.saturating_mul(size_of::<T>() as u64).saturating_add(HEADER_BYTES as u64);
        file.read_exact_at(bytemuck::bytes_of_mut(&mut value), offset)
            .cannot("read", &self.path)?;
        Ok(value)
    }

    #[cold]
    pub fn damaged(&self) -> Error {
        Error::damaged(&self.path, "it does not match the graph; an index may be deleted")
    }
}
