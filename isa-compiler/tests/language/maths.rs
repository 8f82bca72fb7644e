//! The maths functions, against the bounds in the OpenCL C specification.

use std::f64::consts::PI;

use crate::elementwise::{Case, DOUBLE, FLOAT, FLOATS, HALF, INT, Number, check, check_with};
use crate::front_end::options;
use crate::machine::{Built, Range, value, zeros};

type Reference = fn(f64, f64) -> f64;

/// A double result is compared with a reference that is itself this far off.
const REFERENCE_ULPS: f64 = 1.5;

/// Takes `x` to the quarter turn around zero, exactly.
fn sin_pi(x: f64) -> f64 {
    let near = libm::remainder(x, 2.0);
    let folded = if near.abs() > 0.5 {
        near.signum() - near
    } else {
        near
    };
    if folded == 0.0 {
        0f64.copysign(x)
    } else {
        (PI * folded).sin()
    }
}

fn cos_pi(x: f64) -> f64 {
    let near = libm::remainder(x, 2.0).abs();
    if near < 0.25 {
        (PI * near).cos()
    } else {
        (PI * (0.5 - near)).sin()
    }
}

fn tan_pi(x: f64) -> f64 {
    sin_pi(x) / cos_pi(x)
}

fn root(x: f64, n: f64) -> f64 {
    let is_odd = n % 2.0 != 0.0;
    if n == 0.0 || x < 0.0 && !is_odd {
        return f64::NAN;
    }
    // The exponent's own rounding error is made good to first order.
    let (exponent, magnitude) = (1.0 / n, x.abs());
    let correction = (-n).mul_add(exponent, 1.0) / n * magnitude.ln();
    let plain = magnitude.powf(exponent);
    let result = if correction.is_finite() && plain.is_finite() {
        plain.mul_add(correction, plain)
    } else {
        plain
    };
    if is_odd { result.copysign(x) } else { result }
}

fn powr(x: f64, y: f64) -> f64 {
    let is_indeterminate = (x == 0.0 || x.is_infinite()) && y == 0.0 || x == 1.0 && y.is_infinite();
    if x < 0.0 || x.is_nan() || y.is_nan() || is_indeterminate {
        f64::NAN
    } else {
        x.abs().powf(y)
    }
}

pub const BOUNDED: &[(&str, f64, Reference)] = &[
    ("acos(a)", 4.0, |a, _| a.acos()),
    ("acosh(a)", 4.0, |a, _| {
        if a < 1.0 { f64::NAN } else { libm::acosh(a) }
    }),
    ("acospi(a)", 5.0, |a, _| a.acos() / PI),
    ("asin(a)", 4.0, |a, _| a.asin()),
    ("asinh(a)", 4.0, |a, _| libm::asinh(a)),
    ("asinpi(a)", 5.0, |a, _| a.asin() / PI),
    ("atan(a)", 5.0, |a, _| a.atan()),
    ("atan2(a, b)", 6.0, f64::atan2),
    ("atanh(a)", 5.0, |a, _| libm::atanh(a)),
    ("atanpi(a)", 5.0, |a, _| a.atan() / PI),
    ("atan2pi(a, b)", 6.0, |a, b| a.atan2(b) / PI),
    ("cbrt(a)", 2.0, |a, _| a.cbrt()),
    ("cos(a)", 4.0, |a, _| a.cos()),
    ("cosh(a)", 4.0, |a, _| a.cosh()),
    ("cospi(a)", 4.0, |a, _| cos_pi(a)),
    ("erf(a)", 16.0, |a, _| libm::erf(a)),
    ("erfc(a)", 16.0, |a, _| libm::erfc(a)),
    ("exp(a)", 3.0, |a, _| a.exp()),
    ("exp2(a)", 3.0, |a, _| a.exp2()),
    ("exp10(a)", 3.0, |a, _| 10f64.powf(a)),
    ("expm1(a)", 3.0, |a, _| a.exp_m1()),
    ("hypot(a, b)", 4.0, f64::hypot),
    ("log(a)", 3.0, |a, _| a.ln()),
    ("log2(a)", 3.0, |a, _| a.log2()),
    ("log10(a)", 3.0, |a, _| a.log10()),
    ("log1p(a)", 2.0, |a, _| a.ln_1p()),
    ("pow(a, b)", 16.0, f64::powf),
    ("pown(a, b)", 16.0, f64::powf),
    ("powr(a, b)", 16.0, powr),
    ("rootn(a, b)", 16.0, root),
    ("rsqrt(a)", 2.0, |a, _| 1.0 / a.sqrt()),
    ("sin(a)", 4.0, |a, _| a.sin()),
    ("sincos(a, &out), out", 4.0, |a, _| a.cos()),
    ("sinh(a)", 4.0, |a, _| a.sinh()),
    ("sinpi(a)", 4.0, |a, _| sin_pi(a)),
    ("sqrt(a)", 3.0, |a, _| a.sqrt()),
    ("tan(a)", 5.0, |a, _| a.tan()),
    ("tanh(a)", 5.0, |a, _| a.tanh()),
    ("tanpi(a)", 6.0, |a, _| tan_pi(a)),
    ("tgamma(a)", 16.0, |a, _| gamma(a)),
    ("a / b", 2.5, |a, b| a / b),
    ("degrees(a)", 2.0, |a, _| a.to_degrees()),
    ("radians(a)", 2.0, |a, _| a.to_radians()),
];

