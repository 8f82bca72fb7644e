//! A command buffer of dependent launches, beside the hardware's floor for them.

use anyhow::{Result, bail, ensure};
use opencl_client::process::KATYDID;
use opencl_client::sys::CL_PLATFORM_NAME;

use super::floor::Chain;
use super::{RowPlan, sample, shares, time};
use crate::gpu::{Gpu, only_device};
use crate::measurement::{NotRun, SHARE};

pub const ROWS: [RowPlan; 3] = [
    ("runtime/replayed_launch", "us", None),
    ("runtime/launch_floor", "us", None),
    ("runtime/replay_over_floor", SHARE, Some(1.15)),
];

pub fn measure(gpu: &Gpu) -> Result<[Vec<f64>; 3]> {
    if only_device()?.0.text(CL_PLATFORM_NAME)? != KATYDID {
        bail!(NotRun("replays are compared with the hardware".into()));
    }
    let (launches, samples) = gpu.size.pick((20, 2), (1000, 20));
    let (counters, recording) = (gpu.counters(1)?, gpu.queue.command_buffer()?);
    for _ in 0..launches {
        recording.launch(&counters.kernel, 1, &[])?;
    }
    recording.finalize()?;
    let mut chain = Chain::new(launches as u64)?;
    let each = |step: &mut dyn FnMut() -> Result<()>| {
        gpu.regain_speed()?;
        sample(samples, || Ok(time(&mut *step)? / launches as f64))
    };
    let replayed = each(&mut || Ok(gpu.queue.replay(&recording, &[])?.wait()?))?;
    let floor = each(&mut || chain.run())?;

    let all = (samples + 1) * launches;
    counters.check(all)?;
    let counted = chain.launches_counted()?;
    ensure!(counted as usize == all, "the bare chain counted {counted}");
    let shares = shares(&replayed, &floor);
    Ok([replayed, floor, shares])
}
