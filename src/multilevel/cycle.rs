//! The multilevel method: coarsen, partition the coarsest level, and refine on the way back.

use super::coarsen::cluster;
use super::loads::{Assignment, Goal};
use super::refine::{Refinement, refine};
use super::{Shape, Shared, Team, draw};
use crate::Result;

/// Coarse nodes cannot be balanced finely, so coarse levels allow at least this imbalance.
const COARSE_IMBALANCE: f64 = 1.03;

/// So one cluster is about as much as a part may be over its share.
const CLUSTERS_PER_PART: u64 = 32;

/// For [`refine`]. A loss on a coarse level may be made good on a finer one.
const FINE_DARING: f32 = 0.25;
pub const COARSE_DARING: f32 = 0.75;

/// Gives each node of the coarsest level a part.
pub type Split<'a, T> = &'a dyn Fn(&mut T, &<T as Team>::Level, &Goal) -> Result<Assignment>;

/// One way down the levels and up again.
pub struct Cycle<'a, T: Team> {
    pub goal: &'a Goal,
    pub seed: u64,
    /// Whether a level is small enough for `split`.
    pub is_coarsest: &'a dyn Fn(&Shape) -> bool,
    pub split: Split<'a, T>,
    /// How many of a level's average nodes a cluster may hold.
    pub growth: u64,
}

impl<T: Team> Cycle<'_, T> {
    /// The partition of `level`, and its cost.
    pub fn run(&self, team: &mut T, level: &T::Level) -> Result<(Shared<Refinement>, u64)> {
        self.descend(team, level, 0)
    }

    fn descend(
        &self,
        team: &mut T,
        level: &T::Level,
        depth: u32,
    ) -> Result<(Shared<Refinement>, u64)> {
        let shape = level.as_ref();
        let least = if depth == 0 { 1.0 } else { COARSE_IMBALANCE };
        let goal = Goal { imbalance: self.goal.imbalance.max(least), ..self.goal.clone() };
        let state = if (self.is_coarsest)(shape) {
            let assignment = (self.split)(team, level, &goal)?;
            team.share(|| Refinement::new(assignment))?
        } else {
            let seed = draw(self.seed, depth).into();
            let clusters = cluster(team, level, self.cluster_limit(shape), seed)?;
            // Nothing changes the clusters again, so they may be read across calls to the team.
            let clusters = clusters.read();
            let coarse = team.contract(level, &clusters.labels, clusters.count)?;
            let (state, _) = self.descend(team, &coarse, depth + 1)?;
            team.update(&state, |state| {
                let parts = clusters.labels.iter().map(|&label| state.now.part(label)).collect();
                state.now.parts = parts;
                state.now.loads.aim_for(shape, &goal);
            })?;
            state
        };
        let daring = if depth == 0 { FINE_DARING } else { COARSE_DARING };
        let cost = refine(team, level, &state, daring)?;
        Ok((state, cost))
    }

    /// A cluster is a small share of a part, so that parts can be balanced. But there is always
    /// room for several average nodes, so that every level is smaller than the one before.
    fn cluster_limit(&self, shape: &Shape) -> u32 {
        let average = shape.totals[0].div_ceil(shape.nodes as u64);
        let share = shape.totals[0] / (CLUSTERS_PER_PART * self.goal.shares.len() as u64);
        share.clamp(3 * average, self.growth.saturating_mul(average)).min(u32::MAX.into()) as u32
    }
}
