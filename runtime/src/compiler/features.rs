//! The optional parts of OpenCL that Katydid has. Device queries and clang's macros both come
//! from these lists, so they cannot disagree.

/// A name with its major, minor and patch version.
pub type Versioned = (&'static str, [u32; 3]);

const FIRST: [u32; 3] = [1, 0, 0];

/// Extensions of the API alone.
pub const API_EXTENSIONS: &[Versioned] = &[
    ("cl_khr_command_buffer", [0, 9, 8]),
    ("cl_khr_create_command_queue", FIRST),
    ("cl_khr_device_uuid", FIRST),
    ("cl_khr_extended_versioning", FIRST),
    ("cl_khr_icd", FIRST),
    ("cl_khr_il_program", FIRST),
    ("cl_khr_image2d_from_buffer", FIRST),
    ("cl_khr_pci_bus_info", FIRST),
    ("cl_khr_semaphore", FIRST),
    ("cl_khr_spirv_linkonce_odr", FIRST),
    ("cl_khr_spirv_no_integer_wrap_decoration", FIRST),
    ("cl_khr_spirv_queries", FIRST),
    ("cl_khr_suggested_local_work_size", FIRST),
];

/// Extensions of the API that need a kernel driver which shares with others.
pub const SHARING_EXTENSIONS: &[Versioned] = &[
    ("cl_khr_external_memory", [1, 0, 1]),
    ("cl_khr_external_memory_dma_buf", FIRST),
    ("cl_khr_external_semaphore", [1, 0, 1]),
    ("cl_khr_external_semaphore_opaque_fd", FIRST),
    ("cl_khr_external_semaphore_sync_fd", FIRST),
];

/// Extensions of the language, each of which is a macro too.
pub const LANGUAGE_EXTENSIONS: &[Versioned] = &[
    ("cl_khr_3d_image_writes", FIRST),
    ("cl_khr_byte_addressable_store", FIRST),
    ("cl_khr_extended_bit_ops", FIRST),
    ("cl_khr_fp16", FIRST),
    ("cl_khr_fp64", FIRST),
    ("cl_khr_global_int32_base_atomics", FIRST),
    ("cl_khr_global_int32_extended_atomics", FIRST),
    ("cl_khr_int64_base_atomics", FIRST),
    ("cl_khr_int64_extended_atomics", FIRST),
    ("cl_khr_integer_dot_product", [2, 0, 0]),
    ("cl_khr_local_int32_base_atomics", FIRST),
    ("cl_khr_local_int32_extended_atomics", FIRST),
    ("cl_khr_subgroup_ballot", FIRST),
    ("cl_khr_subgroup_clustered_reduce", FIRST),
    ("cl_khr_subgroup_extended_types", FIRST),
    ("cl_khr_subgroup_non_uniform_arithmetic", FIRST),
    ("cl_khr_subgroup_non_uniform_vote", FIRST),
    ("cl_khr_subgroup_rotate", FIRST),
    ("cl_khr_subgroup_shuffle", FIRST),
    ("cl_khr_subgroup_shuffle_relative", FIRST),
    ("cl_khr_subgroups", FIRST),
];

/// OpenCL C 3.0's feature macros.
pub const LANGUAGE_FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

pub const LANGUAGE_VERSIONS: &[[u32; 3]] = &[[1, 0, 0], [1, 1, 0], [1, 2, 0], [3, 0, 0]];

pub const SPIRV_VERSIONS: &[[u32; 3]] = &[[1, 0, 0], [1, 1, 0], [1, 2, 0], [1, 3, 0], [1, 4, 0]];

/// Those of any device.
pub fn extensions() -> impl Iterator<Item = Versioned> {
    offered(true)
}

pub fn offered(can_share: bool) -> impl Iterator<Item = Versioned> {
    let sharing = if can_share { SHARING_EXTENSIONS } else { &[] };
    [API_EXTENSIONS, sharing, LANGUAGE_EXTENSIONS]
        .into_iter()
        .flatten()
        .copied()
}

/// Whether `name` is one of the extensions or language features.
pub fn has(name: &str) -> bool {
    LANGUAGE_FEATURES.contains(&name) || extensions().any(|(extension, _)| extension == name)
}
