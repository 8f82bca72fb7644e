//! The copy engine.

use kmd_ioctl::hopper::{Copy2d, FillPattern};
use kmd_ioctl::{ChannelKind, Domain};

use crate::cases;
use crate::clients::{assert_same, noise};
use crate::ladder::{Outcome, Rung};
use crate::rig::Rig;

pub fn rung() -> Rung {
    Rung::new(
        "copy",
        "the copy engine moves and fills bytes in host and video memory",
        cases![
            bytes_go_to_video_memory_and_back,
            lines_are_copied_at_their_pitches,
            fills_repeat_each_size_of_pattern,
            a_job_waits_for_a_copy_on_another_channel,
        ],
    )
}

const KINDS: [ChannelKind; 2] = [ChannelKind::Compute, ChannelKind::Copy];

fn bytes_go_to_video_memory_and_back() -> Outcome {
    let rig = Rig::open()?;
    let video = rig.allocate(Domain::Video, 4 << 20)?;
    for kind in KINDS {
        let mut lane = rig.lane(kind)?;
        for size in [1, 7, 4097, 3_000_001] {
            let bytes = noise::<u8>(size as u64 + kind as u64, size);
            let (from, to) = (rig.host(&bytes)?, rig.host(&vec![0u8; size + 2])?);
            lane.run(|push| {
                push.copy(Copy2d::linear(from.address, video.address + 3, size as u32));
                push.copy(Copy2d::linear(
                    video.address + 3,
                    to.address + 1,
                    size as u32,
                ));
            })?;
            assert_same(
                &to.read(0, size + 2),
                &[&[0], &*bytes, &[0]].concat(),
                &format!("{kind:?}"),
            );
        }
    }
    Ok(())
}

fn lines_are_copied_at_their_pitches() -> Outcome {
    let rig = Rig::open()?;
    let bytes = noise::<u8>(1, 50 * 9);
    let mut expected = vec![0; 37 * 9];
    for (to, from) in expected.chunks_mut(37).zip(bytes.chunks(50)) {
        to[..21].copy_from_slice(&from[..21]);
    }
    for kind in KINDS {
        let (from, to) = (rig.host(&bytes)?, rig.host(&[0u8; 37 * 9])?);
        let copy = Copy2d {
            from_pitch: 50,
            to_pitch: 37,
            lines: 9,
            ..Copy2d::linear(from.address, to.address, 21)
        };
        rig.lane(kind)?.run(|push| push.copy(copy))?;
        assert_same(&to.read(0, expected.len()), &expected, &format!("{kind:?}"));
    }
    Ok(())
}

fn fills_repeat_each_size_of_pattern() -> Outcome {
    let rig = Rig::open()?;
    for kind in KINDS {
        let mut lane = rig.lane(kind)?;
        for size in [1, 2, 4, 8] {
            let (pattern, margin) = (noise::<u8>(size as u64, size), vec![0; size]);
            let element = FillPattern::new(&pattern).expect("a size that the engine has");
            let to = rig.host(&margin.repeat(1003))?;
            lane.run(|push| push.fill(to.address + size as u64, 1001 * size as u32, element))?;
            let expected = [&*margin, &pattern.repeat(1001), &margin].concat();
            assert_same(
                &to.read(0, expected.len()),
                &expected,
                &format!("{kind:?}, {size} bytes"),
            );
        }
    }
    Ok(())
}

fn a_job_waits_for_a_copy_on_another_channel() -> Outcome {
    const SIZE: u32 = 16 << 20;
    let rig = Rig::open()?;
    let bytes = noise::<u8>(2, SIZE as usize);
    let (from, to) = (rig.host(&bytes)?, rig.host(&[0u8; 4096])?);
    let video = rig.allocate(Domain::Video, SIZE.into())?;
    let (mut first, mut second) = (
        rig.lane(ChannelKind::Copy)?,
        rig.lane(ChannelKind::Compute)?,
    );
    let [copied, fetched] = [rig.device.create_syncobj()?, rig.device.create_syncobj()?];
    first.start(&[], &[copied], |push| {
        push.copy(Copy2d::linear(from.address, video.address, SIZE))
    })?;
    let tail = Copy2d::linear(video.address + u64::from(SIZE - 4096), to.address, 4096);
    second.start(&[copied], &[fetched], |push| push.copy(tail))?;
    rig.wait(fetched)?;
    assert_same(
        &to.read(0, 4096),
        &bytes[bytes.len() - 4096..],
        "the end of the first copy",
    );
    Ok(())
}
