//! One warp, and the loop that runs its instructions.

use std::sync::atomic::{Ordering, fence};

use fastrand::Rng;
use isa_sm90::{Bar, Bra, BranchMode, INSTRUCTION_BYTES, Op, PredSrc, Reg, SpecialReg};

use crate::fault::{Cause, LaneResult, blame};
use crate::lanes::{LANES, Mask, Row, classes, first_lane, select};
use crate::operations::{
    access, atomic, bits, convert, double, exchange, half, integer, predicate, single, special,
};
use crate::paths::{Paths, Wait};
use crate::registers::Registers;
use crate::spaces::{Scratch, Spaces, SpanCache, wide_addresses};
use crate::uniform_owners::UniformOwners;
use crate::{Code, Launch};

/// What a warp shares with its group and its launch.
pub struct Surroundings<'a, 'm> {
    pub code: &'a Code,
    pub launch: &'a Launch,
    /// For each warp of a group, its lanes' ids along each axis.
    pub thread_ids: &'a [[Row; 3]],
    pub group_id: [u32; 3],
    pub global: &'a mut SpanCache<'m>,
    pub shared: &'a mut Scratch,
    pub garbage: &'a Row,
    pub rng: &'a mut Rng,
    /// The launch's count of warp instructions.
    pub clock: u64,
    /// Set by an instruction that could be waiting for another group.
    pub polled: bool,
}

/// Why a warp stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Preempted,
    /// All its live lanes have come to the barrier in [`Warp::arrival`].
    Arrived,
    Exited,
}

/// Lanes at a group barrier.
#[derive(Clone, Copy, Default)]
pub struct Arrival {
    pub barrier: Bar,
    pub lanes: Mask,
    pub votes: Mask,
}

pub struct Warp {
    index: u32,
    registers: Registers,
    uniform_owners: UniformOwners,
    local: Scratch,
    pub paths: Paths,
    pub arrival: Arrival,
    /// The count and the truth that the last reducing barrier gave.
    pub barrier_result: (u32, bool),
    /// The instruction that is running, or that faulted.
    pub current: u32,
}

/// The instruction `offset` bytes after instruction `next`.
#[inline(always)]
fn target(next: u32, offset: i64, code: &Code) -> Option<u32> {
    let index = i64::from(next).checked_add(offset / INSTRUCTION_BYTES as i64)?;
    let is_inside = (0..code.steps().len() as i64).contains(&index);
    (is_inside && offset % INSTRUCTION_BYTES as i64 == 0).then_some(index as u32)
}

impl Warp {
    pub fn new(index: u32, code: &Code) -> Self {
        Self {
            index,
            registers: Registers::new(code.needs().registers),
            uniform_owners: UniformOwners::new(),
            local: Scratch::default(),
            paths: Paths::new(),
            arrival: Arrival::default(),
            barrier_result: (0, false),
            current: 0,
        }
    }

    pub fn start(&mut self, lanes: Mask, code: &Code, garbage: &Row) {
        self.registers.fill_with_garbage(garbage);
        self.uniform_owners.clear();
        self.local.clear();
        self.paths.start(lanes, code.needs().convergence_barriers);
        self.arrival.lanes = 0;
        self.barrier_result = (garbage[0], garbage[1] >> 31 == 1);
    }

    pub fn leave_barrier(&mut self) {
        self.paths.release(std::mem::take(&mut self.arrival.lanes));
    }

    /// Why no path can run.
    fn stopped(&mut self) -> LaneResult<Pause> {
        match self.paths.some_waiter() {
            None => Ok(Pause::Exited),
            Some(_) if self.arrival.lanes == self.paths.alive => Ok(Pause::Arrived),
            Some((pc, lanes)) => {
                self.current = pc;
                Err(blame(
                    lanes,
                    Cause::Deadlock("the lanes of a warp wait for each other in different places"),
                ))
            }
        }
    }

    #[inline(always)]
    fn lanes_where(&self, cond: PredSrc) -> Mask {
        self.registers.executing() & self.registers.test(cond)
    }

