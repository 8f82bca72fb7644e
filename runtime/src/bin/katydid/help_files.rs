//! Writes the manual pages and the shell completions from the command's own definition.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

pub fn write(mut command: clap::Command, folder: &Path) -> Result<ExitCode> {
    fs::create_dir_all(folder)?;
    clap_mangen::generate_to(command.clone(), folder)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut command, "katydid", folder)?;
    }
    Ok(ExitCode::SUCCESS)
}
