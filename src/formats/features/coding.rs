//! What is done to a feature's values between its file and its array, as a job asks for it.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::fitted::Fitted;
use crate::formats::cell::Cell;
use crate::graph::Dtype;

/// The most labels in one cell of a multi-hot feature.
pub const MAX_CELL_LABELS: usize = 64;
/// A time that is missing, as NumPy has it.
pub const NO_TIME: i64 = i64::MIN;
const MAX_BUCKETS: usize = 1000;
/// The manifest lists the quantiles of each value of a vector.
const MAX_RANKED_VALUES: usize = 16;

/// What stands for a value that a feature lacks.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Fill {
    /// Nothing: the job fails.
    Fail,
    /// 0, or no class.
    Zero,
    /// NaN, or NaT among times.
    Nan,
    /// The mean of the other values.
    Mean,
    /// This number.
    Number(f64),
}

/// How a feature's values are made fit for a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Transform {
    /// To a mean of 0 and a population deviation of 1.
    Standard,
    /// The least value to 0, and the greatest to 1.
    MinMax,
    /// The natural logarithm of 1 more than the value.
    Log,
    /// The share of values that are less, from 0 to 1.
    Quantile,
    /// The number of the value's bucket, from 0.
    Buckets,
    /// A vector with a 1 for the class.
    OneHot,
    /// A vector with a 1 for each of the classes in a cell or a list.
    MultiHot,
}

/// Where the buckets of a feature meet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a number of buckets, or a list of where each but the first starts"
)]
#[non_exhaustive]
pub enum Buckets {
    /// So many, with about as many values each.
    Count(usize),
    /// The least value of each but the first.
    Starts(Vec<f64>),
}

/// Which value an edge's feature takes where duplicates merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Aggregate {
    /// That of the first row.
    First,
    /// That of the last row.
    Last,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Their sum, in input order.
    Sum,
}

/// All that a job says of that for one feature, with what was fitted: its `encoding` in a manifest.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Fill>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transform: Option<Transform>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buckets: Option<Buckets>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates: Option<Aggregate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub join: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitted: Option<Fitted>,
}

/// A problem, and the way out.
pub type Fault = (&'static str, &'static str);

impl Coding {
    /// Whether its values are held back until all have been read, and are computed from those.
    pub fn is_computed(&self) -> bool {
        self.transform.is_some() || self.missing == Some(Fill::Mean)
    }

    /// Whether they depend on other rows.
    pub fn needs_fit(&self) -> bool {
        let is_fixed = matches!(self.transform, None | Some(Transform::Log))
            || matches!(self.buckets, Some(Buckets::Starts(_)));
        !is_fixed || self.missing == Some(Fill::Mean)
    }

    pub fn is_hot(&self) -> bool {
        matches!(self.transform, Some(Transform::OneHot | Transform::MultiHot))
    }

    /// Whether later duplicates change it.
    pub fn aggregates(&self) -> bool {
        self.duplicates.is_some_and(|rule| rule != Aggregate::First)
    }

    /// The types that numbers or times are read as and stored as, given their `own` and any that is
    /// `declared`.
    pub(super) fn dtypes(&self, own: Dtype, declared: Option<Dtype>, is_time: bool) -> [Dtype; 2] {
        let is_sum = self.duplicates == Some(Aggregate::Sum);
        let natural = match self.transform {
            Some(Transform::Buckets) => Dtype::I64,
            Some(_) => Dtype::F32,
            None if is_time => Dtype::I64,
            None if own.is_float() && !is_sum => own,
            None if own.is_float() || self.fills_fractions() => Dtype::F64,
            None if is_sum => Dtype::I64,
            None => own,
        };
        let stored = declared.unwrap_or(natural);
        let held = if own == Dtype::F32 && !is_sum { own } else { Dtype::F64 };
        [if self.is_computed() { held } else { stored }, stored]
    }

    fn fills_fractions(&self) -> bool {
        match self.missing {
            Some(Fill::Number(value)) => value.fract() != 0.0,
            fill => matches!(fill, Some(Fill::Nan | Fill::Mean)),
        }
    }

