//! Finds the Hoppers that nouveau drives.
//!
//! Only sysfs is read until a Hopper turns up: opening another GPU's node could wake it.

use std::fs;
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{JOB_TIMEOUT, KernelNode, NodeInfo, uapi};
use crate::{Device, Discovery, PciAddress};

const GH100_PCI_DEVICES: RangeInclusive<u32> = 0x2300..=0x237f;

const REQUIREMENTS: &str = "nouveau needs Linux 6.16 or later and the GSP firmware in \
    /lib/firmware/nvidia/gh100; `dmesg | grep nouveau` says what it lacks";

/// Opens every Hopper that nouveau drives.
pub fn discover() -> Discovery {
    discover_under(Path::new("/"))
}

fn discover_under(root: &Path) -> Discovery {
    let mut discovery = Discovery::default();
    for slot in sorted_entries(&root.join("sys/bus/pci/devices")) {
        let name = file_name(&slot);
        let Some(pci) = parse_pci_address(name).filter(|_| is_hopper(&slot)) else {
            continue;
        };
        let opened = match fs::read_link(slot.join("driver")) {
            Ok(driver) if file_name(&driver) == "nouveau" => open_slot(root, &slot, pci),
            Ok(_) => continue,
            Err(_) => Err(format!(
                "no kernel driver has taken it. Load NVIDIA's open kernel module or nouveau; {REQUIREMENTS}"
            )),
        };
        match opened {
            Ok(device) => discovery.devices.push(device),
            Err(problem) => discovery
                .problems
                .push(format!("Hopper GPU at {name}: {problem}")),
        }
    }
    discovery
}

fn open_slot(root: &Path, slot: &Path, pci: PciAddress) -> Result<Arc<dyn Device>, String> {
    let nodes = sorted_entries(&slot.join("drm"));
    let Some(name) = nodes
        .iter()
        .map(|node| file_name(node))
        .find(|name| name.starts_with("renderD"))
    else {
        return Err(format!("it has no render node; {REQUIREMENTS}"));
    };
    let path = root.join("dev/dri").join(name);
    let node = KernelNode::open(&path).map_err(|error| {
        format!(
            "cannot open {}: {error}. {}",
            path.display(),
            advice(error.kind())
        )
    })?;
    let info = NodeInfo {
        pci,
        simulated: false,
        job_timeout: JOB_TIMEOUT,
    };
    super::open(Box::new(node), info)
        .map_err(|error| format!("on {}, {error}; {REQUIREMENTS}", path.display()))
}

fn advice(refusal: ErrorKind) -> &'static str {
    match refusal {
        ErrorKind::PermissionDenied => {
            "Join the group that owns it (`sudo usermod -aG render $USER`) and log in again"
        }
        ErrorKind::NotFound => "In a container, pass it in (`--device /dev/dri`)",
        _ => REQUIREMENTS,
    }
}

fn is_hopper(slot: &Path) -> bool {
    let read_id = |file| {
        let text = fs::read_to_string(slot.join(file)).ok()?;
        u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
    };
    read_id("vendor") == Some(uapi::PCI_VENDOR_NVIDIA)
        && read_id("device").is_some_and(|id| GH100_PCI_DEVICES.contains(&id))
}

/// Parses the form `0000:3b:00.0`.
fn parse_pci_address(name: &str) -> Option<PciAddress> {
    let mut parts = name
        .split([':', '.'])
        .map(|part| u32::from_str_radix(part, 16).ok());
    let domain = parts.next()??;
    let mut byte = || u8::try_from(parts.next()??).ok();
    Some(PciAddress {
        domain,
        bus: byte()?,
        device: byte()?,
        function: byte()?,
    })
}

/// A folder that is missing has no entries: containers hide much of sysfs.
fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const H100: (&str, &str) = ("0x10de", "0x2330");

    fn add_gpu(
        root: &Path,
        slot: &str,
        (vendor, device): (&str, &str),
        driver: Option<&str>,
        node: Option<&str>,
    ) {
        let slot = root.join("sys/bus/pci/devices").join(slot);
        fs::create_dir_all(slot.join("drm/card0")).unwrap();
        fs::write(slot.join("vendor"), format!("{vendor}\n")).unwrap();
        fs::write(slot.join("device"), format!("{device}\n")).unwrap();
        if let Some(driver) = driver {
            std::os::unix::fs::symlink(format!("../../drivers/{driver}"), slot.join("driver"))
                .unwrap();
        }
        if let Some(node) = node {
            fs::create_dir(slot.join("drm").join(node)).unwrap();
        }
    }

    fn problems(root: &Path) -> Vec<String> {
        let discovery = discover_under(root);
        assert!(discovery.devices.is_empty());
        discovery.problems
    }

    #[test]
    fn is_silent_without_a_hopper_for_nouveau() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        assert_eq!(problems(root), [""; 0]);
        // None of these nodes exists, so trying to open one would be reported.
        add_gpu(
            root,
            "0000:01:00.0",
            ("0x10de", "0x2684"),
            Some("nouveau"),
            Some("renderD128"),
        );
        add_gpu(
            root,
            "0000:02:00.0",
            ("0x1002", "0x2330"),
            Some("amdgpu"),
            Some("renderD129"),
        );
        add_gpu(
            root,
            "0000:03:00.0",
            H100,
            Some("nvidia"),
            Some("renderD130"),
        );
        add_gpu(root, "0000:04:00.0", H100, Some("vfio-pci"), None);
        assert_eq!(problems(root), [""; 0]);
    }

    #[test]
    fn says_what_to_do_about_each_unusable_hopper() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        add_gpu(root, "0000:01:00.0", H100, None, None);
        add_gpu(root, "0000:02:00.0", H100, Some("nouveau"), None);
        add_gpu(
            root,
            "0000:03:00.0",
            H100,
            Some("nouveau"),
            Some("renderD128"),
        );
        add_gpu(
            root,
            "0000:04:00.0",
            H100,
            Some("nouveau"),
            Some("renderD129"),
        );
        fs::create_dir_all(root.join("dev/dri")).unwrap();
        fs::write(root.join("dev/dri/renderD129"), "").unwrap();
        let expected = [
            ["0000:01:00.0", "no kernel driver", "Load"],
            ["0000:02:00.0", "no render node", "firmware"],
            ["0000:03:00.0", "renderD128", "--device /dev/dri"],
            ["0000:04:00.0", "VERSION failed", "Linux 6.16"],
        ];
        let problems = problems(root);
        assert_eq!(problems.len(), expected.len());
        for (problem, phrases) in problems.iter().zip(expected) {
            assert!(
                phrases.iter().all(|phrase| problem.contains(phrase)),
                "{problem}"
            );
        }
    }

    #[test]
    fn reads_pci_addresses() {
        let pci = PciAddress {
            domain: 0x10000,
            bus: 0x3b,
            device: 0x1f,
            function: 2,
        };
        assert_eq!(parse_pci_address("10000:3b:1f.2"), Some(pci));
        assert_eq!(parse_pci_address("0000:3b"), None);
    }
}
