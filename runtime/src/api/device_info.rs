//! What a device says of itself. Each group of queries answers `None` to those of the others.

use isa_abi::{BUFFER_ALIGNMENT, MAX_ARGUMENT_BYTES, MAX_GROUP_SIZE, MAX_LOCAL_BYTES};
use isa_compiler::{SPIRV_CAPABILITIES, SPIRV_EXTENSIONS, SPIRV_INSTRUCTION_SETS};
use opencl_sys::*;

use super::arguments::Handle;
use super::query::Query;
use super::{image_format, platform};
use crate::Result;
use crate::compiler::features::{self, has};
use crate::core::group_size::{MAX_EXTENT, WARP};
use crate::core::{Device, Platform};

const NVIDIA_PCI_VENDOR: cl_uint = 0x10de;
/// The timer's step on GH100.
const TIMER_NANOSECONDS: u64 = 32;
/// What is left of a group's local memory whatever the reserved start and alignment take.
const LOCAL_BYTES: u32 = MAX_LOCAL_BYTES - 1024;
/// Well within the limit on all of a program's constants and variables together.
const MAX_VARIABLE_BYTES: u64 = isa_abi::MAX_DATA_BYTES as u64 / 4;

pub fn get(device: Handle<Device>, name: cl_device_info, query: Query) -> Result<()> {
    let device = device.get()?;
    identity(&device, name, &query)
        .or_else(|| execution(&device, name, &query))
        .or_else(|| memory(&device, name, &query))
        .or_else(|| arithmetic(name, &query))
        .or_else(|| language(name, &query))
        .or_else(|| images(name, &query))
        .or_else(|| super::command_buffer::device_info(name, &query))
        .or_else(|| super::sharing::device_info(&device, name, &query))
        .or_else(|| absent_features(name, &query))
        .unwrap_or(Err(CL_INVALID_VALUE))
}

