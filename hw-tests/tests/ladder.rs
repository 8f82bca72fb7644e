//! The whole ladder under `cargo test`: on the simulator, unless `KATYDID_DEVICE` says otherwise.

use std::env;
use std::sync::Arc;

use hw_tests::ladder::{Runner, Verdict};
use libtest_mimic::{Arguments, Completion, Trial};

fn main() -> anyhow::Result<()> {
    let runner = Arc::new(Runner {
        program: env!("CARGO_BIN_EXE_katydid-selftest").into(),
        // Cargo builds the driver, a dependency of this test, into the test's own folder.
        library: Some(env::current_exe()?.with_file_name("libkatydid.so")),
        device: env::var("KATYDID_DEVICE").unwrap_or_else(|_| "sim".into()),
        platform: None,
        limit: None,
    });
    let trials = hw_tests::rungs()
        .into_iter()
        .flat_map(|rung| rung.cases)
        .map(|case| {
            let runner = runner.clone();
            Trial::ignorable_test(case.name.clone(), move || match runner.run(&case) {
                Verdict::Passed(_) => Ok(Completion::Completed),
                Verdict::Skipped(reason) => Ok(Completion::ignored_with(reason)),
                Verdict::Failed(output) => Err(output.into()),
            })
        });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
