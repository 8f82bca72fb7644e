//! The work-item functions, from the hardware's ids and the launch header.

use std::mem::offset_of;

use isa_abi::LaunchHeader;
use isa_ir::Sign::Unsigned;
use isa_ir::{Builder, HardwareId, Op, Type, Value, Values};
use spirv::BuiltIn;

use super::Shorthand;
use super::collectives::SUB_GROUP_SIZE;

const LANE_BITS: u64 = SUB_GROUP_SIZE.ilog2() as u64;

/// Reads dimension `$dimension` of a field of the header.
macro_rules! header {
    ($b:expr, $ty:expr, $field:ident[$dimension:expr]) => {
        $b.load_bank(
            $ty,
            offset_of!(LaunchHeader, $field) as u32 + u32::from($dimension) * $ty.bytes(),
        )
    };
}

/// The lanes of a built-in variable, each i32 or i64.
pub fn built_in(b: &mut Builder, built_in: BuiltIn) -> Option<Values> {
    let in_dimension: fn(&mut Builder, u8) -> Value = match built_in {
        BuiltIn::GlobalInvocationId => global_id,
        BuiltIn::LocalInvocationId => local_id,
        BuiltIn::WorkgroupId => group_id,
        BuiltIn::WorkgroupSize => local_size,
        BuiltIn::EnqueuedWorkgroupSize => enqueued_local_size,
        BuiltIn::GlobalSize => global_size,
        BuiltIn::GlobalOffset => global_offset,
        BuiltIn::NumWorkgroups => |b, d| header!(b, Type::I64, group_count[d]),
        _ if let Some(word) = mask_built_in(b, built_in) => return Some(lane_mask(b, word)),
        _ => return scalar_built_in(b, built_in).map(|value| Values::from_slice(&[value])),
    };
    Some((0..3).map(|dimension| in_dimension(b, dimension)).collect())
}

/// Whether a built-in vector counts work-items or groups, rather than naming one.
pub fn is_size(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        WorkgroupSize | EnqueuedWorkgroupSize | GlobalSize | NumWorkgroups
    )
}

fn scalar_built_in(b: &mut Builder, built_in: BuiltIn) -> Option<Value> {
    Some(match built_in {
        BuiltIn::WorkDim => header!(b, Type::I32, work_dim[0u8]),
        BuiltIn::LocalInvocationIndex => local_linear_id(b),
        BuiltIn::GlobalLinearId => linearize(b, global_size, |b, dimension| {
            let (id, offset) = (global_id(b, dimension), global_offset(b, dimension));
            b.sub(id, offset)
        }),
        BuiltIn::SubgroupSize => sub_group_size(b),
        BuiltIn::SubgroupMaxSize => max_sub_group_size(b),
        BuiltIn::SubgroupId => sub_group_id(b),
        BuiltIn::SubgroupLocalInvocationId => lane(b),
        BuiltIn::NumSubgroups => sub_group_count(b),
        BuiltIn::NumEnqueuedSubgroups => {
            let work_items = product(b, enqueued_local_size);
            sub_groups_for(b, work_items)
        }
        _ => return None,
    })
}

fn mask_built_in(b: &mut Builder, built_in: BuiltIn) -> Option<Value> {
    let (in_lane_zero, is_inverted) = match built_in {
        BuiltIn::SubgroupEqMask => (1, false),
        BuiltIn::SubgroupGeMask => (!0, false),
        BuiltIn::SubgroupGtMask => (!1, false),
        BuiltIn::SubgroupLtMask => (!0, true),
        BuiltIn::SubgroupLeMask => (!1, true),
        _ => return None,
    };
    let shifted = shifted_by_lane(b, in_lane_zero);
    let mask = if is_inverted { b.not(shifted) } else { shifted };
    let existing = existing_lanes(b);
    Some(b.and(mask, existing))
}

pub fn shifted_by_lane(b: &mut Builder, bits: u32) -> Value {
    let (bits, lane) = (b.i32(bits), lane(b));
    b.op(Op::Shl, &[bits, lane])
}

