//! What a file of any format says of its columns, before some are chosen.

use super::cell::Cell;
use super::listing::ListedFile;
use super::{names, time};

/// A file's own columns, and after them those that it implies.
#[derive(Debug, Default, Clone)]
pub struct Heading {
    /// Empty if no column has one.
    pub names: Vec<String>,
    pub width: usize,
    /// The file's own columns have names.
    pub is_named: bool,
    /// Those whose type or first values show them to be times.
    pub times: Vec<usize>,
    /// Those of a data frame's named index, which count as the first.
    pub index: Vec<usize>,
    pub implied: Vec<Implied>,
}

/// A column whose values are stored in no row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Implied {
    /// The value of a Hive partition, unless that is null.
    Constant(Option<Vec<u8>>),
    /// A data frame's index of evenly spaced integers.
    Range { start: i64, step: i64 },
}

impl Heading {
    /// `names` is empty if the columns have none.
    pub fn new(names: Vec<String>, width: usize) -> Heading {
        Heading { is_named: !names.is_empty(), names, width, ..Heading::default() }
    }

    /// Adds a column for each key in the file's path that is none of its own.
    pub fn with_partition(mut self, file: &ListedFile) -> Heading {
        for (key, value) in &file.partition {
            if !self.names.iter().any(|name| names::is_same(name, key)) {
                self.times
                    .extend(value.as_deref().is_some_and(time::is_time).then_some(self.width));
                self.imply(key, Implied::Constant(value.clone()));
            }
        }
        self
    }

    pub fn imply(&mut self, name: &str, values: Implied) {
        self.names.extend((self.names.len()..self.width).map(default_name));
        self.names.push(name.into());
        self.width += 1;
        self.implied.push(values);
    }

    pub fn is_implied(&self, column: usize) -> bool {
        column >= self.width - self.implied.len()
    }

    /// The name that the file gives a column.
    pub fn name(&self, column: usize) -> Option<&str> {
        (self.is_named || self.is_implied(column)).then(|| &*self.names[column])
    }
}

impl Implied {
    /// Its value in a row of the file, counted from 0.
    pub fn cell(&self, row: u64) -> Cell<'_> {
        match *self {
            Implied::Constant(ref value) => value.as_deref().map_or(Cell::Null, Cell::Untyped),
            Implied::Range { start, step } => {
                Cell::Integer(start.wrapping_add(step.wrapping_mul(row.cast_signed())).into())
            }
        }
    }
}

/// What a column without a name is called.
pub fn default_name(column: usize) -> String {
    format!("column{}", column + 1)
}

/// The position, from 1, of the column that has a name like that.
pub fn default_position(name: &str) -> Option<std::num::NonZeroUsize> {
    name.to_lowercase().strip_prefix("column")?.parse().ok()
}
