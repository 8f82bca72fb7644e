//! Command buffers: what a replay does, and that its event keeps the guarantees of any other.

use opencl_client::sys::*;
use opencl_client::{Buffer, CommandBuffer, HostMemory, Queue, Range, Rectangle, code};

use super::stage::*;
use crate::clients::{assert_same, noise};
use crate::ladder::{Case, Outcome, Rung};
use crate::{case, cases};

const FLAGS: u64 = 0x1293;
const STATE: u32 = 0x1297;
const COMMAND_TYPE: u32 = 0x12a8;
const INVALID_SYNC_POINT_WAIT_LIST: i32 = -1139;
const INCOMPATIBLE_COMMAND_QUEUE: i32 = -1140;

pub fn rung() -> Rung {
    let plain: Vec<Case> = cases![
        a_chain_of_launches_keeps_its_order_in_every_replay,
        a_new_recording_in_reused_memory_runs_its_own_commands,
        overlapping_replays_each_run_whole,
        copies_of_host_memory_run_between_the_launches,
        kernels_with_private_memory_and_partial_groups_are_replayed,
        wrong_calls_are_refused_and_change_nothing,
    ];
    let prints = case!(a_recorded_kernel_prints_in_every_replay).judged_by(|finished| {
        finished.succeeded()?;
        assert_eq!(finished.stdout, "1\n12\n121\n1212\n");
        Ok(())
    });
    let staged = staged![
        random_recordings_do_what_their_commands_do,
        a_replay_waits_for_its_user_event_and_holds_up_nothing_else,
        a_failed_replay_runs_nothing_and_leaves_the_buffer_usable,
    ];
    let devices = case!(a_queue_of_another_device_is_refused).with_simulated_gpus(2);
    Rung::new(
        "command_buffers",
        "commands are recorded once, and replayed as one",
        plain.into_iter().chain([prints, devices]).chain(staged),
    )
}

/// Under a job timeout the first replay times the kernels, and only later ones run as one job.
const REPLAYS: usize = 3;

/// Launches that each give every word `3 * word + addend`, so that no two may swap.
fn chain(
    stage: &Stage,
    queue: &Queue,
    words: &Buffer,
    addends: &[u32],
) -> anyhow::Result<CommandBuffer> {
    let buffer = queue.command_buffer()?;
    let kernel = stage.program.kernel("step_each", &[words, &3u32])?;
    for addend in addends {
        kernel.set(2, addend)?;
        buffer.launch(&kernel, words.size()? / 4, &[])?;
    }
    buffer.finalize()?;
    Ok(buffer)
}

fn stepped(word: u32, addends: &[u32]) -> u32 {
    let step = |word: u32, &addend| word.wrapping_mul(3).wrapping_add(addend);
    addends.iter().fold(word, step)
}

fn a_chain_of_launches_keeps_its_order_in_every_replay() -> Outcome {
    let stage = Stage::new()?;
    let queue = stage.queue(PROFILING)?;
    for (launches, items) in [(0, 1), (1, 1), (2, 3000), (300, 40)] {
        let (addends, mut expected) = (noise(1, launches), noise::<u32>(2, items));
        let words = stage.context.buffer_copying(0, &expected)?;
        let buffer = chain(&stage, &queue, &words, &addends)?;
        let mut ended = 0;
        for _ in 0..REPLAYS {
            let replay = queue.replay(&buffer, &[])?;
            expected
                .iter_mut()
                .for_each(|word| *word = stepped(*word, &addends));
            assert_same(&queue.read_all(&words, &[])?, &expected, "the words");
            let times = replay.times()?;
            assert!([ended, times.queued, times.submitted, times.start, times.end].is_sorted());
            assert_eq!(replay.info::<u32>(CL_EVENT_COMMAND_TYPE)?, COMMAND_TYPE);
            ended = times.end;
        }
    }
    Ok(())
}

/// The chip keeps QMDs in a cache. Whatever an old one names stays alive, so it could not fault.
fn a_new_recording_in_reused_memory_runs_its_own_commands() -> Outcome {
    let stage = Stage::new()?;
    let (queue, mut words) = (stage.queue(IN_ORDER)?, Vec::new());
    for round in 0..8 {
        let (addends, items) = (noise(round, 4), 1 + 32 * round as usize);
        words.push(stage.context.buffer_copying(0, &[7u32; 256])?);
        let part = words[round as usize].sub_buffer(0, 4 * items)?;
        let buffer = chain(&stage, &queue, &part, &addends)?;
        queue.replay(&buffer, &[])?;
        let expected = vec![stepped(7, &addends); items];
        assert_same(&queue.read_all(&part, &[])?, &expected, "the words");
    }
    Ok(())
}

