//! Folding, algebraic rules and value numbering, in one walk of the dominator tree.
//!
//! A rule returns the value that replaces an instruction, and builds what it needs through
//! [`Simplifier::emit`], which simplifies in turn. No rule makes legal code illegal.

mod arithmetic;
mod bits;
mod casts;
mod compare;
mod floats;
mod pointers;

use rustc_hash::FxHashMap;

use super::Context;
use crate::analysis::{Cfg, Dominators, Facts, Known};
use crate::edit::Replacements;
use crate::*;

/// Rules nest no deeper than this, so none follows a long chain.
const MAX_DEPTH: u32 = 12;

pub fn simplify(f: &mut Function, context: &Context) -> bool {
    let cfg = Cfg::new(f);
    f.clear_unreachable(&cfg);
    let dominators = Dominators::new(&cfg);
    let mut simplifier = Simplifier {
        data: context.data,
        dominators: &dominators,
        block: Function::ENTRY,
        facts: Facts::empty(context.locals),
        numbered: FxHashMap::with_capacity_and_hasher(f.size(), Default::default()),
        decided: FxHashMap::default(),
        replacements: Replacements::default(),
        uses: f.use_counts(),
        depth: 0,
        changed: false,
        f,
    };
    let mut is_dead = vec![false; cfg.block_count()];
    for &block in &dominators.preorder {
        let f = &*simplifier.f;
        let leads_here = |pred: BlockId| {
            cfg.succs(pred).len() > 2
                || f[pred]
                    .terminator
                    .edges()
                    .iter()
                    .any(|edge| edge.target == block)
        };
        let preds: Vec<_> = cfg
            .preds(block)
            .iter()
            .copied()
            .filter(|&pred| !is_dead[pred.index()] && leads_here(pred))
            .collect();
        let under_dead = dominators
            .idom(block)
            .is_some_and(|idom| is_dead[idom.index()]);
        if under_dead
            || block != Function::ENTRY
                && preds.iter().all(|&pred| dominators.dominates(block, pred))
        {
            is_dead[block.index()] = true;
            simplifier.f[block] = Block::default();
            simplifier.changed = true;
        } else {
            simplifier.visit_block(block, &preds);
        }
    }
    simplifier.changed
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    flags: Flags,
    args: [Option<Value>; 3],
    results: smallvec::SmallVec<[Type; 4]>,
}

impl Key {
    fn new(op: Op, flags: Flags, args: &[Value], results: &[Type]) -> Key {
        let mut args = [0, 1, 2].map(|i| args.get(i).copied());
        if op.is_commutative() {
            args[..2].sort();
        }
        Key {
            op,
            flags,
            args,
            results: results.into(),
        }
    }
}

struct Simplifier<'a> {
    f: &'a mut Function,
    data: &'a isa_abi::DataSegment,
    dominators: &'a Dominators,
    block: BlockId,
    facts: Facts<'a>,
    /// In preorder, an entry that does not dominate the current block is never of use again.
    numbered: FxHashMap<Key, (BlockId, InstId)>,
    /// Conditions whose value is known in all that a block dominates.
    decided: FxHashMap<Value, (BlockId, bool)>,
    replacements: Replacements,
    /// Estimates, which only steer choices between equal forms.
    uses: Vec<u32>,
    depth: u32,
    changed: bool,
}

