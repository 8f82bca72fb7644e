//! A compiled program.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub kernels: Vec<Kernel>,
    pub data: DataSegment,
    pub printf_calls: Vec<PrintfCall>,
}

/// Program-scope variables and constants, which live in global memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataSegment {
    pub bytes: Vec<u8>,
    /// Offsets of the 64-bit words to which the loader adds the segment's address.
    pub relocations: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub code: MachineCode,
    pub args: Vec<Arg>,
    /// The bytes of constant bank 0 that the header and the arguments take.
    pub bank_bytes: u32,
    pub required_group_size: Option<[u32; 3]>,
    /// How many sub-groups a group must have.
    pub required_sub_groups: Option<u32>,
    /// The kernel's attributes, spelt as in OpenCL C.
    pub attributes: String,
    pub prints: bool,
}

/// Position-independent instructions, and the resources that they need.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// Registers to declare for each work-item, the hardware's two included.
    pub registers: u32,
    pub barriers: u32,
    /// The end of the kernel's own local variables. Local arguments are placed after it.
    pub local_bytes: u32,
    /// Private memory of each work-item, from address 0, spills included.
    pub private_bytes: u32,
    pub spill_bytes: u32,
}

impl MachineCode {
    /// The largest group whose registers fit an SM: each quarter has 512 for each lane, granted
    /// in eights.
    pub fn max_group_size(&self) -> u32 {
        let warps_per_quarter = 512 / self.registers.max(1).next_multiple_of(8);
        (warps_per_quarter * 4 * 32).min(crate::MAX_GROUP_SIZE)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arg {
    pub kind: ArgKind,
    /// Its place in constant bank 0.
    pub offset: u32,
    pub name: String,
    /// The type as OpenCL C spells it, such as `float4*`. Empty if the module does not say.
    pub type_name: String,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgKind {
    /// A 64-bit address.
    Global,
    /// A 64-bit address.
    Constant,
    /// A 32-bit address in local memory, a multiple of `align`.
    Local { align: u32 },
    /// The caller's bytes.
    Value { size: u32 },
    /// An [`crate::ImageDescriptor`].
    Image {
        shape: crate::ImageShape,
        access: crate::ImageAccess,
    },
    /// A `u32` of [`crate::sampler`]'s constants.
    Sampler,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrintfCall {
    pub values: Vec<PrintfValue>,
}

/// One argument of a printf call. Vectors are packed, with no padding after a third lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PrintfValue {
    Integer {
        lane_bytes: u8,
        lanes: u8,
    },
    Float {
        lane_bytes: u8,
        lanes: u8,
    },
    /// A 64-bit address. For `%s` it lies in the data segment.
    Pointer,
}
