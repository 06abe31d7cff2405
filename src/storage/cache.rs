//! The blocks of objects that a process has fetched, or is fetching ahead of its readers.
//!
//! Readers of formats make many small reads, and open a file again for each question. All of that
//! is served from here, so none of them needs to know what a request costs.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;

use super::object::refusal;
use super::{Object, PerProcess, Version, locked};

pub const BLOCK_BYTES: u64 = 512 << 10;
/// An object's first and last blocks are short, since planning reads only those.
const END_BYTES: u64 = 64 << 10;
pub const LEAST_CACHE_BYTES: usize = 12 << 20;
pub const MOST_CACHE_BYTES: usize = 128 << 20;

static CAPACITY: AtomicU64 = AtomicU64::new(LEAST_CACHE_BYTES as u64);
static CACHE: PerProcess<Mutex<Cache>> = PerProcess::new();

pub fn set_cache_bytes(bytes: usize) {
    CAPACITY.store(bytes as u64, Relaxed);
}

/// One version of an object.
pub struct Pinned {
    pub object: Arc<dyn Object>,
    pub version: Version,
    pub identity: u128,
}

/// Filled by the first thread that wants it, while any others wait.
type Block = OnceLock<Result<Bytes, (ErrorKind, String)>>;

#[derive(Default)]
struct Cache {
    /// The one that was last used comes last.
    entries: VecDeque<Entry>,
    bytes: u64,
    /// All the bytes that it has ever taken in.
    clock: u64,
}

struct Entry {
    key: (u128, u64),
    bytes: u64,
    /// Until this time it is kept for a reader that has not yet come.
    awaited: u64,
    block: Arc<Block>,
}

impl Pinned {
    fn block_at(&self, offset: u64) -> Range<u64> {
        let size = self.version.size;
        let start = offset - offset % BLOCK_BYTES;
        match size.checked_sub(END_BYTES).filter(|&last| last > END_BYTES) {
            None => 0..size,
            Some(_) if offset < END_BYTES => 0..END_BYTES,
            Some(last) if offset >= last => last..size,
            Some(last) => start.max(END_BYTES)..last.min(start + BLOCK_BYTES),
        }
    }

    /// The block that holds `offset`, and where it starts. Those up to `ahead` are fetched
    /// meanwhile, as far as there is room.
    pub fn read(self: &Arc<Self>, offset: u64, ahead: u64) -> io::Result<(u64, Bytes)> {
        let range = self.block_at(offset);
        let capacity = CAPACITY.load(Relaxed);
        let mut cache = locked(CACHE.get());
        let block = cache.take_up((self.identity, range.start), &range, capacity);
        let mut next = range.end;
        while next < ahead.min(self.version.size).min(range.end + (capacity / 3).min(16 << 20)) {
            let later = self.block_at(next);
            next = later.end;
            if let Some(block) = cache.expect((self.identity, later.start), &later, capacity) {
                let pinned = Arc::clone(self);
                // If no thread can be had, the block's reader fetches it.
                let _ = std::thread::Builder::new().spawn(move || drop(pinned.fill(&block, later)));
            }
        }
        drop(cache);
        let filled = self.fill(&block, range.clone());
        if filled.is_err() {
            locked(CACHE.get()).remove((self.identity, range.start));
        }
        Ok((range.start, filled?))
    }

    fn fill(&self, block: &Block, range: Range<u64>) -> io::Result<Bytes> {
        let len = range.end - range.start;
        let fetch = || match self.object.get(Some(range)) {
            Ok((bytes, version))
                if version.identity() == self.version.identity() && bytes.len() as u64 == len =>
            {
                Ok(bytes)
            }
            Ok(_) => Err((ErrorKind::Other, "it has changed since it was opened".into())),
            Err(error) => Err((error.kind(), error.to_string())),
        };
        block.get_or_init(fetch).clone().map_err(|(kind, cause)| refusal(kind, cause))
    }
}

impl Cache {
    /// A block for a reader that is there.
    fn take_up(&mut self, key: (u128, u64), range: &Range<u64>, capacity: u64) -> Arc<Block> {
        let block = self.remove(key).unwrap_or_default();
        self.insert(key, range, 0, Arc::clone(&block), capacity);
        block
    }

    /// A new block for a reader that will come, unless it is here, or too many are waiting for theirs.
    fn expect(
        &mut self,
        key: (u128, u64),
        range: &Range<u64>,
        capacity: u64,
    ) -> Option<Arc<Block>> {
        let waiting = self.entries.iter().filter(|entry| entry.awaited > self.clock);
        if self.entries.iter().any(|entry| entry.key == key)
            || waiting.map(|entry| entry.bytes).sum::<u64>() >= capacity / 3 * 2
        {
            return None;
        }
        let block = Arc::<Block>::default();
        self.insert(key, range, self.clock + 4 * capacity, Arc::clone(&block), capacity);
        Some(block)
    }

    fn insert(
        &mut self,
        key: (u128, u64),
        range: &Range<u64>,
        awaited: u64,
        block: Arc<Block>,
        capacity: u64,
    ) {
        let bytes = (range.end - range.start).max(END_BYTES);
        while self.bytes + bytes > capacity && !self.entries.is_empty() {
            let idle = self.entries.iter().position(|entry| entry.awaited <= self.clock);
            self.bytes -= self.entries.remove(idle.unwrap_or(0)).map_or(0, |entry| entry.bytes);
        }
        self.bytes += bytes;
        self.clock += if block.get().is_none() { bytes } else { 0 };
        self.entries.push_back(Entry { key, bytes, awaited, block });
    }

    fn remove(&mut self, key: (u128, u64)) -> Option<Arc<Block>> {
        let entry =
            self.entries.remove(self.entries.iter().rposition(|entry| entry.key == key)?)?;
        self.bytes -= entry.bytes;
        Some(entry.block)
    }
}
