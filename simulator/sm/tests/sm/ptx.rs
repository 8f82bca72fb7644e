//! Assembles PTX with ptxas, and launches it the way that ptxas's code expects.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use fastrand::Rng;
use isa_oracle::Function;
use isa_sm90::{Op, Space};
use simulator_sm::{Code, Execution, Fault, FlatMemory, Launch, Progress};

pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

const LEVELS: [u8; 2] = [0, 3];
const SHARED_WINDOW: u64 = 0xfe << 32;
const LOCAL_WINDOW: u64 = 0xff << 32;
const STACK_BYTES: u32 = 1024;
/// Far more than any kernel here needs, so that a hang fails its test.
const MOST_INSTRUCTIONS: u64 = 50_000_000;

pub fn random<T>(seed: u64, count: usize, mut element: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| element(&mut rng)).collect()
}

pub fn elements<T: Pod>(bytes: &[u8]) -> Vec<T> {
    bytes
        .chunks(size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
        .collect()
}

pub struct Module([Vec<Function>; LEVELS.len()]);

impl Module {
    pub fn new(ptx: &str) -> Self {
        Self(LEVELS.map(|level| isa_oracle::ptxas(ptx, level)))
    }

    /// One run for each optimisation level and each of a few seeds.
    pub fn runs(&self, name: &str) -> impl Iterator<Item = Run<'_>> {
        self.runs_with_seeds(name, 4)
    }

    pub fn runs_with_seeds(&self, name: &str, seeds: u64) -> impl Iterator<Item = Run<'_>> {
        self.0
            .iter()
            .zip(LEVELS)
            .flat_map(move |(functions, level)| {
                let function = functions.iter().find(|f| f.name == name).unwrap();
                (0..seeds).map(move |seed| Run {
                    function,
                    level,
                    seed: seed * 4 + u64::from(level),
                    memory: FlatMemory::new(),
                })
            })
    }
}

pub struct Run<'a> {
    function: &'a Function,
    level: u8,
    seed: u64,
    memory: FlatMemory,
}

impl fmt::Display for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} at -O{}, seed {}",
            self.function.name, self.level, self.seed
        )
    }
}

impl Run<'_> {
    pub fn add<T: Pod>(&mut self, values: &[T]) -> u64 {
        self.memory.add(bytemuck::cast_slice(values))
    }

    pub fn read<T: Pod>(&self, buffer: u64) -> Vec<T> {
        elements(&self.memory.read(buffer))
    }

    pub fn uses_local_memory(&self) -> bool {
        let program = isa_sm90::decode_all(&self.function.code).unwrap();
        program
            .iter()
            .any(|i| matches!(i.op, Op::Store(store) if store.space == Space::Local))
    }

    pub fn launch(&mut self, grid: [u32; 3], block: [u32; 3], args: &[u64]) {
        println!("{self}");
        self.try_launch(grid, block, args)
            .unwrap_or_else(|fault| panic!("{fault}"));
    }

    /// Each argument takes 8 bytes, so only the last may be declared narrower.
    pub fn try_launch(
        &mut self,
        grid: [u32; 3],
        block: [u32; 3],
        args: &[u64],
    ) -> Result<(), Fault> {
        let mut bank = vec![0; 0x210];
        bank[..0x18].copy_from_slice(bytemuck::cast_slice(&[block, grid]));
        bank[0x18..0x20].copy_from_slice(&SHARED_WINDOW.to_le_bytes());
        bank[0x20..0x28].copy_from_slice(&LOCAL_WINDOW.to_le_bytes());
        bank[0x28..0x2c].copy_from_slice(&STACK_BYTES.to_le_bytes());
        bank.extend(bytemuck::cast_slice(args));
        let launch = Launch {
            grid,
            block,
            banks: vec![bank, Vec::new(), self.function.constants.clone()],
            registers: 255,
            barriers: 1,
            shared_bytes: 4096,
            local_bytes: STACK_BYTES,
            shared_window: SHARED_WINDOW,
            local_window: LOCAL_WINDOW,
            seed: self.seed,
        };
        let code = Arc::new(Code::from_bytes(&self.function.code)?);
        let mut execution = Execution::new(code, launch)?;
        while execution.step(&self.memory, 5000)? == Progress::Running {
            assert!(execution.executed() < MOST_INSTRUCTIONS, "{self} hangs");
        }
        Ok(())
    }
}