    #[inline(always)]
    fn jump(&mut self, lanes: Mask, offset: i64, around: &mut Surroundings<'_, '_>) -> LaneResult {
        if lanes != 0 {
            let target = target(self.current + 1, offset, around.code);
            let target = target.ok_or_else(|| blame(lanes, Cause::OutsideCode))?;
            self.paths.branch(lanes, target, around.rng);
        }
        Ok(())
    }

    #[inline(always)]
    fn taken_lanes(&self, op: &Bra) -> Mask {
        let lanes = self.lanes_where(op.cond);
        let absent = || {
            let members = op.mask.map_or(!0, |mask| {
                self.registers.bits(mask)[first_lane(lanes)] ^ u32::from(mask.neg).wrapping_neg()
            });
            members & self.paths.alive != self.paths.active
        };
        match op.mode {
            BranchMode::Plain => lanes,
            BranchMode::Uniform if lanes == self.paths.active => lanes,
            BranchMode::Divergent if absent() => lanes,
            BranchMode::Convergent if !absent() => lanes,
            _ => 0,
        }
    }

    fn jump_indirect(&mut self, pair: Reg, offset: i64, cond: PredSrc, code: &Code) -> LaneResult {
        for (lanes, distance) in classes(self.lanes_where(cond), self.registers.read_pair(pair)) {
            let target = target(self.current + 1, offset.wrapping_add(distance as i64), code);
            let target = target.ok_or_else(|| blame(lanes, Cause::OutsideCode))?;
            self.paths.park(lanes, target, Wait::Nothing);
        }
        Ok(())
    }

    fn warpsync(&mut self, mask: Option<Reg>, cond: PredSrc) -> LaneResult {
        let members = mask.map_or([!0; LANES], |reg| self.registers.read(reg));
        classes(self.lanes_where(cond), members)
            .try_for_each(|(lanes, members)| self.paths.warpsync(lanes, members))
    }

    fn arrive(&mut self, barrier: Bar, launch: &Launch) -> LaneResult {
        let lanes = self.registers.executing();
        if u32::from(barrier.id) >= launch.barriers {
            return Err(blame(lanes, Cause::UndeclaredBarrier(barrier.id.into())));
        }
        if self.arrival.lanes != 0 {
            return Err(blame(
                lanes,
                Cause::Diverged("its lanes come to a barrier apart"),
            ));
        }
        self.arrival = Arrival {
            barrier,
            lanes,
            votes: self.lanes_where(barrier.vote),
        };
        self.paths.park(lanes, self.paths.pc, Wait::GroupBarrier);
        Ok(())
    }

    fn read_clock(&mut self, dst: Reg, src: SpecialReg, wide: bool, clock: u64) {
        let value = match src {
            SpecialReg::ClockLow | SpecialReg::TimerLow => clock,
            SpecialReg::ClockHigh | SpecialReg::TimerHigh => clock >> 32,
            _ => 0,
        };
        self.registers.write_sized(dst, wide, [value; LANES]);
    }

