//! Events, their callbacks and their times.

use std::ffi::c_void;

use katydid_engine::Status;
use opencl_sys::*;
use smallvec::SmallVec;

use super::arguments::{Callback, Handle, Handles};
use super::query::Query;
use crate::core::{Context, Event};
use crate::object::Ref;
use crate::{Result, ensure};

type StatusCallback = Callback<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>;

pub fn create_user(context: Handle<Context>) -> Result<Ref<Event>> {
    Event::user(context.get()?)
}

pub fn set_user_status(event: Handle<Event>, status: cl_int) -> Result<()> {
    let event = event.get()?;
    ensure(event.command_type == CL_COMMAND_USER, CL_INVALID_EVENT)?;
    let outcome = match status {
        CL_COMPLETE => Ok(()),
        ..0 => Err(status),
        _ => return Err(CL_INVALID_VALUE),
    };
    ensure(event.inner.set(outcome), CL_INVALID_OPERATION)
}

pub fn wait(events: Handles<Event>) -> Result<()> {
    let events = events.required()?.map(|event| event.get());
    let events: SmallVec<[Ref<Event>; 4]> = events.collect::<Result<_>>()?;
    let context = events[0].context();
    let share_context = events.iter().all(|event| event.context() == context);
    ensure(share_context, CL_INVALID_CONTEXT)?;
    let mut all_complete = true;
    // The last is the likeliest to end last, which makes one sleep of many.
    for event in events.iter().rev() {
        all_complete &= context.show(event.inner.wait()) == CL_COMPLETE;
    }
    ensure(all_complete, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)?;
    context.check_for_hidden_failure()
}

pub fn set_callback(event: Handle<Event>, trigger: cl_int, callback: StatusCallback) -> Result<()> {
    let event = event.get()?;
    let (function, data) = callback.required()?;
    let status = match trigger {
        CL_SUBMITTED => Status::Submitted,
        CL_RUNNING => Status::Running,
        CL_COMPLETE => Status::Complete,
        _ => return Err(CL_INVALID_VALUE),
    };
    let kept = event.clone();
    let call = move |reached| {
        let code = match reached {
            Status::Failed(_) => kept.context().show(reached),
            _ => trigger,
        };
        // SAFETY: the program gave this function for this use.
        unsafe { function(kept.handle(), code, data.pointer()) };
    };
    event.inner.on(status, Box::new(call));
    Ok(())
}

pub fn get_info(event: Handle<Event>, name: cl_event_info, query: Query) -> Result<()> {
    let event = event.get()?;
    match name {
        CL_EVENT_COMMAND_QUEUE => query.object_or_null(event.queue()),
        CL_EVENT_CONTEXT => query.object(event.context()),
        CL_EVENT_COMMAND_TYPE => query.uint(event.command_type),
        CL_EVENT_COMMAND_EXECUTION_STATUS => query.int(event.context().show(event.inner.status())),
        CL_EVENT_REFERENCE_COUNT => query.uint(event.references()),
        _ => Err(CL_INVALID_VALUE),
    }
}

pub fn get_time(event: Handle<Event>, name: cl_profiling_info, query: Query) -> Result<()> {
    let event = event.get()?;
    let is_profiled = (event.queue()).is_some_and(|q| q.flags & CL_QUEUE_PROFILING_ENABLE != 0);
    let times =
        (is_profiled.then(|| event.inner.times()).flatten()).ok_or(CL_PROFILING_INFO_NOT_AVAILABLE);
    query.ulong(match name {
        CL_PROFILING_COMMAND_QUEUED => times?.queued,
        CL_PROFILING_COMMAND_SUBMIT => times?.submitted,
        CL_PROFILING_COMMAND_START => times?.start,
        // No kernel has children.
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => times?.end,
        _ => return Err(CL_INVALID_VALUE),
    })
}
