//! Fits a feature's encoding on its training rows.
//!
//! Sums are taken in fixed point and quantiles by a sort, so nothing depends on the order of the rows
//! or on which worker has them.

use std::collections::BTreeMap;

use super::held::Held;
use crate::formats::{Buckets, Coding, Fill, Fitted, Transform, parse_integer};
use crate::memory::Spool;
use crate::runtime::Runtime;
use crate::{Error, Result};

const QUANTILES: u64 = 1000;
const DEFAULT_BUCKETS: usize = 10;
/// What 1 is in a sum whose terms are below 2.
const ONE: f64 = (1u64 << 61) as f64;

/// The rows to fit on.
struct Sample<'a> {
    held: &'a Held,
    train: Option<&'a Held>,
}

/// `train` is the mask of the training rows, if there is one.
pub fn fit(
    runtime: &mut Runtime,
    coding: &Coding,
    held: &Held,
    train: Option<&Held>,
) -> Result<Fitted> {
    let sample = Sample { held, train };
    let (fitted, has_values) =
        if coding.is_hot() { sample.classes(runtime)? } else { sample.numbers(runtime, coding)? };
    if !has_values && runtime.fold(held.values.bytes(), Ord::max)? > 0 {
        let rows = if train.is_some() { "row of train_mask" } else { "row" };
        let problem =
            format!("no {rows} has a value of the feature {:?} to fit it on", held.feature.name);
        return Err(Error::invalid(
            problem,
            "check the masks and the column, or take it from a graph with `fitted-from`",
        ));
    }
    Ok(fitted)
}

