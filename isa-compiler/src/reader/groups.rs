//! What the work-items of a work-group or sub-group do together.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Cond, Op as IrOp, Shuffle, Type as Scalar, Value, Values, Vote};
use spirv::{GroupOperation, Op, Scope};

use super::translator::Class::{self, Any, Bool, Float, Integer};
use super::translator::{Operation, Translator, one};
use crate::builtins::collectives::{self, Members, SUB_GROUP_SIZE, Scan};
use crate::builtins::{Shorthand, memory, work_item};
use crate::error::{Result, malformed, unsupported};
use crate::module::Id;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    WorkGroup,
    SubGroup,
}

/// How an arithmetic collective combines two values, and whether all work-items must take part.
fn combiner(op: Op) -> Option<(IrOp, Class, bool)> {
    let (combine, class) = match op {
        Op::GroupIAdd | Op::GroupNonUniformIAdd => (IrOp::Add, Integer),
        Op::GroupFAdd | Op::GroupNonUniformFAdd => (IrOp::FAdd, Float),
        Op::GroupSMin | Op::GroupNonUniformSMin => (IrOp::Min(Signed), Integer),
        Op::GroupUMin | Op::GroupNonUniformUMin => (IrOp::Min(Unsigned), Integer),
        Op::GroupFMin | Op::GroupNonUniformFMin => (IrOp::FMin, Float),
        Op::GroupSMax | Op::GroupNonUniformSMax => (IrOp::Max(Signed), Integer),
        Op::GroupUMax | Op::GroupNonUniformUMax => (IrOp::Max(Unsigned), Integer),
        Op::GroupFMax | Op::GroupNonUniformFMax => (IrOp::FMax, Float),
        Op::GroupNonUniformIMul => (IrOp::Mul, Integer),
        Op::GroupNonUniformFMul => (IrOp::FMul, Float),
        Op::GroupNonUniformBitwiseAnd => (IrOp::And, Integer),
        Op::GroupNonUniformBitwiseOr => (IrOp::Or, Integer),
        Op::GroupNonUniformBitwiseXor => (IrOp::Xor, Integer),
        Op::GroupNonUniformLogicalAnd => (IrOp::And, Bool),
        Op::GroupNonUniformLogicalOr => (IrOp::Or, Bool),
        Op::GroupNonUniformLogicalXor => (IrOp::Xor, Bool),
        _ => return None,
    };
    Some((
        combine,
        class,
        (op as u32) < Op::GroupNonUniformElect as u32,
    ))
}

impl Translator<'_, '_> {
    fn group(&mut self, execution_scope: Id) -> Result<Group> {
        match Scope::from_u32(self.known_integer(execution_scope)? as u32) {
            Some(Scope::Workgroup) => Ok(Group::WorkGroup),
            Some(Scope::Subgroup) => Ok(Group::SubGroup),
            other => Err(unsupported!("the execution scope {other:?}")),
        }
    }

    pub(super) fn wait_for_group(&mut self, execution_scope: Id) -> Result<()> {
        match self.group(execution_scope)? {
            Group::WorkGroup => self.b.effect(IrOp::Barrier, &[]),
            Group::SubGroup => self.b.effect(IrOp::SubGroupBarrier, &[]),
        }
        Ok(())
    }

    fn collective_scratch(&mut self) -> Value {
        let (reader, size) = (&mut *self.reader, collectives::SCRATCH_BYTES);
        let scratch =
            (reader.collective_scratch).get_or_insert_with(|| reader.ir.add_local(size, 8));
        self.b.op(IrOp::Local(*scratch), &[])
    }

