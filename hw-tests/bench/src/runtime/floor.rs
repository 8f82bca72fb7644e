//! The least that a dependent launch costs: a chain of QMDs on a channel, with no driver above it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use isa_sm90::{
    AccessSize, Address, Exit, Iadd3, Instruction, Ldc, Load, Reg, Src, Store, assemble,
};
use kmd_ioctl::hopper::{Copy2d, Launch, PushBuffer, Release};
use kmd_ioctl::{Channel, ChannelKind, Domain, Job, LARGE_PAGE, Memory, Push, SMALL_PAGE};

const PATIENCE: Duration = Duration::from_secs(20);

// One page of video memory holds all but the two words that the host reads.
const VIDEO: u64 = 1 << 33;
const COUNTER: u64 = VIDEO;
const CODE: u64 = VIDEO + SMALL_PAGE;
const PUSHES: u64 = VIDEO + 4 * SMALL_PAGE;
const PUSH_BYTES: u64 = 256;
const SLOTS: u64 = VIDEO + 5 * SMALL_PAGE;
/// A slot is a QMD, then its constant bank.
const SLOT_BYTES: u64 = 768;
const BANK_OFFSET: u64 = 512;

const HOST: u64 = VIDEO + LARGE_PAGE;
const DONE: Release = Release {
    address: HOST,
    value: 1,
    timestamp: false,
};

/// The channel comes first, so that it stops before its memory goes.
pub struct Chain {
    channel: Box<dyn Channel>,
    video: Box<dyn Memory>,
    host: Box<dyn Memory>,
    pushes: u64,
    start: Push,
}

/// `++*counter`, with the address at the start of bank 0.
fn code() -> Result<Vec<u8>> {
    let (word, pointer, policy) = (Reg::R(0), Reg::R(2), Reg::UR(4));
    let address = Address {
        base: pointer,
        descriptor: Some(policy),
        ..Default::default()
    };
    let constant = |dst, offset| Ldc {
        dst,
        offset,
        size: AccessSize::B64,
        ..Default::default()
    };
    Ok(assemble(&[
        Instruction::new(constant(pointer, 0)),
        Instruction::new(constant(policy, 8)),
        Instruction::new(Load {
            dst: word,
            address,
            ..Default::default()
        }),
        Instruction::new(Iadd3 {
            dst: word,
            a: word.into(),
            b: Src::imm(1),
            ..Default::default()
        }),
        Instruction::new(Store {
            address,
            data: word,
            ..Default::default()
        }),
        Instruction::new(Exit::default()),
    ])?)
}

impl Chain {
    pub fn new(launches: u64) -> Result<Self> {
        let found = katydid_engine::discover();
        let device = found.devices.first().context("no Hopper can be opened")?;
        let mut chain = Self {
            channel: device.open_channel(ChannelKind::Compute)?,
            video: device.allocate(Domain::VideoMapped, VIDEO, LARGE_PAGE)?,
            host: device.allocate(Domain::Host, HOST, SMALL_PAGE)?,
            pushes: 0,
            start: Push {
                address: 0,
                bytes: 0,
            },
        };
        chain.write(COUNTER, &[0; 4]);
        chain.write(CODE, &code()?);
        for index in 0..launches {
            let (slot, is_last) = (SLOTS + index * SLOT_BYTES, index + 1 == launches);
            let qmd = Launch {
                code: CODE,
                grid: [1; 3],
                block: [1; 3],
                registers: 8,
                bank: slot + BANK_OFFSET,
                bank_bytes: 16,
                release: is_last.then_some(DONE),
                then: (!is_last).then_some(slot + SLOT_BYTES),
                ..Launch::default()
            };
            chain.write(slot, qmd.encode().bytes());
            chain.write(qmd.bank, bytemuck::bytes_of(&[COUNTER, 0]));
        }
        let first = chain.record(|methods| {
            methods.start_compute(isa_abi::LOCAL_WINDOW, isa_abi::PRIVATE_WINDOW);
            methods.start_copy();
            methods.invalidate_shader_caches();
            methods.release_when_idle(DONE);
        });
        chain.start = chain.record(|methods| methods.launch(SLOTS));
        chain.submit(first).map(|()| chain)
    }

    pub fn run(&mut self) -> Result<()> {
        self.submit(self.start)
    }

    pub fn launches_counted(mut self) -> Result<u32> {
        let push = self.record(|methods| {
            methods.copy(Copy2d::linear(COUNTER, HOST + 4, 4));
            methods.release_after_copies(DONE);
        });
        self.submit(push)?;
        Ok(self.host_word(1).load(Ordering::Acquire))
    }

    fn write(&self, address: u64, bytes: &[u8]) {
        let offset = (address - VIDEO) as usize;
        assert!(offset + bytes.len() <= LARGE_PAGE as usize);
        let page = self.video.cpu().expect("the page is mapped").as_ptr();
        // SAFETY: the range lies in the page, and no job that reads it is running.
        unsafe { page.add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
        kmd_ioctl::drain_write_combining();
    }

    fn record(&mut self, write: impl FnOnce(&mut PushBuffer)) -> Push {
        let mut methods = PushBuffer::default();
        write(&mut methods);
        let address = PUSHES + self.pushes * PUSH_BYTES;
        self.pushes += 1;
        self.write(address, methods.bytes());
        let bytes = methods.bytes().len() as u32;
        Push { address, bytes }
    }

    /// Spins until the push has released [`DONE`].
    fn submit(&mut self, push: Push) -> Result<()> {
        self.host_word(0).store(0, Ordering::SeqCst);
        let deadline = Instant::now() + PATIENCE;
        self.channel.exec(Job {
            pushes: &[push],
            ..Job::default()
        })?;
        while self.host_word(0).load(Ordering::Acquire) != DONE.value {
            ensure!(Instant::now() < deadline, "the GPU did not answer");
        }
        Ok(())
    }

    fn host_word(&self, index: usize) -> &AtomicU32 {
        let page = self.host.cpu().expect("host memory is mapped");
        // SAFETY: the word is aligned, is mapped while `self` lives, and is only used atomically.
        unsafe { AtomicU32::from_ptr(page.as_ptr().cast::<u32>().add(index)) }
    }
}