    #[inline(always)]
    fn execute(&mut self, op: &Op, around: &mut Surroundings<'_, '_>) -> LaneResult {
        let r = &mut self.registers;
        macro_rules! spaces {
            () => {
                &mut Spaces {
                    launch: around.launch,
                    global: around.global,
                    shared: around.shared,
                    local: &mut self.local,
                    garbage: around.garbage,
                }
            };
        }
        match op {
            Op::Mov(op) => r.write(op.dst, r.bits(op.src)),
            Op::Sel(op) => r.write(
                op.dst,
                select(r.test(op.cond), &r.bits(op.a), &r.bits(op.b)),
            ),
            Op::Iadd3(op) => integer::iadd3(r, op),
            Op::Viadd(op) => integer::viadd(r, op),
            Op::Lea(op) => integer::lea(r, op),
            Op::Iabs(op) => integer::iabs(r, op),
            Op::Imad(op) => integer::imad(r, op),
            Op::Idp(op) => integer::idp(r, op),
            Op::Vimnmx(op) => integer::vimnmx(r, op),
            Op::Vimnmx3(op) => integer::vimnmx3(r, op),
            Op::Viaddmnmx(op) => integer::viaddmnmx(r, op),
            Op::Vabsdiff(op) => integer::vabsdiff(r, op),
            Op::Prmt(op) => bits::prmt(r, op),
            Op::Lop3(op) => bits::lop3(r, op),
            Op::Shf(op) => bits::shf(r, op),
            Op::Sgxt(op) => bits::sgxt(r, op),
            Op::Bmsk(op) => bits::bmsk(r, op),
            Op::Flo(op) => bits::flo(r, op),
            Op::Brev(op) => bits::brev(r, op),
            Op::Popc(op) => bits::popc(r, op),
            Op::Isetp(op) => predicate::isetp(r, op),
            Op::Plop3(op) => predicate::plop3(r, op),
            Op::Plop3Sign(op) => predicate::plop3_sign(r, op),
            Op::P2r(op) => predicate::p2r(r, op),
            Op::R2p(op) => predicate::r2p(r, op),

            Op::Fadd(op) => single::fadd(r, op),
            Op::Fmul(op) => single::fmul(r, op),
            Op::Ffma(op) => single::ffma(r, op),
            Op::Fmnmx(op) => single::fmnmx(r, op),
            Op::Fsel(op) => single::fsel(r, op),
            Op::Fsetp(op) => single::fsetp(r, op),
            Op::Fset(op) => single::fset(r, op),
            Op::Fchk(op) => single::fchk(r, op),
            Op::Mufu(op) => single::approximate(r, op),
            Op::Dadd(op) => double::dadd(r, op),
            Op::Dmul(op) => double::dmul(r, op),
            Op::Dfma(op) => double::dfma(r, op),
            Op::Dsetp(op) => double::dsetp(r, op),
            Op::Hadd2(op) => half::hadd2(r, op),
            Op::Hmul2(op) => half::hmul2(r, op),
            Op::Hfma2(op) => half::hfma2(r, op),
            Op::Hmnmx2(op) => half::hmnmx2(r, op),
            Op::Hset2(op) => half::hset2(r, op),
            Op::Hsetp2(op) => half::hsetp2(r, op),
            Op::F2f(op) => convert::f2f(r, op),
            Op::F2i(op) => convert::f2i(r, op),
            Op::I2f(op) => convert::i2f(r, op),
            Op::Frnd(op) => convert::frnd(r, op),
            Op::I2fp(op) => convert::i2fp(r, op),
            Op::I2i(op) => convert::i2i(r, op),
            Op::F2ip(op) => convert::f2ip(r, op),
            Op::F2fp(op) => convert::f2fp(r, op),

            Op::Load(op) => {
                around.polled |= access::is_strong(op.order);
                access::load(r, op, spaces!())?;
            }
            Op::Store(op) => access::store(r, op, spaces!())?,
            Op::Ldc(op) => access::ldc(r, op, around.launch)?,
            Op::Atomic(op) => {
                around.polled |= op.space.has_wide_addresses();
                atomic::atomic(r, op, spaces!())?;
            }
            Op::AtomicCas(op) => {
                around.polled |= op.space.has_wide_addresses();
                atomic::compare_and_swap(r, op, spaces!())?;
            }
            Op::AtomicCount(op) => atomic::count(r, op, spaces!())?,
            Op::Red(op) => atomic::red(r, op, spaces!())?,
            Op::Qspc(op) => {
                let spaces = spaces!();
                r.set(
                    op.dst,
                    spaces.lanes_in(op.space, &wide_addresses(r, &op.address)),
                );
            }
            Op::Membar(_) => fence(Ordering::SeqCst),
            // There are no caches, and every instruction finishes before the next starts.
            Op::Cctl(_) | Op::Errbar(_) | Op::Cgaerrbar(_) | Op::Depbar(_) => {}

            Op::S2r(op) => r.write(op.dst, special::read(op.src, self.index, around)),
            Op::Cs2r(op) => self.read_clock(op.dst, op.src, op.wide, around.clock),
            Op::R2ur(op) => exchange::r2ur(r, op)?,
            Op::Shfl(op) => exchange::shfl(r, op, around.garbage),
            Op::Vote(op) => exchange::vote(r, op),
            Op::Redux(op) => exchange::redux(r, op),
            Op::Match(op) => exchange::match_values(r, op),
            Op::Bar(op) => self.arrive(*op, around.launch)?,
            Op::BarIndirect(op) => {
                let operand = r.scalar(op.src);
                let threads = Some((operand >> 4 & 0xfff) as u16).filter(|&threads| threads != 0);
                self.arrive(
                    Bar {
                        id: operand as u8 & 15,
                        threads,
                        ..Bar::default()
                    },
                    around.launch,
                )?;
            }
            Op::B2r(op) => {
                let (count, holds) = self.barrier_result;
                r.write(op.dst, [count; LANES]);
                r.set(op.result, if holds { !0 } else { 0 });
            }

            Op::Bssy(op) => {
                let lanes = self.lanes_where(op.cond);
                self.paths.set_barrier(op.barrier, lanes, &[lanes; LANES]);
            }
            Op::Bsync(op) => self.paths.bsync(op.barrier, self.lanes_where(op.cond)),
            Op::Break(op) => self.paths.break_out(op.barrier, self.lanes_where(op.cond)),
            Op::BmovFrom(op) => {
                r.write(op.dst, *self.paths.barrier(op.barrier));
                if op.clear {
                    self.paths
                        .set_barrier(op.barrier, r.executing(), &[0; LANES]);
                }
            }
            Op::BmovTo(op) => self
                .paths
                .set_barrier(op.barrier, r.executing(), &r.read(op.src)),
            Op::Warpsync(op) => self.warpsync(op.mask, op.cond)?,
            Op::Yield(op) => self.give_way(op.cond),
            Op::Nanosleep(_) => self.give_way(PredSrc::TRUE),
            Op::Bra(op) => self.jump(self.taken_lanes(op), op.offset, around)?,
            Op::Call(op) => self.jump(self.lanes_where(op.cond), op.offset, around)?,
            Op::Brx(op) => self.jump_indirect(op.target, op.offset, op.cond, around.code)?,
            Op::Ret(op) => self.jump_indirect(op.target, op.offset, op.cond, around.code)?,
            Op::Lepc(op) => {
                let next = u64::from(self.paths.pc) * INSTRUCTION_BYTES as u64;
                r.write_pair(op.dst, [next.wrapping_add_signed(op.offset); LANES]);
            }
            Op::Exit(op) => self.paths.exit(self.lanes_where(op.cond)),
            Op::Trap(_) => return Err(blame(r.executing(), Cause::Trap)),
            Op::Endcollective(_) | Op::Nop(_) => {}
        }
        Ok(())
    }

