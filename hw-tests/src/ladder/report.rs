//! The one file to attach to a bug: the machine, the settings, and all that every case printed.

use std::env;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use opencl_client::process::{self, simulated};

const DOCTOR_LIMIT: Duration = Duration::from_secs(60);
const SETTING_PREFIXES: [&str; 3] = ["KATYDID_", "OCL_ICD_", "CUDA_VISIBLE_DEVICES"];

/// Starts in memory, and becomes a file only if it is wanted.
#[derive(Default)]
pub struct Report {
    unwritten: String,
    file: Option<(PathBuf, File)>,
}

impl Report {
    pub fn write_to(&mut self, path: PathBuf) -> Result<()> {
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        self.file = Some((path, file));
        self.unwritten.insert_str(0, &heading());
        self.append("")
    }

    /// Writes to the temporary folder, unless there is a file already.
    pub fn keep(&mut self) -> Result<()> {
        if self.file.is_some() {
            return Ok(());
        }
        let mut name = tempfile::Builder::new();
        let file = name.prefix("katydid-report-").suffix(".txt").tempfile()?;
        self.write_to(file.into_temp_path().keep()?)
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| &**path)
    }

    pub fn append(&mut self, text: &str) -> Result<()> {
        self.unwritten += text;
        if let Some((path, file)) = &mut self.file {
            file.write_all(std::mem::take(&mut self.unwritten).as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
            // The next case may take the machine down. A pipe cannot be synchronised.
            _ = file.sync_data();
        }
        Ok(())
    }
}

fn heading() -> String {
    let arguments = Vec::from_iter(env::args().skip(1)).join(" ");
    let version = env!("CARGO_PKG_VERSION");
    let mut text = format!("Katydid {version}: katydid selftest {arguments}\n");
    if simulated() {
        text += "The cases ran on the simulator, not on a GPU.\n";
    }
    text += "\n# Settings\n";
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        if SETTING_PREFIXES.iter().any(|start| name.starts_with(start)) {
            text += &format!("{name}={}\n", value.display());
        }
    }
    let machine = doctor().unwrap_or_else(|error| format!("{error:#}\n"));
    format!("{text}\n# katydid doctor\n{machine}\n# Cases\n")
}

/// On the machine as it is, without what `katydid selftest` chose for the cases.
fn doctor() -> Result<String> {
    let beside = env::current_exe()?.with_file_name("katydid");
    let mut command = Command::new(env::var_os("KATYDID_COMMAND").unwrap_or(beside.into()));
    command.arg("doctor").env_remove("OCL_ICD_VENDORS");
    if simulated() {
        command.env_remove("KATYDID_DEVICE");
    }
    let finished = process::run(&mut command, DOCTOR_LIMIT)?;
    finished.status.context("it did not finish")?;
    Ok(finished.stdout + &finished.stderr)
}
