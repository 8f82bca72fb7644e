//! A simulated GPU with some memory, and the faults that it logs.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use kmd_ioctl::hopper::{Launch, PushBuffer, Release};
use kmd_ioctl::{
    Channel, ChannelKind, Device, Domain, Error, GpuAddress, Job, Memory, Push, Syncobj,
};
use simulator::Config;

/// Where the rig's host memory lies.
pub const BASE: GpuAddress = 1 << 33;
const BYTES: u64 = 8 << 20;
pub const UNMAPPED: GpuAddress = 1 << 35;
pub const PATIENCE: Duration = Duration::from_secs(60);

static ERRORS: Mutex<String> = Mutex::new(String::new());

struct ErrorLog;

impl log::Log for ErrorLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        *ERRORS.lock().unwrap() += &format!("{}\n", record.args());
    }

    fn flush(&self) {}
}

pub struct Rig {
    pub device: Arc<dyn Device>,
    memory: Box<dyn Memory>,
    used: Cell<u64>,
}

/// A compute channel with its classes started.
pub struct Lane<'a> {
    rig: &'a Rig,
    channel: RefCell<Box<dyn Channel>>,
}

pub fn release(address: GpuAddress, value: u32) -> Release {
    Release {
        address,
        value,
        timestamp: false,
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    pub fn seeded(seed: u64) -> Self {
        Self::with(Config {
            seed,
            ..Config::default()
        })
    }

    pub fn with(config: Config) -> Self {
        static LOGGING: Once = Once::new();
        LOGGING.call_once(|| {
            log::set_logger(&ErrorLog).unwrap();
            log::set_max_level(log::LevelFilter::Error);
        });
        let device = simulator::open_with(0, config).unwrap();
        let memory = device.allocate(Domain::Host, BASE, BYTES).unwrap();
        Self {
            device,
            memory,
            used: Cell::new(0),
        }
    }

    fn pointer(&self, address: GpuAddress, bytes: usize) -> *mut u8 {
        assert!(address >= BASE && address + bytes as u64 <= BASE + BYTES);
        self.memory
            .cpu()
            .unwrap()
            .as_ptr()
            .wrapping_add((address - BASE) as usize)
    }

    pub fn write<T: Pod>(&self, address: GpuAddress, values: &[T]) {
        let bytes = size_of_val(values);
        // SAFETY: `pointer` has checked the range, which no reference covers.
        unsafe {
            self.pointer(address, bytes)
                .copy_from(values.as_ptr().cast(), bytes)
        }
    }

    pub fn word(&self, address: GpuAddress) -> u32 {
        // SAFETY: `pointer` has checked the range, and the tests' words are aligned.
        unsafe { self.pointer(address, 4).cast::<u32>().read_volatile() }
    }

    /// Puts `values` in fresh memory, aligned for any use.
    pub fn place<T: Pod>(&self, values: &[T]) -> GpuAddress {
        let address = BASE + self.used.get();
        self.used
            .update(|used| (used + size_of_val(values) as u64).next_multiple_of(256));
        self.write(address, values);
        address
    }

    /// One warp of `code`, with the address `argument` in its bank.
    pub fn launch_of(&self, code: &[u8], argument: GpuAddress) -> Launch {
        Launch {
            code: self.place(code),
            grid: [1; 3],
            block: [1; 3],
            registers: 16,
            bank: self.place(&[argument, 0]),
            bank_bytes: 16,
            ..Launch::default()
        }
    }

    pub fn qmd(&self, launch: Launch) -> GpuAddress {
        self.place(&[launch.encode()])
    }

    pub fn bare_lane(&self, kind: ChannelKind) -> Lane<'_> {
        Lane {
            rig: self,
            channel: RefCell::new(self.device.open_channel(kind).unwrap()),
        }
    }

    pub fn lane(&self) -> Lane<'_> {
        let lane = self.bare_lane(ChannelKind::Compute);
        lane.run(|push| {
            push.start_compute(0xfe << 32, 0xff << 32);
            push.start_copy();
            push.invalidate_shader_caches();
        });
        lane
    }

    pub fn wait(&self, syncobj: Syncobj) {
        assert_eq!(
            self.device
                .wait_any(&[syncobj], Some(Instant::now() + PATIENCE)),
            Ok(Some(0))
        );
    }

    pub fn is_finished(&self, syncobj: Syncobj) -> bool {
        self.device
            .wait_any(&[syncobj], Some(Instant::now()))
            .unwrap()
            .is_some()
    }

    pub fn wait_for_word(&self, address: GpuAddress, value: u32) {
        wait_until(&format!("{address:#x} never became {value}"), || {
            self.word(address) == value
        });
    }
}

pub fn wait_until(failure: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "{failure}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Lane<'_> {
    pub fn start_after(&self, waits: &[Syncobj], record: impl FnOnce(&mut PushBuffer)) -> Syncobj {
        let mut push = PushBuffer::default();
        record(&mut push);
        let pushes = &[Push {
            address: self.rig.place(push.words()),
            bytes: push.bytes().len() as u32,
        }];
        let done = self.rig.device.create_syncobj().unwrap();
        self.channel
            .borrow_mut()
            .exec(Job {
                pushes,
                waits,
                signals: &[done],
                ..Job::default()
            })
            .unwrap();
        done
    }

    pub fn start(&self, record: impl FnOnce(&mut PushBuffer)) -> Syncobj {
        self.start_after(&[], record)
    }

    pub fn run(&self, record: impl FnOnce(&mut PushBuffer)) {
        self.rig.wait(self.start(record));
        assert!(!self.is_dead(), "{}", ERRORS.lock().unwrap());
    }

    pub fn is_dead(&self) -> bool {
        self.channel.borrow_mut().exec(Job::default()) == Err(Error::ChannelDead)
    }

    /// Checks that the job kills the channel, and that the log gives `cause`.
    #[track_caller]
    pub fn expect_death(&self, job: Syncobj, cause: &str) {
        self.rig.wait(job);
        assert!(self.is_dead(), "the channel survived: {cause}");
        let errors = ERRORS.lock().unwrap().clone();
        assert!(errors.contains(cause), "no `{cause}` in\n{errors}");
    }

    #[track_caller]
    pub fn expect_fault(&self, cause: &str, record: impl FnOnce(&mut PushBuffer)) {
        self.expect_death(self.start(record), cause);
    }
}
