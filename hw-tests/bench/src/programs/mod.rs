//! Other people's programs, from their installed packages.
//!
//! Their rates are turned into times, so that less is better here too.

mod clblast;
mod clpeak;
mod hashcat;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::measurement::{Measurement, NotRun, Row, Size};

/// A rate of nine tenths of the other driver's.
const RATE_TARGET: f64 = 1.0 / 0.9;
const LIMIT: Duration = Duration::from_secs(120);

pub fn measurements() -> Vec<Measurement> {
    let measurement = |name, rows, run: fn(Size, &[String]) -> Result<()>| Measurement {
        name,
        rows,
        run,
        limit: 2 * LIMIT,
        alone: false,
        uses_cache: false,
    };
    vec![
        measurement("clblast", clblast::rows(), clblast::run),
        measurement("clpeak", clpeak::rows(), clpeak::run),
        measurement("hashcat", hashcat::rows(), hashcat::run),
    ]
}

fn row(name: &str, unit: &'static str, target: f64) -> Row {
    Row {
        name: format!("programs/{name}"),
        unit,
        target: Some(target),
    }
}

/// What a program printed.
struct Transcript {
    text: String,
    /// How long the text was at each moment when more came.
    arrivals: Vec<(usize, Instant)>,
}

impl Transcript {
    /// Runs `program` to a successful end. It inherits this process's choice of driver.
    fn of(program: &str, arguments: &[&str]) -> Result<Self> {
        Self::watching(program, arguments, |_| ())
    }

    /// The same, and shows `watch` the text each time it grows.
    fn watching(program: &str, arguments: &[&str], mut watch: impl FnMut(&str)) -> Result<Self> {
        let Ok(path) = which::which(program) else {
            bail!(NotRun(format!("{program} is not installed")));
        };
        // `timeout` ends the program even if this process is killed first.
        let mut child = Command::new("timeout")
            .args([
                "--foreground",
                "--signal=KILL",
                &LIMIT.as_secs().to_string(),
            ])
            .arg(path)
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()?;
        let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (mut text, mut arrivals) = (String::new(), Vec::new());
        while let more @ [_, ..] = output.fill_buf()? {
            text += &String::from_utf8_lossy(more);
            arrivals.push((text.len(), Instant::now()));
            watch(&text);
            let length = more.len();
            output.consume(length);
        }
        let status = child.wait()?;
        if !status.success() {
            bail!("{program} ended with {status}: {}", text.trim());
        }
        Ok(Self { text, arrivals })
    }

    /// When `words` were first printed.
    fn time_of(&self, words: &str) -> Result<Instant> {
        let place = (self.text.find(words)).with_context(|| format!("nothing says {words:?}"))?;
        let arrival = self
            .arrivals
            .partition_point(|&(length, _)| length <= place);
        Ok(self.arrivals[arrival].1)
    }
}
