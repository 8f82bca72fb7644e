//! Making programs, and asking about them.

use std::ffi::c_char;

use opencl_sys::*;

use super::arguments::{Bytes, FromC, Handle, Handles, List, ObjectCallback, Out};
use super::query::Query;
use crate::compiler::{self, Binary, BinaryKind};
use crate::core::{Build, Context, Device, Origin, Program};
use crate::object::Ref;
use crate::{Result, ensure};

/// The strings of a source, or `None` if any is missing.
pub struct Strings<'a>(Option<Vec<&'a [u8]>>);

impl FromC<(cl_uint, *mut *const c_char, *const usize)> for Strings<'_> {
    unsafe fn from_c(
        (count, strings, lengths): (cl_uint, *mut *const c_char, *const usize),
    ) -> Self {
        if count == 0 || strings.is_null() {
            return Self(None);
        }
        // SAFETY: the caller promises `count` strings and, if any, `count` lengths; a string with
        // no length has a terminator.
        let string = |index| unsafe {
            let text = *strings.add(index);
            match lengths.as_ref().map_or(0, |_| *lengths.add(index)) {
                0 => Option::<&[u8]>::from_c(text),
                _ if text.is_null() => None,
                length => Some(std::slice::from_raw_parts(text.cast(), length)),
            }
        };
        Self((0..count as usize).map(string).collect())
    }
}

pub fn create_with_source(context: Handle<Context>, strings: Strings) -> Result<Ref<Program>> {
    let context = context.get()?;
    let source = compiler::join_sources(strings.0.ok_or(CL_INVALID_VALUE)?);
    let devices = context.devices.clone();
    Ok(Program::create(context, devices, Origin::Source(source)))
}

pub fn create_with_il(context: Handle<Context>, il: Bytes) -> Result<Ref<Program>> {
    let context = context.get()?;
    let bytes = il.get().ok_or(CL_INVALID_VALUE)?;
    let module = isa_compiler::Module::parse(bytes).map_err(|error| {
        context.explain(&error.to_string());
        CL_INVALID_VALUE
    })?;
    let origin = Origin::Il {
        bytes: bytes.to_vec(),
        module,
        constants: Default::default(),
    };
    let devices = context.devices.clone();
    Ok(Program::create(context, devices, origin))
}

/// Devices, each with a binary and a place for its verdict.
pub struct Binaries {
    devices: Handles<Device>,
    /// `None` if an array is missing.
    images: Option<Vec<(Bytes, Out<cl_int>)>>,
}

type RawBinaries = (
    cl_uint,
    *const cl_device_id,
    *const usize,
    *mut *const u8,
    *mut cl_int,
);

impl FromC<RawBinaries> for Binaries {
    unsafe fn from_c((count, devices, lengths, images, verdicts): RawBinaries) -> Self {
        // SAFETY: the caller promises `count` elements in each array that is there.
        unsafe {
            let image = |index| {
                let verdict = if verdicts.is_null() {
                    verdicts
                } else {
                    verdicts.add(index)
                };
                let bytes = Bytes::from_c((*lengths.add(index), *images.add(index)));
                (bytes, Out::from_c(verdict))
            };
            let are_there = !lengths.is_null() && !images.is_null();
            Self {
                devices: List::from_c((count, devices)),
                images: are_there.then(|| (0..count as usize).map(image).collect()),
            }
        }
    }
}

/// The devices of `list`, all of which must be among `allowed`.
pub fn devices_among(list: &Handles<Device>, allowed: &[Ref<Device>]) -> Result<Vec<Ref<Device>>> {
    let devices = list.optional()?.map(|device| device.get());
    let devices: Vec<_> = devices.collect::<Result<_>>()?;
    let are_allowed = devices.iter().all(|device| allowed.contains(device));
    ensure(are_allowed, CL_INVALID_DEVICE)?;
    Ok(devices)
}

pub fn create_with_binary(context: Handle<Context>, binaries: Binaries) -> Result<Ref<Program>> {
    let context = context.get()?;
    let devices = devices_among(&binaries.devices, &context.devices)?;
    ensure(!devices.is_empty(), CL_INVALID_VALUE)?;
    let read = |(image, verdict): (Bytes, Out<cl_int>)| {
        let bytes = image.get().filter(|bytes| !bytes.is_empty());
        let binary = bytes.ok_or(CL_INVALID_VALUE).and_then(|bytes| {
            (Binary::from_bytes(bytes).inspect_err(|cause| context.explain(cause)))
                .or(Err(CL_INVALID_BINARY))
        });
        verdict.write(binary.as_ref().err().copied().unwrap_or(CL_SUCCESS));
        binary
    };
    // Every binary gets its verdict, also after a bad one.
    let outcomes = Vec::from_iter(
        binaries
            .images
            .ok_or(CL_INVALID_VALUE)?
            .into_iter()
            .map(read),
    );
    let binaries: Vec<_> = outcomes.into_iter().collect::<Result<_>>()?;
    let pairs = devices.into_iter().zip(binaries).collect();
    Ok(Program::with_binaries(context, pairs))
}

