//! Work-items meet for a sub-group function, but do not wait for each other where one holds a lock.
//! A mistake would make these kernels endless, so the ladder's `meetings` leaves them out.

use crate::machine::{Built, Range, buffer, zeros};

const ITEMS: usize = 64;

/// `body` sets `result`. It has `id`, counters `n` that start at 0, and `data`, which is all 1s.
#[track_caller]
fn check(body: &str, expected: impl Fn(i32) -> i32) {
    let built = Built::new(&format!(
        "kernel void k(global int *o, volatile global int *n, global int *data) {{
             int id = get_local_id(0), result = 0;
             {body}
             o[id] = result;
         }}"
    ));
    let arguments = [zeros::<i32>(8), buffer(&[1; 1024])];
    let expected = Vec::from_iter((0..ITEMS as i32).map(expected));
    built.expect("k", Range::linear(1, ITEMS as u32), &arguments, &expected);
}

const IN_TURNS: &str = "int ticket = atomic_inc(n);
    while (n[1] != ticket);
    n[2] += 2;
    atomic_add(n + 3, 3);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(n + 1);";

#[test]
fn a_locks_holder_does_an_atomic_that_a_warp_could_share() {
    let body = format!("{IN_TURNS} barrier(CLK_GLOBAL_MEM_FENCE); result = n[2] + n[3];");
    check(&body, |_| 5 * ITEMS as i32);
}

#[test]
fn in_a_branch_after_a_lock() {
    let body = format!("{IN_TURNS} if (id % 4 == 0) result = sub_group_non_uniform_reduce_add(1);");
    check(&body, |id| 8 * i32::from(id % 4 == 0));
}

#[test]
fn after_a_lock_in_the_same_branch() {
    let body =
        format!("if (id % 4 == 0) {{ {IN_TURNS} result = sub_group_non_uniform_reduce_add(1); }}");
    check(&body, |id| 8 * i32::from(id % 4 == 0));
}

#[test]
fn after_a_lock_whose_holder_loops_and_branches() {
    let body = "if (id % 4 == 0) {
            int ticket = atomic_inc(n);
            while (n[1] != ticket);
            for (int i = 0; i < get_num_groups(0) * 3; i++) n[2]++;
            if (id & 4) for (int i = 0; i < id; i++) n[3]++;
            atomic_inc(n + 1);
            result = sub_group_non_uniform_reduce_add(1);
        }";
    check(body, |id| 8 * i32::from(id % 4 == 0));
}

#[test]
fn after_a_lock_in_each_round_of_a_loop_that_some_leave_early() {
    let body = format!(
        "for (int round = 0; round <= (id & 1); round++) {{
             {IN_TURNS}
             result += sub_group_non_uniform_reduce_add(1);
         }}"
    );
    check(&body, |id| 32 + 16 * (id & 1));
}

#[test]
fn while_waiting_for_a_lock() {
    let body = "int ticket = atomic_inc(n);
        while (n[1] != ticket) data[id] = sub_group_non_uniform_reduce_add(1);
        atomic_inc(n + 1);
        result = sub_group_reduce_add(1);";
    check(body, |_| 32);
}
