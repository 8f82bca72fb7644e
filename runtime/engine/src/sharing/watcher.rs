//! One thread sleeps on all the descriptors that commands wait for, while there are any.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use parking_lot::Mutex;
use slab::Slab;

use crate::{Error, Result, sync};

const IDLE_LIFE_MILLISECONDS: u16 = 1000;

type Reaction = Box<dyn FnOnce(BorrowedFd<'_>) + Send>;

#[derive(Default)]
pub(crate) struct Watcher(Mutex<State>);

#[derive(Default)]
struct State {
    /// Present while the thread runs.
    epoll: Option<Arc<Epoll>>,
    watches: Slab<(OwnedFd, Reaction)>,
}

pub(super) fn failure_of(call: &'static str) -> impl FnOnce(Errno) -> Error {
    move |errno| kmd_ioctl::Error::System { call, errno }.into()
}

impl Watcher {
    /// Calls `react` once, on the watcher's thread, with no lock held.
    pub(super) fn once_readable(
        self: &Arc<Self>,
        descriptor: OwnedFd,
        react: impl FnOnce(BorrowedFd<'_>) + Send + 'static,
    ) -> Result<()> {
        let State { epoll, watches } = &mut *self.0.lock();
        let epoll = match epoll {
            Some(epoll) => epoll,
            None => epoll.insert(self.start()?),
        };
        let event = EpollEvent::new(EpollFlags::EPOLLIN, watches.vacant_key() as u64);
        (epoll.add(&descriptor, event)).map_err(failure_of("epoll_ctl"))?;
        watches.insert((descriptor, Box::new(react)));
        Ok(())
    }

    fn start(self: &Arc<Self>) -> Result<Arc<Epoll>> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC);
        let epoll = Arc::new(epoll.map_err(failure_of("epoll_create"))?);
        let (watcher, own) = (self.clone(), epoll.clone());
        let has_started = sync::spawn("katydid-fence", move || watcher.run(&own));
        has_started.then_some(epoll).ok_or(Error::OutOfMemory)
    }

    fn run(&self, epoll: &Epoll) {
        loop {
            let mut event = [EpollEvent::empty()];
            let count = epoll.wait(&mut event, IDLE_LIFE_MILLISECONDS);
            let mut state = self.0.lock();
            if count == Ok(1) {
                let (descriptor, react) = state.watches.remove(event[0].data() as usize);
                // Closing it would not be enough, since others may hold the same open file.
                _ = epoll.delete(&descriptor);
                drop(state);
                react(descriptor.as_fd());
            } else if state.watches.is_empty() {
                return *state = State::default();
            }
        }
    }
}
