//! The way in: injects mishaps, follows the caller's pointers and picks the handler.

use std::ffi::c_void;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use kmd_ioctl::nouveau::{Mapping, Node, uapi};
use kmd_ioctl::{Annotation, GpuAddress};
use nix::errno::Errno;

use super::fence::Fence;
use super::identity::{DRIVER_NAME, DRIVER_VERSION, copy_text};
use super::{Kernel, SimulatedNode, descriptors, forbid, require};
use crate::Mishap;

/// The calls that allocate nothing in the kernel, and so cannot run out of memory.
const FREEING_CALLS: [&str; 3] = [
    uapi::GEM_CLOSE.name,
    uapi::CHANNEL_FREE.name,
    uapi::SYNCOBJ_DESTROY.name,
];

/// Injections count an mmap as a call of this name. No signal interrupts it.
const MMAP: &str = "mmap";

impl Node for SimulatedNode {
    unsafe fn ioctl(&self, code: u32, argument: *mut c_void) -> nix::Result<()> {
        let name = uapi::request_name(code)
            .ok_or_else(|| forbid(format_args!("the unknown ioctl {code:#x}")))?;
        require(!argument.is_null(), Errno::EFAULT)?;
        let result = match self.0.admit(name) {
            // SAFETY: the contract is the same.
            Ok(true) => unsafe { self.0.route(name, code, argument) },
            other => other.map(drop),
        };
        self.0.publish_census(&mut self.0.state.lock());
        result
    }

    fn mmap(&self, offset: u64, bytes: usize) -> nix::Result<Box<dyn Mapping>> {
        self.0.admit(MMAP)?;
        self.0.mmap(offset, bytes)
    }

    fn sync_file_status(&self, sync_file: BorrowedFd<'_>) -> nix::Result<i32> {
        match &self.0.real_syncobjs {
            Some(real) => real.node.sync_file_status(sync_file),
            None => descriptors::sync_file_status(sync_file),
        }
    }

    fn merge_sync_files(
        &self,
        first: BorrowedFd<'_>,
        second: BorrowedFd<'_>,
    ) -> nix::Result<OwnedFd> {
        match &self.0.real_syncobjs {
            Some(real) => real.node.merge_sync_files(first, second),
            None => self.0.merge_sync_files([first, second]),
        }
    }

    fn annotate(&self, address: GpuAddress, annotation: Annotation) {
        self.0.annotations.lock().add(address, annotation);
    }
}

