//! Runs one launch, in an order that is drawn from a seed and hostile to hidden assumptions.
//!
//! Blocks start in shuffled order, and only some are resident at a time. A warp chosen at random
//! runs until it waits at a barrier or touches memory that other blocks may be watching.

mod access;
mod block;
mod collectives;
mod counts;
mod fault;
mod groups;
mod warp;

use block::Block;
pub use counts::Counts;
pub use fault::{Fault, Problem};

use crate::memory::Memory;
use crate::ptx::{Kernel, Lanes};
use crate::random::Random;

/// A one-dimensional launch.
pub struct Launch {
    pub blocks: u32,
    pub threads: u32,
    /// Each parameter, padded to whole words.
    pub arguments: Vec<u64>,
}

/// What all the warps of a launch share.
struct Grid<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    memory: &'a mut Memory,
    random: &'a mut Random,
    launched: u32,
    counts: Counts,
    /// The effort spent since memory last changed or a thread ended.
    idle: u64,
    /// Register files of finished warps. Allocating one can cost more than running the warp.
    spare_registers: Vec<Vec<Lanes>>,
}

/// Runs `kernel` to its end or to its first fault.
pub fn run(
    kernel: &Kernel,
    launch: &Launch,
    memory: &mut Memory,
    random: &mut Random,
) -> Result<Counts, Fault> {
    let mut waiting: Vec<u32> = (0..launch.blocks).collect();
    random.shuffle(&mut waiting);
    let (launched, counts) = (memory.tick(), Counts::default());
    let spare_registers = Vec::new();
    let mut grid =
        Grid { kernel, launch, memory, random, launched, counts, idle: 0, spare_registers };

    // Few enough that waiting for a block that has not started is a livelock, yet in a long launch
    // enough for a look-back to need more than one warp's width.
    let max_resident = (waiting.len() / 2).clamp(3, 48);
    let mut resident = Vec::new();
    loop {
        while resident.len() < max_resident
            && let Some(index) = waiting.pop()
        {
            resident.push(Block::new(index, &mut grid));
        }
        let Some(chosen) = grid.random.choose(0..resident.len()) else { return Ok(grid.counts) };
        resident[chosen].advance(&mut grid)?;
        if resident[chosen].is_finished() {
            resident.swap_remove(chosen).retire(&mut grid);
        }
    }
}
