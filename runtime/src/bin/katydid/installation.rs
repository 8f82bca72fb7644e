//! Finds the rest of Katydid from where this command is.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub const LIBRARY: &str = "libkatydid.so";

pub struct Installation {
    commands: PathBuf,
    pub library: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let mut commands = env::current_exe().context("cannot tell where this command is")?;
        commands.pop();
        let multiarch = format!("../lib/{}-linux-gnu", env::consts::ARCH);
        let library = [".", "../lib", "../lib/katydid", &multiarch]
            .iter()
            .find_map(|folder| commands.join(folder).join(LIBRARY).canonicalize().ok())
            .with_context(|| {
                format!(
                    "{LIBRARY} is neither in {} nor in ../lib",
                    commands.display()
                )
            })?;
        Ok(Self { commands, library })
    }

    /// The library's folder.
    pub fn home(&self) -> &Path {
        self.library.parent().unwrap_or(&self.commands)
    }

    pub fn companion(&self, name: &str) -> Result<PathBuf> {
        let program = self.commands.join(name);
        ensure!(
            program.is_file(),
            "{} is missing; `cargo build --release` makes it",
            program.display()
        );
        Ok(program)
    }
}
