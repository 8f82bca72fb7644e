//! The kernel's ioctl numbers and structures, under the names of its uapi headers.
//!
//! Each is declared once. The same declarations feed a test that compiles them against the
//! headers.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

/// An ioctl whose argument is a `T`.
#[derive(Clone, Copy)]
pub struct Request<T> {
    pub name: &'static str,
    pub code: u32,
    argument: PhantomData<T>,
}

const WRITE: u32 = 1;
const READ_WRITE: u32 = 3;

const fn encode(direction: u32, family: u8, number: u32, size: usize) -> u32 {
    direction << 30 | (size as u32) << 16 | (family as u32) << 8 | number
}

const NVIF_NUMBER: u32 = 0x47;

/// NVIF has no fixed argument: its request carries the length of the message.
pub const fn nvif_code(message_bytes: usize) -> u32 {
    encode(READ_WRITE, b'd', NVIF_NUMBER, message_bytes)
}

/// The length of the message, if `code` is an NVIF request.
pub fn nvif_message_bytes(code: u32) -> Option<usize> {
    let bytes = (code >> 16 & 0x3fff) as usize;
    (code == nvif_code(bytes)).then_some(bytes)
}

macro_rules! structures {
    ($($name:ident = $c_name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[doc = concat!("`struct ", stringify!($c_name), "`")]
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
            pub struct $name { $(pub $field: $type),* }
        )*

        /// Fields whose names start with `_` are padding that C leaves unnamed.
        #[cfg(test)]
        fn layouts() -> Vec<(String, u64)> {
            let mut facts = Vec::new();
            $(
                let c_type = concat!("struct ", stringify!($c_name));
                facts.push((format!("sizeof({c_type})"), size_of::<$name>() as u64));
                $(
                    let field = stringify!($field);
                    if !field.starts_with('_') {
                        let offset = std::mem::offset_of!($name, $field) as u64;
                        facts.push((format!("offsetof({c_type}, {field})"), offset));
                        let size = size_of::<$type>() as u64;
                        facts.push((format!("sizeof((({c_type} *)0)->{field})"), size));
                    }
                )*
            )*
            facts
        }
    };
}

macro_rules! requests {
    ($($prefix:literal $name:ident: $type:ty = $direction:ident, $family:literal, $number:literal;)*) => {
        $(
            pub const $name: Request<$type> = Request {
                name: stringify!($name),
                code: encode($direction, $family, $number, size_of::<$type>()),
                argument: PhantomData,
            };
        )*

        /// The name of a request, if it is one of ours.
        pub fn request_name(code: u32) -> Option<&'static str> {
            $(if code == $name.code { return Some($name.name); })*
            nvif_message_bytes(code).map(|_| "NVIF")
        }

        #[cfg(test)]
        fn request_codes() -> Vec<(String, u64)> {
            vec![$((concat!($prefix, stringify!($name)).into(), $name.code.into())),*]
        }
    };
}

macro_rules! constants {
    ($($prefix:literal { $($name:ident: $type:ty = $value:expr;)* })*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        fn constant_values() -> Vec<(String, u64)> {
            vec![$($((concat!($prefix, stringify!($name)).into(), $name.into())),*),*]
        }
    };
}

