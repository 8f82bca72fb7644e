//! Shares independent functions out among threads. The results do not depend on how.

use std::cmp::Reverse;
use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// Enough for any pass on any function within the limits. Only what is used is ever mapped.
const STACK_BYTES: usize = 256 << 20;
/// Less work than this is not worth a thread.
const INSTRUCTIONS_FOR_A_THREAD: usize = 1000;

/// `work` on each job, in the jobs' order. A job comes with its size in instructions.
pub fn map<T: Send, R: Send>(
    jobs: impl IntoIterator<Item = (usize, T)>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut jobs = Vec::from_iter(jobs.into_iter().enumerate());
    // The largest decides when all is done, so it starts first.
    jobs.sort_by_key(|(_, (size, _))| Reverse(*size));
    let other_work: usize = jobs.iter().skip(1).map(|(_, (size, _))| size).sum();
    let helpers = match other_work / INSTRUCTIONS_FOR_A_THREAD {
        0 => 0,
        wanted => wanted.min(jobs.len().min(cores()) - 1),
    };
    let jobs = Mutex::new(jobs.into_iter());
    let take = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || Vec::from_iter(std::iter::from_fn(take).map(|(at, (_, job))| (at, work(job))));
    let mut results = thread::scope(|scope| {
        let spawn = |_| thread_builder().spawn_scoped(scope, drain);
        // Whatever threads there are do all the work.
        let helpers = Vec::from_iter((0..helpers).flat_map(spawn));
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

pub fn thread_builder() -> thread::Builder {
    let builder = thread::Builder::new().name("katydid-build".into());
    builder.stack_size(STACK_BYTES)
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
