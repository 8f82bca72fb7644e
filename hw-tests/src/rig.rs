//! A device driven by hand, with no runtime above it: memory, one job at a time, machine code.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use isa_abi::{LOCAL_WINDOW, PRIVATE_WINDOW};
use kmd_ioctl::hopper::qmd::{QMD_ALIGNMENT, QMD_BYTES};
use kmd_ioctl::hopper::{Launch, PrivateMemory, PushBuffer, Release};
use kmd_ioctl::{
    Channel, ChannelKind, Device, Domain, GpuAddress, Job, LARGE_PAGE, Memory, Push, SMALL_PAGE,
    Syncobj,
};

/// How long any job may take.
pub const PATIENCE: Duration = Duration::from_secs(30);

const FIRST_ADDRESS: GpuAddress = 1 << 33;
/// The chip fetches instructions beyond the last.
const CODE_PADDING: u64 = 4096;
const BANK_OFFSET: u64 = (QMD_BYTES as u64).next_multiple_of(QMD_ALIGNMENT);

/// The first device that `KATYDID_DEVICE` allows.
pub fn open_device() -> Result<Arc<dyn Device>> {
    let found = katydid_engine::discover();
    match found.devices.into_iter().next() {
        Some(device) => Ok(device),
        None => bail!("no Hopper can be opened. {}", found.problems.join(" ")),
    }
}

/// Bound memory. It must outlive the jobs that use it.
pub struct Block {
    pub address: GpuAddress,
    pub size: u64,
    memory: Box<dyn Memory>,
}

/// Machine code, and what one launch of it needs.
#[derive(Clone, Copy)]
pub struct RawLaunch<'a> {
    pub code: &'a [u8],
    /// All of constant bank 0.
    pub bank: &'a [u8],
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub barriers: u32,
    pub shared_bytes: u32,
    pub private_bytes: u32,
}

/// A launch whose code, bank and QMD are in video memory.
pub struct Loaded {
    pub qmd: GpuAddress,
    _block: Block,
}

pub struct Rig {
    pub device: Arc<dyn Device>,
    next_address: Cell<GpuAddress>,
}

/// A channel with its classes started.
pub struct Lane<'a> {
    // First, so that it stops before its memory is freed.
    channel: Box<dyn Channel>,
    rig: &'a Rig,
    /// The pushes of the jobs that have not been waited for.
    pushes: Vec<Block>,
    done: Block,
    jobs: u32,
}

impl Block {
    fn place(&self, offset: u64, bytes: usize) -> *mut u8 {
        assert!(offset + bytes as u64 <= self.size, "outside the block");
        self.memory
            .cpu()
            .expect("memory that the CPU maps")
            .as_ptr()
            .wrapping_add(offset as usize)
    }

    pub fn write<T: Pod>(&self, offset: u64, values: &[T]) {
        let bytes = size_of_val(values);
        // SAFETY: `place` has checked the range, and the mapping is no Rust object's memory.
        unsafe {
            self.place(offset, bytes)
                .copy_from(values.as_ptr().cast(), bytes)
        };
    }

    pub fn read<T: Pod>(&self, offset: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        let bytes = size_of_val(&*values);
        // SAFETY: `place` has checked the range, and any bytes are a `T`.
        unsafe {
            self.place(offset, bytes)
                .copy_to(values.as_mut_ptr().cast(), bytes)
        };
        values
    }
}

impl Default for RawLaunch<'_> {
    fn default() -> Self {
        Self {
            code: &[],
            bank: &[0; 16],
            grid: [1; 3],
            block: [32, 1, 1],
            registers: 32,
            barriers: 0,
            shared_bytes: 0,
            private_bytes: 0,
        }
    }
}

impl Rig {
    pub fn open() -> Result<Self> {
        Ok(Self {
            device: open_device()?,
            next_address: Cell::new(FIRST_ADDRESS),
        })
    }

    /// Allocates at least `bytes`, not cleared.
    pub fn allocate(&self, domain: Domain, bytes: u64) -> Result<Block> {
        let size = bytes.max(1).next_multiple_of(if domain == Domain::Host {
            SMALL_PAGE
        } else {
            LARGE_PAGE
        });
        let address = self.next_address.get();
        self.next_address
            .set(address + size.next_multiple_of(LARGE_PAGE));
        let memory = self.device.allocate(domain, address, size)?;
        Ok(Block {
            address,
            size,
            memory,
        })
    }

