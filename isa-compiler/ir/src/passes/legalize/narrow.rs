//! Keeps i8 and i16 values in the low bits of an i32. The upper bits hold anything, so only the
//! operations that look at them extend their operands.

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use crate::analysis::SIGN_EXTENSIONS;
use crate::edit::Replacements;
use crate::*;

fn is_narrow(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16)
}

pub fn widen(f: &mut Function) -> bool {
    let narrow: Vec<Value> = (0..f.value_count() as u32)
        .map(Value)
        .filter(|&value| is_narrow(f.ty(value)))
        .collect();
    if narrow.is_empty() {
        return false;
    }
    let mut replacements = Replacements::default();
    for value in narrow {
        match f.def(value) {
            Def::Const(bits) => replacements.set(value, f.constant(Type::I32, bits)),
            Def::Undef => replacements.set(value, f.undef(Type::I32)),
            Def::Param(block) => replacements.set(value, f.add_value(Type::I32, Def::Param(block))),
            Def::Inst(_) => {}
        }
    }
    f.blocks
        .iter_mut()
        .flat_map(|block| &mut block.params)
        .for_each(|param| *param = replacements.get(*param));
    let wants_sign = |op| {
        matches!(
            op,
            Op::Extend(Sign::Signed) | Op::IntToFloat(Sign::Signed, _)
        )
    };
    let signed: FxHashSet<Value> = f
        .all_insts()
        .filter(|inst| wants_sign(inst.op))
        .map(|inst| inst.args[0])
        .collect();
    f.rewrite_with(replacements, |b, id, inst| {
        let original = &b.f[id];
        let narrow = original
            .args
            .iter()
            .chain(&original.results)
            .map(|&value| b.ty(value))
            .find(|&ty| is_narrow(ty))?;
        let part = |sign| {
            Some(Narrow {
                bytes: narrow.bytes() as u8,
                sign,
            })
        };
        Some(match inst.op {
            Op::Store(access) => b.inst(
                Op::Store(Access {
                    narrow: part(Sign::Unsigned),
                    ..access
                }),
                inst.flags,
                &inst.args,
                &[],
            ),
            Op::Load(access) => {
                let sign = if signed.contains(&inst.results[0]) {
                    Sign::Signed
                } else {
                    Sign::Unsigned
                };
                smallvec![b.load(
                    Type::I32,
                    inst.args[0],
                    Access {
                        narrow: part(sign),
                        ..access
                    }
                )]
            }
            _ => smallvec![operation(b, inst, narrow)],
        })
    });
    true
}

fn extend(b: &mut Builder, value: Value, narrow: Type, sign: Sign) -> Value {
    match SIGN_EXTENSIONS
        .iter()
        .find(|extension| extension.0 == narrow && sign == Sign::Signed)
    {
        Some(&(_, selector)) => {
            let [zero, selector] = [0, selector].map(|bits| b.constant(Type::I32, bits));
            b.op(Op::Permute, &[value, zero, selector])
        }
        None => b.op_imm(Op::And, value, narrow.mask()),
    }
}

/// `narrow` is the type of the first narrow operand, or else of the result.
fn operation(b: &mut Builder, inst: &Inst, narrow: Type) -> Value {
    use Sign::{Signed, Unsigned};
    let (op, args) = (inst.op, &inst.args[..]);
    let to = Some(b.ty(inst.results[0]))
        .filter(|&ty| !is_narrow(ty))
        .unwrap_or(Type::I32);
    let width = u64::from(narrow.bits());
    let extended = |b: &mut Builder, sign| -> Values {
        args.iter()
            .map(|&arg| extend(b, arg, narrow, sign))
            .collect()
    };
    match op {
        Op::Trunc => b.resize(args[0], to, Unsigned),
        Op::Bitcast => b.bitcast(args[0], to),
        Op::Extend(sign) => {
            let word = extend(b, args[0], narrow, sign);
            b.resize(word, to, sign)
        }
        Op::Min(sign) | Op::Max(sign) | Op::ICmp(_, sign) | Op::IntToFloat(sign, _) => {
            let args = extended(b, sign);
            b.typed(op, to, &args)
        }
        Op::Abs | Op::PopCount => {
            let args = extended(b, if op == Op::Abs { Signed } else { Unsigned });
            b.op(op, &args)
        }
        Op::MulHigh(sign) => {
            let args = extended(b, sign);
            let product = b.op(Op::Mul, &args);
            b.op_imm(Op::Shr(sign), product, width)
        }
        Op::LeadingZeros => {
            let args = extended(b, Unsigned);
            let count = b.op(op, &args);
            b.op_imm(Op::Sub, count, 32 - width)
        }
        Op::BitReverse => {
            let reversed = b.op(op, args);
            b.op_imm(Op::Shr(Unsigned), reversed, 32 - width)
        }
        Op::Shl | Op::Shr(_) => {
            let value = if let Op::Shr(sign) = op {
                extend(b, args[0], narrow, sign)
            } else {
                args[0]
            };
            let count = b.op_imm(Op::And, args[1], width - 1);
            b.op(op, &[value, count])
        }
        Op::FunnelLeft | Op::FunnelRight => {
            let (high, low) = (
                b.op_imm(Op::Shl, args[0], width),
                extend(b, args[1], narrow, Unsigned),
            );
            let (both, count) = (b.or(high, low), b.op_imm(Op::And, args[2], width - 1));
            if op == Op::FunnelRight {
                return b.op(Op::Shr(Unsigned), &[both, count]);
            }
            let shifted = b.op(Op::Shl, &[both, count]);
            b.op_imm(Op::Shr(Unsigned), shifted, width)
        }
        Op::FloatToInt(sign, _) => {
            let (min, max) = eval::limits(narrow, sign);
            let word = b.typed(op, to, args);
            let capped = b.op_imm(Op::Min(sign), word, max as u64);
            b.op_imm(Op::Max(sign), capped, min as u64)
        }
        _ => b.op(op, args),
    }
}
