//! Finds each table's features, with what its masks read, and checks them against each other.

use std::collections::BTreeSet;

use super::schema::plain;
use super::{Earlier, MASKS, Missing, Purpose, Recipe, Schema, Subject};
use crate::formats::{Coding, Duty, Feature, Field, Input, Intake, Sources};
use crate::graph::{Column, Domain, Dtype};
use crate::{Error, Result};

/// A feature that is others, end to end.
pub struct Vector {
    pub subject: Subject,
    pub name: String,
    pub dtype: Dtype,
    pub members: Vec<String>,
}

impl Schema {
    /// `inputs` are those of all tables.
    pub(super) fn open_features(
        &mut self,
        recipe: &Recipe,
        inputs: &[Input],
        sources: &Sources,
        intake: Intake,
    ) -> Result<()> {
        let holders = self.holders_of_masks(inputs, sources)?;
        for (index, input) in inputs.iter().enumerate() {
            let subject = self.subject(index);
            let (vectors, mut features): (Vec<_>, Vec<_>) =
                sources.features(index, input)?.into_iter().partition(|it| !it.join.is_empty());
            vectors.into_iter().try_for_each(|vector| self.add_vector(subject, vector))?;
            if let Some(split) = self.split_of(subject).filter(|_| holders.contains(&index)) {
                features.extend(split.features(&features));
            }
            for feature in features.iter_mut().filter(|it| it.duty == Duty::Stored) {
                if subject.0 == Domain::Node && feature.duplicates.is_some() {
                    let problem = format!(
                        "the feature {:?} is of nodes, which have no `duplicates`",
                        feature.name
                    );
                    return Err(Error::invalid(problem, "set the table's `repeated`"));
                } else if let Some(earlier) = &recipe.earlier {
                    Earlier::pass_on(
                        self.find_earlier(earlier, subject, &plain(&feature.name)),
                        feature,
                    )?;
                }
            }
            let mut groups = sources.open_features(index, &features, input, intake)?;
            for files in &mut groups {
                files.fills_gaps =
                    self.joined(index).is_some_and(|table| table.missing == Missing::Zero);
                for field in files.fields.iter_mut().filter(|field| field.is_stored()) {
                    field.name = plain(&field.name);
                    require_fitted_shape(field)?;
                }
            }
            match index.checked_sub(self.edge_tables.len()) {
                None => self.edge_tables[index].features = groups,
                Some(at) => self.node_tables[at].features = groups,
            }
        }
        self.vectors.iter().try_for_each(|vector| self.check_members(vector))?;
        self.check_feature_names()
    }

    /// Whose features a table has.
    pub fn subject(&self, table: usize) -> Subject {
        self.joined(table)
            .map_or((Domain::Edge, table), |nodes| (Domain::Node, nodes.node_type.into()))
    }

    /// All that is read of a subject for features and masks.
    pub fn fields(&self, (domain, index): Subject) -> impl Iterator<Item = &Field> {
        let of_edges = self
            .edge_tables
            .get(index)
            .filter(|_| domain == Domain::Edge)
            .map(|table| &table.features);
        let tables = self
            .node_tables
            .iter()
            .filter(move |it| (Domain::Node, it.node_type.into()) == (domain, index));
        let of_nodes = tables
            .filter(|table| table.purpose != Purpose::Assignment)
            .map(|table| &table.features);
        of_edges.into_iter().chain(of_nodes).flatten().flat_map(|files| &files.fields)
    }

    /// The tables that have the columns for the masks of their nodes. A stored graph's masks that no
    /// table has those for are left out.
    fn holders_of_masks(&mut self, inputs: &[Input], sources: &Sources) -> Result<BTreeSet<usize>> {
        let mut holders = BTreeSet::new();
        for split in std::mem::take(&mut self.splits) {
            let columns = split.masks.columns();
            let has = |table: usize, column: &Column| {
                sources.has_columns(table, std::slice::from_ref(column))
                    || inputs[table]
                        .features
                        .iter()
                        .any(|it| Column::Name(it.name.clone()) == *column)
            };
            let tables = self.all_joined().filter(|(at, it)| {
                self.subject(*at) == split.subject && it.purpose == Purpose::Features
            });
            let best =
                tables.map(|(at, _)| (columns.iter().filter(|it| !has(at, it)).count(), at)).min();
            match best {
                _ if split.subject.0 == Domain::Edge || columns.is_empty() => {}
                None | Some((1.., _)) if split.masks.ends.is_some() => continue,
                Some((_, table)) => drop(holders.insert(table)),
                None => {
                    let problem = format!(
                        "the masks go by the column {}, but their nodes have no table",
                        columns[0]
                    );
                    return Err(Error::invalid(
                        problem,
                        "add a [[nodes]] table that has it, or set the masks' `edges`",
                    ));
                }
            }
            self.splits.push(split);
        }
        Ok(holders)
    }

