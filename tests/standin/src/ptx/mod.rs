//! Turns PTX text into instructions that are quick to execute.
//!
//! Only what graphmill's kernels need is understood, and anything else fails the load by name, so
//! a kernel never runs on a guess.

mod alu;
mod decoder;
mod lexer;
mod parser;
mod types;

pub use parser::parse;
pub use types::Type;

/// A register's value in each lane of a warp. Readers look only at the bits of their own type.
pub type Lanes = [u64; 32];

/// An index into a warp's registers. The first ones are [`SPECIAL_REGISTERS`].
pub type Register = usize;

/// Computes an instruction's result from its inputs, in all lanes.
pub type Alu = fn([&Lanes; 4], &mut Lanes);

/// A thread's place in a one-dimensional launch.
pub struct Place {
    pub thread: u64,
    pub threads: u64,
    pub block: u64,
    pub blocks: u64,
}

/// The name of a read-only register, and its value.
pub type Special = (&'static str, fn(&Place) -> u64);

pub const SPECIAL_REGISTERS: [Special; 7] = [
    ("%tid.x", |at| at.thread),
    ("%ntid.x", |at| at.threads),
    ("%ctaid.x", |at| at.block),
    ("%nctaid.x", |at| at.blocks),
    ("%laneid", |at| at.thread % 32),
    ("%lanemask_lt", |at| (1 << (at.thread % 32)) - 1),
    ("%lanemask_le", |at| (2 << (at.thread % 32)) - 1),
];

/// One decoded entry point.
#[derive(Default)]
pub struct Kernel {
    pub name: String,
    /// The size of each parameter, in bytes.
    pub parameters: Vec<usize>,
    /// The bound that `__launch_bounds__` sets on a block's threads.
    pub max_threads: Option<u32>,
    pub shared_bytes: usize,
    pub num_registers: usize,
    pub constants: Vec<Lanes>,
    pub code: Vec<Instruction>,
    /// The line number and text of each instruction, for reports.
    pub listing: Vec<(usize, String)>,
}

pub struct Instruction {
    pub guard: Option<Guard>,
    pub op: Op,
}

/// An instruction runs in the lanes where `register` equals `expected`.
#[derive(Clone, Copy)]
pub struct Guard {
    pub register: Register,
    pub expected: bool,
}

#[derive(Clone, Copy)]
pub enum Input {
    Register(Register),
    Constant(usize),
}

pub enum Op {
    Compute {
        alu: Alu,
        to: Register,
        inputs: [Input; 4],
    },
    /// Splits 64 bits into their low and high halves.
    Unpack {
        to: [Register; 2],
        from: Input,
    },
    Parameter {
        to: Register,
        index: usize,
        ty: Type,
    },
    Load {
        at: Location,
        to: Vec<Register>,
    },
    Store {
        at: Location,
        from: Vec<Input>,
    },
    /// `update` maps the old value and the two inputs to the new value.
    Atomic {
        at: Location,
        update: fn(u64, u64, u64) -> u64,
        to: Register,
        inputs: [Input; 2],
    },
    /// Waits for the lanes in `members`.
    Collective {
        members: Input,
        collective: Collective,
    },
    /// Waits for the block. With `any`, tells every thread whether some thread's input was true.
    Barrier {
        any: Option<(Register, Input)>,
    },
    Branch {
        target: usize,
    },
    /// Has no effect, since all accesses happen in one order here.
    Fence,
    Exit,
    Trap,
}

/// Where a memory instruction goes, and how.
#[derive(Clone, Copy)]
pub struct Location {
    pub space: Space,
    pub base: Input,
    pub offset: i64,
    pub ty: Type,
    /// Volatile or atomic: allowed to meet other such accesses with no barrier between.
    pub strong: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Global,
    Shared,
}

pub enum Collective {
    Sync,
    Ballot {
        to: Register,
        vote: Input,
    },
    /// The inputs are the value, the lane or distance, and the packed segment mask and clamp.
    Shuffle {
        mode: Shuffle,
        to: Register,
        in_range: Option<Register>,
        inputs: [Input; 3],
    },
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}
