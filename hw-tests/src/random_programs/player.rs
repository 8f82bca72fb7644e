//! Plays scripts through OpenCL, and notes what it sees.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use anyhow::{Result, ensure};
use opencl_client::sys::{
    CL_MAP_READ, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
};
use opencl_client::{Buffer, Context, Device, Event, HostMemory, Kernel, Mapping, Program, Queue};

use super::reference::{Cells, Seen, Span};
use super::script::{CONSTANT_CELL, Command, MAX_EVENTS, Node, Script, Step, Work};

/// What a read's destination holds until it runs.
const UNREAD: u32 = 0x5eed_5eed;

/// What all scripts share, so that each costs little.
pub struct Player {
    shared: Shared,
    observer: Queue,
    gather: Kernel,
    gathered: Buffer,
}

struct Shared {
    devices: Vec<Device>,
    context: Context,
    program: Program,
    cells: Vec<Buffer>,
    hosts: Vec<HostMemory>,
}

/// What the threads and callbacks of one script write down.
struct Notes {
    counter: AtomicU64,
    seen: Mutex<Vec<Seen>>,
}

/// Handles, each of which is released after its last use.
struct Handles {
    queues: Vec<Option<Queue>>,
    events: Vec<Option<Event>>,
    uses_left: Vec<usize>,
    made: Vec<bool>,
    mappings: Vec<(usize, Mapping)>,
}

struct Performance<'a> {
    shared: &'a Shared,
    script: &'a Script,
    notes: Arc<Notes>,
    handles: Mutex<Handles>,
    made: Condvar,
    /// Each callback holds a clone, so the channel closes when all have run.
    pending: Sender<()>,
}

impl Player {
    pub fn new(devices: Vec<Device>) -> Result<Self> {
        let context = Context::new(&devices)?;
        let program = context.build(include_str!("cells.cl"), "")?;
        let cells = (0..=MAX_EVENTS)
            .map(|_| context.buffer_copying(0, &[0u32]))
            .collect::<Result<Vec<_>, _>>()?;
        let gathered = context.buffer(0, size_of::<Cells>())?;
        let gather = program.kernel("gather", &[&gathered])?;
        (1..)
            .zip(&cells)
            .try_for_each(|(index, cell)| gather.set(index, cell))?;
        let observer = context.queue(devices[0], 0)?;
        let hosts = (0..MAX_EVENTS).map(|_| HostMemory::zeroed(4)).collect();
        Ok(Self {
            shared: Shared {
                devices,
                context,
                program,
                cells,
                hosts,
            },
            observer,
            gather,
            gathered,
        })
    }

    /// Gives what was seen of each event, and the cells afterwards.
    pub fn play(&self, script: &Script) -> Result<(Vec<Seen>, Cells)> {
        let (pending, all_called) = mpsc::channel();
        let performance = Performance::new(&self.shared, script, pending)?;
        thread::scope(|scope| {
            let performance = &performance;
            for thread in 1..script.threads {
                scope.spawn(move || performance.run(thread).expect("a call of the script"));
            }
            performance.run(0)
        })?;
        performance.wait_for_kept_events()?;
        let Performance { notes, handles, .. } = { performance };
        ensure!(all_called.recv().is_err(), "nothing is ever sent");

        let mut seen = notes.seen().clone();
        for (index, mapping) in handles.into_inner().expect("no panic").mappings {
            seen[index].fetched = Some(mapping.load()[0]);
            self.observer.unmap(mapping, &[])?;
        }
        for (index, event) in seen.iter_mut().enumerate() {
            if matches!(
                script.command(index),
                Some(Command {
                    work: Work::Read(_),
                    ..
                })
            ) {
                event.fetched = Some(self.shared.hosts[index].load()[0]);
                ensure!(
                    event.status == 0 || event.fetched == Some(UNREAD),
                    "{index} failed, yet it wrote"
                );
            }
        }
        let mut cells = Cells::default();
        self.observer.launch_unseen(&self.gather, 1, &[])?;
        self.observer.read(&self.gathered, 0, &mut cells, &[])?;
        Ok((seen, cells))
    }
}

