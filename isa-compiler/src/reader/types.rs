//! SPIR-V's types, laid out in memory as OpenCL C does and split into scalar parts.

use std::cell::OnceCell;
use std::rc::Rc;

use isa_abi::{ImageAccess, ImageShape};
use isa_ir::{Space, Type as Scalar};
use spirv::{Decoration, Op, StorageClass};

use super::images::image_kind;
use super::{MAX_NESTING, Reader, Symbol, Unit, too_deep};
use crate::EMPTY_ARRAY_LENGTH;
use crate::error::{Result, malformed, rejected, unsupported};
use crate::module::{Id, Index, Instruction};

/// The most scalars in a structure or array that is handled as one value.
const MAX_PARTS: u64 = 1 << 14;
const MAX_TYPE_BYTES: u64 = 1 << 48;
const POINTER_BYTES: u64 = 8;

#[derive(Debug)]
pub(super) struct Type {
    pub kind: Kind,
    pub size: u64,
    pub align: u32,
    /// Saturates.
    pub part_count: u64,
    depth: u32,
    parts: OnceCell<Vec<Part>>,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// `void`, or a structure that is only declared.
    Empty,
    Scalar(Scalar),
    /// The pointee is looked up when needed, because it may contain this pointer.
    Pointer {
        space: Space,
        pointee: Symbol,
    },
    Vector {
        lane: Rc<Type>,
        count: u64,
    },
    Array {
        element: Rc<Type>,
        count: u64,
    },
    Struct(Vec<Member>),
    /// Copies are done when they return, so an event holds nothing of interest.
    Event,
    /// A pointer to its descriptor.
    Image {
        shape: ImageShape,
        access: ImageAccess,
    },
    Sampler,
    SampledImage(ImageShape),
}

#[derive(Debug)]
pub(super) struct Member {
    pub ty: Rc<Type>,
    pub offset: u64,
    pub first_part: u64,
}

/// One scalar of a value, and its place in the value's bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub scalar: Scalar,
    pub offset: u64,
}

impl Type {
    fn new(kind: Kind, size: u64, align: u32, part_count: u64) -> Self {
        let depth = match &kind {
            Kind::Array { element, .. } => element.depth + 1,
            Kind::Struct(members) => members.iter().map(|m| m.ty.depth + 1).max().unwrap_or(0),
            _ => 0,
        };
        Self {
            kind,
            size,
            align,
            part_count,
            depth,
            parts: OnceCell::new(),
        }
    }

    fn single(kind: Kind, size: u64) -> Self {
        Self::new(kind, size, size as u32, 1)
    }

    fn of_scalar(scalar: Scalar) -> Self {
        Self::single(Kind::Scalar(scalar), scalar.bytes().into())
    }

    pub fn parts(&self) -> Result<&[Part]> {
        if self.part_count > MAX_PARTS {
            return Err(rejected!("a value has more than {MAX_PARTS} scalars"));
        }
        Ok(self.listed_parts())
    }

    fn listed_parts(&self) -> &[Part] {
        fn moved(ty: &Type, by: u64) -> impl Iterator<Item = Part> {
            ty.listed_parts().iter().map(move |part| Part {
                offset: part.offset + by,
                ..*part
            })
        }
        let only = |scalar| vec![Part { scalar, offset: 0 }];
        self.parts.get_or_init(|| match &self.kind {
            _ if self.part_count == 0 => Vec::new(),
            Kind::Empty => Vec::new(),
            Kind::Scalar(scalar) => only(*scalar),
            Kind::Pointer { space, .. } => only(Scalar::Ptr(*space)),
            Kind::Event => only(Scalar::I64),
            Kind::Image { .. } => only(Scalar::Ptr(Space::Bank)),
            Kind::Sampler => only(Scalar::I32),
            Kind::SampledImage(_) => [(Scalar::Ptr(Space::Bank), 0), (Scalar::I32, POINTER_BYTES)]
                .map(|(scalar, offset)| Part { scalar, offset })
                .into(),
            Kind::Vector { lane: item, count }
            | Kind::Array {
                element: item,
                count,
            } => (0..*count)
                .flat_map(|i| moved(item, i * item.size))
                .collect(),
            Kind::Struct(members) => members
                .iter()
                .flat_map(|m| moved(&m.ty, m.offset))
                .collect(),
        })
    }

