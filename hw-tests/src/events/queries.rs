//! Queries: error codes, descriptions and times.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_client::sys::*;
use opencl_client::{Context, HostMemory, Times, code};

use super::probe::{Kind, Probe};
use super::stage::{FAILED, IN_ORDER, PROFILING, Stage, assert_complete, staged};
use crate::cases;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let cases = cases![
        a_bad_wait_list_gives_its_error_and_enqueues_nothing,
        a_bad_call_on_an_event_gives_its_error_and_changes_nothing,
        each_event_names_its_command_queue_and_context,
        profiling_times_exist_only_once_a_command_is_complete,
        queued_is_taken_at_enqueue,
    ];
    let staged = staged![profiling_times_are_in_order_and_follow_dependencies];
    Rung::new(
        "events_queries",
        "events answer truthfully and refuse bad calls",
        cases.into_iter().chain(staged),
    )
}

fn a_bad_wait_list_gives_its_error_and_enqueues_nothing() -> Outcome {
    let stage = Stage::new()?;
    let (queue, word, other, host) = (
        stage.queue(IN_ORDER)?,
        stage.word(1)?,
        stage.word(2)?,
        HostMemory::holding(&[3u32]),
    );
    let kernel = stage.program.kernel("put", &[&word, &4u32])?;
    let (mapping, _) = queue.map(&other, CL_MAP_READ, 0, 4, &[])?;
    let (never, foreign) = (stage.gate()?, Context::new(&stage.devices)?.user_event()?);

    let (q, k, w, o, h) = (
        queue.raw(),
        kernel.raw(),
        word.raw(),
        other.raw(),
        host.pointer(),
    );
    let (corner, region) = ([0usize; 3], [4usize, 1, 1]);
    let (at, all) = (corner.as_ptr(), region.as_ptr());
    // SAFETY: all arguments but the wait list are valid, and the list holds `n` handles or is null.
    let enqueue = |kind, n: u32, list: *const cl_event, event: *mut cl_event| unsafe {
        match kind {
            Kind::Launch => clEnqueueNDRangeKernel(q, k, 1, null(), all, null(), n, list, event),
            Kind::Task => clEnqueueTask(q, k, n, list, event),
            Kind::Read => clEnqueueReadBuffer(q, w, CL_FALSE, 0, 4, h, n, list, event),
            Kind::ReadRectangle => {
                clEnqueueReadBufferRect(q, w, CL_FALSE, at, at, all, 0, 0, 0, 0, h, n, list, event)
            }
            Kind::Write => clEnqueueWriteBuffer(q, w, CL_FALSE, 0, 4, h, n, list, event),
            Kind::WriteRectangle => {
                clEnqueueWriteBufferRect(q, w, CL_FALSE, at, at, all, 0, 0, 0, 0, h, n, list, event)
            }
            Kind::Copy => clEnqueueCopyBuffer(q, o, w, 0, 0, 4, n, list, event),
            Kind::CopyRectangle => {
                clEnqueueCopyBufferRect(q, o, w, at, at, all, 0, 0, 0, 0, n, list, event)
            }
            Kind::Fill => clEnqueueFillBuffer(q, w, h, 4, 0, 4, n, list, event),
            Kind::Map => {
                let mut code = CL_SUCCESS;
                assert!(
                    clEnqueueMapBuffer(
                        q,
                        w,
                        CL_FALSE,
                        CL_MAP_READ,
                        0,
                        4,
                        n,
                        list,
                        event,
                        &mut code
                    )
                    .is_null()
                );
                code
            }
            Kind::Unmap => clEnqueueUnmapMemObject(q, o, mapping.pointer(), n, list, event),
            Kind::Migrate => clEnqueueMigrateMemObjects(q, 1, &w, 0, n, list, event),
            Kind::Marker => clEnqueueMarkerWithWaitList(q, n, list, event),
            Kind::Barrier => clEnqueueBarrierWithWaitList(q, n, list, event),
        }
    };
    let lists: [(u32, Option<[cl_event; 2]>, i32); 5] = [
        (1, None, CL_INVALID_EVENT_WAIT_LIST),
        (0, Some([never.raw(); 2]), CL_INVALID_EVENT_WAIT_LIST),
        (
            2,
            Some([never.raw(), null_mut()]),
            CL_INVALID_EVENT_WAIT_LIST,
        ),
        (2, Some([never.raw(), w]), CL_INVALID_EVENT_WAIT_LIST),
        (2, Some([never.raw(), foreign.raw()]), CL_INVALID_CONTEXT),
    ];
    for kind in Kind::ALL {
        for (count, list, expected) in &lists {
            let mut event = null_mut();
            let found = enqueue(
                kind,
                *count,
                list.as_ref().map_or(null(), |list| list.as_ptr()),
                &mut event,
            );
            assert_eq!(
                (found, event),
                (*expected, null_mut()),
                "{kind:?} with {count} of {list:?}"
            );
        }
    }
    // Anything enqueued behind `never` would make this hang.
    queue.finish()?;
    assert_eq!((stage.value(&word)?, host.load::<u32>()), (1, vec![3]));
    assert_eq!(
        (
            word.info::<u32>(CL_MEM_MAP_COUNT)?,
            other.info::<u32>(CL_MEM_MAP_COUNT)?
        ),
        (0, 1)
    );
    Ok(queue.unmap(mapping, &[])?.wait()?)
}

