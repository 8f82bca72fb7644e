//! Generated OpenCL C kernels must give the same results on the host's processor, in the IR's
//! interpreter and on the device. `KATYDID_KERNELS` says how many to run, and
//! `KATYDID_FIRST_KERNEL` the first seed. A seed also chooses the compiler's switches, unless
//! `KATYDID_COMPILER` does.

mod generator;
mod host;
mod interpreted;
mod programs;

use std::env;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use opencl_client::{Program, Range, process};

use crate::case;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};
use crate::random_programs::setting;
use generator::{BUILD_OPTIONS, Kernel, generate, source_of};
use host::Host;

const LIMIT: Duration = Duration::from_secs(86_400);
const SWITCHES: &str = "KATYDID_COMPILER";
/// A run ends early after so many.
const MAX_FAILURES: usize = 16;

pub fn rung() -> Rung {
    Rung::new(
        "generated_kernels",
        "the compiler is right on kernels that nobody wrote",
        [case!(agree_with_the_host).with_limit(LIMIT)],
    )
}

fn agree_with_the_host() -> Outcome {
    let (first, count) = (
        setting("KATYDID_FIRST_KERNEL", 0)?,
        setting("KATYDID_KERNELS", 12)?,
    );
    let seeds = first..first + count;
    let host = Host::new(seeds.clone())?;
    let places = match process::simulated() {
        true => "the interpreter and the simulator",
        false => pass_on_the_simulator().map(|()| "the GPU")?,
    };
    let setup = Setup::new()?;
    let (mut agreed, mut failures) = (0, 0);
    for (switches, seeds) in programs::of(seeds.clone(), env::var(SWITCHES).ok()) {
        // SAFETY: nothing is enqueued or being built, so no other thread reads the environment.
        unsafe { env::set_var(SWITCHES, &switches) };
        let kernels = Vec::from_iter(seeds.iter().copied().map(generate));
        let outcomes = check(&setup, &host, &kernels)
            .unwrap_or_else(|error| vec![Err(error.context(format!("among seeds {seeds:?}")))]);
        agreed += outcomes.iter().flatten().count();
        for error in outcomes.into_iter().filter_map(Result::err) {
            eprintln!("{SWITCHES}={switches}: {error:#}");
            failures += 1;
        }
        if failures >= MAX_FAILURES {
            break;
        }
    }
    println!("{agreed} kernels of seeds {seeds:?} agree between the host and {places}");
    if failures > 0 && count == 1 {
        eprintln!("{}", source_of(&[generate(first)]));
    }
    ensure!(
        failures == 0,
        "{failures} failures; a run of one kernel prints its source"
    );
    Ok(())
}

/// Untried code could hang a GPU that others use.
fn pass_on_the_simulator() -> Outcome {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--in-process", "generated_kernels/agree_with_the_host"]);
    command
        .env("KATYDID_DEVICE", "sim")
        .env_remove("KATYDID_REHEARSE");
    let trial = process::run(&mut command, LIMIT)?;
    print!("{}", trial.stdout);
    trial
        .succeeded()
        .with_context(|| format!("before the GPU:\n{}", trial.stderr))
}

/// Builds the kernels as one program, and gives an outcome for each.
fn check(setup: &Setup, host: &Host, kernels: &[Kernel]) -> Result<Vec<Outcome>> {
    let expected = host.run(kernels)?;
    let program = setup.context.build(&source_of(kernels), BUILD_OPTIONS)?;
    let mut stages = Vec::new();
    if process::simulated() {
        let mut translation = interpreted::read(&program.to_binary()?)?;
        stages.push(("as read", translation.ir.clone()));
        translation.optimize(&Default::default())?;
        isa_ir::verify(&translation.ir)?;
        stages.push(("once optimised", translation.ir));
    }
    let check_one = |(kernel, expected): (&Kernel, &Vec<u8>)| {
        let compare = |place: &str, found: Result<Vec<u8>>| {
            let difference = found.map(|found| kernel.output.difference(&found, expected));
            let outcome = difference
                .and_then(|difference| difference.map_or(Ok(()), |text| Err(anyhow!(text))));
            outcome.with_context(|| format!("seed {} {place}", kernel.seed))
        };
        for (stage, ir) in &stages {
            compare(stage, interpreted::run(ir, kernel))?;
        }
        compare("on the device", launch(setup, &program, kernel))
    };
    Ok(kernels.iter().zip(&expected).map(check_one).collect())
}

fn launch(setup: &Setup, program: &Program, kernel: &Kernel) -> Result<Vec<u8>> {
    let (output, input) = (
        setup.buffer(&kernel.output.bytes)?,
        setup.buffer(&kernel.input)?,
    );
    let object = program.kernel(
        &kernel.name,
        &[&output, &input, &kernel.count, &kernel.wide],
    )?;
    if kernel.is_aliased {
        object.set(4, &output)?;
    }
    let range = Range::new(&kernel.shape).in_groups(&kernel.shape);
    setup.queue.launch(&object, range, &[])?;
    setup.read(&output)
}
