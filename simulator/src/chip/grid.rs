//! One launch, from its QMD to its release.

use std::fmt;
use std::sync::Arc;

use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::qmd::{self, Field};
use kmd_ioctl::hopper::{Qmd, Release};
use simulator_sm::{Code, Execution, Launch, Progress};

use super::bounds::CheckedMemory;
use super::{AddressSpace, Chip, Fault};

/// A step runs between 2^4 and 2^14 warp instructions: short ones interleave small kernels, and
/// long ones keep the cost of switching low.
const STEP_SIZE_LOG2: std::ops::RangeInclusive<u32> = 4..=14;

const CODE_ALIGNMENT: u64 = 128;

/// A QMD as the chip read it.
pub struct Descriptor {
    address: GpuAddress,
    pub qmd: Qmd,
}

/// Names a launch in a fault.
#[derive(Clone, Copy)]
pub struct Place {
    qmd: GpuAddress,
    code: GpuAddress,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel at {:#x} (QMD at {:#x})", self.code, self.qmd)
    }
}

impl Descriptor {
    pub fn fetch(memory: &AddressSpace, address: GpuAddress) -> Result<Box<Self>, Fault> {
        let blame = |fault| format!("QMD at {address:#x}: {fault}");
        let mut bytes = [0; qmd::QMD_BYTES];
        memory.read(address, &mut bytes).map_err(blame)?;
        let qmd = Qmd::from_bytes(&bytes);
        validate(&qmd).map_err(blame)?;
        Ok(Box::new(Self { address, qmd }))
    }

    pub fn place(&self) -> Place {
        Place {
            qmd: self.address,
            code: self.qmd.get(qmd::PROGRAM_ADDRESS),
        }
    }

    fn bank_address(&self) -> GpuAddress {
        self.qmd.get(qmd::CONSTANT_BUFFER0_ADDR_SHIFTED6) << 6
    }
}

fn enabled_releases(qmd: &Qmd) -> impl Iterator<Item = [Field; 4]> {
    qmd::RELEASES
        .into_iter()
        .filter(|&[enable, ..]| qmd.get(enable) != 0)
}

fn validate(qmd: &Qmd) -> Result<(), Fault> {
    if let Some(bit) = qmd.unknown_bit() {
        return Err(format!("unknown bit {bit} is set"));
    }
    let require = |field: Field, valid: &dyn Fn(u64) -> bool| match qmd.get(field) {
        value if valid(value) => Ok(()),
        value => Err(format!("{} cannot be {value:#x}", field.name)),
    };
    require(qmd::QMD_MAJOR_VERSION, &|version| version == 4)?;
    require(qmd::SASS_VERSION, &|version| version == 0x90)?;
    require(qmd::QMD_TYPE, &|kind| kind == qmd::QMD_TYPE_GRID_CTA)?;
    require(qmd::PROGRAM_ADDRESS, &|address| {
        address.is_multiple_of(CODE_ALIGNMENT)
    })?;
    require(qmd::SHADER_LOCAL_MEMORY_LOW_SIZE, &|bytes| {
        bytes.is_multiple_of(16)
    })?;
    require(qmd::CONSTANT_BUFFER0_ADDR_SHIFTED6, &|address| {
        (address << 6).is_multiple_of(qmd::QMD_ALIGNMENT)
    })?;

    let smallest = qmd.get(qmd::SHARED_MEMORY_SIZE).div_ceil(4096) + 1;
    let (least, most) = (
        qmd.get(qmd::MIN_SM_CONFIG_SHARED_MEM_SIZE),
        qmd.get(qmd::MAX_SM_CONFIG_SHARED_MEM_SIZE),
    );
    require(qmd::MIN_SM_CONFIG_SHARED_MEM_SIZE, &|least| {
        least >= smallest
    })?;
    require(qmd::MAX_SM_CONFIG_SHARED_MEM_SIZE, &|most| {
        most <= 228 / 4 + 1
    })?;
    require(qmd::TARGET_SM_CONFIG_SHARED_MEM_SIZE, &|target| {
        (least..=most).contains(&target)
    })?;

    // Without a barrier, what comes next could miss the launch's writes.
    require(qmd::CWD_MEMBAR_TYPE, &|scope| {
        matches!(scope, qmd::MEMBAR_SYSTEM | qmd::MEMBAR_DEVICE)
    })?;
    for [_, structure, ..] in enabled_releases(qmd) {
        require(qmd::CWD_MEMBAR_TYPE, &|scope| scope == qmd::MEMBAR_SYSTEM)?;
        require(structure, &|size| {
            matches!(size, qmd::SEMAPHORE_ONE_WORD | qmd::SEMAPHORE_FOUR_WORDS)
        })?;
    }
    if qmd.get(qmd::DEPENDENT_QMD0_ENABLE) != 0 {
        require(qmd::DEPENDENT_QMD0_ACTION, &|action| {
            action == qmd::DEPENDENT_SCHEDULE
        })?;
    }
    Ok(())
}

