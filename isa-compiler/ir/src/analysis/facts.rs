//! Known bits and ranges of all values, found in one walk that meets definitions before uses.

use std::mem::offset_of;

use isa_abi::{BUFFER_ALIGNMENT, LaunchHeader, MAX_GROUP_SIZE};

use super::Cfg;
use super::known::{Known, low_bits};
use crate::*;

/// Hardware group ids stay below these.
const GRID_LIMITS: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];

pub struct Facts<'m> {
    locals: &'m [Variable],
    known: Vec<Option<Known>>,
}

impl<'m> Facts<'m> {
    pub fn new(locals: &'m [Variable], f: &Function, cfg: &Cfg) -> Self {
        let mut facts = Facts::empty(locals);
        for &block in &cfg.rpo {
            facts.learn_params(f, block, cfg.preds(block));
            f.insts(block).for_each(|inst| facts.learn(f, inst));
        }
        facts
    }

    pub(crate) fn empty(locals: &'m [Variable]) -> Self {
        Facts {
            locals,
            known: Vec::new(),
        }
    }

    pub fn of(&self, f: &Function, value: Value) -> Known {
        match (f.as_const(value), self.known.get(value.index())) {
            (Some(bits), _) => Known::exact(f.ty(value), bits),
            (None, Some(&Some(known))) => known,
            _ => Known::any(f.ty(value)),
        }
    }

    pub(crate) fn set(&mut self, value: Value, known: Known) {
        if self.known.len() <= value.index() {
            self.known.resize(value.index() + 1, None);
        }
        self.known[value.index()] = Some(known);
    }

    pub(crate) fn learn(&mut self, f: &Function, inst: &Inst) {
        if let [result] = inst.results[..] {
            self.set(
                result,
                self.result(f, inst.op, inst.flags, &inst.args, f.ty(result)),
            );
        }
    }

    pub(crate) fn learn_params(&mut self, f: &Function, block: BlockId, preds: &[BlockId]) {
        if f[block].params.is_empty() {
            return;
        }
        let mut edges = Vec::new();
        for same in preds.chunk_by(PartialEq::eq) {
            let terminator = &f[same[0]].terminator;
            let all = terminator.edges().iter().enumerate();
            edges.extend(
                all.filter(|(_, edge)| edge.target == block)
                    .map(|(side, edge)| (terminator, side, edge)),
            );
        }
        for (i, &param) in f[block]
            .params
            .iter()
            .enumerate()
            .filter(|(_, param)| !f.ty(**param).is_float())
        {
            let mut joined: Option<Known> = None;
            for &(terminator, side, edge) in &edges {
                let arg = edge.args[i];
                let known = match joined {
                    Some(start) if edges.len() == 2 => self.induction(f, param, start, arg),
                    _ => None,
                };
                let known = known
                    .unwrap_or_else(|| self.of(f, arg))
                    .and(self.implied(f, terminator, side, arg));
                joined = Some(joined.map_or(known, |joined| joined.or(known)));
            }
            self.set(param, joined.unwrap_or(Known::any(f.ty(param))));
        }
    }

    /// What holds of `next` if it steps on from `param`, whose only other source is `start`.
    fn induction(&self, f: &Function, param: Value, start: Known, next: Value) -> Option<Known> {
        let inst = f
            .producer(next)
            .filter(|inst| inst.args.first() == Some(&param))?;
        let ty = start.ty;
        let (min, max) = start.range(Sign::Signed);
        match inst.op {
            Op::Add | Op::PtrAdd => {
                let step = self.of(f, inst.args[1]);
                let aligned = Known::aligned(ty, start.trailing_zeros().min(step.trailing_zeros()));
                let (least, greatest) = eval::limits(ty, Sign::Signed);
                Some(match step.range(Sign::Signed) {
                    _ if !inst.flags.contains(Flags::NO_SIGNED_WRAP) => aligned,
                    (0.., _) => aligned.and(Known::between(ty, min, greatest)),
                    (_, ..=0) => aligned.and(Known::between(ty, least, max)),
                    _ => aligned,
                })
            }
            Op::Shr(_) if min >= 0 => Some(Known::between(ty, 0, max)),
            _ => None,
        }
    }

