//! Chooses the columns to read, by the same rules for every format.

use std::fmt;
use std::ops::Range;

use super::endpoints::{self, Evidence};
use super::features::Feature;
use super::filter::Condition;
use super::heading::{Heading, Implied, default_position};
use super::input::Input;
use super::names::{self, Marker, find_usual, is_same};
use crate::error::{ColumnProblem, excerpt};
use crate::graph::Column;

/// What headers call the ids in a list of nodes.
const NODE_NAMES: [&str; 4] = ["id", "node", "vertex", "name"];

/// What stands between the first and the last of a run of columns.
const RUN: &str = "..";

/// What a file's rows are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Edges,
    Nodes,
}

/// The columns that are read from one file.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Columns {
    /// The source and the target, or the one column of a list of nodes.
    pub ids: Vec<Chosen>,
    pub weight: Option<Chosen>,
    pub relation: Option<Chosen>,
    /// All of the header's names. Without features to find among them, only one file keeps them.
    pub names: Vec<String>,
    /// With the implied columns, which are the last.
    pub width: usize,
    pub implied: Vec<Implied>,
    /// The fields that the header's last name stands for, if the rows run past it.
    pub tail: Range<usize>,
    /// Why these ids were chosen, and whether others could as well be meant.
    pub evidence: Evidence,
    pub is_guess: bool,
}

/// One column that is read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chosen {
    /// From 0.
    pub index: usize,
    /// `src`, `dst`, `weight`, `relation` or `id`.
    pub purpose: &'static str,
    /// The header's name for it, shortened for messages.
    pub name: Option<String>,
}

impl Chosen {
    /// What its type must be able to hold.
    pub fn holds(&self) -> &'static str {
        if self.purpose == "weight" { "weights" } else { "ids" }
    }
}

impl Columns {
    /// Chooses among the columns of a file with this `heading`.
    pub fn choose(input: &Input, role: Role, heading: Heading) -> Result<Columns, ColumnProblem> {
        let Heading { names, width, .. } = &heading;
        let chosen = |index: usize, purpose| {
            let name = heading.name(index).map(|name| excerpt(name.as_bytes()));
            Chosen { index, purpose, name }
        };
        let given = |column: &Option<Column>| {
            column.as_ref().map(|column| locate(column, names, *width)).transpose()
        };
        let implied = heading.implied.clone();
        let table = Columns { names: names.clone(), width: *width, implied, ..Columns::default() };
        if role == Role::Nodes {
            let index = match &input.node_columns {
                Some(table) => table.choose_id(&heading)?,
                None => node_column(names)
                    .or(heading.index.iter().copied().find(|&it| !heading.is_implied(it)))
                    .or(Some(0)),
            };
            return Ok(Columns { ids: Vec::from_iter(index.map(|it| chosen(it, "id"))), ..table });
        }

        let relation = given(&input.relation)?;
        let ends = [given(&input.src)?, given(&input.dst)?];
        let weight = match &input.weight {
            _ if input.no_weights => None,
            Some(_) => given(&input.weight)?,
            None => weight_column(names).filter(|&index| !ends.contains(&Some(index))),
        };
        let taken: Vec<_> = weight.into_iter().chain(relation).collect();
        let features = input.features.iter().filter(|feature| feature.is_in_table());
        let features: Vec<_> =
            features.flat_map(|it| table.locate_all(&it.wanted_columns())).flatten().collect();
        let found = endpoints::choose(input, &heading, ends, &taken, &features)
            .ok_or_else(|| ColumnProblem::TooFew { names: names.clone(), width: *width })?;
        let [src, dst] = found.columns;
        if src == dst {
            return Err(ColumnProblem::Repeated(src + 1));
        }
        Ok(Columns {
            ids: vec![chosen(src, "src"), chosen(dst, "dst")],
            weight: weight.map(|index| chosen(index, "weight")),
            relation: relation.map(|index| chosen(index, "relation")),
            evidence: found.evidence,
            is_guess: found.is_guess,
            ..table
        })
    }

    /// The ids, then the weight, then the relation.
    pub fn iter(&self) -> impl Iterator<Item = &Chosen> {
        self.ids.iter().chain(&self.weight).chain(&self.relation)
    }

    /// How many fields a row must have.
    pub fn needed(&self) -> usize {
        let stored = self.iter().filter(|column| self.implied(column.index).is_none());
        stored.map(|column| column.index + 1).max().unwrap_or(0)
    }

    /// The values of a column, if no row stores them.
    #[inline]
    pub fn implied(&self, column: usize) -> Option<&Implied> {
        self.implied.get((column + self.implied.len()).checked_sub(self.width)?)
    }

