//! Mistakes in command buffers that the chip would punish late, rarely or in silence.

use kmd_ioctl::hopper::methods::{compute, copy, host};
use kmd_ioctl::hopper::{Copy2d, FillPattern, Launch, PrivateMemory, Release, qmd};
use kmd_ioctl::{ChannelKind, Domain, LARGE_PAGE};

use crate::kernels::multiply;
use crate::rig::{BASE, Rig, UNMAPPED, release};

fn doubling(rig: &Rig) -> Launch {
    rig.launch_of(&multiply(2, 1), rig.place(&[0u32]))
}

#[test]
fn unknown_methods_and_bits_fault() {
    let rig = Rig::new();
    for (subchannel, method, value, cause) in [
        (host::SUBCHANNEL, 0x84, 0, "unknown host method 0x84"),
        (
            compute::SUBCHANNEL,
            0x1234,
            0,
            "unknown compute method 0x1234",
        ),
        (copy::SUBCHANNEL, 0x114, 0, "unknown copy method 0x114"),
        (2, 0x200, 0, "subchannel 2, which has no class"),
        (host::SUBCHANNEL, host::WFI, 8, "WFI has unknown bits 0x8"),
        (
            compute::SUBCHANNEL,
            compute::INVALIDATE_SHADER_CACHES,
            2,
            "CACHES has unknown bits 0x2",
        ),
        (
            copy::SUBCHANNEL,
            copy::LAUNCH_DMA,
            1 << 12,
            "LAUNCH_DMA has unknown bits 0x1000",
        ),
        (
            host::SUBCHANNEL,
            host::SEM_EXECUTE,
            1,
            "SEM_ADDR was never set",
        ),
    ] {
        rig.lane()
            .expect_fault(cause, |push| push.methods(subchannel, method, [value]));
    }
}

#[test]
fn a_class_needs_its_object_and_its_subchannel() {
    let rig = Rig::new();
    rig.bare_lane(ChannelKind::Copy)
        .expect_fault("no object of class 0xcbc0", |push| push.start_compute(0, 0));
    rig.bare_lane(ChannelKind::Compute)
        .expect_fault("subchannel 1, which has no class", |push| {
            push.wait_for_launches()
        });
}

#[test]
fn every_engine_faults_on_an_unmapped_address_and_names_it() {
    let rig = Rig::new();
    let at = |page: u64| {
        (
            UNMAPPED + page * 4096,
            format!("{:#x}", UNMAPPED + page * 4096),
        )
    };
    let [
        semaphore,
        source,
        target,
        fill,
        descriptor,
        bank,
        data,
        report,
    ] = [1, 2, 3, 4, 5, 6, 7, 8].map(at);
    rig.lane().expect_fault(&semaphore.1, |push| {
        push.release_now(release(semaphore.0, 1))
    });
    rig.lane().expect_fault(&source.1, |push| {
        push.copy(Copy2d::linear(source.0, BASE, 4))
    });
    rig.lane().expect_fault(&target.1, |push| {
        push.copy(Copy2d::linear(BASE, target.0, 4))
    });
    rig.lane().expect_fault(&fill.1, |push| {
        push.fill(fill.0, 4, FillPattern::new(&[0]).unwrap())
    });
    rig.lane()
        .expect_fault(&descriptor.1, |push| push.launch(descriptor.0));
    for (cause, launch) in [
        (
            bank.1,
            Launch {
                bank: bank.0,
                ..doubling(&rig)
            },
        ),
        (data.1, rig.launch_of(&multiply(2, 1), data.0)),
        (
            report.1,
            Launch {
                release: Some(release(report.0, 1)),
                ..doubling(&rig)
            },
        ),
    ] {
        rig.lane()
            .expect_fault(&cause, |push| push.launch(rig.qmd(launch)));
    }
}

