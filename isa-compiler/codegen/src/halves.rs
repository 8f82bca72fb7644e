//! Does the arithmetic of two halves in one instruction.
//!
//! It starts where two halves are packed into a word, or are neighbouring terms of a sum, and
//! works back through instructions and phis that match. It only adds instructions: the single
//! ones die if nothing else reads them.

use isa_sm90::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::{Function, Inst, Kind, Loops, Phi, Var};
use crate::sources::half_sources;
use crate::truth_table::{A, B};

/// `PRMT` selectors: the low halves of two words, and the bytes of one half.
const PACK: u32 = 0x5410;
const LOW: u32 = 0x10;
const HIGH: u32 = 0x32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Half {
    word: Var,
    high: bool,
}

type Pair = [Half; 2];

/// A block, and the number of its instructions that come before.
type Position = (usize, usize);

#[derive(Clone, Copy)]
enum Definition {
    Fixed,
    Phi { block: usize, index: usize },
    Op { after: Position, op: Op },
}

/// How a word with both halves of a pair is made.
enum Recipe {
    Exists(Var),
    Constant(u32),
    /// From the sources' pairs, in order.
    Op(Op, Vec<Pair>),
    Phi(usize, Vec<Pair>),
    Gather,
}

pub fn pack(function: &mut Function) {
    if !function.insts().any(|inst| {
        matches!(
            inst.op,
            Op::Hadd2(_) | Op::Hmul2(_) | Op::Hfma2(_) | Op::F2fp(_)
        )
    }) {
        return;
    }
    let mut packer = Packer {
        definitions: definitions(function),
        loops: Loops::new(&function.blocks),
        function,
        words: FxHashMap::default(),
        rejected: FxHashSet::default(),
        added: FxHashMap::default(),
    };
    let mut packed = FxHashSet::default();
    for block in 0..packer.function.blocks.len() {
        packed.extend(packer.start_at_packing(block));
        packer.start_at_sums(block);
    }
    packer.finish(&packed);
}

fn definitions(function: &Function) -> Vec<Definition> {
    let mut definitions = vec![Definition::Fixed; function.vars.len()];
    for (block, contents) in function.blocks.iter().enumerate() {
        for (index, phi) in contents.phis.iter().enumerate() {
            definitions[phi.dst.index()] = Definition::Phi { block, index };
        }
        for (at, inst) in contents.insts.iter().enumerate() {
            for var in function.vars.writes(inst) {
                definitions[var.index()] = Definition::Op {
                    after: (block, at + 1),
                    op: inst.op,
                };
            }
        }
    }
    definitions
}

struct Packer<'a> {
    function: &'a mut Function,
    definitions: Vec<Definition>,
    loops: Loops,
    words: FxHashMap<Pair, Var>,
    /// Not worth packing, and not to be looked at again.
    rejected: FxHashSet<Pair>,
    added: FxHashMap<Position, Vec<Inst>>,
}

