//! Channels and their groups, and how a job goes on one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use smallvec::SmallVec;

use super::abi::*;
use super::device::Shared;
use super::fence::{Fence, Timeline};
use super::interrupts::JOB_SLOTS;
use super::memory::AddressSpace;
use super::ring::{ENTRIES, MAX_PUSHES, Part, Ring, USERD};
use super::rm::Object;
use crate::hopper::methods::{compute, copy, host};
use crate::hopper::{PushBuffer, Release};
use crate::{Channel, ChannelKind, Domain, Error, Job, Push, Result, drain_write_combining};

const MAX_JOBS: u64 = JOB_SLOTS as u64 - 1;

/// Timelines, each with the number of a job on it.
type Waits = SmallVec<[(Arc<Timeline>, u64); 4]>;

/// Launches from the channels of one group run side by side; groups take turns. A fault stops a
/// whole group.
pub struct Group {
    object: Object,
    engine: u32,
    faulted: AtomicBool,
}

impl Group {
    pub fn new(space: &AddressSpace, engine: u32) -> Result<Arc<Self>> {
        let client = &space.client;
        let params = NV_CHANNEL_GROUP_ALLOCATION_PARAMETERS {
            hVASpace: space.space,
            engineType: engine,
            ..zeroed()
        };
        // SAFETY: this is the class's structure.
        let object = unsafe { client.alloc(space.device, KEPLER_CHANNEL_GROUP_A, params) }?;
        Ok(Arc::new(Self {
            object,
            engine,
            faulted: AtomicBool::new(false),
        }))
    }

    fn subcontext(&self, space: &AddressSpace) -> Result<Object> {
        let flags = NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT_ASYNC;
        let params = NV_CTXSHARE_ALLOCATION_PARAMETERS {
            hVASpace: space.space,
            flags,
            subctxId: 0,
        };
        // SAFETY: this is the class's structure.
        unsafe {
            space
                .client
                .alloc(self.object.handle, FERMI_CONTEXT_SHARE_A, params)
        }
    }

    pub fn has_faulted(&self) -> bool {
        self.faulted.load(Ordering::Acquire)
    }
}

pub struct RingChannel {
    /// `None` only while dropping.
    object: Option<Object>,
    _subcontext: Option<Object>,
    group: Arc<Group>,
    timeline: Arc<Timeline>,
    shared: Arc<Shared>,
    methods: PushBuffer,
    /// The timelines that unfinished jobs acquire, which must stay mapped until then.
    acquired: VecDeque<(u64, Arc<Timeline>)>,
}

impl RingChannel {
    pub fn open(shared: Arc<Shared>, group: Arc<Group>, kind: ChannelKind) -> Result<Self> {
        let (space, client) = (&shared.space, &shared.space.client);
        let page = space.allocate_page(Domain::VideoMapped)?;
        // SAFETY: the range is mapped, and the GPU does not know it yet.
        unsafe { page.at::<u8>(USERD, 512).write_bytes(0, 512) };
        drain_write_combining();
        let timeline = Timeline::new(space.allocate_page(Domain::Host)?, group.object.handle);
        // A channel that waits holds up every other in its subcontext, so each has its own.
        let subcontext = (kind == ChannelKind::Compute)
            .then(|| group.subcontext(space))
            .transpose()?;
        let mut params = NV_CHANNEL_ALLOC_PARAMS {
            hObjectError: timeline.notifier_handle(),
            hObjectBuffer: page.object.handle,
            gpFifoOffset: page.address,
            gpFifoEntries: ENTRIES as u32,
            hContextShare: subcontext.as_ref().map_or(0, |object| object.handle),
            engineType: group.engine,
            ..zeroed()
        };
        params.hUserdMemory[0] = page.object.handle;
        params.userdOffset[0] = USERD as u64;
        // SAFETY: this is the class's structure.
        let object = unsafe { client.alloc(group.object.handle, host::CLASS, params) }?;
        // SAFETY: compute takes no parameters, and copy takes none or this structure.
        unsafe {
            match kind {
                ChannelKind::Compute => {
                    client.alloc_child(object.handle, compute::CLASS, ())?;
                    client.alloc_child(object.handle, copy::CLASS, ())?
                }
                ChannelKind::Copy => {
                    let params = NVB0B5_ALLOCATION_PARAMETERS {
                        version: 1,
                        engineType: group.engine,
                    };
                    client.alloc_child(object.handle, copy::CLASS, params)?
                }
            };
        }
        let schedule = NVA06C_CTRL_GPFIFO_SCHEDULE_PARAMS {
            bEnable: 1,
            ..zeroed()
        };
        client.control(
            group.object.handle,
            NVA06C_CTRL_CMD_GPFIFO_SCHEDULE,
            schedule,
        )?;
        let token: NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN_PARAMS = client.control(
            object.handle,
            NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN,
            zeroed(),
        )?;
        *timeline.ring.lock() = Some(Ring::new(page, shared.clone(), token.workSubmitToken));
        Ok(Self {
            object: Some(object),
            _subcontext: subcontext,
            group,
            timeline,
            shared,
            methods: PushBuffer::default(),
            acquired: VecDeque::new(),
        })
    }