/// The specification leaves this undefined.
fn overlapping_replays_each_run_whole() -> Outcome {
    let stage = Stage::new()?;
    let source = "kernel void count(global uint *total) { atomic_inc(total); }";
    let (queue, total) = (stage.queue(OUT_OF_ORDER)?, stage.word(0)?);
    let kernel = stage
        .context
        .build(source, "")?
        .kernel("count", &[&total])?;
    let buffer = queue.command_buffer()?;
    for _ in 0..20 {
        buffer.launch(&kernel, 1, &[])?;
        buffer.barrier(&[])?;
    }
    buffer.finalize()?;
    queue.replay(&buffer, &[])?.wait()?;
    let gate = stage.gate()?;
    (0..12).try_for_each(|_| queue.replay(&buffer, &[&gate]).map(drop))?;
    drop((buffer, kernel));
    gate.complete()?;
    queue.finish()?;
    assert_eq!(stage.value(&total)?, 13 * 20);
    Ok(())
}

/// What a recorded command does to the host's model of the buffers.
type Effect = Box<dyn Fn(&mut [Vec<u32>])>;

/// Each command names one of a few buffers or two, and waits for just the earlier ones that it must.
fn random_recordings_do_what_their_commands_do(stage: &Stage) -> Outcome {
    const WORDS: usize = 96;
    const PART: Rectangle = Rectangle {
        origin: [4, 1, 0],
        region: [8, 3, 2],
        pitches: [32, 128],
    };
    let mut random = fastrand::Rng::with_seed(1);
    for order in [IN_ORDER, OUT_OF_ORDER, OUT_OF_ORDER] {
        let queue = stage.queue(order)?;
        let mut expected = Vec::from_iter((0..12).map(|seed| noise::<u32>(seed, WORDS)));
        let buffers = (expected
            .iter()
            .map(|it| stage.context.buffer_copying(0, it)))
        .collect::<Result<Vec<_>, _>>()?;
        let (buffer, mut last_use) = (queue.command_buffer()?, vec![None; buffers.len()]);
        let mut effects: Vec<Effect> = Vec::new();
        for _ in 0..60 {
            let (to, value, kind) = (random.usize(..12), random.u32(..), random.u32(..8));
            let from = (to + random.usize(1..12)) % 12;
            let used = if kind < 2 { &[to, from][..] } else { &[to] };
            let mut after = Vec::from_iter(used.iter().filter_map(|&index| last_use[index]));
            if order == IN_ORDER {
                after.clear();
            } else if random.u32(..10) == 0 {
                buffer.barrier(&std::mem::take(&mut after))?;
            }
            let (source, target) = (&buffers[from], &buffers[to]);
            let point = match kind {
                0 => {
                    effects.push(Box::new(move |all| {
                        let words = all[from].clone();
                        all[to][..9].copy_from_slice(&words[1..10])
                    }));
                    buffer.copy((source, 4), (target, 0), 36, &after)?
                }
                1 => {
                    let words = [9, 10, 17, 18, 25, 26, 41, 42, 49, 50, 57, 58];
                    effects.push(Box::new(move |all| {
                        words.into_iter().for_each(|at| all[to][at] = all[from][at])
                    }));
                    buffer.copy_rectangle(source, target, PART, &after)?
                }
                2 => {
                    effects.push(Box::new(move |all| all[to][5..12].fill(value)));
                    buffer.fill(target, 20, 28, &[value], &after)?
                }
                _ => {
                    effects.push(Box::new(move |all| {
                        all[to]
                            .iter_mut()
                            .for_each(|word| *word = stepped(*word, &[value]))
                    }));
                    let kernel = stage
                        .program
                        .kernel("step_each", &[target, &3u32, &value])?;
                    buffer.launch(&kernel, WORDS, &after)?
                }
            };
            used.iter().for_each(|&index| last_use[index] = Some(point));
        }
        buffer.finalize()?;
        for round in 0..REPLAYS {
            // With two devices, this moves a buffer away from the one that replays.
            stage.observer.write(&buffers[round], 0, &[5u32], &[])?;
            expected[round][0] = 5;
            let replay = queue.replay(&buffer, &[])?;
            effects.iter().for_each(|effect| effect(&mut expected));
            for (buffer, expected) in buffers.iter().zip(&expected) {
                assert_same(
                    &stage.observer.read_all(buffer, &[&replay])?,
                    expected,
                    "a buffer",
                );
            }
        }
    }
    Ok(())
}

