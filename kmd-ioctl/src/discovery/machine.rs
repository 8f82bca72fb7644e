//! What `/sys`, `/proc`, `/dev` and the firmware folders say about a machine.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use crate::PciAddress;

const VENDOR_NVIDIA: u32 = 0x10de;
const CLASS_DISPLAY: u32 = 0x03;
const GH100_MODELS: RangeInclusive<u16> = 0x2300..=0x237f;

/// The files under one root.
#[derive(Clone, Debug)]
pub struct Machine {
    root: PathBuf,
}

/// An NVIDIA GPU on the PCI bus.
#[derive(Clone, Debug)]
pub struct Slot {
    pub pci: PciAddress,
    /// The PCI device id.
    pub model: u16,
    pub driver: Option<String>,
}

/// Whether this process may open a device node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Granted,
    /// A container lacks the node, or a job's cgroup forbids it.
    Hidden,
    /// Its owner and mode shut this user out.
    Denied,
}

impl Access {
    pub fn to(node: &Path) -> Self {
        Self::after(access(node, AccessFlags::R_OK | AccessFlags::W_OK).err())
    }

    pub(crate) fn after(refusal: Option<Errno>) -> Self {
        match refusal {
            Some(Errno::ENOENT | Errno::EPERM) => Self::Hidden,
            Some(Errno::EACCES) => Self::Denied,
            _ => Self::Granted,
        }
    }
}

impl Slot {
    pub fn is_hopper(&self) -> bool {
        GH100_MODELS.contains(&self.model)
    }

    pub(crate) fn is_bound_to(&self, driver: &str) -> bool {
        self.driver.as_deref() == Some(driver)
    }
}

impl Machine {
    pub fn under(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn this() -> Self {
        Self::under("/")
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn text(&self, relative: &str) -> Option<String> {
        Some(fs::read_to_string(self.path(relative)).ok()?.trim().into())
    }

    /// Sorted. A folder that is missing has none: containers hide much of sysfs.
    pub fn names_in(&self, relative: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(relative)).into_iter().flatten();
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    pub fn kernel_release(&self) -> Option<String> {
        self.text("proc/sys/kernel/osrelease")
    }

    /// Whether the kernel would find the firmware file `name`, compressed or not.
    pub fn has_firmware(&self, name: &str) -> bool {
        let release = self.kernel_release().unwrap_or_default();
        let folders = ["", "updates", &release, &format!("updates/{release}")];
        folders.iter().any(|folder| {
            let file = |ending| self.path(&format!("lib/firmware/{folder}/{name}{ending}"));
            (["", ".xz", ".zst"].into_iter()).any(|ending| file(ending).is_file())
        })
    }

    pub fn nvidia_gpus(&self) -> Vec<Slot> {
        let slots = self.names_in("sys/bus/pci/devices");
        slots.iter().filter_map(|name| self.gpu_at(name)).collect()
    }

    fn gpu_at(&self, name: &str) -> Option<Slot> {
        let file = |file| format!("sys/bus/pci/devices/{name}/{file}");
        let number =
            |name| u32::from_str_radix(self.text(&file(name))?.strip_prefix("0x")?, 16).ok();
        // NVIDIA also makes bridges and audio functions.
        if number("vendor")? != VENDOR_NVIDIA
            || number("class").is_some_and(|class| class >> 16 != CLASS_DISPLAY)
        {
            return None;
        }
        let driver = fs::read_link(self.path(&file("driver"))).ok();
        Some(Slot {
            pci: parse_pci_address(name)?,
            model: number("device")?.try_into().ok()?,
            driver: driver.and_then(|link| Some(link.file_name()?.to_str()?.into())),
        })
    }
}

impl std::fmt::Display for PciAddress {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (domain, bus, device) = (self.domain, self.bus, self.device);
        write!(out, "{domain:04x}:{bus:02x}:{device:02x}.{}", self.function)
    }
}

fn parse_pci_address(name: &str) -> Option<PciAddress> {
    let mut parts = (name.split([':', '.'])).map(|part| u32::from_str_radix(part, 16).ok());
    let domain = parts.next()??;
    let mut byte = || u8::try_from(parts.next()??).ok();
    Some(PciAddress {
        domain,
        bus: byte()?,
        device: byte()?,
        function: byte()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pci_addresses_are_read_and_written_as_sysfs_has_them() {
        for name in ["0000:3b:00.0", "10000:0a:1f.2"] {
            assert_eq!(parse_pci_address(name).unwrap().to_string(), name);
        }
        assert_eq!(parse_pci_address("0000:3b:1f.2").unwrap().device, 31);
        assert_eq!(parse_pci_address("0000:3b"), None);
    }
}
