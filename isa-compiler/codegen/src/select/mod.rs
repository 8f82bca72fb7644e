//! Instruction selection: each IR value becomes one or two words, or a predicate.
//!
//! Any operand may still be a constant or a word of the bank; [`crate::legalize`] sees to that.
//! A pattern reads past the values that it absorbs, and leaves them for [`crate::dead_code`].

mod aggregate;
mod control;
mod float;
mod integer;
mod memory;
mod warp;
mod wide;

use isa_ir::analysis::{Cfg, Divergence, Dominators, Loops};
use isa_ir::{self as ir, Def, Layout, Type, Value};
use isa_sm90::{Modifier, Op, PT, Plop3, PredSrc, Reg, Sel, Src};
use smallvec::smallvec;

use crate::error::{Error, Result};
use crate::mir::{Function, Group, Inst, Kind, Var};
use crate::truth_table::{A, B, C};

pub fn select(kernel: &ir::Function, layout: &Layout) -> Result<Function> {
    let cfg = Cfg::new(kernel);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut selector = Selector {
        ir: kernel,
        divergence: Divergence::new(kernel, &cfg, &loops),
        layout,
        uses: kernel.use_counts(),
        words: vec![Group::new(); kernel.value_count()],
        truths: vec![PredSrc::FALSE; kernel.value_count()],
        out: Function::default(),
        block: 0,
        descriptor: Reg::default(),
    };
    selector.blocks(&cfg)?;
    Ok(selector.out)
}

struct Selector<'a> {
    ir: &'a ir::Function,
    layout: &'a Layout,
    divergence: Divergence,
    uses: Vec<u32>,
    words: Vec<Group>,
    truths: Vec<PredSrc>,
    out: Function,
    block: usize,
    /// The zero pair that global and generic accesses name.
    descriptor: Reg,
}

impl<'a> Selector<'a> {
    fn instruction(&mut self, inst: &ir::Inst) -> Result<()> {
        use ir::Op::*;
        let types = || {
            inst.args
                .iter()
                .chain(&inst.results)
                .map(|&value| self.ir.ty(value))
        };
        let narrow = types().any(|ty| matches!(ty, Type::I8 | Type::I16));
        let wide = types().any(|ty| ty.bits() == 64);
        let selected = match inst.op {
            _ if narrow => None,
            Load(_) | Store(_) | Atomic(..) | Fence(..) | Slot(_) | Local(_) => self.memory(inst),
            Id(_) | Barrier | SubGroupBarrier | Shuffle(_) | Vote(_) | Ballot | Reduce(_) => {
                self.warp(inst)
            }
            FAdd | FMul | Fma | FNeg | FAbs | FMin | FMax | FRound(_) | FCmp(_) | Approx(_)
            | IntToFloat(..) | FloatToInt(..) | FloatConvert(_) => self.float(inst),
            Bitcast => self.bitcast(inst),
            _ if types().all(|ty| ty == Type::I1) => self.logic(inst),
            Select => self.choice(inst),
            _ if wide => self.wide(inst),
            _ if types().next() == Some(Type::I1) => None,
            _ => self.integer(inst),
        };
        selected.ok_or_else(|| {
            let types: Vec<_> = inst.args.iter().map(|&value| self.ir.ty(value)).collect();
            Error::Unsupported(format!("{:?} of {types:?}", inst.op))
        })
    }

    /// A half lies in the low 16 bits of its word, and the rest is undefined.
    fn bitcast(&mut self, inst: &ir::Inst) -> Option<()> {
        let mut words = self.words(inst.args[0]);
        if self.ir.ty(inst.args[0]) == Type::F16 {
            let mask = self.constant(0xffff);
            words[0] = self.bitwise(A & B, words[0], mask);
        }
        self.define(inst, &words)
    }

    fn logic(&mut self, inst: &ir::Inst) -> Option<()> {
        let mut srcs = [PredSrc::TRUE; 3];
        for (src, &arg) in srcs.iter_mut().zip(&inst.args) {
            *src = self.truth(arg);
        }
        let table = match inst.op {
            ir::Op::Xor if srcs[1].is_true() => return self.define_truth(inst, !srcs[0]),
            ir::Op::And => A & B,
            ir::Op::Or => A | B,
            ir::Op::Xor => A ^ B,
            ir::Op::Select => A & B | !A & C,
            _ => return None,
        };
        let dst = self.predicate_logic(table, srcs);
        self.define_truth(inst, dst.into())
    }

