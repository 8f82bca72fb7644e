//! One work-item's execution.

use smallvec::SmallVec;

use super::memory::{self, GARBAGE, Memory};
use super::{Fault, combine};
use crate::*;

/// A turn ends after this many instructions, so that a spinning work-item cannot starve the rest.
const TURN_STEPS: u32 = 10_000;

type Operands = SmallVec<[u64; 8]>;

pub struct Shared<'m, 'g> {
    pub module: &'m Module,
    pub layout: Layout,
    pub global: &'g mut Memory,
    pub bank: Vec<u8>,
    pub local: Vec<u8>,
    pub steps_left: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    AtSubGroupOperation,
    Finished,
}

struct Frame<'m> {
    f: &'m Function,
    block: BlockId,
    next: usize,
    values: Vec<u64>,
    slots: Vec<u32>,
    private_start: usize,
}

impl Frame<'_> {
    fn get(&self, values: &[Value]) -> Operands {
        let bits = |&value: &Value| match self.f.def(value) {
            Def::Const(bits) => bits,
            Def::Undef => u64::from_ne_bytes([GARBAGE; 8]) & self.f.ty(value).mask(),
            _ => self.values[value.index()],
        };
        values.iter().map(bits).collect()
    }

    fn set(&mut self, values: &[Value], bits: &[u64]) {
        for (&value, bits) in values.iter().zip(bits) {
            self.values[value.index()] = bits & self.f.ty(value).mask();
        }
    }
}

pub struct WorkItem<'m> {
    pub state: State,
    frame: Frame<'m>,
    callers: Vec<Frame<'m>>,
    private: Vec<u8>,
    group: [u32; 3],
    local: [u32; 3],
    lane: u32,
}

impl<'m> WorkItem<'m> {
    pub fn new(kernel: &'m Function, group: [u32; 3], local: [u32; 3], lane: u32) -> Self {
        let mut private = vec![GARBAGE; layout::PRIVATE_RESERVED_BYTES as usize];
        let frame = enter(kernel, &[], &mut private);
        WorkItem {
            state: State::Running,
            frame,
            callers: Vec::new(),
            private,
            group,
            local,
            lane,
        }
    }

    pub fn call_stack(&self) -> impl Iterator<Item = (&'m Function, BlockId, usize)> {
        self.callers
            .iter()
            .chain([&self.frame])
            .map(|frame| (frame.f, frame.block, frame.next))
    }

