//! The optional parts of OpenCL that Katydid has. Device queries and clang's macros both come
//! from these lists, so they cannot disagree.

/// A name with its major, minor and patch version.
pub type Versioned = (&'static str, [u32; 3]);

const FIRST: [u32; 3] = [1, 0, 0];

/// Extensions of the API alone.
pub const API_EXTENSIONS: &[Versioned] = &[
    ("cl_khr_create_command_queue", FIRST),
    ("cl_khr_device_uuid", FIRST),
    ("cl_khr_extended_versioning", FIRST),
    ("cl_khr_icd", FIRST),
    ("cl_khr_il_program", FIRST),
    ("cl_khr_image2d_from_buffer", FIRST),
    ("cl_khr_pci_bus_info", FIRST),
    ("cl_khr_suggested_local_work_size", FIRST),
];

/// Extensions of the language, each of which is a macro too.
pub const LANGUAGE_EXTENSIONS: &[Versioned] = &[
    ("cl_khr_3d_image_writes", FIRST),
    ("cl_khr_byte_addressable_store", FIRST),
    ("cl_khr_fp64", FIRST),
    ("cl_khr_global_int32_base_atomics", FIRST),
    ("cl_khr_global_int32_extended_atomics", FIRST),
    ("cl_khr_local_int32_base_atomics", FIRST),
    ("cl_khr_local_int32_extended_atomics", FIRST),
];

/// OpenCL C 3.0's feature macros.
pub const LANGUAGE_FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_fp64",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_read_write_images",
];

pub const LANGUAGE_VERSIONS: &[[u32; 3]] = &[[1, 0, 0], [1, 1, 0], [1, 2, 0], [3, 0, 0]];

pub const SPIRV_VERSIONS: &[[u32; 3]] = &[[1, 0, 0], [1, 1, 0], [1, 2, 0], [1, 3, 0], [1, 4, 0]];

pub fn extensions() -> impl Iterator<Item = Versioned> {
    API_EXTENSIONS.iter().chain(LANGUAGE_EXTENSIONS).copied()
}

/// Whether `name` is one of the extensions or language features.
pub fn has(name: &str) -> bool {
    LANGUAGE_FEATURES.contains(&name) || extensions().any(|(extension, _)| extension == name)
}
