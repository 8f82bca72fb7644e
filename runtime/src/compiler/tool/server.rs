//! Turns a stock clang or llvm-spirv into a fork server, and runs only inside those.
//!
//! This library is preloaded into the tool, so its initialiser runs when LLVM is loaded and
//! initialised, and `main` has not begun. The server never leaves the initialiser. It keeps one
//! fork waiting, which takes a [`request`] and returns to go on into `main`. So nothing here
//! depends on LLVM's version, and no run sees what an earlier one did.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::{env, fs, hint, iter, ptr, slice};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{self, ForkResult};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::request;

const SMALL_RUN_HEAP: usize = 2 << 20;

type Initialiser = extern "C" fn(c_int, *mut *mut c_char);

#[used]
#[unsafe(link_section = ".init_array")]
static INITIALISER: Initialiser = serve_if_asked;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn serve_if_asked(count: c_int, arguments: *mut *mut c_char) {
    let room = env::var(request::SERVER_VARIABLE).ok();
    let Some(room) = room.and_then(|room| room.parse::<usize>().ok()) else {
        return;
    };
    // SAFETY: glibc gives initialisers the arguments that `main` is to get, and may change.
    let arguments = unsafe { slice::from_raw_parts_mut(arguments, count as usize) };
    let first_free = arguments.len().checked_sub(room);
    if (first_free.and_then(|first| serve(&mut arguments[first..]))).is_none() {
        leave(1);
    }
}

/// Returns only in a fork that is ready for `main`, or when there is no more to do.
fn serve(room: &mut [*mut c_char]) -> Option<()> {
    detach()?;
    let server = unistd::getpid();
    let program = watch_program();
    loop {
        let (mut taken, mut taker) = io::pipe().ok()?;
        if fork()?.is_child() {
            drop(taken);
            prctl::set_pdeathsig(Signal::SIGKILL).ok()?;
            (unistd::getppid() == server).then_some(())?;
            warm_heap();
            let (arguments, descriptors) = request::receive(io::stdout().as_fd())?;
            taker.write_all(&[0]).ok()?;
            for (place, argument) in room.iter_mut().zip(arguments) {
                *place = argument.into_raw();
            }
            return prepare_run(descriptors);
        }
        drop(taker);
        // The fork ends unasked when the program's socket closes, but a fork of the program may
        // keep that open. Every run dies with the server.
        let watched = iter::once(taken.as_fd()).chain(program.as_ref().map(AsFd::as_fd));
        let mut watched = Vec::from_iter(watched.map(|file| PollFd::new(file, PollFlags::POLLIN)));
        poll(&mut watched, PollTimeout::NONE).ok()?;
        watched[0].any()?.then_some(())?;
        taken.read_exact(&mut [0]).ok()?;
    }
}

/// Takes a small run's page faults while nobody waits for it. The freed pages stay in the heap.
fn warm_heap() {
    hint::black_box(vec![1u8; SMALL_RUN_HEAP]);
}

/// Becomes readable when the program ends. Some kernels have no such descriptors.
fn watch_program() -> Option<OwnedFd> {
    let program = env::var(request::PROGRAM_VARIABLE).ok()?.parse().ok()?;
    pidfd_open(Pid::from_raw(program)?, PidfdFlags::empty()).ok()
}

/// Leaves the program with no child, and keeps nothing of the program's open.
fn detach() -> Option<()> {
    close_inherited()?;
    // SAFETY: before `main` there is one thread, and it has set no handler.
    unsafe {
        env::remove_var(request::SERVER_VARIABLE);
        env::remove_var("LD_PRELOAD");
        signal(Signal::SIGCHLD, SigHandler::SigIgn).ok()?;
    }
    unistd::chdir("/").ok()?;
    // Signals from the terminal are for the program to act on.
    unistd::setsid().ok()?;
    if fork()?.is_parent() {
        leave(0);
    }
    Some(())
}

fn close_inherited() -> Option<()> {
    let names = fs::read_dir("/proc/self/fd").ok()?.flatten();
    let open = names.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    for descriptor in Vec::from_iter(open) {
        if descriptor > libc::STDERR_FILENO {
            // SAFETY: nothing in this process owns it. The listing's own is closed already.
            unsafe { libc::close(descriptor) };
        }
    }
    Some(())
}

fn prepare_run([input, output, messages, folder, reply]: [OwnedFd; 5]) -> Option<()> {
    unistd::dup2_stdin(input).ok()?;
    unistd::dup2_stdout(output).ok()?;
    unistd::dup2_stderr(messages).ok()?;
    unistd::fchdir(folder).ok()?;
    REPLY.set(Some(Reply(reply.into_raw_fd())));
    Some(())
}

/// The socket for the exit code.
struct Reply(RawFd);

thread_local! {
    /// `exit` destroys this before it calls any handler, and calls the newest handler first.
    static REPLY: Cell<Option<Reply>> = const { Cell::new(None) };
}

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: the handler is in a library that is never unloaded.
        unsafe { on_exit(report_exit, ptr::without_provenance_mut(self.0 as usize)) };
    }
}

/// Saves the wait for LLVM's destructors, and for the kernel to take the process apart.
extern "C" fn report_exit(code: c_int, reply: *mut c_void) {
    let byte = code as u8;
    // SAFETY: these take no pointer but to `byte`, and the descriptors are this run's.
    unsafe {
        libc::fflush(ptr::null_mut());
        libc::shutdown(io::stdout().as_raw_fd(), libc::SHUT_WR);
        libc::write(reply.addr() as RawFd, (&raw const byte).cast(), 1);
    }
    leave(code);
}

fn fork() -> Option<ForkResult> {
    // SAFETY: before `main` there is one thread.
    unsafe { unistd::fork() }.ok()
}

fn leave(code: c_int) -> ! {
    // SAFETY: no destructor has anything left to write.
    unsafe { libc::_exit(code) }
}