fn identity(device: &Device, name: cl_device_info, query: &Query) -> Option<Result<()>> {
    let info = device.gpu.info();
    Some(match name {
        CL_DEVICE_TYPE => query.ulong(CL_DEVICE_TYPE_GPU),
        CL_DEVICE_NAME => query.text(&info.name),
        // Programs answer NVIDIA's name with inline PTX.
        CL_DEVICE_VENDOR => query.text(platform::NAME),
        CL_DEVICE_VENDOR_ID => query.uint(NVIDIA_PCI_VENDOR),
        CL_DEVICE_PLATFORM => query.object(Platform::get()),
        CL_DEVICE_PROFILE => query.text(platform::PROFILE),
        CL_DEVICE_VERSION => query.text(format!("{} ({})", platform::VERSION, info.kernel_driver)),
        CL_DEVICE_NUMERIC_VERSION => query.uint(make_version(3, 0, 0)),
        CL_DRIVER_VERSION => query.text(env!("CARGO_PKG_VERSION")),
        // The date that stands for "never".
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => query.text("v0000-01-01-00"),
        CL_DEVICE_AVAILABLE => query.flag(true),
        CL_DEVICE_REFERENCE_COUNT => query.uint(1),
        CL_DEVICE_EXTENSIONS => query.names(features::offered(device.gpu.can_share())),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            query.names_with_versions(features::offered(device.gpu.can_share()))
        }
        CL_DEVICE_UUID_KHR => query.list(&info.uuid),
        CL_DRIVER_UUID_KHR => {
            let name = concat!("Katydid ", env!("CARGO_PKG_VERSION"));
            query.list(format!("{name:\0<16.16}").as_bytes())
        }
        CL_DEVICE_LUID_VALID_KHR => query.flag(false),
        CL_DEVICE_LUID_KHR => query.list(&[0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK_KHR => query.uint(0),
        CL_DEVICE_PCI_BUS_INFO_KHR => {
            let pci = info.pci;
            query.list::<cl_uint>(&[
                pci.domain,
                pci.bus.into(),
                pci.device.into(),
                pci.function.into(),
            ])
        }
        _ => return None,
    })
}

fn execution(device: &Device, name: cl_device_info, query: &Query) -> Option<Result<()>> {
    let info = device.gpu.info();
    let has_sub_groups = has("__opencl_c_subgroups");
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => query.uint(info.sm_count),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => query.uint(info.max_clock_mhz),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => query.uint(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => query.sizes(&MAX_EXTENT),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => query.size(MAX_GROUP_SIZE.into()),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => query.size(WARP.into()),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => query.flag(true),
        CL_DEVICE_MAX_NUM_SUB_GROUPS if has_sub_groups => query.uint(MAX_GROUP_SIZE / WARP),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => query.uint(0),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => query.flag(has_sub_groups),
        CL_DEVICE_MAX_PARAMETER_SIZE => query.size(MAX_ARGUMENT_BYTES.into()),
        CL_DEVICE_EXECUTION_CAPABILITIES => query.ulong(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => query.ulong(super::queue::SUPPORTED),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => query.size(TIMER_NANOSECONDS),
        CL_DEVICE_PRINTF_BUFFER_SIZE => query.size(katydid_engine::PRINTF_BUFFER_BYTES),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => query.flag(true),
        _ => return None,
    })
}

fn memory(device: &Device, name: cl_device_info, query: &Query) -> Option<Result<()>> {
    let info = device.gpu.info();
    let has_variables = has("__opencl_c_program_scope_global_variables");
    Some(match name {
        CL_DEVICE_ADDRESS_BITS => query.uint(64),
        CL_DEVICE_ENDIAN_LITTLE => query.flag(true),
        CL_DEVICE_GLOBAL_MEM_SIZE => query.ulong(info.video_memory),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => query.ulong(device.max_allocation()),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => query.uint(BUFFER_ALIGNMENT as u32 * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => query.uint(BUFFER_ALIGNMENT as u32),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => query.uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => query.uint(128),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => query.ulong(info.l2_bytes),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => query.ulong(MAX_VARIABLE_BYTES),
        CL_DEVICE_MAX_CONSTANT_ARGS => query.uint(MAX_ARGUMENT_BYTES / 8 - 1),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            query.size(if has_variables { MAX_VARIABLE_BYTES } else { 0 })
        }
        CL_DEVICE_LOCAL_MEM_TYPE => query.uint(CL_LOCAL),
        CL_DEVICE_LOCAL_MEM_SIZE => query.ulong(LOCAL_BYTES.into()),
        // Hopper's HBM always has it.
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => query.flag(!info.simulated),
        CL_DEVICE_HOST_UNIFIED_MEMORY => query.flag(false),
        CL_DEVICE_SVM_CAPABILITIES => query.ulong(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
        // Zero means natural alignment.
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => query.uint(0),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => query.ulong(atomic_capabilities()),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            query.ulong(atomic_capabilities() | CL_DEVICE_ATOMIC_ORDER_ACQ_REL)
        }
        _ => return None,
    })
}

fn atomic_capabilities() -> cl_device_atomic_capabilities {
    let optional = [
        (
            "__opencl_c_atomic_order_acq_rel",
            CL_DEVICE_ATOMIC_ORDER_ACQ_REL,
        ),
        (
            "__opencl_c_atomic_order_seq_cst",
            CL_DEVICE_ATOMIC_ORDER_SEQ_CST,
        ),
        (
            "__opencl_c_atomic_scope_device",
            CL_DEVICE_ATOMIC_SCOPE_DEVICE,
        ),
        (
            "__opencl_c_atomic_scope_all_devices",
            CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
        ),
    ];
    let always = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    (optional.iter().filter(|(feature, _)| has(feature))).fold(always, |all, (_, bit)| all | bit)
}

fn arithmetic(name: cl_device_info, query: &Query) -> Option<Result<()>> {
    let ieee = CL_FP_DENORM
        | CL_FP_INF_NAN
        | CL_FP_ROUND_TO_NEAREST
        | CL_FP_ROUND_TO_ZERO
        | CL_FP_ROUND_TO_INF
        | CL_FP_FMA;
    let config_of = |extension| if has(extension) { ieee } else { 0 };
    Some(match name {
        CL_DEVICE_SINGLE_FP_CONFIG => query.ulong(ieee | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => query.ulong(config_of("cl_khr_fp64")),
        CL_DEVICE_HALF_FP_CONFIG => query.ulong(config_of("cl_khr_fp16")),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => query.ulong(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
            ..=CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            query.list(&[CL_FALSE; 6])
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => query.uint(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            query.uint(has("cl_khr_fp64").into())
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            query.uint(has("cl_khr_fp16").into())
        }
        _ => return None,
    })
}

fn language(name: cl_device_info, query: &Query) -> Option<Result<()>> {
    let spirv = features::SPIRV_VERSIONS.iter();
    Some(match name {
        // A missing clang is explained in the build log, where people look.
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => query.flag(true),
        // The specification wants the newest version that is supported in full.
        CL_DEVICE_OPENCL_C_VERSION => query.text("OpenCL C 1.2 Katydid"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => query.uint(make_version(1, 2, 0)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let versions = features::LANGUAGE_VERSIONS.iter();
            query.names_with_versions(versions.map(|version| ("OpenCL C", *version)))
        }
        CL_DEVICE_OPENCL_C_FEATURES => {
            let features = features::LANGUAGE_FEATURES.iter();
            query.names_with_versions(features.map(|feature| (*feature, [3, 0, 0])))
        }
        CL_DEVICE_IL_VERSION => {
            let names = spirv.map(|[major, minor, _]| format!("SPIR-V_{major}.{minor}"));
            query.text(Vec::from_iter(names).join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            query.names_with_versions(spirv.map(|version| ("SPIR-V", *version)))
        }
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => query.text_pointers(SPIRV_INSTRUCTION_SETS),
        CL_DEVICE_SPIRV_EXTENSIONS => query.text_pointers(SPIRV_EXTENSIONS),
        CL_DEVICE_SPIRV_CAPABILITIES => {
            let numbers = SPIRV_CAPABILITIES.iter().map(|&each| each as cl_uint);
            query.list(&Vec::from_iter(numbers))
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => {
            query.flag(has("__opencl_c_generic_address_space"))
        }
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            query.flag(has("__opencl_c_work_group_collective_functions"))
        }
        _ => return None,
    })
}

fn images(name: cl_device_info, query: &Query) -> Option<Result<()>> {
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => query.flag(true),
        // Only the room for arguments limits them; these are the numbers that are tested.
        CL_DEVICE_MAX_READ_IMAGE_ARGS => query.uint(128),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => query.uint(64),
        CL_DEVICE_MAX_SAMPLERS => query.uint(32),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => query.uint(1),
        CL_DEVICE_IMAGE2D_MAX_WIDTH
        | CL_DEVICE_IMAGE2D_MAX_HEIGHT
        | CL_DEVICE_IMAGE3D_MAX_WIDTH
        | CL_DEVICE_IMAGE3D_MAX_HEIGHT
        | CL_DEVICE_IMAGE3D_MAX_DEPTH => query.size(image_format::MAX_EXTENT),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => query.size(image_format::MAX_BUFFER_EXTENT),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => query.size(image_format::MAX_LAYERS),
        _ => return None,
    })
}

/// Pipes, device-side queues, partitions and built-in kernels.
fn absent_features(name: cl_device_info, query: &Query) -> Option<Result<()>> {
    Some(match name {
        CL_DEVICE_PIPE_SUPPORT => query.flag(false),
        CL_DEVICE_MAX_PIPE_ARGS
        | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | CL_DEVICE_PIPE_MAX_PACKET_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS
        | CL_DEVICE_PARTITION_MAX_SUB_DEVICES => query.uint(0),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
        | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES
        | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => query.ulong(0),
        CL_DEVICE_PARTITION_PROPERTIES => query.list::<cl_device_partition_property>(&[0]),
        CL_DEVICE_PARTITION_TYPE | CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => query.list::<u8>(&[]),
        CL_DEVICE_PARENT_DEVICE => query.null(),
        CL_DEVICE_BUILT_IN_KERNELS => query.text(""),
        _ => return None,
    })
}