    fn give_way(&mut self, cond: PredSrc) {
        if self.paths.is_diverged() && self.lanes_where(cond) != 0 {
            self.paths
                .park(self.paths.active, self.paths.pc, Wait::Yielded);
        }
    }
}

/// Runs a warp until it must wait, or the clock reaches `deadline`.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+fma+lzcnt+popcnt"))]
pub fn run(warp: &mut Warp, around: &mut Surroundings<'_, '_>, deadline: u64) -> LaneResult<Pause> {
    let steps = around.code.steps();
    while around.clock < deadline {
        if warp.paths.active == 0 && !warp.paths.resume(around.rng) {
            return warp.stopped();
        }
        let (pc, active, alive) = (warp.paths.pc, warp.paths.active, warp.paths.alive);
        let Some(step) = steps.get(pc as usize) else {
            return Err(blame(active, Cause::OutsideCode));
        };
        warp.current = pc;
        warp.paths.pc = pc + 1;
        around.clock += 1;
        let executing = active & warp.registers.test(step.instruction.guard);
        if executing == 0 {
            continue;
        }
        warp.registers.begin(executing, alive);
        let is_watched =
            (active != alive || warp.uniform_owners.any_contested()) && !step.uniforms.is_empty();
        if is_watched {
            warp.uniform_owners
                .before(&step.uniforms, &warp.registers)?;
        }
        warp.execute(&step.instruction.op, around)?;
        if is_watched {
            warp.uniform_owners
                .after(&step.uniforms, &warp.registers, active, alive);
        }
    }
    Ok(Pause::Preempted)
}
