//! Coarse-grained shared virtual memory.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_client::Context;
use opencl_client::sys::*;

use super::{enqueue, status};
use crate::clients::{Setup, devices};
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

pub fn rung() -> Rung {
    let mut cases = cases![
        a_kernel_follows_pointers_that_the_host_wrote,
        copies_go_between_every_kind_of_memory,
        a_buffer_may_lie_in_an_allocation,
        allocations_are_aligned_or_refused,
    ];
    cases.push(case!(pointers_hold_on_a_second_device).with_simulated_gpus(2));
    Rung::new("svm", "host and kernels share addresses", cases)
}

fn allocate(context: &Context, bytes: usize) -> *mut c_void {
    let address = status!(clSVMAlloc(context.raw(), CL_MEM_READ_WRITE, bytes, 0));
    assert!(!address.is_null());
    address
}

/// Links three allocations into a list, and has each device in turn double its values.
fn walk_a_list(device_count: usize) -> Outcome {
    let source = "
        struct node { global struct node *next; ulong value; };
        kernel void walk(global struct node *at) { for (; at; at = at->next) at->value *= 2; }";
    let devices = devices(device_count)?;
    let context = Context::new(&devices)?;
    let queue = context.queue(devices[0], 0)?;
    let nodes = [(); 3].map(|()| allocate(&context, 16));
    for (index, &node) in nodes.iter().enumerate() {
        enqueue!(clEnqueueSVMMap(
            queue.raw(),
            CL_TRUE,
            CL_MAP_WRITE,
            node,
            16
        ));
        let next = nodes.get(index + 1).map_or(0, |next| next.addr());
        // SAFETY: the node is mapped.
        unsafe { node.cast::<[usize; 2]>().write([next, index + 1]) };
        enqueue!(clEnqueueSVMUnmap(queue.raw(), node));
    }
    queue.finish()?;

    let kernel = context.build(source, "")?.kernel("walk", &[])?;
    assert_eq!(
        status!(clSetKernelArgSVMPointer(kernel.raw(), 0, nodes[0])),
        0
    );
    let (name, others) = (CL_KERNEL_EXEC_INFO_SVM_PTRS, nodes[1..].as_ptr().cast());
    assert_eq!(
        status!(clSetKernelExecInfo(kernel.raw(), name, 16, others)),
        0
    );
    for &device in &devices {
        context.queue(device, 0)?.task(&kernel, &[])?.wait()?;
    }
    for (index, &node) in nodes.iter().enumerate() {
        enqueue!(clEnqueueSVMMap(queue.raw(), CL_TRUE, CL_MAP_READ, node, 16));
        // SAFETY: the node is mapped.
        let [_, value] = unsafe { node.cast::<[usize; 2]>().read() };
        assert_eq!(value, (index + 1) << device_count);
        enqueue!(clEnqueueSVMUnmap(queue.raw(), node));
    }
    enqueue!(clEnqueueSVMFree(
        queue.raw(),
        3,
        nodes.as_ptr().cast(),
        None,
        null_mut()
    ));
    queue.finish()?;
    let freed = status!(clSetKernelArgSVMPointer(kernel.raw(), 0, nodes[0]));
    assert_eq!(freed, CL_INVALID_ARG_VALUE);
    Ok(())
}

fn a_kernel_follows_pointers_that_the_host_wrote() -> Outcome {
    walk_a_list(1)
}

fn pointers_hold_on_a_second_device() -> Outcome {
    walk_a_list(2)
}

fn copies_go_between_every_kind_of_memory() -> Outcome {
    let setup = Setup::new()?;
    let queue = setup.queue.raw();
    let [first, second] = [(); 2].map(|()| allocate(&setup.context, 16));
    let (mut start, mut middle, mut end) = ([1u32, 2, 3, 4], [0u32; 4], [0u32; 4]);
    let path = [
        start.as_mut_ptr().cast(),
        middle.as_mut_ptr().cast(),
        first,
        second,
    ];
    for step in path.windows(2) {
        enqueue!(clEnqueueSVMMemcpy(queue, CL_FALSE, step[1], step[0], 16));
    }
    let nine = std::ptr::from_ref(&9u32).cast();
    enqueue!(clEnqueueSVMMemFill(
        queue,
        second.wrapping_add(4),
        nine,
        4,
        8
    ));
    enqueue!(clEnqueueSVMMemcpy(
        queue,
        CL_TRUE,
        end.as_mut_ptr().cast(),
        second,
        16
    ));
    assert_eq!(end, [1, 9, 9, 4]);
    Ok(())
}

fn a_buffer_may_lie_in_an_allocation() -> Outcome {
    let setup = Setup::new()?;
    let (queue, address) = (setup.queue.raw(), allocate(&setup.context, 256));
    let half = address.wrapping_add(128);
    let buffer = status!(clCreateBuffer(
        setup.context.raw(),
        CL_MEM_USE_HOST_PTR,
        4,
        half,
        null_mut()
    ));
    let (written, mut read) = (42u32, 0u32);
    enqueue!(clEnqueueWriteBuffer(
        queue,
        buffer,
        CL_TRUE,
        0,
        4,
        (&raw const written).cast()
    ));
    enqueue!(clEnqueueSVMMemcpy(
        queue,
        CL_TRUE,
        (&raw mut read).cast(),
        half,
        4
    ));
    assert_eq!(read, written);
    Ok(())
}

fn allocations_are_aligned_or_refused() -> Outcome {
    let context = Setup::new()?.context;
    let allocate =
        |flags, bytes, align| status!(clSVMAlloc(context.raw(), flags, bytes, align)).addr();
    for align in [1, 128, 4096, 4096, 1 << 16] {
        let address = allocate(0, 100, align);
        assert!(address != 0 && address.is_multiple_of(align as usize));
    }
    for (flags, bytes, align) in [
        (0, 0, 0),
        (0, usize::MAX, 0),
        (0, 8, 3),
        (CL_MEM_SVM_FINE_GRAIN_BUFFER, 8, 0),
    ] {
        assert_eq!(allocate(flags, bytes, align), 0);
    }
    Ok(())
}
