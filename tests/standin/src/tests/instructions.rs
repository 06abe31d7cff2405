//! Single instructions, against results worked out from the PTX manual's definitions.

use super::{module, run};
use crate::ptx;

/// Checks the low `bits` of what each piece of code leaves in `%r0`.
fn check(bits: u32, cases: &[(&str, i64)]) {
    let mask = u64::MAX >> (64 - bits);
    for &(code, expected) in cases {
        let (results, _) = run(&format!("{code};"), 1).unwrap();
        assert_eq!(results[0] & mask, expected as u64 & mask, "{code}");
    }
}

#[test]
fn arithmetic_wraps_and_minds_the_sign() {
    check(
        32,
        &[
            ("add.s32 %r0, 0x7FFFFFFF, 1", -0x8000_0000),
            ("sub.s32 %r0, 2, 5", -3),
            ("mul.lo.s32 %r0, 0x10001, 0x10000", 0x10000),
            ("mul.hi.u32 %r0, -1, 4", 3),
            ("mul.hi.s32 %r0, -1, 4", -1),
            ("mad.lo.s32 %r0, 3, 4, -2", 10),
            ("div.s32 %r0, -7, 2", -3),
            ("div.u32 %r0, -2, 2", 0x7FFF_FFFF),
            ("rem.u32 %r0, 7, 4", 3),
            ("min.u32 %r0, -1, 1", 1),
            ("min.s32 %r0, -1, 1", -1),
            ("max.s32 %r0, -1, 1", 1),
        ],
    );
    check(
        64,
        &[
            ("neg.s64 %r0, 5", -5),
            ("mul.wide.u32 %r0, -1, 2", 0x1_FFFF_FFFE),
            ("mul.wide.s32 %r0, 0xFFFFFFFF, 2", -2),
            ("mul.hi.u64 %r0, -1, -1", -2),
        ],
    );
}

#[test]
fn shifts_clamp_and_bit_counts_mind_the_width() {
    check(
        32,
        &[
            ("and.b32 %r0, 12, 10", 8),
            ("or.b32 %r0, 12, 10", 14),
            ("xor.b32 %r0, 12, 10", 6),
            ("not.b32 %r0, 0", -1),
            ("shl.b32 %r0, 1, 32", 0),
            ("shr.u32 %r0, -8, 1", 0x7FFF_FFFC),
            ("shr.s32 %r0, -8, 99", -1),
            ("shf.l.wrap.b32 %r0, 0xF0000000, 1, 36", 0x1F),
            ("shf.r.wrap.b32 %r0, 0x10, 0xF, 36", 0xF000_0001),
            ("bfi.b64 %r0, 0x1A, 0xFFFF, 4, 4", 0xFFAF),
            ("popc.b32 %r0, -1", 32),
            ("clz.b32 %r0, 0", 32),
            ("clz.b64 %r0, 1", 63),
            ("brev.b32 %r0, 6", 0x6000_0000),
            ("bfind.shiftamt.u32 %r0, 0x100", 23),
            ("bfind.shiftamt.u32 %r0, 0", -1),
        ],
    );
}

#[test]
fn conversions_extend_by_the_source_type() {
    check(
        64,
        &[
            ("cvt.s64.s32 %r0, 0x80000000", -0x8000_0000),
            ("cvt.u64.u32 %r0, -1", 0xFFFF_FFFF),
            ("cvt.s32.s8 %r0, 0x180", -128),
            ("cvt.u32.u64 %r0, 0x500000007", 7),
            ("mov.b64 {%r1, %r2}, 0x100000002; mov.b64 %r0, {%r2, %r1}", 0x2_0000_0001),
            ("st.global.u8 [%out], 0x1FE; ld.global.s8 %r0, [%out]", -2),
            ("st.global.v2.u32 [%out], {-1, 3}; ld.global.u16 %r0, [%out+2]", 0xFFFF),
            ("st.shared.u64 [words+8], 0x500000007; ld.shared.v2.u32 {%r1, %r0}, [words+8]", 5),
        ],
    );
}

