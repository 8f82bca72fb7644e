//! A kernel's instructions, decoded and checked once.
//!
//! Nothing tells the chip how long a kernel is. It is taken to end at its closing branch to itself:
//! the first one that no earlier branch jumps over.

use isa_sm90::{INSTRUCTION_BYTES, Instruction, Op, RegFile, hazards};

use crate::uniform_owners::UniformAccesses;
use crate::{Cause, Fault, GlobalMemory};

/// Position-independent, so one `Code` serves any launch of the same bytes.
pub struct Code {
    bytes: Vec<u8>,
    steps: Vec<Step>,
    needs: Needs,
}

pub(crate) struct Step {
    pub instruction: Instruction,
    pub uniforms: UniformAccesses,
}

/// One more than the highest number that the code names, of each resource.
#[derive(Default)]
pub(crate) struct Needs {
    pub registers: u32,
    pub barriers: u32,
    pub convergence_barriers: u32,
}

impl Needs {
    fn add(&mut self, instruction: &Instruction) {
        for access in instruction.accesses() {
            let count = match access.file {
                RegFile::R => &mut self.registers,
                RegFile::B => &mut self.convergence_barriers,
                _ => continue,
            };
            *count = (access.index + access.count).max(*count);
        }
        if let Op::Bar(bar) = instruction.op {
            self.barriers = self.barriers.max(u32::from(bar.id) + 1);
        }
    }
}

type Word = [u8; INSTRUCTION_BYTES];

impl Code {
    /// Decodes the kernel that starts at `bytes[0]`. Bytes after its end are ignored.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Fault> {
        Self::decode(bytes.as_chunks().0.iter().copied())
    }

    /// Decodes the kernel at `address`.
    pub fn load(memory: &dyn GlobalMemory, address: u64) -> Result<Self, Fault> {
        if !address.is_multiple_of(128) {
            return Err(Cause::InvalidLaunch("code starts at a multiple of 128 bytes").into());
        }
        let words = (address..=u64::MAX)
            .step_by(INSTRUCTION_BYTES)
            .map_while(|address| {
                let span = memory.span(address)?;
                let offset = address.checked_sub(span.start)?;
                let fits = span.len.checked_sub(offset)? >= INSTRUCTION_BYTES as u64;
                // SAFETY: the word lies in the span, which `GlobalMemory` keeps readable.
                fits.then(|| unsafe { span.host.add(offset as usize).cast::<Word>().read() })
            });
        Self::decode(words)
    }

    /// The bytes that were decoded. A cached `Code` is good while memory still holds them.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn decode(mut words: impl Iterator<Item = Word>) -> Result<Self, Fault> {
        let mut code = Self {
            bytes: Vec::new(),
            steps: Vec::new(),
            needs: Needs::default(),
        };
        let mut furthest_target = 0;
        loop {
            let index = code.steps.len();
            let word = words
                .next()
                .ok_or_else(|| code.fault_at(index, Cause::OutsideCode))?;
            let instruction = Instruction::decode(u128::from_le_bytes(word)).map_err(|error| {
                code.fault_at(index, Cause::IllegalInstruction(error.to_string()))
            })?;
            code.needs.add(&instruction);
            code.steps.push(Step {
                instruction,
                uniforms: UniformAccesses::of(&instruction),
            });
            code.bytes.extend(word);

            let next = code.bytes.len() as i64;
            let here = next - INSTRUCTION_BYTES as i64;
            match instruction.op {
                Op::Bra(op)
                    if next + op.offset == here
                        && furthest_target <= here
                        && instruction.guard.is_true()
                        && op.cond.is_true() =>
                {
                    break;
                }
                Op::Bra(op) => furthest_target = furthest_target.max(next + op.offset),
                Op::Call(op) => furthest_target = furthest_target.max(next + op.offset),
                _ => {}
            }
        }
        let instructions: Vec<_> = code.steps.iter().map(|step| step.instruction).collect();
        match hazards::check(&instructions) {
            Ok(()) => Ok(code),
            Err(hazard) => Err(code.fault_at(hazard.second, Cause::Hazard(hazard.to_string()))),
        }
    }

    #[inline(always)]
    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub(crate) fn needs(&self) -> &Needs {
        &self.needs
    }

    pub(crate) fn fault_at(&self, index: usize, cause: Cause) -> Fault {
        Fault {
            pc: Some((index * INSTRUCTION_BYTES) as u32),
            instruction: self
                .steps
                .get(index)
                .map(|step| step.instruction.to_string().into()),
            ..cause.into()
        }
    }
}