fn a_replay_waits_for_its_user_event_and_holds_up_nothing_else(stage: &Stage) -> Outcome {
    let (queue, word) = (stage.queue(OUT_OF_ORDER)?, stage.word(1)?);
    let buffer = chain(stage, &stage.queue(IN_ORDER)?, &word, &[1, 2])?;
    let mut expected = 1;
    for _ in 0..REPLAYS {
        let gate = stage.gate()?;
        let held = queue.replay(&buffer, &[&gate])?;
        queue.replay(&buffer, &[])?.wait()?;
        stage.assert_held([&held])?;
        expected = stepped(expected, &[1, 2]);
        assert_eq!(stage.value(&word)?, expected);
        gate.complete()?;
        held.wait()?;
        expected = stepped(expected, &[1, 2]);
        assert_eq!(stage.value(&word)?, expected);
    }
    Ok(())
}

fn a_failed_replay_runs_nothing_and_leaves_the_buffer_usable(stage: &Stage) -> Outcome {
    for order in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, word) = (stage.queue(order)?, stage.word(1)?);
        let buffer = chain(stage, &stage.queue(IN_ORDER)?, &word, &[1, 2, 3])?;
        let mut expected = 1;
        for _ in 0..REPLAYS {
            let gate = stage.gate()?;
            let held = queue.replay(&buffer, &[&gate])?;
            let dependant = stage.append(&queue, &word, 9, &[&held])?;
            gate.set(FAILED)?;
            assert_failed([&held, &dependant, &queue.replay(&buffer, &[&gate])?])?;
            queue.finish()?;
            queue.replay(&buffer, &[])?.wait()?;
            expected = stepped(expected, &[1, 2, 3]);
            assert_eq!(stage.value(&word)?, expected);
        }
    }
    Ok(())
}

fn copies_of_host_memory_run_between_the_launches() -> Outcome {
    let stage = Stage::new()?;
    let queue = stage.queue(PROFILING)?;
    // The larger size does not fit a channel's own memory.
    for count in [4, 70_000] {
        let [input, middle, output] = [(); 3].map(|()| HostMemory::zeroed(4 * count));
        let kernel = stage.program.kernel("step_each", &[])?;
        kernel.set(1, &3u32).and(kernel.set(2, &1u32))?;
        let buffer = queue.command_buffer()?;
        // SAFETY: the handles are live, and none of the memory is ever freed.
        unsafe {
            let shared = clSVMAlloc(stage.context.raw(), CL_MEM_READ_WRITE, 4 * count, 0);
            assert_eq!(clSetKernelArgSVMPointer(kernel.raw(), 0, shared), 0);
            buffer.copy_shared(input.pointer(), shared, 4 * count, &[])?;
            buffer.launch(&kernel, count, &[])?;
            buffer.launch(&kernel, count, &[])?;
            buffer.copy_shared(shared, middle.pointer(), 4 * count, &[])?;
            buffer.copy_shared(middle.pointer(), output.pointer(), 4 * count, &[])?;
        }
        buffer.finalize()?;
        for round in 0..REPLAYS as u32 {
            input.store(&vec![round; count]);
            let replay = queue.replay(&buffer, &[])?;
            replay.wait()?;
            assert_same(
                &output.load(),
                &vec![stepped(round, &[1, 1]); count],
                "the output",
            );
            assert!(replay.times()?.start < replay.times()?.end);
        }
    }
    Ok(())
}

