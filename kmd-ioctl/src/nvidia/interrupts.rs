//! Which of a channel's jobs end with an interrupt.
//!
//! The module's handler takes some 30 us of a core, which may be the program's own. A thread that
//! spins needs no interrupt, so jobs have one only where threads have been sleeping.

/// A channel has fewer unfinished jobs than this.
pub const JOB_SLOTS: usize = 1024;

pub struct Interrupts {
    /// By job number, modulo the length.
    follows: [bool; JOB_SLOTS],
    latest_job: u64,
    /// The latest job that a thread has slept on, or that finished with none asleep.
    latest_settled: u64,
    /// How many of the next jobs get one unasked.
    credit: usize,
}

impl Default for Interrupts {
    fn default() -> Self {
        Self {
            follows: [false; JOB_SLOTS],
            latest_job: 0,
            latest_settled: 0,
            credit: 0,
        }
    }
}

impl Interrupts {
    /// Notes a new job and the latest finished one, and says whether the new one is to end with an
    /// interrupt.
    pub fn add_job(&mut self, number: u64, finished: u64) -> bool {
        // A program that has gone over to short jobs loses its credit within a few of them.
        let unawaited = finished.saturating_sub(self.latest_settled);
        self.credit = self.credit.unbounded_shr(unawaited as u32);
        self.latest_settled += unawaited;
        let gets_one = self.credit > 0;
        self.credit -= usize::from(gets_one);
        self.follows[slot(number)] = gets_one;
        self.latest_job = number;
        gets_one
    }

    /// Notes a sleep on an unfinished job, and says whether to send an interrupt now. That comes
    /// behind the latest job, so that the channel is never idle while the thread sleeps on.
    pub fn add_sleeper(&mut self, number: u64) -> bool {
        if number > self.latest_settled {
            self.latest_settled = number;
            // More than one, so that a program which often sleeps comes to have them all.
            self.credit = JOB_SLOTS.min(self.credit + 2);
        }
        !self.follows(number) && !std::mem::replace(&mut self.follows[slot(self.latest_job)], true)
    }

    pub fn follows(&self, number: u64) -> bool {
        self.follows[slot(number)]
    }
}

fn slot(number: u64) -> usize {
    number as usize % JOB_SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_jobs(count: u64) -> Interrupts {
        let mut interrupts = Interrupts::default();
        assert!((1..=count).all(|job| !interrupts.add_job(job, 0)));
        interrupts
    }

    #[test]
    fn a_sleeper_on_the_latest_job_gets_one_interrupt() {
        let mut interrupts = with_jobs(3000);
        assert!(interrupts.add_sleeper(3000) && interrupts.follows(3000));
        assert!(!interrupts.add_sleeper(3000));
    }

    #[test]
    fn a_sleeper_on_an_earlier_job_gets_one_behind_the_latest() {
        let mut interrupts = with_jobs(3);
        assert!(interrupts.add_sleeper(1) && !interrupts.add_sleeper(2));
        assert_eq!(
            [1, 2, 3].map(|job| interrupts.follows(job)),
            [false, false, true]
        );
    }

    fn after_sleeping_through(count: u64) -> Interrupts {
        let mut interrupts = with_jobs(count);
        for job in (1..=count).flat_map(|job| [job; 3]) {
            interrupts.add_sleeper(job);
        }
        interrupts
    }

    #[test]
    fn a_burst_that_was_slept_through_earns_the_next_its_interrupts() {
        let mut interrupts = after_sleeping_through(100);
        let unasked = (101..1000).filter(|&job| interrupts.add_job(job, 100));
        assert!(unasked.eq(101..=300));
    }

    #[test]
    fn interrupts_soon_stop_when_jobs_finish_with_nobody_asleep() {
        let mut interrupts = after_sleeping_through(1000);
        let unasked = (1001..3000).filter(|&job| interrupts.add_job(job, job - 1));
        assert!(unasked.eq(1001..=1010));
    }
}
