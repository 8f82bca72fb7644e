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
    latest_awaited: u64,
    /// How many of the next jobs get one unasked.
    credit: usize,
}

impl Default for Interrupts {
    fn default() -> Self {
        Self {
            follows: [false; JOB_SLOTS],
            latest_job: 0,
            latest_awaited: 0,
            credit: 0,
        }
    }
}

impl Interrupts {
    /// Notes a new job, and says whether it is to end with an interrupt.
    pub fn add_job(&mut self, number: u64) -> bool {
        let gets_one = self.credit > 0;
        self.credit -= usize::from(gets_one);
        self.follows[slot(number)] = gets_one;
        self.latest_job = number;
        gets_one
    }

    /// Notes a sleep on an unfinished job, and says whether to send an interrupt now. That comes
    /// behind the latest job, so that the channel is never idle while the thread sleeps on.
    pub fn add_sleeper(&mut self, number: u64) -> bool {
        if number > self.latest_awaited {
            self.latest_awaited = number;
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
        assert!((1..=count).all(|job| !interrupts.add_job(job)));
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

    #[test]
    fn a_burst_that_was_slept_through_is_followed_by_interrupts_for_a_while() {
        let mut interrupts = with_jobs(100);
        for job in (1..=100).flat_map(|job| [job; 3]) {
            interrupts.add_sleeper(job);
        }
        let unasked = (101..3000).filter(|&job| interrupts.add_job(job));
        assert!(unasked.eq(101..=300));
    }
}
