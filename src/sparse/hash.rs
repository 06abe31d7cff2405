//! Hashes rows of ids into buckets, with several seeds.

use super::tensor::volume;
use super::{Array, Error, Index, Result, Tensor};

/// For each innermost row of `x` and each seed below `num_hash`, the XXH64 of the row's
/// little-endian bytes, modulo `mod_by`. So the same ids hash differently as `i32` and as `i64`.
///
/// A shape of `[..., width]` becomes `[..., num_hash, 1]`, and any sequence offsets are kept.
///
/// ```
/// # use graphmill::sparse::{Tensor, hash_rows};
/// let buckets = hash_rows(&Tensor::new([2, 1], [76i64, 16])?, 2, 2147483647)?;
/// assert_eq!(buckets.shape(), [2, 2, 1]);
/// assert_eq!(buckets.values(), &[1236595966, 1229495001, 417054110, 1249158401]);
/// # Ok::<(), graphmill::sparse::Error>(())
/// ```
pub fn hash_rows<I: Index>(x: &Tensor<I>, num_hash: usize, mod_by: u64) -> Result<Tensor<I>> {
    let Some((_, outer @ [_, ..])) = x.shape().split_last() else {
        return Err(Error::invalid("a tensor of rank 2 or more", format!("{:?}", x.shape())));
    };
    if mod_by == 0 {
        return Err(Error::invalid("a `mod_by` of at least 1", mod_by));
    }
    Error::check_fits("`mod_by`", mod_by.into(), I::KIND.max() as u128 + 1)?;
    let shape = [outer, &[num_hash, 1]].concat();
    let rows = volume(&shape)?.checked_div(num_hash).unwrap_or(0);
    let hashes = x.values().column.hash_rows(rows, num_hash, mod_by)?;
    let mut out = Tensor::new(shape, Array::of(hashes)?)?;
    out.sequence_offsets.clone_from(&x.sequence_offsets);
    Ok(out)
}
