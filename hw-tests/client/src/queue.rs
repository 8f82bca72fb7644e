//! Command queues. Methods named `start_…` do not block; the other transfers do.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl_sys::{CL_FALSE, CL_QUEUE_PROPERTIES, CL_TRUE};

use crate::error::{call, create};
use crate::handle::shared_handle;
use crate::{Buffer, Context, Device, Event, HostMemory, Kernel, Mapping, Result};

shared_handle!(
    Queue,
    clRetainCommandQueue,
    clReleaseCommandQueue,
    clGetCommandQueueInfo
);

pub type Waits<'a> = &'a [&'a Event];

/// The work-items of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    dimensions: u32,
    offset: Option<[usize; 3]>,
    global: [usize; 3],
    local: Option<[usize; 3]>,
}

/// A box of bytes, at the same place in both memories. Pitches are for rows, then slices.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub origin: [usize; 3],
    pub region: [usize; 3],
    pub pitches: [usize; 2],
}

impl Range {
    /// A range whose local size the driver chooses.
    pub fn new(global: &[usize]) -> Self {
        Self {
            dimensions: global.len() as u32,
            offset: None,
            global: padded(global),
            local: None,
        }
    }

    pub fn in_groups(self, local: &[usize]) -> Self {
        Self {
            local: Some(padded(local)),
            ..self
        }
    }

    /// The dimensions, then the offset, the global size and the local size, as C takes them.
    pub(crate) fn raw(&self) -> (u32, *const usize, *const usize, *const usize) {
        let optional = |sizes: &Option<[usize; 3]>| sizes.as_ref().map_or(null(), |s| s.as_ptr());
        (
            self.dimensions,
            optional(&self.offset),
            self.global.as_ptr(),
            optional(&self.local),
        )
    }

    pub fn starting_at(self, offset: &[usize]) -> Self {
        Self {
            offset: Some(padded(offset)),
            ..self
        }
    }
}

impl From<usize> for Range {
    fn from(items: usize) -> Self {
        Self::new(&[items])
    }
}

fn padded(sizes: &[usize]) -> [usize; 3] {
    let mut all = [0; 3];
    all[..sizes.len()].copy_from_slice(sizes);
    all
}

impl Rectangle {
    fn assert_within(&self, memory: HostMemory) {
        let [x, y, z] = std::array::from_fn(|axis| self.origin[axis] + self.region[axis] - 1);
        assert!(x + y * self.pitches[0] + z * self.pitches[1] < memory.size());
    }
}

pub(crate) fn with_wait_list<T>(
    waits: Waits,
    call: impl FnOnce(u32, *const *mut c_void) -> T,
) -> T {
    match waits {
        [] => call(0, null()),
        [only] => call(1, &only.0),
        _ => {
            let list: Vec<_> = waits.iter().map(|event| event.0).collect();
            call(list.len() as u32, list.as_ptr())
        }
    }
}

/// Calls a function whose last parameters are a wait list and the place for an event.
macro_rules! enqueue {
    ($waits:expr, $function:ident($($argument:expr),*)) => {
        with_wait_list($waits, |count, list| {
            let mut event = null_mut();
            let result = call!($function($($argument,)* count, list, &mut event));
            // A blocking call that fails may still hand out its event.
            let event = (!event.is_null()).then(|| Event(event));
            result.map(|()| event.expect("a command that was enqueued has an event"))
        })
    };
}

impl Context {
    pub fn queue(&self, device: Device, properties: u64) -> Result<Queue> {
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        // SAFETY: the list ends with a zero.
        unsafe {
            create!(clCreateCommandQueueWithProperties(
                self.0,
                device.0,
                list.as_ptr()
            ))
        }
        .map(Queue)
    }
}

