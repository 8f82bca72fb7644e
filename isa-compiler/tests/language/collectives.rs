//! Sub-group and work-group functions, in a group whose last sub-group is partial.

use std::ops::Range as Span;

use crate::machine::{Built, Range};

const ITEMS: i64 = 75;

/// Each work-item's `x`.
fn x(id: i64) -> i64 {
    id * 37 % 23 - 9
}

fn sub_group(id: i64) -> Span<i64> {
    id / 32 * 32..(id / 32 * 32 + 32).min(ITEMS)
}

/// The work-items of `span` that enter the branch of the non-uniform test.
fn active(span: Span<i64>) -> impl Iterator<Item = i64> {
    span.filter(|id| id % 3 != 0)
}

fn lanes(ids: impl Iterator<Item = i64>) -> i64 {
    ids.map(|id| 1 << (id % 32)).sum()
}

type Row = (&'static str, fn(i64) -> i64);

fn check(condition: &str, takes_part: fn(i64) -> bool, rows: &[Row]) {
    let stores: String = rows
        .iter()
        .map(|(expression, _)| format!("*o++ = {expression};\n"))
        .collect();
    let built = Built::new(&format!(
        "kernel void k(global long *o) {{
             int id = get_local_linear_id(), x = id * 37 % 23 - 9;
             o += id * {};
             if ({condition}) {{ {stores} }}
         }}",
        rows.len()
    ));
    let range = Range {
        local_size: [5, 5, 3],
        ..Range::linear(1, 1)
    };
    for outcome in built.run(
        "k",
        range,
        &[crate::machine::zeros::<i64>(ITEMS as usize * rows.len())],
    ) {
        let results = outcome.read::<i64>(0);
        for (id, results) in (0..)
            .zip(results.chunks(rows.len()))
            .filter(|&(id, _)| takes_part(id))
        {
            for (&actual, (expression, expected)) in results.iter().zip(rows) {
                assert_eq!(
                    actual,
                    expected(id),
                    "{expression} in {id} at {:?}",
                    outcome.stage
                );
            }
        }
    }
}

#[test]
fn work_groups_reduce_scan_and_broadcast() {
    let rows: &[Row] = &[
        ("work_group_reduce_add(x)", |_| (0..ITEMS).map(x).sum()),
        ("work_group_reduce_max((double)x)", |_| 13),
        ("work_group_scan_inclusive_add((long)x << 33)", |id| {
            (0..=id).map(x).sum::<i64>() << 33
        }),
        ("work_group_scan_exclusive_add((float)x)", |id| {
            (0..id).map(x).sum()
        }),
        ("work_group_scan_exclusive_min(x + id)", |id| {
            (0..id).map(|i| x(i) + i).fold(i32::MAX.into(), i64::min)
        }),
        ("work_group_broadcast(x, 1, 2, 2)", |_| x(61)),
        (
            "work_group_all(id != 70) + 2 * work_group_any(id == 70)",
            |_| 2,
        ),
    ];
    check("true", |_| true, rows);
}

#[test]
fn sub_groups_work_together() {
    let rows: &[Row] = &[
        ("get_sub_group_size() + 100 * get_num_sub_groups()", |id| {
            sub_group(id).count() as i64 + 300
        }),
        (
            "get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id()",
            |id| id,
        ),
        ("get_sub_group_ge_mask().x", |id| {
            lanes(id..sub_group(id).end)
        }),
        ("get_sub_group_lt_mask().x", |id| {
            lanes(sub_group(id).start..id)
        }),
        ("sub_group_reduce_min((char)x)", |id| {
            sub_group(id).map(x).min().unwrap()
        }),
        ("sub_group_reduce_add((half)x)", |id| {
            sub_group(id).map(x).sum()
        }),
        ("sub_group_scan_inclusive_add((long)x)", |id| {
            (sub_group(id).start..=id).map(x).sum()
        }),
        ("sub_group_scan_exclusive_max((short)x)", |id| {
            (sub_group(id).start..id).map(x).fold(-32768, i64::max)
        }),
        ("sub_group_broadcast((long3)(0, 0, x), 4).z", |id| {
            x(sub_group(id).start + 4)
        }),
        ("sub_group_shuffle((float)x, id % 7)", |id| {
            x(sub_group(id).start + id % 7)
        }),
        ("sub_group_shuffle_xor(x, 1) * (id < 74)", |id| {
            x(id ^ 1) * i64::from(id < 74)
        }),
        ("sub_group_shuffle_up(x, 2) * (id % 32 > 1)", |id| {
            x(id - 2) * i64::from(id % 32 > 1)
        }),
        ("sub_group_rotate(x, 5) * (id < 64)", |id| {
            x(id / 32 * 32 + (id + 5) % 32) * i64::from(id < 64)
        }),
        ("sub_group_clustered_rotate(x, 3, 4) * (id < 72)", |id| {
            x(id / 4 * 4 + (id + 3) % 4) * i64::from(id < 72)
        }),
        (
            "sub_group_all(id < 40) + 2 * sub_group_any(id < 40)",
            |id| [3, 2, 0][id as usize / 32],
        ),
    ];
    check("true", |_| true, rows);
}

#[test]
fn inactive_work_items_are_left_out() {
    let rows: &[Row] = &[
        ("sub_group_elect()", |id| {
            (active(sub_group(id)).next() == Some(id)).into()
        }),
        ("sub_group_broadcast_first(x)", |id| {
            x(active(sub_group(id)).next().unwrap())
        }),
        ("sub_group_non_uniform_all_equal((float)(id < 40))", |id| {
            (id / 32 != 1).into()
        }),
        ("sub_group_ballot(x > 0).x", |id| {
            lanes(active(sub_group(id)).filter(|&i| x(i) > 0))
        }),
        (
            "sub_group_ballot_exclusive_scan(sub_group_ballot(1))",
            |id| active(sub_group(id).start..id).count() as i64,
        ),
        ("sub_group_ballot_find_msb((uint4)(~0u))", |_| 31),
        ("sub_group_ballot_bit_count((uint4)(~0u))", |_| 32),
        (
            "sub_group_ballot_find_lsb((uint4)(12)) + sub_group_inverse_ballot((uint4)(2))",
            |id| 2 + i64::from(id % 32 == 1),
        ),
        ("sub_group_non_uniform_reduce_add((double)x)", |id| {
            active(sub_group(id)).map(x).sum()
        }),
        ("sub_group_non_uniform_reduce_logical_xor(x > 0)", |id| {
            active(sub_group(id)).filter(|&i| x(i) > 0).count() as i64 % 2
        }),
        (
            "sub_group_non_uniform_scan_exclusive_mul((ulong)(x | 1))",
            |id| {
                active(sub_group(id).start..id)
                    .map(|i| x(i) | 1)
                    .fold(1, i64::wrapping_mul)
            },
        ),
        ("sub_group_clustered_reduce_add(x, 8)", |id| {
            active(id / 8 * 8..(id / 8 * 8 + 8).min(ITEMS)).map(x).sum()
        }),
    ];
    check("id % 3", |id| id % 3 != 0, rows);
}
