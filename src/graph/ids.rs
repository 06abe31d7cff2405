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

/// What some ids are like. Negative and huge integers cannot share a 64-bit type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum IdKind {
    /// All fit both `i64` and `u64`.
    Natural,
    Negative,
    Huge,
    Text,
}

impl IdKind {
    /// The kind that covers every id of a type.
    pub fn of(id_type: IdType) -> IdKind {
        match id_type {
            IdType::Int64 => IdKind::Negative,
            IdType::Uint64 => IdKind::Huge,
            IdType::String => IdKind::Text,
        }
    }

    /// The type that ids of this kind are held as.
    pub fn id_type(self) -> IdType {
        id_type(&[self])
    }

    /// Adds the kind of an id to `kinds`, given the integer that it spells, if any.
    pub fn note(integer: Option<i128>, kinds: &mut Vec<IdKind>) {
        let kind = match integer {
            None => IdKind::Text,
            Some(..0) => IdKind::Negative,
            Some(value) if value > i64::MAX.into() => IdKind::Huge,
            Some(_) => IdKind::Natural,
        };
        kinds.extend(Some(kind).filter(|kind| !kinds.contains(kind)));
    }
}

/// The type that holds ids of all these kinds.
pub fn id_type(kinds: &[IdKind]) -> IdType {
    match [IdKind::Text, IdKind::Huge, IdKind::Negative].map(|kind| kinds.contains(&kind)) {
        [false, false, _] => IdType::Int64,
        [false, true, false] => IdType::Uint64,
        _ => IdType::String,
    }
}
