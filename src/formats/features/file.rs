//! One file of features, of whichever format.

use super::choices::Choice;
use super::profile::{Holds, Profile};
use super::survey::Survey;
use super::{Duty, Feature};
use crate::Result;
use crate::formats::columns::Role;
use crate::formats::input::Input;
use crate::formats::listing::ListedFile;
use crate::formats::node_columns::{NodeColumns, Rest};
use crate::formats::npy::{self, NpyValues};
use crate::formats::room::{Appetite, Measure};
use crate::formats::source::{Body, Source};

#[derive(Debug)]
pub struct FeatureFile {
    pub(super) origin: Origin,
    /// Each feature's columns, and what each of those holds. Empty if the file has no rows.
    pub(super) columns: Vec<Vec<(usize, Profile)>>,
    pub(super) choices: Vec<Choice>,
    /// There was room to look at all of them.
    pub is_surveyed: bool,
}

#[derive(Debug)]
pub(super) enum Origin {
    Table(Box<Source>),
    /// An array whose rows are those of one feature.
    Array(Box<ListedFile>, NpyValues),
}

/// How many rows a file has.
#[derive(Debug, Default, Clone, Copy)]
pub struct RowCount {
    pub filled: u64,
    /// With the blank lines of text.
    pub all: u64,
    /// How many of those come last.
    pub trailing: u64,
}

impl FeatureFile {
    /// One of a table's own files. Looking into it may take `room` bytes.
    pub fn of_source(source: &Source, features: &[Feature], room: usize) -> Result<FeatureFile> {
        let origin = Origin::Table(Box::new(Source { warnings: Vec::new(), ..source.clone() }));
        let mut file =
            FeatureFile { origin, columns: Vec::new(), choices: Vec::new(), is_surveyed: true };
        let refusal = || {
            let remedy = "name the files that hold the feature, with `files`";
            Err(source.file.unsupported("features from a file of nothing but ids", remedy).into())
        };
        let types = match &source.body {
            _ if source.estimated_rows == 0 => return Ok(file),
            Body::Text(text) if text.lists.is_none() => Vec::new(),
            Body::Columnar(table) if !source.columns.names.is_empty() => {
                table.reader.types(&source.file)?
            }
            Body::Text(_) | Body::Columnar(_) | Body::Numbers(_) => return refusal(),
        };
        for (at, feature) in features.iter().enumerate() {
            if let Duty::Choice(choices) = &feature.duty {
                for (number, condition) in choices {
                    let filter = condition.of_source(source, features)?;
                    file.choices.push(Choice { feature: at, number: *number, filter });
                }
                file.columns.push(Vec::new());
                continue;
            }
            let own = source.columns.width - source.columns.implied.len();
            let columns = match feature.wanted_columns() {
                wanted if wanted.is_empty() => Ok((0..own).collect()),
                wanted => source.columns.locate_all(&wanted),
            };
            let columns = columns.map_err(|problem| source.file.bad_columns(problem))?;
            let survey = Survey { source, feature, room };
            let mut profiles =
                source.text().map_or(Ok(Vec::new()), |text| survey.of_text(text, &columns))?;
            if let Body::Columnar(table) = &source.body {
                for &column in &columns {
                    let (profile, had_room) = survey.of_column(table, column, types.get(column))?;
                    file.is_surveyed &= had_room;
                    profiles.push(profile);
                }
            }
            file.columns.push(columns.into_iter().zip(profiles).collect());
        }
        Ok(file)
    }

    /// A file that holds just one feature of a table, and that is read as the `table` is.
    pub fn open(
        stored: ListedFile,
        feature: &Feature,
        table: &Input,
        room: usize,
    ) -> Result<FeatureFile> {
        if stored.ends()?.0.starts_with(npy::MAGIC) {
            if !feature.columns.is_empty() {
                let remedy = "leave `columns` out, or slice the array";
                return Err(stored.unsupported("only some columns of an array", remedy).into());
            }
            let array = NpyValues::open(&stored)?;
            let only = vec![(0, Profile::of(Holds::Numbers(array.dtype())))];
            let columns = if array.rows > 0 { vec![only] } else { Vec::new() };
            return Ok(FeatureFile {
                origin: Origin::Array(Box::new(stored), array),
                columns,
                choices: Vec::new(),
                is_surveyed: true,
            });
        }
        let input = Input {
            features: vec![feature.clone()],
            node_columns: Some(NodeColumns { rest: Rest::All, ..NodeColumns::default() }),
            format: None,
            src: None,
            dst: None,
            weight: None,
            relation: None,
            filter: None,
            ..table.clone()
        };
        Self::of_source(&Source::open(stored, Role::Nodes, &input, None)?, &input.features, room)
    }

    pub fn stored(&self) -> &ListedFile {
        match &self.origin {
            Origin::Table(source) => &source.file,
            Origin::Array(stored, _) => stored,
        }
    }

    /// The columns of each of its choices in turn.
    pub(super) fn judged_columns(&self) -> impl Iterator<Item = usize> {
        self.choices.iter().flat_map(|choice| choice.filter.columns.iter().copied())
    }

    pub fn has_rows(&self) -> bool {
        !self.columns.is_empty()
    }

    /// For text, this reads the whole file.
    pub fn count_rows(&self) -> Result<RowCount> {
        let exactly = |rows| Ok(RowCount { filled: rows, all: rows, trailing: 0 });
        let source = match &self.origin {
            Origin::Table(source) => source,
            Origin::Array(_, array) => return exactly(array.rows),
        };
        let Some(text) = source.text().filter(|_| self.has_rows()) else {
            return exactly(source.estimated_rows);
        };
        let mut count = RowCount { all: text.preamble.blanks, ..RowCount::default() };
        text.for_each_row(&source.file, 0, |_, row| {
            count.all += 1;
            count.filled += u64::from(!row.is_blank());
            count.trailing = if row.is_blank() { count.trailing + 1 } else { 0 };
            Ok(true)
        })?;
        Ok(count)
    }

    /// What a feature holds, taking its columns together. The file must have rows.
    pub fn profile(&self, feature: usize) -> Profile {
        let all = || self.columns[feature].iter().map(|&(_, profile)| profile);
        let filled = all().filter(|profile| !profile.is_empty).map(|profile| profile.holds);
        let first = all().next().unwrap_or(Profile::of(Holds::Labels));
        Profile {
            holds: filled.reduce(Holds::or).unwrap_or(first.holds),
            is_empty: all().all(|profile| profile.is_empty),
            ..first
        }
    }

    pub fn shape_of(&self, feature: usize) -> Vec<u64> {
        match (&self.origin, self.columns.get(feature).map(Vec::as_slice)) {
            (Origin::Array(_, array), _) => array.shape.clone(),
            (_, None | Some([] | [(_, Profile { length: None, .. })])) => Vec::new(),
            (_, Some(columns)) => vec![columns.iter().map(|(_, it)| it.length.unwrap_or(1)).sum()],
        }
    }

    pub fn appetite(&self, measure: Measure) -> Result<Appetite> {
        let Origin::Table(source) = &self.origin else { return Ok(Appetite::default()) };
        let columns = self.columns.iter().flatten().map(|&(column, _)| column);
        let columns = Vec::from_iter(self.judged_columns().chain(columns));
        Ok(match &source.body {
            Body::Columnar(table) if self.has_rows() => {
                table.appetite(&source.file, &source.columns, &columns, measure)?
            }
            _ => source.appetite(measure)?,
        })
    }
}
