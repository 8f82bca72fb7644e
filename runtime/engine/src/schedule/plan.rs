//! A command as pieces of work for one channel, and the methods of each piece.

use std::time::Duration;

use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::qmd::QMD_ALIGNMENT;
use kmd_ioctl::hopper::{self, FillPattern, MAX_LINE_BYTES, PushBuffer, Release};
use smallvec::SmallVec;

use super::geometry::{BoxCopy, Corner, Parts};
use super::launch::{Cuts, requirements};
use super::ring::Ring;
use crate::dispatch::Duty;
use crate::{Gpu, Work};

/// Reads and writes up to this size go through a lane's own rings, with no other thread.
pub const INLINE_BYTES: u64 = 32 << 10;
/// A larger transfer is worth a copy channel.
const SMALL_TRANSFER_BYTES: u64 = 128 << 10;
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
}

/// Where a piece is written, and what it must release when it is done.
pub struct Target<'a> {
    pub methods: &'a mut PushBuffer,
    pub video: &'a mut Ring,
    pub host: &'a mut Ring,
    pub releases: [Release; 2],
    pub printf_buffer: GpuAddress,
}

impl Plan {
    /// `None` for a duty that no channel does alone.
    pub fn of(duty: &Duty, gpu: &Gpu) -> Option<Self> {
        let copy = |copy: BoxCopy| Self::Copy {
            operations: copy.operations(),
            bytes: copy.bytes(),
        };
        let inline = |copy: BoxCopy| {
            Some(copy).filter(|copy| {
                copy.bytes() <= INLINE_BYTES && copy.extent[2] <= OPERATIONS_PER_PIECE
            })
        };
        match duty {
            Duty::Internal(Transfer::Copy(transfer)) => Some(copy(*transfer)),
            Duty::Internal(Transfer::Fill(fill)) => Some(Self::Fill(fill.clone())),
            Duty::Work(Work::Launch(launch)) => Some(Self::Launch {
                cuts: Cuts::of(launch, gpu),
                private_bytes: requirements(launch).private_bytes,
                code_epoch: launch.module.code_epoch,
                prints: launch.printer.is_some(),
            }),
            Duty::Work(Work::Copy { from, to, extent }) => Some(copy(BoxCopy {
                from: from.on(gpu),
                to: to.on(gpu),
                extent: *extent,
            })),
            Duty::Work(Work::Fill { to, pattern }) => {
                let address = to.storage.address_on(gpu.index) + to.offset;
                Some(Self::Fill(Fill {
                    to: address,
                    bytes: to.len,
                    pattern: pattern.clone(),
                }))
            }
            Duty::Work(Work::Write { from, to, extent }) => inline(BoxCopy {
                from: from.0,
                to: to.on(gpu),
                extent: *extent,
            })
            .map(Self::Upload),
            Duty::Work(Work::Read { from, to, extent }) => inline(BoxCopy {
                from: from.on(gpu),
                to: to.0,
                extent: *extent,
            })
            .map(Self::Download),
            Duty::Work(
                Work::Marker | Work::Barrier | Work::Nothing | Work::Migrate { .. } | Work::Host(_),
            ) => None,
        }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Launch { .. } => Class::Launch,
            _ if self.transferred_bytes() <= SMALL_TRANSFER_BYTES => Class::SmallTransfer,
            _ => Class::LargeTransfer,
        }
    }

    pub fn prints(&self) -> bool {
        matches!(self, Self::Launch { prints: true, .. })
    }

    pub fn uploads(&self) -> bool {
        matches!(self, Self::Upload(_))
    }

    pub fn pieces(&self) -> u64 {
        match self {
            Self::Launch { cuts, .. } => cuts.count(),
            Self::Copy { operations, .. } => {
                operations.count().div_ceil(OPERATIONS_PER_PIECE).max(1)
            }
            Self::Fill(_) | Self::Upload(_) | Self::Download(_) => 1,
        }
    }

    /// How long one piece should take at most, if that is known.
    pub fn duration(&self) -> Option<Duration> {
        match self {
            Self::Launch { cuts, .. } => cuts.duration,
            _ => Some(Duration::from_nanos(
                self.transferred_bytes() / BYTES_PER_NANOSECOND / self.pieces(),
            )),
        }
    }

    fn transferred_bytes(&self) -> u64 {
        match self {
            Self::Launch { .. } => 0,
            Self::Copy { bytes, .. } | Self::Fill(Fill { bytes, .. }) => *bytes,
            Self::Upload(copy) | Self::Download(copy) => copy.bytes(),
        }
    }

    /// Writes one piece of `work`. A download returns the copy that the host makes when it is done.
    pub fn write(&self, piece: u64, work: &Work, target: Target<'_>) -> Option<BoxCopy> {
        let methods = &mut *target.methods;
        let mut delivery = None;
        match (self, work) {
            (Self::Launch { cuts, .. }, Work::Launch(launch)) => {
                write_launch(launch, cuts, piece, target);
                return None;
            }
            (Self::Launch { .. }, _) => unreachable!("the plan was made from this work"),
            (Self::Copy { operations, .. }, _) => {
                let indices = piece * OPERATIONS_PER_PIECE..(piece + 1) * OPERATIONS_PER_PIECE;
                indices
                    .map_while(|index| operations.get(index))
                    .for_each(|part| methods.copy(part.as_2d()));
            }
            (Self::Fill(fill), _) => write_fill(fill, methods),
            (Self::Upload(copy), _) => {
                let slice = target.video.take(copy.bytes(), 16);
                // SAFETY: the source is a `HostPlace` whose command is running, and the slice is free.
                unsafe {
                    BoxCopy {
                        to: Corner::packed(slice.cpu as u64, copy.extent),
                        ..*copy
                    }
                    .run_on_host()
                };
                write_copy(
                    BoxCopy {
                        from: Corner::packed(slice.gpu, copy.extent),
                        ..*copy
                    },
                    methods,
                );
            }
            (Self::Download(copy), _) => {
                let slice = target.host.take(copy.bytes(), 64);
                write_copy(
                    BoxCopy {
                        to: Corner::packed(slice.gpu, copy.extent),
                        ..*copy
                    },
                    methods,
                );
                delivery = Some(BoxCopy {
                    from: Corner::packed(slice.cpu as u64, copy.extent),
                    ..*copy
                });
            }
        }
        target
            .releases
            .into_iter()
            .for_each(|release| methods.release_after_copies(release));
        delivery
    }
}

fn write_launch(launch: &crate::Launch, cuts: &Cuts, piece: u64, target: Target<'_>) {
    let (grid, mut header) = cuts.get(&launch.range, piece);
    header.data_segment = launch.module.data_segment();
    header.printf_buffer = target.printf_buffer;
    let [release, second_release] = target.releases.map(Some);
    let qmd = hopper::Launch {
        grid,
        block: header.local_size,
        bank: target.video.write(
            &[bytemuck::bytes_of(&header), &launch.arguments],
            QMD_ALIGNMENT,
        ),
        bank_bytes: (size_of_val(&header) + launch.arguments.len()) as u32,
        release,
        second_release,
        ..requirements(launch)
    };
    target
        .methods
        .launch(target.video.write(&[qmd.encode().bytes()], QMD_ALIGNMENT));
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
