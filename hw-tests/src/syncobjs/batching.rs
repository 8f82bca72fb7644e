//! Counts the ioctls that commands cost under nouveau.

use anyhow::{Context, Result, ensure};
use opencl_client::Kernel;

use crate::clients::Setup;
use crate::ladder::{Case, Outcome, Rung};

const LAUNCHES: usize = 640;
/// For what is done once, and for the threads that sleep and wake meanwhile.
const SPARE_CALLS: usize = 40;
const COUNTED: &str = "the counted part";

pub fn rung() -> Rung {
    // The first limit is on EXECs. Waits are left out: their number depends on the clock.
    let counted = |name, play: fn(&Setup, &Kernel) -> Outcome, most_jobs: usize| {
        Case::new(name, move || with_timed_kernel(play))
            .with_env("KATYDID_LOG", "ioctl=trace")
            // No batch is cut for its length, however slow the machine.
            .with_env("KATYDID_SIM_TIMEOUT_MS", "1000000000")
            .simulator_only("it reads nouveau's ioctls")
            .judged_by(move |finished| {
                finished.succeeded()?;
                let [jobs, others] = count(&finished.stderr)?;
                println!("{name}: {jobs} EXECs and {others} other ioctls");
                ensure!((1..=most_jobs).contains(&jobs), "{jobs} EXECs");
                // Syncobjs are made until the pool is full, and destroyed beyond it.
                ensure!(others <= 2 * jobs + SPARE_CALLS, "{others} other ioctls");
                Ok(())
            })
    };
    Rung::new(
        "batching",
        "under nouveau, commands that are ready together share an EXEC",
        [
            counted("a_ready_launch_is_one_job", one_by_one, LAUNCHES),
            counted("released_launches_share_jobs", released, LAUNCHES / 32 + 1),
            counted("a_replay_is_one_job", replayed, 1),
        ],
    )
}

/// The EXECs of the counted part, and its other ioctls but waits.
fn count(log: &str) -> Result<[usize; 2]> {
    let part = log.split(COUNTED).nth(1).context("nothing was counted")?;
    let calls = (part.lines()).filter(|line| line.contains("ioctl") && !line.contains(" -> "));
    let calls = calls.filter(|line| !line.contains("SYNCOBJ_WAIT"));
    let (jobs, others): (Vec<_>, Vec<_>) = calls.partition(|line| line.contains("EXEC"));
    Ok([jobs.len(), others.len()])
}

/// `play` launches the kernel [`LAUNCHES`] times, and says where the count starts.
fn with_timed_kernel(play: fn(&Setup, &Kernel) -> Outcome) -> Outcome {
    let setup = Setup::new()?;
    let total = setup.buffer(&[0u32])?;
    let source = "kernel void count(global uint *total) { ++*total; }";
    let kernel = setup
        .context
        .build(source, "")?
        .kernel("count", &[&total])?;
    setup.queue.task(&kernel, &[])?.wait()?;
    play(&setup, &kernel)?;
    setup.queue.finish()?;
    eprintln!("{COUNTED}");
    assert_eq!(setup.read::<u32>(&total)?, [1 + LAUNCHES as u32]);
    Ok(())
}

fn one_by_one(setup: &Setup, kernel: &Kernel) -> Outcome {
    eprintln!("{COUNTED}");
    Ok((0..LAUNCHES).try_for_each(|_| setup.queue.launch_unseen(kernel, 1, &[]))?)
}

fn released(setup: &Setup, kernel: &Kernel) -> Outcome {
    eprintln!("{COUNTED}");
    let gate = setup.context.user_event()?;
    setup.queue.launch_unseen(kernel, 1, &[&gate])?;
    (1..LAUNCHES).try_for_each(|_| setup.queue.launch_unseen(kernel, 1, &[]))?;
    Ok(gate.complete()?)
}

fn replayed(setup: &Setup, kernel: &Kernel) -> Outcome {
    let buffer = setup.queue.command_buffer()?;
    (0..LAUNCHES).try_for_each(|_| buffer.launch(kernel, 1, &[]).map(drop))?;
    buffer.finalize()?;
    eprintln!("{COUNTED}");
    Ok(setup.queue.replay(&buffer, &[]).map(drop)?)
}
