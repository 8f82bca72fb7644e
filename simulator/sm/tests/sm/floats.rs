//! fp32 and fp64 PTX against the host. Division and square root are long sequences on MUFU.

use crate::snippets::{Snippets, float_bits};

/// Adds the snippets that both float types have. `$s` ends the names of the type's registers.
macro_rules! for_type {
    ($snippets:ident, $ptx:literal, $s:literal, $ty:ty, $bits:ty) => {{
        let float = |bits: u64| <$ty>::from_bits(bits as $bits);
        let text = |ptx: &str| ptx.replace('T', $ptx).replace('#', $s);
        let mut case = |ptx: &str, host: fn($ty, $ty, $ty) -> $ty| {
            $snippets.close(
                text(ptx),
                move |[a, b, c]| host(float(a), float(b), float(c)).to_bits().into(),
                move |got, expected| {
                    got == expected || (float(got).is_nan() && float(expected).is_nan())
                },
            );
        };
        case("abs.T %x#, %a#; sub.rn.T %d#, %x#, %b#", |a, b, _| {
            a.abs() - b
        });
        case("neg.T %x#, %a#; mul.rn.T %d#, %x#, %b#", |a, b, _| -a * b);
        case("fma.rn.T %d#, %a#, %b#, %c#", <$ty>::mul_add);
        case("div.rn.T %d#, %a#, %b#", |a, b, _| a / b);
        case("rcp.rn.T %d#, %a#", |a, _, _| 1.0 / a);
        case("sqrt.rn.T %d#, %a#", |a, _, _| a.sqrt());
        case("min.T %d#, %a#, %b#", |a, b, _| {
            if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt()) {
                a
            } else {
                b
            }
        });
        case("max.T %d#, %a#, %b#", |a, b, _| {
            if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_gt()) {
                a
            } else {
                b
            }
        });
        case("cvt.rni.T.T %d#, %a#", |a, _, _| a.round_ties_even());
        case("cvt.rmi.T.T %d#, %a#", |a, _, _| a.floor());
        case("cvt.rpi.T.T %d#, %a#", |a, _, _| a.ceil());
        case(
            "setp.ltu.T %p, %a#, %b#; setp.ne.and.T %p, %a#, %c#, %p; selp.T %d#, %a#, %b#, %p",
            |a, b, c| {
                let is_less_or_unordered = a.partial_cmp(&b).is_none_or(|order| order.is_lt());
                if is_less_or_unordered && a.partial_cmp(&c).is_some_and(|order| order.is_ne()) {
                    a
                } else {
                    b
                }
            },
        );
        let mut to_integer = |ptx: &str, host: fn($ty) -> u64| {
            let ptx = format!("setp.num.T %p, %a#, %a#; selp.T %x#, %a#, 0.0, %p; {ptx}");
            $snippets.exact(text(&ptx), move |[a, ..]| host(float(a)));
        };
        to_integer("cvt.rzi.s32.T %d32, %x#", |a| (a as i32 as u32).into());
        to_integer("cvt.rni.u32.T %d32, %x#", |a| {
            (a.round_ties_even() as u32).into()
        });
        to_integer("cvt.rmi.s64.T %d, %x#", |a| a.floor() as i64 as u64);
        to_integer("cvt.rpi.u64.T %d, %x#", |a| a.ceil() as u64);
        to_integer("cvt.rzi.s16.T %d16, %x#", |a| (a as i16 as u16).into());
        to_integer("cvt.rzi.u8.T %d16, %x#", |a| (a as u8).into());
        let mut from_integer = |ptx: &str, host: fn(u64) -> $ty| {
            $snippets.exact(text(ptx), move |[a, ..]| host(a).to_bits().into());
        };
        from_integer("cvt.rn.T.s32 %d#, %a32", |a| a as i32 as $ty);
        from_integer("cvt.rn.T.u32 %d#, %a32", |a| a as u32 as $ty);
        from_integer("cvt.rn.T.s64 %d#, %a", |a| a as i64 as $ty);
        from_integer("shr.u32 %x32, %a32, 8; cvt.rn.T.s8 %d#, %x32", |a| {
            (a >> 8) as i8 as $ty
        });
        from_integer("shr.u32 %x32, %a32, 16; cvt.rn.T.u16 %d#, %x32", |a| {
            (a >> 16) as u16 as $ty
        });
    }};
}

