//! The locks and threads that the engine blocks on. Unit tests swap in shuttle's, which explores
//! their interleavings. Locks that are never held across a wait come from `parking_lot` instead.

use std::sync::{PoisonError, TryLockError};
use std::time::Duration;

#[cfg(test)]
use shuttle::{sync as inner, thread};
#[cfg(not(test))]
use std::{sync as inner, thread};

pub use inner::MutexGuard;
pub use thread::{sleep, yield_now};

/// The model has no time, so nothing in it may depend on a spin or a timeout.
pub const HAS_TIME: bool = cfg!(not(test));

#[derive(Default)]
pub struct Mutex<T>(inner::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(inner::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

#[derive(Default)]
pub struct Condvar(inner::Condvar);

impl Condvar {
    /// Also says whether the time ran out.
    pub fn wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Duration,
    ) -> (MutexGuard<'a, T>, bool) {
        let (guard, result) = self
            .0
            .wait_timeout(guard, limit)
            .unwrap_or_else(PoisonError::into_inner);
        (guard, result.timed_out())
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    #[cfg(test)]
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Starts a detached thread, or logs why not.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> bool {
    let spawned = thread::Builder::new().name(name.into()).spawn(body);
    spawned
        .inspect_err(|error| log::error!("cannot start thread {name}: {error}"))
        .is_ok()
}
