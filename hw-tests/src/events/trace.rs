//! The timeline that `KATYDID_TRACE` asks for, in Chrome's JSON format.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use anyhow::{Context, Result, ensure};
use opencl_client::process::Finished;
use serde_json::Value;

use super::stage::Stage;
use super::stall_report::hold_a_chain;
use crate::case;
use crate::ladder::{Outcome, Rung};

const FILE: &str = "trace.json";

pub fn rung() -> Rung {
    Rung::new(
        "events_trace",
        "a trace shows every command, even of a program that was interrupted",
        [
            case!(a_trace_has_tracks_commands_and_arrows)
                .with_env("KATYDID_TRACE", FILE)
                .judged_by(whole),
            case!(an_interrupted_program_leaves_a_trace)
                .with_env("KATYDID_TRACE", FILE)
                .judged_by(interrupted),
        ],
    )
}

struct Trace(Vec<Value>);

impl Trace {
    fn of(process: &Finished) -> Result<Self> {
        let text = fs::read_to_string(process.folder.path().join(FILE))?;
        let json: Value = serde_json::from_str(&text)?;
        let entries = json
            .get("traceEvents")
            .unwrap_or(&json)
            .as_array()
            .context("no list of events")?;
        Ok(Self(entries.clone()))
    }

    fn in_phases<'a>(&'a self, phases: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        self.0
            .iter()
            .filter(|entry| phases.iter().any(|phase| entry["ph"] == *phase))
    }

    fn shows(&self, names: &[&str]) -> Outcome {
        for name in names {
            let named = |slice: &Value| {
                slice["name"]
                    .as_str()
                    .is_some_and(|text| text.contains(name))
            };
            ensure!(
                self.in_phases(&["X", "B", "b"]).any(named),
                "no slice is named for {name}"
            );
        }
        Ok(())
    }
}

fn a_trace_has_tracks_commands_and_arrows() -> Outcome {
    let stage = Stage::new()?;
    let gate = stage.gate()?;
    let last = hold_a_chain(&stage, &gate)?;
    stage.assert_held([&last])?;
    gate.complete()?;
    Ok(last.wait()?)
}

fn whole(process: &Finished) -> Outcome {
    process.succeeded()?;
    let trace = Trace::of(process)?;
    trace.shows(&["append", "fill", "read", "user event"])?;
    let tracks: Vec<_> = trace
        .in_phases(&["M"])
        .filter_map(|entry| entry["args"]["name"].as_str())
        .collect();
    ensure!(
        tracks
            .iter()
            .filter(|name| name.to_lowercase().contains("queue"))
            .count()
            >= 3,
        "tracks: {tracks:?}"
    );
    for slice in trace.in_phases(&["X"]) {
        ensure!(
            slice["ts"].is_number() && slice["dur"].as_f64() >= Some(0.0),
            "{slice}"
        );
    }
    ensure!(
        trace.in_phases(&["s"]).count() >= 2,
        "each wait list should be an arrow"
    );
    for tail in trace.in_phases(&["s"]) {
        ensure!(
            trace.in_phases(&["f"]).any(|head| head["id"] == tail["id"]),
            "{tail} has no head"
        );
    }
    Ok(())
}

fn an_interrupted_program_leaves_a_trace() -> Outcome {
    let stage = Stage::new()?;
    let word = stage.word(0)?;
    stage
        .observer
        .task(&stage.program.kernel("put", &[&word, &1u32])?, &[])?
        .wait()?;
    let gate = stage.gate()?;
    let last = hold_a_chain(&stage, &gate)?;
    // SAFETY: it signals this process alone.
    unsafe { libc::kill(libc::getpid(), libc::SIGINT) };
    Ok(last.wait()?)
}

fn interrupted(process: &Finished) -> Outcome {
    let signal = process.status.and_then(|status| status.signal());
    ensure!(
        signal == Some(libc::SIGINT),
        "it should die of the signal, not with {:?}",
        process.status
    );
    Trace::of(process)?.shows(&["put", "append", "fill", "read"])
}
