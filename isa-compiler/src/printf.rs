//! Turns the records that kernels write into text, as OpenCL C's `printf` specifies.

use isa_abi::{PrintfCall, PrintfValue, Program};

/// Takes the place of a call's index in the first record that did not fit.
pub(crate) const END_OF_RECORDS: u64 = u64::MAX;

/// Wider fields are cut to this, so that one call cannot exhaust the host's memory.
const MAX_FIELD_WIDTH: usize = 1 << 16;

/// The bytes that a value takes in a record.
pub(crate) fn slot_bytes(value: PrintfValue) -> usize {
    match value {
        PrintfValue::Integer { lane_bytes, lanes } | PrintfValue::Float { lane_bytes, lanes } => {
            (usize::from(lane_bytes) * usize::from(lanes)).next_multiple_of(8)
        }
        PrintfValue::Pointer => 8,
    }
}

/// The text of the `records` that follow a launch's [`isa_abi::PrintfHeader`].
///
/// `data_address` is where the program's data segment was loaded, which holds the strings.
pub fn format_printf(program: &Program, data_address: u64, mut records: &[u8]) -> Vec<u8> {
    let strings = Strings {
        bytes: &program.data.bytes,
        address: data_address,
    };
    let mut text = Vec::new();
    while let Some((index, rest)) = records.split_first_chunk()
        && let Some(call) = program
            .printf_calls
            .get(u64::from_le_bytes(*index) as usize)
        && let Some((format, rest)) = rest.split_first_chunk()
        && let Some((slots, rest)) =
            rest.split_at_checked(call.values.iter().copied().map(slot_bytes).sum())
    {
        let format = strings.at(u64::from_le_bytes(*format));
        format_call(call, format, slots, &strings, &mut text);
        records = rest;
    }
    text
}

struct Strings<'a> {
    bytes: &'a [u8],
    address: u64,
}

