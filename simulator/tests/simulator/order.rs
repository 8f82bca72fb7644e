//! Work that nothing orders comes out differently from seed to seed, and ordered work never does.

use std::collections::BTreeSet;

use kmd_ioctl::GpuAddress;
use kmd_ioctl::hopper::{FillPattern, Launch, PushBuffer};

use crate::kernels::multiply;
use crate::rig::{Rig, release};

/// What becomes of a word that starts as 1, over many seeds.
fn outcomes(work: impl Fn(&Rig, GpuAddress)) -> BTreeSet<u32> {
    let outcome = |seed| {
        let rig = Rig::seeded(seed);
        let word = rig.place(&[1u32]);
        work(&rig, word);
        rig.word(word)
    };
    (0..40).map(outcome).collect()
}

fn times(rig: &Rig, word: GpuAddress, factor: u32) -> Launch {
    rig.launch_of(&multiply(factor, 1), word)
}

const TWO_THEN_THREE: u32 = 10;
const THREE_THEN_TWO: u32 = 9;

#[test]
fn launches_of_a_channel_are_ordered_only_by_a_wait() {
    let with = |between: fn(&mut PushBuffer, GpuAddress)| {
        outcomes(|rig, word| {
            let flag = rig.place(&[0u32]);
            rig.lane().run(|push| {
                push.launch(rig.qmd(Launch {
                    second_release: Some(release(flag, 1)),
                    ..times(rig, word, 2)
                }));
                between(push, flag);
                push.launch(rig.qmd(times(rig, word, 3)));
            })
        })
    };
    assert!(with(|_, _| ()).is_superset(&[TWO_THEN_THREE, THREE_THEN_TWO].into()));
    assert_eq!(
        with(|push, _| push.wait_for_launches()),
        [TWO_THEN_THREE].into()
    );
    assert_eq!(
        with(|push, _| push.wait_for_idle()),
        [TWO_THEN_THREE].into()
    );
    assert_eq!(
        with(|push, flag| push.acquire(flag, 1)),
        [TWO_THEN_THREE].into()
    );
}

#[test]
fn a_dependent_qmd_follows_its_parent() {
    let chained = outcomes(|rig, word| {
        let then = Some(rig.qmd(times(rig, word, 3)));
        rig.lane().run(|push| {
            push.launch(rig.qmd(Launch {
                then,
                ..times(rig, word, 2)
            }))
        });
    });
    assert_eq!(chained, [TWO_THEN_THREE].into());
}

#[test]
fn a_copy_is_not_ordered_against_a_launch() {
    let found = outcomes(|rig, word| {
        rig.lane().run(|push| {
            push.fill(word, 4, FillPattern::new(&5u32.to_le_bytes()).unwrap());
            push.launch(rig.qmd(times(rig, word, 2)));
        });
    });
    assert!(found.is_superset(&[5, 11].into()), "{found:?}");
}

#[test]
fn channels_are_ordered_only_by_syncobjs() {
    let with = |ordered: bool| {
        outcomes(|rig, word| {
            let (gate, lanes) = (rig.place(&[0u32]), [rig.lane(), rig.lane(), rig.lane()]);
            let both_queued = lanes[0].start(|push| push.acquire(gate, 1));
            let first = lanes[1].start_after(&[both_queued], |push| {
                push.launch(rig.qmd(times(rig, word, 2)))
            });
            let wait = if ordered { first } else { both_queued };
            let second =
                lanes[2].start_after(&[wait], |push| push.launch(rig.qmd(times(rig, word, 3))));
            rig.write(gate, &[1u32]);
            rig.wait(first);
            rig.wait(second);
        })
    };
    assert!(with(false).is_superset(&[TWO_THEN_THREE, THREE_THEN_TWO].into()));
    assert_eq!(with(true), [TWO_THEN_THREE].into());
}

#[test]
fn racing_launches_interleave() {
    let found = outcomes(|rig, word| {
        let counter = rig.launch_of(&multiply(1, 100), word);
        rig.lane()
            .run(|push| (0..2).for_each(|_| push.launch(rig.qmd(counter))));
    });
    assert!(
        found.iter().any(|&count| count < 201),
        "no update was ever lost: {found:?}"
    );
}

#[test]
fn an_endless_kernel_stops_no_other_channel_and_ends_with_its_own() {
    let rig = Rig::new();
    let (busy, other) = (rig.lane(), rig.lane());
    let [counter, word] = [(); 2].map(|()| rig.place(&[1u32]));
    let endless = Launch {
        grid: [1 << 30, 1 << 15, 1],
        ..times(&rig, counter, 1)
    };
    let running = busy.start(|push| push.launch(rig.qmd(endless)));
    other.run(|push| push.launch(rig.qmd(times(&rig, word, 2))));
    assert_eq!(rig.word(word), 3);
    assert!(!rig.is_finished(running));

    drop(busy);
    assert!(rig.is_finished(running));
    let count = rig.word(counter);
    other.run(|push| push.launch(rig.qmd(times(&rig, word, 2))));
    assert_eq!(rig.word(counter), count);
}
