//! The rule that we emit only what ptxas emits: that a word disassembles does not show it runs.
//!
//! An instruction's form is a set of traits: its opcode with the placing of its sources, each of
//! its modifiers, and each thing done to a source. `forms.txt` lists the traits that ptxas gives
//! our corpus, a line for each mnemonic, and a test keeps that list true.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::Instruction;

/// The mnemonic, and the traits of the form.
pub fn traits(instruction: &Instruction) -> (String, Vec<String>) {
    let listing = instruction.listing(0);
    let opcode = instruction
        .encode()
        .map_or("unencodable".to_owned(), |word| {
            format!("{:03x}", word & 0xfff)
        });
    let all = [opcode]
        .into_iter()
        .chain(listing.modifiers)
        .chain(listing.operand_traits);
    (listing.name, all.filter(|name| !name.is_empty()).collect())
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("ptxas was never seen to emit `{instruction}`: it has the trait {unseen}")]
pub struct UnseenForm {
    pub instruction: String,
    pub unseen: String,
}

/// Accepts an instruction if ptxas was seen to emit every trait of its form.
pub fn check(instruction: &Instruction) -> Result<(), UnseenForm> {
    static SEEN: LazyLock<HashSet<(&str, &str)>> = LazyLock::new(|| {
        let lines = include_str!("forms.txt")
            .lines()
            .filter_map(|line| line.split_once(' '));
        lines
            .flat_map(|(name, traits)| traits.split(' ').map(move |one| (name, one)))
            .collect()
    });
    let (name, traits) = traits(instruction);
    match traits
        .into_iter()
        .find(|one| !SEEN.contains(&(name.as_str(), one.as_str())))
    {
        Some(unseen) => Err(UnseenForm {
            instruction: instruction.to_string(),
            unseen,
        }),
        None => Ok(()),
    }
}
