//! Sends each ready node on its way: to a channel, to a thread on the host, or back to the graph.

use std::sync::Arc;

use kmd_ioctl::ChannelKind;

use crate::event::Record;
use crate::gpu::PooledSyncobj;
use crate::graph::{Interval, NodeId};
use crate::rehearsal::Rehearsal;
use crate::schedule::{Epilogue, LaneId, News, Placement, Plan, Positions, Transfer};
use crate::trace::TracedTask;
use crate::turn::{Label, Node, State, Turn};
use crate::{Engine, Event, Failure, Gpu, Keep, Result, Status, Times, Work};

#[expect(
    clippy::large_enum_variant,
    reason = "it is only ever inside a boxed task"
)]
pub(crate) enum Duty {
    Work(Work),
    Internal(Transfer),
}

/// What a node has to do, and all that must live until it ends.
pub(crate) struct Task {
    pub duty: Duty,
    _keep: Keep,
    /// Present if the command is timed. Its start and end come from the graph.
    pub times: Option<Times>,
    /// The syncobj of the last user event that held it, for its job to carry.
    pub gate: Option<Arc<PooledSyncobj>>,
    pub traced: Option<Box<TracedTask>>,
    /// Whether its buffers are known to be on its GPU, or to be on their way.
    pub has_buffers: bool,
    /// For the last command of a replay that takes several: the first, whose start is its own.
    pub first_part: Option<Event>,
}

impl Task {
    pub fn new(duty: Duty, keep: Keep, times: Option<Times>) -> Self {
        Self {
            duty,
            _keep: keep,
            times,
            gate: None,
            traced: None,
            has_buffers: false,
            first_part: None,
        }
    }

    fn work(&self) -> &Work {
        match &self.duty {
            Duty::Work(work) => work,
            Duty::Internal(_) => &Work::Nothing,
        }
    }
}

enum Route {
    /// Nothing to run: it ends with its predecessors.
    Through,
    /// The same, but others get a fence for that end.
    Signal,
    /// A buffer must first come from another GPU.
    Migrate,
    /// The kernel must first pass the simulator.
    Rehearse(Plan),
    Host,
    Channel(Plan),
}

fn route(
    task: Option<&Task>,
    engine: &Engine,
    gpu: &Gpu,
    sms_are_free: impl Fn() -> bool,
) -> Route {
    let Some(task) = task else {
        return Route::Through;
    };
    if !task.has_buffers && crate::transfer::needs_migration(task.work(), gpu) {
        return Route::Migrate;
    }
    match Plan::of(&task.duty, gpu, sms_are_free) {
        Some(plan) if engine.rehearsals.is_some() && plan.lacks_rehearsal(task.work()) => {
            Route::Rehearse(plan)
        }
        Some(plan) => Route::Channel(plan),
        None if matches!(
            task.work(),
            Work::Read { .. } | Work::Write { .. } | Work::HostCopy { .. } | Work::Host(_)
        ) =>
        {
            Route::Host
        }
        None if matches!(task.work(), Work::Signal(_)) => Route::Signal,
        None => Route::Through,
    }
}

impl Engine {
    /// Starts a transfer of the engine's own. Its memory must live until the event ends.
    pub(crate) fn submit(self: &Arc<Self>, gpu: &Arc<Gpu>, transfer: Transfer) -> Event {
        let record = Record::new(self, None, gpu);
        let mut node = Node::new(record.clone(), Label::Internal);
        node.task = Some(Box::new(Task::new(
            Duty::Internal(transfer),
            Keep::new(),
            None,
        )));
        let mut turn = self.turn();
        turn.poll();
        let id = turn.graph.add_free_work(node);
        turn.added(id, &[]);
        Event(record)
    }
}

