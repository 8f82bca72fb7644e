//! Image reads, writes and sampling, as loads and stores steered by an [`ImageDescriptor`].
//!
//! No coordinate leads outside the image: a read is clamped, and a write is dropped.

use std::mem::offset_of;

use isa_abi::{ImageDescriptor, ImageFormat, ImageShape, sampler};
use isa_ir::Sign::{Signed, Unsigned};
use isa_ir::{Access, Builder, Cond, Op, Round, Space, Type, Unroll, Value, Values};

use super::{Shorthand, float, memory};

const ALPHA: usize = 3;

/// Red, green, blue and alpha: all i32 or all f32.
pub type Color = [Value; 4];

#[derive(Clone, Copy)]
pub struct Image {
    pub shape: ImageShape,
    /// A pointer into the bank.
    pub descriptor: Value,
}

/// Reads a field of the descriptor, or an element of one. Small integers become i32.
macro_rules! field {
    ($image:expr, $b:expr, $ty:expr, $($field:ident).+ $([$index:expr])?) => {
        $image.field($b, $ty, offset_of!(ImageDescriptor, $($field).+) $(+ $index * $ty.bytes() as usize)?)
    };
}

impl Image {
    fn field(self, b: &mut Builder, ty: Type, offset: usize) -> Value {
        let address = b.ptr_offset(self.descriptor, offset as i64);
        let value = b.load(ty, address, Access::aligned(ty.bytes()));
        if ty.bits() < 32 {
            b.resize(value, Type::I32, Unsigned)
        } else {
            value
        }
    }

    pub fn coordinate_count(self) -> usize {
        self.shape.dimensions() + usize::from(self.shape.is_array())
    }

    pub fn extent(self, b: &mut Builder, axis: usize) -> Value {
        field!(self, b, Type::I32, extent[axis])
    }

    /// As SPIR-V numbers it.
    pub fn order(self, b: &mut Builder) -> Value {
        let order = field!(self, b, Type::I16, format.order);
        b.op_imm(Op::Sub, order, ImageFormat::FIRST_ORDER.into())
    }

    /// As SPIR-V numbers it.
    pub fn channel_type(self, b: &mut Builder) -> Value {
        let channel_type = field!(self, b, Type::I16, format.channel_type);
        b.op_imm(
            Op::Sub,
            channel_type,
            ImageFormat::FIRST_CHANNEL_TYPE.into(),
        )
    }

    fn is_signed(self, b: &mut Builder) -> Value {
        let flag = field!(self, b, Type::I8, format.is_signed);
        b.differs(flag, 0)
    }

    /// The bits of a word that a channel leaves unused.
    fn spare_bits(self, b: &mut Builder) -> Value {
        let (word, bytes) = (b.i32(4), field!(self, b, Type::I8, format.channel_bytes));
        let spare = b.sub(word, bytes);
        b.op_imm(Op::Shl, spare, 3)
    }

    /// Chooses by the channel type among the forms that a float may be stored in.
    fn by_float_storage(
        self,
        b: &mut Builder,
        normalized: Value,
        half: Value,
        single: Value,
    ) -> Value {
        let bytes = field!(self, b, Type::I8, format.channel_bytes);
        let flag = field!(self, b, Type::I8, format.is_float);
        let (is_half, is_float) = (b.equals(bytes, 2), b.differs(flag, 0));
        let float = b.select(is_half, half, single);
        b.select(is_float, float, normalized)
    }

    fn texel_address(self, b: &mut Builder, position: &[Value]) -> Value {
        let mut address = field!(self, b, Type::Ptr(Space::Global), address);
        let texel_bytes = field!(self, b, Type::I8, format.texel_bytes);
        for (axis, &index) in position.iter().enumerate() {
            let pitch = match axis {
                0 => texel_bytes,
                1 if self.shape.dimensions() > 1 => field!(self, b, Type::I32, row_pitch),
                _ => field!(self, b, Type::I64, slice_pitch),
            };
            // This changes no pitch, but shows a variant that whole texels can be moved at once.
            let unit = b.resize(texel_bytes, b.ty(pitch), Unsigned);
            let whole_texels = b.neg(unit);
            let pitch = b.and(pitch, whole_texels);
            let [index, pitch] = [index, pitch].map(|n| b.resize(n, Type::I64, Unsigned));
            let offset = b.mul(index, pitch);
            address = b.ptr_add(address, offset);
        }
        address
    }

