//! Reads a table at many places.

/// Sets `out` to the items of `table` at `places`, which must all lie within it.
#[inline(always)]
pub fn gather<T: Copy + Default>(table: &[T], places: &[u32], out: &mut Vec<T>) {
    out.resize(places.len(), T::default());
    gather_with(table, places, out, |place| place as usize, |item, _| item);
}

/// Sets each of `out` to the `value` of its key, and of the table's item at that key's `place`.
///
/// The places are clamped and not checked, since a loop that cannot panic compiles to vector
/// gathers, and keeps many loads under way without any prefetching.
#[inline(always)]
pub fn gather_with<T: Copy, K: Copy, U>(
    table: &[T],
    keys: &[K],
    out: &mut [U],
    place: impl Fn(K) -> usize,
    value: impl Fn(T, K) -> U,
) {
    debug_assert!(keys.iter().all(|&key| place(key) < table.len()));
    let Some(last) = table.len().checked_sub(1) else { return };
    for (out, &key) in out.iter_mut().zip(keys) {
        *out = value(table[place(key).min(last)], key);
    }
}

/// Copies one row to another as long. One of up to 32 bytes takes two moves, and no call.
#[inline(always)]
pub fn copy_short(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..][..N]);
    }
    match from.len() {
        4..8 => ends::<4>(to, from),
        8..16 => ends::<8>(to, from),
        16..=32 => ends::<16>(to, from),
        _ => to.copy_from_slice(from),
    }
}
