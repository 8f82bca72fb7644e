//! `katydid run`, `selftest` and `bench`: each starts a program with Katydid as its driver.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::installation::Installation;
use crate::{loader, variable};

const DEVICE: &str = "KATYDID_DEVICE";
const STALL_MS: &str = "KATYDID_STALL_MS";

#[derive(clap::Args)]
pub struct Arguments {
    /// Use the simulator even if there is a Hopper
    #[arg(long)]
    sim: bool,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

pub fn program(arguments: Arguments) -> Result<ExitCode> {
    let mut command = Command::new(&arguments.program[0]);
    command.args(&arguments.program[1..]);
    loader::select_katydid(&mut command, &Installation::find()?)?;
    if let Some(file) = arguments.trace {
        File::create(&file).with_context(|| format!("cannot write {}", file.display()))?;
        command.env("KATYDID_TRACE", path::absolute(file)?);
    }
    command.env(STALL_MS, variable(STALL_MS).unwrap_or("5000".into()));
    choose_device(&mut command, arguments.sim);
    Ok(replace_self(command))
}

pub fn selftest(arguments: &[OsString]) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let mut command = companion(&installation, "katydid-selftest", arguments)?;
    loader::select_katydid(&mut command, &installation)?;
    Ok(replace_self(command))
}

pub fn bench(arguments: &[OsString]) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let mut command = companion(&installation, "katydid-bench", arguments)?;
    let _vendors = loader::put_katydid_first(&mut command, &installation)?;
    let status = command.status().context("cannot run katydid-bench")?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| (code as u8).into()))
}

fn companion(installation: &Installation, name: &str, arguments: &[OsString]) -> Result<Command> {
    let mut command = Command::new(installation.companion(name)?);
    command.args(arguments);
    command.env("KATYDID_LIBRARY", &installation.library);
    choose_device(&mut command, false);
    Ok(command)
}

/// A choice in the environment stands, unless the simulator is asked for.
fn choose_device(command: &mut Command, wants_simulator: bool) {
    let chosen = variable(DEVICE).filter(|device| device != "auto");
    if (chosen.as_ref()).is_some_and(|device| device.as_encoded_bytes().starts_with(b"sim")) {
        eprintln!("katydid: using the simulator");
    } else if wants_simulator {
        eprintln!("katydid: using the simulator");
        command.env(DEVICE, "sim");
    } else if chosen.is_none() {
        let found = katydid_engine::discover();
        if found.devices.is_empty() {
            for problem in found.problems {
                eprintln!("katydid: {problem}");
            }
            eprintln!("katydid: no usable Hopper GPU; using the simulator");
            command.env(DEVICE, "sim");
        }
    }
}

/// Returns only if the program cannot be started, with the status that a shell would give.
fn replace_self(mut command: Command) -> ExitCode {
    let error = command.exec();
    eprintln!(
        "katydid: cannot run {}: {error}",
        command.get_program().display()
    );
    ExitCode::from(if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    })
}
