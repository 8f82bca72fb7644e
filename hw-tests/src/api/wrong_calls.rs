//! Calls that break a rule get the specification's code, and change nothing.

use std::ptr::{null, null_mut};

use opencl_client::sys::*;
use opencl_client::{HostMemory, Local, Range, Rectangle, code};

use super::{refusal, status};
use crate::cases;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let cases = cases![
        handles_of_another_kind_or_context,
        contexts_and_queues,
        making_buffers,
        transfers_and_maps,
        arguments_and_ranges,
        absent_features,
    ];
    Rung::new(
        "wrong-calls",
        "each broken rule gives its own error code",
        cases,
    )
}

fn handles_of_another_kind_or_context() -> Outcome {
    let (setup, other) = (Setup::new()?, Setup::new()?);
    let (context, queue) = (setup.context.raw(), setup.queue.raw());
    assert_eq!(status!(clRetainContext(queue)), CL_INVALID_CONTEXT);
    assert_eq!(status!(clFinish(context)), CL_INVALID_COMMAND_QUEUE);
    assert_eq!(status!(clReleaseMemObject(context)), CL_INVALID_MEM_OBJECT);
    assert_eq!(status!(clReleaseProgram(queue)), CL_INVALID_PROGRAM);
    assert_eq!(status!(clReleaseKernel(queue)), CL_INVALID_KERNEL);
    assert_eq!(status!(clReleaseEvent(queue)), CL_INVALID_EVENT);
    assert_eq!(
        refusal!(clCreateCommandQueue(context, queue, 0)),
        CL_INVALID_DEVICE
    );
    let foreign = other.buffer(&[0])?;
    assert_eq!(
        code(setup.queue.read_all::<i32>(&foreign, &[])),
        CL_INVALID_CONTEXT
    );

    // The queue keeps the context, but the program has no reference left to release.
    drop(setup.context);
    assert_eq!(status!(clReleaseContext(context)), CL_INVALID_CONTEXT);
    Ok(setup.queue.marker(&[])?.wait()?)
}

fn contexts_and_queues() -> Outcome {
    let setup = Setup::new()?;
    let device = setup.device.raw();
    let platform = setup.device.info::<isize>(CL_DEVICE_PLATFORM)?;
    let ours = [CL_CONTEXT_PLATFORM as isize, platform];
    for wrong in [[0x7777, 1, 0], [ours[0], ours[1], 0]] {
        let list = [&ours[..], &wrong].concat();
        let refused = refusal!(clCreateContext(list.as_ptr(), 1, &device, None, null_mut()));
        assert_eq!(refused, CL_INVALID_PROPERTY);
    }
    assert_eq!(
        refusal!(clCreateContext(null(), 1, &device, None, device)),
        CL_INVALID_VALUE
    );
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    assert_eq!(
        code(setup.context.queue(setup.device, 1 << 40)),
        CL_INVALID_VALUE
    );
    assert_eq!(
        code(setup.context.queue(setup.device, on_device)),
        CL_INVALID_QUEUE_PROPERTIES
    );
    assert_eq!(
        code(setup.device.info::<u8>(CL_DEVICE_TYPE)),
        CL_INVALID_VALUE
    );
    assert_eq!(code(setup.device.info::<u32>(0)), CL_INVALID_VALUE);
    Ok(())
}

fn making_buffers() -> Outcome {
    let setup = Setup::new()?;
    let most = setup.device.info::<u64>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)? as usize;
    for (flags, size, expected) in [
        (0, 0, CL_INVALID_BUFFER_SIZE),
        (0, most + 1, CL_INVALID_BUFFER_SIZE),
        (1 << 6, 4, CL_INVALID_VALUE),
        (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, CL_INVALID_VALUE),
        (
            CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
            4,
            CL_INVALID_VALUE,
        ),
        (CL_MEM_COPY_HOST_PTR, 4, CL_INVALID_HOST_PTR),
    ] {
        assert_eq!(
            code(setup.context.buffer(flags, size)),
            expected,
            "{flags:#x} {size}"
        );
    }
    let parent = setup.context.buffer(CL_MEM_READ_ONLY, 1024)?;
    for (origin, size, expected) in [
        (0, 0, CL_INVALID_BUFFER_SIZE),
        (4, 4, CL_MISALIGNED_SUB_BUFFER_OFFSET),
        (1024, 1, CL_INVALID_VALUE),
        (128, usize::MAX, CL_INVALID_VALUE),
    ] {
        assert_eq!(
            code(parent.sub_buffer(origin, size)),
            expected,
            "{origin} {size}"
        );
    }
    let child = parent.sub_buffer(128, 256)?;
    assert_eq!(child.info::<u64>(CL_MEM_FLAGS)?, CL_MEM_READ_ONLY);
    assert_eq!(code(child.sub_buffer(0, 4)), CL_INVALID_MEM_OBJECT);
    Ok(())
}

