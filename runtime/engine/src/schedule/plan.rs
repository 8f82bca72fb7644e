//! A command as pieces of work for one channel, and the methods of each piece.

use std::sync::Arc;
use std::time::Duration;

use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::qmd::QMD_ALIGNMENT;
use kmd_ioctl::hopper::{self, FillPattern, MAX_LINE_BYTES, PushBuffer, Release};
use smallvec::SmallVec;

use super::geometry::{BoxCopy, Corner, Parts};
use super::hardware::Hardware;
use super::launch::{Cut, Cuts, requirements};
use super::script::{Image, Script};
use super::shader::Shader;
use crate::dispatch::Duty;
use crate::{Gpu, Launch, Work};

/// Reads and writes up to this size go through a lane's own rings, with no other thread. Larger ones
/// are cut up, so that the host and the GPU copy side by side.
pub const INLINE_BYTES: u64 = 256 << 10;
/// The host writes this much straight to video memory. More is quicker for a copy engine to fetch.
pub const PUSHED_BYTES: u64 = 32 << 10;
/// A larger transfer is worth a copy channel.
pub const SMALL_TRANSFER_BYTES: u64 = 128 << 10;
const OPERATIONS_PER_PIECE: u64 = 64;
/// Well below any copy engine's rate.
const BYTES_PER_NANOSECOND: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Launch,
    SmallTransfer,
    LargeTransfer,
}

#[derive(Clone)]
pub struct Fill {
    pub to: GpuAddress,
    pub bytes: u64,
    pub pattern: SmallVec<[u8; 16]>,
}

/// Work for a copy engine, in GPU addresses.
pub enum Transfer {
    Copy(BoxCopy),
    Fill(Fill),
}

pub enum Plan {
    Launch {
        cuts: Cuts,
        private_bytes: u32,
        code_epoch: u64,
        prints: bool,
    },
    Copy {
        operations: Parts,
        bytes: u64,
    },
    Fill(Fill),
    /// From the program's memory.
    Upload(BoxCopy),
    /// To the program's memory.
    Download(BoxCopy),
    /// A copy or a fill, done by the SMs.
    Shader(Box<Shader>),
    Replay(Arc<Script>),
}

/// Where a piece is written, and what it must release when it is done.
pub struct Target<'a> {
    pub hardware: &'a mut Hardware,
    pub image: Option<&'a Image>,
    pub releases: [Release; 2],
    pub printf_buffer: GpuAddress,
}

impl Plan {
    /// `None` for a duty that no channel does alone. `sms_are_free` says whether a kernel could
    /// start as soon as the duty's dependencies have ended.
    pub fn of(duty: &Duty, gpu: &Gpu, sms_are_free: impl Fn() -> bool) -> Option<Self> {
        match duty {
            Duty::Internal(Transfer::Copy(copy)) => Some(Self::copy(*copy)),
            Duty::Internal(Transfer::Fill(fill)) => Some(Self::Fill(fill.clone())),
            Duty::Work(work) => Self::of_work(work, gpu, sms_are_free),
        }
    }

    pub fn of_work(work: &Work, gpu: &Gpu, sms_are_free: impl Fn() -> bool) -> Option<Self> {
        let inline = |from, to, extent| {
            Some(BoxCopy { from, to, extent }).filter(|copy| {
                copy.bytes() <= INLINE_BYTES && copy.extent[2] <= OPERATIONS_PER_PIECE
            })
        };
        let direct = |from, to, extent| Some(Self::copy(BoxCopy { from, to, extent }));
        let by_sms = |shader: Option<Shader>| {
            let shader = shader.filter(|_| sms_are_free())?;
            Some(Self::Shader(Box::new(shader)))
        };
        match work {
            Work::Launch(launch) => Some(Self::Launch {
                cuts: Cuts::of(launch, gpu),
                private_bytes: requirements(launch).private_bytes,
                code_epoch: launch.module.code_epoch,
                prints: launch.printer.is_some(),
            }),
            Work::Replay(script) => Some(Self::Replay(script.clone())),
            Work::Copy { from, to, extent } => {
                let copy = BoxCopy {
                    from: from.on(gpu),
                    to: to.on(gpu),
                    extent: *extent,
                };
                by_sms(Shader::copying(copy, gpu)).or_else(|| Some(Self::copy(copy)))
            }
            Work::Fill { to, pattern } => {
                let fill = Fill {
                    to: to.storage.address_on(gpu.index) + to.offset,
                    bytes: to.len,
                    pattern: pattern.clone(),
                };
                by_sms(Shader::filling(&fill, gpu)).or(Some(Self::Fill(fill)))
            }
            // Pinned memory never goes through the rings, where the host would copy it out of turn.
            Work::Write { from, to, extent } => match from.on_gpu() {
                Some(from) => direct(from, to.on(gpu), *extent),
                None => inline(from.corner, to.on(gpu), *extent).map(Self::Upload),
            },
            Work::Read { from, to, extent } => match to.on_gpu() {
                Some(to) => direct(from.on(gpu), to, *extent),
                None => inline(from.on(gpu), to.corner, *extent).map(Self::Download),
            },
            _ => None,
        }
    }

