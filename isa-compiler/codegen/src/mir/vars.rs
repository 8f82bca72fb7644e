//! Variables, and how operations name them.
//!
//! A variable is 32 bits or a predicate. A wide operand names a group of variables, which the
//! allocator must put in consecutive registers.

use isa_sm90::{FIRST_VIRTUAL, Pred, PredSrc, Reg, RegFile, Role, Src};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Inst;

/// Register numbers from here up name groups.
const FIRST_GROUP: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);

pub type Group = SmallVec<[Var; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Register(RegFile),
    /// A spilled value in private memory.
    Slot,
    /// Never defined, as it is always there. As a predicate, 0 or 1.
    Constant(u32),
    /// Likewise: the word at this offset of constant bank 0.
    Bank(u32),
}

impl Kind {
    pub const VECTOR: Self = Self::Register(RegFile::R);
    pub const UNIFORM: Self = Self::Register(RegFile::UR);
    pub const PREDICATE: Self = Self::Register(RegFile::P);
    pub const UNIFORM_PREDICATE: Self = Self::Register(RegFile::UP);

    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Bank(_))
    }

    /// Whether all lanes of a warp share it.
    pub fn is_uniform(self) -> bool {
        self.is_fixed() || self == Self::UNIFORM || self == Self::UNIFORM_PREDICATE
    }
}

impl Var {
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn number(self) -> u32 {
        self.0 + FIRST_VIRTUAL
    }

    fn numbered(number: u32) -> Option<Self> {
        (FIRST_VIRTUAL..FIRST_GROUP)
            .contains(&number)
            .then(|| Self(number - FIRST_VIRTUAL))
    }

    pub fn in_reg(reg: Reg) -> Option<Self> {
        Self::numbered(reg.index())
    }

    pub fn in_src(src: Src) -> Option<Self> {
        Self::in_reg(src.reg()?)
    }

    pub fn in_pred(pred: Pred) -> Option<Self> {
        Self::numbered(pred.index())
    }
}

impl From<Var> for Reg {
    fn from(var: Var) -> Self {
        Self::R(var.number())
    }
}

impl From<Var> for Src {
    fn from(var: Var) -> Self {
        Reg::from(var).into()
    }
}

impl From<Var> for Pred {
    fn from(var: Var) -> Self {
        Self::P(var.number())
    }
}

impl From<Var> for PredSrc {
    fn from(var: Var) -> Self {
        Pred::from(var).into()
    }
}

#[derive(Clone, Debug)]
pub struct Operand {
    /// The file that the operation expects.
    pub file: RegFile,
    pub vars: Group,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Read,
    Write,
    /// An [`Inst::otherwise`]: it must be in the result's registers.
    Kept,
}

impl Operand {
    pub fn written(&self) -> bool {
        self.usage == Usage::Write
    }
}

#[derive(Clone, Debug, Default)]
pub struct Vars {
    kinds: Vec<Kind>,
    groups: Vec<Group>,
    fixed: FxHashMap<Kind, Var>,
}

impl Vars {
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Var> + use<> {
        (0..self.len()).map(Var::from_index)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = Var> {
        self.all().filter(move |&var| self.kind(var) == kind)
    }

    /// A new variable, or the only one of a fixed kind.
    pub fn add(&mut self, kind: Kind) -> Var {
        let mut push = || {
            self.kinds.push(kind);
            Var::from_index(self.kinds.len() - 1)
        };
        if kind.is_fixed() {
            *self.fixed.entry(kind).or_insert_with(push)
        } else {
            push()
        }
    }

    pub fn constant(&mut self, bits: u32) -> Var {
        self.add(Kind::Constant(bits))
    }

    pub fn kind(&self, var: Var) -> Kind {
        self.kinds[var.index()]
    }

    pub fn set_kind(&mut self, var: Var, kind: Kind) {
        self.kinds[var.index()] = kind;
    }

    pub fn bits(&self, var: Var) -> Option<u32> {
        match self.kind(var) {
            Kind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The register number that names `vars` as one operand.
    pub fn number(&mut self, vars: &[Var]) -> u32 {
        if let [var] = vars {
            return var.number();
        }
        self.groups.push(Group::from_slice(vars));
        FIRST_GROUP + self.groups.len() as u32 - 1
    }

    pub fn reg(&mut self, vars: &[Var]) -> Reg {
        Reg::R(self.number(vars))
    }

    /// What a register number names: nothing, for a zero register.
    pub fn named(&self, number: u32) -> Group {
        match Var::numbered(number) {
            Some(var) => smallvec![var],
            None if number < FIRST_VIRTUAL => Group::new(),
            None => self.groups[(number - FIRST_GROUP) as usize].clone(),
        }
    }

    pub fn in_src(&self, src: Src) -> Group {
        src.reg()
            .map_or_else(Group::new, |reg| self.named(reg.index()))
    }

    pub fn operands(&self, inst: &Inst) -> SmallVec<[Operand; 6]> {
        let mut operands = SmallVec::new();
        visit(&mut { *inst }, |file, number, usage| {
            operands.push(Operand {
                file,
                vars: self.named(*number),
                usage,
            });
        });
        operands
    }

    pub fn reads(&self, inst: &Inst) -> SmallVec<[Var; 8]> {
        self.accessed(inst, false)
    }

    pub fn writes(&self, inst: &Inst) -> SmallVec<[Var; 8]> {
        self.accessed(inst, true)
    }

    fn accessed(&self, inst: &Inst, writes: bool) -> SmallVec<[Var; 8]> {
        let mut vars = SmallVec::new();
        visit(&mut { *inst }, |_, number, usage| {
            if (usage == Usage::Write) == writes {
                match Var::numbered(*number) {
                    Some(var) => vars.push(var),
                    None => vars.extend_from_slice(&self.named(*number)),
                }
            }
        });
        vars
    }

    /// Lets `change` replace each operand's variables. An emptied operand becomes its file's
    /// zero register.
    pub fn rewrite(&mut self, inst: &mut Inst, mut change: impl FnMut(&mut Self, &mut Operand)) {
        visit(inst, |file, number, usage| {
            let old = self.named(*number);
            let mut operand = Operand {
                file,
                vars: old.clone(),
                usage,
            };
            change(self, &mut operand);
            if operand.vars.is_empty() {
                *number = file.size();
            } else if operand.vars != old {
                *number = self.number(&operand.vars);
            }
        });
    }

    /// `inst` must write just one operand.
    pub fn rename_results(&mut self, inst: &mut Inst, results: &[Var]) {
        self.rewrite(inst, |_, operand| {
            if operand.written() {
                operand.vars = Group::from_slice(results);
            }
        });
    }

    /// Replaces each operand by the register number that `assign` gives its first variable.
    pub fn assign(&self, inst: &mut Inst, assign: impl Fn(Var) -> u32) {
        visit(inst, |_, number, _| {
            *number = assign(self.named(*number)[0])
        });
    }
}

fn visit(inst: &mut Inst, mut visitor: impl FnMut(RegFile, &mut u32, Usage)) {
    let mut instruction = inst.instruction();
    instruction.visit_registers(|file, number, _, role| {
        visitor(
            file,
            number,
            if role == Role::Write {
                Usage::Write
            } else {
                Usage::Read
            },
        );
    });
    (inst.op, inst.guard) = (instruction.op, instruction.guard);
    if let Some(number) = &mut inst.otherwise {
        visitor(RegFile::R, number, Usage::Kept);
    }
}
