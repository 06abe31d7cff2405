//! The arithmetic of a feature's [`Coding`], once it has been fitted. It gives the same bits on any
//! machine.

use serde::{Deserialize, Serialize};

use super::coding::{Aggregate, Buckets, Coding, Fault, Fill, NO_TIME, Transform};
use super::encode::encode;
use crate::formats::cell::Cell;
use crate::graph::Dtype;

/// What was learnt from the training rows. The lists of numbers have an entry for each of a row's
/// values, and are taken after gaps have been filled.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fitted {
    pub rows: u64,
    /// The values were times.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub of_times: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mean: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deviation: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub min: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub max: Vec<f64>,
    /// Evenly spaced from the least to the greatest; or where each bucket but the first starts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<Vec<f64>>,
    /// What each place of a one-hot or multi-hot vector stands for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
}

static UNFITTED: Fitted = Fitted {
    rows: 0,
    of_times: false,
    mean: Vec::new(),
    deviation: Vec::new(),
    min: Vec::new(),
    max: Vec::new(),
    quantiles: Vec::new(),
    classes: Vec::new(),
};

impl Coding {
    pub fn fitted(&self) -> &Fitted {
        self.fitted.as_ref().unwrap_or(&UNFITTED)
    }

    /// Whether all that it needs for rows of `len` values has been fitted.
    pub fn is_fitted_for(&self, len: usize) -> bool {
        let Fitted { mean, deviation, min, max, quantiles, classes, .. } = self.fitted();
        match self.fitted {
            _ if self.buckets.is_some() && self.transform != Some(Transform::Buckets) => false,
            _ if !self.needs_fit() => true,
            None => false,
            Some(_) if self.is_hot() => classes.len().max(1) == len,
            Some(_) => {
                [mean, deviation, min, max].iter().all(|list| list.len() == len)
                    && (!self.is_ranked() || quantiles.len() == len)
            }
        }
    }

    /// What is stored for the number at the place `at` of a row. A gap that is left is NaN.
    #[inline]
    pub fn apply(&self, at: usize, value: f64) -> f64 {
        let fitted = self.fitted();
        let value = if value.is_nan() && self.missing == Some(Fill::Mean) {
            fitted.mean[at]
        } else {
            value
        };
        match (self.transform, &self.buckets) {
            (Some(Transform::Standard | Transform::MinMax), _) => {
                let [origin, unit] = self.scale(at);
                (value - origin) / unit
            }
            (Some(Transform::Log), _) => libm::log1p(value),
            (Some(Transform::Quantile), _) => share_below(&fitted.quantiles[at], value),
            (Some(Transform::Buckets), Some(Buckets::Starts(starts))) => bucket(starts, value),
            (Some(Transform::Buckets), _) => bucket(&fitted.quantiles[at], value),
            (None, _) if fitted.of_times => value.round(),
            _ => value,
        }
    }

    /// The value that is stored as 0, and how much more is stored as 1.
    #[inline]
    fn scale(&self, at: usize) -> [f64; 2] {
        let Fitted { mean, deviation, min, max, .. } = self.fitted();
        let [origin, unit] = match self.transform {
            Some(Transform::Standard) => [mean[at], deviation[at]],
            _ => [min[at], max[at] - min[at]],
        };
        [origin, if unit > 0.0 { unit } else { 1.0 }]
    }

    /// Why a further duplicate cannot be merged into a stored value, if it cannot.
    pub fn bars_merging(&self) -> Option<Fault> {
        let is_ranked = matches!(self.transform, Some(Transform::Quantile | Transform::Buckets));
        match self.duplicates? {
            Aggregate::First | Aggregate::Last => None,
            Aggregate::Sum if is_ranked => Some((
                "a sum cannot be continued from its quantile or bucket",
                "build the graph again, with `log` or `standard` for it",
            )),
            _ => (self.missing == Some(Fill::Mean)).then_some((
                "the mean that filled a gap cannot be told from a value",
                "build the graph again, with `missing = \"zero\"` or `\"nan\"` for it",
            )),
        }
    }

    /// Merges one. Every transform keeps the order of values, and for a sum it is undone.
    pub fn merge_stored(
        &self,
        dtype: Dtype,
        is_time: bool,
        merged: &mut [u8],
        next: &[u8],
    ) -> Option<()> {
        let rule = self.duplicates.unwrap_or(Aggregate::First);
        let is_of_buckets = self.transform == Some(Transform::Buckets);
        if !((rule == Aggregate::Sum && self.transform.is_some())
            || (rule == Aggregate::Min && is_of_buckets))
        {
            return rule.merge(dtype, is_time, merged, next);
        }
        let pairs = merged.chunks_exact_mut(dtype.bytes()).zip(next.chunks_exact(dtype.bytes()));
        pairs.enumerate().try_for_each(|(at, (merged, next))| {
            let [a, b] = [&*merged, next].map(|bytes| dtype.real(bytes));
            let value = match self.transform {
                // A gap's bucket is -1.
                Some(Transform::Buckets) if a.min(b) < 0.0 => a.max(b),
                Some(Transform::Buckets) => a.min(b),
                Some(Transform::Log) => {
                    self.apply(at, rule.of_reals(libm::expm1(a), libm::expm1(b)))
                }
                _ => {
                    let [origin, unit] = self.scale(at);
                    self.apply(at, rule.of_reals(origin + unit * a, origin + unit * b))
                }
            };
            store_real(value, dtype, merged)
        })
    }

