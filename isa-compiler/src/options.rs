//! What a caller may ask of a build.

use crate::Module;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Gives libclc's SPIR-V library, or says why it cannot. Only some maths functions need it.
    pub library: Option<&'a dyn Fn() -> Result<Module, String>>,
    pub math: MathOptions,
    /// No launch will have partial groups.
    pub uniform_groups: bool,
    pub debug: DebugOptions<'a>,
}

/// OpenCL's build options of the same names. The caller sets those that another implies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MathOptions {
    pub denorms_are_zero: bool,
    pub fp32_correctly_rounded_divide_sqrt: bool,
    pub mad_enable: bool,
    pub no_signed_zeros: bool,
    pub finite_math_only: bool,
    pub unsafe_math_optimizations: bool,
}

/// Slow, plain paths that help to find a miscompile.
#[derive(Clone, Copy, Default)]
pub struct DebugOptions<'a> {
    /// Runs only the passes that code generation needs.
    pub no_optimization: bool,
    /// Names of optional passes to leave out.
    pub skipped_passes: &'a [String],
    /// Makes each instruction wait for all earlier ones.
    pub serial_issue: bool,
    /// Allocates as few registers as possible.
    pub force_spilling: bool,
    pub dump: Option<&'a Dump<'a>>,
    /// Names of the passes after which the IR goes to standard error. `all` adds the machine IR.
    pub dumped_passes: &'a [String],
}

/// Receives a stage's name and the code after it.
pub type Dump<'a> = dyn Fn(&str, &str) + Sync + 'a;

impl DebugOptions<'_> {
    pub(crate) fn show(&self, stage: &str, code: &dyn std::fmt::Display) {
        if let Some(dump) = self.dump {
            dump(stage, &code.to_string());
        }
    }
}
