//! A `where` over what a graph stores: its features, the `id` of a node and the `weight` of an edge.

use std::collections::{BTreeMap, BTreeSet};

use super::Sharded;
use crate::formats::{Cell, Condition, Filter, Holding, NO_TIME, Operand};
use crate::graph::{Domain, Dtype, Id};
use crate::memory::Spool;
use crate::plan::WEIGHT;
use crate::plan::outline::{Outline, Values};
use crate::runtime::{Rows, Runtime};
use crate::store::{REMOVED, StoredFeature};
use crate::{Error, Result};

const ID: &str = "id";

/// The names that a condition reads. A filter's columns are places among them.
fn names(condition: &Condition) -> Vec<&str> {
    Vec::from_iter(BTreeSet::from_iter(condition.columns()))
}

impl Outline {
    /// The filter for each of some node `types` or edge `types`. What one of them lacks is null.
    pub fn filters(
        &self,
        condition: &Condition,
        domain: Domain,
        types: &BTreeSet<usize>,
    ) -> Result<BTreeMap<usize, Filter>> {
        let names = names(condition);
        let mut held = Vec::new();
        for &name in &names {
            let own =
                self.features.iter().filter(|it| it.domain == domain && types.contains(&it.owner));
            let found = BTreeMap::from_iter(
                own.clone().filter(|it| it.name == name).map(|it| (it.owner, it.values)),
            );
            let other = match (domain, self.weight_type) {
                (Domain::Node, _) if name == ID => Some(Holding::KEYS),
                (Domain::Edge, Some(weights)) if name == WEIGHT => {
                    Some(holding(Values::new(weights.dtype(), 1)))
                }
                _ => None,
            };
            if found.is_empty() && other.is_none() {
                let known =
                    Vec::from_iter(BTreeSet::from_iter(own.map(|it| &it.name[..]))).join(", ");
                let known = if known.is_empty() {
                    "none is stored".into()
                } else {
                    format!("there are {known}")
                };
                return Err(condition.refuse(
                    format!("there is no feature {name}"),
                    format!("{known}; text goes in 'single quotes'"),
                ));
            } else if found.values().any(|values| values.len != 1) {
                return Err(condition
                    .refuse(format!("{name} is a vector"), "compare a feature of one value"));
            }
            held.push((found, other));
        }
        let bind = |owner: &usize| {
            let filter = condition.bind(|name, _| {
                let index = names.partition_point(|&other| other < name);
                let (found, other) = &held[index];
                Ok(Some(match found.get(owner).copied().map(holding).or(other.clone()) {
                    Some(holding) => Operand { index, holding, constant: None },
                    None => Operand { index, holding: Holding::KEYS, constant: Some(None) },
                }))
            });
            filter.map(|filter| (*owner, filter))
        };
        types.iter().map(bind).collect()
    }
}

fn holding(values: Values) -> Holding {
    match values.dtype {
        _ if values.are_labels => Holding::Strings,
        _ if values.are_times => Holding::Times,
        Dtype::F32 => Holding::Singles,
        _ => Holding::Numbers,
    }
}

impl Sharded<'_> {
    /// The numbers of those of our nodes or edges, of some `types`, that a condition holds of.
    pub fn matching(
        &self,
        runtime: &Runtime,
        condition: &Condition,
        domain: Domain,
        types: &BTreeSet<usize>,
    ) -> Result<Spool<u64>> {
        let names = names(condition);
        let filters = Outline::of_manifest(self.manifest).filters(condition, domain, types)?;
        let mut columns = Vec::new();
        for name in &names {
            let features =
                Vec::from_iter(self.features(name, domain).into_iter().filter(|it| it.is_scalar()));
            let rows =
                (!features.is_empty()).then(|| self.word_rows(runtime, &features, |_, word| word));
            columns.push((rows.transpose()?, features));
        }
        let mut matching = runtime.writer();
        let mut words = vec![None; names.len()];
        let mut judge = |number: u64, of_type: usize, (own_name, own): (&str, Cell)| {
            let Some(filter) = filters.get(&of_type) else { return Ok(()) };
            for (word, (rows, features)) in words.iter_mut().zip(&mut columns) {
                let row = rows.as_mut().map(|rows| rows.seek(number)).transpose()?.flatten();
                *word = features
                    .iter()
                    .copied()
                    .find(|it| it.covers(domain, of_type))
                    .zip(row.map(|row| row[1]));
            }
            let cell = |index: usize| match words[index] {
                Some((feature, word)) => cell(feature, word),
                None if names[index] == own_name => own,
                None => Cell::Null,
            };
            match filter.holds(cell) {
                Ok(holds) => {
                    if holds {
                        matching.push(number)
                    } else {
                        Ok(())
                    }
                }
                Err(problem) => Err::<_, Error>(
                    condition
                        .refuse(problem, "compare labels and ids with text in 'single quotes'"),
                ),
            }
        };
        let mut digits = itoa::Buffer::new();
        match domain {
            Domain::Node => self.for_each_node(|number, node_type, id| {
                let id = Id::from_stored(self.manifest.id_type, id).text(&mut digits);
                judge(number, node_type, (ID, Cell::Untyped(id)))
            }),
            Domain::Edge => self.for_each_edge(|number, edge| {
                let weight = self
                    .manifest
                    .weight_type
                    .zip(edge.weight)
                    .map_or(Cell::Null, |(of, word)| number_cell(of.dtype(), word));
                judge(number, edge.edge_type, (WEIGHT, weight))
            }),
        }?;
        matching.finish()
    }

    /// The numbers of those of our nodes that an update has removed.
    pub fn removed<'a>(&self, runtime: &Runtime<'a>) -> Result<Rows<'a, u64>> {
        let mut removed = runtime.writer();
        self.for_each_row(&self.features(REMOVED, Domain::Node), |number, _, flags| {
            if flags.word()? == 0 { Ok(()) } else { removed.push(number) }
        })?;
        Ok(runtime.rows(removed.finish()?))
    }
}

fn cell(feature: &StoredFeature, word: u64) -> Cell<'_> {
    match &feature.classes {
        Some(classes) => {
            classes.get(word as usize).map_or(Cell::Null, |name| Cell::Text(name.as_bytes()))
        }
        None if feature.time.is_some() && word.cast_signed() == NO_TIME => Cell::Null,
        None => number_cell(feature.dtype, word),
    }
}

fn number_cell(dtype: Dtype, word: u64) -> Cell<'static> {
    if dtype.is_float() {
        Cell::Float(f64::from_bits(word))
    } else {
        Cell::Integer(word.cast_signed().into())
    }
}
