//! PTX's scalar types, and how their values sit in a 64-bit register.

/// The untyped `.bN` count as unsigned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Predicate,
    Unsigned(usize),
    Signed(usize),
    Float(usize),
}

impl Type {
    /// The type with a name such as `u32`.
    pub fn named(name: &str) -> Option<Type> {
        match name.split_at_checked(1)? {
            ("p", "red") => Some(Type::Predicate),
            ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => bits.parse().ok().map(Type::Unsigned),
            ("s", bits @ ("8" | "16" | "32" | "64")) => bits.parse().ok().map(Type::Signed),
            ("f", bits @ ("32" | "64")) => bits.parse().ok().map(Type::Float),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Type::Predicate => 1,
            Type::Unsigned(bits) | Type::Signed(bits) | Type::Float(bits) => bits / 8,
        }
    }

    /// Extends a loaded value, which may be bound for a wider register.
    pub fn extend(self, word: u64) -> u64 {
        let unused = 64 - 8 * self.bytes();
        match self {
            Type::Signed(_) => ((word << unused) as i64 >> unused) as u64,
            _ => word << unused >> unused,
        }
    }
}

/// A Rust type that stands for a PTX one.
pub trait Scalar {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! scalars {
    ($($($ty:ty),+ => $from:expr, $to:expr;)+) => {$($(
        impl Scalar for $ty {
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from(word)
            }
            #[inline(always)]
            fn to_word(self) -> u64 {
                $to(self)
            }
        }
    )+)+};
}

scalars! {
    u8, u16, u32, u64, i8, i16, i32, i64 => |word| word as Self, |value| i128::from(value) as u64;
    bool => |word| word & 1 != 0, u64::from;
    f32 => |word| f32::from_bits(word as u32), |value| u64::from(f32::to_bits(value));
    f64 => f64::from_bits, f64::to_bits;
}
