//! Counts the verdicts of a climb, and tells them on standard output and in the report.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Case, Report, Rung, Verdict};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    /// With what passing cases print.
    Verbose,
    /// An object a line.
    Json,
}

pub struct Tally {
    style: Style,
    report: Report,
    passed: usize,
    skipped: usize,
    failed: Vec<String>,
}

impl Tally {
    pub fn new(style: Style, report: Report) -> Self {
        Self {
            style,
            report,
            passed: 0,
            skipped: 0,
            failed: Vec::new(),
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    pub fn start(&mut self, rung: &Rung) -> Result<()> {
        let line = format!("{}: {}\n", rung.name, rung.proves);
        if self.style != Style::Json {
            write!(io::stdout(), "{line}")?;
        }
        self.report.append(&line)
    }

    pub fn record(&mut self, case: &Case, verdict: Verdict, time: Duration) -> Result<()> {
        let (word, result, output) = match &verdict {
            Verdict::Passed(output) => {
                self.passed += 1;
                ("ok", "passed", output)
            }
            Verdict::Failed(output) => {
                self.failed.push(case.name.clone());
                ("FAILED", "failed", output)
            }
            Verdict::Skipped(reason) => {
                self.skipped += 1;
                ("skipped", "skipped", reason)
            }
        };
        let (name, seconds) = (&case.name, time.as_millis() as f64 / 1e3);
        let line = format!("  {word:<8}{name} ({seconds:.1} s)\n");
        let details = String::from_iter(output.lines().map(|line| format!("{:12}{line}\n", "")));
        let in_full = format!("{line}{details}");
        let is_brief = self.style == Style::Plain && matches!(verdict, Verdict::Passed(_));
        self.show(
            if is_brief { &line } else { &in_full },
            json!({ "case": name, "result": result, "seconds": seconds, "output": output }),
        )?;
        self.report.append(&in_full)
    }

    /// `device` is the cases' `KATYDID_DEVICE`.
    pub fn finish(mut self, device: &str) -> Result<()> {
        let (passed, failed, skipped) = (self.passed, self.failed.len(), self.skipped);
        let names = String::from_iter(self.failed.iter().map(|name| format!("failed: {name}\n")));
        let counts = format!("{passed} passed, {failed} failed, {skipped} skipped\n");
        self.report.append(&format!("{names}{counts}"))?;
        if self.has_failures() {
            self.report.keep()?;
        }
        let report = self.report.file().map(|file| file.display().to_string());
        let place = report.as_ref().map(|file| format!("report: {file}\n"));
        self.show(
            &format!("{names}{}{counts}", place.unwrap_or_default()),
            json!({
                "passed": passed, "failed": failed, "skipped": skipped,
                "first_failure": self.failed.first(), "device": device, "report": report,
            }),
        )
    }

    fn show(&self, text: &str, object: Value) -> Result<()> {
        Ok(match self.style {
            Style::Json => writeln!(io::stdout(), "{object}"),
            Style::Plain | Style::Verbose => write!(io::stdout(), "{text}"),
        }?)
    }
}
