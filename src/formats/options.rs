//! The values that reading options take. Flags and job files spell them alike, in any case.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::filter::Condition;

/// What separates the fields of a text file. Parse one from its name or character.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delimiter {
    /// Each occurrence of one ASCII character.
    #[non_exhaustive]
    Byte(u8),
    /// Runs of spaces and tabs.
    Spaces,
    /// Each occurrence of text of several bytes, which zeros follow.
    #[non_exhaustive]
    Text([u8; 8]),
}

const DELIMITER_NAMES: [(&str, Delimiter); 9] = [
    ("tab", Delimiter::Byte(b'\t')),
    ("comma", Delimiter::Byte(b',')),
    ("semicolon", Delimiter::Byte(b';')),
    ("pipe", Delimiter::Byte(b'|')),
    ("spaces", Delimiter::Spaces),
    ("space", Delimiter::Spaces),
    ("\\t", Delimiter::Byte(b'\t')),
    ("\\x01", Delimiter::Byte(1)),
    ("\\001", Delimiter::Byte(1)),
];

impl Delimiter {
    /// The bytes that stand between two fields. Of runs of blanks, that is one space.
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Delimiter::Byte(byte) => std::slice::from_ref(byte),
            Delimiter::Spaces => b" ",
            Delimiter::Text(bytes) => &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())],
        }
    }
}

/// A delimiter with such a character is more likely a misspelt name.
fn is_in_fields(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "\r\n\0".contains(letter)
}

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = DELIMITER_NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        match (named, text.as_bytes()) {
            (Some(&(_, delimiter)), _) => Ok(delimiter),
            (None, b" ") => Ok(Delimiter::Spaces),
            (None, &[byte]) if !b"\r\n".contains(&byte) => Ok(Delimiter::Byte(byte)),
            (None, bytes) if (2..=8).contains(&bytes.len()) && !text.contains(is_in_fields) => {
                Ok(Delimiter::Text(std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0))))
            }
            _ => {
                Err("expected tab, comma, semicolon, pipe, spaces, one character, or punctuation \
                      such as `::`"
                    .into())
            }
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match DELIMITER_NAMES.iter().find(|(_, delimiter)| delimiter == self) {
            Some((name, _)) => f.write_str(name),
            None => f.write_str(&String::from_utf8_lossy(self.bytes())),
        }
    }
}

/// Which lines of a text file are comments. Parse one from the prefix, or from `none`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comment {
    /// None are.
    None,
    /// Those that start with this text.
    #[non_exhaustive]
    Prefix(String),
}

impl FromStr for Comment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            Ok(Comment::None)
        } else if text.is_empty() || text.contains(['\r', '\n']) {
            Err("expected the text that starts a comment, or none".into())
        } else {
            Ok(Comment::Prefix(text.into()))
        }
    }
}

impl fmt::Display for Comment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Comment::None => f.write_str("none"),
            Comment::Prefix(prefix) => f.write_str(prefix),
        }
    }
}

/// What encloses a field that holds delimiters or line ends. Parse one from the character, or from
/// `none`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quote {
    /// Nothing: quotes are characters like any other.
    None,
    /// This ASCII character, which is doubled inside the field.
    #[non_exhaustive]
    Byte(u8),
}

impl FromStr for Quote {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.as_bytes() {
            &[byte] if byte.is_ascii_punctuation() => Ok(Quote::Byte(byte)),
            _ if text.eq_ignore_ascii_case("none") => Ok(Quote::None),
            _ => Err("expected one ASCII punctuation character, or none".into()),
        }
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Quote::None => f.write_str("none"),
            Quote::Byte(byte) => write!(f, "{}", char::from(byte)),
        }
    }
}

/// A text encoding, parsed from any of its WHATWG labels, such as `latin1` or `utf-16le`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding).ok_or_else(
            || "expected an encoding such as utf-8, utf-16le, windows-1252 or shift_jis".into(),
        )
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

/// Makes job files spell these types as flags do.
macro_rules! serde_as_text {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

serde_as_text!(Delimiter, Comment, Quote, Encoding, Condition);

/// The form of an input file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// Text with any delimiter, and an edge in each row.
    Csv,
    /// A JSON object on each line.
    Jsonl,
    /// RDF's N-Triples or N-Quads.
    NTriples,
    /// DIMACS: a problem line, and then arcs or edges.
    Dimacs,
    /// A Matrix Market coordinate file.
    Mtx,
    /// On each line a node, and then its neighbours.
    Adjacency,
    /// METIS: a line of counts, and then the neighbours of the nodes from 1 on.
    Metis,
    /// An adjacency matrix as text, with an edge for each entry but zeros.
    Dense,
    /// Apache Parquet.
    Parquet,
    /// An Arrow IPC file (Feather) or stream.
    Arrow,
    /// A NumPy array of integers.
    Npy,
    /// A COO matrix in DGL's binary form.
    DglCoo,
}

/// What becomes of a row that cannot be read as an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BadRows {
    /// The job fails at the first one.
    Fail,
    /// It is left out, counted and listed.
    Skip,
}

/// Which way the edges lie in a two-dimensional NumPy array.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NpyEdges {
    /// Each row is an edge, as in shape (E, 2).
    Rows,
    /// Each column is an edge, as in shape (2, E).
    Columns,
}
