//! Buffers in every host-pointer mode, against a copy of their bytes that we keep ourselves.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use opencl_client::sys::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_ALLOC_HOST_PTR,
};
use opencl_client::{Buffer, Context, HostMemory, Program, Queue, Rectangle};

use super::{Setup, assert_same, devices, noise};
use crate::ladder::{Case, Outcome, Rung, simulated};
use crate::{case, cases};

#[derive(Clone, Copy, Debug)]
enum Mode {
    Plain,
    Copy,
    Alloc,
    AllocAndCopy,
    Use,
    UseUnaligned,
}

pub fn rung() -> Rung {
    use Mode::*;
    let modes = [
        ("no_host_pointer", Plain),
        ("copy_host_ptr", Copy),
        ("alloc_host_ptr", Alloc),
        ("alloc_and_copy_host_ptr", AllocAndCopy),
        ("use_host_ptr", Use),
        ("use_unaligned_host_ptr", UseUnaligned),
    ];
    let mut cases = Vec::from(modes.map(|(name, mode)| {
        Case::new(format!("odd_sizes_and_offsets_with_{name}"), move || {
            exercise(mode, 1)
        })
    }));
    cases.extend(cases![
        a_map_of_a_used_host_pointer_is_that_memory,
        a_sub_buffer_is_a_window_on_its_parent,
        large_transfers,
        thousands_of_small_buffers_stay_apart,
    ]);
    cases.push(case!(bytes_follow_commands_between_two_devices).with_simulated_gpus(2));
    Rung::new(
        "buffers",
        "reads, writes, copies, fills and maps move exactly the bytes asked for",
        cases,
    )
}

const BUMP: &str = "kernel void bump(global uchar *bytes) { bytes[get_global_id(0)] += 3; }";

/// A buffer, and what it should hold.
struct Mirrored {
    buffer: Buffer,
    bytes: Vec<u8>,
}

impl Mirrored {
    fn new(context: &Context, queue: &Queue, mode: Mode, bytes: Vec<u8>) -> Result<Self> {
        let size = bytes.len();
        let buffer = match mode {
            Mode::Plain => context.buffer(0, size),
            Mode::Alloc => context.buffer(CL_MEM_ALLOC_HOST_PTR, size),
            Mode::Copy => context.buffer_copying(0, &bytes),
            Mode::AllocAndCopy => context.buffer_copying(CL_MEM_ALLOC_HOST_PTR, &bytes),
            Mode::Use => context.buffer_using(HostMemory::holding(&bytes)),
            Mode::UseUnaligned => {
                context.buffer_using(HostMemory::holding(&[&[0], &*bytes].concat()).part(1, size))
            }
        }?;
        if matches!(mode, Mode::Plain | Mode::Alloc) {
            queue.write(&buffer, 0, &bytes, &[])?;
        }
        Ok(Self { buffer, bytes })
    }

    fn any_part(&self, rng: &mut Rng) -> Range<usize> {
        let start = rng.usize(..self.bytes.len());
        let longest = (self.bytes.len() - start).min(1 << rng.u32(..20));
        start..start + rng.usize(1..=longest)
    }

