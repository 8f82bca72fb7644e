//! Building, compiling and linking. Each is done, and its callback called, when the call returns.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use opencl_sys::*;

use super::arguments::{FromC, Handle, Handles, List, ObjectCallback};
use super::program::devices_among;
use crate::compiler::{BinaryKind, Header, Options, Stage};
use crate::core::{Context, Device, Origin, Program};
use crate::object::Ref;
use crate::{Result, ensure};

/// Indices of the program's devices that `list` names; all of them if it is empty.
fn targets(program: &Program, list: &Handles<Device>) -> Result<Vec<usize>> {
    let named = devices_among(list, &program.devices)?;
    let is_target = |&index: &usize| named.is_empty() || named.contains(&program.devices[index]);
    Ok((0..program.devices.len()).filter(is_target).collect())
}

pub fn build(
    program: Handle<Program>,
    devices: Handles<Device>,
    options: Option<&[u8]>,
    callback: ObjectCallback,
) -> Result<()> {
    let program = program.get()?;
    callback.optional()?;
    let targets = targets(&program, &devices)?;
    ensure(
        !matches!(program.origin, Origin::Link),
        CL_INVALID_OPERATION,
    )?;
    let options = options.unwrap_or_default();
    program.begin(&targets, options)?;
    let outcome = program.build(&targets, options);
    callback.about(&program)();
    outcome
}

/// Programs, and the names by which `#include` finds them.
pub struct Headers<'a> {
    programs: Handles<Program>,
    names: List<Option<&'a [u8]>, *const c_char>,
}

impl FromC<(cl_uint, *const cl_program, *mut *const c_char)> for Headers<'_> {
    unsafe fn from_c(
        (count, programs, names): (cl_uint, *const cl_program, *mut *const c_char),
    ) -> Self {
        // SAFETY: the caller's promise covers both lists.
        unsafe {
            Self {
                programs: List::from_c((count, programs)),
                names: List::from_c((count, names)),
            }
        }
    }
}

pub fn compile(
    program: Handle<Program>,
    devices: Handles<Device>,
    options: Option<&[u8]>,
    headers: Headers,
    callback: ObjectCallback,
) -> Result<()> {
    let program = program.get()?;
    callback.optional()?;
    let targets = targets(&program, &devices)?;
    let names = headers.names.optional()?;
    let sources = headers.programs.optional()?.map(|header| header.get());
    let sources: Vec<_> = sources.collect::<Result<_>>()?;
    let headers = sources.iter().zip(names).map(|(source, name)| {
        let Origin::Source(text) = &source.origin else {
            return Err(CL_INVALID_OPERATION);
        };
        let name = Path::new(OsStr::from_bytes(name.ok_or(CL_INVALID_VALUE)?));
        Ok(Header { name, text })
    });
    let headers: Vec<_> = headers.collect::<Result<_>>()?;
    let has_source = matches!(program.origin, Origin::Source(_) | Origin::Il { .. });
    ensure(has_source, CL_INVALID_OPERATION)?;
    let options = options.unwrap_or_default();
    program.begin(&targets, options)?;
    let outcome = program.compile(&targets, options, &headers);
    callback.about(&program)();
    outcome
}

/// A link that fails still returns its program, which holds the log.
pub fn link(
    context: Handle<Context>,
    devices: Handles<Device>,
    options: Option<&[u8]>,
    inputs: Handles<Program>,
    callback: ObjectCallback,
) -> Result<(Ref<Program>, Result<()>)> {
    let context = context.get()?;
    callback.optional()?;
    let mut devices = devices_among(&devices, &context.devices)?;
    if devices.is_empty() {
        devices.clone_from(&context.devices);
    }
    let inputs = inputs.required()?.map(|input| input.get());
    let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
    let text = options.unwrap_or_default();
    let options = Options::parse(text, Stage::Link).map_err(|cause| {
        context.explain(&cause);
        CL_INVALID_LINKER_OPTIONS
    })?;

    let mut links = Vec::new();
    for (target, device) in devices.iter().enumerate() {
        let binaries: Vec<_> = (inputs.iter().filter_map(|input| input.binary_for(device)))
            .filter(|binary| binary.kind != BinaryKind::Executable)
            .collect();
        // A device for which nothing was compiled is left out.
        if !binaries.is_empty() {
            ensure(binaries.len() == inputs.len(), CL_INVALID_OPERATION)?;
            links.push((target, binaries));
        }
    }
    ensure(!links.is_empty(), CL_INVALID_OPERATION)?;

    let program = Program::create(context, devices, Origin::Link);
    program.begin(&Vec::from_iter(links.iter().map(|link| link.0)), text)?;
    let outcome = program.link(links, &options);
    callback.about(&program)();
    Ok((program, outcome.or(Err(CL_LINK_PROGRAM_FAILURE))))
}
