//! Whole kernels against host references.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::LazyLock;

use crate::ptx::{HEADER, Module, Run, random};

static KERNELS: LazyLock<Module> = LazyLock::new(|| Module::new(include_str!("ptx/kernels.ptx")));

#[test]
fn streaming_add() {
    let [a, b] = [1, 2].map(|seed| random(seed, 4 * 1001, |rng| rng.f32()));
    let sums: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).collect();
    for mut run in KERNELS.runs("streaming_add") {
        let args = [
            run.add(&a),
            run.add(&b),
            run.add(&vec![0f32; a.len()]),
            1001,
        ];
        run.launch([3, 1, 1], [100, 1, 1], &args);
        assert_eq!(run.read::<f32>(args[2]), sums);
    }
}

#[test]
fn tiled_matrix_product() {
    const SIDE: usize = 48;
    let [a, b] = [1, 2].map(|seed| random(seed, SIDE * SIDE, |rng| rng.f32() - 0.5));
    let element = |row: usize, column: usize| {
        (0..SIDE).fold(0.0, |sum, k| {
            a[row * SIDE + k].mul_add(b[k * SIDE + column], sum)
        })
    };
    let product: Vec<f32> = (0..a.len()).map(|i| element(i / SIDE, i % SIDE)).collect();
    for mut run in KERNELS.runs("matrix_product") {
        let args = [run.add(&a), run.add(&b), run.add(&a), SIDE as u64];
        run.launch([3, 3, 1], [16, 16, 1], &args);
        assert_eq!(run.read::<f32>(args[2]), product);
    }
}

#[test]
fn reduction() {
    let values = random(1, 256 * 21, |rng| rng.u32(..1000));
    for mut run in KERNELS.runs("reduction") {
        let args = [run.add(&values), run.add(&[0u32])];
        run.launch([21, 1, 1], [256, 1, 1], &args);
        assert_eq!(run.read::<u32>(args[1]), [values.iter().sum::<u32>()]);
    }
}

#[test]
fn divergent_loop_on_64_bit_integers() {
    let values = random(1, 150, |rng| rng.u64(..) >> rng.u32(..64));
    let next = |&n: &u64| {
        Some(if n % 2 == 0 {
            n / 2
        } else {
            n.wrapping_mul(3).wrapping_add(1)
        })
    };
    let count = |&n| {
        std::iter::successors(Some(n), next)
            .take(500)
            .take_while(|&n| n > 1)
            .count()
    };
    let steps: Vec<u64> = values.iter().map(|n| count(n) as u64).collect();
    for mut run in KERNELS.runs("collatz") {
        let buffer = run.add(&values);
        run.launch([2, 1, 1], [75, 1, 1], &[buffer]);
        assert_eq!(run.read::<u64>(buffer), steps);
    }
}

#[test]
fn atomic_histogram() {
    let bytes = random(1, 256 * 12, |rng| rng.u8(..) & rng.u8(..));
    let start = u64::from(u32::MAX) - 5;
    let mut bins = [start; 256];
    bytes.iter().for_each(|&byte| bins[usize::from(byte)] += 1);
    for mut run in KERNELS.runs("histogram") {
        let args = [run.add(&bytes), run.add(&[start; 256])];
        run.launch([12, 1, 1], [256, 1, 1], &args);
        assert_eq!(run.read::<u64>(args[1]), bins);
    }
}

#[test]
fn kernel_that_spills() {
    const LIVE: usize = 64;
    let mut body = String::new();
    for i in 0..LIVE {
        writeln!(body, "ld.volatile.global.u32 %v{i}, [%p + {}];", 4 * i).unwrap();
    }
    for i in 0..LIVE {
        writeln!(
            body,
            "st.volatile.global.u32 [%p + {}], %v{};",
            4 * i,
            LIVE - 1 - i
        )
        .unwrap();
    }
    let module = Module::new(&format!(
        "{HEADER} .visible .entry reverse(.param .u64 rows) .maxnreg 24 {{
            .reg .b32 %t, %v<{LIVE}>;
            .reg .b64 %p;
            mov.u32 %t, %tid.x;
            ld.param.u64 %p, [rows];
            mad.wide.u32 %p, %t, {}, %p;
            {body}
            ret;
        }}",
        4 * LIVE
    ));
    let rows = random(1, LIVE * 40, |rng| rng.u32(..));
    let reversed: Vec<u32> = rows
        .chunks(LIVE)
        .flat_map(|row| row.iter().rev())
        .copied()
        .collect();
    for mut run in module.runs("reverse") {
        assert!(run.uses_local_memory(), "ptxas did not spill");
        let buffer = run.add(&rows);
        run.launch([1, 1, 1], [40, 1, 1], &[buffer]);
        assert_eq!(run.read::<u32>(buffer), reversed);
    }
}

#[test]
fn record_writer_keeps_what_fits() {
    for mut run in KERNELS.runs("record_writer") {
        let mut words = [0u64; 2 + 2 * 20];
        words[1] = 16 * 20;
        let buffer = run.add(&words);
        run.launch([1, 1, 1], [90, 1, 1], &[buffer]);
        let words = run.read::<u64>(buffer);
        assert_eq!(words[0], 16 * 30);
        let records: HashSet<_> = words[2..].chunks(2).collect();
        assert_eq!(records.len(), 20);
        assert!(records.iter().all(|r| r[0] % 3 == 0 && r[1] == r[0] * r[0]));
    }
}

#[test]
fn spin_lock_serves_every_lane_warp_and_group() {
    for mut run in KERNELS.runs("spin_lock") {
        let words = run.add(&[0u32, 0]);
        run.launch([3, 1, 1], [40, 1, 1], &[words]);
        assert_eq!(run.read::<u32>(words), [0, 120]);
    }
}

#[test]
fn groups_that_wait_for_later_ones_finish() {
    for mut run in KERNELS.runs("relay") {
        let token = run.add(&[1u32]);
        run.launch([12, 1, 1], [1, 1, 1], &[token]);
        assert_eq!(run.read::<u32>(token), [13]);
    }
}

#[test]
fn generic_pointers_reach_each_space() {
    let expected: Vec<u32> = (0..64)
        .map(|t| [1000, 12000, 3000][t as usize % 3] + 2 * t)
        .collect();
    for mut run in KERNELS.runs("generic_pointers") {
        let words = run.add(&[1000u32; 64]);
        run.launch([1, 1, 1], [64, 1, 1], &[words]);
        assert_eq!(run.read::<u32>(words), expected);
    }
}

#[test]
fn barriers_do_not_wait_for_warps_that_have_exited() {
    let expected: Vec<u32> = (0..128).map(|t| if t & 32 == 0 { 38 } else { 0 }).collect();
    for mut run in KERNELS.runs("counting_barrier") {
        let counts = run.add(&[0u32; 128]);
        run.launch([1, 1, 1], [128, 1, 1], &[counts]);
        assert_eq!(run.read::<u32>(counts), expected);
    }
}

#[test]
fn the_seed_decides_the_order_of_warps_and_groups() {
    let order = |mut run: Run| {
        let args = [run.add(&[0u32]), run.add(&[0u32; 640])];
        run.launch([5, 1, 1], [128, 1, 1], &args);
        run.read::<u32>(args[1])
    };
    let orders = || KERNELS.runs("arrival_order").map(order).collect::<Vec<_>>();
    let first = orders();
    assert_eq!(first, orders());
    assert_eq!(first.iter().collect::<HashSet<_>>().len(), first.len());
    for mut tickets in first {
        tickets.sort_unstable();
        assert!(tickets.into_iter().eq(0..640));
    }
}