    /// What does not suit a feature of labels, of times or of so many numbers, which is `stored` so.
    pub(super) fn fault(
        &self,
        is_label: bool,
        is_time: bool,
        len: usize,
        stored: Dtype,
    ) -> Option<Fault> {
        let computes = self.transform.is_some() && !self.is_hot();
        let is_arithmetic = computes
            || matches!(self.missing, Some(Fill::Nan | Fill::Mean | Fill::Number(_)))
            || matches!(self.duplicates, Some(Aggregate::Min | Aggregate::Max | Aggregate::Sum));
        let has_fractions = match self.transform {
            Some(transform) => computes && transform != Transform::Buckets,
            None => self.fills_fractions() && !is_time,
        };
        let are_buckets = match &self.buckets {
            Some(Buckets::Count(count)) => (2..=MAX_BUCKETS).contains(count),
            Some(Buckets::Starts(starts)) => {
                (1..MAX_BUCKETS).contains(&starts.len())
                    && starts.is_sorted_by(|a, b| a < b)
                    && starts.iter().all(|start| start.is_finite())
            }
            None => true,
        };
        let faults = [
            (
                is_label && is_arithmetic,
                "it holds labels, which cannot be computed with",
                "labels take `missing = \"zero\"`, `one-hot` or `multi-hot`, and the `first` or `last` of duplicates",
            ),
            (
                is_time && self.duplicates == Some(Aggregate::Sum),
                "times cannot be added",
                "take their `min`, `max`, `first` or `last`",
            ),
            (
                has_fractions && !stored.is_float(),
                "its `dtype` cannot hold fractions or NaN",
                "leave `dtype` out, or choose f32",
            ),
            (
                !are_buckets,
                "its `buckets` cannot be made",
                "give from 2 to 1,000 as a number, or ascending starts such as [18, 30, 65]",
            ),
            (
                self.buckets.is_some() && self.transform != Some(Transform::Buckets),
                "it has `buckets`, and another `transform`",
                "leave one of them out",
            ),
            (
                self.separator
                    .as_ref()
                    .is_some_and(|it| it.is_empty() || self.transform != Some(Transform::MultiHot)),
                "its `separator` is of no use",
                "give one that is not empty, with `transform = \"multi-hot\"`",
            ),
            (
                self.is_ranked() && len > MAX_RANKED_VALUES,
                "it is too long for quantiles",
                "choose `standard` for vectors of over 16 values",
            ),
        ];
        faults.into_iter().find_map(|(is_it, problem, help)| is_it.then_some((problem, help)))
    }

    /// Whether fitting it takes a sort.
    pub fn is_ranked(&self) -> bool {
        matches!(self.transform, Some(Transform::Quantile | Transform::Buckets))
            && !matches!(self.buckets, Some(Buckets::Starts(_)))
    }
}

impl Fill {
    /// What is read in place of a gap in an array of this `dtype`, unless that is blank or an error.
    pub(super) fn cell(self, dtype: Dtype) -> Option<Cell<'static>> {
        match self {
            Fill::Nan | Fill::Mean if dtype.is_float() => Some(Cell::Float(f64::NAN)),
            Fill::Nan | Fill::Mean => Some(Cell::Integer(NO_TIME.into())),
            Fill::Number(value) => Some(Cell::Float(value)),
            Fill::Fail | Fill::Zero => None,
        }
    }
}

const FILLS: [(&str, Fill); 4] =
    [("fail", Fill::Fail), ("zero", Fill::Zero), ("nan", Fill::Nan), ("mean", Fill::Mean)];

impl Serialize for Fill {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self, FILLS.iter().find(|(_, fill)| fill == self)) {
            (&Fill::Number(value), _) => serializer.serialize_f64(value),
            (_, named) => named.map(|(name, _)| name).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Fill {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Fill, D::Error> {
        let fill = match Value::deserialize(deserializer)? {
            Value::String(word) => {
                let named = FILLS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
                named.map(|&(_, fill)| fill).or(word
                    .parse()
                    .ok()
                    .filter(|it: &f64| it.is_finite())
                    .map(Fill::Number))
            }
            other => other.as_f64().map(Fill::Number),
        };
        fill.ok_or_else(|| {
            de::Error::custom("expected \"fail\", \"zero\", \"nan\", \"mean\" or a number")
        })
    }
}

impl JsonSchema for Fill {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Fill".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "enum": FILLS.map(|(name, _)| name) }, { "type": "number" }] })
    }
}
