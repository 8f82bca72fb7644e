//! Gives every operand a form that its instruction takes.
//!
//! One constant or uniform source is used in place where it can be. The others are copied to
//! registers, outside as many loops as possible: the allocator repeats such a copy nearer to its
//! uses if registers run short. The most used words of the bank live in uniform registers.

use std::collections::BTreeMap;

use isa_sm90::{AccessSize, Ldc, Op, RZ, Reg, RegFile, Src, Value};
use rustc_hash::FxHashMap;

use crate::mir::{Dominators, Function, Group, Inst, Kind, Loops, Usage, Var, Vars};
use crate::sources::{self, A, B, C};

/// How many aligned pairs of bank words may take uniform registers.
const RESIDENT_PAIRS: usize = 22;

/// Uniform registers are written only in `converged` blocks.
pub fn legalize(function: &mut Function, converged: &[bool]) {
    let loops = Loops::new(&function.blocks);
    let (resident, loads) = load_arguments(function, &loops);
    let mut legalizer = Legalizer {
        loops,
        dominators: Dominators::new(&function.blocks),
        converged,
        resident,
        homes: FxHashMap::default(),
        copies: FxHashMap::default(),
        block: 0,
        bodies: vec![Vec::new(); function.blocks.len()],
    };
    legalizer.bodies[0] = loads;
    let vars = &mut function.vars;
    for (index, block) in function.blocks.iter_mut().enumerate() {
        legalizer.block = index;
        for arg in block.phis.iter_mut().flat_map(|phi| &mut phi.args) {
            *arg = legalizer.nearest(*arg);
        }
        for &inst in &block.insts {
            legalizer.instruction(vars, inst);
        }
    }
    for (block, body) in function.blocks.iter_mut().zip(legalizer.bodies) {
        block.insts = body;
    }
}

/// The uniform register of each bank word that gets one, and the instructions that load them.
fn load_arguments(function: &mut Function, loops: &Loops) -> (FxHashMap<Var, Var>, Vec<Inst>) {
    let vars = &mut function.vars;
    let mut pairs: BTreeMap<u32, (f32, [Option<Var>; 2])> = BTreeMap::new();
    for (index, block) in function.blocks.iter().enumerate() {
        for var in block.insts.iter().flat_map(|inst| vars.reads(inst)) {
            if let Kind::Bank(offset) = vars.kind(var) {
                let (weight, words) = pairs.entry(offset & !7).or_default();
                *weight += loops.frequency(index);
                words[offset as usize / 4 % 2] = Some(var);
            }
        }
    }
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    let (mut resident, mut loads) = (FxHashMap::default(), Vec::new());
    for (offset, (_, words)) in pairs.into_iter().take(RESIDENT_PAIRS) {
        let mut loaded = Group::new();
        for word in words.into_iter().flatten() {
            loaded.push(vars.add(Kind::UNIFORM));
            resident.insert(word, loaded[loaded.len() - 1]);
        }
        loads.push(Inst::new(Ldc {
            dst: Reg::UR(vars.number(&loaded)),
            bank: 0,
            index: RZ,
            offset: offset as i32 + if words[0].is_some() { 0 } else { 4 },
            size: if loaded.len() == 2 {
                AccessSize::B64
            } else {
                AccessSize::B32
            },
        }));
    }
    (resident, loads)
}

struct Legalizer<'a> {
    loops: Loops,
    dominators: Dominators,
    converged: &'a [bool],
    resident: FxHashMap<Var, Var>,
    /// The block that defines each computed uniform variable.
    homes: FxHashMap<Var, usize>,
    copies: FxHashMap<(Group, RegFile, usize), Group>,
    block: usize,
    bodies: Vec<Vec<Inst>>,
}

