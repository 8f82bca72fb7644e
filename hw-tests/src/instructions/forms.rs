//! The forms that are probed: every one that ptxas emits, among the candidates listed here.

use std::collections::HashSet;

use isa_sm90::*;

use super::inputs::Kind;
use super::kernel::{OWN_MEMORY, Operands, UNIFORM, VECTOR};

pub struct Probe {
    pub name: String,
    pub body: Vec<Instruction>,
    pub kind: Kind,
}

pub struct Group {
    pub name: &'static str,
    pub answers: &'static str,
    candidates: fn(Kind, Operands) -> Vec<Op>,
}

macro_rules! groups {
    ($($name:ident),*) => {
        [$(Group {
            name: stringify!($name),
            answers: include_str!(concat!("answers/", stringify!($name), ".txt")),
            candidates: $name,
        }),*]
    };
}

pub static GROUPS: [Group; 8] = groups![
    integer,
    bits,
    float,
    double,
    half,
    conversions,
    approximations,
    warps_and_atomics
];

/// One operation for each combination of the loop variables. Unnamed fields are neutral.
macro_rules! each {
    ($ops:ident: $name:ident { $($fields:tt)* }) => {
        #[allow(clippy::needless_update)]
        $ops.push(Op::from($name { $($fields)*, ..Default::default() }));
    };
    ($ops:ident: for $variable:pat in $values:expr; $($rest:tt)*) => {
        for $variable in $values {
            each!($ops: $($rest)*);
        }
    };
}

const BOTH: [bool; 2] = [false, true];

fn all<M: Modifier>() -> impl Iterator<Item = M> {
    M::ALL.iter().copied()
}

impl Group {
    /// Every candidate with vector registers. With other operands, only those that add a trait.
    pub fn probes(&self) -> Vec<Probe> {
        let (mut probes, mut names, mut traits) = (Vec::new(), HashSet::new(), HashSet::new());
        for kind in Kind::ALL {
            let imm = Src::imm(kind.immediate());
            let placings = [
                VECTOR,
                Operands { b: imm, ..VECTOR },
                Operands { c: imm, ..VECTOR },
                Operands {
                    b: UNIFORM.b,
                    ..VECTOR
                },
                Operands {
                    c: UNIFORM.c,
                    ..VECTOR
                },
                UNIFORM,
                Operands { b: imm, ..UNIFORM },
                Operands { c: imm, ..UNIFORM },
            ];
            for (placing, operands) in placings.into_iter().enumerate() {
                let candidates = (self.candidates)(kind, operands)
                    .into_iter()
                    .map(Instruction::new);
                for instruction in candidates.filter(|one| isa_sm90::forms::check(one).is_ok()) {
                    let (mnemonic, own) = isa_sm90::forms::traits(&instruction);
                    let known = traits.len();
                    traits.extend(own.into_iter().map(|one| (mnemonic.clone(), one)));
                    let name = instruction.to_string();
                    if (placing == 0 || traits.len() > known) && names.insert(name.clone()) {
                        probes.push(Probe {
                            name,
                            body: with_setting(instruction),
                            kind,
                        });
                    }
                }
            }
        }
        probes
    }
}

/// An atomic finds `a` in memory, and what it leaves there is the answer.
fn with_setting(instruction: Instruction) -> Vec<Instruction> {
    if !matches!(instruction.op, Op::Atomic(_)) {
        return vec![instruction];
    }
    let (address, size, order) = (OWN_MEMORY, AccessSize::B64, MemoryOrder::StrongDevice);
    let data = VECTOR.a.reg().unwrap_or_default();
    let store = Store {
        address,
        data,
        size,
        order,
        ..Default::default()
    };
    let load = Load {
        dst: VECTOR.dst,
        address,
        size,
        order,
        ..Default::default()
    };
    vec![Instruction::new(store), instruction, Instruction::new(load)]
}

