//! Module-scope variables: their places, and the initial bytes of the data segment.

use std::rc::Rc;

use isa_ir::{Def, Function, LocalId, Op as IrOp, Space, Value, eval};
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use super::translator::Translator;
use super::types::{Kind, Type};
use super::{Reader, Symbol};
use crate::error::{Result, malformed, rejected, unsupported};

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// An offset in the data segment.
    Data(u64),
    Local(LocalId),
}

pub(super) struct Initializer {
    constant: Symbol,
    ty: Rc<Type>,
    offset: u64,
}

/// A scalar that is known before the program is loaded.
#[derive(Clone, Copy, Default)]
struct Known {
    bits: u64,
    /// The data segment's address is yet to be added.
    is_relative: bool,
}

impl Reader<'_> {
    pub(super) fn place_of(&mut self, variable: Symbol) -> Result<Place> {
        let variable = (self.resolve(variable))
            .ok_or_else(|| rejected!("variable `{}` is not defined", self.name_of(variable)))?;
        if let Some(&place) = self.variables.get(&variable) {
            return Ok(place);
        }
        let place = (self.allocate(variable))
            .map_err(|error| error.within(format!("variable `{}`", self.name_of(variable))))?;
        self.variables.insert(variable, place);
        Ok(place)
    }

    fn allocate(&mut self, variable: Symbol) -> Result<Place> {
        let unit = variable.unit;
        let index = self.module(unit).index.clone();
        let definition = index.definition(variable.id)?;
        if definition.op != Op::Variable {
            return Err(malformed!("Op{:?} is linked as a variable", definition.op));
        }
        let pointer = self.type_of(Symbol {
            unit,
            id: definition.word(0)?,
        })?;
        let ty = self.pointee(&pointer)?;
        let align = ty.variable_alignment(index.decoration(variable.id, Decoration::Alignment))?;
        let is_template =
            pointer.space() == Some(Space::Private) && definition.optional(3).is_some();
        match pointer.space() {
            Some(Space::Local) => {
                let size = within_limit("local", ty.size, isa_abi::MAX_LOCAL_BYTES)?;
                Ok(Place::Local(self.ir.add_local(size, align)))
            }
            space if is_template || matches!(space, Some(Space::Global | Space::Constant)) => {
                if u64::from(align) > isa_abi::BUFFER_ALIGNMENT {
                    return Err(unsupported!("a program-scope alignment of {align}"));
                }
                let bytes = &mut self.ir.data.bytes;
                let offset = (bytes.len() as u64).next_multiple_of(align.into());
                let end = offset + ty.size.max(1);
                let end = within_limit("program-scope", end, isa_abi::MAX_DATA_BYTES)?;
                bytes.resize(end as usize, 0);
                if let Some(id) = definition.optional(3) {
                    let constant = Symbol { unit, id };
                    (self.unwritten_initializers).push(Initializer {
                        constant,
                        ty,
                        offset,
                    });
                }
                Ok(Place::Data(offset))
            }
            _ => Err(unsupported!("a private variable at program scope")),
        }
    }

    /// Writes initialisers, and those of the variables that they point to.
    pub(super) fn write_initializers(&mut self) -> Result<()> {
        while let Some(Initializer {
            constant,
            ty,
            offset,
        }) = self.unwritten_initializers.pop()
        {
            self.write_constant(constant, &ty, offset)?;
        }
        Ok(())
    }

    fn write_constant(&mut self, constant: Symbol, ty: &Type, offset: u64) -> Result<()> {
        self.charge(1)?;
        let index = self.module(constant.unit).index.clone();
        let definition = index.definition(constant.id)?;
        match (definition.op, &ty.kind) {
            (Op::ConstantNull | Op::Undef, _) => {}
            (Op::Constant, Kind::Scalar(scalar)) => {
                self.write_bytes(offset, literal(definition.rest(2)), scalar.bytes());
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                if definition.rest(2).len() as u64 != ty.member_count() {
                    return Err(malformed!("an initialiser does not match its variable"));
                }
                for (position, &id) in (0..).zip(definition.rest(2)) {
                    let (member, item) = (ty.member(position)?, Symbol { id, ..constant });
                    self.nested(|r| r.write_constant(item, &member.ty, offset + member.offset))?;
                }
            }
            _ => {
                for (part, known) in ty.parts()?.iter().zip(self.evaluate(constant)?) {
                    let at = offset + part.offset;
                    self.write_bytes(at, known.bits, part.scalar.bytes());
                    match (known.is_relative, part.scalar.bits()) {
                        (false, _) => {}
                        (true, 64) => self.ir.data.relocations.push(at as usize),
                        (true, _) => return Err(not_constant()),
                    }
                }
            }
        }
        Ok(())
    }

    fn write_bytes(&mut self, offset: u64, bits: u64, count: u32) {
        let bytes = &bits.to_le_bytes()[..count as usize];
        self.ir.data.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub(super) fn integer_constant(&mut self, constant: Symbol) -> Result<u64> {
        match self.evaluate(constant)?[..] {
            [
                Known {
                    bits,
                    is_relative: false,
                },
            ] => Ok(bits),
            _ => Err(malformed!("%{} is not an integer constant", constant.id)),
        }
    }

    /// Translates a constant as if a function used it, and runs the instructions.
    fn evaluate(&mut self, constant: Symbol) -> Result<Vec<Known>> {
        let mut scratch = Function::new("constant", &[], &[]);
        let index = self.module(constant.unit).index.clone();
        let value =
            Translator::new(self, constant.unit, &index, &mut scratch).value(constant.id)?;
        let mut results = FxHashMap::default();
        let known = |results: &FxHashMap<Value, Known>, value| match scratch.def(value) {
            Def::Const(bits) => Known {
                bits,
                is_relative: false,
            },
            _ => results.get(&value).copied().unwrap_or_default(),
        };
        for inst in scratch.insts(Function::ENTRY) {
            let (&[first, ..], &[result]) = (&inst.args[..], &inst.results[..]) else {
                return Err(not_constant());
            };
            let (from, to) = (scratch.ty(first), scratch.ty(result));
            let args: Vec<Known> = inst.args.iter().map(|&arg| known(&results, arg)).collect();
            let relative: Vec<bool> = args.iter().map(|arg| arg.is_relative).collect();
            let bits: Vec<u64> = args.iter().map(|arg| arg.bits).collect();
            let is_relative = match (inst.op, &relative[..]) {
                // Constants load nothing but the address of the data segment.
                (IrOp::Load(_), _) => {
                    results.insert(
                        result,
                        Known {
                            bits: 0,
                            is_relative: true,
                        },
                    );
                    continue;
                }
                (IrOp::Bitcast | IrOp::SpaceCast, [true]) => true,
                (IrOp::PtrAdd | IrOp::Add | IrOp::Sub, [true, false]) => true,
                (IrOp::Add, [false, true]) => true,
                (IrOp::Sub | IrOp::ICmp(..), [true, true]) => false,
                (IrOp::Select, &[false, if_true, if_false]) => {
                    [if_false, if_true][usize::from(bits[0] != 0)]
                }
                _ if relative.contains(&true) => return Err(not_constant()),
                _ => false,
            };
            let bits = eval::evaluate(inst.op, from, to, &bits).ok_or_else(not_constant)?;
            results.insert(result, Known { bits, is_relative });
        }
        Ok(value
            .parts
            .iter()
            .map(|&part| known(&results, part))
            .collect())
    }
}

fn not_constant() -> crate::Error {
    rejected!("an initialiser cannot be computed before the program is loaded")
}

/// The number in one or two words.
pub(super) fn literal(words: &[u32]) -> u64 {
    (words.iter().take(2).rev()).fold(0, |bits, &word| bits << 32 | u64::from(word))
}

pub(super) fn within_limit(memory: &str, bytes: u64, limit: u32) -> Result<u32> {
    match bytes <= limit.into() {
        true => Ok(bytes as u32),
        false => Err(rejected!(
            "{bytes} bytes of {memory} memory exceed the limit of {limit}"
        )),
    }
}
