//! The one message that a server takes: what a run would have inherited from the program.

use std::ffi::{CString, OsString};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// Makes a tool a server, and holds its [`Tool::room`](super::Tool::room). The number changes with
/// this protocol, as the library's file may be upgraded under a running program.
pub const SERVER_VARIABLE: &str = "KATYDID_SERVE_1";
/// The process that a server serves.
pub const PROGRAM_VARIABLE: &str = "KATYDID_PROGRAM";

const MOST_BYTES: usize = 64 << 10;
/// Standard input, output and error, the working folder, and a socket for the exit code.
const DESCRIPTORS: usize = 5;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(DESCRIPTORS));

/// `None` if the arguments are too long for a message.
pub fn encode(arguments: &[OsString]) -> Option<Vec<u8>> {
    let arguments = Vec::from_iter(arguments.iter().map(|argument| argument.as_bytes()));
    (borsh::to_vec(&arguments).ok()).filter(|bytes| bytes.len() <= MOST_BYTES)
}

pub fn send(
    server: BorrowedFd,
    arguments: &[u8],
    descriptors: [BorrowedFd; DESCRIPTORS],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    let message = [IoSlice::new(arguments)];
    retry_on_intr(|| sendmsg(server, &message, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// `None` once the program has gone.
pub fn receive(program: BorrowedFd) -> Option<(Vec<CString>, [OwnedFd; DESCRIPTORS])> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut bytes = vec![0; MOST_BYTES];
    let mut message = [IoSliceMut::new(&mut bytes)];
    let received =
        retry_on_intr(|| recvmsg(program, &mut message, &mut control, RecvFlags::CMSG_CLOEXEC));
    let arguments: Vec<Vec<u8>> = borsh::from_slice(&bytes[..received.ok()?.bytes]).ok()?;
    let arguments = arguments.into_iter().map(|bytes| CString::new(bytes).ok());
    let RecvAncillaryMessage::ScmRights(descriptors) = control.drain().next()? else {
        return None;
    };
    let descriptors = Vec::from_iter(descriptors).try_into().ok()?;
    Some((arguments.collect::<Option<_>>()?, descriptors))
}
