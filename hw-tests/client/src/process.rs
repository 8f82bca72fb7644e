//! Clients in processes of their own, so that a hang or a crash costs one result.

use std::env;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use wait_timeout::ChildExt;

/// The name of our platform.
pub const KATYDID: &str = "Katydid";

/// Whether `KATYDID_DEVICE` asks for the simulator.
pub fn simulated() -> bool {
    env::var("KATYDID_DEVICE").is_ok_and(|device| device.starts_with("sim"))
}

/// The library that `KATYDID_LIBRARY` names, or else the one that came with this program.
pub fn katydid_library() -> Result<PathBuf> {
    if let Some(library) = env::var_os("KATYDID_LIBRARY") {
        return Ok(std::path::absolute(library)?);
    }
    let program = env::current_exe()?;
    ["libkatydid.so", "libkatydid.so.1", "../lib/libkatydid.so"]
        .into_iter()
        .find_map(|place| program.with_file_name(place).canonicalize().ok())
        .with_context(|| format!("libkatydid.so is not beside {}", program.display()))
}

/// Makes the loader in `command` load `driver`, a library or an `.icd` file, and no other.
pub fn load_only(command: &mut Command, driver: &Path) {
    command
        .env("OCL_ICD_VENDORS", driver)
        .env_remove("OCL_ICD_FILENAMES");
    // The loaders of Khronos and NVIDIA take a library only from here.
    if driver.extension().is_none_or(|ending| ending != "icd") {
        command.env("OCL_ICD_FILENAMES", driver);
    }
    // A bundle brings its own loader, since NVIDIA's cannot be told to load one driver.
    if let Ok(library) = katydid_library() {
        let mut path = library.with_file_name("").into_os_string();
        if let Some(rest) = env::var_os("LD_LIBRARY_PATH") {
            path.extend([":".as_ref(), &*rest]);
        }
        command.env("LD_LIBRARY_PATH", path);
    }
}

/// A process that has ended.
pub struct Finished {
    /// `None` if it was killed at its time limit.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    /// Its working folder, which was empty at the start.
    pub folder: TempDir,
}

impl Finished {
    pub fn succeeded(&self) -> Result<()> {
        let status = self.status.context("it was killed at its time limit")?;
        ensure!(status.success(), "{status}");
        Ok(())
    }
}

/// Runs `command` in a new folder. Its output goes to files, so that a child that it leaves
/// behind cannot keep us waiting.
pub fn run(command: &mut Command, limit: Duration) -> Result<Finished> {
    let folder = tempfile::tempdir()?;
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
    command
        .current_dir(&folder)
        .stdin(Stdio::null())
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?);
    // SAFETY: these are plain system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            // A client must neither outlive us nor inherit a shell's ignoring of interrupts.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {command:?}"))?;
    let status = child.wait_timeout(limit)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished {
        status,
        stdout: text(stdout)?,
        stderr: text(stderr)?,
        folder,
    })
}

/// The processor time that all threads of this process have used.
pub fn processor_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// The processor time that the calling thread has used.
pub fn thread_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The bytes of this process that are in memory.
pub fn resident_bytes() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes: u64 = line
        .context("no VmRSS line")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    Ok(kibibytes << 10)
}

pub fn open_files() -> Result<usize> {
    Ok(fs::read_dir("/proc/self/fd")?.count())
}
