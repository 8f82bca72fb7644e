//! One channel, and the work in flight on it.
//!
//! Each piece of work ends by releasing its serial number twice: to a report in host memory, which
//! the engine polls, and to a word in video memory, which the channel then acquires. That acquire
//! is what orders the lane. A wait for idle would cost as much, and stall every other channel.
//!
//! Pieces gather in a batch, which becomes one job with one syncobj.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use kmd_ioctl::Job;
use kmd_ioctl::hopper::Release;
use smallvec::SmallVec;

use super::hardware::{Hardware, Head, Private, order_word};
use super::launch::TIMEOUT_MARGIN;
use super::plan::{INLINE_BYTES, PUSHED_BYTES, Target};
use super::script::Image;
use super::{BoxCopy, Epilogue, LaneId, News, Plan, Position, Positions, PrintfBuffer};
use crate::gpu::PooledSyncobj;
use crate::graph::{Interval, NodeId};
use crate::{Error, Gpu, Result, Work};

/// Fewer than there are slots for reports.
const MAX_FLIGHTS: usize = 1000;
/// A batch is sent once it has this many pieces or bytes.
const BATCH_PIECES: usize = 32;
const BATCH_BYTES: u64 = 64 << 10;
/// Enough for any piece and its batch's methods, even if each has to skip the ring's end.
const VIDEO_ROOM: u64 = 2 * PUSHED_BYTES + 4 * BATCH_BYTES;
/// An idle lane keeps a backing for private memory up to this size.
const KEPT_PRIVATE_BYTES: u64 = 256 << 20;

pub struct Assignment {
    pub node: NodeId,
    pub plan: Plan,
    /// For its first job to wait on.
    pub waits: SmallVec<[Arc<PooledSyncobj>; 2]>,
    pub after: Positions,
    pub is_timed: bool,
}

/// The command being written.
struct Current {
    assignment: Assignment,
    next_piece: u64,
    printf: Option<PrintfBuffer>,
    larger_private: Option<Private>,
    image: Option<Arc<Image>>,
}

/// A piece that has been written and has not reported yet.
struct Flight {
    syncobj: Arc<PooledSyncobj>,
    /// Where the video ring stood before its batch, whose methods may be fetched late.
    video_mark: u64,
    host_mark: u64,
    starts_command: bool,
    is_timed: bool,
    /// From then on, its job may have timed out.
    overdue_at: Option<Instant>,
    /// Present on a command's last piece.
    ending: Option<(NodeId, Epilogue)>,
    delivery: Option<BoxCopy>,
    /// The pieces before this one may still be using it.
    replaced_private: Option<Private>,
    /// Holding it keeps other lanes from running it.
    _image: Option<Arc<Image>>,
}

struct Batch {
    syncobj: Arc<PooledSyncobj>,
    waits: SmallVec<[Arc<PooledSyncobj>; 2]>,
    video_mark: u64,
    pieces: usize,
    /// `None` once it holds a piece whose duration is not known.
    duration: Option<Duration>,
}

pub struct Lane {
    gpu: Arc<Gpu>,
    id: LaneId,
    hardware: Option<Hardware>,
    /// Serial numbers run on when the channel is replaced.
    retired: u64,
    flights: VecDeque<Flight>,
    batch: Option<Batch>,
    current: Option<Current>,
    /// What the lane's last command follows.
    after: Positions,
    /// When the oldest unfinished command started.
    started_at: u64,
    /// The serial number of the last piece that runs kernels of the program's.
    last_kernel: u64,
}

impl Lane {
    pub fn new(gpu: Arc<Gpu>, id: LaneId) -> Self {
        Self {
            gpu,
            id,
            hardware: None,
            retired: 0,
            flights: VecDeque::new(),
            batch: None,
            current: None,
            after: Positions::default(),
            started_at: 0,
            last_kernel: 0,
        }
    }

    pub fn retired(&self) -> u64 {
        self.retired
    }

    pub fn written(&self) -> u64 {
        self.retired + self.flights.len() as u64
    }

