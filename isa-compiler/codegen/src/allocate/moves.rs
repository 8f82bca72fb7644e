//! Turns copies that happen at once into steps that the chip can take one by one.

use isa_sm90::RegFile;
use rustc_hash::FxHashMap;

use super::{Allocation, Place};
use crate::mir::{Kind, Var};

#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// If either end is a slot, the other is a vector register.
    Copy { dst: Place, src: Place },
    /// Of two vector registers or two predicates.
    Swap(Place, Place),
}

impl Allocation {
    /// The steps for `copies`, each a destination and a source.
    pub(super) fn moves(&self, copies: impl IntoIterator<Item = (Var, Var)>) -> Vec<Move> {
        let places = copies
            .into_iter()
            .map(|(dst, src)| (self.place(dst), self.place(src)));
        let copies: Vec<_> = places.filter(|(dst, src)| dst != src).collect();
        let mut sources: FxHashMap<Place, Place> = copies.iter().copied().collect();
        let mut readers: FxHashMap<Place, u32> = FxHashMap::default();
        for (_, src) in &copies {
            *readers.entry(*src).or_default() += 1;
        }

        let mut moves = Vec::new();
        for &(mut dst, _) in &copies {
            while readers.get(&dst).is_none_or(|&count| count == 0)
                && let Some(src) = sources.remove(&dst)
            {
                self.copy(dst, src, &mut moves);
                readers.entry(src).and_modify(|count| *count -= 1);
                dst = src;
            }
        }
        for &(first, _) in &copies {
            let cycle: Vec<_> =
                std::iter::successors(Some(first), |dst| sources.remove(dst)).collect();
            if let [cycle @ .., _] = &cycle[..]
                && !cycle.is_empty()
            {
                self.rotate(cycle, &mut moves);
            }
        }
        moves
    }

    /// Each place takes the value of the next, and the last that of the first.
    fn rotate(&self, cycle: &[Place], moves: &mut Vec<Move>) {
        if cycle
            .iter()
            .all(|place| place.kind == cycle[0].kind && place.kind != Kind::Slot)
        {
            moves.extend(cycle.windows(2).map(|pair| Move::Swap(pair[0], pair[1])));
            return;
        }
        let saved = self.scratch(1);
        self.copy(saved, cycle[0], moves);
        for pair in cycle.windows(2) {
            self.copy(pair[0], pair[1], moves);
        }
        self.copy(cycle[cycle.len() - 1], saved, moves);
    }

    fn copy(&self, dst: Place, src: Place, moves: &mut Vec<Move>) {
        let kinds = [dst.kind, src.kind];
        if kinds.contains(&Kind::Slot) && !kinds.contains(&Kind::VECTOR) {
            let scratch = self.scratch(0);
            moves.push(Move::Copy { dst: scratch, src });
            moves.push(Move::Copy { dst, src: scratch });
        } else {
            moves.push(Move::Copy { dst, src });
        }
    }

    fn scratch(&self, number: u32) -> Place {
        Place {
            kind: Kind::Register(RegFile::R),
            index: self.registers + number,
        }
    }
}
