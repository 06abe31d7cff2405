//! What a step can require of its keys and of the graph's outline, and the fault if that fails.

use std::collections::BTreeSet;

use super::nodes::Nodes;
use crate::formats::MAX_FEATURE_BYTES;
use crate::graph::{Domain, EdgeType};
use crate::plan::WEIGHT;
use crate::plan::is_plain;
use crate::plan::outline::{Outline, Outlined, Values};

pub const MAX_HOPS: u64 = 64;

/// What is wrong with one of a step's keys.
pub struct Fault {
    pub key: &'static str,
    pub problem: String,
    pub help: String,
}

pub type Checked<T = ()> = Result<T, Fault>;

pub fn fault<T>(key: &'static str, problem: impl ToString, help: impl ToString) -> Checked<T> {
    Err(Fault { key, problem: problem.to_string(), help: help.to_string() })
}

pub fn within(key: &'static str, value: u64, most: u64) -> Checked {
    if (1..=most).contains(&value) {
        return Ok(());
    }
    fault(
        key,
        format!("`{key}` must be from 1 to {most}, not {value}"),
        format!("set `{key}` to such a number"),
    )
}

pub fn plain(key: &'static str, name: &str) -> Checked {
    if is_plain(name) {
        return Ok(());
    }
    fault(
        key,
        format!("{name:?} cannot be a name"),
        "use from 1 to 50 letters, digits, `_` and `-`",
    )
}

impl Outline {
    /// The place of a node type, which need not be named if there is only one.
    pub fn node_type(&self, key: &'static str, name: Option<&String>) -> Checked<usize> {
        let help = match self.node_types.join(", ") {
            known if known.is_empty() => "the graph has no types".into(),
            known => format!("choose one of {known}"),
        };
        match (name, self.node_types.iter().position(|known| Some(known) == name)) {
            (_, Some(place)) => Ok(place),
            (None, _) if self.node_types.len() <= 1 => Ok(0),
            (None, _) => fault(key, "the nodes need a `type`", help),
            (Some(name), _) => fault(key, format!("there is no node type {name}"), help),
        }
    }

    /// The edge types with these `names`, or all if there is none.
    pub fn edge_types(&self, key: &'static str, names: &[String]) -> Checked<BTreeSet<usize>> {
        EdgeType::choose(&self.edge_types, names).or_else(|name| {
            let known: Vec<_> = self.edge_types.iter().take(20).map(EdgeType::to_string).collect();
            let help = match known.join(", ") {
                known if known.is_empty() => "the graph has no types".into(),
                known => format!("name a relation or a type: there are {known}"),
            };
            fault(key, format!("there are no edges of the type {name}"), help)
        })
    }

    pub fn nodes(&self, nodes: &Nodes) -> Checked {
        let ways = [
            !nodes.paths.is_empty(),
            nodes.ids.is_some(),
            nodes.mask.is_some(),
            nodes.range.is_some(),
        ];
        if ways.into_iter().filter(|&given| given).count() > 1 {
            return fault(
                "nodes",
                "the nodes are given twice",
                "keep one of `paths`, `ids`, `mask` and `range`",
            );
        } else if nodes.range.is_some_and(|[first, end]| first > end) {
            return fault(
                "nodes",
                "the range ends before it starts",
                "give the first number first",
            );
        }
        let name = nodes.node_type.as_ref();
        let owner = name.map(|name| self.node_type("nodes", Some(name))).transpose()?;
        if nodes.ids.is_some() {
            self.node_type("nodes", name)?;
        }
        let types = owner.map_or(self.all(Domain::Node), |owner| BTreeSet::from([owner]));
        if let Some(Err(error)) =
            nodes.filter.as_ref().map(|it| self.filters(it, Domain::Node, &types))
        {
            return fault("nodes", &error, error.help().unwrap_or_default());
        }
        nodes.mask.iter().try_for_each(|mask| {
            self.numbers("nodes", mask, Domain::Node, &BTreeSet::from_iter(owner))?;
            self.integers("nodes", mask, Domain::Node, true)
        })
    }

    pub fn owners(&self, name: &str, domain: Domain) -> BTreeSet<usize> {
        self.named(name, domain).map(|feature| feature.owner).collect()
    }

    fn named(&self, name: &str, domain: Domain) -> impl Iterator<Item = &Outlined> {
        self.features.iter().filter(move |feature| feature.name == name && feature.domain == domain)
    }