    /// The stored row of a node or an edge for which nothing was read. `None` if its own rule allows
    /// none, or if it has none and nothing `fills_gaps`.
    pub fn fill_row(&self, fills_gaps: bool, dtype: Dtype, row: &mut [u8]) -> Option<()> {
        let fill =
            self.missing.filter(|&fill| fill != Fill::Fail).or(fills_gaps.then_some(Fill::Zero))?;
        let mut values = row.chunks_exact_mut(dtype.bytes()).enumerate();
        match (
            fill.cell(if self.is_computed() { Dtype::F64 } else { dtype }),
            self.is_computed() && !self.is_hot(),
        ) {
            (Some(Cell::Float(gap)), true) => {
                values.try_for_each(|(at, out)| store_real(self.apply(at, gap), dtype, out))
            }
            (_, true) => {
                values.try_for_each(|(at, out)| store_real(self.apply(at, 0.0), dtype, out))
            }
            (Some(cell), false) => values.try_for_each(|(_, out)| encode(cell, dtype, out)),
            (None, false) => Some(()),
        }
    }
}

impl Aggregate {
    /// Merges the values of the `next` duplicate into those so far, unless a sum does not fit. Gaps
    /// that were left as NaN count only as the `last`.
    pub fn merge(self, dtype: Dtype, is_time: bool, merged: &mut [u8], next: &[u8]) -> Option<()> {
        let mut pairs =
            merged.chunks_exact_mut(dtype.bytes()).zip(next.chunks_exact(dtype.bytes()));
        match self {
            Aggregate::First => Some(()),
            Aggregate::Last => {
                merged.copy_from_slice(next);
                Some(())
            }
            _ if dtype.is_float() => pairs.try_for_each(|(merged, next)| {
                store_real(self.of_reals(dtype.real(merged), dtype.real(next)), dtype, merged)
            }),
            _ => pairs.try_for_each(|(merged, next)| {
                let [a, b] =
                    [&*merged, next].map(|bytes| i128::from(dtype.word(bytes).cast_signed()));
                let value = match self {
                    Aggregate::Sum => a + b,
                    Aggregate::Min if !(is_time && a.min(b) == i128::from(NO_TIME)) => a.min(b),
                    _ => a.max(b),
                };
                encode(Cell::Integer(value), dtype, merged)
            }),
        }
    }

    fn of_reals(self, a: f64, b: f64) -> f64 {
        match self {
            _ if a.is_nan() => b,
            Aggregate::Min if b < a => b,
            Aggregate::Max if b > a => b,
            Aggregate::Sum if !b.is_nan() => a + b,
            _ => a,
        }
    }
}

/// Stores a number at the start of `out`, if `dtype` holds it. Processors differ in the NaN that they
/// make, so all become one.
#[inline]
pub fn store_real(value: f64, dtype: Dtype, out: &mut [u8]) -> Option<()> {
    if dtype == Dtype::F32 && value.abs() <= f32::MAX.into() {
        return out.first_chunk_mut().map(|out| *out = (value as f32).to_le_bytes());
    }
    encode(Cell::Float(if value.is_nan() { f64::NAN } else { value }), dtype, out)
}

fn bucket(starts: &[f64], value: f64) -> f64 {
    if value.is_nan() { -1.0 } else { starts.partition_point(|&start| start <= value) as f64 }
}

/// Interpolates among evenly spaced `quantiles`, and takes the middle of those that tie.
fn share_below(quantiles: &[f64], value: f64) -> f64 {
    let less = quantiles.partition_point(|&it| it < value);
    let no_greater = quantiles.partition_point(|&it| it <= value);
    let place = match (less, no_greater) {
        _ if value.is_nan() => return value,
        (0, _) => return 0.0,
        (_, all) if all == quantiles.len() => return 1.0,
        _ if less < no_greater => (less + no_greater - 1) as f64 / 2.0,
        _ => {
            (less - 1) as f64
                + (value - quantiles[less - 1]) / (quantiles[less] - quantiles[less - 1])
        }
    };
    place / (quantiles.len() - 1) as f64
}
