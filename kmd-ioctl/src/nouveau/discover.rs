//! Finds the GPUs that nouveau drives.

use std::path::Path;
use std::sync::Arc;

use super::{JOB_TIMEOUT, KernelNode, NodeInfo};
use crate::discovery::{Access, Card, Machine, Slot, Survey, Unused, not_a_hopper};
use crate::{Device, PciAddress};

const OLDEST_LINUX: (u32, u32) = (6, 16);

/// What nouveau loads for a Hopper, under `/lib/firmware`.
pub const FIRMWARE: [&str; 3] = [
    "nvidia/gh100/gsp/fmc-570.144.bin",
    "nvidia/gh100/gsp/bootloader-570.144.bin",
    "nvidia/gh100/gsp/gsp-570.144.bin",
];

pub(crate) fn survey(machine: &Machine, slots: &[Slot], survey: &mut Survey) {
    for slot in slots.iter().filter(|slot| slot.is_bound_to("nouveau")) {
        match card_in(machine, slot) {
            Ok(card) => survey.cards.push(card),
            Err(_) if !slot.is_hopper() => survey.unused.push((slot.pci, not_a_hopper(slot.model))),
            Err(why) => survey.unused.push((slot.pci, why)),
        }
    }
}

fn card_in(machine: &Machine, slot: &Slot) -> Result<Card, Unused> {
    let pci = slot.pci;
    let nodes = machine.names_in(&format!("sys/bus/pci/devices/{pci}/drm"));
    let Some(name) = nodes.iter().find(|name| name.starts_with("renderD")) else {
        let lack = what_is_lacking(machine);
        return Err(Unused::Problem(format!("it has no render node; {lack}")));
    };
    let node = machine.path("dev/dri").join(name);
    let shown = node.display();
    match Access::to(&node) {
        Access::Hidden => Err(Unused::LeftAlone(format!(
            "{shown} is hidden from this process. In a container, pass it in (`--device /dev/dri`)"
        ))),
        Access::Denied => Err(Unused::Problem(format!(
            "this user may not open {shown}. Join the group that owns it (`sudo usermod -aG render $USER`) and log in again"
        ))),
        Access::Granted if !slot.is_hopper() => {
            Ok(Card::unusable(pci, None, not_a_hopper(slot.model)))
        }
        Access::Granted => {
            let machine = machine.clone();
            Ok(Card {
                pci,
                uuid: Some(super::device::uuid(pci, slot.model)),
                open: Box::new(move || open_node(&machine, &node, pci)),
            })
        }
    }
}

fn open_node(machine: &Machine, path: &Path, pci: PciAddress) -> Result<Arc<dyn Device>, Unused> {
    let problem = |error: &dyn std::error::Error| {
        let lack = what_is_lacking(machine);
        Unused::Problem(format!("on {}, {error}; {lack}", path.display()))
    };
    let node = KernelNode::open(path).map_err(|error| problem(&error))?;
    let info = NodeInfo {
        pci,
        simulated: false,
        job_timeout: JOB_TIMEOUT,
    };
    super::open(Box::new(node), info).map_err(|error| problem(&error))
}

/// Why nouveau may have failed to start a Hopper, and what to do.
pub(crate) fn what_is_lacking(machine: &Machine) -> String {
    let mut lacks = Vec::new();
    if let Some(release) = machine
        .kernel_release()
        .filter(|release| is_too_old(release))
    {
        let (major, minor) = OLDEST_LINUX;
        lacks.push(format!(
            "Linux {major}.{minor} or later, and this is {release}"
        ));
    }
    let missing = Vec::from_iter(
        FIRMWARE
            .into_iter()
            .filter(|name| !machine.has_firmware(name)),
    );
    if !missing.is_empty() {
        lacks.push(format!(
            "firmware that is not in /lib/firmware ({}): install linux-firmware, or Debian's firmware-nvidia-graphics",
            missing.join(", ")
        ));
    }
    match lacks.is_empty() {
        true => "`sudo dmesg | grep nouveau` says what nouveau lacks".into(),
        false => format!("nouveau needs {}", lacks.join("; and ")),
    }
}

fn is_too_old(release: &str) -> bool {
    let mut numbers = (release.split(['.', '-'])).map_while(|part| part.parse().ok());
    (numbers.next().zip(numbers.next())).is_some_and(|version| version < OLDEST_LINUX)
}
