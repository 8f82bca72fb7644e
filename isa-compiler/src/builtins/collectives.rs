//! Reductions, scans and broadcasts. A sub-group is a warp.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Access, Builder, Cond, Op, Reduce, Shuffle, Type, Value, Values, Vote, eval};

use super::{Shorthand, memory, work_item};

pub const SUB_GROUP_SIZE: u32 = 32;
/// A word for each sub-group of the largest work-group.
pub const SCRATCH_BYTES: u32 = isa_abi::MAX_GROUP_SIZE / SUB_GROUP_SIZE * SCRATCH_WORD.align;
const SCRATCH_WORD: Access = Access::aligned(8);

/// Whose values a work-item's result combines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    /// Everyone's.
    Reduce,
    /// Those up to its own.
    Inclusive,
    /// Those before its own.
    Exclusive,
}

/// The lanes that take part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Members {
    /// Every lane that exists.
    All,
    Active,
    /// The active lanes of each aligned run of this many, a power of two.
    Cluster(Value),
}

/// Shuffles a value of any type.
pub fn shuffle(b: &mut Builder, shuffle: Shuffle, value: Value, source: Value) -> Value {
    let ty = b.ty(value);
    let bits = b.bits(value);
    let word_type = if ty.bits() > 32 { Type::I64 } else { Type::I32 };
    let word = b.resize(bits, word_type, Unsigned);
    let word = b.op(Op::Shuffle(shuffle), &[word, source]);
    let bits = b.resize(word, ty.as_int(), Unsigned);
    b.bitcast(bits, ty)
}

fn active_lanes(b: &mut Builder) -> Value {
    let everyone = b.bool(true);
    b.op(Op::Ballot, &[everyone])
}

pub fn first_active_lane(b: &mut Builder) -> Value {
    let active = active_lanes(b);
    b.trailing_zeros(active)
}

/// The highest lane of a mask, or -1 if it is empty.
pub fn last_lane(b: &mut Builder, lanes: Value) -> Value {
    let (top, unused) = (b.i32(SUB_GROUP_SIZE - 1), b.op(Op::LeadingZeros, &[lanes]));
    b.sub(top, unused)
}

/// The lanes whose values count towards this lane's result.
pub fn lanes_of_scan(b: &mut Builder, scan: Scan) -> Value {
    let left_out = match scan {
        Scan::Reduce => b.i32(0),
        Scan::Inclusive => work_item::shifted_by_lane(b, !1),
        Scan::Exclusive => work_item::shifted_by_lane(b, !0),
    };
    b.not(left_out)
}

/// The lane `distance` further on, wrapping within clusters of a power of two.
pub fn rotated_lane(b: &mut Builder, distance: Value, cluster_size: Value) -> Value {
    let lane = work_item::lane(b);
    let (moved, within) = (b.add(lane, distance), b.op_imm(Op::Sub, cluster_size, 1));
    b.select_bits(within, moved, lane)
}

pub fn all_equal(b: &mut Builder, lanes: &[Value]) -> Value {
    let first = first_active_lane(b);
    let compare = |&own: &Value| {
        let other = shuffle(b, Shuffle::Index, own, first);
        match b.ty(own).is_float() {
            true => b.fcmp(Cond::EQ, own, other),
            false => b.icmp(Cond::EQ, Unsigned, own, other),
        }
    };
    let agreements: Values = lanes.iter().map(compare).collect();
    let agrees = b.fold(Op::And, &agreements);
    b.op(Op::Vote(Vote::All), &[agrees])
}

/// The value that `combine` leaves its other operand alone with.
fn identity(b: &mut Builder, combine: Op, ty: Type) -> Value {
    match combine {
        Op::FMul => b.float(ty, 1.0),
        Op::FMin => b.float(ty, f64::INFINITY),
        Op::FMax => b.float(ty, f64::NEG_INFINITY),
        Op::Mul => b.constant(ty, 1),
        Op::And => b.constant(ty, u64::MAX),
        Op::Min(sign) => b.constant(ty, eval::limits(ty, sign).1 as u64),
        Op::Max(sign) => b.constant(ty, eval::limits(ty, sign).0 as u64),
        _ => b.constant(ty, 0),
    }
}

/// The chip reduces integers of up to 32 bits in one instruction.
fn reduce_directly(b: &mut Builder, combine: Op, value: Value) -> Option<Value> {
    let (reduce, sign) = match combine {
        Op::Add => (Reduce::Add, Unsigned),
        Op::And => (Reduce::And, Unsigned),
        Op::Or => (Reduce::Or, Unsigned),
        Op::Xor => (Reduce::Xor, Unsigned),
        Op::Min(sign) => (Reduce::Min(sign), sign),
        Op::Max(sign) => (Reduce::Max(sign), sign),
        _ => return None,
    };
    let ty = Some(b.ty(value)).filter(|ty| ty.bits() <= 32)?;
    let word = b.resize(value, Type::I32, sign);
    let total = b.op(Op::Reduce(reduce), &[word]);
    Some(b.resize(total, ty, sign))
}

