//! Moves bytes between the program's memory and a GPU, and between GPUs, through pinned staging.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::gpu::{STAGING_BYTES, Staging};
use crate::schedule::{BoxCopy, Corner, Transfer};
use crate::{Engine, Event, Gpu, Result, Storage, Work};

/// One thread copies a fraction of what the bus carries.
const MAX_THREADS: usize = 12;
/// A further thread pays for its start from about this size.
const BYTES_PER_THREAD: u64 = 4 << 20;
const SMALLEST_CHUNK: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

/// A command that runs on the host.
pub(crate) enum HostJob {
    Stream(Direction, BoxCopy),
    Copy(BoxCopy),
    Call(Box<dyn FnOnce() + Send>),
}

impl HostJob {
    /// The buffers stay in `work`, which keeps them alive.
    pub fn take_from(work: &mut Work, gpu: &Gpu) -> Self {
        match work {
            Work::Read { from, to, extent } => Self::Stream(
                Direction::Download,
                BoxCopy {
                    from: from.on(gpu),
                    to: to.corner,
                    extent: *extent,
                },
            ),
            Work::Write { from, to, extent } => Self::Stream(
                Direction::Upload,
                BoxCopy {
                    from: from.corner,
                    to: to.on(gpu),
                    extent: *extent,
                },
            ),
            Work::HostCopy { from, to, extent } => Self::Copy(BoxCopy {
                from: from.corner,
                to: to.corner,
                extent: *extent,
            }),
            Work::Host(call) => Self::Call(std::mem::replace(call, Box::new(|| {}))),
            _ => unreachable!("other work runs on a channel"),
        }
    }

    pub fn run(self, engine: &Arc<Engine>, gpu: &Arc<Gpu>) -> Result<()> {
        match self {
            // SAFETY: the host's side is a `HostPlace`, whose command has not ended.
            Self::Stream(direction, copy) => unsafe { engine.stream(gpu, direction, copy) },
            Self::Copy(copy) => {
                // SAFETY: both sides are `HostPlace`s that lie apart, and their command has not ended.
                unsafe { copy.run_on_host() };
                Ok(())
            }
            Self::Call(call) => {
                call();
                Ok(())
            }
        }
    }
}

/// A staging block, and the chunk that the GPU may be copying through it.
struct Stage {
    memory: Staging,
    pending: Option<(Event, Option<BoxCopy>)>,
}

impl Stage {
    /// Waits for the GPU, and hands a downloaded chunk to the program.
    fn drain(&mut self) -> Result<()> {
        let Some((event, delivery)) = self.pending.take() else {
            return Ok(());
        };
        event.outcome()?;
        if let Some(delivery) = delivery {
            // SAFETY: it copies from this stage to a part of the box that `stream`'s caller lent.
            unsafe { delivery.run_on_host() };
        }
        Ok(())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // After an error the GPU may still be using the memory.
        self.pending.iter().for_each(|(event, _)| _ = event.wait());
    }
}

