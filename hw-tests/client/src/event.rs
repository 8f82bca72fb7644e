//! Events and user events.

use std::ffi::c_void;

use cl_sys::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_SUBMIT,
};

use crate::error::{call, create};
use crate::handle::{query, shared_handle};
use crate::queue::with_wait_list;
use crate::{Context, Result, Waits};

shared_handle!(Event, clRetainEvent, clReleaseEvent, clGetEventInfo);

/// A command's profiling times, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub start: u64,
    pub end: u64,
}

impl Context {
    pub fn user_event(&self) -> Result<Event> {
        // SAFETY: the context is live.
        unsafe { create!(clCreateUserEvent(self.0)) }.map(Event)
    }
}

impl Event {
    pub fn status(&self) -> Result<i32> {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)
    }

    pub fn set(&self, status: i32) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(clSetUserEventStatus(self.0, status)) }
    }

    pub fn complete(&self) -> Result<()> {
        self.set(CL_COMPLETE)
    }

    pub fn wait(&self) -> Result<()> {
        Self::wait_for_all(&[self])
    }

    pub fn wait_for_all(events: Waits) -> Result<()> {
        // SAFETY: the list holds `count` live events.
        with_wait_list(events, |count, list| unsafe {
            call!(clWaitForEvents(count, list))
        })
    }

    /// Registers a callback for `trigger`. It is passed the status that the driver gives, and is
    /// kept for the rest of the process so that a test can count calls that should not happen.
    pub fn on<F: Fn(i32) + Send + Sync + 'static>(&self, trigger: i32, callback: F) -> Result<()> {
        extern "C" fn notify<F: Fn(i32)>(_event: *mut c_void, status: i32, callback: *mut c_void) {
            // SAFETY: this is the closure that was leaked for the registration.
            let callback = unsafe { &*callback.cast::<F>() };
            callback(status);
        }
        let callback = Box::into_raw(Box::new(callback)).cast();
        // SAFETY: `notify` reads the data as the type that it has.
        unsafe {
            call!(clSetEventCallback(
                self.0,
                trigger,
                Some(notify::<F>),
                callback
            ))
        }
    }

    /// Like [`Self::on`] for `CL_COMPLETE`, but trusts the driver to call once, and leaks nothing.
    pub fn on_end<F: FnOnce(i32) + Send + 'static>(&self, callback: F) -> Result<()> {
        extern "C" fn notify<F: FnOnce(i32)>(
            _event: *mut c_void,
            status: i32,
            callback: *mut c_void,
        ) {
            // SAFETY: the driver hands each registration's data back once.
            let callback = unsafe { Box::from_raw(callback.cast::<F>()) };
            callback(status);
        }
        let callback = Box::into_raw(Box::new(callback)).cast();
        // SAFETY: `notify` takes back the box of the same type.
        unsafe {
            call!(clSetEventCallback(
                self.0,
                CL_COMPLETE,
                Some(notify::<F>),
                callback
            ))
        }
    }

    pub fn time(&self, name: u32) -> Result<u64> {
        // SAFETY: the event is live, and `query` passes room for `size` bytes.
        query(|size, value, needed| unsafe {
            call!(clGetEventProfilingInfo(self.0, name, size, value, needed))
        })
    }

    pub fn times(&self) -> Result<Times> {
        Ok(Times {
            queued: self.time(CL_PROFILING_COMMAND_QUEUED)?,
            submitted: self.time(CL_PROFILING_COMMAND_SUBMIT)?,
            start: self.time(CL_PROFILING_COMMAND_START)?,
            end: self.time(CL_PROFILING_COMMAND_END)?,
        })
    }
}
