//! Bad input gets its error and a log that names the cause, and the context goes on working.

use std::ptr::{null, null_mut};

use anyhow::ensure;
use opencl_client::process::Finished;
use opencl_client::sys::*;
use opencl_client::{Rectangle, code};

use super::modules::spirv;
use super::status;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

pub fn rung() -> Rung {
    let mut cases = cases![
        a_syntax_error_is_placed_in_the_source,
        malformed_spirv_names_its_fault,
        every_cut_of_a_binary_is_refused,
        offsets_that_overflow_are_refused,
    ];
    cases
        .push(case!(a_full_printf_buffer_loses_only_output).judged_by(prints_what_printf_accepted));
    Rung::new("bad-input", "bad input says why, and harms nothing", cases)
}

fn assert_usable(setup: &Setup) -> Outcome {
    assert_eq!(
        setup.answer(&setup.build(setup.context.il(&spirv())?, "")?)?,
        42
    );
    Ok(())
}

fn a_syntax_error_is_placed_in_the_source() -> Outcome {
    let setup = Setup::new()?;
    let strings: [&[u8]; 2] = [
        b"\xef\xbb\xbf// caf\xe9\r\nkernel void k(global int *o) {\r\n",
        b"  *o = 1 }\r\n",
    ];
    let program = setup.context.source(&strings)?;
    assert_eq!(code(program.build(&[], "")), CL_BUILD_PROGRAM_FAILURE);
    let log = program.log(setup.device)?;
    assert!(log.contains(":3:9: error: expected ';'"), "{log}");
    assert_usable(&setup)
}

fn malformed_spirv_names_its_fault() -> Outcome {
    const STORE: u32 = 3 << 16 | 62;
    let setup = Setup::new()?;
    let words = Vec::from_iter(spirv().chunks(4).map(bytemuck::pod_read_unaligned::<u32>));
    let store = words
        .iter()
        .position(|&word| word == STORE)
        .expect("the module stores");
    // Through a number, of a type, and of a value that does not exist.
    for operands in [[2, 2], [7, 4], [7, 1000]] {
        let mut words = words.clone();
        words[store + 1..][..2].copy_from_slice(&operands);
        let program = setup.context.il(bytemuck::cast_slice(&words))?;
        assert_eq!(code(program.build(&[], "")), CL_BUILD_PROGRAM_FAILURE);
        let log = program.log(setup.device)?;
        assert!(
            log.contains("SPIR-V") && log.contains("answer"),
            "{operands:?}: {log}"
        );
    }
    assert_usable(&setup)
}

fn every_cut_of_a_binary_is_refused() -> Outcome {
    let setup = Setup::new()?;
    let binary = setup.build(setup.context.il(&spirv())?, "")?.to_binary()?;
    for length in 1..binary.len() {
        assert_eq!(
            code(setup.context.binary(setup.device, &binary[..length])),
            CL_INVALID_BINARY,
            "{length}"
        );
    }
    assert_usable(&setup)
}

/// Each sum or product would wrap around to a place inside the buffer.
fn offsets_that_overflow_are_refused() -> Outcome {
    const BACK: usize = 4usize.wrapping_neg();
    const HALF: usize = 1 << 63;
    let setup = Setup::new()?;
    let (queue, one, other) = (
        &setup.queue,
        setup.buffer(&[7u8; 64])?,
        setup.buffer(&[9u8; 64])?,
    );
    let mut codes = vec![
        code(queue.read(&one, BACK, &mut [0u8; 8], &[])),
        code(queue.write(&one, BACK, &[0u8; 8], &[])),
    ];
    for (offset, size) in [(BACK, 8), (8, BACK), (HALF, HALF)] {
        codes.extend([
            code(queue.copy((&one, offset), (&other, 8), size, &[])),
            code(queue.copy((&one, 8), (&other, offset), size, &[])),
            code(queue.fill(&one, offset, size, &[0u8], &[])),
            code(queue.map(&one, CL_MAP_WRITE, offset, size, &[])),
        ]);
    }
    let mut host = [0u8; 64];
    for (origin, region, pitches) in [
        ([BACK, 0, 0], [8, 1, 1], [8, 8]),
        ([0, HALF, 0], [8, 1, 1], [8, 8]),
        ([0, 0, HALF], [8, 1, 1], [8, 8]),
        ([0; 3], [8, 3, 1], [HALF, 0]),
        ([0; 3], [8, 1, 3], [8, HALF]),
        ([0; 3], [8, HALF + 1, 1], [0, 0]),
        ([0; 3], [1 << 32, 1 << 32, 1], [0, 0]),
    ] {
        codes.push(code(queue.copy_rectangle(
            &one,
            &other,
            Rectangle {
                origin,
                region,
                pitches,
            },
            &[],
        )));
        let ([row, slice], start, host) = (pitches, [0; 3], host.as_mut_ptr().cast());
        codes.push(status!(clEnqueueReadBufferRect(
            queue.raw(),
            one.raw(),
            CL_TRUE,
            origin.as_ptr(),
            start.as_ptr(),
            region.as_ptr(),
            row,
            slice,
            0,
            0,
            host,
            0,
            null(),
            null_mut()
        )));
    }
    assert_eq!(codes, vec![CL_INVALID_VALUE; codes.len()]);
    assert_eq!(
        [setup.read::<u8>(&one)?, setup.read(&other)?],
        [[7; 64], [9; 64]]
    );
    assert_eq!(host, [0; 64]);
    Ok(())
}

fn a_full_printf_buffer_loses_only_output() -> Outcome {
    const RECORD_BYTES: usize = 128;
    let source = r#"
        kernel void chatter(global int *results) {
            results[get_global_id(0)] = printf("%v16ld\n", (long16)5);
        }"#;
    let setup = Setup::new()?;
    let too_many = setup.device.info::<usize>(CL_DEVICE_PRINTF_BUFFER_SIZE)? / RECORD_BYTES + 64;
    let results = setup.buffer(&vec![1; too_many])?;
    let kernel = setup
        .context
        .build(source, "")?
        .kernel("chatter", &[&results])?;
    setup.queue.launch(&kernel, too_many, &[])?.wait()?;
    let count = |all: &[i32], result| all.iter().filter(|&&each| each == result).count();
    let all = setup.read(&results)?;
    let (printed, lost) = (count(&all, 0), count(&all, -1));
    assert!(
        printed + lost == too_many && lost > 0 && printed > too_many / 2,
        "{printed} and {lost}"
    );

    setup.queue.task(&kernel, &[])?.wait()?;
    println!("{}", printed + 1);
    Ok(())
}

fn prints_what_printf_accepted(process: &Finished) -> Outcome {
    process.succeeded()?;
    let lines = Vec::from_iter(process.stdout.lines());
    let (accepted, printed) = lines.split_last().expect("the case prints a count");
    ensure!(
        printed.len() == accepted.parse::<usize>()?,
        "{} lines, not {accepted}",
        printed.len()
    );
    ensure!(
        printed.iter().all(|line| *line == ["5"; 16].join(",")),
        "a line is damaged"
    );
    Ok(())
}
