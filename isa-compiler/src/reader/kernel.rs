//! A kernel's arguments and attributes, and the IR function that a launch enters.

use isa_abi::{ARGUMENTS_OFFSET, Arg, ArgKind, Kernel, MAX_ARGUMENT_BYTES, MAX_GROUP_SIZE};
use isa_ir::{Access, Function, KernelInfo, PointerArg, Space, Values};
use spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, Op};

use super::symbols::{Parameter, has_attribute};
use super::translator::{Translator, one};
use super::types::Kind;
use super::{Reader, Symbol, Unit};
use crate::builtins::collectives::SUB_GROUP_SIZE;
use crate::builtins::printf;
use crate::error::{Result, malformed, rejected, unsupported};
use crate::module::{EntryPoint, Id, Index, instructions};

/// The widest load from the bank. Arguments need no more alignment there.
const BANK_ALIGNMENT: u32 = 16;
const DESCRIPTOR_BYTES: u64 = size_of::<isa_abi::ImageDescriptor>() as u64;
/// Programs cast local arguments to wider types than they declare.
const LOCAL_ARGUMENT_ALIGNMENT: u32 = 16;

impl Reader<'_> {
    pub(super) fn read_kernel(&mut self, unit: Unit, entry_point: &EntryPoint) -> Result<Kernel> {
        let index = self.module(unit).index.clone();
        let mut kernel = Kernel {
            name: entry_point.name.clone(),
            bank_bytes: ARGUMENTS_OFFSET,
            ..Kernel::default()
        };
        self.read_attributes(unit, &index, entry_point.function, &mut kernel)?;
        let id = wrapped_function(&index, entry_point.function).unwrap_or(entry_point.function);
        let body = Symbol { unit, id };
        let signature = self.signature(body)?;
        if signature.result.part_count != 0 {
            return Err(malformed!("a kernel returns a value"));
        }
        let callee = self.declare(body)?;

        let mut function = Function::new(kernel.name.clone(), &[], &[]);
        let mut info = KernelInfo {
            // A kernel that asks for an impossible size builds, and fails when it is enqueued.
            required_group_size: kernel.required_group_size.filter(|size| {
                (1..=MAX_GROUP_SIZE).contains(&size.iter().copied().fold(1, u32::saturating_mul))
            }),
            has_partial_groups: !self.options.uniform_groups,
            ..KernelInfo::default()
        };
        let mut translator = Translator::new(self, unit, &index, &mut function);
        let mut arguments = Values::new();
        for parameter in &signature.parameters {
            let arg = translator.place_argument(parameter, &mut kernel)?;
            arguments.extend(translator.load_argument(parameter, &arg, &mut info)?);
            kernel.args.push(arg);
        }
        translator.b.call(callee, &arguments, &[]);
        translator.b.ret(&[]);
        function.kernel = Some(info);
        let entry = self.ir.add_function(function);
        apply_argument_notes(&index, &mut kernel);

        self.read_declared_functions()?;
        self.write_initializers()?;
        let reached = self.reached_functions(entry);
        kernel.prints = reached.iter().any(|&id| printf::is_used_by(&self.ir[id]));
        Ok(kernel)
    }

    fn read_attributes(
        &mut self,
        unit: Unit,
        index: &Index,
        function: Id,
        kernel: &mut Kernel,
    ) -> Result<()> {
        let mut attributes = Vec::new();
        for instruction in index.execution_modes(function) {
            let mode = instruction.enumerant(1, ExecutionMode::from_u32)?;
            let mut operand = |position: usize| match instruction.word(2 + position)? {
                id if instruction.op == Op::ExecutionModeId => {
                    let number = self.integer_constant(Symbol { unit, id })?;
                    Ok(u32::try_from(number).unwrap_or(u32::MAX))
                }
                number => Result::Ok(number),
            };
            match mode {
                ExecutionMode::LocalSize | ExecutionMode::LocalSizeId => {
                    let size @ [x, y, z] = [operand(0)?, operand(1)?, operand(2)?];
                    kernel.required_group_size = Some(size);
                    attributes.push(format!("reqd_work_group_size({x},{y},{z})"));
                }
                ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId => {
                    let [x, y, z] = [operand(0)?, operand(1)?, operand(2)?];
                    attributes.push(format!("work_group_size_hint({x},{y},{z})"));
                }
                ExecutionMode::VecTypeHint => {
                    let note = format!("{}.{}", crate::UNSIGNED_HINT_NOTE, kernel.name);
                    let is_unsigned = index.argument_notes.contains_key(&note);
                    let sign = if is_unsigned { "u" } else { "" };
                    let hinted = hinted_type(operand(0)?)?;
                    attributes.push(format!("vec_type_hint({sign}{hinted})"));
                }
                ExecutionMode::SubgroupsPerWorkgroup | ExecutionMode::SubgroupsPerWorkgroupId => {
                    kernel.required_sub_groups = Some(operand(0)?);
                }
                ExecutionMode::SubgroupSize if operand(0)? != SUB_GROUP_SIZE => {
                    return Err(unsupported!("a sub-group size of {}", operand(0)?));
                }
                ExecutionMode::SubgroupSize | ExecutionMode::ContractionOff => {}
                other => return Err(unsupported!("the execution mode {other:?}")),
            }
        }
        kernel.attributes = attributes.join(" ");
        Ok(())
    }
}

