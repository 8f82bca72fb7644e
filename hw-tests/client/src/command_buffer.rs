//! `cl_khr_command_buffer`, whose functions the loader does not export.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl_sys::{CL_DEVICE_PLATFORM, CL_QUEUE_DEVICE};

use crate::extension::{extension, look_up};
use crate::queue::with_wait_list;
use crate::{Buffer, Device, Event, Kernel, Queue, Range, Rectangle, Result, Waits, check};

type Handle = *mut c_void;
type Enqueue =
    unsafe extern "C" fn(u32, *const Handle, Handle, u32, *const Handle, *mut Handle) -> i32;

pub type SyncPoint = u32;

pub struct CommandBuffer {
    handle: Handle,
    platform: Handle,
    /// Looked up once, since benchmarks time it.
    enqueue: Enqueue,
}

/// Records a command, given the arguments between its properties and its wait list.
macro_rules! record {
    ($buffer:expr, $after:expr, $function:ident($($argument:expr),*)) => {{
        let (mut point, none): (SyncPoint, Handle) = (0, null_mut());
        let list = if $after.is_empty() { null() } else { $after.as_ptr() };
        let code = extension!($buffer.platform, $function(
            $buffer.handle, none, none, $($argument,)* $after.len() as u32, list, &raw mut point, none
        ) -> i32);
        check(stringify!($function), code).map(|()| point)
    }};
}

impl Queue {
    pub fn command_buffer(&self) -> Result<CommandBuffer> {
        self.command_buffer_with(&[0])
    }

    /// `properties` ends with a zero.
    pub fn command_buffer_with(&self, properties: &[u64]) -> Result<CommandBuffer> {
        assert_eq!(properties.last(), Some(&0));
        let device = Device(self.info::<usize>(CL_QUEUE_DEVICE)? as Handle);
        let platform = device.info::<usize>(CL_DEVICE_PLATFORM)? as Handle;
        let enqueue = look_up(platform, "clEnqueueCommandBufferKHR")?;
        let mut code = i32::MIN;
        // SAFETY: these are the two functions' types, and the queue is live.
        let (handle, enqueue) = unsafe {
            let handle = extension!(platform, clCreateCommandBufferKHR(
                1u32, &raw const self.0, properties.as_ptr(), &raw mut code
            ) -> Handle);
            (handle, std::mem::transmute::<Handle, Enqueue>(enqueue))
        };
        check("clCreateCommandBufferKHR", code).map(|()| CommandBuffer {
            handle,
            platform,
            enqueue,
        })
    }

    pub fn replay(&self, buffer: &CommandBuffer, waits: Waits) -> Result<Event> {
        let mut event = null_mut();
        // SAFETY: the handles are live, and the list holds `count` events.
        let code = with_wait_list(waits, |count, list| unsafe {
            (buffer.enqueue)(1, &self.0, buffer.handle, count, list, &mut event)
        });
        check("clEnqueueCommandBufferKHR", code).map(|()| Event(event))
    }
}

impl CommandBuffer {
    pub fn finalize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        let code =
            unsafe { extension!(self.platform, clFinalizeCommandBufferKHR(self.handle) -> i32) };
        check("clFinalizeCommandBufferKHR", code)
    }

    pub fn info<T: Pod>(&self, name: u32) -> Result<T> {
        crate::handle::query(|size, value, needed| {
            // SAFETY: the handle is live, and `query` passes room for `size` bytes.
            let code = unsafe {
                extension!(self.platform, clGetCommandBufferInfoKHR(self.handle, name, size, value, needed) -> i32)
            };
            check("clGetCommandBufferInfoKHR", code)
        })
    }

    pub fn launch(
        &self,
        kernel: &Kernel,
        range: impl Into<Range>,
        after: &[SyncPoint],
    ) -> Result<SyncPoint> {
        let range = range.into();
        let (dimensions, offset, global, local) = range.raw();
        // SAFETY: the handles are live, and each list is null or has three sizes.
        unsafe {
            record!(
                self,
                after,
                clCommandNDRangeKernelKHR(kernel.0, dimensions, offset, global, local)
            )
        }
    }

    pub fn barrier(&self, after: &[SyncPoint]) -> Result<SyncPoint> {
        // SAFETY: the handle is live.
        unsafe { record!(self, after, clCommandBarrierWithWaitListKHR()) }
    }

    /// Copies `size` bytes; each side is a buffer and an offset.
    pub fn copy(
        &self,
        from: (&Buffer, usize),
        to: (&Buffer, usize),
        size: usize,
        after: &[SyncPoint],
    ) -> Result<SyncPoint> {
        // SAFETY: the handles are live.
        unsafe {
            record!(
                self,
                after,
                clCommandCopyBufferKHR(from.0.0, to.0.0, from.1, to.1, size)
            )
        }
    }

    pub fn copy_rectangle(
        &self,
        from: &Buffer,
        to: &Buffer,
        part: Rectangle,
        after: &[SyncPoint],
    ) -> Result<SyncPoint> {
        let (origin, region, [row, slice]) =
            (part.origin.as_ptr(), part.region.as_ptr(), part.pitches);
        // SAFETY: the handles are live, and each list has three sizes.
        unsafe {
            record!(
                self,
                after,
                clCommandCopyBufferRectKHR(
                    from.0, to.0, origin, origin, region, row, slice, row, slice
                )
            )
        }
    }

    pub fn fill<T: Pod>(
        &self,
        to: &Buffer,
        offset: usize,
        size: usize,
        pattern: &[T],
        after: &[SyncPoint],
    ) -> Result<SyncPoint> {
        let (pattern, period) = (pattern.as_ptr(), size_of_val(pattern));
        // SAFETY: the driver takes the pattern during the call.
        unsafe {
            record!(
                self,
                after,
                clCommandFillBufferKHR(to.0, pattern, period, offset, size)
            )
        }
    }

    /// # Safety
    /// Each side has `size` bytes of shared or ordinary memory, for as long as replays run.
    pub unsafe fn copy_shared(
        &self,
        from: *mut c_void,
        to: *mut c_void,
        size: usize,
        after: &[SyncPoint],
    ) -> Result<SyncPoint> {
        // SAFETY: the caller's promise.
        unsafe { record!(self, after, clCommandSVMMemcpyKHR(to, from, size)) }
    }

    fn release(&self) -> Result<()> {
        // SAFETY: this gives up the reference that `self` owns.
        let code =
            unsafe { extension!(self.platform, clReleaseCommandBufferKHR(self.handle) -> i32) };
        check("clReleaseCommandBufferKHR", code)
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        self.release().expect("a live handle");
    }
}
