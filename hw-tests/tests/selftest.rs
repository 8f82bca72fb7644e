//! What `katydid selftest` tells a program, and the report that it writes.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

/// The exit status, and the objects printed. `echo` stands in for the `katydid` command.
fn selftest(folder: &Path, device: &str, arguments: &[&str]) -> (Option<i32>, Vec<Value>) {
    let library = env::current_exe().unwrap().with_file_name("libkatydid.so");
    let output = Command::new(env!("CARGO_BIN_EXE_katydid-selftest"))
        .arg("--json")
        .args(arguments)
        .current_dir(folder)
        .env("TMPDIR", folder)
        .env("KATYDID_DEVICE", device)
        .env("KATYDID_LIBRARY", library)
        .env("KATYDID_COMMAND", "echo")
        .output()
        .unwrap();
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    (output.status.code(), objects.map(Result::unwrap).collect())
}

#[test]
fn a_good_run_lists_its_cases_and_writes_a_report_only_if_asked() {
    let folder = tempfile::tempdir().unwrap();
    let (code, mut cases) = selftest(folder.path(), "sim", &["open/"]);
    let summary = cases.pop().unwrap();
    assert_eq!(code, Some(0), "{cases:?}");
    assert!(!cases.is_empty() && cases.iter().all(|case| case["result"] == "passed"));
    assert_eq!(summary["passed"], cases.len());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    selftest(folder.path(), "sim", &["open/", "--report", "report.txt"]);
    let report = fs::read_to_string(folder.path().join("report.txt")).unwrap();
    let name = cases[0]["case"].as_str().unwrap();
    for part in ["on the simulator", "\ndoctor\n", name, "0 failed"] {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
}

#[test]
fn a_failure_says_how_far_it_got_and_leaves_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let (code, mut cases) = selftest(folder.path(), "unheard-of", &["--fail-fast"]);
    let summary = cases.pop().unwrap();
    assert_eq!(code, Some(1));
    let is_lowest = |case: &Value| case["case"].as_str().unwrap().starts_with("open/");
    assert!(cases.iter().all(is_lowest), "{cases:?}");
    assert_eq!(summary["first_failure"], cases[0]["case"]);
    let report = fs::read_to_string(summary["report"].as_str().unwrap()).unwrap();
    for part in ["KATYDID_DEVICE=unheard-of", "FAILED  open/", "set it to"] {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
}
