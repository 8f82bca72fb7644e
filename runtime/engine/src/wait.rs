//! Waiting for an event: a short spin that drives the engine, then sleep on the event's syncobj.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Engine;
use crate::event::Record;
use crate::graph::NodeId;
use crate::stall::StallWatch;
use crate::sync::{self, HAS_TIME};
use crate::turn::Turn;

/// Waking takes some 50 us, so this bounds its cost at a twentieth of any wait.
const SPIN: Duration = Duration::from_millis(1);
/// A simulated GPU needs the processor that a spin would take.
const SIMULATOR_SPIN: Duration = Duration::from_micros(50);
/// A sleeper looks for itself this often, in case the kernel refused to signal its syncobj.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// How often it looks when it cannot sleep on a syncobj at all.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(1);

impl Engine {
    /// Takes the lock for a spinning thread, after leaving it to others for a moment. Until the
    /// deadline it does not queue for it, which would cost the holder a system call.
    pub(crate) fn turn_by(self: &Arc<Self>, deadline: Instant) -> Turn<'_> {
        while HAS_TIME && Instant::now() < deadline {
            (0..4).for_each(|_| std::hint::spin_loop());
            if let Some(turn) = self.try_turn() {
                return turn;
            }
        }
        self.turn()
    }
}

impl<'a> Turn<'a> {
    /// Returns, with the lock released, once the event has ended.
    pub fn wait_for(self, record: &Record) {
        let mut turn = self;
        while let Some(id) = record.pending_node() {
            turn = turn.spin(record, id);
            let Some(index) = turn
                .left_for_spinners
                .iter()
                .position(|(node, _)| *node == id)
            else {
                return turn.sleep(record);
            };
            let (engine, (_, job)) = (turn.engine, turn.left_for_spinners.swap_remove(index));
            drop(turn);
            job();
            turn = engine.turn();
        }
    }

    /// Ends when the event does, when its node has work for this thread, or when time is up.
    fn spin(mut self, record: &Record, id: NodeId) -> Turn<'a> {
        let engine = self.engine;
        let limit = if record.gpu.info().simulated {
            SIMULATOR_SPIN
        } else {
            SPIN
        };
        let deadline = Instant::now() + limit;
        self.spinners.push(id);
        loop {
            self.poll();
            let has_job = self.left_for_spinners.iter().any(|(node, _)| *node == id);
            if record.status().has_ended() || has_job || !HAS_TIME || Instant::now() > deadline {
                let index = self.spinners.iter().position(|&node| node == id);
                self.spinners
                    .swap_remove(index.expect("this thread added it"));
                return self;
            }
            drop(self);
            self = engine.turn_by(deadline);
        }
    }

    fn sleep(mut self, record: &Record) {
        let Some(id) = record.pending_node() else {
            return;
        };
        let engine = self.engine;
        self.watch(id);
        if record.syncobj.get().is_none()
            && let Ok(syncobj) = record.gpu.empty_syncobj()
        {
            record.syncobj.get_or_init(|| Arc::new(syncobj));
        }
        drop(self);

        let mut stall = engine.stall_after.map(StallWatch::new);
        let longest = stall
            .as_ref()
            .map_or(LONGEST_SLEEP, |stall| stall.interval().min(LONGEST_SLEEP));
        while !record.status().has_ended() {
            let sleep_on = |handle| {
                record
                    .gpu
                    .device
                    .wait_any(&[handle], Some(Instant::now() + longest))
            };
            if !matches!(
                record.syncobj.get().map(|syncobj| sleep_on(syncobj.handle)),
                Some(Ok(_))
            ) {
                sync::sleep(POLL_INTERVAL);
            }
            if record.status().has_ended() {
                return;
            }
            let mut turn = engine.turn();
            turn.poll();
            let report = stall
                .as_mut()
                .zip(record.pending_node())
                .and_then(|(stall, id)| stall.check(&turn.graph, id));
            drop(turn);
            if let (Some(scope), Some(report)) = (&record.scope, report) {
                scope.report(&report);
            }
        }
    }
}
