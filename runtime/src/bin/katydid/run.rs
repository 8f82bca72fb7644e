//! `katydid run`, `selftest` and `bench`: each starts a program with Katydid as its driver.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use katydid_engine::VISIBILITY_VARIABLES;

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
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    program: Vec<OsString>,
}

/// When the simulator stands in for a GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Simulator {
    Always,
    WithoutUsableHopper,
    /// Tests that passed on the simulator would hide how a Hopper fails.
    WithoutAnyHopper,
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
    let simulator = match arguments.sim {
        true => Simulator::Always,
        false => Simulator::WithoutUsableHopper,
    };
    choose_device(&mut command, simulator);
    Ok(replace_self(command))
}

pub fn selftest(arguments: &[OsString]) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let mut command = companion(&installation, "katydid-selftest", arguments)?;
    choose_device(&mut command, Simulator::WithoutAnyHopper);
    command.env("KATYDID_COMMAND", std::env::current_exe()?);
    let names_platform = |word: &OsString| word.as_encoded_bytes().starts_with(b"--platform");
    match arguments.iter().any(names_platform) {
        true => loader::lend_loader(&mut command, &installation)?,
        false => loader::select_katydid(&mut command, &installation)?,
    }
    Ok(replace_self(command))
}

pub fn bench(arguments: &[OsString]) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let mut command = companion(&installation, "katydid-bench", arguments)?;
    choose_device(&mut command, Simulator::WithoutUsableHopper);
    let _vendors = loader::put_katydid_first(&mut command, &installation)?;
    let status = command.status().context("cannot run katydid-bench")?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| (code as u8).into()))
}

fn companion(installation: &Installation, name: &str, arguments: &[OsString]) -> Result<Command> {
    let mut command = Command::new(installation.companion(name)?);
    command.args(arguments);
    command.env("KATYDID_LIBRARY", &installation.library);
    Ok(command)
}

/// A choice in the environment stands, unless the simulator is asked for.
fn choose_device(command: &mut Command, simulator: Simulator) {
    let chosen = variable(DEVICE).filter(|device| device != "auto");
    if (chosen.as_ref()).is_some_and(|device| device.as_encoded_bytes().starts_with(b"sim")) {
        eprintln!("katydid: using the simulator");
    } else if simulator == Simulator::Always {
        eprintln!("katydid: using the simulator");
        simulate(command);
    } else if chosen.is_none() {
        let found = katydid_engine::discover();
        let is_wanted = simulator == Simulator::WithoutUsableHopper || found.problems.is_empty();
        if found.devices.is_empty() && is_wanted {
            for reason in found.problems.iter().chain(&found.left_alone) {
                eprintln!("katydid: {reason}");
            }
            eprintln!("katydid: no usable Hopper GPU; using the simulator");
            simulate(command);
        }
    }
}

fn simulate(command: &mut Command) {
    command.env(DEVICE, "sim");
    // A list of the machine's real GPUs must not hide the one that stands in for them.
    for name in VISIBILITY_VARIABLES {
        command.env_remove(name);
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