/// The C library's is more accurate than `libm`'s.
fn gamma(x: f64) -> f64 {
    unsafe extern "C" {
        safe fn tgamma(x: f64) -> f64;
    }
    tgamma(x)
}

fn by_magnitude(a: f64, b: f64, wins: fn(&f64, &f64) -> bool, tied: f64) -> f64 {
    match (wins(&a.abs(), &b.abs()), wins(&b.abs(), &a.abs())) {
        (true, _) => a,
        (_, true) => b,
        _ => tied,
    }
}

/// Adding zero makes the sign of a zero result, which some of these leave open, positive.
const EXACT: &[(&str, Reference)] = &[
    ("ceil(a)", |a, _| a.ceil()),
    ("floor(a)", |a, _| a.floor()),
    ("trunc(a)", |a, _| a.trunc()),
    ("rint(a)", |a, _| a.round_ties_even()),
    ("round(a)", |a, _| a.round()),
    ("copysign(a, b)", f64::copysign),
    ("fdim(a, b)", libm::fdim),
    ("fmax(a, b) + 0", |a, b| a.max(b) + 0.0),
    ("fmin(a, b) + 0", |a, b| a.min(b) + 0.0),
    ("maxmag(a, b) + 0", |a, b| {
        by_magnitude(a, b, f64::gt, a.max(b)) + 0.0
    }),
    ("minmag(a, b) + 0", |a, b| {
        by_magnitude(a, b, f64::lt, a.min(b)) + 0.0
    }),
    ("fmod(a, b)", libm::fmod),
    ("remainder(a, b)", libm::remainder),
    ("remquo(a, b, &int_out)", libm::remainder),
    ("ldexp(a, b)", |a, b| libm::scalbn(a, b as i32)),
    ("frexp(a, &int_out)", |a, _| libm::frexp(a).0),
    ("modf(a, &out)", |a, _| libm::modf(a).0),
    ("modf(a, &out), out", |a, _| a.trunc()),
    ("fract(a, &out), out", |a, _| a.floor()),
    ("logb(a)", |a, _| {
        if a.is_finite() && a != 0.0 {
            libm::ilogb(a).into()
        } else {
            a.abs().ln()
        }
    }),
    ("sign(a)", |a, _| {
        if a.is_nan() {
            0.0
        } else if a == 0.0 {
            a
        } else {
            a.signum()
        }
    }),
    ("step(a, b)", |a, b| if b < a { 0.0 } else { 1.0 }),
    ("a * b", |a, b| a * b),
    ("a - b", |a, b| a - b),
];

pub fn operand_types(expression: &str, ty: Number) -> [Number; 2] {
    let takes_int = ["pown", "rootn", "ldexp"]
        .iter()
        .any(|name| expression.starts_with(name));
    [ty, if takes_int { INT } else { ty }]
}

pub fn evaluate(reference: Reference, [first, second]: [Number; 2], x: &[u64]) -> f64 {
    let b = if second == INT {
        INT.integer(x[1]) as f64
    } else {
        second.float(x[1])
    };
    reference(first.float(x[0]), b)
}

/// The distance between floats of type `ty` around `value`.
pub fn ulp(ty: Number, value: f64) -> f64 {
    let least = ty.float(1);
    let exponent = libm::ilogb(value.abs().max(least));
    libm::scalbn(1.0, exponent - ty.fraction_bits() as i32).max(least)
}

pub fn allowed_ulps(ty: Number, specified: f64) -> f64 {
    match ty {
        HALF => specified.min(2.0),
        FLOAT => specified,
        _ => specified + REFERENCE_ULPS,
    }
}

