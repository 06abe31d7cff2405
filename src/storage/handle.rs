//! A file or an object that is open to be read.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::cache::{BLOCK_BYTES, Pinned};
use super::{Version, is_url, locked, object};

pub enum Handle {
    File(File),
    Object(Box<ObjectReader>),
}

/// Reads one version of an object, and fetches further ahead the longer it is read in order.
pub struct ObjectReader {
    pinned: Arc<Pinned>,
    position: u64,
    /// What is known to be wanted.
    expected: Range<u64>,
    last: Mutex<LastBlock>,
}

#[derive(Default)]
struct LastBlock {
    start: u64,
    bytes: Bytes,
    /// How many were read in order before it.
    streak: u64,
}

impl Handle {
    pub fn open(path: &Path) -> io::Result<Handle> {
        match is_url(path) {
            true => Handle::pinned(path, &object(path)?.head()?),
            false => File::open(path).map(Handle::File),
        }
    }

    /// An object whose `version` is known. A read of any other fails.
    pub fn pinned(path: &Path, version: &Version) -> io::Result<Handle> {
        let identity = super::identity(path, version);
        let pinned = Pinned { object: object(path)?, version: version.clone(), identity };
        Ok(ObjectReader::start(&Arc::new(pinned), 0..0))
    }

    /// The same for a reader that will take a `range` in order and in large pieces, and nothing beyond.
    pub fn expecting(self: &Arc<Self>, range: Range<u64>) -> Arc<Handle> {
        match &**self {
            Handle::File(_) => Arc::clone(self),
            Handle::Object(reader) => Arc::new(ObjectReader::start(&reader.pinned, range)),
        }
    }

    pub fn size(&self) -> io::Result<u64> {
        match self {
            Handle::File(file) => Ok(file.metadata()?.len()),
            Handle::Object(reader) => Ok(reader.pinned.version.size),
        }
    }

    /// A second handle at the same position. Only one of the two may be read on from there.
    pub fn try_clone(&self) -> io::Result<Handle> {
        match self {
            Handle::File(file) => file.try_clone().map(Handle::File),
            Handle::Object(reader) => {
                let mut clone = ObjectReader::start(&reader.pinned, 0..0);
                clone.seek(SeekFrom::Start(reader.position)).map(|_| clone)
            }
        }
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Handle::File(file) => file.read_at(buffer, offset),
            Handle::Object(reader) => reader.read_at(buffer, offset),
        }
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Handle::File(file) => file.read_exact_at(buffer, offset),
            Handle::Object(reader) if reader.read_at(buffer, offset)? == buffer.len() => Ok(()),
            Handle::Object(_) => Err(ErrorKind::UnexpectedEof.into()),
        }
    }
}

impl ObjectReader {
    fn start(pinned: &Arc<Pinned>, expected: Range<u64>) -> Handle {
        let pinned = Arc::clone(pinned);
        Handle::Object(Box::new(ObjectReader {
            pinned,
            position: 0,
            expected,
            last: Mutex::default(),
        }))
    }

    /// Begins to fetch a `range` that will soon be read.
    pub fn foresee(&self, range: Range<u64>) {
        self.pinned.foresee(range);
    }

    /// Fills the `buffer`, unless the object ends first.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let end = offset.saturating_add(buffer.len() as u64).min(self.pinned.version.size);
        let mut last = locked(&self.last);
        let mut at = offset;
        while at < end {
            let last_end = last.start + last.bytes.len() as u64;
            if !(last.start..last_end).contains(&at) {
                let streak = if at > 0 && at == last_end { last.streak + 1 } else { 0 };
                let guess = end + 2 * streak * BLOCK_BYTES;
                let ahead = if self.expected.is_empty() { guess } else { self.expected.end };
                // A reader that keeps no block comes back for the rest of it.
                let returns_at = Some(end).filter(|&end| end < self.expected.end);
                let (start, bytes) = self.pinned.read(at, ahead, returns_at)?;
                *last = LastBlock { start, bytes, streak };
            }
            let rest = &last.bytes[(at - last.start) as usize..];
            let len = rest.len().min((end - at) as usize);
            buffer[(at - offset) as usize..][..len].copy_from_slice(&rest[..len]);
            at += len as u64;
        }
        if !self.expected.is_empty() {
            // There is such a reader for each of any number of columns.
            *last = LastBlock::default();
        }
        Ok((at - offset) as usize)
    }
}

impl Read for Handle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Handle::File(file) => file.read(buffer),
            Handle::Object(reader) => reader
                .read_at(buffer, reader.position)
                .inspect(|&len| reader.position += len as u64),
        }
    }
}

impl Seek for Handle {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let reader = match self {
            Handle::File(file) => return file.seek(to),
            Handle::Object(reader) => reader,
        };
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(by) => reader.position.checked_add_signed(by),
            SeekFrom::End(by) => reader.pinned.version.size.checked_add_signed(by),
        };
        reader.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(reader.position)
    }
}
