//! Video memory: all of it can be used, and none of it shows what others left there.

use anyhow::Result;
use opencl_client::sys::*;
use opencl_client::{Buffer, code};

use super::status;
use crate::cases;
use crate::clients::{Setup, assert_same};
use crate::ladder::{Outcome, Rung, simulated, skip};

/// Blocks of a shared page, pages of their own, and a last page that is partly used.
const SIZES: [usize; 5] = [4, 1000, 1 << 20, 2 << 20, (4 << 20) + 4];

pub fn rung() -> Rung {
    let cases = cases![
        new_buffers_show_nothing_of_another_process,
        new_shared_memory_shows_nothing_of_another_process,
        one_buffer_may_take_nearly_all,
        exhausted_video_memory,
    ];
    Rung::new(
        "video-memory",
        "memory comes clean, and running out of it is an error",
        cases,
    )
}

/// The simulator hands out garbage, as nouveau does. Nothing is freed here, since a process may
/// get its own bytes back.
fn new_buffers_show_nothing_of_another_process() -> Outcome {
    let setup = Setup::new()?;
    let mut kept = Vec::new();
    for (size, flags) in SIZES
        .into_iter()
        .flat_map(|size| [(size, 0), (size, CL_MEM_ALLOC_HOST_PTR)])
    {
        let [untouched, written] = [(); 2].map(|()| setup.context.buffer(flags, size));
        let (untouched, written, mut expected) = (untouched?, written?, vec![0u8; size]);
        assert_same(&setup.read(&untouched)?, &expected, "a new buffer");
        setup.queue.write(&written, 1, &[7u8], &[])?;
        expected[1] = 7;
        assert_same(
            &setup.read(&written)?,
            &expected,
            "a buffer with one byte written",
        );
        kept.push([untouched, written]);
    }
    Ok(())
}

/// A kernel looks, since the host has a copy of its own.
fn new_shared_memory_shows_nothing_of_another_process() -> Outcome {
    const SAMPLES: usize = 256;
    let source = "kernel void sample(global uchar *to, ulong bytes, global const uchar *from) {
                      to[get_global_id(0)] = from[(bytes - 1) * get_global_id(0) / (get_global_size(0) - 1)];
                  }";
    let setup = Setup::new()?;
    let program = setup.context.build(source, "")?;
    for size in SIZES {
        let samples = setup.buffer(&[1u8; SAMPLES])?;
        let kernel = program.kernel("sample", &[&samples, &(size as u64)])?;
        let shared = status!(clSVMAlloc(setup.context.raw(), CL_MEM_READ_WRITE, size, 0));
        assert!(!shared.is_null());
        assert_eq!(
            status!(clSetKernelArgSVMPointer(kernel.raw(), 2, shared)),
            CL_SUCCESS
        );
        setup.queue.launch(&kernel, SAMPLES, &[])?;
        assert_same(&setup.read(&samples)?, &[0u8; SAMPLES], "new shared memory");
    }
    Ok(())
}

fn whole_gpu() -> Result<Setup> {
    if !simulated() && std::env::var_os("KATYDID_TEST_WHOLE_GPU").is_none() {
        skip("takes all video memory; set KATYDID_TEST_WHOLE_GPU=1 on a GPU that nobody else uses");
    }
    Setup::new()
}

/// With its last word written, which makes the driver allocate it.
fn largest_buffer(setup: &Setup) -> opencl_client::Result<Buffer> {
    let most = setup.device.info::<u64>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)? as usize;
    let buffer = setup.context.buffer(0, most)?;
    setup.queue.write(&buffer, most - 4, &[42], &[])?;
    Ok(buffer)
}

fn one_buffer_may_take_nearly_all() -> Outcome {
    let source = "kernel void carry(global int *words, ulong last) { words[last / 2] = words[last] + words[0] + 1; }";
    let setup = whole_gpu()?;
    let (buffer, all) = (
        largest_buffer(&setup)?,
        setup.device.info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE)?,
    );
    let last = buffer.size()? / 4 - 1;
    assert!(
        last as u64 * 4 > all / 100 * 95,
        "{last} words of {all} bytes"
    );
    let kernel = (setup.context.build(source, "")?).kernel("carry", &[&buffer, &(last as u64)])?;
    setup.queue.task(&kernel, &[])?;
    let mut middle = [-1; 3];
    setup
        .queue
        .read(&buffer, (last / 2 - 1) * 4, &mut middle, &[])?;
    assert_eq!(middle, [0, 43, 0]);
    Ok(())
}

fn exhausted_video_memory() -> Outcome {
    let setup = whole_gpu()?;
    let first = largest_buffer(&setup)?;
    assert_eq!(
        code(largest_buffer(&setup)),
        CL_MEM_OBJECT_ALLOCATION_FAILURE
    );
    let shared = status!(clSVMAlloc(
        setup.context.raw(),
        CL_MEM_READ_WRITE,
        first.size()?,
        0
    ));
    assert!(shared.is_null());

    assert_eq!(setup.read::<i32>(&setup.buffer(&[7])?)?, [7]);
    let mut last = [0];
    setup
        .queue
        .read(&first, first.size()? - 4, &mut last, &[])?;
    assert_eq!(last, [42]);
    drop(first);
    setup.queue.finish()?;
    largest_buffer(&setup)?;
    Ok(())
}