    fn check_alive(&self) -> Result<()> {
        let Some(number) = self.timeline.fault() else {
            return Ok(());
        };
        if !self.group.faulted.swap(true, Ordering::AcqRel) {
            log::error!(
                "the GPU stopped a channel with error {number}; the kernel's log has the Xid"
            );
        }
        Err(Error::ChannelDead)
    }

    /// The latest unfinished job that `job` waits for on each other channel.
    fn foreign_waits(&self, job: Job<'_>) -> Result<Waits> {
        let mut waits = Waits::new();
        for &syncobj in job.waits {
            let fence = self.shared.syncobjs.fence(syncobj)?.ok_or(Error::NoFence)?;
            let pending = !fence.is_finished();
            if let Fence::Job { timeline, number } = fence
                && pending
                && !Arc::ptr_eq(&timeline, &self.timeline)
            {
                match waits
                    .iter_mut()
                    .find(|(known, _)| Arc::ptr_eq(known, &timeline))
                {
                    Some((_, latest)) => *latest = number.max(*latest),
                    None => waits.push((timeline, number)),
                }
            }
        }
        Ok(waits)
    }

    /// Puts a job on the ring, which has room for it, and returns its number.
    fn send(&mut self, job: Job<'_>, waits: Waits) -> u64 {
        let mut ring = self.timeline.ring.lock();
        let ring = ring.as_mut().expect("it goes only with the channel");
        let finished = self.timeline.finished();
        let number = self.timeline.next_job();
        if !waits.is_empty() {
            for (timeline, awaited) in waits {
                if timeline.group == self.timeline.group {
                    self.methods.acquire(timeline.address(), awaited as u32);
                } else {
                    (self.methods).acquire_yielding(timeline.address(), awaited as u32);
                }
                self.acquired.push_back((number, timeline));
            }
            ring.push_own(&mut self.methods, number, Part::Waits);
        }
        job.pushes.iter().for_each(|&push| ring.push(push));
        let release = Release {
            address: self.timeline.address(),
            value: number as u32,
            timestamp: false,
        };
        if job.ends_idle {
            self.methods.release_now(release);
        } else {
            self.methods.release_when_idle(release);
        }
        if ring.interrupts.add_job(number, finished) {
            self.methods.interrupt();
        }
        ring.push_own(&mut self.methods, number, Part::Fence);
        ring.ring_doorbell();
        number
    }
}

impl Channel for RingChannel {
    fn exec(&mut self, job: Job<'_>) -> Result<()> {
        let waits = self.foreign_waits(job)?;
        for &syncobj in job.signals {
            self.shared.syncobjs.fence(syncobj)?;
        }
        let fits =
            |push: &Push| push.address + u64::from(push.bytes) <= 1 << 40 && push.bytes < 1 << 23;
        if job.pushes.len() > MAX_PUSHES || !job.pushes.iter().all(fits) || waits.len() > 32 {
            return Err(Error::System {
                call: "exec",
                errno: nix::errno::Errno::EINVAL,
            });
        }
        self.check_alive()?;
        while self.timeline.submitted() - self.timeline.finished() >= MAX_JOBS {
            std::thread::sleep(Duration::from_micros(20));
            self.check_alive()?;
        }
        while self
            .acquired
            .front()
            .is_some_and(|(job, _)| *job <= self.timeline.finished())
        {
            self.acquired.pop_front();
        }

        let number = self.send(job, waits);
        job.signals.iter().try_for_each(|&syncobj| {
            let fence = Fence::Job {
                timeline: self.timeline.clone(),
                number,
            };
            self.shared.syncobjs.replace(syncobj, Some(fence))
        })
    }
}

impl Drop for RingChannel {
    fn drop(&mut self) {
        let _ = self.check_alive();
        // No sleeper may use the ring from here on, but its page must outlive the channel.
        let _ring = self.timeline.ring.lock().take();
        self.object = None;
        self.timeline.finish_all();
        self.shared.syncobjs.wake();
    }
}