    fn find_earlier<'a>(
        &self,
        all: &'a [Earlier],
        (domain, index): Subject,
        name: &str,
    ) -> Option<&'a Earlier> {
        all.iter().filter(|it| it.domain == domain && it.name == name).find(|it| match domain {
            Domain::Node => it.node_type.as_ref() == self.node_types.get(index),
            Domain::Edge => self.edge_tables[index]
                .edge_type
                .as_ref()
                .is_none_or(|own| it.edge_types.iter().any(|of| of.may_be(own))),
        })
    }

    fn add_vector(&mut self, subject: Subject, feature: Feature) -> Result<()> {
        let Feature { name, dtype, join, .. } = feature.clone();
        let dtype = dtype.unwrap_or(Dtype::F32);
        if !dtype.is_float()
            || (Feature { dtype: None, join: Vec::new(), ..feature }) != Feature::new(&name)
        {
            let problem = format!(
                "the feature {name:?} joins others, and so takes no key but a `dtype` of floats"
            );
            return Err(Error::invalid(problem, "set those keys on the features that it joins"));
        }
        self.vectors.push(Vector {
            subject,
            name: plain(&name),
            dtype,
            members: join.iter().map(|it| plain(it)).collect(),
        });
        Ok(())
    }

    fn check_members(&self, Vector { subject, name, members, .. }: &Vector) -> Result<()> {
        for member in members {
            let (problem, help) = match self
                .fields(*subject)
                .find(|field| field.is_stored() && field.name == *member)
            {
                None => (
                    "is no feature of the same nodes or edges",
                    "list it among their `features` too",
                ),
                Some(field) if field.coding.transform.is_some() => continue,
                Some(field) if field.is_label => {
                    ("holds labels", "give it `transform = \"one-hot\"`")
                }
                Some(field) if field.is_time => {
                    ("holds times", "give it a `transform`, such as \"min-max\"")
                }
                Some(_) => continue,
            };
            return Err(Error::invalid(
                format!("the feature {name:?} joins {member:?}, which {problem}"),
                help,
            ));
        }
        Ok(())
    }

    /// Names become file names, so they must differ even where case does not count.
    fn check_feature_names(&self) -> Result<()> {
        let mut all = Vec::new();
        for (table, subject) in (0..self.num_tables()).map(|table| (table, self.subject(table))) {
            let groups = match self.joined(table) {
                Some(nodes) if let Purpose::Mask(name) = nodes.purpose => {
                    all.push((subject, name));
                    continue;
                }
                Some(nodes) if nodes.purpose == Purpose::Assignment => continue,
                Some(nodes) => &nodes.features,
                None => &self.edge_tables[table].features,
            };
            for field in groups.iter().flat_map(|files| &files.fields) {
                let names = if field.is_split() { MASKS.to_vec() } else { vec![&field.name[..]] };
                all.extend(names.into_iter().map(|name| (subject, name)));
            }
        }
        all.extend(
            self.splits
                .iter()
                .flat_map(|split| split.names().map(|(_, name)| (split.subject, name))),
        );
        all.extend(self.vectors.iter().map(|vector| (vector.subject, &vector.name[..])));
        let mut seen = BTreeSet::new();
        match all.into_iter().find(|(subject, name)| !seen.insert((*subject, name.to_lowercase())))
        {
            Some((_, name)) => Err(Error::invalid(
                format!("two features of one type are named {name}"),
                "rename one, as in `{ name = \"other\", columns = [\"old\"] }`",
            )),
            None => Ok(()),
        }
    }

    /// Whether it uses anything that the first format could not record.
    pub fn is_beyond_first_format(&self) -> bool {
        let remembered = &self.remembered;
        self.features()
            .flat_map(|files| &files.fields)
            .any(|it| it.coding != Coding::default() || !(it.is_stored() || it.is_split()))
            || self.splits.iter().any(|split| split.subject.0 == Domain::Edge)
            || !self.vectors.is_empty()
            || remembered.edges.iter().any(|table| table.keys.filter.is_some())
            || remembered.nodes.iter().any(|table| table.keys.filter.is_some())
    }
}

fn require_fitted_shape(field: &Field) -> Result<()> {
    let coding = &field.coding;
    let fitted = coding.fitted();
    let has_integers = field.is_time && !fitted.of_times;
    if coding.fitted.is_none()
        || coding.is_hot()
        || (coding.is_fitted_for(field.len()) && !has_integers)
    {
        return Ok(());
    }
    let problem = format!(
        "the feature {:?} has another length or kind of value than it was fitted on",
        field.name
    );
    Err(Error::invalid(problem, "declare it as the stored graph's job did"))
}
