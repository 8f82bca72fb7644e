//! Starting up, and building.

use anyhow::{Result, ensure};
use opencl_client::Context;

use super::{sample, time};
use crate::gpu::{Gpu, only_device};

/// From the first API call to the result of a one-line kernel.
pub fn first_result() -> Result<Vec<f64>> {
    let elapsed = time(|| {
        let (_, device) = only_device()?;
        let context = Context::new(&[device])?;
        let (queue, word) = (
            context.queue(device, 0)?,
            context.buffer_copying(0, &[6u32])?,
        );
        let program = context.build("kernel void first(global uint *x) { *x *= 7; }", "")?;
        queue.launch_unseen(&program.kernel("first", &[&word])?, 1, &[])?;
        ensure!(
            queue.read_all::<u32>(&word, &[])? == [42],
            "the result is wrong"
        );
        Ok((context, queue, word, program))
    })?;
    Ok(vec![elapsed / 1e3])
}

/// A further context with a queue and a buffer, from its creation to its release.
pub fn new_context(gpu: &Gpu) -> Result<Vec<f64>> {
    sample(2, || {
        time(|| {
            let context = Context::new(&[gpu.device])?;
            let (queue, word) = (context.queue(gpu.device, 0)?, context.buffer(0, 4)?);
            queue.fill(&word, 0, 4, &[42u32], &[])?;
            ensure!(
                queue.read_all::<u32>(&word, &[])? == [42],
                "the fill is wrong"
            );
            Ok(())
        })
    })
}

/// A ten-line kernel that no cache has seen, up to its kernel object.
pub fn build(gpu: &Gpu) -> Result<Vec<f64>> {
    sample(gpu.size.pick(1, 4), || {
        let salt = fastrand::u32(..1 << 20);
        let source = format!(
            "kernel void smooth(global uint *out, global const uint *in, int count) {{
                 int i = get_global_id(0);
                 if (i >= count) return;
                 uint sum = {salt};
                 for (int step = -2; step <= 2; step++) {{
                     int j = clamp(i + step, 0, count - 1);
                     sum += in[j] * (3 - abs(step));
                 }}
                 out[i] = sum;
             }}"
        );
        let mut kernel = None;
        let elapsed =
            time(|| Ok(kernel.replace(gpu.context.build(&source, "")?.kernel("smooth", &[])?)))?;
        let (kernel, out) = (kernel.expect("just built"), gpu.context.buffer(0, 8)?);
        let input = gpu.context.buffer_copying(0, &[1u32, 10])?;
        kernel.set_all(&[&out, &input, &2i32])?;
        gpu.queue.launch_unseen(&kernel, 2, &[])?;
        ensure!(
            gpu.queue.read_all::<u32>(&out, &[])? == [salt + 36, salt + 63],
            "the result is wrong"
        );
        Ok(elapsed / 1e3)
    })
}