/// # Safety
/// Unless it is negative, `fd` stays open during the call.
unsafe fn descriptor<'call>(fd: i32) -> nix::Result<BorrowedFd<'call>> {
    require(fd >= 0, Errno::EBADF)?;
    // SAFETY: the caller vouches for it.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// # Safety
/// Unless one of them is 0, `address` points to `count` items that outlive the call.
unsafe fn array<'call, T>(address: u64, count: u32) -> nix::Result<&'call [T]> {
    match (address, count) {
        (_, 0) => Ok(&[]),
        (0, _) => Err(Errno::EFAULT),
        // SAFETY: the caller vouches for it.
        _ => Ok(unsafe {
            std::slice::from_raw_parts(
                std::ptr::with_exposed_provenance(address as usize),
                count as usize,
            )
        }),
    }
}

impl Kernel {
    /// Counts a call and injects what is due. Returns false if the call is to do nothing.
    fn admit(&self, name: &str) -> nix::Result<bool> {
        let mut state = self.state.lock();
        state.calls += 1;
        let due = state
            .injections
            .iter_mut()
            .filter_map(|injection| injection.observe(name))
            .last();
        require(!state.lost, Errno::ENODEV)?;
        let outcome = match due {
            Some(Mishap::OutOfMemory) if !FREEING_CALLS.contains(&name) => Err(Errno::ENOMEM),
            Some(Mishap::Interrupt) if name != MMAP => Err(Errno::EINTR),
            Some(Mishap::LostSignal) if name == uapi::SYNCOBJ_SIGNAL.name => Ok(false),
            Some(Mishap::DeviceLost) => {
                state.lost = true;
                state.kill_channels();
                Err(Errno::ENODEV)
            }
            Some(Mishap::Reset) => {
                state.kill_channels();
                Ok(true)
            }
            Some(Mishap::BindFailure) => {
                state.next_bind_fails = true;
                return Ok(true);
            }
            Some(Mishap::GpuFault | Mishap::Timeout) => {
                state.next_job_suffers = due;
                return Ok(true);
            }
            _ => return Ok(true),
        };
        self.count_mishap(&mut state);
        outcome
    }

    /// # Safety
    /// As for [`Node::ioctl`].
    unsafe fn route(
        self: &Arc<Self>,
        name: &str,
        code: u32,
        argument: *mut c_void,
    ) -> nix::Result<()> {
        let Some(real) = self
            .real_syncobjs
            .as_ref()
            .filter(|_| name.starts_with("SYNCOBJ_"))
        else {
            // SAFETY: the contract is the same.
            return unsafe { self.dispatch(name, code, argument) };
        };
        // SAFETY: the contract is the same.
        unsafe { real.node.ioctl(code, argument) }?;
        let is_import = code == uapi::SYNCOBJ_FD_TO_HANDLE.code
            // SAFETY: the code fixes the argument's type.
            && unsafe { typed(uapi::SYNCOBJ_FD_TO_HANDLE, argument) }.flags == 0;
        let mut state = self.state.lock();
        state.real_syncobj_count += u64::from(is_import || code == uapi::SYNCOBJ_CREATE.code);
        state.real_syncobj_count -= u64::from(code == uapi::SYNCOBJ_DESTROY.code);
        Ok(())
    }

    /// # Safety
    /// As for [`Node::ioctl`].
    unsafe fn dispatch(
        self: &Arc<Self>,
        name: &str,
        code: u32,
        argument: *mut c_void,
    ) -> nix::Result<()> {
        macro_rules! handle {
            ($($request:ident($typed:ident) => $answer:expr,)*) => {
                $(if code == uapi::$request.code {
                    let $typed = typed(uapi::$request, argument);
                    return $answer;
                })*
            };
        }
        // SAFETY: the code fixes the argument's type, and the caller vouches for the argument and
        // for each pointer and descriptor in it.
        unsafe {
            if let Some(bytes) = uapi::nvif_message_bytes(code) {
                return self
                    .state
                    .lock()
                    .nvif(std::slice::from_raw_parts_mut(argument.cast(), bytes));
            }
            handle! {
                VERSION(version) => describe_driver(version),
                GETPARAM(query) => self.get_param(query),
                VM_INIT(init) => self.vm_init(init),
                GEM_NEW(new) => self.gem_new(new),
                GEM_CPU_PREP(query) => self.gem_cpu_prep(query),
                GEM_CLOSE(close) => self.gem_close(close),
                VM_BIND(bind) => self.vm_bind(
                    bind.flags,
                    array(bind.op_ptr, bind.op_count)?,
                    array(bind.wait_ptr, bind.wait_count)?,
                    array(bind.sig_ptr, bind.sig_count)?,
                ),
                CHANNEL_ALLOC(request) => self.channel_alloc(request),
                CHANNEL_FREE(request) => self.channel_free(request),
                EXEC(exec) => self.exec(
                    exec,
                    array(exec.push_ptr, exec.push_count)?,
                    array(exec.wait_ptr, exec.wait_count)?,
                    array(exec.sig_ptr, exec.sig_count)?,
                ),
                SYNCOBJ_CREATE(create) => self.syncobj_create(create),
                SYNCOBJ_DESTROY(destroy) => self.syncobj_destroy(destroy),
                SYNCOBJ_SIGNAL(list) => self.syncobj_replace(array(list.handles, list.count_handles)?, Some(Fence::finished())),
                SYNCOBJ_RESET(list) => self.syncobj_replace(array(list.handles, list.count_handles)?, None),
                SYNCOBJ_WAIT(wait) => self.syncobj_wait(wait, array(wait.handles, wait.count_handles)?),
                SYNCOBJ_HANDLE_TO_FD(export) => self.syncobj_export(export),
                SYNCOBJ_FD_TO_HANDLE(import) => self.syncobj_import(import, descriptor(import.fd).or(Err(Errno::EINVAL))?),
                SYNCOBJ_EVENTFD(request) => self.syncobj_eventfd(request, descriptor(request.fd)?),
                PRIME_FD_TO_HANDLE(import) => self.import_dma_buf(import, descriptor(import.fd)?),
            }
        }
        Err(forbid(format_args!("{name}, which is not simulated")))
    }
}

/// # Safety
/// `argument` points to a `T` that is the call's alone.
unsafe fn typed<'call, T>(_: uapi::Request<T>, argument: *mut c_void) -> &'call mut T {
    // SAFETY: the caller vouches for it.
    unsafe { &mut *argument.cast() }
}

/// # Safety
/// Unless it is null, `version.name` points to `version.name_len` writable bytes.
unsafe fn describe_driver(version: &mut uapi::Version) -> nix::Result<()> {
    [
        version.version_major,
        version.version_minor,
        version.version_patchlevel,
    ] = DRIVER_VERSION;
    if version.name != 0 {
        let name = std::ptr::with_exposed_provenance_mut(version.name as usize);
        // SAFETY: the caller vouches for it.
        copy_text(DRIVER_NAME, unsafe {
            std::slice::from_raw_parts_mut(name, version.name_len as usize)
        });
    }
    (version.name_len, version.date_len, version.desc_len) = (DRIVER_NAME.len() as u64, 0, 0);
    Ok(())
}
