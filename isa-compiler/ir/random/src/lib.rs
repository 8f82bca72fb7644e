//! Seeded random IR programs, for testing whatever consumes the IR.
//!
//! Each is one kernel that ends, stays in bounds and has one right answer, bit for bit. Like
//! clang's output it keeps its variables in slots.

mod expressions;
mod memory;
mod statements;

use fastrand::Rng;
use isa_abi::ARGUMENTS_OFFSET;
use isa_ir::interpreter::{self, Fault, Launch, Memory};
use isa_ir::*;

pub const KERNEL: &str = "random";
pub const GROUPS: u32 = 2;
/// Every work-item owns this many bytes of each buffer, and of local memory.
const REGION_BYTES: u32 = 64;
const NUMBERS: [Type; 7] = [
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::F16,
    Type::F32,
    Type::F64,
];
/// Room for each work-item's final variables.
const OUTPUT_BYTES: u32 = 256;
const BUFFERS: usize = 3;

pub struct Program {
    pub module: Module,
    pub group_size: u32,
    /// The initial contents of the buffers that the kernel's arguments point to.
    pub buffers: [Vec<u8>; BUFFERS],
    /// The bytes of a structure that is passed by value.
    structure: Vec<u8>,
}

impl Program {
    pub fn new(seed: u64, group_size: u32) -> Program {
        let mut rng = Rng::with_seed(seed);
        let mut module = Module::default();
        module.data.bytes = random_bytes(&mut rng, REGION_BYTES);
        module.add_local(REGION_BYTES * group_size, 16);
        for i in 0..rng.u32(0..3) {
            let function = helper(&mut rng, format!("helper{i}"), &module);
            module.add_function(function);
        }
        let kernel = kernel(&mut rng, &module, group_size);
        module.add_function(kernel);
        let buffers = [OUTPUT_BYTES, REGION_BYTES, REGION_BYTES]
            .map(|bytes| random_bytes(&mut rng, bytes * GROUPS * group_size));
        Program {
            module,
            group_size,
            buffers,
            structure: random_bytes(&mut rng, REGION_BYTES),
        }
    }

    /// The launch, given where the buffers and the data segment lie.
    pub fn launch(&self, buffers: [u64; BUFFERS], data_segment: u64) -> Launch {
        let mut launch = Launch::new([GROUPS, 1, 1], [self.group_size, 1, 1]);
        launch.header.data_segment = data_segment;
        // The last buffer is passed twice, so that two arguments alias.
        let pointers = buffers.iter().chain(buffers.last());
        launch.arguments = pointers
            .flat_map(|address| address.to_le_bytes())
            .chain(self.structure.iter().copied())
            .collect();
        launch
    }

    /// The same program as a variant, assuming some of what holds of [`Self::launch`].
    pub fn variant(&self, seed: u64) -> Module {
        let mut rng = Rng::with_seed(seed);
        let words = (self
            .structure
            .chunks(4)
            .zip((ARGUMENTS_OFFSET + 32..).step_by(4)))
        .map(|(word, at)| (at, u32::from_le_bytes(word.try_into().expect("four bytes"))));
        let assumptions = Assumptions {
            group_size: Some([self.group_size, 1, 1]),
            extent: [Extent::Any, Extent::Small, Extent::Groups([GROUPS, 1, 1])][rng.usize(..3)],
            words: words.filter(|_| rng.u32(..4) > 0).collect(),
            buffers_are_aligned: true,
            buffers_are_apart: false,
        };
        let mut module = self.module.clone();
        for kernel in module
            .functions
            .iter_mut()
            .filter_map(|f| f.kernel.as_mut())
        {
            kernel.assumptions = Some(assumptions.clone());
        }
        module
    }

    /// The buffers after the interpreter has run `module`, which is this program in any form.
    pub fn interpret(&self, module: &Module) -> Result<[Vec<u8>; BUFFERS], Fault> {
        let mut memory = Memory::default();
        let addresses = self.buffers.clone().map(|bytes| memory.add(bytes));
        let launch = self.launch(addresses, memory.add_data(&module.data));
        interpreter::run(
            module,
            module.kernel(KERNEL).expect("the kernel is kept"),
            &launch,
            &mut memory,
        )?;
        Ok(addresses.map(|address| memory.buffer(address).to_vec()))
    }
}

fn random_bytes(rng: &mut Rng, count: u32) -> Vec<u8> {
    (0..count).map(|_| rng.u8(..)).collect()
}

/// [`REGION_BYTES`] at a 16-byte boundary that no other work-item writes.
#[derive(Clone, Copy)]
struct Region {
    start: Value,
    is_writable: bool,
    /// Otherwise only constant offsets are used, which lets a slot be promoted.
    is_indexed: bool,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    b: Builder<'a>,
    module: &'a Module,
    /// The slots of scalar variables.
    variables: Vec<(Type, Value)>,
    /// Values that dominate the current place.
    recent: Vec<Value>,
    /// The counters of the loops around, which lie in `0..16`.
    counters: Vec<Value>,
    regions: Vec<Region>,
    /// Where `break`, `continue` and `return` may go.
    ways_out: Vec<BlockId>,
}

