//! The input as the user describes it, in flags, in a job file or in Rust.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::any_case_option;
use super::features::Feature;
use super::filter::Condition;
use super::node_columns::NodeColumns;
use super::options::{BadRows, Comment, Delimiter, Encoding, Format, NpyEdges, Quote};
use crate::graph::{Column, EdgeType, RowLimit, WeightType};

/// The path that stands for standard input.
pub const STDIN: &str = "-";

/// Which files hold the edges, and how to read them: a job file's `[input]` table. Whatever is
/// left unset is worked out from each file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Input {
    /// Files, folders, globs, or `-` for standard input, in input order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,

    /// The edges' type, in a graph of several.
    #[serde(rename = "type", with = "as_text", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub edge_type: Option<EdgeType>,

    /// The files' format (default: what each one's content shows).
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,

    /// The column of sources, by name or by position from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub src: Option<Column>,

    /// The column of targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst: Option<Column>,

    /// The column that names each edge's relation, which splits the edges into types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<Column>,

    /// Read only the rows that this holds of, such as "status = 'ok' AND day < '2026-03-07'".
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<Condition>,
    /// Columns to store with the edges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Feature>,

    /// The column of weights (default: one named `weight`, or a matrix's values).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<Column>,

    /// Read no weights, whatever the files hold.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_weights: bool,

    /// The type to store weights as (default: f64 for text, else the column's own).
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub weight_type: Option<WeightType>,

    /// Weights in delimited text are written like 1234,5.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub decimal_comma: bool,

    /// A file of ids that are nodes even if they have no edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<PathBuf>,

    /// What becomes of a row that is no edge (default: fail).
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub bad_rows: Option<BadRows>,

    /// The most bad rows that `skip` may leave out: a number, or a share such as 0.1%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bad_rows: Option<RowLimit>,

    /// Fail if there are fewer good rows than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_rows: Option<u64>,

    /// What separates fields: tab, comma, semicolon, pipe, spaces, or any text such as `::`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<Delimiter>,

    /// The character that encloses fields, or `none` (default: ").
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,

    /// The text that starts a comment line, or `none` (default: # and %).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<Comment>,

    /// The encoding of text without a byte order mark, such as windows-1252 (default: utf-8).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,

    /// How many lines to ignore at the top of each text file of edges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_rows: Option<u64>,

    /// Allow rows with more fields than the table has columns.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ragged: bool,

    /// Whether the rows or the columns of a NumPy array are its edges.
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub npy_edges: Option<NpyEdges>,

    /// Whether the first row of a text file names the columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,

    /// Set if the files are a table of nodes.
    #[serde(skip)]
    pub(crate) node_columns: Option<NodeColumns>,
}

/// Makes a job file spell an edge type as one string.
mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use crate::graph::EdgeType;

    pub fn serialize<S: Serializer>(value: &Option<EdgeType>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_some(&value.as_ref().map(EdgeType::to_string))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<EdgeType>, D::Error> {
        String::deserialize(from)?.parse().map(Some).map_err(de::Error::custom)
    }
}

impl Input {
    /// The given files, with everything else left to be worked out.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Input {
        Input { paths: paths.into_iter().map(Into::into).collect(), ..Input::default() }
    }

    /// Takes whatever `flags` sets, and keeps the rest.
    pub(crate) fn overlay(&mut self, flags: Input) {
        let own = std::mem::take(self);
        *self = Input {
            paths: if flags.paths.is_empty() { own.paths } else { flags.paths },
            edge_type: flags.edge_type.or(own.edge_type),
            format: flags.format.or(own.format),
            relation: flags.relation.or(own.relation),
            features: if flags.features.is_empty() { own.features } else { flags.features },
            filter: flags.filter.or(own.filter),
            node_columns: None,
            src: flags.src.or(own.src),
            dst: flags.dst.or(own.dst),
            no_weights: flags.no_weights || (own.no_weights && flags.weight.is_none()),
            weight: flags.weight.or(own.weight),
            weight_type: flags.weight_type.or(own.weight_type),
            decimal_comma: flags.decimal_comma || own.decimal_comma,
            nodes: flags.nodes.or(own.nodes),
            bad_rows: flags.bad_rows.or(own.bad_rows),
            max_bad_rows: flags.max_bad_rows.or(own.max_bad_rows),
            min_rows: flags.min_rows.or(own.min_rows),
            delimiter: flags.delimiter.or(own.delimiter),
            quote: flags.quote.or(own.quote),
            comment: flags.comment.or(own.comment),
            encoding: flags.encoding.or(own.encoding),
            skip_rows: flags.skip_rows.or(own.skip_rows),
            ragged: flags.ragged || own.ragged,
            npy_edges: flags.npy_edges.or(own.npy_edges),
            header: flags.header.or(own.header),
        };
    }

    /// Every path that it names.
    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let features = self.features.iter_mut().flat_map(|feature| &mut feature.files);
        self.paths.iter_mut().chain(&mut self.nodes).chain(features)
    }
}