structures! {
    Version = drm_version {
        version_major: i32, version_minor: i32, version_patchlevel: i32, _pad: u32,
        name_len: u64, name: u64, date_len: u64, date: u64, desc_len: u64, desc: u64,
    }
    GemClose = drm_gem_close { handle: u32, pad: u32 }
    PrimeHandle = drm_prime_handle { handle: u32, flags: u32, fd: i32 }
    CreateDumb = drm_mode_create_dumb {
        height: u32, width: u32, bpp: u32, flags: u32, handle: u32, pitch: u32, size: u64,
    }

    SyncobjCreate = drm_syncobj_create { handle: u32, flags: u32 }
    SyncobjDestroy = drm_syncobj_destroy { handle: u32, pad: u32 }
    SyncobjHandle = drm_syncobj_handle { handle: u32, flags: u32, fd: i32, pad: u32 }
    SyncobjWait = drm_syncobj_wait {
        handles: u64, timeout_nsec: i64, count_handles: u32, flags: u32,
        first_signaled: u32, pad: u32, deadline_nsec: u64,
    }
    SyncobjArray = drm_syncobj_array { handles: u64, count_handles: u32, pad: u32 }
    SyncobjEventfd = drm_syncobj_eventfd { handle: u32, flags: u32, point: u64, fd: i32, pad: u32 }
    SyncFileInfo = sync_file_info {
        name: [u8; 32], status: i32, flags: u32, num_fences: u32, pad: u32, sync_fence_info: u64,
    }
    SyncMerge = sync_merge_data { name: [u8; 32], fd2: i32, fence: i32, flags: u32, pad: u32 }
    ExportSyncFile = dma_buf_export_sync_file { flags: u32, fd: i32 }
    VgemFenceAttach = drm_vgem_fence_attach { handle: u32, flags: u32, out_fence: u32, pad: u32 }
    VgemFenceSignal = drm_vgem_fence_signal { fence: u32, flags: u32 }

    GetParam = drm_nouveau_getparam { param: u64, value: u64 }
    ChannelAlloc = drm_nouveau_channel_alloc {
        fb_ctxdma_handle: u32, tt_ctxdma_handle: u32, channel: i32, pushbuf_domains: u32,
        notifier_handle: u32, subchan: [u32; 16], nr_subchan: u32,
    }
    ChannelFree = drm_nouveau_channel_free { channel: i32 }
    GemInfo = drm_nouveau_gem_info {
        handle: u32, domain: u32, size: u64, offset: u64, map_handle: u64,
        tile_mode: u32, tile_flags: u32,
    }
    GemNew = drm_nouveau_gem_new { info: GemInfo, channel_hint: u32, align: u32 }
    GemCpuPrep = drm_nouveau_gem_cpu_prep { handle: u32, flags: u32 }
    SyncPoint = drm_nouveau_sync { flags: u32, handle: u32, timeline_value: u64 }
    VmInit = drm_nouveau_vm_init { kernel_managed_addr: u64, kernel_managed_size: u64 }
    VmBindOp = drm_nouveau_vm_bind_op {
        op: u32, flags: u32, handle: u32, pad: u32, addr: u64, bo_offset: u64, range: u64,
    }
    VmBind = drm_nouveau_vm_bind {
        op_count: u32, flags: u32, wait_count: u32, sig_count: u32,
        wait_ptr: u64, sig_ptr: u64, op_ptr: u64,
    }
    ExecPush = drm_nouveau_exec_push { va: u64, va_len: u32, flags: u32 }
    Exec = drm_nouveau_exec {
        channel: u32, push_count: u32, wait_count: u32, sig_count: u32,
        wait_ptr: u64, sig_ptr: u64, push_ptr: u64,
    }
}

requests! {
    "DRM_IOCTL_" VERSION: Version = READ_WRITE, b'd', 0x00;
    "DRM_IOCTL_" GEM_CLOSE: GemClose = WRITE, b'd', 0x09;
    "DRM_IOCTL_" PRIME_HANDLE_TO_FD: PrimeHandle = READ_WRITE, b'd', 0x2d;
    "DRM_IOCTL_" PRIME_FD_TO_HANDLE: PrimeHandle = READ_WRITE, b'd', 0x2e;
    "DRM_IOCTL_" MODE_CREATE_DUMB: CreateDumb = READ_WRITE, b'd', 0xb2;
    "DRM_IOCTL_" SYNCOBJ_CREATE: SyncobjCreate = READ_WRITE, b'd', 0xbf;
    "DRM_IOCTL_" SYNCOBJ_DESTROY: SyncobjDestroy = READ_WRITE, b'd', 0xc0;
    "DRM_IOCTL_" SYNCOBJ_HANDLE_TO_FD: SyncobjHandle = READ_WRITE, b'd', 0xc1;
    "DRM_IOCTL_" SYNCOBJ_FD_TO_HANDLE: SyncobjHandle = READ_WRITE, b'd', 0xc2;
    "DRM_IOCTL_" SYNCOBJ_WAIT: SyncobjWait = READ_WRITE, b'd', 0xc3;
    "DRM_IOCTL_" SYNCOBJ_RESET: SyncobjArray = READ_WRITE, b'd', 0xc4;
    "DRM_IOCTL_" SYNCOBJ_SIGNAL: SyncobjArray = READ_WRITE, b'd', 0xc5;
    "DRM_IOCTL_" SYNCOBJ_EVENTFD: SyncobjEventfd = READ_WRITE, b'd', 0xcf;
    "DRM_IOCTL_NOUVEAU_" GETPARAM: GetParam = READ_WRITE, b'd', 0x40;
    "DRM_IOCTL_NOUVEAU_" CHANNEL_ALLOC: ChannelAlloc = READ_WRITE, b'd', 0x42;
    "DRM_IOCTL_NOUVEAU_" CHANNEL_FREE: ChannelFree = WRITE, b'd', 0x43;
    "DRM_IOCTL_NOUVEAU_" VM_INIT: VmInit = READ_WRITE, b'd', 0x50;
    "DRM_IOCTL_NOUVEAU_" VM_BIND: VmBind = READ_WRITE, b'd', 0x51;
    "DRM_IOCTL_NOUVEAU_" EXEC: Exec = READ_WRITE, b'd', 0x52;
    "DRM_IOCTL_NOUVEAU_" GEM_NEW: GemNew = READ_WRITE, b'd', 0x80;
    "DRM_IOCTL_NOUVEAU_" GEM_CPU_PREP: GemCpuPrep = WRITE, b'd', 0x82;
    "DRM_IOCTL_" VGEM_FENCE_ATTACH: VgemFenceAttach = READ_WRITE, b'd', 0x41;
    "DRM_IOCTL_" VGEM_FENCE_SIGNAL: VgemFenceSignal = WRITE, b'd', 0x42;
    "DMA_BUF_IOCTL_" EXPORT_SYNC_FILE: ExportSyncFile = READ_WRITE, b'b', 0x02;
    "SYNC_IOC_" MERGE: SyncMerge = READ_WRITE, b'>', 0x03;
    "SYNC_IOC_" FILE_INFO: SyncFileInfo = READ_WRITE, b'>', 0x04;
}

