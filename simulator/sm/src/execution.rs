//! A launch in progress: which groups are resident, and which runs next.
//!
//! Few groups are resident at first, which keeps them in the host's caches. More are admitted
//! while some poll memory, so groups that wait for one another make progress as on the chip.

use std::sync::Arc;

use fastrand::Rng;

use crate::group::{Group, GroupState, Shift};
use crate::lanes::{LANES, Row, row};
use crate::spaces::SpanCache;
use crate::{Code, Fault, GlobalMemory, Launch};

/// A group's turn is up to this power of two of instructions.
const LONGEST_TURN_LOG2: u32 = 15;
/// Groups start in order but for a shuffle within runs of this many.
const SHUFFLED_GROUPS: u64 = 8;
const USUAL_RESIDENTS: usize = 2;
/// What an H100 holds: 132 SMs of 64 warps or 32 groups.
const RESIDENT_WARPS: usize = 132 * 64;
const RESIDENT_GROUPS: usize = 132 * 32;
/// The most host memory that resident groups take, though one is always allowed.
const RESIDENT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    Finished,
}

/// A launch in progress. Dropping it cancels the launch.
pub struct Execution {
    code: Arc<Code>,
    launch: Launch,
    thread_ids: Vec<[Row; 3]>,
    queue: GroupQueue,
    resident: Vec<Group>,
    wanted_residents: usize,
    max_residents: usize,
    rng: Rng,
    executed: u64,
    fault: Option<Fault>,
}

/// The groups that have not started.
struct GroupQueue {
    grid: [u64; 3],
    started: u64,
    shuffle: u64,
}

impl Iterator for GroupQueue {
    type Item = [u32; 3];

    fn next(&mut self) -> Option<[u32; 3]> {
        let [width, height, depth] = self.grid;
        let count = width * height * depth;
        if self.started == count {
            return None;
        }
        let run_start = self.started / SHUFFLED_GROUPS * SHUFFLED_GROUPS;
        let run_length = SHUFFLED_GROUPS.min(count - run_start);
        let index = run_start + (self.started + self.shuffle) % run_length;
        self.started += 1;
        Some(
            [
                index % width,
                index / width % height,
                index / width / height,
            ]
            .map(|id| id as u32),
        )
    }
}

fn thread_ids([width, height, depth]: [u32; 3]) -> Vec<[Row; 3]> {
    let warp = |first: u32| {
        let axis = |stride: u32, size: u32| row(|l| (first + l as u32) / stride % size);
        [
            axis(1, width),
            axis(width, height),
            axis(width * height, depth),
        ]
    };
    (0..width * height * depth)
        .step_by(LANES)
        .map(warp)
        .collect()
}

impl Execution {
    pub fn new(code: Arc<Code>, launch: Launch) -> Result<Self, Fault> {
        launch.check(code.needs())?;
        let mut rng = Rng::with_seed(launch.seed);
        let thread_ids = thread_ids(launch.block);
        let thread_bytes = (launch.local_bytes + 4 * launch.registers) as usize;
        let group_bytes = thread_ids.len() * LANES * thread_bytes + launch.shared_bytes as usize;
        let max_residents = (RESIDENT_WARPS / thread_ids.len())
            .min(RESIDENT_BYTES / group_bytes)
            .clamp(1, RESIDENT_GROUPS);
        Ok(Self {
            queue: GroupQueue {
                grid: launch.grid.map(u64::from),
                started: 0,
                shuffle: rng.u64(..SHUFFLED_GROUPS),
            },
            code,
            launch,
            thread_ids,
            resident: Vec::new(),
            wanted_residents: max_residents.min(USUAL_RESIDENTS),
            max_residents,
            rng,
            executed: 0,
            fault: None,
        })
    }

    /// Runs at most `budget` warp instructions. After a fault it gives that fault again.
    pub fn step(&mut self, memory: &dyn GlobalMemory, budget: u64) -> Result<Progress, Fault> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let progress = self.run_until(memory, self.executed.saturating_add(budget));
        progress.inspect_err(|fault| self.fault = Some(fault.clone()))
    }

    /// The warp instructions run so far.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    fn run_until(&mut self, memory: &dyn GlobalMemory, deadline: u64) -> Result<Progress, Fault> {
        let mut shift = Shift {
            code: &self.code,
            launch: &self.launch,
            thread_ids: &self.thread_ids,
            global: SpanCache::new(memory),
            rng: &mut self.rng,
            clock: &mut self.executed,
        };
        loop {
            while self.resident.len() < self.wanted_residents
                && let Some(id) = self.queue.next()
            {
                let mut group = Group::new(self.thread_ids.len(), &self.code);
                group.start(id, &mut shift);
                self.resident.push(group);
            }
            if self.resident.is_empty() {
                return Ok(Progress::Finished);
            }
            if *shift.clock >= deadline {
                return Ok(Progress::Running);
            }
            let index = shift.rng.usize(..self.resident.len());
            let turn_end = *shift.clock + (1 << shift.rng.u32(6..=LONGEST_TURN_LOG2));
            let is_wanted = self.resident.len() <= self.wanted_residents;
            let group = &mut self.resident[index];
            match group.run(&mut shift, turn_end.min(deadline))? {
                GroupState::Working => {}
                GroupState::Polling => {
                    self.wanted_residents = self.max_residents.min(self.wanted_residents + 1);
                }
                GroupState::Finished => {
                    // Groups that finish were not stuck, so the crowd can thin out again.
                    self.wanted_residents -= usize::from(self.wanted_residents > USUAL_RESIDENTS);
                    if is_wanted && let Some(id) = self.queue.next() {
                        group.start(id, &mut shift);
                    } else {
                        self.resident.swap_remove(index);
                    }
                }
            }
        }
    }
}
