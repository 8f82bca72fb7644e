//! Images and samplers as kernel arguments.
//!
//! An image is linear memory that kernels reach with ordinary loads and stores. They read whole
//! aligned words, so the words that hold its first and last bytes must be mapped.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageShape {
    Line,
    LineArray,
    Buffer,
    Plane,
    PlaneArray,
    Volume,
}

impl ImageShape {
    /// The coordinates that are filtered. An array has one more, for its layers.
    pub fn dimensions(self) -> usize {
        match self {
            Self::Line | Self::LineArray | Self::Buffer => 1,
            Self::Plane | Self::PlaneArray => 2,
            Self::Volume => 3,
        }
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::LineArray | Self::PlaneArray)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageAccess {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// What an image argument puts in the bank.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ImageDescriptor {
    /// This is a multiple of a channel's size, and the pitches of a texel's.
    pub address: u64,
    /// The bytes between slices of a volume, or between layers of either kind of array.
    pub slice_pitch: u64,
    /// The size along each coordinate, in their order: layers are the one after the last dimension.
    pub extent: [u32; 3],
    pub row_pitch: u32,
    pub format: ImageFormat,
}

/// How a texel is stored.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct ImageFormat {
    /// The `cl_channel_order`.
    pub order: u16,
    /// The `cl_channel_type`.
    pub channel_type: u16,
    /// Turns a normalised channel's integer into its value.
    pub scale: f32,
    /// Where red, green, blue and alpha lie in a texel, or [`Self::ABSENT`].
    pub offsets: [u8; 4],
    pub texel_bytes: u8,
    pub channel_bytes: u8,
    /// 1 or 0.
    pub is_signed: u8,
    /// 1 or 0.
    pub is_float: u8,
}

const NONE: u8 = ImageFormat::ABSENT;

/// Each `cl_channel_order`, and which stored channel gives red, green, blue and alpha.
const ORDERS: [(u16, [u8; 4]); 11] = [
    (0x10b0, [0, NONE, NONE, NONE]), // CL_R
    (0x10b1, [NONE, NONE, NONE, 0]), // CL_A
    (0x10b2, [0, 1, NONE, NONE]),    // CL_RG
    (0x10b3, [0, NONE, NONE, 1]),    // CL_RA
    (0x10b5, [0, 1, 2, 3]),          // CL_RGBA
    (0x10b6, [2, 1, 0, 3]),          // CL_BGRA
    (0x10b7, [1, 2, 3, 0]),          // CL_ARGB
    (0x10b8, [0, 0, 0, 0]),          // CL_INTENSITY
    (0x10b9, [0, 0, 0, NONE]),       // CL_LUMINANCE
    (0x10bd, [0, NONE, NONE, NONE]), // CL_DEPTH
    (0x10c3, [3, 2, 1, 0]),          // CL_ABGR
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Signed,
    Unsigned,
    Float,
}

/// Each `cl_channel_type`, and its size.
const CHANNEL_TYPES: [(u16, u8, Number); 12] = [
    (0x10d0, 1, Number::Signed),   // CL_SNORM_INT8
    (0x10d1, 2, Number::Signed),   // CL_SNORM_INT16
    (0x10d2, 1, Number::Unsigned), // CL_UNORM_INT8
    (0x10d3, 2, Number::Unsigned), // CL_UNORM_INT16
    (0x10d7, 1, Number::Signed),   // CL_SIGNED_INT8
    (0x10d8, 2, Number::Signed),   // CL_SIGNED_INT16
    (0x10d9, 4, Number::Signed),   // CL_SIGNED_INT32
    (0x10da, 1, Number::Unsigned), // CL_UNSIGNED_INT8
    (0x10db, 2, Number::Unsigned), // CL_UNSIGNED_INT16
    (0x10dc, 4, Number::Unsigned), // CL_UNSIGNED_INT32
    (0x10dd, 2, Number::Float),    // CL_HALF_FLOAT
    (0x10de, 4, Number::Float),    // CL_FLOAT
];

impl ImageFormat {
    pub const ABSENT: u8 = u8::MAX;
    /// SPIR-V numbers orders from this `cl_channel_order` on.
    pub const FIRST_ORDER: u16 = ORDERS[0].0;
    /// SPIR-V numbers channel types from this `cl_channel_type` on.
    pub const FIRST_CHANNEL_TYPE: u16 = CHANNEL_TYPES[0].0;

    /// The format, if kernels can read and write it. OpenCL does not allow every such pair.
    pub fn new(order: u32, channel_type: u32) -> Option<Self> {
        let &(order, channels) = ORDERS.iter().find(|known| u32::from(known.0) == order)?;
        let &(channel_type, channel_bytes, number) =
            (CHANNEL_TYPES.iter()).find(|known| u32::from(known.0) == channel_type)?;
        let last_channel = channels.into_iter().filter(|&c| c != NONE).max()?;
        let is_signed = u8::from(number == Number::Signed);
        let greatest = (1u64 << (8 * channel_bytes - is_signed)) - 1;
        Some(Self {
            order,
            channel_type,
            scale: 1.0 / greatest as f32,
            offsets: channels.map(|channel| channel.saturating_mul(channel_bytes)),
            texel_bytes: (last_channel + 1) * channel_bytes,
            channel_bytes,
            is_signed,
            is_float: (number == Number::Float).into(),
        })
    }
}

/// The parts of a sampler argument's `u32`. They are clang's `CLK_` constants.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;
    pub const ADDRESS_MASK: u32 = 0xe;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;
}
