//! The messages of the NVIF ioctl, which makes class objects. The kernel keeps their layouts in
//! `include/nvif/{ioctl,cl0080}.h` and not among its uapi headers.

use bytemuck::{Pod, Zeroable};

pub const TYPE_SCLASS: u8 = 1;
pub const TYPE_NEW: u8 = 2;
pub const TYPE_DEL: u8 = 3;
pub const TYPE_MTHD: u8 = 4;

/// The message is for the object that the header names, or for the file if that is 0.
pub const ROUTE_OBJECT: u8 = 0;
/// The message is for the channel in the header's token.
pub const ROUTE_CHANNEL: u8 = 0xff;

pub const CLASS_DEVICE: u32 = 0x80;
pub const CLASS_COMPUTE: u32 = 0xcbc0;
pub const CLASS_COPY: u32 = 0xc8b5;

/// `struct nvif_ioctl_v0`
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Header {
    pub version: u8,
    pub kind: u8,
    pub pad: [u8; 4],
    pub owner: u8,
    pub route: u8,
    pub token: u64,
    pub object: u64,
}

impl Header {
    pub fn for_channel(kind: u8, channel: u32) -> Self {
        Self {
            kind,
            route: ROUTE_CHANNEL,
            token: channel.into(),
            ..Self::default()
        }
    }

    pub fn for_object(kind: u8, object: u64) -> Self {
        Self {
            kind,
            route: ROUTE_OBJECT,
            object,
            ..Self::default()
        }
    }
}

/// `struct nvif_ioctl_sclass_v0`, which `count` [`Class`]es follow.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ClassList {
    pub header: Header,
    pub version: u8,
    /// Goes in as the room for classes, and comes back as their true number.
    pub count: u8,
    pub pad: [u8; 6],
}

/// `struct nvif_ioctl_sclass_oclass_v0`
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Class {
    pub class: u32,
    pub min_version: i16,
    pub max_version: i16,
}

/// `struct nvif_ioctl_new_v0`
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct New {
    pub header: Header,
    pub version: u8,
    pub pad: [u8; 6],
    pub route: u8,
    pub token: u64,
    /// The caller's name for the object, unique in the file.
    pub object: u64,
    /// The firmware's name for the object.
    pub handle: u32,
    pub class: u32,
}

/// `struct nvif_ioctl_mthd_v0` with `struct nv_device_info_v0`
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct DeviceInfo {
    pub header: Header,
    pub method_version: u8,
    pub method: u8,
    pub method_pad: [u8; 6],
    pub version: u8,
    pub platform: u8,
    pub chipset: u16,
    pub revision: u8,
    pub family: u8,
    pub pad: [u8; 2],
    pub ram_size: u64,
    pub ram_user: u64,
    pub chip: [u8; 16],
    pub name: [u8; 64],
}

const _: () = assert!(size_of::<Header>() == 24 && size_of::<ClassList>() == 32);
const _: () = assert!(size_of::<New>() == 56 && size_of::<DeviceInfo>() == 136);
