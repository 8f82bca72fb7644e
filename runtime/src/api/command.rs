//! What all `clEnqueue*` calls share, and the commands that only order others.

use katydid_engine::{self as engine, Failure, Keep, Status, Work};
use opencl_sys::*;
use smallvec::SmallVec;

use super::arguments::{FromC, Handle, Handles, Out};
use super::command_buffer::{Recorder, Slot};
use crate::core::{CommandBuffer, Event, Memory, Queue, error_code};
use crate::object::Ref;
use crate::{Result, ensure};

/// What a command waits for, and how later ones can wait for it.
pub enum Events {
    Enqueued {
        waits: Handles<Event>,
        own: Out<cl_event>,
    },
    /// The command goes into a command buffer.
    Recorded(Recorder),
}

impl FromC<(cl_uint, *const cl_event, *mut cl_event)> for Events {
    unsafe fn from_c((count, list, own): (cl_uint, *const cl_event, *mut cl_event)) -> Self {
        // SAFETY: the caller's promise covers both parts.
        let (waits, own) = unsafe { (Handles::from_c((count, list)), Out::from_c(own)) };
        Self::Enqueued { waits, own }
    }
}

/// A command that is being put together.
pub struct Command {
    pub queue: Ref<Queue>,
    pub keep: Keep,
    waits: SmallVec<[engine::Event; 4]>,
    own_event: Option<Out<cl_event>>,
    blocking: bool,
    slot: Option<Slot>,
}

impl Command {
    pub fn new(queue: Handle<Queue>, events: Events) -> Result<Self> {
        let Events::Recorded(recorder) = events else {
            return Self::on(queue.get()?, events);
        };
        let slot = recorder.slot(queue)?;
        let mut command = Self::without_events(slot.buffer.queue.clone());
        command.slot = Some(slot);
        Ok(command)
    }

    /// For a command that cannot be recorded.
    pub fn on(queue: Ref<Queue>, events: Events) -> Result<Self> {
        let mut command = Self::without_events(queue);
        if let Events::Enqueued { waits, own } = events {
            for event in waits.optional().or(Err(CL_INVALID_EVENT_WAIT_LIST))? {
                command.wait_for(&event.get().or(Err(CL_INVALID_EVENT_WAIT_LIST))?)?;
            }
            command.own_event = Some(own).filter(Out::is_wanted);
        }
        Ok(command)
    }

    fn without_events(queue: Ref<Queue>) -> Self {
        Self {
            queue,
            keep: Keep::new(),
            waits: SmallVec::new(),
            own_event: None,
            blocking: false,
            slot: None,
        }
    }

    fn wait_for(&mut self, event: &Ref<Event>) -> Result<()> {
        ensure(*event.context() == self.queue.context, CL_INVALID_CONTEXT)?;
        self.waits.push(event.inner.clone());
        Ok(())
    }

    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    /// A memory object that the command uses, and so keeps alive.
    pub fn memory(&mut self, memory: Handle<Memory>) -> Result<Ref<Memory>> {
        let memory = memory.get()?;
        ensure(memory.context == self.queue.context, CL_INVALID_CONTEXT)?;
        self.keep.push(memory.clone());
        Ok(memory)
    }

    pub fn buffer(&mut self, buffer: Handle<Memory>) -> Result<Ref<Memory>> {
        let buffer = self.memory(buffer)?;
        ensure(buffer.image.is_none(), CL_INVALID_MEM_OBJECT)?;
        Ok(buffer)
    }

    pub fn enqueue(self, command_type: cl_command_type, work: Work) -> Result<()> {
        match self.slot {
            Some(slot) => slot.fill(work, self.keep),
            None => self.enqueue_with_event(command_type, work).map(drop),
        }
    }

    pub fn replay(mut self, buffer: Ref<CommandBuffer>) -> Result<()> {
        self.keep.push(buffer.clone());
        let event = (self.queue.commands).replay(&buffer.recording, &self.waits, self.keep);
        let event = event.or(Err(CL_OUT_OF_RESOURCES))?;
        if let Some(place) = self.own_event {
            place.write(
                Event::of_command(self.queue, CL_COMMAND_COMMAND_BUFFER_KHR, event).hand_over(),
            );
        }
        Ok(())
    }

