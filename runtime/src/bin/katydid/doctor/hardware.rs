//! The cards, their kernel drivers, firmware and nodes, and the devices that come of them.
//!
//! Only the last decides whether there is a problem: a container lacks the firmware and much of
//! sysfs, and its GPU works all the same.

use std::fs;
use std::os::unix::fs::MetadataExt;

use kmd_ioctl::discovery::{Access, Machine, Slot};
use kmd_ioctl::{nouveau, nvidia};

use super::Grade::{Fine, Note, Problem};
use super::{Findings, Grade};

pub fn examine(machine: &Machine, findings: &mut Findings) {
    if let Some(release) = machine.kernel_release() {
        findings.add(Fine, "kernel", format!("Linux {release}"));
    }
    let module = nvidia::loaded_version(machine);
    if let Some(version) = &module {
        let is_known = nvidia::Series::of(version).is_some();
        let text = format!("NVIDIA's module {version}");
        findings.add(fine_if(is_known), "kernel", text);
    }
    let mut hoppers = machine.nvidia_gpus();
    hoppers.retain(Slot::is_hopper);
    cards(&hoppers, findings);
    firmware(machine, &hoppers, module.as_deref(), findings);
    nodes(machine, findings);
    devices(machine, findings);
}

fn fine_if(is_fine: bool) -> Grade {
    if is_fine { Fine } else { Note }
}

fn cards(hoppers: &[Slot], findings: &mut Findings) {
    for Slot { pci, model, driver } in hoppers {
        let driver = driver.as_deref().unwrap_or("no driver");
        let text = format!("{pci} is a Hopper (10de:{model:04x}), bound to {driver}");
        findings.add(
            fine_if(matches!(driver, "nouveau" | "nvidia")),
            "card",
            text,
        );
    }
}

fn firmware(machine: &Machine, hoppers: &[Slot], module: Option<&str>, findings: &mut Findings) {
    let mut names = Vec::from_iter(module.filter(|_| !hoppers.is_empty()).map(nvidia::firmware));
    if (hoppers.iter()).any(|slot| matches!(slot.driver.as_deref(), None | Some("nouveau"))) {
        names.extend(nouveau::FIRMWARE.map(String::from));
    }
    for name in names {
        let is_there = machine.has_firmware(&name);
        let state = if is_there { "is" } else { "is not" };
        let text = format!("firmware {name} {state} in /lib/firmware");
        findings.add(fine_if(is_there), "GSP", text);
    }
}

fn nodes(machine: &Machine, findings: &mut Findings) {
    for (folder, prefix) in [("dev", "nvidia"), ("dev/dri", "renderD")] {
        for name in machine.names_in(folder) {
            let is_gpu = |rest: &str| rest == "ctl" || rest.parse::<u32>().is_ok();
            let node = machine.path(folder).join(&name);
            let is_wanted = name.strip_prefix(prefix).is_some_and(is_gpu);
            let Some(file) = fs::metadata(&node).ok().filter(|_| is_wanted) else {
                continue;
            };
            let is_open = Access::to(&node) == Access::Granted;
            let text = format!(
                "{} (mode {:03o}, group {}) is {} this user",
                node.display(),
                file.mode() & 0o777,
                file.gid(),
                if is_open { "open to" } else { "closed to" },
            );
            findings.add(fine_if(is_open), "node", text);
        }
    }
}

fn devices(machine: &Machine, findings: &mut Findings) {
    let found = katydid_engine::discover_on(machine);
    for device in &found.devices {
        let info = device.info();
        let (name, driver, pci) = (&info.name, &info.kernel_driver, info.pci);
        let (sms, mebibytes) = (info.sm_count, info.video_memory >> 20);
        let text = format!("{name}, {sms} SMs, {mebibytes} MiB, through {driver}, at {pci}");
        findings.add(Fine, "GPU", text);
    }
    for problem in &found.problems {
        findings.add(Problem, "GPU", problem);
    }
    let is_unexplained = found.devices.is_empty() && found.problems.is_empty();
    for reason in &found.left_alone {
        findings.add(if is_unexplained { Problem } else { Note }, "GPU", reason);
    }
    if is_unexplained {
        let text = "no Hopper (H100, H200) is under nouveau or NVIDIA's open kernel module; \
                    `katydid run` will use the simulator";
        findings.add(Problem, "GPU", text);
    }
}
