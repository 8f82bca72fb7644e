//! The launch descriptor: QMD version 4.

use bytemuck::{Pod, Zeroable};

use super::Release;
use crate::GpuAddress;

pub const QMD_BYTES: usize = 384;
/// The alignment of a QMD, and of a constant bank.
pub const QMD_ALIGNMENT: u64 = 256;
/// The most groups of one launch in each dimension.
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 0xffff, 0xffff];

/// The chip refuses a launch that declares two. Eight is the fewest known to work.
pub const MIN_REGISTERS: u32 = 8;

pub const QMD_TYPE_GRID_CTA: u64 = 2;
pub const SEMAPHORE_FOUR_WORDS: u64 = 0;
pub const SEMAPHORE_ONE_WORD: u64 = 1;
pub const MEMBAR_SYSTEM: u64 = 1;
pub const MEMBAR_DEVICE: u64 = 3;
pub const DEPENDENT_SCHEDULE: u64 = 1;

/// The ways, in KiB, in which an SM can split its L1 to give shared memory.
const SHARED_CONFIGURATIONS: [u32; 9] = [8, 16, 32, 64, 100, 132, 164, 196, 228];
pub const SHARED_GRANULE: u32 = 128;
/// A group may have all of the largest configuration but this.
const SHARED_OVERHEAD_BYTES: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: &'static str,
    pub low: u32,
    pub bits: u32,
}

macro_rules! fields {
    ($($name:ident = $high:literal : $low:literal,)*) => {
        $(pub const $name: Field = Field { name: stringify!($name), low: $low, bits: $high - $low + 1 };)*
        /// Every field that Katydid knows. An address's upper and lower halves are one field.
        pub const FIELDS: &[Field] = &[$($name),*];
    };
}

fields! {
    QMD_GROUP_ID = 21:16,
    QMD_TYPE = 25:23,
    RELEASE0_ENABLE = 320:320,
    RELEASE0_STRUCTURE_SIZE = 322:321,
    RELEASE1_ENABLE = 336:336,
    RELEASE1_STRUCTURE_SIZE = 338:337,
    DEPENDENT_QMD0_ENABLE = 368:368,
    DEPENDENT_QMD0_ACTION = 371:369,
    DEPENDENT_QMD0_PREFETCH = 372:372,
    CONSTANT_BUFFER0_VALID = 416:416,
    CONSTANT_BUFFER0_INVALIDATE = 419:419,
    DEPENDENT_QMD0_POINTER = 479:448,
    SHADER_LOCAL_MEMORY_LOW_SIZE = 535:512,
    SASS_VERSION = 543:536,
    API_VISIBLE_CALL_LIMIT = 568:568,
    QMD_MAJOR_VERSION = 583:580,
    SHARED_MEMORY_SIZE = 601:584,
    INVALIDATE_SHADER_DATA_CACHE = 605:605,
    MIN_SM_CONFIG_SHARED_MEM_SIZE = 613:608,
    MAX_SM_CONFIG_SHARED_MEM_SIZE = 619:614,
    TARGET_SM_CONFIG_SHARED_MEM_SIZE = 625:620,
    RELEASE_SEMAPHORE0_ADDR = 696:640,
    RELEASE_SEMAPHORE0_PAYLOAD_LOWER = 735:704,
    RELEASE_SEMAPHORE1_ADDR = 824:768,
    RELEASE_SEMAPHORE1_PAYLOAD_LOWER = 863:832,
    GRID_WIDTH = 1055:1024,
    GRID_HEIGHT = 1071:1056,
    GRID_DEPTH = 1103:1088,
    CWD_MEMBAR_TYPE = 1137:1136,
    CTA_THREAD_DIMENSION0 = 1167:1152,
    CTA_THREAD_DIMENSION1 = 1183:1168,
    CTA_THREAD_DIMENSION2 = 1199:1184,
    REGISTER_COUNT = 1208:1200,
    BARRIER_COUNT = 1215:1211,
    PROGRAM_ADDRESS = 1272:1216,
    CONSTANT_BUFFER0_ADDR_SHIFTED6 = 1586:1536,
    CONSTANT_BUFFER0_SIZE_SHIFTED4 = 1599:1587,
}