    pub(super) fn read_group_operation(&mut self, operation: Operation) -> Result<Option<Values>> {
        let within =
            |first: Op, last: Op| (first as u32..=last as u32).contains(&(operation.op as u32));
        if !within(Op::GroupAsyncCopy, Op::GroupSMax)
            && !within(Op::GroupNonUniformElect, Op::GroupNonUniformLogicalXor)
            && operation.op != Op::GroupNonUniformRotateKHR
        {
            return Ok(None);
        }
        let group = self.group(operation.word(0)?)?;
        let operation = operation.without_first_operand();
        match (operation.op, group) {
            (Op::GroupAsyncCopy, _) => self.read_async_copy(operation, group),
            (op, _) if let Some((combine, class, is_uniform)) = combiner(op) => {
                self.read_scan(operation, group, combine, class, is_uniform)
            }
            (Op::GroupAll | Op::GroupAny, Group::WorkGroup) => {
                let combine = if operation.op == Op::GroupAll {
                    IrOp::And
                } else {
                    IrOp::Or
                };
                let scratch = self.collective_scratch();
                self.lanewise(operation, &[Bool], |b, x| {
                    collectives::work_group_scan(b, scratch, combine, Scan::Reduce, x[0])
                })
            }
            (Op::GroupBroadcast, Group::WorkGroup) => {
                let scratch = self.collective_scratch();
                let local_id = self.lanes(operation.word(1)?, Integer)?;
                self.lanewise(operation, &[Any], |b, x| {
                    collectives::work_group_broadcast(b, scratch, x[0], &local_id)
                })
            }
            (op, Group::WorkGroup) => Err(unsupported!("Op{op:?} over a work-group")),
            (_, Group::SubGroup) => self.read_sub_group_operation(operation),
        }
        .map(Some)
    }

    fn read_scan(
        &mut self,
        operation: Operation,
        group: Group,
        combine: IrOp,
        class: Class,
        is_uniform: bool,
    ) -> Result<Values> {
        let members = if is_uniform {
            Members::All
        } else {
            Members::Active
        };
        let (scan, members) = match operation.enumerant(0, GroupOperation::from_u32)? {
            GroupOperation::ClusteredReduce => (
                Scan::Reduce,
                Members::Cluster(self.cluster_size(operation.word(2)?)?),
            ),
            other => (scan_of(other)?, members),
        };
        let operation = operation.without_first_operand();
        match (group, members) {
            (Group::SubGroup, _) => self.lanewise(operation, &[class], |b, x| {
                collectives::sub_group_scan(b, members, combine, scan, x[0])
            }),
            (Group::WorkGroup, Members::All) => {
                let scratch = self.collective_scratch();
                self.lanewise(operation, &[class], |b, x| {
                    collectives::work_group_scan(b, scratch, combine, scan, x[0])
                })
            }
            _ => Err(unsupported!("Op{:?} over a work-group", operation.op)),
        }
    }

    /// OpenCL C lets this be a variable, as long as all work-items agree on it.
    fn cluster_size(&mut self, id: Id) -> Result<Value> {
        let size = self.lane_number(id)?;
        Ok(self
            .b
            .op_imm(IrOp::Min(Unsigned), size, SUB_GROUP_SIZE.into()))
    }

    fn lane_number(&mut self, id: Id) -> Result<Value> {
        let number = self.scalar(id, Integer)?;
        Ok(self.b.resize(number, Scalar::I32, Unsigned))
    }

    /// The lanes of a ballot all fit its first word. All its bits count, even in a short sub-group.
    fn ballot_word(&mut self, id: Id) -> Result<Value> {
        Ok(self.lanes(id, Integer)?[0])
    }

    fn read_sub_group_operation(&mut self, operation: Operation) -> Result<Values> {
        let own_lane = work_item::lane(&mut self.b);
        let (shuffle, source) = match operation.op {
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => {
                (Shuffle::Index, self.lane_number(operation.word(1)?)?)
            }
            Op::GroupNonUniformShuffleXor => (Shuffle::Xor, self.lane_number(operation.word(1)?)?),
            Op::GroupNonUniformShuffleUp => (Shuffle::Up, self.lane_number(operation.word(1)?)?),
            Op::GroupNonUniformShuffleDown => {
                (Shuffle::Down, self.lane_number(operation.word(1)?)?)
            }
            Op::GroupNonUniformBroadcastFirst => {
                (Shuffle::Index, collectives::first_active_lane(&mut self.b))
            }
            Op::GroupNonUniformRotateKHR => {
                let distance = self.lane_number(operation.word(1)?)?;
                let size = match operation.optional(2) {
                    Some(id) => self.cluster_size(id)?,
                    None => work_item::max_sub_group_size(&mut self.b),
                };
                (
                    Shuffle::Index,
                    collectives::rotated_lane(&mut self.b, distance, size),
                )
            }
            _ => return self.read_vote(operation, own_lane),
        };
        self.lanewise(operation, &[Any], |b, x| {
            collectives::shuffle(b, shuffle, x[0], source)
        })
    }

