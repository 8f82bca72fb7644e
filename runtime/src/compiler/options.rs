//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bitflags::bitflags;
use isa_compiler::MathOptions;

use super::words;

bitflags! {
    /// The options that still matter once a program is SPIR-V. Binaries store these bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Rules: u32 {
        const DENORMS_ARE_ZERO = 1 << 0;
        const MAD_ENABLE = 1 << 1;
        const NO_SIGNED_ZEROS = 1 << 2;
        const FINITE_MATH_ONLY = 1 << 3;
        const UNSAFE_MATH = 1 << 4;
        const CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 5;
        const UNIFORM_GROUPS = 1 << 6;
        const OPT_DISABLE = 1 << 7;
        /// The unit is in a library that link options may not change.
        const SEALED = 1 << 8;
        const KERNEL_ARG_INFO = 1 << 9;
    }
}

impl Rules {
    const UNSAFE_AND_IMPLIED: Self =
        (Self::UNSAFE_MATH.union(Self::MAD_ENABLE)).union(Self::NO_SIGNED_ZEROS);
    const FAST_RELAXED: Self = Self::UNSAFE_AND_IMPLIED.union(Self::FINITE_MATH_ONLY);
    /// These allow the compiler something; the others demand something of it.
    const LIBERTIES: Self = Self::FAST_RELAXED.union(Self::DENORMS_ARE_ZERO);

    /// Rules that honour both: the liberties that they share, and the demands of either.
    pub fn meet(self, other: Self) -> Self {
        (self & other) | ((self | other) - Self::LIBERTIES)
    }

    pub fn math(self) -> MathOptions {
        MathOptions {
            denorms_are_zero: self.contains(Self::DENORMS_ARE_ZERO),
            fp32_correctly_rounded_divide_sqrt: self.contains(Self::CORRECTLY_ROUNDED_DIVIDE_SQRT),
            mad_enable: self.contains(Self::MAD_ENABLE),
            no_signed_zeros: self.contains(Self::NO_SIGNED_ZEROS),
            finite_math_only: self.contains(Self::FINITE_MATH_ONLY),
            unsafe_math_optimizations: self.contains(Self::UNSAFE_MATH),
        }
    }
}

/// A whole build takes the options of a compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compile,
    Link,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub rules: Rules,
    pub create_library: bool,
    pub enable_link_options: bool,
    /// The OpenCL C version that was asked for, as major and minor.
    standard: Option<(u8, u8)>,
    pub(super) for_clang: Vec<OsString>,
}

impl Options {
    /// The error names the option at fault.
    pub fn parse(text: &[u8], stage: Stage) -> Result<Self, String> {
        let words = words::split(text).ok_or("a quote in the options is not closed")?;
        Self::from_words(words, stage)
    }

