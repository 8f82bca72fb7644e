//! The device advertises nothing that no case uses. A new feature fails here until it names its case.

use std::collections::BTreeSet;
use std::ffi::CStr;

use anyhow::Result;
use bytemuck::pod_read_unaligned;
use opencl_client::sys::*;

use super::{features, modules, status};
use crate::cases;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};

const CL_DEVICE_EXTENSIONS_WITH_VERSION: u32 = 0x1060;
const CL_DEVICE_ILS_WITH_VERSION: u32 = 0x1061;
const CL_DEVICE_OPENCL_C_ALL_VERSIONS: u32 = 0x1066;
const CL_DEVICE_OPENCL_C_FEATURES: u32 = 0x106f;

/// The extensions and language features that [`features`] leaves to other rungs, without prefixes.
#[rustfmt::skip]
const NAMES: &[(&str, &str)] = &[
    ("3d_image_writes", "images/a_kernel_writes_a_volume"),
    ("command_buffer", "command_buffers/random_recordings_do_what_their_commands_do"),
    ("create_command_queue", "objects/core_calls_answer_to_their_extensions_names"),
    ("device_uuid", "objects/devices_differ_in_uuid_and_pci_address"),
    ("extended_versioning", "advertised/each_extension_and_language_feature_has_a_case"),
    ("icd", "platform/the_loader_offers_a_gpu_under_our_own_name"),
    ("il_program", "objects/core_calls_answer_to_their_extensions_names"),
    ("image2d_from_buffer", "images/a_kernel_writes_an_image_that_lies_in_a_buffer"),
    ("images", "images/a_kernel_filters_with_a_sampler_object"),
    ("pci_bus_info", "objects/devices_differ_in_uuid_and_pci_address"),
    ("read_write_images", "images/kernels_write_and_read_every_listed_format"),
    ("semaphore", "events_semaphores/two_queues_take_turns"),
    ("spirv_linkonce_odr", "programs/spirv_modules_may_share_a_definition"),
    ("spirv_no_integer_wrap_decoration", "programs/spirv_modules_may_share_a_definition"),
    ("spirv_queries", "programs/the_device_says_what_spirv_may_use"),
    ("suggested_local_work_size", "objects/the_suggested_local_size_is_the_one_used"),
];

/// Those that only the DRM back end has.
#[rustfmt::skip]
const SHARING_NAMES: &[(&str, &str)] = &[
    ("external_memory", "events_dma_bufs/each_import_outlives_the_others"),
    ("external_memory_dma_buf", "events_dma_bufs/a_kernel_reads_and_writes_a_foreign_buffer"),
    ("external_semaphore", "events_sync_files/an_export_takes_the_signal"),
    ("external_semaphore_opaque_fd", "events_opaque_semaphores/both_ends_are_one_semaphore"),
    ("external_semaphore_sync_fd", "events_sync_files/our_fence_wakes_poll_in_another_process"),
];

