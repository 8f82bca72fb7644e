//! One thread for each busy GPU makes the progress that no caller is there to make.
//!
//! Waking a thread costs more than a launch. So while nothing depends on it, the monitor dozes and
//! only frees resources now and then; it sleeps on the jobs' syncobjs once a callback, a sleeping
//! thread or a held command needs it to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::gpu::PooledSyncobj;
use crate::schedule::{Head, LaneSet};
use crate::sync::{self, HAS_TIME};
use crate::turn::Turn;
use crate::wait::POLL_INTERVAL;
use crate::{Engine, Gpu};

const DOZE: Duration = Duration::from_millis(20);
/// A command inside a batch has no syncobj of its own, so its end is looked for this often.
const BATCH_CHECK: Duration = Duration::from_millis(5);
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
const IDLE_LIFE: Duration = Duration::from_secs(1);
/// After being roused it spins this long, which a short launch ends within.
const SPIN: Duration = Duration::from_micros(100);
/// A job's last report and its fence travel apart. Once the fence is this far ahead, the job failed.
const REPORT_GRACE: Duration = Duration::from_millis(5);
/// A device whose waits fail this many times in a row is lost.
const MAX_FAILED_WAITS: u32 = 20;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Absent,
    Awake,
    /// Until its alarm is signalled, or a job ends on one of these lanes.
    Asleep(LaneSet),
}

#[derive(Default)]
pub(crate) struct Monitor {
    activity: Activity,
    alarm: Option<Arc<PooledSyncobj>>,
    was_roused: bool,
    must_stop: bool,
}

impl Turn<'_> {
    pub fn rouse_monitors(&mut self) {
        let is_needed = self.needs_prompt_monitor();
        for gpu in self.engine.gpus() {
            let busy = self.schedulers[gpu.index].busy_lanes();
            let engine = self.engine;
            let monitor = &mut self.monitors[gpu.index];
            match monitor.activity {
                Activity::Absent if !busy.is_empty() => {
                    let (engine, gpu) = (engine.clone(), gpu.clone());
                    if sync::spawn("katydid-watch", move || run(&engine, &gpu)) {
                        monitor.activity = Activity::Awake;
                    }
                }
                Activity::Asleep(watched) if is_needed && !watched.contains(busy) => {
                    monitor.rouse()
                }
                _ => {}
            }
        }
    }

    /// Lets the monitors end as soon as their GPUs are idle.
    #[cfg(test)]
    pub fn stop_monitors(&mut self) {
        for monitor in &mut self.monitors {
            monitor.must_stop = true;
            if monitor.activity != Activity::Absent {
                monitor.rouse();
            }
        }
    }
}

impl Monitor {
    fn rouse(&mut self) {
        (self.activity, self.was_roused) = (Activity::Awake, true);
        self.alarm.iter().for_each(|alarm| _ = alarm.signal());
    }
}

fn run(engine: &Arc<Engine>, gpu: &Arc<Gpu>) {
    let mut last_job = (0, Instant::now());
    let mut spin_until = Instant::now();
    let mut failed_waits = 0;
    loop {
        let mut turn = engine.turn_by(spin_until);
        turn.monitors[gpu.index].activity = Activity::Awake;
        let progressed = turn.poll();
        let now = Instant::now();
        if std::mem::take(&mut turn.monitors[gpu.index].was_roused) {
            turn.monitors[gpu.index].alarm = None;
            spin_until = now + SPIN;
        } else if progressed && now < spin_until && turn.needs_prompt_monitor() {
            spin_until = now + SPIN;
        }
        if HAS_TIME && now < spin_until && !gpu.info().simulated {
            continue;
        }

        let heads = turn.schedulers[gpu.index].heads();
        let jobs = turn.schedulers[gpu.index].jobs();
        if jobs != last_job.0 || !heads.is_empty() {
            last_job = (jobs, now);
        }
        if heads.is_empty() && (now - last_job.1 > IDLE_LIFE || turn.monitors[gpu.index].must_stop)
        {
            turn.schedulers[gpu.index].trim();
            let monitor = &mut turn.monitors[gpu.index];
            (monitor.activity, monitor.alarm) = (Activity::Absent, None);
            return;
        }

        match sleep(turn, gpu, &heads) {
            Ok(()) => failed_waits = 0,
            Err(error) => {
                failed_waits += 1;
                if failed_waits >= MAX_FAILED_WAITS {
                    engine.turn().schedulers[gpu.index].stop_all(&error);
                }
                sync::sleep(if heads.is_empty() {
                    DOZE
                } else {
                    POLL_INTERVAL
                });
            }
        }
    }
}

/// Releases the lock and sleeps once. Then stops the lanes whose oldest job has failed.
fn sleep(mut turn: Turn<'_>, gpu: &Arc<Gpu>, heads: &[Head]) -> crate::Result<()> {
    let engine = turn.engine;
    let is_needed = turn.needs_prompt_monitor() || turn.monitors[gpu.index].must_stop;
    let watched = if is_needed { heads } else { &[] };
    let monitor = &mut turn.monitors[gpu.index];
    let alarm = match &monitor.alarm {
        Some(alarm) => alarm.clone(),
        None => monitor.alarm.insert(Arc::new(gpu.empty_syncobj()?)).clone(),
    };
    monitor.activity = Activity::Asleep(watched.iter().map(|head| head.lane).collect());
    drop(turn);

    let limit = match watched {
        [] => DOZE,
        _ if watched.iter().all(|head| head.ends_its_batch) => LONGEST_SLEEP,
        _ => BATCH_CHECK,
    };
    let syncobjs: SmallVec<[_; 8]> = watched
        .iter()
        .map(|head| head.syncobj.handle)
        .chain([alarm.handle])
        .collect();
    let woken_by = gpu
        .device
        .wait_any(&syncobjs, Some(Instant::now() + limit))?;

    // A failed fence looks finished. The difference is that its job never reported.
    let suspects = match woken_by {
        Some(index) => watched.get(index..=index).unwrap_or_default(),
        None => heads,
    };
    for head in suspects.iter().filter(|head| !head.has_reported()) {
        if gpu
            .device
            .wait_any(&[head.syncobj.handle], Some(Instant::now()))?
            .is_none()
        {
            continue;
        }
        let deadline = Instant::now() + REPORT_GRACE;
        while HAS_TIME && !head.has_reported() && Instant::now() < deadline {
            sync::yield_now();
        }
        engine.turn().schedulers[gpu.index].stop_if_stuck_at(head);
    }
    Ok(())
}
