//! Fences, and how a job takes them from syncobjs and gives one back.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use kmd_ioctl::nouveau::uapi;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::real_syncobjs::VgemFence;
use super::{Kernel, State, require};

/// Finishes once. A failed fence is as finished as any other.
#[derive(Clone, Default)]
pub struct Fence(Arc<OnceLock<nix::Result<()>>>);

impl Fence {
    pub fn finished() -> Self {
        Self(Arc::new(Ok(()).into()))
    }

    pub fn finish(&self, result: nix::Result<()>) {
        self.0.get_or_init(|| result);
    }

    pub fn result(&self) -> Option<nix::Result<()>> {
        self.0.get().copied()
    }
}

/// What a job waits for, and what it finishes.
pub enum JobFences {
    Simulated {
        waits: Vec<Fence>,
        own: Fence,
    },
    /// The waits are sync_files.
    Real {
        waits: Vec<OwnedFd>,
        own: Option<VgemFence>,
    },
}

impl JobFences {
    pub fn may_start(&self) -> bool {
        match self {
            Self::Simulated { waits, .. } => waits.iter().all(|fence| fence.result().is_some()),
            Self::Real { waits, .. } => waits.iter().all(|sync_file| {
                poll(
                    &mut [PollFd::new(sync_file.as_fd(), PollFlags::POLLIN)],
                    PollTimeout::ZERO,
                ) == Ok(1)
            }),
        }
    }
}

fn binary_handles(points: &[uapi::SyncPoint], otherwise: Errno) -> nix::Result<Vec<u32>> {
    let handle = |point: &uapi::SyncPoint| {
        require(point.flags == uapi::SYNC_SYNCOBJ, otherwise).map(|()| point.handle)
    };
    points.iter().map(handle).collect()
}

impl State {
    pub(super) fn has_unfinished_jobs(&self) -> bool {
        self.pending_fences > self.binds.len()
    }
}

impl Kernel {
    /// The last step in accepting a job: if it fails, no syncobj has changed.
    pub(super) fn fence_job(
        &self,
        state: &mut State,
        waits: &[uapi::SyncPoint],
        signals: &[uapi::SyncPoint],
    ) -> nix::Result<JobFences> {
        let waits = binary_handles(waits, Errno::EOPNOTSUPP)?;
        let signals = binary_handles(signals, Errno::EINVAL)?;
        if let Some(real) = &self.real_syncobjs {
            let waits = waits
                .iter()
                .map(|&handle| real.export(handle))
                .collect::<nix::Result<_>>()?;
            let own = real.attach_pending_fence(&signals)?;
            state.pending_fences += 1;
            return Ok(JobFences::Real { waits, own });
        }
        let waits = waits
            .iter()
            .map(|&handle| state.syncobjs.fence(handle))
            .collect::<nix::Result<_>>()?;
        let own = Fence::default();
        state.syncobjs.replace(&signals, Some(&own))?;
        state.pending_fences += 1;
        self.announce_fences(state);
        Ok(JobFences::Simulated { waits, own })
    }

    pub(super) fn finish_job(&self, state: &mut State, fences: JobFences, result: nix::Result<()>) {
        state.pending_fences -= 1;
        match fences {
            JobFences::Simulated { own, .. } => {
                own.finish(result);
                self.announce_fences(state);
            }
            JobFences::Real { own, .. } => drop(own),
        }
    }
}