    fn read_vote(&mut self, operation: Operation, own_lane: Value) -> Result<Values> {
        Ok(one(match operation.op {
            Op::GroupAll | Op::GroupNonUniformAll | Op::GroupAny | Op::GroupNonUniformAny => {
                let needs_all = matches!(operation.op, Op::GroupAll | Op::GroupNonUniformAll);
                let predicate = self.scalar(operation.word(0)?, Bool)?;
                self.b.op(
                    IrOp::Vote(if needs_all { Vote::All } else { Vote::Any }),
                    &[predicate],
                )
            }
            Op::GroupNonUniformElect => {
                let first = collectives::first_active_lane(&mut self.b);
                self.b.icmp(Cond::EQ, Unsigned, own_lane, first)
            }
            Op::GroupNonUniformAllEqual => {
                let lanes = self.lanes(operation.word(0)?, Any)?;
                collectives::all_equal(&mut self.b, &lanes)
            }
            Op::GroupNonUniformBallot => {
                let predicate = self.scalar(operation.word(0)?, Bool)?;
                let word = self.b.op(IrOp::Ballot, &[predicate]);
                return Ok(work_item::lane_mask(&mut self.b, word));
            }
            Op::GroupNonUniformInverseBallot | Op::GroupNonUniformBallotBitExtract => {
                let word = self.ballot_word(operation.word(0)?)?;
                let lane = match operation.op {
                    Op::GroupNonUniformInverseBallot => own_lane,
                    _ => self.lane_number(operation.word(1)?)?,
                };
                let shifted = self.b.op(IrOp::Shr(Unsigned), &[word, lane]);
                self.b.typed(IrOp::Trunc, Scalar::I1, &[shifted])
            }
            Op::GroupNonUniformBallotBitCount => {
                let scan = scan_of(operation.enumerant(0, GroupOperation::from_u32)?)?;
                let word = self.ballot_word(operation.word(1)?)?;
                let counted = collectives::lanes_of_scan(&mut self.b, scan);
                let word = self.b.and(word, counted);
                self.b.op(IrOp::PopCount, &[word])
            }
            Op::GroupNonUniformBallotFindLSB => {
                let word = self.ballot_word(operation.word(0)?)?;
                self.b.trailing_zeros(word)
            }
            Op::GroupNonUniformBallotFindMSB => {
                let word = self.ballot_word(operation.word(0)?)?;
                collectives::last_lane(&mut self.b, word)
            }
            op => return Err(malformed!("Op{op:?} has a result")),
        }))
    }

    /// The work-items share the elements out. Waiting for the event is then a barrier.
    fn read_async_copy(&mut self, operation: Operation, group: Group) -> Result<Values> {
        let target = self.value(operation.word(0)?)?;
        let element = self.reader.pointee(&target.ty)?;
        let copy = memory::StridedCopy {
            to: target.parts[0],
            from: self.scalar(operation.word(1)?, Class::Pointer)?,
            count: self.scalar(operation.word(2)?, Integer)?,
            stride: self.scalar(operation.word(3)?, Integer)?,
            element_bytes: element.size,
            align: element.align,
        };
        let b = &mut self.b;
        let (share, sharers) = match group {
            Group::WorkGroup => (work_item::local_linear_id(b), work_item::group_size(b)),
            Group::SubGroup => (work_item::lane(b), work_item::sub_group_size(b)),
        };
        copy.build_share(b, share, sharers);
        Ok(one(b.i64(1)))
    }
}

fn scan_of(operation: GroupOperation) -> Result<Scan> {
    match operation {
        GroupOperation::Reduce => Ok(Scan::Reduce),
        GroupOperation::InclusiveScan => Ok(Scan::Inclusive),
        GroupOperation::ExclusiveScan => Ok(Scan::Exclusive),
        other => Err(unsupported!("the group operation {other:?}")),
    }
}
