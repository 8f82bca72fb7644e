//! The `katydid` command, run from an installation of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const KERNEL: &str =
    "#include \"scale.h\"\nkernel void grow(global int *x) { *x *= SCALE + EXTRA; }";

struct Installation(TempDir);

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Installation {
    fn new() -> Self {
        let root = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let library = std::env::current_exe()
            .unwrap()
            .with_file_name("libkatydid.so");
        let command = Path::new(env!("CARGO_BIN_EXE_katydid"));
        for (file, place) in [(command, "bin/katydid"), (&library, "lib/libkatydid.so")] {
            fs::create_dir(root.path(place).parent().unwrap()).unwrap();
            fs::hard_link(file, root.path(place)).unwrap();
        }
        root
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn katydid(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Ran {
        let output = Command::new(self.path("bin/katydid"))
            .args(arguments)
            .current_dir(&self.0)
            .env_remove("KATYDID_DEVICE")
            .envs(environment.iter().copied())
            .output()
            .unwrap();
        Ran {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

#[test]
fn run_puts_katydid_first_whatever_the_environment_says() {
    let contrary = [
        ("OCL_ICD_VENDORS", "/absent"),
        ("OCL_ICD_FILENAMES", "libother.so"),
        ("OCL_ICD_DEFAULT_PLATFORM", "3"),
    ];
    let ran = Installation::new().katydid(&["run", "--sim", "--", "clinfo", "-l"], &contrary);
    assert!(
        ran.stdout.starts_with("Platform #0: Katydid"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    assert_eq!(ran.stdout.matches("Device #").count(), 1);
    assert!(ran.stderr.contains("simulator"));
}

#[test]
fn run_keeps_the_number_of_simulated_gpus() {
    let arguments = ["run", "--sim", "clinfo", "-l"];
    let ran = Installation::new().katydid(&arguments, &[("KATYDID_DEVICE", "sim:2")]);
    assert_eq!(ran.stdout.matches("Device #").count(), 2);
}

#[test]
fn run_always_finds_a_device() {
    let ran = Installation::new().katydid(&["run", "--", "clinfo", "-l"], &[]);
    assert!(ran.stdout.contains("Device #0"), "{}", ran.stderr);
}

#[test]
fn run_passes_the_exit_status_on() {
    let installation = Installation::new();
    let ran = installation.katydid(&["run", "--sim", "--", "sh", "-c", "exit 7"], &[]);
    assert_eq!(ran.code, Some(7));
    let ran = installation.katydid(&["run", "--sim", "--", "./absent"], &[]);
    assert_eq!(ran.code, Some(127));
    assert!(ran.stderr.contains("./absent"));
}

#[test]
fn bench_keeps_other_drivers_in_sight() {
    let installation = Installation::new();
    std::os::unix::fs::symlink("/bin/sh", installation.path("bin/katydid-bench")).unwrap();
    let environment = [
        ("OCL_ICD_VENDORS", "/opt/libone.so"),
        ("OCL_ICD_FILENAMES", "libtwo.so"),
    ];
    let ran = installation.katydid(
        &[
            "bench",
            "-c",
            "cat $OCL_ICD_VENDORS/*; echo $OCL_ICD_FILENAMES; exit 3",
        ],
        &environment,
    );
    let library = installation
        .path("lib/libkatydid.so")
        .canonicalize()
        .unwrap();
    assert_eq!(
        ran.stdout,
        format!(
            "{0}\nlibtwo.so\n/opt/libone.so\n{0}:libtwo.so:/opt/libone.so\n",
            library.display()
        )
    );
    assert_eq!(ran.code, Some(3));
}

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

#[test]
fn doctor_says_what_is_wrong() {
    let installation = Installation::new();
    let simulated = ("KATYDID_DEVICE", "sim");
    let healthy = installation.katydid(&["doctor"], &[simulated]);
    assert_eq!(healthy.code, Some(0), "{}", healthy.stdout);
    let ill = installation.katydid(&["doctor"], &[simulated, ("KATYDID_FRONT_END", "/absent")]);
    assert_eq!(ill.code, Some(1));
    assert!(
        ill.stdout.contains("PROBLEM  clang  /absent/bin"),
        "{}",
        ill.stdout
    );
}
