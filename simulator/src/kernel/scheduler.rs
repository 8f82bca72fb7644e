//! The thread that starts jobs, steps the chip, and ends jobs when they finish, fault or time out.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use parking_lot::MutexGuard;

use super::fence::JobFences;
use super::{Kernel, State};
use crate::Mishap;
use crate::chip::{Channel, Chip, Fault, Step};

/// How often a stalled channel looks again at a semaphore or a real fence, which wake nobody.
const POLL_INTERVAL: Duration = Duration::from_micros(500);
/// The most that one round counts towards a timeout. More means that the host was busy or the
/// process was stopped, which is not the job's doing.
const LONGEST_ROUND: Duration = Duration::from_millis(2);
/// How long an idle chip sometimes takes to start a job, so that a later one can overtake it.
const HESITATION: Duration = Duration::from_micros(200);

pub struct Hardware {
    pub chip: Chip,
    channels: BTreeMap<u32, Context>,
}

/// A channel on the chip.
#[derive(Default)]
struct Context {
    channel: Channel,
    /// Stays set after a timeout, which does not stop the chip.
    busy: bool,
    /// An injected timeout keeps the channel from running until it is due.
    hung: bool,
    job: Option<JobFences>,
    job_time: Duration,
}

impl Hardware {
    pub fn new(seed: u64) -> Self {
        Self {
            chip: Chip::new(seed),
            channels: BTreeMap::new(),
        }
    }

    /// Stops a channel, and returns the fences of the job that it was running.
    pub fn remove_channel(&mut self, id: u32) -> Option<JobFences> {
        self.channels.remove(&id)?.job
    }

    fn busy_channels(&self) -> Vec<u32> {
        self.channels
            .iter()
            .filter(|(_, context)| context.busy)
            .map(|(&id, _)| id)
            .collect()
    }

    /// Steps the busy channels in a random order, until one of them gets somewhere.
    fn step(&mut self) -> Option<(u32, Result<Step, Fault>)> {
        let mut busy = self.busy_channels();
        self.chip.random.shuffle(&mut busy);
        busy.into_iter().find_map(|id| {
            let channel = &mut self
                .channels
                .get_mut(&id)
                .filter(|context| !context.hung)?
                .channel;
            // A bug in the simulator should fail the job rather than leave its fence pending.
            let step = catch_unwind(AssertUnwindSafe(|| channel.step(&mut self.chip)));
            let step = step.unwrap_or_else(|_| Err("the simulator panicked".into()));
            (step != Ok(Step::Stalled)).then_some((id, step))
        })
    }
}

impl Kernel {
    pub(super) fn schedule(&self) {
        let mut last_round = Instant::now();
        loop {
            let mut hardware = self.hardware.lock();
            let stepped = hardware.step();
            let mut state = self.state.lock();
            if state.closing {
                return;
            }
            let mut progressed = stepped.is_some();
            match stepped {
                Some((id, Ok(Step::Finished))) => {
                    self.end_job(&mut hardware, &mut state, id, Ok(()))
                }
                Some((id, Err(fault))) => self.fault(&mut hardware, &mut state, id, &fault),
                _ => {}
            }
            let round = std::mem::replace(&mut last_round, Instant::now()).elapsed();
            self.charge_time(&mut hardware, &mut state, round.min(LONGEST_ROUND));
            progressed |= self.start_jobs(&mut hardware, &mut state);
            self.strike(&mut hardware, &mut state);
            // Jobs tend to go first, so that one which fails to wait for a bind faults.
            if !progressed || hardware.chip.random.u8(..4) == 0 {
                progressed |= self.run_binds(&mut state, &mut hardware.chip.memory);
            }
            let busy = !hardware.busy_channels().is_empty();
            let hesitates = hardware.chip.random.u8(..8) == 0;
            MutexGuard::unlock_fair(hardware);
            if progressed {
                MutexGuard::unlock_fair(state);
            } else if busy || state.has_queued_work() {
                self.work_queued.wait_for(&mut state, POLL_INTERVAL);
            } else {
                self.work_queued.wait(&mut state);
                if hesitates && state.binds.is_empty() && !state.closing {
                    self.work_queued.wait_for(&mut state, HESITATION);
                }
            }
        }
    }

    /// Starts the next job of each free channel, if it is ready. Says whether there was one.
    fn start_jobs(&self, hardware: &mut Hardware, state: &mut State) -> bool {
        let mut started = false;
        let mut failed = Vec::new();
        for (&id, queue) in &mut state.channels {
            let context = hardware.channels.entry(id).or_default();
            if context.job.is_none()
                && let Some(job) = queue.jobs.pop_front_if(|job| job.fences.may_start())
            {
                started = true;
                if queue.dead {
                    failed.push(job.fences);
                    continue;
                }
                context.channel.submit(&job.pushes, queue.classes);
                (context.busy, context.job, context.job_time) =
                    (true, Some(job.fences), Duration::ZERO);
            }
        }
        for fences in failed {
            self.finish_job(state, fences, Err(Errno::ENODEV));
        }
        started
    }

    fn end_job(
        &self,
        hardware: &mut Hardware,
        state: &mut State,
        id: u32,
        result: nix::Result<()>,
    ) {
        let context = hardware.channels.entry(id).or_default();
        context.busy = false;
        if let Some(fences) = context.job.take() {
            self.finish_job(state, fences, result);
        }
    }

    fn fault(&self, hardware: &mut Hardware, state: &mut State, id: u32, fault: &str) {
        log::error!("simulated GPU fault on channel {id}: {fault}");
        state.kill_channel(id);
        self.end_job(hardware, state, id, Err(Errno::ENODEV));
    }

    fn charge_time(&self, hardware: &mut Hardware, state: &mut State, time: Duration) {
        for (&id, context) in &mut hardware.channels {
            context.job_time += time;
            let is_overdue = context.job_time > self.config.job_timeout;
            if let Some(fences) = context.job.take_if(|_| is_overdue) {
                log::error!("simulated job timeout on channel {id}");
                // Not when it hung: the job may have reported by then, and its program gone on.
                if std::mem::take(&mut context.hung) {
                    self.count_mishap(state);
                }
                state.kill_channel(id);
                self.finish_job(state, fences, Err(Errno::ECANCELED));
            }
        }
    }

    /// Lets an injected mishap hit the running jobs.
    fn strike(&self, hardware: &mut Hardware, state: &mut State) {
        for id in hardware.busy_channels() {
            // A job that timed out has lost its fences, and runs on.
            if state.channels[&id].dead && hardware.channels[&id].job.is_some() {
                self.fault(hardware, state, id, "the GPU was reset or lost");
            }
        }
        let Some((&id, context)) = hardware
            .channels
            .iter_mut()
            .find(|(_, context)| context.job.is_some())
        else {
            return;
        };
        let Some(mishap) = state.next_job_suffers.take() else {
            return;
        };
        if mishap == Mishap::Timeout {
            context.hung = true;
        } else {
            self.count_mishap(state);
            self.fault(hardware, state, id, "injected");
        }
    }
}

impl State {
    pub(super) fn kill_channels(&mut self) {
        self.channels
            .values_mut()
            .for_each(|channel| channel.dead = true);
    }

    fn kill_channel(&mut self, id: u32) {
        if let Some(channel) = self.channels.get_mut(&id) {
            channel.dead = true;
        }
    }

    fn has_queued_work(&self) -> bool {
        !self.binds.is_empty()
            || self
                .channels
                .values()
                .any(|channel| !channel.jobs.is_empty())
    }
}