/// A bit for each lane, as the four words of a ballot.
pub fn lane_mask(b: &mut Builder, word: Value) -> Values {
    let zero = b.i32(0);
    Values::from([word, zero, zero, zero])
}

/// A bit for each work-item of the sub-group.
fn existing_lanes(b: &mut Builder) -> Value {
    let (all, size) = (b.i32(!0), sub_group_size(b));
    let missing = b.neg(size);
    b.op(Op::Shr(Unsigned), &[all, missing])
}

pub fn local_id(b: &mut Builder, dimension: u8) -> Value {
    b.op(Op::Id(HardwareId::Local(dimension)), &[])
}

fn local_size(b: &mut Builder, dimension: u8) -> Value {
    header!(b, Type::I32, local_size[dimension])
}

fn enqueued_local_size(b: &mut Builder, dimension: u8) -> Value {
    header!(b, Type::I32, enqueued_local_size[dimension])
}

fn global_size(b: &mut Builder, dimension: u8) -> Value {
    header!(b, Type::I64, global_size[dimension])
}

fn global_offset(b: &mut Builder, dimension: u8) -> Value {
    header!(b, Type::I64, global_offset[dimension])
}

fn group_id(b: &mut Builder, dimension: u8) -> Value {
    let in_launch = b.op(Op::Id(HardwareId::Group(dimension)), &[]);
    let in_launch = b.resize(in_launch, Type::I64, Unsigned);
    let first = header!(b, Type::I64, first_group[dimension]);
    b.add(first, in_launch)
}

fn global_id(b: &mut Builder, dimension: u8) -> Value {
    let group = b.op(Op::Id(HardwareId::Group(dimension)), &[]);
    let size = local_size(b, dimension);
    let before_group = b.op(Op::MulWide(Unsigned), &[group, size]);
    let first = header!(b, Type::I64, first_global_id[dimension]);
    let group_start = b.add(before_group, first);
    let in_group = local_id(b, dimension);
    let in_group = b.resize(in_group, Type::I64, Unsigned);
    b.add(group_start, in_group)
}

type InDimension = fn(&mut Builder, u8) -> Value;

fn linearize(b: &mut Builder, size: InDimension, id: InDimension) -> Value {
    let slowest = id(b, 2);
    [1, 0].into_iter().fold(slowest, |linear, dimension| {
        let (size, id) = (size(b, dimension), id(b, dimension));
        let scaled = b.mul(linear, size);
        b.add(scaled, id)
    })
}

fn product(b: &mut Builder, size: InDimension) -> Value {
    let sizes = [0, 1, 2].map(|dimension| size(b, dimension));
    b.fold(Op::Mul, &sizes)
}

pub fn local_linear_id(b: &mut Builder) -> Value {
    linearize(b, local_size, local_id)
}

pub fn group_size(b: &mut Builder) -> Value {
    product(b, local_size)
}

pub fn lane(b: &mut Builder) -> Value {
    b.op(Op::Id(HardwareId::Lane), &[])
}

pub fn sub_group_id(b: &mut Builder) -> Value {
    let linear = local_linear_id(b);
    b.op_imm(Op::Shr(Unsigned), linear, LANE_BITS)
}

fn sub_groups_for(b: &mut Builder, work_items: Value) -> Value {
    let rounded = b.op_imm(Op::Add, work_items, (SUB_GROUP_SIZE - 1).into());
    b.op_imm(Op::Shr(Unsigned), rounded, LANE_BITS)
}

pub fn sub_group_count(b: &mut Builder) -> Value {
    let work_items = group_size(b);
    sub_groups_for(b, work_items)
}

/// Less than a warp only in the last sub-group.
pub fn sub_group_size(b: &mut Builder) -> Value {
    let (work_items, id) = (group_size(b), sub_group_id(b));
    let before = b.op_imm(Op::Shl, id, LANE_BITS);
    let remaining = b.sub(work_items, before);
    b.op_imm(Op::Min(Unsigned), remaining, SUB_GROUP_SIZE.into())
}

pub fn max_sub_group_size(b: &mut Builder) -> Value {
    b.i32(SUB_GROUP_SIZE)
}
