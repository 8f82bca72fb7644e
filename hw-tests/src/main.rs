//! `katydid selftest`: climbs the ladder on the device that `KATYDID_DEVICE` names.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hw_tests::ladder::{Report, Rung, Runner, Style, Tally};
use opencl_client::process::katydid_library;

/// Tests the driver rung by rung, from opening the device to whole OpenCL programs.
#[derive(Parser)]
#[command(name = "katydid selftest", version)]
struct Options {
    /// Run only cases whose names contain one of these
    filters: Vec<String>,
    /// Leave out cases whose names contain this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Name the cases without running them
    #[arg(long)]
    list: bool,
    /// Cases to run at once
    #[arg(short, long, default_value = "1")]
    jobs: NonZeroUsize,
    /// Kill a case after this long, in place of its own limit
    #[arg(long, value_name = "SECONDS")]
    limit: Option<u64>,
    /// Stop after the first rung that fails
    #[arg(long)]
    fail_fast: bool,
    /// Show what passing cases print too
    #[arg(short, long)]
    verbose: bool,
    /// Print a JSON object for each case, and last one with the counts
    #[arg(long, conflicts_with = "list")]
    json: bool,
    /// Write a report to attach to a bug. Without this, a failure leaves one in the temporary folder
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Run the OpenCL clients on another installed driver, by part of its platform's name
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,
    /// Run one case here, with the environment as it is, as for a debugger
    #[arg(long, value_name = "CASE", exclusive = true)]
    in_process: Option<String>,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut rungs = hw_tests::rungs();
    if let Some(name) = &options.in_process {
        let case = rungs
            .iter()
            .flat_map(|rung| &rung.cases)
            .find(|case| case.name == *name);
        case.with_context(|| format!("no case is named {name}"))?
            .run_in_this_process()?;
        return Ok(ExitCode::SUCCESS);
    }
    for rung in &mut rungs {
        rung.cases.retain(|case| options.selects(&case.name));
    }
    rungs.retain(|rung| !rung.cases.is_empty());
    ensure!(!rungs.is_empty(), "no case matches; --list names them all");
    if options.list {
        for rung in &rungs {
            writeln!(io::stdout(), "{}: {}", rung.name, rung.proves)?;
            for case in &rung.cases {
                writeln!(io::stdout(), "  {}", case.name)?;
            }
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mut report = Report::default();
    if let Some(file) = &options.report {
        report.write_to(file.clone())?;
    }
    let runner = options.runner()?;
    let mut tally = Tally::new(options.style(), report);
    for rung in &rungs {
        climb(rung, &runner, options.jobs, &mut tally)?;
        if options.fail_fast && tally.has_failures() {
            break;
        }
    }
    let code = ExitCode::from(u8::from(tally.has_failures()));
    tally.finish(&runner.device)?;
    Ok(code)
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        let matches = |filters: &[String]| filters.iter().any(|filter| name.contains(filter));
        (self.filters.is_empty() || matches(&self.filters)) && !matches(&self.skip)
    }

    fn style(&self) -> Style {
        match (self.json, self.verbose) {
            (true, _) => Style::Json,
            (false, true) => Style::Verbose,
            (false, false) => Style::Plain,
        }
    }

    fn runner(&self) -> Result<Runner> {
        Ok(Runner {
            program: env::current_exe()?,
            library: self.platform.is_none().then(katydid_library).transpose()?,
            device: env::var("KATYDID_DEVICE").unwrap_or_else(|_| "auto".into()),
            platform: self.platform.clone(),
            limit: self.limit.map(Duration::from_secs),
        })
    }
}

fn climb(rung: &Rung, runner: &Runner, jobs: NonZeroUsize, tally: &mut Tally) -> Result<()> {
    tally.start(rung)?;
    let next = &AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in vec![sender; jobs.get()] {
            scope.spawn(move || {
                while let Some(case) = rung.cases.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let start = Instant::now();
                    let verdict = runner.run(case);
                    if sender.send((case, verdict, start.elapsed())).is_err() {
                        break;
                    }
                }
            });
        }
        (results.into_iter())
            .try_for_each(|(case, verdict, time)| tally.record(case, verdict, time))
    })
}
