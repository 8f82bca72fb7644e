//! The compute class: its state, its caches and the launches in flight.

use std::collections::VecDeque;

use kmd_ioctl::hopper::methods::compute::{self, invalidate};
use kmd_ioctl::hopper::{PrivateMemory, qmd};

use super::code_cache::InstructionCache;
use super::grid::{Descriptor, Grid};
use super::{AddressSpace, Chip, Fault, Wide, refuse_other_bits, was_set};

/// How many of the oldest launches run at once.
const CONCURRENT_LAUNCHES: usize = 32;

#[derive(Default)]
pub struct ComputeEngine {
    shared_window: Wide,
    local_window: Wide,
    local_memory: Wide,
    local_bytes_per_tpc: Wide,
    local_sm_count: Option<u32>,
    next_qmd: Option<u32>,
    instructions: InstructionCache,
    /// The data and constant caches that were invalidated since the last launch started.
    clean_caches: u32,
    launches: VecDeque<Launch>,
}

enum Launch {
    Scheduled(Box<Descriptor>),
    Running(Box<Grid>),
}

impl ComputeEngine {
    pub fn is_idle(&self) -> bool {
        self.launches.is_empty()
    }

    /// Returns false if the method has to wait, and then has no effect.
    pub fn try_method(
        &mut self,
        method: u32,
        value: u32,
        memory: &AddressSpace,
    ) -> Result<bool, Fault> {
        match method {
            compute::WAIT_FOR_IDLE => {
                return refuse_other_bits("WAIT_FOR_IDLE", value, 0).map(|()| self.is_idle());
            }
            compute::INVALIDATE_SHADER_CACHES if !self.is_idle() => return Ok(false),
            compute::INVALIDATE_SHADER_CACHES => self.invalidate(value)?,
            compute::SEND_PCAS_A => self.next_qmd = Some(value),
            compute::SEND_SIGNALING_PCAS2_B => self.schedule(value, memory)?,
            _ => self.set_state(method, value)?,
        }
        Ok(true)
    }

    fn set_state(&mut self, method: u32, value: u32) -> Result<(), Fault> {
        let register = match method {
            compute::SET_SHADER_SHARED_MEMORY_WINDOW_A => &mut self.shared_window.upper,
            compute::SET_SHADER_SHARED_MEMORY_WINDOW_B => &mut self.shared_window.lower,
            compute::SET_SHADER_LOCAL_MEMORY_WINDOW_A => &mut self.local_window.upper,
            compute::SET_SHADER_LOCAL_MEMORY_WINDOW_B => &mut self.local_window.lower,
            compute::SET_SHADER_LOCAL_MEMORY_A => &mut self.local_memory.upper,
            compute::SET_SHADER_LOCAL_MEMORY_B => &mut self.local_memory.lower,
            compute::SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_A => &mut self.local_bytes_per_tpc.upper,
            compute::SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_B => &mut self.local_bytes_per_tpc.lower,
            compute::SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_C => &mut self.local_sm_count,
            _ => return Err(format!("unknown compute method {method:#x}")),
        };
        if register.replace(value).is_some_and(|old| old != value) && !self.is_idle() {
            return Err(format!(
                "compute method {method:#x} changes state under a running launch"
            ));
        }
        Ok(())
    }

    fn invalidate(&mut self, caches: u32) -> Result<(), Fault> {
        let known = invalidate::INSTRUCTION | invalidate::DATA | invalidate::CONSTANT;
        refuse_other_bits("INVALIDATE_SHADER_CACHES", caches, known)?;
        if caches & invalidate::INSTRUCTION != 0 {
            self.instructions.invalidate();
        }
        self.clean_caches |= caches;
        Ok(())
    }

    fn schedule(&mut self, action: u32, memory: &AddressSpace) -> Result<(), Fault> {
        if action != compute::PCAS_ACTION_INVALIDATE_COPY_SCHEDULE {
            return Err(format!("unknown PCAS action {action:#x}"));
        }
        let address = u64::from(was_set(self.next_qmd.take(), "SEND_PCAS_A")?) << 8;
        self.launches
            .push_back(Launch::Scheduled(Descriptor::fetch(memory, address)?));
        Ok(())
    }

