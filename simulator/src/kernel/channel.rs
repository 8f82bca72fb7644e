//! CHANNEL_ALLOC, CHANNEL_FREE and EXEC.

use std::collections::VecDeque;
use std::sync::Arc;

use kmd_ioctl::nouveau::uapi;
use kmd_ioctl::{ChannelKind, KERNEL_RANGE_END, Push, SMALL_PAGE};
use nix::errno::Errno;

use super::fence::JobFences;
use super::identity::MAX_PUSHES;
use super::{Kernel, State, forbid, require};
use crate::chip::Classes;

const MAX_CHANNELS: u32 = 2000;

/// The kernel's side of a channel.
pub struct ChannelQueue {
    pub kind: ChannelKind,
    pub classes: Classes,
    pub dead: bool,
    /// Those that have not started.
    pub jobs: VecDeque<Job>,
}

pub struct Job {
    pub pushes: Vec<Push>,
    pub fences: JobFences,
}

impl State {
    fn check_exec(&self, exec: &uapi::Exec) -> nix::Result<()> {
        self.vm.kernel_range()?;
        let channel = self.channels.get(&exec.channel).ok_or(Errno::ENOENT)?;
        require(!channel.dead, Errno::ENODEV)?;
        require(exec.push_count <= MAX_PUSHES, Errno::EINVAL)
    }
}

fn check_push(push: &uapi::ExecPush) -> nix::Result<Push> {
    require(push.va_len <= uapi::MAX_PUSH_BYTES, Errno::EINVAL)?;
    let bytes = u64::from(push.va_len);
    let fits = bytes != 0
        && (push.va | bytes).is_multiple_of(4)
        && push.va.saturating_add(bytes) <= KERNEL_RANGE_END;
    if !fits || push.flags & !uapi::EXEC_PUSH_NO_PREFETCH != 0 {
        return Err(forbid(format_args!(
            "{push:x?}, which no ring entry can hold"
        )));
    }
    Ok(Push {
        address: push.va,
        bytes: push.va_len,
    })
}

impl Kernel {
    pub(super) fn channel_alloc(
        self: &Arc<Self>,
        request: &mut uapi::ChannelAlloc,
    ) -> nix::Result<()> {
        let mut state = self.state.lock();
        state.vm.settle();
        let kind = match (request.fb_ctxdma_handle, request.tt_ctxdma_handle) {
            (uapi::CHOOSE_ENGINE, uapi::FIFO_ENGINE_GR) => ChannelKind::Compute,
            (uapi::CHOOSE_ENGINE, uapi::FIFO_ENGINE_CE) => ChannelKind::Copy,
            _ => return Err(Errno::ENOSYS),
        };
        let id = (1..=MAX_CHANNELS)
            .find(|id| !state.channels.contains_key(id))
            .ok_or(Errno::ENOSPC)?;
        if state.scheduler.is_none() {
            let kernel = self.clone();
            let thread = std::thread::Builder::new().name("katydid-sim".into());
            state.scheduler = Some(
                thread
                    .spawn(move || kernel.schedule())
                    .map_err(|_| Errno::ENOMEM)?,
            );
        }
        (request.notifier_handle, _) =
            state
                .objects
                .create(uapi::GEM_DOMAIN_GART, SMALL_PAGE, self.config.seed)?;
        request.pushbuf_domains = uapi::GEM_DOMAIN_VRAM | uapi::GEM_DOMAIN_GART;
        request.channel = id as i32;
        state.channels.insert(
            id,
            ChannelQueue {
                kind,
                classes: Classes::default(),
                dead: false,
                jobs: VecDeque::new(),
            },
        );
        Ok(())
    }

    pub(super) fn channel_free(&self, request: &mut uapi::ChannelFree) -> nix::Result<()> {
        let id = request.channel as u32;
        let mut hardware = self.hardware.lock();
        let mut state = self.state.lock();
        let channel = state.channels.remove(&id).ok_or(Errno::ENOENT)?;
        if let Some(running) = hardware.remove_channel(id) {
            self.finish_job(&mut state, running, Err(Errno::ENODEV));
        }
        for job in channel.jobs {
            self.finish_job(&mut state, job.fences, Err(Errno::ESRCH));
        }
        self.work_queued.notify_one();
        Ok(())
    }

    pub(super) fn exec(
        &self,
        exec: &uapi::Exec,
        pushes: &[uapi::ExecPush],
        waits: &[uapi::SyncPoint],
        signals: &[uapi::SyncPoint],
    ) -> nix::Result<()> {
        let mut state = self.state.lock();
        state.check_exec(exec)?;
        let pushes = pushes.iter().map(check_push).collect::<nix::Result<_>>()?;
        let fences = self.fence_job(&mut state, waits, signals)?;
        let channel = state.channels.get_mut(&exec.channel).ok_or(Errno::ENOENT)?;
        channel.jobs.push_back(Job { pushes, fences });
        self.work_queued.notify_one();
        Ok(())
    }
}
