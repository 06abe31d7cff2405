//! The lanes of a warp, grouped by the instruction that they will execute next.
//!
//! Running the group with the lowest program counter brings lanes back together, as a GPU usually
//! does. Now and then another group goes first, as a GPU may.

use crate::random::Random;

/// One choice in this many ignores the program counters.
const UNFAIRNESS: usize = 16;

#[derive(Clone, Copy)]
pub struct Group {
    pub pc: usize,
    /// One bit for each lane.
    pub lanes: u32,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// At a warp instruction, until more lanes arrive or exit.
    AwaitsLanes,
    AwaitsBlock,
}

/// The groups that are not running. Each is at a different instruction.
#[derive(Default)]
pub struct Groups(Vec<Group>);

impl Groups {
    pub fn iter(&self) -> impl Iterator<Item = &Group> + Clone {
        self.0.iter()
    }

    pub fn lanes(&self) -> u32 {
        self.iter().fold(0, |lanes, group| lanes | group.lanes)
    }

    pub fn any_ready(&self) -> bool {
        self.iter().any(|group| group.state == State::Ready)
    }

    /// Adds `lanes` to the group at `pc`, and gives that group the `state`.
    pub fn park(&mut self, pc: usize, lanes: u32, state: State) {
        match self.0.iter_mut().find(|group| group.pc == pc) {
            _ if lanes == 0 => {}
            Some(group) => *group = Group { pc, lanes: group.lanes | lanes, state },
            None => self.0.push(Group { pc, lanes, state }),
        }
    }

    /// Removes the group that is to run next.
    pub fn take_ready(&mut self, random: &mut Random) -> Option<Group> {
        let ready = (0..self.0.len()).filter(|&i| self.0[i].state == State::Ready);
        let chosen = if self.0.len() > 1 && random.below(UNFAIRNESS) == 0 {
            random.choose(ready)
        } else {
            ready.min_by_key(|&i| self.0[i].pc)
        };
        Some(self.0.swap_remove(chosen?))
    }

    /// Where a group that runs straight on from `pc` would meet another.
    pub fn next_after(&self, pc: usize) -> Option<usize> {
        self.iter().map(|group| group.pc).filter(|&other| other > pc).min()
    }

    /// Lets the groups that wait for lanes look again.
    pub fn wake(&mut self) {
        let waiting = self.0.iter_mut().filter(|group| group.state == State::AwaitsLanes);
        waiting.for_each(|group| group.state = State::Ready);
    }

    pub fn pass_barrier(&mut self) {
        for group in &mut self.0 {
            *group = Group { pc: group.pc + 1, lanes: group.lanes, state: State::Ready };
        }
    }
}

/// The lanes in `mask`, in ascending order.
pub fn each_lane(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
