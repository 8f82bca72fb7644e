//! A function's blocks, phis, branches and calls.

use isa_ir::{Access, BlockId, Edge, Op as IrOp, Terminator, Unroll, Value, Values};
use rustc_hash::FxHashMap;
use spirv::{LoopControl, Op};

use super::data::literal;
use super::symbols::Parameter;
use super::translator::{Class, Operation, Translator};
use crate::error::{Result, malformed, rejected};
use crate::module::{Id, Instruction, instructions};

/// A SPIR-V block.
struct Block<'a> {
    label: Id,
    phis: Vec<Instruction<'a>>,
    body: Vec<Instruction<'a>>,
    terminator: Instruction<'a>,
    /// Made when the first branch to it is read.
    start: Option<BlockId>,
}

struct Graph<'a> {
    blocks: Vec<Block<'a>>,
    positions: FxHashMap<Id, usize>,
    /// What each phi takes from each predecessor.
    incoming: FxHashMap<(Id, Id), Id>,
    /// Blocks that a translated block branches to. All that dominate them are translated.
    ready: Vec<usize>,
}

impl<'a> Graph<'a> {
    fn split(words: &'a [u32]) -> Result<Self> {
        let mut graph = Self {
            blocks: Vec::new(),
            positions: FxHashMap::default(),
            incoming: FxHashMap::default(),
            ready: Vec::new(),
        };
        let (mut open_label, mut phis, mut body) = (None, Vec::new(), Vec::new());
        for instruction in instructions(words) {
            let instruction = instruction?;
            match (instruction.op, open_label) {
                (Op::Label, None) => open_label = Some(instruction.word(0)?),
                (Op::Label, Some(label)) => return Err(unterminated(label)),
                (_, None) => {}
                (Op::Phi, Some(_)) => {
                    for &[value, from] in instruction.rest(2).as_chunks().0 {
                        graph.incoming.insert((instruction.word(1)?, from), value);
                    }
                    phis.push(instruction);
                }
                (op, Some(label)) if is_terminator(op) => {
                    if graph.positions.insert(label, graph.blocks.len()).is_some() {
                        return Err(malformed!("%{label} is defined twice"));
                    }
                    graph.blocks.push(Block {
                        label,
                        phis: std::mem::take(&mut phis),
                        body: std::mem::take(&mut body),
                        terminator: instruction,
                        start: None,
                    });
                    open_label = None;
                }
                (_, Some(_)) => body.push(instruction),
            }
        }
        match open_label {
            Some(label) => Err(unterminated(label)),
            None => Ok(graph),
        }
    }
}

fn unterminated(label: Id) -> crate::Error {
    malformed!("block %{label} has no terminator")
}

fn is_terminator(op: Op) -> bool {
    matches!(
        op,
        Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable
    )
}

impl Translator<'_, '_> {
    /// Reads the blocks that can be reached, each after a path that leads to it.
    pub(super) fn read_body(mut self, function: Id) -> Result<()> {
        let mut unbound = self.b.f.params().to_vec().into_iter();
        for Parameter { id, ty, .. } in self.reader.signature(self.symbol(function))?.parameters {
            let parts = unbound.by_ref().take(ty.part_count as usize).collect();
            self.define(id, ty, parts)?;
        }
        let mut graph = Graph::split(self.index.function_words(function)?)?;
        let first = graph.blocks.first().map(|block| block.label);
        let first = first.ok_or_else(|| malformed!("a function has no body"))?;
        // The IR's entry block is kept for constants, which are made while other blocks are read.
        let edge = self.edge(&mut graph, None, first)?;
        self.b.terminate(Terminator::Jump(edge));
        while let Some(position) = graph.ready.pop() {
            let block = &mut graph.blocks[position];
            let start = block.start.expect("a ready block has been branched to");
            let (label, terminator) = (block.label, block.terminator);
            self.b.block = start;
            for instruction in std::mem::take(&mut block.body) {
                let made_before = self.b.f.inst_count();
                match instruction.op {
                    Op::LoopMerge => self.b.f[start].unroll = unroll_hint(instruction)?,
                    _ => self.translate(instruction)?,
                }
                self.reader.charge(self.b.f.inst_count() - made_before)?;
            }
            let terminator = self.read_terminator(&mut graph, label, terminator)?;
            self.b.terminate(terminator);
        }
        Ok(())
    }

    fn read_terminator(
        &mut self,
        graph: &mut Graph,
        from: Id,
        instruction: Instruction,
    ) -> Result<Terminator> {
        let from = Some(from);
        Ok(match instruction.op {
            Op::Branch => Terminator::Jump(self.edge(graph, from, instruction.word(0)?)?),
            Op::BranchConditional => {
                let condition = self.scalar(instruction.word(0)?, Class::Bool)?;
                let if_true = self.edge(graph, from, instruction.word(1)?)?;
                let if_false = self.edge(graph, from, instruction.word(2)?)?;
                Terminator::Branch(condition, [if_true, if_false])
            }
            Op::Switch => {
                let selector = self.scalar(instruction.word(0)?, Class::Integer)?;
                let ty = self.b.ty(selector);
                let literal_words = ty.bits().div_ceil(32) as usize;
                let (mut cases, mut edges) = (Vec::new(), Vec::new());
                for case in instruction.rest(2).chunks_exact(literal_words + 1) {
                    cases.push(literal(&case[..literal_words]) & ty.mask());
                    edges.push(self.edge(graph, from, case[literal_words])?);
                }
                edges.push(self.edge(graph, from, instruction.word(1)?)?);
                Terminator::Switch(selector, cases, edges)
            }
            Op::Return => Terminator::Return(Vec::new()),
            Op::ReturnValue => Terminator::Return(self.value(instruction.word(0)?)?.parts.to_vec()),
            _ => Terminator::Unreachable,
        })
    }

