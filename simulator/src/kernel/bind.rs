//! VM_INIT, and VM_BIND with its queue, which nothing orders against the channels.

use std::ops::Range;
use std::sync::Arc;

use kmd_ioctl::nouveau::uapi;
use kmd_ioctl::{GpuAddress, KERNEL_RANGE_END, SMALL_PAGE};
use nix::errno::Errno;

use super::fence::JobFences;
use super::{Kernel, State, forbid, require};
use crate::chip::{AddressSpace, Storage};

const ADDRESS_SPACE_END: GpuAddress = 1 << 47;

#[derive(Default)]
pub enum Vm {
    #[default]
    Undecided,
    /// An object or a channel came before VM_INIT.
    Legacy,
    Managed {
        kernel_range: Range<GpuAddress>,
    },
}

impl Vm {
    /// Ends the time in which VM_INIT is possible, and says whether it came.
    pub fn settle(&mut self) -> bool {
        if matches!(self, Self::Undecided) {
            *self = Self::Legacy;
        }
        self.kernel_range().is_ok()
    }

    pub fn kernel_range(&self) -> nix::Result<&Range<GpuAddress>> {
        match self {
            Self::Managed { kernel_range } => Ok(kernel_range),
            _ => Err(Errno::ENOSYS),
        }
    }
}

pub struct Bind {
    changes: Vec<Change>,
    fences: JobFences,
}

struct Change {
    address: GpuAddress,
    bytes: u64,
    /// The storage and the offset in it, or `None` to unmap.
    target: Option<(Arc<Storage>, u64)>,
}

impl State {
    fn check_change(&self, op: &uapi::VmBindOp) -> nix::Result<Change> {
        let kernel_range = self.vm.kernel_range()?;
        if op.flags != 0 {
            return Err(forbid("sparse bindings and PTE kinds"));
        }
        let target = match op.op {
            uapi::VM_BIND_OP_MAP => {
                let object = self.objects.get(op.handle)?;
                require(
                    object.domain & (uapi::GEM_DOMAIN_VRAM | uapi::GEM_DOMAIN_GART) != 0,
                    Errno::EINVAL,
                )?;
                require(
                    op.bo_offset.saturating_add(op.range) <= object.storage.size(),
                    Errno::EINVAL,
                )?;
                Some((object.storage.clone(), op.bo_offset))
            }
            uapi::VM_BIND_OP_UNMAP => None,
            _ => return Err(Errno::EINVAL),
        };
        let end = op.addr.saturating_add(op.range);
        require(
            (op.addr | op.range | op.bo_offset).is_multiple_of(SMALL_PAGE),
            Errno::EINVAL,
        )?;
        require(op.range != 0 && end <= ADDRESS_SPACE_END, Errno::EINVAL)?;
        require(
            end <= kernel_range.start || op.addr >= kernel_range.end,
            Errno::EINVAL,
        )?;
        Ok(Change {
            address: op.addr,
            bytes: op.range,
            target,
        })
    }
}

impl Kernel {
    pub(super) fn vm_init(&self, init: &mut uapi::VmInit) -> nix::Result<()> {
        let mut state = self.state.lock();
        match state.vm {
            Vm::Undecided => {}
            Vm::Legacy => return Err(Errno::ENOSYS),
            Vm::Managed { .. } => return Err(forbid("a second VM_INIT")),
        }
        let end = init
            .kernel_managed_addr
            .saturating_add(init.kernel_managed_size);
        require(end <= ADDRESS_SPACE_END, Errno::EINVAL)?;
        if init.kernel_managed_size == 0 || end > KERNEL_RANGE_END {
            return Err(forbid("a kernel range that cannot hold its push buffers"));
        }
        state.vm = Vm::Managed {
            kernel_range: init.kernel_managed_addr..end,
        };
        Ok(())
    }

    pub(super) fn vm_bind(
        &self,
        flags: u32,
        ops: &[uapi::VmBindOp],
        waits: &[uapi::SyncPoint],
        signals: &[uapi::SyncPoint],
    ) -> nix::Result<()> {
        let mut state = self.state.lock();
        state.vm.kernel_range()?;
        if flags != uapi::VM_BIND_RUN_ASYNC {
            return Err(forbid("a synchronous bind, which a signal can cut short"));
        }
        let changes = ops
            .iter()
            .map(|op| state.check_change(op))
            .collect::<nix::Result<_>>()?;
        if std::mem::take(&mut state.next_bind_fails) {
            self.count_mishap(&mut state);
            return Err(Errno::ENOMEM);
        }
        let fences = self.fence_job(&mut state, waits, signals)?;
        state.binds.push_back(Bind { changes, fences });
        if state.scheduler.is_some() {
            self.work_queued.notify_one();
        } else {
            // With no channel, nothing could tell a later moment from this one.
            drop(state);
            let mut hardware = self.hardware.lock();
            self.run_binds(&mut self.state.lock(), &mut hardware.chip.memory);
        }
        Ok(())
    }

    /// Runs the binds that are ready, and says whether there were any.
    pub(super) fn run_binds(&self, state: &mut State, memory: &mut AddressSpace) -> bool {
        let mut ran = false;
        while let Some(bind) = state.binds.pop_front_if(|bind| bind.fences.may_start()) {
            for Change {
                address,
                bytes,
                target,
            } in bind.changes
            {
                match target {
                    Some((storage, offset)) => memory.map(address, bytes, storage, offset),
                    None => memory.unmap(address, bytes),
                }
            }
            self.finish_job(state, bind.fences, Ok(()));
            ran = true;
        }
        ran
    }
}
