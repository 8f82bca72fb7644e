//! Checks the rules that every function keeps, and those of the legal form.
//!
//! Always: definitions dominate uses, operands and results have the types that [`Op`] asks for,
//! and edges pass what their targets take. Unreachable blocks are not looked at.

use crate::analysis::{Cfg, Dominators, Loops};
use crate::*;

pub fn verify(module: &Module) -> Result<(), Error> {
    module
        .functions
        .iter()
        .try_for_each(|f| report(f, "as given", violations(module, f)))
}

/// Checks the form that [`crate::optimize`] leaves, which its documentation describes.
pub fn verify_legal(f: &Function) -> Result<(), Error> {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut found = Vec::new();
    for block in f.block_ids() {
        let terminator_is_legal = match &f[block].terminator {
            Terminator::Branch(_, [a, b]) => a.target != b.target,
            Terminator::Jump(_) | Terminator::Return(_) => true,
            Terminator::Switch(..) | Terminator::Unreachable => false,
        };
        let is_reducible = cfg
            .succs(block)
            .iter()
            .all(|&to| !cfg.is_retreating(block, to) || dominators.dominates(to, block));
        let is_narrow = |&param| matches!(f.ty(param), Type::I8 | Type::I16);
        if cfg.position(block) != block.0
            || !terminator_is_legal
            || !is_reducible
            || f[block].params.iter().any(is_narrow)
        {
            found.push(format!(
                "b{}: its place, parameters or terminator are not legal",
                block.0
            ));
        }
        let illegal = f.insts(block).filter(|inst| !is_legal(f, inst));
        found.extend(illegal.map(|inst| format!("b{}: not legal: {}", block.0, f.show(inst))));
    }
    for (id, each) in loops.loops.iter().enumerate() {
        if each.latches.len() != 1 || loops.preheader(id, &cfg).is_none() {
            found.push(format!(
                "b{}: a loop needs a preheader and one latch",
                each.header.0
            ));
        }
    }
    report(f, "after legalising", found)
}

pub(crate) fn report(f: &Function, stage: &str, violations: Vec<String>) -> Result<(), Error> {
    if violations.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid {
        function: f.name.clone(),
        stage: stage.into(),
        violations,
    })
}

pub(crate) fn violations(module: &Module, f: &Function) -> Vec<String> {
    let edges = f.blocks.iter().flat_map(|block| block.terminator.edges());
    if edges
        .into_iter()
        .any(|edge| edge.target == Function::ENTRY || edge.target.index() >= f.blocks.len())
    {
        return vec!["an edge leads to the entry or to no block".into()];
    }
    let mut found = Vec::new();
    if f.kernel.is_some() && !(f.params().is_empty() && f.results.is_empty()) {
        found.push("a kernel has parameters or results".into());
    }
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let mut homes: Vec<Option<BlockId>> = vec![None; f.value_count()];
    for &block in &cfg.rpo {
        let is_available = |homes: &[Option<BlockId>], value: Value| {
            matches!(f.def(value), Def::Const(_) | Def::Undef)
                || homes[value.index()].is_some_and(|home| dominators.dominates(home, block))
        };
        let define = |homes: &mut [Option<BlockId>], values: &[Value], def| {
            let fresh = values.iter().filter(|&&value| {
                homes[value.index()].replace(block).is_none() && f.def(value) == def
            });
            fresh.count() == values.len()
        };
        let mut complain =
            |problem: &str, text: String| found.push(format!("b{}: {problem}: {text}", block.0));
        if !define(&mut homes, &f[block].params, Def::Param(block)) {
            complain("defined elsewhere too", "a parameter".into());
        }
        for &id in &f[block].insts {
            let inst = &f[id];
            if !inst.args.iter().all(|&arg| is_available(&homes, arg)) {
                complain("an operand's definition does not dominate", f.show(inst));
            }
            if !define(&mut homes, &inst.results, Def::Inst(id)) {
                complain("defined elsewhere too", f.show(inst));
            }
            let (args, results) = (f.types(&inst.args), f.types(&inst.results));
            if !is_well_typed(module, f, inst.op, &args, &results) {
                complain(
                    &format!("{args:?} to {results:?} does not fit"),
                    f.show(inst),
                );
            }
        }
        let terminator = &f[block].terminator;
        if !terminator.uses().all(|value| is_available(&homes, value)) {
            complain(
                "an operand's definition does not dominate",
                f.show_terminator(terminator),
            );
        }
        if !is_well_typed_terminator(f, terminator) {
            complain("wrong types or cases", f.show_terminator(terminator));
        }
    }
    found
}

