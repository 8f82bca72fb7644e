//! What a QMD and its channel's state say about a launch.

use crate::Cause;
use crate::code::Needs;
use crate::group::MAX_BARRIERS;

/// The registers that the chip keeps for itself, above those that the code names.
const RESERVED_REGISTERS: u32 = 2;

/// One grid of groups. Sizes of memory use the chip's names: shared to a group, local to a thread.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The contents of the constant banks, by number. An empty or missing bank is unbound.
    pub banks: Vec<Vec<u8>>,
    /// Declared registers of each thread: two more than the code may name.
    pub registers: u32,
    pub barriers: u32,
    /// Shared memory of each group, from address 0.
    pub shared_bytes: u32,
    /// Local memory of each thread, from address 0.
    pub local_bytes: u32,
    /// The generic address of shared address 0.
    pub shared_window: u64,
    /// The generic address of local address 0.
    pub local_window: u64,
    /// Varies the order of groups, warps and divergent paths, and the garbage in fresh memory.
    pub seed: u64,
}

impl Launch {
    /// Refuses what the chip cannot launch, and code that uses more than is declared.
    pub(crate) fn check(&self, needs: &Needs) -> Result<(), Cause> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(Cause::InvalidLaunch(rule));
        let threads = self
            .block
            .iter()
            .fold(1u32, |product, &size| product.saturating_mul(size));
        require(
            (1..=1024).contains(&threads),
            "a group has 1 to 1024 threads",
        )?;
        require(self.block[2] <= 64, "a group is at most 64 threads deep")?;
        require(!self.grid.contains(&0), "the grid is empty")?;
        let [width, height, depth] = self.grid;
        require(
            width < 1 << 31 && height.max(depth) < 1 << 16,
            "the grid is too large",
        )?;
        require(
            (1..=255).contains(&self.registers),
            "a thread has 1 to 255 registers",
        )?;
        // Each quarter of an SM has 512 registers for each lane, and grants them in eights.
        let per_quarter = threads.div_ceil(4 * 32) * self.registers.next_multiple_of(8);
        require(per_quarter <= 512, "the group's registers do not fit an SM")?;
        require(
            self.barriers as usize <= MAX_BARRIERS,
            "a group has at most 16 barriers",
        )?;
        require(
            self.shared_bytes <= 228 << 10,
            "a group has at most 228 KiB of shared memory",
        )?;
        require(
            self.local_bytes <= 512 << 10,
            "a thread has at most 512 KiB of local memory",
        )?;
        let banks_fit = self.banks.iter().all(|bank| bank.len() <= 64 << 10);
        require(banks_fit, "a constant bank has at most 64 KiB")?;

        let needed = needs.registers + RESERVED_REGISTERS;
        if needed > self.registers {
            return Err(Cause::UndeclaredRegister {
                needed,
                declared: self.registers,
            });
        }
        if needs.barriers > self.barriers {
            return Err(Cause::UndeclaredBarrier(needs.barriers - 1));
        }
        Ok(())
    }
}
