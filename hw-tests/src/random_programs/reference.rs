//! What a script may do, worked out from the guarantees alone.
//!
//! Queue order carries a failure only to commands that are enqueued already, so where a call that
//! enqueues races with one that fails, either outcome is right. The player therefore stamps each
//! call's start and end on one counter, and the reference asks only what the stamps decide.

use anyhow::{Result, ensure};
use opencl_client::Times;

use super::script::{MAX_EVENTS, Node, Script, Work};

/// The value of each cell, the constant one last.
pub type Cells = [u32; MAX_EVENTS + 1];

/// Two readings of the counter, between which something happened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub from: u64,
    pub to: u64,
}

/// What was seen of one event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    /// The call that enqueued the command, or set the user event.
    pub call: Span,
    pub status: i32,
    /// When its end was first noticed.
    pub noticed: u64,
    pub times: Option<Times>,
    /// What a read or a map brought.
    pub fetched: Option<u32>,
}

pub fn mix(inputs: [u32; 2], salt: u32, rounds: u32) -> u32 {
    let start = inputs[0].wrapping_mul(31) ^ inputs[1].rotate_left(9) ^ salt;
    (0..rounds).fold(start, |x, _| {
        (x ^ x >> 7).wrapping_mul(1664525).wrapping_add(1)
    })
}

pub fn check(script: &Script, seen: &[Seen], before: Cells, after: Cells) -> Result<()> {
    check_statuses(script, seen)?;
    check_order(script, seen)?;
    check_data(script, seen, before, after)
}

fn check_statuses(script: &Script, seen: &[Seen]) -> Result<()> {
    // When each failed event failed.
    let mut failures: Vec<Option<Span>> = Vec::new();
    for (index, (node, &Seen { call, status, .. })) in script.nodes.iter().zip(seen).enumerate() {
        ensure!(status <= 0, "{index} has not ended");
        let command = match node {
            Node::User { fails } => {
                ensure!(
                    *fails == (status < 0),
                    "user event {index} has status {status}"
                );
                failures.push(fails.then_some(call));
                continue;
            }
            Node::Command(command) => command,
        };
        let (mut certain, mut possible) = (Vec::new(), Vec::new());
        for cause in (command.waits | command.order).iter() {
            let Some(failure) = failures[cause] else {
                continue;
            };
            let reached = Span {
                from: failure.from.max(call.from),
                to: failure.to.max(call.to),
            };
            if command.waits.contains(cause) || failure.from > call.to {
                certain.push(reached);
            } else if failure.to > call.from {
                possible.push(reached);
            }
        }
        let from = certain.iter().chain(&possible).map(|span| span.from).min();
        let to = certain
            .iter()
            .map(|span| span.to)
            .min()
            .or(possible.iter().map(|span| span.to).max());
        ensure!(
            status < 0 || certain.is_empty(),
            "{index} completed, but a failure reaches it"
        );
        ensure!(
            status == 0 || from.is_some(),
            "{index} has status {status}, but no failure reaches it"
        );
        failures.push(
            from.zip(to)
                .filter(|_| status < 0)
                .map(|(from, to)| Span { from, to }),
        );
    }
    Ok(())
}

fn check_order(script: &Script, seen: &[Seen]) -> Result<()> {
    // The earliest that each completed event could have done so.
    let mut earliest = Vec::new();
    for (index, event) in seen.iter().enumerate() {
        let mut moment = event.call.from;
        if let Some(command) = script.command(index).filter(|_| event.status == 0) {
            for before in (command.waits | command.order)
                .iter()
                .filter(|&before| seen[before].status == 0)
            {
                moment = moment.max(earliest[before]);
                if let (Some(first), Some(second)) = (seen[before].times, event.times) {
                    ensure!(
                        first.end <= second.start,
                        "{index} started before {before} ended"
                    );
                }
            }
            ensure!(
                event.noticed > moment,
                "{index} completed before a user event that holds it was set"
            );
        }
        earliest.push(moment);
    }
    Ok(())
}

fn check_data(script: &Script, seen: &[Seen], mut cells: Cells, after: Cells) -> Result<()> {
    for (index, event) in seen
        .iter()
        .enumerate()
        .filter(|(_, event)| event.status == 0)
    {
        match script.command(index).map(|command| command.work) {
            Some(Work::Launch {
                inputs,
                salt,
                rounds,
                ..
            }) => cells[index] = mix(inputs.map(|input| cells[input]), salt, rounds),
            Some(Work::Copy(input)) => cells[index] = cells[input],
            Some(Work::Fill(value) | Work::Write(value)) => cells[index] = value,
            Some(Work::Read(input) | Work::Map(input)) => {
                ensure!(
                    event.fetched == Some(cells[input]),
                    "{index} fetched {:?}, not {}",
                    event.fetched,
                    cells[input]
                );
            }
            Some(Work::Migrate(_) | Work::Marker | Work::Barrier) | None => {}
        }
    }
    ensure!(cells == after, "the cells hold {after:?}, not {cells:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::script::{Command, QueuePlan, Set};
    use super::*;

    /// A user event, then two fills in one in-order queue, the first of which waits for it.
    fn check_two_fills(
        fails: bool,
        calls: [u64; 3],
        statuses: [i32; 3],
        noticed: u64,
        written: bool,
    ) -> Result<()> {
        let queues = vec![QueuePlan {
            device: 0,
            in_order: true,
            profiling: false,
        }];
        let mut script = Script {
            queues,
            nodes: vec![Node::User { fails }],
            ..Script::default()
        };
        for waits in [Set::from_iter([0]), Set::default()] {
            let order = script.queue_order(0, false);
            script.nodes.push(Node::Command(Command {
                queue: 0,
                work: Work::Fill(7),
                waits,
                order,
                by_callback: false,
            }));
        }
        let call = |index: usize| Span {
            from: calls[index],
            to: calls[index] + 5,
        };
        let seen = [0, 1, 2].map(|index| Seen {
            call: call(index),
            status: statuses[index],
            noticed,
            ..Seen::default()
        });
        let mut after = Cells::default();
        for index in [1, 2]
            .into_iter()
            .filter(|&index| written && statuses[index] == 0)
        {
            after[index] = 7;
        }
        check(&script, &seen, Cells::default(), after)
    }

    #[test]
    fn queue_order_carries_a_failure_only_to_what_is_enqueued() {
        for (failed_at, may_fail, may_complete) in
            [(0, false, true), (22, true, true), (30, true, false)]
        {
            let allows = |last| {
                check_two_fills(true, [failed_at, 10, 20], [-1, -14, last], 99, true).is_ok()
            };
            assert_eq!(
                (allows(-14), allows(0)),
                (may_fail, may_complete),
                "failed at {failed_at}"
            );
        }
    }

    #[test]
    fn a_wait_list_always_carries_a_failure() {
        assert!(check_two_fills(true, [0, 10, 20], [-1, 0, 0], 99, true).is_err());
    }

    #[test]
    fn an_early_end_and_missing_data_are_found() {
        assert!(check_two_fills(false, [30, 10, 20], [0; 3], 99, true).is_ok());
        assert!(check_two_fills(false, [30, 10, 20], [0; 3], 27, true).is_err());
        assert!(check_two_fills(false, [30, 10, 20], [0; 3], 99, false).is_err());
    }
}
