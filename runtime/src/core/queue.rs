//! Command queues.

use katydid_engine::{self as engine, QueueMode};
use opencl_sys::*;

use super::{Context, Device};
use crate::object::{Kind, Object, Ref};

pub struct Queue {
    pub commands: engine::Queue,
    pub device: Ref<Device>,
    pub flags: cl_command_queue_properties,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_queue_properties>,
    pub context: Ref<Context>,
}

impl Kind for Queue {
    const TAG: [u8; 4] = *b"queu";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
}

impl Queue {
    pub fn create(
        context: Ref<Context>,
        device: Ref<Device>,
        flags: cl_command_queue_properties,
        properties: Vec<cl_queue_properties>,
    ) -> Ref<Self> {
        let mode = QueueMode {
            in_order: flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
            profiling: flags & CL_QUEUE_PROFILING_ENABLE != 0,
        };
        Object::new(Self {
            commands: engine::Queue::new(&context.scope, &device.gpu, mode),
            device,
            flags,
            properties,
            context,
        })
    }
}
