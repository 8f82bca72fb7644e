//! Typed, logged ioctls on a node.

use std::ffi::c_void;
use std::fmt::Arguments;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytemuck::Pod;
use nix::errno::Errno;
use parking_lot::Mutex;

use super::Node;
use super::uapi::{self, Request};
use crate::{Error, Result};

/// An open DRM file. Everything made through it holds it open.
pub(super) struct DrmFile {
    pub node: Box<dyn Node>,
    /// Held during EXEC, so that whoever else holds it knows that no job arrives.
    pub submitting: Mutex<()>,
    last_object_name: AtomicU64,
}

impl DrmFile {
    pub fn new(node: Box<dyn Node>) -> Self {
        Self {
            node,
            submitting: Mutex::default(),
            last_object_name: AtomicU64::new(0),
        }
    }

    /// Makes an ioctl, again if it is interrupted, and logs it with `details`.
    ///
    /// # Safety
    /// As for [`Node::ioctl`].
    unsafe fn repeat(
        &self,
        call: &'static str,
        code: u32,
        argument: *mut c_void,
        details: Arguments<'_>,
    ) -> Result<()> {
        loop {
            // Logged first, so that the log has a signal before the wait that it ends.
            log::trace!(target: "ioctl", "{call} {details}");
            // SAFETY: the contract is the same.
            let Err(errno) = (unsafe { self.node.ioctl(code, argument) }) else {
                return Ok(());
            };
            log::trace!(target: "ioctl", "{call} -> {errno:?}");
            if !matches!(errno, Errno::EINTR | Errno::EAGAIN) {
                return Err(error_of(call, errno));
            }
        }
    }

    /// # Safety
    /// Every pointer in `argument` is valid for what the request does with it.
    pub unsafe fn call<T: Pod>(
        &self,
        request: Request<T>,
        mut argument: T,
        details: Arguments<'_>,
    ) -> Result<T> {
        // SAFETY: the request's type gives it its size, and the caller vouches for the pointers.
        unsafe {
            self.repeat(
                request.name,
                request.code,
                (&raw mut argument).cast(),
                details,
            )
        }?;
        Ok(argument)
    }

    /// Makes an ioctl whose argument holds no pointer.
    pub fn call_flat<T: Flat>(
        &self,
        request: Request<T>,
        argument: T,
        details: Arguments<'_>,
    ) -> Result<T> {
        // SAFETY: a flat structure has no pointers.
        unsafe { self.call(request, argument, details) }
    }

    pub fn nvif<T: Pod>(&self, mut message: T, details: Arguments<'_>) -> Result<T> {
        let code = uapi::nvif_code(size_of::<T>());
        // SAFETY: the code carries the message's size, and no NVIF message holds a pointer.
        unsafe { self.repeat("NVIF", code, (&raw mut message).cast(), details) }?;
        Ok(message)
    }

    /// A name that no other NVIF object of this file has.
    pub fn new_object_name(&self) -> u64 {
        self.last_object_name.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn param(&self, param: u64) -> Result<u64> {
        let query = uapi::GetParam { param, value: 0 };
        Ok(self
            .call_flat(uapi::GETPARAM, query, format_args!("{param}"))?
            .value)
    }

    pub fn close_gem(&self, handle: u32) {
        let close = uapi::GemClose { handle, pad: 0 };
        log_failed_release(self.call_flat(uapi::GEM_CLOSE, close, format_args!("gem={handle}")));
    }
}

/// An ioctl argument in which the kernel follows no pointer.
pub(super) trait Flat: Pod {}
impl Flat for uapi::ChannelAlloc {}
impl Flat for uapi::ChannelFree {}
impl Flat for uapi::GemClose {}
impl Flat for uapi::GemCpuPrep {}
impl Flat for uapi::GemNew {}
impl Flat for uapi::GetParam {}
impl Flat for uapi::PrimeHandle {}
impl Flat for uapi::SyncobjCreate {}
impl Flat for uapi::SyncobjDestroy {}
impl Flat for uapi::SyncobjEventfd {}
impl Flat for uapi::SyncobjHandle {}
impl Flat for uapi::VmInit {}

pub(super) fn error_of(call: &'static str, errno: Errno) -> Error {
    match errno {
        Errno::ENOMEM | Errno::ENOSPC => Error::OutOfMemory,
        Errno::ENODEV => Error::DeviceLost,
        _ => Error::System { call, errno },
    }
}

/// Repeats a call that needs a few bytes of kernel memory, and whose caller has no good way to
/// fail: an unmap that is lost leaks, and a signal that is lost hangs.
pub(super) fn outlast_memory_pressure<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    for milliseconds in [1, 10, 100] {
        match call() {
            Err(Error::OutOfMemory) => std::thread::sleep(Duration::from_millis(milliseconds)),
            result => return result,
        }
    }
    call()
}

/// A destructor has no caller to tell. What it could not release goes when the file closes.
pub(super) fn log_failed_release<T>(result: Result<T>) {
    match result {
        Ok(_) | Err(Error::DeviceLost) => {}
        Err(error) => log::warn!("nouveau kept an object: {error}"),
    }
}

/// A pointer as ioctl structures hold it.
pub(super) fn address_of<T>(items: &[T]) -> u64 {
    items.as_ptr().expose_provenance() as u64
}
