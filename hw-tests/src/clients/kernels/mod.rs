//! Kernels of each basic kind, from OpenCL C source to checked results.

use std::fmt::Write;

use anyhow::{Result, ensure};
use opencl_client::{Local, Program, Range};

use super::{Setup, assert_same, noise};
use crate::ladder::{Outcome, Rung};
use crate::{case, cases};

pub fn rung() -> Rung {
    let mut cases = cases![
        streaming_add,
        work_items_know_their_place,
        tiled_matrix_product,
        reduction,
        divergent_loop_on_64_bit_integers,
        atomic_histogram,
        private_array,
        more_live_values_than_registers,
    ];
    cases.push(case!(printf_with_a_constant_string).judged_by(|process| {
        process.succeeded()?;
        let expected = "no arguments\nitem 2 of chirp: -17 0x00ff 2.50 1099511627776\nafter\n";
        ensure!(process.stdout == expected, "expected {expected:?}");
        Ok(())
    }));
    Rung::new(
        "kernels",
        "OpenCL C of each basic kind gives right results",
        cases,
    )
}

fn build() -> Result<(Setup, Program)> {
    let setup = Setup::new()?;
    let program = setup.context.build(include_str!("kinds.cl"), "")?;
    Ok((setup, program))
}

/// Small whole numbers, whose sums and products are exact in any order.
fn exact_floats(seed: u64, count: usize) -> Vec<f32> {
    noise::<i8>(seed, count)
        .into_iter()
        .map(f32::from)
        .collect()
}

fn streaming_add() -> Outcome {
    let (setup, program) = build()?;
    for (count, range) in [
        (1, 1.into()),
        (10_007, 10_007.into()),
        (50_001, Range::new(&[50_176]).in_groups(&[256])),
    ] {
        let (a, b) = (exact_floats(1, count), exact_floats(2, count));
        let (left, right, sum) = (
            setup.buffer(&a)?,
            setup.buffer(&b)?,
            setup.buffer(&vec![0.5f32; count + 1])?,
        );
        setup.queue.launch(
            &program.kernel("add", &[&sum, &left, &right, &(count as u32)])?,
            range,
            &[],
        )?;
        let expected: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + b).chain([0.5]).collect();
        assert_same(&setup.read(&sum)?, &expected, "the sums");
    }
    Ok(())
}

fn work_items_know_their_place() -> Outcome {
    let (setup, program) = build()?;
    let (global, local, offset) = ([14, 6, 10], [7, 3, 2], [100, 20, 3]);
    let items = global.iter().product();
    let facts = setup.context.buffer(0, items * 12 * 4)?;
    let range = Range::new(&global).in_groups(&local).starting_at(&offset);
    setup
        .queue
        .launch(&program.kernel("locate", &[&facts])?, range, &[])?;
    let mut expected = Vec::new();
    for item in 0..items {
        let place = [
            item % global[0],
            item / global[0] % global[1],
            item / (global[0] * global[1]),
        ];
        for (axis, id) in place.into_iter().enumerate() {
            let facts = [
                id + offset[axis],
                id % local[axis],
                id / local[axis],
                global[axis] / local[axis],
            ];
            expected.extend(facts.map(|fact| fact as u32));
        }
    }
    assert_same(&setup.read(&facts)?, &expected, "the ids");
    Ok(())
}

fn tiled_matrix_product() -> Outcome {
    let (setup, program) = build()?;
    let (rows, depth, columns) = (48, 80, 64);
    let (a, b) = (
        exact_floats(3, rows * depth),
        exact_floats(4, depth * columns),
    );
    let (left, right) = (setup.buffer(&a)?, setup.buffer(&b)?);
    let product = setup.context.buffer(0, rows * columns * 4)?;
    let kernel = program.kernel("multiply", &[&product, &left, &right, &(depth as i32)])?;
    setup.queue.launch(
        &kernel,
        Range::new(&[columns, rows]).in_groups(&[16, 16]),
        &[],
    )?;
    let element = |i: usize| {
        (0..depth)
            .map(|k| a[i / columns * depth + k] * b[k * columns + i % columns])
            .sum()
    };
    let expected: Vec<f32> = (0..rows * columns).map(element).collect();
    assert_same(&setup.read(&product)?, &expected, "the product");
    Ok(())
}

fn reduction() -> Outcome {
    let (setup, program) = build()?;
    let values = noise::<u32>(5, 100_003);
    let total = values
        .iter()
        .fold(0u32, |sum, &value| sum.wrapping_add(value));
    let input = setup.buffer(&values)?;
    for group in [1, 32, 256] {
        let (partial, sum) = (
            setup.context.buffer(0, 13 * 4)?,
            setup.context.buffer(0, 4)?,
        );
        let kernel = program.kernel(
            "reduce",
            &[&partial, &input, &(values.len() as u32), &Local(4 * group)],
        )?;
        setup
            .queue
            .launch(&kernel, Range::new(&[13 * group]).in_groups(&[group]), &[])?;
        kernel.set_all(&[&sum, &partial, &13u32])?;
        setup
            .queue
            .launch(&kernel, Range::new(&[group]).in_groups(&[group]), &[])?;
        assert_eq!(setup.read::<u32>(&sum)?, [total], "in groups of {group}");
    }
    Ok(())
}

