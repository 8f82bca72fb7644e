//! A channel's page of video memory: the ring of push buffer entries, and our own methods.

use std::sync::Arc;

use super::abi::*;
use super::device::Shared;
use super::interrupts::{Interrupts, JOB_SLOTS};
use super::memory::BoundMemory;
use crate::hopper::PushBuffer;
use crate::{Push, drain_write_combining};

/// A job takes nine at most: its waits, its pushes, its fence, and an interrupt sent later.
pub const ENTRIES: usize = 16 * JOB_SLOTS;
/// The most pushes in a job.
pub const MAX_PUSHES: usize = 6;

// The page holds the ring, then USERD, then a slot of our own methods for each job.
pub const USERD: usize = ENTRIES * 8;
const GP_PUT: usize = USERD + USERD_GP_PUT as usize;
const FIRST_SLOT: usize = USERD + 4096;
const SLOT_BYTES: usize = 1024;

/// The parts of a job's slot, by their offsets.
#[derive(Clone, Copy)]
pub enum Part {
    Fence = 0,
    LateInterrupt = 64,
    Waits = 128,
}

pub struct Ring {
    page: BoundMemory,
    shared: Arc<Shared>,
    token: u32,
    put: usize,
    pub interrupts: Interrupts,
}

impl Ring {
    pub fn new(page: BoundMemory, shared: Arc<Shared>, token: u32) -> Self {
        Self {
            page,
            shared,
            token,
            put: 0,
            interrupts: Interrupts::default(),
        }
    }

    /// Queues `methods` from job `number`'s slot, and clears them.
    pub fn push_own(&mut self, methods: &mut PushBuffer, number: u64, part: Part) {
        let offset = FIRST_SLOT + number as usize % JOB_SLOTS * SLOT_BYTES + part as usize;
        let words = methods.words();
        // SAFETY: `at` checked the range, and the job that last used this slot has finished.
        unsafe {
            self.page
                .at::<u32>(offset, words.len())
                .copy_from_nonoverlapping(words.as_ptr(), words.len())
        };
        self.push(Push {
            address: self.page.address + offset as u64,
            bytes: size_of_val(words) as u32,
        });
        methods.clear();
    }

    pub fn push(&mut self, push: Push) {
        let entry = push.address | u64::from(push.bytes / 4) << 42;
        // SAFETY: `at` checked the range; unfinished jobs cannot fill the ring, so the entry is free.
        unsafe { self.page.at::<u64>(self.put * 8, 1).write_volatile(entry) };
        self.put = (self.put + 1) % ENTRIES;
    }

    pub fn ring_doorbell(&self) {
        drain_write_combining();
        // SAFETY: `at` checked the range, and only this ring writes its GP_PUT.
        unsafe {
            self.page
                .at::<u32>(GP_PUT, 1)
                .write_volatile(self.put as u32)
        };
        drain_write_combining();
        self.shared.ring_doorbell(self.token);
    }

    /// Gets ready for a sleep on an unfinished job, and says whether an interrupt follows it at once.
    pub fn expect_sleeper(&mut self, number: u64) -> bool {
        if self.interrupts.add_sleeper(number) {
            let mut methods = PushBuffer::default();
            methods.interrupt();
            self.push_own(&mut methods, number, Part::LateInterrupt);
            self.ring_doorbell();
        }
        self.interrupts.follows(number)
    }
}
