//! Contexts.

use std::sync::Arc;

use katydid_engine::Scope;
use opencl_sys::{CL_INVALID_CONTEXT, cl_context_properties, cl_int};

use super::destructors::Destructors;
use super::svm::SharedMemory;
use super::{Device, Platform};
use crate::object::{Kind, Object, Ref};

/// The program's callback for errors.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub devices: Vec<Ref<Device>>,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_context_properties>,
    pub scope: Arc<Scope>,
    pub shared: SharedMemory,
    notify: Notify,
    pub destructors: Destructors,
}

impl Kind for Context {
    const TAG: [u8; 4] = *b"ctxt";
    const INVALID: cl_int = CL_INVALID_CONTEXT;
}

impl Context {
    pub fn create(
        devices: Vec<Ref<Device>>,
        properties: Vec<cl_context_properties>,
        notify: Notify,
    ) -> Ref<Self> {
        let gpus = devices.iter().map(|device| device.gpu.clone()).collect();
        // Commands may keep the scope after the program has freed its callback's data.
        let while_alive = Arc::downgrade(&notify);
        let report = Box::new(move |message: &str| {
            if let Some(notify) = while_alive.upgrade() {
                notify(message);
            }
        });
        Object::new(Self {
            scope: Scope::new(Platform::get().engine(), gpus, report),
            devices,
            properties,
            shared: SharedMemory::default(),
            notify,
            destructors: Destructors::default(),
        })
    }

    /// Says what an error code alone does not.
    pub fn explain(&self, message: &str) {
        log::info!("{message}");
        (self.notify)(message);
    }

    pub fn max_allocation(&self) -> u64 {
        let limits = self.devices.iter().map(|device| device.max_allocation());
        limits.max().unwrap_or(0)
    }
}
