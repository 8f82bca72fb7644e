//! The ladder: the same tests on every back end, from opening a device to whole OpenCL programs.
//! A rung relies only on those before it, so the first one that fails says where to look.

pub mod clients;
mod events;
pub mod ladder;
mod random_programs;

use ladder::Rung;

/// Every rung, lowest first.
pub fn rungs() -> Vec<Rung> {
    let mut rungs = vec![
        clients::platform::rung(),
        clients::buffers::rung(),
        clients::kernels::rung(),
    ];
    rungs.extend(events::rungs());
    rungs.push(random_programs::rung());
    rungs
}