    /// What taking an edge says about a value that the branch compares.
    fn implied(&self, f: &Function, terminator: &Terminator, side: usize, value: Value) -> Known {
        let any = Known::any(f.ty(value));
        let Terminator::Branch(condition, _) = terminator else {
            return any;
        };
        let Some(Inst {
            op: Op::ICmp(cond, sign),
            args,
            ..
        }) = f.producer(*condition)
        else {
            return any;
        };
        if args[0] != value {
            return any;
        }
        let (least, greatest) = eval::limits(any.ty, *sign);
        let (min, max) = self.of(f, args[1]).range(*sign);
        match if side == 0 { *cond } else { cond.int_negated() } {
            Cond::LT => Known::between(any.ty, least, max - 1),
            Cond::LE => Known::between(any.ty, least, max),
            Cond::GT => Known::between(any.ty, min + 1, greatest),
            Cond::GE => Known::between(any.ty, min, greatest),
            _ => any,
        }
    }

    /// What is known of the one result of an instruction that need not exist yet.
    pub(crate) fn result(
        &self,
        f: &Function,
        op: Op,
        flags: Flags,
        args: &[Value],
        ty: Type,
    ) -> Known {
        use Sign::{Signed, Unsigned};
        let any = Known::any(ty);
        if ty.is_float() {
            return any;
        }
        let arg = |i: usize| self.of(f, args[i]);
        let between = |(min, max)| Known::between(ty, min, max);
        let aligned = |align: u32| Known::aligned(ty, align.trailing_zeros());
        let count = || f.as_const(args[1]).map(|count| count as u32 % ty.bits());
        match op {
            Op::Add | Op::Sub | Op::PtrAdd => {
                let (a, b) = (arg(0), arg(1));
                let (mut min, mut max) = exact_range(op, a, b, Signed).expect("sums have ranges");
                // Only for counters: other code relies on wrapping more often than it should.
                if flags.contains(Flags::NO_SIGNED_WRAP) && b.as_const().is_some() {
                    let (least, greatest) = eval::limits(ty, Signed);
                    (min, max) = (min.max(least), max.min(greatest));
                }
                let low = low_bits(
                    (a.zeros | a.ones)
                        .trailing_ones()
                        .min((b.zeros | b.ones).trailing_ones()),
                );
                let sum = if op == Op::Sub {
                    a.ones.wrapping_sub(b.ones)
                } else {
                    a.ones.wrapping_add(b.ones)
                };
                between((min, max)).and(Known::bits(ty, !sum & low, sum & low))
            }
            Op::Mul | Op::MulWide(_) => {
                let sign = if op == Op::MulWide(Unsigned) {
                    Unsigned
                } else {
                    Signed
                };
                let range = exact_range(Op::Mul, arg(0), arg(1), sign).map_or(any, between);
                range.and(Known::aligned(
                    ty,
                    arg(0).trailing_zeros() + arg(1).trailing_zeros(),
                ))
            }
            Op::MulHigh(sign) => exact_range(Op::Mul, arg(0), arg(1), sign)
                .map_or(any, |(min, max)| {
                    between((min >> ty.bits(), max >> ty.bits()))
                }),
            Op::Div(sign) | Op::Rem(sign) => match (arg(0).range(sign), arg(1).range(sign)) {
                ((min, max), (least @ 1.., _)) if op == Op::Div(sign) => {
                    between(((min / least).min(0), (max / least).max(0)))
                }
                ((min, max), (1.., most)) => {
                    between((min.clamp(1 - most, 0), max.clamp(0, most - 1)))
                }
                _ => any,
            },
            Op::Min(sign) | Op::Max(sign) => {
                let pick = if op == Op::Min(sign) {
                    i128::min
                } else {
                    i128::max
                };
                let (a, b) = (arg(0).range(sign), arg(1).range(sign));
                between((pick(a.0, b.0), pick(a.1, b.1))).and(arg(0).or(arg(1)))
            }
            Op::Abs => {
                let (min, max) = arg(0).range(Signed);
                between((0, max.max(-min)))
            }
            Op::And => {
                let most = arg(0).range(Unsigned).1.min(arg(1).range(Unsigned).1);
                Known::bits(ty, arg(0).zeros | arg(1).zeros, arg(0).ones & arg(1).ones)
                    .and(between((0, most)))
            }
            Op::Or => Known::bits(ty, arg(0).zeros & arg(1).zeros, arg(0).ones | arg(1).ones),
            Op::Xor => {
                let (a, b) = (arg(0), arg(1));
                Known::bits(
                    ty,
                    a.zeros & b.zeros | a.ones & b.ones,
                    a.zeros & b.ones | a.ones & b.zeros,
                )
            }
            Op::Shl => count().map_or(Known::aligned(ty, arg(0).trailing_zeros()), |count| {
                let bits = Known::bits(
                    ty,
                    arg(0).zeros << count | low_bits(count),
                    arg(0).ones << count,
                );
                bits.and(exact_range(op, arg(0), arg(1), Signed).map_or(any, between))
            }),
            Op::Shr(sign) => {
                let (min, max) = arg(0).range(sign);
                count().map_or(between((min.min(0), max.max(0))), |count| {
                    Known::bits(ty, arg(0).zeros >> count, arg(0).ones >> count)
                        .and(between((min >> count, max >> count)))
                })
            }
            Op::Permute => f.as_const(args[2]).map_or(any, |selector| {
                let permute = |a, b| eval::evaluate(op, ty, ty, &[a, b, selector]).unwrap_or(0);
                let bits = Known::bits(
                    ty,
                    permute(arg(0).zeros, arg(1).zeros),
                    permute(arg(0).ones, arg(1).ones),
                );
                sign_extended_from(selector).map_or(bits, |narrow| {
                    bits.and(between(eval::limits(narrow, Signed)))
                })
            }),
            Op::PopCount | Op::LeadingZeros => between((0, ty.bits().into())),
            Op::ICmp(cond, sign) => arg(0)
                .compare(cond, sign, arg(1))
                .map_or(any, |holds| Known::exact(ty, holds.into())),
            Op::Select => arg(1).or(arg(2)),
            Op::Trunc => {
                Known::bits(ty, arg(0).zeros, arg(0).ones).and(between(arg(0).range(Signed)))
            }
            Op::Extend(sign) => {
                Known::bits(ty, arg(0).zeros, arg(0).ones).and(between(arg(0).range(sign)))
            }
            Op::Pack => Known::bits(
                ty,
                arg(1).zeros << 32 | arg(0).zeros,
                arg(1).ones << 32 | arg(0).ones,
            ),
            Op::High => Known::bits(ty, arg(0).zeros >> 32, arg(0).ones >> 32),
            Op::Bitcast => Known::bits(ty, arg(0).zeros | !arg(0).ty.mask(), arg(0).ones),
            Op::Slot(slot) => aligned(f.slots[slot.index()].align),
            Op::Local(local) => aligned(self.locals[local.index()].align),
            Op::Id(id) => between((0, i128::from(id_limit(f, id)) - 1)),
            Op::Load(Access {
                narrow: Some(narrow),
                ..
            }) => between(eval::limits(
                Type::int(u32::from(narrow.bytes) * 8),
                narrow.sign,
            )),
            Op::Load(_) if f.ty(args[0]) == Type::Ptr(Space::Bank) => f
                .as_const(args[0])
                .map_or(any, |offset| bank_word(f, offset as u32, ty)),
            _ => any,
        }
    }
}

