//! Idioms become the few instructions that the chip has for them.

use isa_sm90::latency::{Pipe, pipe};

use crate::harness::{checked, compile, interpret, simulate};
use crate::kernels::{assert_counts, find, instructions, kernel, lines, run};

/// Leaves four more words, `a` to `d`, and stores `result` after `body`.
fn with_words(body: &str) -> String {
    format!(
        "wide_offset:i64 = mulwide.unsigned id, 16:i32
        row:global = ptradd buffer, wide_offset
        far:global = ptradd row, 4096:i64
        a:i32, b:i32, c:i32, d:i32 = load.align16.readonly far
        {body}
        store.align4 own, result
        return"
    )
}

#[test]
fn a_wide_load_takes_its_offset() {
    let code = run(&with_words("result:i32 = xor a, d"));
    assert_counts(
        &code,
        &[
            ("LDG.E.128 ", 1),
            ("+0x1000]", 1),
            ("IMAD.WIDE", 2),
            ("IADD3.X", 0),
        ],
    );
}

#[test]
fn a_majority_is_one_instruction() {
    let code = run(&with_words(
        "ab:i32 = and a, b
        ac:i32 = and a, c
        bc:i32 = and b, c
        two:i32 = xor ab, ac
        result:i32 = xor two, bc",
    ));
    assert_counts(&code, &[("LOP3", 1)]);
}

#[test]
fn sums_take_in_sums_and_rotations() {
    let code = run(&with_words(
        "two:i32 = add a, b
        three:i32 = sub two, c
        rotated:i32 = funnelleft three, three, 7:i32
        result:i32 = add rotated, d",
    ));
    assert_counts(&code, &[("IADD3", 1), ("LEA.HI", 1), ("SHF", 0)]);
}

#[test]
fn a_minimum_takes_in_a_sum_and_a_sum_a_condition() {
    let code = run(&with_words(
        "differs:i1 = icmp.ne.unsigned a, b
        one:i32 = select differs, 1:i32, 0:i32
        replaced:i32 = add c, one
        inserted:i32 = add d, 1:i32
        result:i32 = min.signed replaced, inserted",
    ));
    assert_counts(&code, &[("VIADDMNMX", 1), ("SEL", 0)]);
}

#[test]
fn a_hash_keeps_both_integer_pipes_busy() {
    let steps = lines(32, |n| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|ahead| format!("h{}", n + ahead));
        format!(
            "x{n}:i32 = xor {b}, {c}
            y{n}:i32 = xor x{n}, {d}
            s{n}:i32 = add {a}, y{n}
            t{n}:i32 = add s{n}, {}:i32
            r{n}:i32 = funnelleft t{n}, t{n}, 7:i32
            h{}:i32 = add r{n}, {d}",
            1000 + n,
            n + 4
        )
    });
    let start = "h0:i32 = bitcast a\nh1:i32 = bitcast b\nh2:i32 = bitcast c\nh3:i32 = bitcast d";
    let code = run(&with_words(&format!(
        "{start}\n{steps} result:i32 = bitcast h35"
    )));
    let on_alu = instructions(&code)
        .iter()
        .filter(|inst| pipe(&inst.op) == Pipe::Alu)
        .count();
    assert!(on_alu < 32 * 2 + 12, "{on_alu} instructions are on the ALU");
}

#[test]
fn comparisons_join_their_predicates() {
    let code = run(&with_words(
        "less:i1 = icmp.lt.signed a, b
        more:i1 = icmp.gt.unsigned c, d
        not_more:i1 = xor more, 1:i1
        both:i1 = and less, not_more
        result:i32 = select both, a, d",
    ));
    assert_counts(&code, &[("ISETP", 2), ("PLOP3", 0)]);
}

#[test]
fn signs_are_modifiers() {
    let code = run(&with_words(
        "x:f32 = inttofloat.signed.nearesteven a
        y:f32 = inttofloat.signed.nearesteven b
        size:f32 = fabs x
        minus:f32 = fneg y
        sum:f32 = fma size, 0.5:f32, minus
        result:i32 = bitcast sum",
    ));
    assert_counts(&code, &[("FFMA", 1), ("LOP3", 0)]);
}

#[test]
fn independent_loads_start_before_the_first_is_used() {
    let loads = lines(8, |n| {
        format!(
            "p{n}:global = ptradd own, {}:i64\nv{n}:i32 = load.align4 p{n}\nx{}:i32 = mul x{n}, v{n}",
            4096 + 512 * n,
            n + 1
        )
    });
    let code = run(&format!(
        "x0:i32 = max.unsigned input, 3:i32\n{loads} store.align4 own, x8\nreturn"
    ));
    assert!(find(&code, "LDG").last() < find(&code, "VIMNMX").first());
    assert!(code.registers <= 32);
}

#[test]
fn approximations_are_close_to_the_interpreter() {
    let functions = ["rcp", "rsqrt", "sqrt", "exp2", "log2", "sin", "cos", "tanh"];
    let sums = lines(functions.len(), |n| {
        format!(
            "y{n}:f32 = approx.{} x\ns{}:f32 = fma s{n}, 1.25:f32, y{n}",
            functions[n],
            n + 1
        )
    });
    let module = kernel(&format!(
        "number:f32 = inttofloat.unsigned.nearesteven id
        x:f32 = fma number, 0.01:f32, 0.5:f32
        double:f64 = floatconvert.nearesteven x
        inverse:f64 = approx.rcp double
        root:f64 = approx.rsqrt inverse
        s0:f32 = floatconvert.nearesteven root
        {sums} store.align4 own, s8
        return"
    ));
    let floats = |bytes: Vec<u8>| {
        bytes
            .as_chunks()
            .0
            .iter()
            .take(80)
            .map(|&word| f32::from_le_bytes(word))
            .collect()
    };
    let expected: Vec<f32> = floats(interpret(&module));
    let actual: Vec<f32> =
        floats(simulate(&compile(&module, &checked()), 0).expect("the kernel runs"));
    for (actual, expected) in actual.into_iter().zip(expected) {
        assert!(
            (actual - expected).abs() < 2e-3,
            "{actual} is far from {expected}"
        );
    }
}

