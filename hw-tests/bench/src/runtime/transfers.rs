//! Moving bytes between ordinary host memory and the device.

use std::time::Duration;

use anyhow::{Result, ensure};
use opencl_client::HostMemory;
use opencl_client::sys::{CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};

use super::{random_bytes, sample, time};
use crate::gpu::Gpu;

pub fn small_read(gpu: &Gpu) -> Result<Vec<f64>> {
    let count = gpu.size.pick(20, 1000);
    // A kernel makes the words, so that no driver can answer from a copy on the host.
    let words = gpu.context.buffer(0, 4 * (count + 1))?;
    gpu.queue
        .launch(
            &gpu.program.kernel("spin", &[&words, &0u32])?,
            count + 1,
            &[],
        )?
        .wait()?;
    let mut index = 0;
    sample(count, || {
        let mut word = [u32::MAX];
        let elapsed = time(|| Ok(gpu.queue.read(&words, 4 * index, &mut word, &[])?))?;
        ensure!(word == [index as u32], "word {index} was read as {word:?}");
        index += 1;
        Ok(elapsed)
    })
}

/// Blocking writes of `size` bytes, each with its wait for the queue, in microseconds.
fn writes(gpu: &Gpu, samples: usize, size: usize) -> Result<Vec<f64>> {
    let (sent, buffer) = (random_bytes(size), gpu.context.buffer(0, size)?);
    let times = sample(samples, || {
        time(|| {
            gpu.queue.write(&buffer, 0, &sent, &[])?;
            Ok(gpu.queue.finish()?)
        })
    })?;
    check(&gpu.queue.read_all(&buffer, &[])?, &sent).map(|()| times)
}

fn reads(gpu: &Gpu, samples: usize, size: usize) -> Result<Vec<f64>> {
    let (sent, mut received) = (random_bytes(size), vec![0; size]);
    let buffer = gpu.context.buffer(0, size)?;
    gpu.queue.write(&buffer, 0, &sent, &[])?;
    let times = sample(samples, || {
        time(|| Ok(gpu.queue.read(&buffer, 0, &mut received, &[])?))
    })?;
    check(&received, &sent).map(|()| times)
}

fn check(received: &[u8], sent: &[u8]) -> Result<()> {
    ensure!(received == sent, "the bytes came back changed");
    Ok(())
}

fn in_milliseconds(times: Vec<f64>) -> Vec<f64> {
    times.into_iter().map(|time| time / 1e3).collect()
}

pub fn small_write(gpu: &Gpu) -> Result<Vec<f64>> {
    writes(gpu, gpu.size.pick(20, 500), 4)
}

pub fn megabyte_in(gpu: &Gpu) -> Result<Vec<f64>> {
    writes(gpu, gpu.size.pick(2, 50), 1 << 20)
}

pub fn megabyte_out(gpu: &Gpu) -> Result<Vec<f64>> {
    reads(gpu, gpu.size.pick(2, 50), 1 << 20)
}

pub fn transfer_in(gpu: &Gpu) -> Result<Vec<f64>> {
    writes(gpu, 3, gpu.size.pick(1 << 20, 256 << 20)).map(in_milliseconds)
}

pub fn transfer_out(gpu: &Gpu) -> Result<Vec<f64>> {
    reads(gpu, 3, gpu.size.pick(1 << 20, 256 << 20)).map(in_milliseconds)
}

/// A write on one queue, and a read on another.
pub fn both_directions(gpu: &Gpu) -> Result<Vec<f64>> {
    let bytes = random_bytes(gpu.size.pick(1 << 20, 64 << 20));
    let (sent, received) = (HostMemory::holding(&bytes), HostMemory::zeroed(bytes.len()));
    let (to, from) = (
        gpu.context.buffer(0, bytes.len())?,
        gpu.context.buffer_copying(0, &bytes)?,
    );
    let other = gpu.context.queue(gpu.device, 0)?;
    let times = sample(gpu.size.pick(1, 7), || {
        time(|| {
            gpu.queue.start_write(&to, 0, sent, &[])?;
            gpu.queue.flush()?;
            other.start_read(&from, 0, received, &[])?;
            Ok(other.finish().and(gpu.queue.finish())?)
        })
    })?;
    check(&received.load(), &bytes)?;
    check(&gpu.queue.read_all(&to, &[])?, &bytes).map(|()| in_milliseconds(times))
}