    pub fn scalars(&self) -> Result<impl Iterator<Item = Scalar>> {
        Ok(self.parts()?.iter().map(|part| part.scalar))
    }

    /// Where a pointer points.
    pub fn space(&self) -> Option<Space> {
        match self.kind {
            Kind::Pointer { space, .. } => Some(space),
            _ => None,
        }
    }

    /// The type and number of the lanes of a scalar, pointer or vector.
    pub fn lanes(&self) -> Result<(Scalar, usize)> {
        match &self.kind {
            Kind::Scalar(_) | Kind::Pointer { .. } | Kind::Vector { .. } => {
                Ok((self.listed_parts()[0].scalar, self.part_count as usize))
            }
            _ => Err(malformed!("a scalar or vector type is expected")),
        }
    }

    /// A lane, element or member. The index of a lane or element is not checked.
    pub fn member(&self, index: u64) -> Result<Member> {
        match &self.kind {
            Kind::Vector { lane: item, .. } | Kind::Array { element: item, .. } => Ok(Member {
                ty: item.clone(),
                offset: item.size.wrapping_mul(index),
                first_part: item.part_count.saturating_mul(index),
            }),
            Kind::Struct(members) if let Some(member) = members.get(index as usize) => Ok(Member {
                ty: member.ty.clone(),
                ..*member
            }),
            _ => Err(malformed!("a type has no member {index}")),
        }
    }

    pub fn member_count(&self) -> u64 {
        match &self.kind {
            Kind::Vector { count, .. } | Kind::Array { count, .. } => *count,
            Kind::Struct(members) => members.len() as u64,
            _ => 0,
        }
    }

    /// An alignment for a variable that lets wide accesses reach it, through casts too.
    pub fn variable_alignment(&self, declared: Option<u32>) -> Result<u32> {
        let declared = checked_alignment(declared.unwrap_or(1))?;
        let widest_access = self.size.clamp(1, 16).next_power_of_two() as u32;
        Ok(self.align.max(declared).max(widest_access))
    }
}

pub(super) fn checked_alignment(align: u32) -> Result<u32> {
    match align.is_power_of_two() {
        true => Ok(align),
        false => Err(malformed!("the alignment {align} is not a power of two")),
    }
}

pub(super) fn space_of(class: StorageClass) -> Result<Space> {
    Ok(match class {
        StorageClass::CrossWorkgroup => Space::Global,
        StorageClass::UniformConstant => Space::Constant,
        StorageClass::Workgroup => Space::Local,
        // A built-in variable whose address is taken is copied to private memory.
        StorageClass::Function | StorageClass::Input => Space::Private,
        StorageClass::Generic => Space::Generic,
        other => return Err(unsupported!("the storage class {other:?}")),
    })
}

