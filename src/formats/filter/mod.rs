//! `where`: which rows count.
//!
//! A [`Condition`] is SQL as the user wrote it. Bound to the columns of one file, or to the features
//! of a stored graph, it becomes a [`Filter`], which judges rows, batches and whole row groups.
//!
//! Every `NOT` is pushed down into the comparisons when it is parsed. What is left is true only
//! where enough of those are, so SQL's third truth needs no value: a comparison with a null fails.

mod bound;
mod logic;
mod of_source;
mod parse;
#[cfg(test)]
mod tests;
mod value;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use self::bound::{Bounds, Filter, Operand};
use self::logic::Logic;
pub use self::logic::Verdict;
pub(super) use self::of_source::list_table;
use self::parse::{About, Claim};
pub use self::value::Holding;
use crate::Error;

/// A condition in SQL, such as `status = 'ok' AND day < '2026-03-07'`. Parse one from its text.
#[derive(Debug, Clone)]
pub struct Condition {
    text: Arc<str>,
    logic: Arc<Logic<Claim>>,
}

impl Condition {
    /// The columns that it reads, perhaps more than once each.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.logic.tests().into_iter().flat_map(|claim| {
            let other = if let About::Column(_, other) = &claim.about { Some(other) } else { None };
            [&claim.column].into_iter().chain(other).map(String::as_str)
        })
    }

    /// The error for a `problem` with it.
    pub(crate) fn refuse(&self, problem: impl ToString, help: impl ToString) -> Error {
        Error::BadCondition {
            condition: self.to_string(),
            problem: problem.to_string(),
            place: String::new(),
            help: help.to_string(),
        }
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Condition) -> bool {
        self.text == other.text
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Condition, String> {
        Ok(Condition { text: text.into(), logic: Arc::new(parse::parse(text)?) })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
