//! The interpreter: executes one instruction at a time for a group of a warp's lanes.

use super::block::Shared;
use super::groups::{Group, Groups, State, each_lane};
use super::{Fault, Grid, Problem};
use crate::memory::Thread;
use crate::ptx::{Guard, Input, Kernel, Lanes, Op, Place, Register, SPECIAL_REGISTERS, Space};

/// What fresh registers hold.
const POISON: u64 = 0xA5A5_A5A5_A5A5_A5A5;

/// A launch is in livelock after this many warp instructions with no effect.
const MAX_IDLE: u64 = 100_000_000;

/// Polling is what a stuck thread does, so one poll counts as this many instructions.
const POLL_COST: u64 = 1000;

pub struct Warp {
    block: u32,
    first_thread: u32,
    pub registers: Vec<Lanes>,
    pub groups: Groups,
    /// When each pair of lanes last passed a warp barrier together.
    pub synced: Box<[[u32; 32]; 32]>,
}

/// Whether a warp goes on after one of its groups has stopped.
#[derive(PartialEq)]
enum Turn {
    Continues,
    Ends,
}

impl Warp {
    pub fn new(block: u32, first_thread: u32, grid: &mut Grid) -> Self {
        let fresh = || vec![[POISON; 32]; grid.kernel.num_registers];
        let mut registers = grid.spare_registers.pop().unwrap_or_else(fresh);
        let (threads, blocks) = (grid.launch.threads.into(), grid.launch.blocks.into());
        for (register, (_, value)) in registers.iter_mut().zip(SPECIAL_REGISTERS) {
            for (thread, lane) in (first_thread.into()..).zip(register) {
                *lane = value(&Place { thread, threads, block: block.into(), blocks });
            }
        }
        let mut groups = Groups::default();
        let absent = 32u32.saturating_sub(grid.launch.threads - first_thread);
        groups.park(0, u32::MAX >> absent, State::Ready);
        Warp { block, first_thread, registers, groups, synced: Box::default() }
    }

    /// Runs until every lane waits or has ended, or some have touched memory that others watch.
    pub fn take_turn(&mut self, grid: &mut Grid, shared: &mut Shared) -> Result<(), Fault> {
        while let Some(group) = self.groups.take_ready(grid.random) {
            if grid.idle > MAX_IDLE {
                return Err(self.fault(Problem::Livelock, grid.kernel, group.lanes, group.pc));
            }
            if self.run(group, grid, shared)? == Turn::Ends {
                break;
            }
        }
        Ok(())
    }

    /// Runs a group straight on until it branches, waits, ends or meets another, and parks it.
    fn run(&mut self, group: Group, grid: &mut Grid, shared: &mut Shared) -> Result<Turn, Fault> {
        let (kernel, lanes) = (grid.kernel, group.lanes);
        let meeting = self.groups.next_after(group.pc).unwrap_or(kernel.code.len());
        for pc in group.pc..meeting {
            let instruction = &kernel.code[pc];
            let active = instruction.guard.map_or(lanes, |guard| lanes & self.passing(guard));
            grid.counts.warp_instructions += 1;
            grid.idle += 1;
            // Where the active lanes go, if not on to the next instruction with the others.
            let (target, moving, state) = match instruction.op {
                _ if active == 0 => continue,
                Op::Fence => continue,
                Op::Compute { alu, to, inputs } => {
                    let mut result = [0; 32];
                    alu(inputs.map(|input| self.read(input, kernel)), &mut result);
                    self.write(to, active, &result);
                    continue;
                }
                Op::Unpack { to: [low, high], from } => {
                    let words = *self.read(from, kernel);
                    self.write(low, active, &words);
                    self.write(high, active, &words.map(|word| word >> 32));
                    continue;
                }
                Op::Parameter { to, index, ty } => {
                    self.write(to, active, &[ty.extend(grid.launch.arguments[index]); 32]);
                    continue;
                }
                Op::Load { at, .. } | Op::Store { at, .. } | Op::Atomic { at, .. } => {
                    self.access(pc, at, active, grid, shared)?;
                    if !(at.strong && at.space == Space::Global) {
                        continue;
                    }
                    grid.idle += POLL_COST;
                    self.groups.park(pc + 1, lanes, State::Ready);
                    return Ok(Turn::Ends);
                }
                Op::Collective { members, ref collective } => {
                    let alive = lanes | self.groups.lanes();
                    match self.cooperate(pc, collective, members, active, alive, grid)? {
                        0 => continue,
                        waiting => (pc, waiting, State::AwaitsLanes),
                    }
                }
                Op::Barrier { .. } => (pc, active, State::AwaitsBlock),
                Op::Branch { target } => (target, active, State::Ready),
                Op::Exit => {
                    grid.idle = 0;
                    self.groups.wake();
                    self.groups.park(pc + 1, lanes & !active, State::Ready);
                    return Ok(Turn::Continues);
                }
                Op::Trap => return Err(self.fault(Problem::Trap, kernel, active, pc)),
            };
            self.groups.park(target, moving, state);
            self.groups.park(pc + 1, lanes & !moving, State::Ready);
            return Ok(Turn::Continues);
        }
        // Running off the end of a kernel is a return.
        if meeting < kernel.code.len() {
            self.groups.park(meeting, lanes, State::Ready);
        }
        Ok(Turn::Continues)
    }

    #[inline]
    pub fn read<'a>(&'a self, input: Input, kernel: &'a Kernel) -> &'a Lanes {
        match input {
            Input::Register(register) => &self.registers[register],
            Input::Constant(index) => &kernel.constants[index],
        }
    }

    #[inline]
    pub fn write(&mut self, to: Register, lanes: u32, values: &Lanes) {
        let register = &mut self.registers[to];
        if lanes == u32::MAX {
            *register = *values;
        } else {
            each_lane(lanes).for_each(|lane| register[lane] = values[lane]);
        }
    }

    pub fn thread(&self, lane: usize) -> Thread {
        Thread::new(self.block, self.first_thread + lane as u32)
    }

    /// Blames the first of `lanes`.
    pub fn fault(&self, problem: Problem, kernel: &Kernel, lanes: u32, pc: usize) -> Fault {
        Fault::new(problem, kernel, self.thread(lanes.trailing_zeros() as usize), pc)
    }

    fn passing(&self, guard: Guard) -> u32 {
        let set = ballot(&self.registers[guard.register]);
        if guard.expected { set } else { !set }
    }
}

/// The lanes in which a predicate is true.
pub fn ballot(predicate: &Lanes) -> u32 {
    predicate.iter().rev().fold(0, |mask, word| mask << 1 | (word & 1) as u32)
}
