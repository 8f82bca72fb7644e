//! Passes over loops.

use super::Context;
use crate::analysis::{Cfg, Dominators, Loops};
use crate::*;

/// A function's loops, each with a preheader and one edge back.
pub struct Nest {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl Nest {
    fn analyse(f: &Function) -> Nest {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Nest {
            cfg,
            dominators,
            loops,
        }
    }

    /// Adds the blocks that the shape needs.
    pub fn new(f: &mut Function) -> Nest {
        let nest = Nest::analyse(f);
        f.clear_unreachable(&nest.cfg);
        let blocks = f.blocks.len();
        for (id, each) in nest.loops.loops.iter().enumerate() {
            let (back, entering): (Vec<_>, Vec<_>) = nest
                .cfg
                .preds(each.header)
                .iter()
                .partition(|&&pred| nest.loops.contains(id, pred));
            for (preds, is_shaped) in [
                (&entering, nest.loops.preheader(id, &nest.cfg).is_some()),
                (&back, back.len() == 1),
            ] {
                if !is_shaped {
                    let forwarder = f.add_forwarder(each.header);
                    preds
                        .iter()
                        .for_each(|&pred| f.retarget(pred, each.header, forwarder));
                }
            }
        }
        if f.blocks.len() == blocks {
            nest
        } else {
            Nest::analyse(f)
        }
    }
}

pub fn shape_loops(f: &mut Function, _: &Context) -> bool {
    Nest::new(f);
    false
}
