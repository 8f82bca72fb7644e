//! Lanes part and meet where they should.

use crate::kernels::{assert_counts, find, lines, run};

/// A loop of `rounds` rounds and more, then a ballot of the lanes that are together.
fn counted_loop(rounds: &str) -> String {
    format!(
        "rounds:i32 = and {rounds}, 7:i32
        jump b1(rounds, input)
        b1(left:i32, sum:i32):
        next_sum:i32 = mul sum, 77:i32
        next_left:i32 = add left, -1:i32
        again:i1 = icmp.ne.unsigned left, 0:i32
        branch again, b1(next_left, next_sum), b2
        b2:
        together:i32 = ballot 1:i1
        result:i32 = xor together, next_sum
        store.align4 own, result
        return"
    )
}

#[test]
fn a_divergent_loop_has_one_barrier() {
    assert_counts(
        &run(&counted_loop("input")),
        &[("BSSY", 1), ("BSYNC", 1), ("BREAK", 0), ("YIELD", 0)],
    );
}

#[test]
fn a_uniform_loop_has_none() {
    assert_counts(
        &run(&counted_loop("group")),
        &[("BSSY", 0), ("WARPSYNC", 0)],
    );
}

#[test]
fn a_bounds_check_is_a_guarded_exit() {
    let code = run("inside:i1 = icmp.lt.unsigned id, 70:i32
        branch inside, b1, b2
        b1:
        store.align4 own, id
        jump b2
        b2:
        return");
    assert_counts(&code, &[("EXIT", 2), ("BSSY", 0), ("P0 BRA", 0)]);
}

#[test]
fn a_short_conditional_is_predicated() {
    let code = run("odd:i32 = and input, 1:i32
        is_odd:i1 = icmp.ne.unsigned odd, 0:i32
        branch is_odd, b1, b2(id)
        b1:
        far:global = ptradd own, 4096:i64
        loaded:i32 = load.align4 far
        jump b2(loaded)
        b2(result:i32):
        store.align4 own, result
        return");
    assert_counts(&code, &[("BSSY", 0), ("P0 LDG", 1)]);
}

#[test]
fn forty_nested_conditions_rejoin() {
    const DEPTH: usize = 40;
    let descend = lines(DEPTH, |n| {
        let (inner, join) = (n + 1, 2 * DEPTH - n);
        format!(
            "deeper{n}:i1 = icmp.gt.unsigned item, {n}:i32\nbranch deeper{n}, b{inner}, b{join}(input)\nb{inner}:"
        )
    });
    let ascend = lines(DEPTH, |n| {
        let join = DEPTH + 1 + n;
        format!(
            "jump b{join}(r{n})\nb{join}(j{n}:i32):\nr{}:i32 = mul j{n}, 3:i32",
            n + 1
        )
    });
    let code = run(&format!(
        "{descend} r0:i32 = add input, 1:i32
        {ascend} together:i32 = ballot 1:i1
        result:i32 = add together, r{DEPTH}
        store.align4 own, result
        return"
    ));
    assert_counts(&code, &[("BSSY", 16)]);
}

/// Lanes wait at `b4` for some that then leave for `b5`. `guard` leads to `b1`, or else to `b6`.
fn leaving_an_inner_join(guard: &str) -> String {
    let work = |name: &str, from: &str| {
        format!(
            "store.align4.volatile own, {from}\n{}",
            lines(8, |n| format!("{name}{n}:i32 = load.align4.volatile own"))
        )
    };
    format!(
        "{guard}
        b1:
        odd:i32 = and item, 1:i32
        is_odd:i1 = icmp.ne.unsigned odd, 0:i32
        branch is_odd, b2, b4
        b2:
        {}
        leaves:i1 = icmp.ne.unsigned first7, 99:i32
        branch leaves, b3, b4
        b3:
        {}
        jump b5
        b4:
        {}
        jump b5
        b5:
        together:i32 = ballot 1:i1
        store.align4 own, together
        jump b6
        b6:
        return",
        work("first", "odd"),
        work("second", "id"),
        work("third", "item"),
    )
}

#[test]
fn a_warp_is_gathered_after_lanes_have_left_an_inner_join() {
    let code = run(&leaving_an_inner_join("jump b1"));
    assert_counts(&code, &[("BREAK", 1), ("WARPSYNC.ALL", 1)]);
}

#[test]
fn so_is_a_warp_that_is_whole_only_by_its_data() {
    let guard = "never:i1 = icmp.eq.unsigned id, 1000000:i32
        branch never, b7, b1
        b7:
        store.align4 own, id
        jump b6";
    let code = run(&leaving_an_inner_join(guard));
    assert_counts(&code, &[("BREAK", 1), ("WARPSYNC R", 1)]);
}

#[test]
fn the_holder_of_a_spin_lock_gets_to_run() {
    let code = run("lock:local = local.0
        total:local = ptradd lock, 4:i32
        store.align8 lock, 0:i32, 0:i32
        barrier
        jump b1
        b1:
        old:i32 = atomic.compareexchange.acquire.workgroup lock, 0:i32, 1:i32
        busy:i1 = icmp.ne.unsigned old, 0:i32
        branch busy, b1, b2
        b2:
        before:i32 = load.align4 total
        after:i32 = add before, input
        store.align4 total, after
        atomic.store.release.workgroup lock, 0:i32
        barrier
        sum:i32 = load.align4 total
        store.align4 own, sum
        return");
    assert_counts(&code, &[("YIELD", 1), ("WARPSYNC", 1)]);
}

#[test]
fn a_reduction_meets_at_each_barrier() {
    let code = run("shared:local = local.0
        offset:i32 = shl item, 2:i32
        mine:local = ptradd shared, offset
        store.align4 mine, input
        jump b1(16:i32)
        b1(half:i32):
        barrier
        active:i1 = icmp.lt.unsigned item, half
        branch active, b2, b3
        b2:
        distance:i32 = shl half, 2:i32
        theirs:local = ptradd mine, distance
        a:i32 = load.align4 mine
        b:i32 = load.align4 theirs
        sum:i32 = add a, b
        store.align4 mine, sum
        jump b3
        b3:
        quarter:i32 = shr.unsigned half, 1:i32
        again:i1 = icmp.ne.unsigned quarter, 0:i32
        branch again, b1(quarter), b4
        b4:
        barrier
        total:i32 = load.align4 shared
        store.align4 own, total
        return");
    assert_eq!(code.barriers, 1);
    assert!(find(&code, "WARPSYNC").is_empty());
}

#[test]
fn shuffles_read_the_lane_that_they_name() {
    let code = run("near:i32 = and input, 0xe7:i32
        a:i32 = shuffle.index input, near
        b:i32 = shuffle.up a, 35:i32
        c:i32 = shuffle.xor b, 5:i32
        subgroupbarrier
        d:i32 = shuffle.down c, 1:i32
        last:i1 = icmp.eq.unsigned item, 39:i32
        result:i32 = select last, c, d
        store.align4 own, result
        return");
    assert_counts(&code, &[("SHFL", 4)]);
}
