//! Turns a statement into an instruction. Every modifier must be known: none is ignored.

use std::collections::HashMap;

use super::parser::{Operand, Statement};
use super::{
    Collective, Input, Instruction, Lanes, Location, Op, Register, Shuffle, Space, Type, alu,
};

pub struct Decoder<'a> {
    labels: &'a HashMap<&'a str, usize>,
    /// The index of each distinct literal.
    constants: HashMap<u64, usize>,
}

impl<'a> Decoder<'a> {
    pub fn new(labels: &'a HashMap<&'a str, usize>) -> Self {
        Decoder { labels, constants: HashMap::new() }
    }

    /// The literals that [`Input::Constant`] refers to, each repeated in every lane.
    pub fn into_constants(self) -> Vec<Lanes> {
        let mut constants = vec![[0; 32]; self.constants.len()];
        self.constants.into_iter().for_each(|(value, index)| constants[index] = [value; 32]);
        constants
    }

    pub fn decode(&mut self, statement: &Statement) -> Option<Instruction> {
        let mut words: Vec<&str> = statement.opcode.split('.').collect();
        let mut types = Vec::new();
        while let Some(ty) = Type::named(words.last()?) {
            types.insert(0, ty);
            words.pop();
        }
        let op = self.op(&words, &types, &statement.operands)?;
        Some(Instruction { guard: statement.guard, op })
    }

    fn op(&mut self, words: &[&str], types: &[Type], operands: &[Operand]) -> Option<Op> {
        use Operand::{Address, Label, Number, Parameter, Vector};
        Some(match (words, types, operands) {
            (["bra"] | ["bra", "uni"], [], [Label(label)]) => {
                Op::Branch { target: *self.labels.get(label)? }
            }
            (["ret" | "exit"], [], []) => Op::Exit,
            (["trap"], [], []) => Op::Trap,
            (["membar", "cta"], [], []) => Op::Fence,
            (["bar", "sync"], [], [Number(0)]) => Op::Barrier { any: None },
            (["bar", "red", "or"], [Type::Predicate], [to, Number(0), vote]) => {
                Op::Barrier { any: Some((register(to)?, self.input(vote)?)) }
            }
            (["bar" | "vote" | "shfl", ..], _, [operands @ .., members]) => Op::Collective {
                members: self.input(members)?,
                collective: self.collective(words, operands)?,
            },
            (["ld", "param"], &[ty], [to, Address(base, offset)]) => match **base {
                Parameter(first) if offset % 8 == 0 => {
                    Op::Parameter { to: register(to)?, index: first + *offset as usize / 8, ty }
                }
                _ => return None,
            },
            (["ld", modifiers @ ..], &[ty], [to, address]) => Op::Load {
                at: self.location(modifiers, ty, address)?,
                to: elements(to).iter().map(register).collect::<Option<_>>()?,
            },
            (["st", modifiers @ ..], &[ty], [address, from]) => Op::Store {
                at: self.location(modifiers, ty, address)?,
                from: elements(from).iter().map(|item| self.input(item)).collect::<Option<_>>()?,
            },
            (&["atom", space, name], &[ty], [to, address, inputs @ ..]) => Op::Atomic {
                at: self.location(&["volatile", space], ty, address)?,
                update: alu::atomic(name, ty)?,
                to: register(to)?,
                inputs: self.inputs(inputs)?,
            },
            (["mov"], [Type::Unsigned(64)], [Vector(halves), from]) => match &halves[..] {
                [low, high] => {
                    Op::Unpack { to: [register(low)?, register(high)?], from: self.input(from)? }
                }
                _ => return None,
            },
            (["mov"], [Type::Unsigned(64)], [to, Vector(halves)]) if halves.len() == 2 => {
                Op::Compute { alu: alu::PACK, to: register(to)?, inputs: self.inputs(halves)? }
            }
            (_, _, [to, inputs @ ..]) => Op::Compute {
                alu: alu::find(words, types)?,
                to: register(to)?,
                inputs: self.inputs(inputs)?,
            },
            _ => return None,
        })
    }

    fn collective(&mut self, words: &[&str], operands: &[Operand]) -> Option<Collective> {
        Some(match (words, operands) {
            (["bar", "warp", "sync"], []) => Collective::Sync,
            (["vote", "sync", "ballot"] | ["vote", "ballot", "sync"], [to, vote]) => {
                Collective::Ballot { to: register(to)?, vote: self.input(vote)? }
            }
            (&["shfl", "sync", mode], [to, inputs @ ..]) => {
                let mode = match mode {
                    "up" => Shuffle::Up,
                    "down" => Shuffle::Down,
                    "bfly" => Shuffle::Butterfly,
                    "idx" => Shuffle::Index,
                    _ => return None,
                };
                let (to, in_range) = match *to {
                    Operand::Pair(to, in_range) => (to, Some(in_range)),
                    _ => (register(to)?, None),
                };
                Collective::Shuffle { mode, to, in_range, inputs: self.inputs(inputs)? }
            }
            _ => return None,
        })
    }

    fn location(&mut self, modifiers: &[&str], ty: Type, address: &Operand) -> Option<Location> {
        let Operand::Address(ref base, offset) = *address else { return None };
        let (mut space, mut strong) = (None, false);
        for &modifier in modifiers {
            match modifier {
                "global" => space = Some(Space::Global),
                "shared" => space = Some(Space::Shared),
                "volatile" => strong = true,
                "v2" | "v4" => {} // The operand gives the number of elements too.
                _ => return None,
            }
        }
        Some(Location { space: space?, base: self.input(base)?, offset, ty, strong })
    }

    /// Up to `N` inputs, padded with zeros.
    fn inputs<const N: usize>(&mut self, operands: &[Operand]) -> Option<[Input; N]> {
        let mut inputs = [self.input(&Operand::Number(0))?; N];
        for (index, operand) in operands.iter().enumerate() {
            *inputs.get_mut(index)? = self.input(operand)?;
        }
        Some(inputs)
    }

    fn input(&mut self, operand: &Operand) -> Option<Input> {
        let next = self.constants.len();
        match *operand {
            Operand::Number(value) => {
                Some(Input::Constant(*self.constants.entry(value).or_insert(next)))
            }
            _ => register(operand).map(Input::Register),
        }
    }
}

fn register(operand: &Operand) -> Option<Register> {
    match *operand {
        Operand::Register(register) => Some(register),
        _ => None,
    }
}

fn elements<'a>(operand: &'a Operand<'a>) -> &'a [Operand<'a>] {
    match operand {
        Operand::Vector(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    }
}