/// There are no built-in kernels, so every name is wrong.
pub fn create_with_built_in_kernels(
    context: Handle<Context>,
    devices: Handles<Device>,
    _names: Option<&[u8]>,
) -> Result<Ref<Program>> {
    devices_among(&devices, &context.get()?.devices)?;
    Err(CL_INVALID_VALUE)
}

pub fn specialize(program: Handle<Program>, id: cl_uint, value: Bytes) -> Result<()> {
    let program = program.get()?;
    let Origin::Il {
        module, constants, ..
    } = &program.origin
    else {
        return Err(CL_INVALID_PROGRAM);
    };
    let size = module.specialization_size(id).ok_or(CL_INVALID_SPEC_ID)?;
    ensure(value.size == size, CL_INVALID_VALUE)?;
    let value = value.get().ok_or(CL_INVALID_VALUE)?;
    constants.lock().insert(id, value.to_vec());
    Ok(())
}

/// It follows program-scope destructors, which no device runs.
pub fn set_release_callback(program: Handle<Program>, callback: ObjectCallback) -> Result<()> {
    program.get()?;
    callback.required()?;
    Err(CL_INVALID_OPERATION)
}

pub fn get_info(program: Handle<Program>, name: cl_program_info, query: Query) -> Result<()> {
    let program = program.get()?;
    let binaries = || -> Vec<Vec<u8>> {
        let image = |build: &Build| build.binary.as_ref().map(|binary| binary.to_bytes());
        let state = program.state();
        let images = state.builds.iter().map(image);
        images.map(Option::unwrap_or_default).collect()
    };
    match (name, &program.origin) {
        (CL_PROGRAM_REFERENCE_COUNT, _) => query.uint(program.references()),
        (CL_PROGRAM_CONTEXT, _) => query.object(&program.context),
        (CL_PROGRAM_NUM_DEVICES, _) => query.uint(program.devices.len() as cl_uint),
        (CL_PROGRAM_DEVICES, _) => query.objects(&program.devices),
        (CL_PROGRAM_SOURCE, Origin::Source(source)) => query.text(source),
        (CL_PROGRAM_SOURCE, _) => query.text(""),
        (CL_PROGRAM_IL, Origin::Il { bytes, .. }) => query.list(bytes),
        (CL_PROGRAM_IL, _) => query.list::<u8>(&[]),
        (CL_PROGRAM_BINARY_SIZES, _) => {
            query.list(&Vec::from_iter(binaries().iter().map(Vec::len)))
        }
        (CL_PROGRAM_BINARIES, _) => query.blocks(&binaries()),
        (CL_PROGRAM_NUM_KERNELS, _) => query.size(program.state().code()?.kernels.len() as u64),
        (CL_PROGRAM_KERNEL_NAMES, _) => {
            let code = program.state().code()?;
            let names = code.kernels.iter().map(|kernel| kernel.name.as_str());
            query.text(Vec::from_iter(names).join(";"))
        }
        (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
            program.state().code()?;
            query.flag(false)
        }
        _ => Err(CL_INVALID_VALUE),
    }
}

pub fn get_build_info(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_program_build_info,
    query: Query,
) -> Result<()> {
    let program = program.get()?;
    let index = program.index_of(&device.get()?).ok_or(CL_INVALID_DEVICE)?;
    let state = program.state();
    let build = &state.builds[index];
    match name {
        CL_PROGRAM_BUILD_STATUS => query.int(build.status),
        CL_PROGRAM_BUILD_OPTIONS => query.text(&build.options),
        CL_PROGRAM_BUILD_LOG => query.text(&build.log.0),
        CL_PROGRAM_BINARY_TYPE => query.uint(match build.binary.as_ref().map(|b| b.kind) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            let data = build.executable.as_ref().map(|built| &built.code.data);
            query.size(data.map_or(0, |data| data.bytes.len() as u64))
        }
        _ => Err(CL_INVALID_VALUE),
    }
}
