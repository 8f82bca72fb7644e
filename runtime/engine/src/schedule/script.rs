//! Recorded commands in the form that a channel reads, written once and run any number of times.
//!
//! Launches that follow each other form a *strand*, in which each QMD starts the next with no help
//! from the channel. Transfers form strands too. The strands of a *stage* run side by side, and
//! each ends by releasing a word of its own, which the channel acquires before the next stage.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kmd_ioctl::hopper::qmd::QMD_ALIGNMENT;
use kmd_ioctl::hopper::{self, PushBuffer, Release};
use kmd_ioctl::{GpuAddress, Push};
use parking_lot::Mutex;

use super::launch::TIMEOUT_MARGIN;
use super::{LaneId, Plan};
use crate::graph::Interval;
use crate::memory::Block;
use crate::{BufferUse, Gpu, Result, Span, Work};

/// Further independent launches queue up behind these, as they would behind lanes.
const MAX_STRANDS: usize = 8;
/// Well within what one ring entry holds.
const PIECE_BYTES: usize = 256 << 10;
/// The methods that start and await one strand take no more.
const STRAND_BYTES: usize = 128;

enum Strand {
    /// Each with its constant bank.
    Launches(Vec<(hopper::Launch, Vec<u8>)>),
    Transfers(PushBuffer),
}

type Stage = Vec<Strand>;

/// What one job runs.
#[derive(Default)]
struct Piece {
    stages: Vec<Stage>,
    method_bytes: usize,
    duration: Duration,
}

#[derive(Default)]
pub struct Script {
    pieces: Vec<Piece>,
    /// The steps before this one have ended by the start of the last stage.
    ended_steps: usize,
    launches: usize,
    pub(crate) private_bytes: u32,
    pub(crate) code_epoch: u64,
    /// Only those that can move between GPUs.
    pub(crate) buffers: Vec<BufferUse>,
    /// Each with the lane that had it last. There is a second only once two replays have overlapped.
    images: Mutex<Vec<(Option<LaneId>, Arc<Image>)>>,
    has_overrun: AtomicBool,
}

/// A script in video memory. One lane at a time may run it.
pub(crate) struct Image {
    _block: Block,
    /// One for each piece.
    pub pushes: Vec<Push>,
}

/// Writing a script.
impl Script {
    /// Adds step number `step`, which needs the first `after` steps to have ended.
    pub(crate) fn add(&mut self, step: usize, after: usize, work: &Work, plan: &Plan, gpu: &Gpu) {
        self.private_bytes = self.private_bytes.max(plan.private_bytes());
        self.code_epoch = self.code_epoch.max(plan.code_epoch());
        let movable = work.accesses().filter(|it| it.storage.residency.is_some());
        self.buffers.extend(movable.map(|access| BufferUse {
            span: Span {
                storage: access.storage.clone(),
                offset: access.range.start,
                len: access.range.end - access.range.start,
            },
            writes: access.writes,
        }));
        let longest = (gpu.info().job_timeout).map_or(Duration::MAX, |it| it / TIMEOUT_MARGIN);
        let duration = plan.duration().unwrap_or_default();
        for index in 0..plan.pieces() {
            let is_full = |last: &Piece| {
                last.method_bytes > PIECE_BYTES || last.duration + duration > longest
            };
            if self.pieces.last().is_none_or(is_full) {
                self.pieces.push(Piece::default());
            }
            let strand = match plan.launch(index, work) {
                Some(launch) => Strand::Launches(vec![(launch.qmd, launch.bank().concat())]),
                None => {
                    let mut methods = PushBuffer::default();
                    plan.write_transfers(index, &mut methods);
                    Strand::Transfers(methods)
                }
            };
            self.place(strand, step, after, duration);
        }
    }

