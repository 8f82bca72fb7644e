//! The API beyond the everyday calls: programs of every origin, untidy input, and wrong calls.

mod advertised;
mod bad_input;
mod cache;
mod features;
mod front_end;
mod images;
mod input;
mod kernels;
mod modules;
mod objects;
mod programs;
mod resident_tools;
mod svm;
mod video_memory;
mod wrong_calls;

use anyhow::{Context, Result};
use opencl_client::Program;

use crate::clients::Setup;
use crate::ladder::Rung;

pub fn rungs() -> Vec<Rung> {
    vec![
        objects::rung(),
        kernels::rung(),
        programs::rung(),
        input::rung(),
        bad_input::rung(),
        video_memory::rung(),
        front_end::rung(),
        resident_tools::rung(),
        cache::rung(),
        svm::rung(),
        images::rung(),
        features::rung(),
        advertised::rung(),
        wrong_calls::rung(),
    ]
}

/// The code that a C call returns.
macro_rules! status {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: each pointer is null or valid for as much as a right driver may touch.
        unsafe { opencl_client::sys::$function($($argument),*) }
    };
}

/// The code that a C call stores through its last parameter. It must then return null.
macro_rules! refusal {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 0;
        let made = $crate::api::status!($function($($argument,)* &mut code));
        assert!(made.is_null(), "{} made something", stringify!($function));
        code
    }};
}

/// Enqueues with no wait list and no event, and expects success.
macro_rules! enqueue {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let (no_waits, no_event) = (std::ptr::null(), std::ptr::null_mut());
        assert_eq!($crate::api::status!($function($($argument,)* 0, no_waits, no_event)), 0);
    }};
}

use {enqueue, refusal, status};

impl Setup {
    /// Builds `program`; the error carries the log.
    fn build(&self, program: Program, options: &str) -> Result<Program> {
        let log = || program.log(self.device).unwrap_or_default();
        program.build(&[], options).with_context(log)?;
        Ok(program)
    }

    /// What `kernel void answer(global int *)` stores.
    fn answer(&self, program: &Program) -> Result<i32> {
        let out = self.buffer(&[-1])?;
        self.queue.task(&program.kernel("answer", &[&out])?, &[])?;
        Ok(self.read(&out)?[0])
    }
}
