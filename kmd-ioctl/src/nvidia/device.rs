//! One open GPU.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use memmap2::MmapRaw;
use parking_lot::Mutex;

use super::abi::*;
use super::channel::{Group, RingChannel};
use super::discover::Listed;
use super::fence::Fence;
use super::memory::AddressSpace;
use super::ring::MAX_PUSHES;
use super::rm::Client;
use super::syncobj::Syncobjs;
use crate::{
    Channel, ChannelKind, Device, DeviceInfo, Domain, Error, GpuAddress, Memory, Result, Syncobj,
};

const USERMODE_BYTES: u64 = 64 << 10;
const COPY_ENGINES: u32 = 10;

/// What a device and its channels have in common.
pub struct Shared {
    doorbell: MmapRaw,
    pub syncobjs: Syncobjs,
    pub space: Arc<AddressSpace>,
}

impl Shared {
    pub fn ring_doorbell(&self, token: u32) {
        // SAFETY: the register lies in the mapping, which lives as long as `self`.
        unsafe { register(&self.doorbell, NVC361_NOTIFY_CHANNEL_PENDING).write_volatile(token) };
    }
}

fn register(usermode: &MmapRaw, offset: u32) -> *mut u32 {
    usermode.as_mut_ptr().wrapping_add(offset as usize).cast()
}

/// The user-mode registers. Through BAR1 the doorbell stays in order with writes to video memory,
/// but the clock reads zero.
fn map_usermode(space: &AddressSpace, through_bar1: bool) -> Result<MmapRaw> {
    let params = NV_HOPPER_USERMODE_A_PARAMS {
        bBar1Mapping: through_bar1.into(),
        bPriv: 0,
    };
    // SAFETY: this is the class's structure.
    let usermode = unsafe {
        space
            .client
            .alloc_child(space.subdevice, HOPPER_USERMODE_A, params)
    }?;
    space
        .client
        .map_for_cpu(space.subdevice, usermode, USERMODE_BYTES, false)
}

pub struct NvidiaDevice {
    shared: Arc<Shared>,
    clock: MmapRaw,
    info: DeviceInfo,
    compute_group: Mutex<Weak<Group>>,
    copy_channels_opened: AtomicUsize,
}

impl NvidiaDevice {
    pub fn open(client: Arc<Client>, card: &Listed, version: &str) -> Result<Self> {
        let space = AddressSpace::new(client, card.gpu_id)?;
        Ok(Self {
            clock: map_usermode(&space, false)?,
            info: describe(&space, card, version)?,
            shared: Arc::new(Shared {
                doorbell: map_usermode(&space, true)?,
                syncobjs: Syncobjs::new(&space)?,
                space,
            }),
            compute_group: Mutex::default(),
            copy_channels_opened: AtomicUsize::new(0),
        })
    }

    fn compute_group(&self) -> Result<Arc<Group>> {
        let mut current = self.compute_group.lock();
        if let Some(group) = current.upgrade().filter(|group| !group.has_faulted()) {
            return Ok(group);
        }
        let group = Group::new(&self.shared.space, NV2080_ENGINE_TYPE_GRAPHICS)?;
        *current = Arc::downgrade(&group);
        Ok(group)
    }

    /// Copy channels take the free engines in turn, the fastest first. A GRCE serves compute
    /// channels, and a SHARED engine is slower, as it shares its copiers with another.
    fn next_copy_engine(&self) -> Result<u32> {
        let space = &self.shared.space;
        let mut engines: Vec<(u32, u32)> = (NV2080_ENGINE_TYPE_COPY0
            ..NV2080_ENGINE_TYPE_COPY0 + COPY_ENGINES)
            .filter_map(|engine| {
                let query = NV2080_CTRL_CE_GET_CAPS_V2_PARAMS {
                    ceEngineType: engine,
                    ..zeroed()
                };
                let answer =
                    space
                        .client
                        .control(space.subdevice, NV2080_CTRL_CMD_CE_GET_CAPS_V2, query);
                Some((engine, answer.ok()?.capsTbl[0].into()))
            })
            .filter(|(_, capabilities)| capabilities & CE_GRCE == 0)
            .collect();
        engines.sort_by_key(|(_, capabilities)| capabilities & CE_SHARED);
        log::debug!("copy engines and their capabilities: {engines:x?}");
        let turn = self.copy_channels_opened.fetch_add(1, Ordering::Relaxed);
        let engine = engines.iter().cycle().nth(turn);
        engine.map(|(engine, _)| *engine).ok_or(Error::DeviceLost)
    }
}

