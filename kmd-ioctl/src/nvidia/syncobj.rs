//! Syncobjs in user space, with the behaviour of DRM's binary ones.
//!
//! Of the threads that wait on pending fences, one sleeps on the GPU's interrupt and wakes the
//! others.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use parking_lot::{Condvar, Mutex, MutexGuard};
use slab::Slab;
use smallvec::SmallVec;

use super::abi::*;
use super::fence::Fence;
use super::memory::AddressSpace;
use super::rm::{check, escape, system};
use crate::{Error, Result, Syncobj};

/// A fault raises no interrupt of ours, so sleepers look for one this often.
const FAULT_CHECK: Duration = Duration::from_millis(100);
/// A sleeper looks for the end of a job that has no interrupt after a sixteenth of its wait so far,
/// within these bounds.
const SHORTEST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// What a sleeping thread waits for: each syncobj, and the first fence that it saw there.
type Watch = SmallVec<[(Syncobj, Option<Fence>); 4]>;

#[derive(Default)]
struct Table {
    fences: Slab<Option<Fence>>,
    watches: Slab<Watch>,
    interrupt_is_watched: bool,
}

impl Table {
    fn slot(&mut self, syncobj: Syncobj) -> Result<&mut Option<Fence>> {
        self.fences
            .get_mut((syncobj.0 as usize).wrapping_sub(1))
            .ok_or(Error::UnknownSyncobj)
    }
}

pub struct Syncobjs {
    table: Mutex<Table>,
    changed: Condvar,
    interrupt: File,
    /// Wakes the thread that sleeps on the interrupt.
    nudge: EventFd,
}

impl Syncobjs {
    pub fn new(space: &AddressSpace) -> Result<Self> {
        let nudge = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        Ok(Self {
            table: Mutex::default(),
            changed: Condvar::new(),
            interrupt: open_interrupt(space)?,
            nudge: nudge.map_err(|errno| system("eventfd", errno.into()))?,
        })
    }

    pub fn create(&self) -> Syncobj {
        Syncobj(self.table.lock().fences.insert(None) as u32 + 1)
    }

    pub fn destroy(&self, syncobj: Syncobj) -> Result<()> {
        let mut table = self.table.lock();
        table.slot(syncobj)?;
        table.fences.remove(syncobj.0 as usize - 1);
        // The handle is reused at once, and its next fence is not these waiters' business.
        for (_, watch) in &mut table.watches {
            watch
                .iter_mut()
                .filter(|(watched, _)| *watched == syncobj)
                .for_each(|entry| entry.0 = Syncobj(0));
        }
        Ok(())
    }

    pub fn fence(&self, syncobj: Syncobj) -> Result<Option<Fence>> {
        self.table.lock().slot(syncobj).cloned()
    }

    pub fn replace(&self, syncobj: Syncobj, fence: Option<Fence>) -> Result<()> {
        let mut table = self.table.lock();
        table.slot(syncobj)?.clone_from(&fence);
        let mut awaited = false;
        for (watched, seen) in table.watches.iter_mut().flat_map(|(_, watch)| watch) {
            if *watched == syncobj && seen.is_none() {
                seen.clone_from(&fence);
                awaited = true;
            }
        }
        if awaited {
            self.wake_locked(&table);
        }
        Ok(())
    }

    /// Makes every waiter look at its fences again.
    pub fn wake(&self) {
        self.wake_locked(&self.table.lock());
    }

    fn wake_locked(&self, table: &Table) {
        self.changed.notify_all();
        if table.interrupt_is_watched {
            // Only a full counter refuses, and that wakes the sleeper too.
            let _ = self.nudge.write(1);
        }
    }

    pub fn wait_any(
        &self,
        syncobjs: &[Syncobj],
        deadline: Option<Instant>,
    ) -> Result<Option<usize>> {
        let mut table = self.table.lock();
        let watch = syncobjs
            .iter()
            .map(|&syncobj| Ok((syncobj, table.slot(syncobj)?.clone())));
        let watch = watch.collect::<Result<Watch>>()?;
        let key = table.watches.insert(watch);
        let outcome = self.sleep(&mut table, key, deadline);
        table.watches.remove(key);
        outcome
    }

