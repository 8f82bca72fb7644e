//! Semaphores.

use katydid_engine as engine;
use opencl_sys::*;

use super::{Context, Device};
use crate::object::{Kind, Ref};

pub struct Semaphore {
    pub inner: engine::Semaphore,
    pub device: Ref<Device>,
    /// The type of handle that it was made from.
    pub imported: Option<cl_external_semaphore_handle_type_khr>,
    pub exportable: Option<cl_external_semaphore_handle_type_khr>,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_semaphore_properties_khr>,
    pub context: Ref<Context>,
}

impl Kind for Semaphore {
    const TAG: [u8; 4] = *b"sema";
    const INVALID: cl_int = CL_INVALID_SEMAPHORE_KHR;

    fn released(&self) {
        self.inner.abandon();
    }
}
