//! Tells a program's ICD loader which drivers to load.
//!
//! ocl-icd reads `OCL_ICD_VENDORS`, as a folder, an `.icd` file or a library. The loaders of
//! Khronos and NVIDIA read `OCL_ICD_FILENAMES` first, then `OCL_ICD_VENDORS` if it is a folder;
//! NVIDIA's only if the folder's name ends in a slash.

use std::env;
use std::ffi::{CStr, CString, OsStr};
use std::fs;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::installation::{Installation, LIBRARY_NAMES};
use crate::variable;

pub const LOADER: &str = "libOpenCL.so.1";
pub const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// The file that the dynamic linker takes `name` to mean, which is the loader or a Katydid.
pub fn locate(name: &Path) -> Result<PathBuf> {
    let name = CString::new(name.as_os_str().as_bytes())?;
    let mut place = MaybeUninit::uninit();
    // SAFETY: the initialisers of both do nothing to this process. The strings are the dynamic
    // linker's, and only this thread calls it. dladdr fills `place` when it succeeds.
    let file = unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
        let error = || CStr::from_ptr(libc::dlerror()).to_string_lossy();
        ensure!(!library.is_null(), "{}", error());
        let function = libc::dlsym(library, c"clGetExtensionFunctionAddress".as_ptr());
        let is_found = libc::dladdr(function, place.as_mut_ptr()) != 0;
        ensure!(is_found, "{name:?} is no OpenCL library");
        CStr::from_ptr(place.assume_init().dli_fname)
    };
    Ok(fs::canonicalize(OsStr::from_bytes(file.to_bytes()))?)
}

/// Makes Katydid the only platform.
pub fn select_katydid(command: &mut Command, installation: &Installation) -> Result<()> {
    command.env("OCL_ICD_VENDORS", &installation.library);
    command.env("OCL_ICD_FILENAMES", &installation.library);
    command.env_remove("OCL_ICD_DEFAULT_PLATFORM");
    lend_loader(command, installation)
}

/// A bundle brings a loader, for a machine that has none.
pub fn lend_loader(command: &mut Command, installation: &Installation) -> Result<()> {
    if installation.home().join(LOADER).exists() && locate(LOADER.as_ref()).is_err() {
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
    LIBRARY_NAMES.iter().any(|name| driver.ends_with(name))
}

pub fn icd_files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()));
    files.retain(|file| is_icd_file(file));
    files.sort();
    files
}

fn is_icd_file(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "icd")
}

/// The libraries that some loader would load in this environment.
fn visible_drivers() -> Vec<PathBuf> {
    let mut drivers = Vec::from_iter(
        variable("OCL_ICD_FILENAMES")
            .iter()
            .flat_map(env::split_paths),
    );
    let vendors = PathBuf::from(variable("OCL_ICD_VENDORS").unwrap_or(SYSTEM_VENDORS.into()));
    let files = if vendors.is_dir() {
        icd_files_in(&vendors)
    } else if is_icd_file(&vendors) {
        vec![Path::new(SYSTEM_VENDORS).join(&vendors), vendors]
    } else {
        drivers.extend(variable("OCL_ICD_VENDORS").map(PathBuf::from));
        Vec::new()
    };
    let texts = files.into_iter().flat_map(fs::read_to_string);
    drivers.extend(texts.map(|text| text.trim().into()));
    drivers
}
