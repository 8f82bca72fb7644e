//! Opening the device.

use std::thread;
use std::time::{Duration, Instant};

use kmd_ioctl::ChannelKind;

use crate::cases;
use crate::ladder::{Outcome, Rung, simulated};
use crate::rig::open_device;

pub fn rung() -> Rung {
    Rung::new(
        "open",
        "the kernel driver gives us a Hopper, its clock and channels",
        cases![
            the_device_is_a_hopper,
            the_clock_counts_nanoseconds,
            channels_open_and_close
        ],
    )
}

fn the_device_is_a_hopper() -> Outcome {
    let device = open_device()?;
    let info = device.info();
    println!("{info:#?}");
    assert_eq!(
        info.simulated,
        simulated(),
        "the simulator comes only when asked for"
    );
    assert!((1..=144).contains(&info.sm_count));
    assert!(info.video_memory >= 1 << 30);
    assert!(!info.name.is_empty() && !info.kernel_driver.is_empty());
    Ok(())
}

fn the_clock_counts_nanoseconds() -> Outcome {
    let device = open_device()?;
    let pause = Duration::from_millis(50);
    let (outside, before) = (Instant::now(), device.time()?);
    thread::sleep(pause);
    let counted = Duration::from_nanos(device.time()? - before);
    assert!(
        pause / 2 <= counted && counted <= outside.elapsed() * 2,
        "counted {counted:?}"
    );
    Ok(())
}

fn channels_open_and_close() -> Outcome {
    let device = open_device()?;
    for _ in 0..2 {
        let kinds = [
            ChannelKind::Compute,
            ChannelKind::Compute,
            ChannelKind::Copy,
        ];
        let channels = kinds.map(|kind| device.open_channel(kind));
        channels
            .into_iter()
            .try_for_each(|channel| channel.map(drop))?;
    }
    Ok(())
}
