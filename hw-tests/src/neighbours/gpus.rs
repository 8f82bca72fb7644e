//! Which GPUs become devices, and in what order.

use anyhow::Result;
use opencl_client::Platform;
use opencl_client::process::KATYDID;

use crate::case;
use crate::clients::platform::{assert_no_device, silent};
use crate::ladder::{Case, Outcome};

const CL_DEVICE_UUID_KHR: u32 = 0x106a;
const CL_DEVICE_PCI_BUS_INFO_KHR: u32 = 0x410f;

pub fn cases() -> Vec<Case> {
    let among_four = |case: Case| {
        let case = case.simulator_only("it needs four GPUs, and to know them");
        case.with_simulated_gpus(4)
    };
    vec![
        among_four(case!(every_gpu_is_a_device_in_pci_order_with_its_own_uuid)),
        among_four(Case::new("cuda_visible_devices_chooses_and_orders", || {
            expect_buses(&[3, 1])
        }))
        .with_env("CUDA_VISIBLE_DEVICES", "3,1"),
        among_four(Case::new("our_own_list_overrides_cudas", || {
            expect_buses(&[2])
        }))
        .with_env("CUDA_VISIBLE_DEVICES", "")
        .with_env("KATYDID_VISIBLE_DEVICES", "2"),
        Case::new("hidden_gpus_cost_no_thread_and_no_word", assert_no_device)
            .with_env("KATYDID_DEVICE", "auto")
            .with_env("KATYDID_VISIBLE_DEVICES", "-1")
            .judged_by(silent),
    ]
}

/// Each device's bus and UUID. Simulated GPU N is on bus N.
fn identities() -> Result<Vec<(u32, [u8; 16])>> {
    let mut identities = Vec::new();
    for device in Platform::named(KATYDID)?.devices()? {
        let [_domain, bus, _slot, _function]: [u32; 4] = device.info(CL_DEVICE_PCI_BUS_INFO_KHR)?;
        identities.push((bus, device.info(CL_DEVICE_UUID_KHR)?));
    }
    Ok(identities)
}

fn expect_buses(expected: &[u32]) -> Outcome {
    let buses = Vec::from_iter(identities()?.iter().map(|(bus, _)| *bus));
    assert_eq!(buses, expected);
    Ok(())
}

fn every_gpu_is_a_device_in_pci_order_with_its_own_uuid() -> Outcome {
    expect_buses(&[0, 1, 2, 3])?;
    let uuids = identities()?.into_iter().map(|(_, uuid)| uuid);
    assert_eq!(std::collections::BTreeSet::from_iter(uuids).len(), 4);
    Ok(())
}
