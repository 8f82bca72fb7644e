//! Kernel objects: their arguments, and the launches made of them.

use std::sync::{Arc, Weak};

use isa_abi::{ARGUMENTS_OFFSET, Arg, ArgKind, ImageAccess, LOCAL_RESERVED_BYTES, MAX_LOCAL_BYTES};
use katydid_engine::{BufferUse, Keep, Launch, NdRange};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::program::Executable;
use super::{Device, Image, Memory, Program, error_code, printf};
use crate::compiler::Rules;
use crate::object::{Kind, Object, Ref};
use crate::{Result, ensure};

/// A kernel's code on one device.
#[derive(Clone)]
pub struct Entry {
    pub device: Ref<Device>,
    pub executable: Executable,
    pub(super) index: usize,
}

impl Entry {
    pub fn info(&self) -> &isa_abi::Kernel {
        &self.executable.code.kernels[self.index]
    }
}

pub enum Argument<'a> {
    Value(&'a [u8]),
    /// An address: a buffer and an offset in it.
    Buffer(&'a Ref<Memory>, u64),
    Image(&'a Ref<Memory>, &'a Image),
    Local(u64),
}

impl Argument<'_> {
    pub const NULL: Self = Self::Value(&[0; 8]);
}

#[derive(Clone)]
enum Slot {
    Unset,
    /// Its bytes are in the bank already.
    Value,
    /// An argument does not keep its buffer alive.
    Buffer(Weak<Object<Memory>>, u64),
    Local(u64),
}

#[derive(Clone)]
struct Arguments {
    bank: SmallVec<[u8; 64]>,
    slots: Vec<Slot>,
    /// Shared allocations that the kernel may reach through pointers in memory.
    reachable: Vec<Weak<Object<Memory>>>,
}

pub struct Kernel {
    /// Never empty.
    entries: Vec<Entry>,
    arguments: Mutex<Arguments>,
    pub program: Ref<Program>,
}

impl Kind for Kernel {
    const TAG: [u8; 4] = *b"kern";
    const INVALID: cl_int = CL_INVALID_KERNEL;
}

impl Kernel {
    pub fn create(program: &Ref<Program>, name: &[u8]) -> Result<Ref<Self>> {
        let mut state = program.state();
        state.code()?;
        let found: Vec<Option<Entry>> = (program.devices.iter().zip(&state.builds))
            .filter_map(|(device, build)| Some((device, build.executable.as_ref()?)))
            .map(|(device, executable)| {
                let mut kernels = executable.code.kernels.iter();
                Some(Entry {
                    index: kernels.position(|kernel| kernel.name.as_bytes() == name)?,
                    device: device.clone(),
                    executable: executable.clone(),
                })
            })
            .collect();
        ensure(found.iter().any(Option::is_some), CL_INVALID_KERNEL_NAME)?;
        let entries: Option<Vec<Entry>> = found.into_iter().collect();
        let entries = entries.ok_or(CL_INVALID_KERNEL_DEFINITION)?;
        let info = entries[0].info();
        let agree = entries.iter().all(|entry| entry.info().args == info.args);
        ensure(agree, CL_INVALID_KERNEL_DEFINITION)?;

        let bank_bytes = info.bank_bytes.saturating_sub(ARGUMENTS_OFFSET);
        let arguments = Arguments {
            bank: SmallVec::from_elem(0, bank_bytes as usize),
            slots: vec![Slot::Unset; info.args.len()],
            reachable: Vec::new(),
        };
        state.kernels += 1;
        Ok(Object::new(Self {
            entries,
            arguments: Mutex::new(arguments),
            program: program.clone(),
        }))
    }

    pub fn duplicate(&self) -> Ref<Self> {
        self.program.state().kernels += 1;
        Object::new(Self {
            entries: self.entries.clone(),
            arguments: Mutex::new(self.arguments.lock().clone()),
            program: self.program.clone(),
        })
    }

    /// Its name and arguments, which are the same on every device.
    pub fn info(&self) -> &isa_abi::Kernel {
        self.entries[0].info()
    }

    /// SPIR-V from elsewhere may lack the types' names.
    pub fn describes_arguments(&self) -> bool {
        let was_asked = self.entries[0]
            .executable
            .rules
            .contains(Rules::KERNEL_ARG_INFO);
        was_asked && self.info().args.iter().all(|arg| !arg.type_name.is_empty())
    }

