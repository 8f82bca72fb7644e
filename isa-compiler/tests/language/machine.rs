//! Runs a kernel as read, as optimised, and as machine code.

use std::sync::Arc;

use bytemuck::Pod;
use isa_abi::{ARGUMENTS_OFFSET, ArgKind, ImageDescriptor, Kernel, PrintfHeader, Program};
use isa_compiler::{Module, Options};
use isa_ir::interpreter;
use simulator_sm::{Code, Execution, FlatMemory, Progress};

use crate::front_end::{module_of, options};

const SIMULATOR_BUDGET: u64 = 50_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Read,
    Optimized,
    MachineCode,
}

#[derive(Clone)]
pub enum Argument {
    Buffer(Vec<u8>),
    Value(Vec<u8>),
    Local(u32),
    Image(ImageDescriptor, Vec<u8>),
}

pub fn buffer<T: Pod>(items: &[T]) -> Argument {
    Argument::Buffer(bytemuck::cast_slice(items).to_vec())
}

pub fn zeros<T>(count: usize) -> Argument {
    Argument::Buffer(vec![0; count * size_of::<T>()])
}

pub fn value<T: Pod>(item: T) -> Argument {
    Argument::Value(bytemuck::bytes_of(&item).to_vec())
}

#[derive(Clone, Copy)]
pub struct Range {
    pub groups: [u32; 3],
    pub local_size: [u32; 3],
    pub offset: [u64; 3],
    pub printf_capacity: u64,
}

impl Range {
    pub fn linear(groups: u32, local_size: u32) -> Self {
        Self {
            groups: [groups, 1, 1],
            local_size: [local_size, 1, 1],
            offset: [0; 3],
            printf_capacity: 4096,
        }
    }
}

pub struct Outcome {
    pub stage: Stage,
    /// The memory of each argument afterwards.
    pub arguments: Vec<Vec<u8>>,
    pub printed: String,
}

impl Outcome {
    pub fn read<T: Pod>(&self, argument: usize) -> Vec<T> {
        let items = self.arguments[argument].chunks(size_of::<T>());
        items.map(bytemuck::pod_read_unaligned).collect()
    }
}

enum Memory {
    Interpreted(interpreter::Memory),
    Simulated(FlatMemory),
}

impl Memory {
    fn add(&mut self, bytes: &[u8]) -> u64 {
        match self {
            Self::Interpreted(memory) => memory.add(bytes.to_vec()),
            Self::Simulated(memory) => memory.add(bytes),
        }
    }

    fn read(&self, address: u64) -> Vec<u8> {
        match self {
            Self::Interpreted(memory) => memory.buffer(address).to_vec(),
            Self::Simulated(memory) => memory.read(address),
        }
    }

    fn new(stage: Stage) -> Self {
        match stage {
            Stage::MachineCode => Self::Simulated(FlatMemory::new()),
            _ => Self::Interpreted(interpreter::Memory::default()),
        }
    }

    /// The data segment goes first, so a dry run finds the address to relocate it to.
    fn with_data(stage: Stage, program: &Program) -> (Self, u64) {
        let mut bytes = program.data.bytes.clone();
        let address = Self::new(stage).add(&bytes);
        for &offset in &program.data.relocations {
            let word: &mut [u8; 8] = bytes[offset..].first_chunk_mut().unwrap();
            *word = (u64::from_le_bytes(*word) + address).to_le_bytes();
        }
        let mut memory = Self::new(stage);
        assert_eq!(memory.add(&bytes), address);
        (memory, address)
    }
}

pub struct Built {
    read: isa_ir::Module,
    optimized: isa_ir::Module,
    pub program: Program,
}

impl Built {
    pub fn new(source: &str) -> Self {
        Self::link(&[&module_of(source)], &options())
    }

    pub fn link(modules: &[&Module], options: &Options) -> Self {
        let build = || {
            let mut translation = isa_compiler::translate(modules, options)?;
            let read = translation.ir.clone();
            translation.optimize(&options.debug)?;
            let optimized = translation.ir.clone();
            let program = translation.generate_code(&options.debug)?;
            Ok(Self {
                read,
                optimized,
                program,
            })
        };
        build().unwrap_or_else(|log: isa_compiler::Error| panic!("{log}"))
    }

    pub fn kernel(&self, name: &str) -> &Kernel {
        self.program
            .kernels
            .iter()
            .find(|kernel| kernel.name == name)
            .unwrap()
    }

    pub fn run(&self, name: &str, range: Range, arguments: &[Argument]) -> Vec<Outcome> {
        let stages = [Stage::Read, Stage::Optimized, Stage::MachineCode];
        stages
            .map(|stage| self.run_at(stage, self.kernel(name), range, arguments))
            .into()
    }

    /// Checks that every stage leaves `expected` in the first argument.
    #[track_caller]
    pub fn expect<T>(&self, name: &str, range: Range, arguments: &[Argument], expected: &[T])
    where
        T: Pod + PartialEq + std::fmt::Debug,
    {
        let arguments = [&[zeros::<T>(expected.len())], arguments].concat();
        for outcome in self.run(name, range, &arguments) {
            assert_eq!(
                outcome.read::<T>(0),
                expected,
                "`{name}` at {:?}",
                outcome.stage
            );
        }
    }