    pub fn after(&self) -> &Positions {
        &self.after
    }

    pub fn is_open(&self) -> bool {
        self.hardware.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.flights.is_empty() && self.current.is_none()
    }

    pub fn accepts_more(&self) -> bool {
        self.is_open() && self.current.is_none()
    }

    /// Whether all of the lane's work is among what `after` implies.
    pub fn ends_at(&self, after: &Positions) -> bool {
        self.accepts_more() && after.covers(Position::new(self.gpu.index, self.id, self.written()))
    }

    /// Whether the lane has a kernel to run that is not among what `after` implies.
    pub fn has_kernel_beyond(&self, after: &Positions) -> bool {
        let last = Position::new(self.gpu.index, self.id, self.last_kernel);
        (self.current.as_ref()).is_some_and(|current| current.assignment.plan.runs_kernels())
            || (self.last_kernel > self.retired && !after.covers(last))
    }

    pub fn unwritten(&self) -> Option<NodeId> {
        Some(self.current.as_ref()?.assignment.node)
    }

    pub fn can_resume(&self) -> bool {
        self.current.is_some() && self.has_room()
    }

    fn has_room(&self) -> bool {
        let rings_have_room = |hardware: &Hardware| {
            hardware.video.room() >= VIDEO_ROOM && hardware.host.room() > 2 * INLINE_BYTES + 64
        };
        self.flights.len() < MAX_FLIGHTS && self.hardware.as_ref().is_some_and(rings_have_room)
    }

    /// `None` if that piece has been retired.
    pub fn syncobj_of(&self, serial: u64) -> Option<Arc<PooledSyncobj>> {
        Some(
            self.flights
                .get(serial.checked_sub(self.retired + 1)? as usize)?
                .syncobj
                .clone(),
        )
    }

    pub fn head(&self) -> Option<Head> {
        let syncobj = self.flights.front()?.syncobj.clone();
        Some(Head {
            lane: self.id,
            serial: self.retired + 1,
            ends_its_batch: self
                .flights
                .get(1)
                .is_none_or(|next| !Arc::ptr_eq(&next.syncobj, &syncobj)),
            syncobj,
            reports: self.hardware.as_ref()?.reports.clone(),
        })
    }

    pub fn open(&mut self) -> Result<()> {
        if !self.is_open() {
            self.hardware = Some(Hardware::open(
                &*self.gpu.device,
                self.id.kind(),
                self.retired,
            )?);
        }
        Ok(())
    }

    /// An error leaves the lane as it was.
    pub fn assign(&mut self, assignment: Assignment) -> Result<()> {
        let hardware = self
            .hardware
            .as_ref()
            .ok_or(kmd_ioctl::Error::ChannelDead)?;
        let printf = assignment
            .plan
            .prints()
            .then(|| PrintfBuffer::new(&self.gpu))
            .transpose()?;
        let larger_private =
            hardware.larger_private(&*self.gpu.device, assignment.plan.private_bytes())?;
        let image = match &assignment.plan {
            Plan::Replay(script) => Some(script.image_for(self.id, &self.gpu)?),
            _ => None,
        };
        if self.flights.is_empty() {
            self.after = Positions::default();
        }
        self.after.merge(&assignment.after);
        self.current = Some(Current {
            assignment,
            next_piece: 0,
            printf,
            larger_private,
            image,
        });
        Ok(())
    }

    /// See [`super::Scheduler::feed`]. After an error the lane must be closed.
    pub fn feed(&mut self, work: &Work, ends_batch: bool) -> Result<Option<Positions>> {
        while let Some(current) = self.current.as_ref().filter(|_| self.has_room()) {
            let is_last = current.next_piece + 1 == current.assignment.plan.pieces();
            self.prepare_batch()?;
            self.write_piece(work);
            if self.batch_is_full() || (is_last && ends_batch) {
                self.flush()?;
            }
            if let Some(Current {
                assignment, printf, ..
            }) = self.current.take_if(|_| is_last)
            {
                let epilogue = printf.map_or(Epilogue::None, Epilogue::Print);
                self.flights
                    .back_mut()
                    .expect("a piece was just written")
                    .ending = Some((assignment.node, epilogue));
                let mut positions = assignment.after;
                positions.add(Position::new(self.gpu.index, self.id, self.written()));
                return Ok(Some(positions));
            }
        }
        Ok(None)
    }

