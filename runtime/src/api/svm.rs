//! Coarse-grained shared virtual memory.

use std::ffi::c_void;

use isa_abi::{ArgKind, BUFFER_ALIGNMENT};
use katydid_engine::Work;
use opencl_sys::*;

use super::arguments::{Bytes, Callback, FromC, Handle, List};
use super::buffer::{KERNEL_ACCESS, check_range};
use super::command::{Command, Events};
use super::{kernel, map, only, transfer};
use crate::core::{Argument, Context, HostAddress, Kernel, Memory, Queue, Rectangle};
use crate::object::{Object, Ref};
use crate::{Result, ensure};

type Address = Option<HostAddress>;
type FreeCallback =
    Callback<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

pub fn allocate(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: u64,
    alignment: cl_uint,
) -> Result<HostAddress> {
    let context = context.get()?;
    let flags_fit = only(flags, KERNEL_ACCESS) && flags.count_ones() <= 1;
    let size_fits = (1..=context.max_allocation()).contains(&size);
    let alignment_fits = alignment == 0 || alignment.is_power_of_two();
    ensure(flags_fit && size_fits && alignment_fits, CL_INVALID_VALUE)?;
    let alignment = BUFFER_ALIGNMENT.max(alignment.into());
    let allocation = Object::new(Memory::shared(context.clone(), flags, size, alignment)?);
    let address = allocation.host.ok_or(CL_INVALID_VALUE)?;
    context.shared.add(address, allocation);
    Ok(address)
}

pub fn free(context: Handle<Context>, address: Address) -> Result<()> {
    context.get()?.shared.free(address.ok_or(CL_INVALID_VALUE)?);
    Ok(())
}

impl Command {
    /// The allocation that holds `address`, which the command then keeps, and the offset in it.
    fn shared(&mut self, address: Address) -> Result<(Ref<Memory>, u64)> {
        let found = address.and_then(|address| self.queue.context.shared.find(address));
        let (allocation, offset) = found.ok_or(CL_INVALID_VALUE)?;
        self.keep.push(allocation.clone());
        Ok((allocation, offset))
    }
}

pub fn enqueue_free(
    queue: Handle<Queue>,
    addresses: List<Address, *mut c_void>,
    callback: FreeCallback,
    events: Events,
) -> Result<()> {
    let command = Command::new(queue, events)?;
    let addresses = Vec::from_iter(addresses.optional()?.map(|a| a.unwrap_or(HostAddress(0))));
    let queue = command.queue.clone();
    let free = move || match callback.required() {
        Ok((function, data)) => {
            let mut pointers = Vec::from_iter(addresses.iter().map(|each| each.pointer()));
            let count = pointers.len() as cl_uint;
            // SAFETY: the program gave this function for this use.
            unsafe { function(queue.handle(), count, pointers.as_mut_ptr(), data.pointer()) };
        }
        Err(_) => (addresses.into_iter()).for_each(|each| queue.context.shared.free(each)),
    };
    command.enqueue(CL_COMMAND_SVM_FREE, Work::Host(Box::new(free)))
}

/// Either side may be ordinary memory.
pub fn copy(
    queue: Handle<Queue>,
    blocking: bool,
    target: Address,
    source: Address,
    size: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let (target, source) = target.zip(source).ok_or(CL_INVALID_VALUE)?;
    ensure(
        target.0.abs_diff(source.0) as u64 >= size,
        CL_MEM_COPY_OVERLAP,
    )?;
    let mut on_gpu = |address| {
        let place = |(memory, at): (Ref<Memory>, _)| Rectangle::linear(at, size)?.within(&memory);
        command.shared(Some(address)).ok().map(place).transpose()
    };
    // SAFETY: OpenCL has the program lend this memory until the command ends.
    let on_host = |address| unsafe { Rectangle::linear(0, size)?.on_host(address) };
    let extent = [size, 1, 1];
    let work = match (on_gpu(source)?, on_gpu(target)?) {
        (Some(from), Some(to)) => Work::Copy { from, to, extent },
        (Some(from), None) => Work::Read {
            from,
            to: on_host(target)?,
            extent,
        },
        (None, Some(to)) => Work::Write {
            from: on_host(source)?,
            to,
            extent,
        },
        (None, None) => Work::HostCopy {
            from: on_host(source)?,
            to: on_host(target)?,
            extent,
        },
    };
    command.enqueue(CL_COMMAND_SVM_MEMCPY, transfer::unless(size == 0, work))
}

