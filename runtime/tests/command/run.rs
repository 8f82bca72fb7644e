//! `katydid run`, `selftest` and `bench`.

use crate::installation::Installation;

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
    let hidden = [("CUDA_VISIBLE_DEVICES", "")];
    let ran = Installation::new().katydid(&["run", "--", "clinfo", "-l"], &hidden);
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
fn selftest_hides_other_drivers_unless_it_is_to_test_one() {
    let installation = Installation::new();
    std::os::unix::fs::symlink("/bin/sh", installation.path("bin/katydid-selftest")).unwrap();
    let vendors = |option| {
        let arguments = ["selftest", "-c", "echo $OCL_ICD_VENDORS", option, "other"];
        let environment = [("OCL_ICD_VENDORS", "/opt/vendors")];
        installation.katydid(&arguments, &environment).stdout
    };
    assert!(vendors("--skip").ends_with("libkatydid.so\n"));
    assert_eq!(vendors("--platform"), "/opt/vendors\n");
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
