//! Rules for addresses and accesses. Casts to the generic space sink until an access absorbs them.

use super::Simplifier;
use crate::*;

const GENERIC: Type = Type::Ptr(Space::Generic);

impl Simplifier<'_> {
    pub(super) fn fold_pointer(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let pointer = args[0];
        match op {
            Op::PtrAdd => self.fold_ptr_add(pointer, args[1]),
            Op::SpaceCast if self.f.def(pointer) == Def::Undef => Some(self.f.undef(ty)),
            Op::SpaceCast => self
                .specific(pointer)
                .filter(|&inner| self.f.ty(inner) == ty),
            Op::InSpace(space) => {
                let inner = self.specific(pointer)?;
                let actual = self.f.ty(inner).space().map(|space| {
                    if space == Space::Constant {
                        Space::Global
                    } else {
                        space
                    }
                })?;
                // Null counts as global, whichever space it came from.
                match (
                    actual == space,
                    actual == Space::Global || space == Space::Global,
                ) {
                    (true, true) | (false, false) => Some(self.truth(actual == space)),
                    (false, true) if actual == Space::Global => Some(self.truth(false)),
                    (same, _) => Some(self.op_imm(
                        Op::ICmp(if same { Cond::NE } else { Cond::EQ }, Sign::Unsigned),
                        inner,
                        0,
                    )),
                }
            }
            _ => None,
        }
    }

    fn fold_ptr_add(&mut self, pointer: Value, offset: Value) -> Option<Value> {
        if self.f.as_const(offset) == Some(0) {
            return Some(pointer);
        }
        if let Some(inner) = self.specific(pointer) {
            let offset = self.resize(offset, self.f.ty(inner).as_int(), Sign::Signed);
            let sum = self.op(Op::PtrAdd, &[inner, offset]);
            return Some(self.typed(Op::SpaceCast, GENERIC, &[sum]));
        }
        let (base, inner) = self.f.with_const(pointer, Op::PtrAdd)?;
        Some(match self.f.as_const(offset) {
            Some(outer) => self.op_imm(Op::PtrAdd, base, inner.wrapping_add(outer)),
            None => {
                let sum = self.op(Op::PtrAdd, &[base, offset]);
                self.op_imm(Op::PtrAdd, sum, inner)
            }
        })
    }

    /// The pointer from which a generic one was cast.
    fn specific(&self, pointer: Value) -> Option<Value> {
        self.f
            .operands(pointer, Op::SpaceCast)
            .filter(|_| self.f.ty(pointer) == GENERIC)
            .map(|[inner]| inner)
    }

    /// Two generic pointers as pointers of one space, if each was cast from it or is null.
    fn specific_pair(&mut self, pair: [Value; 2]) -> Option<[Value; 2]> {
        let ty = self
            .f
            .ty(pair.iter().find_map(|&pointer| self.specific(pointer))?);
        let [a, b] = pair.map(|pointer| match self.f.as_const(pointer) {
            Some(0) => Some(self.constant(ty, 0)),
            _ => self
                .specific(pointer)
                .filter(|&inner| self.f.ty(inner) == ty),
        });
        Some([a?, b?])
    }

    pub(super) fn fold_select_of_pointers(
        &mut self,
        condition: Value,
        yes: Value,
        no: Value,
    ) -> Option<Value> {
        let [yes, no] = self.specific_pair([yes, no])?;
        let chosen = self.op(Op::Select, &[condition, yes, no]);
        Some(self.typed(Op::SpaceCast, GENERIC, &[chosen]))
    }

    pub(super) fn fold_pointer_compare(
        &mut self,
        cond: Cond,
        sign: Sign,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        if let Some(pair) = self.specific_pair([a, b]) {
            return Some(self.op(Op::ICmp(cond, sign), &pair));
        }
        let ((x, x_offset), (y, y_offset)) = (self.f.base_and_offset(a), self.f.base_and_offset(b));
        if x == y {
            return Some(self.truth(cond.holds(Some(x_offset.cmp(&y_offset)))));
        }
        let is_object = self
            .f
            .producer(x)
            .is_some_and(|inst| matches!(inst.op, Op::Slot(_) | Op::Local(_)));
        (is_object && x_offset >= 0 && self.f.as_const(b) == Some(0))
            .then(|| self.truth(cond.holds(Some(std::cmp::Ordering::Greater))))
    }

    pub(super) fn strip_generic_casts(&mut self, inst: &mut Inst) {
        let addresses = match inst.op {
            Op::Load(_) | Op::Store(_) | Op::MemSet(_) | Op::Atomic(..) => 1,
            Op::MemCopy(_) => 2,
            _ => 0,
        };
        for address in &mut inst.args[..addresses] {
            if let Some(inner) = self.specific(*address) {
                *address = inner;
                self.changed = true;
            }
        }
    }

    /// The results of an access that need not be made.
    pub(super) fn fold_access(&mut self, inst: &Inst) -> Option<Values> {
        match inst.op {
            Op::Load(access) if !access.volatile => {
                self.load_constant_data(inst, access).or_else(|| {
                    let [result] = inst.results[..] else {
                        return None;
                    };
                    let known = self.facts.result(
                        self.f,
                        inst.op,
                        inst.flags,
                        &inst.args,
                        self.f.ty(result),
                    );
                    Some(smallvec::smallvec![
                        self.constant(known.ty, known.as_const()?)
                    ])
                })
            }
            Op::Store(access) if !access.volatile => inst.args[1..]
                .iter()
                .all(|&value| self.f.def(value) == Def::Undef)
                .then(Values::new),
            Op::MemCopy(_) | Op::MemSet(_) => {
                (self.f.as_const(inst.args[2]) == Some(0)).then(Values::new)
            }
            _ => None,
        }
    }

    fn load_constant_data(&mut self, load: &Inst, access: Access) -> Option<Values> {
        let (base, offset) = self.f.base_and_offset(load.args[0]);
        if self.f.ty(base) != Type::Ptr(Space::Constant)
            || self.f.bank_offset(base) != Some(builder::DATA_SEGMENT_OFFSET)
            || access.narrow.is_some()
        {
            return None;
        }
        let (data, start) = (self.data, usize::try_from(offset).ok()?);
        let end = start + self.f.access_bytes(load) as usize;
        let bytes = data.bytes.get(start..end)?;
        if data
            .relocations
            .iter()
            .any(|&word| word < end && start < word + 8)
        {
            return None;
        }
        let lanes = bytes
            .chunks(bytes.len() / load.results.len())
            .zip(&load.results);
        let bits = |lane: &[u8]| {
            lane.iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        Some(
            lanes
                .map(|(lane, &result)| self.constant(self.f.ty(result), bits(lane)))
                .collect(),
        )
    }
}
