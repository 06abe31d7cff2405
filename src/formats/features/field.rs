//! One feature within a row of features, as it is read.

use super::coding::{Coding, Fault, Fill, Transform};
use super::encode::encode;
use super::{Duty, MAX_FEATURE_BYTES};
use crate::graph::Dtype;

/// With more, the shape would not fit the header of a stored array.
const MAX_DIMENSIONS: usize = 3;

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub dtype: Dtype,
    /// Of one row's value. Empty for a scalar.
    pub shape: Vec<u64>,
    /// The value is a [`label_key`](super::label_key).
    pub is_label: bool,
    pub duty: Duty,
    pub coding: Coding,
    /// The type that it has after that.
    pub stored_dtype: Dtype,
    /// The classes that have their numbers already.
    pub classes: Vec<String>,
    /// The value is microseconds since 1970 UTC, and text has this pattern unless it is ISO 8601.
    pub is_time: bool,
    pub time_format: Option<String>,
    /// It is named as what a model predicts.
    pub is_target: bool,
    /// Where it starts in the row.
    pub offset: usize,
}

impl Field {
    /// The number of values in a row.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1usize, |len, &more| len.saturating_mul(more as usize))
    }

    /// Whether it holds the numbers of classes, of which none is -1.
    pub fn holds_classes(&self) -> bool {
        self.is_target && !(self.is_label || self.is_time) && self.dtype.is_signed_integer()
    }

    pub fn bytes(&self) -> usize {
        self.len().saturating_mul(self.dtype.bytes())
    }

    pub fn is_split(&self) -> bool {
        self.duty == Duty::Split
    }

    /// Whether an array of its name comes of it.
    pub fn is_stored(&self) -> bool {
        self.duty == Duty::Stored
    }

    pub fn is_multi_hot(&self) -> bool {
        self.coding.transform == Some(Transform::MultiHot)
    }

    /// Whether a value may be missing, in a table that `fills_gaps` or does not.
    #[inline]
    pub fn allows_gaps(&self, fills_gaps: bool) -> bool {
        let by_default = fills_gaps || self.is_label || self.holds_classes();
        self.coding.missing.map_or(by_default, |rule| rule != Fill::Fail)
    }

    /// Stores what stands for a missing value at the start of `out`.
    pub fn fill(&self, out: &mut [u8]) {
        let cell = self.coding.missing.and_then(|rule| rule.cell(self.dtype));
        if cell.and_then(|cell| encode(cell, self.dtype, out)).is_none() {
            out[..self.dtype.bytes()].fill(if self.holds_classes() { u8::MAX } else { 0 });
        }
    }

    /// Whether a `row` has a value for it: a class, or a number.
    pub fn is_known_in(&self, row: &[u8]) -> bool {
        let value = &row[self.offset..][..self.dtype.bytes()];
        match self.dtype {
            _ if self.is_label => value.iter().any(|&byte| byte != 0),
            _ if self.holds_classes() => value.iter().any(|&byte| byte != u8::MAX),
            Dtype::F32 => !bytemuck::pod_read_unaligned::<f32>(value).is_nan(),
            Dtype::F64 => !bytemuck::pod_read_unaligned::<f64>(value).is_nan(),
            _ => true,
        }
    }

    /// Why it cannot be stored at the end of a row of this `width`, and the way out.
    pub(super) fn fault(&self, width: usize) -> Option<Fault> {
        let filler = self.coding.missing.and_then(|rule| rule.cell(self.dtype));
        if self.duty == Duty::Order && (self.is_label || !self.shape.is_empty()) {
            Some((
                "the masks' `time` is neither a time nor a number",
                "name another column, or give it a `time-format` as a feature",
            ))
        } else if let Some(fault) =
            self.coding.fault(self.is_label, self.is_time, self.len(), self.stored_dtype)
        {
            Some(fault)
        } else if filler.is_some_and(|cell| encode(cell, self.dtype, &mut [0; 8]).is_none()) {
            Some(("its type cannot hold its `missing`", "give it a wider `dtype`"))
        } else if self.is_label && !self.shape.is_empty() && !self.is_multi_hot() {
            Some((
                "it is a vector of text",
                "make each column of labels a feature of its own, or set `transform = \"multi-hot\"`",
            ))
        } else if self.is_time
            && self.stored_dtype != Dtype::I64
            && self.coding.transform.is_none()
            && self.is_stored()
        {
            Some(("it holds times, which are stored as i64", "leave `dtype` out"))
        } else if self.len() == 0 || self.shape.len() > MAX_DIMENSIONS {
            Some(("it is empty, or has over three dimensions", "reshape it to a vector"))
        } else if width > MAX_FEATURE_BYTES {
            Some(("a row takes over 256 KiB with it", "split it into several files"))
        } else {
            None
        }
    }
}
