//! Accesses, atomics and generic addresses.

use isa_abi::{LOCAL_WINDOW, PRIVATE_WINDOW};
use smallvec::smallvec;

use crate::*;

const EQUAL: Op = Op::ICmp(Cond::EQ, Sign::Unsigned);

pub fn lower(b: &mut Builder, inst: &Inst) -> Option<Values> {
    let space = b.ty(*inst.args.first()?).space()?;
    match inst.op {
        Op::Load(access) | Op::Store(access) if access.narrow.is_none() => {
            split_access(b, inst, access, space)
        }
        Op::Atomic(op, ..) if space == Space::Private => Some(plain_atomic(b, inst, op)),
        Op::Atomic(op, order, scope) => {
            let is_wide = b.f.access_bytes(inst) == 8;
            let is_native = match op {
                AtomicOp::Load | AtomicOp::Store | AtomicOp::CompareExchange => true,
                AtomicOp::Exchange => !is_wide || space != Space::Generic,
                _ => space == Space::Global || !is_wide && op != AtomicOp::FAdd,
            };
            (!is_native).then(|| smallvec![compare_exchange_loop(b, inst, op, order, scope)])
        }
        Op::SpaceCast => Some(smallvec![space_cast(
            b,
            inst.args[0],
            space,
            b.ty(inst.results[0])
        )]),
        Op::InSpace(space) => Some(smallvec![in_space(b, inst.args[0], space)]),
        _ => None,
    }
}

/// Cuts an access into naturally aligned ones, each of whole words or of one narrow integer.
fn split_access(b: &mut Builder, inst: &Inst, access: Access, space: Space) -> Option<Values> {
    let types = b.f.types(b.f.accessed_values(inst));
    let (lane, total) = (types[0].bytes(), b.f.access_bytes(inst));
    let chunk = total
        .min(access.align)
        .min(if space == Space::Bank { 8 } else { 16 });
    let keeps_lanes = lane >= 4 && chunk >= lane;
    if chunk == total && (keeps_lanes || types.len() == 1 && types[0].is_int()) {
        return None;
    }
    let unit = if keeps_lanes { lane } else { chunk.min(4) };
    let unit_types = if keeps_lanes {
        types.clone()
    } else {
        smallvec![Type::int(unit * 8); (total / unit) as usize]
    };
    let per_chunk = (chunk / unit) as usize;
    let offsets = (0..total).step_by(chunk as usize);
    if let Op::Store(_) = inst.op {
        let units = if keeps_lanes {
            inst.args[1..].to_vec()
        } else {
            b.regroup(&inst.args[1..], unit)
        };
        for (values, offset) in units.chunks(per_chunk).zip(offsets) {
            let address = b.ptr_offset(inst.args[0], offset.into());
            b.store(address, values, access.at_offset(offset));
        }
        return Some(Values::new());
    }
    let mut units = Vec::new();
    for (types, offset) in unit_types.chunks(per_chunk).zip(offsets) {
        let address = b.ptr_offset(inst.args[0], offset.into());
        units.extend(b.inst(
            Op::Load(access.at_offset(offset)),
            inst.flags,
            &[address],
            types,
        ));
    }
    let lanes = if keeps_lanes {
        units
    } else {
        b.regroup(&units, lane)
    };
    Some(
        lanes
            .into_iter()
            .zip(types)
            .map(|(value, ty)| b.bitcast(value, ty))
            .collect(),
    )
}

fn updated(b: &mut Builder, op: AtomicOp, old: Value, operand: Value) -> Value {
    op.arithmetic()
        .map_or(operand, |arithmetic| b.op(arithmetic, &[old, operand]))
}

/// Nobody else can see private memory.
fn plain_atomic(b: &mut Builder, inst: &Inst, op: AtomicOp) -> Values {
    let (pointer, ty) = (inst.args[0], b.ty(b.f.accessed_values(inst)[0]));
    let access = Access::aligned(ty.bytes());
    let old = b.load(ty, pointer, access);
    let new = match op {
        AtomicOp::Load => return smallvec![old],
        AtomicOp::CompareExchange => {
            let bits = [old, inst.args[1]].map(|value| b.bitcast(value, ty.as_int()));
            let matches = b.op(EQUAL, &bits);
            b.select(matches, inst.args[2], old)
        }
        _ => updated(b, op, old, inst.args[1]),
    };
    b.store(pointer, &[new], access);
    smallvec![old]
}

fn compare_exchange_loop(
    b: &mut Builder,
    inst: &Inst,
    op: AtomicOp,
    order: Order,
    scope: Scope,
) -> Value {
    let (pointer, ty) = (inst.args[0], b.ty(inst.args[1]));
    let [attempt, done] = [b.f.add_block(), b.f.add_block()];
    let guess = b.typed(
        Op::Atomic(AtomicOp::Load, Order::Relaxed, scope),
        ty.as_int(),
        &[pointer],
    );
    b.jump(attempt, &[guess]);
    b.block = attempt;
    let expected = b.f.add_param(attempt, ty.as_int());
    let old = b.bitcast(expected, ty);
    let new = updated(b, op, old, inst.args[1]);
    let new = b.bitcast(new, ty.as_int());
    let found = b.op(
        Op::Atomic(AtomicOp::CompareExchange, order, scope),
        &[pointer, expected, new],
    );
    let succeeded = b.op(EQUAL, &[found, expected]);
    b.branch(succeeded, done, Edge::new(attempt, &[found]));
    b.block = done;
    old
}

fn window_high_word(space: Space) -> u64 {
    (if space == Space::Local {
        LOCAL_WINDOW
    } else {
        PRIVATE_WINDOW
    }) >> 32
}

fn space_cast(b: &mut Builder, pointer: Value, from: Space, to: Type) -> Value {
    let address = b.bitcast(pointer, from.offset_type());
    let address = if from.offset_type().bits() < to.bits() {
        let is_null = b.op_imm(EQUAL, pointer, 0);
        let [null, window] = [0, window_high_word(from)].map(|word| b.constant(Type::I32, word));
        let high = b.select(is_null, null, window);
        b.op(Op::Pack, &[address, high])
    } else {
        b.resize(address, to.as_int(), Sign::Unsigned)
    };
    b.bitcast(address, to)
}

fn in_space(b: &mut Builder, pointer: Value, space: Space) -> Value {
    if space == Space::Global {
        let [local, private] =
            [Space::Local, Space::Private].map(|space| in_space(b, pointer, space));
        let either = b.or(local, private);
        return b.not(either);
    }
    let [_, high] = b.halves(pointer);
    b.op_imm(EQUAL, high, window_high_word(space))
}
