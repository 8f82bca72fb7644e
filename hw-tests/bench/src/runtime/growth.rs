//! What a build costs when its kernel is ten times as long. In linear growth the factor is 10.

use std::fs;

use anyhow::{Context, Result, ensure};
use opencl_client::process::resident_bytes;

use super::{RowPlan, time};
use crate::gpu::Gpu;
use crate::measurement::{Size, publish_all};

pub const ROWS: [RowPlan; 8] = [
    ("growth/statements_time", "times", None),
    ("growth/statements_memory", "times", None),
    ("growth/branches_time", "times", None),
    ("growth/branches_memory", "times", None),
    ("growth/loops_time", "times", None),
    ("growth/loops_memory", "times", None),
    ("growth/calls_time", "times", None),
    ("growth/calls_memory", "times", None),
];

/// Each wraps a step, `STEP`, so that it still runs once. `N` is its number, and `one` is 1.
const SHAPES: [(&str, &str); 4] = [
    ("", "STEP;"),
    ("", "if (one != N + 2) { STEP; } else { words[N] = x; }"),
    ("", "for (uint i = 0; i < one; i++) { STEP; }"),
    ("uint fN(uint x) { STEP; return x; }", "x = fN(x);"),
];
const STEP: &str = "x = (x ^ x >> 7) * 9 + N";

fn source((outside, inside): (&str, &str), steps: u32) -> String {
    let repeat = |text: &str| {
        let text = text.replace("STEP", STEP) + "\n";
        String::from_iter((0..steps).map(|step| text.replace('N', &step.to_string())))
    };
    let (outside, inside) = (repeat(outside), repeat(inside));
    format!(
        "{outside} kernel void k(global uint *words) {{
             uint one = words[0], x = one; {inside} words[0] = x;
         }}"
    )
}

/// The most bytes that this process has held since the last call.
fn take_peak() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    fs::write("/proc/self/clear_refs", "5")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.context("no peak is shown")?.trim_end_matches("kB");
    Ok(kibibytes.trim().parse::<f64>()? * 1024.0)
}

/// A build's time, and the process's peak above `idle` bytes.
fn cost(gpu: &Gpu, shape: (&str, &str), steps: u32, idle: f64) -> Result<[f64; 2]> {
    let (source, mut program) = (source(shape, steps), None);
    take_peak()?;
    let elapsed = time(|| Ok(program.replace(gpu.context.build(&source, "")?)))?;
    let peak = take_peak()?;

    let word = gpu.context.buffer_copying(0, &[1u32])?;
    let kernel = program.expect("just built").kernel("k", &[&word])?;
    gpu.queue.launch_unseen(&kernel, 1, &[])?;
    let step = |x: u32, number| (x ^ x >> 7).wrapping_mul(9).wrapping_add(number);
    let is_right = gpu.queue.read_all::<u32>(&word, &[])? == [(0..steps).fold(1, step)];
    ensure!(is_right, "the result is wrong");
    Ok([elapsed, peak - idle])
}

/// The short kernels all come first, as the allocator keeps what a long one has used.
pub fn measure(size: Size) -> Result<()> {
    let (gpu, steps) = (Gpu::open(size)?, size.pick(5, 500));
    let idle = resident_bytes()? as f64;
    let usual = SHAPES.map(|shape| cost(&gpu, shape, steps, idle));
    for ((shape, usual), rows) in SHAPES.into_iter().zip(usual).zip(ROWS.chunks(2)) {
        let factors = usual.and_then(|usual| {
            let long = cost(&gpu, shape, 10 * steps, idle)?;
            Ok([0, 1].map(|figure| vec![long[figure] / usual[figure].max(1.0)]))
        });
        publish_all([rows[0].0, rows[1].0], factors);
    }
    Ok(())
}
