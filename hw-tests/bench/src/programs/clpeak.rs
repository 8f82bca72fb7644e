//! clpeak's bandwidth and arithmetic rates, at each vector width. It checks no results.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::{RATE_TARGET, Transcript, row};
use crate::gpu::Gpu;
use crate::measurement::{NotRun, Row, Size, publish};

/// clpeak's first figure, on a GPU whose clock has fallen.
const FROM_IDLE: &str = "programs/clpeak/from_idle";
const COOL_DOWN: Duration = Duration::from_secs(3);

struct Section {
    name: &'static str,
    option: &'static str,
    heading: &'static str,
    /// The type that labels its figures.
    scalar: &'static str,
    /// Milliseconds for 10^12 bytes or operations.
    unit: &'static str,
}

#[rustfmt::skip]
const SECTIONS: [Section; 6] = [
    Section { name: "bandwidth", option: "--global-bandwidth", heading: "Global memory bandwidth", scalar: "float", unit: "ms/TB" },
    Section { name: "float", option: "--compute-sp", heading: "Single-precision compute", scalar: "float", unit: "ms/T" },
    Section { name: "half", option: "--compute-dp", heading: "Half-precision compute", scalar: "half", unit: "ms/T" },
    Section { name: "double", option: "--compute-dp", heading: "Double-precision compute", scalar: "double", unit: "ms/T" },
    Section { name: "int", option: "--compute-integer", heading: "Integer compute (", scalar: "int", unit: "ms/T" },
    Section { name: "int24", option: "--compute-intfast", heading: "Integer compute Fast", scalar: "int", unit: "ms/T" },
];

fn figures() -> impl Iterator<Item = (Row, &'static Section, usize)> {
    SECTIONS.iter().flat_map(|section| {
        [1, 2, 4, 8, 16].map(|width| {
            let name = format!("clpeak/{}_x{width}", section.name);
            (row(&name, section.unit, RATE_TARGET), section, width)
        })
    })
}

pub fn rows() -> Vec<Row> {
    let from_idle = Row {
        name: FROM_IDLE.into(),
        unit: SECTIONS[0].unit,
        target: None,
    };
    figures().map(|(row, ..)| row).chain([from_idle]).collect()
}

pub fn run(size: Size, rows: &[String]) -> Result<()> {
    if rows.iter().any(|name| name == FROM_IDLE) {
        measure(size, &[(FROM_IDLE.into(), &SECTIONS[0], 1)], on_an_idle_gpu);
    }
    let wanted = figures().map(|(row, section, width)| (row.name, section, width));
    let wanted = Vec::from_iter(wanted.filter(|(name, ..)| rows.contains(name)));
    if !wanted.is_empty() {
        measure(size, &wanted, on_a_warm_gpu);
    }
    Ok(())
}

fn on_an_idle_gpu(options: &[&str]) -> Result<Transcript> {
    thread::sleep(COOL_DOWN);
    Transcript::of("clpeak", options)
}

/// The clock would fall while clpeak builds its kernels, so the GPU is kept busy until the first
/// heading. That comes before clpeak's untimed launches.
fn on_a_warm_gpu(options: &[&str]) -> Result<Transcript> {
    let gpu = Gpu::warm(Size::Full)?;
    let has_begun = AtomicBool::new(false);
    let watch = |text: &str| {
        let has_heading = (SECTIONS.iter()).any(|section| text.contains(section.heading));
        has_begun.store(has_heading, Relaxed);
    };
    thread::scope(|scope| {
        let clpeak = scope.spawn(|| Transcript::watching("clpeak", options, watch));
        gpu.spin_until(|_, _| has_begun.load(Relaxed) || clpeak.is_finished())?;
        clpeak.join().expect("reading a transcript does not panic")
    })
}

fn measure(
    size: Size,
    wanted: &[(String, &Section, usize)],
    run: fn(&[&str]) -> Result<Transcript>,
) {
    let options = Vec::from_iter(wanted.iter().map(|(_, section, _)| section.option));
    let transcript = match size {
        Size::Small => Err(NotRun("clpeak has no small problems".into()).into()),
        Size::Full => run(&options),
    };
    for (name, section, width) in wanted {
        let rate = match &transcript {
            Ok(transcript) => rate(&transcript.text, section, *width),
            Err(error) => Err(match error.downcast_ref::<NotRun>() {
                Some(reason) => reason.clone().into(),
                None => anyhow!("{error:#}"),
            }),
        };
        publish(name, rate.map(|rate| vec![1e6 / rate]));
    }
}

/// In 10^9 a second.
fn rate(text: &str, section: &Section, width: usize) -> Result<f64> {
    if text.contains(&format!("No {} precision support", section.scalar)) {
        bail!(NotRun(format!("the driver has no {}", section.scalar)));
    }
    let label = match width {
        1 => section.scalar.into(),
        _ => format!("{}{width}", section.scalar),
    };
    text.lines()
        .skip_while(|line| !line.contains(section.heading))
        .skip(1)
        .map_while(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == label)
        .and_then(|(_, figure)| figure.trim().parse().ok())
        .with_context(|| format!("clpeak gave no such figure: {}", text.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_comes_only_from_its_own_section() {
        let text = "Global memory bandwidth (GBPS)\n  float   : 10.5\n\n\
            Single-precision compute (GFLOPS)\n  float   : 20\n  float2  : 30\n\n\
            No half precision support! Skipped\n";
        let [bandwidth, float, half, double, ..] = &SECTIONS;
        assert_eq!(rate(text, bandwidth, 1).unwrap(), 10.5);
        assert_eq!(rate(text, float, 2).unwrap(), 30.0);
        assert!(rate(text, half, 1).unwrap_err().is::<NotRun>());
        for (section, width) in [(bandwidth, 2), (double, 1)] {
            assert!(!rate(text, section, width).unwrap_err().is::<NotRun>());
        }
    }
}
