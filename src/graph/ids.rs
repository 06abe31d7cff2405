//! Original node ids, once the whole input has settled their type.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type that a graph's original ids are stored as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum IdType {
    /// Every id is an integer that fits an `i64`.
    Int64,
    /// Every id is an integer that fits a `u64`, and some do not fit an `i64`.
    Uint64,
    /// Anything else.
    String,
}

/// One original id. Ids of one graph order as `--order sorted` does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Id<'a> {
    Signed(i64),
    Unsigned(u64),
    Text(&'a [u8]),
}

impl<'a> Id<'a> {
    /// The id whose stored form is `bytes`: UTF-8, or an integer's 8 little-endian bytes.
    pub fn from_stored(id_type: IdType, bytes: &'a [u8]) -> Id<'a> {
        match id_type {
            IdType::Int64 => Id::Signed(i64::from_le(bytemuck::pod_read_unaligned(bytes))),
            IdType::Uint64 => Id::Unsigned(u64::from_le(bytemuck::pod_read_unaligned(bytes))),
            IdType::String => Id::Text(bytes),
        }
    }

    /// The id as it would be written in a text file.
    pub fn text<'b>(self, digits: &'b mut itoa::Buffer) -> &'b [u8]
    where
        'a: 'b,
    {
        match self {
            Id::Signed(id) => digits.format(id).as_bytes(),
            Id::Unsigned(id) => digits.format(id).as_bytes(),
            Id::Text(text) => text,
        }
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.text(&mut itoa::Buffer::new())))
    }
}
