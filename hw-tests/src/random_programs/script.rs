//! A random program, as data.
//!
//! Each step belongs to a thread, and waits only for what earlier steps bring about. So a script
//! cannot hang by its own fault, whichever way its threads interleave.

use fastrand::Rng;

/// The most events in a script. Each has a cell: a buffer that only its command writes.
pub const MAX_EVENTS: usize = 16;
/// A cell that nothing writes.
pub const CONSTANT_CELL: usize = MAX_EVENTS;

/// A set of events, by index.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Set(u32);

#[derive(Clone, Copy, Debug)]
pub struct QueuePlan {
    pub device: usize,
    pub in_order: bool,
    pub profiling: bool,
}

/// What a command does. Its inputs are cells whose writers have ended before it may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Mixes two cells and a salt, slowly. The salt may come in a buffer that is released at once.
    Launch {
        inputs: [usize; 2],
        salt: u32,
        rounds: u32,
        salt_in_buffer: bool,
    },
    Copy(usize),
    Fill(u32),
    Write(u32),
    Read(usize),
    Map(usize),
    Migrate(usize),
    Marker,
    Barrier,
}

#[derive(Clone, Copy, Debug)]
pub struct Command {
    pub queue: usize,
    pub work: Work,
    pub waits: Set,
    /// The earlier commands that its queue makes it wait for, even through one that has failed.
    pub order: Set,
    /// Its end is learnt from a callback, and its event released after its last use.
    pub by_callback: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Node {
    User { fails: bool },
    Command(Command),
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Creates the user event, or enqueues the command.
    Make(usize),
    Set(usize),
    SetFromCallback {
        user: usize,
        on: usize,
    },
    Wait(usize),
    Poll(usize),
}

#[derive(Debug, Default)]
pub struct Script {
    pub threads: usize,
    pub queues: Vec<QueuePlan>,
    pub nodes: Vec<Node>,
    /// Each with its thread.
    pub steps: Vec<(usize, Step)>,
}

impl Work {
    fn writes_its_cell(self) -> bool {
        matches!(
            self,
            Self::Launch { .. } | Self::Copy(_) | Self::Fill(_) | Self::Write(_)
        )
    }
}

impl Set {
    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_EVENTS).filter(move |&index| self.contains(index))
    }

    fn pick(self, rng: &mut Rng) -> Option<usize> {
        (self.0 != 0).then(|| self.iter().nth(rng.usize(..self.0.count_ones() as usize)))?
    }
}

impl FromIterator<usize> for Set {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        Self(indices.into_iter().fold(0, |bits, index| bits | 1 << index))
    }
}

impl std::ops::BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::fmt::Debug for Set {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}

