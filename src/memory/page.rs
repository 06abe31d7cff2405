//! Fixed-size pages, and the pool that recycles them.
//!
//! A page is the unit of buffering, spilling and exchange. Pages are cut from large mappings and
//! never go back to the system during a job: a stage reuses the pages that it has just consumed,
//! which saves their page faults and leaves the allocator nothing to fragment.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::ops::{copy_short, prefetch};
use crate::{Error, Result};

/// Small enough to keep thousands open, one for each bucket, and to hold the longest id.
pub const PAGE_BYTES: usize = 32 << 10;

/// A page starts with the length of its contents, padded to a cache line.
const HEADER_BYTES: usize = 64;

/// How far beyond a row its page is fetched into the cache. Too many are open for the processor to tell.
const AHEAD_BYTES: usize = 64;

const SLAB_BYTES: usize = 32 << 20;

/// All the pages of a process.
pub struct Pool {
    stock: Mutex<Stock>,
    in_use: AtomicUsize,
    most_in_use: AtomicUsize,
    resident_pages: usize,
}

#[derive(Default)]
struct Stock {
    slabs: Vec<MmapMut>,
    free: Vec<Frame>,
}

/// The sole right to `PAGE_BYTES` of a slab.
struct Frame(NonNull<[u8; PAGE_BYTES]>);

// SAFETY: a frame is like a `Box`: nothing else points to its bytes.
unsafe impl Send for Frame {}
// SAFETY: as above, and a shared frame gives only shared access.
unsafe impl Sync for Frame {}

impl Pool {
    /// A pool that has room while at most `resident_pages` are in use.
    pub fn new(resident_pages: usize) -> Arc<Pool> {
        Arc::new(Pool {
            stock: Mutex::default(),
            in_use: AtomicUsize::new(0),
            most_in_use: AtomicUsize::new(0),
            resident_pages,
        })
    }

    /// Whether a full page may stay in memory.
    pub fn has_room(&self) -> bool {
        self.in_use.load(Relaxed) <= self.resident_pages
    }

    /// An empty page, room or no room: the budget sets aside those being filled, read or sent.
    pub fn page(self: &Arc<Self>) -> Result<Page> {
        let mut stock = self.stock();
        if stock.free.is_empty() {
            let mut slab = MmapMut::map_anon(SLAB_BYTES).map_err(Error::OutOfMemory)?;
            // Only a hint, and without it the pages work as well, with more faults.
            #[cfg(target_os = "linux")]
            let _ = slab.advise(memmap2::Advice::HugePage);
            let frames = slab.as_chunks_mut().0.iter_mut().rev();
            stock.free.extend(frames.map(|frame| Frame(NonNull::from(frame))));
            stock.slabs.push(slab);
        }
        let frame = stock.free.pop().expect("a slab holds pages");
        drop(stock);
        self.most_in_use.fetch_max(self.in_use.fetch_add(1, Relaxed) + 1, Relaxed);
        Ok(Page { frame, len: 0, pool: Arc::clone(self) })
    }

    /// The most that its pages have taken at once.
    pub fn peak_bytes(&self) -> u64 {
        (self.most_in_use.load(Relaxed) * PAGE_BYTES) as u64
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Up to [`Page::CAPACITY`] bytes, aligned for any number type. Returns to its pool when dropped.
pub struct Page {
    frame: Frame,
    len: usize,
    pool: Arc<Pool>,
}

impl Page {
    /// A multiple of 64, so values of 4, 8 or 16 bytes never straddle two pages.
    pub const CAPACITY: usize = PAGE_BYTES - HEADER_BYTES;

    /// The contents.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the frame is ours alone, and `self.pool` keeps its slab mapped.
        let frame = unsafe { self.frame.0.as_ref() };
        &frame[HEADER_BYTES..][..self.len]
    }

    /// Appends `bytes`, which must fit.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) {
        self.grow(bytes.len()).copy_from_slice(bytes);
    }

    /// Adds so many `bytes`, which must fit, for the caller to fill.
    #[inline]
    fn grow(&mut self, bytes: usize) -> &mut [u8] {
        let end = HEADER_BYTES + self.len;
        self.len += bytes;
        &mut self.frame()[end..][..bytes]
    }

    /// The page as it is stored in a file.
    pub(super) fn image(&mut self) -> &[u8; PAGE_BYTES] {
        let header = (self.len as u32).to_le_bytes();
        self.frame()[..header.len()].copy_from_slice(&header);
        self.frame()
    }

