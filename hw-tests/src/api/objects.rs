//! Reference counts, destructors, and the API's extensions.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr::null;
use std::sync::mpsc;

use opencl_client::sys::*;

use super::status;
use crate::clients::{Setup, devices};
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

pub fn rung() -> Rung {
    let mut cases = cases![
        a_reference_count_is_the_programs_own,
        destructors_run_latest_first_and_children_first,
        devices_are_listed_by_type,
        maps_are_counted,
        an_unmap_after_a_failed_map_changes_nothing,
        the_suggested_local_size_is_the_one_used,
        the_timers_advance,
        core_calls_answer_to_their_extensions_names,
    ];
    cases.push(case!(devices_differ_in_uuid_and_pci_address).with_simulated_gpus(2));
    Rung::new(
        "objects",
        "objects are counted, destroyed and described as specified",
        cases,
    )
}

fn a_reference_count_is_the_programs_own() -> Outcome {
    let setup = Setup::new()?;
    let buffer = setup.buffer(&[0u8; 256])?;
    let _part = buffer.sub_buffer(128, 128)?;
    let gate = setup.context.user_event()?;
    let _held = setup.queue.fill(&buffer, 0, 256, &[1u8], &[&gate])?;
    assert_eq!(setup.context.info::<u32>(CL_CONTEXT_REFERENCE_COUNT)?, 1);
    assert_eq!(setup.queue.info::<u32>(CL_QUEUE_REFERENCE_COUNT)?, 1);
    assert_eq!(gate.info::<u32>(CL_EVENT_REFERENCE_COUNT)?, 1);
    assert_eq!(buffer.clone().info::<u32>(CL_MEM_REFERENCE_COUNT)?, 2);
    assert_eq!(buffer.info::<u32>(CL_MEM_REFERENCE_COUNT)?, 1);
    Ok(gate.complete()?)
}

fn destructors_run_latest_first_and_children_first() -> Outcome {
    // cl-sys stops at OpenCL 2.2.
    unsafe extern "C" {
        fn clSetContextDestructorCallback(
            _: cl_context,
            _: unsafe extern "C" fn(cl_context, *mut c_void),
            _: *mut c_void,
        ) -> i32;
    }
    unsafe extern "C" fn report(_: cl_context, sender: *mut c_void) {
        // SAFETY: this is the box that was leaked below.
        let sender = unsafe { Box::from_raw(sender.cast::<mpsc::Sender<&str>>()) };
        sender.send("context").unwrap();
    }
    let (sender, calls) = mpsc::channel();
    let setup = Setup::new()?;
    let parent = setup.context.buffer(0, 256)?;
    let child = parent.sub_buffer(0, 128)?;
    for (buffer, name) in [(&child, "child"), (&parent, "early"), (&parent, "late")] {
        let sender = sender.clone();
        buffer.on_destruction(move || sender.send(name).unwrap())?;
    }
    let sender = Box::into_raw(Box::new(sender)).cast();
    // SAFETY: `report` takes the box back.
    let code = unsafe { clSetContextDestructorCallback(setup.context.raw(), report, sender) };
    assert_eq!(code, CL_SUCCESS);
    drop((setup, parent));
    assert!(calls.try_recv().is_err());
    drop(child);
    assert_eq!(Vec::from_iter(calls), ["child", "late", "early", "context"]);
    Ok(())
}

fn devices_are_listed_by_type() -> Outcome {
    let platform = devices(1)?[0].info::<usize>(CL_DEVICE_PLATFORM)? as cl_platform_id;
    for (types, expected) in [
        (CL_DEVICE_TYPE_DEFAULT, CL_SUCCESS),
        (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU, CL_SUCCESS),
        (CL_DEVICE_TYPE_ALL as i32 as u64, CL_SUCCESS),
        (CL_DEVICE_TYPE_CPU, CL_DEVICE_NOT_FOUND),
        (1 << 20, CL_INVALID_DEVICE_TYPE),
    ] {
        let mut count = 7;
        let code = status!(clGetDeviceIDs(
            platform,
            types,
            0,
            std::ptr::null_mut(),
            &mut count
        ));
        assert_eq!(
            (code, count > 0),
            (expected, expected == CL_SUCCESS),
            "{types:#x}"
        );
    }
    Ok(())
}

fn maps_are_counted() -> Outcome {
    let setup = Setup::new()?;
    let buffer = setup.buffer(&[5u8; 64])?;
    let (first, _) = setup.queue.map(&buffer, CL_MAP_READ, 0, 64, &[])?;
    let (second, _) = setup.queue.map(&buffer, CL_MAP_READ, 0, 8, &[])?;
    assert_eq!(buffer.info::<u32>(CL_MEM_MAP_COUNT)?, 2);
    setup.queue.unmap(second, &[])?.wait()?;
    assert_eq!(buffer.info::<u32>(CL_MEM_MAP_COUNT)?, 1);
    assert_eq!(first.load::<u8>(), [5; 64]);
    Ok(())
}

