fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libkatydid_compiler.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