    /// Leaves a batch open that the current command's next piece may join.
    fn prepare_batch(&mut self) -> Result<()> {
        let Some(Current { assignment, .. }) = &mut self.current else {
            return Ok(());
        };
        let (waits, duration) = (
            std::mem::take(&mut assignment.waits),
            assignment.plan.duration(),
        );
        if let Some(batch) = &self.batch {
            // A job's waits come before all of it, and its timeout covers all of it.
            let has_new_wait = waits
                .iter()
                .any(|wait| !batch.waits.iter().any(|known| Arc::ptr_eq(known, wait)));
            let total = batch
                .duration
                .zip(duration)
                .map(|(so_far, more)| so_far + more);
            let is_too_long =
                self.gpu.info().job_timeout.is_some_and(|timeout| {
                    total.is_none_or(|total| total > timeout / TIMEOUT_MARGIN)
                });
            if has_new_wait || is_too_long {
                self.flush()?;
            }
        }
        match &mut self.batch {
            Some(batch) => {
                batch.duration = batch
                    .duration
                    .zip(duration)
                    .map(|(so_far, more)| so_far + more)
            }
            None => {
                let video_mark = self
                    .hardware
                    .as_ref()
                    .map_or(0, |hardware| hardware.video.mark());
                self.batch = Some(Batch {
                    syncobj: Arc::new(self.gpu.used_syncobj()?),
                    waits,
                    video_mark,
                    pieces: 0,
                    duration,
                });
            }
        }
        Ok(())
    }

    fn batch_is_full(&self) -> bool {
        self.batch
            .as_ref()
            .zip(self.hardware.as_ref())
            .is_some_and(|(batch, hardware)| {
                let bytes = hardware.video.mark() - batch.video_mark
                    + hardware.methods.bytes().len() as u64;
                batch.pieces >= BATCH_PIECES
                    || bytes >= BATCH_BYTES
                    || !hardware.has_room_for_a_call(self.gpu.info().max_pushes)
            })
    }

    fn write_piece(&mut self, work: &Work) {
        let serial = self.written() + 1;
        let (Some(hardware), Some(current), Some(batch)) =
            (&mut self.hardware, &mut self.current, &mut self.batch)
        else {
            unreachable!("`feed` has prepared all three");
        };
        let Hardware {
            reports,
            video,
            methods,
            ..
        } = hardware;
        let plan = &current.assignment.plan;
        let starts_command = current.next_piece == 0;

        let mut replaced_private = None;
        if let Some(private) = current.larger_private.take() {
            methods.set_private_memory(private.pages.range.address, private.layout);
            replaced_private = hardware.private.replace(private);
        }
        if plan.code_epoch() > hardware.code_epoch {
            hardware.code_epoch = self.gpu.code_epoch.load(Ordering::SeqCst);
            methods.invalidate_shader_caches();
        }

        let timestamp = current.assignment.is_timed || self.gpu.info().job_timeout.is_some();
        let report = Release {
            address: reports.end_address(serial),
            value: serial as u32,
            timestamp,
        };
        let order = Release {
            address: order_word(video).gpu,
            timestamp: false,
            ..report
        };
        if timestamp && starts_command {
            methods.release_now(Release {
                address: reports.start_address(serial),
                ..report
            });
        }
        let printf_buffer = current.printf.as_ref().map_or(0, PrintfBuffer::address);
        let delivery = plan.write(
            current.next_piece,
            work,
            Target {
                hardware,
                image: current.image.as_deref(),
                releases: [report, order],
                printf_buffer,
            },
        );
        hardware.methods.acquire(order.address, order.value);
        if plan.runs_kernels() {
            self.last_kernel = serial;
        }

        current.next_piece += 1;
        batch.pieces += 1;
        self.flights.push_back(Flight {
            syncobj: batch.syncobj.clone(),
            video_mark: batch.video_mark,
            host_mark: hardware.host.mark(),
            starts_command,
            is_timed: timestamp,
            overdue_at: self
                .gpu
                .info()
                .job_timeout
                .map(|timeout| Instant::now() + timeout / 2),
            ending: None,
            delivery,
            replaced_private,
            _image: current.image.clone(),
        });
    }

