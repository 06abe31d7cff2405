//! Consecutive ranges, told by where each starts.

/// Where each of consecutive ranges of these sizes starts, and where the last ends.
pub fn starts(sizes: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut starts = vec![0];
    for size in sizes {
        starts.push(starts[starts.len() - 1] + size);
    }
    starts
}

/// Which of the ranges with these [`starts`] holds `position`.
#[inline]
pub fn owner(starts: &[u64], position: u64) -> usize {
    starts.partition_point(|&start| start <= position) - 1
}

/// `value * numerator / denominator`, rounded down.
pub fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(value) * u128::from(numerator) / u128::from(denominator)) as u64
}
