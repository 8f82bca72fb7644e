//! Cuts an NDRange into launches.
//!
//! It takes several when it is wider than a hardware grid, when its last groups are partial, or
//! when the kernel driver would time out a job that ran all of it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use isa_abi::{LaunchHeader, PrintfHeader};
use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::{self, qmd::MAX_GRID};

use super::geometry::grid_cell;
use crate::gpu::{STAGING_BYTES, Staging};
use crate::graph::Interval;
use crate::{Gpu, Launch, NdRange, Result};

/// A staging block, less room for the header.
pub const PRINTF_BUFFER_BYTES: u64 = STAGING_BYTES - 1024;
/// A job is planned to take this part of the timeout: arguments can make a kernel far slower.
pub const TIMEOUT_MARGIN: u32 = 100;
/// A kernel that has never been timed is cut into this many jobs, if it has as many waves.
const BLIND_CUTS: u64 = 64;

#[derive(Clone, Copy)]
pub struct Cuts {
    /// The most groups of one launch along each axis.
    size: [u64; 3],
    counts: [u64; 3],
    /// How long each launch should take, if that matters and is known.
    pub duration: Option<Duration>,
}

impl Cuts {
    pub fn of(launch: &Launch, gpu: &Gpu) -> Self {
        let Some(timeout) = gpu.info().job_timeout else {
            return Self::by_grid(&launch.range);
        };
        let (wave, waves) = waves(launch, gpu);
        let (waves_per_cut, duration) = match launch.module.kernels[launch.kernel]
            .wave_nanoseconds
            .load(Ordering::Relaxed)
        {
            0 => (waves.div_ceil(BLIND_CUTS), None),
            each => {
                let count = ((timeout / TIMEOUT_MARGIN).as_nanos() as u64 / each).clamp(1, waves);
                (count, Some(Duration::from_nanos(count * each)))
            }
        };
        Self::at_most(&launch.range, waves_per_cut.saturating_mul(wave), duration)
    }

    pub fn single_groups(range: &NdRange) -> Self {
        Self::at_most(range, 1, None)
    }

    /// As few as the hardware's grids allow.
    pub fn by_grid(range: &NdRange) -> Self {
        Self::at_most(range, u64::MAX, None)
    }

    fn at_most(range: &NdRange, mut groups: u64, duration: Option<Duration>) -> Self {
        let mut cuts = Self {
            size: [1; 3],
            counts: [1; 3],
            duration,
        };
        for (axis, limit) in MAX_GRID.into_iter().enumerate() {
            let (whole, rest) = whole_groups(range, axis);
            cuts.size[axis] = groups.min(limit.into()).min(whole).max(1);
            cuts.counts[axis] = whole.div_ceil(cuts.size[axis]) + u64::from(rest > 0);
            groups /= cuts.size[axis];
        }
        cuts
    }

    pub fn count(&self) -> u64 {
        self.counts
            .iter()
            .fold(1, |product, &count| count.saturating_mul(product))
    }

    /// The grid of launch `index`, and its header without the addresses.
    pub fn get(&self, range: &NdRange, index: u64) -> ([u32; 3], LaunchHeader) {
        let mut grid = [1; 3];
        let mut header = LaunchHeader {
            work_dim: range.dims,
            local_size: range.local,
            enqueued_local_size: range.local,
            global_size: range.global,
            global_offset: range.offset,
            ..LaunchHeader::default()
        };
        for (axis, cell) in grid_cell(index, self.counts).into_iter().enumerate() {
            let (whole, rest) = whole_groups(range, axis);
            let first = cell.saturating_mul(self.size[axis]).min(whole);
            if first < whole {
                grid[axis] = self.size[axis].min(whole - first) as u32;
            } else {
                header.local_size[axis] = rest as u32;
            }
            header.group_count[axis] = whole + u64::from(rest > 0);
            header.first_group[axis] = first;
            header.first_global_id[axis] =
                range.offset[axis] + first * u64::from(range.local[axis]);
        }
        (grid, header)
    }
}

/// One of a command's launches. Its QMD lacks the bank's address, and what is to follow its end.
pub struct Cut<'a> {
    pub qmd: hopper::Launch,
    pub header: LaunchHeader,
    arguments: &'a [u8],
}

impl<'a> Cut<'a> {
    pub fn new(launch: &'a Launch, cuts: &Cuts, index: u64) -> Self {
        let (grid, mut header) = cuts.get(&launch.range, index);
        header.data_segment = launch.module.data_segment();
        let qmd = hopper::Launch {
            grid,
            block: header.local_size,
            bank_bytes: (size_of_val(&header) + launch.arguments.len()) as u32,
            ..requirements(launch)
        };
        Self {
            qmd,
            header,
            arguments: &launch.arguments,
        }
    }

    pub fn bank(&self) -> [&[u8]; 2] {
        [bytemuck::bytes_of(&self.header), self.arguments]
    }
}

