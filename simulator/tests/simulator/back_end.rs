//! The nouveau back end against nouveau's hard edges.

use std::time::{Duration, Instant};

use kmd_ioctl::hopper::{Copy2d, FillPattern};
use kmd_ioctl::{ChannelKind, Domain, Error, Job, LARGE_PAGE, Result};
use simulator::{Census, Config, Injection};

use crate::rig::{PATIENCE, Rig, release, wait_until};

const VIDEO: u64 = 1 << 36;

struct CensusFile(tempfile::NamedTempFile);

impl CensusFile {
    fn new() -> Self {
        Self(tempfile::NamedTempFile::new().unwrap())
    }

    fn config(&self) -> Config {
        Config {
            census: Some(self.0.path().into()),
            ..Config::default()
        }
    }

    fn read(&self) -> Census {
        Census::parse(&std::fs::read_to_string(&self.0).unwrap()).unwrap()
    }

    fn live(&self) -> Census {
        Census {
            calls: 0,
            mishaps: 0,
            ..self.read()
        }
    }
}

#[test]
fn the_device_describes_itself() {
    let rig = Rig::new();
    let info = rig.device.info();
    assert_eq!(
        (&*info.name, &*info.kernel_driver),
        ("Simulated GH100", "nouveau 1.4.2")
    );
    assert_eq!(
        (info.sm_count, info.max_pushes, info.simulated),
        (132, 510, true)
    );
    assert_eq!(info.job_timeout, Some(Duration::from_secs(10)));
    assert_ne!(
        info.uuid,
        simulator::open_with(1, Config::default())
            .unwrap()
            .info()
            .uuid
    );
}

#[test]
fn a_large_allocation_wastes_nothing_and_is_whole() {
    let census = CensusFile::new();
    let rig = Rig::with(census.config());
    let size = (512 << 20) + LARGE_PAGE;
    let _memory = rig.device.allocate(Domain::Video, VIDEO, size).unwrap();
    assert_eq!(census.read().video_bytes, size);

    let (seam, words) = (VIDEO + (512 << 20), rig.place(&[0u32; 4]));
    rig.lane().run(|push| {
        push.fill(seam - 4, 8, FillPattern::new(&[7]).unwrap());
        push.copy(Copy2d::linear(seam - 8, words, 16));
    });
    let [before, left, right, after] = [0, 4, 8, 12].map(|offset| rig.word(words + offset));
    assert_eq!([left, right], [0x0707_0707; 2]);
    assert!(before != 0 && after != 0, "new video memory holds garbage");
}

#[test]
fn exhausted_video_memory_is_reported_and_comes_back() {
    let rig = Rig::new();
    let over_half = rig.device.info().video_memory / 2 + LARGE_PAGE;
    let first = rig
        .device
        .allocate(Domain::Video, VIDEO, over_half)
        .unwrap();
    let second = || {
        rig.device
            .allocate(Domain::Video, 2 * VIDEO, over_half)
            .map(drop)
    };
    assert_eq!(second(), Err(Error::OutOfMemory));
    drop(first);
    assert_eq!(second(), Ok(()));
}

#[test]
fn an_allocation_does_not_wait_for_a_job() {
    let rig = Rig::new();
    let (lane, gate, copied) = (rig.lane(), rig.place(&[0u32]), rig.place(&[0u32]));
    let job = lane.start(|push| push.acquire(gate, 1));
    let memory = rig.device.allocate(Domain::Video, VIDEO, LARGE_PAGE);
    let _memory = memory.unwrap();
    rig.lane().run(|push| {
        push.fill(VIDEO, 4, FillPattern::new(&[7]).unwrap());
        push.copy(Copy2d::linear(VIDEO, copied, 4));
    });
    assert_eq!(rig.word(copied), 0x0707_0707);
    assert!(!rig.is_finished(job));
    rig.write(gate, &[1u32]);
}

#[test]
fn an_unmap_does_not_wait_for_a_job() {
    let rig = Rig::new();
    let (lane, gate) = (rig.lane(), rig.place(&[0u32]));
    let memory = rig
        .device
        .allocate(Domain::Video, 3 * VIDEO, LARGE_PAGE)
        .unwrap();
    let job = lane.start(|push| {
        push.acquire(gate, 1);
        push.release_now(release(3 * VIDEO, 1));
    });
    drop(memory);
    rig.write(gate, &[1u32]);
    lane.expect_death(job, "0x3000000000 is not mapped");
}