impl Notes {
    fn seen(&self) -> MutexGuard<'_, Vec<Seen>> {
        self.seen.lock().expect("no panic")
    }

    fn stamp(&self) -> u64 {
        self.counter.fetch_add(1, SeqCst)
    }

    fn stamped<T>(&self, index: usize, call: impl FnOnce() -> T) -> T {
        let from = self.stamp();
        let result = call();
        let to = self.stamp();
        self.seen()[index].call = Span { from, to };
        result
    }

    fn notice_end(&self, index: usize, status: i32) {
        let (noticed, seen) = (self.stamp(), &mut self.seen()[index]);
        assert!(
            status <= 0,
            "{index} was said to have ended, with status {status}"
        );
        if seen.status > 0 {
            (seen.status, seen.noticed) = (status, noticed);
        }
        assert_eq!(seen.status, status, "{index} ended twice");
    }

    fn set(&self, index: usize, user: &Event, fails: bool) {
        self.stamped(index, || user.set(-i32::from(fails)))
            .expect("a user event is set once");
    }
}

impl<'a> Performance<'a> {
    fn new(shared: &'a Shared, script: &'a Script, pending: Sender<()>) -> Result<Self> {
        let mut queues = Vec::new();
        for plan in &script.queues {
            let order = if plan.in_order {
                0
            } else {
                CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            };
            let profiling = if plan.profiling {
                CL_QUEUE_PROFILING_ENABLE
            } else {
                0
            };
            queues.push(Some(
                shared
                    .context
                    .queue(shared.devices[plan.device], order | profiling)?,
            ));
        }
        let count = script.nodes.len();
        let is_kept = |index| {
            !script
                .command(index)
                .is_some_and(|command| command.by_callback)
        };
        let mut uses_left: Vec<usize> = (0..count).map(|index| is_kept(index).into()).collect();
        for (_, step) in &script.steps {
            let used = match *step {
                Step::Make(index) => script
                    .command(index)
                    .map(|command| command.waits)
                    .unwrap_or_default(),
                Step::Set(event) | Step::Wait(event) | Step::Poll(event) => {
                    [event].into_iter().collect()
                }
                Step::SetFromCallback { user, on } => [user, on].into_iter().collect(),
            };
            used.iter().for_each(|index| uses_left[index] += 1);
        }
        let handles = Handles {
            queues,
            events: vec![None; count],
            uses_left,
            made: vec![false; count],
            mappings: Vec::new(),
        };
        let seen = Mutex::new(vec![
            Seen {
                status: 1,
                ..Seen::default()
            };
            count
        ]);
        let notes = Arc::new(Notes {
            counter: AtomicU64::new(1),
            seen,
        });
        Ok(Self {
            shared,
            script,
            notes,
            handles: Mutex::new(handles),
            made: Condvar::new(),
            pending,
        })
    }

