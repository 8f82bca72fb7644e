//! Program binaries, as `clCreateProgramWithBinary` and `clBuildProgram` take them.

use std::path::Path;

use fastrand::Rng;
use katydid::compiler::{self, Binary, BinaryKind, Log, Rules};

use crate::{Reach, assert_blames_the_input, damage, module};

/// One binary in this many that load goes on to be built.
const BUILT_SHARE: u32 = 8;
const MAX_UNITS: usize = 4;

pub fn check(bytes: &[u8]) -> Reach {
    let Ok(binary) = Binary::from_bytes(bytes) else {
        return Reach::Refused;
    };
    assert_eq!(Binary::from_bytes(&binary.to_bytes()).as_ref(), Ok(&binary));
    // Without the checksum, which makes the CRC of the whole a constant.
    if !crc32fast::hash(&bytes[..bytes.len() - 4]).is_multiple_of(BUILT_SHARE) {
        return Reach::Parsed;
    }
    let mut log = Log::default();
    if compiler::link(Path::new(""), &binary, &mut log).is_err() {
        assert_blames_the_input(&log.0);
        return Reach::Parsed;
    }
    Reach::Compiled
}

pub fn mutate(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    if let Some(mut binary) = Binary::from_bytes(bytes).ok().filter(|_| rng.bool()) {
        edit(&mut binary, rng);
        return binary.to_bytes();
    }
    let mut bytes = bytes[..bytes.len().saturating_sub(4)].to_vec();
    // The lengths and counts are near the ends, and SPIR-V is between them.
    let at = match rng.u32(..4) {
        0 => rng.usize(..=bytes.len()),
        1 => bytes.len().saturating_sub(rng.usize(..64)),
        _ => rng.usize(..64),
    };
    damage(&mut bytes, at, rng);
    let checksum = crc32fast::hash(&bytes) ^ u32::from(rng.u32(..64) == 0);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

fn edit(binary: &mut Binary, rng: &mut Rng) {
    let units = &mut binary.units;
    let Some(at) = rng.choice(0..units.len()) else {
        return;
    };
    match rng.u32(..12) {
        0 => _ = units.remove(at),
        1 if units.len() < MAX_UNITS => units.push(units[at].clone()),
        2 => units.swap(0, at),
        3 => {
            binary.kind = [
                BinaryKind::Object,
                BinaryKind::Library,
                BinaryKind::Executable,
            ][rng.usize(..3)]
        }
        4 | 5 => units[at].rules = Rules::from_bits_truncate(rng.u32(..)),
        6 => {
            let mut value = (rng.i128(..) >> rng.u32(..128)).to_le_bytes().to_vec();
            value.truncate([0, 1, 2, 4, 4, 8, 16][rng.usize(..7)]);
            units[at].constants.push((rng.u32(..4), value));
        }
        7 => _ = units[at].constants.pop(),
        _ => units[at].spirv = module::mutate(&units[at].spirv, rng),
    }
}
