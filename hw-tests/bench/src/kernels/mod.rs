//! Device time of ordinary OpenCL C, built with default options. Each family is a `.cl` file, and
//! a module that says how to launch and check each of its kernels.

mod all_pairs;
mod atomics;
mod divergent;
mod doubles;
mod hashing;
mod irregular;
mod maths;
mod matrices;
mod physics;
mod plan;
mod reductions;
mod signals;
mod stencils;
mod streaming;
mod text;

use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::gpu::Gpu;
use crate::measurement::{Measurement, Row, Size, publish};
use plan::Plan;

pub const PREFIX: &str = "kernels/";

/// A kernel's name, and the function of that name which plans its launch.
type Planner = (&'static str, fn(Size) -> Plan);

struct Family {
    name: &'static str,
    source: &'static str,
    kernels: &'static [Planner],
}

macro_rules! families {
    ($($family:ident: $($kernel:ident)*;)*) => {
        &[$(Family {
            name: stringify!($family),
            source: include_str!(concat!(stringify!($family), ".cl")),
            kernels: &[$((stringify!($kernel), $family::$kernel)),*],
        }),*]
    };
}

const FAMILIES: &[Family] = families! {
    streaming: add triad luminance transpose;
    matrices: plain_product tiled_product blocked_product times_vector;
    reductions: sum largest scan bitonic_sort;
    stencils: jacobi diffusion convolution life;
    all_pairs: gravity nearest_centre;
    maths: option_price waves softmax polynomial;
    divergent: mandelbrot collatz common_divisor;
    hashing: sha256 chacha mix64 modular_power;
    doubles: double_product double_gravity double_functions;
    irregular: gather sparse_product binary_search;
    atomics: local_histogram global_histogram;
    signals: fourier median enlarge back_projection;
    text: edit_distance checksum insertion_sort;
    physics: fluid fog random_walk;
};

impl Family {
    fn row(&self, kernel: &str) -> String {
        format!("{PREFIX}{}/{kernel}", self.name)
    }
}

pub fn measurement() -> Measurement {
    let row = |name| Row {
        name,
        unit: "us",
        target: Some(1.3),
    };
    let names = FAMILIES
        .iter()
        .flat_map(|family| family.kernels.iter().map(|(kernel, _)| family.row(kernel)));
    let rows = names.map(row).collect();
    // One process for them all, since a driver can take a second to start.
    Measurement {
        name: "kernels",
        rows,
        run,
        limit: Duration::from_secs(30),
        alone: false,
        uses_cache: false,
    }
}

fn run(size: Size, rows: &[String]) -> Result<()> {
    let gpu = Gpu::warm(size)?;
    let queue = gpu.profiling_queue()?;
    for family in FAMILIES {
        let mut built = None;
        for (kernel, plan) in family
            .kernels
            .iter()
            .filter(|(kernel, _)| rows.contains(&family.row(kernel)))
        {
            let program = built.get_or_insert_with(|| gpu.context.build(family.source, ""));
            let program = program.as_ref().map_err(|error| anyhow!("{error:#}"));
            let times = program
                .and_then(|program| plan(size).time(&gpu, &queue, &program.kernel(kernel, &[])?));
            publish(&family.row(kernel), times);
        }
    }
    Ok(())
}