    /// Host memory that holds `values`, for the GPU to read or overwrite.
    pub fn host<T: Pod>(&self, values: &[T]) -> Result<Block> {
        let block = self.allocate(Domain::Host, size_of_val(values) as u64)?;
        block.write(0, values);
        Ok(block)
    }

    pub fn lane(&self, kind: ChannelKind) -> Result<Lane<'_>> {
        let channel = self.device.open_channel(kind)?;
        let mut lane = Lane {
            channel,
            rig: self,
            pushes: Vec::new(),
            done: self.host(&[0u32])?,
            jobs: 0,
        };
        lane.run(|push| {
            if kind == ChannelKind::Compute {
                push.start_compute(LOCAL_WINDOW, PRIVATE_WINDOW);
            }
            push.start_copy();
        })?;
        Ok(lane)
    }

    /// `adjust` may add a release or a dependent launch to the QMD.
    pub fn load(&self, raw: &RawLaunch, adjust: impl FnOnce(&mut Launch)) -> Result<Loaded> {
        let code_offset = (BANK_OFFSET + raw.bank.len() as u64).next_multiple_of(SMALL_PAGE);
        let block = self.allocate(
            Domain::VideoMapped,
            code_offset + raw.code.len() as u64 + CODE_PADDING,
        )?;
        let mut launch = Launch {
            code: block.address + code_offset,
            grid: raw.grid,
            block: raw.block,
            registers: raw.registers,
            barriers: raw.barriers,
            shared_bytes: raw.shared_bytes,
            private_bytes: raw.private_bytes,
            bank: block.address + BANK_OFFSET,
            bank_bytes: raw.bank.len() as u32,
            ..Launch::default()
        };
        adjust(&mut launch);
        block.write(0, launch.encode().bytes());
        block.write(BANK_OFFSET, raw.bank);
        block.write(code_offset, raw.code);
        Ok(Loaded {
            qmd: block.address,
            _block: block,
        })
    }

    /// Sleeps until the syncobj's fence has finished.
    pub fn wait(&self, syncobj: Syncobj) -> Result<()> {
        let signalled = self
            .device
            .wait_any(&[syncobj], Some(Instant::now() + PATIENCE))?;
        signalled.map(drop).context("the GPU did not answer")
    }
}

impl Lane<'_> {
    /// Queues the methods that `record` writes.
    pub fn start(
        &mut self,
        waits: &[Syncobj],
        signals: &[Syncobj],
        record: impl FnOnce(&mut PushBuffer),
    ) -> Result<()> {
        let mut push = PushBuffer::default();
        record(&mut push);
        let block = self.rig.host(push.words())?;
        let pushes = &[Push {
            address: block.address,
            bytes: push.bytes().len() as u32,
        }];
        self.pushes.push(block);
        Ok(self.channel.exec(Job {
            pushes,
            waits,
            signals,
            ..Job::default()
        })?)
    }

    /// Runs the methods that `record` writes, and waits for all their work.
    pub fn run(&mut self, record: impl FnOnce(&mut PushBuffer)) -> Result<()> {
        self.jobs += 1;
        let release = Release {
            address: self.done.address,
            value: self.jobs,
            timestamp: false,
        };
        let finished = self.rig.device.create_syncobj()?;
        self.start(&[], &[finished], |push| {
            record(push);
            push.release_when_idle(release);
        })?;
        self.rig.wait(finished)?;
        self.rig.device.destroy_syncobj(finished)?;
        // A failed fence looks finished, so only the semaphore tells.
        ensure!(
            self.done.read::<u32>(0, 1) == [self.jobs],
            "the job failed before its end"
        );
        self.pushes.clear();
        Ok(())
    }

    /// Runs machine code to its end.
    pub fn launch(&mut self, raw: &RawLaunch) -> Result<()> {
        let loaded = self.rig.load(raw, |_| {})?;
        let private = PrivateMemory::for_threads_of(raw.private_bytes);
        let backing = (raw.private_bytes > 0)
            .then(|| self.rig.allocate(Domain::Video, private.total_bytes()))
            .transpose()?;
        self.run(|push| {
            if let Some(backing) = &backing {
                push.set_private_memory(backing.address, private);
            }
            push.invalidate_shader_caches();
            push.launch(loaded.qmd);
        })
    }
}
