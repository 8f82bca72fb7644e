//! The start and the end that most clients share.

use std::env;
use std::fmt::Debug;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use opencl_client::process::KATYDID;
use opencl_client::{Buffer, Context, Device, Platform, Queue};

use crate::ladder::{PLATFORM_VARIABLE, skip};

/// The first `count` devices of the platform under test. Having none fails the case, and having
/// too few skips it.
pub fn devices(count: usize) -> Result<Vec<Device>> {
    let name = env::var(PLATFORM_VARIABLE).unwrap_or_else(|_| KATYDID.into());
    let mut devices = Platform::named(&name)?.devices()?;
    ensure!(
        !devices.is_empty(),
        "{name} offers no device; `katydid doctor` says why"
    );
    if devices.len() < count {
        skip(&format!("needs {count} devices"));
    }
    devices.truncate(count);
    Ok(devices)
}

/// One device, with a context and an in-order queue.
pub struct Setup {
    pub device: Device,
    pub context: Context,
    pub queue: Queue,
}

impl Setup {
    pub fn new() -> Result<Self> {
        let device = devices(1)?[0];
        let context = Context::new(&[device])?;
        let queue = context.queue(device, 0)?;
        Ok(Self {
            device,
            context,
            queue,
        })
    }

    pub fn buffer<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        Ok(self.context.buffer_copying(0, values)?)
    }

    pub fn read<T: Pod>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        Ok(self.queue.read_all(buffer, &[])?)
    }
}

/// Like `assert_eq!`, but names only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}: the length");
    if found != expected {
        let index = (0..found.len())
            .find(|&i| found[i] != expected[i])
            .expect("a difference");
        panic!(
            "{what}: element {index} is {:?}, not {:?}",
            found[index], expected[index]
        );
    }
}

/// Values of random bits, the same for the same seed.
pub fn noise<T: Pod>(seed: u64, count: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); count];
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut values));
    values
}
