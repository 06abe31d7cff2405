//! Device memory that notices its misuse.
//!
//! Allocations have exactly the size asked for, lie 4 GiB apart and never reuse an address, so an
//! overrun or a stale pointer cannot land in another one.

mod shadow;

use std::fmt;

use shadow::Shadow;
pub use shadow::{Accessor, Thread};

/// What fresh memory holds, so that a missed write does not look like a zero.
const POISON: u8 = 0xA5;

/// Why an access is not allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Violation {
    OutOfBounds,
    Misaligned,
    Uninitialised,
    Race { access: &'static str, by: Thread },
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Violation::OutOfBounds => write!(f, "out-of-bounds access"),
            Violation::Misaligned => write!(f, "misaligned access"),
            Violation::Uninitialised => write!(f, "read of uninitialised memory"),
            Violation::Race { access, by } => write!(f, "race with a {access} by {by}"),
        }
    }
}

/// One global allocation, or one block's shared memory.
pub struct Region {
    bytes: Vec<u8>,
    shadow: Shadow,
}

impl Region {
    pub fn new(len: usize) -> Self {
        Region { bytes: vec![POISON; len], shadow: Shadow::new(len) }
    }

    #[inline]
    pub fn load(&mut self, offset: usize, len: usize, by: &Accessor) -> Result<u64, Violation> {
        let bytes = self.bytes.get(offset..offset + len).ok_or(Violation::OutOfBounds)?;
        self.shadow.read(offset, len, by)?;
        Ok(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    /// Stores the low `len` bytes of `word`, and tells whether that changed anything.
    #[inline]
    pub fn store(
        &mut self,
        offset: usize,
        len: usize,
        word: u64,
        by: &Accessor,
    ) -> Result<bool, Violation> {
        let bytes = self.bytes.get_mut(offset..offset + len).ok_or(Violation::OutOfBounds)?;
        self.shadow.write(offset, len, by)?;
        let mut changed = false;
        for (byte, new) in bytes.iter_mut().zip(word.to_le_bytes()) {
            changed |= std::mem::replace(byte, new) != new;
        }
        Ok(changed)
    }
}

/// One device's global memory, and the clock that orders accesses to it.
pub struct Memory {
    /// The high half of the address of `regions[0]`.
    first: u64,
    regions: Vec<Option<Box<Region>>>,
    clock: u32,
}

impl Memory {
    pub fn new(device: usize) -> Self {
        Memory { first: (device as u64 + 1) << 24, regions: Vec::new(), clock: Shadow::HOST_TIME }
    }

    pub fn now(&self) -> u32 {
        self.clock
    }

    pub fn tick(&mut self) -> u32 {
        self.clock += 1;
        assert!(self.clock < 1 << 31, "the stand-in's logical clock has run out");
        self.clock
    }

    /// Returns the address of `len` fresh bytes, which must be fewer than 2^32.
    pub fn allocate(&mut self, len: usize) -> u64 {
        self.regions.push(Some(Box::new(Region::new(len))));
        (self.first + self.regions.len() as u64 - 1) << 32
    }

    /// Frees what [`Memory::allocate`] returned.
    pub fn free(&mut self, address: u64) {
        self.regions[((address >> 32) - self.first) as usize] = None;
    }

    /// The allocation that `address` points at or beyond, and the offset from its start.
    #[inline]
    pub fn locate(&mut self, address: u64) -> Result<(&mut Region, usize), Violation> {
        let region = self.regions.get_mut((address >> 32).wrapping_sub(self.first) as usize);
        let region = region.and_then(Option::as_deref_mut).ok_or(Violation::OutOfBounds)?;
        Ok((region, address as u32 as usize))
    }

    /// As [`Memory::locate`], for `len` bytes that must all be inside the allocation.
    pub fn span(&mut self, address: u64, len: usize) -> Result<(&mut Region, usize), Violation> {
        let (region, offset) = self.locate(address)?;
        (offset + len <= region.bytes.len())
            .then_some((region, offset))
            .ok_or(Violation::OutOfBounds)
    }

    /// The source of a copy.
    pub fn read(&mut self, address: u64, len: usize) -> Result<&[u8], Violation> {
        let (region, offset) = self.span(address, len)?;
        region.shadow.host_read(offset, len)?;
        Ok(&region.bytes[offset..][..len])
    }

    /// The destination of a copy.
    pub fn write(&mut self, address: u64, len: usize) -> Result<&mut [u8], Violation> {
        let (region, offset) = self.span(address, len)?;
        region.shadow.host_write(offset, len);
        Ok(&mut region.bytes[offset..][..len])
    }

    /// Zeroes every byte that a kernel has written after `time`.
    pub fn wipe_writes_after(&mut self, time: u32) {
        for region in self.regions.iter_mut().flatten() {
            for (offset, byte) in region.bytes.iter_mut().enumerate() {
                if region.shadow.written_since(offset, time + 1) {
                    *byte = 0;
                }
            }
        }
    }
}
