//! The memory that a context holds when it has run a kernel and has nothing to do.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use opencl_client::process::simulated;

use super::RowPlan;
use crate::gpu::Gpu;
use crate::measurement::{NotRun, Size, publish};

pub const ROWS: [RowPlan; 2] = [
    ("runtime/idle_host_memory", "MiB", Some(1.0)),
    ("runtime/idle_video_memory", "MiB", Some(1.0)),
];

/// Must come before the process's first API call.
pub fn open_and_measure(size: Size) -> Result<Gpu> {
    let this = Path::new("/proc/self");
    let (older, host, video) = (processes()?, host_memory(this), video_memory());
    let gpu = Gpu::open(size)?;
    let counters = gpu.counters(1)?;
    gpu.queue.launch_unseen(&counters.kernel, 1, &[])?;
    counters.check(1)?;
    drop(counters);

    let newer = processes()?;
    let helpers = newer.difference(&older).filter(|it| has_the_driver(it));
    let after = helpers.map(|it| host_memory(it)).sum::<f64>() + host_memory(this);
    publish(ROWS[0].0, Ok(vec![after - host]));
    let growth = video.and_then(|before| Ok(vec![video_memory()? - before]));
    publish(ROWS[1].0, growth);
    Ok(gpu)
}

fn processes() -> Result<HashSet<PathBuf>> {
    Ok(HashSet::from_iter(
        fs::read_dir("/proc")?.flatten().map(|entry| entry.path()),
    ))
}

/// A resident compiler is the driver's memory too.
fn has_the_driver(process: &Path) -> bool {
    let maps = fs::read_to_string(process.join("maps")).unwrap_or_default();
    env::var("OCL_ICD_VENDORS").is_ok_and(|library| maps.contains(&library))
}

/// In MiB. A page that several processes map is divided among them.
fn host_memory(process: &Path) -> f64 {
    let maps = fs::read_to_string(process.join("smaps")).unwrap_or_default();
    let kibibytes = |line: &str| {
        let size = line.strip_prefix("Pss:")?.trim_end_matches("kB");
        size.trim().parse::<f64>().ok()
    };
    maps.lines().filter_map(kibibytes).sum::<f64>() / 1024.0
}

/// In MiB, of all the machine's cards.
fn video_memory() -> Result<f64> {
    let query = ["--query-gpu=memory.used", "--format=csv,noheader,nounits"];
    let output = Command::new("nvidia-smi").args(query).output().ok();
    let output = (output.filter(|output| output.status.success() && !simulated()))
        .ok_or_else(|| NotRun("video memory needs a GPU and nvidia-smi".into()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let used = text.lines().map(|line| line.trim().parse::<f64>());
    used.sum::<Result<f64, _>>()
        .with_context(|| format!("nvidia-smi said {text:?}"))
}
