//! Printing, in the syntax of NVIDIA's disassembler.

use std::fmt::{self, Display, Formatter};

use crate::layout::{Layout, Listing, Pass};
use crate::{Address, Control, INSTRUCTION_BYTES, Instruction, Pred, PredSrc, RZ, Reg};

impl Instruction {
    pub(crate) fn listing(mut self, address: u64) -> Listing {
        let mut listing = Listing {
            address,
            ..Listing::default()
        };
        Layout::walk(Pass::Print(&mut listing), 0, &mut self);
        listing
    }

    /// The text of the instruction at `address`, which is where branch targets count from.
    /// [`Display`] takes the address to be zero.
    pub fn text_at(&self, address: u64) -> String {
        let Listing {
            guard,
            name,
            alias,
            modifiers,
            operands,
            ..
        } = self.listing(address);
        let guard = guard.map(|guard| format!("@{guard} ")).unwrap_or_default();
        let space = if operands.is_empty() { "" } else { " " };
        format!(
            "{guard}{name}{alias}{}{space}{}",
            modifiers.concat(),
            operands.join(", ")
        )
    }
}

/// A line for each instruction: address, control bits, text.
pub fn listing(program: &[Instruction]) -> String {
    let line = |(index, instruction): (usize, &Instruction)| {
        let address = (index * INSTRUCTION_BYTES) as u64;
        format!(
            "/*{address:04x}*/ {}  {} ;\n",
            instruction.control,
            instruction.text_at(address)
        )
    };
    program.iter().enumerate().map(line).collect()
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.pad(&self.text_at(0))
    }
}

/// `[waits:read scoreboard:write scoreboard:reused sources:yield:stall]`.
impl Display for Control {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let marks = |mask: u8, names: &str| -> String {
            names
                .char_indices()
                .map(|(bit, name)| if mask >> bit & 1 == 1 { name } else { '-' })
                .collect()
        };
        let scoreboard = |number: Option<u8>| number.map_or("-".to_owned(), |n| n.to_string());
        write!(
            f,
            "[B{}:R{}:W{}:{}:{}:S{:02}]",
            marks(self.wait_mask, "012345"),
            scoreboard(self.read_scoreboard),
            scoreboard(self.write_scoreboard),
            marks(self.reuse, "abc"),
            if self.yields { 'Y' } else { '-' },
            self.stall
        )
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let file = if self.is_uniform() { "UR" } else { "R" };
        if self.is_zero() {
            write!(f, "{file}Z")
        } else {
            write!(f, "{file}{}", self.index())
        }
    }
}

impl Display for Pred {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let file = if self.is_uniform() { "UP" } else { "P" };
        if self.is_true() {
            write!(f, "{file}T")
        } else {
            write!(f, "{file}{}", self.index())
        }
    }
}

impl Display for PredSrc {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.not { "!" } else { "" }, self.pred)
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut terms = Vec::new();
        if let Some(descriptor) = self.descriptor {
            write!(f, "desc[{descriptor}]")?;
            terms.push(format!("{}.64", self.base));
        } else if self.base != RZ || self.uniform.is_none() && self.offset == 0 {
            terms.push(self.base.to_string());
        }
        terms.extend(self.uniform.map(|uniform| uniform.to_string()));
        if terms.is_empty() {
            // An offset alone is an address, and so unsigned.
            terms.push(Hex((self.offset & 0xff_ffff).into()).to_string());
        } else if self.offset != 0 {
            terms.push(Hex(self.offset.into()).to_string());
        }
        write!(f, "[{}]", terms.join("+"))
    }
}

/// Hexadecimal with a sign.
pub(crate) struct Hex(pub i64);

impl Display for Hex {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "{}{:#x}",
            if self.0 < 0 { "-" } else { "" },
            self.0.unsigned_abs()
        )
    }
}

/// How an immediate's bits are shown.
#[derive(Clone, Copy)]
pub(crate) enum Immediate {
    Unsigned,
    Signed,
    F32,
    F64,
    F16,
    F16x2,
}

impl Immediate {
    pub fn show(self, bits: u32) -> impl Display {
        fmt::from_fn(move |f| {
            let half = |bits: u32| {
                float(
                    half::f16::from_bits(bits as u16).to_f64(),
                    bits >> 15 & 1,
                    bits >> 9 & 1,
                )
            };
            f.write_str(&match self {
                Self::Unsigned => Hex(bits.into()).to_string(),
                Self::Signed => Hex((bits as i32).into()).to_string(),
                Self::F32 => float(f32::from_bits(bits).into(), bits >> 31, bits >> 22 & 1),
                Self::F64 => float(
                    f64::from_bits(u64::from(bits) << 32),
                    bits >> 31,
                    bits >> 19 & 1,
                ),
                Self::F16 => half(bits),
                Self::F16x2 => format!("{}, {}", half(bits >> 16), half(bits)),
            })
        })
    }
}

/// C's `%.20e` from a billion up, and `%.20g` below.
fn float(value: f64, sign_bit: u32, quiet_bit: u32) -> String {
    let sign = if sign_bit == 1 { '-' } else { '+' };
    if value.is_nan() {
        return format!("{sign}{}NAN", if quiet_bit == 1 { 'Q' } else { 'S' });
    } else if value.is_infinite() {
        return format!("{sign}INF");
    } else if value == 0.0 {
        return if sign_bit == 1 { "-0.0" } else { "0" }.to_owned();
    }
    let large = value.abs() >= 1e9;
    let scientific = format!("{value:.*e}", if large { 20 } else { 19 });
    let (digits, exponent) = scientific
        .split_once('e')
        .expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is a number");
    let trimmed = |digits: &str| {
        digits
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned()
    };
    match exponent {
        _ if large => format!("{digits}e{exponent:+03}"),
        ..-4 => format!("{}e{exponent:+03}", trimmed(digits)),
        _ => trimmed(&format!("{value:.*}", (19 - exponent) as usize)),
    }
}