fn an_unmap_after_a_failed_map_changes_nothing() -> Outcome {
    let setup = Setup::new()?;
    let (buffer, gate) = (setup.buffer(&[5u8; 64])?, setup.context.user_event()?);
    let (mapping, _) = setup
        .queue
        .start_map(&buffer, CL_MAP_WRITE, 0, 64, &[&gate])?;
    gate.set(-1)?;
    setup.queue.unmap(mapping, &[])?.wait()?;
    assert_eq!(setup.read::<u8>(&buffer)?, [5; 64]);
    Ok(())
}

fn extension_function(setup: &Setup, name: &CStr) -> anyhow::Result<*mut c_void> {
    let platform = setup.device.info::<usize>(CL_DEVICE_PLATFORM)? as cl_platform_id;
    let function = status!(clGetExtensionFunctionAddressForPlatform(
        platform,
        name.as_ptr()
    ));
    anyhow::ensure!(!function.is_null(), "{name:?} is missing");
    Ok(function)
}

fn the_suggested_local_size_is_the_one_used() -> Outcome {
    type Suggest = unsafe extern "C" fn(
        cl_command_queue,
        cl_kernel,
        u32,
        *const usize,
        *const usize,
        *mut usize,
    ) -> i32;
    let setup = Setup::new()?;
    let source =
        "kernel void k(global ulong *out) { if (!get_global_id(0)) *out = get_local_size(0); }";
    let out = setup.buffer(&[0usize])?;
    let kernel = setup.context.build(source, "")?.kernel("k", &[&out])?;
    let suggest = extension_function(&setup, c"clGetKernelSuggestedLocalWorkSizeKHR")?;
    for global in [1, 509, 1000, 1 << 14] {
        let mut local = 0;
        // SAFETY: this is the extension's signature, and each list has one size.
        let code = unsafe {
            let suggest = transmute::<*mut c_void, Suggest>(suggest);
            suggest(
                setup.queue.raw(),
                kernel.raw(),
                1,
                null(),
                &global,
                &mut local,
            )
        };
        setup.queue.launch(&kernel, global, &[])?;
        assert_eq!((code, setup.read::<usize>(&out)?), (0, vec![local]));
    }
    Ok(())
}

fn core_calls_answer_to_their_extensions_names() -> Outcome {
    type MakeQueue =
        unsafe extern "C" fn(cl_context, cl_device_id, *const u64, *mut i32) -> cl_command_queue;
    type MakeProgram = unsafe extern "C" fn(cl_context, *const u8, usize, *mut i32) -> cl_program;
    let (setup, spirv) = (Setup::new()?, super::modules::spirv());
    let make_queue = extension_function(&setup, c"clCreateCommandQueueWithPropertiesKHR")?;
    let make_program = extension_function(&setup, c"clCreateProgramWithILKHR")?;
    let (context, device, mut code) = (setup.context.raw(), setup.device.raw(), 0);
    // SAFETY: these are the extensions' signatures, and the module is passed with its length.
    let (queue, program) = unsafe {
        let make_queue = transmute::<*mut c_void, MakeQueue>(make_queue);
        let make_program = transmute::<*mut c_void, MakeProgram>(make_program);
        (
            make_queue(context, device, null(), &mut code),
            make_program(context, spirv.as_ptr(), spirv.len(), &mut code),
        )
    };
    assert_eq!(status!(clReleaseCommandQueue(queue)), CL_SUCCESS);
    assert_eq!(status!(clReleaseProgram(program)), CL_SUCCESS);
    Ok(())
}

fn devices_differ_in_uuid_and_pci_address() -> Outcome {
    const CL_DEVICE_UUID_KHR: u32 = 0x106a;
    const CL_DEVICE_PCI_BUS_INFO_KHR: u32 = 0x410f;
    let devices = devices(2)?;
    for name in [CL_DEVICE_UUID_KHR, CL_DEVICE_PCI_BUS_INFO_KHR] {
        assert_ne!(
            devices[0].info::<[u8; 16]>(name)?,
            devices[1].info::<[u8; 16]>(name)?
        );
    }
    Ok(())
}

fn the_timers_advance() -> Outcome {
    let setup = Setup::new()?;
    let queue = setup
        .context
        .queue(setup.device, CL_QUEUE_PROFILING_ENABLE)?;
    let (mut before, mut after) = ([0u64; 2], [0u64; 2]);
    let read = |[device, host]: &mut [u64; 2]| {
        status!(clGetDeviceAndHostTimer(setup.device.raw(), device, host))
    };
    assert_eq!(read(&mut before), 0);
    let fill = queue.fill(&setup.context.buffer(0, 64)?, 0, 64, &[0u8], &[])?;
    fill.wait()?;
    assert_eq!(read(&mut after), 0);
    assert!([before[0], fill.times()?.queued, after[0]].is_sorted());
    assert!(before[1] < after[1]);
    Ok(())
}
