//! Runs a case in a child process and says how it went.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use katydid_engine::VISIBILITY_VARIABLES;
use opencl_client::process::{self, Finished};

use super::case::{Case, SKIPPED};

/// Tells a case's process which platform to use in place of ours.
pub const PLATFORM_VARIABLE: &str = "KATYDID_SELFTEST_PLATFORM";

pub struct Runner {
    /// `katydid-selftest`.
    pub program: PathBuf,
    /// The only driver that cases load, or `None` for those installed.
    pub library: Option<PathBuf>,
    /// The cases' `KATYDID_DEVICE`.
    pub device: String,
    /// The part of another platform's name.
    pub platform: Option<String>,
    /// Stands in for each case's own limit.
    pub limit: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With what the case printed.
    Passed(String),
    Failed(String),
    Skipped(String),
}

impl Runner {
    pub fn run(&self, case: &Case) -> Verdict {
        let simulated = self.device.starts_with("sim");
        if let (Some(reason), false) = (case.simulator_only, simulated) {
            return Verdict::Skipped(format!("simulator only: {reason}"));
        }
        let mut command = Command::new(&self.program);
        command
            .args(["--in-process", &case.name])
            .env("KATYDID_DEVICE", &self.device);
        // These would make a healthy case talk, or make cases share a file.
        command
            .env_remove("KATYDID_STALL_MS")
            .env_remove("KATYDID_TRACE");
        // A case tests the compiler, and leaves the user's cache alone.
        command.env("KATYDID_CACHE", "off");
        // The machine's list of real GPUs would hide simulated ones.
        for name in VISIBILITY_VARIABLES.iter().filter(|_| simulated) {
            command.env_remove(name);
        }
        if let (Some(count), true) = (case.simulated_gpus, simulated) {
            command.env("KATYDID_DEVICE", format!("sim:{count}"));
        }
        if let Some(library) = &self.library {
            process::load_only(&mut command, library);
            command.env("KATYDID_LIBRARY", library);
        }
        if let Some(platform) = &self.platform {
            command.env(PLATFORM_VARIABLE, platform);
        }
        command.envs(case.environment.iter().map(|(name, value)| (name, value)));
        let limit = self.limit.unwrap_or(case.limit);
        match process::run(&mut command, limit) {
            Ok(finished) => verdict(case, &finished, limit),
            Err(error) => Verdict::Failed(format!("{error:#}")),
        }
    }
}

fn verdict(case: &Case, finished: &Finished, limit: Duration) -> Verdict {
    if finished.status.and_then(|status| status.code()) == Some(SKIPPED) {
        return Verdict::Skipped(finished.stdout.lines().last().unwrap_or_default().into());
    }
    let output = format!("{}{}", finished.stdout, finished.stderr);
    match judge(case, finished, limit) {
        Ok(()) => Verdict::Passed(output),
        Err(error) => Verdict::Failed(format!("{output}{error:#}")),
    }
}

fn judge(case: &Case, finished: &Finished, limit: Duration) -> Result<()> {
    ensure!(finished.status.is_some(), "still running after {limit:?}");
    match &case.judge {
        Some(judge) => catch_unwind(AssertUnwindSafe(|| judge(finished)))
            .map_err(|_| anyhow!("the case's judge panicked"))?,
        None => finished.succeeded(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict_on(script: &str, case: Case) -> Verdict {
        let limit = Duration::from_secs(if script.contains("sleep") { 1 } else { 60 });
        let finished = process::run(Command::new("sh").args(["-c", script]), limit).unwrap();
        verdict(&case, &finished, limit)
    }

    fn plain() -> Case {
        Case::new("plain", || Ok(()))
    }

    #[test]
    fn only_a_clean_exit_passes() {
        assert_eq!(
            verdict_on("echo fine", plain()),
            Verdict::Passed("fine\n".into())
        );
        assert_eq!(
            verdict_on("echo why; exit 77", plain()),
            Verdict::Skipped("why".into())
        );
        for script in ["exit 1", "kill -TERM $$", "exec sleep 60"] {
            assert!(
                matches!(verdict_on(script, plain()), Verdict::Failed(_)),
                "{script}"
            );
        }
    }

    #[test]
    fn a_judge_cannot_pass_a_hang_but_can_fail_a_clean_exit() {
        let lenient = plain().judged_by(|_| Ok(()));
        assert!(matches!(
            verdict_on("exec sleep 60", lenient),
            Verdict::Failed(_)
        ));
        let strict = plain().judged_by(|_| Err(anyhow!("wrong output")));
        assert_eq!(
            verdict_on("true", strict),
            Verdict::Failed("wrong output".into())
        );
    }
}
