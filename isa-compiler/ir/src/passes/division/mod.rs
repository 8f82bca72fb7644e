//! Expands division and square root, for which the chip has only approximations.

mod constant;
mod float;
mod integer;

use super::Context;
use crate::analysis::{Cfg, Facts};
use crate::*;

/// Expands those that need not be correctly rounded.
pub fn expand_approximations(f: &mut Function, _: &Context) -> bool {
    f.rewrite_values(float::approximate)
}

pub fn expand_division(f: &mut Function, context: &Context) -> bool {
    if !f
        .all_insts()
        .any(|inst| matches!(inst.op, Op::Div(_) | Op::Rem(_) | Op::FDiv | Op::FSqrt))
    {
        return false;
    }
    let facts = Facts::new(context.locals, f, &Cfg::new(f));
    f.rewrite(|b, id, inst| {
        let result = match inst.op {
            Op::Div(sign) | Op::Rem(sign) => {
                let ty = b.ty(inst.args[0]);
                let (least, greatest) = facts.of(b.f, b.f[id].args[0]).range(sign);
                let word = if ty == Type::I64 { ty } else { Type::I32 };
                let [dividend, divisor] = [0, 1].map(|i| b.resize(inst.args[i], word, sign));
                let constant =
                    b.f.as_const(inst.args[1])
                        .map(|bits| eval::number(ty, bits, sign))
                        .filter(|&number| number != 0);
                let wants_remainder = inst.op == Op::Rem(sign);
                let result = match constant {
                    Some(number) => {
                        let quotient = constant::quotient(
                            b,
                            sign,
                            dividend,
                            greatest.max(-least) as u128,
                            number,
                        );
                        if wants_remainder {
                            integer::remainder(b, dividend, divisor, quotient)
                        } else {
                            quotient
                        }
                    }
                    None => integer::divide(b, sign, dividend, divisor, wants_remainder),
                };
                b.resize(result, ty, sign)
            }
            Op::FDiv | Op::FSqrt => float::expand(b, inst),
            _ => return None,
        };
        Some(smallvec::smallvec![result])
    })
}
