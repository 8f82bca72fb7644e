//! Runs clang or llvm-spirv, in a process of its own.
//!
//! Nearly all of a small build would go on loading LLVM, so each tool is loaded once and stays
//! [`resident`], as a [`server`] that forks for each run. Where that cannot be, it starts afresh.

mod request;
mod resident;
mod server;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use nix::sys::memfd::{MFdFlags, memfd_create};

#[derive(Clone, PartialEq, Eq)]
pub struct Tool {
    pub program: PathBuf,
    /// Shared libraries that the system's dynamic linker does not know of.
    pub libraries: Option<PathBuf>,
    /// The arguments that every run begins with.
    pub arguments: Vec<OsString>,
    /// Room for a resident run's own arguments. The tool must ignore empty ones if this is not 0.
    pub room: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// From the resident process, if there can be one.
    Resident,
    Afresh,
}

enum Process {
    Forked(resident::Run),
    Spawned(Child),
}

pub struct Running {
    process: Process,
    messages: File,
}

pub struct Ended {
    /// Lost if the program ignores SIGCHLD or reaps every child itself.
    status: Option<ExitStatus>,
    /// A resident run crashed or was killed. Only a run afresh can tell which.
    pub vanished: bool,
    pub messages: String,
}

impl Tool {
    pub fn start(
        &self,
        start: Start,
        arguments: &[OsString],
        input: impl Into<OwnedFd>,
        output: impl Into<OwnedFd>,
    ) -> io::Result<Running> {
        let (input, output, messages) = (input.into(), output.into(), memory_file()?);
        let streams = [input.as_fd(), output.as_fd(), messages.as_fd()];
        let forked = (start == Start::Resident).then(|| resident::run(self, arguments, streams));
        let process = match forked.flatten() {
            Some(run) => Process::Forked(run),
            None => {
                let mut command = self.command();
                command.args(arguments).stdin(input).stdout(output);
                let child = command.stderr(messages.try_clone()?).spawn();
                Process::Spawned(child.map_err(|error| {
                    io::Error::other(format!("cannot run {}: {error}", self.program.display()))
                })?)
            }
        };
        Ok(Running { process, messages })
    }

    /// The program's environment is kept out: its preloads and library paths are not for LLVM.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env_clear();
        // A heap in large pages, grown in large steps, saves most of a run's page faults.
        command.env(
            "GLIBC_TUNABLES",
            "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x800000",
        );
        command.envs((self.libraries.iter()).map(|folder| ("LD_LIBRARY_PATH", folder)));
        command
    }
}

impl Running {
    pub fn end(self) -> io::Result<Ended> {
        let (status, vanished) = match self.process {
            Process::Forked(run) => {
                let code = run.exit_code();
                let status = code.map(|code| ExitStatus::from_raw(i32::from(code) << 8));
                (status, code.is_none())
            }
            // Even a wait that loses the status lasts until the child has gone.
            Process::Spawned(mut child) => (child.wait().ok(), false),
        };
        Ok(Ended {
            status,
            vanished,
            messages: String::from_utf8_lossy(&contents(self.messages)?).into_owned(),
        })
    }
}

impl Ended {
    pub fn failure(&self) -> Option<ExitStatus> {
        self.status.filter(|status| !status.success())
    }
}

/// Input and output are files in memory: no pipe of ours can fill up or raise SIGPIPE.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"katydid", MFdFlags::MFD_CLOEXEC)?.into())
}

pub fn file_of(pieces: &[&[u8]]) -> io::Result<File> {
    let mut file = memory_file()?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))?;
    file.rewind()?;
    Ok(file)
}

pub fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