    /// The indices of `columns`, among which `first..last` stands for all from one to the other.
    pub fn locate_all(&self, columns: &[Column]) -> Result<Vec<usize>, ColumnProblem> {
        let at = |column: &Column| locate(column, &self.names, self.width).map(|it| it..it + 1);
        let by_text = |text: &str| match at(&Column::Name(text.into())) {
            Ok(found) if self.tail.contains(&found.start) => Ok(self.tail.clone()),
            // A header may well call its columns 0, 1, 2, so a number in quotes is a name if it can be.
            Err(problem) => text.parse().map_or(Err(problem), |position| at(&position)),
            found => found,
        };
        let mut indices = Vec::new();
        for column in columns {
            indices.extend(match column {
                Column::Name(name) => match (by_text(name), name.split_once(RUN)) {
                    (Err(_), Some((first, last))) => by_text(first)?.start..by_text(last)?.end,
                    (found, _) => found?,
                },
                position => at(position)?,
            });
        }
        Ok(indices)
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let described = self.iter().map(|Chosen { index, purpose, name }| match name {
            Some(name) => format!("{purpose} = {name:?}"),
            None => format!("{purpose} = column {}", index + 1),
        });
        f.write_str(&described.collect::<Vec<_>>().join(", "))?;
        f.write_str(if self.weight.is_none() { ", no weights" } else { "" })
    }
}

/// Whether a row holds the names that make it a header: those asked for, or else usual ones.
pub fn is_header(input: &Input, role: Role, row: &[String]) -> bool {
    if role == Role::Nodes {
        return node_column(row).is_some();
    }
    let mut asked = names_asked_for(input).peekable();
    let holds_asked = asked.peek().is_some()
        && asked.all(|name| {
            row.iter().any(|cell| is_same(cell, name) || is_same(names::base(cell), name))
        });
    let names_weights = weight_column(row).is_some_and(|index| index >= 2);
    holds_asked || names_weights || endpoints::named(input, row, &[]).is_some()
}

/// The names by which the job refers to columns.
pub fn names_asked_for(input: &Input) -> impl Iterator<Item = &str> {
    fn name(column: &Column) -> Option<&str> {
        let Column::Name(name) = column else { return None };
        Some(name.split_once(RUN).map_or(&name[..], |(first, _)| first))
            .filter(|name| name.parse::<usize>().is_err())
    }
    let id = input.node_columns.as_ref().map_or(&None, |columns| &columns.id);
    let ends = [&input.src, &input.dst, &input.weight, &input.relation, id].into_iter().flatten();
    let features = input.features.iter().filter(|feature| feature.is_in_table());
    let by_name = features.clone().filter(|feature| feature.columns.is_empty());
    let columns = ends.chain(features.flat_map(|feature| &feature.columns));
    let by_name =
        by_name.map(|feature| &*feature.name).filter(|name| name.parse::<usize>().is_err());
    let conditions = input.filter.iter().chain(input.features.iter().flat_map(Feature::conditions));
    let is_renamed = |name: &str| input.features.iter().any(|it| is_same(&it.name, name));
    let compared = conditions.flat_map(Condition::columns);
    let compared =
        compared.filter(move |name| default_position(name).is_none() && !is_renamed(name));
    columns.filter_map(name).chain(by_name).chain(compared)
}

pub fn locate(column: &Column, names: &[String], width: usize) -> Result<usize, ColumnProblem> {
    let missing = || ColumnProblem::Missing { column: column.clone(), names: names.into(), width };
    let name = match column {
        Column::Position(position) if position.get() <= width => return Ok(position.get() - 1),
        Column::Position(_) => return Err(missing()),
        Column::Name(name) => name,
    };
    let spellings: [fn(&str, &str) -> bool; 3] =
        [|own, name| own == name, is_same, |own, name| is_same(names::base(own), name)];
    for is_spelled in spellings {
        let mut found = (0..names.len()).filter(|&index| is_spelled(&names[index], name));
        match (found.next(), found.next()) {
            (Some(index), None) => return Ok(index),
            (Some(_), Some(_)) => return Err(ColumnProblem::Ambiguous(name.clone())),
            (None, _) => {}
        }
    }
    Err(missing())
}

fn weight_column(names: &[String]) -> Option<usize> {
    names.iter().position(|name| is_same(names::base(name), "weight"))
}

fn node_column(names: &[String]) -> Option<usize> {
    marked_id(names).or_else(|| NODE_NAMES.iter().find_map(|usual| find_usual(names, usual)))
}

/// The column that a header marks as that of the ids.
pub fn marked_id(names: &[String]) -> Option<usize> {
    names.iter().position(|name| matches!(names::marker(name), Some(Marker::Id(_))))
}
