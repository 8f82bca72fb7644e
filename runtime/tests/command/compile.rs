//! `katydid compile`.

use std::fs;

use crate::installation::{Installation, Ran};

const KERNEL: &str =
    "#include \"scale.h\"\nkernel void grow(global int *x) { *x *= SCALE + EXTRA; }";

#[test]
fn compile_lists_a_source_and_its_binary_alike() {
    let installation = Installation::new();
    fs::create_dir(installation.path("my kernels")).unwrap();
    fs::write(installation.path("my kernels/grow.cl"), KERNEL).unwrap();
    fs::write(installation.path("my kernels/scale.h"), "#define SCALE 3").unwrap();
    let compile =
        |arguments: &[&str]| installation.katydid(&[&["compile"], arguments].concat(), &[]);

    let listing = compile(&["my kernels/grow.cl", "--", "-D", "EXTRA=2"]).stdout;
    assert!(
        listing.starts_with("// kernel grow: ") && listing.contains("EXIT"),
        "{listing}"
    );
    compile(&["my kernels/grow.cl", "-o", "grow.bin", "--", "-DEXTRA=2"]);
    assert_eq!(compile(&["grow.bin"]).stdout, listing);

    let failed = compile(&["my kernels/grow.cl"]);
    assert_eq!(failed.code, Some(1));
    assert!(
        failed.stderr.contains("my kernels/grow.cl:2:"),
        "{}",
        failed.stderr
    );
}

fn compile(source: &str, switches: &str) -> Ran {
    let installation = Installation::new();
    fs::write(installation.path("source.cl"), source).unwrap();
    let environment = [("KATYDID_COMPILER", switches)];
    installation.katydid(&["compile", "source.cl"], &environment)
}

#[test]
fn occupancy_follows_the_group_and_its_local_memory() {
    let source = "
        kernel void plain(global int *x) { *x = 1; }
        __attribute__((reqd_work_group_size(8, 4, 1)))
        kernel void narrow(global int *x) { *x = 1; }
        kernel void tiled(global int *x) {
            local int tile[16384];
            tile[x[0]] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            x[1] = tile[x[2]];
        }";
    let listing = compile(source, "").stdout;
    for (kernel, occupancy) in [
        ("plain", "64 of 64 warps in groups of 256"),
        // An SM holds 32 groups at most, and three of 64 KiB.
        ("narrow", "32 of 64 warps in groups of 32"),
        ("tiled", "24 of 64 warps in groups of 256"),
    ] {
        let start = format!("// kernel {kernel}:");
        let line = listing.lines().find(|line| line.starts_with(&start));
        assert!(line.is_some_and(|it| it.ends_with(occupancy)), "{listing}");
    }
}

/// The product is needed on one path only, so `sink` moves it.
const SINKABLE: &str = "kernel void rare(global int *x, int n) {
    int product = n * x[0];
    if (x[1]) x[2] = product;
}";

#[test]
fn the_ir_is_dumped_after_the_passes_that_are_named() {
    let passes = |switches| {
        let ran = compile(SINKABLE, switches);
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        let headings = ran.stderr.lines().filter_map(|it| it.strip_prefix("; "));
        Vec::from_iter(headings.map(String::from))
    };
    assert_eq!(passes("dump=sink"), ["after sink"]);
    let all = passes("dump=all");
    for heading in ["after simplify", "after sink", "machine IR of rare"] {
        assert!(all.iter().any(|it| it == heading), "{all:?}");
    }

    let refused = compile(SINKABLE, "dump=polish");
    assert_eq!(refused.code, Some(1));
    assert!(refused.stderr.contains("no pass called `polish`"));
}

#[test]
fn a_skipped_pass_does_not_run_though_code_generation_has_one_of_its_name() {
    let ran = compile(SINKABLE, "dump=sink,skip=sink");
    assert_eq!((ran.code, &*ran.stderr), (Some(0), ""));
}
