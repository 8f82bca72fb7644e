//! Registers, spills, limits, and what is refused.

use isa_codegen::{Error, Options};
use isa_ir::Module;

use crate::generator::generate;
use crate::harness::{SCALAR_WORDS, assert_agrees, checked};
use crate::kernels::{kernel, kernel_with, lines, run};

/// Keeps `count` words alive at once.
fn crowded(declarations: &str, count: usize) -> Module {
    let up = lines(count, |n| format!("v{}:i32 = mul v{n}, v{n}", n + 1));
    let down = lines(count, |n| {
        format!("s{}:i32 = funnelleft s{n}, v{}, s{n}", n + 1, count - 1 - n)
    });
    let body = format!(
        "v0:i32 = or input, 1:i32\n{up} s0:i32 = add v{count}, id\n{down} store.align4 own, s{count}\nreturn"
    );
    kernel_with(declarations, &body)
}

fn usage(module: &Module) -> (u32, u32) {
    let code = assert_agrees("crowded", module, &[checked()]).remove(0);
    (code.registers, code.spill_bytes)
}

#[test]
fn registers_grow_by_tiers_before_anything_spills() {
    for (count, tier) in [(20, 32), (55, 64), (115, 128), (240, 255)] {
        let (registers, spill_bytes) = usage(&crowded("", count));
        assert!(
            registers <= tier && spill_bytes == 0,
            "{count} words: {registers}, {spill_bytes}"
        );
    }
}

#[test]
fn only_the_excess_spills() {
    let (registers, spill_bytes) = usage(&crowded("", 300));
    assert!(
        registers <= 255 && (4 * 47..4 * 70).contains(&spill_bytes),
        "{registers}, {spill_bytes}"
    );
}

#[test]
fn a_required_group_fits() {
    let module = crowded("group 32 32 1", 100);
    let code =
        isa_codegen::compile(&module, &module.functions[0], &checked()).expect("it compiles");
    assert_eq!(code.max_group_size(), 1024);
}

#[test]
fn more_arguments_than_uniform_registers_are_all_read() {
    let sums = lines(SCALAR_WORDS as usize, |n| {
        format!(
            "a{n}:i32 = load.align4 {}:bank\ns{}:i32 = funnelleft s{n}, s{n}, a{n}",
            184 + 4 * n,
            n + 1
        )
    });
    let code = run(&format!(
        "s0:i32 = add input, 1:i32\n{sums} store.align4 own, s{SCALAR_WORDS}\nreturn"
    ));
    assert_eq!(code.spill_bytes, 0);
}

#[test]
fn more_uniform_values_than_uniform_registers_go_in_vector_ones() {
    let up = lines(80, |n| format!("u{}:i32 = mul u{n}, u{n}", n + 1));
    let down = lines(80, |n| {
        format!("s{}:i32 = funnelleft s{n}, s{n}, u{}", n + 1, 80 - n)
    });
    run(&format!(
        "u0:i32 = add group, 3:i32\n{up} s0:i32 = add input, 1:i32\n{down} store.align4 own, s80\nreturn"
    ));
}

#[test]
fn a_long_kernel_compiles_and_runs() {
    let options = Options {
        register_limit: Some(64),
        ..checked()
    };
    let code = assert_agrees("long", &generate(7, 600, false), &[options]).remove(0);
    assert!(code.bytes.len() > 3000 * isa_sm90::INSTRUCTION_BYTES);
}

fn refusal(module: &Module) -> Error {
    isa_codegen::compile(module, &module.functions[0], &checked()).expect_err("it is refused")
}

#[test]
fn what_is_not_legal_is_refused_by_name() {
    let cases = [
        ("x:i32 = div.signed input, id\nreturn", "Div"),
        ("x:i8 = trunc input\nreturn", "Trunc"),
        ("x:i64 = popcount own_offset\nreturn", "PopCount"),
        ("x:i64 = load.align4 own\nreturn", "Load"),
        ("switch id (1) b1, b2\nb1:\nreturn\nb2:\nreturn", "switch"),
        (
            "c:i1 = icmp.eq.signed id, input\nbranch c, b1, b2\nb1:\njump b2\nb2:\njump b1",
            "irreducible",
        ),
    ];
    for (body, name) in cases {
        let error = refusal(&kernel(body));
        assert!(
            matches!(&error, Error::Unsupported(what) if what.contains(name)),
            "{error}"
        );
    }
}

#[test]
fn too_much_private_memory_is_refused() {
    let error = refusal(&kernel_with("slot 600000 align 4", "return"));
    assert!(
        matches!(
            error,
            Error::TooMuchMemory {
                memory: "private",
                ..
            }
        ),
        "{error}"
    );
}
