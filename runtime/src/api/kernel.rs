//! Kernel objects, their arguments and their limits.

use isa_abi::{Arg, ArgKind, ImageAccess};
use opencl_sys::*;

use super::arguments::{Bytes, Handle, OutList};
use super::query::Query;
use crate::compiler::features;
use crate::core::group_size::WARP;
use crate::core::{Argument, Device, Entry, Kernel, Memory, Origin, Program, Sampler};
use crate::object::Ref;
use crate::{Result, ensure};

pub fn create(program: Handle<Program>, name: Option<&[u8]>) -> Result<Ref<Kernel>> {
    let (program, name) = (program.get()?, name.ok_or(CL_INVALID_VALUE)?);
    program.load_executable_binaries();
    Kernel::create(&program, name)
}

pub fn create_all(program: Handle<Program>, out: OutList<cl_kernel>) -> Result<()> {
    let program = program.get()?;
    program.load_executable_binaries();
    let code = program.state().code()?;
    // A kernel that differs between devices is left out.
    let kernels: Vec<_> = (code.kernels.iter())
        .filter_map(|kernel| Kernel::create(&program, kernel.name.as_bytes()).ok())
        .collect();
    if out.wants_items() {
        ensure(kernels.len() <= out.room, CL_INVALID_VALUE)?;
        out.write(&Vec::from_iter(kernels.into_iter().map(|k| k.hand_over())));
    } else {
        out.count.write(kernels.len() as cl_uint);
    }
    Ok(())
}

pub fn duplicate(kernel: Handle<Kernel>) -> Result<Ref<Kernel>> {
    Ok(kernel.get()?.duplicate())
}

pub fn parameter(kernel: &Kernel, index: cl_uint) -> Result<&Arg> {
    (kernel.info().args.get(index as usize)).ok_or(CL_INVALID_ARG_INDEX)
}

pub fn set_argument(kernel: Handle<Kernel>, index: cl_uint, value: Bytes) -> Result<()> {
    let kernel = kernel.get()?;
    let set = |argument: Argument| kernel.set(index as usize, argument);
    match parameter(&kernel, index)?.kind {
        ArgKind::Value { size } => {
            ensure(!value.is_null(), CL_INVALID_ARG_VALUE)?;
            ensure(value.size == size as usize, CL_INVALID_ARG_SIZE)?;
            set(Argument::Value(value.get().ok_or(CL_INVALID_ARG_VALUE)?));
        }
        ArgKind::Local { .. } => {
            ensure(value.is_null(), CL_INVALID_ARG_VALUE)?;
            ensure(value.size > 0, CL_INVALID_ARG_SIZE)?;
            set(Argument::Local(value.size as u64));
        }
        ArgKind::Global | ArgKind::Constant => match memory_argument(&kernel, &value)? {
            None => set(Argument::NULL),
            Some(buffer) if buffer.image.is_none() => set(Argument::Buffer(&buffer, 0)),
            Some(_) => return Err(CL_INVALID_MEM_OBJECT),
        },
        ArgKind::Image { shape, access } => {
            ensure(!value.is_null(), CL_INVALID_ARG_VALUE)?;
            let memory = memory_argument(&kernel, &value)?.ok_or(CL_INVALID_MEM_OBJECT)?;
            let image = memory.image.ok_or(CL_INVALID_MEM_OBJECT)?;
            let forbidding = match access {
                ImageAccess::ReadOnly => CL_MEM_WRITE_ONLY,
                ImageAccess::WriteOnly => CL_MEM_READ_ONLY,
                ImageAccess::ReadWrite => 0,
            };
            ensure(
                image.shape == shape && memory.flags & forbidding == 0,
                CL_INVALID_ARG_VALUE,
            )?;
            set(Argument::Image(&memory, &image));
        }
        ArgKind::Sampler => {
            ensure(value.size == size_of::<cl_sampler>(), CL_INVALID_ARG_SIZE)?;
            set(Argument::Value(
                &value.handle::<Sampler>().get()?.bits.to_le_bytes(),
            ));
        }
    }
    Ok(())
}

fn memory_argument(kernel: &Kernel, value: &Bytes) -> Result<Option<Ref<Memory>>> {
    ensure(value.size == size_of::<cl_mem>(), CL_INVALID_ARG_SIZE)?;
    let memory = value.handle::<Memory>().optional()?;
    let is_foreign = (memory.as_ref()).is_some_and(|some| some.context != kernel.program.context);
    ensure(!is_foreign, CL_INVALID_MEM_OBJECT)?;
    Ok(memory)
}

