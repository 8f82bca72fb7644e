//! What DRM's syncobjs do. `make test-drm-guest` holds these cases to a real kernel, and the
//! ladder holds the simulator's syncobjs and the NVIDIA back end's to these cases.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kmd_ioctl::hopper::Release;
use kmd_ioctl::{ChannelKind, Error, Job, Syncobj};

use crate::cases;
use crate::ladder::{Outcome, Rung};
use crate::rig::{Block, Lane, PATIENCE, Rig};

pub fn rung() -> Rung {
    Rung::new(
        "syncobjs",
        "syncobjs behave as DRM's do",
        cases![
            the_host_signals_and_resets,
            a_wait_lasts_until_its_deadline,
            a_wait_names_the_first_that_has_finished,
            unknown_handles_are_refused,
            a_refused_job_changes_nothing,
            a_job_replaces_the_fence_of_each_signal,
            a_signal_replaces_a_pending_fence,
            a_waiting_job_keeps_the_fence_that_it_found,
            a_job_may_wait_on_what_it_signals,
            a_sleeper_is_woken_by_the_host_and_by_a_later_job,
            dropping_a_channel_finishes_its_fences,
        ],
    )
}

/// Long enough for what should not happen to show, most times. No result depends on it.
const A_WHILE: Duration = Duration::from_millis(50);

/// Keeps jobs, and so their fences, pending. The driver never holds a channel this way.
struct Gate(Block);

impl Gate {
    fn new(rig: &Rig) -> Result<Self> {
        Ok(Self(rig.host(&[0u32])?))
    }

    fn hold(&self, lane: &mut Lane, signals: &[Syncobj]) -> Result<()> {
        lane.start(&[], signals, |push| push.acquire(self.0.address, 1))
    }

    fn open(&self) {
        self.0.write(0, &[1u32]);
    }
}

/// Runs `check` while a job that signals `signals` is pending, and returns once the job has ended.
fn while_pending(rig: &Rig, signals: &[Syncobj], check: impl FnOnce(&Gate) -> Outcome) -> Outcome {
    let (gate, mut lane) = (Gate::new(rig)?, rig.lane(ChannelKind::Copy)?);
    gate.hold(&mut lane, signals)?;
    // A failed assertion must not leave a channel of a real GPU waiting.
    let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&gate)));
    gate.open();
    lane.run(|_| ())?;
    checked.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn create<const N: usize>(rig: &Rig) -> Result<[Syncobj; N]> {
    let syncobjs = (0..N)
        .map(|_| rig.device.create_syncobj())
        .collect::<Result<Vec<_>, _>>()?;
    Ok(std::array::from_fn(|index| syncobjs[index]))
}

fn poll(rig: &Rig, syncobjs: &[Syncobj]) -> kmd_ioctl::Result<Option<usize>> {
    rig.device.wait_any(syncobjs, Some(Instant::now()))
}

fn marker<'a>(waits: &'a [Syncobj], signals: &'a [Syncobj]) -> Job<'a> {
    Job {
        waits,
        signals,
        ..Job::default()
    }
}

fn the_host_signals_and_resets() -> Outcome {
    let rig = Rig::open()?;
    let [syncobj] = create(&rig)?;
    assert_eq!(poll(&rig, &[syncobj])?, None);
    for _ in 0..2 {
        for _ in 0..2 {
            rig.device.signal_syncobj(syncobj)?;
            assert_eq!(poll(&rig, &[syncobj])?, Some(0));
        }
        for _ in 0..2 {
            rig.device.reset_syncobj(syncobj)?;
            assert_eq!(poll(&rig, &[syncobj])?, None);
        }
    }
    Ok(())
}

fn a_wait_lasts_until_its_deadline() -> Outcome {
    let rig = Rig::open()?;
    let [empty, pending] = create(&rig)?;
    while_pending(&rig, &[pending], |_| {
        for syncobjs in [&[empty][..], &[pending], &[empty, pending]] {
            let deadline = Instant::now() + A_WHILE;
            assert_eq!(rig.device.wait_any(syncobjs, Some(deadline))?, None);
            assert!(Instant::now() >= deadline);
        }
        Ok(())
    })
}

fn a_wait_names_the_first_that_has_finished() -> Outcome {
    let rig = Rig::open()?;
    let all @ [_, pending, third, fourth] = create(&rig)?;
    while_pending(&rig, &[pending], |_| {
        rig.device.signal_syncobj(fourth)?;
        assert_eq!(rig.device.wait_any(&all, None)?, Some(3));
        rig.device.signal_syncobj(third)?;
        assert_eq!(rig.device.wait_any(&all, None)?, Some(2));
        Ok(())
    })?;
    assert_eq!(rig.device.wait_any(&all, None)?, Some(1));
    Ok(())
}

fn unknown_handles_are_refused() -> Outcome {
    let rig = Rig::open()?;
    let mut channel = rig.device.open_channel(ChannelKind::Compute)?;
    let [known, destroyed] = create(&rig)?;
    rig.device.signal_syncobj(known)?;
    rig.device.destroy_syncobj(destroyed)?;
    for unknown in [destroyed, Syncobj(1 << 20)] {
        let results = [
            rig.device.signal_syncobj(unknown),
            rig.device.reset_syncobj(unknown),
            rig.device.destroy_syncobj(unknown),
            poll(&rig, &[known, unknown]).map(drop),
            channel.exec(marker(&[unknown], &[])),
            channel.exec(marker(&[], &[unknown])),
        ];
        assert_eq!(results, [const { Err(Error::UnknownSyncobj) }; 6]);
    }
    let [reborn] = create(&rig)?;
    assert_eq!(poll(&rig, &[reborn])?, None);
    Ok(())
}