    /// Changes some bytes in one of the ways there are, and says which.
    fn change(
        &mut self,
        other: &Self,
        queue: &Queue,
        program: &Program,
        rng: &mut Rng,
    ) -> Result<String> {
        let part = self.any_part(rng);
        let (buffer, offset, size) = (&self.buffer, part.start, part.len());
        let fresh = noise::<u8>(rng.u64(..), size);
        let way = match rng.u8(..8) {
            0 => {
                queue.write(buffer, offset, &fresh, &[])?;
                self.bytes[part.clone()].copy_from_slice(&fresh);
                "write"
            }
            1 => {
                queue.start_write(buffer, offset, HostMemory::holding(&fresh), &[])?;
                self.bytes[part.clone()].copy_from_slice(&fresh);
                "non-blocking write"
            }
            2 => {
                let from = rng.usize(..=other.bytes.len() - size);
                queue.copy((&other.buffer, from), (buffer, offset), size, &[])?;
                self.bytes[part.clone()].copy_from_slice(&other.bytes[from..from + size]);
                "copy"
            }
            3 | 4 => {
                let period = 1 << rng.u32(..=size.ilog2().min(7));
                let (offset, filling) = (
                    offset / period * period,
                    fresh[..period].repeat(size / period),
                );
                queue.fill(buffer, offset, filling.len(), &fresh[..period], &[])?;
                self.bytes[offset..offset + filling.len()].copy_from_slice(&filling);
                "fill"
            }
            5 => {
                let flags = [
                    0,
                    CL_MAP_WRITE,
                    CL_MAP_READ | CL_MAP_WRITE,
                    CL_MAP_WRITE_INVALIDATE_REGION,
                ][rng.usize(..4)];
                let (mapping, _) = queue.map(buffer, flags, offset, size, &[])?;
                if flags != CL_MAP_WRITE_INVALIDATE_REGION {
                    assert_same(&mapping.load(), &self.bytes[part.clone()], "a map");
                }
                mapping.store(&fresh);
                queue.unmap(mapping, &[])?;
                self.bytes[part.clone()].copy_from_slice(&fresh);
                "map"
            }
            6 => {
                let size = size.min(3000);
                let range = opencl_client::Range::new(&[size]).starting_at(&[offset]);
                queue.launch(&program.kernel("bump", &[buffer])?, range, &[])?;
                self.bytes[offset..offset + size]
                    .iter_mut()
                    .for_each(|byte| *byte = byte.wrapping_add(3));
                "kernel"
            }
            _ => return self.change_a_box(other, queue, rng),
        };
        Ok(format!("{way} near {part:?}"))
    }

    fn change_a_box(&mut self, other: &Self, queue: &Queue, rng: &mut Rng) -> Result<String> {
        let side = (1..)
            .take_while(|side| side * side * side <= self.bytes.len())
            .last()
            .unwrap_or(1);
        let origin = [(); 3].map(|()| rng.usize(..side));
        let part = Rectangle {
            origin,
            region: origin.map(|at| rng.usize(1..=side - at)),
            pitches: [side, side * side],
        };
        let inside = |index: usize| {
            let place = [index % side, index / side % side, index / (side * side)];
            (0..3)
                .all(|axis| (origin[axis]..origin[axis] + part.region[axis]).contains(&place[axis]))
        };
        let host = HostMemory::zeroed(self.bytes.len());
        if rng.bool() {
            queue.copy_rectangle(&other.buffer, &self.buffer, part, &[])?;
        } else {
            queue.start_read_rectangle(&other.buffer, host, part, &[])?;
            queue.start_write_rectangle(&self.buffer, host, part, &[])?;
        }
        for index in (0..self.bytes.len()).filter(|&index| inside(index)) {
            self.bytes[index] = other.bytes[index];
        }
        Ok(format!("{part:?}"))
    }

    fn check(&self, queue: &Queue, rng: &mut Rng, after: &str) -> Outcome {
        let part = self.any_part(rng);
        let mut found = vec![0u8; part.len()];
        queue.read(&self.buffer, part.start, &mut found, &[])?;
        assert_same(
            &found,
            &self.bytes[part.clone()],
            &format!("{part:?} after {after}"),
        );
        assert_same(
            &queue.read_all(&self.buffer, &[])?,
            &self.bytes,
            &format!("after {after}"),
        );
        Ok(())
    }
}

fn exercise(mode: Mode, device_count: usize) -> Outcome {
    let devices = devices(device_count)?;
    let context = Context::new(&devices)?;
    let queues = devices
        .iter()
        .map(|&device| context.queue(device, 0))
        .collect::<Result<Vec<_>, _>>()?;
    let program = context.build(BUMP, "")?;
    let mut rng = Rng::with_seed(mode as u64);
    for size in [1, 13, 4097, 300_007] {
        let mut make = || Mirrored::new(&context, &queues[0], mode, noise(rng.u64(..), size));
        let (mut one, mut other) = (make()?, make()?);
        for _ in 0..40 {
            let [changer, checker] = [(); 2].map(|()| &queues[rng.usize(..queues.len())]);
            let change = one.change(&other, changer, &program, &mut rng)?;
            if changer != checker {
                changer.finish()?;
            }
            one.check(checker, &mut rng, &format!("{change} of {size} bytes"))?;
            std::mem::swap(&mut one, &mut other);
        }
    }
    Ok(())
}

