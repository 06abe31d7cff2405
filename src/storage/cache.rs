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

/// Blocks start at multiples of this. One that is fetched ahead may be several times as long.
pub const BLOCK_BYTES: u64 = 512 << 10;
/// An object's first and last blocks are short, since planning reads only those.
const END_BYTES: u64 = 64 << 10;
/// How far a reader is fetched ahead of, if there is room.
const AHEAD_BYTES: u64 = 16 << 20;
pub const LEAST_CACHE_BYTES: usize = 12 << 20;
pub const MOST_CACHE_BYTES: usize = 128 << 20;

static CAPACITY: AtomicU64 = AtomicU64::new(LEAST_CACHE_BYTES as u64);
static LONGEST_BLOCK: AtomicU64 = AtomicU64::new(BLOCK_BYTES);
static CACHE: PerProcess<Mutex<Cache>> = PerProcess::new();

/// Gives it so many `bytes`, for so many `readers` at a time.
pub fn set_cache_bytes(bytes: usize, readers: usize) {
    CAPACITY.store(bytes as u64, Relaxed);
    let share = bytes as u64 / 16 / readers.max(2) as u64;
    LONGEST_BLOCK.store(share.max(BLOCK_BYTES), Relaxed);
}

/// One version of an object.
pub struct Pinned {
    pub object: Arc<dyn Object>,
    pub version: Version,
    pub identity: u128,
}

/// A range of an object, filled by the first thread that wants it, while any others wait.
struct Block {
    object: u128,
    range: Range<u64>,
    bytes: OnceLock<Result<Bytes, (ErrorKind, String)>>,
}

#[derive(Default)]
struct Cache {
    /// Each with the time until which it is kept for a reader that is yet to come. The one that was
    /// last used comes last.
    blocks: VecDeque<(Arc<Block>, u64)>,
    bytes: u64,
    /// All the bytes that it has ever taken in.
    clock: u64,
}

impl Pinned {
    /// The shortest block that holds a `range`, or its start if that is in an end of the object.
    fn block_of(&self, range: Range<u64>) -> Arc<Block> {
        let (size, offset) = (self.version.size, range.start);
        let (start, end) = (offset - offset % BLOCK_BYTES, range.end.next_multiple_of(BLOCK_BYTES));
        let range = match size.checked_sub(END_BYTES).filter(|&last| last > END_BYTES) {
            None => 0..size,
            Some(_) if offset < END_BYTES => 0..END_BYTES,
            Some(last) if offset >= last => last..size,
            Some(last) => start.max(END_BYTES)..last.min(end),
        };
        Arc::new(Block { object: self.identity, range, bytes: OnceLock::new() })
    }

    /// The block that holds `offset`, and where it starts. Those up to `ahead` are fetched meanwhile.
    /// It is kept if it holds the offset that the reader `returns_at`.
    pub fn read(
        self: &Arc<Self>,
        offset: u64,
        ahead: u64,
        returns_at: Option<u64>,
    ) -> io::Result<(u64, Bytes)> {
        let mut cache = locked(CACHE.get());
        let block = cache.remove(self.identity, offset);
        let block = block.unwrap_or_else(|| self.block_of(offset..offset + 1));
        cache.insert(&block, returns_at.is_some_and(|at| at < block.range.end));
        drop(cache);
        self.fetch_ahead(block.range.end..ahead, 2);
        let filled = self.fill(&block, || block.buffer());
        if filled.is_err() {
            locked(CACHE.get()).remove(self.identity, offset);
        }
        Ok((block.range.start, filled?))
    }

    /// Begins to fetch a `range` that nobody reads yet. It leaves room for those who do read.
    pub fn foresee(self: &Arc<Self>, range: Range<u64>) {
        self.fetch_ahead(range, 1);
    }

    /// Begins to fetch the start of a `range`, until so many `thirds` of the cache wait for readers.
    fn fetch_ahead(self: &Arc<Self>, range: Range<u64>, thirds: u64) {
        let (capacity, longest) = (CAPACITY.load(Relaxed), LONGEST_BLOCK.load(Relaxed));
        let mut cache = locked(CACHE.get());
        let end = range.end.min(self.version.size);
        let mut next = range.start;
        while next < end.min(range.start + AHEAD_BYTES.min(capacity / 3)) {
            if let Some(at) = cache.find(self.identity, next) {
                next = cache.blocks[at].0.range.end;
                continue;
            } else if cache.awaited_bytes() >= capacity / 3 * thirds {
                return;
            }
            let stop = (next + longest) / BLOCK_BYTES * BLOCK_BYTES;
            let block =
                self.block_of(next..end.min(stop).min(cache.start_after(self.identity, next)));
            cache.insert(&block, true);
            next = block.range.end;
            // Made here, since the allocator would keep what each of many threads had freed.
            let (pinned, buffer) = (Arc::clone(self), block.buffer());
            // If no thread can be had, the block's reader fetches it.
            let _ = std::thread::Builder::new().spawn(move || drop(pinned.fill(&block, || buffer)));
        }
    }

    fn fill(&self, block: &Block, buffer: impl FnOnce() -> Vec<u8>) -> io::Result<Bytes> {
        let len = block.range.end - block.range.start;
        let fetch = || match self.object.get_range(block.range.clone(), buffer()) {
            Ok((bytes, version))
                if version.identity() == self.version.identity() && bytes.len() as u64 == len =>
            {
                Ok(bytes)
            }
            Ok(_) => Err((ErrorKind::Other, "it has changed since it was opened".into())),
            Err(error) => Err((error.kind(), error.to_string())),
        };
        block.bytes.get_or_init(fetch).clone().map_err(|(kind, cause)| refusal(kind, cause))
    }
}

impl Block {
    fn buffer(&self) -> Vec<u8> {
        Vec::with_capacity((self.range.end - self.range.start) as usize)
    }

    fn charge(&self) -> u64 {
        (self.range.end - self.range.start).max(END_BYTES)
    }
}

impl Cache {
    fn find(&self, object: u128, offset: u64) -> Option<usize> {
        self.blocks.iter().rposition(|(it, _)| it.object == object && it.range.contains(&offset))
    }

    /// Where the first block after an `offset` starts.
    fn start_after(&self, object: u128, offset: u64) -> u64 {
        let own = self.blocks.iter().filter(|(block, _)| block.object == object);
        own.map(|(it, _)| it.range.start).filter(|&start| start > offset).min().unwrap_or(u64::MAX)
    }

    fn awaited_bytes(&self) -> u64 {
        self.blocks.iter().filter(|(_, until)| *until > self.clock).map(|(it, _)| it.charge()).sum()
    }

    fn insert(&mut self, block: &Arc<Block>, is_awaited: bool) {
        let capacity = CAPACITY.load(Relaxed);
        while self.bytes + block.charge() > capacity && !self.blocks.is_empty() {
            let idle = self.blocks.iter().position(|(_, until)| *until <= self.clock);
            self.bytes -= self.blocks.remove(idle.unwrap_or(0)).map_or(0, |(it, _)| it.charge());
        }
        self.bytes += block.charge();
        self.clock += if block.bytes.get().is_none() { block.charge() } else { 0 };
        let until = if is_awaited { self.clock + 4 * capacity } else { 0 };
        self.blocks.push_back((Arc::clone(block), until));
    }

    fn remove(&mut self, object: u128, offset: u64) -> Option<Arc<Block>> {
        let (block, _) = self.blocks.remove(self.find(object, offset)?)?;
        self.bytes -= block.charge();
        Some(block)
    }
}
