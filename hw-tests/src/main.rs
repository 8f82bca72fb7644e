//! `katydid selftest`: climbs the ladder on the device that `KATYDID_DEVICE` names.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hw_tests::ladder::{Case, Rung, Runner, Verdict};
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
    /// Run the OpenCL clients on another installed driver, by part of its platform's name
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,
    /// Run one case here, with the environment as it is, as for a debugger
    #[arg(long, value_name = "CASE", exclusive = true)]
    in_process: Option<String>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: Vec<String>,
    skipped: usize,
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
            println!("{}: {}", rung.name, rung.proves);
            rung.cases
                .iter()
                .for_each(|case| println!("  {}", case.name));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let tally = climb(&rungs, &options)?;
    tally
        .failed
        .iter()
        .for_each(|name| println!("failed: {name}"));
    println!(
        "{} passed, {} failed, {} skipped",
        tally.passed,
        tally.failed.len(),
        tally.skipped
    );
    Ok(if tally.failed.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        let matches = |filters: &[String]| filters.iter().any(|filter| name.contains(filter));
        (self.filters.is_empty() || matches(&self.filters)) && !matches(&self.skip)
    }
}

fn climb(rungs: &[Rung], options: &Options) -> Result<Tally> {
    let runner = Runner {
        program: env::current_exe()?,
        library: options
            .platform
            .is_none()
            .then(katydid_library)
            .transpose()?,
        device: env::var("KATYDID_DEVICE").unwrap_or_else(|_| "auto".into()),
        platform: options.platform.clone(),
        limit: options.limit.map(Duration::from_secs),
    };
    let mut tally = Tally::default();
    for rung in rungs {
        println!("{}: {}", rung.name, rung.proves);
        let next = AtomicUsize::new(0);
        let (sender, results) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; options.jobs.get()] {
                let (next, runner) = (&next, &runner);
                scope.spawn(move || {
                    while let Some(case) = rung.cases.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let start = Instant::now();
                        let verdict = runner.run(case);
                        sender
                            .send((case, verdict, start.elapsed()))
                            .expect("the tally listens");
                    }
                });
            }
            for (case, verdict, time) in results {
                tally.record(case, verdict, time, options.verbose);
            }
        });
        if options.fail_fast && !tally.failed.is_empty() {
            break;
        }
    }
    Ok(tally)
}

impl Tally {
    fn record(&mut self, case: &Case, verdict: Verdict, time: Duration, verbose: bool) {
        let (word, detail) = match verdict {
            Verdict::Passed(output) => {
                self.passed += 1;
                ("ok", if verbose { output } else { String::new() })
            }
            Verdict::Failed(output) => {
                self.failed.push(case.name.clone());
                ("FAILED", output)
            }
            Verdict::Skipped(reason) => {
                self.skipped += 1;
                ("skipped", reason)
            }
        };
        println!("  {word:<8}{} ({:.1} s)", case.name, time.as_secs_f64());
        detail
            .lines()
            .for_each(|line| println!("            {line}"));
    }
}
