//! Whether the cost of a command depends on how many there are, or have been.

use anyhow::Result;
use opencl_client::process::{open_files, resident_bytes};
use opencl_client::sys::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
use opencl_client::{Event, Queue, Range};

use super::{RowPlan, sample, time};
use crate::gpu::{Counters, Gpu};
use crate::measurement::{Size, publish};

pub const FLATNESS_ROWS: [RowPlan; 6] = [
    ("scale/time_per_held_launch_of_10k", "us", None),
    ("scale/time_per_held_launch_of_100k", "us", None),
    ("scale/time_per_held_launch_of_1m", "us", None),
    ("scale/memory_per_held_launch_of_10k", "B", None),
    ("scale/memory_per_held_launch_of_100k", "B", None),
    ("scale/memory_per_held_launch_of_1m", "B", None),
];

pub const ENDURANCE_ROWS: [RowPlan; 2] = [
    ("endurance/memory_growth_from_100k_to_10m", "KiB", None),
    ("endurance/file_growth_from_100k_to_10m", "files", None),
];

/// Launches in one out-of-order queue, each with its own counter and behind its own user event.
struct Held<'a> {
    gpu: &'a Gpu,
    queue: Queue,
    counters: Counters<'a>,
    /// The order in which the user events are set.
    scattered: Vec<usize>,
}

impl<'a> Held<'a> {
    fn new(gpu: &'a Gpu, count: usize) -> Result<Self> {
        let queue = gpu
            .context
            .queue(gpu.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
        let mut scattered: Vec<usize> = (0..count).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut scattered);
        Ok(Self {
            gpu,
            queue,
            counters: gpu.counters(count)?,
            scattered,
        })
    }

    fn enqueue(&self) -> Result<Vec<Event>> {
        let hold = |index| {
            let gate = self.gpu.context.user_event()?;
            self.queue.launch_unseen(
                &self.counters.kernel,
                Range::from(1).starting_at(&[index]),
                &[&gate],
            )?;
            Ok(gate)
        };
        (0..self.scattered.len()).map(hold).collect()
    }

    fn release(&self, gates: &[Event]) -> Result<()> {
        self.queue.flush()?;
        self.scattered
            .iter()
            .try_for_each(|&index| gates[index].complete())?;
        Ok(self.queue.finish()?)
    }

    /// Microseconds per launch, from the first enqueue to the end of the last launch.
    fn run(&self) -> Result<f64> {
        Ok(time(|| self.release(&self.enqueue()?))? / self.scattered.len() as f64)
    }
}

pub fn held_launches(size: Size) -> Result<Vec<f64>> {
    let gpu = Gpu::warm(size)?;
    let held = Held::new(&gpu, size.pick(100, 1000))?;
    let times = sample(3, || held.run())?;
    held.counters.check(times.len() + 1)?;
    Ok(times)
}

pub fn flatness(size: Size) -> Result<()> {
    let gpu = Gpu::warm(size)?;
    Held::new(&gpu, size.pick(10, 1000))?.run()?;
    let sizes = [10_000, 100_000, 1_000_000].map(|count| count / size.pick(100, 1));
    let batches = sizes
        .into_iter()
        .map(|count| Held::new(&gpu, count))
        .collect::<Result<Vec<_>>>()?;
    // The smaller batches' memory is used again, so growth counts from before the first.
    let before = resident_bytes()?;
    for (index, held) in batches.iter().enumerate() {
        let (mut gates, count) = (Vec::new(), sizes[index] as f64);
        let enqueueing = time(|| held.enqueue().map(|made| gates = made))?;
        let grown = resident_bytes()?.saturating_sub(before);
        let releasing = time(|| held.release(&gates))?;
        held.counters.check(1)?;
        publish(
            FLATNESS_ROWS[index].0,
            Ok(vec![(enqueueing + releasing) / count]),
        );
        publish(
            FLATNESS_ROWS[index + sizes.len()].0,
            Ok(vec![grown as f64 / count]),
        );
    }
    Ok(())
}

pub fn endurance(size: Size) -> Result<()> {
    /// A launch with a callback, a fill, a barrier and a marker.
    const COMMANDS_A_TURN: usize = 4;
    let gpu = Gpu::warm(size)?;
    let queue = gpu
        .context
        .queue(gpu.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
    let (counters, turns_a_batch) = (gpu.counters(1)?, 25);
    let run = |commands: usize| -> Result<(u64, usize)> {
        for _ in 0..commands / (turns_a_batch * COMMANDS_A_TURN) {
            let (gate, scratch) = (gpu.context.user_event()?, gpu.context.buffer(0, 4)?);
            for _ in 0..turns_a_batch {
                let launch = queue.launch(&counters.kernel, 1, &[&gate])?;
                launch.on_end(|_| {})?;
                queue.fill(&scratch, 0, 4, &[1u32], &[])?;
                queue.barrier(&[])?;
                gpu.queue.marker(&[&launch])?;
            }
            gate.complete()?;
            queue.finish()?;
        }
        gpu.queue.finish()?;
        Ok((resident_bytes()?, open_files()?))
    };
    let (first, all) = size.pick((1000, 5000), (100_000, 10_000_000));
    let (early, late) = (run(first)?, run(all - first)?);
    counters.check(all / COMMANDS_A_TURN)?;
    publish(
        ENDURANCE_ROWS[0].0,
        Ok(vec![(late.0 as f64 - early.0 as f64) / 1024.0]),
    );
    publish(
        ENDURANCE_ROWS[1].0,
        Ok(vec![late.1 as f64 - early.1 as f64]),
    );
    Ok(())
}
