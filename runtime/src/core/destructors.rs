//! Callbacks that run when an object is destroyed.

use parking_lot::Mutex;

/// Runs its callbacks when dropped, the latest first.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn add(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        for callback in self.0.get_mut().drain(..).rev() {
            katydid_engine::run_callback(callback);
        }
    }
}
