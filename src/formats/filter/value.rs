//! How a filter reads a cell, and compares it.

use std::cmp::Ordering;

use crate::error::Expected;
use crate::formats::cell::Cell;
use crate::formats::numbers::parse_integer;
use crate::formats::time;
use crate::graph::is_gap;

/// Which of less, equal and greater make a comparison true.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Comparison([bool; 3]);

/// A value in a condition.
#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Integer(i128),
    Float(f64),
    Text(Box<[u8]>),
    /// In microseconds since 1970 UTC.
    Time(i64),
}

/// What a column is known to hold.
#[derive(Debug, Clone, PartialEq)]
pub enum Holding {
    Numbers,
    /// Numbers that a literal is rounded to meet.
    Singles,
    Times,
    /// Text, in which only a null is one.
    Strings,
    /// Fields of a text file, or the names of folders. What they are compared with says what they are.
    Fields {
        /// `NA` and its like are names, and not gaps.
        has_words: bool,
        has_decimal_comma: bool,
        time_format: Option<String>,
    },
}

/// What a column's values are compared as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sense {
    Number,
    Time,
    Text,
}

impl Comparison {
    pub const LESS: Comparison = Comparison([true, false, false]);
    pub const EQUAL: Comparison = Comparison([false, true, false]);

    /// Itself; or, unless it `holds`, its opposite.
    pub fn holding(self, holds: bool) -> Comparison {
        Comparison(self.0.map(|is_true| is_true == holds))
    }

    /// That of the same two values the other way round.
    pub fn swapped(self) -> Comparison {
        let [less, equal, greater] = self.0;
        Comparison([greater, equal, less])
    }

    pub fn is_of_order(self) -> bool {
        self.0[0] != self.0[2]
    }

    #[inline]
    pub fn admits(self, ordering: Ordering) -> bool {
        self.0[(ordering as isize + 1) as usize]
    }
}

impl Literal {
    /// That of a [`number`].
    pub fn of(number: Cell) -> Literal {
        match number {
            Cell::Integer(value) => Literal::Integer(value),
            Cell::Float(value) => Literal::Float(value),
            _ => Literal::Float(f64::NAN),
        }
    }

    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        match *self {
            Literal::Integer(value) => Cell::Integer(value),
            Literal::Float(value) => Cell::Float(value),
            Literal::Text(ref text) => Cell::Text(text),
            Literal::Time(micros) => Cell::Integer(micros.into()),
        }
    }

    pub fn sense(&self) -> Sense {
        match self {
            Literal::Integer(_) | Literal::Float(_) => Sense::Number,
            Literal::Text(_) => Sense::Text,
            Literal::Time(_) => Sense::Time,
        }
    }

    /// As it compares with a column, if it does. `is_ordered` says that more than equality counts.
    pub fn facing(&self, holding: &Holding, is_ordered: bool) -> Option<Literal> {
        use Holding::*;
        match (self, holding) {
            (Literal::Text(text), Numbers | Singles) => {
                Literal::of(number(text)?).facing(holding, false)
            }
            (Literal::Text(text), Times) => time::parse(text).map(Literal::Time),
            (Literal::Text(_), Strings) if !is_ordered => Some(self.clone()),
            (Literal::Text(text), _) if time::is_time(text) => time::parse(text).map(Literal::Time),
            (Literal::Text(text), Fields { .. })
                if is_ordered && let Some(number) = number(text) =>
            {
                Some(Literal::of(number))
            }
            (&Literal::Float(value), Singles) => Some(Literal::Float((value as f32).into())),
            (Literal::Time(_), Numbers | Singles)
            | (Literal::Integer(_) | Literal::Float(_), Times) => None,
            _ => Some(self.clone()),
        }
    }
}

impl Holding {
    /// That of the names of Hive's folders, where a null has a spelling of its own.
    pub const KEYS: Holding =
        Holding::Fields { has_words: true, has_decimal_comma: false, time_format: None };

    pub fn sense(&self) -> Option<Sense> {
        match self {
            Holding::Numbers | Holding::Singles => Some(Sense::Number),
            Holding::Times => Some(Sense::Time),
            Holding::Strings | Holding::Fields { .. } => None,
        }
    }

    #[inline]
    pub fn is_null(&self, cell: Cell) -> bool {
        match (cell, self) {
            (Cell::Float(value), _) => value.is_nan(),
            (Cell::Untyped(text), Holding::Fields { has_words, .. }) => {
                matches!(text, b"" | b"\\N")
                    || (!has_words && (is_gap(text) || text.eq_ignore_ascii_case(b"nan")))
            }
            _ => matches!(cell, Cell::Null),
        }
    }

    /// A cell as it is compared: a null, a number, a time's microseconds or a text.
    #[inline]
    pub fn read<'a>(&self, cell: Cell<'a>, sense: Sense) -> Result<Cell<'a>, Expected> {
        match cell {
            Cell::Untyped(b"" | b"\\N") => Ok(Cell::Null),
            Cell::Text(text) | Cell::Untyped(text) if sense == Sense::Text => Ok(Cell::Text(text)),
            Cell::Text(text) | Cell::Untyped(text) => self.parse(text, sense),
            _ => Ok(cell),
        }
    }

    fn parse(&self, text: &[u8], sense: Sense) -> Result<Cell<'static>, Expected> {
        let of_micros = |micros: i64| Cell::Integer(micros.into());
        let parsed = match (self, sense) {
            (Holding::Fields { time_format: Some(pattern), .. }, Sense::Time) => {
                time::parse_as(pattern, text).map(of_micros)
            }
            (_, Sense::Time) => time::parse(text).map(of_micros),
            (Holding::Fields { has_decimal_comma: true, .. }, _) => {
                number(&crate::formats::text::swap_marks(text))
            }
            _ => number(text),
        };
        let expected = if sense == Sense::Time { Expected::Time } else { Expected::Number };
        parsed.or(is_gap(text).then_some(Cell::Null)).ok_or(expected)
    }
}

/// The number that some text is. `true` is 1.
pub fn number(text: &[u8]) -> Option<Cell<'static>> {
    let integer = parse_integer(text).map(Cell::Integer);
    integer
        .or_else(|| fast_float2::parse(text).ok().map(Cell::Float))
        .or_else(|| Cell::Untyped(text).truth().map(|truth| Cell::Integer(truth.into())))
}

/// The order of two cells that were read in one sense, unless one is null or NaN.
#[inline]
pub fn order(a: Cell, b: Cell) -> Option<Ordering> {
    match (a, b) {
        (Cell::Integer(a), Cell::Integer(b)) => Some(a.cmp(&b)),
        (Cell::Float(a), Cell::Float(b)) => a.partial_cmp(&b),
        (Cell::Integer(a), Cell::Float(b)) => (a as f64).partial_cmp(&b),
        (Cell::Float(a), Cell::Integer(b)) => a.partial_cmp(&(b as f64)),
        (Cell::Text(a), Cell::Text(b)) => Some(a.cmp(b)),
        _ => None,
    }
}