#[test]
fn misaligned_reports_and_malformed_copies_fault() {
    let rig = Rig::new();
    let words = rig.place(&[0u32; 64]);
    let report = Release {
        timestamp: true,
        ..release(words + 8, 1)
    };
    rig.lane()
        .expect_fault("is not a multiple of 16", |push| push.release_now(report));
    rig.lane().expect_fault("overlaps itself", |push| {
        push.copy(Copy2d::linear(words, words + 4, 8))
    });
    rig.lane().expect_fault("exceeds its pitch", |push| {
        push.copy(Copy2d {
            to_pitch: 8,
            lines: 2,
            ..Copy2d::linear(words, words + 64, 8)
        })
    });
}

#[test]
fn wrong_qmd_fields_fault() {
    let rig = Rig::new();
    for (field, value, cause) in [
        (
            qmd::Field {
                name: "",
                low: 2000,
                bits: 1,
            },
            1u32,
            "unknown bit 2000",
        ),
        (qmd::QMD_MAJOR_VERSION, 3, "QMD_MAJOR_VERSION cannot be 0x3"),
        (
            qmd::SHARED_MEMORY_SIZE,
            9 << 10,
            "MIN_SM_CONFIG_SHARED_MEM_SIZE cannot be",
        ),
        (qmd::CWD_MEMBAR_TYPE, 0, "CWD_MEMBAR_TYPE cannot be 0x0"),
        (
            qmd::CONSTANT_BUFFER0_INVALIDATE,
            0,
            "nothing invalidated the constant cache",
        ),
        (
            qmd::INVALIDATE_SHADER_DATA_CACHE,
            0,
            "nothing invalidated the data cache",
        ),
    ] {
        let mut wrong = doubling(&rig).encode();
        let lane = rig.lane();
        lane.run(|push| push.launch(rig.place(&[wrong])));
        wrong.set(field, value);
        lane.expect_fault(cause, |push| push.launch(rig.place(&[wrong])));
    }
}

#[test]
fn new_code_needs_the_instruction_cache_invalidated() {
    let rig = Rig::new();
    let word = rig.place(&[1u32]);
    let launch = rig.launch_of(&multiply(2, 1), word);
    let qmd = rig.qmd(launch);
    rig.bare_lane(ChannelKind::Compute).expect_fault(
        "never invalidated the instruction cache",
        |push| {
            push.start_compute(0xfe << 32, 0xff << 32);
            push.launch(qmd);
        },
    );

    let lane = rig.lane();
    lane.run(|push| push.launch(qmd));
    rig.write(launch.code, &multiply(5, 1));
    lane.run(|push| {
        push.invalidate_shader_caches();
        push.launch(qmd);
    });
    assert_eq!(rig.word(word), 16);
    rig.write(launch.code, &multiply(7, 1));
    lane.expect_fault("still holds other code", |push| push.launch(qmd));
}

#[test]
fn a_launch_that_overwrites_its_own_bank_faults() {
    let rig = Rig::new();
    let launch = doubling(&rig);
    rig.write(launch.bank, &[launch.bank]);
    rig.lane()
        .expect_fault("constant bank was changed", |push| {
            push.launch(rig.qmd(launch))
        });
}

#[test]
fn private_memory_needs_a_backing_for_the_whole_chip() {
    let rig = Rig::new();
    let qmd = rig.qmd(Launch {
        private_bytes: 32,
        ..doubling(&rig)
    });
    let [enough, too_little] = [32, 16].map(PrivateMemory::for_threads_of);
    let backing = 1 << 36;
    let _memory = rig
        .device
        .allocate(Domain::Video, backing, enough.total_bytes())
        .unwrap();
    let launch_with = |address, size| {
        move |push: &mut kmd_ioctl::hopper::PushBuffer| {
            push.set_private_memory(address, size);
            push.launch(qmd);
        }
    };
    rig.lane().run(launch_with(backing, enough));
    rig.lane()
        .expect_fault("SET_SHADER_LOCAL_MEMORY was never set", |push| {
            push.launch(qmd)
        });
    rig.lane().expect_fault(
        "too few for threads of 32",
        launch_with(backing, too_little),
    );
    rig.lane().expect_fault(
        "local memory: address",
        launch_with(backing + LARGE_PAGE, enough),
    );
    rig.lane()
        .expect_fault("changes state under a running launch", |push| {
            launch_with(backing, enough)(push);
            push.set_private_memory(backing, too_little);
        });
}