    fn copy(copy: BoxCopy) -> Self {
        Self::Copy {
            operations: copy.operations(),
            bytes: copy.bytes(),
        }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Launch { .. } | Self::Shader(_) | Self::Replay(_) => Class::Launch,
            Self::Upload(_) | Self::Download(_) => Class::SmallTransfer,
            _ if self.transferred_bytes() <= SMALL_TRANSFER_BYTES => Class::SmallTransfer,
            _ => Class::LargeTransfer,
        }
    }

    /// Whether it runs kernels of the program's, which may keep the SMs for any time.
    pub fn runs_kernels(&self) -> bool {
        matches!(self, Self::Launch { .. } | Self::Replay(_))
    }

    pub fn prints(&self) -> bool {
        matches!(self, Self::Launch { prints: true, .. })
    }

    pub fn uploads(&self) -> bool {
        matches!(self, Self::Upload(_))
    }

    /// Whether the host has a part in each run.
    pub fn needs_host(&self) -> bool {
        self.prints() || matches!(self, Self::Upload(_) | Self::Download(_))
    }

    pub fn private_bytes(&self) -> u32 {
        match self {
            Self::Launch { private_bytes, .. } => *private_bytes,
            Self::Replay(script) => script.private_bytes,
            Self::Shader(shader) => requirements(&shader.launch).private_bytes,
            _ => 0,
        }
    }

    /// The latest program that it runs.
    pub fn code_epoch(&self) -> u64 {
        match self {
            Self::Launch { code_epoch, .. } => *code_epoch,
            Self::Replay(script) => script.code_epoch,
            Self::Shader(shader) => shader.launch.module.code_epoch,
            _ => 0,
        }
    }

    pub fn pieces(&self) -> u64 {
        match self {
            Self::Launch { cuts, .. } => cuts.count(),
            Self::Copy { operations, .. } => {
                operations.count().div_ceil(OPERATIONS_PER_PIECE).max(1)
            }
            Self::Shader(shader) => 1 + u64::from(!shader.edges.is_empty()),
            Self::Replay(script) => script.pieces(),
            Self::Fill(_) | Self::Upload(_) | Self::Download(_) => 1,
        }
    }

    /// How long one piece should take at most, if that is known.
    pub fn duration(&self) -> Option<Duration> {
        match self {
            Self::Launch { cuts, .. } => cuts.duration,
            Self::Replay(script) => script.longest_piece(),
            _ => Some(Duration::from_nanos(
                self.transferred_bytes() / BYTES_PER_NANOSECOND / self.pieces(),
            )),
        }
    }

    fn transferred_bytes(&self) -> u64 {
        match self {
            Self::Launch { .. } | Self::Replay(_) => 0,
            Self::Copy { bytes, .. } | Self::Fill(Fill { bytes, .. }) => *bytes,
            Self::Upload(copy) | Self::Download(copy) => copy.bytes(),
            Self::Shader(shader) => shader.bytes,
        }
    }

    /// The launch that does `work`: the program's, or one of the engine's own.
    pub fn kernel<'a>(&'a self, work: &'a Work) -> Option<&'a Launch> {
        match (self, work) {
            (Self::Shader(shader), _) => Some(&shader.launch),
            (_, Work::Launch(launch)) => Some(launch),
            _ => None,
        }
    }

    /// That piece of `work`, if it is one launch.
    pub fn launch<'a>(&'a self, piece: u64, work: &'a Work) -> Option<Cut<'a>> {
        match (self, work) {
            (Self::Launch { cuts, .. }, Work::Launch(launch)) => {
                Some(Cut::new(launch, cuts, piece))
            }
            (Self::Shader(shader), _) if piece == 0 => {
                Some(Cut::new(&shader.launch, &shader.cuts, 0))
            }
            _ => None,
        }
    }

    /// For a piece that the copy engine does alone.
    pub fn write_transfers(&self, piece: u64, methods: &mut PushBuffer) {
        match self {
            Self::Copy { operations, .. } => {
                let indices = piece * OPERATIONS_PER_PIECE..(piece + 1) * OPERATIONS_PER_PIECE;
                indices
                    .map_while(|index| operations.get(index))
                    .for_each(|part| methods.copy(part.as_2d()));
            }
            Self::Fill(fill) => write_fill(fill, methods),
            Self::Shader(shader) => shader.edges.iter().for_each(|edge| match edge {
                Transfer::Copy(copy) => write_copy(*copy, methods),
                Transfer::Fill(fill) => write_fill(fill, methods),
            }),
            _ => unreachable!("other plans need the SMs or the host"),
        }
    }

    /// Writes one piece of `work`. A download returns the copy that the host makes when it is done.
    pub fn write(&self, piece: u64, work: &Work, target: Target<'_>) -> Option<BoxCopy> {
        if let Some(cut) = self.launch(piece, work) {
            write_launch(cut, target);
            return None;
        }
        let (hardware, releases) = (target.hardware, target.releases.into_iter());
        if let Some(image) = target.image {
            // The script has waited for all its work.
            hardware.call(image.pushes[piece as usize]);
            releases.for_each(|release| hardware.methods.release_now(release));
            return None;
        }
        let methods = &mut hardware.methods;
        let mut delivery = None;
        match *self {
            Self::Upload(copy) => {
                let slice = match copy.bytes() {
                    bytes @ ..=PUSHED_BYTES => hardware.video.take(bytes, 16),
                    bytes => hardware.host.take(bytes, 64),
                };
                let to = Corner::packed(slice.cpu as u64, copy.extent);
                // SAFETY: the source is a `HostPlace` whose command is running, and the slice is free.
                unsafe { BoxCopy { to, ..copy }.run_on_host() };
                let from = Corner::packed(slice.gpu, copy.extent);
                write_copy(BoxCopy { from, ..copy }, methods);
            }
            Self::Download(copy) => {
                let slice = hardware.host.take(copy.bytes(), 64);
                let to = Corner::packed(slice.gpu, copy.extent);
                write_copy(BoxCopy { to, ..copy }, methods);
                let from = Corner::packed(slice.cpu as u64, copy.extent);
                delivery = Some(BoxCopy { from, ..copy });
            }
            _ => self.write_transfers(piece, methods),
        }
        releases.for_each(|release| methods.release_after_copies(release));
        delivery
    }
}

