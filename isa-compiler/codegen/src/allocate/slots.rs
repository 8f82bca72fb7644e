//! Shares words of private memory among spilled values.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bundles::Bundles;
use crate::liveness::Liveness;
use crate::mir::{Function, Kind};

/// Records each slot's index, and gives how many there are.
pub fn assign(function: &mut Function, indices: &mut Vec<u32>) -> u32 {
    if function.vars.of_kind(Kind::Slot).next().is_none() {
        return 0;
    }
    let liveness = Liveness::new(function);
    let bundles = Bundles::new(function, &liveness, Kind::Slot);
    let all = bundles.bundles.iter().enumerate();
    let mut spans: Vec<_> = all.map(|(at, bundle)| (bundle.span(), at)).collect();
    spans.retain(|(span, _)| !span.is_empty());
    spans.sort_by_key(|(span, _)| span.start);

    let mut words = vec![0; bundles.bundles.len()];
    let mut by_end: BinaryHeap<Reverse<(u32, u32)>> = BinaryHeap::new();
    for (span, bundle) in spans {
        words[bundle] = match by_end.peek() {
            Some(&Reverse((end, word))) if end <= span.start => {
                by_end.pop();
                word
            }
            _ => by_end.len() as u32,
        };
        by_end.push(Reverse((span.end, words[bundle])));
    }
    bundles.record(&words, function.vars.len(), indices);
    by_end.len() as u32
}