impl Sample<'_> {
    /// Returns the number of rows.
    #[inline]
    fn for_each(
        &self,
        runtime: &mut Runtime,
        mut visit: impl FnMut(usize, f64) -> Result<()>,
    ) -> Result<u64> {
        let mut rows = 0u64;
        self.held.for_each_where(
            self.train,
            |mark| mark != 0.0,
            |row| {
                rows += 1;
                if rows.is_multiple_of(1 << 16) {
                    runtime.cancel.check()?;
                }
                row.iter().enumerate().try_for_each(|(at, &value)| visit(at, value))
            },
        )?;
        Ok(runtime.add_up(&[rows])?[0])
    }

    /// Also says whether there are any.
    fn classes(&self, runtime: &mut Runtime) -> Result<(Fitted, bool)> {
        let all = self.held.feature.classes.as_deref().unwrap_or_default();
        let mut seen = vec![false; all.len()];
        let rows = self.for_each(runtime, |_, class| {
            if class >= 0.0 {
                seen[class as usize] = true;
            }
            Ok(())
        })?;
        let seen =
            runtime.fold(seen, |a, b| a.into_iter().zip(b).map(|(a, b)| a || b).collect())?;
        let mut classes = Vec::from_iter(
            all.iter().zip(seen).filter(|(_, is_seen)| *is_seen).map(|(name, _)| name.clone()),
        );
        if classes.iter().all(|name| parse_integer(name.as_bytes()).is_some()) {
            classes.sort_by_key(|name| parse_integer(name.as_bytes()));
        }
        let has_values = !classes.is_empty();
        Ok((Fitted { rows, classes, ..Fitted::default() }, has_values))
    }

    /// Also says whether each place of a row has any. Infinities are left out, as gaps are.
    fn numbers(&self, runtime: &mut Runtime, coding: &Coding) -> Result<(Fitted, bool)> {
        let len = self.held.feature.len();
        let fills_with_mean = coding.missing == Some(Fill::Mean);
        let mut spans = vec![(0u64, f64::MAX, f64::MIN); len];
        let rows = self.for_each(runtime, |at, value| {
            if value.is_finite() {
                let (count, min, max) = spans[at];
                // Adding 0 makes the two zeros one.
                spans[at] = (count + 1, min.min(value + 0.0), max.max(value + 0.0));
            }
            Ok(())
        })?;
        let spans = runtime.fold(spans, |a, b| {
            a.into_iter().zip(b).map(|(a, b)| (a.0 + b.0, a.1.min(b.1), a.2.max(b.2))).collect()
        })?;
        let has_values = spans.iter().all(|&(count, ..)| count > 0);
        let [min, max] = [0, 1].map(|end| {
            Vec::from_iter(
                spans
                    .iter()
                    .map(|&(count, min, max)| if count > 0 { [min, max][end] } else { 0.0 }),
            )
        });

        let units = Vec::from_iter((0..len).map(|at| power_of_two_within(max[at].max(-min[at]))));
        let sums = self.sums(runtime, |at, value| value / units[at])?;
        let mean =
            Vec::from_iter((0..len).map(|at| {
                (sums[at] / spans[at].0.max(1) as f64 * units[at]).clamp(min[at], max[at])
            }));

        let units =
            Vec::from_iter((0..len).map(|at| power_of_two_within(max[at] / 2.0 - min[at] / 2.0)));
        let squares = self.sums(runtime, |at, value| {
            let distance = (value / 4.0 - mean[at] / 4.0) / units[at];
            distance * distance
        })?;
        let count = |at: usize| if fills_with_mean { rows } else { spans[at].0 }.max(1) as f64;
        let deviation =
            (0..len).map(|at| (squares[at] / count(at)).sqrt() * 4.0 * units[at]).collect();

        let ranked = (0..len).filter(|_| coding.is_ranked());
        let quantiles = ranked
            .map(|at| self.quantiles(runtime, coding, at, fills_with_mean.then_some(mean[at])));
        let quantiles = quantiles.collect::<Result<_>>()?;
        let of_times = self.held.feature.time.is_some();
        Ok((
            Fitted { rows, of_times, mean, deviation, min, max, quantiles, classes: Vec::new() },
            has_values,
        ))
    }

    /// For each place, the sum of a `term` of each value, which is below 2.
    #[inline]
    fn sums(&self, runtime: &mut Runtime, term: impl Fn(usize, f64) -> f64) -> Result<Vec<f64>> {
        let mut sums = vec![0i128; self.held.feature.len()];
        self.for_each(runtime, |at, value| {
            if value.is_finite() {
                sums[at] += i128::from((term(at, value) * ONE) as i64);
            }
            Ok(())
        })?;
        let sums = runtime.fold(sums, |a, b| a.into_iter().zip(b).map(|(a, b)| a + b).collect())?;
        Ok(sums.into_iter().map(|sum| sum as f64 / ONE).collect())
    }

    /// Those of one `place`, interpolated as NumPy does.
    fn quantiles(
        &self,
        runtime: &mut Runtime,
        coding: &Coding,
        place: usize,
        fill: Option<f64>,
    ) -> Result<Vec<f64>> {
        let mut keys = runtime.writer();
        self.for_each(runtime, |at, value| {
            let value = if value.is_nan() { fill.unwrap_or(value) } else { value };
            if at == place && value.is_finite() { keys.push(order_key(value)) } else { Ok(()) }
        })?;
        let buckets = match coding.buckets {
            Some(Buckets::Count(count)) => count,
            _ => DEFAULT_BUCKETS,
        } as u64;
        let are_buckets = coding.transform == Some(Transform::Buckets);
        let mut places = Vec::new();
        let found = values_at_ranks(runtime, keys.finish()?, |values| {
            let last = values.saturating_sub(1);
            let (wanted, steps) = if are_buckets {
                (1..buckets, buckets)
            } else {
                (0..QUANTILES.min(values), last.clamp(1, QUANTILES - 1))
            };
            places.extend(wanted.map(|step| step as f64 * last as f64 / steps as f64));
            places.iter().flat_map(|place| [place.floor() as u64, place.ceil() as u64]).collect()
        })?;
        let between = |([low, high], place): (&[Option<f64>; 2], f64)| {
            Some((*low)? + ((*high)? / 2.0 - (*low)? / 2.0) * place.fract() * 2.0)
        };
        let mut quantiles =
            Vec::from_iter(found.as_chunks().0.iter().zip(places).filter_map(between));
        if are_buckets {
            quantiles.dedup();
        }
        Ok(quantiles)
    }
}

/// The greatest that is no greater than a `value`, and is normal. Dividing by it rounds nothing.
fn power_of_two_within(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits()).max(f64::MIN_POSITIVE)
}

/// A word that sorts as a number does.
pub fn order_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

/// The values at some `ranks` among all workers' [`order_key`]s, given how many there are.
pub fn values_at_ranks(
    runtime: &mut Runtime,
    keys: Spool<u64>,
    ranks: impl FnOnce(u64) -> Vec<u64>,
) -> Result<Vec<Option<f64>>> {
    let ours = runtime.share_out(keys, |&key| key)?;
    let shares = runtime.enumerate(ours.len())?;
    let ranks = ranks(shares.total());
    let mut found = BTreeMap::from_iter(
        ranks.iter().filter(|rank| shares.ours.contains(rank)).map(|&rank| (rank, 0.0)),
    );
    let mut sorted = runtime.sort(ours);
    let mut next = shares.ours.start;
    for (&rank, value) in &mut found {
        (std::mem::replace(&mut next, rank + 1)..rank).try_for_each(|_| sorted.next().map(drop))?;
        let key = *sorted.next()?.expect("the rank is ours");
        *value = f64::from_bits(if key >> 63 == 0 { !key } else { key ^ 1 << 63 });
    }
    let all = BTreeMap::from_iter(runtime.gather(&found)?.into_iter().flatten());
    Ok(ranks.iter().map(|rank| all.get(rank).copied()).collect())
}
