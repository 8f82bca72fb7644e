//! Chooses which scoreboards count each variable-latency instruction.
//!
//! A wait is for everything that a scoreboard counts. So instructions share one where that should
//! delay nobody, and otherwise where it costs least. Times here are guesses: a bad choice is slow,
//! never wrong, because [`super::waits`] works from the choices made.

use isa_sm90::latency::is_variable;
use isa_sm90::{Role, SCOREBOARDS};

use super::Flow;
use super::step::{REGISTERS, Step, registers};

const NEVER: i32 = i32::MAX;

pub fn assign(flow: &mut Flow) {
    let needs = needs(flow);
    let mut entries = vec![Boards::default(); flow.blocks.len()];
    // The second round knows what is still in flight when a loop goes round.
    for _ in 0..2 {
        for (block, range) in flow.blocks.iter().enumerate() {
            let mut boards = std::mem::take(&mut entries[block]);
            for at in range.clone() {
                boards.assign(&mut flow.steps[at], needs[at]);
                boards.advance();
            }
            flow.successors[block]
                .iter()
                .for_each(|&next| entries[next].merge(&boards));
        }
    }
}

/// How many instructions after one its results are first read, and its sources first overwritten.
#[derive(Clone, Copy)]
struct Need {
    results: i32,
    /// Exactly [`NEVER`] only where no path overwrites them.
    sources: i32,
}

/// For each register, the instructions until it is next read and next written, by the shortest path.
type NextUses = [[i32; 2]; REGISTERS];

fn needs(flow: &Flow) -> Vec<Need> {
    let mut needs = vec![
        Need {
            results: NEVER,
            sources: NEVER
        };
        flow.steps.len()
    ];
    let mut entries: Vec<NextUses> = vec![[[NEVER; 2]; REGISTERS]; flow.blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, range) in flow.blocks.iter().enumerate().rev() {
            // Counted from the block's start.
            let mut uses: NextUses = [[NEVER; 2]; REGISTERS];
            for &next in &flow.successors[block] {
                for (own, theirs) in uses
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(entries[next].as_flattened())
                {
                    *own = theirs.saturating_add(range.len() as i32).min(*own);
                }
            }
            for at in range.clone().rev() {
                let (step, position) = (&flow.steps[at], (at - range.start) as i32);
                let soonest = |role, writes: bool| {
                    let times = step
                        .late(role)
                        .flat_map(registers)
                        .map(|register| uses[register][usize::from(writes)]);
                    times
                        .min()
                        .filter(|&time| time != NEVER)
                        .map_or(NEVER, |time| time - position)
                };
                needs[at] = Need {
                    results: soonest(Role::Write, false),
                    sources: soonest(Role::Read, true),
                };
                for access in &step.accesses {
                    registers(access).for_each(|register| {
                        uses[register][usize::from(access.is_write())] = position
                    });
                }
            }
            changed |= std::mem::replace(&mut entries[block], uses) != uses;
        }
    }
    needs
}

/// What a scoreboard counts, in time from now.
#[derive(Clone, Copy)]
struct Counted {
    /// When the first instruction will wait for it.
    needed: i32,
    /// When the last of it should be over.
    over: i32,
}

impl Counted {
    fn with(self, other: Self) -> Self {
        Self {
            needed: self.needed.min(other.needed),
            over: self.over.max(other.over),
        }
    }

    /// How much longer the first wait takes if both share a scoreboard.
    fn cost_of_sharing(self, other: Self) -> i32 {
        let (first, second) = if (self.needed, -self.over) < (other.needed, -other.over) {
            (self, other)
        } else {
            (other, self)
        };
        second
            .over
            .saturating_sub(first.needed.max(first.over))
            .max(0)
    }
}

#[derive(Clone, Default)]
struct Boards([Option<Counted>; SCOREBOARDS as usize]);

impl Boards {
    fn assign(&mut self, step: &mut Step, need: Need) {
        let variable = is_variable(&step.inst.op);
        let mut count = |role, needed| {
            self.count(Counted {
                needed,
                over: step.likely_latency(role) as i32,
            })
        };
        let write_scoreboard = variable.then(|| count(Role::Write, need.results));
        // A result that has landed shows that the sources were read.
        let sources_first = need.sources < if variable { need.results } else { NEVER };
        step.inst.control.read_scoreboard = sources_first.then(|| count(Role::Read, need.sources));
        step.inst.control.write_scoreboard = write_scoreboard;
    }

    fn count(&mut self, new: Counted) -> u8 {
        // A free scoreboard is worth keeping, but not at any delay.
        let cost = |board: &Option<Counted>| board.map_or(1, |old| 2 * old.cost_of_sharing(new));
        let (number, board) = (0..)
            .zip(&mut self.0)
            .min_by_key(|(_, board)| cost(board))
            .expect("there are six");
        *board = Some(board.map_or(new, |old| old.with(new)));
        number
    }

    fn advance(&mut self) {
        for board in &mut self.0 {
            let later = board.map(|old| Counted {
                needed: old.needed - 1,
                over: old.over - 1,
            });
            *board = later.filter(|counted| counted.needed > 0 && counted.over > 0);
        }
    }

    fn merge(&mut self, other: &Self) {
        for (own, theirs) in self.0.iter_mut().zip(other.0) {
            *own = own.iter().copied().chain(theirs).reduce(Counted::with);
        }
    }
}
