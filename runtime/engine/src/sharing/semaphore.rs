//! Binary semaphores. Signals and waits pair up in the order in which they are enqueued.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kmd_ioctl::FenceStatus;
use parking_lot::Mutex;

use super::handover::Receipt;
use super::own_syncobj::OwnSyncobj;
use super::shared_payload::SharedPayload;
use super::watcher::failure_of;
use super::{Gate, Handover};
use crate::{Command, Event, Gpu, Keep, Queue, Result, Scope, Status, Work};

/// Vulkan may wait only on a semaphore that has its fence, so a shared signal waits so long for it.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(1);

pub struct Semaphore {
    scope: Arc<Scope>,
    gpu: Arc<Gpu>,
    payload: Payload,
}

enum Payload {
    Own(Mutex<Pairing>),
    Shared(Arc<SharedPayload>),
}

/// At most one of the signal and the waits is there.
#[derive(Default)]
struct Pairing {
    exports_fences: bool,
    signal: Option<Signal>,
    early_waits: VecDeque<Event>,
}

/// One that no wait has taken.
enum Signal {
    Command(Event, Option<Export>),
    /// `None` has finished.
    Imported(Option<OwnedFd>),
}

/// Where a signal's fence will be.
struct Export(Arc<OwnSyncobj>, Receipt);

impl Semaphore {
    /// `exports_fences` makes its signals fit for [`Self::export_fence`].
    pub fn new(scope: &Arc<Scope>, gpu: &Arc<Gpu>, exports_fences: bool) -> Self {
        let pairing = Pairing {
            exports_fences,
            ..Pairing::default()
        };
        Self {
            scope: scope.clone(),
            gpu: gpu.clone(),
            payload: Payload::Own(pairing.into()),
        }
    }

    /// One with all others that hold its syncobj: a new one, or the one that `descriptor` names.
    pub fn shared(
        scope: &Arc<Scope>,
        gpu: &Arc<Gpu>,
        descriptor: Option<BorrowedFd<'_>>,
    ) -> Result<Self> {
        let syncobj = match descriptor {
            Some(descriptor) => OwnSyncobj::import(gpu, descriptor)?,
            None => OwnSyncobj::new(gpu)?,
        };
        let payload = Payload::Shared(SharedPayload::new(scope, syncobj));
        Ok(Self {
            scope: scope.clone(),
            gpu: gpu.clone(),
            payload,
        })
    }

