//! The `katydid` command.

mod compile;
mod doctor;
mod installation;
mod loader;
mod run;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// An open OpenCL driver for NVIDIA Hopper
#[derive(Parser)]
#[command(name = "katydid", version)]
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
    Doctor,
    /// Run the bring-up tests
    #[command(disable_help_flag = true)]
    Selftest(PassedOn),
    /// Run the benchmark, on Katydid and on other installed drivers
    #[command(disable_help_flag = true)]
    Bench(PassedOn),
}

#[derive(clap::Args)]
struct PassedOn {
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
        Command::Doctor => doctor::examine(),
        Command::Selftest(passed) => run::selftest(&passed.arguments),
        Command::Bench(passed) => run::bench(&passed.arguments),
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
