//! Generated OpenCL C kernels, against a reference that shares nothing with the compiler.
//! `KATYDID_KERNELS` says how many to run, and `KATYDID_FIRST_KERNEL` the first seed.

mod expressions;
mod generator;
mod interpreted;
mod scope;
mod statements;
mod types;

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail};
use opencl_client::{Range, process};

use crate::clients::Setup;
use crate::ladder::{Case, Outcome, Rung};
use crate::random_programs::setting;
use generator::{GROUP_SIZE, Generated, generate};

const LIMIT: Duration = Duration::from_secs(86_400);

pub fn rung() -> Rung {
    let cases = [
        Case::new("in_the_interpreter", || {
            for_each_kernel(8, in_the_interpreter)
        }),
        Case::new("on_the_device", on_the_device),
    ];
    Rung::new(
        "generated_kernels",
        "the compiler is right on kernels that nobody wrote",
        cases.map(|case| case.with_limit(LIMIT)),
    )
}

fn for_each_kernel(default_count: u64, check: impl Fn(&Generated) -> Outcome) -> Outcome {
    let (first, count) = (
        setting("KATYDID_FIRST_KERNEL", 0)?,
        setting("KATYDID_KERNELS", default_count)?,
    );
    for seed in first..first + count {
        let kernel = generate(seed);
        check(&kernel).with_context(|| format!("{}\nseed {seed}", kernel.source))?;
    }
    println!("{count} kernels from seed {first}");
    Ok(())
}

fn compare(kernel: &Generated, found: &[u64], place: &str) -> Outcome {
    let each = kernel.expected.len() / GROUP_SIZE;
    if let Some(i) = (0..kernel.expected.len()).find(|&i| found[i] != kernel.expected[i]) {
        bail!(
            "{place}, out[{}] of work-item {} is {:#x}, not {:#x}",
            i % each,
            i / each,
            found[i],
            kernel.expected[i]
        );
    }
    Ok(())
}

fn in_the_interpreter(kernel: &Generated) -> Outcome {
    let [plain, optimised] = interpreted::run(kernel)?;
    compare(kernel, &plain, "as read")?;
    compare(kernel, &optimised, "once optimised")
}

fn on_the_device() -> Outcome {
    // Untried code could hang a GPU that others use.
    if !process::simulated() {
        let mut rehearsal = Command::new(std::env::current_exe()?);
        rehearsal
            .args(["--in-process", "generated_kernels/on_the_device"])
            .env("KATYDID_DEVICE", "sim");
        process::run(&mut rehearsal, LIMIT)?
            .succeeded()
            .context("on the simulator")?;
    }
    let setup = Setup::new()?;
    for_each_kernel(24, |generated| {
        let (output, input) = (
            setup.buffer(&vec![0u64; generated.expected.len()])?,
            setup.buffer(&generated.input)?,
        );
        let kernel = setup
            .context
            .build(&generated.source, "-w")?
            .kernel("generated", &[&output, &input])?;
        setup.queue.launch(
            &kernel,
            Range::new(&[GROUP_SIZE]).in_groups(&[GROUP_SIZE]),
            &[],
        )?;
        compare(generated, &setup.read(&output)?, "on the device")
    })
}