    pub fn run_at(
        &self,
        stage: Stage,
        kernel: &Kernel,
        range: Range,
        arguments: &[Argument],
    ) -> Outcome {
        let (mut memory, data_segment) = Memory::with_data(stage, &self.program);
        let mut launch = interpreter::Launch::new(range.groups, range.local_size);
        launch.header.global_offset = range.offset;
        launch.header.first_global_id = range.offset;
        launch.header.data_segment = data_segment;
        if kernel.prints {
            let header = PrintfHeader {
                used: 0,
                capacity: range.printf_capacity,
            };
            let garbage = vec![0; range.printf_capacity as usize];
            launch.header.printf_buffer =
                memory.add(&[bytemuck::bytes_of(&header), &garbage].concat());
        }
        let read_layout = isa_ir::Layout::new(&self.read, self.read.kernel(&kernel.name).unwrap());
        launch.local_bytes = kernel.code.local_bytes.max(read_layout.local_bytes);
        let addresses = pass_arguments(kernel, arguments, &mut memory, &mut launch);

        let fault = match &mut memory {
            Memory::Simulated(memory) => simulate(kernel, &launch, memory)
                .err()
                .map(|f| f.to_string()),
            Memory::Interpreted(memory) => {
                let ir = if stage == Stage::Read {
                    &self.read
                } else {
                    &self.optimized
                };
                let function = ir.kernel(&kernel.name).unwrap();
                interpreter::run(ir, function, &launch, memory)
                    .err()
                    .map(|f| f.to_string())
            }
        };
        assert_eq!(fault, None, "`{}` at {stage:?}", kernel.name);

        let mut printed = Vec::new();
        if kernel.prints {
            let buffer = memory.read(launch.header.printf_buffer);
            let (header, records) = buffer.split_at(size_of::<PrintfHeader>());
            let PrintfHeader { used, capacity } = bytemuck::pod_read_unaligned(header);
            let records = &records[..used.min(capacity) as usize];
            printed = isa_compiler::format_printf(&self.program, data_segment, records);
        }
        let read_back = |address: Option<u64>| address.map_or(Vec::new(), |at| memory.read(at));
        Outcome {
            stage,
            arguments: addresses.into_iter().map(read_back).collect(),
            printed: String::from_utf8(printed).unwrap(),
        }
    }
}

/// Returns the address of each argument that has one.
fn pass_arguments(
    kernel: &Kernel,
    arguments: &[Argument],
    memory: &mut Memory,
    launch: &mut interpreter::Launch,
) -> Vec<Option<u64>> {
    assert_eq!(kernel.args.len(), arguments.len());
    launch.arguments =
        vec![0; (kernel.bank_bytes.next_multiple_of(16) - ARGUMENTS_OFFSET) as usize];
    let mut addresses = Vec::new();
    for (arg, argument) in kernel.args.iter().zip(arguments) {
        let (bytes, address) = match (arg.kind, argument) {
            (ArgKind::Global | ArgKind::Constant, Argument::Buffer(contents)) => {
                let address = memory.add(contents);
                (address.to_le_bytes().to_vec(), Some(address))
            }
            (ArgKind::Value { size }, Argument::Value(bytes)) if bytes.len() == size as usize => {
                (bytes.clone(), None)
            }
            (ArgKind::Sampler, Argument::Value(bytes)) => (bytes.clone(), None),
            (ArgKind::Local { align }, Argument::Local(size)) => {
                let start = launch.local_bytes.next_multiple_of(align);
                launch.local_bytes = start + size;
                (start.to_le_bytes().to_vec(), None)
            }
            (ArgKind::Image { .. }, Argument::Image(descriptor, texels)) => {
                let address = memory.add(texels);
                let descriptor = ImageDescriptor {
                    address,
                    ..*descriptor
                };
                (bytemuck::bytes_of(&descriptor).to_vec(), Some(address))
            }
            (kind, _) => panic!("the argument does not fit {kind:?}"),
        };
        launch.arguments[(arg.offset - ARGUMENTS_OFFSET) as usize..][..bytes.len()]
            .copy_from_slice(&bytes);
        addresses.push(address);
    }
    addresses
}

fn simulate(
    kernel: &Kernel,
    launch: &interpreter::Launch,
    memory: &FlatMemory,
) -> Result<(), simulator_sm::Fault> {
    let code = Arc::new(Code::from_bytes(&kernel.code.bytes)?);
    let launch = simulator_sm::Launch {
        grid: launch.groups,
        block: launch.header.local_size,
        banks: vec![[bytemuck::bytes_of(&launch.header), &launch.arguments].concat()],
        registers: kernel.code.registers,
        barriers: kernel.code.barriers,
        shared_bytes: launch.local_bytes,
        local_bytes: kernel.code.private_bytes,
        shared_window: isa_abi::LOCAL_WINDOW,
        local_window: isa_abi::PRIVATE_WINDOW,
        seed: 1,
    };
    let progress = Execution::new(code, launch)?.step(memory, SIMULATOR_BUDGET)?;
    assert!(
        matches!(progress, Progress::Finished),
        "`{}` does not end",
        kernel.name
    );
    Ok(())
}