    pub fn from_words(words: Vec<OsString>, stage: Stage) -> Result<Self, String> {
        let mut options = Self::default();
        let mut words = words.into_iter();
        while let Some(mut word) = words.next() {
            let takes_value = matches!(word.as_bytes(), [b'-', b'D' | b'U' | b'I', ..]);
            if stage == Stage::Compile && takes_value {
                if word.len() == 2 {
                    // Joined, so that clang can never take the value for an option or a file.
                    let value = words.next().filter(|value| !value.is_empty());
                    word.push(value.ok_or(format!("option {word:?} needs a value"))?);
                }
                options.for_clang.push(word);
            } else if !options.take_switch(&word.to_string_lossy(), stage) {
                return Err(format!("unknown option {word:?}"));
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err("-enable-link-options needs -create-library".into());
        }
        Ok(options)
    }

    fn take_switch(&mut self, switch: &str, stage: Stage) -> bool {
        match (switch, stage) {
            ("-cl-denorms-are-zero", _) => self.rules |= Rules::DENORMS_ARE_ZERO,
            ("-cl-no-signed-zeros" | "-cl-no-signed-zeroes", _) => {
                self.rules |= Rules::NO_SIGNED_ZEROS;
            }
            ("-cl-unsafe-math-optimizations", _) => self.rules |= Rules::UNSAFE_AND_IMPLIED,
            ("-cl-finite-math-only", _) => self.pass_on(switch, Rules::FINITE_MATH_ONLY),
            ("-cl-fast-relaxed-math", _) => self.pass_on(switch, Rules::FAST_RELAXED),
            ("-cl-no-subgroup-ifp", _) => {}
            ("-create-library", Stage::Link) => self.create_library = true,
            ("-enable-link-options", Stage::Link) => self.enable_link_options = true,
            (_, Stage::Link) => return false,
            ("-cl-mad-enable", _) => self.rules |= Rules::MAD_ENABLE,
            ("-cl-fp32-correctly-rounded-divide-sqrt", _) => {
                self.rules |= Rules::CORRECTLY_ROUNDED_DIVIDE_SQRT;
            }
            ("-cl-uniform-work-group-size", _) => self.rules |= Rules::UNIFORM_GROUPS,
            ("-cl-opt-disable", _) => self.rules |= Rules::OPT_DISABLE,
            ("-w" | "-Werror" | "-cl-single-precision-constant", _) => {
                self.pass_on(switch, Rules::empty());
            }
            ("-cl-kernel-arg-info", _) => self.rules |= Rules::KERNEL_ARG_INFO,
            ("-g" | "-cl-strict-aliasing", _) => {}
            ("-cl-std=CL1.0", _) => self.standard = Some((1, 0)),
            ("-cl-std=CL1.1", _) => self.standard = Some((1, 1)),
            ("-cl-std=CL1.2", _) => self.standard = Some((1, 2)),
            ("-cl-std=CL2.0", _) => self.standard = Some((2, 0)),
            ("-cl-std=CL3.0", _) => self.standard = Some((3, 0)),
            _ => return false,
        }
        true
    }

    fn pass_on(&mut self, switch: &str, rules: Rules) {
        self.rules |= rules;
        self.for_clang.push(switch.into());
    }

    pub(super) fn standard(&self) -> (u8, u8) {
        self.standard.unwrap_or((1, 2))
    }

    pub(super) fn include_folders(&self) -> impl Iterator<Item = &Path> {
        let folders =
            (self.for_clang.iter()).filter_map(|word| word.as_bytes().strip_prefix(b"-I"));
        folders.map(|folder| Path::new(OsStr::from_bytes(folder)))
    }

    /// OpenCL C 1.x has uniform groups only.
    pub(super) fn rules_for_source(&self) -> Rules {
        match self.standard() {
            (1, _) => self.rules | Rules::UNIFORM_GROUPS,
            _ => self.rules,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, stage: Stage) -> Result<Options, String> {
        Options::parse(text.as_bytes(), stage)
    }

    #[test]
    fn values_reach_clang_joined_to_their_option() {
        let options = parse("-D A=1 -I -load -I @file -w", Stage::Compile).unwrap();
        assert_eq!(options.for_clang, ["-DA=1", "-I-load", "-I@file", "-w"]);
    }

    #[test]
    fn a_refusal_names_the_option() {
        for (text, stage, cause) in [
            ("-w -O9", Stage::Compile, "-O9"),
            ("-cl-std=CL4.0", Stage::Compile, "CL4.0"),
            ("-create-library", Stage::Compile, "-create-library"),
            ("-I", Stage::Compile, "needs a value"),
            ("-DA", Stage::Link, "-DA"),
            ("-enable-link-options", Stage::Link, "-create-library"),
        ] {
            assert!(parse(text, stage).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn linked_units_keep_shared_liberties_and_all_demands() {
        let fast = parse("-cl-fast-relaxed-math", Stage::Compile).unwrap();
        let exact = Rules::MAD_ENABLE | Rules::CORRECTLY_ROUNDED_DIVIDE_SQRT;
        assert_eq!(fast.rules.meet(exact), exact);
    }
}
