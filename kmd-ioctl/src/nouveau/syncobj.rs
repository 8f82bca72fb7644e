//! Binary syncobjs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::time::ClockId;
use smallvec::SmallVec;

use super::file::{DrmFile, address_of, error_of, log_failed_release, outlast_memory_pressure};
use super::uapi::{self, Request};
use crate::{Error, Result, Syncobj};

pub(super) fn handles(syncobjs: &[Syncobj]) -> SmallVec<[u32; 16]> {
    syncobjs.iter().map(|syncobj| syncobj.0).collect()
}

pub(super) fn sync_points(syncobjs: &[Syncobj]) -> SmallVec<[uapi::SyncPoint; 4]> {
    let point = |syncobj: &Syncobj| uapi::SyncPoint {
        flags: uapi::SYNC_SYNCOBJ,
        handle: syncobj.0,
        timeline_value: 0,
    };
    syncobjs.iter().map(point).collect()
}

/// Says that `meaning` stands for an unknown handle in this call.
fn unknown_if(meaning: Errno) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::System { errno, .. } if errno == meaning => Error::UnknownSyncobj,
        other => other,
    }
}

/// The deadline as the kernel takes it: absolute nanoseconds of CLOCK_MONOTONIC.
fn kernel_deadline(deadline: Option<Instant>) -> Result<i64> {
    let Some(deadline) = deadline else {
        return Ok(i64::MAX);
    };
    let left = deadline.saturating_duration_since(Instant::now());
    let now = ClockId::CLOCK_MONOTONIC
        .now()
        .map_err(|errno| error_of("clock_gettime", errno))?;
    Ok(Duration::from(now)
        .saturating_add(left)
        .as_nanos()
        .try_into()
        .unwrap_or(i64::MAX))
}

impl DrmFile {
    pub fn create_syncobj(&self) -> Result<Syncobj> {
        let created = self.call_flat(uapi::SYNCOBJ_CREATE, Default::default(), format_args!(""))?;
        log::trace!(target: "ioctl", "SYNCOBJ_CREATE -> syncobj={}", created.handle);
        Ok(Syncobj(created.handle))
    }

    pub fn destroy_syncobj(&self, Syncobj(handle): Syncobj) -> Result<()> {
        let destroy = uapi::SyncobjDestroy { handle, pad: 0 };
        self.call_flat(
            uapi::SYNCOBJ_DESTROY,
            destroy,
            format_args!("syncobj={handle}"),
        )
        .map(drop)
        .map_err(unknown_if(Errno::EINVAL))
    }

    /// Signals or resets.
    pub fn replace_fence(
        &self,
        request: Request<uapi::SyncobjArray>,
        Syncobj(handle): Syncobj,
    ) -> Result<()> {
        let handles = [handle];
        let array = uapi::SyncobjArray {
            handles: address_of(&handles),
            count_handles: 1,
            pad: 0,
        };
        // SAFETY: `handles` outlives the call and has the length given.
        outlast_memory_pressure(|| unsafe {
            self.call(request, array, format_args!("syncobj={handle}"))
        })
        .map(drop)
        .map_err(unknown_if(Errno::ENOENT))
    }

    pub fn wait_any(
        &self,
        syncobjs: &[Syncobj],
        deadline: Option<Instant>,
    ) -> Result<Option<usize>> {
        let handles = handles(syncobjs);
        if handles.is_empty() {
            // Kernels differ here: some refuse, and some report that the first of none finished.
            return Err(error_of(uapi::SYNCOBJ_WAIT.name, Errno::EINVAL));
        }
        let wait = uapi::SyncobjWait {
            handles: address_of(&handles),
            count_handles: handles.len() as u32,
            timeout_nsec: kernel_deadline(deadline)?,
            flags: uapi::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT,
            ..Default::default()
        };
        // SAFETY: `handles` outlives the call and has the length given.
        let call = || unsafe {
            self.call(
                uapi::SYNCOBJ_WAIT,
                wait,
                format_args!("syncobjs={handles:?}"),
            )
        };
        match outlast_memory_pressure(call) {
            Ok(wait) => {
                let first = wait.first_signaled as usize;
                log::trace!(target: "ioctl", "SYNCOBJ_WAIT -> syncobj={}", handles[first]);
                Ok(Some(first))
            }
            Err(Error::System {
                errno: Errno::ETIME,
                ..
            }) => Ok(None),
            Err(error) => Err(unknown_if(Errno::ENOENT)(error)),
        }
    }
}

/// A syncobj that the back end keeps for itself.
pub(super) struct OwnedSyncobj {
    file: Arc<DrmFile>,
    pub syncobj: Syncobj,
}

impl OwnedSyncobj {
    pub fn new(file: &Arc<DrmFile>) -> Result<Self> {
        Ok(Self {
            syncobj: file.create_syncobj()?,
            file: file.clone(),
        })
    }
}

impl Drop for OwnedSyncobj {
    fn drop(&mut self) {
        log_failed_release(self.file.destroy_syncobj(self.syncobj));
    }
}