impl Legalizer<'_> {
    fn nearest(&self, var: Var) -> Var {
        self.resident.get(&var).copied().unwrap_or(var)
    }

    fn instruction(&mut self, vars: &mut Vars, mut inst: Inst) {
        if inst.as_copy().is_none() {
            self.place_odd_source(vars, &mut inst.op);
            vars.rewrite(&mut inst, |vars, operand| match operand.usage {
                Usage::Read => operand.vars = self.in_file(vars, &operand.vars, operand.file),
                Usage::Kept => operand
                    .vars
                    .iter_mut()
                    .for_each(|var| *var = self.nearest(*var)),
                Usage::Write => {}
            });
        }
        let uniform = vars
            .writes(&inst)
            .into_iter()
            .filter(|&var| vars.kind(var).is_uniform());
        self.homes.extend(uniform.map(|var| (var, self.block)));
        self.bodies[self.block].push(inst);
    }

    fn place_odd_source(&self, vars: &mut Vars, op: &mut Op) {
        let mut best = None;
        for slot in [C, B, A] {
            let Some(src) = sources::source(op, slot) else {
                continue;
            };
            let words = vars.in_src(src);
            if words.iter().all(|&var| vars.bits(var) == Some(0)) {
                continue;
            }
            if let Some(odd) = self.odd_form(vars, op, slot, &words)
                && let Some((mut moved, slot)) = sources::with_odd_source(op, slot)
            {
                sources::set_source(&mut moved, slot, odd);
                // What is left needs registers, and an argument's copy is more often shared.
                let saving = (words.len(), odd.reg().is_none());
                if best.is_none_or(|(most, _)| saving > most) {
                    best = Some((saving, moved));
                }
            }
        }
        *op = best.map_or(*op, |(_, moved)| moved);
    }

    fn odd_form(&self, vars: &mut Vars, op: &Op, slot: usize, words: &[Var]) -> Option<Src> {
        let constant: Option<Vec<u32>> = words.iter().map(|&var| vars.bits(var)).collect();
        if let Some(constant) = constant {
            return sources::immediate(op, slot, &constant).map(Src::imm);
        }
        let src = sources::source(op, slot)?;
        let uniform: Group = words.iter().map(|&var| self.nearest(var)).collect();
        // Any other pair may need copies to bring it together.
        let in_order = match words.iter().map(|&var| vars.kind(var)).collect::<Vec<_>>()[..] {
            [Kind::Bank(low), Kind::Bank(high)] => low % 8 == 0 && high == low + 4,
            [_, _] => self.converged[self.block],
            _ => true,
        };
        let usable = in_order && uniform.iter().all(|&var| vars.kind(var) == Kind::UNIFORM);
        (usable && !op.is_uniform()).then(|| Src {
            value: Value::Reg(Reg::UR(vars.number(&uniform))),
            ..src
        })
    }

    /// The same values in registers of `file`, or nothing for zero.
    fn in_file(&mut self, vars: &mut Vars, words: &[Var], file: RegFile) -> Group {
        if words.iter().all(|&var| vars.bits(var) == Some(0)) {
            return Group::new();
        }
        let wanted = Kind::Register(file);
        let words: Group = words.iter().map(|&var| self.nearest(var)).collect();
        let in_place = words
            .iter()
            .filter(|&&var| vars.kind(var) == wanted)
            .count();
        if in_place == words.len() {
            return words;
        }
        let block = if in_place == 0 {
            self.outside_loops(&words)
        } else {
            self.block
        };
        let key = (words, file, block);
        let copies = self.copies.entry(key).or_insert_with_key(|(words, ..)| {
            let copy = |&word: &Var| {
                if vars.kind(word) == wanted {
                    return word;
                }
                let copy = vars.add(wanted);
                self.bodies[block].push(Inst::copy(copy, word));
                copy
            };
            words.iter().map(copy).collect()
        });
        copies.clone()
    }

    /// The current block, or the preheader of the loops in whose every round it runs and
    /// before which `words` are known. A rare path's constants would only take registers.
    fn outside_loops(&self, words: &[Var]) -> usize {
        let defined = words.iter().filter_map(|var| self.homes.get(var)).max();
        let mut block = self.block;
        while let Some(header) = self.loops.innermost(block)
            && defined.is_none_or(|&home| home < header)
            && self.dominators.common(block, self.loops.latch(header)) == block
        {
            block = self.loops.preheader(header);
        }
        block
    }
}
