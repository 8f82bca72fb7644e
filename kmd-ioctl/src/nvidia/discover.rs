//! Finds the GPUs that NVIDIA's module drives.

use std::ffi::CStr;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use nix::errno::Errno;

use super::abi::*;
use super::device::NvidiaDevice;
use super::rm::{Client, escape, open_node, system};
use super::series::{SERIES, Series};
use crate::discovery::{Access, Card, Machine, Slot, Survey, Unused, not_a_hopper};
use crate::push_log::with_push_log;
use crate::{Device, PciAddress, Result};

const CONTROL_NODE: &str = "dev/nvidiactl";

/// A GPU in the module's own list, which a container has even where it lacks sysfs.
#[derive(Clone)]
pub struct Listed {
    pub gpu_id: u32,
    pub slot: Slot,
    minor: u32,
}

/// The loaded module's version, if sysfs tells it.
pub fn loaded_version(machine: &Machine) -> Option<String> {
    machine.text("sys/module/nvidia/version")
}

/// What that version loads for a Hopper, under `/lib/firmware`.
pub fn firmware(version: &str) -> String {
    format!("nvidia/{version}/gsp_ga10x.bin")
}

pub(crate) fn survey(machine: &Machine, slots: &[Slot], survey: &mut Survey) {
    match listing(machine) {
        Ok((version, gpus)) => survey_listed(machine, &version, gpus, survey),
        Err(why) => {
            for slot in slots.iter().filter(|slot| slot.is_bound_to("nvidia")) {
                let why = match slot.is_hopper() {
                    true => why.clone(),
                    false => not_a_hopper(slot.model),
                };
                survey.unused.push((slot.pci, why));
            }
        }
    }
}

/// The module's version and its GPUs. These two escapes are the same in every series.
fn listing(machine: &Machine) -> std::result::Result<(String, Vec<Listed>), Unused> {
    let path = machine.path(CONTROL_NODE);
    let ask = || {
        let control = open_node(&path).map_err(|error| system("open", error))?;
        Ok((version(&control)?, gpus(&control)?))
    };
    ask().map_err(|error: crate::Error| {
        let version = loaded_version(machine);
        if let Some(version) = version.as_ref().filter(|text| Series::of(text).is_none()) {
            return unknown_series(version);
        }
        let refusal = refusal(&path, Access::to(&path));
        refusal.unwrap_or_else(|| cannot_use(machine, version.as_deref(), &path, &error))
    })
}

fn survey_listed(machine: &Machine, version: &str, gpus: Vec<Listed>, survey: &mut Survey) {
    for gpu in gpus {
        let (pci, node) = (gpu.slot.pci, gpu.node(machine));
        let foreign = (!gpu.slot.is_hopper()).then(|| not_a_hopper(gpu.slot.model));
        if let Some(why) = refusal(&node, Access::to(&node)) {
            survey.unused.push((pci, foreign.unwrap_or(why)));
            continue;
        }
        let uuid = uuid(machine, pci);
        survey.cards.push(match (foreign, Series::of(version)) {
            (Some(why), _) => Card::unusable(pci, uuid, why),
            (None, None) => Card::unusable(pci, uuid, unknown_series(version)),
            (None, Some(series)) => {
                let (machine, version) = (machine.clone(), version.to_owned());
                let open = Box::new(move || gpu.open(&machine, &version, series));
                Card { pci, uuid, open }
            }
        });
    }
}

impl Listed {
    fn node(&self, machine: &Machine) -> std::path::PathBuf {
        machine.path(&format!("dev/nvidia{}", self.minor))
    }

    fn open(
        &self,
        machine: &Machine,
        version: &str,
        series: Series,
    ) -> std::result::Result<Arc<dyn Device>, Unused> {
        let path = self.node(machine);
        let problem =
            |error: &dyn std::error::Error| cannot_use(machine, Some(version), &path, error);
        let _held_while_opening = open_node(&path).map_err(|error| {
            let access = Access::after(error.raw_os_error().map(Errno::from_raw));
            refusal(&path, access).unwrap_or_else(|| problem(&error))
        })?;
        let device = Client::new(&machine.path(CONTROL_NODE), &path, series)
            .and_then(|client| NvidiaDevice::open(client, self, version));
        Ok(with_push_log(Arc::new(
            device.map_err(|error| problem(&error))?,
        )))
    }
}

fn refusal(node: &Path, access: Access) -> Option<Unused> {
    let node = node.display();
    match access {
        Access::Granted => None,
        Access::Hidden => Some(Unused::LeftAlone(format!(
            "{node} is hidden from this process. In a container, pass it in (`--gpus`); on a host, `nvidia-smi` makes it"
        ))),
        Access::Denied => Some(Unused::Problem(format!(
            "this user may not open {node}. Give read and write access to it, usually by joining the group that owns it"
        ))),
    }
}

fn unknown_series(version: &str) -> Unused {
    Unused::Problem(format!(
        "NVIDIA's kernel module is version {version}, whose interface Katydid does not know: install one of the series {SERIES:?}, or use nouveau"
    ))
}

