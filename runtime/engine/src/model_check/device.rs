//! A GPU made of shuttle's threads. It has a copy engine, no time, and flaws on request.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

use kmd_ioctl::hopper::methods::copy::{self, launch_dma};
use kmd_ioctl::hopper::{self, Method};
use kmd_ioctl::*;
use memmap2::{MmapOptions, MmapRaw};
use shuttle::sync::{Condvar, Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    None,
    /// A job starts without waiting for its in-syncobjs.
    DropsDependencies,
    /// A signal from the host wakes nobody.
    DropsWakeUps,
    /// The job with this number, counted from 1, kills its channel.
    FaultsJob(usize),
}

struct QueuedJob {
    methods: Vec<Method>,
    waits: Vec<usize>,
    fence: usize,
    faults: bool,
}

#[derive(Default)]
struct ChannelState {
    jobs: VecDeque<QueuedJob>,
    registers: HashMap<u32, u32>,
    is_dead: bool,
}

#[derive(Default)]
struct State {
    memory: BTreeMap<GpuAddress, Arc<MmapRaw>>,
    /// Whether each fence has finished.
    fences: Vec<bool>,
    syncobjs: Vec<Option<usize>>,
    channels: Vec<ChannelState>,
    jobs: usize,
    is_off: bool,
}

struct Chip {
    info: DeviceInfo,
    flaw: Flaw,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Clone)]
pub struct ModelDevice(Arc<Chip>);

impl ModelDevice {
    pub fn new(flaw: Flaw) -> Self {
        let info = DeviceInfo {
            name: "model".into(),
            kernel_driver: "model".into(),
            simulated: true,
            pci: PciAddress::default(),
            uuid: [0; 16],
            sm_count: 1,
            video_memory: 1 << 30,
            max_clock_mhz: 0,
            l2_bytes: 0,
            job_timeout: None,
            clears_memory: true,
            max_pushes: 1,
        };
        Self(Arc::new(Chip {
            info,
            flaw,
            state: Mutex::default(),
            changed: Condvar::new(),
        }))
    }

    /// Lets the channels' threads end once they have no job.
    pub fn switch_off(&self) {
        self.state().is_off = true;
        self.0.changed.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }

    fn serve(&self, channel: usize) {
        loop {
            let mut state = self.state();
            let can_run = |state: &State| {
                let job = state.channels[channel].jobs.front();
                job.map_or(state.is_off, |job| {
                    job.waits.iter().all(|&fence| state.fences[fence])
                })
            };
            while !can_run(&state) {
                state = self.0.changed.wait(state).unwrap();
            }
            let Some(job) = state.channels[channel].jobs.pop_front() else {
                return;
            };
            state.channels[channel].is_dead |= job.faults;
            if !state.channels[channel].is_dead {
                job.methods
                    .iter()
                    .for_each(|method| state.execute(channel, method));
            }
            // The host may see the reports before the fence.
            drop(state);
            self.state().fences[job.fence] = true;
            self.0.changed.notify_all();
        }
    }
}

impl State {
    fn bytes(&mut self, address: GpuAddress, length: usize) -> &mut [u8] {
        let (start, mapping) = self.memory.range(..=address).next_back().unwrap();
        let offset = (address - start) as usize;
        assert!(offset + length <= mapping.len());
        // SAFETY: the range is mapped, and shuttle runs one thread at a time.
        unsafe { std::slice::from_raw_parts_mut(mapping.as_mut_ptr().add(offset), length) }
    }

    fn execute(&mut self, channel: usize, method: &Method) {
        let registers = &mut self.channels[channel].registers;
        registers.insert(method.method, method.value);
        if (method.subchannel, method.method) != (copy::SUBCHANNEL, copy::LAUNCH_DMA) {
            return;
        }
        let wide = |upper| u64::from(registers[&upper]) << 32 | u64::from(registers[&(upper + 4)]);
        let (to, data) = if method.value & launch_dma::SEMAPHORE_TYPE != 0 {
            (
                wide(copy::SET_SEMAPHORE_A),
                registers[&copy::SET_SEMAPHORE_PAYLOAD]
                    .to_le_bytes()
                    .to_vec(),
            )
        } else {
            assert_eq!(
                method.value & (launch_dma::REMAP_ENABLE | launch_dma::MULTI_LINE_ENABLE),
                0
            );
            let (from, to, length) = (
                wide(copy::OFFSET_IN_UPPER),
                wide(copy::OFFSET_OUT_UPPER),
                registers[&copy::LINE_LENGTH_IN],
            );
            (to, self.bytes(from, length as usize).to_vec())
        };
        self.bytes(to, data.len()).copy_from_slice(&data);
    }