impl Queue {
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.0)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.0)) }
    }

    pub fn launch(&self, kernel: &Kernel, range: impl Into<Range>, waits: Waits) -> Result<Event> {
        let mut event = null_mut();
        self.enqueue_range(kernel, &range.into(), waits, &mut event)?;
        Ok(Event(event))
    }

    /// Launches without asking for an event.
    pub fn launch_unseen(
        &self,
        kernel: &Kernel,
        range: impl Into<Range>,
        waits: Waits,
    ) -> Result<()> {
        self.enqueue_range(kernel, &range.into(), waits, null_mut())
    }

    fn enqueue_range(
        &self,
        kernel: &Kernel,
        range: &Range,
        waits: Waits,
        event: *mut *mut c_void,
    ) -> Result<()> {
        let (dimensions, offset, global, local) = range.raw();
        // SAFETY: each list has three sizes, and `event` is null or the caller's variable.
        with_wait_list(waits, |count, list| unsafe {
            call!(clEnqueueNDRangeKernel(
                self.0, kernel.0, dimensions, offset, global, local, count, list, event
            ))
        })
    }

    pub fn task(&self, kernel: &Kernel, waits: Waits) -> Result<Event> {
        // SAFETY: the handles are live.
        unsafe { enqueue!(waits, clEnqueueTask(self.0, kernel.0)) }
    }

    /// Reads a whole buffer.
    pub fn read_all<T: Pod>(&self, buffer: &Buffer, waits: Waits) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); buffer.size()? / size_of::<T>()];
        self.read(buffer, 0, &mut values, waits)?;
        Ok(values)
    }

    pub fn read<T: Pod>(
        &self,
        from: &Buffer,
        offset: usize,
        to: &mut [T],
        waits: Waits,
    ) -> Result<Event> {
        let (size, to) = (size_of_val(to), to.as_mut_ptr().cast());
        // SAFETY: the call blocks, so the borrow outlasts the transfer.
        unsafe {
            enqueue!(
                waits,
                clEnqueueReadBuffer(self.0, from.0, CL_TRUE, offset, size, to)
            )
        }
    }

    pub fn write<T: Pod>(
        &self,
        to: &Buffer,
        offset: usize,
        from: &[T],
        waits: Waits,
    ) -> Result<Event> {
        let (size, from) = (size_of_val(from), from.as_ptr().cast());
        // SAFETY: the call blocks, so the borrow outlasts the transfer.
        unsafe {
            enqueue!(
                waits,
                clEnqueueWriteBuffer(self.0, to.0, CL_TRUE, offset, size, from)
            )
        }
    }

    pub fn start_read(
        &self,
        from: &Buffer,
        offset: usize,
        to: HostMemory,
        waits: Waits,
    ) -> Result<Event> {
        let (size, to) = (to.size(), to.pointer());
        // SAFETY: the memory is never freed.
        unsafe {
            enqueue!(
                waits,
                clEnqueueReadBuffer(self.0, from.0, CL_FALSE, offset, size, to)
            )
        }
    }

    pub fn start_write(
        &self,
        to: &Buffer,
        offset: usize,
        from: HostMemory,
        waits: Waits,
    ) -> Result<Event> {
        let (size, from) = (from.size(), from.pointer());
        // SAFETY: the memory is never freed.
        unsafe {
            enqueue!(
                waits,
                clEnqueueWriteBuffer(self.0, to.0, CL_FALSE, offset, size, from)
            )
        }
    }

    pub fn start_read_rectangle(
        &self,
        from: &Buffer,
        to: HostMemory,
        part: Rectangle,
        waits: Waits,
    ) -> Result<Event> {
        part.assert_within(to);
        let (origin, region, [row, slice]) =
            (part.origin.as_ptr(), part.region.as_ptr(), part.pitches);
        // SAFETY: the box lies within memory that is never freed.
        unsafe {
            enqueue!(
                waits,
                clEnqueueReadBufferRect(
                    self.0,
                    from.0,
                    CL_FALSE,
                    origin,
                    origin,
                    region,
                    row,
                    slice,
                    row,
                    slice,
                    to.pointer()
                )
            )
        }
    }

    pub fn start_write_rectangle(
        &self,
        to: &Buffer,
        from: HostMemory,
        part: Rectangle,
        waits: Waits,
    ) -> Result<Event> {
        part.assert_within(from);
        let (origin, region, [row, slice]) =
            (part.origin.as_ptr(), part.region.as_ptr(), part.pitches);
        // SAFETY: the box lies within memory that is never freed.
        unsafe {
            enqueue!(
                waits,
                clEnqueueWriteBufferRect(
                    self.0,
                    to.0,
                    CL_FALSE,
                    origin,
                    origin,
                    region,
                    row,
                    slice,
                    row,
                    slice,
                    from.pointer()
                )
            )
        }
    }

    /// Copies `size` bytes; each side is a buffer and an offset.
    pub fn copy(
        &self,
        from: (&Buffer, usize),
        to: (&Buffer, usize),
        size: usize,
        waits: Waits,
    ) -> Result<Event> {
        let ((from, from_offset), (to, to_offset)) = (from, to);
        // SAFETY: the handles are live.
        unsafe {
            enqueue!(
                waits,
                clEnqueueCopyBuffer(self.0, from.0, to.0, from_offset, to_offset, size)
            )
        }
    }

    pub fn copy_rectangle(
        &self,
        from: &Buffer,
        to: &Buffer,
        part: Rectangle,
        waits: Waits,
    ) -> Result<Event> {
        let (origin, region, [row, slice]) =
            (part.origin.as_ptr(), part.region.as_ptr(), part.pitches);
        // SAFETY: the handles are live, and each list has three sizes.
        unsafe {
            enqueue!(
                waits,
                clEnqueueCopyBufferRect(
                    self.0, from.0, to.0, origin, origin, region, row, slice, row, slice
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
        waits: Waits,
    ) -> Result<Event> {
        let (pattern, period) = (pattern.as_ptr().cast(), size_of_val(pattern));
        // SAFETY: the driver takes the pattern during the call.
        unsafe {
            enqueue!(
                waits,
                clEnqueueFillBuffer(self.0, to.0, pattern, period, offset, size)
            )
        }
    }

    pub fn map(
        &self,
        buffer: &Buffer,
        flags: u64,
        offset: usize,
        size: usize,
        waits: Waits,
    ) -> Result<(Mapping, Event)> {
        self.enqueue_map(buffer, CL_TRUE, flags, offset, size, waits)
    }

    pub fn start_map(
        &self,
        buffer: &Buffer,
        flags: u64,
        offset: usize,
        size: usize,
        waits: Waits,
    ) -> Result<(Mapping, Event)> {
        self.enqueue_map(buffer, CL_FALSE, flags, offset, size, waits)
    }

    fn enqueue_map(
        &self,
        buffer: &Buffer,
        blocks: u32,
        flags: u64,
        offset: usize,
        size: usize,
        waits: Waits,
    ) -> Result<(Mapping, Event)> {
        let mut event = null_mut();
        // SAFETY: the handles are live.
        let start = with_wait_list(waits, |count, list| unsafe {
            create!(clEnqueueMapBuffer(
                self.0, buffer.0, blocks, flags, offset, size, count, list, &mut event
            ))
        })?;
        // SAFETY: the map succeeded with this size.
        Ok((
            unsafe { Mapping::new(buffer.clone(), start, size) },
            Event(event),
        ))
    }

    pub fn unmap(&self, mapping: Mapping, waits: Waits) -> Result<Event> {
        // SAFETY: the pointer came from a map of this buffer, and is not used again.
        unsafe {
            enqueue!(
                waits,
                clEnqueueUnmapMemObject(self.0, mapping.buffer.0, mapping.pointer())
            )
        }
    }

    pub fn migrate(&self, buffer: &Buffer, flags: u64, waits: Waits) -> Result<Event> {
        // SAFETY: the list is one live buffer.
        unsafe {
            enqueue!(
                waits,
                clEnqueueMigrateMemObjects(self.0, 1, &buffer.0, flags)
            )
        }
    }

    pub fn marker(&self, waits: Waits) -> Result<Event> {
        // SAFETY: the queue is live.
        unsafe { enqueue!(waits, clEnqueueMarkerWithWaitList(self.0)) }
    }

    pub fn barrier(&self, waits: Waits) -> Result<Event> {
        // SAFETY: the queue is live.
        unsafe { enqueue!(waits, clEnqueueBarrierWithWaitList(self.0)) }
    }

    /// OpenCL 1.1's `clEnqueueMarker`.
    pub fn old_marker(&self) -> Result<Event> {
        let mut event = null_mut();
        // SAFETY: the queue is live.
        unsafe { call!(clEnqueueMarker(self.0, &mut event)) }?;
        Ok(Event(event))
    }

    /// OpenCL 1.1's `clEnqueueBarrier`.
    pub fn old_barrier(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clEnqueueBarrier(self.0)) }
    }

    /// OpenCL 1.1's `clEnqueueWaitForEvents`.
    pub fn old_wait(&self, waits: Waits) -> Result<()> {
        // SAFETY: the list holds `count` live events, and the driver only reads it.
        with_wait_list(waits, |count, list| unsafe {
            call!(clEnqueueWaitForEvents(self.0, count, list.cast_mut()))
        })
    }
}
