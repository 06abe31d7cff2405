//! What each arithmetic instruction computes.
//!
//! An opcode and its types select a function once, at load time. It computes all 32 lanes, active
//! or not, so nothing here may panic on any input.

use super::types::Scalar;
use super::{Alu, Type};

/// Makes an [`Alu`] of a closure over one lane's typed inputs.
macro_rules! lanewise {
    (|$($input:ident: $ty:ty),+| $result:expr) => {
        (|inputs, output| {
            let [$($input),+, ..] = inputs;
            for (lane, output) in output.iter_mut().enumerate() {
                $(let $input = <$ty>::from_word($input[lane]);)+
                *output = Scalar::to_word($result);
            }
        }) as Alu
    };
}

/// Evaluates `body` with `T` naming the Rust type for `ty`, or returns `None`.
macro_rules! with_type {
    ($ty:expr, $T:ident in integers, $body:expr) => {
        with_type!($ty, $T, $body, Unsigned(8) u8, Unsigned(16) u16, Unsigned(32) u32,
            Unsigned(64) u64, Signed(8) i8, Signed(16) i16, Signed(32) i32, Signed(64) i64)
    };
    ($ty:expr, $T:ident in floats, $body:expr) => {
        with_type!($ty, $T, $body, Float(32) f32, Float(64) f64)
    };
    ($ty:expr, $T:ident, $body:expr, $($kind:ident($bits:literal) $rust:ty),+) => {
        match $ty {
            $(Type::$kind($bits) => {
                type $T = $rust;
                $body
            })+
            _ => return None,
        }
    };
}

/// `mov.b64 to, {low, high}`
pub const PACK: Alu = lanewise!(|low: u32, high: u32| u64::from(high) << 32 | u64::from(low));

/// The function for an opcode, given as its words and then its types.
pub fn find(words: &[&str], types: &[Type]) -> Option<Alu> {
    Some(match (words, types) {
        // Global addresses are generic ones here.
        (["mov"] | ["cvta", "to", "global"], [_]) => lanewise!(|a: u64| a),
        (["selp"], [_]) => lanewise!(|a: u64, b: u64, c: bool| if c { a } else { b }),
        (["and"], [_]) => lanewise!(|a: u64, b: u64| a & b),
        (["or"], [_]) => lanewise!(|a: u64, b: u64| a | b),
        (["xor"], [_]) => lanewise!(|a: u64, b: u64| a ^ b),
        (["not"], [_]) => lanewise!(|a: u64| !a),
        (["cvt"], [Type::Float(64), Type::Float(32)]) => lanewise!(|a: f32| f64::from(a)),
        (["cvt", "rn"], [Type::Float(32), Type::Float(64)]) => lanewise!(|a: f64| a as f32),
        (["cvt", "rn"], [Type::Float(32), Type::Unsigned(32)]) => lanewise!(|a: u32| a as f32),
        (["cvt", "rn"], [Type::Float(64), Type::Signed(64)]) => lanewise!(|a: i64| a as f64),
        (["cvt", "rzi"], [Type::Signed(64), Type::Float(64)]) => lanewise!(|a: f64| a as i64),
        (["cvt"], &[to, from]) => with_type!(from, From in integers, {
            with_type!(to, To in integers, lanewise!(|a: From| To::from_word(a.to_word())))
        }),
        (&["setp", test], &[ty @ Type::Float(_)]) => {
            with_type!(ty, T in floats, compare::<T>(test)?)
        }
        (&["setp", test], &[ty]) => with_type!(ty, T in integers, compare::<T>(test)?),
        (_, &[ty @ Type::Float(_)]) => float(words, ty)?,
        (_, &[ty]) => of_one_type(words, ty).or_else(|| integer(words, ty))?,
        _ => return None,
    })
}

