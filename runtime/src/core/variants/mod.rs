//! Variants of kernels, compiled for what their launches have in common.
//!
//! The tuner's compiler thread holds only the program's binary and touches no device. So a program may be
//! released, and the process may end, while it runs.

mod first;
mod shape;
#[cfg(test)]
mod tests;
mod tuner;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use isa_abi::Program;
use isa_compiler::Assumptions;
use katydid_engine::{Launch, Module};
use parking_lot::Mutex;

use super::{Entry, Platform};
use crate::compiler::{self, Binary, Specialising};
use first::FirstVariants;
use shape::Shape;
use tuner::{Progress, Tuner, Workshop};

/// The process compiles one variant at a time.
static IS_COMPILING: AtomicBool = AtomicBool::new(false);

/// A launch waits for the compiler only if the program's SPIR-V and the kernel's code are no larger.
const QUICK_PROGRAM_BYTES: usize = 512 << 10;
const QUICK_CODE_BYTES: usize = 64 << 10;

/// Of the kernels of one executable.
pub struct Variants {
    mode: Specialising,
    binary: Arc<Binary>,
    kernels: Vec<Mutex<OfKernel>>,
}

#[derive(Default)]
struct OfKernel {
    first: FirstVariants<Arc<Module>>,
    tuner: Tuner<Entry>,
}

impl Variants {
    pub fn new(binary: Arc<Binary>, code: &Program) -> Arc<Self> {
        Arc::new(Self {
            mode: Specialising::of(&binary),
            binary,
            kernels: code.kernels.iter().map(|_| Mutex::default()).collect(),
        })
    }
}

impl Entry {
    /// Gives `launch` the code of a variant, if it has one that suits.
    pub(super) fn specialise(&self, launch: &mut Launch) {
        let variants = &self.executable.variants;
        // The printer knows only the general code's formats.
        if variants.mode == Specialising::Never || self.info().prints {
            return;
        }
        let shape = Shape {
            args: &self.info().args,
            range: &launch.range,
            arguments: &launch.arguments,
            buffers: &launch.buffers,
        };
        let OfKernel { first, tuner } = &mut *variants.kernels[self.index].lock();
        let build = |assumed: &Assumptions| self.load(self.compilation(assumed)()?);
        let variant = if variants.mode == Specialising::AtOnce {
            tuner.force(&shape, build)
        } else {
            let choice = tuner.choose(&shape, self);
            launch.stopwatch = choice.stopwatch;
            let build_if_quick =
                |assumed: &_| self.is_quick_to_compile().then(|| build(assumed))?;
            choice
                .variant
                .or_else(|| first.choose(&shape, build_if_quick))
        };
        if let Some(module) = variant {
            (launch.module, launch.kernel) = (module, 0);
        }
    }

    fn is_quick_to_compile(&self) -> bool {
        let units = &self.executable.variants.binary.units;
        units.iter().map(|unit| unit.spirv.len()).sum::<usize>() <= QUICK_PROGRAM_BYTES
            && self.info().code.bytes.len() <= QUICK_CODE_BYTES
    }

    fn compilation(&self, assumptions: &Assumptions) -> impl FnOnce() -> Option<Program> + use<> {
        let (binary, general) = (
            self.executable.variants.binary.clone(),
            self.executable.code.clone(),
        );
        let (index, assumptions) = (self.index, assumptions.clone());
        move || {
            let own = &general.kernels[index];
            let mut variant =
                compiler::link_variant(&Platform::get().home, &binary, index, &assumptions)
                    .inspect_err(|log| log::info!("no variant of {}: {}", own.name, log.0))
                    .ok()?;
            // It uses the general code's data, and local arguments lie after that one's variables.
            let fits = std::mem::take(&mut variant.data) == general.data
                && variant.kernels[0].args == own.args
                && variant.kernels[0].code.local_bytes <= own.code.local_bytes
                && variant.kernels[0].code.max_group_size()
                    >= (assumptions.group_size)
                        .map_or(own.code.max_group_size(), |size| size.iter().product());
            fits.then_some(variant)
        }
    }

    fn load(&self, variant: Program) -> Option<Arc<Module>> {
        log::info!("made a variant of {}", self.info().name);
        (self.executable.module)
            .load_variant(&self.device.gpu, Arc::new(variant))
            .ok()
    }
}

impl Workshop for Entry {
    /// Dropping it leaves the thread to end by itself.
    type Order = Option<JoinHandle<Option<Program>>>;
    type Code = Arc<Module>;

    fn order(&self, assumptions: &Assumptions) -> Option<Self::Order> {
        if IS_COMPILING.swap(true, Ordering::Acquire) {
            return None;
        }
        log::info!("building a variant of {}", self.info().name);
        let compile = self.compilation(assumptions);
        let spawned = thread::Builder::new()
            .name("katydid-variant".into())
            .spawn(|| {
                let variant = compile();
                IS_COMPILING.store(false, Ordering::Release);
                variant
            });
        Some(
            spawned
                .inspect_err(|_| IS_COMPILING.store(false, Ordering::Release))
                .ok(),
        )
    }

    fn collect(&self, order: &mut Self::Order) -> Progress<Self::Code> {
        if order.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Progress::Busy;
        }
        let variant = order.take().and_then(|thread| thread.join().ok()?);
        (variant.and_then(|variant| self.load(variant))).map_or(Progress::Failed, Progress::Done)
    }

    fn report(&self, assumptions: &Assumptions, ratio: f64, is_kept: bool) {
        log::info!(
            "{} a variant of {} that takes {ratio:.2} of the time: {assumptions:?}",
            if is_kept { "kept" } else { "dropped" },
            self.info().name,
        );
    }
}
