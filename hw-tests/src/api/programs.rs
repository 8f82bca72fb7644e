//! Programs from binaries and SPIR-V, and by compiling and linking.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result};
use opencl_client::sys::*;
use opencl_client::{Context, Program, Range, code};

use super::modules::{spirv, spirv_with_modes, spirv_with_shared_function};
use super::status;
use crate::clients::{Setup, devices};
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

const ANSWER: &str = "kernel void answer(global int *out) { *out = VALUE; }";
const CALLER: &str = "int twice(int); kernel void answer(global int *out) { *out = twice(21); }";
const TWICE: &str = "int twice(int n) { return 2 * n; }";
/// Never regenerate this file: every release must read it.
const FORMAT_1: &[u8] = include_bytes!("format-1.bin");

pub fn rung() -> Rung {
    let mut cases = cases![
        a_binary_gives_the_program_back,
        a_binary_of_format_1_still_runs,
        an_executable_binary_needs_no_build,
        a_truncated_or_foreign_binary_is_refused,
        spirv_runs_with_its_specialisation_constant,
        malformed_spirv_is_refused,
        the_device_says_what_spirv_may_use,
        spirv_may_require_a_number_of_sub_groups,
        arrays_may_lack_a_length,
        spirv_modules_may_share_a_definition,
        objects_and_libraries_link,
        inline_functions_link_as_in_c99,
        a_failed_link_names_the_missing_function,
        headers_are_found_by_their_names,
        a_program_is_rebuilt_only_without_kernels,
    ];
    cases.push(case!(each_device_has_a_build_of_its_own).with_simulated_gpus(2));
    Rung::new(
        "programs",
        "binaries, SPIR-V, and separate compiling and linking",
        cases,
    )
}

fn compiled(setup: &Setup, source: &str) -> Result<Program> {
    let program = setup.context.source(&[source.as_bytes()])?;
    program.compile("", &[])?;
    Ok(program)
}

fn linked(setup: &Setup, inputs: &[&Program], options: &str) -> Result<Program> {
    let (program, outcome) = setup.context.link(inputs, options);
    outcome?;
    program.context("the link gave no program")
}

fn a_binary_gives_the_program_back() -> Outcome {
    let binary = Setup::new()?
        .context
        .build(ANSWER, "-DVALUE=42")?
        .to_binary()?;
    let setup = Setup::new()?;
    let program = setup.build(setup.context.binary(setup.device, &binary)?, "")?;
    assert_eq!(setup.answer(&program)?, 42);
    assert_eq!(program.to_binary()?, binary);
    Ok(())
}

fn a_binary_of_format_1_still_runs() -> Outcome {
    let setup = Setup::new()?;
    let program = setup.build(setup.context.binary(setup.device, FORMAT_1)?, "")?;
    assert_eq!(setup.answer(&program)?, 42);
    Ok(())
}

fn an_executable_binary_needs_no_build() -> Outcome {
    let setup = Setup::new()?;
    assert_eq!(
        setup.answer(&setup.context.binary(setup.device, FORMAT_1)?)?,
        42
    );
    Ok(())
}

fn a_truncated_or_foreign_binary_is_refused() -> Outcome {
    let setup = Setup::new()?;
    let mut damaged = FORMAT_1.to_vec();
    damaged[FORMAT_1.len() / 2] ^= 1;
    for bytes in [
        &FORMAT_1[..FORMAT_1.len() - 1],
        &FORMAT_1[..9],
        &damaged,
        b"\x7fELF\x02\x01\x01",
    ] {
        assert_eq!(
            code(setup.context.binary(setup.device, bytes)),
            CL_INVALID_BINARY
        );
    }
    Ok(())
}

fn spirv_modules_may_share_a_definition() -> Outcome {
    let setup = Setup::new()?;
    let object = |has_kernel| -> Result<Program> {
        let program = setup.context.il(&spirv_with_shared_function(has_kernel))?;
        program.compile("", &[])?;
        Ok(program)
    };
    let program = linked(&setup, &[&object(false)?, &object(true)?], "")?;
    assert_eq!(setup.answer(&program)?, 42);
    Ok(())
}

fn specialize(program: &Program, id: u32, value: &[u8]) -> i32 {
    // cl-sys does not declare it.
    unsafe extern "C" {
        fn clSetProgramSpecializationConstant(
            _: cl_program,
            _: u32,
            _: usize,
            _: *const c_void,
        ) -> i32;
    }
    // SAFETY: the value is passed with its size.
    unsafe {
        clSetProgramSpecializationConstant(program.raw(), id, value.len(), value.as_ptr().cast())
    }
}

