//! What an open lane holds: a channel, and the memory that it reads and reports to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use kmd_ioctl::hopper::{PrivateMemory, PushBuffer, Report};
use kmd_ioctl::{Channel, ChannelKind, Device, Domain, GpuAddress, Job, LARGE_PAGE, Memory, Push};
use smallvec::SmallVec;

use super::LaneId;
use super::ring::{Ring, Slice};
use crate::Result;
use crate::gpu::PooledSyncobj;
use crate::graph::Interval;
use crate::memory::Pages;

const SLOTS: u64 = 1024;
const HOST_RING_BYTES: u64 = 3 << 19;
const ORDER_WORD_BYTES: u64 = 256;

pub type Pushes = SmallVec<[Push; 5]>;

/// A backing for private memory.
pub struct Private {
    pub layout: PrivateMemory,
    pub pages: Pages,
}

/// The channel comes first, so that it is stopped before its memory goes.
pub struct Hardware {
    pub channel: Box<dyn Channel>,
    /// For methods, QMDs, arguments and small writes.
    pub video: Ring,
    /// For small reads, and the writes that are too large for `video`.
    pub host: Ring,
    pub reports: Reports,
    /// Those not sent yet.
    pub methods: PushBuffer,
    /// The pushes not sent yet, which come before `methods`.
    pushes: Pushes,
    pub private: Option<Private>,
    /// The latest program that the channel's instruction cache knows of.
    pub code_epoch: u64,
}

/// The word that orders the lane. It starts the video ring.
pub fn order_word(video: &Ring) -> Slice {
    video.at(0)
}

impl Hardware {
    /// The first piece of work will have the serial number after `retired`.
    pub fn open(device: &dyn Device, kind: ChannelKind, retired: u64) -> Result<Self> {
        let video = Ring::new(device, Domain::VideoMapped, LARGE_PAGE, ORDER_WORD_BYTES)?;
        let host = Ring::new(device, Domain::Host, HOST_RING_BYTES, SLOTS * SLOT_BYTES)?;
        let reports = Reports {
            memory: host.memory.clone(),
            address: host.at(0).gpu,
        };
        (0..SLOTS).for_each(|slot| reports.value(slot).store(retired as u32, Ordering::Release));
        // SAFETY: the word is aligned and in the ring's reserved part, which no channel knows yet.
        unsafe {
            order_word(&video)
                .cpu
                .cast::<u32>()
                .write_volatile(retired as u32)
        };
        Ok(Self {
            channel: device.open_channel(kind)?,
            video,
            host,
            reports,
            methods: first_methods(kind),
            pushes: Pushes::new(),
            private: None,
            code_epoch: 0,
        })
    }

    /// A new backing, if threads of `bytes` need a larger one than the channel has.
    pub fn larger_private(&self, device: &dyn Device, bytes: u32) -> Result<Option<Private>> {
        let layout = PrivateMemory::for_threads_of(bytes.next_multiple_of(128));
        let present = self.private.as_ref();
        if layout.bytes_per_tpc <= present.map_or(0, |private| private.layout.bytes_per_tpc) {
            return Ok(None);
        }
        let pages = Pages::new(device, Domain::Video, layout.total_bytes())?;
        Ok(Some(Private { layout, pages }))
    }

    /// Runs methods that lie elsewhere, after those written so far.
    pub fn call(&mut self, push: Push) {
        self.end_push();
        self.pushes.push(push);
    }

    /// Whether the job could take one more call.
    pub fn has_room_for_a_call(&self, max_pushes: usize) -> bool {
        self.pushes.len() + 3 <= max_pushes.min(self.pushes.inline_size())
    }

    /// Moves the methods to the ring, and sends all that was written there on its way.
    pub fn take_pushes(&mut self) -> Pushes {
        self.end_push();
        kmd_ioctl::drain_write_combining();
        std::mem::take(&mut self.pushes)
    }

    fn end_push(&mut self) {
        let methods = self.methods.bytes();
        if !methods.is_empty() {
            self.pushes.push(Push {
                address: self.video.write(&[methods], 64),
                bytes: methods.len() as u32,
            });
            self.methods.clear();
        }
    }

    /// Opens a new channel, in the state that the last push expects. If that push replaces the
    /// backing of private memory, `replaced` is the one before.
    pub fn replace_channel(
        &mut self,
        device: &dyn Device,
        kind: ChannelKind,
        replaced: Option<&Private>,
    ) -> Result<()> {
        self.channel = device.open_channel(kind)?;
        self.methods = first_methods(kind);
        if kind == ChannelKind::Compute {
            if let Some(private) = replaced.or(self.private.as_ref()) {
                self.methods
                    .set_private_memory(private.pages.range.address, private.layout);
            }
            self.methods.invalidate_shader_caches();
        }
        let pushes = &self.take_pushes();
        Ok(self.channel.exec(Job {
            pushes,
            ..Job::default()
        })?)
    }
}

fn first_methods(kind: ChannelKind) -> PushBuffer {
    let mut methods = PushBuffer::default();
    if kind == ChannelKind::Compute {
        methods.start_compute(isa_abi::LOCAL_WINDOW, isa_abi::PRIVATE_WINDOW);
    }
    methods.start_copy();
    methods
}

/// A slot holds the report of a piece's end, then that of its start.
type Slot = [Report; 2];
const SLOT_BYTES: u64 = size_of::<Slot>() as u64;

/// The slots at the start of the host ring, which pieces take in turn.
#[derive(Clone)]
pub struct Reports {
    memory: Arc<dyn Memory>,
    address: GpuAddress,
}

impl Reports {
    pub fn end_address(&self, serial: u64) -> GpuAddress {
        self.address + serial % SLOTS * SLOT_BYTES
    }

    pub fn start_address(&self, serial: u64) -> GpuAddress {
        self.end_address(serial) + size_of::<Report>() as u64
    }

    /// Whether that piece has ended. A later lap of the slots counts too.
    pub fn has(&self, serial: u64) -> bool {
        self.value(serial)
            .load(Ordering::Acquire)
            .wrapping_sub(serial as u32) as i32
            >= 0
    }

    /// For a timed piece that has ended. Only the first piece of a command reports its start.
    pub fn times(&self, serial: u64) -> Interval {
        // SAFETY: the slot is aligned and mapped, and the GPU is done with it.
        let [end, start] = unsafe { self.slot(serial).read_volatile() };
        Interval {
            start: start.nanoseconds,
            end: end.nanoseconds,
        }
    }

    fn value(&self, serial: u64) -> &AtomicU32 {
        // SAFETY: a slot starts with this word, and `memory` keeps it mapped.
        unsafe { AtomicU32::from_ptr(self.slot(serial).cast()) }
    }

    fn slot(&self, serial: u64) -> *mut Slot {
        let start = self.memory.cpu().expect("reports are in host memory");
        start
            .as_ptr()
            .cast::<Slot>()
            .wrapping_add((serial % SLOTS) as usize)
    }
}

/// A lane's oldest piece, as the monitor needs it outside the lock.
pub struct Head {
    pub lane: LaneId,
    pub serial: u64,
    pub syncobj: Arc<PooledSyncobj>,
    pub ends_its_batch: bool,
    pub reports: Reports,
}

impl Head {
    pub fn has_reported(&self) -> bool {
        self.reports.has(self.serial)
    }
}
