//! Events.

use katydid_engine::{self as engine, Failure, Status};
use opencl_sys::*;

use super::{Context, Queue, error_code};
use crate::Result;
use crate::object::{Kind, Object, Ref};

pub struct Event {
    pub inner: engine::Event,
    pub command_type: cl_command_type,
    owner: Owner,
}

enum Owner {
    Queue(Ref<Queue>),
    User(Ref<Context>),
}

impl Kind for Event {
    const TAG: [u8; 4] = *b"evnt";
    const INVALID: cl_int = CL_INVALID_EVENT;

    fn released(&self) {
        if let Owner::User(_) = self.owner {
            self.inner.abandon();
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.inner.set_held(false);
    }
}

impl Event {
    pub fn user(context: Ref<Context>) -> Result<Ref<Self>> {
        Ok(Object::new(Self {
            inner: engine::Event::user(&context.scope).map_err(error_code)?,
            command_type: CL_COMMAND_USER,
            owner: Owner::User(context),
        }))
    }

    pub fn of_command(
        queue: Ref<Queue>,
        command_type: cl_command_type,
        inner: engine::Event,
    ) -> Ref<Self> {
        inner.set_held(true);
        Object::new(Self {
            inner,
            command_type,
            owner: Owner::Queue(queue),
        })
    }

    pub fn queue(&self) -> Option<&Ref<Queue>> {
        match &self.owner {
            Owner::Queue(queue) => Some(queue),
            Owner::User(_) => None,
        }
    }

    pub fn context(&self) -> &Ref<Context> {
        match &self.owner {
            Owner::Queue(queue) => &queue.context,
            Owner::User(context) => context,
        }
    }
}

pub(super) fn status_code(status: Status) -> cl_int {
    match status {
        Status::Queued => CL_QUEUED,
        Status::Submitted => CL_SUBMITTED,
        Status::Running => CL_RUNNING,
        Status::Complete => CL_COMPLETE,
        Status::Failed(Failure::User(code)) => code,
        Status::Failed(Failure::Dependency) => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        Status::Failed(Failure::OutOfResources | Failure::DeviceFault) => CL_OUT_OF_RESOURCES,
    }
}
