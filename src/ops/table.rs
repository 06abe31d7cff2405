//! The open-addressing hash table under both id tables.
//!
//! A graph's ids far outgrow the cache, so nearly every look-up misses it. Callers therefore hash
//! a chunk of ids first, and [`Table::find_all`] fetches the slots of later ids while it compares
//! the current one. Nothing that is stored depends on these hashes.

use bytemuck::Pod;

use crate::huge_pages;

/// How many ids are hashed at a time. Their hashes and keys stay in the first-level cache.
pub const CHUNK: usize = 512;

/// How many ids ahead a slot is fetched: enough to cover the latency of memory.
pub const LOOKAHEAD: usize = 24;

/// An entry of a [`Table`]. All zero bytes must mean vacant.
pub trait Slot: Pod {
    fn is_vacant(&self) -> bool;
    fn hash(&self) -> u64;
}

/// Linear probing, with at most 5/8 of the slots in use. A slot's place ascends with its hash, so
/// growing moves through memory in order.
#[derive(Default)]
pub struct Table<S> {
    slots: Vec<S>,
}

impl<S: Slot> Table<S> {
    /// The bytes that each entry takes in a table that is full.
    pub const BYTES_PER_ENTRY: usize = (size_of::<S>() * 8).div_ceil(5);

    /// A table that takes `entries` without growing.
    pub fn with_capacity(entries: usize) -> Self {
        Table { slots: vacant(Self::slots_for(entries)) }
    }

    fn slots_for(entries: usize) -> usize {
        (entries + CHUNK) * 8 / 5
    }

    /// The most memory that a table needs on its way to `entries`. Growing keeps the old slots.
    pub fn peak_bytes(entries: usize) -> usize {
        Self::slots_for(entries).next_power_of_two() * size_of::<S>() * 3 / 2
    }

    /// The most memory that this table needs on its way to `entries`.
    pub fn peak_bytes_at(&self, entries: usize) -> usize {
        let slots = size_of_val(&self.slots[..]);
        if Self::slots_for(entries) <= self.slots.len() {
            slots
        } else {
            let grown = Self::slots_for(entries).next_power_of_two() * size_of::<S>();
            grown + slots.max(grown / 2)
        }
    }

    /// Makes room for one more chunk in a table that holds `entries`.
    pub fn reserve_chunk(&mut self, entries: usize) {
        let wanted = Self::slots_for(entries);
        if wanted <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, vacant(wanted.next_power_of_two()));
        for slot in old.iter().filter(|slot| !slot.is_vacant()) {
            *self.find(slot.hash(), |_| false) = *slot;
        }
    }

    /// For each hash in turn, calls `visit` with its index and the slot that `matches` that index,
    /// or else the vacant slot where it belongs. Both calls share `state`.
    #[inline]
    pub fn find_all<T>(
        &mut self,
        hashes: &[u64],
        state: &mut T,
        matches: impl Fn(&T, usize, &S) -> bool,
        mut visit: impl FnMut(&mut T, usize, &mut S),
    ) {
        for &hash in hashes.iter().take(LOOKAHEAD) {
            self.prefetch(hash);
        }
        for (i, &hash) in hashes.iter().enumerate() {
            if let Some(&later) = hashes.get(i + LOOKAHEAD) {
                self.prefetch(later);
            }
            let slot = self.find(hash, |slot| matches(state, i, slot));
            visit(state, i, slot);
        }
    }

    /// The slots in use, in no particular order.
    pub fn entries(&self) -> impl Iterator<Item = &S> {
        self.slots.iter().filter(|slot| !slot.is_vacant())
    }

    #[inline]
    fn find(&mut self, hash: u64, matches: impl Fn(&S) -> bool) -> &mut S {
        let at = self.probe(hash, matches);
        &mut self.slots[at]
    }

    /// The slot that `matches`, or else a vacant one. The table must have had room reserved.
    #[inline]
    pub fn get(&self, hash: u64, matches: impl Fn(&S) -> bool) -> &S {
        &self.slots[self.probe(hash, matches)]
    }

    #[inline]
    fn probe(&self, hash: u64, matches: impl Fn(&S) -> bool) -> usize {
        let mut at = self.home(hash);
        while !(matches(&self.slots[at]) || self.slots[at].is_vacant()) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// Fetches the home slot and the next, which between them hold nearly every entry.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        let slot = self.slots.as_ptr().wrapping_add(self.home(hash));
        prefetch(slot.cast());
        prefetch(slot.wrapping_add(2).cast::<u8>().wrapping_sub(1));
    }
}

/// Zeroes the slots itself: an allocator would touch aligned ones before the advice is given.
fn vacant<S: Slot>(len: usize) -> Vec<S> {
    let mut slots: Vec<S> = Vec::with_capacity(len);
    huge_pages::advise(slots.as_mut_ptr().cast(), len * size_of::<S>());
    slots.resize(len, S::zeroed());
    slots
}

/// Multiplies, and folds the high half of the product into the low, so that every bit counts.
#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

/// Starts to load the memory at `address`, which may be anything, into the cache.
#[inline]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch is a hint that cannot fault, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: a prefetch is a hint that cannot fault.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}
