//! Lanes and warps together: divergence, collectives, barriers and the counts of their traffic.

use super::run;
use crate::machine::Problem;
use crate::memory::Violation;

fn check(code: &str, threads: u32, expected: impl Fn(u64) -> u64) {
    let (results, _) = run(code, threads).unwrap();
    assert_eq!(results, (0..threads.into()).map(expected).collect::<Vec<_>>(), "{code}");
}

fn problem(code: &str, threads: u32) -> Problem {
    run(code, threads).unwrap_err().problem
}

#[test]
fn shuffles_stay_within_their_segment() {
    check("shfl.sync.up.b32 %r0, %t, 2, 0, -1;", 32, |t| if t < 2 { t } else { t - 2 });
    check("shfl.sync.up.b32 %r1|%p0, %t, 2, 0, -1; mov.pred %r0, %p0;", 32, |t| (t >= 2).into());
    check("shfl.sync.down.b32 %r0, %t, 1, 0x181F, -1;", 32, |t| t + u64::from(t % 8 < 7));
    check("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", 64, |t| t ^ 5);
    check("shfl.sync.idx.b32 %r0, %t, 3, 0x101F, -1;", 32, |t| t / 16 * 16 + 3);
}

#[test]
fn a_ballot_waits_for_lanes_that_loop_longer() {
    let code = "mov.u32 %r1, 0;
        again: add.s32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, %t; @%p0 bra again;
        setp.gt.u32 %p1, %r1, 27; vote.sync.ballot.b32 %r0, %p1, -1;";
    check(code, 32, |_| 0xF000_0000);
}

#[test]
fn a_ballot_counts_only_its_living_members() {
    let halves = "setp.lt.u32 %p0, %t, 16; selp.b32 %r1, 0xFFFF, 0xFFFF0000, %p0;
        mov.pred %p1, -1; vote.sync.ballot.b32 %r0, %p1, %r1;";
    check(halves, 32, |t| 0xFFFF << (t & 16));
    let early_exit = "setp.lt.u32 %p0, %t, 4; @!%p0 ret; vote.sync.ballot.b32 %r0, %p0, -1;";
    check(early_exit, 32, |t| if t < 4 { 15 } else { 0 });
}

#[test]
fn a_barrier_can_poll_the_block() {
    check("setp.eq.u32 %p0, %t, 69; bar.red.or.pred %r0, 0, %p0;", 70, |_| 1);
    check("setp.eq.u32 %p0, %t, 70; bar.red.or.pred %r0, 0, %p0;", 70, |_| 0);
}

#[test]
fn misused_collectives_are_faults() {
    assert_eq!(problem("bar.warp.sync 1;", 2), Problem::AbsentLane);
    assert_eq!(problem("shfl.sync.idx.b32 %r0, %t, 9, 31, -1;", 8), Problem::AbsentLane);
    let apart = "setp.eq.u32 %p0, %t, 0; @%p0 bar.warp.sync -1; bar.sync 0;";
    assert_eq!(problem(apart, 32), Problem::DivergentBarrier);
    assert_eq!(problem("trap;", 1), Problem::Trap);
}

#[test]
fn a_thread_cannot_hide_a_read_behind_its_own() {
    let code = |between: &str| {
        format!(
            "setp.eq.u32 %p0, %t, 1; @%p0 st.shared.u8 [words], 1; bar.sync 0;
            ld.shared.u8 %r1, [words]; {between} @%p0 st.shared.u8 [words], 2;"
        )
    };
    check(&code("bar.warp.sync -1;"), 2, |t| t * 8);
    let Problem::Memory { violation, .. } = problem(&code(""), 2) else { panic!() };
    assert!(matches!(violation, Violation::Race { access: "read", .. }));
}

#[test]
fn neighbouring_bytes_do_not_race() {
    check("st.shared.u8 [%t], %t; ld.shared.u8 %r0, [%t];", 64, |t| t);
}

#[test]
fn strides_cost_sectors_and_bank_cycles() {
    let counts = |code: &str| run(code, 32).unwrap().1;
    let plain = counts("");
    assert_eq!((plain.warp_instructions, plain.useful_bytes, plain.moved_bytes), (6, 256, 256));
    let halves = counts("st.global.u32 [%out], 0;");
    assert_eq!((halves.useful_bytes, halves.moved_bytes), (256 + 128, 256 + 256));
    for (stride, cycles) in [(4, 1), (8, 2), (128, 32), (132, 1)] {
        let strided = counts(&format!("mul.lo.s32 %r1, %t, {stride}; st.shared.u32 [%r1], 0;"));
        assert_eq!((strided.ideal_bank_cycles, strided.bank_cycles), (1, cycles));
    }
}
