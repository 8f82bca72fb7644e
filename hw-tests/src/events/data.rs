//! Data: when it is taken, when it shows, and how long its owners live.

use std::sync::mpsc;

use opencl_client::HostMemory;
use opencl_client::sys::{CL_COMPLETE, CL_MAP_READ};

use super::stage::{FAILED, IN_ORDER, OUT_OF_ORDER, PATIENCE, Stage, assert_complete, staged};
use crate::cases;
use crate::clients::{assert_same, noise};
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let staged = staged![
        arguments_are_taken_at_enqueue_and_host_memory_when_the_write_runs,
        a_blocking_call_returns_with_its_data_visible_to_every_queue,
    ];
    let plain = cases![
        a_non_blocking_transfer_returns_before_its_end,
        objects_live_while_commands_need_them_and_go_with_no_further_call,
    ];
    Rung::new(
        "events_data",
        "commands see the data that the specification promises them",
        staged.chain(plain),
    )
}

fn arguments_are_taken_at_enqueue_and_host_memory_when_the_write_runs(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        let gate = stage.gate()?;
        let words = [stage.word(0)?, stage.word(0)?, stage.word(0)?];
        let kernel = stage.program.kernel("put", &[&words[0], &1u32])?;
        pair.queue(0).launch(&kernel, 1, &[&gate])?;
        kernel.set_all(&[&words[1], &2u32])?;
        pair.queue(1).task(&kernel, &[&gate])?;
        kernel.set_all(&[&words[0], &99u32])?;
        let mut pattern = [3u32];
        pair.queue(0).fill(&words[2], 0, 4, &pattern, &[&gate])?;
        *std::hint::black_box(&mut pattern) = [99];

        let mut writes = Vec::new();
        for size in [4, 100_000, 300_000] {
            let (host, buffer) = (HostMemory::zeroed(size), stage.context.buffer(0, size)?);
            pair.queue(1).start_write(&buffer, 0, host, &[&gate])?;
            let bytes = noise::<u8>(1, size);
            host.store(&bytes);
            // The source of this write is what an earlier read has yet to bring.
            let (relay, copy) = (HostMemory::zeroed(size), stage.context.buffer(0, size)?);
            let read = pair.queue(0).start_read(
                &stage.context.buffer_copying(0, &bytes)?,
                0,
                relay,
                &[&gate],
            )?;
            pair.queue(1).start_write(&copy, 0, relay, &[&read])?;
            writes.extend([(buffer, bytes.clone()), (copy, bytes)]);
        }
        gate.complete()?;
        pair.finish()?;
        for (word, expected) in words.iter().zip(1..) {
            assert_eq!(stage.value(word)?, expected);
        }
        for (buffer, bytes) in writes {
            assert_same(&stage.observer.read_all(&buffer, &[])?, &bytes, "a write");
        }
        Ok(())
    })
}

fn a_blocking_call_returns_with_its_data_visible_to_every_queue(stage: &Stage) -> Outcome {
    stage.on_each_pair(|pair| {
        for (turn, words) in [1, 1, 1000, 1000, 1 << 20].into_iter().enumerate() {
            let (buffer, mut values) = (
                stage.context.buffer(0, 4 * words)?,
                noise::<u32>(turn as u64, words),
            );
            let (here, there) = (pair.queue(turn), pair.queue(turn + 1));
            assert_complete([&here.write(&buffer, 0, &values, &[])?])?;
            let launch = stage.append(there, &buffer, 7, &[])?;
            values[0] = values[0].wrapping_mul(10).wrapping_add(7);

            let mut found = vec![0u32; words];
            assert_complete([&here.read(&buffer, 0, &mut found, &[&launch])?, &launch])?;
            assert_same(&found, &values, "a read");
            let (mapping, map) = there.map(&buffer, CL_MAP_READ, 4 * (words - 1), 4, &[])?;
            assert_complete([&map])?;
            assert_eq!(mapping.load::<u32>(), values[words - 1..]);
            there.unmap(mapping, &[])?;
        }
        pair.finish()
    })
}

/// A driver that copies during the call never shows an unfinished transfer. One that does not
/// shows one nearly always, so a few tries make the case independent of the machine's load.
fn a_non_blocking_transfer_returns_before_its_end() -> Outcome {
    const SIZE: usize = 64 << 20;
    let stage = Stage::new()?;
    let (queue, host, buffer) = (
        &stage.observer,
        HostMemory::zeroed(SIZE),
        stage.context.buffer(0, SIZE)?,
    );
    let transfers: [&dyn Fn() -> opencl_client::Result<opencl_client::Event>; 3] = [
        &|| queue.start_write(&buffer, 0, host, &[]),
        &|| queue.start_read(&buffer, 0, host, &[]),
        &|| Ok(queue.start_map(&buffer, CL_MAP_READ, 0, SIZE, &[])?.1),
    ];
    for (index, transfer) in transfers.into_iter().enumerate() {
        let mut tries = 0;
        loop {
            let event = transfer()?;
            let unfinished = event.status()? != CL_COMPLETE;
            event.wait()?;
            if unfinished {
                break;
            }
            tries += 1;
            assert!(tries < 10, "transfer {index} always ends within its call");
        }
    }
    Ok(())
}

fn objects_live_while_commands_need_them_and_go_with_no_further_call() -> Outcome {
    for (order, ending) in [
        (IN_ORDER, CL_COMPLETE),
        (OUT_OF_ORDER, CL_COMPLETE),
        (OUT_OF_ORDER, FAILED),
    ] {
        let stage = Stage::new()?;
        let (queue, gate, result) = (stage.queue(order)?, stage.gate()?, HostMemory::zeroed(4));
        let (digits, copy) = (stage.word(4)?, stage.word(0)?);
        let (sender, destroyed) = mpsc::channel();
        for (name, buffer) in [("digits", &digits), ("copy", &copy)] {
            let sender = sender.clone();
            buffer.on_destruction(move || sender.send(name).expect("the case listens"))?;
        }
        let launch = stage.append(&queue, &digits, 2, &[&gate])?;
        let copied = queue.copy((&digits, 0), (&copy, 0), 4, &[&launch])?;
        queue.start_read(&copy, 0, result, &[&copied])?;
        drop((launch, copied, digits, copy, queue, stage));
        assert_eq!(
            destroyed.try_recv().ok(),
            None,
            "destroyed while a command needs it"
        );

        gate.set(ending)?;
        let mut names = [
            destroyed.recv_timeout(PATIENCE)?,
            destroyed.recv_timeout(PATIENCE)?,
        ];
        names.sort();
        assert_eq!(names, ["copy", "digits"]);
        assert_eq!(
            result.load::<u32>(),
            [if ending == CL_COMPLETE { 42 } else { 0 }]
        );
    }
    Ok(())
}
