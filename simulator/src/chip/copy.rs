//! The copy class: pitched copies, remapped fills and semaphore releases.

use std::collections::VecDeque;

use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::methods::copy::{self, launch_dma, remap};
use kmd_ioctl::hopper::{MAX_LINE_BYTES, Release};

use super::{AddressSpace, Chip, Fault, Wide, refuse_other_bits, was_set};

/// About how much one step moves. It is a multiple of every pattern's size.
const STEP_BYTES: u64 = 256 << 10;
/// What a line costs of a step, however short it is.
const LINE_COST: u64 = 512;

#[derive(Default)]
pub struct CopyEngine {
    semaphore: Wide,
    payload: Option<u32>,
    from: Wide,
    to: Wide,
    from_pitch: Option<u32>,
    to_pitch: Option<u32>,
    line_length: Option<u32>,
    line_count: Option<u32>,
    constants: [Option<u32>; 2],
    components: Option<u32>,
    queue: VecDeque<Operation>,
}

enum Operation {
    Transfer(Transfer),
    Release(Release),
}

struct Transfer {
    source: Source,
    to: Lines,
    line_bytes: u64,
    line_count: u64,
    pipelined: bool,
    /// The next line, and the next byte in it.
    cursor: (u64, u64),
}

enum Source {
    Memory(Lines),
    Pattern(Vec<u8>),
}

#[derive(Clone, Copy)]
struct Lines {
    start: GpuAddress,
    pitch: u32,
}

impl Lines {
    fn address(self, line: u64) -> GpuAddress {
        self.start.saturating_add(line * u64::from(self.pitch))
    }
}

impl CopyEngine {
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn method(&mut self, method: u32, value: u32) -> Result<(), Fault> {
        let register = match method {
            copy::SET_SEMAPHORE_A => &mut self.semaphore.upper,
            copy::SET_SEMAPHORE_B => &mut self.semaphore.lower,
            copy::SET_SEMAPHORE_PAYLOAD => &mut self.payload,
            copy::OFFSET_IN_UPPER => &mut self.from.upper,
            copy::OFFSET_IN_LOWER => &mut self.from.lower,
            copy::OFFSET_OUT_UPPER => &mut self.to.upper,
            copy::OFFSET_OUT_LOWER => &mut self.to.lower,
            copy::PITCH_IN => &mut self.from_pitch,
            copy::PITCH_OUT => &mut self.to_pitch,
            copy::LINE_LENGTH_IN => &mut self.line_length,
            copy::LINE_COUNT => &mut self.line_count,
            copy::SET_REMAP_CONST_A => &mut self.constants[0],
            copy::SET_REMAP_CONST_B => &mut self.constants[1],
            copy::SET_REMAP_COMPONENTS => &mut self.components,
            copy::LAUNCH_DMA => return self.launch(value),
            _ => return Err(format!("unknown copy method {method:#x}")),
        };
        *register = Some(value);
        Ok(())
    }

    fn launch(&mut self, flags: u32) -> Result<(), Fault> {
        use launch_dma::*;
        const PITCHED: u32 = SRC_MEMORY_LAYOUT_PITCH | DST_MEMORY_LAYOUT_PITCH;
        let known = DATA_TRANSFER_TYPE
            | FLUSH_ENABLE
            | SEMAPHORE_TYPE
            | PITCHED
            | MULTI_LINE_ENABLE
            | REMAP_ENABLE;
        refuse_other_bits("LAUNCH_DMA", flags, known)?;
        match flags & DATA_TRANSFER_TYPE {
            0 => {}
            PIPELINED | NON_PIPELINED if flags & PITCHED == PITCHED => {
                let transfer = self.transfer(flags)?;
                self.queue.push_back(Operation::Transfer(transfer));
            }
            _ => return Err(format!("LAUNCH_DMA {flags:#x} is no pitched transfer")),
        }
        let timestamp = match flags & SEMAPHORE_TYPE {
            0 => return Ok(()),
            RELEASE_ONE_WORD_SEMAPHORE => false,
            RELEASE_FOUR_WORD_SEMAPHORE => true,
            _ => {
                return Err(format!(
                    "LAUNCH_DMA {flags:#x} has an unknown semaphore type"
                ));
            }
        };
        if flags & FLUSH_ENABLE == 0 {
            return Err("a release without FLUSH_ENABLE may pass the data before it".into());
        }
        let address = self.semaphore.get("SET_SEMAPHORE")?;
        let value = was_set(self.payload, "SET_SEMAPHORE_PAYLOAD")?;
        self.queue.push_back(Operation::Release(Release {
            address,
            value,
            timestamp,
        }));
        Ok(())
    }

