//! Features as columns of a table: labels by their names, times as times, and vectors as lists.

use std::collections::BTreeSet;
use std::io::Write;

use crate::Result;
use crate::formats::NO_TIME;
use crate::store::table::{Cells, TableColumn};
use crate::store::{ArrayReader, ColumnType, Graph, Part, StoredFeature, TableWriter};

/// For each column, the features of different types that fill it.
pub struct FeatureColumns<'a>(Vec<Vec<&'a StoredFeature>>);

/// The same, with their arrays in one part.
pub struct FeatureRows<'a> {
    columns: Vec<Vec<(&'a StoredFeature, ArrayReader)>>,
    words: Vec<u64>,
}

impl<'a> FeatureColumns<'a> {
    /// Features of one name share a column if they are alike.
    pub fn new(features: impl Iterator<Item = &'a StoredFeature>) -> Self {
        let mut columns = Vec::<Vec<&StoredFeature>>::new();
        for feature in features {
            let is_alike =
                |other: &StoredFeature| other.name == feature.name && kind(other) == kind(feature);
            match columns.iter_mut().find(|column| is_alike(column[0])) {
                Some(column) => column.push(feature),
                None => columns.push(vec![feature]),
            }
        }
        FeatureColumns(columns)
    }

    /// Adds them to some other `columns`. A name that is taken gets a `_` at its end.
    pub fn declare(&self, columns: &mut Vec<TableColumn>) {
        let mut taken =
            BTreeSet::from_iter(columns.iter().map(|column| column.name.to_lowercase()));
        for features in &self.0 {
            let mut name = features[0].name.clone();
            while !taken.insert(name.to_lowercase()) {
                name.push('_');
            }
            let (of, cells) = kind(features[0]);
            columns.push(TableColumn { name, of, cells });
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flatten().map(|feature| &feature.file[..])
    }

    /// For a `part` that has so many nodes or edges of each type.
    pub fn open(&self, graph: &Graph, part: &Part, counts: &[u64]) -> Result<FeatureRows<'a>> {
        let open = |&feature: &&'a StoredFeature| {
            Ok((feature, graph.feature(part, feature, feature.rows_among(counts), 0)?))
        };
        let columns = self.0.iter().map(|features| features.iter().map(open).collect());
        Ok(FeatureRows { columns: columns.collect::<Result<_>>()?, words: Vec::new() })
    }
}

impl FeatureRows<'_> {
    /// Takes the values of the next node or edge, which has this type, to any `table`.
    pub fn next(
        &mut self,
        of_type: usize,
        mut table: Option<&mut TableWriter<impl Write + Send>>,
    ) -> Result<()> {
        for column in &mut self.columns {
            let own =
                column.iter_mut().find(|(feature, _)| feature.covers(feature.domain, of_type));
            let feature = own
                .map(|(feature, array)| {
                    array.words(feature.len(), &mut self.words).map(|()| *feature)
                })
                .transpose()?;
            let Some(table) = &mut table else { continue };
            match feature.map(|feature| (feature, self.words[0])) {
                Some((feature, _)) if !feature.shape.is_empty() => table.push_list(&self.words),
                Some((StoredFeature { classes: Some(classes), .. }, class)) => {
                    match classes.get(class as usize) {
                        Some(name) => table.push(name.as_bytes()),
                        None => table.push_null(),
                    }
                }
                Some((feature, word))
                    if feature.time.is_none() || word.cast_signed() != NO_TIME =>
                {
                    table.push(&word.to_le_bytes())
                }
                _ => table.push_null(),
            }?;
        }
        Ok(())
    }
}

fn kind(feature: &StoredFeature) -> (ColumnType, Cells) {
    let is_list = !feature.shape.is_empty();
    let of = match feature {
        StoredFeature { classes: Some(_), .. } if !is_list => ColumnType::Text,
        StoredFeature { time: Some(_), .. } => ColumnType::Time,
        _ => feature.dtype.into(),
    };
    (of, if is_list { Cells::ListOrNull } else { Cells::OneOrNull })
}
