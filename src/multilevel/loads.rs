//! What each part weighs under each constraint, and what it may.

use super::row::Scales;
use super::{Csr, Shape};

/// The partition that is wanted.
#[derive(Clone)]
pub struct Goal {
    /// Each part's share of the graph, in any unit.
    pub shares: Vec<u32>,
    /// How many times its share a part may weigh.
    pub imbalance: f64,
}

#[derive(Clone)]
pub struct Loads {
    /// By part, then by constraint.
    loads: Vec<u64>,
    limits: Vec<u64>,
    /// The fewest nodes that a part may be left with.
    floors: Vec<u64>,
    scales: Scales,
}

impl Loads {
    /// Empty parts.
    fn new(shape: &Shape, goal: &Goal) -> Loads {
        let whole = f64::from(goal.shares.iter().sum::<u32>());
        let due = |share: u32, total: u64| total as f64 * f64::from(share) / whole;
        let limit = |due: f64| due.ceil().max(due * goal.imbalance) as u64;
        let limits: Vec<_> = (goal.shares.iter())
            .flat_map(|&share| shape.totals.iter().map(move |&total| limit(due(share, total))))
            .collect();
        let floor = |&share: &u32| (due(share, shape.totals[0]) / 2.0).ceil() as u64;
        Loads {
            loads: vec![0; limits.len()],
            limits,
            floors: goal.shares.iter().map(floor).collect(),
            scales: Scales::of(shape),
        }
    }

    /// The same loads, under another goal.
    pub fn aim_for(&mut self, shape: &Shape, goal: &Goal) {
        *self = Loads { loads: std::mem::take(&mut self.loads), ..Loads::new(shape, goal) };
    }

    /// Gives up every constraint but the number of nodes.
    pub fn count_only_nodes(&mut self) {
        self.scales.0[1..].fill(0.0);
    }

    pub fn parts(&self) -> usize {
        self.floors.len()
    }

    fn add(&mut self, part: u16, weights: &[u32]) {
        let loads = &mut self.loads[usize::from(part) * weights.len()..];
        loads.iter_mut().zip(weights).for_each(|(load, &weight)| *load += u64::from(weight));
    }

    #[inline]
    fn shift(&mut self, from: u16, to: u16, weights: &[u32]) {
        let loads = &mut self.loads[usize::from(from) * weights.len()..];
        loads.iter_mut().zip(weights).for_each(|(load, &weight)| *load -= u64::from(weight));
        self.add(to, weights);
    }

    /// Whether `part` has enough nodes to do without these. No part is drained to cut less.
    #[inline]
    pub fn can_spare(&self, part: u16, weights: &[u32]) -> bool {
        let part = usize::from(part);
        self.loads[part * weights.len()] >= self.floors[part] + u64::from(weights[0])
    }

    /// How far `part` is over its limits, in average input nodes.
    #[inline]
    pub fn overload(&self, part: u16) -> f64 {
        self.constraints(part).map(|(excess, scale)| excess.max(0) as f64 * scale).sum()
    }

    /// The heaviest part's load over the mean, for each constraint that some part breaks.
    pub fn breaches(&self) -> Vec<(usize, f64)> {
        let constraints = self.scales.0.len();
        let breach = |constraint: usize| {
            let loads = || self.loads.iter().skip(constraint).step_by(constraints);
            let mut limits = loads().zip(self.limits.iter().skip(constraint).step_by(constraints));
            let mean = loads().sum::<u64>() as f64 / self.parts() as f64;
            let heaviest = loads().max().filter(|_| limits.any(|(load, limit)| load > limit))?;
            Some((constraint, *heaviest as f64 / mean))
        };
        (0..constraints).filter_map(breach).collect()
    }

    pub fn total_overload(&self) -> f64 {
        (0..self.parts() as u16).map(|part| self.overload(part)).sum()
    }

    /// How much the overload of `part` falls if it loses `weights`.
    #[inline]
    pub fn relief(&self, part: u16, weights: &[u32]) -> f64 {
        let relief = |((excess, scale), &weight): ((i64, f64), &u32)| {
            excess.clamp(0, weight.into()) as f64 * scale
        };
        self.constraints(part).zip(weights).map(relief).sum()
    }

    /// How much the overload of `part` rises if it gains `weights`.
    #[inline]
    pub fn strain(&self, part: u16, weights: &[u32]) -> f64 {
        let strain = |((excess, scale), &weight): ((i64, f64), &u32)| {
            (excess + i64::from(weight)).clamp(0, weight.into()) as f64 * scale
        };
        self.constraints(part).zip(weights).map(strain).sum()
    }

    /// For each constraint, the load of `part` less its limit, and the scale.
    #[inline]
    fn constraints(&self, part: u16) -> impl Iterator<Item = (i64, f64)> {
        let first = usize::from(part) * self.scales.0.len();
        let excesses = self.loads[first..].iter().zip(&self.limits[first..]);
        excesses
            .map(|(&load, &limit)| load as i64 - limit as i64)
            .zip(self.scales.0.iter().copied())
    }
}

/// Each node's part, and the parts' loads.
#[derive(Clone)]
pub struct Assignment {
    pub parts: Vec<u16>,
    pub loads: Loads,
}

impl Assignment {
    pub fn of(graph: &Csr, parts: Vec<u16>, goal: &Goal) -> Assignment {
        let mut loads = Loads::new(graph.as_ref(), goal);
        graph.rows().zip(&parts).for_each(|(row, &part)| loads.add(part, row.weights));
        Assignment { parts, loads }
    }

    #[inline]
    pub fn part(&self, node: u32) -> u16 {
        self.parts[node as usize]
    }

    #[inline]
    pub fn shift(&mut self, node: u32, to: u16, weights: &[u32]) {
        let from = std::mem::replace(&mut self.parts[node as usize], to);
        self.loads.shift(from, to, weights);
    }
}
