//! Expands `MemCopy` and `MemSet` into loads and stores.

use super::Context;
use crate::*;

/// More accesses than this are made by a loop.
const MAX_UNROLLED: u64 = 32;

pub fn expand_copies(f: &mut Function, _: &Context) -> bool {
    f.rewrite(|b, _, inst| {
        let (Op::MemCopy(access) | Op::MemSet(access)) = inst.op else {
            return None;
        };
        let widest = u64::from(access.align.min(16));
        match b.f.as_const(inst.args[2]) {
            Some(bytes) if bytes / widest <= MAX_UNROLLED => expand_range(b, inst, 0..bytes),
            Some(bytes) => {
                let whole = bytes / widest * widest;
                let end = b.i64(whole);
                expand_loop(b, inst, access, end, widest as u32);
                expand_range(b, inst, whole..bytes);
            }
            None => expand_loop(b, inst, access, inst.args[2], 1),
        }
        Some(Values::new())
    })
}

/// Straight-line code for some of the bytes of a copy or a fill.
pub fn expand_range(b: &mut Builder, inst: &Inst, mut range: std::ops::Range<u64>) {
    let (Op::MemCopy(access) | Op::MemSet(access)) = inst.op else {
        return;
    };
    while !range.is_empty() {
        let access = access.at_offset(range.start as u32);
        let width = 1
            << (range.end - range.start)
                .min(access.align.min(16).into())
                .ilog2();
        let offset = b.i64(range.start);
        expand_piece(b, inst, access, offset, width);
        range.start += u64::from(width);
    }
}

fn expand_loop(b: &mut Builder, inst: &Inst, access: Access, end: Value, width: u32) {
    let end = b.resize(end, Type::I64, Sign::Unsigned);
    let [body, done] = [b.f.add_block(), b.f.add_block()];
    let offset = b.f.add_param(body, Type::I64);
    let go_on = |b: &mut Builder, offset| {
        let more = b.icmp(Cond::LT, Sign::Unsigned, offset, end);
        b.branch(more, Edge::new(body, &[offset]), done);
    };
    let zero = b.i64(0);
    go_on(b, zero);
    b.block = body;
    expand_piece(b, inst, access.at_offset(width), offset, width);
    let next = b.op_imm(Op::Add, offset, width.into());
    go_on(b, next);
    b.block = done;
}

fn expand_piece(b: &mut Builder, inst: &Inst, access: Access, offset: Value, width: u32) {
    let ty = Type::int(width.min(4) * 8);
    let count = (width / ty.bytes()) as usize;
    let values = if let Op::MemCopy(_) = inst.op {
        let from = b.ptr_add(inst.args[1], offset);
        b.load_many(ty, count, from, access)
    } else {
        let byte = b.resize(inst.args[1], ty, Sign::Unsigned);
        smallvec::smallvec![b.op_imm(Op::Mul, byte, 0x0101_0101); count]
    };
    let to = b.ptr_add(inst.args[0], offset);
    b.store(to, &values, access);
}