/// The range of a sum, difference, product or constant left shift, were it not to wrap.
pub(crate) fn exact_range(op: Op, a: Known, b: Known, sign: Sign) -> Option<(i128, i128)> {
    let ((a_min, a_max), (b_min, b_max)) = (a.range(sign), b.range(sign));
    match op {
        Op::Add | Op::PtrAdd => Some((a_min + b_min, a_max + b_max)),
        Op::Sub => Some((a_min - b_max, a_max - b_min)),
        Op::Mul => {
            let corners = [
                a_min.checked_mul(b_min)?,
                a_min.checked_mul(b_max)?,
                a_max.checked_mul(b_min)?,
                a_max.checked_mul(b_max)?,
            ];
            Some((*corners.iter().min()?, *corners.iter().max()?))
        }
        Op::Shl => {
            let count = b.as_const()? as u32 % a.ty.bits();
            Some((a_min << count, a_max << count))
        }
        _ => None,
    }
}

/// The selectors with which [`Op::Permute`] extends the sign of its first operand's low bytes.
pub(crate) const SIGN_EXTENSIONS: [(Type, u64); 2] = [(Type::I8, 0x8880), (Type::I16, 0x9910)];

pub(crate) fn sign_extended_from(selector: u64) -> Option<Type> {
    SIGN_EXTENSIONS
        .iter()
        .find(|extension| extension.1 == selector)
        .map(|extension| extension.0)
}