fn write_launch(mut cut: Cut<'_>, target: Target<'_>) {
    let Hardware { methods, video, .. } = target.hardware;
    cut.header.printf_buffer = target.printf_buffer;
    let [release, second_release] = target.releases.map(Some);
    let qmd = hopper::Launch {
        bank: video.write(&cut.bank(), QMD_ALIGNMENT),
        release,
        second_release,
        ..cut.qmd
    };
    methods.launch(video.write(&[qmd.encode().bytes()], QMD_ALIGNMENT));
}

fn write_copy(copy: BoxCopy, methods: &mut PushBuffer) {
    copy.operations()
        .iter()
        .for_each(|part| methods.copy(part.as_2d()));
}

fn write_fill(Fill { to, bytes, pattern }: &Fill, methods: &mut PushBuffer) {
    const WIDEST: usize = 8;
    let mut repeat = |range: std::ops::Range<u64>, element: &[u8]| {
        let element = FillPattern::new(element).expect("patterns are powers of two");
        for start in range.clone().step_by(MAX_LINE_BYTES as usize) {
            methods.fill(start, MAX_LINE_BYTES.min(range.end - start) as u32, element);
        }
    };
    let end = to + bytes;
    if pattern.len() <= WIDEST {
        // The engine's speed is in elements, so the aligned middle is filled with the widest.
        let wide: [u8; WIDEST] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        let middle_start = to.next_multiple_of(WIDEST as u64).min(end);
        let middle_end = (end - end % WIDEST as u64).max(middle_start);
        repeat(*to..middle_start, pattern);
        repeat(middle_start..middle_end, &wide);
        repeat(middle_end..end, pattern);
    } else if *bytes > 0 {
        // Too wide for the engine: write it once, then keep doubling what is there.
        for (start, element) in (*to..).step_by(WIDEST).zip(pattern.chunks(WIDEST)) {
            repeat(start..start + WIDEST as u64, element);
        }
        let mut filled = pattern.len() as u64;
        while filled < *bytes {
            let more = filled.min(bytes - filled);
            write_copy(BoxCopy::linear(*to, to + filled, more), methods);
            filled += more;
        }
    }
}