fn integer(
    kind: Kind,
    Operands {
        a,
        b,
        c,
        p,
        q,
        dst,
        flags,
    }: Operands,
) -> Vec<Op> {
    let mut ops = Vec::new();
    if kind != Kind::Integer {
        return ops;
    }
    let signs = [[a, b, c], [-a, b, c], [a, -b, c], [a, b, -c], [-a, b, -c]];
    each!(ops: for [a, b, c] in signs; for carry_in in [None, Some([p, q])]; Iadd3 { dst, carry_out: flags, a, b, c, carry_in });
    each!(ops: for b in [b, -b]; for carry_in in [None, Some([p, PredSrc::FALSE])]; Iadd3 { dst, carry_out: [flags[0], PT], a, b, carry_in });
    each!(ops: for b in [b, -b]; Viadd { dst, a, b });
    for [a, b, _] in signs.into_iter().take(3) {
        each!(ops: for (mode, c) in [(LeaMode::Low, RZ.into()), (LeaMode::High, c), (LeaMode::HighSigned, RZ.into())];
            for (shift, carry_in) in [(0, None), (5, None), (3, Some(p))]; Lea { dst, carry_out: flags[0], a, b, c, shift, mode, carry_in });
    }
    each!(ops: for (mode, carry_out) in [(ImadMode::Low, PT), (ImadMode::Wide, flags[0]), (ImadMode::High, flags[0])];
        for signed in BOTH; for c in [c, -c]; for carry_in in [None, Some(p)]; Imad { dst, carry_out, a, b, c, mode, signed, carry_in });
    each!(ops: Iabs { dst, src: b });
    each!(ops: for mode in all(); for a_signed in BOTH; for b_signed in BOTH; Idp { dst, a, b, c, mode, a_signed, b_signed });
    for signed in BOTH {
        each!(ops: for halves in BOTH; Vimnmx { dst, a, b, min: p, signed, halves });
        each!(ops: Vimnmx3 { dst, a, b, c, min: p, signed });
        each!(ops: for b in [b, -b]; Viaddmnmx { dst, a, b, c, min: p, signed });
        each!(ops: Vabsdiff { dst, a, b, c, signed });
        each!(ops: for compare in all(); for low in [None, Some(q)]; Isetp { dst: flags[0], a, b, compare, signed, low });
    }
    each!(ops: for op in all(); for with in [p, !p]; Isetp { dst: flags[0], a, b, compare: IntCompare::Lt, op, with });
    ops
}

fn bits(
    kind: Kind,
    Operands {
        a,
        b,
        c,
        p,
        q,
        dst,
        flags,
    }: Operands,
) -> Vec<Op> {
    let mut ops = Vec::new();
    if kind != Kind::Integer {
        return ops;
    }
    each!(ops: Mov { dst, src: b });
    each!(ops: Sel { dst, a, b, cond: p });
    each!(ops: Prmt { dst, a, selector: b, c });
    each!(ops: for table in [0xc0, 0x96, 0xe8, 0x1b, 0x80]; Lop3 { dst, nonzero: flags[0], a, b, c, table });
    for wrap in BOTH {
        each!(ops: for ty in all(); for right in BOTH; for high in BOTH; Shf { dst, lo: a, shift: b, hi: c, right, ty, wrap, high });
        each!(ops: for signed in BOTH; Sgxt { dst, a, bits: b, signed, wrap });
        each!(ops: Bmsk { dst, position: a, width: b, wrap });
    }
    each!(ops: for src in [b, -b]; for signed in BOTH; for shift_amount in BOTH; Flo { dst, src, signed, shift_amount });
    each!(ops: for src in [b, -b]; Popc { dst, src });
    each!(ops: Brev { dst, src: b });
    each!(ops: for srcs in [[p, q, PredSrc::TRUE], [!q, PredSrc::TRUE, p], [p, !q, UNIFORM.p]]; Plop3 { dst: flags, srcs, tables: [0x69, 0xb4] });
    each!(ops: Plop3Sign { dst: flags[0], a, b, c, table: 0x4b });
    each!(ops: P2r { dst, a, mask: 0x3 });
    each!(ops: R2p { a, mask: 0xc });
    ops
}

