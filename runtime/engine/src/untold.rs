//! Failures that a program would never hear of, because it asked for no event or let it go.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::event::Record;

/// A scope's latest command that could not run, until the program has been told of a failure.
#[derive(Default)]
pub struct UntoldFailure(Mutex<Option<Weak<Record>>>);

impl UntoldFailure {
    pub(crate) fn set(&self, record: &Arc<Record>) {
        *self.0.lock() = Some(Arc::downgrade(record));
    }

    pub fn clear(&self) {
        *self.0.lock() = None;
    }

    /// True, once, if there is one whose event the program does not hold.
    pub fn take_if_hidden(&self) -> bool {
        let is_held = |record: Arc<Record>| record.is_held.load(Ordering::Relaxed);
        (self.0.lock())
            .take_if(|record| !record.upgrade().is_some_and(is_held))
            .is_some()
    }
}