    fn handles(&self) -> MutexGuard<'_, Handles> {
        self.handles.lock().expect("no panic")
    }

    fn once_made(&self, index: usize) -> MutexGuard<'_, Handles> {
        self.made
            .wait_while(self.handles(), |handles| !handles.made[index])
            .expect("no panic")
    }

    fn event(&self, index: usize) -> Event {
        let mut handles = self.once_made(index);
        handles.uses_left[index] -= 1;
        let is_last = handles.uses_left[index] == 0;
        if is_last {
            handles.events[index].take()
        } else {
            handles.events[index].clone()
        }
        .expect("a use was counted")
    }

    fn fails(&self, user: usize) -> bool {
        matches!(self.script.nodes[user], Node::User { fails: true })
    }

    fn run(&self, thread: usize) -> Result<()> {
        for &(_, step) in self
            .script
            .steps
            .iter()
            .filter(|(owner, _)| *owner == thread)
        {
            match step {
                Step::Make(index) => self.make(index)?,
                Step::Set(user) => self.notes.set(user, &self.event(user), self.fails(user)),
                Step::SetFromCallback { user, on } => {
                    let (notes, event, fails) =
                        (self.notes.clone(), self.event(user), self.fails(user));
                    self.on_end(on, &self.event(on), move || notes.set(user, &event, fails))?;
                }
                Step::Wait(index) => self.wait(index).map(drop)?,
                Step::Poll(index) => {
                    let event = self.event(index);
                    while event.status()? > 0 {
                        thread::yield_now();
                    }
                    self.notes.notice_end(index, event.status()?);
                }
            }
        }
        Ok(())
    }

    fn wait(&self, index: usize) -> Result<Event> {
        let event = self.event(index);
        let (waited, status) = (event.wait(), event.status()?);
        ensure!(
            waited.is_ok() == (status == 0),
            "the wait for {index} gave {waited:?} at status {status}"
        );
        self.notes.notice_end(index, status);
        Ok(event)
    }

    fn on_end(
        &self,
        index: usize,
        event: &Event,
        then: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let (notes, pending) = (self.notes.clone(), self.pending.clone());
        Ok(event.on_end(move |status| {
            notes.notice_end(index, status);
            then();
            drop(pending);
        })?)
    }

    fn make(&self, index: usize) -> Result<()> {
        let event = match self.script.command(index) {
            None => self.shared.context.user_event()?,
            Some(command) => self.enqueue(index, command)?,
        };
        let mut handles = self.handles();
        handles.events[index] = (handles.uses_left[index] > 0).then_some(event);
        handles.made[index] = true;
        self.made.notify_all();
        Ok(())
    }

    /// The queue, once it is this command's turn. Its last command takes the last reference.
    fn queue_for(&self, index: usize, queue: usize) -> Queue {
        let commands = self.script.commands_of(queue);
        let mut handles = match commands.iter().take_while(|&other| other < index).last() {
            Some(previous) => self.once_made(previous),
            None => self.handles(),
        };
        let handle = &mut handles.queues[queue];
        if commands.iter().last() == Some(index) {
            handle.take()
        } else {
            handle.clone()
        }
        .expect("not the last yet")
    }

    fn enqueue(&self, index: usize, command: &Command) -> Result<Event> {
        let Shared {
            context,
            program,
            cells,
            hosts,
            ..
        } = self.shared;
        let waits: Vec<Event> = command.waits.iter().map(|wait| self.event(wait)).collect();
        let (queue, waits) = (
            self.queue_for(index, command.queue),
            &Vec::from_iter(&waits),
        );
        let (cell, host) = (&cells[index], hosts[index]);
        let event = self.notes.stamped(index, || match command.work {
            Work::Launch {
                inputs: [a, b],
                salt,
                rounds,
                salt_in_buffer,
            } => {
                let (more_salt, salt) = if salt_in_buffer {
                    let (buffer, pending) =
                        (context.buffer_copying(0, &[salt])?, self.pending.clone());
                    buffer.on_destruction(move || drop(pending))?;
                    (buffer, 0)
                } else {
                    (cells[CONSTANT_CELL].clone(), salt)
                };
                let kernel = program.kernel(
                    "mix_cells",
                    &[cell, &cells[a], &cells[b], &more_salt, &salt, &rounds],
                )?;
                queue.launch(&kernel, 1, waits)
            }
            Work::Copy(input) => queue.copy((&cells[input], 0), (cell, 0), 4, waits),
            Work::Fill(value) => queue.fill(cell, 0, 4, &[value], waits),
            Work::Write(value) => {
                host.store(&[value]);
                queue.start_write(cell, 0, host, waits)
            }
            Work::Read(input) => {
                host.store(&[UNREAD]);
                queue.start_read(&cells[input], 0, host, waits)
            }
            Work::Map(input) => {
                let (mapping, event) = queue.start_map(&cells[input], CL_MAP_READ, 0, 4, waits)?;
                self.handles().mappings.push((index, mapping));
                Ok(event)
            }
            Work::Migrate(input) => queue.migrate(&cells[input], 0, waits),
            Work::Marker => queue.marker(waits),
            Work::Barrier => queue.barrier(waits),
        })?;
        if command.by_callback {
            self.on_end(index, &event, || {})?;
        }
        Ok(event)
    }

    fn wait_for_kept_events(&self) -> Result<()> {
        for index in (0..self.script.nodes.len()).rev() {
            let command = self.script.command(index);
            if command.is_some_and(|command| command.by_callback) {
                continue;
            }
            let event = self.wait(index)?;
            if event.status()? == 0
                && command.is_some_and(|command| self.script.queues[command.queue].profiling)
            {
                self.notes.seen()[index].times = Some(event.times()?);
            }
        }
        Ok(())
    }
}
