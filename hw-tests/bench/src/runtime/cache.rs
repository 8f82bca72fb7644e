//! A large program, built for the first time and then from the disk cache.

use anyhow::{Result, ensure};

use super::{RowPlan, shares, time};
use crate::gpu::Gpu;
use crate::measurement::SHARE;

pub const ROWS: [RowPlan; 3] = [
    ("runtime/large_build", "ms", None),
    ("runtime/cached_build", "ms", None),
    ("runtime/cached_over_uncached", SHARE, Some(0.1)),
];

const ROUNDS: u32 = 24;

/// Kernels of some 30 lines each, no two alike.
fn source(kernels: u32) -> String {
    let kernel = |number: u32| {
        let round = |round| {
            format!(
                "x = rotate(x, {round}u) * {}u + (x >> 9);\n",
                2 * number + 3
            )
        };
        let rounds = String::from_iter((1..=ROUNDS).map(round));
        format!(
            "kernel void mix{number}(global uint *words, global float *waves) {{
                 uint i = get_global_id(0), x = words[i];
                 {rounds}
                 words[i] = x;
                 float angle = x % 64, sum = 0;
                 for (int n = 1; n <= 3; n++) sum += sin(angle / n) * exp(-angle / 64);
                 waves[i] = sum;
             }}\n"
        )
    };
    (0..kernels).map(kernel).collect()
}

fn expected(number: u32, start: u32) -> (u32, f32) {
    let round = |x: u32, round| {
        let product = x.rotate_left(round).wrapping_mul(2 * number + 3);
        product.wrapping_add(x >> 9)
    };
    let word = (1..=ROUNDS).fold(start, round);
    let angle = (word % 64) as f32;
    let wave = |n| (angle / n as f32).sin() * (-angle / 64.0).exp();
    (word, (1..=3).map(wave).sum())
}

/// The process's cache must be on, and empty.
pub fn measure(gpu: &Gpu) -> Result<[Vec<f64>; 3]> {
    let kernels = gpu.size.pick(2, 64);
    let (source, last) = (source(kernels), kernels - 1);
    let build = || {
        let mut kernel = None;
        let elapsed = time(|| {
            let program = gpu.context.build(&source, "")?;
            Ok(kernel.replace(program.kernel(&format!("mix{last}"), &[])?))
        })?;
        let kernel = kernel.expect("just built");
        let word = gpu.context.buffer_copying(0, &[7u32])?;
        let wave = gpu.context.buffer(0, 4)?;
        kernel.set_all(&[&word, &wave])?;
        gpu.queue.launch_unseen(&kernel, 1, &[])?;
        let (right_word, right_wave) = expected(last, 7);
        let error = gpu.queue.read_all::<f32>(&wave, &[])?[0] - right_wave;
        let is_right = gpu.queue.read_all::<u32>(&word, &[])? == [right_word];
        ensure!(is_right && error.abs() < 1e-3, "the result is wrong");
        Ok(elapsed / 1e3)
    };
    let uncached = vec![build()?];
    let cached = (0..gpu.size.pick(1, 3)).map(|_| build());
    let cached = cached.collect::<Result<Vec<_>>>()?;
    let shares = shares(&cached, &uncached);
    Ok([uncached, cached, shares])
}
