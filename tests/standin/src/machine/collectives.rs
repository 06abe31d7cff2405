//! Instructions that several lanes of a warp execute together.
//!
//! Each waits for the lanes in its member mask that have not exited. Only the warp barrier orders
//! their memory accesses: PTX promises no such thing of a vote or a shuffle.

use super::groups::each_lane;
use super::warp::{Warp, ballot};
use super::{Fault, Grid, Problem};
use crate::ptx::{Collective, Input, Shuffle};

impl Warp {
    /// Executes `collective` for the `arrived` lanes whose members have all arrived too, and
    /// returns the others.
    pub(super) fn cooperate(
        &mut self,
        pc: usize,
        collective: &Collective,
        members: Input,
        arrived: u32,
        alive: u32,
        grid: &mut Grid,
    ) -> Result<u32, Fault> {
        let (mut left, mut waiting) = (arrived, 0);
        while let Some(lane) = each_lane(left).next() {
            let team = self.read(members, grid.kernel)[lane] as u32 & alive;
            let outcome = if team & 1 << lane == 0 {
                Err(lane)
            } else if team & !left != 0 {
                waiting |= team & left;
                Ok(())
            } else {
                self.execute(collective, team, grid)
            };
            outcome.map_err(|lane| self.fault(Problem::AbsentLane, grid.kernel, 1 << lane, pc))?;
            left &= !team;
        }
        Ok(waiting)
    }

    /// Fails with a lane that reads from outside the `team`.
    fn execute(
        &mut self,
        collective: &Collective,
        team: u32,
        grid: &mut Grid,
    ) -> Result<(), usize> {
        match *collective {
            Collective::Sync => {
                let now = grid.memory.tick();
                for lane in each_lane(team) {
                    match team {
                        u32::MAX => self.synced[lane].fill(now),
                        _ => each_lane(team).for_each(|other| self.synced[lane][other] = now),
                    }
                }
            }
            Collective::Ballot { to, vote } => {
                let votes = ballot(self.read(vote, grid.kernel)) & team;
                self.write(to, team, &[votes.into(); 32]);
            }
            Collective::Shuffle { mode, to, in_range, inputs } => {
                let [values, selectors, segments] =
                    inputs.map(|input| self.read(input, grid.kernel));
                let (mut results, mut found) = ([0; 32], [0; 32]);
                for lane in each_lane(team) {
                    let source = source_lane(mode, lane, selectors[lane], segments[lane]);
                    if source.is_some_and(|source| team & 1 << source == 0) {
                        return Err(lane);
                    }
                    results[lane] = values[source.unwrap_or(lane)];
                    found[lane] = source.is_some().into();
                }
                self.write(to, team, &results);
                if let Some(in_range) = in_range {
                    self.write(in_range, team, &found);
                }
            }
        }
        Ok(())
    }
}

/// The lane that `lane` reads from, unless that is beyond its segment.
fn source_lane(mode: Shuffle, lane: usize, selector: u64, segment: u64) -> Option<usize> {
    let (selector, clamp) = (selector as usize % 32, segment as usize % 32);
    let fixed = (segment as usize >> 8) % 32;
    let limit = lane & fixed | clamp & !fixed;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(selector).filter(|&source| source >= limit),
        Shuffle::Down => lane + selector,
        Shuffle::Butterfly => lane ^ selector,
        Shuffle::Index => lane & fixed | selector & !fixed,
    };
    (source <= limit).then_some(source)
}
