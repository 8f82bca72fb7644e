//! Opening a node as a [`Device`].

use std::ffi::CStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use nix::errno::Errno;

use super::channel::NouveauChannel;
use super::file::{DrmFile, error_of};
use super::memory::AddressSpace;
use super::sharing::DrmSharing;
use super::{Node, nvif, uapi};
use crate::push_log::with_push_log;
use crate::{
    Annotation, Channel, ChannelKind, Device, DeviceInfo, Domain, GpuAddress, Memory, PciAddress,
    Result, Sharing, Syncobj,
};

/// Fixed in the kernel's scheduler.
pub const JOB_TIMEOUT: Duration = Duration::from_secs(10);

/// The first version with VM_BIND, EXEC and the limit on pushes.
const OLDEST_VERSION: [i32; 3] = [1, 3, 1];
/// Older kernels can miss the fence interrupts of a copy-only channel.
const COPY_CHANNEL_VERSION: [i32; 3] = [1, 4, 1];

/// What a node's ioctls do not say about it.
#[derive(Clone, Copy, Debug)]
pub struct NodeInfo {
    pub pci: PciAddress,
    pub simulated: bool,
    pub job_timeout: Duration,
}

struct Nouveau {
    file: Arc<DrmFile>,
    space: Arc<AddressSpace>,
    sharing: DrmSharing,
    info: DeviceInfo,
    has_copy_channels: bool,
}

/// Opens the Hopper behind `node`, which nothing else has used.
pub fn open(node: Box<dyn Node>, node_info: NodeInfo) -> Result<Arc<dyn Device>> {
    let file = Arc::new(DrmFile::new(node));
    let version = nouveau_version(&file)?;
    let space = AddressSpace::new(&file)?;
    if file.param(uapi::GETPARAM_CHIPSET_ID)? != uapi::CHIPSET_GH100 {
        return Err(error_of("checking for a GH100", Errno::ENOTSUP));
    }
    let tpc_count = (file.param(uapi::GETPARAM_GRAPH_UNITS)? as u32) >> 8;
    let [major, minor, patch] = version;
    let info = DeviceInfo {
        name: product_name(&file)?,
        kernel_driver: format!("nouveau {major}.{minor}.{patch}"),
        simulated: node_info.simulated,
        pci: node_info.pci,
        uuid: uuid(node_info.pci, file.param(uapi::GETPARAM_PCI_DEVICE)? as u16),
        sm_count: 2 * tpc_count,
        video_memory: file.param(uapi::GETPARAM_FB_SIZE)?,
        max_clock_mhz: 0,
        l2_bytes: 0,
        job_timeout: Some(node_info.job_timeout),
        clears_memory: false,
        max_pushes: file.param(uapi::GETPARAM_EXEC_PUSH_MAX)? as usize,
    };
    let has_copy_channels = version >= COPY_CHANNEL_VERSION;
    Ok(with_push_log(Arc::new(Nouveau {
        sharing: DrmSharing::new(&file, &space),
        file,
        space,
        info,
        has_copy_channels,
    })))
}

/// The version of the driver, if it is a nouveau that we can use.
fn nouveau_version(file: &DrmFile) -> Result<[i32; 3]> {
    let mut name = [0u8; 16];
    let query = uapi::Version {
        name_len: name.len() as u64,
        name: name.as_mut_ptr().expose_provenance() as u64,
        ..Default::default()
    };
    // SAFETY: `name` outlives the call and has the length given; the other strings have none.
    let reply = unsafe { file.call(uapi::VERSION, query, format_args!("")) }?;
    let version = [
        reply.version_major,
        reply.version_minor,
        reply.version_patchlevel,
    ];
    if name.get(..reply.name_len as usize) != Some(b"nouveau") || version < OLDEST_VERSION {
        return Err(error_of(
            "checking for nouveau 1.3.1 or later",
            Errno::ENOTSUP,
        ));
    }
    Ok(version)
}

fn product_name(file: &DrmFile) -> Result<String> {
    let object = file.new_object_name();
    let header = nvif::Header::for_object(nvif::TYPE_NEW, 0);
    let new = nvif::New {
        header,
        token: object,
        object,
        class: nvif::CLASS_DEVICE,
        ..Default::default()
    };
    file.nvif(new, format_args!("NEW device"))?;
    let header = nvif::Header::for_object(nvif::TYPE_MTHD, object);
    let info = file.nvif(
        nvif::DeviceInfo {
            header,
            ..Zeroable::zeroed()
        },
        format_args!("MTHD info"),
    )?;
    file.nvif(
        nvif::Header::for_object(nvif::TYPE_DEL, object),
        format_args!("DEL object={object}"),
    )?;
    let name = CStr::from_bytes_until_nul(&info.name).map_or(&info.name[..], CStr::to_bytes);
    Ok(String::from_utf8_lossy(name).into_owned())
}

/// nouveau does not tell the GPU's own UUID, so this one names the model and its slot.
pub(super) fn uuid(pci: PciAddress, pci_device: u16) -> [u8; 16] {
    let mut uuid = [0; 16];
    uuid[..4]
        .copy_from_slice(&(uapi::PCI_VENDOR_NVIDIA << 16 | u32::from(pci_device)).to_be_bytes());
    uuid[4..8].copy_from_slice(&pci.domain.to_be_bytes());
    uuid[8..11].copy_from_slice(&[pci.bus, pci.device, pci.function]);
    uuid
}

impl Device for Nouveau {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, domain: Domain, address: GpuAddress, size: u64) -> Result<Box<dyn Memory>> {
        // nouveau cannot bind a program's pages, and only the simulator's objects are ordinary ones.
        if domain == Domain::OrdinaryHost && !self.info.simulated {
            return Err(error_of("pinning ordinary memory", Errno::ENOTSUP));
        }
        self.space.allocate(domain, address, size)
    }

    fn open_channel(&self, kind: ChannelKind) -> Result<Box<dyn Channel>> {
        let kind = if self.has_copy_channels {
            kind
        } else {
            ChannelKind::Compute
        };
        Ok(Box::new(NouveauChannel::open(
            &self.file,
            kind,
            self.info.max_pushes,
        )?))
    }

    fn time(&self) -> Result<u64> {
        self.file.param(uapi::GETPARAM_PTIMER_TIME)
    }

    fn create_syncobj(&self) -> Result<Syncobj> {
        self.file.create_syncobj()
    }

    fn destroy_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.file.destroy_syncobj(syncobj)
    }

    fn signal_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.file.replace_fence(uapi::SYNCOBJ_SIGNAL, syncobj)
    }

    fn reset_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.file.replace_fence(uapi::SYNCOBJ_RESET, syncobj)
    }

    fn wait_any(&self, syncobjs: &[Syncobj], deadline: Option<Instant>) -> Result<Option<usize>> {
        self.file.wait_any(syncobjs, deadline)
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(&self.sharing)
    }

    fn annotate(&self, address: GpuAddress, annotation: Annotation) {
        self.file.node.annotate(address, annotation);
    }
}
