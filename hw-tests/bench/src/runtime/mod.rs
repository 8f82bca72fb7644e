//! What a driver costs around its kernels, on the host's clock.

mod launches;
mod scale;
mod start;
mod transfers;

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::gpu::microseconds;
use crate::measurement::{Measurement, Row, Size, publish};

/// A measurement of one row, which is named after its function.
macro_rules! single {
    ($module:ident :: $function:ident, $unit:literal, $target:expr) => {
        measurement(
            stringify!($function),
            &[(concat!("runtime/", stringify!($function)), $unit, $target)],
            |size, rows| {
                publish(&rows[0], $module::$function(size));
                Ok(())
            },
        )
    };
}

pub fn measurements() -> Vec<Measurement> {
    let alone = |measurement| Measurement {
        alone: true,
        limit: Duration::from_secs(120),
        ..measurement
    };
    vec![
        single!(start::first_result, "ms", Some(0.25)),
        single!(launches::launch_and_wait, "us", Some(0.65)),
        single!(launches::in_order_chain, "us", Some(0.45)),
        single!(launches::chain_over_two_queues, "us", Some(0.35)),
        single!(launches::user_event_release, "us", Some(0.45)),
        single!(scale::held_launches, "us", Some(0.1)),
        single!(launches::callback, "us", Some(0.5)),
        single!(transfers::small_read, "us", Some(0.7)),
        measurement("transfers", &transfers::ROWS, |size, _| {
            transfers::large(size)
        }),
        single!(transfers::copy_beside_kernel, "share", None),
        single!(launches::cpu_while_waiting, "%", Some(0.02)),
        single!(start::build, "ms", Some(0.3)),
        alone(measurement("time_held", &scale::TIME_ROWS, |size, _| {
            scale::time_held(size)
        })),
        alone(measurement(
            "memory_held",
            &scale::MEMORY_ROWS,
            |size, _| scale::memory_held(size),
        )),
        Measurement {
            only_by_name: true,
            ..alone(measurement(
                "endurance",
                &scale::ENDURANCE_ROWS,
                |size, _| scale::endurance(size),
            ))
        },
    ]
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
        limit: Duration::from_secs(15),
        alone: false,
        only_by_name: false,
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
