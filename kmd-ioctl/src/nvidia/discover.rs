//! Finds the Hoppers that NVIDIA's module drives, and leaves its other GPUs alone.

use std::ffi::CStr;
use std::fs::File;
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::abi::*;
use super::device::NvidiaDevice;
use super::rm::{Client, escape, open_node};
use crate::{Device, Discovery, PciAddress, Result};

const GH100_PCI_IDS: RangeInclusive<u16> = 0x2300..=0x237f;

pub struct Card {
    pub gpu_id: u32,
    pub pci: PciAddress,
    minor: u32,
}

pub struct ModuleVersion {
    pub text: String,
    pub series: u32,
}

pub fn discover() -> Discovery {
    discover_in(Path::new("/dev"))
}

/// Looks for the module's nodes in the folder `nodes`.
pub fn discover_in(nodes: &Path) -> Discovery {
    let mut found = Discovery::default();
    let control_path = nodes.join("nvidiactl");
    let listing =
        open_node(&control_path).map(|control| Ok((version(&control)?, hoppers(&control)?)));
    let (version, cards) = match listing {
        Ok(Ok(listing)) => listing,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            found.problems.push(cannot_open(&control_path, &error));
            return found;
        }
        Err(_) => return found,
        Ok(Err::<_, crate::Error>(error)) => {
            log::info!("{} does not list its GPUs: {error}", control_path.display());
            return found;
        }
    };
    for card in cards {
        match open_card(nodes, &card, &version) {
            Ok(device) => found.devices.extend(device),
            Err(problem) => found.problems.push(problem),
        }
    }
    found
}

/// `None` for a card that is hidden from this process, as containers and job schedulers do.
fn open_card(
    nodes: &Path,
    card: &Card,
    version: &ModuleVersion,
) -> std::result::Result<Option<Arc<dyn Device>>, String> {
    let path = nodes.join(format!("nvidia{}", card.minor));
    let _held_while_opening = match open_node(&path) {
        Ok(node) => node,
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EPERM)) => {
            return Ok(None);
        }
        Err(error) => return Err(cannot_open(&path, &error)),
    };
    if !SERIES.contains(&version.series) {
        return Err(format!(
            "NVIDIA's kernel module is version {}, whose interface Katydid does not know: install one of the series {SERIES:?}, or use nouveau",
            version.text
        ));
    }
    let device = Client::new(&nodes.join("nvidiactl"), &path)
        .and_then(|client| NvidiaDevice::open(client, card, version));
    match device {
        Ok(device) => Ok(Some(Arc::new(device))),
        Err(error) => Err(format!(
            "cannot use {}: {error}. Check that MIG is off, and look for NVRM lines in the kernel's log",
            path.display()
        )),
    }
}

fn cannot_open(path: &Path, error: &std::io::Error) -> String {
    format!(
        "cannot open {}: {error}. Give this user read and write access to it, usually by joining the group that owns it",
        path.display()
    )
}

fn version(control: &File) -> Result<ModuleVersion> {
    let mut query = nv_ioctl_rm_api_version_t {
        cmd: NV_RM_API_VERSION_CMD_QUERY,
        ..zeroed()
    };
    // SAFETY: this is the escape's structure, and it holds no pointer.
    unsafe { escape(control, NV_ESC_CHECK_VERSION_STR, &mut query) }?;
    let text = CStr::from_bytes_until_nul(&query.versionString)
        .unwrap_or_default()
        .to_string_lossy();
    let series = text
        .split('.')
        .next()
        .and_then(|series| series.parse().ok());
    Ok(ModuleVersion {
        series: series.unwrap_or(0),
        text: text.into(),
    })
}

fn hoppers(control: &File) -> Result<Vec<Card>> {
    let mut cards: [nv_ioctl_card_info_t; 32] = zeroed();
    // SAFETY: the escape fills an array of these structures, of the size that the request gives.
    unsafe { escape(control, NV_ESC_CARD_INFO, &mut cards) }?;
    let hoppers = cards
        .iter()
        .filter(|card| card.valid != 0 && GH100_PCI_IDS.contains(&card.pci_info.device_id));
    let describe = |card: &nv_ioctl_card_info_t| {
        let nv_pci_info_t {
            domain,
            bus,
            slot,
            function,
            ..
        } = card.pci_info;
        Card {
            gpu_id: card.gpu_id,
            pci: PciAddress {
                domain,
                bus,
                device: slot,
                function,
            },
            minor: card.minor_number,
        }
    };
    Ok(hoppers.map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_without_the_module_has_no_device_and_no_problem() {
        let nodes = tempfile::tempdir().unwrap();
        let found = discover_in(nodes.path());
        assert!(found.devices.is_empty() && found.problems.is_empty());
    }

    #[test]
    fn a_node_that_is_refused_says_what_to_do() {
        let message = cannot_open(
            Path::new("/dev/nvidia0"),
            &ErrorKind::PermissionDenied.into(),
        );
        assert!(message.contains("/dev/nvidia0") && message.contains("read and write access"));
    }
}