constants! {
    "DRM_" {
        SYNCOBJ_CREATE_SIGNALED: u32 = 1;
        SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE: u32 = 1;
        SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE: u32 = 1;
        SYNCOBJ_WAIT_FLAGS_WAIT_ALL: u32 = 1;
        SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT: u32 = 2;
        SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE: u32 = 4;
    }
    "DRM_NOUVEAU_" {
        SYNC_SYNCOBJ: u32 = 0;
        VM_BIND_OP_MAP: u32 = 0;
        VM_BIND_OP_UNMAP: u32 = 1;
        VM_BIND_RUN_ASYNC: u32 = 1;
        EXEC_PUSH_NO_PREFETCH: u32 = 1;
    }
    "NOUVEAU_" {
        GETPARAM_PCI_VENDOR: u64 = 3;
        GETPARAM_PCI_DEVICE: u64 = 4;
        GETPARAM_FB_SIZE: u64 = 8;
        GETPARAM_CHIPSET_ID: u64 = 11;
        GETPARAM_GRAPH_UNITS: u64 = 13;
        GETPARAM_PTIMER_TIME: u64 = 14;
        GETPARAM_EXEC_PUSH_MAX: u64 = 17;
        GETPARAM_VRAM_BAR_SIZE: u64 = 18;
        GETPARAM_VRAM_USED: u64 = 19;
        FIFO_ENGINE_GR: u32 = 0x01;
        FIFO_ENGINE_CE: u32 = 0x30;
        GEM_DOMAIN_VRAM: u32 = 0x02;
        GEM_DOMAIN_GART: u32 = 0x04;
        GEM_DOMAIN_MAPPABLE: u32 = 0x08;
        GEM_DOMAIN_COHERENT: u32 = 0x10;
        GEM_DOMAIN_NO_SHARE: u32 = 0x20;
        GEM_TILE_NONCONTIG: u32 = 0x08;
        GEM_CPU_PREP_NOWAIT: u32 = 0x01;
    }
    "" {
        VGEM_FENCE_WRITE: u32 = 1;
        DMA_BUF_SYNC_RW: u32 = 3;
    }
}

/// In `fb_ctxdma_handle`, makes `tt_ctxdma_handle` the choice of engine.
pub const CHOOSE_ENGINE: u32 = u32::MAX;
pub const CHIPSET_GH100: u64 = 0x180;
pub const PCI_VENDOR_NVIDIA: u32 = 0x10de;
/// The longest push that EXEC takes.
pub const MAX_PUSH_BYTES: u32 = 0x7f_ffff;

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::process::Command;

    use super::*;

    #[test]
    fn declarations_agree_with_the_kernels_headers() {
        let headers = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/kernel-headers");
        assert!(
            headers.exists(),
            "the kernel's headers are missing; `make deps` fetches them"
        );
        let mut source = String::from("#include <stddef.h>\n#define __user\n");
        for header in ["nouveau_drm", "vgem_drm", "dma-buf", "sync_file"] {
            source += &format!("#include <{header}.h>\n");
        }
        for (expression, ours) in [layouts(), request_codes(), constant_values()].concat() {
            source += &format!(
                "_Static_assert({expression} == {ours}u, \"{expression} is not {ours}\");\n"
            );
        }
        let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        std::fs::write(&file, source).unwrap();
        let compiler = Command::new("cc")
            .args(["-fsyntax-only", "-I"])
            .arg(headers)
            .arg(file.path())
            .output();
        let compiler = compiler.expect("cc is installed");
        assert!(
            compiler.status.success(),
            "{}",
            String::from_utf8_lossy(&compiler.stderr)
        );
    }
}