fn single(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

/// fp32 arithmetic has one NaN.
fn bits(value: f32) -> u64 {
    if value.is_nan() {
        0x7fff_ffff
    } else {
        value.to_bits().into()
    }
}

fn rounded(exact: f64, mode: &str) -> f32 {
    let near = exact as f32;
    match mode {
        "rz" => rounded(exact, if exact < 0.0 { "rp" } else { "rm" }),
        "rm" if f64::from(near) > exact => near.next_down(),
        "rp" if f64::from(near) < exact => near.next_up(),
        _ => near,
    }
}

#[test]
fn single_precision() {
    let mut s = Snippets::default();
    for_type!(s, "f32", "32", f32, u32);
    for mode in ["rn", "rz", "rm", "rp"] {
        s.exact(format!("mul.{mode}.f32 %d32, %a32, %b32"), |[a, b, _]| {
            bits(rounded(single(a) * single(b), mode))
        });
        s.exact(format!("cvt.{mode}.f32.u32 %d32, %a32"), |[a, ..]| {
            bits(rounded((a as u32).into(), mode))
        });
    }
    let flush = |value: f32| {
        if value.is_subnormal() {
            value * 0.0
        } else {
            value
        }
    };
    s.exact("add.ftz.f32 %d32, %a32, %b32", move |[a, b, _]| {
        bits(flush(flush(single(a) as f32) + flush(single(b) as f32)))
    });
    s.exact("add.sat.f32 %d32, %a32, %b32", |[a, b, _]| {
        match single(a) as f32 + single(b) as f32 {
            sum if sum > 0.0 => bits(sum.min(1.0)),
            _ => 0,
        }
    });
    s.exact("cvt.f64.f32 %d, %a32", |[a, ..]| single(a).to_bits());
    s.check(|rng| float_bits(rng, 8, 23));
}

#[test]
fn double_precision() {
    let mut s = Snippets::default();
    for_type!(s, "f64", "", f64, u64);
    for mode in ["rn", "rz", "rm", "rp"] {
        s.exact(format!("cvt.{mode}.f32.f64 %d32, %a"), |[a, ..]| {
            rounded(f64::from_bits(a), mode).to_bits().into()
        });
    }
    s.check(|rng| float_bits(rng, 11, 52));
}

/// The bounds are a little above the largest errors of an H200.
#[test]
fn approximations_are_within_their_bounds() {
    let mut s = Snippets::default();
    let mut case = |name: &str, host: fn(f64) -> f64, relative: f64, absolute: f64| {
        s.close(
            format!("{name}.approx.f32 %d32, %a32"),
            move |[a, ..]| host(single(a)).to_bits(),
            move |got, exact| {
                let exact = f64::from_bits(exact);
                (single(got) - exact).abs() <= (exact.abs() * relative.exp2()).max(absolute.exp2())
            },
        );
    };
    let none = f64::NEG_INFINITY;
    case("rcp", f64::recip, -23.0, none);
    case("sqrt", f64::sqrt, -23.0, none);
    case("rsqrt", |x| x.sqrt().recip(), -22.4, none);
    case("ex2", f64::exp2, -21.9, none);
    case("lg2", f64::log2, -21.7, -21.7);
    case("sin", f64::sin, none, -20.5);
    case("cos", f64::cos, none, -20.5);
    case("tanh", f64::tanh, -11.0, none);
    s.check(|rng| (rng.f32() * 3.0 + 0.01).to_bits().into());
}