fn bounded(ty: Number, expression: &str, ulps: f64, reference: Reference) -> Case {
    let types = operand_types(expression, ty);
    let ulps = allowed_ulps(ty, ulps);
    let judge = move |x: &[u64], bits| {
        let (exact, actual) = (evaluate(reference, types, x), ty.float(bits));
        let is_right = match exact {
            _ if exact.is_nan() => actual.is_nan(),
            _ if ty.nearest(exact) == bits => true,
            // As in the Khronos suite, infinity lies one ulp beyond the greatest float.
            _ if actual.is_infinite() && exact.is_finite() => {
                let error = (ty.float(bits - 1) - exact).abs() / ulp(ty, exact) + 1.0;
                error <= ulps
            }
            _ => (actual - exact).abs() <= ulps * ulp(ty, exact) && exact.is_finite(),
        };
        let operand = ty.float(x[0]);
        is_right
            .then_some(())
            .ok_or_else(|| format!("of {operand:e}, {actual:e} should be {exact:e}"))
    };
    Case {
        expression: expression.into(),
        operands: types.to_vec(),
        result: ty,
        lanes: 1,
        judge: Box::new(judge),
    }
}

fn exact(ty: Number, expression: &str, reference: Reference) -> Case {
    let types = operand_types(expression, ty);
    Case::exact(expression, &types, ty, move |x| {
        Some(ty.nearest(evaluate(reference, types, x)))
    })
}

fn bounded_cases(ty: Number) -> impl Iterator<Item = Case> {
    BOUNDED
        .iter()
        .map(move |&(expression, ulps, reference)| bounded(ty, expression, ulps, reference))
}

#[test]
fn single_precision_stays_within_its_bounds() {
    check(&bounded_cases(FLOAT).collect::<Vec<_>>());
}

#[test]
fn double_precision_stays_within_its_bounds() {
    check(&bounded_cases(DOUBLE).collect::<Vec<_>>());
}

#[test]
fn half_precision_stays_within_its_bounds() {
    check(&bounded_cases(HALF).collect::<Vec<_>>());
}

#[test]
fn exact_functions_are_exact() {
    let mut cases = Vec::new();
    for ty in FLOATS {
        cases.extend(
            EXACT
                .iter()
                .map(|&(expression, reference)| exact(ty, expression, reference)),
        );
        let of_two = |expression, result, reference: fn(Number, f64, f64) -> u64| {
            Case::exact(expression, &[ty; 2], result, move |x| {
                Some(reference(ty, ty.float(x[0]), ty.float(x[1])))
            })
        };
        cases.extend([
            of_two("ilogb(a)", INT, |_, a, _| if a.is_nan() { i32::MAX } else { libm::ilogb(a) } as u64),
            of_two("frexp(a, &int_out), int_out", INT, |_, a, _| libm::frexp(a).1 as u64),
            of_two("remquo(a, b, &int_out), int_out % 128", INT, |_, a, b| {
                let (remainder, quotient) = libm::remquo(a, b);
                if remainder.is_nan() { 0 } else { (quotient % 128) as u64 }
            }),
            of_two("fract(a, &out)", ty, |ty, a, _| match a {
                _ if a == 0.0 || a.is_nan() => ty.nearest(a),
                _ if a.is_infinite() => ty.nearest(0f64.copysign(a)),
                _ => ty.nearest(a - a.floor()).min(ty.nearest(1.0) - 1),
            }),
            of_two("nextafter(a, b)", ty, |ty, a, b| match a {
                _ if a.is_nan() || b.is_nan() => ty.nearest(f64::NAN),
                _ if a == b => ty.nearest(b),
                0.0 => ty.nearest(0f64.copysign(b)) + 1,
                _ if (a < b) == (a > 0.0) => ty.nearest(a) + 1,
                _ => ty.nearest(a) - 1,
            }),
            of_two("isnan(a) + 2 * isinf(a) + 4 * isnormal(a) + 8 * isfinite(a) + 16 * islessgreater(a, b)", INT, |ty, a, b| {
                let is_normal = a.is_finite() && a.abs() >= ty.float(1 << ty.fraction_bits());
                let answers = [a.is_nan(), a.is_infinite(), is_normal, a.is_finite(), a.partial_cmp(&b).is_some_and(|order| order.is_ne())];
                (0..).zip(answers).map(|(bit, answer)| u64::from(answer) << bit).sum()
            }),
        ]);
    }
    check(&cases);
}

