//! Finds the rest of Katydid from where this command is.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// As cargo makes it, and as it is installed.
pub const LIBRARY_NAMES: [&str; 2] = ["libkatydid.so", env!("KATYDID_SONAME")];

/// `make install` leaves a link here to the library, whatever LIBDIR was.
const PRIVATE_FOLDER: &str = "../libexec/katydid";

pub struct Installation {
    commands: PathBuf,
    pub library: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let mut commands = env::current_exe().context("cannot tell where this command is")?;
        commands.pop();
        let multiarch = format!("../lib/{}-linux-gnu", env::consts::ARCH);
        let library = [".", PRIVATE_FOLDER, "../lib", "../lib/katydid", &multiarch]
            .iter()
            .flat_map(|folder| LIBRARY_NAMES.map(|name| commands.join(folder).join(name)))
            .find_map(|file| file.canonicalize().ok())
            .with_context(|| {
                format!(
                    "{} is neither in {} nor in ../lib",
                    LIBRARY_NAMES[0],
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
        let places = [".", PRIVATE_FOLDER].map(|folder| self.commands.join(folder).join(name));
        let program = places.into_iter().find(|file| file.is_file());
        program.with_context(|| {
            let folder = self.commands.display();
            format!("{name} is not in {folder}; `cargo build --release` makes it")
        })
    }
}
