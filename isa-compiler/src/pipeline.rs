//! The stages of a build, in order.

use isa_abi::{MachineCode, Program};

use crate::error::{Result, rejected};
use crate::{Assumptions, DebugOptions, Error, Module, Options, reader};

/// A program in the IR.
pub struct Translation {
    pub ir: isa_ir::Module,
    /// Complete, but for each kernel's code.
    pub program: Program,
}

/// Links `modules` by their imported and exported names, and compiles every kernel.
pub fn compile(modules: &[&Module], options: &Options) -> Result<Program> {
    let mut translation = translate(modules, options)?;
    translation.optimize(&options.debug)?;
    translation.generate_code(&options.debug)
}

/// Compiles only the kernel at `index`, for launches that meet `assumptions`.
pub fn compile_variant(
    modules: &[&Module],
    options: &Options,
    index: usize,
    assumptions: &Assumptions,
) -> Result<Program> {
    let mut translation = translate(modules, options)?;
    translation.specialise(index, assumptions);
    translation.optimize(&options.debug)?;
    translation.generate_code(&options.debug)
}

/// Runs a build on a thread of its own, as the caller's stack may be tiny. A panic becomes an error.
pub fn isolated<T: Send>(build: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = isa_ir::parallel::thread_builder().spawn_scoped(scope, build);
        let thread = thread.map_err(|error| rejected!("cannot start the compiler: {error}"))?;
        thread.join().unwrap_or_else(|panic| {
            let message = (panic.downcast_ref::<String>().map(String::as_str))
                .or(panic.downcast_ref::<&str>().copied());
            Err(Error::Internal(message.unwrap_or_default().into()))
        })
    })
}

/// The first stage of [`compile`]. The IR's interpreter can run the result.
pub fn translate(modules: &[&Module], options: &Options) -> Result<Translation> {
    let (ir, program) = reader::read(modules, options)?;
    isa_ir::verify(&ir).map_err(|error| Error::Malformed(error.to_string()))?;
    options.debug.show("read", &ir);
    Ok(Translation { ir, program })
}

impl Translation {
    fn specialise(&mut self, index: usize, assumptions: &Assumptions) {
        let kernels = self.ir.functions.iter_mut().filter(|f| f.kernel.is_some());
        for (at, function) in kernels.enumerate() {
            function.kernel.take_if(|_| at != index);
            if let Some(kernel) = &mut function.kernel {
                kernel.assumptions = Some(assumptions.clone());
            }
        }
        self.program.kernels = vec![self.program.kernels.swap_remove(index)];
    }

    /// Leaves only the kernels, in the form that code generation takes.
    pub fn optimize(&mut self, debug: &DebugOptions) -> Result<()> {
        // A name may stand for a pass of each half.
        let is_only_code_pass = |name: &str| {
            isa_codegen::OPTIONAL_PASSES.contains(&name) && !isa_ir::PASS_NAMES.contains(&name)
        };
        let skipped = debug
            .skipped_passes
            .iter()
            .filter(|name| !is_only_code_pass(name))
            .cloned();
        let options = isa_ir::Options {
            disabled: skipped
                .chain(debug.no_optimization.then(|| "all".into()))
                .collect(),
            dump_after: debug.dumped_passes.to_vec(),
            verify: cfg!(debug_assertions),
        };
        isa_ir::optimize(&mut self.ir, &options)?;
        debug.show("optimize", &self.ir);
        Ok(())
    }

    pub fn generate_code(mut self, debug: &DebugOptions) -> Result<Program> {
        let mut options = isa_codegen::Options {
            serial_issue: debug.serial_issue,
            register_limit: debug
                .force_spilling
                .then_some(isa_codegen::MIN_REGISTER_LIMIT),
            disabled: debug.skipped_passes.to_vec(),
            dump: debug.dumped_passes.iter().any(|name| name == "all"),
            ..Default::default()
        };
        if debug.no_optimization {
            options.disabled = isa_codegen::OPTIONAL_PASSES.map(String::from).into();
        }
        let generate = |f| isa_codegen::compile(&self.ir, f, &options);
        let kernels = self.ir.functions.iter();
        let codes = if options.dump {
            // The machine IR does not name its kernel, so kernels take turns.
            let named = kernels.inspect(|f| eprintln!("; machine IR of {}", f.name));
            named.map(generate).collect()
        } else {
            isa_ir::parallel::map(kernels.map(|f| (f.size(), f)), generate)
        };
        for (kernel, code) in self.program.kernels.iter_mut().zip(codes) {
            kernel.code = code
                .map_err(|error| Error::from(error).within(format!("kernel `{}`", kernel.name)))?;
            if debug.dump.is_some() {
                debug.show(
                    "code",
                    &format!("{}:\n{}", kernel.name, disassemble(&kernel.code)?),
                );
            }
        }
        Ok(self.program)
    }
}

pub fn disassemble(code: &MachineCode) -> Result<String> {
    isa_sm90::disassemble(&code.bytes).map_err(|error| Error::Internal(error.to_string()))
}
