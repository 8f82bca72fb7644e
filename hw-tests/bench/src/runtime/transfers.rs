//! Moving bytes between ordinary host memory and the device.

use std::time::Duration;

use anyhow::{Result, ensure};
use opencl_client::{Buffer, HostMemory};

use super::{sample, time};
use crate::gpu::Gpu;

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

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

/// Random bytes, a buffer for them, and room to read them back into.
fn large(gpu: &Gpu) -> Result<(Vec<u8>, Buffer, Vec<u8>)> {
    let size = gpu.size.pick(1 << 20, 256 << 20);
    Ok((
        random_bytes(size),
        gpu.context.buffer(0, size)?,
        vec![0; size],
    ))
}

pub fn transfer_in(gpu: &Gpu) -> Result<Vec<f64>> {
    let (sent, buffer, mut received) = large(gpu)?;
    let write = || {
        gpu.queue.write(&buffer, 0, &sent, &[])?;
        Ok(gpu.queue.finish()?)
    };
    let times = sample(3, || Ok(time(write)? / 1e3))?;
    gpu.queue.read(&buffer, 0, &mut received, &[])?;
    ensure!(received == sent, "the bytes came back changed");
    Ok(times)
}

pub fn transfer_out(gpu: &Gpu) -> Result<Vec<f64>> {
    let (sent, buffer, mut received) = large(gpu)?;
    gpu.queue.write(&buffer, 0, &sent, &[])?;
    let times = sample(3, || {
        Ok(time(|| Ok(gpu.queue.read(&buffer, 0, &mut received, &[])?))? / 1e3)
    })?;
    ensure!(received == sent, "the bytes came back changed");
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
    ensure!(
        other.read_all::<u8>(&buffer, &[])? == bytes,
        "the bytes came back changed"
    );
    Ok(shares)
}