    fn place(&mut self, new: Strand, step: usize, after: usize, duration: Duration) {
        let piece = self.pieces.last_mut().expect("`add` has made one");
        piece.duration += duration;
        match &new {
            Strand::Launches(_) => self.launches += 1,
            Strand::Transfers(methods) => piece.method_bytes += methods.bytes().len(),
        }
        let is_independent = after <= self.ended_steps;
        if let Some(stage) = piece.stages.last_mut() {
            let (width, is_launch) = (stage.len(), matches!(new, Strand::Launches(_)));
            let may_extend = match (is_independent, is_launch) {
                (false, _) => width == 1,
                (true, true) => width >= MAX_STRANDS,
                (true, false) => true,
            };
            let mut alike = (stage.iter_mut())
                .filter(|strand| may_extend && matches!(strand, Strand::Launches(_)) == is_launch);
            // A stage has at most one strand of transfers.
            let turn = if is_launch && width > 1 {
                self.launches % (MAX_STRANDS - 1)
            } else {
                0
            };
            match (alike.nth(turn), new) {
                (Some(Strand::Launches(all)), Strand::Launches(more)) => all.extend(more),
                (Some(Strand::Transfers(all)), Strand::Transfers(more)) => all.append(&more),
                (_, new) if is_independent => piece.open(new, false),
                (_, new) => {
                    self.ended_steps = step;
                    piece.open(new, true)
                }
            }
        } else {
            self.ended_steps = step;
            piece.open(new, true);
        }
    }

    /// Writes the first image.
    pub(crate) fn finish(mut self, gpu: &Gpu) -> Result<Arc<Self>> {
        let key = |it: &BufferUse| {
            let span = &it.span;
            (Arc::as_ptr(&span.storage), span.offset, span.len, it.writes)
        };
        self.buffers.sort_unstable_by_key(key);
        self.buffers.dedup_by_key(|used| key(used));
        let image = self.write_image(gpu)?;
        self.images.get_mut().push((None, image));
        Ok(Arc::new(self))
    }

    fn write_image(&self, gpu: &Gpu) -> Result<Arc<Image>> {
        let size = self.lay_out(0).0.len();
        let block = gpu.scripts.allocate(size as u64, |_| Ok(()))?;
        let (bytes, pushes) = self.lay_out(block.address());
        // SAFETY: the block is mapped, ours alone, and as long as the layout at any address.
        unsafe { block.cpu().copy_from_nonoverlapping(bytes.as_ptr(), size) };
        kmd_ioctl::drain_write_combining();
        Ok(Arc::new(Image {
            _block: block,
            pushes,
        }))
    }

    fn lay_out(&self, base: GpuAddress) -> (Vec<u8>, Vec<Push>) {
        let mut bytes = Vec::new();
        let mut put = |part: &[u8], alignment: u64| {
            let start = bytes.len().next_multiple_of(alignment as usize);
            bytes.resize(start, 0);
            bytes.extend_from_slice(part);
            base + start as u64
        };
        let mut pushes = Vec::new();
        for piece in &self.pieces {
            let mut methods = PushBuffer::default();
            for stage in &piece.stages {
                let words = Vec::from_iter(stage.iter().map(|_| put(&[0; 4], QMD_ALIGNMENT)));
                for (strand, &word) in stage.iter().zip(&words) {
                    strand.start(word, &mut methods, &mut put);
                }
                words.iter().for_each(|&word| methods.acquire(word, 1));
            }
            pushes.push(Push {
                address: put(methods.bytes(), QMD_ALIGNMENT),
                bytes: methods.bytes().len() as u32,
            });
        }
        (bytes, pushes)
    }
}

impl Piece {
    fn open(&mut self, strand: Strand, in_new_stage: bool) {
        self.method_bytes += STRAND_BYTES;
        match self.stages.last_mut() {
            Some(stage) if !in_new_stage => stage.push(strand),
            _ => self.stages.push(vec![strand]),
        }
    }
}

