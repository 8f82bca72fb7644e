//! Building and taking apart vectors, arrays and structures.

use std::ops::Range;
use std::rc::Rc;

use isa_ir::{Value, Values};
use spirv::Op;

use super::translator::{Class, Operation, Translator, one};
use super::types::{Kind, Type};
use crate::builtins::Shorthand;
use crate::error::{Result, malformed};
use crate::module::Id;

impl Translator<'_, '_> {
    pub(super) fn read_composite_operation(
        &mut self,
        operation: Operation,
    ) -> Result<Option<Values>> {
        Ok(Some(match operation.op {
            Op::Undef => self.undefined(operation.ty)?,
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => {
                self.value(operation.word(0)?)?.parts
            }
            Op::CompositeConstruct => self.concatenate(operation.operands)?,
            Op::CompositeExtract => {
                let id = operation.word(0)?;
                let whole = self.value(id)?;
                match (&whole.ty.kind, operation.rest(1)) {
                    (Kind::Vector { count, .. }, &[lane]) if u64::from(lane) >= *count => {
                        one(self.lane_past_the_end(id, whole.parts[0]))
                    }
                    (_, path) => Values::from_slice(&whole.parts[parts_at(&whole.ty, path)?]),
                }
            }
            Op::CompositeInsert => {
                let inserted = self.value(operation.word(0)?)?.parts;
                let mut whole = self.value(operation.word(1)?)?;
                let range = parts_at(&whole.ty, operation.rest(2))?;
                if range.len() != inserted.len() {
                    return Err(malformed!("an inserted value does not match its place"));
                }
                whole.parts[range].copy_from_slice(&inserted);
                whole.parts
            }
            Op::VectorShuffle => {
                let mut lanes = self.lanes(operation.word(0)?, Class::Any)?;
                lanes.extend(self.lanes(operation.word(1)?, Class::Any)?);
                let undefined = self.b.f.undef(self.b.ty(lanes[0]));
                let pick = |&lane: &u32| lanes.get(lane as usize).copied().unwrap_or(undefined);
                operation.rest(2).iter().map(pick).collect()
            }
            Op::VectorExtractDynamic => {
                let id = operation.word(0)?;
                let lanes = self.lanes(id, Class::Any)?;
                let index = self.scalar(operation.word(1)?, Class::Integer)?;
                let mut result = self.lane_past_the_end(id, lanes[0]);
                for (position, lane) in (0..).zip(lanes) {
                    let is_chosen = self.b.equals(index, position);
                    result = self.b.select(is_chosen, lane, result);
                }
                one(result)
            }
            Op::VectorInsertDynamic => {
                let lanes = self.lanes(operation.word(0)?, Class::Any)?;
                let inserted = self.scalar(operation.word(1)?, Class::Any)?;
                let index = self.scalar(operation.word(2)?, Class::Integer)?;
                let replace = |(position, lane)| {
                    let is_chosen = self.b.equals(index, position);
                    self.b.select(is_chosen, inserted, lane)
                };
                (0..).zip(lanes).map(replace).collect()
            }
            Op::Select => {
                let conditions = self.lanes(operation.word(0)?, Class::Bool)?;
                let if_true = self.value(operation.word(1)?)?.parts;
                let if_false = self.value(operation.word(2)?)?.parts;
                (conditions
                    .iter()
                    .cycle()
                    .zip(if_true.into_iter().zip(if_false)))
                .map(|(&condition, (a, b))| self.b.select(condition, a, b))
                .collect()
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn concatenate(&mut self, ids: &[Id]) -> Result<Values> {
        let mut parts = Values::new();
        for &id in ids {
            parts.extend(self.value(id)?.parts);
        }
        Ok(parts)
    }

    /// The translator turns `get_global_size(n)` and its kin into a lane of a vector, whatever `n`.
    fn lane_past_the_end(&mut self, vector: Id, any_lane: Value) -> Value {
        self.b
            .like(any_lane, self.size_vectors.contains(&vector).into())
    }
}

/// The parts of the member that a path of indices leads to.
fn parts_at(whole: &Rc<Type>, path: &[u32]) -> Result<Range<usize>> {
    let (mut ty, mut start) = (whole.clone(), 0);
    for &index in path {
        if u64::from(index) >= ty.member_count() {
            return Err(malformed!("a composite has no member {index}"));
        }
        let member = ty.member(index.into())?;
        start += member.first_part as usize;
        ty = member.ty;
    }
    Ok(start..start + ty.part_count as usize)
}