    fn predicate_logic(&mut self, table: u8, srcs: [PredSrc; 3]) -> Var {
        self.test(|dst| Plop3 {
            dst: [dst, PT],
            srcs,
            tables: [table, 0],
        })
    }

    fn choice(&mut self, inst: &ir::Inst) -> Option<()> {
        let cond = self.truth(inst.args[0]);
        let pairs = self
            .words(inst.args[1])
            .into_iter()
            .zip(self.words(inst.args[2]));
        let words: Group = pairs
            .map(|(a, b)| {
                if a == b {
                    return a;
                }
                let (a, b) = (a.into(), b.into());
                self.compute(|dst| Sel { dst, a, b, cond })
            })
            .collect();
        self.define(inst, &words)
    }

    fn word_count(&self, value: Value) -> usize {
        self.ir.ty(value).bits().div_ceil(32) as usize
    }

    /// Low word first.
    fn words(&mut self, value: Value) -> Group {
        let bits = match self.ir.def(value) {
            Def::Const(bits) => bits,
            Def::Undef => 0,
            Def::Inst(_) | Def::Param(_) => return self.words[value.index()].clone(),
        };
        let words = 0..self.word_count(value);
        words
            .map(|word| self.constant((bits >> (32 * word)) as u32))
            .collect()
    }

    fn word(&mut self, value: Value) -> Var {
        self.words(value)[0]
    }

    fn reg(&mut self, value: Value) -> Reg {
        let words = self.words(value);
        self.out.vars.reg(&words)
    }

    fn src(&mut self, value: Value) -> Src {
        self.reg(value).into()
    }

    fn truth(&self, value: Value) -> PredSrc {
        match self.ir.as_const(value) {
            Some(1) => PredSrc::TRUE,
            _ => self.truths[value.index()],
        }
    }

    fn constant(&mut self, bits: u32) -> Var {
        self.out.vars.constant(bits)
    }

    fn bits(&self, var: Var) -> Option<u32> {
        self.out.vars.bits(var)
    }

    /// The instruction that gives `value`, if nothing else reads it.
    fn sole_producer(&self, value: Value) -> Option<&'a ir::Inst> {
        self.ir
            .producer(value)
            .filter(|_| self.uses[value.index()] == 1)
    }

    /// Shares `words` out among the results.
    fn define(&mut self, inst: &ir::Inst, words: &[Var]) -> Option<()> {
        let each = self.word_count(*inst.results.first()?);
        for (result, words) in inst.results.iter().zip(words.chunks(each)) {
            self.words[result.index()] = Group::from_slice(words);
        }
        (words.len() == each * inst.results.len()).then_some(())
    }

    fn define_truth(&mut self, inst: &ir::Inst, truth: PredSrc) -> Option<()> {
        self.truths[inst.results.first()?.index()] = truth;
        Some(())
    }

    fn push(&mut self, inst: Inst) {
        self.out.blocks[self.block].insts.push(inst);
    }

    fn emit(&mut self, op: impl Into<Op>) {
        self.push(Inst::new(op));
    }

    fn fresh(&mut self, count: usize) -> (Group, Reg) {
        let mut words: Group = smallvec![];
        words.resize_with(count, || self.out.vars.add(Kind::VECTOR));
        let reg = self.out.vars.reg(&words);
        (words, reg)
    }

    /// Emits the operation that `make` builds around a new result of `count` words.
    fn compute_words<T: Into<Op>>(&mut self, count: usize, make: impl FnOnce(Reg) -> T) -> Group {
        let (words, dst) = self.fresh(count);
        self.emit(make(dst));
        words
    }

    fn compute<T: Into<Op>>(&mut self, make: impl FnOnce(Reg) -> T) -> Var {
        self.compute_words(1, make)[0]
    }

    fn test<T: Into<Op>>(&mut self, make: impl FnOnce(isa_sm90::Pred) -> T) -> Var {
        let dst = self.out.vars.add(Kind::PREDICATE);
        self.emit(make(dst.into()));
        dst
    }
}

/// The IR's conditions have the chip's codes.
fn comparison<M: Modifier>(cond: ir::Cond) -> Option<M> {
    M::ALL
        .iter()
        .copied()
        .find(|test| test.code() == u64::from(cond.0))
}

fn default<T: Default>() -> T {
    T::default()
}
