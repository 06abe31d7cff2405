//! A stable radix sort over only the bits in use.
//!
//! Items that fit the cache are sorted from the least significant digit up. More than that are
//! first split by their most significant digit, so that each piece does.

/// The widest digit. Its 2,048 counters and write positions fit the first-level cache.
const DIGIT_BITS: u32 = 11;

/// The most bytes of items that are sorted in one piece, with as many again for scratch.
const CACHE_BYTES: usize = 384 << 10;

/// Below this, clearing the counters costs more than comparing.
const FEW: usize = 192;

/// Sorts `items` stably by the low `bits` of `key`. The bits above must be the same for all.
pub fn sort<T: Copy + Default>(
    items: &mut [T],
    scratch: &mut Vec<T>,
    bits: u32,
    key: impl Fn(T) -> u64 + Copy,
) {
    if scratch.len() < items.len() {
        scratch.resize(items.len(), T::default());
    }
    sort_piece(items, &mut scratch[..items.len()], bits, key);
}

fn sort_piece<T: Copy>(
    items: &mut [T],
    scratch: &mut [T],
    bits: u32,
    key: impl Fn(T) -> u64 + Copy,
) {
    if items.len() < FEW {
        items.sort_by_key(|&item| key(item));
    } else if size_of_val(items) > CACHE_BYTES && bits > DIGIT_BITS {
        let pieces = size_of_val(items).div_ceil(CACHE_BYTES / 4);
        let width = (pieces.ilog2() + 1).min(DIGIT_BITS);
        let ends = distribute(items, scratch, bits - width, width, key);
        let mut start = 0;
        for &end in &ends[..1 << width] {
            let piece = start..end as usize;
            sort_piece(&mut scratch[piece.clone()], &mut items[piece.clone()], bits - width, key);
            items[piece.clone()].copy_from_slice(&scratch[piece]);
            start = end as usize;
        }
    } else if bits > 0 {
        let passes = bits.div_ceil(DIGIT_BITS);
        let width = bits.div_ceil(passes);
        let (mut from, mut to) = (items, scratch);
        for pass in 0..passes {
            distribute(from, to, pass * width, width, key);
            (from, to) = (to, from);
        }
        if passes % 2 == 1 {
            to.copy_from_slice(from);
        }
    }
}

/// One counting-sort pass on the `width` bits from `shift` up. Returns where each digit ends.
#[inline]
fn distribute<T: Copy>(
    from: &[T],
    to: &mut [T],
    shift: u32,
    width: u32,
    key: impl Fn(T) -> u64,
) -> [u32; 1 << DIGIT_BITS] {
    let mask = ((1 << width) - 1) & ((1 << DIGIT_BITS) - 1);
    let digit = |item| (key(item) >> shift) as usize & mask;
    let mut positions = [0u32; 1 << DIGIT_BITS];
    for &item in from {
        positions[digit(item)] += 1;
    }
    exclusive_scan(&mut positions[..=mask]);
    for &item in from {
        let position = &mut positions[digit(item)];
        to[*position as usize] = item;
        *position += 1;
    }
    positions
}

/// Replaces each count by the sum of those before it.
pub fn exclusive_scan(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        total += std::mem::replace(count, total);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::table::mix;

    #[test]
    fn equals_a_stable_comparison_sort() {
        for len in [0, 1, FEW - 1, FEW, 5_000, 100_000] {
            for bits in [0, 1, 11, 12, 23, 40, 64] {
                // Cubing skews the keys, so some pieces are split again and others are empty.
                let key = |n| ((mix(n, 1) >> 43).pow(3) << 1).checked_shr(64 - bits).unwrap_or(0);
                let mut items: Vec<_> = (0..len as u64).map(|n| (key(n), n)).collect();
                let mut expected = items.clone();
                expected.sort_by_key(|item| item.0);
                sort(&mut items, &mut Vec::new(), bits, |item| item.0);
                assert!(items == expected, "{len} items of {bits} bits");
            }
        }
    }
}