impl Translator<'_, '_> {
    /// How an argument is passed, and the bytes and alignment that it takes in the bank.
    fn classify_argument(&mut self, parameter: &Parameter) -> Result<(ArgKind, u64, u32)> {
        let ty = &parameter.ty;
        let by_value = |size: u64, align| (ArgKind::Value { size: size as u32 }, size, align);
        Ok(match (&ty.kind, ty.space()) {
            // Even a packed structure is copied in wide pieces.
            _ if parameter.is_by_value => by_value(self.reader.pointee(ty)?.size, BANK_ALIGNMENT),
            (_, Some(Space::Global)) => (ArgKind::Global, 8, 8),
            (_, Some(Space::Constant)) => (ArgKind::Constant, 8, 8),
            (_, Some(Space::Local)) => {
                let align = self.reader.pointee(ty)?.align.max(LOCAL_ARGUMENT_ALIGNMENT);
                (ArgKind::Local { align }, 4, 4)
            }
            (&Kind::Image { shape, access }, _) => {
                (ArgKind::Image { shape, access }, DESCRIPTOR_BYTES, 8)
            }
            (Kind::Sampler, _) => (ArgKind::Sampler, 4, 4),
            (Kind::Scalar(_) | Kind::Vector { .. } | Kind::Struct(_) | Kind::Array { .. }, _) => {
                by_value(ty.size, ty.align.min(BANK_ALIGNMENT))
            }
            _ => {
                return Err(malformed!(
                    "argument %{} has a forbidden type",
                    parameter.id
                ));
            }
        })
    }

    /// Gives the next argument its place in the bank.
    fn place_argument(&mut self, parameter: &Parameter, kernel: &mut Kernel) -> Result<Arg> {
        let (kind, size, align) = self.classify_argument(parameter)?;
        let offset = kernel.bank_bytes.next_multiple_of(align);
        let kinds = kernel.args.iter().map(|arg| arg.kind).chain([kind]);
        let images = kinds
            .filter(|kind| matches!(kind, ArgKind::Image { .. }))
            .count() as u64;
        let uncounted = images * (DESCRIPTOR_BYTES - 8);
        if u64::from(offset - ARGUMENTS_OFFSET) + size - uncounted > MAX_ARGUMENT_BYTES.into() {
            return Err(rejected!(
                "the arguments take more than {MAX_ARGUMENT_BYTES} bytes"
            ));
        }
        kernel.bank_bytes = offset + size.max(1) as u32;

        let is_pointer = parameter.ty.space().is_some() && !parameter.is_by_value;
        let has = |attribute| is_pointer && has_attribute(self.index, parameter.id, attribute);
        Ok(Arg {
            kind,
            offset,
            name: self.index.name(parameter.id).unwrap_or_default(),
            type_name: String::new(),
            is_const: kind == ArgKind::Constant || has(FunctionParameterAttribute::NoWrite),
            is_restrict: has(FunctionParameterAttribute::NoAlias),
            is_volatile: is_pointer && self.index.is_decorated(parameter.id, Decoration::Volatile),
        })
    }

