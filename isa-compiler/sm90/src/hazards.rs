//! Checks that a program's control bits order every use of a register.
//!
//! From each instruction the checker follows every path until that instruction is known to be
//! over: by summed stalls if its latency is fixed, else by a wait on a scoreboard that counts it
//! or something behind it in the same queue. Touching its registers on the way is a hazard. The
//! checker shares only the table in [`crate::latency`] with whatever scheduled the program.

use smallvec::SmallVec;

use crate::latency::{self, Dependency, LONGEST, SCOREBOARD_DELAY};
use crate::{Access, BranchMode, INSTRUCTION_BYTES, Instruction, Op, PredSrc, RegFile, Role};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}: `{first_text}` at {:#x}, then `{second_text}` at {:#x}", first * INSTRUCTION_BYTES, second * INSTRUCTION_BYTES)]
pub struct Hazard {
    pub problem: Problem,
    /// The index of the instruction that is not over yet.
    pub first: usize,
    /// The index of the one that comes too soon.
    pub second: usize,
    first_text: String,
    second_text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("{dependency:?} needs {needed} cycles and has {found}")]
    TooClose {
        dependency: Dependency,
        needed: u32,
        found: u32,
    },
    #[error("{0:?} with no wait on a scoreboard")]
    Unwaited(Dependency),
    #[error("a scoreboard is awaited before it shows the instruction that sets it")]
    EarlyWait,
    #[error("the second may overtake the first: it needs {needed} cycles and has {found}")]
    Overtakes { needed: u32, found: u32 },
    #[error("the stall is less than the {0} that the instruction needs")]
    ShortStall(u8),
    #[error("a source is kept for reuse although it is overwritten, or is no vector register")]
    BadReuse,
    #[error("control leaves the program")]
    Escapes,
}

/// Finds the first hazard of a program that starts at its first instruction.
pub fn check(program: &[Instruction]) -> Result<(), Hazard> {
    let checker = Checker::new(program);
    let mut seen = Seen::new(program.len());
    for first in checker.reachable()? {
        checker.check_own_bits(first)?;
        if program[first].control.stall != 0 {
            checker.check_distances(first)?;
            checker.check_scoreboards(first, Role::Write, &mut seen)?;
            checker.check_scoreboards(first, Role::Read, &mut seen)?;
        }
    }
    Ok(())
}

struct Checker<'a> {
    program: &'a [Instruction],
    accesses: Vec<SmallVec<[Access; 8]>>,
    /// May name places outside the program.
    successors: Vec<SmallVec<[usize; 2]>>,
}

impl<'a> Checker<'a> {
    fn new(program: &'a [Instruction]) -> Self {
        Self {
            program,
            accesses: program.iter().map(Instruction::accesses).collect(),
            successors: (0..program.len())
                .map(|index| successors(program, index))
                .collect(),
        }
    }

    fn hazard(&self, problem: Problem, first: usize, second: usize) -> Result<(), Hazard> {
        let text = |index: usize| self.program[index].text_at((index * INSTRUCTION_BYTES) as u64);
        Err(Hazard {
            problem,
            first,
            second,
            first_text: text(first),
            second_text: text(second),
        })
    }

    fn reachable(&self) -> Result<Vec<usize>, Hazard> {
        let mut reached = vec![false; self.program.len()];
        let mut work = Vec::from_iter((!self.program.is_empty()).then_some(0));
        while let Some(index) = work.pop() {
            if !std::mem::replace(&mut reached[index], true) {
                if self.successors[index]
                    .iter()
                    .any(|&next| next >= self.program.len())
                {
                    self.hazard(Problem::Escapes, index, index)?;
                }
                work.extend(&self.successors[index]);
            }
        }
        Ok((0..reached.len()).filter(|&index| reached[index]).collect())
    }

    fn check_own_bits(&self, index: usize) -> Result<(), Hazard> {
        let instruction = &self.program[index];
        let control = instruction.control;
        let least = latency::min_stall(&instruction.op);
        if control.stall != 0 && control.stall < least {
            self.hazard(Problem::ShortStall(least), index, index)?;
        }
        if control.reuse != 0 && control.reuse & !instruction.reusable_mask() != 0 {
            self.hazard(Problem::BadReuse, index, index)?;
        }
        if (1..SCOREBOARD_DELAY).contains(&control.stall.into()) {
            let set = mask(control.write_scoreboard) | mask(control.read_scoreboard);
            if let Some(&next) = self.successors[index]
                .iter()
                .find(|&&next| self.waits(next) & set != 0)
            {
                self.hazard(Problem::EarlyWait, index, next)?;
            }
        }
        Ok(())
    }

    fn waits(&self, index: usize) -> u8 {
        let instruction = &self.program[index];
        match instruction.op {
            Op::Depbar(op) => {
                instruction.control.wait_mask | op.also | u8::from(op.pending == 0) << op.scoreboard
            }
            _ => instruction.control.wait_mask,
        }
    }

    /// Whether no lane runs both, given that the first one's guard is `unchanged`.
    fn exclusive(&self, first: usize, second: usize, unchanged: bool) -> bool {
        unchanged && self.program[second].guard == !self.program[first].guard
    }

    fn writes_guard(&self, writer: usize, guard: PredSrc) -> bool {
        let file = if guard.pred.is_uniform() {
            RegFile::UP
        } else {
            RegFile::P
        };
        let writes = |access: &Access| {
            access.is_write() && (access.file, access.index) == (file, guard.pred.index())
        };
        !guard.pred.is_true() && self.accesses[writer].iter().any(writes)
    }

