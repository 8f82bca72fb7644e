//! Threads for what must not run under the engine's lock: callbacks and work on the host.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::sync::{self, Condvar, HAS_TIME, Mutex, MutexGuard};

pub(crate) type Task = Box<dyn FnOnce() + Send>;

const IDLE_LIFE: Duration = Duration::from_secs(1);
/// How long a thread spins for a task that is expected. A short launch ends within it.
const SPIN: Duration = Duration::from_micros(100);

/// Starts tasks in order. Threads come when needed and go when idle.
pub(crate) struct Pool {
    name: &'static str,
    max_threads: usize,
    /// How long a running task keeps the next one waiting.
    patience: Duration,
    state: Mutex<State>,
    changed: Condvar,
    /// Set while a thread spins for a task. Clearing it calls that thread.
    has_spinner: AtomicBool,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    threads: usize,
    running: usize,
    /// When the newest task started, while it runs, and its number.
    newest: Option<(Instant, u64)>,
    started: u64,
    expected_until: Option<Instant>,
    stopping: bool,
}

impl Pool {
    pub fn new(name: &'static str, max_threads: usize, patience: Duration) -> Arc<Self> {
        let patience = if HAS_TIME { patience } else { Duration::ZERO };
        Arc::new(Self {
            name,
            max_threads,
            patience,
            state: Mutex::default(),
            changed: Condvar::default(),
            has_spinner: AtomicBool::new(false),
        })
    }

    pub fn push(self: &Arc<Self>, task: Task) {
        let mut state = self.state.lock();
        state.tasks.push_back(task);
        if state.tasks.len() == 1 || state.threads == 0 {
            self.call_a_thread(&mut state);
        }
    }

    /// Says that a task may come soon, so that a thread wakes meanwhile and not afterwards.
    pub fn expect_task(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.expected_until = HAS_TIME.then(|| Instant::now() + SPIN);
        if state.running == 0 && !self.has_spinner.load(Ordering::Relaxed) {
            self.call_a_thread(&mut state);
        }
    }

    /// Lets the threads end as soon as they are idle.
    #[cfg(test)]
    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.changed.notify_all();
    }

    /// Makes sure that a thread without a task is watching the queue.
    fn call_a_thread(self: &Arc<Self>, state: &mut State) {
        if self.has_spinner.swap(false, Ordering::Relaxed) {
            return;
        }
        if state.threads > state.running {
            self.changed.notify_one();
        } else if state.threads < self.max_threads {
            let pool = self.clone();
            state.threads += usize::from(sync::spawn(self.name, move || pool.serve()));
        }
    }

    /// Lets go of the lock until this thread is called, or time is up.
    fn spin<'a>(&'a self, state: MutexGuard<'a, State>, until: Instant) -> MutexGuard<'a, State> {
        self.has_spinner.store(true, Ordering::Relaxed);
        drop(state);
        while self.has_spinner.load(Ordering::Relaxed) && Instant::now() < until {
            std::hint::spin_loop();
        }
        let state = self.state.lock();
        self.has_spinner.store(false, Ordering::Relaxed);
        state
    }

    fn serve(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let mut idled = false;
        loop {
            if state.tasks.is_empty() {
                let expected_until = state.expected_until.filter(|&until| Instant::now() < until);
                if let Some(until) = expected_until
                    && !self.has_spinner.load(Ordering::Relaxed)
                {
                    state = self.spin(state, until);
                    continue;
                }
                if idled || state.stopping {
                    state.threads -= 1;
                    return;
                }
                (state, idled) = self.changed.wait(state, IDLE_LIFE);
                continue;
            }
            idled = false;
            let wait = state.newest.map_or(Duration::ZERO, |(since, _)| {
                self.patience.saturating_sub(since.elapsed())
            });
            if !wait.is_zero() {
                state = self.changed.wait(state, wait).0;
                continue;
            }
            let task = state.tasks.pop_front().expect("the queue is not empty");
            state.running += 1;
            state.started += 1;
            let number = state.started;
            state.newest = Some((Instant::now(), number));
            if !state.tasks.is_empty() {
                self.call_a_thread(&mut state);
            }
            drop(state);
            if HAS_TIME {
                // The panic has been printed, and the other tasks must still run.
                let _ = catch_unwind(AssertUnwindSafe(task));
            } else {
                task();
            }
            state = self.state.lock();
            state.running -= 1;
            state.newest.take_if(|(_, newest)| *newest == number);
        }
    }
}

thread_local! {
    /// Has no destructor, so it still works in `atexit` handlers.
    static DEFERRED: Cell<Option<NonNull<Vec<Task>>>> = const { Cell::new(None) };
}

/// Runs a destructor's callback: at once, or on the callback thread if the engine is the one
/// dropping the object.
pub fn run_callback(callback: Task) {
    match DEFERRED.get() {
        // SAFETY: `drop_deferring` set this, is further up this stack, and is not using the vector.
        Some(mut deferred) => unsafe { deferred.as_mut() }.push(callback),
        None => callback(),
    }
}

/// Drops `value`, and returns the callbacks that its destructors wanted run.
pub(crate) fn drop_deferring<T>(value: T) -> Vec<Task> {
    struct Restore(Option<NonNull<Vec<Task>>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            DEFERRED.set(self.0);
        }
    }
    let mut deferred = Vec::new();
    let restore = Restore(DEFERRED.replace(Some(NonNull::from(&mut deferred))));
    drop(value);
    drop(restore);
    deferred
}
