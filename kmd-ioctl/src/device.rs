//! The contract that every back end keeps. It is DRM's, cut down to what a compute driver needs.

use std::ptr::NonNull;
use std::time::{Duration, Instant};

use crate::{Result, Sharing};

/// An address in a device's address space.
pub type GpuAddress = u64;

/// Push buffers and QMDs must lie below this address, which also starts the kernel's own range.
pub const LOW_ADDRESS_END: GpuAddress = 1 << 39;
/// The end of the kernel's range. From here to 2^47 addresses are the caller's again.
pub const KERNEL_RANGE_END: GpuAddress = 1 << 40;
/// The page size of host memory.
pub const SMALL_PAGE: u64 = 4 << 10;
/// The page size of video memory.
pub const LARGE_PAGE: u64 = 2 << 20;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// Such as `NVIDIA H200`.
    pub name: String,
    /// The kernel driver and its version, for people to read.
    pub kernel_driver: String,
    pub simulated: bool,
    pub pci: PciAddress,
    pub uuid: [u8; 16],
    pub sm_count: u32,
    pub video_memory: u64,
    /// Zero if the kernel driver does not say.
    pub max_clock_mhz: u32,
    /// Zero if the kernel driver does not say.
    pub l2_bytes: u64,
    /// A job that runs longer kills its channel.
    pub job_timeout: Option<Duration>,
    /// New video memory never shows what another process left there.
    pub clears_memory: bool,
    /// The most pushes in one job.
    pub max_pushes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    /// Video memory, in [`LARGE_PAGE`]s.
    Video,
    /// Video memory that the CPU maps too. Write it in order, and do not read it.
    VideoMapped,
    /// Pinned host memory, in [`SMALL_PAGE`]s, cached on the CPU and coherent.
    Host,
    /// The same, but ordinary memory to the rest of the system, so that direct I/O and other
    /// processes can use it. Not every kernel driver has it.
    OrdinaryHost,
}

/// Memory that is bound into a device's address space. Dropping it unbinds and frees it, without
/// waiting for jobs that use it.
pub trait Memory: Send + Sync {
    /// The CPU's mapping, valid while `self` lives. `None` for [`Domain::Video`].
    fn cpu(&self) -> Option<NonNull<u8>>;
}

/// Sends this thread's writes to video memory on their way, ahead of its later ones. That memory is
/// mapped write-combining, which an atomic fence does not order on x86.
pub fn drain_write_combining() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChannelKind {
    /// Has the compute class and the copy class.
    Compute,
    /// Has the copy class alone, on an engine that runs beside compute.
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Syncobj(pub u32);

/// A run of methods in bound memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Push {
    pub address: GpuAddress,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Job<'a> {
    pub pushes: &'a [Push],
    /// Each must hold a fence already. A failed fence counts as finished.
    pub waits: &'a [Syncobj],
    /// Each is given the job's fence, which finishes when the job's work is done or has failed.
    pub signals: &'a [Syncobj],
    /// The pushes end by acquiring a semaphore that their last work releases. The fence then needs
    /// no wait for idle, which would stall the other compute channels.
    pub ends_idle: bool,
}

/// Jobs start in order, so one that waits holds up all behind it. Dropping the channel stops
/// it: afterwards its jobs touch no memory, and their fences are finished.
pub trait Channel: Send {
    /// Queues a job. A refused job changes nothing; a dead channel gives `Error::ChannelDead`.
    fn exec(&mut self, job: Job<'_>) -> Result<()>;
}

#[derive(Clone, Debug)]
pub enum Annotation {
    Buffer {
        bytes: u64,
    },
    FreedBuffer,
    /// Code, with the place in constant bank 0 and the name of each argument that is an address.
    Kernel {
        name: String,
        pointers: Vec<(u32, String)>,
    },
}

/// An open GPU, with one address space. Memory and channels keep it open.
pub trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Allocates `size` bytes, not cleared, and binds them at `address`. Both are multiples of the
    /// domain's page size. The binding is in force when the call returns.
    fn allocate(&self, domain: Domain, address: GpuAddress, size: u64) -> Result<Box<dyn Memory>>;

    fn open_channel(&self, kind: ChannelKind) -> Result<Box<dyn Channel>>;

    /// The GPU's clock in nanoseconds, which semaphore timestamps use too.
    fn time(&self) -> Result<u64>;

    /// Makes a syncobj that holds no fence.
    fn create_syncobj(&self) -> Result<Syncobj>;

    fn destroy_syncobj(&self, syncobj: Syncobj) -> Result<()>;

    /// Replaces the syncobj's fence with a finished one.
    fn signal_syncobj(&self, syncobj: Syncobj) -> Result<()>;

    /// Removes the syncobj's fence.
    fn reset_syncobj(&self, syncobj: Syncobj) -> Result<()>;

    /// Sleeps until one of the syncobjs has had a finished fence, and returns its index, or `None`
    /// at the deadline. The wait keeps to the first fence that it finds in each syncobj.
    fn wait_any(&self, syncobjs: &[Syncobj], deadline: Option<Instant>) -> Result<Option<usize>>;

    /// `None` if the kernel driver shares nothing with others.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Tells a simulated device what starts at `address`. A real one has no use for it.
    fn annotate(&self, _address: GpuAddress, _annotation: Annotation) {}
}