fn a_bad_call_on_an_event_gives_its_error_and_changes_nothing() -> Outcome {
    let stage = Stage::new()?;
    let (gate, foreign) = (stage.gate()?, Context::new(&stage.devices)?.user_event()?);
    let held = stage.launch(&stage.queue(PROFILING)?, &[&gate])?;
    for status in [CL_RUNNING, CL_SUBMITTED, CL_QUEUED] {
        assert_eq!(code(gate.set(status)), CL_INVALID_VALUE);
    }
    assert_eq!(code(held.complete()), CL_INVALID_EVENT);
    for trigger in [CL_QUEUED, FAILED, 17] {
        assert_eq!(
            code(held.on(trigger, |_| panic!("it was refused"))),
            CL_INVALID_VALUE
        );
    }
    assert_eq!(code(held.info::<u32>(CL_MEM_SIZE)), CL_INVALID_VALUE);
    assert_eq!(
        code(held.info::<u8>(CL_EVENT_COMMAND_TYPE)),
        CL_INVALID_VALUE
    );
    assert_eq!(
        code(opencl_client::Event::wait_for_all(&[])),
        CL_INVALID_VALUE
    );
    assert_eq!(
        code(opencl_client::Event::wait_for_all(&[&gate, &foreign])),
        CL_INVALID_CONTEXT
    );
    assert_eq!(code(stage.observer.old_wait(&[])), CL_INVALID_VALUE);
    assert_eq!(
        code(stage.observer.old_wait(&[&foreign])),
        CL_INVALID_CONTEXT
    );

    // The loader dispatches on any live handle, so a queue reaches the driver as an event.
    let not_an_event: *mut c_void = stage.observer.raw();
    let mut refusal = CL_SUCCESS;
    // SAFETY: each handle is a live object of the driver, or null inside a list.
    unsafe {
        assert_eq!(
            clSetEventCallback(held.raw(), CL_COMPLETE, None, null_mut()),
            CL_INVALID_VALUE
        );
        assert_eq!(
            clWaitForEvents(2, [gate.raw(), null_mut()].as_ptr()),
            CL_INVALID_EVENT
        );
        assert_eq!(clWaitForEvents(1, &not_an_event), CL_INVALID_EVENT);
        assert_eq!(clRetainEvent(not_an_event), CL_INVALID_EVENT);
        assert_eq!(clReleaseEvent(not_an_event), CL_INVALID_EVENT);
        assert_eq!(
            clSetUserEventStatus(not_an_event, CL_COMPLETE),
            CL_INVALID_EVENT
        );
        assert_eq!(
            clEnqueueMarker(stage.observer.raw(), null_mut()),
            CL_INVALID_VALUE
        );
        assert_eq!(clFinish(gate.raw()), CL_INVALID_COMMAND_QUEUE);
        assert!(clCreateUserEvent(gate.raw(), &mut refusal).is_null());
    }
    assert_eq!(refusal, CL_INVALID_CONTEXT);

    stage.assert_held([&gate, &held])?;
    gate.complete()?;
    for status in [CL_COMPLETE, FAILED] {
        assert_eq!(code(gate.set(status)), CL_INVALID_OPERATION);
    }
    held.wait()?;
    assert_eq!(code(held.time(CL_MEM_SIZE)), CL_INVALID_VALUE);
    assert_complete([&gate, &held])
}