    fn edge(&mut self, graph: &mut Graph, from: Option<Id>, to: Id) -> Result<Edge> {
        let position =
            *(graph.positions.get(&to)).ok_or_else(|| malformed!("%{to} is not a block"))?;
        let block = &mut graph.blocks[position];
        let target = match block.start {
            Some(start) => start,
            None => {
                graph.ready.push(position);
                *block.start.insert(self.start_block(&block.phis)?)
            }
        };
        let mut args = Vec::new();
        for phi in &block.phis {
            let id = phi.word(1)?;
            let incoming = from.and_then(|from| graph.incoming.get(&(id, from)));
            let incoming = incoming.ok_or_else(|| malformed!("phi %{id} lacks a predecessor"))?;
            let parts = self.value(*incoming)?.parts;
            self.reader.charge(parts.len() + 1)?;
            args.extend(parts);
        }
        Ok(Edge { target, args })
    }

    fn start_block(&mut self, phis: &[Instruction]) -> Result<BlockId> {
        let start = self.b.f.add_block();
        for phi in phis {
            let ty = self.type_of(phi.word(0)?)?;
            let parts = ty
                .scalars()?
                .map(|scalar| self.b.f.add_param(start, scalar))
                .collect();
            self.define(phi.word(1)?, ty, parts)?;
        }
        Ok(start)
    }

    pub(super) fn read_call(&mut self, operation: Operation) -> Result<Option<Values>> {
        match operation.op {
            Op::FunctionCall => self.read_function_call(operation).map(Some),
            Op::ExtInst => self.read_extended(operation).map(Some),
            _ => Ok(None),
        }
    }

    fn read_function_call(&mut self, operation: Operation) -> Result<Values> {
        let named = self.symbol(operation.word(0)?);
        let operands = operation.rest(1);
        if let Some(replacement) = self.replace_library_function(named, operands)? {
            return Ok(replacement);
        }
        let Some(callee) = self.reader.resolve(named) else {
            let name = self.reader.name_of(named);
            return (self.read_untranslated_built_in(&name, operands)?)
                .ok_or_else(|| rejected!("function `{name}` is not defined"));
        };
        let parameters = self.reader.signature(callee)?.parameters;
        if parameters.len() != operands.len() {
            let name = self.reader.name_of(callee);
            return Err(rejected!(
                "`{name}` is called with the wrong number of arguments"
            ));
        }
        let mut arguments = Values::new();
        for (parameter, &id) in parameters.iter().zip(operands) {
            if parameter.is_by_value {
                let original = self.scalar(id, Class::Pointer)?;
                let natural = self.reader.pointee(&parameter.ty)?.align;
                let align = parameter.declared_alignment.unwrap_or(natural);
                arguments.push(self.copy_of_argument(original, align, parameter)?);
            } else {
                arguments.extend(self.value(id)?.parts);
            }
        }
        let results: Vec<_> = operation.ty.scalars()?.collect();
        let callee = self.reader.declare(callee)?;
        Ok(self.b.call(callee, &arguments, &results))
    }

    /// The private copy that a by-value parameter points to.
    pub(super) fn copy_of_argument(
        &mut self,
        original: Value,
        align: u32,
        parameter: &Parameter,
    ) -> Result<Value> {
        let ty = self.reader.pointee(&parameter.ty)?;
        let copy = self.allocate_private(&ty, parameter.declared_alignment)?;
        let align = align.min(ty.variable_alignment(parameter.declared_alignment)?);
        let size = self.b.i32(ty.size as u32);
        self.b.effect(
            IrOp::MemCopy(Access::aligned(align)),
            &[copy, original, size],
        );
        Ok(copy)
    }
}

fn unroll_hint(loop_merge: Instruction) -> Result<Unroll> {
    let control = LoopControl::from_bits_retain(loop_merge.word(2)?);
    let operands_before_count = control
        & (LoopControl::DEPENDENCY_LENGTH
            | LoopControl::MIN_ITERATIONS
            | LoopControl::MAX_ITERATIONS
            | LoopControl::ITERATION_MULTIPLE
            | LoopControl::PEEL_COUNT);
    Ok(if control.contains(LoopControl::DONT_UNROLL) {
        Unroll::Never
    } else if control.contains(LoopControl::PARTIAL_COUNT) {
        match loop_merge.word(3 + operands_before_count.bits().count_ones() as usize)? {
            0 | 1 => Unroll::Never,
            count => Unroll::Count(count),
        }
    } else if control.contains(LoopControl::UNROLL) {
        Unroll::Full
    } else {
        Unroll::Auto
    })
}