fn spirv_runs_with_its_specialisation_constant() -> Outcome {
    const CL_INVALID_SPEC_ID: i32 = -71;
    let setup = Setup::new()?;
    let program = setup.build(setup.context.il(&spirv())?, "")?;
    assert_eq!(setup.answer(&program)?, 42);
    assert_eq!(specialize(&program, 6, &[0; 4]), CL_INVALID_SPEC_ID);
    assert_eq!(specialize(&program, 5, &[0; 2]), CL_INVALID_VALUE);
    assert_eq!(specialize(&program, 5, &7u32.to_le_bytes()), CL_SUCCESS);
    let program = setup.build(program, "")?;
    assert_eq!(setup.answer(&program)?, 7);
    let copy = setup.context.binary(setup.device, &program.to_binary()?)?;
    assert_eq!(setup.answer(&setup.build(copy, "")?)?, 7);
    Ok(())
}

fn malformed_spirv_is_refused() -> Outcome {
    let (setup, spirv) = (Setup::new()?, spirv());
    for bytes in [&spirv[..10], &spirv[..24], &spirv[4..], ANSWER.as_bytes()] {
        assert_eq!(code(setup.context.il(bytes)), CL_INVALID_VALUE);
    }
    Ok(())
}

fn device_list<T: Copy>(setup: &Setup, name: u32, blank: T) -> Vec<T> {
    let (device, mut items, mut size) = (setup.device.raw(), [blank; 256], 0);
    let (room, place) = (size_of_val(&items), items.as_mut_ptr().cast());
    let code = status!(clGetDeviceInfo(device, name, room, place, &mut size));
    assert_eq!(code, CL_SUCCESS);
    items[..size / size_of::<T>()].to_vec()
}

fn the_device_says_what_spirv_may_use() -> Outcome {
    const CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR: u32 = 0x12b9;
    const CL_DEVICE_SPIRV_EXTENSIONS_KHR: u32 = 0x12ba;
    const CL_DEVICE_SPIRV_CAPABILITIES_KHR: u32 = 0x12bb;
    let setup = Setup::new()?;
    let names = |query| {
        let pointers = device_list(&setup, query, null::<c_char>()).into_iter();
        // SAFETY: these queries answer with strings that last as long as the driver.
        Vec::from_iter(pointers.map(|name| unsafe { CStr::from_ptr(name) }))
    };
    let sets = names(CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR);
    assert_eq!(sets, [c"OpenCL.std"]);
    assert!(names(CL_DEVICE_SPIRV_EXTENSIONS_KHR).contains(&c"SPV_KHR_bit_instructions"));
    let capabilities = device_list(&setup, CL_DEVICE_SPIRV_CAPABILITIES_KHR, 0u32);
    let (shader, kernel, float16, pipes) = (1, 6, 9, 17);
    let listed = [shader, kernel, float16, pipes].map(|each| capabilities.contains(&each));
    assert_eq!(listed, [false, true, true, false]);
    Ok(())
}