impl Strings<'_> {
    fn at(&self, address: u64) -> &[u8] {
        let offset = address.wrapping_sub(self.address) as usize;
        let tail = self.bytes.get(offset..).unwrap_or(b"(null)");
        tail.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// One argument of a call, as the bits of its lanes.
struct Argument {
    kind: PrintfValue,
    lane_bytes: usize,
    lanes: Vec<u64>,
}

impl Argument {
    fn read(kind: PrintfValue, slot: &[u8]) -> Self {
        let (lane_bytes, lanes) = match kind {
            PrintfValue::Integer { lane_bytes, lanes }
            | PrintfValue::Float { lane_bytes, lanes } => (lane_bytes.into(), lanes.into()),
            PrintfValue::Pointer => (8, 1),
        };
        let lanes = (slot.chunks(usize::max(lane_bytes, 1)).take(lanes))
            .map(|lane| (lane.iter().rev()).fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            .collect();
        Self {
            kind,
            lane_bytes,
            lanes,
        }
    }

    fn float(&self, bits: u64) -> f64 {
        match (self.kind, self.lane_bytes) {
            (PrintfValue::Float { .. }, 2) => half::f16::from_bits(bits as u16).into(),
            (PrintfValue::Float { .. }, 4) => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

fn format_call(
    call: &PrintfCall,
    mut format: &[u8],
    mut slots: &[u8],
    strings: &Strings,
    text: &mut Vec<u8>,
) {
    let mut arguments = call.values.iter().map(|&kind| {
        let slot;
        (slot, slots) = slots.split_at(slot_bytes(kind));
        Argument::read(kind, slot)
    });
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        let mut rest = format;
        match Conversion::parse(&mut rest, &mut arguments) {
            Some(conversion) if conversion.letter == b'%' => text.push(b'%'),
            Some(conversion) if let Some(argument) = arguments.next() => {
                for (lane, &bits) in argument.lanes.iter().enumerate() {
                    if lane > 0 {
                        text.push(b',');
                    }
                    conversion.write(&argument, bits, strings, text);
                }
            }
            _ => {
                text.push(b'%');
                continue;
            }
        }
        format = rest;
    }
}

/// What follows a `%`.
#[derive(Default)]
struct Conversion {
    left_justify: bool,
    always_sign: bool,
    space_for_sign: bool,
    alternative: bool,
    zero_pad: bool,
    width: usize,
    precision: Option<usize>,
    /// The size that `hh` or `h` cuts an integer to.
    integer_bytes: Option<usize>,
    letter: u8,
}

impl Conversion {
    fn parse(format: &mut &[u8], arguments: &mut impl Iterator<Item = Argument>) -> Option<Self> {
        let mut conversion = Self::default();
        loop {
            *match format.first()? {
                b'-' => &mut conversion.left_justify,
                b'+' => &mut conversion.always_sign,
                b' ' => &mut conversion.space_for_sign,
                b'#' => &mut conversion.alternative,
                b'0' => &mut conversion.zero_pad,
                _ => break,
            } = true;
            *format = &format[1..];
        }
        let mut count = |format: &mut &[u8]| match skip(format, b"*") {
            true => Some(i64::from(*arguments.next()?.lanes.first()? as i32)),
            false => Some(number(format)),
        };
        let width = count(format)?;
        conversion.left_justify |= width < 0;
        conversion.width = (width.unsigned_abs() as usize).min(MAX_FIELD_WIDTH);
        if skip(format, b".") {
            let precision = usize::try_from(count(format)?).ok();
            conversion.precision = precision.map(|digits| digits.min(MAX_FIELD_WIDTH));
        }
        // The record knows the lanes and their size better than the format does.
        if skip(format, b"v") {
            number(format);
        }
        for (length, bytes) in [
            ("hh", 1),
            ("hl", 4),
            ("h", 2),
            ("ll", 8),
            ("l", 8),
            ("z", 8),
        ] {
            if skip(format, length.as_bytes()) {
                conversion.integer_bytes = Some(bytes);
                break;
            }
        }
        conversion.letter = *format.split_off_first()?;
        b"diouxXfFeEgGaAcsp%"
            .contains(&conversion.letter)
            .then_some(conversion)
    }

    fn write(&self, argument: &Argument, bits: u64, strings: &Strings, text: &mut Vec<u8>) {
        match self.letter {
            b'c' => self.pad("", &[bits as u8], false, text),
            b's' => {
                let string = strings.at(bits);
                let length = self.precision.unwrap_or(usize::MAX).min(string.len());
                self.pad("", &string[..length], false, text);
            }
            b'p' => self.pad("0x", format!("{bits:x}").as_bytes(), false, text),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                let bytes = self.integer_bytes.unwrap_or(8).min(argument.lane_bytes);
                self.write_integer(bits, bytes, text);
            }
            _ => self.write_float(argument.float(bits), text),
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.always_sign, self.space_for_sign) {
            (true, ..) => "-",
            (false, true, _) => "+",
            (false, false, true) => " ",
            (false, false, false) => "",
        }
    }

    fn write_integer(&self, bits: u64, bytes: usize, text: &mut Vec<u8>) {
        let unused_bits = 64 - 8 * bytes.clamp(1, 8);
        let unsigned = bits << unused_bits >> unused_bits;
        let signed = (bits << unused_bits) as i64 >> unused_bits;
        let marks_base = self.alternative && unsigned != 0;
        let (prefix, digits) = match self.letter {
            b'o' => ("", format!("{unsigned:o}")),
            b'u' => ("", unsigned.to_string()),
            b'x' => (if marks_base { "0x" } else { "" }, format!("{unsigned:x}")),
            b'X' => (if marks_base { "0X" } else { "" }, format!("{unsigned:X}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let digits = digits.trim_start_matches('0');
        let mut zeros = self.precision.unwrap_or(1).saturating_sub(digits.len());
        if self.alternative && self.letter == b'o' {
            zeros = zeros.max(1);
        }
        let digits = "0".repeat(zeros) + digits;
        self.pad(prefix, digits.as_bytes(), self.precision.is_none(), text);
    }

    fn write_float(&self, value: f64, text: &mut Vec<u8>) {
        let mut prefix = self
            .sign(value.is_sign_negative() && !value.is_nan())
            .to_owned();
        let magnitude = value.abs();
        let precision = self.precision.unwrap_or(6);
        let mut digits = match self.letter.to_ascii_lowercase() {
            _ if value.is_nan() => "nan".into(),
            _ if value.is_infinite() => "inf".into(),
            b'f' => self.fixed(magnitude, precision),
            b'e' => {
                let (mantissa, exponent) = self.scientific(magnitude, precision);
                format!("{mantissa}e{exponent:+03}")
            }
            b'g' => self.shortest(magnitude, precision.max(1)),
            _ => {
                prefix += "0x";
                self.hexadecimal(magnitude)
            }
        };
        if self.letter.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), value.is_finite(), text);
    }

    /// The point that `#` keeps when no digit follows it.
    fn bare_point(&self, fraction_digits: usize) -> &'static str {
        match self.alternative && fraction_digits == 0 {
            true => ".",
            false => "",
        }
    }

    fn fixed(&self, value: f64, precision: usize) -> String {
        let exact = precision.min(EXACT_DIGITS);
        let zeros = "0".repeat(precision - exact);
        format!("{value:.exact$}{zeros}{}", self.bare_point(precision))
    }

    fn scientific(&self, value: f64, precision: usize) -> (String, i32) {
        let exact = precision.min(EXACT_DIGITS);
        let text = format!("{value:.exact$e}");
        let (mantissa, exponent) = text.split_once('e').expect("`e` writes an exponent");
        let zeros = "0".repeat(precision - exact);
        let mantissa = format!("{mantissa}{zeros}{}", self.bare_point(precision));
        (
            mantissa,
            exponent.parse().expect("the exponent is a number"),
        )
    }

    fn shortest(&self, value: f64, significant_digits: usize) -> String {
        let (mantissa, exponent) = self.scientific(value, significant_digits - 1);
        let (mut digits, suffix) = match (-4..significant_digits as i32).contains(&exponent) {
            true => {
                let precision = significant_digits as i32 - 1 - exponent;
                (self.fixed(value, precision as usize), String::new())
            }
            false => (mantissa, format!("e{exponent:+03}")),
        };
        if !self.alternative && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        digits + &suffix
    }

    fn hexadecimal(&self, value: f64) -> String {
        const FRACTION_DIGITS: usize = 13;
        let (biased, fraction) = (value.to_bits() >> 52, value.to_bits() & ((1 << 52) - 1));
        let (mut significand, exponent) = match (biased, fraction) {
            (0, 0) => (0, 0),
            (0, _) => (fraction, -1022),
            _ => (1 << 52 | fraction, biased as i32 - 1023),
        };
        let needed = FRACTION_DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4);
        let precision = self.precision.unwrap_or(needed);
        let kept = precision.min(FRACTION_DIGITS);
        let dropped_bits = 4 * (FRACTION_DIGITS - kept);
        if dropped_bits > 0 {
            let is_odd = significand >> dropped_bits & 1;
            significand = (significand + (1 << (dropped_bits - 1)) - 1 + is_odd) >> dropped_bits;
        }
        let digits = format!("{significand:0width$x}", width = kept + 1);
        let (whole, fraction) = digits.split_at(1);
        let point = if precision > 0 {
            "."
        } else {
            self.bare_point(0)
        };
        let zeros = "0".repeat(precision - kept);
        format!("{whole}{point}{fraction}{zeros}p{exponent:+}")
    }

    fn pad(&self, prefix: &str, body: &[u8], allows_zeros: bool, text: &mut Vec<u8>) {
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.left_justify, self.zero_pad && allows_zeros) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        text.extend(std::iter::repeat_n(b' ', before));
        text.extend(prefix.bytes());
        text.extend(std::iter::repeat_n(b'0', zeros));
        text.extend(body);
        text.extend(std::iter::repeat_n(b' ', after));
    }
}

/// No double has a digit other than zero past this place.
const EXACT_DIGITS: usize = 1100;

fn skip(format: &mut &[u8], prefix: &[u8]) -> bool {
    let rest = format.strip_prefix(prefix);
    *format = rest.unwrap_or(format);
    rest.is_some()
}

fn number(format: &mut &[u8]) -> i64 {
    let mut value = 0i64;
    while let [digit @ b'0'..=b'9', rest @ ..] = *format {
        value = (value.saturating_mul(10)).saturating_add((digit - b'0').into());
        *format = rest;
    }
    value
}