    /// Replaces the page by the image that `read` supplies.
    pub(super) fn load_image(
        &mut self,
        read: impl FnOnce(&mut [u8]) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        read(self.frame())?;
        self.len = bytemuck::pod_read_unaligned::<u32>(&self.frame()[..4]) as usize;
        Ok(())
    }

    #[inline]
    fn room(&self) -> usize {
        Self::CAPACITY - self.len
    }

    #[inline]
    fn frame(&mut self) -> &mut [u8; PAGE_BYTES] {
        // SAFETY: the frame is ours alone, and `self.pool` keeps its slab mapped.
        unsafe { self.frame.0.as_mut() }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.pool.stock().free.push(Frame(self.frame.0));
        self.pool.in_use.fetch_sub(1, Relaxed);
    }
}

/// Fills one page after another, and hands each to `emit` when the next is needed.
#[derive(Default)]
pub struct Filler {
    open: Option<Page>,
}

impl Filler {
    /// Appends to a column. No value lies across two pages.
    #[inline]
    pub fn extend<T: Pod>(
        &mut self,
        pool: &Arc<Pool>,
        mut values: &[T],
        mut emit: impl FnMut(Page) -> Result<()>,
    ) -> Result<()> {
        while !values.is_empty() {
            let page = self.with_room(pool, size_of::<T>(), &mut emit)?;
            let (now, later) = values.split_at(values.len().min(page.room() / size_of::<T>()));
            page.append(bytemuck::cast_slice(now));
            values = later;
        }
        Ok(())
    }

    /// Does that with a row of words. A short one is copied without a call.
    #[inline]
    pub fn push_row(
        &mut self,
        pool: &Arc<Pool>,
        row: &[u64],
        emit: impl FnMut(Page) -> Result<()>,
    ) -> Result<()> {
        match (self.open.as_mut().filter(|page| page.room() >= size_of_val(row)), row) {
            (Some(page), &[a, b]) => page.append(bytemuck::bytes_of(&[a, b])),
            (Some(page), &[a, b, c]) => page.append(bytemuck::bytes_of(&[a, b, c])),
            (Some(page), &[a, b, c, d]) => page.append(bytemuck::bytes_of(&[a, b, c, d])),
            _ => return self.extend(pool, row, emit),
        }
        Ok(())
    }

    /// Appends the row of a `key` and some `bytes`. It is put together in the page: a copy of a row
    /// just made would wait for every earlier store to reach the cache.
    #[inline(always)]
    pub fn push_keyed(
        &mut self,
        pool: &Arc<Pool>,
        key: u64,
        bytes: &[u8],
        mut emit: impl FnMut(Page) -> Result<()>,
    ) -> Result<()> {
        let len = 8 + bytes.len().next_multiple_of(8);
        let Some(page) = self.open.as_mut().filter(|page| page.room() >= len) else {
            let (words, rest) = bytes.as_chunks::<8>();
            self.push(pool, key, &mut emit)?;
            self.extend(pool, words, &mut emit)?;
            let last: [u8; 8] = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
            return if rest.is_empty() { Ok(()) } else { self.push(pool, last, emit) };
        };
        let row = page.grow(len);
        prefetch(row.as_ptr().wrapping_add(len + AHEAD_BYTES));
        row[len - 8..].fill(0);
        row[..8].copy_from_slice(&key.to_ne_bytes());
        copy_short(&mut row[8..][..bytes.len()], bytes);
        Ok(())
    }

    /// Appends one value to a column, faster than [`Filler::extend`] does.
    #[inline]
    pub fn push<T: Pod>(
        &mut self,
        pool: &Arc<Pool>,
        value: T,
        emit: impl FnOnce(Page) -> Result<()>,
    ) -> Result<()> {
        self.with_room(pool, size_of::<T>(), emit)?.append(bytemuck::bytes_of(&value));
        Ok(())
    }

    /// The open page, after making sure that it has room for `bytes` more.
    #[inline]
    pub(super) fn with_room(
        &mut self,
        pool: &Arc<Pool>,
        bytes: usize,
        emit: impl FnOnce(Page) -> Result<()>,
    ) -> Result<&mut Page> {
        if self.open.as_ref().is_none_or(|page| page.room() < bytes) {
            self.turn(pool, emit)?;
        }
        Ok(self.open.as_mut().expect("a page was just opened"))
    }

    #[cold]
    fn turn(&mut self, pool: &Arc<Pool>, emit: impl FnOnce(Page) -> Result<()>) -> Result<()> {
        self.finish().map_or(Ok(()), emit)?;
        pool.page().map(|page| self.open = Some(page))
    }

    /// The last, partly filled page, if there is one.
    pub fn finish(&mut self) -> Option<Page> {
        self.open.take()
    }
}