fn bytes_follow_commands_between_two_devices() -> Outcome {
    [Mode::Plain, Mode::Copy, Mode::UseUnaligned]
        .into_iter()
        .try_for_each(|mode| exercise(mode, 2))
}

fn a_map_of_a_used_host_pointer_is_that_memory() -> Outcome {
    let setup = Setup::new()?;
    let memory = HostMemory::holding(&[10u8; 101]).part(1, 100);
    let buffer = setup.context.buffer_using(memory)?;
    setup.queue.launch(
        &setup.context.build(BUMP, "")?.kernel("bump", &[&buffer])?,
        100,
        &[],
    )?;
    let (mapping, _) = setup.queue.map(&buffer, CL_MAP_READ, 7, 50, &[])?;
    assert_eq!(mapping.pointer(), memory.part(7, 50).pointer());
    assert_eq!(memory.part(7, 50).load::<u8>(), [13; 50]);
    Ok(setup.queue.unmap(mapping, &[])?.wait()?)
}

fn a_sub_buffer_is_a_window_on_its_parent() -> Outcome {
    let setup = Setup::new()?;
    let parent = setup.buffer(&[1u8; 3000])?;
    let window = parent.sub_buffer(1024, 500)?;
    setup.queue.fill(&window, 100, 400, &[20u8], &[])?;
    setup.queue.launch(
        &setup.context.build(BUMP, "")?.kernel("bump", &[&window])?,
        500,
        &[],
    )?;
    let expected = [vec![1u8; 1024], vec![4; 100], vec![23; 400], vec![1; 1476]].concat();
    assert_same(&setup.read(&parent)?, &expected, "the parent");
    drop(parent);
    assert_same(&setup.read(&window)?, &expected[1024..1524], "the window");
    Ok(())
}

fn large_transfers() -> Outcome {
    let setup = Setup::new()?;
    let size = if simulated() { 40 << 20 } else { 150 << 20 } + 12_345;
    // A prime period, so that no misplaced piece can look right.
    let mut bytes = noise::<u8>(1, 1_000_003).repeat(size / 1_000_003 + 1);
    bytes.truncate(size);
    let (first, second) = (
        setup.context.buffer(0, size + 1)?,
        setup.context.buffer(0, size)?,
    );
    setup.queue.write(&first, 1, &bytes, &[])?;
    setup.queue.copy((&first, 1), (&second, 0), size, &[])?;
    assert_same(&setup.read(&second)?, &bytes, "written, copied and read");
    assert_same(
        &setup.read(&setup.buffer(&bytes)?)?,
        &bytes,
        "copied at creation",
    );

    let pattern = noise::<u8>(2, 32);
    let filling = pattern.repeat(size / 32 - 2);
    setup
        .queue
        .fill(&second, 32, filling.len(), &pattern, &[])?;
    bytes[32..32 + filling.len()].copy_from_slice(&filling);
    assert_same(&setup.read(&second)?, &bytes, "filled");
    Ok(())
}

fn thousands_of_small_buffers_stay_apart() -> Outcome {
    let setup = Setup::new()?;
    let mut rng = Rng::with_seed(3);
    let mut live = Vec::new();
    for _ in 0..3000 {
        let bytes = noise(rng.u64(..), rng.usize(1..700));
        live.push(Mirrored::new(
            &setup.context,
            &setup.queue,
            Mode::Plain,
            bytes,
        )?);
        if rng.u8(..3) == 0 {
            live.swap_remove(rng.usize(..live.len()));
        }
    }
    for mirrored in live {
        assert_same(
            &setup.read(&mirrored.buffer)?,
            &mirrored.bytes,
            "a small buffer",
        );
    }
    Ok(())
}
