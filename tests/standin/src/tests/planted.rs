//! The kernels of `kernels/planted.cu`: each is right without its bug, and caught with it.

use crate::machine::{self, Fault, Launch};
use crate::memory::Memory;
use crate::ptx;
use crate::random::Random;

const THREADS: usize = 256;
const BLOCKS: usize = 12;
const SEEDS: u64 = 4;

/// Runs a kernel on the input 0, 1, 2, ...
fn run(name: &str, planted: bool, seed: u64) -> Result<Vec<usize>, Fault> {
    let kernels = ptx::parse(include_str!("../../kernels/ptx/planted.ptx")).unwrap();
    let kernel = kernels.iter().find(|kernel| kernel.name == name).unwrap();
    let (mut memory, len) = (Memory::new(0), BLOCKS * THREADS * 4);
    let [input, output, scratch] = [len; 3].map(|len| memory.allocate(len));
    let words = memory.write(input, len).unwrap().as_chunks_mut().0;
    words.iter_mut().zip(0u32..).for_each(|(word, i)| *word = i.to_le_bytes());
    memory.write(scratch, len).unwrap().fill(0);

    let arguments = vec![planted.into(), input, output, scratch];
    let launch = Launch { blocks: BLOCKS as u32, threads: THREADS as u32, arguments };
    machine::run(kernel, &launch, &mut memory, &mut Random(seed))?;
    let words = memory.read(output, len).unwrap().as_chunks().0;
    Ok(words.iter().map(|&word| u32::from_le_bytes(word) as usize).collect())
}

/// Checks the output without the bug, and returns what came of each seed with it.
fn with_bug(name: &str, expected: fn(usize) -> usize) -> Vec<String> {
    let expected: Vec<usize> = (0..BLOCKS * THREADS).map(expected).collect();
    let outcome = |planted, seed| match run(name, planted, seed) {
        Ok(output) => if output == expected { "right" } else { "wrong" }.to_string(),
        Err(fault) => fault.to_string(),
    };
    (0..SEEDS).for_each(|seed| assert_eq!(outcome(false, seed), "right"));
    (0..SEEDS).map(|seed| outcome(true, seed)).collect()
}

fn assert_caught(name: &str, report: &str, expected: fn(usize) -> usize) {
    for outcome in with_bug(name, expected) {
        assert!(outcome.starts_with(report), "{outcome}");
    }
}

#[test]
fn overrun() {
    assert_caught("overrun", "out-of-bounds", |i| i);
    let report = run("overrun", true, 0).unwrap_err().to_string();
    assert!(report.contains("in overrun, block 11, thread 255, PTX line"), "{report}");
    assert!(report.contains("`st.global.u32 ["), "{report}");
}

#[test]
fn misalignment() {
    assert_caught("misalignment", "misaligned", |i| i);
}

#[test]
fn no_barrier() {
    assert_caught("no_barrier", "race", |i| i ^ (THREADS - 1));
}

#[test]
fn no_syncwarp() {
    assert_caught("no_syncwarp", "race", |i| i ^ 1);
}

#[test]
fn divergent_barrier() {
    assert_caught("divergent_barrier", "a wait for threads that will never arrive", |i| i);
}

#[test]
fn uninitialised_shared() {
    let block_sum = |i| (0..THREADS).map(|t| i / THREADS * THREADS + t).sum();
    assert_caught("uninitialised_shared", "read of uninitialised", block_sum);
}

#[test]
fn plain_minimum() {
    assert_caught("plain_minimum", "race", |i| i);
}

#[test]
fn unstable_ranks() {
    assert_caught("unstable_ranks", "wrong", |i| i % 32);
}

#[test]
fn tiles_by_block_index() {
    assert_caught("tiles_by_block_index", "livelock", |i| i / THREADS);
}

#[test]
fn short_look_back() {
    // It only shows when a block overtakes its predecessor, which takes a suitable schedule.
    assert!(with_bug("short_look_back", |i| i / THREADS).contains(&"wrong".into()));
}