/// The enable, structure size, address and payload of each release.
pub const RELEASES: [[Field; 4]; 2] = [
    [
        RELEASE0_ENABLE,
        RELEASE0_STRUCTURE_SIZE,
        RELEASE_SEMAPHORE0_ADDR,
        RELEASE_SEMAPHORE0_PAYLOAD_LOWER,
    ],
    [
        RELEASE1_ENABLE,
        RELEASE1_STRUCTURE_SIZE,
        RELEASE_SEMAPHORE1_ADDR,
        RELEASE_SEMAPHORE1_PAYLOAD_LOWER,
    ],
];

impl Field {
    const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }
}

/// No field crosses a 64-bit boundary.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
pub struct Qmd([u64; QMD_BYTES / 8]);

impl Qmd {
    pub fn from_bytes(bytes: &[u8; QMD_BYTES]) -> Self {
        bytemuck::pod_read_unaligned(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    pub fn get(&self, field: Field) -> u64 {
        self.0[field.low as usize / 64] >> (field.low % 64) & field.mask()
    }

    /// Panics if the value does not fit.
    #[inline]
    pub fn set(&mut self, field: Field, value: impl Into<u64>) {
        let value = value.into();
        assert!(
            value <= field.mask(),
            "{value:#x} does not fit {}",
            field.name
        );
        let word = &mut self.0[field.low as usize / 64];
        *word = *word & !(field.mask() << (field.low % 64)) | value << (field.low % 64);
    }

    /// The first bit that is set outside [`FIELDS`].
    pub fn unknown_bit(&self) -> Option<u32> {
        let mut rest = *self;
        FIELDS.iter().for_each(|&field| rest.set(field, 0u64));
        let (index, word) = (0..).zip(rest.0).find(|&(_, word)| word != 0)?;
        Some(index * 64 + word.trailing_zeros())
    }
}

impl std::fmt::Debug for Qmd {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Qmd");
        for &field in FIELDS.iter().filter(|&&field| self.get(field) != 0) {
            fields.field(field.name, &format_args!("{:#x}", self.get(field)));
        }
        fields.finish()
    }
}

/// What a QMD says, in plain units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub code: GpuAddress,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub barriers: u32,
    pub shared_bytes: u32,
    pub private_bytes: u32,
    /// Constant bank 0.
    pub bank: GpuAddress,
    pub bank_bytes: u32,
    /// Follows the last group's end, with the launch's writes visible to the host.
    pub release: Option<Release>,
    pub second_release: Option<Release>,
    /// A QMD that starts when this one has ended.
    pub then: Option<GpuAddress>,
}

impl Launch {
    pub fn encode(&self) -> Qmd {
        let mut qmd = Qmd::zeroed();
        qmd.set(QMD_MAJOR_VERSION, 4u32);
        qmd.set(SASS_VERSION, 0x90u32);
        qmd.set(QMD_TYPE, QMD_TYPE_GRID_CTA);
        qmd.set(QMD_GROUP_ID, 0x3fu32);
        qmd.set(API_VISIBLE_CALL_LIMIT, true);
        qmd.set(INVALIDATE_SHADER_DATA_CACHE, true);

        qmd.set(PROGRAM_ADDRESS, self.code);
        qmd.set(GRID_WIDTH, self.grid[0]);
        qmd.set(GRID_HEIGHT, self.grid[1]);
        qmd.set(GRID_DEPTH, self.grid[2]);
        qmd.set(CTA_THREAD_DIMENSION0, self.block[0]);
        qmd.set(CTA_THREAD_DIMENSION1, self.block[1]);
        qmd.set(CTA_THREAD_DIMENSION2, self.block[2]);
        qmd.set(REGISTER_COUNT, self.registers.max(MIN_REGISTERS));
        qmd.set(BARRIER_COUNT, self.barriers);
        qmd.set(
            SHADER_LOCAL_MEMORY_LOW_SIZE,
            self.private_bytes.next_multiple_of(16),
        );

        let shared = self.shared_bytes.next_multiple_of(SHARED_GRANULE);
        qmd.set(SHARED_MEMORY_SIZE, shared);
        qmd.set(MIN_SM_CONFIG_SHARED_MEM_SIZE, shared_configuration(shared));
        qmd.set(
            MAX_SM_CONFIG_SHARED_MEM_SIZE,
            shared_configuration(u32::MAX),
        );
        let wanted = shared * self.groups_by_registers();
        qmd.set(
            TARGET_SM_CONFIG_SHARED_MEM_SIZE,
            shared_configuration(wanted),
        );

        qmd.set(CONSTANT_BUFFER0_VALID, true);
        qmd.set(CONSTANT_BUFFER0_INVALIDATE, true);
        qmd.set(CONSTANT_BUFFER0_ADDR_SHIFTED6, self.bank >> 6);
        qmd.set(CONSTANT_BUFFER0_SIZE_SHIFTED4, self.bank_bytes.div_ceil(16));

        qmd.set(CWD_MEMBAR_TYPE, MEMBAR_DEVICE);
        for (release, [enable, structure, address, payload]) in [self.release, self.second_release]
            .into_iter()
            .zip(RELEASES)
        {
            let Some(release) = release else { continue };
            let size = if release.timestamp {
                SEMAPHORE_FOUR_WORDS
            } else {
                SEMAPHORE_ONE_WORD
            };
            qmd.set(CWD_MEMBAR_TYPE, MEMBAR_SYSTEM);
            qmd.set(enable, true);
            qmd.set(structure, size);
            qmd.set(address, release.address);
            qmd.set(payload, release.value);
        }
        if let Some(then) = self.then {
            qmd.set(DEPENDENT_QMD0_ENABLE, true);
            qmd.set(DEPENDENT_QMD0_ACTION, DEPENDENT_SCHEDULE);
            qmd.set(DEPENDENT_QMD0_PREFETCH, true);
            qmd.set(DEPENDENT_QMD0_POINTER, then >> 8);
        }
        qmd
    }

