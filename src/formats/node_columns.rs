//! Chooses the columns of a table of nodes.
//!
//! Features joined on the wrong column give a graph that looks right, so the ids are taken only
//! from a column that is named like them, or that has no rival.

use std::num::NonZeroUsize;

use super::columns::{Columns, locate, marked_id};
use super::features::Feature;
use super::heading::{Heading, default_name};
use super::names::{self, find_usual};
use crate::error::ColumnProblem;
use crate::graph::{Column, Dtype};

/// What to read from a table of nodes, besides its declared features.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct NodeColumns {
    pub id: Option<Column>,
    /// The nodes' type, which a header may call its ids by.
    pub node_type: Option<String>,
    /// The table has no files: its ids count from 0 up to this.
    pub count: Option<u64>,
    pub rest: Rest,
}

/// What the columns are that hold neither the ids nor a declared feature.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Rest {
    #[default]
    Ignored,
    Features,
    /// The table is a list of ids, so there must be none.
    Refused,
    /// One of them is each node's part.
    Part,
    /// The table has no ids: it lies beside another.
    All,
}

impl NodeColumns {
    /// The index of the ids, unless the table has none.
    pub(super) fn choose_id(&self, heading: &Heading) -> Result<Option<usize>, ColumnProblem> {
        let Heading { names, width, .. } = heading;
        let mut candidates: Vec<_> = data_columns(names, *width).collect();
        candidates.retain(|&index| !heading.is_implied(index) || heading.index.contains(&index));
        if let Some(id) = &self.id {
            return locate(id, names, *width).map(Some);
        } else if self.rest == Rest::All {
            return Ok(None);
        } else if self.rest == Rest::Refused && candidates.len() > 1 {
            return Err(ColumnProblem::NotAList { names: names.clone(), width: *width });
        }
        let usual = ["id", "node", "vertex"]
            .into_iter()
            .chain(self.node_type.as_deref())
            .find_map(|usual| find_usual(names, usual));
        let index = heading.index.first().filter(|_| heading.index.len() == 1);
        let first = heading.name(0).map(str::trim);
        let is_like_id = first.is_none_or(|first| {
            names::is_id(first) || first.ends_with("ID") || first.eq_ignore_ascii_case("name")
        });
        candidates.retain(|&index| self.rest != Rest::Part || Some(index) != named_part(names));
        let has_no_rival = match self.rest {
            Rest::Refused | Rest::Part => candidates.len() == 1,
            _ => *width == 1 + heading.implied.len(),
        };
        let sure = marked_id(names)
            .or(usual)
            .or(index.copied())
            .or(is_like_id.then_some(0))
            .or(candidates.first().copied().filter(|_| has_no_rival));
        sure.map(Some).ok_or_else(|| ColumnProblem::NoId { names: names.clone() })
    }

    /// The features that the rest of a file's columns make.
    pub(super) fn features(
        &self,
        columns: &Columns,
        declared: &[Feature],
    ) -> Result<Vec<Feature>, ColumnProblem> {
        let Columns { names, width, .. } = columns;
        let mut taken: Vec<_> = columns.iter().map(|column| column.index).collect();
        for feature in declared.iter().filter(|feature| feature.is_in_table()) {
            taken.extend(columns.locate_all(&feature.wanted_columns())?);
        }
        let mut rest = data_columns(names, *width).filter(|index| !taken.contains(index));
        let at = |index, name: &str| Feature {
            columns: vec![Column::Position(NonZeroUsize::MIN.saturating_add(index))],
            ..Feature::new(name)
        };
        let feature = |index: usize| match names.get(index) {
            Some(name) if names::base(name) == name.trim() => Feature::new(name),
            Some(name) => Feature {
                columns: vec![Column::Name(name.clone())],
                ..Feature::new(names::base(name))
            },
            None => at(index, &default_name(index)),
        };
        match self.rest {
            Rest::Features => Ok(rest.map(feature).collect()),
            Rest::Part => {
                let only = rest.next().filter(|_| rest.next().is_none());
                let missing = || ColumnProblem::Missing {
                    column: Column::Name("part".into()),
                    names: names.clone(),
                    width: *width,
                };
                Ok(vec![Feature {
                    dtype: Some(Dtype::I64),
                    ..at(named_part(names).or(only).ok_or_else(missing)?, "part")
                }])
            }
            Rest::Ignored | Rest::Refused | Rest::All => Ok(Vec::new()),
        }
    }
}

fn data_columns(names: &[String], width: usize) -> impl Iterator<Item = usize> {
    (0..width).filter(|&index| names.get(index).is_none_or(|name| names::is_data(name)))
}

fn named_part(names: &[String]) -> Option<usize> {
    ["part", "partition", "owner"].iter().find_map(|usual| find_usual(names, usual))
}
