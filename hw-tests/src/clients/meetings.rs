//! Work-items that have gone different ways meet again for a sub-group function. Whether they do
//! depends on how the chip schedules a warp's paths.

use opencl_client::Range;

use super::{Setup, assert_same};
use crate::cases;
use crate::ladder::{Outcome, Rung};

const ITEMS: usize = 64;

pub fn rung() -> Rung {
    Rung::new(
        "meetings",
        "a sub-group function sees every work-item that comes to it",
        cases![
            behind_a_join_that_could_be_jumped_past,
            behind_an_inner_loop_that_could_leave_the_outer_one,
            after_taking_work_from_a_counter,
            where_one_takes_work_for_all,
            in_a_branch_after_taking_turns,
            in_the_branch_that_takes_turns,
            in_each_round_of_turns_that_some_leave_early,
        ],
    )
}

/// `body` sets `result`. It has `id`, counters `n` that start at 0, and `data`, which is all 1s.
/// `TAKE_A_TURN` gives up in the end, and spoils the result, so that no kernel is endless.
fn check(body: &str, expected: impl Fn(i32) -> i32) -> Outcome {
    let source = format!(
        "#define TAKE_A_TURN {{ \\
            int ticket = atomic_inc(n); \\
            while (n[1] != ticket && --patience > 0); \\
            for (int i = 0; i < (id & 7); i++) n[2]++; \\
            atomic_inc(n + 1); \\
        }}
        kernel void k(global int *out, volatile global int *n, global int *data) {{
            int id = get_local_id(0), result = 0, patience = 1 << 18;
            {body}
            out[id] = patience > 0 ? result : -1;
        }}"
    );
    let setup = Setup::new()?;
    let (out, counters) = (setup.buffer(&[0; ITEMS])?, setup.buffer(&[0; 8])?);
    let data = setup.buffer(&[1; 1024])?;
    let program = setup.context.build(&source, "-cl-std=CL3.0")?;
    let kernel = program.kernel("k", &[&out, &counters, &data])?;
    let one_group = Range::new(&[ITEMS]).in_groups(&[ITEMS]);
    setup.queue.launch(&kernel, one_group, &[])?;
    let expected = Vec::from_iter((0..ITEMS as i32).map(expected));
    assert_same(&setup.read(&out)?, &expected, "the results");
    Ok(())
}

fn behind_a_join_that_could_be_jumped_past() -> Outcome {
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
    check(body, |id| 496 + 1024 * (id / 32))
}

fn behind_an_inner_loop_that_could_leave_the_outer_one() -> Outcome {
    let body = "for (int round = 0; round < 3 * data[0]; round++) {
            for (int i = 0; i <= (id & 3); i++) {
                for (int j = 0; j < id; j++) data[64 + id] += data[128 + j];
                if (data[id] == 7) goto end;
            }
            result += sub_group_reduce_add(id);
        }
        end: data[256 + id] = sub_group_reduce_add(result);";
    check(body, |id| 3 * (496 + 1024 * (id / 32)))
}

fn after_taking_work_from_a_counter() -> Outcome {
    let body = "if (get_sub_group_id() == data[0]) {
            int sum = 0, next;
            while ((next = atomic_inc(n)) < 100) sum += next;
            result = sub_group_reduce_add(sum);
        }";
    check(body, |id| 4950 * (id / 32))
}

fn where_one_takes_work_for_all() -> Outcome {
    let body = "for (;;) {
            int next = 0;
            if (get_sub_group_local_id() == 0) next = atomic_inc(n + get_sub_group_id());
            for (int i = 0; i < (id & 3); i++) data[64 + id] += n[7];
            next = sub_group_broadcast(next, 0);
            if (next == 10) break;
            result += next;
        }";
    check(body, |_| 45)
}

fn in_a_branch_after_taking_turns() -> Outcome {
    let body = "TAKE_A_TURN if (id % 4 == 0) result = sub_group_non_uniform_reduce_add(1);";
    check(body, |id| 8 * i32::from(id % 4 == 0))
}

fn in_the_branch_that_takes_turns() -> Outcome {
    let body = "if (id % 8 < 3) { TAKE_A_TURN result = sub_group_non_uniform_reduce_add(1); }";
    check(body, |id| 12 * i32::from(id % 8 < 3))
}

fn in_each_round_of_turns_that_some_leave_early() -> Outcome {
    let body = "for (int round = 0; round <= (id & 1); round++) {
            TAKE_A_TURN
            result += sub_group_non_uniform_reduce_add(1);
        }";
    check(body, |id| 32 + 16 * (id & 1))
}