fn member_mask(b: &mut Builder, members: Members) -> Value {
    let active = active_lanes(b);
    let Members::Cluster(size) = members else {
        return active;
    };
    let (all, lane, minus_size) = (b.i32(!0), work_item::lane(b), b.neg(size));
    let first_cluster = b.op(Op::Shr(Unsigned), &[all, minus_size]);
    let start = b.and(lane, minus_size);
    let cluster = b.op(Op::Shl, &[first_cluster, start]);
    b.and(active, cluster)
}

/// Each round doubles the run of members that a lane's total covers. `previous` is the member
/// before that run, or negative if there is none.
fn inclusive_scan(
    b: &mut Builder,
    members: Members,
    combine: Op,
    value: Value,
    mut previous: Value,
) -> Value {
    let mut total = value;
    for round in 0..SUB_GROUP_SIZE.ilog2() {
        let earlier = shuffle(b, Shuffle::Index, total, previous);
        let (is_complete, longer) = (b.top_bit(previous), b.op(combine, &[earlier, total]));
        total = b.select(is_complete, total, longer);
        previous = match members {
            Members::All => b.op_imm(Op::Sub, previous, 1 << round),
            _ => {
                let further = shuffle(b, Shuffle::Index, previous, previous);
                b.select(is_complete, previous, further)
            }
        };
    }
    total
}

pub fn sub_group_scan(
    b: &mut Builder,
    members: Members,
    combine: Op,
    scan: Scan,
    value: Value,
) -> Value {
    if scan == Scan::Reduce
        && !matches!(members, Members::Cluster(_))
        && let Some(total) = reduce_directly(b, combine, value)
    {
        return total;
    }
    let last_member = |b: &mut Builder, scan| {
        let (mask, counted) = (member_mask(b, members), lanes_of_scan(b, scan));
        let lanes = b.and(mask, counted);
        last_lane(b, lanes)
    };
    let previous = match members {
        Members::All => {
            let lane = work_item::lane(b);
            b.op_imm(Op::Sub, lane, 1)
        }
        _ => last_member(b, Scan::Exclusive),
    };
    let inclusive = inclusive_scan(b, members, combine, value, previous);
    match scan {
        Scan::Inclusive => inclusive,
        Scan::Reduce => {
            let last = last_member(b, Scan::Reduce);
            shuffle(b, Shuffle::Index, inclusive, last)
        }
        Scan::Exclusive => {
            let earlier = shuffle(b, Shuffle::Index, inclusive, previous);
            let (is_first, nothing) = (b.top_bit(previous), identity(b, combine, b.ty(value)));
            b.select(is_first, nothing, earlier)
        }
    }
}

/// Sub-groups publish their totals in `scratch`, and each combines those that it needs.
pub fn work_group_scan(
    b: &mut Builder,
    scratch: Value,
    combine: Op,
    scan: Scan,
    value: Value,
) -> Value {
    let ty = b.ty(value);
    let word_of =
        |b: &mut Builder, index| memory::element(b, scratch, index, SCRATCH_WORD.align.into());
    let own_total = sub_group_scan(b, Members::All, combine, Scan::Reduce, value);
    let (lane, sub_group) = (work_item::lane(b), work_item::sub_group_id(b));
    let is_leader = b.equals(lane, 0);
    b.only_if(is_leader, |b| {
        let word = word_of(b, sub_group);
        memory::store_lanes(b, word, &[own_total], SCRATCH_WORD);
    });
    b.effect(Op::Barrier, &[]);

    let counted = match scan {
        Scan::Reduce => work_item::sub_group_count(b),
        _ => sub_group,
    };
    let (nothing, range) = (identity(b, combine, ty), [b.i32(0), counted, b.i32(1)]);
    let others = b.counted_loop(
        range,
        isa_ir::Unroll::Never,
        &[nothing],
        |b, index, total| {
            let word = word_of(b, index);
            let published = memory::load_lanes(b, ty, 1, word, SCRATCH_WORD)[0];
            Values::from_slice(&[b.op(combine, &[total[0], published])])
        },
    )[0];
    b.effect(Op::Barrier, &[]);
    if scan == Scan::Reduce {
        return others;
    }
    let within = sub_group_scan(b, Members::All, combine, scan, value);
    b.op(combine, &[others, within])
}

pub fn work_group_broadcast(
    b: &mut Builder,
    scratch: Value,
    value: Value,
    local_id: &[Value],
) -> Value {
    let matches = [0, 1, 2].map(|dimension| {
        let wanted = match local_id.get(usize::from(dimension)) {
            Some(&id) => b.resize(id, Type::I32, Unsigned),
            None => b.i32(0),
        };
        let own = work_item::local_id(b, dimension);
        b.icmp(Cond::EQ, Signed, own, wanted)
    });
    let is_source = b.fold(Op::And, &matches);
    b.only_if(is_source, |b| {
        memory::store_lanes(b, scratch, &[value], SCRATCH_WORD)
    });
    b.effect(Op::Barrier, &[]);
    let shared = memory::load_lanes(b, b.ty(value), 1, scratch, SCRATCH_WORD)[0];
    b.effect(Op::Barrier, &[]);
    shared
}