fn divergent_loop_on_64_bit_integers() -> Outcome {
    let (setup, program) = build()?;
    let (first, count) = ((1u64 << 33) - 100, 500);
    let results = setup.context.buffer(0, count * 16)?;
    setup
        .queue
        .launch(&program.kernel("collatz", &[&results, &first])?, count, &[])?;
    let follow = |start: u64| {
        let next = |&n: &u64| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
        let path = || std::iter::successors(Some(start), next);
        [path().count() as u64 - 1, path().fold(0, u64::max)]
    };
    let expected: Vec<_> = (first..).take(count).map(follow).collect();
    assert_same(&setup.read(&results)?, &expected, "steps and peaks");
    Ok(())
}

fn atomic_histogram() -> Outcome {
    let (setup, program) = build()?;
    // Skewed, so that lanes collide.
    let bytes: Vec<u8> = noise::<[u8; 2]>(6, 70_001)
        .into_iter()
        .map(|[a, b]| a & b)
        .collect();
    let (input, counts) = (setup.buffer(&bytes)?, setup.buffer(&[0u32; 256])?);
    let kernel = program.kernel("histogram", &[&counts, &input, &(bytes.len() as u32)])?;
    setup
        .queue
        .launch(&kernel, Range::new(&[96 * 20]).in_groups(&[96]), &[])?;
    let mut expected = [0u32; 256];
    bytes
        .iter()
        .for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_same(&setup.read(&counts)?, &expected, "the counts");
    Ok(())
}

fn private_array() -> Outcome {
    let (setup, program) = build()?;
    let mut values = noise::<i32>(7, 24 * 300);
    let rows = setup.buffer(&values)?;
    setup
        .queue
        .launch(&program.kernel("sort_privately", &[&rows])?, 300, &[])?;
    values.chunks_mut(24).for_each(<[i32]>::sort);
    assert_same(&setup.read(&rows)?, &values, "the sorted rows");
    Ok(())
}

/// The chip has 255 registers, and every one of these values is live round the loop.
fn more_live_values_than_registers() -> Outcome {
    const LIVE: usize = 300;
    const ITEMS: usize = 70;
    const ROUNDS: u32 = 3;
    let partner = |i: usize| (i * 7 + 1) % LIVE;
    let mut source = String::from("kernel void spill(global uint *all, uint rounds) {\n");
    writeln!(
        source,
        "global uint *mine = all + {LIVE} * get_global_id(0);"
    )?;
    (0..LIVE).try_for_each(|i| writeln!(source, "uint v{i} = mine[{i}];"))?;
    source += "while (rounds--) {\n";
    (0..LIVE).try_for_each(|i| writeln!(source, "v{i} = v{i} * 33 + (v{} >> 3);", partner(i)))?;
    source += "}\n";
    (0..LIVE).try_for_each(|i| writeln!(source, "mine[{i}] = v{i};"))?;
    source += "}\n";

    let setup = Setup::new()?;
    let mut values = noise::<u32>(8, LIVE * ITEMS);
    let all = setup.buffer(&values)?;
    let kernel = setup
        .context
        .build(&source, "")?
        .kernel("spill", &[&all, &ROUNDS])?;
    assert!(kernel.private_bytes()? > 0, "the kernel should spill");
    setup.queue.launch(&kernel, ITEMS, &[])?;
    for mine in values.chunks_mut(LIVE) {
        for i in (0..ROUNDS).flat_map(|_| 0..LIVE) {
            mine[i] = mine[i].wrapping_mul(33).wrapping_add(mine[partner(i)] >> 3);
        }
    }
    assert_same(&setup.read(&all)?, &values, "the values");
    Ok(())
}

fn printf_with_a_constant_string() -> Outcome {
    let source = r#"
        kernel void speak(constant char *word, int number) {
            if (word[0] != 'c' || get_global_id(0) != 2) return;
            printf("no arguments\n");
            printf("item %u of %s: %d 0x%04x %.2f %ld\n",
                   (uint)get_global_id(0), "chirp", number, 255, 2.5f, 1L << 40);
        }"#;
    let setup = Setup::new()?;
    let (program, word) = (setup.context.build(source, "")?, setup.buffer(b"call\0")?);
    setup
        .queue
        .launch(&program.kernel("speak", &[&word, &-17i32])?, 40, &[])?;
    setup.queue.finish()?;
    println!("after");
    Ok(())
}
