//! `KATYDID_REHEARSE`: a bad kernel is stopped before it reaches a channel.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};

use super::{Reports, SIMULATOR_ONLY};
use crate::case;
use crate::clients::{Setup, assert_same, devices};
use crate::ladder::{Case, Outcome, Rung};

const CHECKER: &str = "./checker";

pub fn rung() -> Rung {
    let with_checker = |case: Case| case.with_env("KATYDID_REHEARSE_CHECKER", CHECKER);
    let cases = [
        case!(it_sees_earlier_results_and_changes_nothing),
        case!(an_overrun_by_the_last_group_is_refused).simulator_only(SIMULATOR_ONLY),
        case!(the_log_has_the_cause_before_the_wait_returns)
            .simulator_only(SIMULATOR_ONLY)
            .with_env("KATYDID_LOG", "warn")
            .judged_by(|process| {
                process.succeeded()?;
                let is_told = process.stderr.contains("refused in rehearsal");
                ensure!(is_told, "the log lacks the cause");
                Ok(())
            }),
        with_checker(case!(the_checker_sees_each_kernel_once)),
        with_checker(case!(the_drivers_own_kernels_are_rehearsed)),
        with_checker(case!(a_recorded_kernel_is_rehearsed)),
        with_checker(case!(the_checker_can_refuse_a_kernel)),
    ];
    Rung::new(
        "rehearsal",
        "a kernel can be tried on the simulator before a GPU runs it",
        cases.map(|case| case.with_env("KATYDID_REHEARSE", "1")),
    )
}

const SOURCE: &str = "
    kernel void number(global uint *places) { places[get_global_id(0)] = get_global_id(0); }
    kernel void count(global uint *counts, global const uint *places) {
        counts[places[get_global_id(0)]]++;
    }";
const ITEMS: usize = 40_000;

/// Gives the counts after `count` has run `times` times.
fn count(setup: &Setup, times: usize) -> Result<Vec<u32>> {
    let program = setup.context.build(SOURCE, "")?;
    let (counts, places) = (
        setup.buffer(&[0u32; ITEMS])?,
        setup.buffer(&[!0u32; ITEMS])?,
    );
    let gate = setup.context.user_event()?;
    let number = program.kernel("number", &[&places])?;
    setup.queue.launch(&number, ITEMS, &[&gate])?;
    let count = program.kernel("count", &[&counts, &places])?;
    for _ in 0..times {
        setup.queue.launch(&count, ITEMS, &[])?;
    }
    gate.complete()?;
    setup.read(&counts)
}

fn it_sees_earlier_results_and_changes_nothing() -> Outcome {
    assert_same(&count(&Setup::new()?, 2)?, &[2; ITEMS], "the counts");
    Ok(())
}

/// Gives what the context is told of a launch of `items` over `ITEMS` words, which must fail.
fn refusal(items: usize) -> Result<String> {
    let (device, reports) = (devices(1)?[0], Reports::default());
    let context = reports.context(device)?;
    let queue = context.queue(device, 0)?;
    let places = context.buffer_copying(0, &[7u32; ITEMS])?;
    let kernel = context.build(SOURCE, "")?.kernel("number", &[&places])?;
    let outcome = queue.launch(&kernel, items, &[])?.wait();
    ensure!(outcome.is_err(), "the launch passed");
    assert_same(&queue.read_all(&places, &[])?, &[7u32; ITEMS], "the buffer");
    reports.expect_one()?;
    Ok(reports.all().concat())
}

fn an_overrun_by_the_last_group_is_refused() -> Outcome {
    let report = refusal(ITEMS + 256)?;
    let names_it = report.contains("number") && report.contains("outside global memory");
    ensure!(names_it, "{report}");
    Ok(())
}

fn the_log_has_the_cause_before_the_wait_returns() -> Outcome {
    let setup = Setup::new()?;
    let places = setup.buffer(&[7u32; ITEMS])?;
    let program = setup.context.build(SOURCE, "")?;
    let kernel = program.kernel("number", &[&places])?;
    let outcome = setup.queue.launch(&kernel, ITEMS + 256, &[])?.wait();
    // SAFETY: `_exit` has no preconditions. It gives no other thread time to write.
    unsafe { libc::_exit(outcome.is_ok().into()) }
}

fn install_checker(script: &str) -> Outcome {
    fs::write(CHECKER, format!("#!/bin/sh\n{script}\n"))?;
    Ok(fs::set_permissions(
        CHECKER,
        PermissionsExt::from_mode(0o755),
    )?)
}

fn the_checker_sees_each_kernel_once() -> Outcome {
    install_checker("wc -c >>sizes")?;
    count(&Setup::new()?, 3)?;
    let sizes = fs::read_to_string("sizes")?;
    let is_code = |size: &str| {
        size.parse()
            .is_ok_and(|n: u32| n > 0 && n.is_multiple_of(16))
    };
    ensure!(
        sizes.lines().count() == 2 && sizes.lines().all(is_code),
        "{sizes}"
    );
    Ok(())
}

fn the_checker_can_refuse_a_kernel() -> Outcome {
    install_checker("echo not today >&2; exit 1")?;
    let report = refusal(ITEMS)?;
    ensure!(report.contains("not today"), "{report}");
    Ok(())
}

fn the_drivers_own_kernels_are_rehearsed() -> Outcome {
    install_checker("echo >>calls")?;
    let (setup, bytes) = (Setup::new()?, 4 * ITEMS);
    let [from, to] = [(); 2].map(|()| setup.context.buffer(0, bytes));
    let (from, to) = (from?, to?);
    for value in [1u32, 2] {
        setup.queue.fill(&from, 0, bytes, &[value], &[])?;
        setup.queue.copy((&from, 0), (&to, 0), bytes, &[])?;
        assert_same(&setup.read(&to)?, &[value; ITEMS], "the copy");
    }
    assert_eq!(fs::read_to_string("calls")?.lines().count(), 2);
    Ok(())
}

fn a_recorded_kernel_is_rehearsed() -> Outcome {
    install_checker("exit 1")?;
    let setup = Setup::new()?;
    let places = setup.buffer(&[7u32; ITEMS])?;
    let program = setup.context.build(SOURCE, "")?;
    let recording = setup.queue.command_buffer()?;
    recording.launch(&program.kernel("number", &[&places])?, ITEMS, &[])?;
    recording.finalize()?;
    for _ in 0..2 {
        let outcome = setup.queue.replay(&recording, &[])?.wait();
        ensure!(outcome.is_err(), "the replay passed");
    }
    assert_same(&setup.read(&places)?, &[7u32; ITEMS], "the buffer");
    Ok(())
}
