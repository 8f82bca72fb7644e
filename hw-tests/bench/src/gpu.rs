//! The device of a measuring process.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use opencl_client::sys::CL_QUEUE_PROFILING_ENABLE;
use opencl_client::{Buffer, Context, Device, Event, Kernel, Platform, Program, Queue};

use crate::measurement::Size;

/// An idle GPU runs at a sixth of its clock, and needs several hundred milliseconds of load to reach
/// all of it. NVIDIA's driver starts at full clock; Katydid leaves the clock alone.
const WARM_UP: Duration = Duration::from_secs(1);
const SHORTEST_WARM_UP: Duration = Duration::from_millis(20);
const FULL_SPEED_MARGIN: f64 = 1.02;

pub struct Gpu {
    pub size: Size,
    pub device: Device,
    pub context: Context,
    /// In order, without profiling.
    pub queue: Queue,
    /// The kernels of `gpu.cl`.
    pub program: Program,
    fastest_spin: Cell<Duration>,
}

/// Insisting on one platform keeps a loader that ignores our choice from going unnoticed.
pub fn only_device() -> Result<(Platform, Device)> {
    let platform = match Platform::all()?[..] {
        [platform] => platform,
        [] => bail!("the loader found no such driver"),
        _ => bail!("the loader offers several platforms; put ocl-icd's first on LD_LIBRARY_PATH"),
    };
    Ok((
        platform,
        *platform
            .devices()?
            .first()
            .context("the driver offers no device")?,
    ))
}

pub fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

pub fn device_time(command: &Event) -> Result<Duration> {
    command.wait()?;
    let times = command.times()?;
    Ok(Duration::from_nanos(times.end - times.start))
}

impl Gpu {
    pub fn open(size: Size) -> Result<Self> {
        let (_, device) = only_device()?;
        let context = Context::new(&[device])?;
        let (queue, program) = (
            context.queue(device, 0)?,
            context.build(include_str!("gpu.cl"), "")?,
        );
        Ok(Self {
            size,
            device,
            context,
            queue,
            program,
            fastest_spin: Cell::new(WARM_UP),
        })
    }

    pub fn warm(size: Size) -> Result<Self> {
        let gpu = Self::open(size)?;
        gpu.spin_until(|elapsed, _| elapsed >= WARM_UP)?;
        Ok(gpu)
    }

    /// The clock falls again while the host prepares a measurement. This keeps the GPU busy until
    /// it is as fast as it has ever been.
    pub fn regain_speed(&self) -> Result<()> {
        self.spin_until(|elapsed, launch| {
            let is_at_speed = launch <= self.fastest_spin.get().mul_f64(FULL_SPEED_MARGIN);
            (is_at_speed && elapsed >= SHORTEST_WARM_UP) || elapsed >= WARM_UP
        })
    }

    /// `is_done` is given the time so far, and that of the last launch.
    pub fn spin_until(&self, is_done: impl Fn(Duration, Duration) -> bool) -> Result<()> {
        let (items, rounds, is_real) = self.size.pick((32, 10u32, false), (1 << 20, 5000, true));
        let words = self.context.buffer(0, 4 * items)?;
        let kernel = self.program.kernel("spin", &[&words, &rounds])?;
        let start = Instant::now();
        loop {
            let before = Instant::now();
            self.queue.launch(&kernel, items, &[])?.wait()?;
            let launch = before.elapsed();
            self.fastest_spin.set(self.fastest_spin.get().min(launch));
            if !is_real || is_done(start.elapsed(), launch) {
                return Ok(());
            }
        }
    }

    pub fn profiling_queue(&self) -> Result<Queue> {
        Ok(self.context.queue(self.device, CL_QUEUE_PROFILING_ENABLE)?)
    }

    pub fn counters(&self, count: usize) -> Result<Counters<'_>> {
        let buffer = self.context.buffer_copying(0, &vec![0u32; count])?;
        Ok(Counters {
            kernel: self.program.kernel("count", &[&buffer])?,
            buffer,
            queue: &self.queue,
        })
    }

    /// A kernel of one work-item that runs for about `length`.
    pub fn long_kernel(&self, length: Duration) -> Result<LongKernel> {
        let (word, queue, trial) = (
            self.context.buffer(0, 4)?,
            self.profiling_queue()?,
            self.size.pick(2000, 200_000u32),
        );
        let kernel = self.program.kernel("spin", &[&word, &trial])?;
        queue.task(&kernel, &[])?;
        let rounds = (f64::from(trial)
            * length.div_duration_f64(device_time(&queue.task(&kernel, &[])?)?))
            as u32;
        kernel.set(1, &rounds)?;
        Ok(LongKernel {
            kernel,
            word,
            rounds,
        })
    }
}

/// A kernel that counts its launches, at each work-item's index.
pub struct Counters<'a> {
    pub kernel: Kernel,
    buffer: Buffer,
    queue: &'a Queue,
}

impl Counters<'_> {
    pub fn check(&self, launches: usize) -> Result<()> {
        for counted in self.queue.read_all::<u32>(&self.buffer, &[])? {
            ensure!(
                counted as usize == launches,
                "counted {counted} launches of {launches}"
            );
        }
        Ok(())
    }
}

pub struct LongKernel {
    pub kernel: Kernel,
    word: Buffer,
    rounds: u32,
}

impl LongKernel {
    pub fn check(&self, queue: &Queue) -> Result<()> {
        let expected = (0..self.rounds).fold(0u32, |x, _| {
            (x ^ x >> 7).wrapping_mul(1664525).wrapping_add(1)
        });
        ensure!(
            queue.read_all::<u32>(&self.word, &[])? == [expected],
            "the long kernel's result is wrong"
        );
        Ok(())
    }
}
