//! Addresses, and accesses to whole vectors.

use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Access, Builder, Op, Space, Type, Unroll, Value, Values};

use super::Shorthand;

const WIDEST_ACCESS_BYTES: usize = 16;

/// A pointer as an integer of type `ty`.
pub fn address(b: &mut Builder, pointer: Value, ty: Type) -> Value {
    let bits = b.bits(pointer);
    b.resize(bits, ty, Unsigned)
}

pub fn pointer(b: &mut Builder, address: Value, space: Space) -> Value {
    let bits = b.resize(address, space.offset_type(), Unsigned);
    b.bitcast(bits, Type::Ptr(space))
}

/// The address of the element with a signed `index`.
pub fn element(b: &mut Builder, first: Value, index: Value, stride: u64) -> Value {
    if let Some(known) = b.f.as_const(index) {
        let offset = b.ty(index).signed(known).wrapping_mul(stride as i64);
        return b.ptr_offset(first, offset);
    }
    let index = b.resize(index, b.ty(first).as_int(), Signed);
    let offset = b.op_imm(Op::Mul, index, stride);
    b.ptr_add(first, offset)
}

/// Splits `count` lanes into accesses that the IR allows: the first lane and the lanes of each.
fn pieces(lane: Type, count: usize) -> impl Iterator<Item = (usize, usize)> {
    let widest = WIDEST_ACCESS_BYTES / lane.bytes() as usize;
    let mut next = 0;
    std::iter::from_fn(move || {
        let lanes = 1 << (count - next).min(widest).checked_ilog2()?;
        next += lanes;
        Some((next - lanes, lanes))
    })
}

pub fn load_lanes(
    b: &mut Builder,
    lane: Type,
    count: usize,
    start: Value,
    access: Access,
) -> Values {
    if lane == Type::I1 {
        let bytes = load_lanes(b, Type::I8, count, start, access);
        return bytes.into_iter().map(|byte| b.differs(byte, 0)).collect();
    }
    let mut values = Values::new();
    for (first, lanes) in pieces(lane, count) {
        let offset = first as u32 * lane.bytes();
        let piece = b.ptr_offset(start, offset.into());
        values.extend(b.load_many(lane, lanes, piece, access.at_offset(offset)));
    }
    values
}

pub fn store_lanes(b: &mut Builder, start: Value, values: &[Value], access: Access) {
    let lane = b.ty(values[0]);
    if lane == Type::I1 {
        let bytes: Values = values
            .iter()
            .map(|&bit| b.resize(bit, Type::I8, Unsigned))
            .collect();
        return store_lanes(b, start, &bytes, access);
    }
    for (first, lanes) in pieces(lane, values.len()) {
        let offset = first as u32 * lane.bytes();
        let piece = b.ptr_offset(start, offset.into());
        b.store(piece, &values[first..][..lanes], access.at_offset(offset));
    }
    // Programs see every pointer as 8 bytes.
    if lane.space().is_some() && lane.bytes() == 4 {
        let (upper_half, zero) = (b.ptr_offset(start, 4), b.i32(0));
        b.store(upper_half, &[zero], access.at_offset(4));
    }
}

/// A copy between local and global memory, whose global elements lie `stride` apart.
pub struct StridedCopy {
    pub to: Value,
    pub from: Value,
    pub count: Value,
    pub stride: Value,
    pub element_bytes: u64,
    pub align: u32,
}

impl StridedCopy {
    /// Copies every `sharers`-th element, from number `share` on.
    pub fn build_share(&self, b: &mut Builder, share: Value, sharers: Value) {
        // The elements fit in local memory, so 32 bits count them.
        let count = b.resize(self.count, Type::I32, Unsigned);
        let stride = b.resize(self.stride, Type::I64, Unsigned);
        b.counted_loop([share, count, sharers], Unroll::Auto, &[], |b, index, _| {
            let [to, from] = [self.to, self.from].map(|first| {
                let mut position = b.resize(index, Type::I64, Unsigned);
                if b.ty(first) != Type::Ptr(Space::Local) {
                    position = b.mul(position, stride);
                }
                element(b, first, position, self.element_bytes)
            });
            let size = b.i64(self.element_bytes);
            b.effect(Op::MemCopy(Access::aligned(self.align)), &[to, from, size]);
            Values::new()
        });
    }
}
