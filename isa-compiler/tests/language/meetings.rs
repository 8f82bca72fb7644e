//! Work-items that have gone different ways meet again for a sub-group function, and do not wait
//! for each other where one holds a lock.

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

#[test]
fn behind_a_join_that_could_be_jumped_past() {
    let body = "if (id & 1) {
            if (id & 2) {
                for (int i = 0; i < id; i++) data[64 + id] += data[128 + i];
                if (data[id] == 7) goto end;
                if (data[512 + id] == 1) goto sum;
            }
            for (int i = 0; i < id; i++) data[256 + id] += data[128 + i];
        }
        sum: result = sub_group_reduce_add(id);
        end:;";
    check(body, |id| 496 + 1024 * (id / 32));
}

#[test]
fn behind_an_inner_loop_that_could_leave_the_outer_one() {
    let body = "for (int round = 0; round < 3 * data[0]; round++) {
            for (int i = 0; i <= (id & 3); i++) {
                for (int j = 0; j < id; j++) data[64 + id] += data[128 + j];
                if (data[id] == 7) goto end;
            }
            result += sub_group_reduce_add(id);
        }
        end: data[256 + id] = sub_group_reduce_add(result);";
    check(body, |id| 3 * (496 + 1024 * (id / 32)));
}

#[test]
fn after_taking_work_from_a_counter() {
    let body = "if (get_sub_group_id() == data[0]) {
            int sum = 0, next;
            while ((next = atomic_inc(n)) < 100) sum += next;
            result = sub_group_reduce_add(sum);
        }";
    check(body, |id| 4950 * (id / 32));
}

#[test]
fn where_one_takes_work_for_all() {
    let body = "for (;;) {
            int next = 0;
            if (get_sub_group_local_id() == 0) next = atomic_inc(n + get_sub_group_id());
            for (int i = 0; i < (id & 3); i++) data[64 + id] += n[7];
            next = sub_group_broadcast(next, 0);
            if (next == 10) break;
            result += next;
        }";
    check(body, |_| 45);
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
