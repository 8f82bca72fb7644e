//! The drivers under comparison, each loaded alone in the processes that measure it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use opencl_client::process::{self, Finished};
use opencl_client::sys::{CL_DRIVER_VERSION, CL_PLATFORM_NAME};

use crate::gpu::only_device;
use crate::measurement::{self, Measurement, Missing, Samples, Size};

pub struct Driver {
    /// A library or an `.icd` file.
    location: PathBuf,
    pub identity: Identity,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub platform: String,
    pub device: String,
    pub version: String,
}

/// What a process that is given no rows prints.
pub fn introduce() -> Result<()> {
    let (platform, device) = only_device()?;
    println!(
        "{}\n{}\n{}",
        platform.text(CL_PLATFORM_NAME)?,
        device.name()?,
        device.text(CL_DRIVER_VERSION)?
    );
    Ok(())
}

impl Driver {
    pub fn choose(names: &[String]) -> Result<Vec<Self>> {
        if !names.is_empty() {
            return names.iter().map(|name| Self::named(name)).collect();
        }
        let peer = if process::simulated() {
            None
        } else {
            Self::named("nvidia").ok()
        };
        Ok([Self::named("katydid")?].into_iter().chain(peer).collect())
    }

    fn named(name: &str) -> Result<Self> {
        let location = match name {
            "katydid" => process::katydid_library()?,
            "nvidia" => "libnvidia-opencl.so.1".into(),
            path if path.contains('/') => std::path::absolute(path)?,
            _ => Path::new("/etc/OpenCL/vendors").join(format!("{name}.icd")),
        };
        let finished = start(&location, &[], Duration::from_secs(60), false)?;
        finished
            .succeeded()
            .with_context(|| format!("cannot use {}: {}", location.display(), finished.stderr))?;
        let [platform, device, version] = finished.stdout.lines().collect::<Vec<_>>()[..] else {
            bail!("{name} did not introduce itself: {}", finished.stdout);
        };
        Ok(Self {
            location,
            identity: Identity {
                platform: platform.into(),
                device: device.into(),
                version: version.into(),
            },
        })
    }

    /// Gives a result for every row. A process that dies fails the row that it was at, and
    /// another takes up the rest.
    pub fn measure(&self, measurement: &Measurement, size: Size) -> Result<Vec<(String, Samples)>> {
        let mut left: Vec<&str> = measurement.rows.iter().map(|row| &*row.name).collect();
        let mut results = Vec::new();
        while !left.is_empty() {
            let arguments = [size.pick(&["--small"][..], &["--full"]), &left].concat();
            let finished = start(
                &self.location,
                &arguments,
                measurement.limit * size.pick(5, 1),
                measurement.uses_cache,
            )?;
            for (row, samples) in finished.stdout.lines().filter_map(measurement::parse) {
                if let Some(place) = left.iter().position(|name| *name == row) {
                    left.remove(place);
                    results.push((row, samples));
                }
            }
            if !left.is_empty() {
                let end = finished
                    .succeeded()
                    .err()
                    .map_or("no result".into(), |error| error.to_string());
                results.push((
                    left.remove(0).into(),
                    Err(Missing::Failed(format!(
                        "{end}. {}",
                        finished.stderr.trim()
                    ))),
                ));
            }
        }
        Ok(results)
    }
}

fn start(
    location: &Path,
    arguments: &[&str],
    limit: Duration,
    uses_cache: bool,
) -> Result<Finished> {
    let mut command = Command::new(env::current_exe()?);
    // A driver whose cache we cannot turn off finds it empty.
    let cache = tempfile::tempdir()?;
    for variable in ["XDG_CACHE_HOME", "CUDA_CACHE_PATH", "KATYDID_CACHE"] {
        command.env(variable, cache.path());
    }
    command.env("CUDA_CACHE_DISABLE", if uses_cache { "0" } else { "1" });
    if !uses_cache {
        command.env("KATYDID_CACHE", "off");
    }
    command
        .arg("--in-process")
        .args(arguments)
        .env_remove("KATYDID_STALL_MS");
    process::load_only(&mut command, location);
    process::run(&mut command, limit)
}