impl Device for NvidiaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, domain: Domain, address: GpuAddress, size: u64) -> Result<Box<dyn Memory>> {
        let space = &self.shared.space;
        Ok(match domain {
            Domain::OrdinaryHost => Box::new(space.allocate_ordinary(address, size)?),
            _ => Box::new(space.allocate(domain, address, size)?),
        })
    }

    fn open_channel(&self, kind: ChannelKind) -> Result<Box<dyn Channel>> {
        let group = match kind {
            ChannelKind::Compute => self.compute_group()?,
            ChannelKind::Copy => Group::new(&self.shared.space, self.next_copy_engine()?)?,
        };
        Ok(Box::new(RingChannel::open(
            self.shared.clone(),
            group,
            kind,
        )?))
    }

    fn time(&self) -> Result<u64> {
        // SAFETY: both registers lie in the mapping, and reading them changes nothing.
        let read = |offset| unsafe { register(&self.clock, offset).read_volatile() };
        loop {
            let (high, low) = (read(NVC361_TIME_1), read(NVC361_TIME_0));
            if read(NVC361_TIME_1) == high {
                return Ok(u64::from(high) << 32 | u64::from(low));
            }
        }
    }

    fn create_syncobj(&self) -> Result<Syncobj> {
        Ok(self.shared.syncobjs.create())
    }

    fn destroy_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.shared.syncobjs.destroy(syncobj)
    }

    fn signal_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.shared.syncobjs.replace(syncobj, Some(Fence::Finished))
    }

    fn reset_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.shared.syncobjs.replace(syncobj, None)
    }

    fn wait_any(&self, syncobjs: &[Syncobj], deadline: Option<Instant>) -> Result<Option<usize>> {
        self.shared.syncobjs.wait_any(syncobjs, deadline)
    }
}

fn describe(space: &AddressSpace, card: &Listed, version: &str) -> Result<DeviceInfo> {
    let (client, subdevice) = (&space.client, space.subdevice);

    let name: NV2080_CTRL_GPU_GET_NAME_STRING_PARAMS =
        client.control(subdevice, NV2080_CTRL_CMD_GPU_GET_NAME_STRING, zeroed())?;
    let name = CStr::from_bytes_until_nul(&name.gpuNameString).unwrap_or_default();

    let id = NV2080_CTRL_GPU_GET_GID_INFO_PARAMS {
        flags: NV2080_GPU_CMD_GPU_GET_GID_FLAGS_FORMAT_BINARY,
        ..zeroed()
    };
    let id = client.control(subdevice, NV2080_CTRL_CMD_GPU_GET_GID_INFO, id)?;

    let mut memory = NV2080_CTRL_FB_GET_INFO_V2_PARAMS {
        fbInfoListSize: 2,
        ..zeroed()
    };
    memory.fbInfoList[0].index = NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE;
    memory.fbInfoList[1].index = NV2080_CTRL_FB_INFO_INDEX_L2CACHE_SIZE;
    let [heap_kib, l2, ..] = client
        .control(subdevice, NV2080_CTRL_CMD_FB_GET_INFO_V2, memory)?
        .fbInfoList;

    let mut tpcs = NV2080_CTRL_GR_INFO {
        index: NV2080_CTRL_GR_INFO_INDEX_SHADER_PIPE_SUB_COUNT,
        data: 0,
    };
    let mut list = NV2080_CTRL_GR_GET_INFO_PARAMS {
        grInfoListSize: 1,
        grInfoList: &raw mut tpcs as u64,
        ..zeroed()
    };
    // SAFETY: the list is the one entry `tpcs`, which outlives the call.
    unsafe {
        client.control_with_pointers(
            subdevice,
            NV2080_CTRL_CMD_GR_GET_INFO,
            (&raw mut list).cast(),
            size_of_val(&list),
        )
    }?;

    Ok(DeviceInfo {
        name: name.to_string_lossy().into(),
        kernel_driver: format!("NVIDIA open kernel module {version}"),
        simulated: false,
        pci: card.slot.pci,
        uuid: std::array::from_fn(|index| id.data[index]),
        sm_count: 2 * tpcs.data,
        video_memory: u64::from(heap_kib.data) << 10,
        max_clock_mhz: 0,
        l2_bytes: l2.data.into(),
        job_timeout: None,
        clears_memory: true,
        max_pushes: MAX_PUSHES,
    })
}