#[test]
fn comparisons_set_predicates() {
    const NAN: &str = "0d7FF8000000000000";
    let cases = [
        ("setp.lt.s32 %p0, -1, 0".into(), true),
        ("setp.lt.u32 %p0, -1, 0".into(), false),
        ("setp.le.u64 %p0, 4, 4".into(), true),
        ("setp.gt.s32 %p0, 4, 4".into(), false),
        ("setp.ge.s32 %p0, 4, 4".into(), true),
        ("setp.eq.s16 %p0, 0x10001, 1".into(), true),
        ("setp.ne.s64 %p0, 0x100000001, 1".into(), true),
        ("setp.lt.f64 %p0, 0d8000000000000000, 0d0000000000000000".into(), false),
        (format!("setp.ne.f64 %p0, {NAN}, {NAN}"), false),
        (format!("setp.leu.f64 %p0, {NAN}, {NAN}"), true),
        ("setp.gtu.f32 %p0, 0f3F800000, 0f3F800000".into(), false),
        (format!("setp.num.f64 %p0, {NAN}, 0d0000000000000000"), false),
        ("mov.pred %p1, -1; not.pred %p0, %p1".to_string(), false),
    ];
    for (code, expected) in cases {
        check(32, &[(&format!("{code}; selp.u32 %r0, 1, 0, %p0"), expected.into())]);
        check(32, &[(&format!("{code}; @!%p0 mov.u32 %r0, 1"), (!expected).into())]);
    }
}

#[test]
fn floats_round_once_to_nearest() {
    let bits = |value: f64| value.to_bits() as i64;
    let code = |opcode: &str, inputs: &[f64]| {
        let inputs: String = inputs.iter().map(|&x| format!(", 0d{:016X}", bits(x))).collect();
        format!("{opcode}.rn.f64 %r0{inputs}")
    };
    check(
        64,
        &[
            (&code("add", &[0.1, 0.2]), bits(0.30000000000000004)),
            (&code("sub", &[1.0, 0.25]), bits(0.75)),
            (&code("mul", &[0.1, 10.0]), bits(1.0)),
            (&code("fma", &[0.1, 10.0, -1.0]), bits(0.5f64.powi(54))),
            (&code("div", &[1.0, -0.0]), bits(f64::NEG_INFINITY)),
            (&code("sqrt", &[6.25]), bits(2.5)),
            (&code("rcp", &[-4.0]), bits(-0.25)),
            ("min.f64 %r0, 0d7FF8000000000000, 0d3FF0000000000000", bits(1.0)),
            ("cvt.f64.f32 %r0, 0fBF000000", bits(-0.5)),
            ("cvt.rn.f64.s64 %r0, -3", bits(-3.0)),
            ("cvt.rzi.s64.f64 %r0, 0dBFFC000000000000", -1),
        ],
    );
    check(32, &[("add.rn.f32 %r0, 0f4B800000, 0f3F800000", 0x4B80_0000)]);
    check(32, &[("cvt.rn.f32.u32 %r0, -1", 0x4F80_0000)]);
    check(32, &[("cvt.rn.f32.f64 %r0, 0d3FB999999999999A", 0x3DCC_CCCD)]);
}

#[test]
fn atomics_return_the_old_value_and_leave_the_new() {
    let cases = [
        ("add.u32", "-1", 5),
        ("and.b32", "3", 2),
        ("or.b32", "3", 7),
        ("min.u32", "-1", 6),
        ("min.s32", "-1", -1),
        ("max.u32", "-1", -1),
        ("exch.b32", "9", 9),
        ("cas.b32", "6, 9", 9),
        ("cas.b32", "5, 9", 6),
    ];
    for (name, inputs, new) in cases {
        let code = format!("st.global.u32 [%out], 6; atom.global.{name} %r0, [%out], {inputs}");
        check(32, &[(&code, 6), (&format!("{code}; ld.global.u32 %r0, [%out]"), new)]);
    }
}

#[test]
fn inner_scopes_have_their_own_registers() {
    check(32, &[("mov.u32 %r1, 1; { .reg .b32 %r1; mov.u32 %r1, 2; } mov.u32 %r0, %r1", 1)]);
}

#[test]
fn an_unknown_instruction_fails_the_load_and_names_itself() {
    let unknown = [
        "sin.approx.f32 %r0, %r1",
        "add.f64 %r0, %r1, %r2",
        "add.sat.s32 %r0, %r1, %r2",
        "ld.u32 %r0, [%out]",
        "mov.u32 %r0, %clock",
        "bra nowhere",
    ];
    for code in unknown {
        let error = ptx::parse(&module(&format!("{code};"))).err().unwrap();
        assert_eq!(error, format!("line 9: unknown instruction `{code}`"));
    }
}
