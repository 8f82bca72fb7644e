//! A resident group: its warps, its shared memory and its barriers.

use fastrand::Rng;
use isa_sm90::BarrierMode;

use crate::fault::{Cause, Fault, LaneFault, blame};
use crate::lanes::{LANES, Row, row};
use crate::spaces::{Scratch, SpanCache};
use crate::warp::{self, Pause, Surroundings, Warp};
use crate::{Code, Launch};

pub const MAX_BARRIERS: usize = 16;
/// A warp's turn is up to this power of two of instructions: short turns interleave warps finely,
/// and long ones let a warp run far ahead of a missing barrier.
const LONGEST_TURN_LOG2: u32 = 11;

/// What all groups of a launch share during one step.
pub struct Shift<'a, 'm> {
    pub code: &'a Code,
    pub launch: &'a Launch,
    pub thread_ids: &'a [[Row; 3]],
    pub global: SpanCache<'m>,
    pub rng: &'a mut Rng,
    pub clock: &'a mut u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GroupState {
    Working,
    /// It has read memory in a way that could be waiting for another group.
    Polling,
    Finished,
}

/// Sets of warps have one bit for each.
#[derive(Clone, Copy, Default)]
struct Barrier {
    arrived: u32,
    waiting: u32,
    /// `None` stands for all that are alive.
    expected_warps: Option<u32>,
    threads: u32,
    votes: u32,
}

pub struct Group {
    id: [u32; 3],
    warps: Vec<Warp>,
    alive: u32,
    runnable: u32,
    barriers: [Barrier; MAX_BARRIERS],
    shared: Scratch,
    garbage: Row,
}

fn members(set: u32) -> impl Iterator<Item = usize> {
    crate::lanes::lanes_of(set)
}

impl Group {
    pub fn new(warps: usize, code: &Code) -> Self {
        Self {
            id: [0; 3],
            warps: (0..warps as u32)
                .map(|index| Warp::new(index, code))
                .collect(),
            alive: 0,
            runnable: 0,
            barriers: Default::default(),
            shared: Scratch::default(),
            garbage: [0; LANES],
        }
    }

    pub fn start(&mut self, id: [u32; 3], shift: &mut Shift<'_, '_>) {
        let salt = shift.rng.u32(..);
        self.id = id;
        self.garbage = row(|l| salt.wrapping_add(l as u32).wrapping_mul(0x9e37_79b1) | 0x100);
        self.shared.clear();
        self.barriers = Default::default();
        self.alive = u32::MAX >> (32 - self.warps.len());
        self.runnable = self.alive;
        let threads: u32 = shift.launch.block.iter().product();
        for (warp, first) in self.warps.iter_mut().zip((0..).step_by(LANES)) {
            warp.start(
                !u32::MAX.unbounded_shl(threads - first),
                shift.code,
                &self.garbage,
            );
        }
    }

    /// Runs warps in a random order until the group ends, or the clock reaches `deadline`.
    pub fn run(&mut self, shift: &mut Shift<'_, '_>, deadline: u64) -> Result<GroupState, Fault> {
        let mut polled = false;
        while self.alive != 0 {
            if *shift.clock >= deadline {
                return Ok(if polled {
                    GroupState::Polling
                } else {
                    GroupState::Working
                });
            }
            let skipped = shift.rng.u32(..self.runnable.count_ones().max(1));
            let Some(index) = members(self.runnable).nth(skipped as usize) else {
                let index = self.alive.trailing_zeros() as usize;
                let cause =
                    Cause::Deadlock("the warps of a group wait at barriers that cannot fill");
                return Err(self.locate(
                    *blame(self.warps[index].paths.alive, cause),
                    index,
                    shift,
                ));
            };
            let turn = 1 << shift.rng.u32(2..=LONGEST_TURN_LOG2);
            let mut around = Surroundings {
                code: shift.code,
                launch: shift.launch,
                thread_ids: shift.thread_ids,
                group_id: self.id,
                global: &mut shift.global,
                shared: &mut self.shared,
                garbage: &self.garbage,
                rng: shift.rng,
                clock: *shift.clock,
                polled,
            };
            let pause = warp::run(
                &mut self.warps[index],
                &mut around,
                deadline.min(*shift.clock + turn),
            );
            (*shift.clock, polled) = (around.clock, around.polled);
            if let Some(stray) = shift.global.stray.take() {
                let fault = self.locate(*stray, index, shift);
                // The warp has moved on since.
                shift.global.memory.note_stray(Fault {
                    pc: None,
                    instruction: None,
                    ..fault
                });
            }
            match pause.map_err(|fault| self.locate(*fault, index, shift))? {
                Pause::Preempted => {}
                Pause::Arrived => self.arrive(index),
                Pause::Exited => self.retire(index, shift.launch.barriers as usize),
            }
        }
        Ok(GroupState::Finished)
    }

    fn arrive(&mut self, index: usize) {
        let arrival = self.warps[index].arrival;
        let id = usize::from(arrival.barrier.id);
        let barrier = &mut self.barriers[id];
        barrier.arrived += 1;
        barrier.expected_warps = arrival
            .barrier
            .threads
            .map(|threads| u32::from(threads).div_ceil(32));
        barrier.threads += arrival.lanes.count_ones();
        barrier.votes += arrival.votes.count_ones();
        if arrival.barrier.mode == BarrierMode::Arrive {
            self.warps[index].leave_barrier();
        } else {
            barrier.waiting |= 1 << index;
            self.runnable &= !(1 << index);
        }
        self.open_if_full(id);
    }

    fn retire(&mut self, index: usize, barriers: usize) {
        self.alive &= !(1 << index);
        self.runnable &= !(1 << index);
        (0..barriers).for_each(|id| self.open_if_full(id));
    }

    fn open_if_full(&mut self, id: usize) {
        let barrier = self.barriers[id];
        if barrier.arrived < barrier.expected_warps.unwrap_or(self.alive.count_ones()) {
            return;
        }
        self.barriers[id] = Barrier::default();
        self.runnable |= barrier.waiting;
        for index in members(barrier.waiting) {
            let warp = &mut self.warps[index];
            match warp.arrival.barrier.mode {
                BarrierMode::Sync | BarrierMode::Arrive => {}
                BarrierMode::All => {
                    warp.barrier_result = (barrier.votes, barrier.votes == barrier.threads)
                }
                BarrierMode::Any | BarrierMode::Count => {
                    warp.barrier_result = (barrier.votes, barrier.votes != 0)
                }
            }
            warp.leave_barrier();
        }
    }

    #[cold]
    fn locate(&self, fault: LaneFault, index: usize, shift: &Shift<'_, '_>) -> Fault {
        Fault {
            group: Some(self.id),
            thread: Some(shift.thread_ids[index].map(|axis| axis[fault.lane])),
            ..shift
                .code
                .fault_at(self.warps[index].current as usize, fault.cause)
        }
    }
}
