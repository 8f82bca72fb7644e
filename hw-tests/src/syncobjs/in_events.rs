//! Reads the ioctl log of a small OpenCL program, to show that syncobjs carry its events.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::clients::Setup;
use crate::ladder::{Case, Finished, Outcome, Rung};

pub fn rung() -> Rung {
    let logged = |name| {
        Case::new(name, || (0..ROUNDS).try_for_each(|_| held_command()))
            .with_env("KATYDID_LOG", "ioctl=trace")
            .simulator_only("it reads nouveau's ioctls")
    };
    Rung::new(
        "syncobjs_in_events",
        "under nouveau, syncobjs release held commands and wake those who wait",
        [
            logged("a_user_event_is_signalled_carried_and_slept_on").judged_by(|finished| {
                finished.succeeded()?;
                syncobjs_did_the_work(&finished.stderr)
            }),
            logged("the_same_program_fails_when_signals_are_lost")
                .with_env("KATYDID_SIM_INJECT", "lost-signal@1-")
                .judged_by(lost_signals_showed),
        ],
    )
}

/// The fill outlasts any spin.
const FILL_BYTES: usize = 64 << 20;
const TIME_TO_FALL_ASLEEP: Duration = Duration::from_millis(100);
/// A thread that comes late finds its event ended and never sleeps, so one good round is enough.
const ROUNDS: usize = 5;

const ROUND: &str = "a new round";
const SETTING: &str = "calling clSetUserEventStatus";
const SET: &str = "clSetUserEventStatus has returned";

/// One thread sleeps on a user event, and another on a fill that it holds.
fn held_command() -> Outcome {
    eprintln!("{ROUND}");
    let setup = Setup::new()?;
    let buffer = setup.context.buffer(0, FILL_BYTES)?;
    let gate = setup.context.user_event()?;
    let fill = setup.queue.fill(&buffer, 0, FILL_BYTES, &[7u8], &[&gate])?;
    thread::scope(|scope| {
        let sleepers = [&gate, &fill].map(|event| scope.spawn(|| event.wait()));
        thread::sleep(TIME_TO_FALL_ASLEEP);
        eprintln!("{SETTING}");
        gate.complete()?;
        eprintln!("{SET}");
        sleepers
            .into_iter()
            .try_for_each(|sleeper| sleeper.join().expect("it only waits"))
    })?;
    let mut last = [0u8];
    setup.queue.read(&buffer, FILL_BYTES - 1, &mut last, &[])?;
    assert_eq!(last, [7]);
    Ok(())
}

/// The handles in `key=[1, 2]` or `key=1` of each line that has `call`.
fn handles(log: &str, call: &str, key: &str) -> Vec<Vec<u32>> {
    let of_line = |line: &str| {
        let list = line
            .split_once(call)?
            .1
            .split_once(&format!("{key}="))?
            .1
            .split(']')
            .next()?;
        Some(
            list.split(['[', ','])
                .filter_map(|handle| handle.trim().parse().ok())
                .collect(),
        )
    };
    log.lines().filter_map(of_line).collect()
}

/// The log before clSetUserEventStatus, during it, and from its start on.
fn split(log: &str) -> Result<[&str; 3]> {
    let (before, since) = log.split_once(SETTING).context("the event was never set")?;
    let (during, _) = since.split_once(SET).context("setting the event failed")?;
    Ok([before, during, since])
}

fn syncobjs_did_the_work(log: &str) -> Outcome {
    log.split(ROUND)
        .skip(1)
        .map(check_round)
        .reduce(Result::or)
        .context("no round began")?
}

fn check_round(log: &str) -> Outcome {
    let [before, during, since] = split(log)?;
    let signalled = handles(during, "SYNCOBJ_SIGNAL", "syncobj").concat();
    let &user_event = signalled
        .first()
        .context("setting the user event signalled no syncobj")?;

    let mut jobs = handles(during, "EXEC", "waits")
        .into_iter()
        .zip(handles(during, "EXEC", "signals"));
    let (_, job) = jobs
        .find(|(waits, _)| waits.contains(&user_event))
        .context("no EXEC carried it in")?;
    ensure!(!job.is_empty(), "the EXEC carried no syncobj out");

    let slept_on = handles(before, "SYNCOBJ_WAIT", "syncobjs").concat();
    let woken_by = handles(since, "SYNCOBJ_WAIT ->", "syncobj").concat();
    ensure!(
        slept_on.contains(&user_event),
        "nobody slept on the user event's syncobj"
    );
    ensure!(
        woken_by.contains(&user_event),
        "the user event's syncobj woke nobody"
    );
    ensure!(
        job.iter().any(|syncobj| woken_by.contains(syncobj)),
        "the job's syncobj woke nobody"
    );
    let signalled_later = handles(since, "SYNCOBJ_SIGNAL", "syncobj").concat();
    ensure!(
        woken_by.iter().any(|&syncobj| syncobj != user_event
            && slept_on.contains(&syncobj)
            && signalled_later.contains(&syncobj)),
        "the fill's syncobj woke nobody"
    );
    Ok(())
}

fn lost_signals_showed(finished: &Finished) -> Outcome {
    let [_, during, _] = split(&finished.stderr)?;
    ensure!(
        during.contains("EXEC -> EINVAL"),
        "the kernel took a job whose user event had no fence"
    );
    ensure!(finished.succeeded().is_err(), "the program passed");
    ensure!(
        syncobjs_did_the_work(&finished.stderr).is_err(),
        "the log passed"
    );
    Ok(())
}