impl Simplifier<'_> {
    fn visit_block(&mut self, block: BlockId, preds: &[BlockId]) {
        self.block = block;
        self.facts.learn_params(self.f, block, preds);
        // In irreducible flow the only way in may come from a block that is yet to be visited.
        if let &[pred] = preds
            && self.dominators.comes_before(pred, block)
        {
            self.enter_from(pred);
        }
        for id in std::mem::take(&mut self.f[block].insts) {
            self.visit(id);
        }
        let mut terminator = std::mem::take(&mut self.f[block].terminator);
        terminator.map_uses(|value| self.current(value));
        self.f[block].terminator = self.fold_terminator(terminator);
    }

    /// Uses what follows from the block's having one way in.
    fn enter_from(&mut self, pred: BlockId) {
        let block = self.block;
        let terminator = &self.f[pred].terminator;
        let Some(edge) = terminator.edges().iter().find(|edge| edge.target == block) else {
            return;
        };
        if let Terminator::Branch(condition, edges) = terminator {
            self.decided
                .insert(*condition, (block, edges[0].target == block));
        }
        for (param, arg) in self.f[block]
            .params
            .clone()
            .into_iter()
            .zip(edge.args.clone())
        {
            self.replace(param, arg);
        }
    }

    fn current(&mut self, value: Value) -> Value {
        let value = self.replacements.get(value);
        if self.f.ty(value) == Type::I1
            && let Some(&(block, holds)) = self.decided.get(&value)
            && self.dominators.dominates(block, self.block)
        {
            self.changed = true;
            return self.truth(holds);
        }
        value
    }

    fn replace(&mut self, old: Value, new: Value) {
        self.uses.resize(self.f.value_count(), 0);
        self.uses[new.index()] += self.uses[old.index()];
        self.replacements.set(old, new);
        self.changed = true;
    }

    fn visit(&mut self, id: InstId) {
        let mut inst = self.f[id].clone();
        inst.args
            .iter_mut()
            .for_each(|arg| *arg = self.current(*arg));
        if inst.op.is_pure() {
            let value = self.number(
                Some(id),
                inst.op,
                inst.flags,
                self.f.ty(inst.results[0]),
                inst.args,
            );
            if value != inst.results[0] {
                self.replace(inst.results[0], value);
            }
            return;
        }
        self.strip_generic_casts(&mut inst);
        if let Some(results) = self.fold_access(&inst) {
            inst.results
                .iter()
                .zip(results)
                .for_each(|(&old, new)| self.replace(old, new));
            self.changed = true;
            return;
        }
        if self.f.is_invariant_load(&inst) {
            let key = Key::new(
                inst.op,
                inst.flags,
                &inst.args,
                &self.f.types(&inst.results),
            );
            if let Some(earlier) = self.look_up(&key) {
                inst.results
                    .iter()
                    .zip(self.f[earlier].results.clone())
                    .for_each(|(&old, new)| self.replace(old, new));
                return;
            }
            self.numbered.insert(key, (self.block, id));
        }
        self.facts.learn(self.f, &inst);
        self.f[id] = inst;
        self.f[self.block].insts.push(id);
    }

    fn look_up(&self, key: &Key) -> Option<InstId> {
        let &(block, id) = self.numbered.get(key)?;
        self.dominators.dominates(block, self.block).then_some(id)
    }

    /// The simplest value for a pure operation, using the instruction `reuse` if one is needed.
    fn number(
        &mut self,
        reuse: Option<InstId>,
        mut op: Op,
        mut flags: Flags,
        ty: Type,
        mut args: Values,
    ) -> Value {
        self.normalise(&mut op, &mut args);
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            let folded = self.fold(op, flags, ty, &args);
            self.depth -= 1;
            if let Some(value) = folded {
                return value;
            }
        }
        let known = self.facts.result(self.f, op, flags, &args, ty);
        if let Some(bits) = known.as_const() {
            return self.constant(ty, bits);
        }
        flags |= self.proven_flags(op, &args);
        let key = Key::new(op, flags, &args, &[ty]);
        if let Some(earlier) = self.look_up(&key) {
            return self.f[earlier].results[0];
        }
        // All copies of an address or an id then become one value.
        let home = if args.is_empty() {
            Function::ENTRY
        } else {
            self.block
        };
        let id = reuse.unwrap_or_else(|| self.f.add_inst(op, flags, &[], &[ty]));
        let inst = &mut self.f[id];
        (inst.op, inst.flags, inst.args) = (op, flags, args);
        let result = inst.results[0];
        self.f[home].insts.push(id);
        self.numbered.insert(key, (home, id));
        self.facts.set(result, known);
        result
    }

    /// Settles undefined operands on zero, and puts constants second.
    fn normalise(&mut self, op: &mut Op, args: &mut [Value]) {
        let kept = match op {
            Op::Bitcast | Op::SpaceCast => 0,
            Op::Select => 1,
            _ => args.len(),
        };
        for arg in &mut args[..kept] {
            if self.f.def(*arg) == Def::Undef {
                *arg = self.constant(self.f.ty(*arg), 0);
            }
        }
        let is_const = |i: usize| {
            args.get(i)
                .is_some_and(|&arg| self.f.as_const(arg).is_some())
        };
        if is_const(0) && !is_const(1) {
            match op {
                Op::ICmp(cond, _) | Op::FCmp(cond) => *cond = cond.swapped(),
                _ if op.is_commutative() => {}
                _ => return,
            }
            args.swap(0, 1);
        }
    }

    fn fold(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Option<Value> {
        let first = *args.first()?;
        if let Some(bits) = self.evaluate(op, ty, args) {
            return Some(self.constant(ty, bits));
        }
        if let Some(value) = self.fold_into_select(op, ty, args) {
            return Some(value);
        }
        let folded = match op {
            Op::Add => self.fold_add(flags, first, args[1]),
            Op::Sub => self.fold_sub(flags, first, args[1]),
            Op::Mul => self.fold_mul(flags, first, args[1]),
            Op::MulWide(sign) => self.fold_mul_wide(sign, first, args[1]),
            Op::Div(sign) | Op::Rem(sign) => self.fold_division(op, sign, first, args[1]),
            Op::Min(sign) | Op::Max(sign) => self.fold_extreme(op, sign, first, args[1]),
            Op::Abs => self.known(first).is_non_negative().then_some(first),
            Op::And | Op::Or | Op::Xor => self.fold_logic(op, first, args[1]),
            Op::Shl | Op::Shr(_) => self.fold_shift(op, flags, first, args[1]),
            Op::FunnelLeft | Op::FunnelRight => self.fold_funnel(op, first, args[1], args[2]),
            Op::ICmp(cond, sign) => self.fold_compare(cond, sign, first, args[1]),
            Op::Select => self.fold_select(first, args[1], args[2]),
            Op::Trunc | Op::Extend(_) | Op::Pack | Op::High | Op::Bitcast | Op::IntToFloat(..) => {
                self.fold_cast(op, ty, args)
            }
            Op::PtrAdd | Op::SpaceCast | Op::InSpace(_) => self.fold_pointer(op, ty, args),
            _ => self.fold_float(op, flags, ty, args),
        };
        folded.or_else(|| match ty {
            Type::I64 => self.narrow_operation(op, flags, args),
            Type::I32 => self.fold_bytes(op, args),
            _ => None,
        })
    }

    fn evaluate(&self, op: Op, ty: Type, args: &[Value]) -> Option<u64> {
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(args) {
            *bits = self.f.as_const(arg)?;
        }
        // The chip's approximations differ from ours, and one program should see only one kind.
        eval::evaluate(op, self.f.ty(args[0]), ty, &bits).filter(|_| !matches!(op, Op::Approx(_)))
    }

    fn fold_terminator(&mut self, terminator: Terminator) -> Terminator {
        let folded = match terminator {
            Terminator::Branch(condition, [yes, no]) => {
                match (self.f.as_const(condition), self.negated(condition)) {
                    (Some(holds), _) => Terminator::Jump(if holds != 0 { yes } else { no }),
                    (_, Some(opposite)) => Terminator::Branch(opposite, [no, yes]),
                    _ => return Terminator::Branch(condition, [yes, no]),
                }
            }
            Terminator::Switch(value, cases, mut edges) => match self.f.as_const(value) {
                Some(bits) => Terminator::Jump(
                    edges.swap_remove(
                        cases
                            .iter()
                            .position(|&case| case == bits)
                            .unwrap_or(cases.len()),
                    ),
                ),
                None => return Terminator::Switch(value, cases, edges),
            },
            other => return other,
        };
        self.changed = true;
        folded
    }

    fn emit(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        self.number(None, op, flags, ty, Values::from_slice(args))
    }

    fn typed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit(op, Flags::empty(), ty, args)
    }

    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.typed(op, self.f.result_type(op, args), args)
    }

    fn op_imm(&mut self, op: Op, a: Value, constant: u64) -> Value {
        self.flagged_imm(op, Flags::empty(), a, constant)
    }

    fn flagged_imm(&mut self, op: Op, flags: Flags, a: Value, constant: u64) -> Value {
        let args = [a, self.f.second_operand(op, a, constant)];
        self.emit(op, flags, self.f.result_type(op, &args), &args)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.f.constant(ty, bits)
    }

    fn truth(&mut self, holds: bool) -> Value {
        self.constant(Type::I1, holds.into())
    }

    fn not(&mut self, value: Value) -> Value {
        self.op_imm(Op::Xor, value, u64::MAX)
    }

    /// `a` if `value` is `!a`.
    fn negated(&self, value: Value) -> Option<Value> {
        let (operand, mask) = self.f.with_const(value, Op::Xor)?;
        (mask == self.f.ty(value).mask()).then_some(operand)
    }

    fn known(&self, value: Value) -> Known {
        self.facts.of(self.f, value)
    }

    fn producer(&self, value: Value) -> Option<Inst> {
        self.f.producer(value).cloned()
    }

    fn flags_of(&self, value: Value) -> Flags {
        self.f
            .producer(value)
            .map_or(Flags::empty(), |inst| inst.flags)
    }

    fn is_used_once(&self, value: Value) -> bool {
        self.uses.get(value.index()).is_none_or(|&uses| uses <= 1)
    }
}
