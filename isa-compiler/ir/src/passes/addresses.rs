//! Writes each address as a base, a sum of scaled terms and a constant. Addresses that differ only
//! in the constant then share a register, and a loop's invariant terms are added before the loop.

use rustc_hash::FxHashMap;

use super::Context;
use super::loops::Nest;
use crate::analysis::Facts;
use crate::*;

/// The most instructions looked through for one address.
const MAX_NODES: u32 = 24;

/// `factor * value`, the value being an i32 to extend first if there is a sign.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Term {
    value: Value,
    extension: Option<Sign>,
    factor: u64,
}

struct Sum<'a> {
    f: &'a Function,
    facts: &'a Facts<'a>,
    mask: u64,
    terms: Vec<Term>,
    constant: u64,
    nodes_left: u32,
}

pub fn share_addresses(f: &mut Function, context: &Context) -> bool {
    let nest = Nest::new(f);
    let facts = Facts::new(context.locals, f, &nest.cfg);
    let mut earlier: FxHashMap<(Value, Vec<Term>), (BlockId, Value, u64)> = FxHashMap::default();
    let mut changed = false;
    for &block in &nest.dominators.preorder {
        for id in std::mem::take(&mut f[block].insts) {
            if matches!(f[id].op, Op::Load(_) | Op::Store(_) | Op::Atomic(..)) {
                let original = f[id].args[0];
                let (base, terms, constant) = decompose(f, &facts, original);
                let mut b = Builder::new(f, block);
                let key = (base, terms);
                let address = match earlier.get(&key) {
                    Some(&(home, address, other)) if nest.dominators.dominates(home, block) => {
                        b.ptr_offset(address, constant.wrapping_sub(other) as i64)
                    }
                    _ => {
                        let address =
                            rebuild(&mut b, &nest, base, &key.1, constant).unwrap_or(original);
                        earlier.insert(key, (block, address, constant));
                        address
                    }
                };
                changed |= address != original;
                f[id].args[0] = address;
            }
            f[block].insts.push(id);
        }
    }
    changed
}

/// The address built anew, if that is likely to be cheaper than what the program wrote.
fn rebuild(
    b: &mut Builder,
    nest: &Nest,
    base: Value,
    terms: &[Term],
    constant: u64,
) -> Option<Value> {
    let (ty, depth) = (b.ty(base).as_int(), nest.loops.depth(b.block));
    let mut terms: Vec<_> = terms
        .iter()
        .map(|&term| (nest.level(b.f, term.value, b.block), term))
        .collect();
    terms.sort_by_key(|&(level, _)| level);
    let varying = terms.iter().filter(|&&(level, _)| level == depth).count();
    let is_cheaper =
        varying < terms.len() && varying <= 1 && nest.level(b.f, base, b.block) < depth;
    if !is_cheaper && (constant == 0 || ty == Type::I64 && terms.len() > 1) {
        return None;
    }
    let mut address = base;
    for (_, term) in terms {
        let value = term
            .extension
            .map_or(term.value, |sign| b.resize(term.value, ty, sign));
        let scaled = b.op_imm(Op::Mul, value, term.factor);
        address = b.ptr_add(address, scaled);
    }
    Some(b.ptr_offset(address, constant as i64))
}

fn decompose(f: &Function, facts: &Facts, mut pointer: Value) -> (Value, Vec<Term>, u64) {
    let mut sum = Sum {
        f,
        facts,
        mask: f.ty(pointer).mask(),
        terms: Vec::new(),
        constant: 0,
        nodes_left: MAX_NODES,
    };
    while let Some([base, offset]) = f
        .operands(pointer, Op::PtrAdd)
        .filter(|_| sum.nodes_left > 0)
    {
        sum.nodes_left -= 1;
        sum.add(Term {
            value: offset,
            extension: None,
            factor: 1,
        });
        pointer = base;
    }
    sum.terms.retain(|term| term.factor != 0);
    sum.terms.sort_by_key(|term| term.value);
    (pointer, sum.terms, sum.constant & sum.mask)
}

impl Sum<'_> {
    fn add(&mut self, mut term: Term) {
        if let Some(bits) = self.f.as_const(term.value) {
            self.constant = self.constant.wrapping_add(
                self.extended(bits, term.extension)
                    .wrapping_mul(term.factor),
            );
            return;
        }
        let is_non_negative = self.facts.of(self.f, term.value).is_non_negative();
        if self.nodes_left > 0 && self.expand(term, is_non_negative).is_some() {
            return;
        }
        term.extension = term.extension.map(|sign| {
            if is_non_negative {
                Sign::Unsigned
            } else {
                sign
            }
        });
        match self
            .terms
            .iter_mut()
            .find(|other| (other.value, other.extension) == (term.value, term.extension))
        {
            Some(other) => other.factor = other.factor.wrapping_add(term.factor) & self.mask,
            None => self.terms.push(Term {
                factor: term.factor & self.mask,
                ..term
            }),
        }
    }

    fn extended(&self, bits: u64, extension: Option<Sign>) -> u64 {
        extension.map_or(bits, |sign| eval::number(Type::I32, bits, sign) as u64)
    }

    /// Adds the operands of the term's instruction in its place, if that gives the same sum.
    fn expand(&mut self, term: Term, is_non_negative: bool) -> Option<()> {
        let f = self.f;
        let inst = f.producer(term.value)?;
        let first = *inst.args.first()?;
        let constant = || f.as_const(inst.args[1]);
        let is_disjoint =
            || self.facts.of(f, first).possible() & self.facts.of(f, inst.args[1]).possible() == 0;
        // An extension passes through an operation only if that does not wrap in its sense.
        let extension = match (term.extension, inst.op) {
            (None, Op::Extend(sign) | Op::MulWide(sign)) if f.ty(first) == Type::I32 => Some(sign),
            (None, _) => None,
            (Some(sign), Op::Or) => Some(sign),
            (Some(sign), _) => {
                let either = [Sign::Signed, Sign::Unsigned]
                    .into_iter()
                    .filter(|&other| other == sign || is_non_negative);
                Some(
                    either
                        .into_iter()
                        .find(|&sign| inst.flags.contains(Flags::no_wrap(sign)))?,
                )
            }
        };
        let factors: &[u64] = match inst.op {
            Op::Add => &[1, 1],
            Op::Or if is_disjoint() => &[1, 1],
            Op::Sub => &[1, u64::MAX],
            Op::Mul | Op::MulWide(_) => &[self.extended(constant()?, extension)],
            Op::Shl => &[1 << (constant()? as u32 % f.ty(first).bits())],
            Op::Extend(_) if term.extension.is_none() && extension.is_some() => &[1],
            _ => return None,
        };
        self.nodes_left -= 1;
        for (&value, factor) in inst.args.iter().zip(factors) {
            self.add(Term {
                value,
                extension,
                factor: term.factor.wrapping_mul(*factor),
            });
        }
        Some(())
    }
}
