//! Times what an installed Katydid costs a program that it has no device for: from the first
//! OpenCL call, which loads the driver, to the empty list of devices. Each sample is a new process.

use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opencl_client::Platform;
use opencl_client::process::{self, KATYDID};

const SAMPLES: usize = 101;
const ONE_SAMPLE: &str = "--one-sample";

fn main() -> Result<()> {
    if env::args().any(|argument| argument == ONE_SAMPLE) {
        let start = Instant::now();
        let devices = Platform::named(KATYDID)?.devices()?;
        println!("{}", start.elapsed().as_secs_f64() * 1e3);
        ensure!(devices.is_empty(), "this machine has a device");
        return Ok(());
    }
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let mut command = Command::new(env::current_exe()?);
        process::load_only(command.arg(ONE_SAMPLE), &process::katydid_library()?);
        let finished = process::run(&mut command, Duration::from_secs(60))?;
        ensure!(finished.succeeded().is_ok(), "{}", finished.stderr);
        times.push(finished.stdout.trim().parse::<f64>()?);
    }
    times.sort_by(f64::total_cmp);
    let (median, high) = (times[SAMPLES / 2], times[SAMPLES * 9 / 10]);
    println!("Loading with no device: median {median:.2} ms, 90th percentile {high:.2} ms");
    Ok(())
}
