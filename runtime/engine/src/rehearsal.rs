//! Tries a kernel on the simulator before a GPU first runs it, for cards that must not fault.
//!
//! The launch's first and last groups run on a private copy of its buffers, fetched as they are
//! touched. That finds what is wrong with the code, and most of what is wrong with its range, at a
//! cost that does not grow with the range.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use isa_abi::{BUFFER_ALIGNMENT, LOCAL_WINDOW, LaunchHeader, PRIVATE_WINDOW, PrintfHeader};
use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::qmd::SHARED_GRANULE;
use nix::sys::memfd::{MFdFlags, memfd_create};
use simulator_sm::{Code, Execution, GlobalMemory, Progress, Span};

use crate::schedule::{BoxCopy, Corner, Cuts, Plan};
use crate::transfer::Direction;
use crate::{Engine, Error, Gpu, Module, PRINTF_BUFFER_BYTES, Result, Work};

/// A group that needs more warp instructions than this may be endless.
const INSTRUCTION_LIMIT: u64 = 100_000_000;
const PAGE_BYTES: u64 = 64 << 10;
/// Beyond the addresses of the host, and so of any buffer.
const PRINTF_ADDRESS: GpuAddress = 1 << 48;

#[derive(Clone, Debug, Default)]
pub struct Rehearsals {
    /// A program that gets each kernel's machine code on its standard input, and may refuse it.
    pub checker: Option<PathBuf>,
}

/// What a rehearsal needs of a launch, whose command keeps the buffers alive.
pub(crate) struct Rehearsal {
    module: Arc<Module>,
    kernel: usize,
    groups: Vec<simulator_sm::Launch>,
    buffers: Vec<Range<GpuAddress>>,
}

impl Plan {
    pub(crate) fn lacks_rehearsal(&self, work: &Work) -> bool {
        self.kernel(work).is_some_and(|launch| {
            !(launch.module.kernels[launch.kernel].is_rehearsed).load(Ordering::Relaxed)
        })
    }
}

impl Rehearsal {
    pub fn of(plan: &Plan, work: &Work, gpu: &Gpu) -> Self {
        let launch = plan.kernel(work).expect("only a kernel is rehearsed");
        let module = launch.module.clone();
        let code = &module.program.kernels[launch.kernel].code;
        let group = |header: LaunchHeader| {
            let header = LaunchHeader {
                data_segment: module.data_segment(),
                printf_buffer: PRINTF_ADDRESS,
                ..header
            };
            let mut bank = [bytemuck::bytes_of(&header), &launch.arguments].concat();
            bank.resize(bank.len().next_multiple_of(16), 0);
            simulator_sm::Launch {
                grid: [1; 3],
                block: header.local_size,
                banks: vec![bank],
                registers: code.registers,
                barriers: code.barriers,
                shared_bytes: launch.local_bytes.next_multiple_of(SHARED_GRANULE),
                local_bytes: code.private_bytes.next_multiple_of(16),
                shared_window: LOCAL_WINDOW,
                local_window: PRIVATE_WINDOW,
                seed: 0,
            }
        };
        let cuts = Cuts::single_groups(&launch.range);
        let mut ends = vec![0, cuts.count() - 1];
        ends.dedup();
        let headers = ends.iter().map(|&end| cuts.get(&launch.range, end).1);

        let padded = |start, bytes: u64| start..start + bytes.next_multiple_of(BUFFER_ALIGNMENT);
        let data = padded(module.data_segment(), module.data_bytes());
        let buffers = (work.accesses().map(|access| access.storage))
            .map(|storage| padded(storage.address_on(gpu.index), storage.size()));
        Self {
            groups: headers.map(group).collect(),
            buffers: buffers.chain([data]).collect(),
            kernel: launch.kernel,
            module,
        }
    }

