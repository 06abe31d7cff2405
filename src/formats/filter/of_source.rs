//! Finds a condition's columns in a file, or in the names of its folders.

use std::num::NonZeroUsize;

use super::{Condition, Filter, Holding, Operand};
use crate::Result;
use crate::error::ColumnProblem;
use crate::formats::columnar::Meaning;
use crate::formats::columns::{Role, locate};
use crate::formats::features::{Feature, holds_words};
use crate::formats::heading::{Implied, default_position};
use crate::formats::input::Input;
use crate::formats::listing::{Listing, Pipes, list, list_all};
use crate::formats::names::{Declared, is_same};
use crate::formats::source::{Body, Source};
use crate::graph::{Column, Dtype};

/// Lists a table's files, but for the folders that its `where` rules out. A file's own column goes
/// before a folder's key of the same name, so if the first file has one, no folder is ruled out.
pub fn list_table(input: &Input, role: Role, pipes: &Pipes) -> Result<Listing> {
    let listing = list(&input.paths, input, pipes)?;
    let Some(first) = listing.files.first().filter(|_| listing.is_pruned) else {
        return Ok(listing);
    };
    let columns = Source::open(first.clone(), role, input, None)?.columns;
    let own = columns.names.iter().take(columns.width - columns.implied.len());
    let is_read =
        |name: &str| input.filter.iter().flat_map(Condition::columns).any(|it| is_same(it, name));
    let is_key = |name: &str| first.partition.iter().any(|(key, _)| is_same(key, name));
    if own.into_iter().any(|name| is_read(name) && is_key(name)) {
        return Ok(list_all(&input.paths, input, pipes)?);
    }
    Ok(listing)
}

impl Condition {
    /// For the rows of a file, whose table has these `features`. A name that is no column may be
    /// that of a feature which renames one.
    pub(in crate::formats) fn of_source(
        &self,
        source: &Source,
        features: &[Feature],
    ) -> Result<Filter> {
        let Source { file, columns, .. } = source;
        let refuse = |problem: ColumnProblem, help| {
            self.refuse(format!("{}: {problem}", file.name.display()), help)
        };
        let types = match &source.body {
            Body::Columnar(table) => table.reader.types(file)?,
            Body::Text(text) if text.lists.is_none() && text.matrix.is_none() => Vec::new(),
            Body::Text(_) | Body::Numbers(_) => {
                return Err(self
                    .refuse(format!("{} is no table", file.name.display()), "leave `where` out"));
            }
        };
        let column_of =
            |feature: &Feature| match columns.locate_all(&feature.wanted_columns()).as_deref() {
                Ok(&[only]) if feature.is_in_table() => Some(only),
                _ => None,
            };
        self.bind(|name, asks_for_nulls| {
            let index = locate(&Column::Name(name.into()), &columns.names, columns.width).or_else(
                |problem| {
                    let renamed =
                        features.iter().filter(|it| is_same(&it.name, name)).find_map(column_of);
                    let numbered = default_position(name)
                        .map(|at| at.get() - 1)
                        .filter(|&at| at < columns.width);
                    let help = match columns.names.is_empty() {
                        true => "call columns without names column1, column2 and so on",
                        false => "name a column as the file does; text goes in 'single quotes'",
                    };
                    renamed.or(numbered).ok_or_else(|| refuse(problem, help))
                },
            )?;
            let (holding, constant) = match (columns.implied(index), source.text()) {
                (Some(Implied::Constant(value)), _) => (Holding::KEYS, Some(value.clone())),
                (Some(Implied::Range { .. }), _) => (Holding::Numbers, None),
                (None, Some(text)) => {
                    let position = NonZeroUsize::MIN.saturating_add(index);
                    let mut own = features.iter().filter(|&it| column_of(it) == Some(index));
                    let is_declared = text.declared(index) == Some(Declared::Strings);
                    let holding = Holding::Fields {
                        has_words: asks_for_nulls && (is_declared || holds_words(source, position)),
                        has_decimal_comma: text.has_decimal_comma,
                        time_format: own.find_map(|feature| feature.time_format.clone()),
                    };
                    (holding, None)
                }
                (None, None) => match types[index].meaning.filter(|_| !types[index].is_list) {
                    Some(Meaning::Time) => (Holding::Times, None),
                    Some(Meaning::Text | Meaning::Uuid) => (Holding::Strings, None),
                    Some(Meaning::Float(Dtype::F32)) => (Holding::Singles, None),
                    Some(_) => (Holding::Numbers, None),
                    None => {
                        let found = types[index].name.clone();
                        let problem = ColumnProblem::Type {
                            name: name.into(),
                            found,
                            purpose: "a value to compare",
                        };
                        return Err(refuse(
                            problem,
                            "filter by a column of numbers, times or text",
                        ));
                    }
                },
            };
            Ok(Some(Operand { index, holding, constant }))
        })
    }

    /// Whether it may hold of some row below folders with these `keys`.
    pub(in crate::formats) fn may_hold_below(&self, keys: &[(String, Option<Vec<u8>>)]) -> bool {
        let filter = self.bind(|name, _| {
            let key = keys.iter().rfind(|(key, _)| is_same(key, name));
            Ok(key.map(|(_, value)| Operand {
                index: 0,
                holding: Holding::KEYS,
                constant: Some(value.clone()),
            }))
        });
        !filter.is_ok_and(|filter| filter.is_never())
    }
}
