//! The types of the values in stored arrays.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The type of an array's values. NumPy, PyTorch and DGL all have each of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are Rust's own")]
pub enum Dtype {
    U8,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Dtype {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Dtype::U8 | Dtype::I8 => 1,
            Dtype::I16 | Dtype::F16 => 2,
            Dtype::I32 | Dtype::F32 => 4,
            Dtype::I64 | Dtype::F64 => 8,
        }
    }

    /// The value that `bytes` start with, as the bits of an `i64` or of an `f64`.
    #[inline(always)]
    pub(crate) fn word(self, bytes: &[u8]) -> u64 {
        fn first<T: bytemuck::Pod>(bytes: &[u8]) -> T {
            bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
        }
        match self {
            Dtype::U8 => first::<u8>(bytes).into(),
            Dtype::I8 => i64::from(first::<i8>(bytes)).cast_unsigned(),
            Dtype::I16 => i64::from(first::<i16>(bytes)).cast_unsigned(),
            Dtype::I32 => i64::from(first::<i32>(bytes)).cast_unsigned(),
            Dtype::F16 => half::f16::from_bits(first(bytes)).to_f64().to_bits(),
            Dtype::F32 => f64::from(first::<f32>(bytes)).to_bits(),
            Dtype::I64 | Dtype::F64 => first(bytes),
        }
    }

    /// The number that such a word stands for.
    #[inline(always)]
    pub(crate) fn real_of(self, word: u64) -> f64 {
        if self.is_float() { f64::from_bits(word) } else { word.cast_signed() as f64 }
    }

    /// The number that `bytes` start with.
    #[inline(always)]
    pub(crate) fn real(self, bytes: &[u8]) -> f64 {
        self.real_of(self.word(bytes))
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Dtype::F16 | Dtype::F32 | Dtype::F64)
    }

    /// The type of float that features of these types are computed with.
    pub(crate) fn real_for(dtypes: impl IntoIterator<Item = Dtype>) -> Dtype {
        if dtypes.into_iter().any(|dtype| dtype == Dtype::F64) { Dtype::F64 } else { Dtype::F32 }
    }

    /// The narrowest type for integers of so many bytes. No type holds all of `u64`.
    pub(crate) fn for_integers(bytes: usize, signed: bool) -> Dtype {
        match (bytes, signed) {
            (1, false) => Dtype::U8,
            (1, true) => Dtype::I8,
            (2, true) => Dtype::I16,
            (2, false) | (4, true) => Dtype::I32,
            _ => Dtype::I64,
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A number type that stored arrays hold. That of [`Dtype::F16`] is the `half` crate's.
pub trait Scalar: bytemuck::Pod {
    /// What a manifest calls it.
    const DTYPE: Dtype;
}

macro_rules! scalars {
    ($($scalar:ty => $dtype:ident),*) => {
        $(impl Scalar for $scalar {
            const DTYPE: Dtype = Dtype::$dtype;
        })*
    };
}

scalars!(u8 => U8, i8 => I8, i16 => I16, i32 => I32, i64 => I64, half::f16 => F16, f32 => F32, f64 => F64);