    /// How many groups one SM holds at once.
    pub fn groups_per_sm(&self) -> u32 {
        let [.., largest] = SHARED_CONFIGURATIONS;
        let room = largest * 1024 / (self.shared_bytes + SHARED_OVERHEAD_BYTES);
        self.groups_by_registers().min(room).max(1)
    }

    /// The same, if shared memory were no limit.
    fn groups_by_registers(&self) -> u32 {
        let warps = self.block.iter().product::<u32>().div_ceil(32).max(1);
        let resident_warps = (512 / self.registers.max(1).next_multiple_of(8) * 4).min(64);
        (resident_warps / warps).clamp(1, 32)
    }
}

/// The smallest configuration that holds `bytes`, or else the largest, as the QMD counts it.
fn shared_configuration(bytes: u32) -> u32 {
    let [smaller @ .., largest] = SHARED_CONFIGURATIONS;
    let kib = smaller.into_iter().find(|kib| kib * 1024 >= bytes);
    kib.unwrap_or(largest) / 4 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_disjoint_and_each_lies_in_one_word() {
        for field in FIELDS {
            assert!(field.low % 64 + field.bits <= 64, "{}", field.name);
        }
        for pair in FIELDS.windows(2) {
            assert!(
                pair[0].low + pair[0].bits <= pair[1].low,
                "{}",
                pair[0].name
            );
        }
    }

    #[test]
    fn shared_memory_is_configured_for_as_many_groups_as_fit() {
        let launch = Launch {
            block: [256, 1, 1],
            registers: 32,
            shared_bytes: 9000,
            ..Launch::default()
        };
        let qmd = launch.encode();
        assert_eq!(qmd.get(MIN_SM_CONFIG_SHARED_MEM_SIZE), 16 / 4 + 1);
        assert_eq!(qmd.get(TARGET_SM_CONFIG_SHARED_MEM_SIZE), 100 / 4 + 1);
        assert_eq!(qmd.get(MAX_SM_CONFIG_SHARED_MEM_SIZE), 228 / 4 + 1);
        assert_eq!(qmd.unknown_bit(), None);
    }

    #[test]
    fn the_scarcest_resource_limits_the_groups_of_an_sm() {
        for (items, registers, shared_bytes, groups) in [
            (32, 16, 16, 32),
            (256, 16, 16, 8),
            (256, 128, 16, 2),
            (32, 16, 48 << 10, 4),
            (32, 16, 227 << 10, 1),
        ] {
            let launch = Launch {
                block: [items, 1, 1],
                registers,
                shared_bytes,
                ..Launch::default()
            };
            assert_eq!(launch.groups_per_sm(), groups, "{launch:?}");
        }
    }

    #[test]
    fn an_empty_kernel_still_declares_the_fewest_registers() {
        let launch = Launch {
            registers: 2,
            ..Launch::default()
        };
        assert_eq!(launch.encode().get(REGISTER_COUNT), 8);
    }

    #[test]
    fn a_stray_bit_is_found() {
        let mut bytes = [0; QMD_BYTES];
        bytes[40] = 1 << 3;
        assert_eq!(Qmd::from_bytes(&bytes).unknown_bit(), Some(323));
    }
}
