//! Whole operations, as sequences of methods.

use bytemuck::{Pod, Zeroable};

use super::PushBuffer;
use super::methods::copy::{launch_dma, remap};
use super::methods::host::sem_execute;
use super::methods::{SET_OBJECT, compute, copy, host};
use crate::{GpuAddress, LARGE_PAGE};

/// The longest line of a copy or fill.
pub const MAX_LINE_BYTES: u64 = 1 << 31;

/// A write of `value` to `address`, after the work that it reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub address: GpuAddress,
    pub value: u32,
    /// Writes a whole [`Report`] instead of one word.
    pub timestamp: bool,
}

/// What a release with a timestamp writes.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Report {
    pub value: u32,
    pub zero: u32,
    pub nanoseconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copy2d {
    pub from: GpuAddress,
    pub to: GpuAddress,
    pub from_pitch: u32,
    pub to_pitch: u32,
    pub line_bytes: u32,
    pub lines: u32,
}

impl Copy2d {
    pub fn linear(from: GpuAddress, to: GpuAddress, bytes: u32) -> Self {
        Self {
            from,
            to,
            from_pitch: 0,
            to_pitch: 0,
            line_bytes: bytes,
            lines: 1,
        }
    }
}

/// An element that the copy engine can repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FillPattern {
    value: u64,
    bytes: u32,
}

impl FillPattern {
    /// `None` unless the pattern has 1, 2, 4 or 8 bytes.
    pub fn new(pattern: &[u8]) -> Option<Self> {
        matches!(pattern.len(), 1 | 2 | 4 | 8).then(|| {
            let mut value = [0; 8];
            value[..pattern.len()].copy_from_slice(pattern);
            Self {
                value: u64::from_le_bytes(value),
                bytes: pattern.len() as u32,
            }
        })
    }
}

/// The backing of private memory for every warp that the chip can hold at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrivateMemory {
    pub bytes_per_tpc: u64,
}

impl PrivateMemory {
    /// A whole GH100's. Parts with some fused off still index by slot.
    pub const TPC_SLOTS: u64 = 72;
    pub const THREADS_PER_TPC: u64 = 2 * 64 * 32;

    pub fn for_threads_of(bytes: u32) -> Self {
        let bytes = u64::from(bytes).next_multiple_of(16);
        Self {
            bytes_per_tpc: bytes * Self::THREADS_PER_TPC,
        }
    }

    pub fn total_bytes(self) -> u64 {
        (self.bytes_per_tpc * Self::TPC_SLOTS).next_multiple_of(LARGE_PAGE)
    }
}

fn upper(value: u64) -> u32 {
    (value >> 32) as u32
}

fn lower(value: u64) -> u32 {
    value as u32
}

/// The channel's own operations.
impl PushBuffer {
    /// Nothing after this starts until all before it has ended, on any engine.
    pub fn wait_for_idle(&mut self) {
        self.methods(host::SUBCHANNEL, host::WFI, [0]);
    }

    /// Releases as soon as the channel gets here, whatever is still running.
    pub fn release_now(&mut self, release: Release) {
        self.host_release(release, 0);
    }

    /// Releases once all earlier work has ended and its writes are visible.
    pub fn release_when_idle(&mut self, release: Release) {
        self.host_release(release, sem_execute::RELEASE_WFI);
    }

    /// Holds the channel until the word at `address` has reached `value`, which may have wrapped.
    /// Other channels run meanwhile, which they do not during any wait for idle.
    pub fn acquire(&mut self, address: GpuAddress, value: u32) {
        self.semaphore(address, value, sem_execute::OPERATION_ACQ_CIRC_GEQ);
    }

    /// The same, but the channel's group gives up its turn on the engine meanwhile. That costs a few
    /// microseconds, and is right when another group is to release the word.
    pub fn acquire_yielding(&mut self, address: GpuAddress, value: u32) {
        let execute = sem_execute::OPERATION_ACQ_CIRC_GEQ | sem_execute::ACQUIRE_SWITCH_TSG;
        self.semaphore(address, value, execute);
    }

    pub fn interrupt(&mut self) {
        self.methods(host::SUBCHANNEL, host::NON_STALL_INTERRUPT, [0]);
    }

    fn host_release(&mut self, release: Release, mut flags: u32) {
        if release.timestamp {
            flags |= sem_execute::RELEASE_TIMESTAMP;
        }
        self.semaphore(
            release.address,
            release.value,
            sem_execute::OPERATION_RELEASE | flags,
        );
    }

    fn semaphore(&mut self, address: GpuAddress, value: u32, execute: u32) {
        let values = [lower(address), upper(address), value, 0, execute];
        self.methods(host::SUBCHANNEL, host::SEM_ADDR_LO, values);
    }
}

/// The compute class.
impl PushBuffer {
    /// Comes first on a compute channel. Generic addresses within 16 MiB of a window's start mean
    /// the chip's shared memory (OpenCL's local) or its local memory (OpenCL's private).
    pub fn start_compute(&mut self, shared_window: GpuAddress, private_window: GpuAddress) {
        self.methods(compute::SUBCHANNEL, SET_OBJECT, [compute::CLASS]);
        self.compute_wide(compute::SET_SHADER_SHARED_MEMORY_WINDOW_A, shared_window);
        self.compute_wide(compute::SET_SHADER_LOCAL_MEMORY_WINDOW_A, private_window);
    }

