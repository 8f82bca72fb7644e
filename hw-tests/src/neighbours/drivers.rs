//! Other drivers in the same process, and another loader.

use std::path::PathBuf;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use opencl_client::process::{KATYDID, katydid_library};
use opencl_client::{Device, Platform};

use super::counter::Counter;
use crate::case;
use crate::ladder::{Case, Outcome, skip};

const FOLDER_VARIABLE: &str = "KATYDID_NEIGHBOURS";
const ROUNDS: usize = 20;

pub fn cases() -> Vec<Case> {
    // Each case has a working folder of its own, so the path must be made absolute here.
    let folder = folder().unwrap_or_default();
    let with_folder = |case: Case| case.with_env(FOLDER_VARIABLE, folder.to_string_lossy());
    vec![
        with_folder(case!(beside_pocl_and_rusticl)),
        with_folder(case!(beside_pocl_and_rusticl_under_the_khronos_loader))
            .with_env("LD_LIBRARY_PATH", folder.join("khronos").to_string_lossy()),
        case!(beside_nvidias_driver),
    ]
}

/// What `scripts/install-neighbours` has made.
fn folder() -> Option<PathBuf> {
    std::path::absolute(env::var_os(FOLDER_VARIABLE)?).ok()
}

fn needed_folder() -> PathBuf {
    folder().unwrap_or_else(|| skip("KATYDID_NEIGHBOURS is not set, as `make test` sets it"))
}

fn beside_pocl_and_rusticl() -> Outcome {
    let rusticl = needed_folder().join("libRusticlOpenCL.so.1");
    offer(["libpocl.so.2".into(), katydid_library()?, rusticl])?;
    work_together(&[KATYDID, "Portable", "rusticl"])
}

fn beside_pocl_and_rusticl_under_the_khronos_loader() -> Outcome {
    let loader = fs::canonicalize(needed_folder().join("khronos/libOpenCL.so.1"))?;
    let maps = fs::read_to_string("/proc/self/maps")?;
    ensure!(
        maps.contains(&*loader.to_string_lossy()),
        "another loader is in use"
    );
    beside_pocl_and_rusticl()
}

fn beside_nvidias_driver() -> Outcome {
    offer(["libnvidia-opencl.so.1".into(), katydid_library()?])?;
    if first_device("NVIDIA").is_err() {
        skip("NVIDIA's OpenCL driver has no device here");
    }
    work_together(&[KATYDID, "NVIDIA"])
}

/// Registers the drivers as a distribution does, but in the case's working folder.
fn offer(drivers: impl IntoIterator<Item = PathBuf>) -> Outcome {
    for (index, driver) in drivers.into_iter().enumerate() {
        fs::write(format!("{index}.icd"), format!("{}\n", driver.display()))?;
    }
    let here = env::current_dir()?;
    // SAFETY: no driver is loaded yet, so this is the only thread.
    unsafe {
        env::set_var("OCL_ICD_VENDORS", here.join(""));
        env::remove_var("OCL_ICD_FILENAMES");
        env::set_var("RUSTICL_ENABLE", "llvmpipe");
        env::set_var("XDG_CACHE_HOME", &here);
        env::set_var("CUDA_CACHE_PATH", &here);
    }
    Ok(())
}

fn first_device(platform: &str) -> Result<Device> {
    let devices = Platform::named(platform)?.devices()?;
    (devices.first().copied()).with_context(|| format!("{platform} has no device"))
}

/// First the others work while the first platform holds a command, and then all work at once.
fn work_together(platforms: &[&str]) -> Outcome {
    let mut counters = Vec::new();
    for (&name, seed) in platforms.iter().zip(1..) {
        let device = first_device(name)?;
        println!("{name}: {}", device.name()?);
        counters.push((name, Counter::new(device, seed)?));
    }
    let gate = counters[0].1.hold_step()?;
    for (name, counter) in &mut counters[1..] {
        counter.step(&[])?;
        counter.check(name)?;
    }
    gate.complete()?;
    let workers = counters.into_iter().map(|(name, mut counter)| {
        let name = name.to_owned();
        thread::spawn(move || {
            (0..ROUNDS).try_for_each(|_| counter.step(&[]).and_then(|()| counter.check(&name)))
        })
    });
    (Vec::from_iter(workers).into_iter()).try_for_each(|worker| worker.join().expect("no panic"))
}