    /// Whether an i32 position lies outside the image along one of its first `axes`.
    fn is_outside(self, b: &mut Builder, position: &[Value], axes: usize) -> Value {
        let beyond = |axis| {
            let extent = self.extent(b, axis);
            b.icmp(Cond::GE, Unsigned, position[axis], extent)
        };
        let beyond: Values = (0..axes).map(beyond).collect();
        b.fold(Op::Or, &beyond)
    }

    /// The channel at a byte address, extended to an i32.
    fn load_channel(self, b: &mut Builder, address: Value) -> Value {
        let low_bits = memory::address(b, address, Type::I32);
        let misalignment = b.op_imm(Op::And, low_bits, 3);
        let back = b.neg(misalignment);
        let word_address = b.ptr_add(address, back);
        let word = b.load(Type::I32, word_address, Access::aligned(4));
        let (spare, below) = (self.spare_bits(b), b.op_imm(Op::Shl, misalignment, 3));
        let above = b.sub(spare, below);
        let at_top = b.op(Op::Shl, &[word, above]);
        let [signed, unsigned] =
            [Signed, Unsigned].map(|sign| b.op(Op::Shr(sign), &[at_top, spare]));
        let is_signed = self.is_signed(b);
        b.select(is_signed, signed, unsigned)
    }

    fn decode_float(self, b: &mut Builder, stored: Value) -> Value {
        let whole = b.typed(
            Op::IntToFloat(Signed, Round::NearestEven),
            Type::F32,
            &[stored],
        );
        let scale = field!(self, b, Type::F32, format.scale);
        let normalized = b.fmul(whole, scale);
        let (is_signed, raised) = (self.is_signed(b), b.float_op(Op::FMax, normalized, -1.0));
        let normalized = b.select(is_signed, raised, normalized);
        let half = b.bitcast(stored, Type::F16);
        let (half, single) = (
            float::convert(b, half, Type::F32),
            b.bitcast(stored, Type::F32),
        );
        self.by_float_storage(b, normalized, half, single)
    }

    /// The texel at an i32 position. Outside the image it is the nearest one, or the border.
    fn fetch(self, b: &mut Builder, position: &[Value], has_border: Value, lane: Type) -> Color {
        let is_outside = self.is_outside(b, position, self.shape.dimensions());
        let is_border = b.and(is_outside, has_border);
        let clamp = |(axis, &index)| {
            let extent = self.extent(b, axis);
            let (last, index) = (
                b.op_imm(Op::Sub, extent, 1),
                b.op_imm(Op::Max(Signed), index, 0),
            );
            b.op(Op::Min(Signed), &[index, last])
        };
        let inside: Values = position.iter().enumerate().map(clamp).collect();
        let texel = self.texel_address(b, &inside);
        std::array::from_fn(|channel| {
            let offset = field!(self, b, Type::I8, format.offsets[channel]);
            let is_absent = b.equals(offset, ImageFormat::ABSENT.into());
            let offset = b.replace_if(is_absent, 0, offset);
            let address = b.ptr_add(texel, offset);
            let stored = self.load_channel(b, address);
            let stored = b.replace_if(is_border, 0, stored);
            let (value, opaque) = match lane {
                Type::F32 => (self.decode_float(b, stored), 1f32.to_bits()),
                _ => (stored, 1),
            };
            b.replace_if(
                is_absent,
                if channel == ALPHA { opaque.into() } else { 0 },
                value,
            )
        })
    }

