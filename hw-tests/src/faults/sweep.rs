//! Injects each kind of mishap at the calls of the workload, one process for each.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use opencl_client::process;

use super::SIMULATOR_ONLY;
use super::victim::{self, BINARY_VARIABLE};
use crate::clients::devices;
use crate::ladder::{Case, Outcome, Rung};

const RUNG: &str = "faults";
const VICTIM: &str = "the_workload_passes_and_leaks_nothing";
const MISHAPS: [&str; 7] = [
    "interrupt",
    "out-of-memory",
    "bind-failure",
    "gpu-fault",
    "timeout",
    "reset",
    "device-lost",
];

/// `make test-faults` sets this to 1, and so strikes every call.
const STRIDE_VARIABLE: &str = "KATYDID_FAULTS_STRIDE";
const QUICK_STRIDE: u64 = 17;
/// Victims mostly sleep, until the driver's idle threads have gone.
const VICTIMS_AT_ONCE: usize = 8;
const VICTIM_LIMIT: Duration = Duration::from_secs(120);

pub fn rung() -> Rung {
    let healthy = Case::new(VICTIM, victim::outlives_the_injection);
    let sweeps = (0..).zip(MISHAPS).map(|(index, mishap)| {
        let name = format!("a_program_outlives_{}", mishap.replace('-', "_"));
        Case::new(name, move || sweep(mishap, index)).with_limit(Duration::from_secs(3600))
    });
    let cases = [healthy].into_iter().chain(sweeps);
    Rung::new(
        RUNG,
        "after a mishap at any ioctl every event ends, nothing leaks and a new context works",
        cases.map(|case| {
            case.with_env("KATYDID_SIM_CENSUS", ".")
                .with_env("KATYDID_SIM_TIMEOUT_MS", "1000")
                .with_simulated_gpus(2)
                .simulator_only(SIMULATOR_ONLY)
        }),
    )
}

/// Returns the three numbers that the victim printed.
fn run_victim(injection: &str) -> Result<[u64; 3]> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--in-process", &format!("{RUNG}/{VICTIM}")]);
    command
        .env("KATYDID_SIM_INJECT", injection)
        .env(BINARY_VARIABLE, std::path::absolute("program")?);
    let finished = process::run(&mut command, VICTIM_LIMIT)?;
    let blame = || format!("with KATYDID_SIM_INJECT={injection}:\n{}", finished.stderr);
    finished.succeeded().with_context(blame)?;
    // The driver turns a panic into an error code.
    ensure!(!finished.stderr.contains("panicked"), blame());
    let numbers = finished
        .stdout
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<u64>, _>>()?;
    numbers.try_into().ok().with_context(blame)
}

/// Each mishap starts at its own `phase`, so that a quick sweep of them all meets more calls.
fn sweep(mishap: &str, phase: u64) -> Outcome {
    fs::write("program", victim::build(devices(1)?[0])?)?;
    let stride = env::var(STRIDE_VARIABLE)
        .map_or(Ok(QUICK_STRIDE), |text| text.parse())?
        .max(1);
    let [first, last, _] = run_victim("")?;
    let (next, struck) = (AtomicU64::new(first + phase % stride), AtomicU64::new(0));
    let strike_calls = || {
        loop {
            let call = next.fetch_add(stride, Ordering::Relaxed);
            if call > last {
                return anyhow::Ok(());
            }
            let [.., mishaps] = run_victim(&format!("{mishap}@{call}"))?;
            struck.fetch_add(mishaps, Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        let workers = [(); VICTIMS_AT_ONCE].map(|()| scope.spawn(strike_calls));
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().expect("workers return their errors"))
    })?;
    let (struck, calls) = (struck.into_inner(), last + 1 - first);
    println!("{mishap} struck {struck} times in a workload of {calls} calls");
    ensure!(2 * struck * stride > calls, "most injections missed");
    Ok(())
}
