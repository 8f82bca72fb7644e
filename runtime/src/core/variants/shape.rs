//! What a launch lets a variant assume.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use isa_abi::{ARGUMENTS_OFFSET, Arg, ArgKind, ImageDescriptor};
use isa_compiler::{Assumptions, Extent};
use katydid_engine::{BufferUse, NdRange};

/// Each launch of a variant compares its words, so there are no more than this.
const MAX_WORDS: usize = 64;
const IMAGE_BYTES: usize = size_of::<ImageDescriptor>();

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub args: &'a [Arg],
    pub range: &'a NdRange,
    /// The bank from [`ARGUMENTS_OFFSET`] on.
    pub arguments: &'a [u8],
    pub buffers: &'a [BufferUse],
}

impl Shape<'_> {
    /// All that holds of this launch.
    pub fn assumptions(&self) -> Assumptions {
        self.assuming(self.extent(), |arg| match arg.kind {
            ArgKind::Value { size } if arg.offset % 4 == 0 => 0..size as usize,
            ArgKind::Image { .. } => offset_of!(ImageDescriptor, slice_pitch)..IMAGE_BYTES,
            _ => lasting_bytes(arg),
        })
    }

    /// What is likely to hold of later launches too: no scalar, and no count of groups.
    pub fn lasting_assumptions(&self) -> Assumptions {
        self.assuming(self.extent().common(Extent::Small), lasting_bytes)
    }

    fn assuming(&self, extent: Extent, bytes: impl Fn(&Arg) -> Range<usize>) -> Assumptions {
        let words = self.args.iter().flat_map(|arg| {
            let Range { start, end } = bytes(arg);
            (start / 4..end / 4).map(|word| arg.offset + 4 * word as u32)
        });
        Assumptions {
            group_size: self.group_size(),
            extent,
            words: words
                .take(MAX_WORDS)
                .map(|at| (at, self.word(at)))
                .collect(),
            buffers_are_aligned: self.buffers_are_aligned(),
            buffers_are_apart: self.buffers_are_apart(),
        }
    }

    pub fn meets(&self, assumed: &Assumptions) -> bool {
        assumed
            .words
            .iter()
            .all(|&(at, word)| self.word(at) == word)
            && (assumed.group_size.is_none() || assumed.group_size == self.group_size())
            && assumed.extent.common(self.extent()) == assumed.extent
            && (!assumed.buffers_are_aligned || self.buffers_are_aligned())
            && (!assumed.buffers_are_apart || self.buffers_are_apart())
    }

    /// Drops what does not hold of this launch.
    pub fn narrow(&self, assumed: &mut Assumptions) {
        assumed.words.retain(|&(at, word)| self.word(at) == word);
        assumed.group_size = self
            .group_size()
            .filter(|&size| assumed.group_size == Some(size));
        assumed.extent = match assumed.group_size {
            Some(_) => assumed.extent.common(self.extent()),
            None => Extent::Any,
        };
        assumed.buffers_are_aligned = assumed.buffers_are_aligned && self.buffers_are_aligned();
        assumed.buffers_are_apart = assumed.buffers_are_apart && self.buffers_are_apart();
    }

    pub fn work_items(&self) -> f64 {
        self.range.global.iter().map(|&size| size as f64).product()
    }

    fn word(&self, offset: u32) -> u32 {
        bytemuck::pod_read_unaligned(&self.arguments[(offset - ARGUMENTS_OFFSET) as usize..][..4])
    }

    fn group_size(&self) -> Option<[u32; 3]> {
        let NdRange { global, local, .. } = *self.range;
        let is_whole = |axis: usize| global[axis].is_multiple_of(local[axis].into());
        (0..3).all(is_whole).then_some(local)
    }

    fn extent(&self) -> Extent {
        let NdRange { offset, global, .. } = *self.range;
        let is_small = offset == [0; 3] && global.iter().all(|&size| size <= Extent::SMALL.into());
        match self.group_size().filter(|_| is_small) {
            Some(size) => Extent::Groups([0, 1, 2].map(|axis| global[axis] as u32 / size[axis])),
            None => Extent::Any,
        }
    }

    fn buffers_are_aligned(&self) -> bool {
        (self.args.iter())
            .filter(|arg| {
                matches!(
                    arg.kind,
                    ArgKind::Global | ArgKind::Constant | ArgKind::Image { .. }
                )
            })
            .all(|arg| self.word(arg.offset).is_multiple_of(Assumptions::ALIGNMENT))
    }

    fn buffers_are_apart(&self) -> bool {
        let overlap = |a: &BufferUse, b: &BufferUse| {
            let (a, b) = (&a.span, &b.span);
            Arc::ptr_eq(&a.storage, &b.storage)
                && a.offset < b.offset + b.len
                && b.offset < a.offset + a.len
        };
        let mut each = self.buffers.iter().enumerate();
        each.all(|(at, one)| !self.buffers[..at].iter().any(|other| overlap(one, other)))
    }
}

/// The bytes of an argument that choose among ways to read an image.
fn lasting_bytes(arg: &Arg) -> Range<usize> {
    match arg.kind {
        ArgKind::Sampler => 0..4,
        ArgKind::Image { .. } => offset_of!(ImageDescriptor, format)..IMAGE_BYTES,
        _ => 0..0,
    }
}
