//! A process that runs the workload through whatever `KATYDID_SIM_INJECT` does to it.

use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use kmd_ioctl::LARGE_PAGE;
use opencl_client::{Context, Device};
use simulator::Census;

use super::{eventually, workload};
use crate::clients::devices;
use crate::ladder::Outcome;

/// Names a file with the workload's program, which spares each victim a build.
pub const BINARY_VARIABLE: &str = "KATYDID_FAULTS_BINARY";
/// More than the driver's pool holds.
const MANY_SYNCOBJS: usize = 100;

pub fn build(device: Device) -> Result<Vec<u8>> {
    Ok(Context::new(&[device])?
        .build(workload::SOURCE, "")?
        .to_binary()?)
}

pub fn census() -> Result<Census> {
    let text = fs::read_to_string(format!("{}/gpu0", env::var("KATYDID_SIM_CENSUS")?))?;
    Census::parse(&text).context("the census is malformed")
}

/// The live syncobjs while the driver's pool of them is full, which makes the number exact.
fn syncobjs_with_a_full_pool(device: Device) -> Result<u64> {
    let context = Context::new(&[device])?;
    let events = (0..MANY_SYNCOBJS)
        .map(|_| context.user_event())
        .collect::<Result<Vec<_>, _>>()?;
    events.into_iter().try_for_each(|event| event.complete())?;
    Ok(census()?.syncobjs)
}

/// Prints the numbers of the first and the last call of its first run, and then its mishaps.
pub fn outlives_the_injection() -> Outcome {
    let injection = env::var("KATYDID_SIM_INJECT").unwrap_or_default();
    let [device, spare] = devices(2)?[..] else {
        unreachable!("two were asked for")
    };
    let binary =
        env::var_os(BINARY_VARIABLE).map_or_else(|| build(spare), |path| Ok(fs::read(path)?))?;
    let syncobjs = syncobjs_with_a_full_pool(device)?;
    let is_lost = || anyhow::Ok(injection.starts_with("device-lost") && census()?.mishaps > 0);

    // The mishap comes in the first run or, as runs differ a little, in the second.
    for round in 0.. {
        let before = census()?;
        let failures = workload::run(device, &binary)?;
        let after = census()?;
        if round == 0 {
            println!("{} {}", before.calls + 1, after.calls);
        }
        if is_lost()? {
            break;
        }
        let was_struck = after.mishaps > before.mishaps;
        let may_fail = was_struck && !injection.starts_with("interrupt");
        ensure!(
            may_fail || failures.is_empty(),
            "run {round}, in a new context: {failures:?}"
        );
        if round > 0 && !was_struck {
            break;
        }
    }
    println!("{}", census()?.mishaps);

    if is_lost()? {
        ensure!(
            !workload::run(device, &binary)?.is_empty(),
            "a lost device did the work"
        );
        let failures = workload::run(spare, &binary)?;
        ensure!(failures.is_empty(), "on the other GPU: {failures:?}");
        return Ok(());
    }
    eventually(|| nothing_leaked(device, syncobjs))
}

fn nothing_leaked(device: Device, syncobjs_before: u64) -> Outcome {
    let syncobjs = syncobjs_with_a_full_pool(device)?;
    ensure!(
        syncobjs == syncobjs_before,
        "{syncobjs} syncobjs are live, not {syncobjs_before}"
    );
    let census = census()?;
    ensure!(census.class_objects <= 2 * census.channels, "{census:?}");
    // An idle channel keeps its ring, and the heaps keep a few pages.
    let unexplained = census
        .video_bytes
        .saturating_sub(census.channels * LARGE_PAGE);
    ensure!(unexplained < workload::LARGE_BYTES as u64, "{census:?}");
    Ok(())
}
