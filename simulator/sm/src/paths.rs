//! Where a warp's lanes are in the code, and what they wait for.
//!
//! One path runs at a time, and keeps running until it waits, yields or exits, as on the chip.
//! Paths merge only at BSYNC and WARPSYNC: two that merely reach the same instruction stay apart.

use fastrand::Rng;
use isa_sm90::{ConvergenceBarrier, RegFile};

use crate::fault::{Cause, LaneResult, blame};
use crate::lanes::{LANES, Mask, Row, row, select, union};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Nothing,
    /// Free to run, and meanwhile no BSYNC waits for it.
    Yielded,
    Bsync(ConvergenceBarrier),
    Warpsync(Mask),
    GroupBarrier,
}

#[derive(Clone, Copy)]
struct Path {
    pc: u32,
    lanes: Mask,
    wait: Wait,
}

pub struct Paths {
    /// The index of the running path's next instruction.
    pub pc: u32,
    /// The running path's lanes. None if it has just stopped.
    pub active: Mask,
    /// The lanes that have not exited.
    pub alive: Mask,
    parked: Vec<Path>,
    /// Each lane's own view of each convergence barrier, as sibling regions share their numbers.
    barriers: Box<[Row; RegFile::B.size() as usize]>,
}

impl Paths {
    pub fn new() -> Self {
        Self {
            pc: 0,
            active: 0,
            alive: 0,
            parked: Vec::with_capacity(LANES),
            barriers: Box::new([[0; LANES]; _]),
        }
    }

    pub fn start(&mut self, lanes: Mask, barriers_used: u32) {
        (self.pc, self.active, self.alive) = (0, lanes, lanes);
        self.parked.clear();
        self.barriers[..barriers_used as usize].fill([0; LANES]);
    }

    #[inline(always)]
    pub fn is_diverged(&self) -> bool {
        self.active != self.alive
    }

    /// Takes `lanes` off the running path, to go on at `pc` when their wait is over.
    pub fn park(&mut self, lanes: Mask, pc: u32, wait: Wait) {
        if lanes != 0 {
            self.active &= !lanes;
            self.parked.push(Path { pc, lanes, wait });
        }
    }

    #[inline(always)]
    pub fn branch(&mut self, taken: Mask, target: u32, rng: &mut Rng) {
        if taken == self.active {
            self.pc = target;
        } else if taken != 0 {
            self.split(taken, target, rng);
        }
    }

    fn split(&mut self, taken: Mask, target: u32, rng: &mut Rng) {
        if rng.bool() {
            self.park(taken, target, Wait::Nothing);
        } else {
            self.park(self.active & !taken, self.pc, Wait::Nothing);
            self.pc = target;
        }
    }

    pub fn exit(&mut self, lanes: Mask) {
        self.active &= !lanes;
        self.alive &= !lanes;
        self.strand_waiters();
    }

    pub fn break_out(&mut self, barrier: ConvergenceBarrier, lanes: Mask) {
        self.leave_barrier(barrier, lanes);
        self.strand_waiters();
    }

    /// Only an arrival wakes the lanes at a BSYNC. If the last that they wait for has left instead,
    /// they run some time later, and until then no other BSYNC waits for them.
    fn strand_waiters(&mut self) {
        while let Some((barrier, stranded)) = self.parked.iter().find_map(|path| match path.wait {
            Wait::Bsync(barrier) => Some((barrier, self.expected(barrier, path.lanes)))
                .filter(|(_, expected)| expected & !self.lanes_waiting(path.wait) == 0),
            _ => None,
        }) {
            self.leave_barrier(barrier, stranded);
            self.release(stranded);
            let paths = self.parked.iter_mut();
            (paths.filter(|path| path.lanes & stranded != 0))
                .for_each(|path| path.wait = Wait::Yielded);
        }
    }

    #[inline(always)]
    pub fn barrier(&self, barrier: ConvergenceBarrier) -> &Row {
        &self.barriers[barrier.0 as usize]
    }

