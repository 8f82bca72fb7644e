//! Transfers to and from a mapped `CL_MEM_ALLOC_HOST_PTR` buffer, which is how programs ask for
//! pinned memory.

use std::io;

use anyhow::Result;
use fastrand::Rng;
use opencl_client::sys::{CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl_client::{Buffer, Context, HostMemory, Queue, Rectangle};

use super::{Setup, assert_same, devices, noise};
use crate::ladder::{Outcome, Rung, skip};
use crate::{case, cases};

pub fn rung() -> Rung {
    let mut cases = cases![
        transfers_of_any_size_and_kind_of_memory_keep_their_order,
        a_box_leaves_its_gaps_alone,
        a_held_write_takes_the_bytes_when_it_runs,
        the_kernel_takes_it_for_ordinary_memory,
    ];
    cases.push(case!(it_serves_a_second_device_too).with_simulated_gpus(2));
    Rung::new(
        "pinned",
        "host memory that OpenCL allocates works as any other does",
        cases,
    )
}

fn pinned(context: &Context, queue: &Queue, bytes: &[u8]) -> Result<HostMemory> {
    let buffer = context.buffer_copying(CL_MEM_ALLOC_HOST_PTR, bytes)?;
    let (mapping, _) = queue.map(&buffer, CL_MAP_WRITE, 0, bytes.len(), &[])?;
    Ok(mapping.leak())
}

/// Enqueues a chain of reads and writes with no wait between them, and plays it on copies too.
fn relay(device_count: usize) -> Outcome {
    const SIZE: usize = 1_200_003;
    let devices = devices(device_count)?;
    let context = Context::new(&devices)?;
    let queues =
        (devices.iter().map(|&device| context.queue(device, 0))).collect::<Result<Vec<_>, _>>()?;
    let [first, second, third] = [1, 2, 3].map(|seed| noise::<u8>(seed, SIZE));
    let buffer: Buffer = context.buffer_copying(0, &first)?;
    let mut on_gpu = first;
    let mut hosts = [
        (pinned(&context, &queues[0], &second)?, second),
        (HostMemory::holding(&third), third),
    ];
    let mut rng = Rng::with_seed(1);
    let mut last = queues[0].marker(&[])?;
    for _ in 0..400 {
        let size = SIZE >> rng.u32(..12);
        // Close together, so that each transfer depends on those just before it.
        let [here, there] = [(); 2].map(|()| rng.usize(..=(SIZE - size).min(999)));
        let (host, bytes) = &mut hosts[rng.usize(..2)];
        let (queue, part) = (&queues[rng.usize(..device_count)], host.part(here, size));
        let (bytes, on_gpu) = (&mut bytes[here..][..size], &mut on_gpu[there..][..size]);
        last = if rng.bool() {
            bytes.copy_from_slice(on_gpu);
            queue.start_read(&buffer, there, part, &[&last])?
        } else {
            on_gpu.copy_from_slice(bytes);
            queue.start_write(&buffer, there, part, &[&last])?
        };
    }
    last.wait()?;
    assert_same(&queues[0].read_all(&buffer, &[])?, &on_gpu, "the buffer");
    for (host, bytes) in hosts {
        assert_same(&host.load(), &bytes, "host memory");
    }
    Ok(())
}

fn transfers_of_any_size_and_kind_of_memory_keep_their_order() -> Outcome {
    relay(1)
}

fn it_serves_a_second_device_too() -> Outcome {
    relay(2)
}

fn a_box_leaves_its_gaps_alone() -> Outcome {
    const SIDE: usize = 80;
    const SIZE: usize = SIDE.pow(3);
    let setup = Setup::new()?;
    let bytes = noise::<u8>(1, SIZE);
    let (source, target) = (setup.buffer(&bytes)?, setup.buffer(&vec![2u8; SIZE])?);
    let host = pinned(&setup.context, &setup.queue, &vec![1; SIZE])?;
    let part = Rectangle {
        origin: [3; 3],
        region: [SIDE - 3; 3],
        pitches: [SIDE, SIDE * SIDE],
    };
    (setup.queue).start_read_rectangle(&source, host, part, &[])?;
    (setup.queue).start_write_rectangle(&target, host, part, &[])?;
    let is_inside = |at: usize| (0..3).all(|axis| at / SIDE.pow(axis) % SIDE >= 3);
    let within =
        |gap| Vec::from_iter((0..SIZE).map(|at| if is_inside(at) { bytes[at] } else { gap }));
    assert_same(&setup.read(&target)?, &within(2), "the buffer");
    assert_same(&host.load(), &within(1), "host memory");
    Ok(())
}

fn a_held_write_takes_the_bytes_when_it_runs() -> Outcome {
    let setup = Setup::new()?;
    for size in [4, 3 << 20] {
        let host = pinned(&setup.context, &setup.queue, &vec![0; size])?;
        let (buffer, gate) = (setup.context.buffer(0, size)?, setup.context.user_event()?);
        setup.queue.start_write(&buffer, 0, host, &[&gate])?;
        let bytes = noise::<u8>(1, size);
        host.store(&bytes);
        gate.complete()?;
        assert_same(&setup.read(&buffer)?, &bytes, "the buffer");
    }
    Ok(())
}

/// MPI libraries and direct I/O reach memory this way, which a device's mapping does not allow.
fn the_kernel_takes_it_for_ordinary_memory() -> Outcome {
    let setup = Setup::new()?;
    let bytes = noise::<u8>(1, 10_000);
    let mut found = vec![0u8; bytes.len()];
    let host = pinned(&setup.context, &setup.queue, &bytes)?;
    let [to, from] = [found.as_mut_ptr().cast(), host.pointer()].map(|iov_base| libc::iovec {
        iov_base,
        iov_len: bytes.len(),
    });
    // SAFETY: both ranges are ours and that long.
    if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } < 0 {
        let error = io::Error::last_os_error();
        if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOSYS)) {
            skip("process_vm_readv is not allowed here");
        }
        return Err(error.into());
    }
    assert_same(&found, &bytes, "what the kernel read");
    Ok(())
}
