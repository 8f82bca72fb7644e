//! A channel's front end: it fetches pushes, runs the host's methods and feeds the engines.

use std::collections::VecDeque;

use kmd_ioctl::Push;
use kmd_ioctl::hopper::methods::host::{self, sem_execute};
use kmd_ioctl::hopper::methods::{FIRST_ENGINE_METHOD, SET_OBJECT, compute, copy};
use kmd_ioctl::hopper::{self, Method, Release};

use super::compute::ComputeEngine;
use super::copy::CopyEngine;
use super::{AddressSpace, Chip, Fault, Wide, refuse_other_bits, was_set};

/// The class objects that exist on a channel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Classes {
    pub compute: bool,
    pub copy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Worked,
    /// Nothing can happen until someone else writes a semaphore.
    Stalled,
    /// Every push has run, and the engines are idle.
    Finished,
}

#[derive(Default)]
pub struct Channel {
    classes: Classes,
    pushes: VecDeque<Push>,
    methods: VecDeque<Method>,
    semaphore: Wide,
    payload: Option<u32>,
    /// Each appears with its SET_OBJECT.
    compute: Option<ComputeEngine>,
    copy: Option<CopyEngine>,
}

impl Channel {
    pub fn submit(&mut self, pushes: &[Push], classes: Classes) {
        self.pushes.extend(pushes);
        self.classes = classes;
        // The kernel ends each job with semaphores of its own.
        (self.semaphore, self.payload) = Default::default();
    }

    /// The front end runs as far ahead as it may before an engine moves, so all that nothing
    /// orders is in flight together.
    pub fn step(&mut self, chip: &mut Chip) -> Result<Step, Fault> {
        let mut outcome = Step::Stalled;
        while let Some(method) = self.next_method(&chip.memory)? {
            if !self.try_method(method, &chip.memory)? {
                break;
            }
            self.methods.pop_front();
            outcome = Step::Worked;
        }
        let compute = self.compute.as_mut().filter(|engine| !engine.is_idle());
        let copy = self.copy.as_mut().filter(|engine| !engine.is_idle());
        match (compute, copy) {
            (Some(compute), Some(_)) if chip.random.bool() => compute.step(chip)?,
            (_, Some(copy)) => copy
                .step(chip)
                .map_err(|fault| format!("copy engine: {fault}"))?,
            (Some(compute), None) => compute.step(chip)?,
            (None, None) if self.methods.is_empty() => return Ok(Step::Finished),
            (None, None) => return Ok(outcome),
        }
        Ok(Step::Worked)
    }

    fn next_method(&mut self, memory: &AddressSpace) -> Result<Option<Method>, Fault> {
        if self.methods.is_empty()
            && let Some(push) = self.pushes.pop_front()
        {
            let blame = |fault: String| format!("push at {:#x}: {fault}", push.address);
            let mut words = vec![0u32; push.bytes as usize / 4];
            memory
                .read(push.address, bytemuck::cast_slice_mut(&mut words))
                .map_err(blame)?;
            self.methods = hopper::parse(&words)
                .map_err(|bad| blame(bad.to_string()))?
                .into();
        }
        Ok(self.methods.front().copied())
    }

    fn is_idle(&self) -> bool {
        self.compute.as_ref().is_none_or(ComputeEngine::is_idle)
            && self.copy.as_ref().is_none_or(CopyEngine::is_idle)
    }

    /// Returns false if the method has to wait, and then has no effect.
    fn try_method(
        &mut self,
        Method {
            subchannel,
            method,
            value,
        }: Method,
        memory: &AddressSpace,
    ) -> Result<bool, Fault> {
        let unbound =
            || format!("method {method:#x} on subchannel {subchannel}, which has no class");
        match (subchannel, method) {
            (_, SET_OBJECT) => self.set_object(subchannel, value).map(|()| true),
            (_, ..FIRST_ENGINE_METHOD) => self.try_host_method(method, value, memory),
            (compute::SUBCHANNEL, _) => self
                .compute
                .as_mut()
                .ok_or_else(unbound)?
                .try_method(method, value, memory),
            (copy::SUBCHANNEL, _) => self
                .copy
                .as_mut()
                .ok_or_else(unbound)?
                .method(method, value)
                .map(|()| true),
            _ => Err(unbound()),
        }
    }

    fn set_object(&mut self, subchannel: u32, class: u32) -> Result<(), Fault> {
        match (subchannel, class) {
            (compute::SUBCHANNEL, compute::CLASS) if self.classes.compute => {
                _ = self.compute.get_or_insert_default()
            }
            (copy::SUBCHANNEL, copy::CLASS) if self.classes.copy => {
                _ = self.copy.get_or_insert_default()
            }
            _ => {
                return Err(format!(
                    "the channel has no object of class {class:#x} for subchannel {subchannel}"
                ));
            }
        }
        Ok(())
    }

    fn try_host_method(
        &mut self,
        method: u32,
        value: u32,
        memory: &AddressSpace,
    ) -> Result<bool, Fault> {
        match method {
            host::SEM_ADDR_LO => self.semaphore.lower = Some(value),
            host::SEM_ADDR_HI => self.semaphore.upper = Some(value),
            host::SEM_PAYLOAD_LO => self.payload = Some(value),
            host::SEM_PAYLOAD_HI => refuse_other_bits("SEM_PAYLOAD_HI", value, 0)?,
            host::SEM_EXECUTE => return self.try_semaphore(value, memory),
            // Under nouveau it wakes only those who wait for a fence.
            host::NON_STALL_INTERRUPT => refuse_other_bits("NON_STALL_INTERRUPT", value, 0)?,
            host::WFI => return refuse_other_bits("WFI", value, 0).map(|()| self.is_idle()),
            _ => return Err(format!("unknown host method {method:#x}")),
        }
        Ok(true)
    }

    fn try_semaphore(&self, execute: u32, memory: &AddressSpace) -> Result<bool, Fault> {
        let address = self.semaphore.get("SEM_ADDR")?;
        let value = was_set(self.payload, "SEM_PAYLOAD")?;
        let flags = execute & !sem_execute::OPERATION;
        match execute & sem_execute::OPERATION {
            sem_execute::OPERATION_RELEASE => {
                refuse_other_bits(
                    "SEM_EXECUTE",
                    flags,
                    sem_execute::RELEASE_WFI | sem_execute::RELEASE_TIMESTAMP,
                )?;
                if flags & sem_execute::RELEASE_WFI != 0 && !self.is_idle() {
                    return Ok(false);
                }
                let timestamp = flags & sem_execute::RELEASE_TIMESTAMP != 0;
                memory
                    .release(Release {
                        address,
                        value,
                        timestamp,
                    })
                    .map(|()| true)
            }
            sem_execute::OPERATION_ACQ_CIRC_GEQ => {
                refuse_other_bits("SEM_EXECUTE", flags, sem_execute::ACQUIRE_SWITCH_TSG)?;
                Ok(memory
                    .load_semaphore(address)?
                    .wrapping_sub(value)
                    .cast_signed()
                    >= 0)
            }
            operation => Err(format!("unknown semaphore operation {operation}")),
        }
    }
}
