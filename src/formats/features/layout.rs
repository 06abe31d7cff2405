//! Works out where each declared feature lies in its files, and what type and shape it has.

use super::coding::{MAX_CELL_LABELS, Transform};
use super::file::FeatureFile;
use super::profile::Holds;
use super::{Duty, Feature, FeatureFiles, Field, Place};
use crate::Result;
use crate::formats::input::Input;
use crate::formats::listing::list;
use crate::formats::names;
use crate::formats::room::Intake;
use crate::formats::source::Source;
use crate::graph::{Column, Dtype};

/// Each is an open file and a buffer while it is exported.
const MAX_FEATURES: usize = 128;

impl FeatureFiles {
    /// Groups `features` by the files that hold them. `table` is the table's own files, of which
    /// the first is source number `first`.
    pub(in crate::formats) fn open(
        table: &[Source],
        first: usize,
        features: &[Feature],
        input: &Input,
        Intake { pipes, room }: Intake,
    ) -> Result<Vec<FeatureFiles>> {
        if features.len() > MAX_FEATURES {
            let what =
                format!("{} features from one table; the most is {MAX_FEATURES}", features.len());
            let remedy =
                "make a vector of them, as in `{ name = \"x\", columns = [\"first..last\"] }`";
            return Err(table[0].file.unsupported(what, remedy).into());
        }
        let (own, beside): (Vec<_>, Vec<_>) =
            features.iter().cloned().partition(|feature| feature.files.is_empty());
        let mut groups = Vec::new();
        if !own.is_empty() {
            let files = table.iter().map(|source| FeatureFile::of_source(source, &own, room));
            groups.push(Self::new(files.collect::<Result<_>>()?, &own, Place::InTable(first))?);
        }
        for feature in beside {
            let stored = list(&feature.files, &Input { filter: None, ..input.clone() }, pipes)?
                .files
                .into_iter();
            let files = stored.map(|stored| FeatureFile::open(stored, &feature, input, room));
            let files = files.collect::<Result<Vec<_>>>()?;
            let counts = files.iter().map(FeatureFile::count_rows).collect::<Result<_>>()?;
            groups.push(Self::new(files, &[feature], Place::Beside(counts))?);
        }
        Ok(groups)
    }

    /// A feature has the first file's shape, and a type that holds those of all files.
    fn new(files: Vec<FeatureFile>, features: &[Feature], place: Place) -> Result<FeatureFiles> {
        let mut fields: Vec<Field> = Vec::new();
        let mut width = 0usize;
        for (index, feature) in features.iter().enumerate() {
            let filled = || files.iter().filter(|it| it.has_rows() && !it.profile(index).is_empty);
            let model =
                filled().next().or(files.iter().find(|it| it.has_rows())).unwrap_or(&files[0]);
            let coding = feature.coding();
            let is_multi_hot = coding.transform == Some(Transform::MultiHot);
            let mut shape = model.shape_of(index);
            if is_multi_hot {
                shape = vec![shape.first().map_or(0, |&len| len).max(MAX_CELL_LABELS as u64)];
            }
            // Beside a scalar `x`, `y` is a coordinate.
            let is_coordinate = feature.name.eq_ignore_ascii_case("y")
                && fields.iter().any(|it| it.name.eq_ignore_ascii_case("x") && it.shape.is_empty());
            let is_target = names::is_label(&feature.name) && shape.is_empty() && !is_coordinate;
            let holds = holds(&files, index, is_target);
            let has_numbers =
                |file: &&FeatureFile| matches!(file.profile(index).holds, Holds::Numbers(_));
            if let Some(odd) = filled().find(has_numbers).filter(|_| holds == Holds::Times) {
                let what =
                    format!("numbers in {:?} as times, which other files have there", feature.name);
                return Err(odd
                    .stored()
                    .unsupported(what, "give every file the same columns")
                    .into());
            }
            let is_label =
                feature.has_labels() || (holds == Holds::Labels && feature.dtype.is_none());
            let is_time = holds == Holds::Times && !is_label;
            let [dtype, stored_dtype] = match holds {
                _ if coding.is_hot() => [Dtype::I64, feature.dtype.unwrap_or(Dtype::U8)],
                _ if is_label => [Dtype::I64; 2],
                _ if feature.duty == Duty::Order => [Dtype::F64; 2],
                Holds::Numbers(own) => coding.dtypes(own, feature.dtype, false),
                Holds::Times | Holds::Labels => coding.dtypes(Dtype::I64, feature.dtype, is_time),
            };
            let field = Field {
                name: feature.name.clone(),
                dtype,
                shape,
                is_label,
                duty: feature.duty.clone(),
                coding,
                stored_dtype,
                classes: feature.classes.clone(),
                is_time,
                time_format: feature.time_format.clone(),
                is_target,
                offset: width,
            };
            width = width.saturating_add(field.bytes());
            if let Some((what, remedy)) = field.fault(width) {
                let what = format!("the feature {:?}: {what}", field.name);
                return Err(model.stored().unsupported(what, remedy).into());
            }
            // Lists that there is no room to measure cannot be read either: the job will be refused.
            if files.iter().all(|file| file.is_surveyed)
                && !is_multi_hot
                && let Some(odd) = filled().find(|file| file.shape_of(index) != field.shape)
            {
                let what = format!("{:?} in another shape than the files before", field.name);
                return Err(odd
                    .stored()
                    .unsupported(what, "give every file the same columns")
                    .into());
            }
            fields.push(field);
        }
        Ok(FeatureFiles { files, fields, width, fills_gaps: false, place })
    }
}

/// What one feature holds in all the `files`.
fn holds(files: &[FeatureFile], feature: usize, is_target: bool) -> Holds {
    let profiles: Vec<_> =
        files.iter().filter(|it| it.has_rows()).map(|it| it.profile(feature)).collect();
    let filled = || profiles.iter().filter(|profile| !profile.is_empty);
    match filled().map(|profile| profile.holds).reduce(Holds::or) {
        Some(Holds::Numbers(dtype))
            if is_target
                && !dtype.is_signed_integer()
                && filled().all(|it| it.is_whole)
                && profiles.iter().any(|it| it.has_gaps) =>
        {
            Holds::Numbers(Dtype::I64)
        }
        Some(holds) if is_target || filled().any(|profile| profile.length.is_some()) => holds,
        _ => profiles
            .iter()
            .map(|it| it.holds)
            .reduce(Holds::or)
            .unwrap_or(Holds::Numbers(Dtype::F64)),
    }
}

impl Feature {
    /// Its columns as declared. In files of its own, it has all of them unless it says otherwise.
    pub(crate) fn wanted_columns(&self) -> Vec<Column> {
        if self.columns.is_empty() && self.files.is_empty() {
            vec![Column::Name(self.name.clone())]
        } else {
            self.columns.clone()
        }
    }
}
