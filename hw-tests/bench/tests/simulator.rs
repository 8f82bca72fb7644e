//! The whole benchmark on the simulator, where its checks of results are what count.

use std::env;
use std::process::{Command, Output};

use serde_json::Value;

fn bench(arguments: &[&str], environment: &[(&str, &str)]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_katydid-bench"))
        .args(["--rounds", "1"])
        .args(arguments)
        // Cargo builds the driver, a dependency of this test, into the test's own folder.
        .env(
            "KATYDID_LIBRARY",
            env::current_exe().unwrap().with_file_name("libkatydid.so"),
        )
        .env("KATYDID_DEVICE", "sim")
        .envs(environment.iter().copied())
        .output()
        .unwrap()
}

fn assert_every_row_is_measured(filters: &[&str], least: usize) {
    let output = bench(&[&["--json"], filters].concat(), &[]);
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(report["drivers"][0]["platform"], "Katydid");
    let rows = report["rows"].as_array().unwrap();
    let failed: Vec<_> = rows
        .iter()
        .filter(|row| !row["results"][0]["summary"]["median"].is_number())
        // No tool shows a simulated GPU's memory.
        .filter(|row| row["name"] != "runtime/idle_video_memory")
        .collect();
    assert!(failed.is_empty(), "{failed:#?}");
    assert!(output.status.success() && rows.len() >= least);
}

#[test]
fn every_kernel_gives_right_results() {
    assert_every_row_is_measured(&["kernels/"], 25);
}

#[test]
fn every_runtime_measurement_gives_right_results() {
    assert_every_row_is_measured(&["runtime/", "scale/", "endurance/", "growth/"], 40);
}

#[test]
fn two_drivers_give_a_ratio() {
    let output = bench(
        &["--driver", "katydid", "--driver", "katydid", "small_read"],
        &[],
    );
    let table = String::from_utf8(output.stdout).unwrap();
    let row = table
        .lines()
        .find(|line| line.starts_with("runtime/small_read"))
        .unwrap();
    assert_eq!(row.matches('±').count(), 3, "{table}");
}

#[test]
fn a_measurement_that_fails_is_reported_and_fails_the_run() {
    let output = bench(
        &["streaming/add", "small_read"],
        &[("KATYDID_FRONT_END", "nowhere")],
    );
    let table = String::from_utf8(output.stdout).unwrap();
    assert_eq!(table.matches("failed on Katydid").count(), 2, "{table}");
    assert!(!output.status.success());
}

#[test]
fn a_program_that_is_not_installed_is_reported_and_does_not_fail_the_run() {
    let output = bench(
        &["--full", "clpeak/float_x1", "hashcat/md5"],
        &[("PATH", "")],
    );
    let table = String::from_utf8(output.stdout).unwrap();
    for program in ["clpeak", "hashcat"] {
        let note = format!("Not run on Katydid: {program} is not installed");
        assert_eq!(table.matches(&note).count(), 1, "{table}");
    }
    assert!(output.status.success() && !table.contains('±'), "{table}");
}

#[test]
fn clblast_gives_right_products() {
    assert_every_row_is_measured(&["programs/clblast/"], 2);
}