fn cannot_use(
    machine: &Machine,
    version: Option<&str>,
    node: &Path,
    error: &dyn std::error::Error,
) -> Unused {
    let missing = version
        .map(firmware)
        .filter(|name| !machine.has_firmware(name));
    let firmware = missing.map_or_else(String::new, |name| {
        format!("that the host has the firmware /lib/firmware/{name}, and ")
    });
    Unused::Problem(format!(
        "cannot use {}: {error}. Check {firmware}that MIG is off, and look for NVRM lines in the kernel's log",
        node.display()
    ))
}

fn uuid(machine: &Machine, pci: PciAddress) -> Option<[u8; 16]> {
    let facts = machine.text(&format!("proc/driver/nvidia/gpus/{pci}/information"))?;
    let line = facts
        .lines()
        .find_map(|line| line.strip_prefix("GPU UUID:"))?;
    let digits = line.trim().strip_prefix("GPU-")?.replace('-', "");
    u128::from_str_radix(&digits, 16)
        .ok()
        .map(u128::to_be_bytes)
}

fn version(control: &File) -> Result<String> {
    let mut query = nv_ioctl_rm_api_version_t {
        cmd: NV_RM_API_VERSION_CMD_QUERY,
        ..zeroed()
    };
    // SAFETY: this is the escape's structure, and it holds no pointer.
    unsafe { escape(control, NV_ESC_CHECK_VERSION_STR, &mut query) }?;
    let text = CStr::from_bytes_until_nul(&query.versionString).unwrap_or_default();
    Ok(text.to_string_lossy().into())
}

fn gpus(control: &File) -> Result<Vec<Listed>> {
    let mut cards: [nv_ioctl_card_info_t; 32] = zeroed();
    // SAFETY: the escape fills an array of these structures, of the size that the request gives.
    unsafe { escape(control, NV_ESC_CARD_INFO, &mut cards) }?;
    let describe = |card: &nv_ioctl_card_info_t| Listed {
        gpu_id: card.gpu_id,
        slot: Slot {
            pci: PciAddress {
                domain: card.pci_info.domain,
                bus: card.pci_info.bus,
                device: card.pci_info.slot,
                function: card.pci_info.function,
            },
            model: card.pci_info.device_id,
            driver: Some("nvidia".into()),
        },
        minor: card.minor_number,
    };
    Ok((cards.iter().filter(|card| card.valid != 0).map(describe)).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::discovery::{Discovery, Visible};

    const H100: u16 = 0x2330;
    const A100: u16 = 0x20b0;

    /// The module lists an A100 and three H100s, and the container shows all but the first H100.
    /// The nodes are plain files, so each that is opened becomes a problem.
    fn in_container(version: &str, list: Option<&str>) -> Discovery {
        let root = tempfile::tempdir().unwrap();
        let machine = Machine::under(root.path());
        let gpus = [(4, 0, H100), (3, 1, H100), (2, 2, H100), (1, 3, A100)];
        let gpus = gpus.map(|(bus, minor, model)| Listed {
            gpu_id: minor,
            slot: Slot {
                pci: PciAddress {
                    bus,
                    ..PciAddress::default()
                },
                model,
                driver: Some("nvidia".into()),
            },
            minor,
        });
        fs::create_dir(machine.path("dev")).unwrap();
        for gpu in gpus.iter().filter(|gpu| gpu.minor != 2) {
            fs::write(gpu.node(&machine), "").unwrap();
            let pci = gpu.slot.pci;
            let folder = machine.path(&format!("proc/driver/nvidia/gpus/{pci}"));
            let uuid = format!("GPU-{}1234567-89ab-cdef-0123-456789abcdef", pci.bus);
            fs::create_dir_all(&folder).unwrap();
            let facts = format!("Model: \t\t NVIDIA\nGPU UUID: \t {uuid}\n");
            fs::write(folder.join("information"), facts).unwrap();
        }
        let mut survey = Survey::default();
        survey_listed(&machine, version, gpus.into(), &mut survey);
        let variable = "CUDA_VISIBLE_DEVICES";
        survey.open(list.map(|list| Visible { variable, list }))
    }

    fn opened(list: Option<&str>) -> Vec<usize> {
        let problems = in_container("570.86.15", list).problems.concat();
        Vec::from_iter((0..4).filter(|minor| problems.contains(&format!("dev/nvidia{minor}:"))))
    }

    #[test]
    fn indices_count_the_gpus_that_a_container_shows_in_pci_order() {
        assert_eq!(opened(None), [0, 1]);
        assert_eq!(opened(Some("0")), [], "that is the A100");
        assert_eq!(opened(Some("0,1")), [1]);
        assert_eq!(opened(Some("2")), [0]);
        assert_eq!(opened(Some("3")), []);
        assert_eq!(opened(Some("GPU-11,GPU-41234567-89")), [0]);
    }

    #[test]
    fn other_gpus_and_unknown_series_are_left_unopened_with_the_reason() {
        let found = in_container("525.147.05", None);
        let [foreign, hidden] = &found.left_alone[..] else {
            panic!("{:?}", found.left_alone);
        };
        assert!(foreign.contains("0000:01:00.0: 10de:20b0 is not a Hopper"));
        assert!(hidden.contains("nvidia2 is hidden"));
        assert_eq!(found.problems.len(), 2);
        for problem in found.problems {
            assert!(problem.contains("version 525.147.05"), "{problem}");
        }
    }
}
