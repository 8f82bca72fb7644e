//! Whether the cost of a command depends on how many there are, or have been.

use std::path::PathBuf;

use anyhow::{Context, Result};
use opencl_client::process::{open_files, resident_bytes};
use opencl_client::sys::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
use opencl_client::{Event, Queue, Range};

use super::{RowPlan, time};
use crate::gpu::{Counters, Gpu};
use crate::measurement::{Size, publish};

pub const TIME_ROWS: [RowPlan; 3] = [
    ("scale/time_per_held_launch_of_10k", "us", None),
    ("scale/time_per_held_launch_of_100k", "us", None),
    ("scale/time_per_held_launch_of_1m", "us", None),
];

pub const MEMORY_ROWS: [RowPlan; 4] = [
    ("scale/memory_per_user_event", "B", None),
    ("scale/memory_per_held_launch_of_10k", "B", None),
    ("scale/memory_per_held_launch_of_100k", "B", None),
    ("scale/memory_per_held_launch_of_1m", "B", None),
];

const ENDURANCE_ROWS: [RowPlan; 3] = [
    ("endurance/memory_growth_from_100k_to_10m", "KiB", None),
    ("endurance/file_growth_from_100k_to_10m", "files", None),
    (
        "endurance/syncobj_growth_from_100k_to_10m",
        "syncobjs",
        None,
    ),
];

/// The last needs the simulator's census: a client cannot count syncobjs.
pub fn endurance_rows() -> &'static [RowPlan] {
    &ENDURANCE_ROWS[..if census().is_some() { 3 } else { 2 }]
}

fn census() -> Option<PathBuf> {
    std::env::var_os("KATYDID_SIM_CENSUS").map(|folder| PathBuf::from(folder).join("gpu0"))
}

fn syncobjs() -> Result<f64> {
    let Some(path) = census() else { return Ok(0.0) };
    let text = std::fs::read_to_string(path)?;
    let count = text.lines().find_map(|line| line.strip_prefix("syncobjs"));
    Ok(count
        .context("the census has no count of syncobjs")?
        .trim()
        .parse()?)
}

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

    fn gates(&self) -> Result<Vec<Event>> {
        self.scattered
            .iter()
            .map(|_| Ok(self.gpu.context.user_event()?))
            .collect()
    }

    fn enqueue(&self, gates: &[Event], launches: std::ops::Range<usize>) -> Result<()> {
        for index in launches {
            let range = Range::from(1).starting_at(&[index]);
            self.queue
                .launch_unseen(&self.counters.kernel, range, &[&gates[index]])?;
        }
        Ok(())
    }

    fn release(&self, gates: &[Event]) -> Result<()> {
        self.queue.flush()?;
        self.scattered
            .iter()
            .try_for_each(|&index| gates[index].complete())?;
        Ok(self.queue.finish()?)
    }

    /// Microseconds per launch, from the first user event to the end of the last launch.
    fn run(&self) -> Result<f64> {
        let all = time(|| {
            let gates = self.gates()?;
            self.enqueue(&gates, 0..gates.len())?;
            self.release(&gates)
        })?;
        Ok(all / self.scattered.len() as f64)
    }
}

pub fn held_launches(gpu: &Gpu) -> Result<Vec<f64>> {
    let held = Held::new(gpu, gpu.size.pick(100, 1000))?;
    // Some drivers take seconds over this. Warming up means nothing to those, so they run it once.
    const SLOW_MICROSECONDS: f64 = 1000.0;
    let first = held.run()?;
    if first > SLOW_MICROSECONDS {
        return held.counters.check(1).map(|()| vec![first]);
    }
    let times = (0..3).map(|_| held.run()).collect::<Result<Vec<_>>>()?;
    held.counters.check(times.len() + 1)?;
    Ok(times)
}

fn counts(size: Size) -> [usize; 3] {
    [10_000, 100_000, 1_000_000].map(|count| count / size.pick(200, 1))
}

pub fn time_held(size: Size) -> Result<()> {
    let gpu = Gpu::warm(size)?;
    Held::new(&gpu, size.pick(10, 1000))?.run()?;
    for ((row, ..), count) in TIME_ROWS.into_iter().zip(counts(size)) {
        let held = Held::new(&gpu, count)?;
        let each = held.run()?;
        publish(row, held.counters.check(1).map(|()| vec![each]));
    }
    Ok(())
}

/// Nothing is freed until the end, so the process grows by just what is held.
pub fn memory_held(size: Size) -> Result<()> {
    let (gpu, counts) = (Gpu::warm(size)?, counts(size));
    let held = Held::new(&gpu, counts[2])?;
    let each = |before: u64, count: usize| {
        anyhow::Ok(resident_bytes()?.saturating_sub(before) as f64 / count as f64)
    };
    let before = resident_bytes()?;
    let gates = held.gates()?;
    let mut figures = vec![each(before, gates.len())?];
    let (before, mut enqueued) = (resident_bytes()?, 0);
    for count in counts {
        held.enqueue(&gates, enqueued..count)?;
        figures.push(each(before, count)?);
        enqueued = count;
    }
    held.release(&gates)?;
    held.counters.check(1)?;
    for ((row, ..), figure) in MEMORY_ROWS.into_iter().zip(figures) {
        publish(row, Ok(vec![figure]));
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
    let run = |commands: usize| -> Result<[f64; 3]> {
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
        Ok([
            resident_bytes()? as f64 / 1024.0,
            open_files()? as f64,
            syncobjs()?,
        ])
    };
    let (first, all) = size.pick((1000, 5000), (100_000, 10_000_000));
    let (early, late) = (run(first)?, run(all - first)?);
    counters.check(all / COMMANDS_A_TURN)?;
    for (index, (row, ..)) in endurance_rows().iter().enumerate() {
        publish(row, Ok(vec![late[index] - early[index]]));
    }
    Ok(())
}
