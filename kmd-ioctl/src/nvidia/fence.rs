//! Fences: each channel counts its finished jobs in a word of host memory.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::abi::NvNotification;
use super::memory::BoundMemory;
use super::ring::Ring;
use crate::GpuAddress;

/// Where the count lies in the page. The module's error notifiers come first.
const COUNT_OFFSET: usize = 2048;

/// One channel's progress. Jobs are numbered from 1.
pub struct Timeline {
    page: BoundMemory,
    submitted: AtomicU64,
    /// The handle of the channel's group.
    pub group: u32,
    /// While the channel lives. Threads that sleep on its jobs use it too.
    pub ring: Mutex<Option<Ring>>,
}

impl Timeline {
    pub fn new(page: BoundMemory, group: u32) -> Arc<Self> {
        // SAFETY: the page is mapped, and neither the GPU nor the module knows it yet.
        unsafe {
            page.at::<u8>(0, COUNT_OFFSET + 4)
                .write_bytes(0, COUNT_OFFSET + 4)
        };
        Arc::new(Self {
            page,
            submitted: AtomicU64::new(0),
            group,
            ring: Mutex::default(),
        })
    }

    /// The memory object that takes the channel's error notifier.
    pub fn notifier_handle(&self) -> u32 {
        self.page.object.handle
    }

    pub fn address(&self) -> GpuAddress {
        self.page.address + COUNT_OFFSET as u64
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    /// Numbers a job, before the GPU can see it.
    pub fn next_job(&self) -> u64 {
        self.submitted.fetch_add(1, Ordering::AcqRel) + 1
    }

    pub fn finished(&self) -> u64 {
        // The word holds the low half, and trails `submitted` by less than a ring.
        let low = self.count().load(Ordering::Acquire);
        let submitted = self.submitted();
        submitted - u64::from((submitted as u32).wrapping_sub(low))
    }

    /// The module's error number, once it has stopped the channel.
    pub fn fault(&self) -> Option<u32> {
        let status = self.page.at(offset_of!(NvNotification, status), 1);
        let number = self.page.at(offset_of!(NvNotification, info32), 1);
        // SAFETY: both are aligned and mapped while `self` lives, and only read atomically here.
        let (status, number) =
            unsafe { (AtomicU16::from_ptr(status), AtomicU32::from_ptr(number)) };
        (status.load(Ordering::Acquire) != 0).then(|| number.load(Ordering::Relaxed))
    }

    /// Finishes the fences of a stopped channel, which frees the channels that wait on them.
    pub fn finish_all(&self) {
        self.count()
            .store(self.submitted() as u32, Ordering::Release);
    }

    fn count(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned and mapped while `self` lives, and only used atomically.
        unsafe { AtomicU32::from_ptr(self.page.at(COUNT_OFFSET, 1)) }
    }
}

#[derive(Clone)]
pub enum Fence {
    Finished,
    Job {
        timeline: Arc<Timeline>,
        number: u64,
    },
}

impl Fence {
    pub fn is_finished(&self) -> bool {
        let Self::Job { timeline, number } = self else {
            return true;
        };
        if timeline.fault().is_some() {
            timeline.finish_all();
        }
        timeline.finished() >= *number
    }

    /// Gets ready for a sleep on an unfinished fence, and says whether its end will wake the sleeper.
    pub fn expect_sleeper(&self) -> bool {
        let Self::Job { timeline, number } = self else {
            return true;
        };
        (timeline.ring.lock().as_mut()).is_none_or(|ring| ring.expect_sleeper(*number))
    }
}