fn each_event_names_its_command_queue_and_context() -> Outcome {
    let stage = Stage::new()?;
    let queue = stage.queue(IN_ORDER)?;
    for Probe { kind, event, .. } in stage.probes(&queue, &[])? {
        assert_eq!(
            event.info::<u32>(CL_EVENT_COMMAND_TYPE)?,
            kind as u32,
            "{kind:?}"
        );
        assert_eq!(
            event.info::<usize>(CL_EVENT_COMMAND_QUEUE)?,
            queue.raw().addr()
        );
        assert_eq!(
            event.info::<usize>(CL_EVENT_CONTEXT)?,
            stage.context.raw().addr()
        );
        event.wait()?;
        let retained = event.clone();
        assert_eq!(retained.info::<u32>(CL_EVENT_REFERENCE_COUNT)?, 2);
    }
    Ok(())
}

fn profiling_times_exist_only_once_a_command_is_complete() -> Outcome {
    let stage = Stage::new()?;
    let assert_no_times = |probes: &[Probe]| {
        for Probe { kind, event, .. } in probes {
            for name in CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END {
                assert_eq!(
                    code(event.time(name)),
                    CL_PROFILING_INFO_NOT_AVAILABLE,
                    "{kind:?}"
                );
            }
        }
    };
    for (properties, ending) in [
        (PROFILING, CL_COMPLETE),
        (PROFILING, FAILED),
        (0, CL_COMPLETE),
    ] {
        let (queue, gate) = (stage.queue(properties)?, stage.gate()?);
        let probes = stage.probes(&queue, &[&gate])?;
        assert_no_times(&probes);
        gate.set(ending)?;
        queue.finish()?;
        if (properties, ending) == (PROFILING, CL_COMPLETE) {
            probes
                .iter()
                .try_for_each(|probe| probe.event.times().map(drop))?;
        } else {
            assert_no_times(&probes);
        }
    }
    Ok(())
}

fn queued_is_taken_at_enqueue() -> Outcome {
    let stage = Stage::new()?;
    let (queue, clock, gate) = (
        stage.queue(PROFILING)?,
        stage.queue(PROFILING)?,
        stage.gate()?,
    );
    // A kernel's start is read on the GPU. The pauses dwarf any error in relating the two clocks.
    let now = || -> anyhow::Result<u64> {
        let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
        pause();
        let launch = stage.launch(&clock, &[])?;
        launch.wait()?;
        pause();
        Ok(launch.times()?.start)
    };
    let before = now()?;
    let probes = stage.probes(&queue, &[&gate])?;
    let while_held = now()?;
    gate.complete()?;
    queue.finish()?;
    let after = now()?;
    for Probe { kind, event, .. } in probes {
        let Times {
            queued, start, end, ..
        } = event.times()?;
        let moments = [before, queued, while_held, start, end, after];
        assert!(moments.is_sorted(), "{kind:?}: {moments:?}");
    }
    Ok(())
}

fn profiling_times_are_in_order_and_follow_dependencies(stage: &Stage) -> Outcome {
    for (pair, held) in stage
        .pairs(PROFILING)?
        .iter()
        .flat_map(|pair| [(pair, false), (pair, true)])
    {
        let gate = stage.gate()?;
        if !held {
            gate.complete()?;
        }
        // Every type comes straight after a launch, and straight before one.
        let mut chain: Vec<Probe> = Vec::new();
        let kinds = Kind::ALL
            .into_iter()
            .flat_map(|kind| [Kind::Launch, kind])
            .chain([Kind::Launch]);
        for (turn, kind) in kinds.enumerate() {
            let by_order = turn > 0 && pair.is_one_queue() && (pair.in_order || kind.gathers());
            let previous = chain.last().map_or(&gate, |probe| &probe.event);
            chain.push(stage.probe(
                kind,
                pair.queue(turn),
                &Vec::from_iter((!by_order).then_some(previous)),
            )?);
        }
        if held {
            gate.complete()?;
        }
        pair.finish()?;
        let mut previous_end = 0;
        for Probe { kind, event, .. } in &chain {
            let times @ Times {
                queued,
                submitted,
                start,
                end,
            } = event.times()?;
            assert!(
                [1, queued, submitted, start, end].is_sorted(),
                "{pair}: {kind:?} has {times:?}"
            );
            assert!(
                start >= previous_end,
                "{pair}: {kind:?} starts before {previous_end}: {times:?}"
            );
            previous_end = end;
        }
    }
    Ok(())
}
