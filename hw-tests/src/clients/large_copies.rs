//! Copies and fills that are large enough for the driver to make kernels of them.

use opencl_client::{Buffer, CommandBuffer, Rectangle};

use super::{Setup, assert_same, noise};
use crate::cases;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    Rung::new(
        "large_copies",
        "copies and fills on the SMs write their own bytes and no others",
        cases![
            copies_start_and_end_at_any_byte,
            rectangles_have_any_width_and_pitch,
            fills_have_every_size_of_pattern,
        ],
    )
}

const BYTES: usize = 400_000;

/// Does a command both ways, enqueued and recorded, each on a new target. `expect` does it on the host.
fn check(
    setup: &Setup,
    what: String,
    enqueue: impl Fn(&Buffer) -> opencl_client::Result<opencl_client::Event>,
    record: impl Fn(&CommandBuffer, &Buffer) -> opencl_client::Result<u32>,
    expect: impl Fn(&mut [u8]),
) -> Outcome {
    let mut expected = noise::<u8>(2, BYTES);
    let targets = [setup.buffer(&expected)?, setup.buffer(&expected)?];
    expect(&mut expected);
    enqueue(&targets[0])?;
    let recording = setup.queue.command_buffer()?;
    record(&recording, &targets[1])?;
    recording.finalize()?;
    setup.queue.replay(&recording, &[])?;
    for target in &targets {
        assert_same(&setup.read::<u8>(target)?, &expected, &what);
    }
    Ok(())
}

fn copies_start_and_end_at_any_byte() -> Outcome {
    let (setup, bytes) = (Setup::new()?, noise::<u8>(1, BYTES));
    let source = setup.buffer(&bytes)?;
    for (from, to, size) in [
        (0, 0, BYTES),
        (19, 3, 140_001),
        (8, 0, 140_003),
        (1, 5, 150_000),
        (2, 0, 131_073),
        (0, 1, 133_333),
    ] {
        check(
            &setup,
            format!("{size} bytes from {from} to {to}"),
            |target| setup.queue.copy((&source, from), (target, to), size, &[]),
            |recording, target| recording.copy((&source, from), (target, to), size, &[]),
            |target| target[to..][..size].copy_from_slice(&bytes[from..][..size]),
        )?;
    }
    Ok(())
}

fn rectangles_have_any_width_and_pitch() -> Outcome {
    let (setup, bytes) = (Setup::new()?, noise::<u8>(1, BYTES));
    let source = setup.buffer(&bytes)?;
    for (origin, region, pitches) in [
        ([16, 1, 0], [16_400, 9, 1], [32_768, 327_680]),
        ([4, 0, 1], [100, 70, 20], [108, 108 * 71]),
        ([0, 0, 0], [8, 17_000, 1], [16, 16 * 17_000]),
        ([1, 2, 0], [333, 200, 2], [335, 335 * 203]),
    ] {
        let part = Rectangle {
            origin,
            region,
            pitches,
        };
        check(
            &setup,
            format!("{part:?}"),
            |target| setup.queue.copy_rectangle(&source, target, part, &[]),
            |recording, target| recording.copy_rectangle(&source, target, part, &[]),
            |target| {
                for line in 0..region[1] * region[2] {
                    let (row, slice) = (origin[1] + line % region[1], origin[2] + line / region[1]);
                    let start = origin[0] + row * pitches[0] + slice * pitches[1];
                    target[start..][..region[0]].copy_from_slice(&bytes[start..][..region[0]]);
                }
            },
        )?;
    }
    Ok(())
}

fn fills_have_every_size_of_pattern() -> Outcome {
    let setup = Setup::new()?;
    for period in (0..8).map(|power| 1 << power) {
        let pattern = noise::<u8>(3, period);
        let (start, size) = (3 * period, (140_000 / period + 2) * period);
        check(
            &setup,
            format!("a pattern of {period} bytes"),
            |target| setup.queue.fill(target, start, size, &pattern, &[]),
            |recording, target| recording.fill(target, start, size, &pattern, &[]),
            |target| target[start..][..size].copy_from_slice(&pattern.repeat(size / period)),
        )?;
    }
    Ok(())
}
