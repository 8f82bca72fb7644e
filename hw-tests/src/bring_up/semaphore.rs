//! The first methods that a channel runs.

use kmd_ioctl::hopper::{PushBuffer, Release, Report};
use kmd_ioctl::{ChannelKind, Job, Push};

use crate::cases;
use crate::ladder::{Outcome, Rung};
use crate::rig::{Block, Rig};

pub fn rung() -> Rung {
    Rung::new(
        "semaphore",
        "a channel reads our methods, writes to host memory and wakes us",
        cases![
            each_kind_of_channel_releases,
            timestamps_are_on_the_device_clock,
            an_acquire_passes_once_another_channel_has_released,
            thousands_of_jobs_wrap_the_ring,
        ],
    )
}

pub(super) fn release(block: &Block, offset: u64, value: u32) -> Release {
    Release {
        address: block.address + offset,
        value,
        timestamp: false,
    }
}

fn each_kind_of_channel_releases() -> Outcome {
    let rig = Rig::open()?;
    for kind in [ChannelKind::Compute, ChannelKind::Copy] {
        let words = rig.host(&[9u32; 4])?;
        rig.lane(kind)?.run(|push| {
            push.release_now(release(&words, 0, 1));
            push.release_when_idle(release(&words, 4, 2));
            push.release_after_copies(release(&words, 8, 3));
        })?;
        assert_eq!(words.read::<u32>(0, 4), [1, 2, 3, 9], "{kind:?}");
    }
    Ok(())
}

fn timestamps_are_on_the_device_clock() -> Outcome {
    let rig = Rig::open()?;
    let mut lane = rig.lane(ChannelKind::Compute)?;
    let reports = rig.host(&[Report::default(); 2])?;
    let stamped = |offset| Release {
        timestamp: true,
        ..release(&reports, offset, 7)
    };
    let before = rig.device.time()?;
    lane.run(|push| {
        push.release_when_idle(stamped(0));
        push.release_after_copies(stamped(size_of::<Report>() as u64));
    })?;
    let after = rig.device.time()?;
    for report in reports.read::<Report>(0, 2) {
        assert_eq!(report.value, 7);
        assert!(
            (before..=after).contains(&report.nanoseconds),
            "{report:?} in {before}..={after}"
        );
    }
    Ok(())
}

fn an_acquire_passes_once_another_channel_has_released() -> Outcome {
    let rig = Rig::open()?;
    let words = rig.host(&[0u32; 2])?;
    let (mut first, mut second) = (
        rig.lane(ChannelKind::Copy)?,
        rig.lane(ChannelKind::Compute)?,
    );
    // The release is queued first, so that no channel can be left waiting.
    first.start(&[], &[], |push| {
        push.release_when_idle(release(&words, 0, 5))
    })?;
    second.run(|push| {
        push.acquire(words.address, 4);
        push.release_now(release(&words, 4, 6));
    })?;
    assert_eq!(words.read::<u32>(0, 2), [5, 6]);
    Ok(())
}

fn thousands_of_jobs_wrap_the_ring() -> Outcome {
    const JOBS: u32 = 5000;
    let rig = Rig::open()?;
    let words = rig.host(&[0u32; JOBS as usize])?;
    let mut all = PushBuffer::default();
    (0..JOBS).for_each(|job| all.release_now(release(&words, 4 * u64::from(job), job + 1)));
    let (methods, bytes) = (rig.host(all.words())?, all.bytes().len() as u32 / JOBS);
    let mut channel = rig.device.open_channel(ChannelKind::Compute)?;
    let finished = [rig.device.create_syncobj()?];
    for job in 0..JOBS {
        let pushes = &[Push {
            address: methods.address + u64::from(job * bytes),
            bytes,
        }];
        let signals = if job + 1 == JOBS { &finished[..] } else { &[] };
        channel.exec(Job {
            pushes,
            signals,
            ..Job::default()
        })?;
    }
    rig.wait(finished[0])?;
    assert!(words.read::<u32>(0, JOBS as usize).into_iter().eq(1..=JOBS));
    Ok(())
}
