//! Finds the stable order of things that have 64-bit keys, without moving them.

use super::words::Word;
use super::{Vectors, bit_width};

/// Keys are sorted by so many bits first, which tell nearly all apart, and any ties by the rest.
const LEADING_BITS: u32 = 32;

/// The indices of some things in order. Each rides in a word, below as much of its key as fits.
#[derive(Default)]
pub struct KeyOrder {
    words: Vec<u64>,
    scratch: Vec<u64>,
    index_bits: u32,
}

impl KeyOrder {
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// The index of the thing at this place.
    #[inline]
    pub fn get(&self, place: usize) -> Option<usize> {
        self.words.get(place).map(|word| (word & ((1 << self.index_bits) - 1)) as usize)
    }

    /// Leaves `len` things as they are.
    pub fn keep(&mut self, len: usize) {
        self.index_bits = bit_width(len as u64);
        self.words.clear();
        self.words.extend(0..len as u64);
    }

    /// Orders `len` things, fewer than 2^32, by the `key` of each index.
    pub fn sort(&mut self, len: usize, key: impl Fn(usize) -> u64) {
        self.keep(len);
        let index_bits = self.index_bits;
        let index = |word: u64| word & ((1 << index_bits) - 1);
        let (least, most) = (0..len)
            .map(&key)
            .fold((u64::MAX, 0), |(least, most), key| (least.min(key), most.max(key)));
        if most.saturating_sub(least) < 2 * len as u64 {
            return self.sort_by_counts((most - least) as usize + 1, |index| {
                (key(index) - least) as usize
            });
        }
        let offset = |word: u64| key(index(word) as usize) - least;
        let bits = bit_width(most.saturating_sub(least));
        let dropped = bits.saturating_sub(LEADING_BITS);
        self.words.iter_mut().for_each(|word| *word |= offset(*word) >> dropped << index_bits);
        let sorted_bits = index_bits..index_bits + bits - dropped;
        Word::sort(Vectors::widest(), &mut self.words, &mut self.scratch, sorted_bits);
        if dropped == 0 {
            return;
        }
        for ties in self.words.chunk_by_mut(|a, b| a >> index_bits == b >> index_bits) {
            if ties.len() > 1 {
                let rest = |word| offset(word) & ((1 << dropped) - 1);
                ties.iter_mut().for_each(|word| *word = rest(*word) << index_bits | index(*word));
                ties.sort_unstable();
            }
        }
    }

    /// The same for keys below a `bound` that is near their number.
    fn sort_by_counts(&mut self, bound: usize, key: impl Fn(usize) -> usize) {
        self.scratch.clear();
        self.scratch.resize(bound.div_ceil(2), 0);
        let places: &mut [u32] = bytemuck::cast_slice_mut(&mut self.scratch);
        (0..self.words.len()).for_each(|index| places[key(index)] += 1);
        places.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        for index in 0..self.words.len() {
            let place = &mut places[key(index)];
            self.words[*place as usize] = index as u64;
            *place += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::mix;

    #[test]
    fn equals_a_stable_sort_whichever_bits_differ() {
        let mut order = KeyOrder::default();
        for mask in [0, 7, u32::MAX.into(), 1 << 63 | 5, 3 << 31, u64::MAX] {
            for len in [0, 1, 2, 256, 3000] {
                let key = |index: usize| !(mix(index as u64 % 2000, 1) & mask);
                let mut expected = Vec::from_iter(0..len);
                expected.sort_by_key(|&index| key(index));
                order.sort(len, key);
                let sorted = Vec::from_iter((0..).map_while(|place| order.get(place)));
                assert_eq!(sorted, expected, "{mask:x}");
            }
        }
    }
}
