//! What the simulated card and its driver say about themselves.

use kmd_ioctl::nouveau::uapi;
use nix::errno::Errno;

use super::Kernel;

pub const DRIVER_NAME: &str = "nouveau";
pub const DRIVER_VERSION: [i32; 3] = [1, 4, 2];
pub const PRODUCT_NAME: &str = "Simulated GH100";
pub const VIDEO_MEMORY: u64 = 32 << 30;
pub const MAX_PUSHES: u32 = 510;

const PCI_DEVICE_H100: u64 = 0x2330;
const GPC_COUNT: u64 = 8;
const TPC_COUNT: u64 = 66;

impl Kernel {
    pub(super) fn get_param(&self, query: &mut uapi::GetParam) -> nix::Result<()> {
        query.value = match query.param {
            uapi::GETPARAM_PCI_VENDOR => uapi::PCI_VENDOR_NVIDIA.into(),
            uapi::GETPARAM_PCI_DEVICE => PCI_DEVICE_H100,
            uapi::GETPARAM_CHIPSET_ID => uapi::CHIPSET_GH100,
            uapi::GETPARAM_FB_SIZE | uapi::GETPARAM_VRAM_BAR_SIZE => VIDEO_MEMORY,
            uapi::GETPARAM_VRAM_USED => self.state.lock().objects.usage().video_bytes,
            uapi::GETPARAM_GRAPH_UNITS => TPC_COUNT << 8 | GPC_COUNT,
            uapi::GETPARAM_PTIMER_TIME => crate::chip::nanoseconds(),
            uapi::GETPARAM_EXEC_PUSH_MAX => MAX_PUSHES.into(),
            _ => return Err(Errno::EINVAL),
        };
        Ok(())
    }
}

/// Copies as much of `text` as fits.
pub fn copy_text(text: &str, into: &mut [u8]) {
    let length = text.len().min(into.len());
    into[..length].copy_from_slice(&text.as_bytes()[..length]);
}
