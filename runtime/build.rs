fn main() {
    // Loaders close their ICDs at exit, while the driver's threads may still run its code.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
