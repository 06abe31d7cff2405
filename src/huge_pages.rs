//! Asks for huge pages: for the program's allocator, and for the library, which has none.

/// Hash tables and other blocks of this size get huge pages. They are read at random, which with
/// small pages misses the TLB, and page faults are dear on virtual machines.
const HUGE_BYTES: usize = 4 << 20;

/// Has a `block` that was just allocated use huge pages, if it is large. Returns it.
#[inline]
pub fn advise(block: *mut u8, size: usize) -> *mut u8 {
    if size >= HUGE_BYTES && !block.is_null() {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is the block's pages, and this advice is only a hint.
        unsafe {
            let lead = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(lead).cast(), lead + size, libc::MADV_HUGEPAGE);
        }
    }
    block
}
