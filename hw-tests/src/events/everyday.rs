//! What ordinary programs do with user events, barriers and callbacks.

use std::sync::mpsc;

use opencl_client::sys::{
    CL_COMMAND_USER, CL_COMPLETE, CL_EVENT_COMMAND_QUEUE, CL_EVENT_COMMAND_TYPE, CL_EVENT_CONTEXT,
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_PROFILING_COMMAND_QUEUED,
    CL_PROFILING_INFO_NOT_AVAILABLE, CL_RUNNING, CL_SUBMITTED,
};
use opencl_client::{Event, HostMemory, Range, code};

use super::stage::{
    FAILED, IN_ORDER, OUT_OF_ORDER, PATIENCE, Stage, assert_complete, assert_failed,
};
use crate::cases;
use crate::clients::assert_same;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    Rung::new(
        "events_everyday",
        "user events, barriers and callbacks do what ordinary programs expect",
        cases![
            a_fill_passes_a_kernel_that_is_held_on_the_same_buffer,
            a_user_event_describes_itself,
            tasks_follow_their_user_event_to_success_or_failure,
            a_barrier_holds_a_write_behind_a_held_write_kernel_and_map,
            a_launch_reports_submitted_running_and_complete,
        ],
    )
}

fn a_fill_passes_a_kernel_that_is_held_on_the_same_buffer() -> Outcome {
    let stage = Stage::new()?;
    let (queue, gate) = (stage.queue(OUT_OF_ORDER)?, stage.gate()?);
    let digits = stage.context.buffer(0, 4)?;
    let kernel = stage.append(&queue, &digits, 2, &[&gate])?;
    queue.fill(&digits, 0, 4, &[1u32], &[])?.wait()?;
    stage.assert_held([&kernel])?;
    gate.complete()?;
    kernel.wait()?;
    assert_eq!(stage.value(&digits)?, 12);
    Ok(())
}

fn a_user_event_describes_itself() -> Outcome {
    let stage = Stage::new()?;
    let gate = stage.gate()?;
    assert_eq!(gate.status()?, CL_SUBMITTED);
    assert_eq!(gate.info::<u32>(CL_EVENT_COMMAND_TYPE)?, CL_COMMAND_USER);
    assert_eq!(gate.info::<usize>(CL_EVENT_COMMAND_QUEUE)?, 0);
    assert_eq!(
        gate.info::<usize>(CL_EVENT_CONTEXT)?,
        stage.context.raw().addr()
    );
    assert_eq!(
        code(gate.time(CL_PROFILING_COMMAND_QUEUED)),
        CL_PROFILING_INFO_NOT_AVAILABLE
    );
    gate.complete()?;
    assert_eq!(gate.status()?, CL_COMPLETE);
    assert_eq!(
        code(gate.time(CL_PROFILING_COMMAND_QUEUED)),
        CL_PROFILING_INFO_NOT_AVAILABLE
    );
    Ok(())
}

fn tasks_follow_their_user_event_to_success_or_failure() -> Outcome {
    let stage = Stage::new()?;
    let queue = stage.queue(IN_ORDER)?;
    let digits = stage
        .context
        .buffer_using(HostMemory::zeroed(5).part(1, 4))?;
    let kernel = stage.program.kernel("append", &[&digits, &7u32])?;
    for status in [CL_COMPLETE, FAILED] {
        let gate = stage.gate()?;
        let tasks = (0..4)
            .map(|_| queue.task(&kernel, &[&gate]))
            .collect::<Result<Vec<_>, _>>()?;
        stage.assert_held(&tasks)?;
        gate.set(status)?;
        assert_eq!(gate.status()?, status);
        if status == CL_COMPLETE {
            tasks[3].wait()?;
            assert_complete(&tasks)?;
        } else {
            let waited = Event::wait_for_all(&Vec::from_iter(&tasks));
            assert_eq!(code(waited), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
            assert_failed(&tasks)?;
        }
        assert_eq!(stage.value(&digits)?, 7777);
    }
    Ok(())
}

fn a_barrier_holds_a_write_behind_a_held_write_kernel_and_map() -> Outcome {
    const WORDS: usize = 32 * 1024;
    let stage = Stage::new()?;
    for order in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, gate) = (stage.queue(order)?, stage.gate()?);
        let (first, second) = (
            stage.context.buffer(0, 4 * WORDS)?,
            stage.context.buffer(0, 4 * WORDS)?,
        );
        let write = queue.start_write(&first, 0, HostMemory::holding(&[6u32; WORDS]), &[&gate])?;
        let kernel = stage
            .program
            .kernel("step_each", &[&first, &1u32, &30u32])?;
        let launch = queue.launch(
            &kernel,
            Range::new(&[WORDS]).in_groups(&[32]),
            &[&gate, &write],
        )?;
        // No flags means reading and writing. The pointer comes now, and its bytes later.
        let (mapping, map) = queue.start_map(&first, 0, 0, 4 * WORDS, &[&launch])?;
        let barrier = queue.barrier(&[])?;
        let last = queue.start_write(&second, 0, HostMemory::holding(&[9u32; WORDS]), &[])?;
        let all = [&write, &launch, &map, &barrier, &last];
        stage.assert_held(all)?;
        gate.complete()?;
        queue.finish()?;
        assert_complete(all)?;
        assert_same(&mapping.load(), &[36u32; WORDS], "the mapping");
        assert_same(
            &queue.read_all(&second, &[])?,
            &[9u32; WORDS],
            "the second buffer",
        );
    }
    Ok(())
}

fn a_launch_reports_submitted_running_and_complete() -> Outcome {
    let stage = Stage::new()?;
    let launch = stage.launch(&stage.observer, &[])?;
    let (sender, calls) = mpsc::channel();
    for trigger in [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE] {
        let sender = sender.clone();
        launch.on(trigger, move |status| {
            sender.send(status).expect("the case listens")
        })?;
    }
    stage.observer.finish()?;
    let mut statuses = (0..3)
        .map(|_| calls.recv_timeout(PATIENCE))
        .collect::<Result<Vec<_>, _>>()?;
    statuses.sort();
    assert_eq!(statuses, [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED]);
    Ok(())
}