    fn load_argument(
        &mut self,
        parameter: &Parameter,
        arg: &Arg,
        info: &mut KernelInfo,
    ) -> Result<Values> {
        let (offset, restrict) = (arg.offset, arg.is_restrict);
        let address = self.b.bank_address(offset);
        let access = Access::aligned(BANK_ALIGNMENT).at_offset(offset);
        let pointer_alignment = match arg.kind {
            _ if parameter.is_by_value => {
                return self
                    .copy_of_argument(address, access.align, parameter)
                    .map(one);
            }
            // A descriptor starts with its texels' address.
            ArgKind::Image { .. } => Some(1),
            ArgKind::Local { align } => Some(align),
            // A pointer into shared virtual memory is aligned only as its type promises.
            ArgKind::Global | ArgKind::Constant => Some(self.reader.pointee(&parameter.ty)?.align),
            ArgKind::Value { .. } | ArgKind::Sampler => None,
        };
        info.pointer_args
            .extend(pointer_alignment.map(|align| PointerArg {
                offset,
                align,
                restrict,
            }));
        match arg.kind {
            ArgKind::Image { .. } => Ok(one(address)),
            _ => self.load(&parameter.ty, address, access),
        }
    }
}

/// The function that an entry point calls, if all it does is to hand on its parameters.
fn wrapped_function(index: &Index, entry_point: Id) -> Option<Id> {
    let (mut parameters, mut callee) = (Vec::new(), None);
    for instruction in instructions(index.function_words(entry_point).ok()?) {
        let instruction = instruction.ok()?;
        match instruction.op {
            Op::Function | Op::Label | Op::Return => {}
            Op::FunctionParameter => parameters.push(instruction.optional(1)?),
            Op::FunctionCall if callee.is_none() && instruction.rest(3) == parameters => {
                callee = instruction.optional(2);
            }
            _ => return None,
        }
    }
    // Only the translator's wrappers repeat the attributes of their parameters in the callee.
    let is_own_body = |name: &str| {
        (index.entry_points.iter()).any(|entry| entry.function == entry_point && entry.name == name)
    };
    callee.filter(|&callee| {
        index.linkage(callee).is_some_and(|linkage| {
            index.exports.get(&linkage.name) == Some(&callee) && is_own_body(&linkage.name)
        })
    })
}

/// Takes the arguments' types and qualifiers as the source spelt them, if the module says.
fn apply_argument_notes(index: &Index, kernel: &mut Kernel) {
    let note = |topic: &str| {
        let note = index
            .argument_notes
            .get(&format!("{topic}.{}", kernel.name));
        note.into_iter().flat_map(|note| note.split(','))
    };
    for (arg, type_name) in kernel.args.iter_mut().zip(note("kernel_arg_type")) {
        arg.type_name = type_name.into();
    }
    for (arg, qualifiers) in kernel.args.iter_mut().zip(note("kernel_arg_type_qual")) {
        let has = |qualifier| qualifiers.split(' ').any(|word| word == qualifier);
        arg.is_const = has("const") || arg.kind == ArgKind::Constant;
        arg.is_restrict = has("restrict");
        arg.is_volatile = has("volatile");
    }
}

fn hinted_type(hint: u32) -> Result<String> {
    let names = ["char", "short", "int", "long", "half", "float", "double"];
    let lane = (names.get(hint as usize & 0xffff))
        .ok_or_else(|| malformed!("the vector type hint {hint:#x} is unknown"))?;
    Ok(match hint >> 16 {
        0 | 1 => lane.to_string(),
        lanes => format!("{lane}{lanes}"),
    })
}