fn a_refused_job_changes_nothing() -> Outcome {
    let rig = Rig::open()?;
    let mut channel = rig.device.open_channel(ChannelKind::Compute)?;
    let [empty, out, done] = create(&rig)?;
    assert_eq!(channel.exec(marker(&[empty], &[out])), Err(Error::NoFence));
    assert_eq!(
        channel.exec(marker(&[], &[out, Syncobj(1 << 20)])),
        Err(Error::UnknownSyncobj)
    );
    assert_eq!(channel.exec(marker(&[out], &[])), Err(Error::NoFence));
    channel.exec(marker(&[], &[done]))?;
    rig.wait(done)?;
    assert_eq!(poll(&rig, &[empty, out])?, None);
    Ok(())
}

fn a_job_replaces_the_fence_of_each_signal() -> Outcome {
    let rig = Rig::open()?;
    let both @ [_, signalled] = create(&rig)?;
    rig.device.signal_syncobj(signalled)?;
    while_pending(&rig, &both, |_| {
        assert_eq!(poll(&rig, &both)?, None);
        Ok(())
    })?;
    both.into_iter().try_for_each(|syncobj| rig.wait(syncobj))
}

fn a_signal_replaces_a_pending_fence() -> Outcome {
    let rig = Rig::open()?;
    let all @ [signalled, reset, untouched] = create(&rig)?;
    while_pending(&rig, &all, |_| {
        rig.device.signal_syncobj(signalled)?;
        rig.device.reset_syncobj(reset)?;
        assert_eq!(poll(&rig, &[reset, untouched, signalled])?, Some(2));
        Ok(())
    })?;
    assert_eq!(poll(&rig, &[reset, untouched])?, Some(1));
    Ok(())
}

fn a_waiting_job_keeps_the_fence_that_it_found() -> Outcome {
    let rig = Rig::open()?;
    let (word, mut lane) = (rig.host(&[0u32])?, rig.lane(ChannelKind::Compute)?);
    let [between, waiter_done, behind_done] = create(&rig)?;
    while_pending(&rig, &[between], |_| {
        let write = Release {
            address: word.address,
            value: 1,
            timestamp: false,
        };
        lane.start(&[between], &[waiter_done], |push| push.release_now(write))?;
        lane.start(&[], &[behind_done], |push| push.interrupt())?;
        rig.device.signal_syncobj(between)?;
        rig.device.destroy_syncobj(between)?;
        let deadline = Instant::now() + A_WHILE;
        assert_eq!(
            rig.device
                .wait_any(&[waiter_done, behind_done], Some(deadline))?,
            None
        );
        assert_eq!(word.read::<u32>(0, 1), [0]);
        Ok(())
    })?;
    rig.wait(behind_done)?;
    assert_eq!(
        (poll(&rig, &[waiter_done])?, word.read::<u32>(0, 1)[0]),
        (Some(0), 1)
    );
    Ok(())
}

fn a_job_may_wait_on_what_it_signals() -> Outcome {
    let rig = Rig::open()?;
    let mut channel = rig.device.open_channel(ChannelKind::Compute)?;
    let baton @ [syncobj] = create(&rig)?;
    while_pending(&rig, &baton, |_| {
        channel.exec(marker(&baton, &baton))?;
        assert_eq!(
            rig.device
                .wait_any(&baton, Some(Instant::now() + A_WHILE))?,
            None
        );
        Ok(())
    })?;
    rig.wait(syncobj)
}

fn a_sleeper_is_woken_by_the_host_and_by_a_later_job() -> Outcome {
    let rig = Rig::open()?;
    let device = &*rig.device;
    let sleep_through = |syncobjs: &[Syncobj], wake: &mut dyn FnMut() -> Outcome| {
        thread::scope(|scope| {
            let deadline = Instant::now() + PATIENCE;
            let sleeper = scope.spawn(move || device.wait_any(syncobjs, Some(deadline)));
            thread::sleep(A_WHILE);
            wake()?;
            let woken_by = sleeper.join().expect("the sleeper only waits")?;
            assert!(
                Instant::now() < deadline,
                "the sleeper found out at its deadline"
            );
            anyhow::Ok(woken_by)
        })
    };
    let mut channel = device.open_channel(ChannelKind::Compute)?;
    let [never, by_host, by_job, beside_a_job, pending] = create(&rig)?;
    assert_eq!(
        sleep_through(&[never, by_host], &mut || Ok(
            device.signal_syncobj(by_host)?
        ))?,
        Some(1)
    );
    assert_eq!(
        sleep_through(&[never, by_job], &mut || Ok(
            channel.exec(marker(&[], &[by_job]))?
        ))?,
        Some(1)
    );
    while_pending(&rig, &[pending], |gate| {
        let signal = &mut || Ok(device.signal_syncobj(beside_a_job)?);
        assert_eq!(sleep_through(&[pending, beside_a_job], signal)?, Some(1));
        let end_the_job = &mut || {
            gate.open();
            Ok(())
        };
        assert_eq!(sleep_through(&[never, pending], end_the_job)?, Some(1));
        Ok(())
    })
}

fn dropping_a_channel_finishes_its_fences() -> Outcome {
    let rig = Rig::open()?;
    let mut channel = rig.device.open_channel(ChannelKind::Compute)?;
    let signals: [_; 20] = create(&rig)?;
    signals
        .chunks(1)
        .try_for_each(|signal| channel.exec(marker(&[], signal)))?;
    drop(channel);
    for signal in signals.chunks(1) {
        assert_eq!(poll(&rig, signal)?, Some(0));
    }
    Ok(())
}