fn float(
    kind: Kind,
    Operands {
        a,
        b,
        c,
        p,
        dst,
        flags,
        ..
    }: Operands,
) -> Vec<Op> {
    let mut ops = Vec::new();
    if kind != Kind::Float {
        return ops;
    }
    let modes = all().map(|rounding| (rounding, false, false));
    for (rounding, ftz, sat) in modes.chain([
        (Rounding::Nearest, true, false),
        (Rounding::Up, true, false),
        (Rounding::Nearest, false, true),
    ]) {
        each!(ops: Fadd { dst, a, b, rounding, ftz, sat });
        each!(ops: Fmul { dst, a, b, rounding, ftz, sat });
        each!(ops: Ffma { dst, a, b, c, rounding, ftz, sat });
    }
    for [a, b, c] in [
        [a, b, c],
        [-a, b.absolute(), -c],
        [a.absolute(), -b, -c.absolute()],
    ] {
        each!(ops: Fadd { dst, a, b });
        each!(ops: Fmul { dst, a, b });
        each!(ops: Ffma { dst, a, b, c });
        each!(ops: Fsel { dst, a, b, cond: p });
        each!(ops: for (ftz, nan) in [(false, false), (true, false), (false, true)]; Fmnmx { dst, a, b, min: p, ftz, nan });
        each!(ops: for op in all(); Fset { dst, a, b, compare: FloatCompare::Leu, op, with: p });
        each!(ops: for op in all(); Fsetp { dst: flags[0], a, b, compare: FloatCompare::Lt, op, with: p, ftz: true });
    }
    each!(ops: for compare in all(); Fsetp { dst: flags[0], a, b, compare });
    each!(ops: Fchk { dst: flags[0], a, b });
    ops
}

fn double(
    kind: Kind,
    Operands {
        a,
        b,
        c,
        p,
        dst,
        flags,
        ..
    }: Operands,
) -> Vec<Op> {
    let mut ops = Vec::new();
    if kind != Kind::Double {
        return ops;
    }
    let signs = [[-a, b.absolute(), -c], [a.absolute(), -b, -c.absolute()]]
        .map(|srcs| (srcs, Rounding::Nearest));
    for ([a, b, c], rounding) in all().map(|rounding| ([a, b, c], rounding)).chain(signs) {
        each!(ops: Dadd { dst, a, b, rounding });
        each!(ops: Dmul { dst, a, b, rounding });
        each!(ops: Dfma { dst, a, b, c, rounding });
    }
    each!(ops: for compare in all(); Dsetp { dst: flags[0], inverse: flags[1], a, b, compare });
    each!(ops: for op in all(); Dsetp { dst: flags[0], inverse: flags[1], a: -a, b: b.absolute(), compare: FloatCompare::Lt, op, with: p });
    ops
}

fn half(
    kind: Kind,
    Operands {
        a,
        b,
        c,
        p,
        dst,
        flags,
        ..
    }: Operands,
) -> Vec<Op> {
    let mut ops = Vec::new();
    if kind != Kind::Half {
        return ops;
    }
    let half = |src, swizzle| HalfSrc { src, swizzle };
    let plain = [a, b, c].map(HalfSrc::from);
    let signed = [-a, b.absolute(), -c].map(HalfSrc::from);
    let swizzled = [
        half(a, Swizzle::High),
        half(b, Swizzle::Low),
        half(c, Swizzle::High),
    ];
    for ([a, b, c], ftz, sat) in [
        (plain, false, false),
        (plain, true, false),
        (plain, false, true),
        (signed, false, false),
        (swizzled, false, false),
    ] {
        each!(ops: Hadd2 { dst, a, b, ftz, sat });
        each!(ops: Hmul2 { dst, a, b, ftz, sat });
        each!(ops: for mma in BOTH; Hfma2 { dst, a, b, c, ftz, sat, mma });
        each!(ops: Hmnmx2 { dst, a, b, min: p, ftz, nan: sat });
        each!(ops: Hset2 { dst, a, b, compare: FloatCompare::Le, ftz, as_float: sat });
        each!(ops: Hsetp2 { dst: flags, a, b, compare: FloatCompare::Gtu, op: BoolOp::Xor, with: p, ftz });
    }
    each!(ops: for compare in all(); Hsetp2 { dst: flags, a: plain[0], b: plain[1], compare });
    each!(ops: for b in [half(b, Swizzle::Low), half(-b, Swizzle::High)]; Hadd2 { dst, a: (-Src::from(RZ)).into(), b, widen: true });
    ops
}

