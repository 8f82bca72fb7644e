//! Checks an allocation, knowing nothing of live ranges or bundles.
//!
//! It runs the function on names in place of numbers. Each place holds the names of the values
//! that it is sure to have, whichever path was taken; a copy's value has its source's name. If
//! every operand's place holds the operand's name, the code computes what the SSA form does.
//! A name cannot be left over from a loop's previous round: the way in from the preheader lacks
//! it.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::moves::Move;
use super::{Allocation, Place};
use crate::error::{Error, Result};
use crate::mir::{Inst, Kind, Usage, Var};

type Names = SmallVec<[Var; 2]>;
type State = FxHashMap<Place, Names>;

pub fn check(allocation: &Allocation) -> Result<()> {
    let function = &allocation.function;
    let mut names: Vec<Var> = function.vars.all().collect();
    for (dst, src) in function.insts().filter_map(Inst::as_copy) {
        names[dst.index()] = names[src.index()];
    }
    let fixed = function
        .vars
        .all()
        .filter(|&var| function.vars.kind(var).is_fixed());
    let fixed = fixed
        .map(|var| (allocation.place(var), smallvec![var]))
        .collect();
    let checker = Checker {
        allocation,
        names,
        fixed,
    };

    let mut entries: Vec<Option<State>> = vec![None; function.blocks.len()];
    entries[0] = Some(State::default());
    let mut pending = std::collections::BTreeSet::from([0]);
    while let Some(block) = pending.pop_first() {
        let mut state = entries[block].clone().unwrap_or_default();
        let result = checker.block(block, &mut state);
        result.map_err(|fault| Error::Bug(format!("allocation, block {block}: {fault}")))?;
        for &succ in &function.blocks[block].succs {
            if meet(&mut entries[succ], &state) {
                pending.insert(succ);
            }
        }
    }
    Ok(())
}

/// Keeps what both have, and says whether `entry` changed.
fn meet(entry: &mut Option<State>, arriving: &State) -> bool {
    let Some(state) = entry else {
        *entry = Some(arriving.clone());
        return true;
    };
    let mut changed = false;
    state.retain(|place, names| {
        let before = names.len();
        names.retain(|name| {
            arriving
                .get(place)
                .is_some_and(|other| other.contains(name))
        });
        changed |= names.len() != before;
        !names.is_empty()
    });
    changed
}

struct Checker<'a> {
    allocation: &'a Allocation,
    names: Vec<Var>,
    fixed: State,
}

type Verdict = std::result::Result<(), String>;

impl Checker<'_> {
    fn held(&self, state: &State, place: Place) -> Names {
        state
            .get(&place)
            .or_else(|| self.fixed.get(&place))
            .cloned()
            .unwrap_or_default()
    }

    /// That the place of `holder` has the value of `var`.
    fn expect(&self, state: &State, holder: Var, var: Var) -> Verdict {
        let (place, name) = (self.allocation.place(holder), self.names[var.index()]);
        match self.held(state, place) {
            held if held.contains(&name) => Ok(()),
            held => Err(format!(
                "{place:?} should hold {name:?}, but holds {held:?}"
            )),
        }
    }

    fn block(&self, block: usize, state: &mut State) -> Verdict {
        let function = &self.allocation.function;
        for inst in &function.blocks[block].insts {
            match inst.as_copy() {
                Some(copy) => self.copy(state, &[copy])?,
                None => self.instruction(state, inst)?,
            }
        }
        let copies: Vec<_> = function.copies_out_of(block).collect();
        self.copy(state, &copies)?;
        if !copies.is_empty() {
            let phis: rustc_hash::FxHashSet<_> = copies.iter().map(|&(dst, _)| dst).collect();
            state
                .values_mut()
                .for_each(|names| names.retain(|name| !phis.contains(name)));
        }
        for (dst, _) in copies {
            state
                .entry(self.allocation.place(dst))
                .or_default()
                .push(dst);
        }
        Ok(())
    }

    fn copy(&self, state: &mut State, copies: &[(Var, Var)]) -> Verdict {
        for step in self.allocation.moves(copies.iter().copied()) {
            match step {
                Move::Copy { dst, src } => state.extend([(dst, self.held(state, src))]),
                Move::Swap(a, b) => {
                    state.extend([(a, self.held(state, b)), (b, self.held(state, a))])
                }
            }
        }
        copies
            .iter()
            .try_for_each(|&(dst, src)| self.expect(state, dst, src))
    }

    fn instruction(&self, state: &mut State, inst: &Inst) -> Verdict {
        let vars = &self.allocation.function.vars;
        for operand in vars.operands(inst) {
            let first = self.allocation.place(operand.vars[0]).index;
            let kind = Kind::Register(operand.file);
            let mut seats = operand.vars.iter().zip(first..);
            let adjoin =
                seats.all(|(&var, index)| self.allocation.place(var) == Place { kind, index });
            let width = operand.vars.len() as u32;
            let result = || self.allocation.place(vars.writes(inst)[0]).index;
            if operand.usage == Usage::Kept && first != result() {
                return Err(format!("{operand:?} is not where the result goes"));
            }
            if !adjoin || !first.is_multiple_of(width) || first + width > operand.file.size() {
                return Err(format!(
                    "{operand:?} is not in aligned registers of its file"
                ));
            }
        }
        vars.reads(inst)
            .into_iter()
            .try_for_each(|var| self.expect(state, var, var))?;
        state.extend(
            vars.writes(inst)
                .into_iter()
                .map(|var| (self.allocation.place(var), smallvec![var])),
        );
        Ok(())
    }
}
