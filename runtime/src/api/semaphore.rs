//! `cl_khr_semaphore`, and `cl_khr_external_semaphore` with sync and opaque file descriptors.

use std::ffi::c_int;
use std::os::fd::IntoRawFd;

use katydid_engine as engine;
use opencl_sys::*;

use super::arguments::{Handle, Handles, Ignored};
use super::command::{Command, Events};
use super::properties::NestedProperties;
use super::query::Query;
use super::sharing::{self, SEMAPHORE_HANDLES, descriptor_in, listed_devices};
use crate::core::{Context, Device, Queue, Semaphore, error_code};
use crate::object::{Object, Ref};
use crate::{Result, ensure};

const OPAQUE: cl_external_semaphore_handle_type_khr = CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR;
const SYNC: cl_external_semaphore_handle_type_khr = CL_SEMAPHORE_HANDLE_SYNC_FD_KHR;
/// Stands for a sync_file that has finished.
const FINISHED: c_int = -1;

pub fn create(context: Handle<Context>, properties: NestedProperties) -> Result<Ref<Semaphore>> {
    let context = context.get()?;
    let [kind, devices, exports, opaque, sync] = properties.only([
        CL_SEMAPHORE_TYPE_KHR.into(),
        CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR.into(),
        CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR,
        OPAQUE.into(),
        SYNC.into(),
    ])?;
    let is_binary = kind.ok_or(CL_INVALID_VALUE)? == [u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR)];
    ensure(is_binary, CL_INVALID_PROPERTY)?;
    ensure(
        devices.is_some() || context.devices.len() == 1,
        CL_INVALID_PROPERTY,
    )?;
    let [device] = listed_devices(&context, devices)?
        .try_into()
        .or(Err(CL_INVALID_DEVICE))?;

    let import = match (opaque, sync) {
        (None, None) => None,
        (Some(&[value]), None) => Some((OPAQUE, descriptor_in(value)?)),
        (None, Some(&[value])) => Some((SYNC, descriptor_in(value)?)),
        _ => return Err(CL_INVALID_PROPERTY),
    };
    ensure(import.is_none() || exports.is_none(), CL_INVALID_OPERATION)?;
    ensure(
        import.is_none() || device.gpu.can_share(),
        CL_INVALID_DEVICE,
    )?;
    let exportable = exportable_type(&device, exports.unwrap_or_default())?;

    let (scope, gpu) = (&context.scope, &device.gpu);
    let inner = match (import, exportable) {
        (Some((OPAQUE, descriptor)), _) => {
            sharing::import(descriptor, CL_INVALID_PROPERTY, |it| {
                engine::Semaphore::shared(scope, gpu, Some(it))
            })?
        }
        (_, Some(OPAQUE)) => engine::Semaphore::shared(scope, gpu, None).map_err(error_code)?,
        _ => engine::Semaphore::new(scope, gpu, exportable.is_some()),
    };
    if let Some((SYNC, descriptor)) = import {
        import_fence(&inner, descriptor, CL_INVALID_PROPERTY)?;
    }
    Ok(Object::new(Semaphore {
        inner,
        device,
        imported: import.map(|(kind, _)| kind),
        exportable,
        properties: properties.to_vec(),
        context,
    }))
}

fn exportable_type(
    device: &Ref<Device>,
    list: &[cl_properties],
) -> Result<Option<cl_external_semaphore_handle_type_khr>> {
    ensure(list.len() <= 1, CL_INVALID_VALUE)?;
    let supported = |&wanted: &cl_properties| {
        let known = SEMAPHORE_HANDLES
            .into_iter()
            .find(|&known| wanted == u64::from(known));
        known
            .filter(|_| device.gpu.can_share())
            .ok_or(CL_INVALID_PROPERTY)
    };
    list.first().map(supported).transpose()
}

fn import_fence(semaphore: &engine::Semaphore, descriptor: c_int, invalid: cl_int) -> Result<()> {
    match descriptor {
        FINISHED => semaphore.import_fence(None).map_err(error_code),
        _ => sharing::import(descriptor, invalid, |it| semaphore.import_fence(Some(it))),
    }
}

pub fn import_again(
    semaphore: Handle<Semaphore>,
    properties: NestedProperties,
    descriptor: c_int,
) -> Result<()> {
    let semaphore = semaphore.get()?;
    ensure(semaphore.imported == Some(SYNC), CL_INVALID_SEMAPHORE_KHR)?;
    properties.only([])?;
    import_fence(&semaphore.inner, descriptor, CL_INVALID_VALUE)
}

pub fn export(
    semaphore: Handle<Semaphore>,
    device: Handle<Device>,
    kind: cl_external_semaphore_handle_type_khr,
    query: Query,
) -> Result<()> {
    let semaphore = semaphore.get()?;
    ensure(device.get()? == semaphore.device, CL_INVALID_DEVICE)?;
    ensure(semaphore.exportable == Some(kind), CL_INVALID_VALUE)?;
    query.made(|| {
        let descriptor = match kind {
            SYNC => semaphore.inner.export_fence(),
            _ => semaphore.inner.export_syncobj(),
        };
        let descriptor = descriptor.map_err(error_code)?.ok_or_else(|| {
            (semaphore.context)
                .explain("the semaphore has no signal to export, or its signal has failed");
            CL_INVALID_OPERATION
        })?;
        Ok(descriptor.into_raw_fd())
    })
}

/// A binary semaphore has no use for a payload.
pub fn enqueue<const TYPE: cl_command_type>(
    queue: Handle<Queue>,
    semaphores: Handles<Semaphore>,
    _payloads: Ignored,
    events: Events,
) -> Result<()> {
    let queue = queue.get()?;
    let semaphores = semaphores.required()?.map(|semaphore| semaphore.get());
    let semaphores = semaphores.collect::<Result<Vec<_>>>()?;
    for semaphore in &semaphores {
        ensure(semaphore.context == queue.context, CL_INVALID_CONTEXT)?;
        ensure(semaphore.device == queue.device, CL_INVALID_COMMAND_QUEUE)?;
    }
    let semaphores = Vec::from_iter(semaphores.iter().map(|semaphore| &semaphore.inner));
    let command = Command::on(queue, events)?;
    command.check_that_no_wait_has_failed()?;
    command.enqueue_by(TYPE, |queue, waits| match TYPE {
        CL_COMMAND_SEMAPHORE_WAIT_KHR => queue.wait_for(&semaphores, waits),
        _ => queue.signal(&semaphores, waits),
    })
}

pub fn get_info(
    semaphore: Handle<Semaphore>,
    name: cl_semaphore_info_khr,
    query: Query,
) -> Result<()> {
    const EXPORT_HANDLE_TYPES: cl_semaphore_info_khr = CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR as _;
    let semaphore = semaphore.get()?;
    match name {
        CL_SEMAPHORE_CONTEXT_KHR => query.object(&semaphore.context),
        CL_SEMAPHORE_REFERENCE_COUNT_KHR => query.uint(semaphore.references()),
        CL_SEMAPHORE_PROPERTIES_KHR => query.list(&semaphore.properties),
        CL_SEMAPHORE_TYPE_KHR => query.uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_SEMAPHORE_PAYLOAD_KHR => {
            query.ulong(semaphore.inner.is_signalled().map_err(error_code)?.into())
        }
        CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR => query.object(&semaphore.device),
        EXPORT_HANDLE_TYPES => query.list(semaphore.exportable.as_slice()),
        CL_SEMAPHORE_EXPORTABLE_KHR => query.flag(semaphore.exportable.is_some()),
        _ => Err(CL_INVALID_VALUE),
    }
}
