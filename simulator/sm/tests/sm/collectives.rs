//! What lanes do together, and atomics, against the host.

use crate::integers::operand;
use crate::snippets::{Operands, Snippets};

fn word(warp: &[Operands], lane: usize) -> u64 {
    warp[lane][0] & 0xffff_ffff
}

fn ballot(holds: impl Fn(usize) -> bool) -> u64 {
    (0..32).map(|lane| u64::from(holds(lane)) << lane).sum()
}

#[test]
fn shuffles_votes_and_reductions() {
    let mut s = Snippets::default();
    s.across_lanes("shfl.sync.idx.b32 %d32, %a32, %b32, 0x181f, -1", |w, l| {
        word(w, l & 24 | w[l][1] as usize & 7)
    });
    s.across_lanes("shfl.sync.up.b32 %d32, %a32, 3, 0x1000, -1", |w, l| {
        word(w, if l % 16 < 3 { l } else { l - 3 })
    });
    s.across_lanes("shfl.sync.down.b32 %x32|%dp, %a32, 5, 31, -1", |_, l| {
        (l < 27).into()
    });
    s.across_lanes("shfl.sync.bfly.b32 %d32, %a32, 9, 31, -1", |w, l| {
        word(w, l ^ 9)
    });
    s.across_lanes(
        "setp.lt.u64 %p, %a, %b; vote.sync.ballot.b32 %d32, %p, -1",
        |w, _| ballot(|l| w[l][0] < w[l][1]),
    );
    s.across_lanes(
        "setp.ne.u32 %p, %a32, 1; vote.sync.all.pred %dp, %p, -1",
        |w, _| (ballot(|l| word(w, l) == 1) == 0).into(),
    );
    s.across_lanes("redux.sync.add.u32 %d32, %a32, -1", |w, _| {
        (0..32).map(|l| word(w, l)).sum::<u64>() & 0xffff_ffff
    });
    s.across_lanes("redux.sync.min.s32 %d32, %a32, -1", |w, _| {
        (0..32)
            .map(|l| word(w, l))
            .min_by_key(|&x| x as i32)
            .unwrap()
    });
    s.across_lanes("match.any.sync.b32 %d32, %a32, -1", |w, own| {
        ballot(|l| word(w, l) == word(w, own))
    });
    s.across_lanes("mov.u32 %d32, %lanemask_le", |_, own| ballot(|l| l <= own));
    s.across_lanes(
        "setp.lt.u64 %p, %a, %b; vote.sync.ballot.b32 %x32, %p, -1; mov.u32 %d32, 7;
         @!%p bra skip; redux.sync.xor.b32 %d32, %a32, %x32; skip: bar.warp.sync -1",
        |w, own| {
            let takes_part = |&l: &usize| w[l][0] < w[l][1];
            if takes_part(&own) {
                (0..32)
                    .filter(takes_part)
                    .fold(0, |all, l| all ^ word(w, l))
            } else {
                7
            }
        },
    );
    s.check(operand);
}

#[test]
fn jump_table() {
    let mut s = Snippets::default();
    s.exact(
        "and.b32 %x32, %a32, 3; table: .branchtargets zero, one, two, three; brx.idx %x32, table;
         zero: add.u64 %d, %b, %c; bra join; one: mul.lo.u64 %d, %b, %c; bra join;
         two: xor.b64 %d, %b, %c; bra join; three: sub.u64 %d, %b, %c; join: not.b64 %d, %d",
        |[a, b, c]| {
            ![
                b.wrapping_add(c),
                b.wrapping_mul(c),
                b ^ c,
                b.wrapping_sub(c),
            ][a as usize & 3]
        },
    );
    s.check(operand);
}

/// Each thread has a cell to itself, so the result is the value that the atomic leaves there.
#[test]
fn atomics_in_global_shared_and_generic_memory() {
    let global = "ld.param.u64 %y, [results]; mad.wide.u32 %y, %thread, 8, %y";
    let shared = ".shared .b64 cells[64]; mov.u64 %y, cells; mov.u32 %y32, %tid.x; mad.wide.u32 %y, %y32, 8, %y";
    let either = format!(
        "{shared}; cvta.shared.u64 %x, %y; {global}; setp.lt.u64 %p, %b, %c; selp.b64 %y, %x, %y, %p"
    );
    let mut s = Snippets::default();
    for (space, cell) in [(".global", global), (".shared", shared), ("", &either)] {
        let mut case = |operation: &str, host: fn(Operands) -> u64| {
            let (suffix, bits) = if operation.contains("64") {
                ("", 64)
            } else {
                ("32", 32)
            };
            let third = if operation.contains("cas") {
                format!(", %c{suffix}")
            } else {
                String::new()
            };
            let ptx = format!(
                "{cell}; st{space}.b{bits} [%y], %a{suffix};
                 atom{space}.{operation} %x{suffix}, [%y], %b{suffix}{third};
                 ld.volatile{space}.b{bits} %d{suffix}, [%y];
                 setp.ne.b{bits} %q, %x{suffix}, %a{suffix}; @%q trap"
            );
            let low = move |value: u64| value & (!0 >> (64 - bits));
            s.exact(ptx, move |operands| low(host(operands.map(low))));
        };
        case("add.u64", |[a, b, _]| a.wrapping_add(b));
        case("min.s32", |[a, b, _]| (a as i32).min(b as i32) as u64);
        case("max.s64", |[a, b, _]| (a as i64).max(b as i64) as u64);
        case("inc.u32", |[a, b, _]| if a >= b { 0 } else { a + 1 });
        case(
            "dec.u32",
            |[a, b, _]| if a == 0 || a > b { b } else { a - 1 },
        );
        case("xor.b32", |[a, b, _]| a ^ b);
        case("exch.b64", |[_, b, _]| b);
        case("cas.b32", |[a, b, c]| if a == b { c } else { a });
    }
    s.check(operand);
}