#[test]
fn floats_are_added_atomically() {
    let code = run("store.align4 own, 1.5:f32
        unused:f32 = atomic.fadd.relaxed.device own, 2.0:f32
        old:f32 = atomic.fadd.acquire.device own, 4.0:f32
        far:global = ptradd own, 4096:i64
        store.align4 far, old
        return");
    assert_counts(
        &code,
        &[("REDG", 1), ("ATOMG", 1), ("CCTL.IVALL", 1), ("MEMBAR", 0)],
    );
}

#[test]
fn no_access_overtakes_an_acquire_within_a_group() {
    let code = run("flag:i32 = atomic.load.acquire.workgroup own
        far:global = ptradd own, 4096:i64
        store.align4 far, 1:i32
        return");
    let places = ["LDG.E.STRONG.SM", "MEMBAR.ALL.CTA", "STG"].map(|name| find(&code, name)[0]);
    assert!(places.is_sorted(), "{places:?}");
}

#[test]
fn a_warp_adds_to_one_counter_once() {
    // Whatever the order, the tickets are 0, 3, 6 and so on.
    let code = run("counter:local = local.0
        store.align4 counter, 0:i32
        barrier
        ticket:i32 = atomic.add.relaxed.workgroup counter, 3:i32
        number:i32 = add ticket, first
        spread:i32 = add number, first
        place:i32 = add spread, first
        offset:i64 = mulwide.unsigned place, 4:i32
        row:global = ptradd buffer, offset
        mark:global = ptradd row, 4096:i64
        store.align4 mark, ticket
        greatest:global = ptradd buffer, 8192:i64
        unused:i32 = atomic.max.signed.relaxed.device greatest, input
        return");
    assert_counts(
        &code,
        &[
            (" ATOMS.ADD", 1),
            ("SHFL", 1),
            ("REDUX.MAX.S32", 1),
            (" REDG", 1),
        ],
    );
}

#[test]
fn a_local_histogram_counts_in_one_instruction() {
    let code = run("bins:local = local.0
        store.align16 bins, 0:i32, 0:i32, 0:i32, 0:i32
        barrier
        offset:i32 = and input, 12:i32
        bin:local = ptradd bins, offset
        unused:i32 = atomic.add.relaxed.workgroup bin, 1:i32
        barrier
        count:i32 = load.align4 bin
        store.align4 own, count
        return");
    assert_counts(&code, &[("ATOMS.POPC.INC", 1)]);
}

#[test]
fn two_halves_share_their_instructions_round_a_loop() {
    let lanes = |line: &dyn Fn(usize) -> String| lines(2, line);
    let code = run(&format!(
        "finite:i32 = and input, 0x3bff3bff:i32
        upper:i32 = shr.unsigned finite, 16:i32
        x0:f16 = bitcast finite
        x1:f16 = bitcast upper
        jump b1(x0, x1, 3:i32)
        b1(y0:f16, y1:f16, left:i32):
        {} next:i32 = add left, -1:i32
        again:i1 = icmp.ne.unsigned next, 0:i32
        branch again, b1(z0, z1, next), b2
        b2:
        {} result:i32 = permute bits0, bits1, 0x5410:i32
        store.align4 own, result
        return",
        lanes(&|n| format!("z{n}:f16 = fma y{n}, 0.5:f16, x{n}")),
        lanes(&|n| format!("bits{n}:i32 = bitcast z{n}")),
    ));
    assert_counts(&code, &[("HFMA2", 1), ("PRMT", 0), ("SHF", 0)]);
}

#[test]
fn conditional_updates_are_guarded() {
    let code = run(&with_words(
        "large:i1 = icmp.ge.unsigned a, b
        less:i32 = sub a, b
        rest:i32 = select large, less, a
        x:f32 = inttofloat.signed.nearesteven rest
        factor:f32 = select large, 1.0:f32, 0.25:f32
        scaled:f32 = fmul x, factor
        result:i32 = bitcast scaled",
    ));
    assert_counts(&code, &[("SEL", 0), ("P0 I", 1), ("P0 FMUL", 1)]);
}

#[test]
fn a_scaling_under_two_conditions_obeys_both() {
    let code = run(&with_words(
        "outer:i1 = icmp.lt.unsigned a, b
        inner:i1 = icmp.lt.unsigned c, d
        some:f32 = select inner, 0.25:f32, 1.0:f32
        factor:f32 = select outer, some, 1.0:f32
        x:f32 = inttofloat.signed.nearesteven a
        scaled:f32 = fmul x, factor
        result:i32 = bitcast scaled",
    ));
    assert_counts(&code, &[("ISETP", 2)]);
}

#[test]
fn what_only_the_exit_reads_leaves_the_loop() {
    let code = run("jump b1(input, 3:i32)
        b1(x:i32, left:i32):
        square:i32 = mul x, x
        least:i32 = min.signed square, id
        next:i32 = add left, -1:i32
        again:i1 = icmp.ne.unsigned next, 0:i32
        branch again, b1(square, next), b2
        b2:
        store.align4 own, least
        return");
    assert!(find(&code, "BRA")[0] < find(&code, "VIMNMX")[0]);
}