    /// Reads at i32 or f32 coordinates. `lane` is i32 or f32.
    pub fn sample(
        self,
        b: &mut Builder,
        sampler: Value,
        coordinates: &[Value],
        lane: Type,
    ) -> Color {
        let has_border = addresses_by(b, sampler, sampler::ADDRESS_CLAMP);
        if b.ty(coordinates[0]) == Type::I32 {
            return self.fetch(b, coordinates, has_border, lane);
        }
        let dimensions = self.shape.dimensions();
        let in_texels = |axis| self.in_texels(b, sampler, axis, coordinates[axis]);
        let point: Values = (0..dimensions).map(in_texels).collect();
        let layer = coordinates
            .get(dimensions)
            .map(|&layer| to_index(b, layer, Round::NearestEven));
        let fetch_wrapped = |b: &mut Builder, position: Values| {
            let wrap = |(axis, index)| self.wrapped(b, sampler, axis, index);
            let position: Values = position
                .into_iter()
                .enumerate()
                .map(wrap)
                .chain(layer)
                .collect();
            self.fetch(b, &position, has_border, lane)
        };
        let nearest = |b: &mut Builder| {
            let position = point.iter().map(|&u| to_index(b, u, Round::Down)).collect();
            fetch_wrapped(b, position)
        };
        if lane != Type::F32 {
            return nearest(b);
        }
        let [if_linear, if_nearest, after] = [(); 3].map(|()| b.f.add_block());
        let is_linear = has_flag(b, sampler, sampler::FILTER_LINEAR);
        b.branch(is_linear, if_linear, if_nearest);
        b.block = if_linear;
        let color = interpolate(b, &point, fetch_wrapped);
        b.jump(after, &color);
        b.block = if_nearest;
        let color = nearest(b);
        b.jump(after, &color);
        b.block = after;
        [(); 4].map(|()| b.f.add_param(after, Type::F32))
    }

    /// Folds a repeating coordinate into the image, and scales a normalised one.
    fn in_texels(self, b: &mut Builder, sampler: Value, axis: usize, s: Value) -> Value {
        let whole = b.op(Op::FRound(Round::Down), &[s]);
        let repeated = b.fsub(s, whole);
        let half = b.float_op(Op::FMul, s, 0.5);
        let (periods, minus_two) = (
            b.op(Op::FRound(Round::NearestEven), &[half]),
            b.float_like(s, -2.0),
        );
        let from_mirror = b.fma(periods, minus_two, s);
        let mirrored = b.op(Op::FAbs, &[from_mirror]);
        let repeats = addresses_by(b, sampler, sampler::ADDRESS_REPEAT);
        let mirrors = addresses_by(b, sampler, sampler::ADDRESS_MIRRORED_REPEAT);
        let folded = b.select(repeats, repeated, s);
        let folded = b.select(mirrors, mirrored, folded);
        let extent = self.extent(b, axis);
        let extent = b.typed(
            Op::IntToFloat(Unsigned, Round::NearestEven),
            Type::F32,
            &[extent],
        );
        let (is_normalized, scaled) = (
            has_flag(b, sampler, sampler::NORMALIZED_COORDS),
            b.fmul(folded, extent),
        );
        b.select(is_normalized, scaled, folded)
    }

    /// Under a repeating sampler, the texel just past one edge is the one at the other.
    fn wrapped(self, b: &mut Builder, sampler: Value, axis: usize, index: Value) -> Value {
        let extent = self.extent(b, axis);
        let (is_before, last) = (b.top_bit(index), b.op_imm(Op::Sub, extent, 1));
        let is_after = b.icmp(Cond::GE, Signed, index, extent);
        let wrapped = b.select(is_before, last, index);
        let wrapped = b.replace_if(is_after, 0, wrapped);
        let repeats = addresses_by(b, sampler, sampler::ADDRESS_REPEAT);
        b.select(repeats, wrapped, index)
    }

    /// The bits to store for one channel, in the low end of an i32.
    fn encode(self, b: &mut Builder, value: Value) -> Value {
        let (all, spare, is_signed) = (b.i32(!0), self.spare_bits(b), self.is_signed(b));
        let unsigned_greatest = b.op(Op::Shr(Unsigned), &[all, spare]);
        let signed_greatest = b.op_imm(Op::Shr(Unsigned), unsigned_greatest, 1);
        let saturate = |b: &mut Builder, n: Value, non_negative: Value| {
            let least = b.not(signed_greatest);
            let raised = b.op(Op::Max(Signed), &[n, least]);
            let signed = b.op(Op::Min(Signed), &[raised, signed_greatest]);
            let unsigned = b.op(Op::Min(Unsigned), &[non_negative, unsigned_greatest]);
            b.select(is_signed, signed, unsigned)
        };
        if b.ty(value) == Type::I32 {
            return saturate(b, value, value);
        }
        let greatest = b.select(is_signed, signed_greatest, unsigned_greatest);
        let greatest = b.typed(
            Op::IntToFloat(Unsigned, Round::NearestEven),
            Type::F32,
            &[greatest],
        );
        let scaled = b.fmul(value, greatest);
        let (is_nan, whole) = (
            float::is_nan(b, value),
            to_index(b, scaled, Round::NearestEven),
        );
        let whole = b.replace_if(is_nan, 0, whole);
        let non_negative = b.op_imm(Op::Max(Signed), whole, 0);
        let normalized = saturate(b, whole, non_negative);
        let half = float::convert(b, value, Type::F16);
        let (half, single) = (b.bitcast(half, Type::I32), b.bits(value));
        self.by_float_storage(b, normalized, half, single)
    }

