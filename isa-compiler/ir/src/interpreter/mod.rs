//! Runs kernels, optimised or not, as the reference for what the IR means.
//!
//! Groups run one after another. Their work-items take turns, and stop at barriers and sub-group
//! operations until the others have come as far as they can.

mod memory;
mod work_item;

use isa_abi::LaunchHeader;
pub use memory::Memory;
use work_item::{Shared, State, WorkItem};

use crate::analysis::Cfg;
use crate::*;

const WARP_SIZE: usize = 32;

#[derive(Clone, Debug)]
pub struct Launch {
    pub header: LaunchHeader,
    /// The bank's bytes from [`isa_abi::ARGUMENTS_OFFSET`] on.
    pub arguments: Vec<u8>,
    pub groups: [u32; 3],
    /// The end of the local arguments, if there are any.
    pub local_bytes: u32,
    /// The run fails once it has taken this many instructions.
    pub step_limit: u64,
}

impl Launch {
    /// A whole NDRange without offset, arguments or data segment.
    pub fn new(groups: [u32; 3], local_size: [u32; 3]) -> Launch {
        let global_size: [u64; 3] =
            std::array::from_fn(|i| u64::from(groups[i]) * u64::from(local_size[i]));
        let header = LaunchHeader {
            local_size,
            enqueued_local_size: local_size,
            work_dim: global_size.iter().rposition(|&size| size > 1).unwrap_or(0) as u32 + 1,
            group_count: groups.map(u64::from),
            global_size,
            ..LaunchHeader::default()
        };
        Launch {
            header,
            arguments: Vec::new(),
            groups,
            local_bytes: 0,
            step_limit: 100_000_000,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("`{inst}` touches {address:#x}, which is out of bounds or read-only")]
    BadAddress { inst: String, address: u64 },
    #[error("`{inst}` touches {address:#x}, which is not aligned as promised")]
    Misaligned { inst: String, address: u64 },
    #[error("`{0}` reached `unreachable`")]
    Unreachable(String),
    #[error("the work-items of a group wait at different barriers")]
    DivergentBarrier,
    #[error("the kernel did not end within its step limit")]
    StepLimit,
}

pub fn run(
    module: &Module,
    kernel: &Function,
    launch: &Launch,
    memory: &mut Memory,
) -> Result<(), Fault> {
    let layout = Layout::new(module, kernel);
    let mut shared = Shared {
        module,
        global: memory,
        bank: [bytemuck::bytes_of(&launch.header), &launch.arguments].concat(),
        local: vec![0; layout.local_bytes.max(launch.local_bytes) as usize],
        layout,
        steps_left: launch.step_limit,
    };
    let mut orders = Orders::default();
    for group in points(launch.groups) {
        shared.local.fill(memory::GARBAGE);
        let items = points(launch.header.local_size).enumerate();
        let mut items: Vec<_> = items
            .map(|(i, local)| WorkItem::new(kernel, group, local, (i % WARP_SIZE) as u32))
            .collect();
        run_group(&mut items, &mut shared, &mut orders)?;
    }
    Ok(())
}

fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

fn run_group<'m>(
    items: &mut [WorkItem<'m>],
    shared: &mut Shared<'m, '_>,
    orders: &mut Orders,
) -> Result<(), Fault> {
    loop {
        for warp in items.chunks_mut(WARP_SIZE) {
            warp.iter_mut()
                .try_for_each(|item| item.take_turn(shared))?;
            if warp.iter().all(|item| item.state != State::Running) {
                run_sub_group_operation(warp, orders);
            }
        }
        if items
            .iter()
            .any(|item| matches!(item.state, State::Running | State::AtSubGroupOperation))
        {
            continue;
        }
        let mut places = items
            .iter()
            .filter(|item| item.state == State::AtBarrier)
            .map(|item| orders.place(item));
        let Some(first) = places.next() else {
            return Ok(());
        };
        if places.any(|place| place != first) {
            return Err(Fault::DivergentBarrier);
        }
        items
            .iter_mut()
            .filter(|item| item.state == State::AtBarrier)
            .for_each(|item| item.resume(None));
    }
}

/// Lets the lanes that are furthest behind do theirs.
fn run_sub_group_operation(warp: &mut [WorkItem], orders: &mut Orders) {
    let places: Vec<_> = warp
        .iter()
        .map(|item| (item.state == State::AtSubGroupOperation).then(|| orders.place(item)))
        .collect();
    let Some(earliest) = places.iter().flatten().min() else {
        return;
    };
    let lanes: Vec<usize> = (0..warp.len())
        .filter(|&lane| places[lane].as_ref() == Some(earliest))
        .collect();
    let mut operands = [[u64::from_ne_bytes([memory::GARBAGE; 8]); 2]; WARP_SIZE];
    for &lane in &lanes {
        operands[lane]
            .iter_mut()
            .zip(warp[lane].operands())
            .for_each(|(operand, bits)| *operand = bits);
    }
    let firsts = || lanes.iter().map(|&lane| operands[lane][0]);
    for &lane in &lanes {
        let result = match warp[lane].inst().op {
            Op::Shuffle(mode) => Some(
                operands[shuffle_source(mode, lane, operands[lane][1] as usize % WARP_SIZE)][0],
            ),
            Op::Vote(Vote::All) => Some(firsts().all(|bit| bit != 0).into()),
            Op::Vote(Vote::Any) => Some(firsts().any(|bit| bit != 0).into()),
            Op::Ballot => Some(lanes.iter().map(|&lane| operands[lane][0] << lane).sum()),
            Op::Reduce(reduce) => firsts().reduce(|a, b| combine(reduce.op(), Type::I32, a, b)),
            _ => None,
        };
        warp[lane].resume(result);
    }
}

fn shuffle_source(mode: Shuffle, lane: usize, n: usize) -> usize {
    let source = match mode {
        Shuffle::Index => n,
        Shuffle::Up => lane.wrapping_sub(n),
        Shuffle::Down => lane + n,
        Shuffle::Xor => lane ^ n,
    };
    if source < WARP_SIZE { source } else { lane }
}

fn combine(op: Op, ty: Type, a: u64, b: u64) -> u64 {
    eval::evaluate(op, ty, ty, &[a, b]).expect("the operation is arithmetic")
}

/// For each function, the blocks in an order that has a loop's exits after all of the loop.
#[derive(Default)]
struct Orders(rustc_hash::FxHashMap<*const Function, Vec<Vec<u32>>>);

impl Orders {
    /// Where a work-item stands. Smaller is earlier in the program.
    fn place(&mut self, item: &WorkItem) -> Vec<u32> {
        let mut place = Vec::new();
        for (f, block, next) in item.call_stack() {
            place.extend(&self.0.entry(f).or_insert_with(|| Self::keys(f))[block.index()]);
            place.push(next as u32);
        }
        place
    }

    fn keys(f: &Function) -> Vec<Vec<u32>> {
        let cfg = Cfg::new(f);
        let loops = analysis::Loops::new(&cfg, &analysis::Dominators::new(&cfg));
        let key = |block| {
            let path =
                std::iter::once(block).chain(loops.around(block).map(|id| loops.loops[id].header));
            let mut key: Vec<u32> = path.map(|block| cfg.position(block)).collect();
            key.reverse();
            key
        };
        f.block_ids().map(key).collect()
    }
}
