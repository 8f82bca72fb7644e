//! Gives the library its soname.

/// Loaders reach the library only through `cl_khr_icd`, so the number has no reason to change.
const SONAME: &str = "libkatydid.so.1";

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{SONAME}");
    println!("cargo::rustc-env=KATYDID_SONAME={SONAME}");
    // Loaders close their ICDs at exit, while the driver's threads may still run its code.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
