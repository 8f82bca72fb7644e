//! Merges an instruction into its reader, where one instruction can do the work of both.
//!
//! It works on words, so the halves of 64-bit operations gain too.

mod arithmetic;
mod guards;
mod logic;

use isa_sm90::Op;

use crate::dead_code;
use crate::mir::{Function, Inst, Loops, Var, Vars};

pub fn combine(function: &mut Function) {
    sweep(function, Vec::new());
    dead_code::remove(function);
    // Only now, as a merge that saves nothing by itself could be in the way of one that does.
    sweep(function, logic::read_only_by_formulas(function));
    dead_code::remove(function);
}

fn sweep(function: &mut Function, shareable: Vec<bool>) {
    let loops = Loops::new(&function.blocks);
    let mut combiner = Combiner {
        uses: function.use_counts(),
        producers: vec![None; function.vars.len()],
        vars: &mut function.vars,
        current_loop: None,
        shareable,
    };
    for (index, block) in function.blocks.iter_mut().enumerate() {
        combiner.current_loop = loops.innermost(index);
        for inst in &mut block.insts {
            while let Some(op) = combiner.improve(inst.op) {
                combiner.replace(inst, Inst { op, ..*inst });
            }
            if inst.guard.is_true()
                && let Some(guarded) = combiner.guarded(inst.op)
            {
                combiner.replace(inst, guarded);
            }
            if let [result] = combiner.vars.writes(inst)[..]
                && inst.guard.is_true()
            {
                combiner.producers[result.index()] = Some((inst.op, combiner.current_loop));
            }
        }
    }
}

struct Combiner<'a> {
    vars: &'a mut Vars,
    uses: Vec<u32>,
    /// Each operation with one result, and the loop that it is in.
    producers: Vec<Option<(Op, Option<usize>)>>,
    current_loop: Option<usize>,
    /// Those that may die once they are merged into each of their readers.
    shareable: Vec<bool>,
}

impl Combiner<'_> {
    fn improve(&mut self, op: Op) -> Option<Op> {
        match op {
            Op::Iadd3(add) => self.sum(add),
            Op::Vimnmx(extreme) => self.extreme(extreme),
            Op::Lop3(lop) => self.bitwise(lop),
            Op::Plop3(plop) => self.predicate_logic(plop),
            Op::Isetp(setp) => self.bit_test(setp),
            _ => self.access(op),
        }
    }

    fn replace(&mut self, inst: &mut Inst, better: Inst) {
        self.uses.resize(self.vars.len(), 0);
        self.producers.resize(self.vars.len(), None);
        let mut dropped = self.vars.reads(inst);
        *inst = better;
        for var in self.vars.reads(inst) {
            self.uses[var.index()] += 1;
        }
        while let Some(var) = dropped.pop() {
            self.uses[var.index()] -= 1;
            if self.uses[var.index()] == 0
                && let Some((op, _)) = self.producers[var.index()].take()
            {
                dropped.extend(self.vars.reads(&Inst::new(op)));
            }
        }
    }

    fn producer(&self, var: Var) -> Option<Op> {
        Some((*self.producers.get(var.index())?)?.0)
    }

    /// The producer, if merging it would move no work into a loop.
    fn nearby_producer(&self, var: Var) -> Option<Op> {
        let (op, home) = (*self.producers.get(var.index())?)?;
        (home == self.current_loop).then_some(op)
    }

    /// The nearby producer, if merging it would also make it dead.
    fn sole_producer(&self, var: Var) -> Option<Op> {
        self.nearby_producer(var)
            .filter(|_| self.uses[var.index()] == 1)
    }
}
