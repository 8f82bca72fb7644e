//! The module's structures and numbers, under its own names. `series` has what differs by release.
//!
//! Fields whose names start with `_` stand for runs that Katydid leaves zero. A structure marked
//! `at_least` holds a class's parameters, of which older series read only the start. A constant
//! that the headers do not name is followed by the C expression that gives it.
#![allow(non_camel_case_types, non_snake_case, clippy::upper_case_acronyms)]

use std::mem::offset_of;

use bytemuck::Zeroable;

pub struct Layout {
    pub name: &'static str,
    pub bytes: usize,
    pub may_be_longer: bool,
    /// Each with its offset and size.
    pub fields: &'static [(&'static str, usize, usize)],
}

macro_rules! abi {
    (
        $(struct $name:ident { $($field:ident: $type:ty),* $(,)? } $($at_least:ident)?;)*
        $(const $constant:ident = $value:expr $(=> $in_c:literal)?;)*
    ) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Zeroable)]
            pub struct $name { $(pub $field: $type),* }
        )*
        $(pub const $constant: u32 = $value;)*

        pub const LAYOUTS: &[Layout] = &[$(Layout {
            name: stringify!($name),
            bytes: size_of::<$name>(),
            may_be_longer: !stringify!($($at_least)?).is_empty(),
            fields: &[$((stringify!($field), offset_of!($name, $field), size_of::<$type>())),*],
        }),*];
        pub const CONSTANTS: &[(&str, u32)] = &[$(([$($in_c,)? stringify!($constant)][0], $constant)),*];
    };
}

