//! The names of operations, types and flags.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::*;

pub const FLAGS: [(Flags, &str); 5] = [
    (Flags::NO_SIGNED_WRAP, "!nsw"),
    (Flags::NO_UNSIGNED_WRAP, "!nuw"),
    (Flags::CONTRACT, "!contract"),
    (Flags::PRECISE, "!precise"),
    (Flags::FLUSH, "!flush"),
];

const CONDS: [&str; 16] = [
    "false", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu",
    "geu", "true",
];
const SIGNS: [Sign; 2] = [Sign::Signed, Sign::Unsigned];

/// `Div(Signed)` becomes `div.signed`.
fn dotted(value: impl std::fmt::Debug) -> String {
    let text = format!("{value:?}").to_lowercase();
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join(".")
}

pub fn type_name(ty: Type) -> String {
    ty.space().map_or_else(|| dotted(ty), dotted)
}

pub fn parse_type(name: &str) -> Option<Type> {
    use Type::*;
    let mut types = [I1, I8, I16, I32, I64, F16, F32, F64]
        .into_iter()
        .chain(Space::ALL.map(Ptr));
    types.find(|&ty| type_name(ty) == name)
}

pub fn mnemonic(op: Op) -> String {
    let memory = |name: &str, access: Access| {
        let volatile = if access.volatile { ".volatile" } else { "" };
        let read_only = if access.read_only { ".readonly" } else { "" };
        let narrow = access
            .narrow
            .map_or(String::new(), |narrow| format!(".{}", narrow_name(narrow)));
        format!("{name}.align{}{volatile}{read_only}{narrow}", access.align)
    };
    match op {
        Op::ICmp(cond, sign) => format!("icmp.{}.{}", CONDS[usize::from(cond.0)], dotted(sign)),
        Op::FCmp(cond) => format!("fcmp.{}", CONDS[usize::from(cond.0)]),
        Op::Slot(slot) => format!("slot.{}", slot.0),
        Op::Local(local) => format!("local.{}", local.0),
        Op::Call(callee) => format!("call.{}", callee.0),
        Op::Load(access) => memory("load", access),
        Op::Store(access) => memory("store", access),
        Op::MemCopy(access) => memory("memcopy", access),
        Op::MemSet(access) => memory("memset", access),
        _ => dotted(op),
    }
}

fn narrow_name(narrow: Narrow) -> String {
    format!(
        "{}{}",
        if narrow.sign == Sign::Signed {
            's'
        } else {
            'u'
        },
        narrow.bytes * 8
    )
}

pub fn parse_mnemonic(name: &str) -> Option<Op> {
    static BY_NAME: LazyLock<HashMap<String, Op>> = LazyLock::new(|| {
        enumerable_ops()
            .into_iter()
            .map(|op| (mnemonic(op), op))
            .collect()
    });
    let (head, rest) = name.split_once('.').unwrap_or((name, ""));
    match head {
        "slot" => Some(Op::Slot(SlotId(rest.parse().ok()?))),
        "local" => Some(Op::Local(LocalId(rest.parse().ok()?))),
        "call" => Some(Op::Call(FunctionId(rest.parse().ok()?))),
        "load" => parse_access(rest).map(Op::Load),
        "store" => parse_access(rest).map(Op::Store),
        "memcopy" => parse_access(rest).map(Op::MemCopy),
        "memset" => parse_access(rest).map(Op::MemSet),
        _ => BY_NAME.get(name).copied(),
    }
}

fn parse_access(text: &str) -> Option<Access> {
    let mut words = text.split('.');
    let mut access = Access::aligned(words.next()?.strip_prefix("align")?.parse().ok()?);
    for word in words {
        match word {
            "volatile" => access.volatile = true,
            "readonly" => access.read_only = true,
            _ => {
                let mut all = SIGNS
                    .into_iter()
                    .flat_map(|sign| [1, 2].map(|bytes| Narrow { bytes, sign }));
                access.narrow = Some(all.find(|&narrow| narrow_name(narrow) == word)?);
            }
        }
    }
    Some(access)
}

/// The operations that hold no free number.
fn enumerable_ops() -> Vec<Op> {
    use Op::*;
    let mut ops = vec![
        Add,
        Sub,
        Mul,
        Abs,
        And,
        Or,
        Xor,
        Shl,
        FunnelLeft,
        FunnelRight,
        Permute,
        PopCount,
        LeadingZeros,
        BitReverse,
        Select,
        FAdd,
        FMul,
        Fma,
        FDiv,
        FSqrt,
        FNeg,
        FAbs,
        FMin,
        FMax,
        Trunc,
        Pack,
        High,
        Bitcast,
        PtrAdd,
        SpaceCast,
        Barrier,
        SubGroupBarrier,
        Ballot,
        Id(HardwareId::Lane),
    ];
    let rounds = [Round::NearestEven, Round::Down, Round::Up, Round::Zero];
    for sign in SIGNS {
        ops.extend([MulHigh, MulWide, Div, Rem, Min, Max, Shr, Extend].map(|op| op(sign)));
        ops.extend((0..8).map(|cond| ICmp(Cond(cond), sign)));
        ops.extend(
            rounds
                .into_iter()
                .flat_map(|round| [IntToFloat(sign, round), FloatToInt(sign, round)]),
        );
        ops.extend([crate::Reduce::Min(sign), crate::Reduce::Max(sign)].map(Reduce));
    }
    ops.extend(
        rounds
            .into_iter()
            .flat_map(|round| [FRound(round), FloatConvert(round)]),
    );
    ops.extend((0..16).map(|cond| FCmp(Cond(cond))));
    ops.extend(Space::ALL.map(InSpace));
    ops.extend((0..3).flat_map(|axis| [Id(HardwareId::Local(axis)), Id(HardwareId::Group(axis))]));
    ops.extend([crate::Vote::All, crate::Vote::Any].map(Vote));
    ops.extend(
        {
            use crate::Approx::*;
            [Rcp, Rsqrt, Sqrt, Exp2, Log2, Sin, Cos, Tanh]
        }
        .map(Approx),
    );
    ops.extend(
        {
            use crate::Shuffle::*;
            [Index, Up, Down, Xor]
        }
        .map(Shuffle),
    );
    ops.extend(
        {
            use crate::Reduce::*;
            [Add, And, Or, Xor]
        }
        .map(Reduce),
    );
    let atomics = {
        use AtomicOp::*;
        [
            [
                Load,
                Store,
                Exchange,
                CompareExchange,
                Add,
                And,
                Or,
                Xor,
                FAdd,
            ]
            .as_slice(),
            &SIGNS.map(Min),
            &SIGNS.map(Max),
        ]
        .concat()
    };
    for order in [
        Order::Relaxed,
        Order::Acquire,
        Order::Release,
        Order::AcquireRelease,
        Order::Sequential,
    ] {
        for scope in [Scope::WorkGroup, Scope::Device, Scope::System] {
            ops.push(Fence(order, scope));
            ops.extend(atomics.iter().map(|&op| Atomic(op, order, scope)));
        }
    }
    ops
}
