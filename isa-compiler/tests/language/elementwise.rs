//! Tries expressions of up to three operands on edge cases and random numbers.

use isa_compiler::Options;

use crate::front_end::{module_of, options};
use crate::machine::{Argument, Built, Range};

const GROUP_SIZE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub name: &'static str,
    pub bits: u32,
}

const fn number(name: &'static str, bits: u32) -> Number {
    Number { name, bits }
}

pub const INT: Number = number("int", 32);
pub const INTEGERS: [Number; 8] = [
    number("char", 8),
    number("uchar", 8),
    number("short", 16),
    number("ushort", 16),
    INT,
    number("uint", 32),
    number("long", 64),
    number("ulong", 64),
];
pub const HALF: Number = number("half", 16);
pub const FLOAT: Number = number("float", 32);
pub const DOUBLE: Number = number("double", 64);
pub const FLOATS: [Number; 3] = [HALF, FLOAT, DOUBLE];

impl Number {
    pub fn is_signed(self) -> bool {
        !self.name.starts_with('u')
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn least(self) -> i128 {
        if self.is_signed() {
            -1 << (self.bits - 1)
        } else {
            0
        }
    }

    pub fn greatest(self) -> i128 {
        self.least() + i128::from(self.mask())
    }

    pub fn integer(self, bits: u64) -> i128 {
        let unsigned = i128::from(bits & self.mask());
        if unsigned > self.greatest() {
            unsigned - (1 << self.bits)
        } else {
            unsigned
        }
    }

    pub fn float(self, bits: u64) -> f64 {
        match self.bits {
            16 => half::f16::from_bits(bits as u16).into(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn nearest(self, value: f64) -> u64 {
        match self.bits {
            16 => {
                // `from_f64` may round twice, or ignore the low bits. A sticky bit stands for them.
                const LOW: u64 = (1 << 32) - 1;
                let sticky = u64::from(value.to_bits() & LOW != 0) << 32;
                let short = f64::from_bits(value.to_bits() & !LOW | sticky);
                half::f16::from_f64(short).to_bits().into()
            }
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self.bits {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    fn sample_integer(self, random: &mut fastrand::Rng) -> u64 {
        let edges = [
            0,
            1,
            2,
            -1,
            self.least(),
            self.least() + 1,
            self.greatest(),
            self.greatest() - 1,
        ];
        match random.u8(..4) {
            0 => random.choice(edges).unwrap() as u64,
            1 => (random.i64(..) >> random.u32(..64)) as u64,
            2 => random.i64(-40..40) as u64,
            _ => random.u64(..),
        }
    }

    fn sample_float(self, random: &mut fastrand::Rng) -> u64 {
        let (sign, infinity) = (
            random.u64(..2) << (self.bits - 1),
            self.nearest(f64::INFINITY),
        );
        let least_normal = 1 << self.fraction_bits();
        let edges = [
            0,
            1,
            least_normal - 1,
            least_normal,
            infinity - 1,
            infinity,
            self.nearest(f64::NAN),
        ];
        sign | match random.u8(..8) {
            0 => random.choice(edges).unwrap(),
            1 => self.nearest(f64::from(random.u8(1..12)) / 2.0) + random.u64(..3) - 1,
            2 => random.u64(..least_normal) >> random.u32(..self.fraction_bits()),
            3 => random.u64(..infinity),
            4 | 5 => self.nearest(random.f64() * 2.0),
            _ => self.nearest((random.f64() * 12.0 - 2.0).exp2()),
        }
    }

    fn sample(self, random: &mut fastrand::Rng) -> u64 {
        let bits = if FLOATS.contains(&self) {
            self.sample_float(random)
        } else {
            self.sample_integer(random)
        };
        bits & self.mask()
    }
}

/// Takes the bits of the operands and of the result, and says what is wrong with it.
pub type Judge = Box<dyn Fn(&[u64], u64) -> Result<(), String>>;

pub struct Case {
    /// Its operands are `a`, `b` and `c`. It may use `out` and `int_out` as variables.
    pub expression: String,
    pub operands: Vec<Number>,
    pub result: Number,
    pub lanes: usize,
    pub judge: Judge,
}

impl Case {
    /// A case with one right answer, or none where `reference` says so.
    pub fn exact(
        expression: impl Into<String>,
        operands: &[Number],
        result: Number,
        reference: impl Fn(&[u64]) -> Option<u64> + 'static,
    ) -> Self {
        let is_nan = move |bits| FLOATS.contains(&result) && result.float(bits).is_nan();
        let judge = move |operands: &[u64], actual| match reference(operands) {
            Some(bits) if bits & result.mask() != actual && !(is_nan(bits) && is_nan(actual)) => {
                Err(format!("expected {:#x}", bits & result.mask()))
            }
            _ => Ok(()),
        };
        Self {
            expression: expression.into(),
            operands: operands.to_vec(),
            result,
            lanes: 1,
            judge: Box::new(judge),
        }
    }

    fn source(&self, index: usize) -> String {
        let width = if self.lanes == 1 {
            String::new()
        } else {
            self.lanes.to_string()
        };
        let (mut parameters, mut loads) = (String::new(), String::new());
        for (name, Number { name: ty, .. }) in ["a", "b", "c"].into_iter().zip(&self.operands) {
            parameters += &format!(", global {ty}{width} *{name}s");
            loads += &format!("{ty}{width} {name} = {name}s[i]; ");
        }
        let (result, first, expression) =
            (self.result.name, self.operands[0].name, &self.expression);
        format!(
            "kernel void k{index}(global {result}{width} *results{parameters}) {{
                 size_t i = get_global_id(0); {loads} {first}{width} out; int{width} int_out;
                 results[i] = ({expression});
             }}\n"
        )
    }

    fn first_failure(&self, built: &Built, index: usize, samples: usize) -> Option<String> {
        let mut random = fastrand::Rng::with_seed(index as u64);
        let groups = samples.div_ceil(GROUP_SIZE * self.lanes);
        let sample = |_| {
            self.operands
                .iter()
                .map(|ty| ty.sample(&mut random))
                .collect()
        };
        let inputs: Vec<Vec<u64>> = (0..groups * GROUP_SIZE * self.lanes).map(sample).collect();
        let result_bytes = self.result.bits as usize / 8;
        let mut arguments = vec![Argument::Buffer(vec![0; inputs.len() * result_bytes])];
        for (position, ty) in self.operands.iter().enumerate() {
            let bytes_of = |input: &Vec<u64>| {
                input[position]
                    .to_le_bytes()
                    .into_iter()
                    .take(ty.bits as usize / 8)
            };
            arguments.push(Argument::Buffer(inputs.iter().flat_map(bytes_of).collect()));
        }
        let range = Range::linear(groups as u32, GROUP_SIZE as u32);
        for outcome in built.run(&format!("k{index}"), range, &arguments) {
            for (input, bytes) in inputs.iter().zip(outcome.arguments[0].chunks(result_bytes)) {
                let actual = bytes
                    .iter()
                    .rev()
                    .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                if let Err(why) = (self.judge)(input, actual) {
                    let (expression, ty, stage) =
                        (&self.expression, self.operands[0].name, outcome.stage);
                    return Some(format!(
                        "{expression} of {ty} {input:x?} is {actual:#x} at {stage:?}: {why}"
                    ));
                }
            }
        }
        None
    }
}

/// `KATYDID_TEST_SAMPLES` makes the run longer.
pub fn check_with(options: &Options, cases: &[Case]) {
    let samples = std::env::var("KATYDID_TEST_SAMPLES").map_or(96, |count| count.parse().unwrap());
    let source: String = cases
        .iter()
        .enumerate()
        .map(|(index, case)| case.source(index))
        .collect();
    let built = Built::link(&[&module_of(&source)], options);
    let failures: Vec<String> = (cases.iter().enumerate())
        .filter_map(|(index, case)| case.first_failure(&built, index, samples))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

pub fn check(cases: &[Case]) {
    check_with(&options(), cases);
}