pub fn fill(
    queue: Handle<Queue>,
    address: Address,
    pattern: Bytes,
    size: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let (allocation, offset) = command.shared(address)?;
    let work = transfer::filling(&allocation, pattern, offset, size)?;
    command.enqueue(CL_COMMAND_SVM_MEMFILL, work)
}

pub fn map(
    queue: Handle<Queue>,
    blocking: bool,
    flags: cl_map_flags,
    address: Address,
    size: u64,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?.blocking(blocking);
    let (allocation, offset) = command.shared(address)?;
    map::map(
        command,
        CL_COMMAND_SVM_MAP,
        &allocation,
        flags,
        Rectangle::linear(offset, size)?,
    )
    .map(drop)
}

pub fn unmap(queue: Handle<Queue>, address: Address, events: Events) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let (allocation, _) = command.shared(address)?;
    let address = address.ok_or(CL_INVALID_VALUE)?;
    map::unmap(command, CL_COMMAND_SVM_UNMAP, &allocation, address)
}

/// Addresses, with sizes if the program gave any.
pub struct Ranges {
    addresses: List<Address, *const c_void>,
    sizes: List<u64, usize>,
}

impl FromC<(cl_uint, *mut *const c_void, *const usize)> for Ranges {
    unsafe fn from_c(
        (count, addresses, sizes): (cl_uint, *mut *const c_void, *const usize),
    ) -> Self {
        // SAFETY: the caller's promise covers both lists.
        let (addresses, sizes) = unsafe {
            (
                List::from_c((count, addresses)),
                List::from_c((count, sizes)),
            )
        };
        Self { addresses, sizes }
    }
}

pub fn migrate(
    queue: Handle<Queue>,
    ranges: Ranges,
    flags: cl_mem_migration_flags,
    events: Events,
) -> Result<()> {
    let mut command = Command::new(queue, events)?;
    let mut sizes = ranges.sizes.required().into_iter().flatten();
    let mut spans = Vec::new();
    for address in ranges.addresses.required()? {
        let (allocation, offset) = command.shared(address)?;
        spans.push(match sizes.next().unwrap_or(0) {
            0 => allocation.span(0, allocation.size),
            size => {
                check_range(&allocation, offset, size)?;
                allocation.span(offset, size)
            }
        });
    }
    command.enqueue(
        CL_COMMAND_SVM_MIGRATE_MEM,
        transfer::migrating(spans, flags)?,
    )
}

pub fn set_argument(kernel: Handle<Kernel>, index: cl_uint, address: Address) -> Result<()> {
    let kernel = kernel.get()?;
    let kind = kernel::parameter(&kernel, index)?.kind;
    ensure(
        matches!(kind, ArgKind::Global | ArgKind::Constant),
        CL_INVALID_ARG_VALUE,
    )?;
    let Some(address) = address else {
        kernel.set(index as usize, Argument::NULL);
        return Ok(());
    };
    let shared = &kernel.program.context.shared;
    let just_past_one = || {
        shared
            .find(HostAddress(address.0 - 1))
            .map(|(one, at)| (one, at + 1))
    };
    let (allocation, offset) = shared
        .find(address)
        .or_else(just_past_one)
        .ok_or(CL_INVALID_ARG_VALUE)?;
    kernel.set(index as usize, Argument::Buffer(&allocation, offset));
    Ok(())
}

pub fn set_exec_info(
    kernel: Handle<Kernel>,
    name: cl_kernel_exec_info,
    value: Bytes,
) -> Result<()> {
    let kernel = kernel.get()?;
    let bytes = value.get().or((value.size == 0).then_some(&[]));
    match (name, bytes.ok_or(CL_INVALID_VALUE)?) {
        (CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes) => {
            let (addresses, []) = bytes.as_chunks() else {
                return Err(CL_INVALID_VALUE);
            };
            let shared = &kernel.program.context.shared;
            let find = |address: &[u8; 8]| shared.find(HostAddress(usize::from_ne_bytes(*address)));
            kernel.set_reachable(addresses.iter().filter_map(find).map(|found| found.0));
            Ok(())
        }
        (CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, [0, 0, 0, 0]) => Ok(()),
        (CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, [_, _, _, _]) => Err(CL_INVALID_OPERATION),
        _ => Err(CL_INVALID_VALUE),
    }
}