    #[inline(always)]
    pub fn set_barrier(&mut self, barrier: ConvergenceBarrier, lanes: Mask, members: &Row) {
        self.barriers[barrier.0 as usize] = select(lanes, members, self.barrier(barrier));
    }

    fn leave_barrier(&mut self, barrier: ConvergenceBarrier, lanes: Mask) {
        let members = self.barrier(barrier);
        self.barriers[barrier.0 as usize] = row(|l| members[l] & !lanes);
    }

    /// The live lanes that `lanes` expect at `barrier`, themselves included.
    #[inline(always)]
    fn expected(&self, barrier: ConvergenceBarrier, lanes: Mask) -> Mask {
        (lanes | union(&select(lanes, self.barrier(barrier), &[0; LANES]))) & self.alive
    }

    #[inline(always)]
    pub fn bsync(&mut self, barrier: ConvergenceBarrier, lanes: Mask) {
        if lanes != self.alive && self.expected(barrier, lanes) != self.active {
            self.park(lanes, self.pc, Wait::Bsync(barrier));
        }
    }

    pub fn warpsync(&mut self, lanes: Mask, members: Mask) -> LaneResult {
        if lanes & !members != 0 {
            let cause = Cause::Diverged("a lane is not in its own WARPSYNC mask");
            return Err(blame(lanes & !members, cause));
        }
        if members & self.alive != lanes {
            self.park(lanes, self.pc, Wait::Warpsync(members));
        }
        Ok(())
    }

    pub fn lanes_waiting(&self, wait: Wait) -> Mask {
        let waiting = self.parked.iter().filter(|path| path.wait == wait);
        waiting.fold(0, |lanes, path| lanes | path.lanes)
    }

    /// Ends the wait of `lanes`, and merges those that are at the same instruction.
    pub fn release(&mut self, lanes: Mask) {
        let mut index = 0;
        while let Some(&path) = self.parked.get(index) {
            if path.lanes & lanes != 0 {
                let twin = (self.parked[..index].iter_mut())
                    .find(|other| other.lanes & lanes != 0 && other.pc == path.pc);
                if let Some(twin) = twin {
                    twin.lanes |= path.lanes;
                    self.parked.swap_remove(index);
                    continue;
                }
                self.parked[index].wait = Wait::Nothing;
            }
            index += 1;
        }
    }

    fn release_complete_meetings(&mut self) {
        let yielded = self.lanes_waiting(Wait::Yielded);
        let mut index = 0;
        while let Some(&Path { lanes, wait, .. }) = self.parked.get(index) {
            index += 1;
            let expected = match wait {
                Wait::Bsync(barrier) => self.expected(barrier, lanes) & !yielded,
                Wait::Warpsync(members) => members & self.alive,
                _ => continue,
            };
            if expected & !self.lanes_waiting(wait) == 0 {
                if let Wait::Bsync(barrier) = wait {
                    self.leave_barrier(barrier, expected);
                }
                self.release(expected);
                index = 0;
            }
        }
    }

    /// Picks a path to run, now that none is running. False if all must wait.
    pub fn resume(&mut self, rng: &mut Rng) -> bool {
        self.release_complete_meetings();
        let count = self.parked.len();
        let first = rng.usize(..count.max(1));
        let ready = ((first..count).chain(0..first))
            .find(|&index| matches!(self.parked[index].wait, Wait::Nothing | Wait::Yielded));
        if let Some(index) = ready {
            let path = self.parked.swap_remove(index);
            (self.pc, self.active) = (path.pc, path.lanes);
        }
        ready.is_some()
    }

    /// A waiting path: the instruction that it waits at, and its lanes.
    pub fn some_waiter(&self) -> Option<(u32, Mask)> {
        let path = self.parked.first()?;
        Some((path.pc.saturating_sub(1), path.lanes))
    }
}
