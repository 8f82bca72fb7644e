//! A little of everything, in a context of its own, written to carry on after any failure.

use std::sync::Arc;

use anyhow::{Result, ensure};
use opencl_client::sys::{
    CL_BUILD_PROGRAM_FAILURE, CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    CL_MAP_READ, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
};
use opencl_client::{Buffer, Context, Device, Event, HostMemory};

use super::{Reports, eventually};
use crate::clients::{assert_same, noise};
use crate::ladder::Outcome;

/// The table takes more private memory than an idle channel keeps.
pub const SOURCE: &str = "
    kernel void mix(global uint *words, global const uint *others) {
        size_t i = get_global_id(0);
        uint table[256];
        for (uint k = 0; k < 256; k++) table[k] = k * others[i];
        words[i] += table[words[i] % 256];
    }";

const WORDS: usize = 256;
const BYTES: usize = 4 * WORDS;
/// Goes through staging memory and a copy channel.
const STREAMED_WORDS: usize = 100_000;
/// Has pages of its own, so that keeping them shows.
pub const LARGE_BYTES: usize = 12 << 20;
const FILLER: u32 = 3;

const CALL_ERRORS: [i32; 5] = [
    CL_BUILD_PROGRAM_FAILURE,
    CL_OUT_OF_RESOURCES,
    CL_OUT_OF_HOST_MEMORY,
    CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
];

/// All that a run made before it ended or was refused.
#[derive(Default)]
struct Run {
    gates: Vec<Event>,
    /// Each with its wait list.
    commands: Vec<(Event, Vec<Event>)>,
    /// What each read must have brought if it is complete.
    reads: Vec<(Event, HostMemory, Vec<u32>)>,
    /// Every callback holds a clone until it has been called.
    uncalled: Arc<()>,
}

/// Runs the workload and checks all that must hold whatever fails. Returns the failures.
pub fn run(device: Device, binary: &[u8]) -> Result<Vec<String>> {
    let (reports, mut run) = (Reports::default(), Run::default());
    let mut failures = Vec::new();
    if let Err(error) = run.enqueue(&reports.context(device)?, device, binary) {
        ensure!(CALL_ERRORS.contains(&error.code), "{error}");
        failures.push(error.to_string());
    }
    run.gates.drain(..).try_for_each(|gate| gate.complete())?;
    let failed_commands = run.check_endings()?;
    if failed_commands > 0 {
        reports.expect_one()?;
        failures.push(format!("{failed_commands} commands failed"));
    }
    failures.extend(reports.all());

    let uncalled = run.uncalled.clone();
    drop(run);
    eventually(|| {
        let count = Arc::strong_count(&uncalled) - 1;
        ensure!(
            count == 0,
            "{count} callbacks of events and destructors never came"
        );
        Ok(())
    })?;
    Ok(failures)
}

impl Run {
    fn enqueue(
        &mut self,
        context: &Context,
        device: Device,
        binary: &[u8],
    ) -> opencl_client::Result<()> {
        let in_order = context.queue(device, 0)?;
        let unordered = context.queue(
            device,
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE,
        )?;
        let program = context.binary(device, binary)?;
        program.build(&[], "")?;
        let (start, streamed) = (noise::<u32>(1, WORDS), noise::<u32>(2, STREAMED_WORDS));
        let words = self.watched(context.buffer_copying(0, &start)?)?;
        let others = self.watched(context.buffer(0, BYTES)?)?;
        let large = self.watched(context.buffer(0, LARGE_BYTES)?)?;
        let kernel = program.kernel("mix", &[&words, &others])?;
        let gate = context.user_event()?;
        self.gates.push(gate.clone());

        let source = HostMemory::holding(&streamed);
        let uploaded =
            self.command(&[], |waits| unordered.start_write(&large, 0, source, waits))?;
        let filled = self.command(&[], |waits| {
            in_order.fill(&others, 0, BYTES, &[FILLER], waits)
        })?;
        let first = self.command(&[&filled], |waits| in_order.launch(&kernel, WORDS, waits))?;
        let copied = self.command(&[&first, &uploaded], |waits| {
            unordered.copy((&large, 0), (&others, 0), BYTES, waits)
        })?;
        let held = self.command(&[&copied, &gate], |waits| {
            unordered.launch(&kernel, WORDS, waits)
        })?;
        let joined = self.command(&[&held], |waits| in_order.marker(waits))?;

        let mix = |word: u32, other: u32| word.wrapping_add((word % 256).wrapping_mul(other));
        let mixed: Vec<_> = start
            .iter()
            .zip(&streamed)
            .map(|(&word, &other)| mix(mix(word, FILLER), other))
            .collect();
        for (queue, buffer, after, expected) in [
            (&in_order, &words, &joined, &mixed),
            (&unordered, &large, &uploaded, &streamed),
        ] {
            let memory = HostMemory::zeroed(size_of_val(&expected[..]));
            let read =
                self.command(&[after], |waits| queue.start_read(buffer, 0, memory, waits))?;
            self.reads.push((read, memory, expected.clone()));
        }

        self.gates.drain(..).try_for_each(|gate| gate.complete())?;
        let (mapping, _) = unordered.map(&words, CL_MAP_READ, 0, BYTES, &[&held])?;
        assert_same(&mapping.load::<u32>(), &mixed, "the mapped words");
        self.command(&[], |waits| unordered.unmap(mapping, waits))?;
        in_order.finish()?;
        unordered.finish()
    }

    fn watched(&self, buffer: Buffer) -> opencl_client::Result<Buffer> {
        let uncalled = self.uncalled.clone();
        buffer.on_destruction(move || drop(uncalled))?;
        Ok(buffer)
    }

    fn command(
        &mut self,
        waits: &[&Event],
        enqueue: impl FnOnce(&[&Event]) -> opencl_client::Result<Event>,
    ) -> opencl_client::Result<Event> {
        let event = enqueue(waits)?;
        self.commands.push((
            event.clone(),
            waits.iter().map(|&wait| wait.clone()).collect(),
        ));
        let uncalled = self.uncalled.clone();
        event.on_end(move |_| drop(uncalled))?;
        Ok(event)
    }

    /// Waits for every command, and returns how many failed.
    fn check_endings(&self) -> Result<usize> {
        let mut failed = 0;
        for (index, (event, waits)) in self.commands.iter().enumerate() {
            let (waited, status) = (event.wait(), event.status()?);
            ensure!(
                status <= CL_COMPLETE,
                "command {index} has not ended: {status}"
            );
            ensure!(
                waited.is_ok() == (status == CL_COMPLETE),
                "command {index} is {status}, and its wait gave {waited:?}"
            );
            if status == CL_COMPLETE {
                waits
                    .iter()
                    .try_for_each(|wait| require_complete(wait, index))?;
            } else {
                failed += 1;
            }
        }
        for (read, memory, expected) in &self.reads {
            if read.status()? == CL_COMPLETE {
                assert_same(&memory.load::<u32>(), expected, "a read that is complete");
            }
        }
        Ok(failed)
    }
}

fn require_complete(wait: &Event, dependant: usize) -> Outcome {
    let status = wait.status()?;
    ensure!(
        status == CL_COMPLETE,
        "command {dependant} is complete, and its dependency is {status}"
    );
    Ok(())
}