#[test]
fn a_timeout_ends_the_fences_but_not_the_work() {
    let rig = Rig::with(Config {
        job_timeout: Duration::from_secs(1),
        ..Config::default()
    });
    let (stuck, other) = (rig.lane(), rig.lane());
    let [gate, late, never, dependent] = [(); 4].map(|()| rig.place(&[0u32]));
    let job = stuck.start(|push| {
        push.acquire(gate, 1);
        push.release_now(release(late, 1));
    });
    let behind = stuck.start(|push| push.release_now(release(never, 1)));
    let elsewhere = other.start_after(&[job], |push| push.release_now(release(dependent, 1)));
    stuck.expect_death(job, "timeout");
    rig.wait(behind);
    rig.wait(elsewhere);
    assert_eq!([late, dependent].map(|word| rig.word(word)), [0, 1]);
    rig.write(gate, &[1u32]);
    rig.wait_for_word(late, 1);
    assert_eq!(rig.word(never), 0);
}

#[test]
fn a_mishap_of_a_job_is_counted_only_once_its_channel_is_dead() {
    for mishap in ["timeout", "gpu-fault"] {
        let census = CensusFile::new();
        let rig = Rig::with(Config {
            injections: vec![Injection::parse(&format!("{mishap}@1:EXEC")).unwrap()],
            job_timeout: Duration::from_millis(200),
            ..census.config()
        });
        let (lane, word) = (rig.bare_lane(ChannelKind::Compute), rig.place(&[0u32]));
        lane.start(|push| push.release_now(release(word, 1)));
        wait_until(&format!("{mishap} was never counted"), || {
            census.read().mishaps != 0
        });
        assert!(lane.is_dead(), "{mishap}");
    }
}

/// Makes every call of the back end once, and releases what it made.
fn use_everything(device: &dyn kmd_ioctl::Device) -> Result<()> {
    let _video = device.allocate(Domain::Video, VIDEO, LARGE_PAGE)?;
    let mut channel = device.open_channel(ChannelKind::Compute)?;
    let _mapped = device.allocate(Domain::VideoMapped, 2 * VIDEO, LARGE_PAGE)?;
    let syncobj = device.create_syncobj()?;
    let used = (|| {
        device.time()?;
        device.signal_syncobj(syncobj)?;
        channel.exec(Job {
            waits: &[syncobj],
            signals: &[syncobj],
            ..Job::default()
        })?;
        assert_eq!(
            device.wait_any(&[syncobj], Some(Instant::now() + PATIENCE))?,
            Some(0)
        );
        device.reset_syncobj(syncobj)
    })();
    device.destroy_syncobj(syncobj).and(used)
}

#[test]
fn a_mishap_at_any_call_is_reported_and_leaks_nothing() {
    let census = CensusFile::new();
    let device = simulator::open_with(0, census.config()).unwrap();
    let (opening_calls, at_rest) = (census.read().calls, census.live());
    use_everything(&*device).unwrap();
    assert_eq!(census.live(), at_rest);
    let calls = census.read().calls;

    for (mishap, error) in [
        ("interrupt", None),
        ("out-of-memory", Some(Error::OutOfMemory)),
        ("bind-failure", Some(Error::OutOfMemory)),
    ] {
        let mut struck = 0;
        for call in opening_calls + 1..=calls {
            let injections = vec![Injection::parse(&format!("{mishap}@{call}")).unwrap()];
            let device = simulator::open_with(
                0,
                Config {
                    injections,
                    ..census.config()
                },
            )
            .unwrap();
            let failure = use_everything(&*device).err();
            assert!(
                failure.is_none() || failure == error,
                "{mishap}@{call}: {failure:?}"
            );
            assert_eq!(census.live(), at_rest, "{mishap}@{call}");
            struck += census.read().mishaps;
        }
        assert!(
            2 * struck > calls - opening_calls,
            "{mishap} struck only {struck} times"
        );
    }
}

#[test]
fn losing_the_device_at_any_call_hangs_nothing() {
    let census = CensusFile::new();
    use_everything(&*simulator::open_with(0, census.config()).unwrap()).unwrap();
    for call in 1..=census.read().calls {
        let injections = vec![Injection::parse(&format!("device-lost@{call}")).unwrap()];
        let result = simulator::open_with(
            0,
            Config {
                injections,
                ..Config::default()
            },
        )
        .and_then(|device| use_everything(&*device).and_then(|()| device.time()));
        assert!(
            matches!(result, Err(Error::DeviceLost | Error::ChannelDead)),
            "call {call}: {result:?}"
        );
    }
}