impl Turn<'_> {
    pub fn dispatch(&mut self, id: NodeId) {
        let engine = self.engine;
        let gpu = &engine.gpus()[self.graph[id].record.gpu.index];
        let after = self.positions_before(id);
        let must_wait = self.graph.has_predecessors(id);
        let sms_are_free = || self.schedulers[gpu.index].sms_are_free(&after);
        let route = route(self.graph[id].task.as_deref(), engine, gpu, sms_are_free);
        let runs = !matches!(route, Route::Through);
        if engine.is_serial && runs && !matches!(self.graph[id].label, Label::Internal) {
            if must_wait {
                return self.graph.hold(id);
            } else if !self.turnstile.admits(id) {
                return;
            }
        }
        match route {
            Route::Through => self.pass_through(id, gpu, after),
            Route::Signal => match self.hand_over(id, gpu, &after) {
                Ok(true) => self.pass_through(id, gpu, after),
                Ok(false) => self.graph.hold(id),
                Err(error) => {
                    self.graph.claim(id);
                    self.fail(id, &error);
                }
            },
            Route::Migrate | Route::Rehearse(_) | Route::Host if must_wait => self.graph.hold(id),
            Route::Migrate => self.migrate(id, gpu),
            Route::Rehearse(plan) => self.rehearse(id, gpu, &plan),
            Route::Host => self.run_on_host(id, gpu),
            // An upload takes the program's bytes now, and an earlier read may yet write them.
            Route::Channel(plan)
                if must_wait && (plan.prints() || (plan.uploads() && self.downloads > 0)) =>
            {
                self.graph.hold(id)
            }
            Route::Channel(plan) => match self.schedulers[gpu.index].place(plan.class(), &after) {
                Ok(Placement::On(lane)) => self.assign(id, gpu, lane, plan, after),
                Ok(Placement::AfterPredecessors) => self.graph.hold(id),
                Ok(Placement::WhenALaneIsIdle(kind)) => self.schedulers[gpu.index].park(kind, id),
                Err(error) => {
                    self.graph.claim(id);
                    self.fail(id, &error);
                }
            },
        }
    }

    fn pass_through(&mut self, id: NodeId, gpu: &Gpu, after: Positions) {
        let now = self.take(id, gpu);
        self.graph[id].positions = after;
        self.graph.start(id);
        let (start, end) = (now, now);
        self.graph.finish(id, Ok(Interval { start, end }));
    }

    /// The unfinished places in channels that `id` has to follow.
    fn positions_before(&self, id: NodeId) -> Positions {
        let mut after = Positions::default();
        self.graph
            .predecessors(id)
            .for_each(|before| after.merge(&self.graph[before].positions));
        after.retain(|position| !self.schedulers[position.gpu()].has_passed(position));
        after
    }

    /// Claims a node that is about to run. Returns the time, if the node is timed.
    fn take(&mut self, id: NodeId, gpu: &Gpu) -> u64 {
        self.graph.claim(id);
        self.publish(id, Status::Submitted, None);
        let Some(task) = &mut self.graph[id].task else {
            return 0;
        };
        if !task.has_buffers {
            crate::transfer::record_residency(task.work(), gpu);
        }
        task.times.as_mut().map_or(0, |times| {
            times.submitted = gpu.time();
            times.submitted
        })
    }

    fn assign(&mut self, id: NodeId, gpu: &Gpu, lane: LaneId, plan: Plan, after: Positions) {
        self.take(id, gpu);
        let State {
            graph, schedulers, ..
        } = &mut **self;
        let task = graph[id].task.as_mut().expect("a plan comes from a task");
        task.traced
            .iter_mut()
            .for_each(|traced| traced.lane = Some(lane));
        schedulers[gpu.index].assign(lane, id, task, plan, after);
        self.feed(gpu.index, lane);
    }

    /// Writes as much of the lane's current command as it has room for.
    fn feed(&mut self, gpu: usize, lane: LaneId) {
        let State {
            graph,
            schedulers,
            downloads,
            ..
        } = &mut **self;
        let Some(id) = schedulers[gpu].unwritten(lane) else {
            return;
        };
        // Others would otherwise wait for the whole batch, which is all that a syncobj can mean.
        let ends_batch = graph[id].is_watched() || graph.successors(id).nth(1).is_some();
        let work = graph[id]
            .task
            .as_ref()
            .expect("a plan comes from a task")
            .work();
        if let Some(positions) = schedulers[gpu].feed(lane, work, ends_batch) {
            *downloads += usize::from(matches!(work, Work::Read { .. }));
            graph[id].positions = positions;
            graph.start(id);
        }
    }

    /// Gives lanes that have made room more to do. True if one took something.
    pub fn refill_lanes(&mut self) -> bool {
        if let Some(id) = self.turnstile.next() {
            if self.graph.is_ready(id) {
                self.dispatch(id);
            }
            return true;
        }
        for gpu in self.engine.gpus() {
            if let Some(lane) = self.schedulers[gpu.index].lane_to_resume() {
                self.feed(gpu.index, lane);
                return true;
            }
            if let Some((lane, id)) = self.schedulers[gpu.index].unpark() {
                if !self.graph.is_ready(id) {
                    return true;
                }
                let sms_are_free = || {
                    lane.is_some_and(|lane| lane.kind() == ChannelKind::Compute)
                        && self.schedulers[gpu.index].sms_are_free(&Positions::default())
                };
                match (
                    route(
                        self.graph[id].task.as_deref(),
                        self.engine,
                        gpu,
                        sms_are_free,
                    ),
                    lane,
                ) {
                    (Route::Channel(plan), Some(lane)) => {
                        self.assign(id, gpu, lane, plan, Positions::default())
                    }
                    _ => self.dispatch(id),
                }
                return true;
            }
        }
        false
    }

    /// Tells the graph of one command that has left a lane. True if there was one.
    pub fn hear_schedulers(&mut self) -> bool {
        let Some(news) = self
            .schedulers
            .iter_mut()
            .find_map(|scheduler| scheduler.next_news())
        else {
            return false;
        };
        let (id, was_started) = match news {
            News::Done { node, .. } => (node, true),
            News::Failed {
                node, was_started, ..
            } => (node, was_started),
        };
        let is_read = self.graph[id]
            .task
            .as_ref()
            .is_some_and(|task| matches!(task.work(), Work::Read { .. }));
        self.downloads -= usize::from(is_read && was_started);
        match news {
            News::Done { ran, epilogue, .. } => self.complete(id, ran, epilogue),
            News::Failed {
                error,
                is_first: true,
                ..
            } => self.fail(id, &error),
            News::Failed { error, .. } => self.graph.finish(id, Err((&error).into())),
        }
        true
    }

    fn complete(&mut self, id: NodeId, mut ran: Interval, epilogue: Epilogue) {
        let node = &mut self.graph[id];
        if let Some(times) = node.task.as_ref().and_then(|task| task.times) {
            // That is an estimate of the GPU's clock, which drift can put a little ahead.
            ran.start = ran.start.max(times.submitted);
        }
        node.record.gpu.saw_time(ran.end);
        if let Some(Work::Replay(script)) = node.task.as_deref().map(Task::work) {
            script.learn_duration(&node.record.gpu, ran);
        }
        if let Some(Duty::Work(Work::Launch(launch))) =
            node.task.as_mut().map(|task| &mut task.duty)
        {
            crate::schedule::learn_duration(launch, &node.record.gpu, ran);
            if let (Epilogue::Print(buffer), Some(printer)) = (epilogue, launch.printer.take()) {
                let data_segment = launch.module.data_segment();
                return self.on_host(id, move |_| {
                    printer(buffer.records(), data_segment);
                    Ok(Some(ran))
                });
            }
        }
        self.graph.finish(id, Ok(ran));
    }

    fn migrate(&mut self, id: NodeId, gpu: &Arc<Gpu>) {
        self.graph.claim(id);
        let task = self.graph[id]
            .task
            .as_mut()
            .expect("only a task has buffers");
        task.has_buffers = true;
        let (needs, gpu) = (crate::transfer::Needs::of(task.work()), gpu.clone());
        self.on_host(id, move |engine| engine.migrate(needs, &gpu).map(|()| None));
    }

    fn rehearse(&mut self, id: NodeId, gpu: &Arc<Gpu>, plan: &Plan) {
        self.graph.claim(id);
        let task = self.graph[id].task.as_ref();
        let work = task.expect("a plan comes from a task").work();
        let (rehearsal, gpu) = (Rehearsal::of(plan, work, gpu), gpu.clone());
        self.on_host(id, move |engine| rehearsal.run(engine, &gpu).map(|()| None));
    }

    fn run_on_host(&mut self, id: NodeId, gpu: &Arc<Gpu>) {
        let is_timed = self.take(id, gpu) != 0;
        self.publish(id, Status::Running, None);
        let Some(Duty::Work(work)) = self.graph[id].task.as_mut().map(|task| &mut task.duty) else {
            return;
        };
        let (job, gpu) = (crate::transfer::HostJob::take_from(work, gpu), gpu.clone());
        self.on_host(id, move |engine| {
            let now = || if is_timed { gpu.time() } else { 0 };
            let start = now();
            job.run(engine, &gpu)?;
            Ok(Some(Interval { start, end: now() }))
        });
    }

    /// Runs `job` outside the lock. It returns when the node ran, or `None` to have it offered again.
    fn on_host(
        &mut self,
        id: NodeId,
        job: impl FnOnce(&Arc<Engine>) -> Result<Option<Interval>> + Send + 'static,
    ) {
        let engine = self.engine.clone();
        let task = Box::new(move || {
            let outcome = job(&engine);
            let mut turn = engine.turn();
            match outcome {
                Ok(Some(ran)) => turn.graph.finish(id, Ok(ran)),
                Ok(None) => turn.graph.hold(id),
                Err(error) => turn.fail(id, &error),
            }
        });
        if self.spinners.contains(&id) {
            self.left_for_spinners.push((id, task));
        } else {
            self.engine.workers.push(task);
        }
    }

    /// Ends a claimed node that could not run, and tells its scope why.
    fn fail(&mut self, id: NodeId, error: &crate::Error) {
        if let Some(scope) = self.graph[id].record.scope.clone() {
            scope.untold.set(&self.graph[id].record);
            scope.report_soon(format!("{} failed: {error}", self.graph[id]));
        }
        self.graph.finish(id, Err(Failure::from(error)));
    }
}
