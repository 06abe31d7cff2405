//! Looks at the start of a file, to learn what each feature's columns hold.

use super::profile::{Doubt, Holds, Profile, Seen};
use super::{Feature, Transform};
use crate::Result;
use crate::formats::cell::Cell;
use crate::formats::columnar::{ColumnType, ColumnarFile, Meaning, Scan, Values};
use crate::formats::names::{self, Declared, Marker};
use crate::formats::room::{Measure, Room};
use crate::formats::source::Source;
use crate::formats::text::TextFile;
use crate::graph::{Column, WeightType};

/// One feature in one file.
pub struct Survey<'a> {
    pub source: &'a Source,
    pub feature: &'a Feature,
    /// The bytes that looking into the file may take.
    pub room: usize,
}

impl Survey<'_> {
    pub fn of_text(&self, text: &TextFile, columns: &[usize]) -> Result<Vec<Profile>> {
        let Source { file, columns: all, .. } = self.source;
        let declared = |column: usize| match all.names.get(column).and_then(|it| names::marker(it))
        {
            Some(Marker::Holds(declared)) => Some(declared),
            _ => text.declared(column),
        };
        let mut seen: Vec<_> = columns
            .iter()
            .map(|&column| Seen::new(declared(column), self.is_target() && columns.len() == 1))
            .collect();
        let stored: Vec<_> =
            columns.iter().map(|&it| all.implied(it).is_none().then_some(it)).collect();
        if !self.feature.has_labels() && stored.iter().any(Option::is_some) {
            text.for_each_row(file, 0, |_, row| {
                for (seen, column) in seen.iter_mut().zip(&stored).filter(|_| !row.is_blank()) {
                    if let Some(field) = column.and_then(|column| row.get(column)) {
                        seen.see(field, &text.with_point(field));
                    }
                }
                Ok(!seen.iter().any(Seen::is_enough))
            })?;
        }
        seen.into_iter().zip(columns).map(|(seen, &column)| self.conclude(seen, column)).collect()
    }

    /// That of a column of this type, or of an implied one. Also says whether there was room to
    /// look. If not, the profile only serves to tell what budget the job needs.
    pub fn of_column(
        &self,
        table: &ColumnarFile,
        column: usize,
        own: Option<&ColumnType>,
    ) -> Result<(Profile, bool)> {
        let Source { file, columns, .. } = self.source;
        let Some(own) = own else { return Ok((self.conclude(Seen::default(), column)?, true)) };
        let meaning = own.require(&columns.names[column], "features");
        let meaning = meaning.map_err(|problem| file.bad_columns(problem))?;
        let mut profile = Profile::of(match meaning {
            Meaning::Time => Holds::Times,
            _ => meaning.dtype().map_or(Holds::Labels, Holds::Numbers),
        });
        if self.feature.transform == Some(Transform::MultiHot) {
            return Ok((Profile::of(Holds::Labels), true));
        }
        let may_be_classes = self.is_target()
            && !own.is_list
            && meaning.dtype().is_some_and(|it| !it.is_signed_integer());
        if !(own.is_list
            || may_be_classes
            || (meaning == Meaning::Text && !self.feature.has_labels()))
        {
            return Ok((profile, true));
        }
        let peak = |measure| {
            table.appetite(file, columns, &[column], measure).map(|it| it.each + it.largest)
        };
        if peak(Measure::Bound)? > self.room && peak(Measure::Exact)? > self.room {
            let mean = own.is_list.then(|| table.reader.mean_length(file, column)).transpose()?;
            return Ok((Profile { length: mean.map(|mean| mean.max(1)), ..profile }, false));
        }

        let mut seen = Seen::new(Some(Declared::Strings), may_be_classes);
        let room = &Room::new(self.room, std::env::temp_dir());
        let batch_rows = match meaning {
            _ if own.is_list => 1,
            Meaning::Text => 16,
            _ => 4096,
        };
        let scan =
            Scan { rows: 0..table.reader.rows(), batch_rows, coded_columns: 0, filter: None, room };
        table.scan(file, columns, &[column], scan, &mut |_, values| {
            if own.is_list {
                profile.length = length_of(values[0]);
                return Ok(profile.length.is_none());
            }
            for cell in values[0].cells() {
                match cell {
                    Cell::Text(text) => seen.see(text, text),
                    Cell::Null => seen.see_number(None),
                    number => seen.see_number(Some(
                        number.weight(WeightType::F64).map_or(f64::NAN, f64::from_bits),
                    )),
                }
            }
            Ok(!seen.is_enough())
        })?;
        let profile = match meaning {
            _ if own.is_list => Profile {
                is_empty: profile.length.is_none(),
                length: profile.length.or(Some(1)),
                ..profile
            },
            Meaning::Text => self.conclude(seen, column)?,
            _ => seen.with_classes(profile),
        };
        Ok((profile, true))
    }

    fn is_target(&self) -> bool {
        names::is_label(&self.feature.name) && self.feature.dtype.is_none()
    }

    fn conclude(&self, mut seen: Seen, column: usize) -> Result<Profile> {
        let Feature { name, dtype, time_format, .. } = self.feature;
        match self.source.columns.implied(column).map(|implied| implied.cell(0)) {
            Some(Cell::Untyped(text)) => seen.see(text, text),
            Some(Cell::Integer(_)) => seen.see(b"0", b"0"),
            _ => {}
        }
        let (what, remedy) = match seen.conclude() {
            _ if self.feature.has_labels() => return Ok(Profile::of(Holds::Labels)),
            _ if time_format.is_some() => return Ok(Profile::of(Holds::Times)),
            Ok(profile) => return Ok(profile),
            // The row that does not fit will be named.
            Err(Doubt::Numeral(_)) if let Some(dtype) = *dtype => {
                return Ok(Profile::of(Holds::Numbers(dtype)));
            }
            Err(Doubt::Numeral(text)) => (
                format!("{name:?} as numbers, since it holds {text:?}, nor surely as labels"),
                "write plain numbers, and vectors in brackets; or set `decimal-comma = true` for the table, or `labels = true` for the feature",
            ),
            Err(Doubt::DayAndMonth(text)) => (
                format!(
                    "{name:?} as times, since the day and the month of such as {text:?} may be either way round"
                ),
                "in a job or changes file, give the feature its pattern, such as `time-format = \"%d/%m/%Y\"` or `\"%m/%d/%y %H:%M\"`",
            ),
        };
        Err(self.source.file.unsupported(what, remedy).into())
    }
}

/// Whether a column of a text file would be stored as labels, among which `NA` is one.
pub fn holds_words(source: &Source, column: std::num::NonZeroUsize) -> bool {
    let feature = &Feature { columns: vec![Column::Position(column)], ..Feature::default() };
    let survey = Survey { source, feature, room: 0 };
    let profiles = source.text().and_then(|text| survey.of_text(text, &[column.get() - 1]).ok());
    profiles.is_some_and(|profiles| profiles[0].holds == Holds::Labels)
}

/// The length of the list in a batch of one row, unless that is null or empty.
fn length_of(values: &Values) -> Option<u64> {
    match values.lengths.first() {
        Some(&length) => Some(length as u64).filter(|&length| length > 0),
        None => (!values.words.is_empty()).then_some(values.repeats.len() as u64),
    }
}
