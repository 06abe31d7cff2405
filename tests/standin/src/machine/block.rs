//! A block: its warps, their shared memory and their barrier.

use super::groups::{State, each_lane};
use super::warp::Warp;
use super::{Fault, Grid, Problem};
use crate::memory::Region;
use crate::ptx::Op;

pub struct Block {
    warps: Vec<Warp>,
    shared: Shared,
}

/// What the warps of one block share.
pub struct Shared {
    pub memory: Region,
    /// When they last passed a barrier.
    pub synced: u32,
}

impl Block {
    pub fn new(index: u32, grid: &mut Grid) -> Self {
        let firsts = (0..grid.launch.threads).step_by(32);
        let warps = firsts.map(|first| Warp::new(index, first, grid)).collect();
        Block { warps, shared: Shared { memory: Region::new(grid.kernel.shared_bytes), synced: 0 } }
    }

    pub fn is_finished(&self) -> bool {
        self.warps.iter().all(|warp| warp.groups.lanes() == 0)
    }

    pub fn retire(self, grid: &mut Grid) {
        grid.spare_registers.extend(self.warps.into_iter().map(|warp| warp.registers));
    }

    /// Gives one warp a turn or, when all of them wait, opens the barrier.
    pub fn advance(&mut self, grid: &mut Grid) -> Result<(), Fault> {
        let ready = (0..self.warps.len()).filter(|&i| self.warps[i].groups.any_ready());
        match grid.random.choose(ready) {
            Some(chosen) => self.warps[chosen].take_turn(grid, &mut self.shared),
            None => self.open_barrier(grid),
        }
    }

    /// Requires every thread of the block to be at the same barrier, as CUDA C++ does.
    fn open_barrier(&mut self, grid: &mut Grid) -> Result<(), Fault> {
        let kernel = grid.kernel;
        let groups = || self.warps.iter().flat_map(|w| w.groups.iter().map(move |g| (w, *g)));
        let (warp, first) = groups().next().expect("the block is not finished");
        let arrived = groups().filter(|(_, g)| g.pc == first.pc && g.state == State::AwaitsBlock);
        if arrived.map(|(_, group)| group.lanes.count_ones()).sum::<u32>() < grid.launch.threads {
            return Err(warp.fault(Problem::DivergentBarrier, kernel, first.lanes, first.pc));
        }

        if let Op::Barrier { any: Some((to, vote)) } = kernel.code[first.pc].op {
            let any = groups().any(|(warp, group)| {
                each_lane(group.lanes).any(|lane| warp.read(vote, kernel)[lane] & 1 != 0)
            });
            self.warps.iter_mut().for_each(|warp| warp.registers[to] = [any.into(); 32]);
        }
        self.warps.iter_mut().for_each(|warp| warp.groups.pass_barrier());
        self.shared.synced = grid.memory.tick();
        Ok(())
    }
}