/// The ordered comparisons are false for a NaN, and those that end in `u` true.
fn compare<T: Scalar + PartialOrd>(test: &str) -> Option<Alu> {
    Some(match test {
        "eq" => lanewise!(|a: T, b: T| a == b),
        "ne" => lanewise!(|a: T, b: T| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
        "lt" => lanewise!(|a: T, b: T| a < b),
        "le" => lanewise!(|a: T, b: T| a <= b),
        "gt" => lanewise!(|a: T, b: T| a > b),
        "ge" => lanewise!(|a: T, b: T| a >= b),
        "leu" => lanewise!(|a: T, b: T| a.partial_cmp(&b).is_none_or(|order| order.is_le())),
        "gtu" => lanewise!(|a: T, b: T| a.partial_cmp(&b).is_none_or(|order| order.is_gt())),
        "num" => lanewise!(|a: T, b: T| a.partial_cmp(&b).is_some()),
        _ => return None,
    })
}

fn integer(words: &[&str], ty: Type) -> Option<Alu> {
    Some(with_type!(ty, T in integers, match words {
        ["add"] => lanewise!(|a: T, b: T| a.wrapping_add(b)),
        ["sub"] => lanewise!(|a: T, b: T| a.wrapping_sub(b)),
        ["neg"] => lanewise!(|a: T| a.wrapping_neg()),
        ["mul", "lo"] => lanewise!(|a: T, b: T| a.wrapping_mul(b)),
        ["mul", "hi"] => {
            lanewise!(|a: T, b: T| (i128::from(a).wrapping_mul(b.into()) >> T::BITS) as u64)
        }
        ["mul", "wide"] => lanewise!(|a: T, b: T| a.to_word().wrapping_mul(b.to_word())),
        ["mad", "lo"] => lanewise!(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)),
        // PTX leaves the result of dividing by zero unspecified.
        ["div"] => lanewise!(|a: T, b: T| a.checked_div(b).unwrap_or(!0)),
        ["rem"] => lanewise!(|a: T, b: T| a.checked_rem(b).unwrap_or(!0)),
        ["min"] => lanewise!(|a: T, b: T| a.min(b)),
        ["max"] => lanewise!(|a: T, b: T| a.max(b)),
        ["shl"] => lanewise!(|a: T, bits: u32| a.unbounded_shl(bits)),
        ["shr"] => lanewise!(|a: T, bits: u32| a.unbounded_shr(bits)),
        ["popc"] => lanewise!(|a: T| a.count_ones()),
        ["clz"] => lanewise!(|a: T| a.leading_zeros()),
        ["brev"] => lanewise!(|a: T| a.reverse_bits()),
        _ => return None,
    }))
}

fn of_one_type(words: &[&str], ty: Type) -> Option<Alu> {
    Some(match (words, ty) {
        (["bfind", "shiftamt"], Type::Unsigned(32)) => {
            lanewise!(|a: u32| if a == 0 { u32::MAX } else { a.leading_zeros() })
        }
        (["shf", "r", "wrap"], Type::Unsigned(32)) => {
            lanewise!(|low: u32, high: u32, bits: u32| {
                ((u64::from(high) << 32 | u64::from(low)) >> (bits % 32)) as u32
            })
        }
        (["bfi"], Type::Unsigned(64)) => lanewise!(|field: u64, base: u64, start: u8, len: u8| {
            let mask = (!u64::MAX.unbounded_shl(len.into())).unbounded_shl(start.into());
            base & !mask | field.unbounded_shl(start.into()) & mask
        }),
        (["shf", "l", "wrap"], Type::Unsigned(32)) => {
            lanewise!(|low: u32, high: u32, bits: u32| {
                (u64::from(high) << 32 | u64::from(low)) << (bits % 32) >> 32
            })
        }
        _ => return None,
    })
}

/// Only forms that name their rounding: the driver may fuse or approximate the others.
fn float(words: &[&str], ty: Type) -> Option<Alu> {
    Some(with_type!(ty, T in floats, match words {
        ["add", "rn"] => lanewise!(|a: T, b: T| a + b),
        ["sub", "rn"] => lanewise!(|a: T, b: T| a - b),
        ["mul", "rn"] => lanewise!(|a: T, b: T| a * b),
        ["div", "rn"] => lanewise!(|a: T, b: T| a / b),
        ["fma", "rn"] => lanewise!(|a: T, b: T, c: T| a.mul_add(b, c)),
        ["sqrt", "rn"] => lanewise!(|a: T| a.sqrt()),
        ["rcp", "rn"] => lanewise!(|a: T| 1.0 / a),
        // It is exact, and passes over a NaN.
        ["min"] => lanewise!(|a: T, b: T| a.min(b)),
        _ => return None,
    }))
}

/// What the atomic called `name` makes of the old value and its inputs.
pub fn atomic(name: &str, ty: Type) -> Option<fn(u64, u64, u64) -> u64> {
    Some(with_type!(ty, T in integers, match name {
        "add" => |old, a, _| old.wrapping_add(a),
        "and" => |old, a, _| old & a,
        "or" => |old, a, _| old | a,
        "min" => |old, a, _| T::from_word(old).min(T::from_word(a)).to_word(),
        "max" => |old, a, _| T::from_word(old).max(T::from_word(a)).to_word(),
        "exch" => |_, a, _| a,
        "cas" => |old, a, b| if T::from_word(old) == T::from_word(a) { b } else { old },
        _ => return None,
    }))
}
