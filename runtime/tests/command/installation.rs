//! The command and the library in a folder of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use katydid_engine::VISIBILITY_VARIABLES;
use tempfile::TempDir;

pub struct Installation(TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Installation {
    pub fn new() -> Self {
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

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn katydid(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Ran {
        let mut command = Command::new(self.path("bin/katydid"));
        self.run(command.args(arguments), environment)
    }

    pub fn run(&self, command: &mut Command, environment: &[(&str, &str)]) -> Ran {
        for name in VISIBILITY_VARIABLES {
            command.env_remove(name);
        }
        let output = command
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
