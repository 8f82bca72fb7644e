//! The sources A, B and C of arithmetic operations, and which of them may be "odd": an
//! immediate, or a uniform register in a vector instruction. An instruction has at most one.

use isa_sm90::*;

use crate::truth_table;

pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

/// Nothing, for operations that take registers only.
pub fn sources(op: &mut Op) -> [Option<&mut Src>; 3] {
    match op {
        Op::Sel(Sel { a, b, .. })
        | Op::Vimnmx(Vimnmx { a, b, .. })
        | Op::Isetp(Isetp { a, b, .. })
        | Op::Fadd(Fadd { a, b, .. })
        | Op::Fmul(Fmul { a, b, .. })
        | Op::Fmnmx(Fmnmx { a, b, .. })
        | Op::Fsetp(Fsetp { a, b, .. })
        | Op::Dadd(Dadd { a, b, .. })
        | Op::Dmul(Dmul { a, b, .. })
        | Op::Dsetp(Dsetp { a, b, .. }) => [Some(a), Some(b), None],
        Op::Prmt(Prmt {
            a, selector: b, c, ..
        })
        | Op::Shf(Shf {
            lo: a,
            shift: b,
            hi: c,
            ..
        })
        | Op::Iadd3(Iadd3 { a, b, c, .. })
        | Op::Viaddmnmx(Viaddmnmx { a, b, c, .. })
        | Op::Lea(Lea { a, b, c, .. })
        | Op::Imad(Imad { a, b, c, .. })
        | Op::Lop3(Lop3 { a, b, c, .. })
        | Op::Ffma(Ffma { a, b, c, .. })
        | Op::Dfma(Dfma { a, b, c, .. }) => [Some(a), Some(b), Some(c)],
        Op::Hadd2(Hadd2 { widen: true, .. }) => [None, None, None],
        _ => half_sources(op).map(|half| Some(&mut half?.src)),
    }
}

pub fn half_sources(op: &mut Op) -> [Option<&mut HalfSrc>; 3] {
    match op {
        Op::Hadd2(Hadd2 { a, b, .. }) | Op::Hmul2(Hmul2 { a, b, .. }) => [Some(a), Some(b), None],
        Op::Hfma2(Hfma2 { a, b, c, .. }) => [Some(a), Some(b), Some(c)],
        _ => [None, None, None],
    }
}

pub fn source(op: &Op, slot: usize) -> Option<Src> {
    sources(&mut { *op })[slot].as_deref().copied()
}

pub fn set_source(op: &mut Op, slot: usize, src: Src) {
    if let Some(place) = &mut sources(op)[slot] {
        **place = src;
    }
    if let (Value::Imm(_), Some(half)) = (src.value, &mut half_sources(op)[slot]) {
        half.swizzle = Swizzle::Both;
    }
}

/// `op` with the source in `slot` where an odd one may be, and that place.
pub fn with_odd_source(op: &Op, slot: usize) -> Option<(Op, usize)> {
    let allowed = slot == B
        || slot == C
            && matches!(
                op,
                Op::Imad(_) | Op::Viaddmnmx(_) | Op::Ffma(_) | Op::Dfma(_) | Op::Hfma2(_)
            );
    if allowed {
        return Some((*op, slot));
    }
    let mut moved = *op;
    match (&mut moved, slot) {
        (Op::Iadd3(_), _) => {}
        (
            Op::Hadd2(Hadd2 { a, b, .. })
            | Op::Hmul2(Hmul2 { a, b, .. })
            | Op::Hfma2(Hfma2 { a, b, .. }),
            A,
        ) => {
            std::mem::swap(a, b);
        }
        (Op::Lop3(lop), _) => lop.table = truth_table::exchange(lop.table, slot, B),
        (Op::Sel(sel), A) => sel.cond = !sel.cond,
        (Op::Isetp(Isetp { compare, .. }), A) => *compare = mirrored(*compare),
        (Op::Fsetp(Fsetp { compare, .. }) | Op::Dsetp(Dsetp { compare, .. }), A) => {
            *compare = mirrored(*compare);
        }
        (Op::Imad(_) | Op::Vimnmx(_) | Op::Viaddmnmx(_) | Op::Fmnmx(_), A) => {}
        (Op::Fadd(_) | Op::Fmul(_) | Op::Ffma(_) | Op::Dadd(_) | Op::Dmul(_) | Op::Dfma(_), A) => {}
        _ => return None,
    }
    set_source(&mut moved, B, source(op, slot)?);
    set_source(&mut moved, slot, source(op, B)?);
    Some((moved, B))
}

/// The immediate that stands for source `slot`, with its modifiers, if it reads `words`.
pub fn immediate(op: &Op, slot: usize, words: &[u32]) -> Option<u32> {
    let src = source(op, slot)?;
    let signed = |bits: u32, signs: u32| {
        (if src.abs { bits & !signs } else { bits }) ^ (u32::from(src.neg) * signs)
    };
    let float = |bits| signed(bits, 1 << 31);
    if let Some(half) = &half_sources(&mut { *op })[slot] {
        let both = match half.swizzle {
            Swizzle::Both => words[0],
            Swizzle::Low => (words[0] & 0xffff) * 0x1_0001,
            Swizzle::High => (words[0] >> 16) * 0x1_0001,
        };
        return Some(signed(both, 0x8000_8000));
    }
    match (op, words) {
        (Op::Dadd(_) | Op::Dmul(_) | Op::Dfma(_) | Op::Dsetp(_), &[0, high]) => Some(float(high)),
        (Op::Fadd(_) | Op::Fmul(_) | Op::Ffma(_) | Op::Fmnmx(_) | Op::Fsetp(_), &[bits]) => {
            Some(float(bits))
        }
        (_, &[bits]) if !src.neg => Some(bits),
        (Op::Iadd3(add), &[bits]) if add.carry_in.is_some() => Some(!bits),
        // The carry is the same too, but for zero, which is `RZ`.
        (_, &[bits]) => Some(bits.wrapping_neg()),
        _ => None,
    }
}

/// A comparison's code has a bit for each of less, equal, greater and unordered.
fn with_code<M: Modifier>(code: u64) -> M {
    let found = M::ALL.iter().copied().find(|test| test.code() == code);
    found.expect("every set of outcomes has a test")
}

fn mirrored<M: Modifier>(compare: M) -> M {
    let code = compare.code();
    with_code(code & 0b1010 | (code & 1) << 2 | (code >> 2) & 1)
}

pub fn negated<M: Modifier>(compare: M) -> M {
    with_code(compare.code() ^ (M::ALL.len() as u64 - 1))
}
