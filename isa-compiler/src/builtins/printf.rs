//! The device's half of `printf`: it appends a record to the launch's buffer.

use std::mem::offset_of;

use isa_abi::{LaunchHeader, PrintfCall, PrintfHeader, PrintfValue};
use isa_ir::Sign::Unsigned;
use isa_ir::{
    Access, AtomicOp, Builder, Cond, Function, Op, Order, Scope, Space, Type, Value, Values,
};

use super::{Shorthand, memory};
use crate::printf::{END_OF_RECORDS, slot_bytes};

const BUFFER_ADDRESS: u32 = offset_of!(LaunchHeader, printf_buffer) as u32;
const WORD: Access = Access::aligned(8);

pub fn is_used_by(f: &Function) -> bool {
    let is_buffer_address = |value| {
        f.ty(value) == Type::Ptr(Space::Bank) && f.as_const(value) == Some(BUFFER_ADDRESS.into())
    };
    (f.block_ids().flat_map(|block| f.insts(block)))
        .any(|inst| matches!(inst.op, Op::Load(_)) && is_buffer_address(inst.args[0]))
}

/// How an argument is recorded, and the lanes to store.
fn describe(b: &mut Builder, lanes: &[Value]) -> (PrintfValue, Values) {
    let ty = b.ty(lanes[0]);
    let (lane_bytes, count) = (ty.bytes() as u8, lanes.len() as u8);
    let kind = match ty {
        Type::Ptr(_) => {
            let address = memory::address(b, lanes[0], Type::I64);
            return (PrintfValue::Pointer, Values::from_slice(&[address]));
        }
        _ if ty.is_float() => PrintfValue::Float {
            lane_bytes,
            lanes: count,
        },
        _ => PrintfValue::Integer {
            lane_bytes,
            lanes: count,
        },
    };
    (kind, Values::from_slice(lanes))
}

/// Adds the call to `calls`. The result is 0, or -1 if the buffer is full.
pub fn call(
    b: &mut Builder,
    calls: &mut Vec<PrintfCall>,
    format: Value,
    arguments: &[Values],
) -> Value {
    let (values, stored): (Vec<_>, Vec<_>) =
        arguments.iter().map(|lanes| describe(b, lanes)).unzip();
    let heading = [
        b.i64(calls.len() as u64),
        memory::address(b, format, Type::I64),
    ];
    let heading_bytes = heading.len() * 8;
    let size = heading_bytes + values.iter().copied().map(slot_bytes).sum::<usize>();

    let buffer = b.load_bank(Type::Ptr(Space::Global), BUFFER_ADDRESS);
    let used = b.ptr_offset(buffer, offset_of!(PrintfHeader, used) as i64);
    let capacity = b.ptr_offset(buffer, offset_of!(PrintfHeader, capacity) as i64);
    let (capacity, size) = (b.load(Type::I64, capacity, WORD), b.i64(size as u64));
    let start = b.op(
        Op::Atomic(AtomicOp::Add, Order::Relaxed, Scope::Device),
        &[used, size],
    );
    let records = b.ptr_offset(buffer, size_of::<PrintfHeader>() as i64);
    let (record, end) = (b.ptr_add(records, start), b.add(start, size));
    let fits = b.icmp(Cond::LE, Unsigned, end, capacity);
    let write = |b: &mut Builder| {
        memory::store_lanes(b, record, &heading, WORD);
        let mut offset = heading_bytes;
        for (&kind, lanes) in values.iter().zip(&stored) {
            let slot = b.ptr_offset(record, offset as i64);
            memory::store_lanes(b, slot, lanes, WORD);
            offset += slot_bytes(kind);
        }
        b.i32(0)
    };
    let give_up = |b: &mut Builder| {
        let end_of_mark = b.op_imm(Op::Add, start, 8);
        let mark_fits = b.icmp(Cond::LE, Unsigned, end_of_mark, capacity);
        let mark = b.i64(END_OF_RECORDS);
        b.only_if(mark_fits, |b| b.store(record, &[mark], WORD));
        b.i32(u32::MAX)
    };
    let result = b.if_else(fits, write, give_up);
    calls.push(PrintfCall { values });
    result
}