    /// For a command that `enqueue` gives to the engine, with its wait list.
    pub fn enqueue_by(
        self,
        command_type: cl_command_type,
        enqueue: impl FnOnce(&engine::Queue, &[engine::Event]) -> engine::Result<engine::Event>,
    ) -> Result<()> {
        let event = enqueue(&self.queue.commands, &self.waits).or(Err(CL_OUT_OF_RESOURCES))?;
        if let Some(place) = self.own_event {
            place.write(Event::of_command(self.queue, command_type, event).hand_over());
        }
        Ok(())
    }

    /// Some extensions' commands are refused in that case, where others are enqueued and fail.
    pub fn check_that_no_wait_has_failed(&self) -> Result<()> {
        let has_failed = |event: &engine::Event| matches!(event.status(), Status::Failed(_));
        ensure(
            !self.waits.iter().any(has_failed),
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        )
    }

    pub fn enqueue_with_event(
        self,
        command_type: cl_command_type,
        work: Work,
    ) -> Result<engine::Event> {
        let command = engine::Command {
            name: name_of(command_type),
            work,
            waits: &self.waits,
            blocking: self.blocking,
            keep: self.keep,
        };
        let event = self.queue.commands.enqueue(command).map_err(error_code)?;
        if self.blocking {
            let context = &self.queue.context;
            match event.status() {
                Status::Failed(Failure::User(_)) => {
                    return Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
                }
                status @ Status::Failed(_) => return Err(context.show(status)),
                _ => context.check_for_hidden_failure()?,
            }
        }
        if let Some(place) = self.own_event {
            place.write(Event::of_command(self.queue, command_type, event.clone()).hand_over());
        }
        Ok(event)
    }
}

/// For stall reports and traces.
fn name_of(command_type: cl_command_type) -> &'static str {
    match command_type {
        CL_COMMAND_NDRANGE_KERNEL | CL_COMMAND_TASK => "kernel",
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT | CL_COMMAND_READ_IMAGE => "read",
        CL_COMMAND_WRITE_BUFFER | CL_COMMAND_WRITE_BUFFER_RECT | CL_COMMAND_WRITE_IMAGE => "write",
        CL_COMMAND_COPY_BUFFER
        | CL_COMMAND_COPY_BUFFER_RECT
        | CL_COMMAND_COPY_IMAGE
        | CL_COMMAND_COPY_IMAGE_TO_BUFFER
        | CL_COMMAND_COPY_BUFFER_TO_IMAGE
        | CL_COMMAND_SVM_MEMCPY => "copy",
        CL_COMMAND_FILL_BUFFER | CL_COMMAND_FILL_IMAGE | CL_COMMAND_SVM_MEMFILL => "fill",
        CL_COMMAND_MAP_BUFFER | CL_COMMAND_MAP_IMAGE | CL_COMMAND_SVM_MAP => "map",
        CL_COMMAND_UNMAP_MEM_OBJECT | CL_COMMAND_SVM_UNMAP => "unmap",
        CL_COMMAND_MIGRATE_MEM_OBJECTS | CL_COMMAND_SVM_MIGRATE_MEM => "migrate",
        CL_COMMAND_SVM_FREE => "free",
        CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR => "acquire",
        CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR => "release",
        CL_COMMAND_MARKER => "marker",
        CL_COMMAND_BARRIER => "barrier",
        _ => "command",
    }
}

pub fn marker(queue: Handle<Queue>, events: Events) -> Result<()> {
    Command::new(queue, events)?.enqueue(CL_COMMAND_MARKER, Work::Marker)
}

pub fn barrier(queue: Handle<Queue>, events: Events) -> Result<()> {
    Command::new(queue, events)?.enqueue(CL_COMMAND_BARRIER, Work::Barrier)
}

pub fn marker_after_all(queue: Handle<Queue>, event: Out<cl_event>) -> Result<()> {
    let mut command = Command::without_events(queue.get()?);
    ensure(event.is_wanted(), CL_INVALID_VALUE)?;
    command.own_event = Some(event);
    command.enqueue(CL_COMMAND_MARKER, Work::Marker)
}

pub fn barrier_after_all(queue: Handle<Queue>) -> Result<()> {
    Command::without_events(queue.get()?).enqueue(CL_COMMAND_BARRIER, Work::Barrier)
}

pub fn wait_for_events(queue: Handle<Queue>, events: Handles<Event>) -> Result<()> {
    let mut command = Command::without_events(queue.get()?);
    for event in events.required()? {
        command.wait_for(&event.get()?)?;
    }
    command.enqueue(CL_COMMAND_BARRIER, Work::Barrier)
}