    /// Writes at an i32 position.
    pub fn write(self, b: &mut Builder, position: &[Value], color: Color) {
        let is_outside = self.is_outside(b, position, position.len());
        let is_inside = b.not(is_outside);
        b.only_if(is_inside, |b| {
            let texel = self.texel_address(b, position);
            let stored = color.map(|value| self.encode(b, value));
            let channel_bytes = field!(self, b, Type::I8, format.channel_bytes);
            for ty in [Type::I8, Type::I16, Type::I32] {
                let has_this_width = b.equals(channel_bytes, ty.bytes().into());
                b.only_if(has_this_width, |b| {
                    self.store_channels(b, texel, stored, ty)
                });
            }
        });
    }

    /// Red goes last, because it is what luminance and intensity keep in their shared place.
    fn store_channels(self, b: &mut Builder, texel: Value, stored: Color, ty: Type) {
        for (channel, bits) in stored.into_iter().enumerate().rev() {
            let offset = field!(self, b, Type::I8, format.offsets[channel]);
            let is_present = b.differs(offset, ImageFormat::ABSENT.into());
            b.only_if(is_present, |b| {
                let (address, bits) = (b.ptr_add(texel, offset), b.resize(bits, ty, Unsigned));
                b.store(address, &[bits], Access::aligned(ty.bytes()));
            });
        }
    }
}

fn has_flag(b: &mut Builder, sampler: Value, flag: u32) -> Value {
    let masked = b.op_imm(Op::And, sampler, flag.into());
    b.differs(masked, 0)
}

fn addresses_by(b: &mut Builder, sampler: Value, mode: u32) -> Value {
    let masked = b.op_imm(Op::And, sampler, sampler::ADDRESS_MASK.into());
    b.equals(masked, mode.into())
}

fn to_index(b: &mut Builder, coordinate: Value, round: Round) -> Value {
    b.typed(Op::FloatToInt(Signed, round), Type::I32, &[coordinate])
}

/// The weighted sum of the texels around `point`. Each bit of a corner's number is one axis.
fn interpolate(
    b: &mut Builder,
    point: &[Value],
    fetch: impl Fn(&mut Builder, Values) -> Color,
) -> Values {
    let split = |&u: &Value| {
        let from_centre = b.float_op(Op::FAdd, u, -0.5);
        let whole = b.op(Op::FRound(Round::Down), &[from_centre]);
        let first = to_index(b, whole, Round::Zero);
        let first = b.op_imm(Op::Min(Signed), first, i32::MAX as u64 - 1);
        let (far_weight, one) = (b.fsub(from_centre, whole), b.float_like(u, 1.0));
        (first, [b.fsub(one, far_weight), far_weight])
    };
    let axes: Vec<(Value, [Value; 2])> = point.iter().map(split).collect();
    let corners = [0, 1 << axes.len(), 1].map(|bound| b.i32(bound));
    let black = [b.float(Type::F32, 0.0); 4];
    b.counted_loop(corners, Unroll::Auto, &black, |b, corner, sums| {
        let (mut position, mut weights) = (Values::new(), Values::new());
        for (axis, (first, choices)) in (0..).zip(&axes) {
            let side = b.op_imm(Op::Shr(Unsigned), corner, axis);
            let side = b.op_imm(Op::And, side, 1);
            position.push(b.add(*first, side));
            weights.push(b.pick(choices, side));
        }
        let (weight, color) = (b.fold(Op::FMul, &weights), fetch(b, position));
        color
            .iter()
            .zip(sums)
            .map(|(&value, &sum)| b.fma(value, weight, sum))
            .collect()
    })
}