/// A write from a mapped `CL_MEM_ALLOC_HOST_PTR` buffer, which is how programs ask for pinned memory.
pub fn pinned_in(gpu: &Gpu) -> Result<Vec<f64>> {
    let bytes = random_bytes(gpu.size.pick(1 << 20, 64 << 20));
    let pinned = gpu.context.buffer(CL_MEM_ALLOC_HOST_PTR, bytes.len())?;
    let (mapping, _) = gpu.queue.map(&pinned, CL_MAP_WRITE, 0, bytes.len(), &[])?;
    // SAFETY: the map blocked, and the slice is not used after the unmap.
    let sent = unsafe { std::slice::from_raw_parts_mut(mapping.pointer().cast(), bytes.len()) };
    sent.copy_from_slice(&bytes);
    let buffer = gpu.context.buffer(0, bytes.len())?;
    let times = sample(gpu.size.pick(1, 7), || {
        time(|| {
            gpu.queue.write(&buffer, 0, sent, &[])?;
            Ok(gpu.queue.finish()?)
        })
    })?;
    gpu.queue.unmap(mapping, &[])?;
    check(&gpu.queue.read_all(&buffer, &[])?, &bytes).map(|()| in_milliseconds(times))
}

/// The usual step of a small program: a write that does not block, a launch, and a read that does.
pub fn write_launch_read(gpu: &Gpu) -> Result<Vec<f64>> {
    let words = Vec::from_iter(0..gpu.size.pick(10 << 10, 64u32 << 10));
    let (sent, mut received) = (HostMemory::holding(&words), vec![0u32; words.len()]);
    let buffer = gpu.context.buffer(0, sent.size())?;
    let kernel = gpu.program.kernel("count", &[&buffer])?;
    let times = sample(gpu.size.pick(2, 100), || {
        time(|| {
            gpu.queue.start_write(&buffer, 0, sent, &[])?;
            gpu.queue.launch_unseen(&kernel, words.len(), &[])?;
            Ok(gpu.queue.read(&buffer, 0, &mut received, &[])?)
        })
    })?;
    ensure!(
        received.into_iter().eq(1..=words.len() as u32),
        "the counts are wrong"
    );
    Ok(times)
}

/// A write and an independent kernel of the same length: their time together over their sum.
pub fn copy_beside_kernel(gpu: &Gpu) -> Result<Vec<f64>> {
    let bytes = random_bytes(gpu.size.pick(1 << 20, 64 << 20));
    let host = HostMemory::holding(&bytes);
    let (buffer, other) = (
        gpu.context.buffer(0, bytes.len())?,
        gpu.context.queue(gpu.device, 0)?,
    );
    let write = || {
        other
            .start_write(&buffer, 0, host, &[])
            .and_then(|_| other.finish())
    };
    // The first few writes are slow, and even perfect overlap of unequal lengths scores badly.
    let count = gpu.size.pick(3, 15);
    let mut lengths = sample(count, || time(|| Ok(write()?)))?;
    lengths.sort_by(f64::total_cmp);
    let length = lengths[count / 2];
    let long = gpu.long_kernel(Duration::from_secs_f64(length / 1e6))?;
    let start_kernel = || {
        gpu.queue
            .launch_unseen(&long.kernel, 1, &[])
            .and_then(|()| gpu.queue.flush())
    };
    let shares = sample(count, || {
        let apart = time(|| Ok(write()?))?
            + time(|| Ok(start_kernel().and_then(|()| gpu.queue.finish())?))?;
        let together = time(|| {
            start_kernel()?;
            write()?;
            Ok(gpu.queue.finish()?)
        })?;
        Ok(together / apart)
    })?;
    long.check(&gpu.queue)?;
    check(&other.read_all(&buffer, &[])?, &bytes).map(|()| shares)
}