abi! {
    struct nv_ioctl_rm_api_version_t { cmd: u32, reply: u32, versionString: [u8; 64] };
    struct nv_pci_info_t { domain: u32, bus: u8, slot: u8, function: u8, vendor_id: u16, device_id: u16 };
    struct nv_ioctl_card_info_t {
        valid: u8, pci_info: nv_pci_info_t, gpu_id: u32, interrupt_line: u16, _bars: [u64; 4],
        minor_number: u32, dev_name: [u8; 10],
    };
    struct nv_ioctl_register_fd_t { ctl_fd: i32 };
    struct nv_ioctl_alloc_os_event_t { hClient: u32, hDevice: u32, fd: u32, Status: u32 };
    struct NVOS00_PARAMETERS { hRoot: u32, hObjectParent: u32, hObjectOld: u32, status: u32 };
    struct NVOS02_PARAMETERS {
        hRoot: u32, hObjectParent: u32, hObjectNew: u32, hClass: u32, flags: u32, pMemory: u64,
        limit: u64, status: u32,
    };
    struct nv_ioctl_nvos02_parameters_with_fd { params: NVOS02_PARAMETERS, fd: i32 };
    struct NVOS33_PARAMETERS {
        hClient: u32, hDevice: u32, hMemory: u32, offset: u64, length: u64, pLinearAddress: u64,
        status: u32, flags: u32,
    };
    struct nv_ioctl_nvos33_parameters_with_fd { params: NVOS33_PARAMETERS, fd: i32 };
    struct NVOS46_PARAMETERS {
        hClient: u32, hDevice: u32, hDma: u32, hMemory: u32, offset: u64, length: u64, flags: u32,
        flags2: u32, kindOverride: u32, dmaOffset: u64, status: u32,
    };
    struct NVOS46_PARAMETERS_575 {
        hClient: u32, hDevice: u32, hDma: u32, hMemory: u32, offset: u64, length: u64, flags: u32,
        dmaOffset: u64, status: u32,
    };
    struct NVOS54_PARAMETERS {
        hClient: u32, hObject: u32, cmd: u32, flags: u32, params: u64, paramsSize: u32, status: u32,
    };
    struct NVOS64_PARAMETERS {
        hRoot: u32, hObjectParent: u32, hObjectNew: u32, hClass: u32, pAllocParms: u64,
        pRightsRequested: u64, paramsSize: u32, flags: u32, status: u32,
    };

    struct NV0080_ALLOC_PARAMETERS { deviceId: u32, hClientShare: u32, _rest: [u64; 6] };
    struct NV2080_ALLOC_PARAMETERS { subDeviceId: u32 };
    struct NV_VASPACE_ALLOCATION_PARAMETERS { _all: [u64; 7] } at_least;
    struct NV_MEMORY_VIRTUAL_ALLOCATION_PARAMS { offset: u64, limit: u64, hVASpace: u32 };
    struct NV_HOPPER_USERMODE_A_PARAMS { bBar1Mapping: u8, bPriv: u8 };
    struct NV_MEMORY_ALLOCATION_PARAMS {
        owner: u32, _type: u32, flags: u32, _shape: [u32; 3], attr: u32, attr2: u32,
        _format: [u64; 4], size: u64, alignment: u64, _rest: [u64; 6],
    } at_least;
    struct NV_CHANNEL_GROUP_ALLOCATION_PARAMETERS {
        hObjectError: u32, hObjectEccError: u32, hVASpace: u32, engineType: u32, _rest: u32,
    };
    struct NV_CTXSHARE_ALLOCATION_PARAMETERS { hVASpace: u32, flags: u32, subctxId: u32 };
    struct NV_CHANNEL_ALLOC_PARAMS {
        hObjectError: u32, hObjectBuffer: u32, gpFifoOffset: u64, gpFifoEntries: u32, flags: u32,
        hContextShare: u32, hVASpace: u32, hUserdMemory: [u32; 8], userdOffset: [u64; 8],
        engineType: u32, _rest: [u32; 59],
    } at_least;
    struct NVB0B5_ALLOCATION_PARAMETERS { version: u32, engineType: u32 };
    struct NV0005_ALLOC_PARAMETERS {
        hParentClient: u32, hSrcResource: u32, hClass: u32, notifyIndex: u32, data: u64,
    };

    struct NV0000_CTRL_GPU_GET_ID_INFO_V2_PARAMS { gpuId: u32, gpuFlags: u32, deviceInstance: u32, _rest: [u32; 5] };
    struct NV2080_CTRL_GPU_GET_NAME_STRING_PARAMS { gpuNameStringFlags: u32, gpuNameString: [u8; 128] };
    struct NV2080_CTRL_GPU_GET_GID_INFO_PARAMS { index: u32, flags: u32, length: u32, data: [u8; 256] };
    struct NV2080_CTRL_FB_INFO { index: u32, data: u32 };
    struct NV2080_CTRL_FB_GET_INFO_V2_PARAMS { fbInfoListSize: u32, fbInfoList: [NV2080_CTRL_FB_INFO; 128] };
    struct NV2080_CTRL_GR_INFO { index: u32, data: u32 };
    struct NV2080_CTRL_GR_GET_INFO_PARAMS { grInfoListSize: u32, grInfoList: u64, grRouteInfo: [u64; 2] };
    struct NV2080_CTRL_CE_GET_CAPS_V2_PARAMS { ceEngineType: u32, capsTbl: [u8; 2] };
    struct NV2080_CTRL_EVENT_SET_NOTIFICATION_PARAMS { event: u32, action: u32, _rest: [u32; 3] };
    struct NVA06C_CTRL_GPFIFO_SCHEDULE_PARAMS { bEnable: u8, bSkipSubmit: u8, _rest: u8 };
    struct NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN_PARAMS { workSubmitToken: u32 };
    struct NvNotification { timeStamp: [u32; 2], info32: u32, info16: u16, status: u16 };

    const NV_ESC_CARD_INFO = 200;
    const NV_ESC_REGISTER_FD = 201;
    const NV_ESC_ALLOC_OS_EVENT = 206;
    const NV_ESC_CHECK_VERSION_STR = 210;
    const NV_ESC_RM_ALLOC_MEMORY = 0x27;
    const NV_ESC_RM_FREE = 0x29;
    const NV_ESC_RM_CONTROL = 0x2a;
    const NV_ESC_RM_ALLOC = 0x2b;
    const NV_ESC_RM_MAP_MEMORY = 0x4e;
    const NV_ESC_RM_MAP_MEMORY_DMA = 0x57;
    const NV_RM_API_VERSION_CMD_QUERY = b'2' as u32;
    const NV_ERR_GPU_IS_LOST = 0x0f;
    const NV_ERR_INSUFFICIENT_RESOURCES = 0x1a;
    const NV_ERR_NO_MEMORY = 0x51;

    const NV01_ROOT_CLIENT = 0x41;
    const NV01_DEVICE_0 = 0x80;
    const NV20_SUBDEVICE_0 = 0x2080;
    const FERMI_VASPACE_A = 0x90f1;
    const NV01_MEMORY_VIRTUAL = 0x70;
    const NV01_MEMORY_SYSTEM = 0x3e;
    const NV01_MEMORY_SYSTEM_OS_DESCRIPTOR = 0x71;
    const NV01_MEMORY_LOCAL_USER = 0x40;
    const NV01_EVENT_OS_EVENT = 0x79;
    const HOPPER_USERMODE_A = 0xc661;
    const KEPLER_CHANNEL_GROUP_A = 0xa06c;
    const FERMI_CONTEXT_SHARE_A = 0x9067;

    const NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2 = 0x205;
    const NV2080_CTRL_CMD_GPU_GET_NAME_STRING = 0x2080_0110;
    const NV2080_CTRL_CMD_GPU_GET_GID_INFO = 0x2080_014a;
    const NV2080_CTRL_CMD_EVENT_SET_NOTIFICATION = 0x2080_0301;
    const NV2080_CTRL_CMD_GR_GET_INFO = 0x2080_1201;
    const NV2080_CTRL_CMD_FB_GET_INFO_V2 = 0x2080_1303;
    const NV2080_CTRL_CMD_CE_GET_CAPS_V2 = 0x2080_2a03;
    const NVA06C_CTRL_CMD_GPFIFO_SCHEDULE = 0xa06c_0101;
    const NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN = 0xc36f_0108;

    const NV2080_GPU_CMD_GPU_GET_GID_FLAGS_FORMAT_BINARY = 2;
    const NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE = 0x09;
    const NV2080_CTRL_FB_INFO_INDEX_L2CACHE_SIZE = 0x1b;
    const NV2080_CTRL_GR_INFO_INDEX_SHADER_PIPE_SUB_COUNT = 9;
    const NV2080_CTRL_EVENT_SET_NOTIFICATION_ACTION_REPEAT = 2;
    const NV2080_NOTIFIERS_FIFO_EVENT_MTHD = 35;
    const NV2080_ENGINE_TYPE_GRAPHICS = 1;
    const NV2080_ENGINE_TYPE_COPY0 = 9;
    const NV01_EVENT_NONSTALL_INTR = 0x0800_0000;
    const NV01_EVENT_WITHOUT_EVENT_DATA = 0x1000_0000;
    const NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT_ASYNC = 1;
    const NVOS32_ALLOC_FLAGS_ALIGNMENT_FORCE = 0x100;
    const NVOS32_ALLOC_FLAGS_MAP_NOT_REQUIRED = 0x8000;
    const NVC361_TIME_0 = 0x80;
    const NVC361_TIME_1 = 0x84;
    const NVC361_NOTIFY_CHANNEL_PENDING = 0x90;

    const HOST_ATTR = 1 << 23 | 1 << 25 | 1 << 27 | 1 << 29
        => "DRF_DEF(OS32, _ATTR, _PAGE_SIZE, _4KB) | DRF_DEF(OS32, _ATTR, _LOCATION, _PCI) \
            | DRF_DEF(OS32, _ATTR, _PHYSICALITY, _NONCONTIGUOUS) | DRF_DEF(OS32, _ATTR, _COHERENCY, _CACHED)";
    const HOST_ATTR2 = 1 | 2 << 2
        => "DRF_DEF(OS32, _ATTR2, _ZBC, _PREFER_NO_ZBC) | DRF_DEF(OS32, _ATTR2, _GPU_CACHEABLE, _NO)";
    const PIN_FLAGS = 1 << 4 | 1 << 12 | 1 << 30
        => "DRF_DEF(OS02, _FLAGS, _PHYSICALITY, _NONCONTIGUOUS) | DRF_DEF(OS02, _FLAGS, _LOCATION, _PCI) \
            | DRF_DEF(OS02, _FLAGS, _COHERENCY, _CACHED) | DRF_DEF(OS02, _FLAGS, _MAPPING, _NO_MAP)";
    const VIDEO_ATTR = 3 << 23 | 3 << 27
        => "DRF_DEF(OS32, _ATTR, _PAGE_SIZE, _HUGE) | DRF_DEF(OS32, _ATTR, _PHYSICALITY, _ALLOW_NONCONTIGUOUS)";
    const VIDEO_ATTR2 = 1 | 1 << 2 | 1 << 20
        => "DRF_DEF(OS32, _ATTR2, _ZBC, _PREFER_NO_ZBC) | DRF_DEF(OS32, _ATTR2, _GPU_CACHEABLE, _YES) \
            | DRF_DEF(OS32, _ATTR2, _PAGE_SIZE_HUGE, _2MB)";
    const MAP_FIXED = 1 << 15 => "DRF_DEF(OS46, _FLAGS, _DMA_OFFSET_FIXED, _TRUE)";
    const MAP_HOST = 1 << 4 | 1 << 8
        => "DRF_DEF(OS46, _FLAGS, _CACHE_SNOOP, _ENABLE) | DRF_DEF(OS46, _FLAGS, _PAGE_SIZE, _4KB)";
    // The headers give a capability as `byte:mask`.
    const CE_GRCE = 0x01 => "(0 ? NV2080_CTRL_CE_CAPS_CE_GRCE) << 8 * (1 ? NV2080_CTRL_CE_CAPS_CE_GRCE)";
    const CE_SHARED = 0x02 => "(0 ? NV2080_CTRL_CE_CAPS_CE_SHARED) << 8 * (1 ? NV2080_CTRL_CE_CAPS_CE_SHARED)";
    const USERD_GP_PUT = 0x8c => "offsetof(Nvc86fControl, GPPut)";
}

/// All zeroes, the default of every structure here.
pub fn zeroed<T: Zeroable>() -> T {
    T::zeroed()
}
