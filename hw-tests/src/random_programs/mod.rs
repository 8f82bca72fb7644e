//! Random programs of queues, commands, user events, failures, callbacks and releases, on several
//! threads. `KATYDID_PROGRAMS` says how many to run, and `KATYDID_FIRST_PROGRAM` the first seed.

mod player;
mod reference;
mod script;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{env, process, thread};

use anyhow::{Context, Result};

use crate::clients::devices;
use crate::ladder::{Case, Outcome, Rung, simulated};
use player::Player;
use reference::Cells;
use script::Script;

/// How long one program may take. The whole case has no limit worth the name.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn rung() -> Rung {
    let case = |name, devices| {
        Case::new(name, move || run(devices))
            .with_simulated_gpus(devices)
            .with_limit(Duration::from_secs(86_400))
    };
    Rung::new(
        "random_programs",
        "no interleaving gives a hang, a wrong order, wrong data or a wrong status",
        [case("on_one_device", 1), case("on_two_devices", 2)],
    )
}

pub fn setting(variable: &str, default: u64) -> Result<u64> {
    env::var(variable).map_or(Ok(default), |text| {
        text.parse().context(variable.to_owned())
    })
}

fn run(device_count: usize) -> Outcome {
    let (first, count) = (
        setting("KATYDID_FIRST_PROGRAM", 0)?,
        setting("KATYDID_PROGRAMS", 1000)?,
    );
    // Enough for a kernel to outlast the submission of the next command.
    let max_rounds = if simulated() { 20 } else { 2000 };
    let generate = move |seed| Script::generate(seed, device_count, max_rounds);
    let watchdog = watch(generate);
    let player = Player::new(devices(device_count)?)?;
    let (mut cells, mut events, mut failed) = (Cells::default(), 0, 0);
    for seed in first..first + count {
        watchdog.send(seed)?;
        let script = generate(seed);
        let (seen, after) = player
            .play(&script)
            .with_context(|| describe(seed, &script))?;
        reference::check(&script, &seen, cells, after)
            .with_context(|| format!("{}{}", describe(seed, &script), numbered("seen", &seen)))?;
        cells = after;
        events += seen.len();
        failed += seen.iter().filter(|event| event.status < 0).count();
    }
    println!("{count} programs with {events} events, {failed} of which were failed");
    Ok(())
}

/// Ends the process with the script of the last seed that was sent, if no other follows in time.
fn watch(generate: impl Fn(u64) -> Script + Send + 'static) -> Sender<u64> {
    let (sender, seeds) = mpsc::channel();
    thread::spawn(move || {
        let mut last = None;
        loop {
            match seeds.recv_timeout(PATIENCE) {
                Ok(seed) => last = Some(seed),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        eprintln!(
            "hung in {}",
            last.map_or("the start".into(), |seed| describe(seed, &generate(seed)))
        );
        process::exit(1);
    });
    sender
}

fn describe(seed: u64, script: &Script) -> String {
    let parts = [
        numbered("queue", &script.queues),
        numbered("event", &script.nodes),
        numbered("step", &script.steps),
    ];
    format!("program {seed}\n{}", parts.concat())
}

fn numbered(label: &str, items: &[impl std::fmt::Debug]) -> String {
    items
        .iter()
        .enumerate()
        .map(|(index, item)| format!("{label} {index}: {item:?}\n"))
        .collect()
}
