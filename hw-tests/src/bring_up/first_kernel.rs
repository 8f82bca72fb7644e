//! One small kernel from our encoder, started in each way that the runtime uses.

use anyhow::Result;
use isa_sm90::{
    AccessSize, Address, Exit, Imad, ImadMode, Instruction, Ldc, Load, Reg, S2r, SpecialReg, Src,
    Store, assemble,
};
use kmd_ioctl::hopper::{Copy2d, Release, Report};
use kmd_ioctl::{ChannelKind, Domain, GpuAddress};

use super::semaphore::release;
use crate::cases;
use crate::clients::{assert_same, noise};
use crate::ladder::{Outcome, Rung};
use crate::rig::{RawLaunch, Rig};

pub fn rung() -> Rung {
    Rung::new(
        "first_kernel",
        "a QMD of ours runs machine code from our encoder",
        cases![
            every_thread_of_a_grid_runs,
            launches_and_copies_take_turns_in_video_memory,
            a_qmd_starts_the_next_and_the_last_releases,
        ],
    )
}

const GROUP: u32 = 96;
const GROUPS: u32 = 40;
const THREADS: usize = (GROUP * GROUPS) as usize;

/// `words[i] = 3 * words[i] + i`, with the address of `words` at the start of bank 0.
fn code() -> Result<Vec<u8>> {
    let [thread, group, index, word] = [0, 1, 2, 3].map(Reg::R);
    let (pointer, policy) = (Reg::R(4), Reg::UR(4));
    let address = Address {
        base: pointer,
        descriptor: Some(policy),
        ..Default::default()
    };
    let multiply_add = |dst, a: Reg, factor, c: Reg| Imad {
        dst,
        a: a.into(),
        b: Src::imm(factor),
        c: c.into(),
        ..Default::default()
    };
    let constant = |dst, offset| Ldc {
        dst,
        offset,
        size: AccessSize::B64,
        ..Default::default()
    };
    Ok(assemble(&[
        Instruction::new(S2r {
            dst: thread,
            src: SpecialReg::TidX,
        }),
        Instruction::new(S2r {
            dst: group,
            src: SpecialReg::CtaIdX,
        }),
        Instruction::new(constant(pointer, 0)),
        Instruction::new(constant(policy, 8)),
        Instruction::new(Imad {
            signed: true,
            ..multiply_add(index, group, GROUP, thread)
        }),
        Instruction::new(Imad {
            mode: ImadMode::Wide,
            ..multiply_add(pointer, index, 4, pointer)
        }),
        Instruction::new(Load {
            dst: word,
            address,
            ..Default::default()
        }),
        Instruction::new(Imad {
            signed: true,
            ..multiply_add(word, word, 3, index)
        }),
        Instruction::new(Store {
            address,
            data: word,
            ..Default::default()
        }),
        Instruction::new(Exit::default()),
    ])?)
}

fn after_launches(words: &[u32], launches: usize) -> Vec<u32> {
    let run = |(index, &word): (u32, &u32)| {
        (0..launches).fold(word, |w, _| w.wrapping_mul(3).wrapping_add(index))
    };
    (0..).zip(words).map(run).collect()
}

fn with_launch<T>(words: GpuAddress, use_it: impl FnOnce(&RawLaunch) -> Result<T>) -> Result<T> {
    use_it(&RawLaunch {
        code: &code()?,
        bank: bytemuck::bytes_of(&[words, 0]),
        grid: [GROUPS, 1, 1],
        block: [GROUP, 1, 1],
        ..Default::default()
    })
}

fn every_thread_of_a_grid_runs() -> Outcome {
    let rig = Rig::open()?;
    let start = noise::<u32>(1, THREADS + 1);
    let words = rig.host(&start)?;
    with_launch(words.address, |launch| {
        rig.lane(ChannelKind::Compute)?.launch(launch)
    })?;
    assert_same(
        &words.read(0, THREADS),
        &after_launches(&start[..THREADS], 1),
        "the words",
    );
    assert_eq!(
        words.read::<u32>(0, THREADS + 1).last(),
        start.last(),
        "the word after them"
    );
    Ok(())
}

fn launches_and_copies_take_turns_in_video_memory() -> Outcome {
    let rig = Rig::open()?;
    let start = noise::<u32>(2, THREADS);
    let (words, bytes) = (rig.host(&start)?, size_of_val(&*start) as u32);
    let video = rig.allocate(Domain::Video, bytes.into())?;
    let load = || with_launch(video.address, |launch| rig.load(launch, |_| {}));
    let launches = [load()?, load()?];
    rig.lane(ChannelKind::Compute)?.run(|push| {
        push.invalidate_shader_caches();
        push.copy(Copy2d::linear(words.address, video.address, bytes));
        push.wait_for_idle();
        push.launch(launches[0].qmd);
        push.wait_for_launches();
        push.launch(launches[1].qmd);
        push.wait_for_idle();
        push.copy(Copy2d::linear(video.address, words.address, bytes));
    })?;
    assert_same(
        &words.read(0, THREADS),
        &after_launches(&start, 2),
        "the words",
    );
    Ok(())
}

fn a_qmd_starts_the_next_and_the_last_releases() -> Outcome {
    let rig = Rig::open()?;
    let start = noise::<u32>(3, THREADS);
    let (words, report) = (rig.host(&start)?, rig.host(&[Report::default()])?);
    let done = Release {
        timestamp: true,
        ..release(&report, 0, 11)
    };
    let last = with_launch(words.address, |launch| {
        rig.load(launch, |qmd| qmd.release = Some(done))
    })?;
    let first = with_launch(words.address, |launch| {
        rig.load(launch, |qmd| qmd.then = Some(last.qmd))
    })?;
    let before = rig.device.time()?;
    rig.lane(ChannelKind::Compute)?.run(|push| {
        push.invalidate_shader_caches();
        push.launch(first.qmd);
    })?;
    let report = report.read::<Report>(0, 1)[0];
    assert_eq!(report.value, 11);
    assert!(
        (before..=rig.device.time()?).contains(&report.nanoseconds),
        "{report:?}"
    );
    assert_same(
        &words.read(0, THREADS),
        &after_launches(&start, 2),
        "the words",
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn nvdisasm_reads_the_kernel_that_we_meant() {
        let expected = [
            "S2R R0, SR_TID.X",
            "S2R R1, SR_CTAID.X",
            "LDC.64 R4, c[0x0][RZ]",
            "ULDC.64 UR4, c[0x0][0x8]",
            "IMAD R2, R1, 0x60, R0",
            "IMAD.WIDE.U32 R4, R2, 0x4, R4",
            "LDG.E R3, desc[UR4][R4.64]",
            "IMAD R3, R3, 0x3, R2",
            "STG.E desc[UR4][R4.64], R3",
            "EXIT",
        ];
        assert_eq!(
            isa_oracle::nvdisasm(&super::code().unwrap())[..expected.len()],
            expected
        );
    }
}
