//! The engine, and the scopes that share it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kmd_ioctl::Device;

use crate::pool::Pool;
use crate::sharing::Watcher;
use crate::sync::Mutex;
use crate::trace::Trace;
use crate::turn::State;
use crate::untold::UntoldFailure;
use crate::{Gpu, Rehearsals};

/// Callbacks run one at a time, in order, until one takes longer than this.
const CALLBACK_PATIENCE: Duration = Duration::from_millis(10);
const MAX_CALLBACK_THREADS: usize = 1024;
const MAX_WORKER_THREADS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A wait that makes no progress for this long is reported.
    pub stall_after: Option<Duration>,
    pub trace: Option<PathBuf>,
    /// Only one command runs at a time.
    pub serial: bool,
    pub rehearsals: Option<Rehearsals>,
}

impl Settings {
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let milliseconds = variable("KATYDID_STALL_MS").and_then(|value| {
            let parsed = value.to_string_lossy().parse::<u64>();
            parsed
                .inspect_err(|_| log::warn!("KATYDID_STALL_MS is {value:?}, not a whole number"))
                .ok()
        });
        Self {
            stall_after: milliseconds
                .filter(|&count| count > 0)
                .map(Duration::from_millis),
            serial: variable("KATYDID_SERIAL").is_some_and(|value| value != "0"),
            trace: variable("KATYDID_TRACE").map(PathBuf::from),
            rehearsals: variable("KATYDID_REHEARSE")
                .filter(|value| value != "0")
                .map(|_| Rehearsals {
                    checker: variable("KATYDID_REHEARSE_CHECKER").map(PathBuf::from),
                }),
        }
    }
}

/// It starts threads only while it has work.
pub struct Engine {
    gpus: Vec<Arc<Gpu>>,
    pub(crate) state: Mutex<State>,
    pub(crate) callbacks: Arc<Pool>,
    pub(crate) workers: Arc<Pool>,
    pub(crate) watcher: Arc<Watcher>,
    /// Held while bytes move between GPUs, so that none arrive twice.
    pub(crate) migration: Mutex<()>,
    pub(crate) stall_after: Option<Duration>,
    pub(crate) trace: Option<Trace>,
    pub(crate) is_serial: bool,
    pub(crate) rehearsals: Option<Rehearsals>,
}

impl Engine {
    pub fn new(devices: Vec<Arc<dyn Device>>) -> Arc<Self> {
        Self::with_settings(devices, Settings::from_environment())
    }

    pub fn with_settings(devices: Vec<Arc<dyn Device>>, settings: Settings) -> Arc<Self> {
        let gpus: Vec<_> = devices
            .into_iter()
            .enumerate()
            .map(|(index, device)| Arc::new(Gpu::new(index, device)))
            .collect();
        Arc::new(Self {
            state: Mutex::new(State::new(&gpus)),
            callbacks: Pool::new("katydid-call", MAX_CALLBACK_THREADS, CALLBACK_PATIENCE),
            workers: Pool::new("katydid-work", MAX_WORKER_THREADS, Duration::ZERO),
            watcher: Arc::default(),
            migration: Mutex::default(),
            stall_after: settings.stall_after,
            trace: settings.trace.map(Trace::new),
            rehearsals: settings.rehearsals,
            is_serial: settings.serial,
            gpus,
        })
    }

    pub fn gpus(&self) -> &[Arc<Gpu>] {
        &self.gpus
    }
}

pub type Reporter = Box<dyn Fn(&str) + Send + Sync>;

/// GPUs that share buffers and events, and somebody to tell when those go wrong.
pub struct Scope {
    pub(crate) engine: Arc<Engine>,
    pub(crate) gpus: Vec<Arc<Gpu>>,
    reporter: Reporter,
    pub untold: UntoldFailure,
}

impl Scope {
    /// `gpus` is not empty.
    pub fn new(engine: &Arc<Engine>, gpus: Vec<Arc<Gpu>>, reporter: Reporter) -> Arc<Self> {
        Arc::new(Self {
            engine: engine.clone(),
            gpus,
            reporter,
            untold: UntoldFailure::default(),
        })
    }

    /// Tells the log and the reporter. No lock may be held.
    pub(crate) fn report(&self, message: &str) {
        log::warn!("{message}");
        (self.reporter)(message);
    }

    /// Leaves the reporter to the callbacks' thread, so a lock may be held. The log cannot wait
    /// for that: a program that sees a command fail often exits at once.
    pub(crate) fn report_soon(self: Arc<Self>, message: String) {
        log::warn!("{message}");
        let callbacks = self.engine.callbacks.clone();
        callbacks.push(Box::new(move || (self.reporter)(&message)));
    }
}