impl Reader<'_> {
    pub(super) fn type_of(&mut self, symbol: Symbol) -> Result<Rc<Type>> {
        if let Some(known) = self.types.get(&symbol) {
            return Ok(known.clone());
        }
        let index = self.module(symbol.unit).index.clone();
        let definition = index.definition(symbol.id)?;
        let ty = Rc::new(self.nested(|reader| reader.read_type(symbol.unit, &index, definition))?);
        if ty.depth > MAX_NESTING {
            return Err(too_deep());
        }
        if ty.size > MAX_TYPE_BYTES {
            return Err(rejected!("a type is larger than {MAX_TYPE_BYTES} bytes"));
        }
        self.types.insert(symbol, ty.clone());
        Ok(ty)
    }

    pub(super) fn pointee(&mut self, pointer: &Type) -> Result<Rc<Type>> {
        match pointer.kind {
            Kind::Pointer { pointee, .. } => self.type_of(pointee),
            _ => Err(malformed!("a pointer is expected")),
        }
    }

    fn read_type(&mut self, unit: Unit, index: &Index, definition: Instruction) -> Result<Type> {
        let operand = |position| definition.word(position).map(|id| Symbol { unit, id });
        Ok(match definition.op {
            Op::TypeVoid | Op::TypeOpaque => Type::new(Kind::Empty, 0, 1, 0),
            Op::TypeBool => Type::of_scalar(Scalar::I1),
            Op::TypeInt => match definition.word(1)? {
                bits @ (8 | 16 | 32 | 64) => Type::of_scalar(Scalar::int(bits)),
                bits => return Err(unsupported!("an integer of {bits} bits")),
            },
            Op::TypeFloat => match definition.rest(1) {
                [16] => Type::of_scalar(Scalar::F16),
                [32] => Type::of_scalar(Scalar::F32),
                [64] => Type::of_scalar(Scalar::F64),
                other => return Err(unsupported!("the float format {other:?}")),
            },
            Op::TypePointer => {
                let space = space_of(definition.enumerant(1, StorageClass::from_u32)?)?;
                let pointee = operand(2)?;
                Type::single(Kind::Pointer { space, pointee }, POINTER_BYTES)
            }
            Op::TypeVector => {
                let (lane, count) = (self.type_of(operand(1)?)?, u64::from(definition.word(2)?));
                if !matches!((&lane.kind, count), (Kind::Scalar(_), 1..=4 | 8 | 16)) {
                    return Err(malformed!("a vector must be 2, 3, 4, 8 or 16 scalars"));
                }
                let size = lane.size * count.next_power_of_two();
                Type::new(Kind::Vector { lane, count }, size, size as u32, count)
            }
            Op::TypeArray => {
                let element = self.type_of(operand(1)?)?;
                let count = match self.integer_constant(operand(2)?)? {
                    EMPTY_ARRAY_LENGTH => 0,
                    count => count,
                };
                let (size, align) = (element.size.saturating_mul(count), element.align);
                let part_count = element.part_count.saturating_mul(count);
                Type::new(Kind::Array { element, count }, size, align, part_count)
            }
            Op::TypeStruct => {
                let is_packed = index.is_decorated(definition.word(0)?, Decoration::CPacked);
                self.lay_out_struct(unit, definition.rest(1), is_packed)?
            }
            Op::TypeEvent => Type::single(Kind::Event, POINTER_BYTES),
            Op::TypeImage => Type::single(image_kind(definition)?, POINTER_BYTES),
            Op::TypeSampler => Type::single(Kind::Sampler, POINTER_BYTES),
            Op::TypeSampledImage => match self.type_of(operand(1)?)?.kind {
                Kind::Image { shape, .. } => Type::new(
                    Kind::SampledImage(shape),
                    2 * POINTER_BYTES,
                    POINTER_BYTES as u32,
                    2,
                ),
                _ => return Err(malformed!("a sampled image holds no image")),
            },
            Op::TypePipe | Op::TypeReserveId => return Err(unsupported!("a pipe")),
            Op::TypeQueue | Op::TypeDeviceEvent => return Err(unsupported!("device-side enqueue")),
            Op::TypeFunction => return Err(unsupported!("a pointer to a function")),
            op if op.is_type() => return Err(unsupported!("Op{op:?}")),
            op => return Err(malformed!("Op{op:?} is used as a type")),
        })
    }

    fn lay_out_struct(&mut self, unit: Unit, member_types: &[Id], is_packed: bool) -> Result<Type> {
        let (mut end, mut align, mut part_count) = (0u64, 1, 0u64);
        let mut members = Vec::new();
        for &id in member_types {
            let ty = self.type_of(Symbol { unit, id })?;
            let member_align = if is_packed { 1 } else { ty.align };
            // An instruction has under 2^16 members, so their sizes cannot overflow.
            let offset = end.next_multiple_of(member_align.into());
            let first_part = part_count;
            end = offset + ty.size;
            align = align.max(member_align);
            part_count = part_count.saturating_add(ty.part_count);
            members.push(Member {
                ty,
                offset,
                first_part,
            });
        }
        let size = end.next_multiple_of(align.into());
        Ok(Type::new(Kind::Struct(members), size, align, part_count))
    }
}
