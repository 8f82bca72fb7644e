//! Makes each instruction wait for the scoreboards that count a conflicting use of its registers.
//! Scoreboards stay open across branches: what may be in flight flows along every edge.

use isa_sm90::latency::Dependency;
use isa_sm90::*;

use super::Flow;
use super::step::Step;

#[derive(Clone, Copy, PartialEq, Eq)]
struct InFlight {
    access: Access,
    scoreboard: u8,
    /// The lanes that it concerns, while the predicate still says so.
    guard: PredSrc,
}

pub fn insert(flow: &mut Flow) {
    let mut entries: Vec<Vec<InFlight>> = vec![Vec::new(); flow.blocks.len()];
    let mut stale = vec![true; flow.blocks.len()];
    while stale.contains(&true) {
        for (block, range) in flow.blocks.iter().enumerate() {
            if !std::mem::take(&mut stale[block]) {
                continue;
            }
            let mut in_flight = entries[block].clone();
            flow.steps[range.clone()]
                .iter_mut()
                .for_each(|step| issue(step, &mut in_flight));
            for &next in &flow.successors[block] {
                for &one in &in_flight {
                    stale[next] |= add(&mut entries[next], one);
                }
            }
        }
    }
}

fn add(in_flight: &mut Vec<InFlight>, one: InFlight) -> bool {
    let new = !in_flight.contains(&one);
    in_flight.extend(new.then_some(one));
    new
}

fn issue(step: &mut Step, in_flight: &mut Vec<InFlight>) {
    let Instruction { guard, op, control } = step.inst;

    let conflicts = |one: &&InFlight| {
        one.guard != !guard
            && step
                .accesses
                .iter()
                .any(|access| Dependency::between(&one.access, access).is_some())
    };
    let wait_mask = match op {
        // An acquire drops cached lines only after the access before it has been answered.
        Op::Cctl(cctl) if cctl.op == CacheOp::InvalidateAll => (1 << SCOREBOARDS) - 1,
        _ => in_flight
            .iter()
            .filter(conflicts)
            .fold(0, |mask, one| mask | 1 << one.scoreboard),
    };
    step.inst.control.wait_mask = wait_mask;
    in_flight.retain(|one| wait_mask >> one.scoreboard & 1 == 0);

    let scoreboards = [
        (Role::Write, control.write_scoreboard),
        (
            Role::Read,
            control.read_scoreboard.or(control.write_scoreboard),
        ),
    ];
    for (role, scoreboard) in scoreboards {
        for (&access, scoreboard) in step
            .late(role)
            .filter_map(|access| Some((access, scoreboard?)))
        {
            add(
                in_flight,
                InFlight {
                    access,
                    scoreboard,
                    guard,
                },
            );
        }
    }
    for write in step
        .accesses
        .iter()
        .filter(|access| access.is_write() && matches!(access.file, RegFile::P | RegFile::UP))
    {
        for one in in_flight
            .iter_mut()
            .filter(|one| one.guard.pred.index() == write.index)
        {
            one.guard = PredSrc::TRUE;
        }
    }
}
