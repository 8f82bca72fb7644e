//! fp16 PTX against the host.

use half::f16;

use crate::snippets::{Snippets, float_bits};

fn value(bits: u64) -> f64 {
    f16::from_bits(bits as u16).to_f64()
}

/// Searches for the nearest half, so as to share no rounding code with the executor.
fn nearest(exact: f64) -> u64 {
    if exact.is_nan() {
        return 0x7fff;
    }
    let magnitude = |bits| if bits == 0x7c00 { 65536.0 } else { value(bits) };
    let guess = u64::from(f16::from_f64(exact.abs()).to_bits());
    let distance = |bits| {
        (
            (magnitude(bits) - exact.abs().min(65536.0)).abs().to_bits(),
            bits % 2,
        )
    };
    let best =
        (guess.saturating_sub(1)..=(guess + 1).min(0x7c00)).min_by_key(|&bits| distance(bits));
    best.unwrap() | u64::from(exact.is_sign_negative()) << 15
}

#[test]
fn half_precision() {
    let mut s = Snippets::default();
    let mut case = |ptx: &str, host: fn(f64, f64, f64) -> f64| {
        let half = move |[a, b, c]: [u64; 3]| nearest(host(value(a), value(b), value(c)));
        s.exact(ptx.replace('T', "f16").replace('#', "16"), half);
        s.exact(
            ptx.replace('T', "f16x2").replace('#', "32"),
            move |operands| half(operands.map(|bits| bits >> 16)) << 16 | half(operands),
        );
    };
    case("sub.rn.T %d#, %a#, %b#", |a, b, _| a - b);
    case("abs.T %x#, %a#; mul.rn.T %d#, %x#, %b#", |a, b, _| {
        a.abs() * b
    });
    case("fma.rn.T %d#, %a#, %b#, %c#", f64::mul_add);
    case("add.sat.T %d#, %a#, %b#", |a, b, _| {
        if a + b > 0.0 { (a + b).min(1.0) } else { 0.0 }
    });
    case("min.T %d#, %a#, %b#", |a, b, _| {
        if a == b && b.is_sign_negative() {
            b
        } else if a == b {
            a
        } else {
            a.min(b)
        }
    });
    s.exact("setp.geu.f16 %dp, %a16, %b16", |[a, b, _]| {
        u64::from(value(a) < value(b)) ^ 1
    });
    s.exact("set.lt.u32.f16x2 %d32, %a32, %b32", |[a, b, _]| {
        let half =
            |shift: u32| (0xffff * u64::from(value(a >> shift) < value(b >> shift))) << shift;
        half(0) | half(16)
    });
    s.exact("cvt.f32.f16 %d32, %a16", |[a, ..]| match value(a) as f32 {
        wide if wide.is_nan() => 0x7fff_ffff,
        wide => wide.to_bits().into(),
    });
    s.exact("cvt.rn.f16.f32 %d16, %a32", |[a, ..]| {
        nearest(f32::from_bits(a as u32).into())
    });
    s.exact("cvt.rn.f16.s16 %d16, %a16", |[a, ..]| {
        nearest((a as i16).into())
    });
    s.exact("cvt.rzi.s32.f16 %d32, %a16", |[a, ..]| {
        (value(a) as i32 as u32).into()
    });
    s.exact("cvt.rmi.f16.f16 %d16, %a16", |[a, ..]| {
        nearest(value(a).floor())
    });
    s.check(|rng| float_bits(rng, 5, 10) << 16 | float_bits(rng, 5, 10));
}
