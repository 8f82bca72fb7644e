//! Dense sweeps of the elementary functions in machine code, over the ranges where they are hard.
//! `--nocapture` shows each function's largest error.

use std::f64::consts::FRAC_PI_2;

use fastrand::Rng;

use crate::elementwise::{DOUBLE, FLOAT, HALF, INT, Number};
use crate::machine::{Built, Range, Stage, buffer};
use crate::maths::{BOUNDED, allowed_ulps, evaluate, operand_types, ulp};

const GROUP_SIZE: usize = 128;

fn sample_count() -> usize {
    let asked: usize =
        std::env::var("KATYDID_TEST_SAMPLES").map_or(0, |count| count.parse().unwrap());
    asked.max(4096).next_multiple_of(GROUP_SIZE)
}

/// How many binades lie between one and the least denormal.
fn depth(ty: Number) -> f64 {
    -ty.float(1).log2()
}

fn first_operand(rng: &mut Rng, ty: Number) -> u64 {
    let signed = rng.f64() * 2.0 - 1.0;
    let value = match rng.u8(..8) {
        0 => ty.float(rng.u64(..) & ty.mask()),
        1 | 2 => signed,
        3 => signed * 4.0,
        4 => signed * depth(ty),
        5 => 1.0 + signed * 0.5f64.powi(rng.i32(0..=ty.fraction_bits() as i32)),
        6 => (signed * 2f64.powi(rng.i32(1..40))).round() * FRAC_PI_2,
        _ => signed * 2f64.powi(rng.i32(-40..40)),
    };
    // The host's `pow` takes a signalling NaN for an error, whatever the exponent.
    ty.nearest(if value.is_nan() { f64::NAN } else { value })
}

/// Mostly an exponent that puts the power anywhere in the type's range.
fn second_operand(rng: &mut Rng, [first, second]: [Number; 2], base: u64) -> u64 {
    let exponent = match rng.u8(..3) {
        0 => first.float(first_operand(rng, first)),
        _ => (rng.f64() * 2.0 - 1.0) * depth(first) / first.float(base).abs().log2(),
    };
    if second == INT {
        (exponent as i32 as u32).into()
    } else {
        second.nearest(exponent)
    }
}

/// Infinite for a wrong NaN, infinity or sign of zero.
fn error_in_ulps(ty: Number, bits: u64, exact: f64) -> f64 {
    let actual = ty.float(bits);
    let overflow = 2f64.powf(depth(ty) - f64::from(ty.fraction_bits()) + 2.0);
    match exact {
        _ if exact.is_nan() && actual.is_nan() => 0.0,
        _ if ty.nearest(exact) == bits && (actual.is_infinite() || exact == 0.0) => 0.0,
        _ if !exact.is_finite() || actual.is_nan() || (exact == 0.0 && actual == 0.0) => {
            f64::INFINITY
        }
        _ => (actual.clamp(-overflow, overflow) - exact).abs() / ulp(ty, exact),
    }
}

fn sweep(ty: Number) {
    let kernels = BOUNDED.iter().enumerate().map(|(index, (expression, ..))| {
        let (first, second) = (ty.name, operand_types(expression, ty)[1].name);
        format!(
            "kernel void k{index}(global ulong *cells) {{
                cells += 2 * get_global_id(0);
                {first} out, a = *(global {first} *)cells;
                {second} b = *(global {second} *)(cells + 1);
                *(global {first} *)cells = ({expression});
            }}\n"
        )
    });
    let built = Built::new(&String::from_iter(kernels));
    let range = Range::linear((sample_count() / GROUP_SIZE) as u32, GROUP_SIZE as u32);
    let mut failures = Vec::new();
    for (index, &(expression, ulps, reference)) in BOUNDED.iter().enumerate() {
        let (types, mut rng) = (operand_types(expression, ty), Rng::with_seed(index as u64));
        let operands = Vec::from_iter((0..sample_count()).map(|_| {
            let first = first_operand(&mut rng, ty);
            [first, second_operand(&mut rng, types, first)]
        }));
        let kernel = built.kernel(&format!("k{index}"));
        let outcome = built.run_at(Stage::MachineCode, kernel, range, &[buffer(&operands)]);
        let errors = operands
            .iter()
            .zip(outcome.read::<[u64; 2]>(0))
            .map(|(x, [bits, _])| {
                (
                    error_in_ulps(ty, bits & ty.mask(), evaluate(reference, types, x)),
                    x,
                    bits & ty.mask(),
                )
            });
        let (error, x, bits) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let report = format!(
            "{} {expression}: {error:.2} ulp of {ulps} at {x:x?} ({:e} gives {:e}), {} instructions",
            ty.name,
            ty.float(x[0]),
            ty.float(bits),
            kernel.code.bytes.len() / 16,
        );
        println!("{report}");
        if error > allowed_ulps(ty, ulps) {
            failures.push(report);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn half_precision() {
    sweep(HALF);
}

#[test]
fn single_precision() {
    sweep(FLOAT);
}

#[test]
fn double_precision() {
    sweep(DOUBLE);
}
