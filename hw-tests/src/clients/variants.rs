//! Variants of kernels, compiled for what their launches share.

use std::{env, fs};

use anyhow::{Result, ensure};
use opencl_client::process::{self, Finished};
use opencl_client::{Program, Range};

use super::{Setup, assert_same};
use crate::case;
use crate::ladder::{Case, Outcome, Rung, skip};

const SOURCE: &str = include_str!("variants.cl");
const OPTIONS: &str = "-cl-std=CL3.0";
const SWITCHES: &str = "KATYDID_COMPILER";

pub fn rung() -> Rung {
    let logging = |case: Case| case.with_env("KATYDID_LOG", "info");
    Rung::new(
        "variants",
        "a kernel compiled for its launches gives the same results",
        [
            case!(variants_are_few_and_give_the_same_bits)
                .judged_by(logged("made a variant of mix_up", 4)),
            case!(a_hot_kernel_is_tried_with_a_variant).judged_by(logged("that takes", 1)),
            case!(a_program_may_go_while_its_variant_is_built),
        ]
        .map(logging),
    )
}

fn logged(text: &'static str, count: usize) -> impl Fn(&Finished) -> Outcome {
    move |process| {
        let found = process.stderr.matches(text).count();
        process.succeeded()?;
        ensure!(
            found == count,
            "`{text}` {found} times in\n{}",
            process.stderr
        );
        Ok(())
    }
}

fn build_with(setup: &Setup, switches: &str) -> Result<Program> {
    // SAFETY: nothing is enqueued, so no other thread reads the environment.
    unsafe { env::set_var(SWITCHES, switches) };
    setup.context.build(SOURCE, OPTIONS)
}

fn variants_are_few_and_give_the_same_bits() -> Outcome {
    let setup = Setup::new()?;
    let general = build_with(&setup, "skip=specialise")?;
    let special = build_with(&setup, "specialise")?;
    let input: Vec<f32> = (0..1024).map(|i| (i as f32).sin()).collect();
    let whole = |items, group| Range::new(&[items]).in_groups(&[group]);
    // Each breaks an assumption that held before it.
    let launches = [
        (whole(256, 64), 5, 3.0f32, false),
        (whole(256, 64), 5, 3.0, true),
        (whole(256, 64), 7, 3.0, false),
        (whole(384, 64), 5, 0.7, false),
        (whole(256, 32), 5, 3.0, false),
        (whole(250, 64), 5, 3.0, false),
        (whole(256, 64), 5, 3.0, false),
    ];
    for (at, &(range, rounds, divisor, in_place)) in launches.iter().enumerate() {
        let run = |program: &Program| -> Result<Vec<u32>> {
            let (out, other) = (setup.buffer(&input)?, setup.buffer(&input)?);
            let from = if in_place { &out } else { &other };
            let kernel = program.kernel("mix_up", &[&out, from, &rounds, &divisor])?;
            setup.queue.launch(&kernel, range, &[])?;
            setup.read(&out)
        };
        assert_same(&run(&special)?, &run(&general)?, &format!("launch {at}"));
    }
    for program in [&general, &special] {
        let out = setup.buffer(&[0])?;
        setup.queue.task(&program.kernel("count", &[&out])?, &[])?;
        assert_same(&setup.read(&out)?, &[launches.len() as i32], "the count");
    }
    Ok(())
}

/// Launches `divide` and checks its result, until `is_done`.
fn divide_until(setup: &Setup, is_done: impl Fn() -> Result<bool>) -> Outcome {
    const DIVISOR: u64 = 1 << 33;
    let rounds: i32 = if process::simulated() { 40 } else { 4000 };
    let step = |x: u64, _| {
        x.wrapping_mul(6364136223846793005)
            .wrapping_add(x / DIVISOR + 1)
    };
    let expected: Vec<u64> = (0..32).map(|x| (0..rounds).fold(x, step)).collect();
    let (program, out) = (
        setup.context.build(SOURCE, OPTIONS)?,
        setup.buffer(&expected)?,
    );
    let kernel = program.kernel("divide", &[&out, &DIVISOR, &rounds])?;
    while !is_done()? {
        setup.queue.fill(&out, 0, 8 * expected.len(), &[0u8], &[])?;
        setup.queue.launch(&kernel, expected.len(), &[])?;
        assert_same(&setup.read(&out)?, &expected, "the quotients");
    }
    Ok(())
}

fn has_logged(text: &str) -> Result<bool> {
    const LOG: &str = "/proc/self/fd/2";
    if !fs::metadata(LOG)?.is_file() {
        skip("needs its log in a file");
    }
    Ok(fs::read_to_string(LOG)?.contains(text))
}

fn a_hot_kernel_is_tried_with_a_variant() -> Outcome {
    divide_until(&Setup::new()?, || has_logged("that takes"))
}

fn a_program_may_go_while_its_variant_is_built() -> Outcome {
    divide_until(&Setup::new()?, || has_logged("building a variant"))
}
