//! Channels, their class objects, and EXEC.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use nix::errno::Errno;
use smallvec::SmallVec;

use super::file::{DrmFile, address_of, error_of, log_failed_release, outlast_memory_pressure};
use super::syncobj::{OwnedSyncobj, handles, sync_points};
use super::{nvif, uapi};
use crate::{Channel, ChannelKind, Error, Job, KERNEL_RANGE_END, Push, Result};

/// How long a channel that is dropped may go on with its jobs before it is taken from under them.
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// GH100 lists five classes.
const CLASS_ROOM: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct ClassQuery {
    list: nvif::ClassList,
    classes: [nvif::Class; CLASS_ROOM],
}

pub(super) struct NouveauChannel {
    file: Arc<DrmFile>,
    id: u32,
    max_pushes: usize,
    objects: SmallVec<[u64; 2]>,
}

impl NouveauChannel {
    pub fn open(file: &Arc<DrmFile>, kind: ChannelKind, max_pushes: usize) -> Result<Self> {
        let engine = match kind {
            ChannelKind::Compute => uapi::FIFO_ENGINE_GR,
            ChannelKind::Copy => uapi::FIFO_ENGINE_CE,
        };
        let request = uapi::ChannelAlloc {
            fb_ctxdma_handle: uapi::CHOOSE_ENGINE,
            tt_ctxdma_handle: engine,
            ..Default::default()
        };
        let allocated = file.call_flat(uapi::CHANNEL_ALLOC, request, format_args!("{kind:?}"))?;
        // Hopper does not use the notifier, and CHANNEL_FREE would leave its handle open.
        file.close_gem(allocated.notifier_handle);
        let mut channel = Self {
            file: file.clone(),
            id: allocated.channel as u32,
            max_pushes,
            objects: SmallVec::new(),
        };

        let offered = channel.list_classes()?;
        // The firmware gets the handles that it gets from NVK.
        let copy = (nvif::CLASS_COPY, 0);
        let compute = (nvif::CLASS_COMPUTE, (0xbeef + channel.id) << 16 | 0xc0);
        let wanted: &[_] = match kind {
            ChannelKind::Compute => &[copy, compute],
            ChannelKind::Copy => &[copy],
        };
        for &(class, handle) in wanted {
            if !offered.iter().any(|offer| offer.class == class) {
                return Err(error_of("finding Hopper's classes", Errno::ENOSYS));
            }
            channel.create_object(class, handle)?;
        }
        Ok(channel)
    }

    fn list_classes(&self) -> Result<[nvif::Class; CLASS_ROOM]> {
        let mut query = ClassQuery::default();
        query.list.header = nvif::Header::for_channel(nvif::TYPE_SCLASS, self.id);
        query.list.count = CLASS_ROOM as u8;
        Ok(self
            .file
            .nvif(query, format_args!("SCLASS channel={}", self.id))?
            .classes)
    }

    fn create_object(&mut self, class: u32, handle: u32) -> Result<()> {
        let object = self.file.new_object_name();
        let header = nvif::Header::for_channel(nvif::TYPE_NEW, self.id);
        let new = nvif::New {
            header,
            token: object,
            object,
            handle,
            class,
            ..Default::default()
        };
        self.file.nvif(
            new,
            format_args!("NEW channel={} class={class:#x}", self.id),
        )?;
        self.objects.push(object);
        Ok(())
    }

    /// Gives the jobs time to end, as they need the class objects.
    fn drain(&mut self) -> Result<()> {
        let idle = OwnedSyncobj::new(&self.file)?;
        let signals = [idle.syncobj];
        self.exec(Job {
            signals: &signals,
            ..Job::default()
        })?;
        self.file
            .wait_any(&signals, Some(Instant::now() + DRAIN_TIME))
            .map(drop)
    }
}

/// The kernel packs a push into a ring entry without looking at most of this.
fn fits_ring_entry(push: &Push) -> bool {
    let bytes = u64::from(push.bytes);
    (1..=uapi::MAX_PUSH_BYTES).contains(&push.bytes)
        && (push.address | bytes).is_multiple_of(4)
        && push.address.saturating_add(bytes) <= KERNEL_RANGE_END
}

impl Channel for NouveauChannel {
    fn exec(&mut self, job: Job<'_>) -> Result<()> {
        if job.pushes.len() > self.max_pushes || !job.pushes.iter().all(fits_ring_entry) {
            return Err(error_of(uapi::EXEC.name, Errno::EINVAL));
        }
        let entry = |push: &Push| uapi::ExecPush {
            va: push.address,
            va_len: push.bytes,
            flags: 0,
        };
        let pushes: SmallVec<[_; 4]> = job.pushes.iter().map(entry).collect();
        let (waits, signals) = (sync_points(job.waits), sync_points(job.signals));
        let exec = uapi::Exec {
            channel: self.id,
            push_count: pushes.len() as u32,
            wait_count: waits.len() as u32,
            sig_count: signals.len() as u32,
            wait_ptr: address_of(&waits),
            sig_ptr: address_of(&signals),
            push_ptr: address_of(&pushes),
        };
        let details = format_args!(
            "channel={} pushes={} waits={:?} signals={:?}",
            self.id,
            pushes.len(),
            handles(job.waits),
            handles(job.signals)
        );
        let _submitting = self.file.submitting.lock();
        // SAFETY: the three arrays outlive the call and have the lengths given.
        match unsafe { self.file.call(uapi::EXEC, exec, details) } {
            Ok(_) => Ok(()),
            Err(Error::DeviceLost) => Err(Error::ChannelDead),
            Err(Error::System {
                errno: Errno::ENOENT,
                ..
            }) => Err(Error::UnknownSyncobj),
            // The other causes of EINVAL were ruled out above.
            Err(Error::System {
                errno: Errno::EINVAL,
                ..
            }) => Err(Error::NoFence),
            Err(error) => Err(error),
        }
    }
}

impl Drop for NouveauChannel {
    fn drop(&mut self) {
        if let Err(error) = self.drain() {
            log::debug!(
                "channel {} is freed without waiting for it: {error}",
                self.id
            );
        }
        for &object in &self.objects {
            let delete = nvif::Header::for_object(nvif::TYPE_DEL, object);
            log_failed_release(outlast_memory_pressure(|| {
                self.file.nvif(delete, format_args!("DEL object={object}"))
            }));
        }
        let free = uapi::ChannelFree {
            channel: self.id as i32,
        };
        log_failed_release(self.file.call_flat(
            uapi::CHANNEL_FREE,
            free,
            format_args!("channel={}", self.id),
        ));
    }
}