    /// No launch that uses the previous backing may be running on this channel.
    pub fn set_private_memory(&mut self, address: GpuAddress, memory: PrivateMemory) {
        self.compute_wide(compute::SET_SHADER_LOCAL_MEMORY_A, address);
        self.methods(
            compute::SUBCHANNEL,
            compute::SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_A,
            [
                upper(memory.bytes_per_tpc),
                lower(memory.bytes_per_tpc),
                compute::ALL_SMS,
            ],
        );
    }

    /// Needed between writing code and launching it.
    pub fn invalidate_shader_caches(&mut self) {
        use compute::invalidate::{CONSTANT, DATA, INSTRUCTION};
        let caches = INSTRUCTION | DATA | CONSTANT;
        self.methods(
            compute::SUBCHANNEL,
            compute::INVALIDATE_SHADER_CACHES,
            [caches],
        );
    }

    /// Starts the QMD at `qmd`, beside any launches that are still running.
    pub fn launch(&mut self, qmd: GpuAddress) {
        assert!(
            qmd.is_multiple_of(256) && qmd >> 40 == 0,
            "no QMD can lie at {qmd:#x}"
        );
        self.methods(compute::SUBCHANNEL, compute::SEND_PCAS_A, [lower(qmd >> 8)]);
        let action = compute::PCAS_ACTION_INVALIDATE_COPY_SCHEDULE;
        self.methods(
            compute::SUBCHANNEL,
            compute::SEND_SIGNALING_PCAS2_B,
            [action],
        );
    }

    /// Later launches start once the earlier ones have ended.
    pub fn wait_for_launches(&mut self) {
        self.methods(compute::SUBCHANNEL, compute::WAIT_FOR_IDLE, [0]);
    }

    fn compute_wide(&mut self, method: u32, value: u64) {
        self.methods(compute::SUBCHANNEL, method, [upper(value), lower(value)]);
    }
}

/// The copy class. Each of its operations starts after its previous one has ended.
impl PushBuffer {
    /// Comes before a channel's first copy.
    pub fn start_copy(&mut self) {
        self.methods(copy::SUBCHANNEL, SET_OBJECT, [copy::CLASS]);
    }

    pub fn copy(&mut self, copy: Copy2d) {
        self.methods(
            copy::SUBCHANNEL,
            copy::OFFSET_IN_UPPER,
            [
                upper(copy.from),
                lower(copy.from),
                upper(copy.to),
                lower(copy.to),
                copy.from_pitch,
                copy.to_pitch,
                copy.line_bytes,
                copy.lines,
            ],
        );
        self.transfer(if copy.lines > 1 {
            launch_dma::MULTI_LINE_ENABLE
        } else {
            0
        });
    }

    /// `to` and `bytes` are multiples of the pattern's size.
    pub fn fill(&mut self, to: GpuAddress, bytes: u32, pattern: FillPattern) {
        let components = remap::DST_X_CONST_A
            | remap::DST_Y_CONST_B
            | (pattern.bytes.min(4) - 1) << remap::COMPONENT_SIZE_SHIFT
            | (pattern.bytes / 8) << remap::NUM_DST_COMPONENTS_SHIFT;
        let constants = [lower(pattern.value), upper(pattern.value), components];
        self.methods(copy::SUBCHANNEL, copy::SET_REMAP_CONST_A, constants);
        self.methods(
            copy::SUBCHANNEL,
            copy::OFFSET_OUT_UPPER,
            [upper(to), lower(to)],
        );
        self.methods(
            copy::SUBCHANNEL,
            copy::LINE_LENGTH_IN,
            [bytes / pattern.bytes],
        );
        self.transfer(launch_dma::REMAP_ENABLE);
    }

    /// Releases once the copies and fills before it have ended and their writes are visible.
    pub fn release_after_copies(&mut self, release: Release) {
        let semaphore = [
            upper(release.address),
            lower(release.address),
            release.value,
        ];
        self.methods(copy::SUBCHANNEL, copy::SET_SEMAPHORE_A, semaphore);
        let size = if release.timestamp {
            launch_dma::RELEASE_FOUR_WORD_SEMAPHORE
        } else {
            launch_dma::RELEASE_ONE_WORD_SEMAPHORE
        };
        self.methods(
            copy::SUBCHANNEL,
            copy::LAUNCH_DMA,
            [size | launch_dma::FLUSH_ENABLE],
        );
    }

    fn transfer(&mut self, flags: u32) {
        let pitched = launch_dma::SRC_MEMORY_LAYOUT_PITCH | launch_dma::DST_MEMORY_LAYOUT_PITCH;
        let value = launch_dma::NON_PIPELINED | pitched | flags;
        self.methods(copy::SUBCHANNEL, copy::LAUNCH_DMA, [value]);
    }
}
