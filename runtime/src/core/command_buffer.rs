//! Command buffers.

use std::sync::Arc;

use katydid_engine::{Keep, Recording, Step, Work};
use opencl_sys::*;
use parking_lot::Mutex;

use super::{Queue, error_code};
use crate::object::{Kind, Object, Ref};
use crate::{Result, ensure};

pub struct CommandBuffer {
    pub recording: Arc<Recording>,
    state: Mutex<State>,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_command_buffer_properties_khr>,
    pub queue: Ref<Queue>,
}

/// A command's sync point is its number, from 1. To wait for it is to wait for that many commands.
#[derive(Default)]
struct State {
    commands: cl_sync_point_khr,
    /// What the latest barrier waits for, and so every later command.
    barrier: cl_sync_point_khr,
    is_final: bool,
    keep: Keep,
}

impl Kind for CommandBuffer {
    const TAG: [u8; 4] = *b"cmdb";
    const INVALID: cl_int = CL_INVALID_COMMAND_BUFFER_KHR;
}

impl CommandBuffer {
    pub fn create(queue: Ref<Queue>, properties: Vec<cl_properties>) -> Ref<Self> {
        Object::new(Self {
            recording: Recording::new(&queue.context.scope, &queue.device.gpu),
            state: Mutex::default(),
            properties,
            queue,
        })
    }

    pub fn is_final(&self) -> bool {
        self.state.lock().is_final
    }

    pub fn has(&self, point: cl_sync_point_khr) -> bool {
        (1..=self.state.lock().commands).contains(&point)
    }

    /// `last_wait` is the highest sync point of the command's wait list. Returns its own.
    pub fn record(
        &self,
        work: Work,
        last_wait: Option<cl_sync_point_khr>,
        keep: Keep,
    ) -> Result<cl_sync_point_khr> {
        let mut state = self.state.lock();
        ensure(!state.is_final, CL_INVALID_OPERATION)?;
        let point = state.commands.checked_add(1).ok_or(CL_OUT_OF_RESOURCES)?;
        let is_barrier = matches!(work, Work::Barrier);
        let in_order = self.queue.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let after = match in_order || (is_barrier && last_wait.is_none()) {
            true => state.commands,
            false => state.barrier.max(last_wait.unwrap_or(0)),
        };
        let step = Step {
            work: if is_barrier { Work::Nothing } else { work },
            after: after as usize,
        };
        self.recording.add(step).map_err(error_code)?;
        if is_barrier {
            state.barrier = after;
        }
        state.commands = point;
        state.keep.extend(keep);
        Ok(point)
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.state.lock();
        ensure(!state.is_final, CL_INVALID_OPERATION)?;
        self.recording.finish().or(Err(CL_OUT_OF_RESOURCES))?;
        state.is_final = true;
        Ok(())
    }
}
