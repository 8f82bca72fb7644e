//! Small launches, and the ways of waiting for them.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opencl_client::process::processor_time;
use opencl_client::sys::{CL_COMPLETE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};

use super::{sample, time};
use crate::gpu::{Counters, Gpu, microseconds};

/// Samples `step`, which must launch the counting kernel `launches` times.
fn counted(
    gpu: &Gpu,
    samples: usize,
    launches: usize,
    mut step: impl FnMut(&Counters) -> Result<f64>,
) -> Result<Vec<f64>> {
    let counters = gpu.counters(1)?;
    let times = sample(samples, || Ok(step(&counters)? / launches as f64))?;
    counters.check((samples + 1) * launches)?;
    Ok(times)
}

pub fn launch_and_wait(gpu: &Gpu) -> Result<Vec<f64>> {
    counted(gpu, gpu.size.pick(20, 1000), 1, |counters| {
        time(|| {
            gpu.queue.launch_unseen(&counters.kernel, 1, &[])?;
            Ok(gpu.queue.finish()?)
        })
    })
}

pub fn in_order_chain(gpu: &Gpu) -> Result<Vec<f64>> {
    let launches = gpu.size.pick(100, 10_000);
    counted(gpu, 3, launches, |counters| {
        time(|| {
            (0..launches).try_for_each(|_| gpu.queue.launch_unseen(&counters.kernel, 1, &[]))?;
            Ok(gpu.queue.finish()?)
        })
    })
}

pub fn chain_over_two_queues(gpu: &Gpu) -> Result<Vec<f64>> {
    let launches = gpu.size.pick(100, 10_000);
    let queue = || {
        gpu.context
            .queue(gpu.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    };
    let queues = [queue()?, queue()?];
    counted(gpu, 3, launches, |counters| {
        time(|| {
            let mut last = queues[0].launch(&counters.kernel, 1, &[])?;
            for turn in 1..launches {
                last = queues[turn % 2].launch(&counters.kernel, 1, &[&last])?;
            }
            queues.iter().try_for_each(|queue| queue.flush())?;
            Ok(last.wait()?)
        })
    })
}

pub fn user_event_release(gpu: &Gpu) -> Result<Vec<f64>> {
    counted(gpu, gpu.size.pick(20, 500), 1, |counters| {
        let gate = gpu.context.user_event()?;
        let held = gpu.queue.launch(&counters.kernel, 1, &[&gate])?;
        gpu.queue.flush()?;
        time(|| {
            gate.complete()?;
            Ok(held.wait()?)
        })
    })
}

/// From the enqueue to the start of the completion callback.
pub fn callback(gpu: &Gpu) -> Result<Vec<f64>> {
    counted(gpu, gpu.size.pick(20, 500), 1, |counters| {
        let (sender, called) = mpsc::channel();
        let start = Instant::now();
        let launch = gpu.queue.launch(&counters.kernel, 1, &[])?;
        launch.on_end(move |status| {
            sender
                .send((status, start.elapsed()))
                .expect("the caller waits")
        })?;
        gpu.queue.flush()?;
        let (status, elapsed) = called.recv()?;
        ensure!(status == CL_COMPLETE, "the callback was given {status}");
        Ok(microseconds(elapsed))
    })
}

/// The share of a core that the whole process uses in `clFinish`.
pub fn cpu_while_waiting(gpu: &Gpu) -> Result<Vec<f64>> {
    let long = gpu.long_kernel(Duration::from_millis(200))?;
    gpu.queue.task(&long.kernel, &[])?;
    let (start, before) = (Instant::now(), processor_time());
    gpu.queue.finish()?;
    let share = (processor_time() - before).div_duration_f64(start.elapsed());
    long.check(&gpu.queue)?;
    Ok(vec![100.0 * share])
}
