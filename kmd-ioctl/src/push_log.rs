//! Logs every push of a device, on any back end, at trace level under the target `push`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use bytemuck::Pod;
use parking_lot::Mutex;

use crate::hopper::{Qmd, describe};
use crate::{
    Annotation, Channel, ChannelKind, Device, DeviceInfo, Domain, GpuAddress, Job, Memory, Result,
    Sharing, Syncobj,
};

/// Gives `device` back as it is unless that log is on.
pub(crate) fn with_push_log(device: Arc<dyn Device>) -> Arc<dyn Device> {
    if !log::log_enabled!(target: "push", log::Level::Trace) {
        return device;
    }
    Arc::new(LoggedDevice {
        device,
        allocations: Arc::default(),
        channels: AtomicU32::new(0),
    })
}

struct LoggedDevice {
    device: Arc<dyn Device>,
    allocations: Arc<Allocations>,
    channels: AtomicU32,
}

struct LoggedChannel {
    channel: Box<dyn Channel>,
    name: String,
    allocations: Arc<Allocations>,
}

struct SharedMemory(Arc<dyn Memory>);

impl Memory for SharedMemory {
    fn cpu(&self) -> Option<std::ptr::NonNull<u8>> {
        self.0.cpu()
    }
}

/// Each one's size and memory, by its address.
#[derive(Default)]
struct Allocations(Mutex<BTreeMap<GpuAddress, SizedMemory>>);

type SizedMemory = (u64, Weak<dyn Memory>);

impl Allocations {
    /// `None` unless the CPU maps all of the range.
    fn read<T: Pod>(&self, address: GpuAddress, count: usize) -> Option<Vec<T>> {
        let allocations = self.0.lock();
        let (start, (size, memory)) = allocations.range(..=address).next_back()?;
        let mut values = vec![T::zeroed(); count];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        let offset = Some(address - start).filter(|offset| offset + bytes.len() as u64 <= *size)?;
        let memory = memory.upgrade()?;
        // SAFETY: the range lies in the mapping, which `memory` keeps alive.
        unsafe {
            let source = memory.cpu()?.as_ptr().add(offset as usize);
            source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len());
        }
        Some(values)
    }
}

impl Channel for LoggedChannel {
    fn exec(&mut self, job: Job<'_>) -> Result<()> {
        let qmd_at = |address| self.allocations.read::<Qmd>(address, 1)?.pop();
        for push in job.pushes {
            let text = match self.allocations.read(push.address, push.bytes as usize / 4) {
                Some(words) => describe(&words, qmd_at).unwrap_or_else(|bad| format!(" {bad}")),
                None => " not mapped on the CPU".into(),
            };
            log::trace!(target: "push", "{}, push at {:#x}:{text}", self.name, push.address);
        }
        self.channel.exec(job)
    }
}

#[warn(clippy::missing_trait_methods)]
impl Device for LoggedDevice {
    fn allocate(&self, domain: Domain, address: GpuAddress, size: u64) -> Result<Box<dyn Memory>> {
        let memory: Arc<dyn Memory> = self.device.allocate(domain, address, size)?.into();
        let mut allocations = self.allocations.0.lock();
        allocations.retain(|_, (_, memory)| memory.strong_count() > 0);
        allocations.insert(address, (size, Arc::downgrade(&memory)));
        Ok(Box::new(SharedMemory(memory)))
    }

    fn open_channel(&self, kind: ChannelKind) -> Result<Box<dyn Channel>> {
        let number = self.channels.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(LoggedChannel {
            channel: self.device.open_channel(kind)?,
            name: format!("channel {number} ({kind:?})"),
            allocations: self.allocations.clone(),
        }))
    }

    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn time(&self) -> Result<u64> {
        self.device.time()
    }

    fn create_syncobj(&self) -> Result<Syncobj> {
        self.device.create_syncobj()
    }

    fn destroy_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.device.destroy_syncobj(syncobj)
    }

    fn signal_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.device.signal_syncobj(syncobj)
    }

    fn reset_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.device.reset_syncobj(syncobj)
    }

    fn wait_any(&self, syncobjs: &[Syncobj], deadline: Option<Instant>) -> Result<Option<usize>> {
        self.device.wait_any(syncobjs, deadline)
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        self.device.sharing()
    }

    fn annotate(&self, address: GpuAddress, annotation: Annotation) {
        self.device.annotate(address, annotation);
    }
}
