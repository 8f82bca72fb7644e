//! A program's code and data on one GPU.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use isa_abi::{Arg, ArgKind, Kernel, Program};
use kmd_ioctl::{Annotation, GpuAddress};

use crate::memory::Block;
use crate::{Gpu, Result};

const CODE_ALIGNMENT: usize = 256;
/// Instruction fetch runs ahead, and must not run off the mapping.
const PREFETCH_BYTES: usize = 2048;

pub struct Module {
    pub(crate) program: Arc<Program>,
    pub(crate) kernels: Vec<LoadedKernel>,
    pub(crate) code_epoch: u64,
    /// The data segment, then each kernel's code.
    block: Block,
    /// The module whose data a variant uses.
    general: Option<Arc<Module>>,
}

pub(crate) struct LoadedKernel {
    pub code: GpuAddress,
    /// The longest that one wave of groups has taken, or 0 before the first launch has ended.
    pub wave_nanoseconds: AtomicU64,
    pub is_rehearsed: AtomicBool,
}

impl Module {
    pub fn load(gpu: &Arc<Gpu>, program: Arc<Program>) -> Result<Arc<Self>> {
        Self::place(gpu, program, None)
    }

    /// Loads more code for this module's data. `program` has none of its own.
    pub fn load_variant(
        self: &Arc<Self>,
        gpu: &Arc<Gpu>,
        program: Arc<Program>,
    ) -> Result<Arc<Self>> {
        Self::place(gpu, program, Some(self.clone()))
    }

    fn place(
        gpu: &Arc<Gpu>,
        program: Arc<Program>,
        general: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let mut image = program.data.bytes.clone();
        let mut code_offsets = Vec::new();
        for kernel in &program.kernels {
            image.resize(image.len().next_multiple_of(CODE_ALIGNMENT), 0);
            code_offsets.push(image.len() as u64);
            image.extend_from_slice(&kernel.code.bytes);
        }
        image.resize(image.len() + PREFETCH_BYTES, 0);

        let block = gpu.programs.allocate(image.len() as u64, |_| Ok(()))?;
        for &offset in &program.data.relocations {
            let word = &mut image[offset..offset + 8];
            let address = bytemuck::pod_read_unaligned::<u64>(word).wrapping_add(block.address());
            word.copy_from_slice(&address.to_le_bytes());
        }
        // SAFETY: the block is mapped, at least as long as the image, and ours alone.
        unsafe {
            block
                .cpu()
                .copy_from_nonoverlapping(image.as_ptr(), image.len())
        };
        kmd_ioctl::drain_write_combining();

        if gpu.info().simulated {
            for (kernel, offset) in program.kernels.iter().zip(&code_offsets) {
                (gpu.device).annotate(block.address() + offset, annotation_of(kernel));
            }
        }

        let load = |offset| LoadedKernel {
            code: block.address() + offset,
            wave_nanoseconds: AtomicU64::new(0),
            is_rehearsed: AtomicBool::new(false),
        };
        Ok(Arc::new(Self {
            kernels: code_offsets.into_iter().map(load).collect(),
            code_epoch: gpu.code_epoch.fetch_add(1, Ordering::SeqCst) + 1,
            program,
            block,
            general,
        }))
    }

    pub(crate) fn data_segment(&self) -> GpuAddress {
        self.general.as_deref().unwrap_or(self).block.address()
    }

    pub(crate) fn data_bytes(&self) -> u64 {
        self.general
            .as_deref()
            .unwrap_or(self)
            .program
            .data
            .bytes
            .len() as u64
    }
}

fn annotation_of(kernel: &Kernel) -> Annotation {
    let is_address = |arg: &&Arg| {
        matches!(
            arg.kind,
            ArgKind::Global | ArgKind::Constant | ArgKind::Image { .. }
        )
    };
    let pointers = kernel.args.iter().filter(is_address);
    Annotation::Kernel {
        name: kernel.name.clone(),
        pointers: pointers.map(|arg| (arg.offset, arg.name.clone())).collect(),
    }
}
