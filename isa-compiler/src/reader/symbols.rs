//! Links modules by name, and declares the functions that are reached.

use std::rc::Rc;

use isa_ir::{Function, FunctionId, Op as IrOp, Type as Scalar};
use rustc_hash::FxHashSet;
use spirv::{Decoration, FunctionParameterAttribute, Op};

use super::translator::Translator;
use super::types::Type;
use super::{Reader, Symbol, Unit};
use crate::Module;
use crate::error::{Result, rejected};
use crate::module::{Id, Index, LinkageKind, instructions};

pub(super) struct Signature {
    pub result: Rc<Type>,
    pub parameters: Vec<Parameter>,
}

pub(super) struct Parameter {
    pub id: Id,
    pub ty: Rc<Type>,
    /// A pointer that stands for a copy of what it points to.
    pub is_by_value: bool,
    pub declared_alignment: Option<u32>,
}

pub(super) fn has_attribute(index: &Index, id: Id, attribute: FunctionParameterAttribute) -> bool {
    (index.decorations(id, Decoration::FuncParamAttr))
        .any(|operands| operands == [attribute as u32])
}

pub(super) fn check_definitions_are_unique(modules: &[&Module]) -> Result<()> {
    let (mut kernels, mut exports) = (FxHashSet::default(), FxHashSet::default());
    for index in modules.iter().map(|module| &module.index) {
        for name in index
            .entry_points
            .iter()
            .map(|entry_point| &entry_point.name)
        {
            if !kernels.insert(name) {
                return Err(rejected!("kernel `{name}` is defined twice"));
            }
        }
        for (name, &id) in &index.exports {
            // The translator exports its expansions of LLVM's intrinsics from every module.
            let is_repeatable = name.starts_with("spirv.llvm_")
                || (index.linkage(id)).is_some_and(|linkage| linkage.kind != LinkageKind::Export);
            if !is_repeatable && !exports.insert(name) {
                return Err(rejected!("`{name}` is defined twice"));
            }
        }
    }
    Ok(())
}

impl Reader<'_> {
    pub(super) fn name_of(&self, symbol: Symbol) -> String {
        let index = &self.module(symbol.unit).index;
        (index.linkage(symbol.id).map(|linkage| linkage.name.clone()))
            .or_else(|| index.name(symbol.id))
            .unwrap_or_else(|| format!("%{}", symbol.id))
    }

    /// The definition that a function or variable stands for, if there is one.
    pub(super) fn resolve(&self, symbol: Symbol) -> Option<Symbol> {
        let linkage = self.module(symbol.unit).index.linkage(symbol.id);
        let Some(import) = linkage.filter(|linkage| linkage.kind == LinkageKind::Import) else {
            return Some(symbol);
        };
        let is_library = |unit| Some(unit) == self.library;
        (0..self.modules.len())
            .map(Unit)
            .filter(|&unit| is_library(unit) == is_library(symbol.unit))
            .find_map(|unit| {
                let id = *self.module(unit).index.exports.get(&import.name)?;
                Some(Symbol { unit, id })
            })
    }

    pub(super) fn signature(&mut self, function: Symbol) -> Result<Signature> {
        let unit = function.unit;
        let index = self.module(unit).index.clone();
        let words = index.function_words(function.id)?;
        let id = index.definition(function.id)?.word(0)?;
        let result = self.type_of(Symbol { unit, id })?;
        let mut parameters = Vec::new();
        for instruction in instructions(words) {
            let instruction = instruction?;
            match instruction.op {
                Op::FunctionParameter => {
                    let (type_id, id) = (instruction.word(0)?, instruction.word(1)?);
                    parameters.push(Parameter {
                        id,
                        ty: self.type_of(Symbol { unit, id: type_id })?,
                        is_by_value: has_attribute(&index, id, FunctionParameterAttribute::ByVal),
                        declared_alignment: index.decoration(id, Decoration::Alignment),
                    });
                }
                Op::Label => break,
                _ => self.charge(1)?,
            }
        }
        self.charge(parameters.len())?;
        Ok(Signature { result, parameters })
    }

    /// The IR function for a definition. Its body follows in [`Self::read_declared_functions`].
    pub(super) fn declare(&mut self, function: Symbol) -> Result<FunctionId> {
        if let Some(&declared) = self.functions.get(&function) {
            return Ok(declared);
        }
        let signature = self.signature(function)?;
        let mut parameters = Vec::new();
        for parameter in &signature.parameters {
            self.charge(parameter.ty.parts()?.len())?;
            parameters.extend(parameter.ty.scalars()?);
        }
        let results: Vec<Scalar> = signature.result.scalars()?.collect();
        let name = self.name_of(function);
        let declared = (self.ir).add_function(Function::new(name, &parameters, &results));
        self.functions.insert(function, declared);
        self.unread_functions.push((function, declared));
        Ok(declared)
    }

    pub(super) fn read_declared_functions(&mut self) -> Result<()> {
        while let Some((symbol, id)) = self.unread_functions.pop() {
            let mut function = self.ir[id].clone();
            let index = self.module(symbol.unit).index.clone();
            Translator::new(self, symbol.unit, &index, &mut function)
                .read_body(symbol.id)
                .map_err(|error| error.within(format!("function `{}`", function.name)))?;
            self.ir[id] = function;
        }
        Ok(())
    }

    /// `kernel` and all that it calls.
    pub(super) fn reached_functions(&self, kernel: FunctionId) -> FxHashSet<FunctionId> {
        let (mut reached, mut pending) = (FxHashSet::from_iter([kernel]), vec![kernel]);
        while let Some(id) = pending.pop() {
            let function = &self.ir[id];
            for inst in function.block_ids().flat_map(|block| function.insts(block)) {
                if let IrOp::Call(callee) = inst.op
                    && reached.insert(callee)
                {
                    pending.push(callee);
                }
            }
        }
        reached
    }
}
