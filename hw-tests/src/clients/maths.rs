//! Single-precision functions against their double-precision twins, for every float on a chip and
//! for a sample on the simulator.

use anyhow::ensure;

use super::Setup;
use crate::cases;
use crate::ladder::{Outcome, Rung, simulated};

pub fn rung() -> Rung {
    Rung::new(
        "maths",
        "the chip's approximations, and the functions that are built on them, keep their error bounds",
        cases![
            approximations_are_no_worse_than_the_simulator_s,
            functions_keep_their_bounds
        ],
    )
}

/// The operands are `x`, `y` and the integer `n`; `X` and `Y` are the first two as doubles.
struct Sweep {
    found: String,
    exact: String,
    /// The unit of the error, from the exact `value`.
    unit: &'static str,
    applies: &'static str,
    bound: f32,
}

const BOUNDS_IN_ULPS: [(f32, &[&str]); 6] = [
    (2.0, &["cbrt(x)", "log1p(x)", "rsqrt(x)"]),
    (
        3.0,
        &[
            "exp(x)", "exp2(x)", "exp10(x)", "expm1(x)", "log(x)", "log2(x)", "log10(x)", "sqrt(x)",
        ],
    ),
    (
        4.0,
        &[
            "acos(x)",
            "acosh(x)",
            "asin(x)",
            "asinh(x)",
            "cos(x)",
            "cosh(x)",
            "cospi(x)",
            "hypot(x, y)",
            "sin(x)",
            "sinh(x)",
            "sinpi(x)",
        ],
    ),
    (
        5.0,
        &[
            "acospi(x)",
            "asinpi(x)",
            "atan(x)",
            "atanh(x)",
            "atanpi(x)",
            "tan(x)",
            "tanh(x)",
        ],
    ),
    (6.0, &["atan2(x, y)", "atan2pi(x, y)", "tanpi(x)"]),
    (
        16.0,
        &[
            "erf(x)",
            "erfc(x)",
            "pow(x, y)",
            "pown(x, n)",
            "powr(x, y)",
            "rootn(x, n)",
        ],
    ),
];

fn functions_keep_their_bounds() -> Outcome {
    let sweeps = BOUNDS_IN_ULPS.iter().flat_map(|&(bound, calls)| {
        calls.iter().map(move |call| Sweep {
            found: call.to_string(),
            exact: call.replace("(x", "(X").replace("y)", "Y)"),
            unit: "ulp(value)",
            applies: "true",
            bound,
        })
    });
    check(&Vec::from_iter(sweeps))
}

fn approximations_are_no_worse_than_the_simulator_s() -> Outcome {
    let normal = "isnormal(x) && fabs(value) > 0x1.0001p-126";
    let sweeps = [
        ("native_recip(x)", "1 / X", "ulp(value)", normal, 1.0),
        ("native_sqrt(x)", "sqrt(X)", "ulp(value)", normal, 1.0),
        ("native_rsqrt(x)", "rsqrt(X)", "ulp(value)", normal, 1.6),
        ("native_exp2(x)", "exp2(X)", "ulp(value)", normal, 2.1),
        (
            "native_log2(x)",
            "log2(X)",
            "0x1p-23 + ulp(value)",
            normal,
            1.35,
        ),
        (
            "native_sin(x)",
            "sin(X)",
            "0x1p-23",
            "fabs(x) < M_PI_F",
            4.5,
        ),
        (
            "native_cos(x)",
            "cos(X)",
            "0x1p-23",
            "fabs(x) < M_PI_F",
            4.5,
        ),
    ];
    check(&sweeps.map(|(found, exact, unit, applies, bound)| Sweep {
        found: found.into(),
        exact: exact.into(),
        unit,
        applies,
        bound,
    }))
}

fn check(sweeps: &[Sweep]) -> Outcome {
    let (work_items, rounds, stride) = if simulated() {
        (256, 8u32, 2_097_143u32)
    } else {
        (1 << 19, 1 << 13, 1)
    };
    let kernels = sweeps.iter().enumerate().map(
        |(
            index,
            Sweep {
                found,
                exact,
                unit,
                applies,
                ..
            },
        )| { format!("SWEEP(sweep{index}, {found}, {exact}, {unit}, {applies})\n") },
    );
    let setup = Setup::new()?;
    let source = include_str!("maths.cl").to_owned() + &String::from_iter(kernels);
    let program = setup.context.build(&source, "")?;
    let worst = setup.buffer(&vec![0u64; work_items])?;
    let mut failures = Vec::new();
    for (index, sweep) in sweeps.iter().enumerate() {
        let kernel = program.kernel(&format!("sweep{index}"), &[&worst, &stride, &rounds])?;
        setup.queue.launch(&kernel, work_items, &[])?;
        let worst = setup
            .read::<u64>(&worst)?
            .into_iter()
            .max()
            .unwrap_or_default();
        let [error, x] = [worst >> 32, worst].map(|bits| f32::from_bits(bits as u32));
        println!("{}: {error:.2} of {} at {x:e}", sweep.found, sweep.bound);
        if error > sweep.bound || error.is_nan() {
            failures.push(&sweep.found);
        }
    }
    ensure!(failures.is_empty(), "beyond their bounds: {failures:?}");
    Ok(())
}