    fn new_fence(&mut self, is_finished: bool) -> usize {
        self.fences.push(is_finished);
        self.fences.len() - 1
    }
}

struct ModelMemory(Arc<MmapRaw>);

impl Memory for ModelMemory {
    fn cpu(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.0.as_mut_ptr())
    }
}

struct ModelChannel(ModelDevice, usize);

impl Channel for ModelChannel {
    fn exec(&mut self, job: Job<'_>) -> Result<()> {
        let (chip, mut state) = (&self.0.0, self.0.state());
        if state.channels[self.1].is_dead {
            return Err(Error::ChannelDead);
        }
        let waits: Option<Vec<_>> = job
            .waits
            .iter()
            .map(|syncobj| state.syncobjs[syncobj.0 as usize])
            .collect();
        let mut waits = waits.ok_or(Error::NoFence)?;
        waits.retain(|_| chip.flaw != Flaw::DropsDependencies);
        let push = job.pushes[0];
        let methods = hopper::parse(bytemuck::cast_slice(
            state.bytes(push.address, push.bytes as usize),
        ))
        .unwrap();
        let fence = state.new_fence(false);
        job.signals
            .iter()
            .for_each(|syncobj| state.syncobjs[syncobj.0 as usize] = Some(fence));
        state.jobs += 1;
        let faults = chip.flaw == Flaw::FaultsJob(state.jobs);
        state.channels[self.1].jobs.push_back(QueuedJob {
            methods,
            waits,
            fence,
            faults,
        });
        chip.changed.notify_all();
        Ok(())
    }
}

impl Device for ModelDevice {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn allocate(&self, _: Domain, address: GpuAddress, size: u64) -> Result<Box<dyn Memory>> {
        let mapping = Arc::new(MmapRaw::from(
            MmapOptions::new().len(size as usize).map_anon().unwrap(),
        ));
        let mut state = self.state();
        state
            .memory
            .retain(|&start, _| !(address..address + size).contains(&start));
        state.memory.insert(address, mapping.clone());
        Ok(Box::new(ModelMemory(mapping)))
    }

    fn open_channel(&self, _: ChannelKind) -> Result<Box<dyn Channel>> {
        let mut state = self.state();
        let (device, index) = (self.clone(), state.channels.len());
        state.channels.push(ChannelState::default());
        shuttle::thread::spawn(move || device.serve(index));
        Ok(Box::new(ModelChannel(self.clone(), index)))
    }

    fn time(&self) -> Result<u64> {
        Ok(0)
    }

    fn create_syncobj(&self) -> Result<Syncobj> {
        let mut state = self.state();
        state.syncobjs.push(None);
        Ok(Syncobj(state.syncobjs.len() as u32 - 1))
    }

    fn destroy_syncobj(&self, _: Syncobj) -> Result<()> {
        Ok(())
    }

    fn signal_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        let mut state = self.state();
        state.syncobjs[syncobj.0 as usize] = Some(state.new_fence(true));
        if self.0.flaw != Flaw::DropsWakeUps {
            self.0.changed.notify_all();
        }
        Ok(())
    }

    fn reset_syncobj(&self, syncobj: Syncobj) -> Result<()> {
        self.state().syncobjs[syncobj.0 as usize] = None;
        Ok(())
    }

    /// Never times out, so a lost wake-up is a deadlock, which shuttle reports. The engine polls
    /// only syncobjs that this has just found finished.
    fn wait_any(&self, syncobjs: &[Syncobj], _: Option<Instant>) -> Result<Option<usize>> {
        let mut state = self.state();
        loop {
            let is_finished = |syncobj: &Syncobj| {
                state.syncobjs[syncobj.0 as usize].is_some_and(|fence| state.fences[fence])
            };
            if let Some(index) = syncobjs.iter().position(is_finished) {
                return Ok(Some(index));
            }
            state = self.0.changed.wait(state).unwrap();
        }
    }
}