/// A query whose answer is a flag or a set of bits, and the cases that use each part of it.
type Capability = (&'static str, u32, &'static [(u64, &'static str)]);

const IEEE: (u64, &str) = (
    CL_FP_DENORM
        | CL_FP_INF_NAN
        | CL_FP_ROUND_TO_NEAREST
        | CL_FP_ROUND_TO_ZERO
        | CL_FP_ROUND_TO_INF
        | CL_FP_FMA,
    "features/every_precision_has_ieee_arithmetic",
);

#[rustfmt::skip]
const CAPABILITIES: &[Capability] = &[
    ("half", 0x1033, &[IEEE]),
    ("float", CL_DEVICE_SINGLE_FP_CONFIG, &[
        IEEE,
        (CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, "features/division_and_roots_are_exact_when_asked"),
    ]),
    ("double", CL_DEVICE_DOUBLE_FP_CONFIG, &[IEEE]),
    ("execution", CL_DEVICE_EXECUTION_CAPABILITIES, &[(CL_EXEC_KERNEL, "kernels/streaming_add")]),
    ("queues", CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, &[
        (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, "events_progress/a_command_whose_dependencies_are_met_runs_whatever_else_is_held"),
        (CL_QUEUE_PROFILING_ENABLE, "events_queries/profiling_times_are_in_order_and_follow_dependencies"),
    ]),
    ("SVM", CL_DEVICE_SVM_CAPABILITIES, &[
        (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, "svm/a_kernel_follows_pointers_that_the_host_wrote"),
    ]),
    ("linker", CL_DEVICE_LINKER_AVAILABLE, &[(1, "programs/objects_and_libraries_link")]),
    ("sub-groups' progress", 0x105d, &[(1, "features/a_sub_group_may_wait_for_another")]),
    ("non-uniform groups", 0x1065, &[(1, "kernel-objects/only_opencl_c_3_has_partial_groups")]),
    ("command buffers", 0x12a9, &[(1, "command_buffers/a_recorded_kernel_prints_in_every_replay")]),
    ("device-side enqueue", 0x1070, &[]),
    ("pipes", 0x1071, &[]),
    ("sub-devices", CL_DEVICE_PARTITION_MAX_SUB_DEVICES, &[]),
];

pub fn rung() -> Rung {
    let cases = cases![
        each_extension_and_language_feature_has_a_case,
        each_capability_has_a_case,
        each_version_of_opencl_c_builds,
        each_version_of_spirv_builds,
    ];
    Rung::new("advertised", "what the device lists has a test", cases)
}

fn answer_to(setup: &Setup, query: u32) -> Vec<u8> {
    let (device, mut bytes, mut size) = (setup.device.raw(), vec![0u8; 1 << 14], 0);
    let (room, place) = (bytes.len(), bytes.as_mut_ptr().cast());
    let code = status!(clGetDeviceInfo(device, query, room, place, &mut size));
    assert_eq!(code, CL_SUCCESS, "query {query:#x}");
    bytes.truncate(size);
    bytes
}

/// An answer that is a list of `cl_name_version`: each name, with its major and minor version.
fn listed(setup: &Setup, query: u32) -> Result<Vec<(String, [u32; 2])>> {
    let bytes = answer_to(setup, query);
    assert!(!bytes.is_empty(), "query {query:#x} lists nothing");
    let items = bytes.chunks(68).map(|item| {
        let version: u32 = pod_read_unaligned(&item[..4]);
        let name = CStr::from_bytes_until_nul(&item[4..])?.to_str()?;
        Ok((name.into(), [version >> 22, version >> 12 & 0x3ff]))
    });
    items.collect()
}

fn assert_cases_exist<'a>(names: impl IntoIterator<Item = &'a str>) {
    let cases = crate::rungs().into_iter().flat_map(|rung| rung.cases);
    let known = BTreeSet::from_iter(cases.map(|case| case.name));
    for name in names {
        assert!(known.contains(name), "there is no case {name}");
    }
}

fn each_extension_and_language_feature_has_a_case() -> Outcome {
    let setup = Setup::new()?;
    let names_of = |query| {
        listed(&setup, query).map(|items| Vec::from_iter(items.into_iter().map(|item| item.0)))
    };
    let mut names = names_of(CL_DEVICE_EXTENSIONS_WITH_VERSION)?;
    assert_eq!(names.join(" "), setup.device.text(CL_DEVICE_EXTENSIONS)?);
    names.extend(names_of(CL_DEVICE_OPENCL_C_FEATURES)?);
    let advertised = BTreeSet::from_iter(names.iter().map(|name| {
        name.trim_start_matches("cl_khr_")
            .trim_start_matches("__opencl_c_")
    }));
    let is_drm = setup.device.text(CL_DEVICE_VERSION)?.contains("nouveau");
    let rows = [NAMES, if is_drm { SHARING_NAMES } else { &[] }].concat();
    let used = BTreeSet::from_iter(features::used().chain(rows.iter().map(|row| row.0)));
    let unmatched = Vec::from_iter(advertised.symmetric_difference(&used));
    assert!(
        unmatched.is_empty(),
        "advertised or used, but not both: {unmatched:?}"
    );
    assert_cases_exist(rows.iter().map(|row| row.1));
    Ok(())
}

fn each_capability_has_a_case() -> Outcome {
    let setup = Setup::new()?;
    for &(subject, query, uses) in CAPABILITIES {
        let mut bytes = answer_to(&setup, query);
        bytes.resize(8, 0);
        let used = uses.iter().fold(0, |all, (bits, _)| all | bits);
        assert_eq!(pod_read_unaligned::<u64>(&bytes), used, "{subject}");
    }
    assert_cases_exist(CAPABILITIES.iter().flat_map(|row| row.2).map(|row| row.1));
    Ok(())
}

fn each_version_of_opencl_c_builds() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void answer(global int *out) { *out = __OPENCL_C_VERSION__; }";
    for (_, [major, minor]) in listed(&setup, CL_DEVICE_OPENCL_C_ALL_VERSIONS)? {
        let program = setup
            .context
            .build(source, &format!("-cl-std=CL{major}.{minor}"))?;
        assert_eq!(setup.answer(&program)? as u32, 100 * major + 10 * minor);
    }
    Ok(())
}

fn each_version_of_spirv_builds() -> Outcome {
    let (setup, mut module) = (Setup::new()?, modules::spirv());
    for (_, [major, minor]) in listed(&setup, CL_DEVICE_ILS_WITH_VERSION)? {
        module[4..8].copy_from_slice(&(major << 16 | minor << 8).to_le_bytes());
        let program = setup.build(setup.context.il(&module)?, "")?;
        assert_eq!(setup.answer(&program)?, 42, "SPIR-V {major}.{minor}");
    }
    Ok(())
}