    fn transfer(&self, flags: u32) -> Result<Transfer, Fault> {
        let multi_line = flags & launch_dma::MULTI_LINE_ENABLE != 0;
        let lines = |start: Wide, pitch, name| -> Result<Lines, Fault> {
            let pitch = if multi_line {
                was_set(pitch, "a pitch")?
            } else {
                0
            };
            Ok(Lines {
                start: start.get(name)?,
                pitch,
            })
        };
        let (source, element_bytes) = if flags & launch_dma::REMAP_ENABLE != 0 {
            let pattern = self.pattern()?;
            let bytes = pattern.len() as u64;
            (Source::Pattern(pattern), bytes)
        } else {
            (
                Source::Memory(lines(self.from, self.from_pitch, "OFFSET_IN")?),
                1,
            )
        };
        let to = lines(self.to, self.to_pitch, "OFFSET_OUT")?;
        let line_bytes = u64::from(was_set(self.line_length, "LINE_LENGTH_IN")?) * element_bytes;
        let line_count = if multi_line {
            was_set(self.line_count, "LINE_COUNT")?.into()
        } else {
            1
        };
        if !(1..=MAX_LINE_BYTES).contains(&line_bytes) || line_count == 0 {
            return Err(format!(
                "a transfer of {line_count} lines of {line_bytes} bytes"
            ));
        }
        let from_pitch = self
            .from_pitch
            .filter(|_| matches!(source, Source::Memory(_)));
        if multi_line && u64::from(from_pitch.unwrap_or(u32::MAX).min(to.pitch)) < line_bytes {
            return Err(format!("a line of {line_bytes} bytes exceeds its pitch"));
        }
        if !(to.start | u64::from(to.pitch)).is_multiple_of(element_bytes) {
            return Err(format!(
                "a fill at {:#x} is not aligned to its {element_bytes}-byte pattern",
                to.start
            ));
        }
        let pipelined = flags & launch_dma::DATA_TRANSFER_TYPE == launch_dma::PIPELINED;
        Ok(Transfer {
            source,
            to,
            line_bytes,
            line_count,
            pipelined,
            cursor: (0, 0),
        })
    }

    /// The element that the remapper makes of its constants.
    fn pattern(&self) -> Result<Vec<u8>, Fault> {
        let components = was_set(self.components, "SET_REMAP_COMPONENTS")?;
        let sizes = 3 << remap::COMPONENT_SIZE_SHIFT | 1 << remap::NUM_DST_COMPONENTS_SHIFT;
        let bytes = (components >> remap::COMPONENT_SIZE_SHIFT & 3) as usize + 1;
        let count = (components >> remap::NUM_DST_COMPONENTS_SHIFT & 1) as usize + 1;
        if components & !sizes != remap::DST_X_CONST_A | remap::DST_Y_CONST_B || bytes == 3 {
            return Err(format!("unknown remapping {components:#x}"));
        }
        let mut pattern = Vec::new();
        for &constant in &self.constants[..count] {
            pattern.extend(&was_set(constant, "SET_REMAP_CONST")?.to_le_bytes()[..bytes]);
        }
        Ok(pattern)
    }

    /// Advances the oldest operation, or a pipelined transfer that may overlap it.
    pub fn step(&mut self, chip: &mut Chip) -> Result<(), Fault> {
        let overlaps = |operation: &&Operation| matches!(operation, Operation::Transfer(transfer) if transfer.pipelined);
        let in_flight = 1 + self
            .queue
            .iter()
            .skip(1)
            .take(8)
            .take_while(overlaps)
            .count();
        let index = chip.random.usize(..in_flight);
        let finished = match &mut self.queue[index] {
            Operation::Transfer(transfer) => transfer.advance(&chip.memory)?,
            Operation::Release(release) => chip.memory.release(*release).map(|()| true)?,
        };
        if finished {
            self.queue.remove(index);
        }
        Ok(())
    }
}

impl Transfer {
    /// Returns true at the end.
    fn advance(&mut self, memory: &AddressSpace) -> Result<bool, Fault> {
        let mut spent = 0;
        while spent < STEP_BYTES && self.cursor.0 < self.line_count {
            let (line, offset) = self.cursor;
            let bytes = STEP_BYTES.min(self.line_bytes - offset);
            let to = self.to.address(line) + offset;
            match &self.source {
                Source::Pattern(pattern) if bytes == STEP_BYTES && is_zero(pattern) => {
                    memory.clear(to, bytes as usize)?
                }
                Source::Pattern(pattern) => {
                    memory.write(to, &pattern.repeat(bytes as usize / pattern.len()))?
                }
                Source::Memory(lines) => {
                    let from = lines.address(line) + offset;
                    if from.abs_diff(to) < self.line_bytes {
                        return Err(format!(
                            "the copy from {from:#x} to {to:#x} overlaps itself"
                        ));
                    }
                    memory.copy(from, to, bytes as usize)?;
                }
            }
            self.cursor = if offset + bytes == self.line_bytes {
                (line + 1, 0)
            } else {
                (line, offset + bytes)
            };
            spent += bytes.max(LINE_COST);
        }
        Ok(self.cursor.0 == self.line_count)
    }
}

fn is_zero(pattern: &[u8]) -> bool {
    pattern.iter().all(|&byte| byte == 0)
}
