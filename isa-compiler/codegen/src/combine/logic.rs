//! Trees of bitwise and of predicate operations, merged into functions of three inputs.

use isa_sm90::*;
use smallvec::SmallVec;

use super::Combiner;
use crate::mir::{Function, Var};
use crate::sources::negated;
use crate::truth_table::{A, B, INPUTS, apply};

/// A function of distinct variables.
#[derive(Clone, Default)]
struct Formula {
    inputs: SmallVec<[Var; 3]>,
    table: u8,
}

impl Formula {
    /// The table of `var`, which becomes an input if there is room.
    fn input(&mut self, var: Var) -> Option<u8> {
        let known = self.inputs.iter().position(|&input| input == var);
        let table = *INPUTS.get(known.unwrap_or(self.inputs.len()))?;
        self.inputs.extend(known.is_none().then_some(var));
        Some(table)
    }

    /// Replaces the inputs for which `definition` gives a formula.
    fn substitute(&self, definition: impl Fn(Var) -> Option<Formula>) -> Option<Formula> {
        let mut merged = Formula::default();
        let (mut tables, mut changed) = ([0; 3], false);
        for (table, &var) in tables.iter_mut().zip(&self.inputs) {
            *table = match definition(var) {
                None => merged.input(var)?,
                Some(inner) => {
                    changed = true;
                    let mut inner_tables = [0; 3];
                    for (table, &input) in inner_tables.iter_mut().zip(&inner.inputs) {
                        *table = merged.input(input)?;
                    }
                    apply(inner.table, inner_tables)
                }
            };
        }
        merged.table = apply(self.table, tables);
        changed.then_some(merged)
    }
}

/// For each variable, whether only `LOP3`s read it.
pub(super) fn read_only_by_formulas(function: &Function) -> Vec<bool> {
    let mut other_uses = function.use_counts();
    let formulas = function
        .insts()
        .filter(|inst| matches!(inst.op, Op::Lop3(_)));
    for var in formulas.flat_map(|inst| function.vars.reads(inst)) {
        other_uses[var.index()] -= 1;
    }
    other_uses.into_iter().map(|count| count == 0).collect()
}

impl Combiner<'_> {
    fn formula(&self, op: Op) -> Option<Formula> {
        let mut formula = Formula::default();
        let mut tables = [0; 3];
        let table = match op {
            Op::Lop3(lop) if lop.nonzero == PT => {
                for (table, src) in tables.iter_mut().zip([lop.a, lop.b, lop.c]) {
                    let Some(var) = Var::in_src(src) else {
                        continue;
                    };
                    *table = match self.vars.bits(var) {
                        Some(bits @ (0 | u32::MAX)) => bits as u8,
                        _ => formula.input(var)?,
                    };
                }
                lop.table
            }
            Op::Plop3(plop) => {
                for (table, src) in tables.iter_mut().zip(plop.srcs) {
                    let plain =
                        Var::in_pred(src.pred).map_or(Some(0xff), |var| formula.input(var))?;
                    *table = if src.not { !plain } else { plain };
                }
                plop.tables[0]
            }
            _ => return None,
        };
        formula.table = apply(table, tables);
        Some(formula)
    }

    /// Takes in all the producers that it can at once, or else one.
    fn grow(&self, formula: &Formula) -> Option<Formula> {
        let definition = |var| {
            let inner = self.formula(self.nearby_producer(var)?)?;
            let dies =
                self.sole_producer(var).is_some() || self.shareable.get(var.index()) == Some(&true);
            (dies || inner.inputs.len() <= 1).then_some(inner)
        };
        let only =
            |chosen: Var| formula.substitute(|var| definition(var).filter(|_| var == chosen));
        let one_by_one = formula.inputs.iter().filter_map(|&var| only(var));
        let is_shared = |var: &&Var| self.vars.kind(**var).is_uniform();
        let mut candidates = formula.substitute(definition).into_iter().chain(one_by_one);
        candidates.find(|merged| merged.inputs.iter().filter(is_shared).count() <= 1)
    }

    pub(super) fn bitwise(&self, lop: Lop3) -> Option<Op> {
        let merged = self.grow(&self.formula(lop.into())?)?;
        let [a, b, c] =
            [0, 1, 2].map(|slot| merged.inputs.get(slot).map_or(RZ, |&var| var.into()).into());
        Some(
            Lop3 {
                a,
                b,
                c,
                table: merged.table,
                ..lop
            }
            .into(),
        )
    }

    pub(super) fn predicate_logic(&self, plop: Plop3) -> Option<Op> {
        let formula = self.formula(plop.into())?;
        self.join_comparison(plop.dst[0], &formula).or_else(|| {
            let merged = self.grow(&formula)?;
            let srcs =
                [0, 1, 2].map(|slot| merged.inputs.get(slot).map_or(PT, |&var| var.into()).into());
            Some(
                Plop3 {
                    srcs,
                    tables: [merged.table, 0],
                    ..plop
                }
                .into(),
            )
        })
    }

    /// A comparison can join its result with one more predicate.
    fn join_comparison(&self, dst: Pred, formula: &Formula) -> Option<Op> {
        let [first, second] = formula.inputs[..] else {
            return None;
        };
        for (tested, tested_table, other, other_table) in
            [(second, B, first, A), (first, A, second, B)]
        {
            let Some(comparison) = self.sole_producer(tested) else {
                continue;
            };
            for (negate, not) in [(false, false), (false, true), (true, false), (true, true)] {
                let x = if negate { !tested_table } else { tested_table };
                let y = if not { !other_table } else { other_table };
                let joins = [
                    (x & y, BoolOp::And),
                    (x | y, BoolOp::Or),
                    (x ^ y, BoolOp::Xor),
                ];
                let with = PredSrc {
                    pred: other.into(),
                    not,
                };
                if let Some(&(_, op)) = joins.iter().find(|(table, _)| *table == formula.table)
                    && let Some(joined) = joined(comparison, dst, negate, op, with)
                {
                    return Some(joined);
                }
            }
        }
        None
    }

    /// `LOP3` can tell whether its result is zero.
    pub(super) fn bit_test(&self, setp: Isetp) -> Option<Op> {
        let plain = setp.low.is_none() && setp.with.is_true() && setp.op == BoolOp::And;
        let against_zero = self.vars.bits(Var::in_src(setp.b)?) == Some(0);
        match self.sole_producer(Var::in_src(setp.a)?)? {
            Op::Lop3(lop) if plain && against_zero && setp.compare == IntCompare::Ne => Some(
                Lop3 {
                    dst: RZ,
                    nonzero: setp.dst,
                    ..lop
                }
                .into(),
            ),
            _ => None,
        }
    }
}

fn joined(comparison: Op, dst: Pred, negate: bool, op: BoolOp, with: PredSrc) -> Option<Op> {
    fn test<M: Modifier>(compare: M, negate: bool) -> M {
        if negate { negated(compare) } else { compare }
    }
    Some(match comparison {
        Op::Isetp(setp) if setp.with.is_true() && !(negate && setp.low.is_some()) => Isetp {
            dst,
            compare: test(setp.compare, negate),
            op,
            with,
            ..setp
        }
        .into(),
        Op::Fsetp(setp) if setp.with.is_true() => Fsetp {
            dst,
            compare: test(setp.compare, negate),
            op,
            with,
            ..setp
        }
        .into(),
        Op::Dsetp(setp) if setp.with.is_true() => Dsetp {
            dst,
            compare: test(setp.compare, negate),
            op,
            with,
            ..setp
        }
        .into(),
        _ => return None,
    })
}