pub struct Grid {
    pub descriptor: Box<Descriptor>,
    execution: Execution,
    code: Arc<Code>,
    bank: Vec<u8>,
    /// Only a launch's first access between buffers is reported.
    has_strayed: bool,
    /// Read as early as the chip may prefetch it.
    dependent: Option<Box<Descriptor>>,
}

impl Grid {
    pub fn start(
        descriptor: Box<Descriptor>,
        code: Arc<Code>,
        [shared_window, local_window]: [GpuAddress; 2],
        chip: &mut Chip,
    ) -> Result<Box<Self>, Fault> {
        let get = |field| descriptor.qmd.get(field) as u32;
        let bank_bytes =
            get(qmd::CONSTANT_BUFFER0_VALID) * get(qmd::CONSTANT_BUFFER0_SIZE_SHIFTED4) * 16;
        let bank = chip
            .memory
            .read_vec(descriptor.bank_address(), bank_bytes as usize);
        let bank = bank.map_err(|fault| format!("constant bank: {fault}"))?;
        let launch = Launch {
            grid: [qmd::GRID_WIDTH, qmd::GRID_HEIGHT, qmd::GRID_DEPTH].map(get),
            block: [
                qmd::CTA_THREAD_DIMENSION0,
                qmd::CTA_THREAD_DIMENSION1,
                qmd::CTA_THREAD_DIMENSION2,
            ]
            .map(get),
            banks: vec![bank.clone()],
            registers: get(qmd::REGISTER_COUNT),
            barriers: get(qmd::BARRIER_COUNT),
            shared_bytes: get(qmd::SHARED_MEMORY_SIZE),
            local_bytes: get(qmd::SHADER_LOCAL_MEMORY_LOW_SIZE),
            shared_window,
            local_window,
            seed: chip.random.u64(..),
        };
        if launch.registers < qmd::MIN_REGISTERS {
            return Err(format!(
                "a REGISTER_COUNT of {} is too low",
                launch.registers
            ));
        }
        let execution = Execution::new(code.clone(), launch).map_err(|fault| fault.to_string())?;
        let dependent = (get(qmd::DEPENDENT_QMD0_ENABLE) != 0)
            .then(|| {
                Descriptor::fetch(
                    &chip.memory,
                    descriptor.qmd.get(qmd::DEPENDENT_QMD0_POINTER) << 8,
                )
            })
            .transpose()?;
        Ok(Box::new(Self {
            descriptor,
            execution,
            code,
            bank,
            has_strayed: false,
            dependent,
        }))
    }

    /// Returns true once the last group has ended.
    pub fn step(&mut self, chip: &mut Chip) -> Result<bool, Fault> {
        let budget = 1 << chip.random.u32(STEP_SIZE_LOG2);
        let annotations = chip.annotations.lock();
        let checked = CheckedMemory {
            memory: &chip.memory,
            annotations: &annotations,
            first_stray: Default::default(),
        };
        let progress = if self.has_strayed {
            self.execution.step(&chip.memory, budget)
        } else {
            self.execution.step(&checked, budget)
        };
        let explain = |fault| annotations.explain(&fault, self.descriptor.place().code, &self.bank);
        if let Some(stray) = checked.first_stray.into_inner() {
            self.has_strayed = true;
            log::error!("out of bounds: {}", explain(stray));
        }
        let progress = progress.map_err(explain)?;
        Ok(matches!(progress, Progress::Finished))
    }

    /// Releases the launch's semaphores, and returns the launch that depends on it.
    pub fn finish(self, memory: &AddressSpace) -> Result<Option<Box<Descriptor>>, Fault> {
        let qmd = &self.descriptor.qmd;
        // The executor worked on copies of these, but the chip reads them to the end.
        let inputs = [
            ("QMD", self.descriptor.address, qmd.bytes()),
            ("constant bank", self.descriptor.bank_address(), &self.bank),
            ("code", qmd.get(qmd::PROGRAM_ADDRESS), self.code.bytes()),
        ];
        for (name, address, bytes) in inputs {
            if !memory.holds(address, bytes) {
                return Err(format!(
                    "its {name} was changed or unmapped before it ended"
                ));
            }
        }
        for [_, structure, address, payload] in enabled_releases(qmd) {
            memory.release(Release {
                address: qmd.get(address),
                value: qmd.get(payload) as u32,
                timestamp: qmd.get(structure) == qmd::SEMAPHORE_FOUR_WORDS,
            })?;
        }
        Ok(self.dependent)
    }
}
