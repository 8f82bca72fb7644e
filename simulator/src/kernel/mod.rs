//! nouveau and the DRM core, as one open file sees them.
//!
//! Calls change [`State`] and queue work. The scheduler's thread takes that work to the
//! [`Hardware`]. Whoever needs both locks takes the hardware's first.

mod bind;
mod census;
mod channel;
mod descriptors;
mod fence;
mod gem;
mod handles;
mod identity;
mod ioctl;
mod nvif;
mod other_driver;
mod real_syncobjs;
mod scheduler;
mod syncobj;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::errno::Errno;
use parking_lot::{Condvar, Mutex};

use crate::chip::Annotations;
use crate::{Config, Injection, Mishap};
pub use census::Census;
pub use other_driver::{OtherDriver, OtherFence};
use real_syncobjs::RealSyncobjs;
use scheduler::Hardware;

/// A simulated render node.
pub struct SimulatedNode(Arc<Kernel>);

struct Kernel {
    config: Config,
    hardware: Mutex<Hardware>,
    /// The chip's, which change without waiting for its lock.
    annotations: Arc<Mutex<Annotations>>,
    state: Mutex<State>,
    /// Wakes the scheduler.
    work_queued: Condvar,
    /// Wakes those who wait on a syncobj.
    fences_changed: Condvar,
    real_syncobjs: Option<RealSyncobjs>,
    census_file: Option<File>,
}

#[derive(Default)]
struct State {
    vm: bind::Vm,
    binds: VecDeque<bind::Bind>,
    /// Jobs and binds.
    pending_fences: usize,
    objects: gem::Objects,
    channels: BTreeMap<u32, channel::ChannelQueue>,
    nvif_objects: HashMap<u64, nvif::Object>,
    syncobjs: syncobj::Syncobjs,
    descriptors: descriptors::Descriptors,
    /// Starts with the first channel.
    scheduler: Option<JoinHandle<()>>,
    closing: bool,

    injections: Vec<Injection>,
    next_bind_fails: bool,
    next_job_suffers: Option<Mishap>,
    lost: bool,
    calls: u64,
    mishaps: u64,
    real_syncobj_count: u64,
}

impl SimulatedNode {
    pub fn new(config: Config) -> std::io::Result<Self> {
        let hardware = Hardware::new(config.seed);
        Ok(Self(Arc::new(Kernel {
            annotations: hardware.chip.annotations.clone(),
            hardware: Mutex::new(hardware),
            state: Mutex::new(State {
                injections: config.injections.clone(),
                ..State::default()
            }),
            work_queued: Condvar::new(),
            fences_changed: Condvar::new(),
            real_syncobjs: config
                .real_syncobjs
                .as_ref()
                .map(RealSyncobjs::open)
                .transpose()?,
            census_file: config.census.as_ref().map(File::create).transpose()?,
            config,
        })))
    }
}

impl Drop for SimulatedNode {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closing = true;
        let scheduler = state.scheduler.take();
        drop(state);
        self.0.work_queued.notify_one();
        if scheduler.is_some_and(|thread| thread.join().is_err()) {
            log::error!("the simulated GPU's thread panicked");
        }
    }
}

/// Refuses what the real kernel would let through to do harm, and says so.
fn forbid(what: impl std::fmt::Display) -> Errno {
    log::error!("simulated nouveau refuses {what}");
    Errno::EINVAL
}

fn require(condition: bool, otherwise: Errno) -> nix::Result<()> {
    if condition { Ok(()) } else { Err(otherwise) }
}