fn required_size(f: &Function, axis: usize) -> Option<u32> {
    let kernel = f
        .kernel
        .as_ref()
        .filter(|kernel| !kernel.has_partial_groups)?;
    Some(kernel.required_group_size?[axis])
}

fn most_groups(f: &Function, axis: usize) -> Option<u32> {
    Some(f.kernel.as_ref()?.most_groups?[axis])
}

/// A 64-bit field of the header, if the range is bounded.
fn range_field(f: &Function, offset: usize, axis: usize) -> Option<Known> {
    let groups = i128::from(most_groups(f, axis)?);
    let size = i128::from(required_size(f, axis)?);
    let fields = [
        (
            offset_of!(LaunchHeader, first_global_id),
            0,
            (groups - 1) * size,
        ),
        (offset_of!(LaunchHeader, first_group), 0, groups - 1),
        (offset_of!(LaunchHeader, group_count), 1, groups),
        (offset_of!(LaunchHeader, global_size), size, groups * size),
        (offset_of!(LaunchHeader, global_offset), 0, 0),
    ];
    let (_, min, max) = fields
        .into_iter()
        .find(|field| field.0 + 8 * axis == offset)?;
    Some(Known::between(Type::I64, min, max))
}

fn id_limit(f: &Function, id: HardwareId) -> u32 {
    match id {
        HardwareId::Local(axis) => required_size(f, axis.into()).unwrap_or(MAX_GROUP_SIZE),
        HardwareId::Group(axis) => {
            let limit = GRID_LIMITS[usize::from(axis)];
            most_groups(f, axis.into()).map_or(limit, |groups| groups.min(limit))
        }
        HardwareId::Lane => 32,
    }
}

fn bank_word(f: &Function, offset: u32, ty: Type) -> Known {
    if ty.space().is_some() {
        let align = match f.pointer_arg(offset) {
            Some(arg) => arg.align.into(),
            None if offset == builder::DATA_SEGMENT_OFFSET => BUFFER_ALIGNMENT,
            None => 1,
        };
        return Known::aligned(ty, align.trailing_zeros());
    }
    if ty == Type::I64 {
        let field = (0..3).find_map(|axis| range_field(f, offset as usize, axis));
        return field.unwrap_or(Known::any(ty));
    }
    let sizes = [
        offset_of!(LaunchHeader, local_size),
        offset_of!(LaunchHeader, enqueued_local_size),
    ];
    let axis = (0..3).find(|axis| {
        ty == Type::I32
            && sizes
                .iter()
                .any(|start| start + 4 * axis == offset as usize)
    });
    match axis.map(|axis| required_size(f, axis)) {
        Some(Some(size)) => Known::exact(ty, size.into()),
        Some(None) => Known::between(ty, 1, MAX_GROUP_SIZE.into()),
        None => Known::any(ty),
    }
}