fn transfers_and_maps() -> Outcome {
    let setup = Setup::new()?;
    let (queue, buffer) = (&setup.queue, setup.buffer(&[7u8; 512])?);
    let (low, high) = (buffer.sub_buffer(0, 256)?, buffer.sub_buffer(128, 256)?);
    let sealed = setup.context.buffer(CL_MEM_HOST_NO_ACCESS, 4)?;
    let too_narrow = Rectangle {
        origin: [0; 3],
        region: [8, 2, 1],
        pitches: [4, 0],
    };
    let invalidating_read = CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION;
    let outcomes = [
        (
            code(queue.write(&buffer, 509, &[0u32], &[])),
            CL_INVALID_VALUE,
        ),
        (
            code(queue.write(&buffer, usize::MAX, &[0u32], &[])),
            CL_INVALID_VALUE,
        ),
        (code(queue.write(&low, 256, &[0u8], &[])), CL_INVALID_VALUE),
        (
            code(queue.write(&sealed, 0, &[0u8], &[])),
            CL_INVALID_OPERATION,
        ),
        (
            code(queue.read(&sealed, 0, &mut [0u8], &[])),
            CL_INVALID_OPERATION,
        ),
        (
            code(queue.start_write_rectangle(&buffer, HostMemory::zeroed(64), too_narrow, &[])),
            CL_INVALID_VALUE,
        ),
        (
            code(queue.copy((&buffer, 0), (&buffer, 7), 8, &[])),
            CL_MEM_COPY_OVERLAP,
        ),
        (
            code(queue.copy((&low, 128), (&high, 0), 1, &[])),
            CL_MEM_COPY_OVERLAP,
        ),
        (
            code(queue.fill(&buffer, 0, 6, &[0u8; 3], &[])),
            CL_INVALID_VALUE,
        ),
        (
            code(queue.fill(&buffer, 2, 4, &[0u32], &[])),
            CL_INVALID_VALUE,
        ),
        (
            code(queue.map(&buffer, CL_MAP_READ, 0, 0, &[])),
            CL_INVALID_VALUE,
        ),
        (
            code(queue.map(&buffer, invalidating_read, 0, 4, &[])),
            CL_INVALID_VALUE,
        ),
        (code(queue.map(&sealed, 0, 0, 4, &[])), CL_INVALID_OPERATION),
        (code(queue.migrate(&buffer, 1 << 9, &[])), CL_INVALID_VALUE),
    ];
    for (row, (found, expected)) in outcomes.into_iter().enumerate() {
        assert_eq!(found, expected, "row {row}");
    }
    let unmapped = HostMemory::zeroed(4).pointer();
    let unmap = status!(clEnqueueUnmapMemObject(
        queue.raw(),
        buffer.raw(),
        unmapped,
        0,
        null(),
        null_mut()
    ));
    assert_eq!(unmap, CL_INVALID_VALUE);
    assert_eq!(setup.read::<u8>(&buffer)?, [7; 512]);
    Ok(())
}

fn arguments_and_ranges() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void k(global int *out, int value, local int *scratch) { *out = value; }";
    let program = setup.context.build(source, "")?;
    let out = setup.buffer(&[0])?;
    assert_eq!(code(program.kernel("absent", &[])), CL_INVALID_KERNEL_NAME);
    let kernel = program.kernel("k", &[&out, &5])?;
    assert_eq!(code(setup.queue.task(&kernel, &[])), CL_INVALID_KERNEL_ARGS);
    kernel.set(2, &Local(4))?;

    assert_eq!(code(kernel.set(3, &0)), CL_INVALID_ARG_INDEX);
    assert_eq!(code(kernel.set(0, &0u32)), CL_INVALID_ARG_SIZE);
    assert_eq!(
        code(kernel.set(0, &(setup.queue.raw() as u64))),
        CL_INVALID_MEM_OBJECT
    );
    assert_eq!(code(kernel.set(1, &0u64)), CL_INVALID_ARG_SIZE);
    assert_eq!(code(kernel.set(1, &Local(4))), CL_INVALID_ARG_VALUE);
    assert_eq!(code(kernel.set(2, &0)), CL_INVALID_ARG_VALUE);
    assert_eq!(code(kernel.set(2, &Local(0))), CL_INVALID_ARG_SIZE);
    for (range, expected) in [
        (Range::new(&[]), CL_INVALID_WORK_DIMENSION),
        (
            Range::new(&[2048]).in_groups(&[2048]),
            CL_INVALID_WORK_GROUP_SIZE,
        ),
        (Range::new(&[8]).in_groups(&[0]), CL_INVALID_WORK_GROUP_SIZE),
        (
            Range::new(&[1, 1, 128]).in_groups(&[1, 1, 128]),
            CL_INVALID_WORK_ITEM_SIZE,
        ),
        (
            Range::new(&[2]).starting_at(&[usize::MAX]),
            CL_INVALID_GLOBAL_OFFSET,
        ),
        (Range::new(&[1 << 40, 1 << 40]), CL_INVALID_GLOBAL_WORK_SIZE),
        (Range::new(&[4, 0]), CL_SUCCESS),
    ] {
        assert_eq!(
            code(setup.queue.launch(&kernel, range, &[])),
            expected,
            "{range:?}"
        );
    }
    assert_eq!(setup.read::<i32>(&out)?, [0]);
    setup.queue.task(&kernel, &[])?;
    assert_eq!(setup.read::<i32>(&out)?, [5]);
    Ok(())
}

fn absent_features() -> Outcome {
    let setup = Setup::new()?;
    let (context, device, queue) = (setup.context.raw(), setup.device.raw(), setup.queue.raw());
    assert_eq!(
        refusal!(clCreatePipe(context, 0, 4, 4, null())),
        CL_INVALID_OPERATION
    );
    assert_eq!(
        status!(clSetDefaultDeviceCommandQueue(context, device, queue)),
        CL_INVALID_OPERATION
    );
    let halves = [CL_DEVICE_PARTITION_EQUALLY as isize, 2, 0];
    let mut count = 0;
    assert_eq!(
        status!(clCreateSubDevices(
            device,
            halves.as_ptr(),
            0,
            null_mut(),
            &mut count
        )),
        CL_INVALID_VALUE
    );
    Ok(())
}
