//! What of SPIR-V a module may use.

use std::ffi::CStr;

use spirv::Capability::{self, *};

pub const SPIRV_INSTRUCTION_SETS: &[&CStr] = &[c"OpenCL.std"];

pub const SPIRV_EXTENSIONS: &[&CStr] = &[
    c"SPV_KHR_bit_instructions",
    c"SPV_KHR_integer_dot_product",
    c"SPV_KHR_linkonce_odr",
    c"SPV_KHR_no_integer_wrap_decoration",
    c"SPV_KHR_subgroup_rotate",
];

pub const SPIRV_CAPABILITIES: &[Capability] = &[
    Addresses,
    BitInstructions,
    DotProduct,
    DotProductInput4x8Bit,
    DotProductInput4x8BitPacked,
    Float16,
    Float16Buffer,
    Float64,
    GenericPointer,
    GroupNonUniform,
    GroupNonUniformArithmetic,
    GroupNonUniformBallot,
    GroupNonUniformClustered,
    GroupNonUniformRotateKHR,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformVote,
    Groups,
    Image1D,
    ImageBasic,
    ImageBuffer,
    ImageReadWrite,
    Int8,
    Int16,
    Int64,
    Int64Atomics,
    Kernel,
    Linkage,
    LiteralSampler,
    Sampled1D,
    SampledBuffer,
    SubgroupDispatch,
    Vector16,
];

/// SPIR-V has no array of length 0, so this length, which no memory could hold, stands for it.
/// Program binaries may contain it.
pub const EMPTY_ARRAY_LENGTH: u64 = 1 << 62;

/// A string of this, a dot, a kernel's name and a dot says that its `vec_type_hint` is unsigned.
pub const UNSIGNED_HINT_NOTE: &str = "kernel_unsigned_hint";
