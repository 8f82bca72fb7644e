//! Programs, and their builds for each device.
//!
//! All devices run the same code, so one compilation serves every device of a call.

use std::collections::BTreeMap;
use std::sync::Arc;

use katydid_engine::Module;
use opencl_sys::*;
use parking_lot::{Mutex, MutexGuard};

use super::variants::Variants;
use super::{Context, Device, Platform};
use crate::compiler::{self, Binary, BinaryKind, Failed, Header, Log, Options, Rules, Stage, Unit};
use crate::object::{Kind, Object, Ref};
use crate::{Result, ensure};

pub enum Origin {
    Source(Vec<u8>),
    Il {
        bytes: Vec<u8>,
        module: isa_compiler::Module,
        constants: Mutex<BTreeMap<u32, Vec<u8>>>,
    },
    Binary,
    Link,
}

/// Machine code, loaded on one device.
#[derive(Clone)]
pub struct Executable {
    pub code: Arc<isa_abi::Program>,
    pub module: Arc<Module>,
    pub rules: Rules,
    pub(super) variants: Arc<Variants>,
}

/// What one device has of a program.
#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: Log,
    pub binary: Option<Arc<Binary>>,
    pub executable: Option<Executable>,
}

pub struct State {
    /// In the order of [`Program::devices`].
    pub builds: Vec<Build>,
    /// Live kernel objects, which forbid another build.
    pub kernels: usize,
}

pub struct Program {
    pub devices: Vec<Ref<Device>>,
    pub origin: Origin,
    state: Mutex<State>,
    pub context: Ref<Context>,
}

impl Kind for Program {
    const TAG: [u8; 4] = *b"prog";
    const INVALID: cl_int = CL_INVALID_PROGRAM;
}

impl Program {
    pub fn create(context: Ref<Context>, devices: Vec<Ref<Device>>, origin: Origin) -> Ref<Self> {
        let unbuilt = Build {
            status: CL_BUILD_NONE,
            options: Vec::new(),
            log: Log::default(),
            binary: None,
            executable: None,
        };
        let builds = vec![unbuilt; devices.len()];
        Object::new(Self {
            devices,
            origin,
            state: Mutex::new(State { builds, kernels: 0 }),
            context,
        })
    }