    /// The instruction at which it stands.
    pub fn inst(&self) -> &'m Inst {
        let f = self.frame.f;
        &f[f[self.frame.block].insts[self.frame.next]]
    }

    pub fn operands(&self) -> Operands {
        self.frame.get(&self.inst().args)
    }

    /// Completes the instruction at which it waits.
    pub fn resume(&mut self, result: Option<u64>) {
        self.complete(result.as_slice());
        self.state = State::Running;
    }

    fn complete(&mut self, results: &[u64]) {
        self.frame.set(&self.inst().results, results);
        self.frame.next += 1;
    }

    pub fn take_turn(&mut self, shared: &mut Shared<'m, '_>) -> Result<(), Fault> {
        for _ in 0..TURN_STEPS {
            if self.state != State::Running {
                break;
            }
            shared.steps_left = shared.steps_left.checked_sub(1).ok_or(Fault::StepLimit)?;
            if self.frame.next < self.frame.f[self.frame.block].insts.len() {
                self.execute(shared)?;
            } else {
                self.leave_block()?;
            }
        }
        Ok(())
    }

    fn leave_block(&mut self) -> Result<(), Fault> {
        let f = self.frame.f;
        let terminator = &f[self.frame.block].terminator;
        let operands = self.frame.get(terminator.operands());
        let edge = match terminator {
            Terminator::Jump(edge) => edge,
            Terminator::Branch(_, edges) => &edges[usize::from(operands[0] == 0)],
            Terminator::Switch(_, cases, edges) => {
                &edges[cases
                    .iter()
                    .position(|&case| case == operands[0])
                    .unwrap_or(cases.len())]
            }
            Terminator::Unreachable => return Err(Fault::Unreachable(f.name.clone())),
            Terminator::Return(_) => {
                self.private.truncate(self.frame.private_start);
                match self.callers.pop() {
                    Some(caller) => {
                        self.frame = caller;
                        self.complete(&operands);
                    }
                    None => self.state = State::Finished,
                }
                return Ok(());
            }
        };
        self.frame
            .set(&f[edge.target].params, &self.frame.get(&edge.args));
        (self.frame.block, self.frame.next) = (edge.target, 0);
        Ok(())
    }

    fn execute(&mut self, shared: &mut Shared<'m, '_>) -> Result<(), Fault> {
        let (f, inst, args) = (self.frame.f, self.inst(), self.operands());
        let result = match inst.op {
            Op::Call(callee) => {
                let frame = enter(&shared.module[callee], &args, &mut self.private);
                self.callers.push(std::mem::replace(&mut self.frame, frame));
                return Ok(());
            }
            op if op.is_convergent() => {
                self.state = if op == Op::Barrier {
                    State::AtBarrier
                } else {
                    State::AtSubGroupOperation
                };
                return Ok(());
            }
            op if !op.is_pure() => {
                let results = self.access_memory(shared, &args)?;
                self.complete(&results);
                return Ok(());
            }
            Op::Slot(slot) => self.frame.slots[slot.index()].into(),
            Op::Local(local) => shared.layout.local(local).into(),
            Op::Id(HardwareId::Local(axis)) => self.local[usize::from(axis)].into(),
            Op::Id(HardwareId::Group(axis)) => self.group[usize::from(axis)].into(),
            Op::Id(HardwareId::Lane) => self.lane.into(),
            op => eval::evaluate(op, f.ty(inst.args[0]), f.ty(inst.results[0]), &args)
                .expect("the rest is arithmetic"),
        };
        self.complete(&[result]);
        Ok(())
    }

    fn access_memory(&mut self, shared: &mut Shared, args: &[u64]) -> Result<Operands, Fault> {
        let (f, inst) = (self.frame.f, self.inst());
        let size = f.access_bytes(inst);
        let lane_size = size as usize / f.accessed_values(inst).len().max(1);
        let mut results = Operands::new();
        match inst.op {
            Op::Load(access) => {
                results.extend(
                    self.bytes(shared, 0, size.into(), access.align)?
                        .chunks(lane_size)
                        .map(memory::read),
                );
                if let Some(narrow) = access.narrow {
                    results[0] = eval::number(Type::int(size * 8), results[0], narrow.sign) as u64;
                }
            }
            Op::Store(access) => {
                let lanes = self
                    .bytes(shared, 0, size.into(), access.align)?
                    .chunks_mut(lane_size);
                lanes
                    .zip(&args[1..])
                    .for_each(|(lane, &bits)| memory::write(lane, bits));
            }
            Op::MemCopy(access) if args[2] != 0 => {
                let bytes = self.bytes(shared, 1, args[2], access.align)?.to_vec();
                self.bytes(shared, 0, args[2], access.align)?
                    .copy_from_slice(&bytes);
            }
            Op::MemSet(access) if args[2] != 0 => self
                .bytes(shared, 0, args[2], access.align)?
                .fill(args[1] as u8),
            Op::Atomic(op, ..) => {
                let bytes = self.bytes(shared, 0, size.into(), size)?;
                let old = memory::read(bytes);
                let new = match (op, op.arithmetic()) {
                    (_, Some(arithmetic)) => combine(arithmetic, f.ty(inst.args[1]), old, args[1]),
                    (AtomicOp::CompareExchange, _) if old == args[1] => args[2],
                    (AtomicOp::Store | AtomicOp::Exchange, _) => args[1],
                    _ => old,
                };
                memory::write(bytes, new);
                results.push(old);
            }
            _ => {}
        }
        Ok(results)
    }

    /// The bytes at which an operand of the current instruction points.
    fn bytes<'a>(
        &'a mut self,
        shared: &'a mut Shared,
        operand: usize,
        count: u64,
        align: u32,
    ) -> Result<&'a mut [u8], Fault> {
        let (f, inst) = (self.frame.f, self.inst());
        let address = self.operands()[operand];
        if !address.is_multiple_of(align.into()) {
            return Err(Fault::Misaligned {
                inst: f.show(inst),
                address,
            });
        }
        let space = match f.ty(inst.args[operand]) {
            Type::Ptr(space) if space != Space::Generic => space,
            _ => eval::space_of_generic(address),
        };
        let offset = address & Type::Ptr(space).mask();
        let writes = operand == 0 && !matches!(inst.op, Op::Load(_));
        let bytes = match space {
            _ if writes && space.is_read_only() => None,
            Space::Bank => memory::part(&mut shared.bank, offset, count),
            Space::Local if offset >= isa_abi::LOCAL_RESERVED_BYTES.into() => {
                memory::part(&mut shared.local, offset, count)
            }
            Space::Private if offset >= layout::PRIVATE_RESERVED_BYTES.into() => {
                memory::part(&mut self.private, offset, count)
            }
            _ => shared.global.bytes(offset, count),
        };
        bytes.ok_or_else(|| Fault::BadAddress {
            inst: f.show(inst),
            address,
        })
    }
}

fn enter<'m>(f: &'m Function, args: &[u64], private: &mut Vec<u8>) -> Frame<'m> {
    let private_start = private.len();
    let mut end = private_start as u32;
    let slots = f
        .slots
        .iter()
        .map(|slot| layout::place(&mut end, slot))
        .collect();
    private.resize(end as usize, GARBAGE);
    let mut frame = Frame {
        f,
        block: Function::ENTRY,
        next: 0,
        values: vec![0; f.value_count()],
        slots,
        private_start,
    };
    frame.set(f.params(), args);
    frame
}
