//! A feature as a job declares it.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::coding::{Aggregate, Buckets, Coding, Fill, Transform};
use super::fitted::Fitted;
use crate::formats::{Condition, any_case_option};
use crate::graph::{Column, Dtype};

/// A value for each node or edge. A job file may give just its name, which is then its column.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(transform = or_name)]
#[non_exhaustive]
pub struct Feature {
    /// What it is stored as.
    pub name: String,
    /// Its columns, if not the one of its name. Several make a vector, and `a..z` is a run of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Column>,
    /// Files that hold it in place of the table's own, with a row for each of the table's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<PathBuf>,
    /// The type to store it as, if not its own.
    #[serde(
        default,
        deserialize_with = "any_case_option",
        skip_serializing_if = "Option::is_none"
    )]
    pub dtype: Option<Dtype>,
    /// Its values are the names of classes, even if they look like numbers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub labels: bool,
    /// Its values are times in this pattern of `strptime`, such as `%d/%m/%Y`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_format: Option<String>,
    /// What stands for a value that is empty or NaN, or has no row: fail, zero, nan, mean or a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Fill>,
    /// What is stored for each value. It is fitted on the rows of `train_mask`, or else on all.
    #[serde(
        default,
        deserialize_with = "any_case_option",
        skip_serializing_if = "Option::is_none"
    )]
    pub transform: Option<Transform>,
    /// How many buckets (default: 10), or where each but the first starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buckets: Option<Buckets>,
    /// For multi-hot: what stands between the labels in a cell (default: a comma, semicolon or pipe).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
    /// Which value an edge takes where duplicates merge (default: first).
    #[serde(
        default,
        deserialize_with = "any_case_option",
        skip_serializing_if = "Option::is_none"
    )]
    pub duplicates: Option<Aggregate>,
    /// In place of columns: other features of the same nodes or edges, to lay end to end as f32.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub join: Vec<String>,
    #[serde(skip)]
    pub(crate) duty: Duty,
    /// What an earlier graph has fitted, and the classes that it has numbered.
    #[serde(skip)]
    pub(crate) fitted: Option<Fitted>,
    #[serde(skip)]
    pub(crate) classes: Vec<String>,
}

/// What a feature is read for.
#[derive(Debug, Default, Clone, PartialEq)]
pub enum Duty {
    #[default]
    Stored,
    /// Its labels name masks, which are stored in its place.
    Split,
    /// It has no column. Its value is the number beside the one of these that holds, or else 0.
    Choice(Vec<(u8, Condition)>),
    /// It puts the rows in order, for masks that are shares of that.
    Order,
}

impl Feature {
    /// The column of this name.
    pub fn new(name: impl Into<String>) -> Feature {
        Feature { name: name.into(), ..Feature::default() }
    }

    /// Whether it names columns of its table's own files.
    pub(crate) fn is_in_table(&self) -> bool {
        self.files.is_empty() && self.join.is_empty() && !matches!(self.duty, Duty::Choice(_))
    }

    /// Whether its values are names, whatever they look like.
    pub(crate) fn has_labels(&self) -> bool {
        self.labels || matches!(self.transform, Some(Transform::OneHot | Transform::MultiHot))
    }

    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let choices = if let Duty::Choice(choices) = &self.duty { &choices[..] } else { &[] };
        choices.iter().map(|(_, condition)| condition)
    }

    pub(crate) fn coding(&self) -> Coding {
        let Feature { missing, transform, buckets, separator, duplicates, join, fitted, .. } =
            self.clone();
        let transform = transform.or(buckets.as_ref().map(|_| Transform::Buckets));
        Coding { missing, transform, buckets, separator, duplicates, join, fitted }
    }
}

fn or_name(table: &mut Schema) {
    *table = json_schema!({ "anyOf": [{ "type": "string" }, table] });
}

impl FromStr for Feature {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Self, Infallible> {
        Ok(Feature::new(name))
    }
}

impl Serialize for Feature {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if *self == Feature::new(&self.name) {
            serializer.serialize_str(&self.name)
        } else {
            Feature::serialize(self, serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Feature {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An untagged enum would hide which key of a table is wrong.
        deserializer.deserialize_any(NameOrTable)
    }
}

struct NameOrTable;

impl<'de> de::Visitor<'de> for NameOrTable {
    type Value = Feature;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column's name, or a table with a `name`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Feature, E> {
        Ok(Feature::new(name))
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Feature, M::Error> {
        Feature::deserialize(de::value::MapAccessDeserializer::new(map))
    }
}
