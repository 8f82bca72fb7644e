//! From the IR to scheduled sm_90 instructions.
//!
//! [`compile`] lists the passes. Up to register allocation they work on the machine IR of
//! [`mir`], and after it on real instructions in the same blocks.

mod allocate;
mod balance;
mod combine;
mod converge;
mod dead_code;
mod error;
mod fit;
mod halves;
mod layout;
mod legalize;
mod limits;
mod liveness;
mod mir;
mod options;
mod predicate;
mod repeats;
mod schedule;
mod select;
mod sink;
mod sources;
mod timing;
mod truth_table;
mod uniform;

pub use error::Error;
pub use options::{MIN_REGISTER_LIMIT, OPTIONAL_PASSES, Options};

use isa_abi::{MAX_LOCAL_BYTES, MAX_PRIVATE_BYTES, MachineCode};
use isa_ir::Layout;
use isa_sm90::{Instruction, MemoryOrder, Op, RegFile};

use error::Result;
use fit::Bounds;
use limits::HIDDEN_REGISTERS;

/// Compiles a kernel that [`isa_ir::optimize`] has put in legal form.
pub fn compile(
    module: &isa_ir::Module,
    kernel: &isa_ir::Function,
    options: &Options,
) -> Result<MachineCode> {
    let layout = Layout::new(module, kernel);
    check_memory("local", layout.local_bytes, MAX_LOCAL_BYTES)?;
    check_memory("private", layout.private_bytes, MAX_PRIVATE_BYTES)?;

    let mut function = select::select(kernel, &layout)?;
    dead_code::remove(&mut function);
    options.dump("select", &function);
    if options.runs("halves") {
        halves::pack(&mut function);
        dead_code::remove(&mut function);
    }
    if options.runs("combine") {
        combine::combine(&mut function);
        options.dump("combine", &function);
    }
    if options.runs("sink") {
        sink::sink(&mut function);
    }
    if options.runs("predicate") {
        predicate::predicate(&mut function);
        options.dump("predicate", &function);
    }
    if options.runs("repeats") {
        repeats::remove(&mut function);
    }
    let converged = converge::prepare(&mut function);

    let group_size = kernel
        .kernel
        .as_ref()
        .and_then(|info| info.required_group_size);
    let bounds = Bounds::new(group_size, layout.local_bytes, options);
    let attempt = |use_uniform_datapath: bool| {
        let mut function = function.clone();
        if use_uniform_datapath {
            uniform::promote(&mut function, &converged);
        }
        legalize::legalize(&mut function, &converged);
        dead_code::remove(&mut function);
        if options.runs("balance") {
            balance::split_sums(&mut function);
        }
        options.dump("legalize", &function);
        fit::fit(function, &bounds, options)
    };
    let allocation = attempt(options.runs("uniform")).or_else(|| attempt(false));
    let allocation = allocation.ok_or_else(|| Error::Bug("no register allocation".into()))?;
    options.dump("allocate", &allocation.function);
    if options.check {
        allocate::check(&allocation)?;
    }

    let spill_start = layout.private_bytes.next_multiple_of(4);
    let spill_bytes = 4 * allocation.slots;
    check_memory("private", spill_start + spill_bytes, MAX_PRIVATE_BYTES)?;
    let code = finish(allocate::rewrite(&allocation, spill_start)?, options)?;
    Ok(MachineCode {
        bytes: isa_sm90::assemble(&code).map_err(|error| Error::Bug(error.to_string()))?,
        registers: registers_named(&code) + HIDDEN_REGISTERS,
        barriers: code.iter().any(|inst| matches!(inst.op, Op::Bar(_))).into(),
        local_bytes: layout.local_bytes,
        private_bytes: spill_start + spill_bytes,
        spill_bytes,
    })
}

fn check_memory(memory: &'static str, needed: u32, limit: u32) -> Result<()> {
    match needed > limit {
        true => Err(Error::TooMuchMemory {
            memory,
            needed,
            limit,
        }),
        false => Ok(()),
    }
}

fn finish(mut blocks: Vec<mir::Block<Instruction>>, options: &Options) -> Result<Vec<Instruction>> {
    if options.runs("balance") {
        blocks
            .iter_mut()
            .for_each(|block| balance::balance(&mut block.insts));
    }
    converge::insert_barriers(&mut blocks);
    let mut code = layout::link(timing::finish(layout::lay_out(&blocks), options));
    code.iter_mut().for_each(make_load_plain);
    if options.dump {
        code.iter().for_each(|inst| eprintln!("    {inst}"));
    }
    if options.check {
        isa_sm90::hazards::check(&code).map_err(|hazard| Error::Bug(hazard.to_string()))?;
    }
    Ok(code)
}

/// `.CONSTANT` has let the schedulers move the load. The chip gains nothing from it, and takes
/// twice as long over a wide one that a whole warp shares.
fn make_load_plain(inst: &mut Instruction) {
    if let Op::Load(load) = &mut inst.op
        && load.order == MemoryOrder::Constant
    {
        load.order = MemoryOrder::Weak;
    }
}

fn registers_named(code: &[Instruction]) -> u32 {
    let accesses = code
        .iter()
        .flat_map(Instruction::accesses)
        .filter(|access| access.file == RegFile::R);
    accesses
        .map(|access| access.index + access.count)
        .max()
        .unwrap_or(0)
}