    /// Sends the open batch. After an error the lane must be closed.
    pub fn flush(&mut self) -> Result<()> {
        let (Some(batch), Some(hardware)) = (self.batch.take(), &mut self.hardware) else {
            return Ok(());
        };
        let pushes = hardware.take_pushes();
        let waits: SmallVec<[_; 2]> = batch.waits.iter().map(|wait| wait.handle).collect();
        let job = Job {
            pushes: &pushes,
            waits: &waits,
            signals: &[batch.syncobj.handle],
            ends_idle: true,
        };
        match hardware.channel.exec(job) {
            // The channel died with nothing to do, so no work is lost.
            Err(kmd_ioctl::Error::ChannelDead) if self.flights.len() == batch.pieces => {
                let replaced = self
                    .flights
                    .iter()
                    .find_map(|flight| flight.replaced_private.as_ref());
                hardware.replace_channel(&*self.gpu.device, self.id.kind(), replaced)?;
                Ok(hardware.channel.exec(job)?)
            }
            result => Ok(result?),
        }
    }

    /// True if any piece had reported. After an error the lane must be closed.
    pub fn retire(&mut self, news: &mut VecDeque<News>) -> Result<bool> {
        let Some(hardware) = &mut self.hardware else {
            return Ok(false);
        };
        let before = self.retired;
        while let Some(flight) = self.flights.front()
            && hardware.reports.has(self.retired + 1)
        {
            // A job that timed out runs on and reports, but its fence has let its dependants start
            // early. Only the channel's death tells.
            if flight.overdue_at.is_some_and(|at| at < Instant::now()) {
                hardware.channel.exec(Job::default())?;
            }
            let flight = self.flights.pop_front().expect("it was just seen");
            self.retired += 1;
            let ran = if flight.is_timed {
                hardware.reports.times(self.retired)
            } else {
                Interval::default()
            };
            if flight.starts_command {
                self.started_at = ran.start;
            }
            if let Some(delivery) = flight.delivery {
                // SAFETY: from the host ring, not yet freed, to a `HostPlace` whose command is running.
                unsafe { delivery.run_on_host() };
            }
            if let Some((node, epilogue)) = flight.ending {
                news.push_back(News::Done {
                    node,
                    ran: Interval {
                        start: self.started_at,
                        ..ran
                    },
                    epilogue,
                });
            }
            hardware.video.free_to(flight.video_mark);
            hardware.host.free_to(flight.host_mark);
        }
        Ok(self.retired != before)
    }

    pub fn trim(&mut self) {
        if let Some(hardware) = &mut self.hardware {
            hardware
                .private
                .take_if(|private| private.layout.total_bytes() > KEPT_PRIVATE_BYTES);
        }
    }

    /// Stops the channel, and fails the commands that it had not finished.
    pub fn close(&mut self, error: &Error, news: &mut VecDeque<News>) {
        // What cannot be retired fails below.
        _ = self.retire(news);
        self.hardware = None;
        self.retired = self.written();
        self.batch = None;
        let started = self
            .flights
            .drain(..)
            .filter_map(|flight| Some((flight.ending?.0, true)));
        let unwritten = self
            .current
            .take()
            .map(|current| (current.assignment.node, false));
        for (index, (node, was_started)) in started.chain(unwritten).enumerate() {
            news.push_back(News::Failed {
                node,
                was_started,
                is_first: index == 0,
                error: error.clone(),
            });
        }
    }
}
