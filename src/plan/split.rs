//! Masks that follow from a rule: conditions first, and then shares of a draw or of an order.

use std::ops::Range;

use super::{MASKS, Masks, Selection};
use crate::formats::{Duty, Feature, Fill};
use crate::graph::{Column, Domain, Dtype, Id};
use crate::ops::hash_seeded;
use crate::{Error, Result};

/// The nodes of one type, or the edges of one table.
pub type Subject = (Domain, usize);

/// The masks of one subject.
pub struct Split {
    pub subject: Subject,
    pub masks: Masks,
    /// The stretch of 0 to 1 that each mask takes.
    pub shares: [Range<f64>; 3],
}

impl Split {
    /// The names of the features that are read for it, which no stored one can have.
    pub const CHOICE: &str = "masks.where";
    pub const ORDER: &str = "masks.time";
    /// A little slack, since 0.7 + 0.2 + 0.1 is not quite 1.
    pub const SLACK: f64 = 1e-9;

    /// Whether it goes by what the rows of edges hold, in which duplicates differ.
    pub fn is_by_rows_of_edges(&self) -> bool {
        self.subject.0 == Domain::Edge && !self.masks.columns().is_empty()
    }

    pub(super) fn new(subject: Subject, masks: &Masks) -> Result<Split> {
        let mut taken = 0.0;
        let shares = [&masks.train, &masks.val, &masks.test].map(|selection| {
            let share = if let Some(Selection::Fraction(share)) = selection { *share } else { 0.0 };
            let first = taken;
            taken += share;
            first..taken
        });
        let split = Split { subject, masks: masks.clone(), shares };
        if !(split.shares.iter().all(|share| share.start <= share.end)
            && taken < 1.0 + Split::SLACK)
        {
            let help = "give each a share from 0 to 1, such as 0.8, 0.1 and 0.1";
            Err(Error::invalid("the masks' fractions do not fit in one", help))
        } else if masks.time.is_some() && !split.has_shares() {
            Err(Error::invalid(
                "the masks have a `time`, but no shares of its order",
                "give them fractions, or leave it out",
            ))
        } else {
            Ok(split)
        }
    }

    /// The place from 1 and the name of each mask that it makes.
    pub fn names(&self) -> impl Iterator<Item = (u8, &'static str)> {
        (1..).zip(MASKS).filter(|(_, name)| self.masks.selections().any(|(own, _)| own == *name))
    }

    pub fn has_shares(&self) -> bool {
        self.masks.selections().any(|(_, selection)| matches!(selection, Selection::Fraction(_)))
    }

    pub fn is_drawn(&self) -> bool {
        self.has_shares() && self.masks.time.is_none()
    }

    /// A number from 0 up to 1 for some `bytes`.
    pub fn draw(&self, bytes: &[u8]) -> f64 {
        // The hash that places nodes has seed 0, and a mask must not follow the parts.
        let seed = self.masks.seed ^ u64::from_le_bytes(*b"splitter");
        (hash_seeded(bytes, seed) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// That of a node. Its text decides, since one more id can make all of them text.
    pub fn draw_for(&self, id: Id) -> f64 {
        self.draw(id.text(&mut itoa::Buffer::new()))
    }

    /// What to read for it from a table with these `features`.
    pub(super) fn features(&self, features: &[Feature]) -> Vec<Feature> {
        let choices = Some(self.masks.choices()).filter(|choices| !choices.is_empty());
        let choice = choices.map(|choices| Feature {
            duty: Duty::Choice(choices),
            dtype: Some(Dtype::U8),
            ..Feature::new(Split::CHOICE)
        });
        let order = self.masks.time.as_ref().map(|column| {
            let is_it = |it: &&Feature| {
                it.is_in_table()
                    && (Column::Name(it.name.clone()) == *column
                        || it.wanted_columns() == [column.clone()])
            };
            let declared = features.iter().find(is_it);
            Feature {
                columns: declared.map_or(vec![column.clone()], Feature::wanted_columns),
                time_format: declared.and_then(|it| it.time_format.clone()),
                duplicates: declared.and_then(|it| it.duplicates),
                missing: Some(Fill::Nan),
                duty: Duty::Order,
                ..Feature::new(Split::ORDER)
            }
        });
        choice.into_iter().chain(order).collect()
    }
}
