//! Kernel objects: arguments, clones, and the shapes of their groups.

use std::ffi::CStr;
use std::ptr::null_mut;

use opencl_client::sys::*;
use opencl_client::{Local, Range, code};

use super::status;
use crate::cases;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};

const GROUP_SIZES: &str = "
    kernel void any(global uint *out) { out[get_global_id(0)] = get_local_size(0); }
    __attribute__((reqd_work_group_size(4, 1, 1)))
    kernel void four(global uint *out) { out[get_global_id(0)] = get_local_size(0); }";

pub fn rung() -> Rung {
    let cases = cases![
        arguments_are_described,
        a_clone_keeps_the_arguments_that_it_was_made_with,
        local_arguments_are_aligned_apart_and_bounded,
        only_opencl_c_3_has_partial_groups,
        a_required_group_size_is_used_and_enforced,
        a_null_buffer_is_a_null_pointer,
    ];
    Rung::new(
        "kernel-objects",
        "arguments and group sizes follow the rules",
        cases,
    )
}

fn arguments_are_described() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void k(global const float4 *restrict in, local int *scratch, ulong n) {}";
    let program = setup.context.build(source, "-cl-kernel-arg-info")?;
    let kernel = program.kernel("k", &[])?;
    let ask = |index, name| {
        let mut answer = [0u8; 32];
        let place = answer.as_mut_ptr().cast();
        assert_eq!(
            status!(clGetKernelArgInfo(
                kernel.raw(),
                index,
                name,
                32,
                place,
                null_mut()
            )),
            0
        );
        answer
    };
    let number = |index, name| bytemuck::pod_read_unaligned::<u64>(&ask(index, name)[..8]);
    let expected = [
        (
            c"in",
            c"float4*",
            CL_KERNEL_ARG_ADDRESS_GLOBAL,
            CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT,
        ),
        (c"scratch", c"int*", CL_KERNEL_ARG_ADDRESS_LOCAL, 0),
        (c"n", c"ulong", CL_KERNEL_ARG_ADDRESS_PRIVATE, 0),
    ];
    for (index, (name, type_name, space, qualifiers)) in (0..).zip(expected) {
        assert_eq!(
            CStr::from_bytes_until_nul(&ask(index, CL_KERNEL_ARG_NAME))?,
            name
        );
        assert_eq!(
            CStr::from_bytes_until_nul(&ask(index, CL_KERNEL_ARG_TYPE_NAME))?,
            type_name
        );
        assert_eq!(
            number(index, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
            u64::from(space)
        );
        assert_eq!(number(index, CL_KERNEL_ARG_TYPE_QUALIFIER), qualifiers);
    }
    Ok(())
}

fn a_clone_keeps_the_arguments_that_it_was_made_with() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void k(global int *out, int at) { out[at] = 10 + at; }";
    let out = setup.buffer(&[0; 3])?;
    let kernel = setup.context.build(source, "")?.kernel("k", &[&out, &0])?;
    let clone = kernel.duplicate()?;
    kernel.set(1, &2)?;
    setup.queue.task(&kernel, &[])?;
    drop(kernel);
    setup.queue.task(&clone, &[])?;
    assert_eq!(setup.read::<i32>(&out)?, [10, 0, 12]);
    Ok(())
}

fn local_arguments_are_aligned_apart_and_bounded() -> Outcome {
    let setup = Setup::new()?;
    let source = "
        kernel void k(global uint *out, local volatile char *few, local volatile long16 *many, uint last) {
            local volatile char own[3];
            own[*out] = 1; few[0] = 2; many[0] = 3; many[last] = 4;
            out[0] = own[0]; out[1] = few[0]; out[2] = many[0].s0; out[3] = many[last].sf;
            out[4] = (size_t)many % 128;
        }";
    let most = setup.device.info::<u64>(CL_DEVICE_LOCAL_MEM_SIZE)? as usize - 128;
    let out = setup.buffer(&[0u32; 5])?;
    let last = most as u32 / 128 - 1;
    let program = setup.context.build(source, "")?;
    let kernel = program.kernel("k", &[&out, &Local(1), &Local(most), &last])?;
    setup.queue.task(&kernel, &[])?;
    assert_eq!(setup.read::<u32>(&out)?, [1, 2, 3, 4, 0]);
    for too_much in [2 * most, 1 << 32, usize::MAX] {
        kernel.set(2, &Local(too_much))?;
        assert_eq!(code(setup.queue.task(&kernel, &[])), CL_OUT_OF_RESOURCES);
    }
    Ok(())
}

fn only_opencl_c_3_has_partial_groups() -> Outcome {
    let setup = Setup::new()?;
    let out = setup.buffer(&[0u32; 7])?;
    for (options, expected) in [
        ("", CL_INVALID_WORK_GROUP_SIZE),
        (
            "-cl-std=CL3.0 -cl-uniform-work-group-size",
            CL_INVALID_WORK_GROUP_SIZE,
        ),
        ("-cl-std=CL3.0", CL_SUCCESS),
    ] {
        let kernel = setup
            .context
            .build(GROUP_SIZES, options)?
            .kernel("any", &[&out])?;
        let range = Range::new(&[7]).in_groups(&[4]);
        assert_eq!(code(setup.queue.launch(&kernel, range, &[])), expected);
    }
    assert_eq!(setup.read::<u32>(&out)?, [4, 4, 4, 4, 3, 3, 3]);
    Ok(())
}

fn a_required_group_size_is_used_and_enforced() -> Outcome {
    let setup = Setup::new()?;
    let out = setup.buffer(&[0u32; 8])?;
    let kernel = setup
        .context
        .build(GROUP_SIZES, "")?
        .kernel("four", &[&out])?;
    let wrong = setup
        .queue
        .launch(&kernel, Range::new(&[8]).in_groups(&[8]), &[]);
    assert_eq!(code(wrong), CL_INVALID_WORK_GROUP_SIZE);
    setup.queue.launch(&kernel, 8, &[])?;
    assert_eq!(setup.read::<u32>(&out)?, [4; 8]);
    Ok(())
}

fn a_null_buffer_is_a_null_pointer() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void k(global int *out, global int *maybe) { *out = maybe ? 1 : 2; }";
    let out = setup.buffer(&[0])?;
    let kernel = setup
        .context
        .build(source, "")?
        .kernel("k", &[&out, &out])?;
    kernel.set(1, &0u64)?;
    setup.queue.task(&kernel, &[])?;
    assert_eq!(setup.read::<i32>(&out)?, [2]);
    Ok(())
}
