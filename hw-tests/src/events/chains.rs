//! Long chains of kernels on one buffer, over out-of-order queues, linked in each way there is.

use fastrand::Rng;
use opencl_client::{Event, HostMemory};

use super::stage::{Pair, Stage, staged};
use crate::clients::assert_same;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    Rung::new(
        "events_chains",
        "wait lists, markers and barriers, old and new, order kernels over queues and devices",
        staged![
            wait_lists,
            barriers_with_a_list,
            barriers_without_a_list,
            markers,
            old_forms,
            unordered_kernels_still_end
        ],
    )
}

const WORDS: usize = 1000;
const LINKS: u32 = 100;

/// Puts the next launch, which goes to the second queue, behind the previous command, which went
/// to the first. It may give an event for the launch to wait on.
type Link =
    fn(previous: Event, queues: [&opencl_client::Queue; 2]) -> opencl_client::Result<Option<Event>>;

/// Runs the chain and gives the words that it left, and the value that the right order leaves.
fn run(stage: &Stage, pair: &Pair, link: Link) -> anyhow::Result<(Vec<u32>, u32)> {
    let words = stage.context.buffer(0, 4 * WORDS)?;
    let mut rng = Rng::with_seed(1);
    let (mut queue, mut expected) = (pair.queue(0), 1u32);
    let mut previous =
        queue.start_write(&words, 0, HostMemory::holding(&[expected; WORDS]), &[])?;
    for step in 0..LINKS {
        let (next, factor) = (pair.queue(rng.usize(..2)), 2 * step + 3);
        let wait = link(previous, [queue, next])?;
        let kernel = stage
            .program
            .kernel("step_each", &[&words, &factor, &step])?;
        (previous, queue) = (next.launch(&kernel, WORDS, &Vec::from_iter(&wait))?, next);
        expected = expected.wrapping_mul(factor).wrapping_add(step);
    }
    let found = pair.queue(0).read_all(&words, &[&previous])?;
    pair.finish()?;
    Ok((found, expected))
}

fn check(stage: &Stage, link: Link) -> Outcome {
    for pair in stage.pairs(0)?.iter().filter(|pair| !pair.in_order) {
        let (found, expected) = run(stage, pair, link)?;
        assert_same(&found, &[expected; WORDS], &pair.to_string());
    }
    Ok(())
}

fn wait_lists(stage: &Stage) -> Outcome {
    check(stage, |previous, _| Ok(Some(previous)))
}

fn barriers_with_a_list(stage: &Stage) -> Outcome {
    check(stage, |previous, [_, next]| {
        next.barrier(&[&previous]).map(|_| None)
    })
}

fn barriers_without_a_list(stage: &Stage) -> Outcome {
    check(stage, |_, [last, next]| {
        last.barrier(&[])
            .map(|barrier| (last != next).then_some(barrier))
    })
}

fn markers(stage: &Stage) -> Outcome {
    check(stage, |_, [last, _]| last.marker(&[]).map(Some))
}

fn old_forms(stage: &Stage) -> Outcome {
    check(stage, |_, [last, next]| {
        if last == next {
            next.old_barrier()
        } else {
            next.old_wait(&[&last.old_marker()?])
        }
        .map(|()| None)
    })
}

/// The kernels race, so the words may be anything. The commands must complete all the same, and
/// leave the queues fit for use.
fn unordered_kernels_still_end(stage: &Stage) -> Outcome {
    for pair in stage.pairs(0)?.iter().filter(|pair| !pair.in_order) {
        run(stage, pair, |_, _| Ok(None))?;
        let (found, expected) = run(stage, pair, |previous, _| Ok(Some(previous)))?;
        assert_same(&found, &[expected; WORDS], &pair.to_string());
    }
    Ok(())
}
