//! The state that a kernel finds when it starts.

use bytemuck::{Pod, Zeroable};

/// Generic addresses of OpenCL's local memory (the chip's shared memory) start here.
pub const LOCAL_WINDOW: u64 = 0xfe << 32;
/// Generic addresses of OpenCL's private memory (the chip's local memory) start here.
pub const PRIVATE_WINDOW: u64 = 0xff << 32;

/// The most work-items in a group.
pub const MAX_GROUP_SIZE: u32 = 1024;
/// The most local memory of a group, [`LOCAL_RESERVED_BYTES`] included.
pub const MAX_LOCAL_BYTES: u32 = 227 * 1024;
/// Local memory starts with these unused bytes, so that no object has the null address.
pub const LOCAL_RESERVED_BYTES: u32 = 16;
/// The most private memory of a work-item.
pub const MAX_PRIVATE_BYTES: u32 = 512 * 1024 - 16;
/// The most bytes that a kernel's arguments take after the header. An image counts as 8
/// bytes here, whatever its descriptor takes in the bank.
pub const MAX_ARGUMENT_BYTES: u32 = 4096;
/// The most bytes of program-scope variables and constants.
pub const MAX_DATA_BYTES: u32 = 256 << 20;
/// Every buffer and data segment starts at a multiple of this.
pub const BUFFER_ALIGNMENT: u64 = 128;

/// The start of constant bank 0.
///
/// One NDRange may be several launches: a box of its groups each. Hardware group ids count
/// from the box's corner, so `global id = first_global_id + hardware group id * local_size +
/// local id`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct LaunchHeader {
    /// The size of this launch's groups.
    pub local_size: [u32; 3],
    pub work_dim: u32,
    /// The global id of this launch's first work-item, global offset included.
    pub first_global_id: [u64; 3],
    /// The NDRange's id of this launch's first group.
    pub first_group: [u64; 3],
    /// The groups of the whole NDRange.
    pub group_count: [u64; 3],
    pub global_size: [u64; 3],
    pub global_offset: [u64; 3],
    /// Differs from `local_size` in the partial groups at the edge of a non-uniform NDRange.
    pub enqueued_local_size: [u32; 3],
    pub reserved: u32,
    /// The address of the program's [`crate::DataSegment`].
    pub data_segment: u64,
    /// The address of a [`PrintfHeader`], if the kernel prints.
    pub printf_buffer: u64,
    pub padding: u64,
}

/// Where arguments start in constant bank 0.
pub const ARGUMENTS_OFFSET: u32 = size_of::<LaunchHeader>() as u32;

/// The start of a launch's printf buffer. Records follow it.
///
/// A call adds its record's size to `used` atomically, and writes the record only if it ends
/// within `capacity`; the first that does not fit leaves an invalid index. A record is a `u64`
/// index into [`crate::Program::printf_calls`], the format's address in the data segment, then
/// the values, each padded to a multiple of 8 bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PrintfHeader {
    pub used: u64,
    pub capacity: u64,
}
