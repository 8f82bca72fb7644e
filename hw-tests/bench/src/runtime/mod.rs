//! What a driver costs around its kernels, on the host's clock.

mod buffers;
mod cache;
mod floor;
mod footprint;
mod growth;
mod launches;
mod replay;
mod scale;
mod start;
mod transfers;

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::gpu::{Gpu, microseconds};
use crate::measurement::{Measurement, Row, SHARE, Size, publish, publish_all};
use crate::report::Summary;

type Timing = fn(&Gpu) -> Result<Vec<f64>>;

/// Rows that are named after their functions.
macro_rules! rows {
    ($($module:ident :: $function:ident, $unit:expr, $target:expr;)*) => {
        &[$(((concat!("runtime/", stringify!($function)), $unit, $target), $module::$function)),*]
    };
}

/// These share a process, since a driver can take seconds to start.
const WARM_ROWS: &[(RowPlan, Timing)] = rows! {
    launches::launch_and_wait, "us", Some(0.65);
    launches::in_order_chain, "us", Some(0.45);
    launches::chain_over_two_queues, "us", Some(0.35);
    launches::user_event_release, "us", Some(0.45);
    launches::callback, "us", Some(0.5);
    transfers::small_read, "us", Some(0.7);
    transfers::small_write, "us", None;
    transfers::megabyte_in, "us", None;
    transfers::megabyte_out, "us", None;
    transfers::transfer_in, "ms", Some(0.5);
    transfers::transfer_out, "ms", Some(0.5);
    transfers::both_directions, "ms", None;
    transfers::pinned_in, "ms", None;
    transfers::write_launch_read, "us", None;
    transfers::copy_beside_kernel, SHARE, Some(0.65);
    buffers::device_copy, "us", None;
    buffers::device_fill, "us", None;
    buffers::small_buffer, "us", None;
    buffers::large_buffer, "us", None;
    buffers::small_map, "us", None;
    buffers::large_map, "us", None;
    start::new_context, "us", None;
    launches::cpu_while_waiting, "%", Some(0.02);
    start::build, "ms", Some(0.3);
    scale::held_launches, "us", Some(0.1);
};

pub fn measurements() -> Vec<Measurement> {
    let alone = |measurement| Measurement {
        alone: true,
        limit: Duration::from_secs(1200),
        ..measurement
    };
    let warm_rows = Vec::from_iter(WARM_ROWS.iter().map(|&(row, _)| row).chain(replay::ROWS));
    let fresh_rows = [&footprint::ROWS[..], &cache::ROWS].concat();
    vec![
        measurement(
            "first_result",
            &[("runtime/first_result", "ms", Some(0.25))],
            |_, rows| {
                publish(&rows[0], start::first_result());
                Ok(())
            },
        ),
        measurement("runtime", &warm_rows, run_warm),
        Measurement {
            uses_cache: true,
            ..measurement("memory_and_cache", &fresh_rows, run_fresh)
        },
        alone(measurement("growth", &growth::ROWS, |size, _| {
            growth::measure(size)
        })),
        alone(measurement("time_held", &scale::TIME_ROWS, |size, _| {
            scale::time_held(size)
        })),
        alone(measurement(
            "memory_held",
            &scale::MEMORY_ROWS,
            |size, _| scale::memory_held(size),
        )),
        alone(measurement(
            "endurance",
            scale::endurance_rows(),
            |size, _| scale::endurance(size),
        )),
    ]
}

fn run_warm(size: Size, rows: &[String]) -> Result<()> {
    let gpu = Gpu::warm(size)?;
    for ((name, ..), timing) in WARM_ROWS
        .iter()
        .filter(|((name, ..), _)| rows.iter().any(|row| row == name))
    {
        gpu.regain_speed()?;
        publish(name, timing(&gpu));
    }
    publish_if_wanted(replay::ROWS, rows, || replay::measure(&gpu));
    Ok(())
}

fn run_fresh(size: Size, rows: &[String]) -> Result<()> {
    let gpu = footprint::open_and_measure(size)?;
    publish_if_wanted(cache::ROWS, rows, || cache::measure(&gpu));
    Ok(())
}

fn publish_if_wanted<const N: usize>(
    group: [RowPlan; N],
    wanted: &[String],
    measure: impl FnOnce() -> Result<[Vec<f64>; N]>,
) {
    let names = group.map(|(name, ..)| name);
    if wanted.iter().any(|row| names.contains(&&**row)) {
        publish_all(names, measure());
    }
}

/// A name, a unit and a target.
type RowPlan = (&'static str, &'static str, Option<f64>);

fn measurement(
    name: &'static str,
    rows: &[RowPlan],
    run: fn(Size, &[String]) -> Result<()>,
) -> Measurement {
    let rows = rows
        .iter()
        .map(|&(name, unit, target)| Row {
            name: name.into(),
            unit,
            target,
        })
        .collect();
    Measurement {
        name,
        rows,
        run,
        limit: Duration::from_secs(40),
        alone: false,
        uses_cache: false,
    }
}

/// Takes `count` samples after one that is thrown away.
fn sample(count: usize, mut step: impl FnMut() -> Result<f64>) -> Result<Vec<f64>> {
    step()?;
    (0..count).map(|_| step()).collect()
}

/// The microseconds that `work` takes.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    let made = work()?;
    let elapsed = start.elapsed();
    drop(made);
    Ok(microseconds(elapsed))
}

/// Each of `parts` over the median of `wholes`.
fn shares(parts: &[f64], wholes: &[f64]) -> Vec<f64> {
    let whole = Summary::of(wholes).expect("a sample was taken").median;
    parts.iter().map(|part| part / whole).collect()
}

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}
