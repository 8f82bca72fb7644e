//! What a program sees when the kernel or the GPU fails under it. Faults are provoked on the
//! simulator only.

mod hidden;
mod rehearsal;
mod sweep;
mod timeouts;
mod victim;
mod workload;

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opencl_client::{Context, Device};

use crate::ladder::{Outcome, Rung};
use crate::rig::PATIENCE;
pub(crate) use victim::census;

const SIMULATOR_ONLY: &str = "it provokes faults";

pub fn rungs() -> Vec<Rung> {
    vec![
        rehearsal::rung(),
        timeouts::rung(),
        hidden::rung(),
        sweep::rung(),
    ]
}

/// What a context's callback has been told.
#[derive(Clone, Default)]
struct Reports(Arc<Mutex<Vec<String>>>);

impl Reports {
    fn context(&self, device: Device) -> Result<Context> {
        let reports = self.0.clone();
        Ok(Context::reporting(&[device], move |text| {
            reports.lock().unwrap().push(text.into())
        })?)
    }

    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn expect_one(&self) -> Outcome {
        eventually(|| {
            ensure!(
                !self.all().is_empty(),
                "the context's callback was not told"
            );
            Ok(())
        })
    }
}

/// For what the driver promises to do soon, with no further call.
fn eventually(mut check: impl FnMut() -> Outcome) -> Outcome {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match check() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(50)),
            outcome => return outcome,
        }
    }
}