/// The whole groups along an axis, and the size of the partial one.
fn whole_groups(range: &NdRange, axis: usize) -> (u64, u64) {
    let local = u64::from(range.local[axis]);
    (range.global[axis] / local, range.global[axis] % local)
}

/// What the kernel asks of the hardware, whichever part of the range it runs.
pub fn requirements(launch: &Launch) -> hopper::Launch {
    let code = &launch.module.program.kernels[launch.kernel].code;
    hopper::Launch {
        code: launch.module.kernels[launch.kernel].code,
        block: launch.range.local,
        registers: code.registers,
        barriers: code.barriers,
        shared_bytes: launch.local_bytes,
        private_bytes: code.private_bytes,
        ..hopper::Launch::default()
    }
}

/// How many groups the GPU runs at once, and how many such waves the launch has.
fn waves(launch: &Launch, gpu: &Gpu) -> (u64, u64) {
    let wave = u64::from(gpu.info().sm_count * requirements(launch).groups_per_sm());
    let groups =
        (0..3).map(|axis| launch.range.global[axis].div_ceil(launch.range.local[axis].into()));
    (wave, groups.fold(1, u64::saturating_mul).div_ceil(wave))
}

pub fn learn_duration(launch: &Launch, gpu: &Gpu, ran: Interval) {
    if let Some(stopwatch) = &launch.stopwatch {
        stopwatch.get_or_init(|| Duration::from_nanos(ran.end.saturating_sub(ran.start)));
    }
    if gpu.info().job_timeout.is_some() {
        let each = ran.end.saturating_sub(ran.start) / waves(launch, gpu).1;
        launch.module.kernels[launch.kernel]
            .wave_nanoseconds
            .fetch_max(each.max(1), Ordering::Relaxed);
    }
}

/// Host memory that one launch prints into.
pub struct PrintfBuffer(Staging);

impl PrintfBuffer {
    const HEADER: usize = size_of::<PrintfHeader>();

    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        const { assert!(PRINTF_BUFFER_BYTES + Self::HEADER as u64 <= STAGING_BYTES) };
        let memory = gpu.staging()?;
        // SAFETY: the block is ours, aligned and large enough. All ones is no call's index, so it
        // ends the records where one did not fit.
        unsafe {
            memory.cpu().cast::<PrintfHeader>().write(PrintfHeader {
                used: 0,
                capacity: PRINTF_BUFFER_BYTES,
            });
            memory
                .cpu()
                .add(Self::HEADER)
                .write_bytes(0xff, PRINTF_BUFFER_BYTES as usize);
        }
        Ok(Self(memory))
    }

    pub fn address(&self) -> GpuAddress {
        self.0.address()
    }

    /// For a launch that has ended.
    pub fn records(&self) -> &[u8] {
        // SAFETY: `new` initialised the header and the capacity, and the GPU is done with them.
        unsafe {
            let used = self
                .0
                .cpu()
                .cast::<PrintfHeader>()
                .read()
                .used
                .min(PRINTF_BUFFER_BYTES);
            std::slice::from_raw_parts(self.0.cpu().add(Self::HEADER), used as usize)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cuts_run_each_work_item_once_in_its_own_group() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let range = NdRange {
                dims: 3,
                offset: [(); 3].map(|()| random.u64(..3)),
                global: [(); 3].map(|()| random.u64(1..9)),
                local: [(); 3].map(|()| random.u32(1..4)),
            };
            let limit = random.u64(1..30);
            let cuts = Cuts::at_most(&range, limit, None);
            let mut seen = std::collections::HashSet::new();
            for (grid, header) in (0..cuts.count()).map(|index| cuts.get(&range, index)) {
                assert!(u64::from(grid.iter().product::<u32>()) <= limit);
                let items: [u64; 3] =
                    std::array::from_fn(|axis| (grid[axis] * header.local_size[axis]).into());
                for item in (0..items.iter().product()).map(|index| grid_cell(index, items)) {
                    let id: [u64; 3] = std::array::from_fn(|axis| {
                        header.first_global_id[axis] + item[axis] - range.offset[axis]
                    });
                    for axis in 0..3 {
                        let group = header.first_group[axis]
                            + item[axis] / u64::from(header.local_size[axis]);
                        assert!(
                            id[axis] < range.global[axis]
                                && group == id[axis] / u64::from(range.local[axis])
                        );
                    }
                    assert!(seen.insert(id));
                }
            }
            assert_eq!(seen.len() as u64, range.global.iter().product::<u64>());
        }
    }

    #[test]
    fn a_range_taller_than_a_grid_takes_several_launches() {
        let range = NdRange {
            dims: 2,
            offset: [0; 3],
            global: [1, 70_000, 1],
            local: [1; 3],
        };
        let cuts = Cuts::at_most(&range, u64::MAX, None);
        let heights: Vec<_> = (0..cuts.count())
            .map(|index| cuts.get(&range, index).0[1])
            .collect();
        assert_eq!(heights, [65_535, 4465]);
    }
}
