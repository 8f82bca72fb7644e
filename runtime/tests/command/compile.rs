//! `katydid compile`.

use std::fs;

use crate::installation::Installation;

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
