//! The hash that places nodes. Outputs depend on it, so it never changes.

/// XXH64, with seed 0, of a text id's UTF-8 or an integer id's 8 little-endian bytes.
#[inline]
pub fn hash_id(bytes: &[u8]) -> u64 {
    hash_seeded(bytes, 0)
}

/// XXH64, from a crate that lets it be inlined: the samplers hash every candidate.
#[inline]
pub fn hash_seeded(bytes: &[u8], seed: u64) -> u64 {
    twox_hash::XxHash64::oneshot(seed, bytes)
}