impl<'a> Generator<'a> {
    fn new(rng: &'a mut Rng, f: &'a mut Function, module: &'a Module) -> Self {
        let mut b = Builder::new(f, Function::ENTRY);
        let constants = Region {
            start: b.data_address(Space::Constant, 0),
            is_writable: false,
            is_indexed: true,
        };
        Generator {
            rng,
            b,
            module,
            variables: Vec::new(),
            recent: Vec::new(),
            counters: Vec::new(),
            regions: vec![constants],
            ways_out: Vec::new(),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn body(&mut self, depth: u32, mut between: impl FnMut(&mut Self)) {
        for _ in 0..self.rng.u32(1..3) {
            self.declare_array();
        }
        for ty in NUMBERS.into_iter().chain([Type::I32, Type::I32, Type::I64]) {
            let (slot, value) = (
                self.b.slot(ty.bytes(), ty.bytes()),
                self.load_from_region(ty),
            );
            self.b.store(slot, &[value], Access::aligned(ty.bytes()));
            self.variables.push((ty, slot));
        }
        for _ in 0..self.rng.u32(1..4) {
            let end = self.b.f.add_block();
            self.ways_out = vec![end];
            self.block(depth);
            self.b.jump(end, &[]);
            self.b.block = end;
            between(self);
        }
    }
}

fn helper(rng: &mut Rng, name: String, module: &Module) -> Function {
    let mut number = || NUMBERS[rng.usize(..NUMBERS.len())];
    let mut f = Function::new(
        name,
        &[Type::Ptr(Space::Generic), number(), Type::I32],
        &[number(), number()],
    );
    let (params, results) = (f.params().to_vec(), f.results.clone());
    let mut g = Generator::new(rng, &mut f, module);
    let is_indexed = g.rng.bool();
    g.regions.push(Region {
        start: params[0],
        is_writable: true,
        is_indexed,
    });
    g.recent.extend(&params[1..]);
    g.body(1, |_| {});
    let values: Vec<_> = results.into_iter().map(|ty| g.value(ty, 2)).collect();
    g.b.ret(&values);
    f
}

fn kernel(rng: &mut Rng, module: &Module, group_size: u32) -> Function {
    let mut f = Function::new(KERNEL, &[], &[]);
    let offsets = [0, 8, 16, 24].map(|offset| ARGUMENTS_OFFSET + offset);
    f.kernel = Some(KernelInfo {
        has_partial_groups: false,
        required_group_size: rng.bool().then_some([group_size, 1, 1]),
        pointer_args: offsets
            .iter()
            .zip(0..)
            .map(|(&offset, i)| PointerArg {
                offset,
                align: 16,
                restrict: i < 2 && rng.bool(),
            })
            .collect(),
        ..KernelInfo::default()
    });
    let mut g = Generator::new(rng, &mut f, module);
    let [local_id, group] =
        [HardwareId::Local(0), HardwareId::Group(0)].map(|id| g.b.op(Op::Id(id), &[]));
    let first = g.b.op_imm(Op::Mul, group, group_size.into());
    let id = g.b.add(first, local_id);
    g.recent.extend([id, local_id, group]);
    let [output, input, scratch, same] =
        offsets.map(|offset| g.b.load_bank(Type::Ptr(Space::Global), offset));
    let locals = g.b.op(Op::Local(LocalId(0)), &[]);
    let [input, scratch, same, local] =
        [(input, id), (scratch, id), (same, id), (locals, local_id)]
            .map(|(base, i)| g.element(base, i, REGION_BYTES));
    g.copy_region(local, input);
    let structure = g.b.bank_address(ARGUMENTS_OFFSET + 32);
    for (start, is_writable) in [
        (input, false),
        (structure, false),
        (scratch, true),
        (same, true),
        (local, true),
    ] {
        g.regions.push(Region {
            start,
            is_writable,
            is_indexed: true,
        });
    }
    g.body(3, |g| g.cooperate(locals, local_id, group_size));

    let output = g.element(output, id, OUTPUT_BYTES);
    for (i, (ty, slot)) in g.variables.clone().into_iter().enumerate() {
        let value = g.b.load(ty, slot, Access::aligned(ty.bytes()));
        let (value, address) = (g.without_nan(value), g.b.ptr_offset(output, 8 * i as i64));
        g.b.store(address, &[value], Access::aligned(8));
    }
    for (offset, start) in [(128, local), (192, g.regions[g.regions.len() - 1].start)] {
        let address = g.b.ptr_offset(output, offset);
        g.copy_region(address, start);
    }
    g.b.ret(&[]);
    f
}
