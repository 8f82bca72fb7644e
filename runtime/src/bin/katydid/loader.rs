//! Tells a program's ICD loader which drivers to load.
//!
//! ocl-icd reads `OCL_ICD_VENDORS`, as a folder, an `.icd` file or a library. The loaders of
//! Khronos and NVIDIA read `OCL_ICD_FILENAMES` first, then `OCL_ICD_VENDORS` if it is a folder;
//! NVIDIA's only if the folder's name ends in a slash.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::installation::{Installation, LIBRARY};
use crate::variable;

pub const LOADER: &str = "libOpenCL.so.1";
pub const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

pub fn is_installed() -> bool {
    // SAFETY: a loader's initialisers do nothing to this process; it loads drivers on first use.
    !unsafe { libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null()
}

/// Makes Katydid the only platform.
pub fn select_katydid(command: &mut Command, installation: &Installation) -> Result<()> {
    command.env("OCL_ICD_VENDORS", &installation.library);
    command.env("OCL_ICD_FILENAMES", &installation.library);
    command.env_remove("OCL_ICD_DEFAULT_PLATFORM");
    // A bundle brings a loader, for a machine that has none.
    if installation.home().join(LOADER).exists() && !is_installed() {
        let mut folders = Vec::from_iter(
            variable("LD_LIBRARY_PATH")
                .iter()
                .flat_map(env::split_paths),
        );
        folders.push(installation.home().into());
        command.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
    }
    Ok(())
}

/// Makes Katydid the first platform, and keeps the others for as long as the returned folder.
pub fn put_katydid_first(command: &mut Command, installation: &Installation) -> Result<TempDir> {
    let mut drivers = vec![installation.library.clone()];
    for driver in visible_drivers() {
        if !is_katydid(&driver) && !drivers.contains(&driver) {
            drivers.push(driver);
        }
    }
    let vendors = tempfile::tempdir()?;
    for (index, driver) in drivers.iter().enumerate() {
        let file = vendors.path().join(format!("{index:03}.icd"));
        fs::write(file, format!("{}\n", driver.display()))?;
    }
    select_katydid(command, installation)?;
    command.env("OCL_ICD_VENDORS", vendors.path());
    command.env("OCL_ICD_FILENAMES", env::join_paths(drivers)?);
    Ok(vendors)
}

pub fn is_katydid(driver: &Path) -> bool {
    driver.ends_with(LIBRARY)
}

/// The libraries that some loader would load in this environment.
pub fn visible_drivers() -> Vec<PathBuf> {
    let mut drivers = Vec::from_iter(
        variable("OCL_ICD_FILENAMES")
            .iter()
            .flat_map(env::split_paths),
    );
    let vendors = PathBuf::from(variable("OCL_ICD_VENDORS").unwrap_or(SYSTEM_VENDORS.into()));
    let is_icd_file = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "icd");
    let files = match vendors.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) if is_icd_file(&vendors) => vec![Path::new(SYSTEM_VENDORS).join(&vendors), vendors],
        Err(_) => {
            drivers.extend(variable("OCL_ICD_VENDORS").map(PathBuf::from));
            Vec::new()
        }
    };
    let texts = files
        .into_iter()
        .filter(is_icd_file)
        .flat_map(fs::read_to_string);
    drivers.extend(texts.map(|text| text.trim().into()));
    drivers
}
