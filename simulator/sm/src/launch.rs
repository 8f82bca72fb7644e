//! What a QMD and its channel's state say about a launch.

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