    pub fn run(self, engine: &Arc<Engine>, gpu: &Arc<Gpu>) -> Result<()> {
        let bytes = &self.module.program.kernels[self.kernel].code.bytes;
        let settings = engine.rehearsals.as_ref();
        if let Some(checker) = settings.and_then(|settings| settings.checker.as_ref()) {
            ask(Command::new(checker), bytes)
                .map_err(|error| refusal(format!("{}: {error}", checker.display())))?;
        }
        let code = Arc::new(Code::from_bytes(bytes).map_err(refusal)?);
        let memory = PrivateCopy::new(engine, gpu, self.buffers);
        for group in self.groups {
            let progress = Execution::new(code.clone(), group)
                .and_then(|mut execution| execution.step(&memory, INSTRUCTION_LIMIT));
            memory.failure.take().map_or(Ok(()), Err)?;
            if progress.map_err(refusal)? == Progress::Running {
                let limit = format!("a group runs for over {INSTRUCTION_LIMIT} instructions");
                return Err(refusal(limit));
            }
        }
        (self.module.kernels[self.kernel].is_rehearsed).store(true, Ordering::Relaxed);
        Ok(())
    }
}

fn refusal(cause: impl ToString) -> Error {
    Error::Rehearsal(cause.to_string())
}

fn ask(mut checker: Command, code: &[u8]) -> std::io::Result<()> {
    let mut input = std::fs::File::from(memfd_create(c"katydid", MFdFlags::MFD_CLOEXEC)?);
    input.write_all(code)?;
    input.rewind()?;
    let output = checker.stdin(input).output()?;
    if output.status.success() {
        return Ok(());
    }
    let message = String::from_utf8_lossy(&output.stderr);
    let message = format!("{}: {}", output.status, message.trim_end());
    Err(std::io::Error::other(message))
}

/// `u128` gives the alignment of the widest access.
type Page = Box<[Cell<u128>]>;

struct PrivateCopy<'a> {
    engine: &'a Arc<Engine>,
    gpu: &'a Arc<Gpu>,
    buffers: Vec<Range<GpuAddress>>,
    pages: RefCell<HashMap<GpuAddress, Page>>,
    /// Why a page could not be fetched.
    failure: Cell<Option<Error>>,
}

impl<'a> PrivateCopy<'a> {
    fn new(engine: &'a Arc<Engine>, gpu: &'a Arc<Gpu>, mut buffers: Vec<Range<u64>>) -> Self {
        let printf_bytes = size_of::<PrintfHeader>() as u64 + PRINTF_BUFFER_BYTES;
        buffers.push(PRINTF_ADDRESS..PRINTF_ADDRESS + printf_bytes);
        Self {
            engine,
            gpu,
            buffers,
            pages: RefCell::default(),
            failure: Cell::default(),
        }
    }

    fn fetch(&self, start: GpuAddress, len: u64) -> Result<Page> {
        let page: Page = vec![Cell::new(0); len as usize / 16].into();
        if start == PRINTF_ADDRESS {
            page[0].set(bytemuck::cast(PrintfHeader {
                used: 0,
                capacity: PRINTF_BUFFER_BYTES,
            }));
        } else if start < PRINTF_ADDRESS {
            let extent = [len, 1, 1];
            let copy = BoxCopy {
                from: Corner::packed(start, extent),
                to: Corner::packed(page.as_ptr() as u64, extent),
                extent,
            };
            // SAFETY: the host's side is `page`, whose cells nothing else can reach yet.
            unsafe { self.engine.stream(self.gpu, Direction::Download, copy) }?;
        }
        Ok(page)
    }
}

// SAFETY: a page is never freed or moved while `self` lives, its cells allow writes through a shared
// borrow, and both its addresses are multiples of 16.
unsafe impl GlobalMemory for PrivateCopy<'_> {
    fn span(&self, address: u64) -> Option<Span> {
        let buffer = self.buffers.iter().find(|each| each.contains(&address))?;
        let start = address - (address - buffer.start) % PAGE_BYTES;
        let len = PAGE_BYTES.min(buffer.end - start);
        let mut pages = self.pages.borrow_mut();
        let page = match pages.get(&start) {
            Some(page) => page,
            None => {
                let fetched = self.fetch(start, len);
                let page = fetched.map_err(|error| self.failure.set(Some(error)));
                pages.entry(start).or_insert(page.ok()?)
            }
        };
        Some(Span {
            start,
            len,
            host: NonNull::from(&**page).cast(),
            writable: true,
        })
    }
}
