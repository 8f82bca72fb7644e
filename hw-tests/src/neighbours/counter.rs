//! Work whose result shows whether anything else has touched it.

use anyhow::Result;
use opencl_client::{Buffer, Context, Device, Event, Kernel, Queue};

use crate::clients::{assert_same, noise};
use crate::ladder::Outcome;

const COUNT: usize = 1024;
const SOURCE: &str = "kernel void advance(global uint *x) {
    size_t i = get_global_id(0);
    x[i] = x[i] * 5 + (uint)i;
}";

pub struct Counter {
    context: Context,
    queue: Queue,
    kernel: Kernel,
    buffer: Buffer,
    expected: Vec<u32>,
}

impl Counter {
    pub fn new(device: Device, seed: u64) -> Result<Self> {
        let context = Context::new(&[device])?;
        let expected = noise(seed, COUNT);
        let buffer = context.buffer_copying(0, &expected)?;
        Ok(Self {
            queue: context.queue(device, 0)?,
            kernel: context.build(SOURCE, "")?.kernel("advance", &[&buffer])?,
            context,
            buffer,
            expected,
        })
    }

    /// Enqueues a step behind the user event that it returns.
    pub fn hold_step(&mut self) -> Result<Event> {
        let gate = self.context.user_event()?;
        self.step(&[&gate])?;
        Ok(gate)
    }

    pub fn step(&mut self, waits: &[&Event]) -> Outcome {
        for (value, index) in self.expected.iter_mut().zip(0..) {
            *value = value.wrapping_mul(5).wrapping_add(index);
        }
        self.queue.launch(&self.kernel, COUNT, waits)?;
        Ok(self.queue.flush()?)
    }

    pub fn check(&self, whose: &str) -> Outcome {
        let found = self.queue.read_all::<u32>(&self.buffer, &[])?;
        assert_same(&found, &self.expected, whose);
        Ok(())
    }
}