    /// Replaces the signal of a semaphore that is not shared with a copy of a sync_file, or with one
    /// that has finished.
    pub fn import_fence(&self, sync_file: Option<BorrowedFd<'_>>) -> Result<()> {
        let copy = |sync_file: BorrowedFd<'_>| -> Result<_> {
            self.gpu.fence_status(sync_file)?;
            let errno = |error: std::io::Error| error.try_into().unwrap_or(nix::Error::EMFILE);
            (sync_file.try_clone_to_owned().map_err(errno)).map_err(failure_of("dup"))
        };
        let signal = Signal::Imported(sync_file.map(copy).transpose()?);
        self.put(signal);
        Ok(())
    }

    /// Takes the signal as a sync_file. That waits until all before it is with the kernel. `None` if
    /// there is no signal, or if it has failed.
    pub fn export_fence(&self) -> Result<Option<OwnedFd>> {
        let is_exportable = |signal: &mut _| matches!(signal, Signal::Command(_, Some(_)));
        let signal = (self.pairing()).and_then(|it| it.lock().signal.take_if(is_exportable));
        let Some(Signal::Command(command, Some(Export(syncobj, receipt)))) = signal else {
            return Ok(None);
        };
        // This wait, unlike the next, is reported if it stalls.
        if command.needs_the_program() {
            command.wait();
        }
        receipt.recv().map_or(Ok(None), |()| syncobj.fence())
    }

    /// `None` unless it is shared.
    pub fn export_syncobj(&self) -> Result<Option<OwnedFd>> {
        let Payload::Shared(shared) = &self.payload else {
            return Ok(None);
        };
        Ok(Some(
            self.gpu.sharing()?.export_syncobj(shared.syncobj.handle)?,
        ))
    }

    pub fn is_signalled(&self) -> Result<bool> {
        let fence = match &self.payload {
            Payload::Shared(shared) => shared.status()?,
            Payload::Own(pairing) => match &pairing.lock().signal {
                Some(Signal::Command(command, _)) => {
                    return Ok(command.status() == Status::Complete);
                }
                Some(Signal::Imported(Some(fence))) => Some(self.gpu.fence_status(fence.as_fd())?),
                Some(Signal::Imported(None)) => Some(FenceStatus::Done),
                None => None,
            },
        };
        Ok(fence == Some(FenceStatus::Done))
    }

    /// The program has let go of it. Waits that it alone could signal can never end.
    pub fn abandon(&self) {
        let gates = self
            .pairing()
            .map(|it| std::mem::take(&mut it.lock().early_waits));
        gates.iter().flatten().for_each(Event::abandon);
    }

    fn pairing(&self) -> Option<&Mutex<Pairing>> {
        match &self.payload {
            Payload::Own(pairing) => Some(pairing),
            Payload::Shared(_) => None,
        }
    }

    /// What a wait for the signal depends on.
    fn event_of(&self, signal: Signal) -> Option<Event> {
        match signal {
            Signal::Command(command, _) => Some(command),
            Signal::Imported(fence) => Event::gate_for_fence(&self.scope, &self.gpu, fence?),
        }
    }

    fn put(&self, signal: Signal) {
        let Some(mut pairing) = self.pairing().map(Mutex::lock) else {
            return;
        };
        match pairing.early_waits.pop_front() {
            Some(gate) => match self.event_of(signal) {
                Some(event) => gate.follow(&event),
                None => gate.open(Ok(())),
            },
            None => pairing.signal = Some(signal),
        }
    }

    fn take_signal(&self) -> Result<Option<Event>> {
        let mut pairing = match &self.payload {
            Payload::Own(pairing) => pairing.lock(),
            Payload::Shared(shared) => return shared.take_signal(),
        };
        if let Some(signal) = pairing.signal.take() {
            return Ok(self.event_of(signal));
        }
        (pairing.early_waits).push_back(Event::gate(&self.scope, Gate::Signal));
        Ok(pairing.early_waits.back().cloned())
    }

    /// An empty syncobj for the next signal's fence, if others may see that.
    fn empty_target(&self) -> Result<Option<Arc<OwnSyncobj>>> {
        match &self.payload {
            // Vulkan's waits leave the old fence in, which must not pass for the new one.
            Payload::Shared(shared) => shared
                .syncobj
                .reset()
                .map(|()| Some(shared.syncobj.clone())),
            Payload::Own(pairing) => {
                let exports_fences = pairing.lock().exports_fences;
                exports_fences
                    .then(|| OwnSyncobj::new(&self.gpu))
                    .transpose()
            }
        }
    }
}

/// The semaphores are those of the queue's GPU.
impl Queue {
    pub fn wait_for(&self, semaphores: &[&Semaphore], waits: &[Event]) -> Result<Event> {
        let mut waits = waits.to_vec();
        for semaphore in semaphores {
            waits.extend(semaphore.take_signal()?);
        }
        self.enqueue_bare("semaphore wait", Work::Nothing, &waits)
    }

    pub fn signal(&self, semaphores: &[&Semaphore], waits: &[Event]) -> Result<Event> {
        let targets = semaphores.iter().map(|semaphore| semaphore.empty_target());
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let mut handovers = Vec::new();
        let exports = Vec::from_iter(targets.into_iter().map(|target| {
            let (handover, receipt) = Handover::to(target.clone()?);
            handovers.push(handover);
            Some(Export(target?, receipt))
        }));
        let work = if handovers.is_empty() {
            Work::Nothing
        } else {
            Work::Signal(handovers)
        };
        let command = self.enqueue_bare("semaphore signal", work, waits)?;

        let mut awaited = Vec::new();
        for (semaphore, export) in semaphores.iter().zip(exports) {
            match semaphore.payload {
                Payload::Own(_) => semaphore.put(Signal::Command(command.clone(), export)),
                Payload::Shared(_) => awaited.extend(export),
            }
        }
        awaited.retain(|Export(_, receipt)| receipt.try_recv().is_err());
        if !awaited.is_empty() && !command.needs_the_program() {
            let deadline = Instant::now() + HANDOVER_PATIENCE;
            for Export(_, receipt) in awaited {
                _ = receipt.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            }
        }
        Ok(command)
    }

    fn enqueue_bare(&self, name: &'static str, work: Work, waits: &[Event]) -> Result<Event> {
        self.enqueue(Command {
            name,
            work,
            waits,
            blocking: false,
            keep: Keep::new(),
        })
    }
}