fn kernels_with_private_memory_and_partial_groups_are_replayed() -> Outcome {
    let source = "
        kernel void look_up(global uint *words) {
            uint table[200], i = get_global_id(0);
            for (uint n = 0; n < 200; n++) table[n] = n + i;
            words[i] += table[words[i] % 200];
        }";
    let stage = Stage::new()?;
    let (queue, mut expected) = (stage.queue(IN_ORDER)?, noise::<u32>(1, 70));
    let words = stage.context.buffer_copying(0, &expected)?;
    let program = stage.context.build(source, "-cl-std=CL3.0")?;
    let (buffer, range) = (queue.command_buffer()?, Range::new(&[70]).in_groups(&[32]));
    for _ in 0..2 {
        buffer.launch(&program.kernel("look_up", &[&words])?, range, &[])?;
    }
    buffer.finalize()?;
    drop(program);
    for _ in 0..REPLAYS {
        queue.replay(&buffer, &[])?.wait()?;
    }
    for (index, word) in (0..).zip(&mut expected) {
        (0..2 * REPLAYS).for_each(|_| *word = word.wrapping_add(*word % 200 + index));
    }
    assert_same(&queue.read_all(&words, &[])?, &expected, "the words");
    Ok(())
}

fn a_recorded_kernel_prints_in_every_replay() -> Outcome {
    let stage = Stage::new()?;
    let source = r#"kernel void show(global uint *word) { printf("%u\n", *word); }"#;
    let (queue, digits) = (stage.queue(IN_ORDER)?, stage.word(0)?);
    let show = stage
        .context
        .build(source, "")?
        .kernel("show", &[&digits])?;
    let buffer = queue.command_buffer()?;
    for digit in [1u32, 2] {
        buffer.launch(&stage.program.kernel("append", &[&digits, &digit])?, 1, &[])?;
        buffer.launch(&show, 1, &[])?;
    }
    buffer.finalize()?;
    (0..2).try_for_each(|_| Ok(queue.replay(&buffer, &[])?.wait()?))
}

fn wrong_calls_are_refused_and_change_nothing() -> Outcome {
    let (stage, stranger) = (Stage::new()?, Stage::new()?);
    let (queue, digits) = (stage.queue(IN_ORDER)?, stage.word(0)?);
    for (properties, error) in [
        (&[FLAGS, 0, FLAGS, 0, 0][..], CL_INVALID_VALUE),
        (&[FLAGS, 1 << 40, 0], CL_INVALID_VALUE),
        (&[1, 0, 0], CL_INVALID_VALUE),
        (&[FLAGS, 1, 0], CL_INVALID_PROPERTY),
    ] {
        assert_eq!(code(queue.command_buffer_with(properties)), error);
    }
    let buffer = queue.command_buffer_with(&[FLAGS, 0, 0])?;
    let append = stage.program.kernel("append", &[&digits, &1u32])?;
    let point = buffer.launch(&append, 1, &[])?;
    for wrong in [0, point + 1] {
        let launched = buffer.launch(&append, 1, &[point, wrong]);
        assert_eq!(code(launched), INVALID_SYNC_POINT_WAIT_LIST);
    }
    let unset = stage.program.kernel("append", &[])?;
    assert_eq!(code(buffer.launch(&unset, 1, &[])), CL_INVALID_KERNEL_ARGS);
    let fill = |to: &Buffer, size| code(buffer.fill(to, 0, size, &[9u32], &[]));
    assert_eq!(fill(&digits, 8), CL_INVALID_VALUE);
    assert_eq!(fill(&stranger.word(0)?, 4), CL_INVALID_CONTEXT);
    assert_eq!(code(queue.replay(&buffer, &[])), CL_INVALID_OPERATION);

    assert_eq!(buffer.info::<u32>(STATE)?, 0);
    buffer.finalize()?;
    assert_eq!(buffer.info::<u32>(STATE)?, 1);
    assert_eq!(code(buffer.finalize()), CL_INVALID_OPERATION);
    assert_eq!(fill(&digits, 4), CL_INVALID_OPERATION);
    assert_eq!(
        code(stranger.observer.replay(&buffer, &[])),
        CL_INVALID_CONTEXT
    );
    assert_eq!(
        code(queue.replay(&buffer, &[&stranger.gate()?])),
        CL_INVALID_CONTEXT
    );
    queue.replay(&buffer, &[])?.wait()?;
    assert_eq!(stage.value(&digits)?, 1);
    Ok(())
}

fn a_queue_of_another_device_is_refused() -> Outcome {
    let stage = Stage::on(2)?;
    let buffer = chain(&stage, &stage.queue(IN_ORDER)?, &stage.word(0)?, &[1])?;
    assert_eq!(
        code(stage.observer.replay(&buffer, &[])),
        INCOMPATIBLE_COMMAND_QUEUE
    );
    Ok(())
}
