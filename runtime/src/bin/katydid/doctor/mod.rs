//! `katydid doctor`: what a program needs in order to run, and what to do about each lack.

mod hardware;
mod software;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kmd_ioctl::discovery::Machine;

use crate::installation::Installation;

#[derive(clap::Args)]
pub struct Arguments {
    /// Look for sys, proc, dev, lib/firmware and etc/OpenCL in this folder
    #[arg(long, value_name = "FOLDER", default_value = "/")]
    root: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Grade {
    Fine,
    /// Worth knowing, but programs can run.
    Note,
    Problem,
}

#[derive(Default)]
struct Findings(Vec<(Grade, &'static str, String)>);

impl Findings {
    fn add(&mut self, grade: Grade, subject: &'static str, text: impl Display) {
        self.0.push((grade, subject, text.to_string()));
    }

    /// `outcome` is what was found, or what to do.
    fn require(&mut self, subject: &'static str, outcome: Result<impl Display, String>) {
        match outcome {
            Ok(found) => self.add(Grade::Fine, subject, found),
            Err(advice) => self.add(Grade::Problem, subject, advice),
        }
    }
}

pub fn examine(arguments: Arguments) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let machine = Machine::under(arguments.root);
    let mut findings = Findings::default();
    findings.add(Grade::Fine, "driver", installation.library.display());
    hardware::examine(&machine, &mut findings);
    software::examine(&machine, &installation, &mut findings);

    for (grade, subject, text) in &findings.0 {
        let grade = match grade {
            Grade::Fine => "ok",
            Grade::Note => "note",
            Grade::Problem => "PROBLEM",
        };
        // A reader that has gone away, as `head` does, changes nothing that was found.
        _ = writeln!(io::stdout(), "{grade:9}{subject:6} {text}");
    }
    let is_ill = findings.0.iter().any(|found| found.0 == Grade::Problem);
    Ok(ExitCode::from(u8::from(is_ill)))
}