fn is_well_typed_terminator(f: &Function, terminator: &Terminator) -> bool {
    let operands_fit = match terminator {
        Terminator::Branch(condition, _) => f.ty(*condition) == Type::I1,
        Terminator::Switch(value, cases, edges) => {
            let ty = f.ty(*value);
            let distinct: rustc_hash::FxHashSet<_> =
                cases.iter().filter(|&&case| case <= ty.mask()).collect();
            ty.is_int() && distinct.len() == cases.len() && edges.len() == cases.len() + 1
        }
        Terminator::Return(values) => f.types(values)[..] == f.results,
        Terminator::Jump(_) | Terminator::Unreachable => true,
    };
    operands_fit
        && terminator
            .edges()
            .iter()
            .all(|edge| f.types(&edge.args) == f.types(&f[edge.target].params))
}

fn is_well_typed(module: &Module, f: &Function, op: Op, args: &[Type], results: &[Type]) -> bool {
    use Op::*;
    use Type::{F16, F32, F64, I1, I8, I32, I64, Ptr};
    let number = |ty: Type| ty.is_int() && ty != I1;
    let all = |ty: Type| args.iter().chain(results).all(|&other| other == ty);
    match (op, args, results) {
        (Add | Sub | Mul | MulHigh(_) | Div(_) | Rem(_) | Min(_) | Max(_), &[a, _], [_])
        | (Abs | PopCount | LeadingZeros | BitReverse, &[a], [_]) => number(a) && all(a),
        (And | Or | Xor, &[a, _], [_]) => a.is_int() && all(a),
        (MulWide(_) | Pack, [I32, I32], [I64])
        | (High, [I64], [I32])
        | (Permute, [I32, I32, I32], [I32]) => true,
        (Shl | Shr(_), &[a, I32], &[r]) => number(a) && a == r,
        (FunnelLeft | FunnelRight, &[a, b, I32], &[r]) => number(a) && a == b && a == r,
        (ICmp(cond, _), &[a, b], [I1]) => {
            a == b
                && !a.is_float()
                && cond.0 < 8
                && (a != I1 || cond == Cond::EQ || cond == Cond::NE)
        }
        (Select, &[I1, a, b], &[r]) => a == b && a == r,
        (FAdd | FMul | FDiv | FMin | FMax, &[a, _], [_])
        | (Fma, &[a, _, _], [_])
        | (FSqrt | FNeg | FAbs | FRound(_), &[a], [_]) => a.is_float() && all(a),
        (FCmp(cond), &[a, b], [I1]) => a.is_float() && a == b && cond.0 < 16,
        (Approx(_), [F32], [F32])
        | (Approx(crate::Approx::Rcp | crate::Approx::Rsqrt), [F64], [F64]) => true,
        (Trunc, &[wide], &[narrow]) | (Extend(_), &[narrow], &[wide]) => {
            wide.is_int() && narrow.is_int() && wide.bits() > narrow.bits()
        }
        (Bitcast, &[a], &[r]) => a.bits() == r.bits() || matches!((a, r), (F16, I32) | (I32, F16)),
        (IntToFloat(..), &[int], &[float]) | (FloatToInt(..), &[float], &[int]) => {
            number(int) && float.is_float()
        }
        (FloatConvert(_), &[a], &[r]) => a.is_float() && r.is_float() && a != r,
        (PtrAdd, &[p @ Ptr(space), offset], &[r]) => p == r && offset == space.offset_type(),
        (SpaceCast, &[Ptr(from)], &[Ptr(to)]) => {
            let pair = [from, to];
            from != to
                && !pair.contains(&Space::Bank)
                && (pair.contains(&Space::Generic)
                    || from.offset_type() == I64 && to.offset_type() == I64)
        }
        (InSpace(Space::Global | Space::Local | Space::Private), [Ptr(Space::Generic)], [I1]) => {
            true
        }
        (Slot(slot), [], [Ptr(Space::Private)]) => slot.index() < f.slots.len(),
        (Local(local), [], [Ptr(Space::Local)]) => local.index() < module.locals.len(),
        (Load(access), [Ptr(_)], values) => is_accessible(access, values),
        (Store(access), [Ptr(space), values @ ..], []) => {
            *space != Space::Bank && is_accessible(access, values)
        }
        (MemCopy(access), [Ptr(to), Ptr(_), I32 | I64], [])
        | (MemSet(access), [Ptr(to), I8, I32 | I64], []) => {
            *to != Space::Bank && access.align.is_power_of_two()
        }
        (Atomic(op, ..), [Ptr(space), operands @ ..], _) => {
            let Some(&ty) = operands.first().or(results.first()) else {
                return false;
            };
            let (operand_count, fits) = match op {
                AtomicOp::Load => (0, true),
                AtomicOp::Store | AtomicOp::Exchange => (1, true),
                AtomicOp::CompareExchange => (2, true),
                AtomicOp::FAdd => (1, ty.is_float()),
                _ => (1, ty.is_int()),
            };
            fits && ty.bits() >= 32
                && *space != Space::Bank
                && operands.len() == operand_count
                && results.len() == usize::from(op != AtomicOp::Store)
                && operands.iter().chain(results).all(|&other| other == ty)
        }
        (Fence(..) | Barrier | SubGroupBarrier, [], [])
        | (Vote(_), [I1], [I1])
        | (Ballot, [I1], [I32])
        | (Reduce(_), [I32], [I32]) => true,
        (Id(HardwareId::Local(0..3) | HardwareId::Group(0..3) | HardwareId::Lane), [], [I32]) => {
            true
        }
        (Shuffle(_), &[a, I32], &[r]) => a == r,
        (Call(callee), _, _) => module.functions.get(callee.index()).is_some_and(|callee| {
            callee.types(callee.params())[..] == *args && callee.results == results
        }),
        _ => false,
    }
}

