//! A counter for each of many numbers, of which nearly all stay small.

/// Counts up to `u32::MAX` for each number.
///
/// Counting touches memory at random, so what it costs is the size of what it touches. Only each
/// count's low byte is touched every time, and the rest once in 256.
#[derive(Default)]
pub struct Counts {
    low: Vec<u8>,
    high: Vec<u32>,
}

impl Counts {
    /// The most memory that a number takes.
    pub const PEAK_BYTES: usize = 5;

    /// Counts each of `numbers`, all of which are below `limit`.
    pub fn add(&mut self, limit: usize, numbers: impl Iterator<Item = u32>) {
        self.low.resize(limit, 0);
        let low = &mut self.low[..];
        for number in numbers.map(|number| number as usize) {
            low[number] = low[number].wrapping_add(1);
            if low[number] == 0 {
                self.high.resize(self.high.len().max(number + 1), 0);
                self.high[number] += 1 << u8::BITS;
            }
        }
    }

    pub fn get(&self, number: u32) -> u32 {
        let low = self.low.get(number as usize).copied().unwrap_or(0);
        self.high.get(number as usize).unwrap_or(&0) + u32::from(low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_past_a_byte() {
        let mut counts = Counts::default();
        counts.add(2, std::iter::repeat_n(1, 256));
        counts.add(4, (0..1000).map(|n| n % 2 + 1));
        assert_eq!([0, 1, 2, 3, 9].map(|number| counts.get(number)), [0, 756, 500, 0, 0]);
    }
}
