//! `katydid bench`: an ordinary OpenCL client that measures drivers side by side.
//!
//! This process only starts others, one for each measurement and driver, and gathers their rows.

mod driver;
mod gpu;
mod kernels;
mod measurement;
mod programs;
mod report;
mod runtime;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use driver::Driver;
use measurement::{Measurement, Size};
use report::Report;

/// Measures OpenCL drivers side by side, checking every result.
#[derive(Parser)]
#[command(name = "katydid bench", version)]
struct Options {
    /// Measure only rows whose names contain one of these, such as `runtime/` or `kernels/`
    filters: Vec<String>,
    /// `katydid`, `nvidia`, the name of an installed .icd file, or a library's path. Ratios are
    /// the first driver's over the second's [default: katydid, and nvidia if it is there]
    #[arg(short, long = "driver", value_name = "NAME")]
    drivers: Vec<String>,
    /// How often each driver takes its turn at each measurement
    #[arg(long, default_value_t = 2)]
    rounds: usize,
    /// Use tiny problems, as on the simulator
    #[arg(long)]
    small: bool,
    /// Use whole problems even on the simulator
    #[arg(long, conflicts_with = "small")]
    full: bool,
    /// Print JSON, with every sample, in place of the table
    #[arg(long)]
    json: bool,
    /// Measure nothing, and show what --json printed earlier. Several runs on one card are joined
    #[arg(long, value_name = "FILE", conflicts_with_all = ["filters", "drivers", "list"])]
    from: Vec<PathBuf>,
    /// Also write the tables into this Markdown page, and a chart beside it
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
    /// Name the rows without measuring them
    #[arg(long)]
    list: bool,
    /// Measure the named rows here, on the only platform, printing a JSON line for each
    #[arg(long, hide = true)]
    in_process: bool,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let [first, more @ ..] = &options.from[..] {
        return show(&Report::load(first, more)?, &options);
    }
    let small = options.small || (opencl_client::process::simulated() && !options.full);
    let size = if small { Size::Small } else { Size::Full };
    let mut measurements = runtime::measurements();
    measurements.insert(0, kernels::measurement());
    measurements.extend(programs::measurements());
    if options.in_process {
        measure_here(&measurements, &options.filters, size)?;
        return Ok(ExitCode::SUCCESS);
    }
    for measurement in &mut measurements {
        let by_default = options.filters.is_empty() && (options.list || !measurement.alone);
        measurement.rows.retain(|row| {
            by_default
                || options
                    .filters
                    .iter()
                    .any(|filter| row.name.contains(filter))
        });
    }
    measurements.retain(|measurement| !measurement.rows.is_empty());
    ensure!(
        !measurements.is_empty(),
        "no row matches; --list names them all"
    );
    if options.list {
        measurements
            .iter()
            .flat_map(|measurement| &measurement.rows)
            .for_each(|row| println!("{}", row.name));
        return Ok(ExitCode::SUCCESS);
    }

    let drivers = Driver::choose(&options.drivers)?;
    let report = compare(&drivers, &measurements, options.rounds, size)?;
    show(&report, &options)
}

fn show(report: &Report, options: &Options) -> Result<ExitCode> {
    if options.json {
        println!("{:#}", report.json());
    } else {
        println!("{}", report.table());
    }
    if let Some(page) = &options.page {
        report.write_page(page)?;
    }
    Ok(if report.has_failures() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn compare(
    drivers: &[Driver],
    measurements: &[Measurement],
    rounds: usize,
    size: Size,
) -> Result<Report> {
    let mut report = Report::new(
        Vec::from_iter(drivers.iter().map(|driver| driver.identity.clone())),
        measurements
            .iter()
            .flat_map(|measurement| measurement.rows.clone()),
    );
    let start = Instant::now();
    for (number, measurement) in (1..).zip(measurements) {
        let (rounds, drivers) = if measurement.alone {
            (1, &drivers[..1])
        } else {
            (rounds, drivers)
        };
        for round in 0..rounds {
            let mut turns: Vec<_> = drivers.iter().enumerate().collect();
            turns.rotate_left(round % drivers.len());
            for (column, driver) in turns {
                let (elapsed, count) = (start.elapsed().as_secs_f64(), measurements.len());
                eprintln!(
                    "[{number}/{count}, {elapsed:.1} s] {} on {}",
                    measurement.name, driver.identity.platform
                );
                for (row, result) in driver.measure(measurement, size)? {
                    // So that a run which is cut short is not wasted.
                    eprintln!("    {row}: {}", report::brief(&result));
                    report.add(&row, column, result);
                }
            }
        }
    }
    Ok(report)
}

fn measure_here(measurements: &[Measurement], rows: &[String], size: Size) -> Result<()> {
    let Some(first) = rows.first() else {
        return driver::introduce();
    };
    let measurement = measurements
        .iter()
        .find(|measurement| measurement.rows.iter().any(|row| row.name == *first));
    (measurement
        .with_context(|| format!("no row is named {first}"))?
        .run)(size, rows)
}