    /// Runs one of the launches in flight for a while.
    pub fn step(&mut self, chip: &mut Chip) -> Result<(), Fault> {
        let index = chip
            .random
            .usize(..self.launches.len().min(CONCURRENT_LAUNCHES));
        let mut grid = match self.launches.remove(index).expect("the index is in range") {
            Launch::Running(grid) => grid,
            Launch::Scheduled(descriptor) => {
                let place = descriptor.place();
                self.start(descriptor, chip)
                    .map_err(|fault| format!("{place}: {fault}"))?
            }
        };
        let place = grid.descriptor.place();
        let blame = |fault| format!("{place}: {fault}");
        if !grid.step(chip).map_err(blame)? {
            self.launches.insert(index, Launch::Running(grid));
            return Ok(());
        }
        // The executor keeps private memory to itself, so only this notices an early unmap.
        self.check_local_memory(&grid.descriptor, &chip.memory)
            .map_err(blame)?;
        if let Some(dependent) = grid.finish(&chip.memory).map_err(blame)? {
            self.launches.insert(index, Launch::Scheduled(dependent));
        }
        Ok(())
    }

    fn start(&mut self, descriptor: Box<Descriptor>, chip: &mut Chip) -> Result<Box<Grid>, Fault> {
        self.check_caches(&descriptor)?;
        self.check_local_memory(&descriptor, &chip.memory)?;
        let entry = descriptor.qmd.get(qmd::PROGRAM_ADDRESS);
        let code = chip.decoded.load(&chip.memory, entry)?;
        self.instructions.fetch(entry, &code)?;
        let shared_window = self.shared_window.get("SET_SHADER_SHARED_MEMORY_WINDOW")?;
        let local_window = self.local_window.get("SET_SHADER_LOCAL_MEMORY_WINDOW")?;
        Grid::start(descriptor, code, [shared_window, local_window], chip)
    }

    /// Anything may have been written since the last launch, so each needs clean caches.
    fn check_caches(&mut self, descriptor: &Descriptor) -> Result<(), Fault> {
        let clean = std::mem::take(&mut self.clean_caches);
        let is_set = |field| descriptor.qmd.get(field) != 0;
        if clean & invalidate::DATA == 0 && !is_set(qmd::INVALIDATE_SHADER_DATA_CACHE) {
            return Err("nothing invalidated the data cache".into());
        }
        let has_bank = is_set(qmd::CONSTANT_BUFFER0_VALID);
        if has_bank
            && clean & invalidate::CONSTANT == 0
            && !is_set(qmd::CONSTANT_BUFFER0_INVALIDATE)
        {
            return Err("nothing invalidated the constant cache".into());
        }
        Ok(())
    }

    fn check_local_memory(
        &self,
        descriptor: &Descriptor,
        memory: &AddressSpace,
    ) -> Result<(), Fault> {
        let thread_bytes = descriptor.qmd.get(qmd::SHADER_LOCAL_MEMORY_LOW_SIZE) as u32;
        if thread_bytes == 0 {
            return Ok(());
        }
        let address = self.local_memory.get("SET_SHADER_LOCAL_MEMORY")?;
        let bytes_per_tpc = self
            .local_bytes_per_tpc
            .get("SET_SHADER_LOCAL_MEMORY_NON_THROTTLED")?;
        if self.local_sm_count != Some(compute::ALL_SMS) {
            return Err("local memory is not enabled for every SM".into());
        }
        if bytes_per_tpc < PrivateMemory::for_threads_of(thread_bytes).bytes_per_tpc {
            return Err(format!(
                "{bytes_per_tpc} bytes of local memory a TPC are too few for threads of {thread_bytes}"
            ));
        }
        memory
            .require_mapped(
                address,
                bytes_per_tpc.saturating_mul(PrivateMemory::TPC_SLOTS),
            )
            .map_err(|fault| format!("local memory: {fault}"))
    }
}
