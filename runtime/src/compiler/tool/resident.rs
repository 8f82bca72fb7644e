//! The program's side of the resident tools: starts each [`server`](super::server), and asks it
//! for runs.

use std::ffi::OsString;
use std::io::Read;
use std::iter;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socketpair};
use rustix::process::{Gid, Uid, getegid, geteuid};

use super::{Tool, request};
use crate::own_file;

/// After so many starts in a row that served nothing, the tools are taken to be unable to.
const MOST_FRUITLESS_STARTS: u32 = 8;

static SERVERS: Mutex<Vec<Server>> = Mutex::new(Vec::new());
static FRUITLESS_STARTS: AtomicU32 = AtomicU32::new(0);

struct Server {
    tool: Tool,
    /// A program that gives up its privileges needs other servers.
    owner: (Uid, Gid),
    /// The server ends when this closes, however the program does.
    socket: Arc<OwnedFd>,
}

pub struct Run {
    reply: UnixStream,
    /// The first process of a server that this run started. It leaves once the tool is loaded.
    launcher: Option<Child>,
}

impl Run {
    /// Waits. `None` if the run ended without exiting.
    pub fn exit_code(mut self) -> Option<u8> {
        let mut code = [0];
        self.reply.read_exact(&mut code).ok()?;
        FRUITLESS_STARTS.store(0, Relaxed);
        Some(code[0])
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.launcher.as_mut().map(Child::wait);
    }
}

/// `None` if the tool must be started afresh.
pub fn run(tool: &Tool, arguments: &[OsString], streams: [BorrowedFd; 3]) -> Option<Run> {
    if arguments.len() > tool.room || adopts_orphans() {
        return None;
    }
    let arguments = request::encode(arguments)?;
    let folder = rustix::fs::open(".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let (reply, replier) = UnixStream::pair().ok()?;
    let [input, output, messages] = streams;
    let descriptors = [input, output, messages, folder.as_fd(), replier.as_fd()];

    let mut run = Run {
        reply,
        launcher: None,
    };
    let mut dead = None;
    while run.launcher.is_none() {
        let socket = connect(tool, dead.as_ref(), &mut run.launcher)?;
        if request::send(socket.as_fd(), &arguments, descriptors).is_ok() {
            return Some(run);
        }
        dead = Some(socket);
    }
    None
}

/// A server would become the child of such a program, whose `wait` would then never end.
fn adopts_orphans() -> bool {
    process::id() == 1 || nix::sys::prctl::get_child_subreaper().unwrap_or(false)
}

/// The socket of the tool's server, which is started if there is none, or only a `dead` one.
fn connect(
    tool: &Tool,
    dead: Option<&Arc<OwnedFd>>,
    launcher: &mut Option<Child>,
) -> Option<Arc<OwnedFd>> {
    // In a fork of the program, the lock's holder may be a thread that was not copied.
    let mut servers = SERVERS.try_lock_for(Duration::from_secs(1))?;
    let owner = (geteuid(), getegid());
    let is_dead = |server: &Server| dead.is_some_and(|dead| Arc::ptr_eq(dead, &server.socket));
    servers.retain(|server| server.owner == owner && !is_dead(server));
    if let Some(server) = servers.iter().find(|server| server.tool == *tool) {
        return Some(server.socket.clone());
    }
    if FRUITLESS_STARTS.load(Relaxed) >= MOST_FRUITLESS_STARTS {
        return None;
    }
    FRUITLESS_STARTS.fetch_add(1, Relaxed);
    let (child, socket) = launch(tool, own_file::library()?)?;
    *launcher = Some(child);
    let socket = Arc::new(socket);
    servers.push(Server {
        tool: tool.clone(),
        owner,
        socket: socket.clone(),
    });
    Some(socket)
}

fn launch(tool: &Tool, library: &Path) -> Option<(Child, OwnedFd)> {
    let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
    let (ours, theirs) = socketpair(AddressFamily::UNIX, kind, flags, None).ok()?;
    // What a program writes to a standard file that it has closed must not reach the server.
    let ours = rustix::io::fcntl_dupfd_cloexec(ours, libc::STDERR_FILENO + 1).ok()?;
    let mut command = tool.command();
    command.args(iter::repeat_n("", tool.room));
    command.env(request::SERVER_VARIABLE, tool.room.to_string());
    command.env(request::PROGRAM_VARIABLE, process::id().to_string());
    // Or else each run would look up the same symbols again.
    command.env("LD_BIND_NOW", "1");
    // The variable cannot hold a folder with a space or a colon in its name.
    command.current_dir(library.parent()?);
    command.env("LD_PRELOAD", Path::new(".").join(library.file_name()?));
    // A tool that fails to become a server finds no input, and ends.
    command.stdin(Stdio::null()).stderr(Stdio::null());
    Some((command.stdout(theirs).spawn().ok()?, ours))
}