/// Programs compare it with the host's, and allow less than OpenCL does.
#[test]
fn steep_arctangents_are_not_biased() {
    const COUNT: u32 = 256;
    let built = Built::new(
        "kernel void k(global float *o) { int i = get_global_id(0); o[i] = atan(2 + i / 32.0f); }",
    );
    let results = [zeros::<f32>(COUNT as usize)];
    for outcome in built.run("k", Range::linear(1, COUNT), &results) {
        let errors = (outcome.read::<f32>(0).into_iter().zip(0..))
            .map(|(angle, i)| f64::from(angle) - (2.0 + f64::from(i) / 32.0).atan());
        let mean_ulps = errors.sum::<f64>() / f64::from(COUNT) / f64::from(f32::EPSILON);
        assert!(mean_ulps.abs() < 0.2, "{mean_ulps} at {:?}", outcome.stage);
    }
}

#[test]
fn wide_vectors_keep_their_lanes_apart() {
    let wide = |case, lanes| Case { lanes, ..case };
    check(&[
        wide(bounded(FLOAT, "atan2(a, b)", 6.0, f64::atan2), 16),
        wide(
            bounded(FLOAT, "sincos(a, &out), out", 4.0, |a, _| a.cos()),
            8,
        ),
        wide(bounded(HALF, "pown(a, b)", 2.0, f64::powf), 8),
        wide(exact(DOUBLE, "modf(a, &out), out", |a, _| a.trunc()), 4),
    ]);
}

#[test]
fn division_and_square_root_round_correctly_on_request() {
    let mut options = options();
    options.math.fp32_correctly_rounded_divide_sqrt = true;
    let of_type = |ty| {
        [
            exact(ty, "a / b", |a, b| a / b),
            exact(ty, "sqrt(a)", |a, _| a.sqrt()),
        ]
    };
    check_with(
        &options,
        &FLOATS.into_iter().flat_map(of_type).collect::<Vec<_>>(),
    );
}

#[test]
fn fast_forms_and_geometry_are_close() {
    let (x, ln_2) = (0.75f64, 2f64.ln());
    let rows = [
        ("native_sin(x)", x.sin()),
        ("native_cos(x)", x.cos()),
        ("native_tan(x)", x.tan()),
        ("native_exp(x)", x.exp()),
        ("native_exp10(x)", 10f64.powf(x)),
        ("native_log(x)", x.ln()),
        ("native_log10(x)", x.log10()),
        ("native_powr(x, 3)", x.powi(3)),
        ("native_divide(2, x) + native_recip(x)", 3.0 / x),
        ("native_sqrt(x) + half_rsqrt(x)", x.sqrt() + 1.0 / x.sqrt()),
        ("half_log2(x) + half_exp2(x)", x.ln() / ln_2 + x.exp2()),
        ("lgamma(x)", libm::lgamma(x)),
        ("mix(2, 6, x)", 5.0),
        ("smoothstep(0.5f, 1.5f, x)", 0.15625),
        ("length((float2)(3e30f, 4e30f) * x)", 5e30 * x),
        ("length((float4)(0, 3e-30f, 0, 4e-30f) * x)", 5e-30 * x),
        ("length((double2)(3e300, 4e300) * x) / 1e300", 5.0 * x),
        ("distance((half3)(1, 2, 3), (half3)(3, 5, 9)) * x", 7.0 * x),
        ("fast_distance((float2)(x, 0), (float2)(0, 1))", 1.25),
        ("normalize((float3)(3e30f, 0, 4e30f) * x).z", 0.8),
        (
            "normalize((float3)(INFINITY, x, -INFINITY)).z",
            -(0.5f64.sqrt()),
        ),
        ("normalize((float2)(x - 0.75f)).y", 0.0),
        ("normalize((float2)(1e23f, x * 1e-13f)).y", x * 1e-36),
        (
            "normalize((float2)(0x3p-149f, (x + 0.25f) * 0x4p-149f)).y",
            0.8,
        ),
        (
            "cross((float4)(x, 2, 3, 9), (float4)(4, 5, 6, 9)).y",
            12.0 - 6.0 * x,
        ),
        ("dot((float3)(x, 2, 3), (float3)(4, 5, 6))", 31.0),
    ];
    let stores: String = rows
        .iter()
        .map(|(expression, _)| format!("*o++ = {expression};\n"))
        .collect();
    let built = Built::new(&format!(
        "kernel void k(global float *o, float x) {{ {stores} }}"
    ));
    let arguments = [crate::machine::zeros::<f32>(rows.len()), value(x as f32)];
    for outcome in built.run("k", Range::linear(1, 1), &arguments) {
        for (actual, (expression, expected)) in outcome.read::<f32>(0).into_iter().zip(rows) {
            let is_close = (f64::from(actual) - expected).abs() <= 1e-5 * expected.abs();
            assert!(
                is_close,
                "{expression} is {actual}, not {expected}, at {:?}",
                outcome.stage
            );
        }
    }
}
