//! The `katydid` command.

mod compile;
mod doctor;
mod help_files;
mod installation;
mod loader;
mod run;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

const ENVIRONMENT: &str = "\
Environment:
  KATYDID_DEVICE        auto (default), nouveau, nvidia, sim, or sim:N for N simulated GPUs
  CUDA_VISIBLE_DEVICES  The GPUs to use: indices in PCI order, or UUIDs
  KATYDID_LOG           off, warn (default), info or debug

The rest are in settings.md of the manual, which is installed in share/doc/katydid.";

/// An open OpenCL driver for NVIDIA Hopper
#[derive(Parser)]
#[command(name = "katydid", version, after_long_help = ENVIRONMENT)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an OpenCL program on Katydid: on a Hopper, or else on the simulator
    Run(run::Arguments),
    /// Compile OpenCL C or SPIR-V, and print the assembly
    Compile(compile::Arguments),
    /// Check the GPU, the OpenCL loader and the compiler
    ///
    /// Each PROBLEM line says what to do, and makes the exit status 1.
    Doctor(doctor::Arguments),
    /// Run the bring-up tests
    ///
    /// Each case has a process and a time limit. Words choose the cases whose names contain them,
    /// --json prints results for a program, and --report FILE writes all that a bug report needs.
    /// "katydid selftest --help" lists every option.
    #[command(disable_help_flag = true)]
    Selftest(PassedOn),
    /// Run the benchmark, on Katydid and on other installed drivers
    ///
    /// "katydid bench --help" lists the options.
    #[command(disable_help_flag = true)]
    Bench(PassedOn),
    /// Write the manual pages and shell completions, for packaging
    #[command(hide = true)]
    HelpFiles { folder: PathBuf },
}

#[derive(clap::Args)]
struct PassedOn {
    /// As --help describes them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

fn main() -> ExitCode {
    let filter = env_logger::Env::new().filter_or("KATYDID_LOG", "warn");
    env_logger::init_from_env(filter);
    execute(Arguments::parse().command).unwrap_or_else(|error| {
        eprintln!("katydid: {error:#}");
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => run::program(arguments),
        Command::Compile(arguments) => compile::file(arguments),
        Command::Doctor(arguments) => doctor::examine(arguments),
        Command::Selftest(passed) => run::selftest(&passed.arguments),
        Command::Bench(passed) => run::bench(&passed.arguments),
        Command::HelpFiles { folder } => help_files::write(Arguments::command(), &folder),
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
