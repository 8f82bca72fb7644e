//! Chooses the devices, as `KATYDID_DEVICE` says.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use kmd_ioctl::{Discovery, nouveau, nvidia};

/// A buffer's holders are the bits of a `u64`.
const MAX_GPUS: u32 = 64;

static FORKED: AtomicBool = AtomicBool::new(false);

/// True in a child forked after [`discover`] found a device. It has none of the engine's threads, and shares its
/// parent's channels, so it must not use either.
pub fn forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

pub fn discover() -> Discovery {
    let choice = std::env::var_os("KATYDID_DEVICE").unwrap_or_default();
    let mut found = match &*choice.to_string_lossy() {
        "" | "auto" => {
            let (mut found, more) = (nouveau::discover(), nvidia::discover());
            found.devices.extend(more.devices);
            found.problems.extend(more.problems);
            found
        }
        "nouveau" => insist_on("nouveau", nouveau::discover()),
        "nvidia" => insist_on("nvidia", nvidia::discover()),
        "sim" => simulate(1),
        other => match other
            .strip_prefix("sim:")
            .and_then(|count| count.parse().ok())
        {
            Some(count @ 1..=MAX_GPUS) => simulate(count),
            _ => Discovery {
                devices: Vec::new(),
                problems: vec![format!(
                    "KATYDID_DEVICE is {other:?}: set it to auto, nouveau, nvidia, sim, or sim:N for 1 to {MAX_GPUS} simulated GPUs"
                )],
            },
        },
    };
    found.devices.sort_by_key(|device| device.info().pci);
    found.devices.truncate(MAX_GPUS as usize);
    // With no device, a child may go on asking us on its way to another driver.
    if !found.devices.is_empty() {
        watch_forks();
    }
    found
}

/// Finding nothing is normal, and silent, unless the user named the kernel driver.
fn insist_on(driver: &str, mut found: Discovery) -> Discovery {
    if found.devices.is_empty() && found.problems.is_empty() {
        found.problems.push(format!(
            "KATYDID_DEVICE is {driver}, but that kernel driver offers no Hopper: load it and expose its device nodes, or set the variable to auto or sim"
        ));
    }
    found
}

fn watch_forks() {
    static WATCH_FORKS: Once = Once::new();
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

fn simulate(count: u32) -> Discovery {
    let mut found = Discovery::default();
    for index in 0..count {
        match simulator::open(index) {
            Ok(device) => found.devices.push(device),
            Err(error) => found
                .problems
                .push(format!("cannot open simulated GPU {index}: {error}")),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_driver_with_no_device_says_what_to_do() {
        let problems = insist_on("nouveau", Discovery::default()).problems;
        assert!(problems[0].contains("nouveau") && problems[0].contains("set the variable"));
    }
}
