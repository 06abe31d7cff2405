//! A run's table from local to global numbers, in the least memory that holds it.
//!
//! Its look-ups are random, so they cost what the table's size costs: in cache, and in the TLB.

/// In place of the global number of a local one that no edge has.
pub const UNUSED: u64 = u64::MAX;

/// How many consecutive local numbers share a base.
const BLOCK: usize = 128;

pub enum Numbers {
    /// A base for each block and a byte for each number: enough where both count up together, as
    /// they do for small integer ids in sorted order.
    Blocks {
        bases: Vec<u64>,
        offsets: Vec<u8>,
    },
    /// Two numbers of 32 bits in each word.
    Narrow(Vec<u64>),
    Wide(Vec<u64>),
}

impl Numbers {
    /// The most memory that a number takes on its way here.
    pub const PEAK_BYTES: usize = 9;

    /// For local number `i` as `numbers[i]`, which has so many `bits` unless it is [`UNUSED`].
    pub fn new(mut numbers: Vec<u64>, bits: u32) -> Numbers {
        let base = |block: &[u64]| {
            let least = block.iter().copied().min()?;
            block
                .iter()
                .all(|&number| number == UNUSED || number - least <= u8::MAX.into())
                .then_some(least)
        };
        if let Some(bases) = numbers.chunks(BLOCK).map(base).collect::<Option<Vec<_>>>() {
            let offsets = numbers
                .iter()
                .enumerate()
                .map(|(local, number)| (number - bases[local / BLOCK]) as u8);
            return Numbers::Blocks { offsets: offsets.collect(), bases };
        } else if bits > u32::BITS {
            return Numbers::Wide(numbers);
        }
        let len = numbers.len();
        let halves: &mut [u32] = bytemuck::cast_slice_mut(&mut numbers);
        (0..len).for_each(|local| halves[local] = halves[2 * local]);
        numbers.truncate(len.div_ceil(2));
        numbers.shrink_to_fit();
        Numbers::Narrow(numbers)
    }

    /// Sets the start of `global` to the numbers of `locals`. The loop does nothing else, so that
    /// the processor has many misses in flight.
    pub fn look_up(&self, locals: &[u32], global: &mut [u64]) {
        let pairs = global.iter_mut().zip(locals.iter().map(|&local| local as usize));
        match self {
            Numbers::Blocks { bases, offsets } => {
                pairs.for_each(|(global, local)| {
                    *global = bases[local / BLOCK] + u64::from(offsets[local])
                });
            }
            Numbers::Narrow(words) => {
                let halves: &[u32] = bytemuck::cast_slice(words);
                pairs.for_each(|(global, local)| *global = halves[local].into());
            }
            Numbers::Wide(numbers) => pairs.for_each(|(global, local)| *global = numbers[local]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_the_numbers_back() {
        for (step, bits, form) in [(2, 41, 0), (3, 20, 1), (1 << 30, 41, 2)] {
            let number = |local: u64| if local % 7 == 3 { UNUSED } else { local * step };
            let numbers = Numbers::new((0..1001).map(number).collect(), bits);
            let forms = [
                matches!(numbers, Numbers::Blocks { .. }),
                matches!(numbers, Numbers::Narrow(_)),
                matches!(numbers, Numbers::Wide(_)),
            ];
            assert!(forms[form]);
            let locals: Vec<u32> = (0..1001).rev().filter(|local| local % 7 != 3).collect();
            let mut global = vec![0; locals.len()];
            numbers.look_up(&locals, &mut global);
            assert!(global.into_iter().eq(locals.into_iter().map(|local| number(local.into()))));
        }
    }
}