    pub fn entry(&self, device: &Ref<Device>) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.device == *device)
    }

    pub fn set(&self, index: usize, argument: Argument) {
        let mut arguments = self.arguments.lock();
        arguments.slots[index] = match argument {
            Argument::Value(bytes) => {
                store(&mut arguments.bank, &self.info().args[index], bytes);
                Slot::Value
            }
            Argument::Buffer(buffer, offset) => Slot::Buffer(Arc::downgrade(buffer), offset),
            Argument::Image(memory, image) => {
                let descriptor = image.descriptor();
                store(
                    &mut arguments.bank,
                    &self.info().args[index],
                    bytemuck::bytes_of(&descriptor),
                );
                // A descriptor starts with the address.
                Slot::Buffer(Arc::downgrade(memory), 0)
            }
            Argument::Local(size) => Slot::Local(size),
        };
    }

    pub fn set_reachable(&self, allocations: impl Iterator<Item = Ref<Memory>>) {
        let reachable = allocations.map(|each| Arc::downgrade(&each)).collect();
        self.arguments.lock().reachable = reachable;
    }

    /// The local memory of its variables and of the arguments set so far.
    pub fn local_bytes(&self, entry: &Entry) -> u64 {
        let mut local = LocalLayout::of(entry);
        for (arg, slot) in entry.info().args.iter().zip(&self.arguments.lock().slots) {
            if let Slot::Local(size) = slot {
                local.place(arg, *size);
            }
        }
        local.end.saturating_sub(LOCAL_RESERVED_BYTES.into())
    }

    /// Takes the arguments as they are now. `keep` receives the buffers among them.
    pub fn launch(&self, entry: &Entry, range: NdRange, keep: &mut Keep) -> Result<Launch> {
        let arguments = self.arguments.lock();
        let mut bank = SmallVec::from_slice(&arguments.bank);
        let mut buffers = SmallVec::new();
        let mut take = |buffer: Ref<Memory>, kind| -> Result<u64> {
            let span = buffer.span(0, buffer.size);
            let writes = match kind {
                ArgKind::Image { access, .. } => access != ImageAccess::ReadOnly,
                kind => kind == ArgKind::Global && buffer.flags & CL_MEM_READ_ONLY == 0,
            };
            keep.push(buffer);
            let base = span
                .storage
                .address(&entry.device.gpu)
                .map_err(error_code)?;
            let address = base + span.offset;
            buffers.push(BufferUse { span, writes });
            Ok(address)
        };
        let mut local = LocalLayout::of(entry);
        for (arg, slot) in entry.info().args.iter().zip(&arguments.slots) {
            match slot {
                Slot::Unset => return Err(CL_INVALID_KERNEL_ARGS),
                Slot::Value => {}
                Slot::Local(size) => {
                    let address = local.place(arg, *size) as u32;
                    store(&mut bank, arg, &address.to_le_bytes());
                }
                Slot::Buffer(buffer, offset) => {
                    let buffer = buffer.upgrade().ok_or(CL_INVALID_KERNEL_ARGS)?;
                    let address = take(buffer, arg.kind)? + offset;
                    store(&mut bank, arg, &address.to_le_bytes());
                }
            }
        }
        for allocation in arguments.reachable.iter().filter_map(Weak::upgrade) {
            take(allocation, ArgKind::Global)?;
        }
        drop(arguments);
        if local.end > MAX_LOCAL_BYTES.into() {
            self.program.context.explain(&format!(
                "kernel {} needs {} bytes of local memory; a group has {MAX_LOCAL_BYTES}",
                entry.info().name,
                local.end
            ));
            return Err(CL_OUT_OF_RESOURCES);
        }
        let mut launch = Launch {
            stopwatch: None,
            module: entry.executable.module.clone(),
            kernel: entry.index,
            range,
            arguments: bank,
            local_bytes: local.end as u32,
            buffers,
            printer: entry.info().prints.then(|| {
                let code = entry.executable.code.clone();
                Arc::new(move |records: &[u8], data_address| {
                    printf::write(&isa_compiler::format_printf(&code, data_address, records));
                }) as _
            }),
        };
        entry.specialise(&mut launch);
        Ok(launch)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.state().kernels -= 1;
    }
}

fn store(bank: &mut [u8], arg: &Arg, bytes: &[u8]) {
    bank[(arg.offset - ARGUMENTS_OFFSET) as usize..][..bytes.len()].copy_from_slice(bytes);
}

/// Places local arguments after the kernel's own variables.
struct LocalLayout {
    end: u64,
}

impl LocalLayout {
    fn of(entry: &Entry) -> Self {
        let end = entry.info().code.local_bytes.into();
        Self { end }
    }

    fn place(&mut self, arg: &Arg, size: u64) -> u64 {
        let ArgKind::Local { align } = arg.kind else {
            unreachable!("only local arguments are given a size");
        };
        let start = (self.end.max(LOCAL_RESERVED_BYTES.into()))
            .checked_next_multiple_of(align.into())
            .unwrap_or(u64::MAX);
        self.end = start.saturating_add(size);
        start
    }
}
