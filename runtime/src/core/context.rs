//! Contexts.

use std::sync::{Arc, Weak};

use katydid_engine::{Scope, Status};
use opencl_sys::{CL_INVALID_CONTEXT, CL_OUT_OF_RESOURCES, cl_context_properties, cl_int};

use super::destructors::Destructors;
use super::event::status_code;
use super::svm::SharedMemory;
use super::{Device, Platform};
use crate::object::{Kind, Object, Ref};
use crate::{Result, ensure};

/// The program's callback for errors.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub devices: Vec<Ref<Device>>,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_context_properties>,
    pub scope: Arc<Scope>,
    pub shared: SharedMemory,
    notify: Option<Notify>,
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
        notify: Option<Notify>,
    ) -> Ref<Self> {
        let gpus = devices.iter().map(|device| device.gpu.clone()).collect();
        // Commands may keep the scope after the program has freed its callback's data.
        let while_alive = notify.as_ref().map(Arc::downgrade);
        let report = Box::new(move |message: &str| {
            if let Some(notify) = while_alive.as_ref().and_then(Weak::upgrade) {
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
        if let Some(notify) = &self.notify {
            notify(message);
        }
    }

    /// The code of a status that the program is about to see.
    pub fn show(&self, status: Status) -> cl_int {
        if let Status::Failed(_) = status {
            self.scope.untold.clear();
        }
        status_code(status)
    }

    /// Ends a wait. Without this, a program that has no other way to hear of a GPU fault would go on
    /// with stale data.
    pub fn check_for_hidden_failure(&self) -> Result<()> {
        let is_hidden = self.notify.is_none() && self.scope.untold.take_if_hidden();
        ensure(!is_hidden, CL_OUT_OF_RESOURCES)
    }

    pub fn max_allocation(&self) -> u64 {
        let limits = self.devices.iter().map(|device| device.max_allocation());
        limits.max().unwrap_or(0)
    }
}
