//! The life of buffers, and what is done to them without a kernel of the program's.

use anyhow::{Result, ensure};
use opencl_client::sys::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl_client::{Buffer, Event};

use super::{random_bytes, sample, time};
use crate::gpu::Gpu;

/// Creation, a launch and release. A driver may allocate as late as the launch.
fn life(gpu: &Gpu, samples: usize, bytes: usize) -> Result<Vec<f64>> {
    let kernel = gpu.program.kernel("spin", &[])?;
    kernel.set(1, &1u32)?;
    sample(samples, || {
        let mut word = [0u32];
        let elapsed = time(|| {
            let buffer = gpu.context.buffer(0, bytes)?;
            kernel.set(0, &buffer)?;
            gpu.queue.launch_unseen(&kernel, 1, &[])?;
            gpu.queue.read(&buffer, 0, &mut word, &[])?;
            Ok(())
        })?;
        ensure!(word == [1], "the kernel's word is {word:?}");
        Ok(elapsed)
    })
}

pub fn small_buffer(gpu: &Gpu) -> Result<Vec<f64>> {
    life(gpu, gpu.size.pick(5, 200), 4 << 10)
}

pub fn large_buffer(gpu: &Gpu) -> Result<Vec<f64>> {
    life(gpu, gpu.size.pick(2, 20), gpu.size.pick(4 << 20, 64 << 20))
}

/// A launch counts in the buffer, a map shows that, and the unmap takes the host's count back.
fn mapped(gpu: &Gpu, samples: usize, flags: u64, bytes: usize) -> Result<Vec<f64>> {
    let buffer = gpu.context.buffer_copying(flags, &vec![0u8; bytes])?;
    let (kernel, mut count) = (gpu.program.kernel("count", &[&buffer])?, 0u32);
    sample(samples, || {
        count += 2;
        time(|| {
            gpu.queue.launch_unseen(&kernel, 1, &[])?;
            let access = CL_MAP_READ | CL_MAP_WRITE;
            let (mapping, _) = gpu.queue.map(&buffer, access, 0, bytes, &[])?;
            // SAFETY: the map blocked, and its first word is aligned and ours until the unmap.
            let seen = unsafe { mapping.pointer().cast::<u32>().replace(count) };
            ensure!(seen + 1 == count, "the map showed {seen}");
            Ok(gpu.queue.unmap(mapping, &[])?.wait()?)
        })
    })
}

pub fn small_map(gpu: &Gpu) -> Result<Vec<f64>> {
    mapped(gpu, gpu.size.pick(5, 200), 0, 4 << 10)
}

pub fn large_map(gpu: &Gpu) -> Result<Vec<f64>> {
    let bytes = gpu.size.pick(1 << 20, 16 << 20);
    mapped(gpu, gpu.size.pick(2, 10), CL_MEM_ALLOC_HOST_PTR, bytes)
}

/// Times `write`, which must give every part of a large buffer the bytes of `period`.
fn on_device(
    gpu: &Gpu,
    period: &[u8],
    write: impl Fn(&Buffer, usize) -> opencl_client::Result<Event>,
) -> Result<Vec<f64>> {
    let bytes = device_bytes(gpu);
    let target = gpu.context.buffer(0, bytes)?;
    let times = sample(gpu.size.pick(1, 10), || {
        time(|| Ok(write(&target, bytes)?.wait()?))
    })?;
    let (expected, mut seen) = (period.repeat(4096 / period.len()), [0u8; 4096]);
    for offset in (0..=16).map(|step| (bytes - expected.len()) / 16 * step / period.len()) {
        (gpu.queue).read(&target, offset * period.len(), &mut seen, &[])?;
        ensure!(seen[..] == expected, "the bytes are wrong at {offset}");
    }
    Ok(times)
}

fn device_bytes(gpu: &Gpu) -> usize {
    gpu.size.pick(256 << 10, 256 << 20)
}

pub fn device_copy(gpu: &Gpu) -> Result<Vec<f64>> {
    let (period, bytes) = (random_bytes(128), device_bytes(gpu));
    let source = gpu.context.buffer(0, bytes)?;
    gpu.queue.fill(&source, 0, bytes, &period, &[])?;
    on_device(gpu, &period, |target, bytes| {
        gpu.queue.copy((&source, 0), (target, 0), bytes, &[])
    })
}

pub fn device_fill(gpu: &Gpu) -> Result<Vec<f64>> {
    let period = [1, 2, 3, 4];
    on_device(gpu, &period, |target, bytes| {
        gpu.queue.fill(target, 0, bytes, &period, &[])
    })
}