impl Engine {
    /// Copies a box between the host and `gpu`, and returns when it has arrived.
    ///
    /// # Safety
    /// The host's side of `copy` is valid for that access, and nothing races with it.
    pub(crate) unsafe fn stream(
        self: &Arc<Self>,
        gpu: &Arc<Gpu>,
        direction: Direction,
        copy: BoxCopy,
    ) -> Result<()> {
        let chunks = copy.chunks((copy.bytes() / 8).clamp(SMALLEST_CHUNK, STAGING_BYTES));
        let next = AtomicU64::new(0);
        let take_chunk = || chunks.get(next.fetch_add(1, Ordering::Relaxed));
        // SAFETY: passed on from the caller; each chunk goes to one thread.
        let pump = || unsafe { self.pump(gpu, direction, take_chunk) };

        let wanted = (copy.bytes() / BYTES_PER_THREAD) as usize;
        if wanted < 2 {
            return pump();
        }
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(wanted)
            .min(MAX_THREADS);
        std::thread::scope(|scope| {
            let start = |_| {
                std::thread::Builder::new()
                    .name("katydid-copy".into())
                    .spawn_scoped(scope, pump)
                    .ok()
            };
            let helpers: Vec<_> = (1..threads).filter_map(start).collect();
            let outcome = pump();
            let joined = helpers.into_iter().map(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            joined.fold(outcome, Result::and)
        })
    }

    /// Takes chunks until none is left. With two stages, this thread fills or empties one while
    /// the GPU is at the other.
    ///
    /// # Safety
    /// As for [`Self::stream`], of each chunk.
    unsafe fn pump(
        self: &Arc<Self>,
        gpu: &Arc<Gpu>,
        direction: Direction,
        take_chunk: impl Fn() -> Option<BoxCopy>,
    ) -> Result<()> {
        let mut stages: Vec<Stage> = Vec::with_capacity(2);
        for (count, chunk) in std::iter::from_fn(take_chunk).enumerate() {
            if count < 2 {
                stages.push(Stage {
                    memory: gpu.staging()?,
                    pending: None,
                });
            }
            let stage = &mut stages[count % 2];
            stage.drain()?;
            let on_host = Corner::packed(stage.memory.cpu() as u64, chunk.extent);
            let on_gpu = Corner::packed(stage.memory.address(), chunk.extent);
            let (by_gpu, delivery) = match direction {
                Direction::Upload => {
                    // SAFETY: the caller lent the chunk, and the stage is idle and large enough.
                    unsafe {
                        BoxCopy {
                            to: on_host,
                            ..chunk
                        }
                        .run_on_host()
                    };
                    (
                        BoxCopy {
                            from: on_gpu,
                            ..chunk
                        },
                        None,
                    )
                }
                Direction::Download => (
                    BoxCopy {
                        to: on_gpu,
                        ..chunk
                    },
                    Some(BoxCopy {
                        from: on_host,
                        ..chunk
                    }),
                ),
            };
            stage.pending = Some((self.submit(gpu, Transfer::Copy(by_gpu)), delivery));
        }
        stages.iter_mut().try_for_each(Stage::drain)
    }

    /// Brings to `gpu` whatever it lacks of a command's buffers.
    pub(crate) fn migrate(self: &Arc<Self>, needs: Needs, gpu: &Arc<Gpu>) -> Result<()> {
        let _one_at_a_time = self.migration.lock();
        for Need {
            storage,
            range,
            needs_contents,
            ..
        } in &needs.0
        {
            let Some(residency) = storage.residency.as_ref().filter(|_| *needs_contents) else {
                continue;
            };
            let missing = residency.lock().missing(range.clone(), gpu.index);
            for (run, source) in missing {
                self.copy_between(storage, run.clone(), &self.gpus()[source], gpu)?;
                residency.lock().record(run, gpu.index, false);
            }
        }
        for Need {
            storage,
            range,
            writes,
            ..
        } in needs.0
        {
            storage
                .residency
                .iter()
                .for_each(|residency| residency.lock().record(range.clone(), gpu.index, writes));
        }
        Ok(())
    }

    fn copy_between(
        self: &Arc<Self>,
        storage: &Storage,
        range: Range<u64>,
        from: &Arc<Gpu>,
        to: &Arc<Gpu>,
    ) -> Result<()> {
        let (out, back) = (from.staging()?, to.staging()?);
        for offset in range.clone().step_by(STAGING_BYTES as usize) {
            let bytes = STAGING_BYTES.min(range.end - offset);
            let download = BoxCopy::linear(
                storage.address_on(from.index) + offset,
                out.address(),
                bytes,
            );
            self.submit(from, Transfer::Copy(download)).outcome()?;
            // SAFETY: both blocks are ours, idle, and at least `bytes` long.
            unsafe {
                back.cpu()
                    .copy_from_nonoverlapping(out.cpu(), bytes as usize)
            };
            let upload =
                BoxCopy::linear(back.address(), storage.address_on(to.index) + offset, bytes);
            self.submit(to, Transfer::Copy(upload)).outcome()?;
        }
        Ok(())
    }
}

struct Need {
    storage: Arc<Storage>,
    range: Range<u64>,
    needs_contents: bool,
    writes: bool,
}

/// A command's accesses, owned, so that they can leave the lock.
pub(crate) struct Needs(Vec<Need>);

impl Needs {
    pub fn of(work: &Work) -> Self {
        let own = |access: crate::work::Access<'_>| Need {
            storage: access.storage.clone(),
            range: access.range,
            needs_contents: access.needs_contents,
            writes: access.writes,
        };
        Self(work.accesses().map(own).collect())
    }
}

pub(crate) fn needs_migration(work: &Work, gpu: &Gpu) -> bool {
    work.accesses().any(|access| {
        let residency = access
            .storage
            .residency
            .as_ref()
            .filter(|_| access.needs_contents);
        residency
            .is_some_and(|residency| !residency.lock().missing(access.range, gpu.index).is_empty())
    })
}

/// Notes the writes of a command that is about to run on `gpu`.
pub(crate) fn record_residency(work: &Work, gpu: &Gpu) {
    for access in work.accesses().filter(|access| access.writes) {
        access.storage.residency.iter().for_each(|residency| {
            residency
                .lock()
                .record(access.range.clone(), gpu.index, true)
        });
    }
}
