//! The stand-in must compute what PTX says, and catch what it claims to catch.

mod driver;
mod instructions;
mod planted;
mod warps;

use crate::machine::{self, Counts, Fault, Launch};
use crate::memory::Memory;
use crate::ptx;
use crate::random::Random;

/// A kernel named `test`. Its `body` has the thread's index in `%t`, the registers `%r0` to `%r3`,
/// `%p0` and `%p1`, 8 KiB of shared `words`, and in `%out` the address where `%r0` is stored after.
fn module(body: &str) -> String {
    format!(
        ".visible .entry test(.param .u64 out) {{
            .reg .b64 %r<4>, %t, %out;
            .reg .pred %p<2>;
            .shared .align 16 .b8 words[8192];
            mov.u32 %t, %tid.x;
            ld.param.u64 %out, [out];
            mul.wide.u32 %r0, %t, 8;
            add.s64 %out, %out, %r0;
            {body}
            st.global.u64 [%out], %r0;
            ret;
        }}"
    )
}

/// Runs a [`module`] as one block, and returns each thread's result, which starts as 0.
fn run(body: &str, threads: u32) -> Result<(Vec<u64>, Counts), Fault> {
    let kernels = ptx::parse(&module(body)).unwrap();
    let (mut memory, len) = (Memory::new(0), threads as usize * 8);
    let out = memory.allocate(len);
    memory.write(out, len).unwrap().fill(0);
    let launch = Launch { blocks: 1, threads, arguments: vec![out] };
    let counts = machine::run(&kernels[0], &launch, &mut memory, &mut Random(1))?;
    let (words, _) = memory.read(out, len).unwrap().as_chunks();
    Ok((words.iter().copied().map(u64::from_le_bytes).collect(), counts))
}