impl Strand {
    /// `word` is 0 from the strand's start until its end, and then 1. `put` places data in the image.
    fn start(
        &self,
        word: GpuAddress,
        methods: &mut PushBuffer,
        put: &mut impl FnMut(&[u8], u64) -> GpuAddress,
    ) {
        let release = |value| Release {
            address: word,
            value,
            timestamp: false,
        };
        methods.release_now(release(0));
        match self {
            Self::Launches(launches) => {
                let first = launches.iter().rev().fold(None, |then, (qmd, bank)| {
                    let qmd = hopper::Launch {
                        bank: put(bank, QMD_ALIGNMENT),
                        release: then.is_none().then(|| release(1)),
                        then,
                        ..*qmd
                    };
                    Some(put(qmd.encode().bytes(), QMD_ALIGNMENT))
                });
                methods.launch(first.expect("a strand is never empty"));
            }
            Self::Transfers(transfers) => {
                methods.append(transfers);
                methods.release_after_copies(release(1));
            }
        }
    }
}

/// Running a script.
impl Script {
    pub(crate) fn pieces(&self) -> u64 {
        self.pieces.len() as u64
    }

    pub(crate) fn longest_piece(&self) -> Option<Duration> {
        self.pieces.iter().map(|piece| piece.duration).max()
    }

    /// An image that no other lane is running. The lane holds it until its last piece has ended.
    pub(crate) fn image_for(&self, lane: LaneId, gpu: &Gpu) -> Result<Arc<Image>> {
        let mut images = self.images.lock();
        let is_free = |(last, image): &(Option<LaneId>, Arc<Image>)| {
            *last == Some(lane) || Arc::strong_count(image) == 1
        };
        let index = match images.iter().position(is_free) {
            Some(index) => index,
            None => {
                images.push((None, self.write_image(gpu)?));
                images.len() - 1
            }
        };
        images[index].0 = Some(lane);
        Ok(images[index].1.clone())
    }

    /// Notes a replay that took so much longer than planned that its jobs should be cut anew.
    pub(crate) fn learn_duration(&self, gpu: &Gpu, ran: Interval) {
        let Some(timeout) = gpu.info().job_timeout else {
            return;
        };
        let planned: Duration = self.pieces.iter().map(|piece| piece.duration).sum();
        let took = Duration::from_nanos(ran.end.saturating_sub(ran.start));
        if took > 2 * planned + timeout / TIMEOUT_MARGIN {
            self.has_overrun.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn has_overrun(&self) -> bool {
        self.has_overrun.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step's strand is marked with its number, so that it can be found again.
    fn steps_of(strand: &Strand) -> Vec<usize> {
        match strand {
            Strand::Launches(all) => all.iter().map(|(qmd, _)| qmd.code as usize).collect(),
            Strand::Transfers(all) => all.words().chunks(2).map(|it| it[1] as usize).collect(),
        }
    }

    #[test]
    fn each_step_runs_once_and_behind_all_that_it_needs() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut script = Script::default();
            script.pieces.push(Piece::default());
            let rarity = random.u32(1..30);
            let afters = Vec::from_iter((0..40).map(|step| match random.u32(..rarity) {
                0 => random.usize(..=step).max(random.usize(..=step)),
                _ => 0,
            }));
            for (step, &after) in afters.iter().enumerate() {
                let mut methods = PushBuffer::default();
                methods.methods(0, 0, [step as u32]);
                let qmd = hopper::Launch {
                    code: step as u64,
                    ..Default::default()
                };
                let strand = match random.u32(..4) {
                    0 => Strand::Transfers(methods),
                    _ => Strand::Launches(vec![(qmd, Vec::new())]),
                };
                script.place(strand, step, after, Duration::ZERO);
            }
            let mut ended = Vec::new();
            for stage in &script.pieces[0].stages {
                assert!(stage.len() <= MAX_STRANDS + 1);
                for steps in stage.iter().map(steps_of) {
                    for (place, &step) in steps.iter().enumerate() {
                        let is_before = |it| ended.contains(&it) || steps[..place].contains(&it);
                        assert!((0..afters[step]).all(is_before), "{step} of {afters:?}");
                    }
                }
                ended.extend(stage.iter().flat_map(steps_of));
            }
            ended.sort_unstable();
            assert_eq!(ended, Vec::from_iter(0..afters.len()));
        }
    }
}
