//! Katydid among other drivers, loaders, processes and users.

mod counter;
mod drivers;
mod gpus;
mod processes;

use crate::ladder::Rung;

pub fn rung() -> Rung {
    let cases = [drivers::cases(), gpus::cases(), processes::cases()];
    Rung::new(
        "neighbours",
        "Katydid shares a process and a machine, and takes only the GPUs that it is shown",
        cases.into_iter().flatten(),
    )
}