fn spirv_may_require_a_number_of_sub_groups() -> Outcome {
    const CL_KERNEL_COMPILE_NUM_SUB_GROUPS: u32 = 0x11ba;
    let setup = Setup::new()?;
    // OpExecutionMode %1 SubgroupsPerWorkgroup 3
    let spirv = spirv_with_modes(&[(16, &[1, 36, 3])]);
    let out = setup.buffer(&[-1])?;
    let program = setup.build(setup.context.il(&spirv)?, "")?;
    let kernel = program.kernel("answer", &[&out])?;
    let mut count = 0usize;
    status!(clGetKernelSubGroupInfo(
        kernel.raw(),
        null_mut(),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS,
        0,
        null(),
        size_of::<usize>(),
        (&raw mut count).cast(),
        null_mut()
    ));
    assert_eq!(count, 3);
    let launch = |range| code(setup.queue.launch(&kernel, range, &[]));
    let range = || Range::new(&[960]);
    assert_eq!(launch(range().in_groups(&[64])), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(launch(range().in_groups(&[80])), CL_SUCCESS);
    assert_eq!(launch(range()), CL_SUCCESS);
    assert_eq!(setup.read::<i32>(&out)?, [42]);
    Ok(())
}

fn arrays_may_lack_a_length() -> Outcome {
    let setup = Setup::new()?;
    let user = r#"
        extern constant int table[];
        struct list { char count; int items[]; };
        struct gap { int before, none[0], after; };
        constant struct gap gaps[] = {{1, {}, 2}, {3, {}, 4}};
        kernel void answer(global int *out) {
            int words[3] = {1, 0, 8}, one = -*out;
            struct list *list = (struct list *)words;
            *out = table[one] + table[2] + list->items[list->count] + gaps[one].after
                + ("[0 x "[one] - '0');
        }"#;
    let table = compiled(&setup, "constant int table[] = {5, 10, 20};")?;
    let program = linked(&setup, &[&compiled(&setup, user)?, &table], "")?;
    assert_eq!(setup.answer(&program)?, 42);
    Ok(())
}

fn objects_and_libraries_link() -> Outcome {
    let setup = Setup::new()?;
    let (caller, twice) = (compiled(&setup, CALLER)?, compiled(&setup, TWICE)?);
    assert_eq!(
        code(caller.kernel("answer", &[])),
        CL_INVALID_PROGRAM_EXECUTABLE
    );
    assert_eq!(setup.answer(&linked(&setup, &[&caller, &twice], "")?)?, 42);

    let library = linked(&setup, &[&twice], "-create-library")?.to_binary()?;
    let library = setup.context.binary(setup.device, &library)?;
    let program = linked(&setup, &[&library, &caller], "")?;
    assert_eq!(setup.answer(&program)?, 42);

    let refusal = |input, options| code(setup.context.link(&[input], options).1);
    assert_eq!(refusal(&program, ""), CL_INVALID_OPERATION);
    assert_eq!(refusal(&twice, "-DX"), CL_INVALID_LINKER_OPTIONS);
    Ok(())
}

fn inline_functions_link_as_in_c99() -> Outcome {
    let setup = Setup::new()?;
    let object = |rest: &str| -> Result<Program> {
        let header = "inline int ten(int n) { static constant int t[] = {0, 10}; return t[n]; }";
        let program = setup.context.source(&[header, rest].map(str::as_bytes))?;
        program.compile("-cl-std=CL3.0 -Werror", &[])?;
        Ok(program)
    };
    let first = object("extern inline int eleven(void) { return ten(1) + 1; }")?;
    let second = object(
        "int eleven(void); inline int twice(int n) { return 2 * n; }
         kernel void answer(global int *out) { *out = twice(ten(1) + eleven()); }",
    )?;
    let external = compiled(&setup, TWICE)?;
    let program = linked(&setup, &[&first, &second, &external], "")?;
    assert_eq!(setup.answer(&program)?, 42);
    Ok(())
}

fn a_failed_link_names_the_missing_function() -> Outcome {
    let setup = Setup::new()?;
    let (program, outcome) = setup.context.link(&[&compiled(&setup, CALLER)?], "");
    assert_eq!(code(outcome), CL_LINK_PROGRAM_FAILURE);
    let log = program.context("no program")?.log(setup.device)?;
    assert!(log.contains("twice"), "{log}");
    Ok(())
}

fn headers_are_found_by_their_names() -> Outcome {
    let setup = Setup::new()?;
    let source = |text: &str| setup.context.source(&[text.as_bytes()]);
    let program = source(&format!("#include \"a/outer.h\"\n{ANSWER}"))?;
    let outer = source("#include <../inner.h>\n#define VALUE (INNER + 2)")?;
    let (inner, hidden) = (source("#define INNER 40")?, source("#error hidden")?);
    assert_eq!(code(program.compile("", &[])), CL_COMPILE_PROGRAM_FAILURE);
    program.compile(
        "",
        &[
            (c"a/outer.h", &outer),
            (c"../inner.h", &inner),
            (c"a/outer.h", &hidden),
        ],
    )?;
    assert_eq!(setup.answer(&linked(&setup, &[&program], "")?)?, 42);
    Ok(())
}

fn a_program_is_rebuilt_only_without_kernels() -> Outcome {
    let setup = Setup::new()?;
    let program = setup.context.build(ANSWER, "-DVALUE=1")?;
    let kernel = program.kernel("answer", &[])?;
    assert_eq!(code(program.build(&[], "-DVALUE=2")), CL_INVALID_OPERATION);
    assert_eq!(setup.answer(&program)?, 1);
    drop(kernel);
    assert_eq!(setup.answer(&setup.build(program, "-DVALUE=2")?)?, 2);
    Ok(())
}

fn each_device_has_a_build_of_its_own() -> Outcome {
    let devices = devices(2)?;
    let context = Context::new(&devices)?;
    let program = context.source(&[ANSWER.as_bytes()])?;
    let answer_on = |index: usize| -> opencl_client::Result<i32> {
        let (queue, out) = (context.queue(devices[index], 0)?, context.buffer(0, 4)?);
        queue.task(&program.kernel("answer", &[&out])?, &[])?;
        Ok(queue.read_all(&out, &[])?[0])
    };
    program.build(&devices[..1], "-DVALUE=1")?;
    assert_eq!(code(answer_on(1)), CL_INVALID_PROGRAM_EXECUTABLE);
    program.build(&devices[1..], "-DVALUE=2")?;
    assert_eq!([answer_on(0)?, answer_on(1)?], [1, 2]);
    Ok(())
}