impl Packer<'_> {
    /// Gives the places of the `PRMT`s that it has replaced.
    fn start_at_packing(&mut self, block: usize) -> Vec<Position> {
        let mut replaced = Vec::new();
        for at in 0..self.function.blocks[block].insts.len() {
            if let Op::Prmt(prmt) = self.function.blocks[block].insts[at].op
                && self.bits(prmt.selector) == Some(PACK)
                && let (Some(low), Some(high)) =
                    (self.half(prmt.a.into()), self.half(prmt.c.into()))
                && let Some(dst) = Var::in_reg(prmt.dst)
                && self.try_packing([low, high], dst)
            {
                replaced.push((block, at));
            }
        }
        replaced
    }

    fn start_at_sums(&mut self, block: usize) {
        let (mut sum, mut waiting) = (None, None);
        for at in 0..self.function.blocks[block].insts.len() {
            let Op::Hadd2(add @ Hadd2 { widen: false, .. }) =
                self.function.blocks[block].insts[at].op
            else {
                continue;
            };
            for (slot, src) in [add.a, add.b].into_iter().enumerate() {
                let Some(half) = self.half(src).filter(|half| Some(half.word) != sum) else {
                    continue;
                };
                let Some((first_at, first_slot, first)) = waiting.take() else {
                    waiting = Some((at, slot, half));
                    continue;
                };
                let word = self.function.vars.add(Kind::VECTOR);
                if self.position([first, half]) <= (block, first_at)
                    && self.try_packing([first, half], word)
                {
                    self.redirect((block, first_at), first_slot, Half { word, high: false });
                    self.redirect((block, at), slot, Half { word, high: true });
                }
            }
            sum = Var::in_reg(add.dst);
        }
    }

    fn redirect(&mut self, (block, at): Position, slot: usize, half: Half) {
        if let Some(src) = &mut half_sources(&mut self.function.blocks[block].insts[at].op)[slot] {
            **src = with_word(**src, half.word, splat(half));
        }
    }

    fn finish(mut self, dropped: &FxHashSet<Position>) {
        for block in 0..self.function.blocks.len() {
            let mut insts = self.added.remove(&(block, 0)).unwrap_or_default();
            for (at, mut inst) in std::mem::take(&mut self.function.blocks[block].insts)
                .into_iter()
                .enumerate()
            {
                for src in half_sources(&mut inst.op).into_iter().flatten() {
                    *src = self
                        .half(*src)
                        .map_or(*src, |half| with_word(*src, half.word, splat(half)));
                }
                insts.extend((!dropped.contains(&(block, at))).then_some(inst));
                insts.extend(self.added.remove(&(block, at + 1)).into_iter().flatten());
            }
            self.function.blocks[block].insts = insts;
        }
    }

    fn bits(&self, src: Src) -> Option<u32> {
        self.function.vars.bits(Var::in_src(src)?)
    }

    fn definition(&self, var: Var) -> Definition {
        self.definitions
            .get(var.index())
            .copied()
            .unwrap_or(Definition::Fixed)
    }

    /// Where the first lane of `src` comes from, before any shifting and masking.
    fn half(&self, src: HalfSrc) -> Option<Half> {
        let mut half = Half {
            word: Var::in_src(src.src)?,
            high: src.swizzle == Swizzle::High,
        };
        while let (Definition::Op { op, .. }, false) = (self.definition(half.word), half.high) {
            let (word, high) = match op {
                Op::Lop3(lop) if lop.table == A & B && self.bits(lop.b) == Some(0xffff) => {
                    (lop.a, false)
                }
                Op::Shf(shf) if shf.right && shf.high && self.bits(shf.shift) == Some(16) => {
                    (shf.hi, true)
                }
                Op::Prmt(prmt) => match self.bits(prmt.selector).map(|selector| selector & 0xff) {
                    Some(bytes @ (LOW | HIGH)) => (prmt.a, bytes == HIGH),
                    _ => break,
                },
                _ => break,
            };
            half = Half {
                word: Var::in_src(word)?,
                high,
            };
        }
        Some(half)
    }

    /// The first place where both halves are known.
    fn position(&self, pair: Pair) -> Position {
        let [first, second] = pair.map(|half| match self.definition(half.word) {
            Definition::Fixed => (0, 0),
            Definition::Phi { block, .. } => (block, 0),
            Definition::Op { after, .. } => after,
        });
        first.max(second)
    }

    fn recipe(&self, pair @ [low, high]: Pair) -> Recipe {
        let bits = |half: Half| {
            Some(self.function.vars.bits(half.word)? >> (16 * u32::from(half.high)) & 0xffff)
        };
        if let Some(&word) = self.words.get(&pair) {
            Recipe::Exists(word)
        } else if let (Some(low), Some(high)) = (bits(low), bits(high)) {
            Recipe::Constant(high << 16 | low)
        } else if low.word == high.word && !low.high && high.high {
            Recipe::Exists(low.word)
        } else if low.word == high.word || low.high || high.high || self.rejected.contains(&pair) {
            Recipe::Gather
        } else {
            self.matched(low.word, high.word).unwrap_or(Recipe::Gather)
        }
    }

    fn matched(&self, low: Var, high: Var) -> Option<Recipe> {
        match (self.definition(low), self.definition(high)) {
            (
                Definition::Phi { block, index },
                Definition::Phi {
                    block: other,
                    index: other_index,
                },
            ) if block == other => {
                let phis = &self.function.blocks[block].phis;
                let args = phis[index].args.iter().zip(&phis[other_index].args);
                let pairs = args
                    .map(|(&low, &high)| Some([self.half(low.into())?, self.half(high.into())?]));
                Some(Recipe::Phi(block, pairs.collect::<Option<_>>()?))
            }
            (
                Definition::Op { after, op },
                Definition::Op {
                    after: other_after,
                    op: other,
                },
            ) if after.0 == other_after.0 => self.matched_ops(op, other),
            _ => None,
        }
    }

    fn matched_ops(&self, mut low: Op, mut high: Op) -> Option<Recipe> {
        match (low, high) {
            (Op::F2fp(low), Op::F2fp(high)) if low.rounding == high.rounding => {
                return Some(Recipe::Op(
                    F2fp {
                        high: high.low,
                        ..low
                    }
                    .into(),
                    Vec::new(),
                ));
            }
            (Op::Hadd2(Hadd2 { widen: false, .. }), Op::Hadd2(Hadd2 { widen: false, .. }))
            | (Op::Hmul2(_), Op::Hmul2(_))
            | (Op::Hfma2(_), Op::Hfma2(_)) => {}
            _ => return None,
        }
        let sources = half_sources(&mut low)
            .into_iter()
            .flatten()
            .zip(half_sources(&mut high).into_iter().flatten());
        let pairs = sources.map(|(&mut a, &mut b)| {
            ((a.src.neg, a.src.abs) == (b.src.neg, b.src.abs))
                .then_some([self.half(a)?, self.half(b)?])
        });
        let pairs = pairs.collect::<Option<_>>()?;
        Some(Recipe::Op(low, pairs))
    }

    /// Defines `dst` as `root`, if that saves instructions.
    fn try_packing(&mut self, root: Pair, dst: Var) -> bool {
        let (mut plan, mut seen, mut gain) = (Vec::new(), FxHashSet::from_iter([root]), 0.0);
        let mut pending = vec![root];
        while let Some(pair) = pending.pop() {
            let (recipe, frequency) = (
                self.recipe(pair),
                self.loops.frequency(self.position(pair).0),
            );
            match &recipe {
                Recipe::Exists(_) | Recipe::Constant(_) | Recipe::Gather if pair == root => {
                    return false;
                }
                Recipe::Exists(_) | Recipe::Constant(_) => {}
                Recipe::Gather => gain -= frequency,
                Recipe::Phi(_, args) => {
                    pending.extend(args.iter().filter(|&&arg| seen.insert(arg)))
                }
                Recipe::Op(_, sources) => {
                    gain += frequency;
                    pending.extend(
                        sources
                            .iter()
                            .filter(|&&[a, b]| a != b && seen.insert([a, b])),
                    );
                }
            }
            plan.push((pair, recipe));
        }
        if gain <= 0.0 {
            self.rejected.extend(seen);
            return false;
        }
        for (pair, recipe) in &plan {
            let word = match *recipe {
                _ if *pair == root => dst,
                Recipe::Exists(word) => word,
                Recipe::Constant(bits) => self.function.vars.constant(bits),
                _ => self.function.vars.add(Kind::VECTOR),
            };
            self.words.insert(*pair, word);
        }
        plan.into_iter()
            .for_each(|(pair, recipe)| self.make(pair, recipe));
        true
    }

    fn make(&mut self, pair @ [low, high]: Pair, recipe: Recipe) {
        let word = self.words[&pair];
        let op = match recipe {
            Recipe::Exists(_) | Recipe::Constant(_) => return,
            Recipe::Phi(block, args) => {
                let args = args.iter().map(|arg| self.words[arg]).collect();
                return self.function.blocks[block]
                    .phis
                    .push(Phi { dst: word, args });
            }
            Recipe::Gather => {
                let bytes = |half: Half| if half.high { HIGH } else { LOW };
                let selector = self
                    .function
                    .vars
                    .constant(bytes(low) | (bytes(high) + 0x44) << 8)
                    .into();
                Prmt {
                    dst: word.into(),
                    a: low.word.into(),
                    selector,
                    c: high.word.into(),
                }
                .into()
            }
            Recipe::Op(mut op, sources) => {
                for (src, [a, b]) in half_sources(&mut op).into_iter().flatten().zip(sources) {
                    *src = match a == b {
                        true => with_word(*src, a.word, splat(a)),
                        false => with_word(*src, self.words[&[a, b]], Swizzle::Both),
                    };
                }
                op
            }
        };
        let mut inst = Inst::new(op);
        self.function.vars.rename_results(&mut inst, &[word]);
        self.added
            .entry(self.position(pair))
            .or_default()
            .push(inst);
    }
}

fn splat(half: Half) -> Swizzle {
    if half.high {
        Swizzle::High
    } else {
        Swizzle::Low
    }
}

fn with_word(src: HalfSrc, word: Var, swizzle: Swizzle) -> HalfSrc {
    HalfSrc {
        src: Src {
            value: Value::Reg(word.into()),
            ..src.src
        },
        swizzle,
    }
}
