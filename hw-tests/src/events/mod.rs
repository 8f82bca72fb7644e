//! Events: everyday uses first, then each guarantee of `docs/events.md` in a case named for it.
//!
//! A hang is a failure too: the runner's limit ends it.

mod callbacks;
mod chains;
mod command_buffers;
mod cost;
mod data;
mod everyday;
mod failure;
mod overlap;
mod probe;
mod process;
mod progress;
mod queries;
mod sharing;
mod stage;
mod stall_report;
mod trace;

use crate::ladder::Rung;

pub fn rungs() -> Vec<Rung> {
    let mut rungs = vec![
        everyday::rung(),
        chains::rung(),
        progress::rung(),
        failure::rung(),
        callbacks::rung(),
        data::rung(),
        queries::rung(),
        cost::rung(),
        process::rung(),
        overlap::rung(),
        command_buffers::rung(),
        stall_report::rung(),
        trace::rung(),
    ];
    rungs.extend(sharing::rungs());
    rungs
}