fn conversions(kind: Kind, Operands { a, b, c, dst, .. }: Operands) -> Vec<Op> {
    let mut ops = Vec::new();
    let from = match kind {
        Kind::Half => FloatType::F16,
        Kind::Float => FloatType::F32,
        Kind::Double => FloatType::F64,
        Kind::Integer => {
            each!(ops: for to in all(); for from in all(); I2f { dst, src: b, to, from });
            each!(ops: for to in all(); for from in [IntType::S32, IntType::U64]; for rounding in all(); I2f { dst, src: b, to, from, rounding });
            each!(ops: for from in [IntType::S8, IntType::U16]; for part in 1..4; I2f { dst, src: b, from, part });
            each!(ops: for signed in BOTH; for rounding in all(); I2fp { dst, src: b, signed, rounding });
            each!(ops: for to in all(); I2i { dst, src: b, to });
            return ops;
        }
    };
    let variants = [
        (-b, Rounding::Down, false, false),
        (b, Rounding::Up, kind == Kind::Float, kind == Kind::Half),
    ];
    for (src, rounding, ftz, high_half) in all()
        .map(|rounding| (b, rounding, false, false))
        .chain(variants)
    {
        each!(ops: for to in all(); F2f { dst, src, to, from, rounding, ftz, high_half });
        each!(ops: for to in [IntType::S32, IntType::U64]; F2i { dst, src, to, from, rounding, ftz, high_half });
        each!(ops: Frnd { dst, src, ty: from, rounding, ftz, high_half });
    }
    each!(ops: for to in all(); F2i { dst, src: b, to, from, rounding: Rounding::Zero });
    if kind == Kind::Float {
        each!(ops: for rounding in all(); F2fp { dst, high: a, low: b, rounding });
        each!(ops: for rounding in all(); F2ip { dst, high: a, low: b, rest: c, rounding });
    }
    ops
}

fn approximations(kind: Kind, Operands { b, dst, .. }: Operands) -> Vec<Op> {
    use MufuFunction::*;
    let mut ops = Vec::new();
    let (functions, src): (&[_], _) = match kind {
        Kind::Integer => return ops,
        Kind::Half => (&[Ex2, Tanh], b),
        Kind::Float => (&[Cos, Sin, Ex2, Lg2, Rcp, Rsq, Sqrt, Tanh], b),
        Kind::Double => (
            &[Rcp64h, Rsq64h],
            b.reg().map_or(b, |pair| pair.part(1).into()),
        ),
    };
    each!(ops: for &function in functions; Mufu { dst, src, function, half: kind == Kind::Half });
    ops
}

fn warps_and_atomics(
    kind: Kind,
    Operands {
        a,
        b,
        c,
        p,
        dst,
        flags,
        ..
    }: Operands,
) -> Vec<Op> {
    let mut ops = Vec::new();
    let (Some(src @ Reg::R(_)), data) = (a.reg(), VECTOR.b.reg().unwrap_or_default()) else {
        return ops;
    };
    let types: &[_] = match kind {
        Kind::Integer => &[
            AtomicType::U32,
            AtomicType::S32,
            AtomicType::U64,
            AtomicType::S64,
        ],
        Kind::Float => &[AtomicType::F32],
        Kind::Double => &[AtomicType::F64],
        Kind::Half => &[],
    };
    for &ty in types {
        let signed = matches!(ty, AtomicType::S32 | AtomicType::S64);
        each!(ops: for op in all().filter(|op| !signed || matches!(op, AtomicOp::Min | AtomicOp::Max));
            Atomic { dst, address: OWN_MEMORY, data, op, ty, order: MemoryOrder::StrongDevice });
    }
    if kind == Kind::Integer {
        each!(ops: for mode in all(); Shfl { dst, in_range: flags[0], src, lane: b, clamp: c, mode });
        each!(ops: for mode in all(); Vote { ballot: dst, result: flags[0], src: p, mode });
        each!(ops: Vote { ballot: UNIFORM.dst, result: UNIFORM.flags[0], src: p, mode: VoteMode::Any });
        each!(ops: for op in all(); Redux { dst: UNIFORM.dst, src, op });
        each!(ops: for op in [ReduxOp::Sum, ReduxOp::Min, ReduxOp::Max]; Redux { dst: UNIFORM.dst, src, op, signed: true });
        each!(ops: for wide in BOTH; for (all, agree) in [(false, PT), (true, flags[0])]; Match { dst, agree, src, all, wide });
    }
    ops
}