    pub fn with_binaries(context: Ref<Context>, binaries: Vec<(Ref<Device>, Binary)>) -> Ref<Self> {
        let (devices, binaries): (_, Vec<_>) = binaries.into_iter().unzip();
        let program = Self::create(context, devices, Origin::Binary);
        for (build, binary) in program.state().builds.iter_mut().zip(binaries) {
            build.binary = Some(Arc::new(binary));
        }
        program
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn index_of(&self, device: &Ref<Device>) -> Option<usize> {
        self.devices.iter().position(|own| own == device)
    }

    pub fn binary_for(&self, device: &Ref<Device>) -> Option<Arc<Binary>> {
        self.state().builds[self.index_of(device)?].binary.clone()
    }

    /// Marks the builds at `targets` as in progress. [`Self::build`], [`Self::compile`] or
    /// [`Self::link`] must follow.
    pub fn begin(&self, targets: &[usize], options: &[u8]) -> Result<()> {
        let mut state = self.state();
        let is_busy = |&target: &usize| state.builds[target].status == CL_BUILD_IN_PROGRESS;
        ensure(!targets.iter().any(is_busy), CL_INVALID_OPERATION)?;
        ensure(state.kernels == 0, CL_INVALID_OPERATION)?;
        for &target in targets {
            let build = &mut state.builds[target];
            build.status = CL_BUILD_IN_PROGRESS;
            build.options = options.to_vec();
            build.executable = None;
        }
        Ok(())
    }

    pub fn build(&self, targets: &[usize], options: &[u8]) -> Result<()> {
        let options = self.parse(targets, options, CL_INVALID_BUILD_OPTIONS)?;
        let outcome = match self.origin {
            Origin::Binary => {
                let own = |&target: &usize| (target, self.state().builds[target].binary.clone());
                let inputs = targets.iter().map(own);
                let inputs = inputs.map(|(target, binary)| (target, Vec::from_iter(binary)));
                self.link(inputs.collect(), &options)
            }
            _ => self.translate(targets, BinaryKind::Executable, &[], &options),
        };
        outcome.or(Err(CL_BUILD_PROGRAM_FAILURE))
    }

    /// A binary that is an executable already gives kernels without a call to build it.
    pub fn load_executable_binaries(&self) {
        let is_due = |build: &Build| {
            let kind = build.binary.as_ref().map(|binary| binary.kind);
            build.status == CL_BUILD_NONE && kind == Some(BinaryKind::Executable)
        };
        let due = (0..self.devices.len()).filter(|&index| is_due(&self.state().builds[index]));
        let due = Vec::from_iter(due);
        if !due.is_empty() {
            // A failure shows as a program with no executable, and in its log.
            let _ = self.begin(&due, b"").and_then(|()| self.build(&due, b""));
        }
    }

    pub fn compile(&self, targets: &[usize], options: &[u8], headers: &[Header]) -> Result<()> {
        let options = self.parse(targets, options, CL_INVALID_COMPILER_OPTIONS)?;
        (self.translate(targets, BinaryKind::Object, headers, &options))
            .or(Err(CL_COMPILE_PROGRAM_FAILURE))
    }

    /// Links each target's inputs.
    pub fn link(
        &self,
        inputs: Vec<(usize, Vec<Arc<Binary>>)>,
        options: &Options,
    ) -> std::result::Result<(), Failed> {
        let mut outcome = Ok(());
        for alike in inputs.chunk_by(|a, b| a.1 == b.1) {
            let targets: Vec<_> = alike.iter().map(|(target, _)| *target).collect();
            let binary = Binary::gather(alike[0].1.iter().map(Arc::as_ref), options);
            outcome = outcome.and(self.finish(&targets, Ok(binary), Log::default()));
        }
        outcome
    }

    fn parse(&self, targets: &[usize], options: &[u8], error: cl_int) -> Result<Options> {
        Options::parse(options, Stage::Compile).map_err(|cause| {
            let mut log = Log::default();
            log.error(cause);
            self.fail(targets, &log);
            error
        })
    }

    fn translate(
        &self,
        targets: &[usize],
        kind: BinaryKind,
        headers: &[Header],
        options: &Options,
    ) -> std::result::Result<(), Failed> {
        let mut log = Log::default();
        let unit = match &self.origin {
            Origin::Source(source) => {
                compiler::translate(&Platform::get().home, source, headers, options, &mut log)
            }
            Origin::Il {
                bytes, constants, ..
            } => Ok(Unit {
                rules: options.rules,
                constants: constants.lock().clone().into_iter().collect(),
                spirv: bytes.clone(),
            }),
            Origin::Binary | Origin::Link => Err(log.error("the program has no source")),
        };
        self.finish(targets, unit.map(|unit| Binary::of(kind, unit)), log)
    }

    fn finish(
        &self,
        targets: &[usize],
        binary: std::result::Result<Binary, Failed>,
        mut log: Log,
    ) -> std::result::Result<(), Failed> {
        let made = binary
            .map(Arc::new)
            .and_then(|binary| Ok((self.load(targets, &binary, &mut log)?, binary)));
        let (executables, binary) = made.inspect_err(|_| self.fail(targets, &log))?;
        let mut executables = executables.into_iter();
        let mut state = self.state();
        for &target in targets {
            let build = &mut state.builds[target];
            build.status = CL_BUILD_SUCCESS;
            build.log = log.clone();
            build.binary = Some(binary.clone());
            build.executable = executables.next();
        }
        Ok(())
    }

    /// One executable for each target, or none if `binary` is not of that kind.
    fn load(
        &self,
        targets: &[usize],
        binary: &Arc<Binary>,
        log: &mut Log,
    ) -> std::result::Result<Vec<Executable>, Failed> {
        if binary.kind != BinaryKind::Executable {
            return Ok(Vec::new());
        }
        let code = Arc::new(compiler::link(&Platform::get().home, binary, log)?);
        let load = |&target: &usize| {
            let module = Module::load(&self.devices[target].gpu, code.clone())
                .map_err(|error| log.error(format!("cannot load the program: {error}")))?;
            Ok(Executable {
                code: code.clone(),
                module,
                rules: binary.rules(),
                variants: Variants::new(binary.clone(), &code),
            })
        };
        targets.iter().map(load).collect()
    }

    fn fail(&self, targets: &[usize], log: &Log) {
        log::info!("a build failed:\n{}", log.0);
        let mut state = self.state();
        for &target in targets {
            let build = &mut state.builds[target];
            build.status = CL_BUILD_ERROR;
            build.log = log.clone();
            if !matches!(self.origin, Origin::Binary) {
                build.binary = None;
            }
        }
    }
}

impl State {
    /// The code of the first device that has any.
    pub fn code(&self) -> Result<Arc<isa_abi::Program>> {
        (self.builds.iter())
            .find_map(|build| Some(build.executable.as_ref()?.code.clone()))
            .ok_or(CL_INVALID_PROGRAM_EXECUTABLE)
    }
}