    fn sleep(
        &self,
        table: &mut MutexGuard<'_, Table>,
        key: usize,
        deadline: Option<Instant>,
    ) -> Result<Option<usize>> {
        let start = Instant::now();
        loop {
            let fences = table.watches[key].iter().map(|(_, fence)| fence.as_ref());
            let on_gpu = fences.clone().any(|fence| fence.is_some());
            let finished = |fence: Option<&Fence>| fence.is_some_and(Fence::is_finished);
            if let Some(index) = fences.clone().position(finished) {
                return Ok(Some(index));
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Ok(None);
            }
            let silent = fences.flatten().filter(|fence| !fence.expect_sleeper());
            let nap = (silent.count() > 0)
                .then(|| (start.elapsed() / 16).clamp(SHORTEST_NAP, LONGEST_NAP));
            let left = left.into_iter().chain(nap).min();
            if on_gpu && !table.interrupt_is_watched {
                table.interrupt_is_watched = true;
                let limit = left.unwrap_or(FAULT_CHECK).min(FAULT_CHECK);
                let woken = MutexGuard::unlocked(table, || self.sleep_on_interrupt(limit));
                table.interrupt_is_watched = false;
                self.changed.notify_all();
                woken?;
            } else if let Some(left) = left {
                self.changed.wait_for(table, left);
            } else {
                self.changed.wait(table);
            }
        }
    }

    fn sleep_on_interrupt(&self, limit: Duration) -> Result<()> {
        let mut sources = [self.interrupt.as_fd(), self.nudge.as_fd()]
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        // A signal only ends the sleep early.
        let _ = ppoll(&mut sources, Some(limit.into()), None);
        let [interrupt, nudge] =
            sources.map(|source| source.revents().unwrap_or(PollFlags::empty()));
        if nudge.contains(PollFlags::POLLIN) {
            let _ = self.nudge.read();
        }
        if interrupt.intersects(PollFlags::POLLHUP | PollFlags::POLLERR) {
            return Err(Error::DeviceLost);
        }
        Ok(())
    }
}

/// A descriptor that polls readable once after each run of non-stall interrupts.
fn open_interrupt(space: &AddressSpace) -> Result<File> {
    let client = &space.client;
    let node = client.open_gpu_node()?;
    let fd = node.as_raw_fd() as u32;
    let mut os_event = nv_ioctl_alloc_os_event_t {
        hClient: client.root,
        hDevice: space.device,
        fd,
        Status: 0,
    };
    // SAFETY: this is the escape's structure, and it holds no pointer.
    unsafe { escape(&node, NV_ESC_ALLOC_OS_EVENT, &mut os_event) }?;
    check("event descriptor", fd, os_event.Status)?;

    let mut event = NV0005_ALLOC_PARAMETERS {
        hParentClient: client.root,
        hSrcResource: space.subdevice,
        hClass: NV01_EVENT_OS_EVENT,
        notifyIndex: NV2080_NOTIFIERS_FIFO_EVENT_MTHD
            | NV01_EVENT_NONSTALL_INTR
            | NV01_EVENT_WITHOUT_EVENT_DATA,
        data: fd.into(),
    };
    // SAFETY: this is the class's structure, and `data` is a descriptor, not a pointer.
    unsafe { client.alloc_on(&node, space.subdevice, NV01_EVENT_OS_EVENT, &mut event) }?;
    let repeat = NV2080_CTRL_EVENT_SET_NOTIFICATION_PARAMS {
        event: NV2080_NOTIFIERS_FIFO_EVENT_MTHD,
        action: NV2080_CTRL_EVENT_SET_NOTIFICATION_ACTION_REPEAT,
        ..zeroed()
    };
    client.control(
        space.subdevice,
        NV2080_CTRL_CMD_EVENT_SET_NOTIFICATION,
        repeat,
    )?;
    Ok(node)
}