    /// The pairs of accesses through which `second` depends on `first`.
    fn dependencies(
        &self,
        first: usize,
        second: usize,
    ) -> impl Iterator<Item = (Dependency, &Access, &Access)> {
        let pairs = self.accesses[first]
            .iter()
            .flat_map(move |a| self.accesses[second].iter().map(move |b| (a, b)));
        pairs.filter(|(a, b)| a.overlaps(b)).filter_map(|(a, b)| {
            match (a.is_write(), b.is_write()) {
                (true, false) => Some((Dependency::ReadAfterWrite, a, b)),
                (true, true) => Some((Dependency::WriteAfterWrite, a, b)),
                (false, true) => Some((Dependency::WriteAfterRead, a, b)),
                (false, false) => None,
            }
        })
    }

    fn check_distances(&self, first: usize) -> Result<(), Hazard> {
        let Instruction { op, guard, .. } = &self.program[first];
        let mut work = SmallVec::<[_; 8]>::from_iter([(first, 0, true)]);
        while let Some((from, elapsed, unchanged)) = work.pop() {
            let stall = self.program[from].control.stall;
            let found = elapsed + u32::from(stall);
            if stall == 0 || found >= LONGEST {
                continue;
            }
            let unchanged = unchanged && !self.writes_guard(from, *guard);
            for &second in &self.successors[from] {
                work.push((second, found, unchanged));
                if self.exclusive(first, second, unchanged) {
                    continue;
                }
                let later = &self.program[second].op;
                let needed = latency::issue_distance(op, later);
                if found < needed {
                    self.hazard(Problem::Overtakes { needed, found }, first, second)?;
                }
                for (dependency, earlier, access) in self.dependencies(first, second) {
                    let needed = latency::distance(op, earlier, later, access);
                    if found < needed {
                        self.hazard(
                            Problem::TooClose {
                                dependency,
                                needed,
                                found,
                            },
                            first,
                            second,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Follows the late reads, or the late writes, of `first`.
    fn check_scoreboards(&self, first: usize, role: Role, seen: &mut Seen) -> Result<(), Hazard> {
        let Instruction { op, guard, control } = &self.program[first];
        let pending = |access: &Access| latency::late_phase(op, access) == Some(role);
        if !self.accesses[first].iter().any(pending) {
            return Ok(());
        }
        let reading = role == Role::Read;
        let counted_by = |control: &crate::Control| {
            mask(control.write_scoreboard)
                | if reading {
                    mask(control.read_scoreboard)
                } else {
                    0
                }
        };
        let queue = latency::queue(op, role);
        seen.clear();
        let mut work = vec![(first, counted_by(control), true)];
        while let Some((from, scoreboards, unchanged)) = work.pop() {
            let unchanged = unchanged && !self.writes_guard(from, *guard);
            for &second in &self.successors[from] {
                if self.waits(second) & scoreboards != 0
                    || !seen.insert(second, scoreboards, unchanged)
                {
                    continue;
                }
                let later = &self.program[second];
                let follows = queue.is_some() && latency::queue(&later.op, role) == queue;
                if !self.exclusive(first, second, unchanged) {
                    for (dependency, earlier, _) in self.dependencies(first, second) {
                        if pending(earlier)
                            && !(follows && dependency != Dependency::ReadAfterWrite)
                        {
                            self.hazard(Problem::Unwaited(dependency), first, second)?;
                        }
                    }
                }
                work.push((
                    second,
                    scoreboards
                        | if follows {
                            counted_by(&later.control)
                        } else {
                            0
                        },
                    unchanged,
                ));
            }
        }
        Ok(())
    }
}

fn mask(scoreboard: Option<u8>) -> u8 {
    scoreboard.map_or(0, |number| 1 << number)
}

fn falls_through(instruction: &Instruction) -> bool {
    let cond = match instruction.op {
        Op::Bra(op) if op.mode == BranchMode::Plain => op.cond,
        Op::Brx(op) => op.cond,
        Op::Call(op) => op.cond,
        Op::Ret(op) => op.cond,
        Op::Exit(op) => op.cond,
        Op::Trap(_) => PredSrc::TRUE,
        _ => return true,
    };
    !(cond.is_true() && instruction.guard.is_true())
}

fn successors(program: &[Instruction], index: usize) -> SmallVec<[usize; 2]> {
    let target = |index: usize, offset: i64| {
        (index + 1).wrapping_add_signed(offset as isize / INSTRUCTION_BYTES as isize)
    };
    let after = |leads: fn(&Instruction) -> bool| {
        (1..program.len()).filter(move |&next| leads(&program[next - 1]))
    };
    let mut successors = SmallVec::from_iter(falls_through(&program[index]).then_some(index + 1));
    match program[index].op {
        Op::Bra(op) => successors.push(target(index, op.offset)),
        Op::Call(op) => successors.push(target(index, op.offset)),
        Op::Ret(_) => successors.extend(after(|call| matches!(call.op, Op::Call(_)))),
        // The table is data, so take every place that nothing falls into, but for the padding.
        Op::Brx(_) => successors.extend(
            after(|last| !falls_through(last))
                .filter(|&next| !matches!(program[next].op, Op::Nop(_))),
        ),
        _ => {}
    }
    successors
}

/// The states in which one search has reached each instruction.
struct Seen {
    states: Vec<u128>,
    touched: Vec<usize>,
}

impl Seen {
    fn new(instructions: usize) -> Self {
        Self {
            states: vec![0; instructions],
            touched: Vec::new(),
        }
    }

    fn insert(&mut self, index: usize, scoreboards: u8, guard_unchanged: bool) -> bool {
        let state = 1 << (scoreboards << 1 | u8::from(guard_unchanged));
        let new = self.states[index] & state == 0;
        self.states[index] |= state;
        self.touched.push(index);
        new
    }

    fn clear(&mut self) {
        for index in self.touched.drain(..) {
            self.states[index] = 0;
        }
    }
}
