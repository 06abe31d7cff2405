//! How wide numbers are.

/// How many bits it takes to write `value`.
pub fn bit_width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// How many bits it takes to tell `count` things apart.
pub fn bits_for(count: u64) -> u32 {
    bit_width(count.saturating_sub(1))
}
