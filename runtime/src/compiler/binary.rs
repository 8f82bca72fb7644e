//! Program binaries. `docs/support.md` gives the format, which every later release must read.

use super::{Options, Rules};

const MAGIC: &[u8; 8] = b"KATYDID\0";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    Object = 1,
    Library = 2,
    Executable = 4,
}

/// One translation unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    pub rules: Rules,
    /// Values of specialisation constants, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
    pub spirv: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    pub kind: BinaryKind,
    pub units: Vec<Unit>,
}

type StoredUnit = (u32, Vec<(u32, Vec<u8>)>, Vec<u8>);

impl Binary {
    pub fn of(kind: BinaryKind, unit: Unit) -> Self {
        let units = vec![unit];
        Self { kind, units }
    }

    /// Gathers the units of `inputs` as `clLinkProgram` does.
    pub fn gather<'a>(inputs: impl IntoIterator<Item = &'a Self>, options: &Options) -> Self {
        let mut units: Vec<Unit> = (inputs.into_iter())
            .flat_map(|input| input.units.clone())
            .collect();
        for unit in &mut units {
            if !unit.rules.contains(Rules::SEALED) {
                unit.rules |= options.rules;
            }
            if options.create_library && !options.enable_link_options {
                unit.rules |= Rules::SEALED;
            }
        }
        let kind = match options.create_library {
            true => BinaryKind::Library,
            false => BinaryKind::Executable,
        };
        Self { kind, units }
    }

    pub fn rules(&self) -> Rules {
        let rules = self.units.iter().map(|unit| unit.rules);
        rules.reduce(Rules::meet).unwrap_or_default()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let units: Vec<_> = (self.units.iter())
            .map(|unit| (unit.rules.bits(), &unit.constants, &unit.spirv))
            .collect();
        let mut bytes = borsh::to_vec(&(MAGIC, VERSION, self.kind as u32, units))
            .expect("SPIR-V modules are smaller than 4 GiB");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn is_binary(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    /// The error says why the bytes are refused.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, &'static str> {
        const DAMAGED: &str = "the program binary is truncated or damaged";
        if !Self::is_binary(bytes) {
            return Err("the program binary is not Katydid's");
        }
        let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED);
        }
        let (version, body) = (checked.get(MAGIC.len()..))
            .and_then(<[u8]>::split_first_chunk)
            .ok_or(DAMAGED)?;
        if u32::from_le_bytes(*version) != VERSION {
            return Err("the program binary is from a later release of Katydid");
        }
        let (kind, units): (u32, Vec<StoredUnit>) = borsh::from_slice(body).or(Err(DAMAGED))?;
        let kind = [
            BinaryKind::Object,
            BinaryKind::Library,
            BinaryKind::Executable,
        ]
        .into_iter()
        .find(|known| *known as u32 == kind)
        .ok_or(DAMAGED)?;
        let units = units.into_iter().map(|(rules, constants, spirv)| Unit {
            rules: Rules::from_bits_truncate(rules),
            constants,
            spirv,
        });
        let units = units.collect();
        Ok(Self { kind, units })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::Stage;

    fn sample() -> Binary {
        let unit = Unit {
            rules: Rules::MAD_ENABLE,
            constants: vec![(7, vec![1, 2])],
            spirv: (0..40).collect(),
        };
        Binary {
            kind: BinaryKind::Object,
            units: vec![unit.clone(), unit],
        }
    }

    #[test]
    fn a_binary_reads_back_whole_and_only_whole() {
        let bytes = sample().to_bytes();
        assert_eq!(Binary::from_bytes(&bytes), Ok(sample()));
        for at in 0..bytes.len() {
            assert!(Binary::from_bytes(&bytes[..at]).is_err());
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            assert!(Binary::from_bytes(&damaged).is_err());
        }
    }

    #[test]
    fn damage_behind_a_right_checksum_is_refused_or_read_as_written() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut refused = 0;
        for _ in 0..20_000 {
            let mut bytes = sample().to_bytes();
            bytes.truncate(bytes.len() - 4);
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            match Binary::from_bytes(&bytes) {
                Ok(binary) => assert_eq!(binary.to_bytes().len(), bytes.len()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 1000);
    }

    #[test]
    fn link_options_reach_a_library_only_if_it_enabled_them() {
        let link = |input: &Binary, text: &str| {
            let options = Options::parse(text.as_bytes(), Stage::Link).unwrap();
            Binary::gather([input], &options)
        };
        let flushes = |text| {
            let program = link(&link(&sample(), text), "-cl-denorms-are-zero");
            program.rules().contains(Rules::DENORMS_ARE_ZERO)
        };
        assert!(!flushes("-create-library"));
        assert!(flushes("-create-library -enable-link-options"));
    }
}
