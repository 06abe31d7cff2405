//! A job's tables of nodes, as the user writes them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::{
    Comment, Condition, Delimiter, Duty, Encoding, Feature, Format, Input, NodeColumns, Quote,
    Rest, any_case, any_case_option,
};
use crate::graph::Column;

/// Rows of features, joined to the nodes by original id: one `[[nodes]]` of a job file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct NodeTable {
    /// The nodes' type, in a graph of several.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    /// Files, folders or globs, with a row for each node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    /// In place of `paths`: the ids are the integers from 0 up to this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The column of ids (default: one with a name like `id`, or the first if none has a name).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Column>,
    /// Read only the rows that this holds of.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<Condition>,
    /// What to store with each node (default: every other column).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Vec<Feature>>,
    /// A column that says `train`, `val` or `test`, to make the masks from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Column>,
    /// What becomes of a node without a row, and of an empty number.
    #[serde(deserialize_with = "any_case")]
    pub missing: Missing,
    /// What becomes of a row whose id is in no edge.
    #[serde(deserialize_with = "any_case")]
    pub unmatched: Unmatched,
    /// What becomes of several rows with one id.
    #[serde(deserialize_with = "any_case")]
    pub repeated: Repeated,
    /// In an update, or a job that starts `from` a graph: what becomes of the features that it stores.
    #[serde(deserialize_with = "any_case", skip_serializing_if = "Stored::is_kept")]
    pub stored: Stored,
    /// As [`Input::format`].
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// As [`Input::ragged`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ragged: bool,
    /// As [`Input::delimiter`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<Delimiter>,
    /// Numbers in text are written like 1234,5.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub decimal_comma: bool,
    /// As [`Input::header`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// As [`Input::quote`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
    /// As [`Input::comment`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<Comment>,
    /// As [`Input::encoding`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
}

impl NodeTable {
    /// The given files, with everything else left to be worked out.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> NodeTable {
        NodeTable { paths: paths.into_iter().map(Into::into).collect(), ..NodeTable::default() }
    }

    /// With the columns and the dialect that it leaves open taken from `base`.
    pub(crate) fn or(self, base: &NodeTable) -> NodeTable {
        let base = base.clone();
        NodeTable {
            node_type: self.node_type.or(base.node_type),
            id: self.id.or(base.id),
            split: self.split.or(base.split.filter(|_| self.features.is_none())),
            features: self.features.or(base.features),
            ragged: self.ragged || base.ragged,
            delimiter: self.delimiter.or(base.delimiter),
            decimal_comma: self.decimal_comma || base.decimal_comma,
            header: self.header.or(base.header),
            quote: self.quote.or(base.quote),
            comment: self.comment.or(base.comment),
            encoding: self.encoding.or(base.encoding),
            ..self
        }
    }

    /// How to read it, given what the `rest` of its columns are if it lists no features.
    pub(crate) fn input(&self, rest: Rest) -> Input {
        let split = self.split.clone().map(|column| Feature {
            columns: vec![column],
            labels: true,
            duty: Duty::Split,
            ..Feature::new("split")
        });
        let rest = if self.features.is_none() { rest } else { Rest::Ignored };
        let id = self.id.clone();
        let node_type = self.node_type.clone();
        let count = self.count;
        Input {
            features: self.features.iter().flatten().cloned().chain(split).collect(),
            node_columns: Some(NodeColumns { id, node_type, count, rest }),
            filter: self.filter.clone(),
            format: self.format,
            ragged: self.ragged,
            delimiter: self.delimiter,
            header: self.header,
            decimal_comma: self.decimal_comma,
            quote: self.quote,
            comment: self.comment.clone(),
            encoding: self.encoding,
            ..Input::new(&self.paths)
        }
    }

    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let features = self.features.iter_mut().flatten().flat_map(|feature| &mut feature.files);
        self.paths.iter_mut().chain(features)
    }
}

/// What becomes of a node that has no row in a table of its type, and of an empty number.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Missing {
    /// The job fails, and names it.
    #[default]
    Fail,
    /// Numbers are 0, and labels are class -1.
    Zero,
}

/// What becomes of a table's row whose id is in no edge.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unmatched {
    /// It is a node without edges.
    #[default]
    Keep,
    /// It is left out, unless another table keeps the node.
    Drop,
    /// The job fails and names it, unless another table keeps the node.
    Fail,
}

/// What becomes of several rows of one table with the same id.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Repeated {
    /// The job fails, and names the id.
    #[default]
    Fail,
    /// The first row counts.
    First,
    /// The last row counts.
    Last,
}

/// What becomes of the features that a graph stores, where a table has others.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stored {
    /// They stay.
    #[default]
    Keep,
    /// The table's take their place.
    Replace,
}

impl Stored {
    fn is_kept(&self) -> bool {
        *self == Stored::Keep
    }
}
