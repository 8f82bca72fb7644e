//! Picks the routine for a function with an error bound, and builds the `native_` ones.
//!
//! Whatever [`function`] declines comes from libclc.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

use isa_ir::{Approx, Builder, Op, Type, Value, Values};
use spirv::OpenclStd100Op as Std;

use super::{Shorthand, float, maths};

/// Functions of full precision, and their `half_` and `native_` forms.
const FORMS: [[Std; 3]; 11] = [
    [Std::cos, Std::half_cos, Std::native_cos],
    [Std::sin, Std::half_sin, Std::native_sin],
    [Std::tan, Std::half_tan, Std::native_tan],
    [Std::exp, Std::half_exp, Std::native_exp],
    [Std::exp2, Std::half_exp2, Std::native_exp2],
    [Std::exp10, Std::half_exp10, Std::native_exp10],
    [Std::log, Std::half_log, Std::native_log],
    [Std::log2, Std::half_log2, Std::native_log2],
    [Std::log10, Std::half_log10, Std::native_log10],
    [Std::powr, Std::half_powr, Std::native_powr],
    [Std::rsqrt, Std::half_rsqrt, Std::native_rsqrt],
];

/// The cheapest function that may stand for `wanted`.
pub fn substitute(wanted: Std, ty: Type, is_relaxed: bool) -> Std {
    let Some(&[full, _, native]) = FORMS.iter().find(|forms| forms.contains(&wanted)) else {
        return wanted;
    };
    // The chip's logarithms, sines and cosines have a small absolute error, which is a large
    // relative one near their zeros. `half_` forms bound the relative error.
    let is_native_enough = match wanted {
        Std::half_exp | Std::half_exp2 | Std::half_exp10 | Std::half_rsqrt => true,
        Std::sin | Std::cos | Std::exp | Std::exp2 | Std::exp10 | Std::log | Std::log2 => {
            is_relaxed
        }
        _ => wanted == native,
    };
    if is_native_enough && ty == Type::F32 {
        native
    } else {
        full
    }
}

/// The cheapest single-precision function that is good enough for half precision.
pub fn for_half(wanted: Std) -> Std {
    match wanted {
        Std::exp => Std::native_exp,
        Std::exp2 => Std::native_exp2,
        Std::exp10 => Std::native_exp10,
        Std::log => Std::native_log,
        Std::log2 => Std::native_log2,
        Std::log10 => Std::native_log10,
        Std::rsqrt => Std::native_rsqrt,
        _ => wanted,
    }
}

/// A function's result, and then what it stores through its pointer, if it has one.
pub fn function(b: &mut Builder, function: Std, x: &[Value]) -> Option<Values> {
    let is_single = b.ty(x[0]) == Type::F32;
    let result = match function {
        Std::ldexp => float::ldexp(b, x[0], x[1]),
        Std::mix => {
            let span = b.fsub(x[1], x[0]);
            b.fma(span, x[2], x[0])
        }
        Std::smoothstep => smoothstep(b, x[0], x[1], x[2]),
        Std::native_sqrt | Std::half_sqrt if is_single => approximate(b, Approx::Sqrt, x[0]),
        Std::native_sqrt | Std::half_sqrt => b.op(Op::FSqrt, x),
        Std::native_recip if is_single => approximate(b, Approx::Rcp, x[0]),
        Std::native_recip | Std::half_recip => {
            let one = b.float_like(x[0], 1.0);
            b.op(Op::FDiv, &[one, x[0]])
        }
        Std::native_divide if is_single => native_divide(b, x[0], x[1]),
        Std::native_divide | Std::half_divide => b.op(Op::FDiv, x),
        Std::native_rsqrt => approximate(b, Approx::Rsqrt, x[0]),
        Std::native_sin => scale_then(b, 1.0 / TAU, Approx::Sin, x[0]),
        Std::native_cos => scale_then(b, 1.0 / TAU, Approx::Cos, x[0]),
        Std::native_tan => {
            let [sin, cos] = [Approx::Sin, Approx::Cos].map(|f| scale_then(b, 1.0 / TAU, f, x[0]));
            native_divide(b, sin, cos)
        }
        Std::native_exp2 => approximate(b, Approx::Exp2, x[0]),
        Std::native_exp => scale_then(b, LOG2_E, Approx::Exp2, x[0]),
        Std::native_exp10 => scale_then(b, LOG2_10, Approx::Exp2, x[0]),
        Std::native_log2 => approximate(b, Approx::Log2, x[0]),
        Std::native_log | Std::native_log10 => {
            let binary = approximate(b, Approx::Log2, x[0]);
            b.float_op(
                Op::FMul,
                binary,
                if function == Std::native_log {
                    LN_2
                } else {
                    LOG10_2
                },
            )
        }
        Std::native_powr => {
            let logarithm = approximate(b, Approx::Log2, x[0]);
            let scaled = b.fmul(logarithm, x[1]);
            approximate(b, Approx::Exp2, scaled)
        }
        _ => return maths::function(b, function, x),
    };
    Some(Values::from_slice(&[result]))
}

fn approximate(b: &mut Builder, function: Approx, x: Value) -> Value {
    b.op(Op::Approx(function), &[x])
}

fn scale_then(b: &mut Builder, factor: f64, function: Approx, x: Value) -> Value {
    let scaled = b.float_op(Op::FMul, x, factor);
    approximate(b, function, scaled)
}

fn native_divide(b: &mut Builder, x: Value, y: Value) -> Value {
    let reciprocal = approximate(b, Approx::Rcp, y);
    b.fmul(x, reciprocal)
}

fn smoothstep(b: &mut Builder, start: Value, end: Value, x: Value) -> Value {
    let [zero, one, minus_two, three] = [0.0, 1.0, -2.0, 3.0].map(|n| b.float_like(x, n));
    let (distance, span) = (b.fsub(x, start), b.fsub(end, start));
    let progress = b.op(Op::FDiv, &[distance, span]);
    let t = float::clamp(b, progress, zero, one);
    let easing = b.fma(minus_two, t, three);
    b.fold(Op::FMul, &[t, t, easing])
}
