//! NDRanges and tasks.

use katydid_engine::{NdRange, Work};
use opencl_sys::*;

use super::arguments::{FromC, Handle};
use super::command::{Command, Events};
use crate::compiler::Rules;
use crate::core::group_size::{self, Limits, MAX_EXTENT, WARP};
use crate::core::{Entry, Kernel, Queue};
use crate::{Result, ensure};

/// A range as the program gave it, padded to three dimensions.
pub struct Sizes {
    dims: u32,
    offset: [u64; 3],
    global: Option<[u64; 3]>,
    local: Option<[u64; 3]>,
}

type RawSizes = (cl_uint, *const usize, *const usize, *const usize);

impl FromC<RawSizes> for Sizes {
    unsafe fn from_c((dims, offset, global, local): RawSizes) -> Self {
        let read = |sizes: *const usize, padding| {
            let size = |axis| match axis < dims as usize {
                // SAFETY: the caller promises `dims` sizes, where `dims` is valid.
                true => unsafe { *sizes.add(axis) as u64 },
                false => padding,
            };
            (!sizes.is_null() && dims <= 3).then(|| std::array::from_fn(size))
        };
        Self {
            dims,
            offset: read(offset, 0).unwrap_or_default(),
            global: read(global, 1),
            local: read(local, 1),
        }
    }
}

impl Sizes {
    /// `None` if there is no work-item.
    fn range(&self, entry: &Entry) -> Result<Option<NdRange>> {
        ensure((1..=3).contains(&self.dims), CL_INVALID_WORK_DIMENSION)?;
        let Some(global) = self.global.filter(|global| !global.contains(&0)) else {
            return Ok(None);
        };
        let items = global.into_iter().try_fold(1, u64::checked_mul);
        items.ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
        let ids_fit = (0..3).all(|axis| self.offset[axis].checked_add(global[axis]).is_some());
        ensure(ids_fit, CL_INVALID_GLOBAL_OFFSET)?;

        let limits = Limits {
            max_items: entry.info().code.max_group_size(),
            sm_count: entry.device.gpu.info().sm_count,
            uniform: entry.executable.rules.contains(Rules::UNIFORM_GROUPS),
        };
        let required = (entry.info().required_group_size).map(|size| size.map(u64::from));
        let sub_groups = entry.info().required_sub_groups;
        let row = sub_groups.map(|count| [u64::from(count) * u64::from(WARP), 1, 1]);
        let local = match self.local.or(required).or(row) {
            None => group_size::choose(global, limits),
            Some(local) => {
                let is_allowed = required.is_none_or(|required| required == local);
                ensure(is_allowed, CL_INVALID_WORK_GROUP_SIZE)?;
                checked_group(global, local, limits)?
            }
        };
        let warps = local.iter().product::<u32>().div_ceil(WARP);
        let has_its_sub_groups = sub_groups.is_none_or(|count| count == warps);
        ensure(has_its_sub_groups, CL_INVALID_WORK_GROUP_SIZE)?;
        Ok(Some(NdRange {
            dims: self.dims,
            offset: self.offset,
            global,
            local,
        }))
    }
}

fn checked_group(global: [u64; 3], local: [u64; 3], limits: Limits) -> Result<[u32; 3]> {
    let items = local.into_iter().fold(1, u64::saturating_mul);
    let fits = (1..=limits.max_items.into()).contains(&items);
    ensure(fits, CL_INVALID_WORK_GROUP_SIZE)?;
    for axis in 0..3 {
        let is_whole = !limits.uniform || global[axis].is_multiple_of(local[axis]);
        ensure(is_whole, CL_INVALID_WORK_GROUP_SIZE)?;
        ensure(
            local[axis] <= MAX_EXTENT[axis].into(),
            CL_INVALID_WORK_ITEM_SIZE,
        )?;
    }
    Ok(local.map(|size| size as u32))
}

fn entry_for<'a>(kernel: &'a Kernel, queue: &Queue) -> Result<&'a Entry> {
    ensure(kernel.program.context == queue.context, CL_INVALID_CONTEXT)?;
    (kernel.entry(&queue.device)).ok_or(CL_INVALID_PROGRAM_EXECUTABLE)
}

fn launch(
    mut command: Command,
    command_type: cl_command_type,
    kernel: Handle<Kernel>,
    sizes: Sizes,
) -> Result<()> {
    let kernel = kernel.get()?;
    let entry = entry_for(&kernel, &command.queue)?;
    let work = match sizes.range(entry)? {
        Some(range) => Work::Launch(kernel.launch(entry, range, &mut command.keep)?),
        None => Work::Nothing,
    };
    command.enqueue(command_type, work)
}

pub fn nd_range(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    sizes: Sizes,
    events: Events,
) -> Result<()> {
    let command = Command::new(queue, events)?;
    launch(command, CL_COMMAND_NDRANGE_KERNEL, kernel, sizes)
}

pub fn task(queue: Handle<Queue>, kernel: Handle<Kernel>, events: Events) -> Result<()> {
    let one = Sizes {
        dims: 1,
        offset: [0; 3],
        global: Some([1; 3]),
        local: Some([1; 3]),
    };
    launch(Command::new(queue, events)?, CL_COMMAND_TASK, kernel, one)
}

/// A range, and room for a size in each of its dimensions.
pub struct Suggestion {
    sizes: Sizes,
    local: *mut usize,
}

type RawSuggestion = (cl_uint, *const usize, *const usize, *mut usize);

impl FromC<RawSuggestion> for Suggestion {
    unsafe fn from_c((dims, offset, global, local): RawSuggestion) -> Self {
        // SAFETY: the caller's promise covers the range.
        let sizes = unsafe { Sizes::from_c((dims, offset, global, std::ptr::null())) };
        Self { sizes, local }
    }
}

pub fn suggest_local_size(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    suggestion: Suggestion,
) -> Result<()> {
    let (queue, kernel) = (queue.get()?, kernel.get()?);
    let range = suggestion.sizes.range(entry_for(&kernel, &queue)?)?;
    let range = range.ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
    ensure(!suggestion.local.is_null(), CL_INVALID_VALUE)?;
    let local = range.local.map(|size| size as usize);
    // SAFETY: room for `dims` sizes, by the promise of `from_c`; `range` has checked `dims`.
    unsafe { (suggestion.local).copy_from(local.as_ptr(), range.dims as usize) };
    Ok(())
}