impl Script {
    pub fn generate(seed: u64, devices: usize, max_rounds: u32) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let queue = |rng: &mut Rng| QueuePlan {
            device: rng.usize(..devices),
            in_order: rng.u8(..3) == 0,
            profiling: rng.u8(..4) == 0,
        };
        let queues = (0..rng.usize(1..=4)).map(|_| queue(rng)).collect();
        let mut script = Self {
            threads: rng.usize(1..=3),
            queues,
            ..Self::default()
        };
        let (size, failing) = (rng.usize(3..=MAX_EVENTS), rng.bool());
        let mut unset = Set::default();
        while script.nodes.len() < size || unset != Set::default() {
            let index = script.nodes.len();
            let can_end = script.events_that(|event| script.may_wait_for(event).0 & unset.0 == 0);
            let step = match (rng.u8(..16), unset.pick(rng), can_end.pick(rng)) {
                (0 | 1, ..) if index < size => {
                    script.nodes.push(Node::User {
                        fails: failing && rng.bool(),
                    });
                    unset = unset | Set::from_iter([index]);
                    Step::Make(index)
                }
                (2..=11, ..) if index < size => {
                    let command = script.random_command(unset, max_rounds, rng);
                    script.nodes.push(Node::Command(command));
                    Step::Make(index)
                }
                (12, Some(user), _) => Step::Set(user),
                (13, Some(user), Some(on)) => Step::SetFromCallback { user, on },
                (14, _, Some(event)) => Step::Wait(event),
                (15, _, Some(event)) if rng.bool() => Step::Poll(event),
                _ => continue,
            };
            if let Step::Set(user) | Step::SetFromCallback { user, .. } = step {
                unset.0 &= !(1 << user);
            }
            script.steps.push((rng.usize(..script.threads), step));
        }
        script
    }

    pub fn command(&self, index: usize) -> Option<&Command> {
        match &self.nodes[index] {
            Node::Command(command) => Some(command),
            Node::User { .. } => None,
        }
    }

    pub fn events_that(&self, test: impl Fn(usize) -> bool) -> Set {
        (0..self.nodes.len()).filter(|&index| test(index)).collect()
    }

    pub fn commands_of(&self, queue: usize) -> Set {
        self.events_that(|index| {
            self.command(index)
                .is_some_and(|command| command.queue == queue)
        })
    }

    /// `event`, and all that it leads back to by any edges.
    fn may_wait_for(&self, event: usize) -> Set {
        self.closure(Set::from_iter([event]), |command| {
            command.waits | command.order
        })
    }

    fn closure(&self, start: Set, edges: impl Fn(&Command) -> Set) -> Set {
        (0..self.nodes.len())
            .rev()
            .fold(start, |set, index| match self.command(index) {
                Some(command) if set.contains(index) => set | edges(command),
                _ => set,
            })
    }

    /// What a new command of `queue` waits for besides its list.
    pub fn queue_order(&self, queue: usize, gathers: bool) -> Set {
        let earlier = self.commands_of(queue);
        if self.queues[queue].in_order || gathers {
            return earlier;
        }
        let is_barrier = |index| {
            self.command(index)
                .is_some_and(|command| command.work == Work::Barrier)
        };
        let barriers = earlier.iter().filter(|&index| is_barrier(index)).collect();
        self.closure(barriers, |command| match command.work {
            Work::Barrier => command.order | Set(command.waits.0 & earlier.0),
            _ => Set::default(),
        })
    }

    fn random_command(&self, unset: Set, max_rounds: u32, rng: &mut Rng) -> Command {
        let (queue, all) = (rng.usize(..self.queues.len()), self.events_that(|_| true));
        let mut waits: Set = (0..rng.usize(..3)).filter_map(|_| all.pick(rng)).collect();
        if rng.u8(..4) == 0 {
            waits = waits | unset.pick(rng).into_iter().collect();
        }
        let kind = rng.u8(..16);
        let order = self.queue_order(queue, kind >= 12 && waits == Set::default());
        // If the command runs, its list has completed, and so has waited for these in turn.
        let listed = self.closure(waits, |command| command.waits);
        let ended = listed
            .iter()
            .filter_map(|index| self.command(index))
            .fold(listed | order, |set, command| set | command.order);
        let salt = rng.u32(..);
        let writes = |index| {
            self.command(index)
                .is_some_and(|command| command.work.writes_its_cell())
        };
        let written = self.events_that(|index| ended.contains(index) && writes(index));
        let mut input = || written.pick(rng).unwrap_or(CONSTANT_CELL);
        let work = match kind {
            0..=4 => Work::Launch {
                inputs: [input(), input()],
                salt,
                rounds: rng.u32(..=max_rounds),
                salt_in_buffer: rng.u8(..8) == 0,
            },
            5 | 6 => Work::Copy(input()),
            7 => Work::Fill(salt),
            8 => Work::Write(salt),
            9 | 10 => Work::Read(input()),
            11 if salt.is_multiple_of(2) => Work::Map(input()),
            11 => Work::Migrate(input()),
            12 | 13 => Work::Marker,
            _ => Work::Barrier,
        };
        Command {
            queue,
            work,
            waits,
            order,
            by_callback: rng.u8(..3) == 0,
        }
    }
}