pub fn get_info(kernel: Handle<Kernel>, name: cl_kernel_info, query: Query) -> Result<()> {
    let kernel = kernel.get()?;
    match name {
        CL_KERNEL_FUNCTION_NAME => query.text(&kernel.info().name),
        CL_KERNEL_NUM_ARGS => query.uint(kernel.info().args.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => query.uint(kernel.references()),
        CL_KERNEL_CONTEXT => query.object(&kernel.program.context),
        CL_KERNEL_PROGRAM => query.object(&kernel.program),
        CL_KERNEL_ATTRIBUTES => match kernel.program.origin {
            Origin::Source(_) | Origin::Link => query.text(&kernel.info().attributes),
            Origin::Il { .. } | Origin::Binary => query.text(""),
        },
        _ => Err(CL_INVALID_VALUE),
    }
}

pub fn get_argument_info(
    kernel: Handle<Kernel>,
    index: cl_uint,
    name: cl_kernel_arg_info,
    query: Query,
) -> Result<()> {
    let kernel = kernel.get()?;
    let arg = parameter(&kernel, index)?;
    ensure(
        kernel.describes_arguments(),
        CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
    )?;
    match name {
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => query.uint(match arg.kind {
            ArgKind::Global | ArgKind::Image { .. } => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            ArgKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgKind::Local { .. } => CL_KERNEL_ARG_ADDRESS_LOCAL,
            ArgKind::Value { .. } | ArgKind::Sampler => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => query.uint(match arg.kind {
            ArgKind::Image { access, .. } => match access {
                ImageAccess::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                ImageAccess::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                ImageAccess::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            },
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_NAME => query.text(&arg.name),
        CL_KERNEL_ARG_TYPE_NAME => query.text(&arg.type_name),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let bit = |holds, bit| if holds { u64::from(bit) } else { 0 };
            query.ulong(
                bit(arg.is_const, CL_KERNEL_ARG_TYPE_CONST)
                    | bit(arg.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT)
                    | bit(arg.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE),
            )
        }
        _ => Err(CL_INVALID_VALUE),
    }
}

/// A null device means the program's only one.
fn entry(kernel: &Kernel, device: Handle<Device>) -> Result<&Entry> {
    let device = match (device.optional()?, &kernel.program.devices[..]) {
        (Some(device), _) => device,
        (None, [only]) => only.clone(),
        (None, _) => return Err(CL_INVALID_DEVICE),
    };
    kernel.entry(&device).ok_or(CL_INVALID_DEVICE)
}

pub fn get_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_work_group_info,
    query: Query,
) -> Result<()> {
    let kernel = kernel.get()?;
    let entry = entry(&kernel, device)?;
    let info = entry.info();
    match name {
        CL_KERNEL_WORK_GROUP_SIZE => {
            let required = info
                .required_group_size
                .map_or(u32::MAX, |size| size.iter().product());
            query.size(info.code.max_group_size().min(required).into())
        }
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            query.sizes(&info.required_group_size.unwrap_or_default())
        }
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => query.size(WARP.into()),
        CL_KERNEL_LOCAL_MEM_SIZE => query.ulong(kernel.local_bytes(entry)),
        CL_KERNEL_PRIVATE_MEM_SIZE => query.ulong(info.code.private_bytes.into()),
        _ => Err(CL_INVALID_VALUE),
    }
}

/// A sub-group is a warp.
pub fn get_sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_kernel_sub_group_info,
    input: Bytes,
    query: Query,
) -> Result<()> {
    let kernel = kernel.get()?;
    let info = entry(&kernel, device)?.info();
    ensure(features::has("__opencl_c_subgroups"), CL_INVALID_OPERATION)?;
    let max_items = info.code.max_group_size();
    let sub_groups = |items: u64| items.div_ceil(WARP.into());
    // The product of the one to `most` sizes in the input.
    let product = |most| match input.get().map(<[u8]>::as_chunks) {
        Some((sizes, [])) if (1..=most).contains(&sizes.len()) => {
            let sizes = sizes.iter().copied().map(u64::from_ne_bytes);
            Ok(sizes.fold(1, u64::saturating_mul))
        }
        _ => Err(CL_INVALID_VALUE),
    };
    match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
            product(3).and_then(|_| query.size(WARP.into()))
        }
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => query.size(sub_groups(product(3)?)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let count = product(1)?;
            let dimensions = (query.room / size_of::<usize>()).clamp(1, 3);
            let fits = |local: &[u32; 3]| {
                let items: u32 = local[..dimensions].iter().product();
                (1..=max_items).contains(&items) && sub_groups(items.into()) == count
            };
            let row = u32::try_from(count).map_or(0, |count| count.saturating_mul(WARP));
            let local = Some(info.required_group_size.unwrap_or([row, 1, 1])).filter(fits);
            query.sizes(&local.unwrap_or_default()[..dimensions])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => query.size(sub_groups(max_items.into())),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => {
            query.size(info.required_sub_groups.unwrap_or(0).into())
        }
        _ => Err(CL_INVALID_VALUE),
    }
}
