//! What a kernel did wrong, and where.

use std::fmt;

use crate::memory::{Thread, Violation};
use crate::ptx::Kernel;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    Memory { violation: Violation, address: u64 },
    DivergentBarrier,
    AbsentLane,
    Livelock,
    Trap,
}

#[derive(Debug)]
pub struct Fault {
    pub problem: Problem,
    /// The kernel, thread and instruction.
    place: String,
}

impl Fault {
    #[cold]
    pub fn new(problem: Problem, kernel: &Kernel, thread: Thread, pc: usize) -> Self {
        let (name, (line, text)) = (&kernel.name, &kernel.listing[pc]);
        Fault { problem, place: format!("{name}, {thread}, PTX line {line}: `{text}`") }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.problem {
            Problem::Memory { violation, address } => write!(f, "{violation} at {address:#x}")?,
            Problem::DivergentBarrier => write!(f, "a wait for threads that will never arrive")?,
            Problem::AbsentLane => write!(f, "a warp instruction on a lane outside its mask")?,
            Problem::Livelock => write!(f, "livelock")?,
            Problem::Trap => write!(f, "trap")?,
        }
        write!(f, " in {}", self.place)
    }
}
