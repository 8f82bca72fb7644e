//! The ladder: the same tests on every back end, from opening a device to whole OpenCL programs.
//! A rung relies only on those before it, so the first one that fails says where to look.

mod api;
mod bring_up;
pub mod clients;
mod events;
mod faults;
mod generated_kernels;
mod instructions;
pub mod ladder;
mod neighbours;
mod random_programs;
pub mod rig;
mod syncobjs;

use ladder::Rung;

/// Every rung, lowest first.
pub fn rungs() -> Vec<Rung> {
    let mut rungs = vec![
        bring_up::open::rung(),
        bring_up::memory::rung(),
        bring_up::semaphore::rung(),
        syncobjs::conformance::rung(),
        bring_up::copy::rung(),
        bring_up::first_kernel::rung(),
        instructions::rung(),
        clients::platform::rung(),
        clients::buffers::rung(),
        clients::pinned::rung(),
        clients::kernels::rung(),
        clients::large_copies::rung(),
        clients::maths::rung(),
        clients::meetings::rung(),
        generated_kernels::rung(),
        clients::variants::rung(),
    ];
    rungs.extend(api::rungs());
    rungs.extend(events::rungs());
    rungs.push(syncobjs::in_events::rung());
    rungs.push(syncobjs::batching::rung());
    rungs.push(neighbours::rung());
    rungs.push(random_programs::rung());
    rungs.extend(faults::rungs());
    rungs
}
