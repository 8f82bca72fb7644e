//! Chooses the devices, as `KATYDID_DEVICE` and `CUDA_VISIBLE_DEVICES` say.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Once};

use kmd_ioctl::Discovery;
use kmd_ioctl::discovery::KernelDriver::{Nouveau, Nvidia};
use kmd_ioctl::discovery::{Card, Machine, Survey, Visible};

/// A buffer's holders are the bits of a `u64`.
const MAX_GPUS: u32 = 64;

/// The first of these that is set lists the GPUs to use.
pub const VISIBILITY_VARIABLES: [&str; 2] = ["KATYDID_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

static FORKED: AtomicBool = AtomicBool::new(false);

/// True in a child forked after [`discover`] found a device. It has none of the engine's threads, and shares its
/// parent's channels, so it must not use either.
pub fn forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Whether every GPU that [`discover`] could find exchanges fences and memory with other drivers.
/// Loaders ask as they load us, so this opens nothing.
pub fn all_gpus_share() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let choice = std::env::var_os("KATYDID_DEVICE").unwrap_or_default();
        let may_be_nvidia = ["", "auto", "nvidia"].iter().any(|name| choice == *name);
        !(may_be_nvidia && std::path::Path::new("/dev/nvidiactl").exists())
    });
    *ANSWER
}

pub fn discover() -> Discovery {
    discover_on(&Machine::this())
}

pub fn discover_on(machine: &Machine) -> Discovery {
    let text = |name| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    let listed = VISIBILITY_VARIABLES
        .into_iter()
        .find_map(|name| Some((name, text(name)?)));
    let visible = listed
        .as_ref()
        .map(|(variable, list)| Visible { variable, list });
    let under = |drivers| Survey::of(machine, drivers).open(visible);
    let mut found = match &*text("KATYDID_DEVICE").unwrap_or_default() {
        "" | "auto" => under(&[Nouveau, Nvidia]),
        "nouveau" => insist_on("nouveau", under(&[Nouveau])),
        "nvidia" => insist_on("nvidia", under(&[Nvidia])),
        "sim" => simulate(1, visible),
        other => match other
            .strip_prefix("sim:")
            .and_then(|count| count.parse().ok())
        {
            Some(count @ 1..=MAX_GPUS) => simulate(count, visible),
            _ => Discovery {
                problems: vec![format!(
                    "KATYDID_DEVICE is {other:?}: set it to auto, nouveau, nvidia, sim, or sim:N for 1 to {MAX_GPUS} simulated GPUs"
                )],
                ..Discovery::default()
            },
        },
    };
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

fn simulate(count: u32, visible: Option<Visible>) -> Discovery {
    let (mut survey, mut problems) = (Survey::default(), Vec::new());
    for index in 0..count {
        match simulator::open(index) {
            Ok(device) => survey.cards.push(Card::opened(device)),
            Err(error) => problems.push(format!("cannot open simulated GPU {index}: {error}")),
        }
    }
    Discovery {
        problems,
        ..survey.open(visible)
    }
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