    /// The feature `name`, which all the `owners` must have. All that have it have it alike.
    pub fn find(
        &self,
        key: &'static str,
        name: &str,
        domain: Domain,
        owners: &BTreeSet<usize>,
    ) -> Checked<Values> {
        let Some(first) = self.named(name, domain).next() else {
            let noun = if domain == Domain::Node { "node" } else { "edge" };
            let known = self.features.iter().filter(|feature| feature.domain == domain);
            let known = Vec::from_iter(BTreeSet::from_iter(known.map(|feature| &feature.name[..])));
            let help = match (known.join(", "), domain) {
                (known, _) if !known.is_empty() => format!("at this step there are {known}"),
                (_, Domain::Node) => "add a [[nodes]] table that holds it".into(),
                (_, Domain::Edge) => "list it in the input's `features`".into(),
            };
            return match name {
                "" => fault(key, format!("the step needs `{key}`, a {noun} feature"), help),
                _ => fault(key, format!("there is no {noun} feature {name}"), help),
            };
        };
        if let Some(&owner) = owners.difference(&self.owners(name, domain)).next() {
            let problem = format!("{} have no feature {name}", self.in_words(domain, owner));
            return fault(
                key,
                problem,
                if key == "feature" {
                    "set `missing = \"zero\"`, or leave them out with `edge-types`"
                } else {
                    "give them one, or leave them out with `edge-types`"
                },
            );
        } else if self.named(name, domain).any(|other| other.values != first.values) {
            let problem = format!("the feature {name} is not alike in all types");
            return fault(key, problem, "give each the same `dtype` and length, or rename one");
        }
        Ok(first.values)
    }

    pub fn numbers(
        &self,
        key: &'static str,
        name: &str,
        domain: Domain,
        owners: &BTreeSet<usize>,
    ) -> Checked<Values> {
        match self.find(key, name, domain, owners)? {
            values if values.are_labels => {
                fault(key, format!("{name} holds labels"), "choose a feature of numbers")
            }
            values => Ok(values),
        }
    }

    pub fn integers(&self, key: &'static str, name: &str, domain: Domain, scalar: bool) -> Checked {
        match self.find(key, name, domain, &BTreeSet::new())? {
            Values { dtype, .. } if dtype.is_float() => fault(
                key,
                format!("{name} holds {dtype}, not integers"),
                "set its `dtype` to \"i64\"",
            ),
            Values { len: len @ 2.., .. } if scalar => {
                fault(key, format!("{name} has {len} values in a row"), "choose a feature with one")
            }
            _ => Ok(()),
        }
    }

    pub fn weights(&self, name: &Option<String>, owners: &BTreeSet<usize>) -> Checked {
        name.iter().try_for_each(|name| self.edge_values("weights", name, owners).map(drop))
    }

    /// One number for each edge: a feature, or the weights.
    pub fn edge_values(
        &self,
        key: &'static str,
        name: &str,
        owners: &BTreeSet<usize>,
    ) -> Checked<Values> {
        if name == WEIGHT && self.owners(name, Domain::Edge).is_empty() {
            return match self.weight_type {
                Some(weights) => Ok(Values::new(weights.dtype(), 1)),
                None => fault(
                    key,
                    "the graph has no weights",
                    "set the input's `weight`, or name an edge feature",
                ),
            };
        }
        match self.numbers(key, name, Domain::Edge, owners)? {
            Values { len: len @ 2.., .. } => {
                fault(key, format!("{name} has {len} values in a row"), "choose a feature with one")
            }
            values => Ok(values),
        }
    }

    /// Adds a feature. Its name becomes a file's, so it must be new even where case does not count.
    pub fn store(
        &mut self,
        key: &'static str,
        name: &str,
        domain: Domain,
        owners: &BTreeSet<usize>,
        values: Values,
    ) -> Checked {
        plain(key, name)?;
        let is_taken = |known: &Outlined| {
            known.domain == domain && known.name.to_lowercase() == name.to_lowercase()
        };
        let hides_weights = (domain, name) == (Domain::Edge, WEIGHT) && self.weight_type.is_some();
        if hides_weights || self.features.iter().any(is_taken) {
            return fault(
                key,
                format!("there is a feature {name} already"),
                format!("set another `{key}`"),
            );
        } else if values.len * values.dtype.bytes() as u64 > MAX_FEATURE_BYTES as u64 {
            return fault(
                key,
                format!("a row of {name} would be over 256 KiB"),
                "split the feature",
            );
        }
        owners.iter().for_each(|&owner| self.add(name, domain, owner, values));
        Ok(())
    }
}