fn is_accessible(access: Access, values: &[Type]) -> bool {
    let bytes: u32 = values.iter().map(|ty| ty.bytes()).sum();
    let is_even = values
        .iter()
        .all(|&ty| ty != Type::I1 && ty.bits() == values[0].bits());
    access.align.is_power_of_two()
        && bytes.is_power_of_two()
        && bytes <= 16
        && is_even
        && access
            .narrow
            .is_none_or(|narrow| values == [Type::I32] && matches!(narrow.bytes, 1 | 2))
}

fn is_legal(f: &Function, inst: &Inst) -> bool {
    use Op::*;
    let types: Vec<Type> = inst
        .args
        .iter()
        .chain(&inst.results)
        .map(|&value| f.ty(value))
        .collect();
    let has = |ty| types.contains(&ty);
    let space = types.first().and_then(|ty| ty.space());
    let op_is_legal = match inst.op {
        Call(_) | MemCopy(_) | MemSet(_) | Div(_) | Rem(_) | FDiv | FSqrt | SpaceCast
        | InSpace(_) => false,
        Min(_)
        | Max(_)
        | Abs
        | MulHigh(Sign::Signed)
        | FunnelLeft
        | FunnelRight
        | PopCount
        | LeadingZeros
        | BitReverse
        | Shuffle(_) => types.iter().all(|&ty| ty == Type::I32),
        Trunc | Extend(_) => !has(Type::I1),
        ICmp(..) => types[0] != Type::I1,
        FMin | FMax => has(Type::F32),
        FCmp(_) | FRound(_) | IntToFloat(..) | FloatToInt(..) => !has(Type::F16),
        FloatConvert(_) => types != [Type::F16, Type::F64],
        Load(access) | Store(access) => {
            let bytes = f.access_bytes(inst);
            !has(Type::F16) && bytes <= access.align && (bytes <= 8 || space != Some(Space::Bank))
        }
        Atomic(AtomicOp::Exchange, ..) if space == Some(Space::Generic) => {
            f.access_bytes(inst) == 4
        }
        Atomic(AtomicOp::FAdd, ..) => space == Some(Space::Global),
        Atomic(
            AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange,
            ..,
        ) => space != Some(Space::Private),
        Atomic(..) => {
            space != Some(Space::Private) && (space == Some(Space::Global) || !has(Type::I64))
        }
        _ => true,
    };
    op_is_legal && !has(Type::I8) && !has(Type::I16)
}
