//! Modules, functions, blocks and values.
//!
//! Blocks take parameters in place of phi instructions, and each edge carries their arguments.
//! Constants are values that belong to no block.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Flags, Op, Type};

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
ids!(Value, InstId, BlockId, SlotId, LocalId, FunctionId);

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: Vec<Function>,
    pub locals: Vec<Variable>,
    /// Loads from it through constant pointers are folded.
    pub data: isa_abi::DataSegment,
}

impl Module {
    pub fn add_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId(self.functions.len() as u32 - 1)
    }

    pub fn add_local(&mut self, size: u32, align: u32) -> LocalId {
        self.locals.push(Variable { size, align });
        LocalId(self.locals.len() as u32 - 1)
    }

    pub fn kernel(&self, name: &str) -> Option<&Function> {
        self.functions
            .iter()
            .find(|f| f.kernel.is_some() && f.name == name)
    }
}

/// Uninitialised storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub size: u32,
    pub align: u32,
}

/// What is known of a kernel's launches. A kernel has no parameters or results: it loads its
/// arguments from [`crate::Space::Bank`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo {
    /// Every group has exactly this size.
    pub required_group_size: Option<[u32; 3]>,
    /// Groups at the edge of a non-uniform range may be smaller than the required size.
    pub has_partial_groups: bool,
    /// The range has no offset, and at most so many groups of the required size.
    pub most_groups: Option<[u32; 3]>,
    pub pointer_args: Vec<PointerArg>,
    /// Makes it a variant. They are applied only once every rounding is settled.
    pub assumptions: Option<crate::Assumptions>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerArg {
    /// Its place in the bank.
    pub offset: u32,
    /// A power of two that divides it at every launch.
    pub align: u32,
    pub restrict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    /// The bits, zero-extended.
    Const(u64),
    /// Any value will do.
    Undef,
    Inst(InstId),
    Param(BlockId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub flags: Flags,
    pub args: Values,
    pub results: Values,
}

/// A loop's unrolling hint, kept on its header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Auto,
    Never,
    Full,
    Count(u32),
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<InstId>,
    pub terminator: Terminator,
    pub unroll: Unroll,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub args: Vec<Value>,
}

impl Edge {
    pub fn new(target: BlockId, args: &[Value]) -> Edge {
        Edge {
            target,
            args: args.to_vec(),
        }
    }
}

impl From<BlockId> for Edge {
    fn from(target: BlockId) -> Edge {
        Edge::new(target, &[])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the i1 is true.
    Branch(Value, [Edge; 2]),
    /// Takes the edge of the distinct, zero-extended case that equals the integer, or else the
    /// one further edge at the end.
    Switch(Value, Vec<u64>, Vec<Edge>),
    Return(Vec<Value>),
    /// Never reached by a valid program.
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, _, edges) => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, _, edges) => edges,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }

    /// The values that it reads, apart from its edges' arguments.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Branch(value, _) | Self::Switch(value, ..) => std::slice::from_ref(value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    /// Its operands, then its edges' arguments.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let args = self.edges().iter().flat_map(|edge| &edge.args);
        self.operands().iter().chain(args).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Branch(value, _) | Self::Switch(value, ..) => *value = map(*value),
            Self::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
            Self::Jump(_) | Self::Unreachable => {}
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

/// Index it with a [`BlockId`] or an [`InstId`].
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub kernel: Option<KernelInfo>,
    pub results: Vec<Type>,
    /// The first is the entry: no edge leads to it, and its parameters are the function's.
    pub blocks: Vec<Block>,
    pub slots: Vec<Variable>,
    /// Includes instructions that no block lists any longer.
    pub(crate) insts: Vec<Inst>,
    pub(crate) values: Vec<(Type, Def)>,
    pub(crate) constants: FxHashMap<(Type, Option<u64>), Value>,
}

impl Function {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn new(name: impl Into<String>, params: &[Type], results: &[Type]) -> Function {
        let mut function = Function {
            name: name.into(),
            kernel: None,
            results: results.to_vec(),
            blocks: vec![Block::default()],
            slots: Vec::new(),
            insts: Vec::new(),
            values: Vec::new(),
            constants: FxHashMap::default(),
        };
        for &ty in params {
            function.add_param(Self::ENTRY, ty);
        }
        function
    }

    pub fn params(&self) -> &[Value] {
        &self[Self::ENTRY].params
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// One more than the largest index of a value.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// One more than the largest index of an instruction.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// The instructions of a block, in order.
    pub fn insts(&self, block: BlockId) -> impl DoubleEndedIterator<Item = &Inst> {
        self[block].insts.iter().map(|&id| &self[id])
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].0
    }

    pub fn def(&self, value: Value) -> Def {
        self.values[value.index()].1
    }

    /// The instruction that gives `value`.
    pub fn producer(&self, value: Value) -> Option<&Inst> {
        match self.def(value) {
            Def::Inst(id) => Some(&self[id]),
            _ => None,
        }
    }

    /// The zero-extended bits of a constant.
    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The constant with the low bits of `bits`. Equal constants are one value.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(ty, Some(bits & ty.mask()))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(ty, None)
    }

    fn intern(&mut self, ty: Type, bits: Option<u64>) -> Value {
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            self.values.push((ty, bits.map_or(Def::Undef, Def::Const)));
            Value(self.values.len() as u32 - 1)
        })
    }

    pub(crate) fn add_value(&mut self, ty: Type, def: Def) -> Value {
        self.values.push((ty, def));
        Value(self.values.len() as u32 - 1)
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let value = self.add_value(ty, Def::Param(block));
        self[block].params.push(value);
        value
    }

    pub fn add_slot(&mut self, size: u32, align: u32) -> SlotId {
        self.slots.push(Variable { size, align });
        SlotId(self.slots.len() as u32 - 1)
    }

    /// Makes an instruction that is in no block yet.
    pub fn add_inst(&mut self, op: Op, flags: Flags, args: &[Value], results: &[Type]) -> InstId {
        let id = InstId(self.insts.len() as u32);
        let results = results
            .iter()
            .map(|&ty| self.add_value(ty, Def::Inst(id)))
            .collect();
        self.insts.push(Inst {
            op,
            flags,
            args: Values::from_slice(args),
            results,
        });
        id
    }
}

macro_rules! index_by {
    ($owner:ty, $id:ty, $field:ident, $item:ty) => {
        impl Index<$id> for $owner {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for $owner {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    };
}
index_by!(Function, BlockId, blocks, Block);
index_by!(Function, InstId, insts, Inst);
index_by!(Module, FunctionId, functions, Function);
