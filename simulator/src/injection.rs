//! Failures on request, at a chosen ioctl.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The call gives ENOMEM, unless it is one that only frees.
    OutOfMemory,
    /// The call gives EINTR.
    Interrupt,
    /// The next bind finds no memory for its page tables.
    BindFailure,
    /// The next job to run faults.
    GpuFault,
    /// The next job to run hangs until it times out, and then goes on.
    Timeout,
    /// Every channel dies, the idle ones too.
    Reset,
    /// Every job fails, and every call from now on gives ENODEV.
    DeviceLost,
    /// SYNCOBJ_SIGNAL succeeds and does nothing.
    LostSignal,
}

/// A mishap and the calls that it strikes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Injection {
    mishap: Mishap,
    /// Counts only the calls with this name.
    only: Option<String>,
    /// Counts from 1.
    first: u64,
    last: u64,
    calls_seen: u64,
}

impl Injection {
    /// Parses `MISHAP@CALLS` or `MISHAP@CALLS:IOCTL`, where `CALLS` is `N`, `N-M` or `N-`.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, place) = text.split_once('@')?;
        let mishap = match name {
            "out-of-memory" => Mishap::OutOfMemory,
            "interrupt" => Mishap::Interrupt,
            "bind-failure" => Mishap::BindFailure,
            "gpu-fault" => Mishap::GpuFault,
            "timeout" => Mishap::Timeout,
            "reset" => Mishap::Reset,
            "device-lost" => Mishap::DeviceLost,
            "lost-signal" => Mishap::LostSignal,
            _ => return None,
        };
        let (calls, only) = match place.split_once(':') {
            Some((calls, ioctl)) => (calls, Some(ioctl.to_owned())),
            None => (place, None),
        };
        let (first, last) = calls.split_once('-').unwrap_or((calls, calls));
        let last = if last.is_empty() {
            u64::MAX
        } else {
            last.parse().ok()?
        };
        Some(Self {
            mishap,
            only,
            first: first.parse().ok()?,
            last,
            calls_seen: 0,
        })
    }

    /// Counts a call, and returns the mishap if this call is struck.
    pub(crate) fn observe(&mut self, ioctl: &str) -> Option<Mishap> {
        if self.only.as_ref().is_some_and(|only| only != ioctl) {
            return None;
        }
        self.calls_seen += 1;
        (self.first..=self.last)
            .contains(&self.calls_seen)
            .then_some(self.mishap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn struck(text: &str) -> Vec<usize> {
        let mut injection = Injection::parse(text).unwrap();
        let calls = ["EXEC", "GEM_NEW", "EXEC", "GEM_NEW", "EXEC"];
        (1..=calls.len())
            .filter(|call| injection.observe(calls[call - 1]).is_some())
            .collect()
    }

    #[test]
    fn strikes_the_calls_that_it_names() {
        assert_eq!(struck("timeout@2"), [2]);
        assert_eq!(struck("interrupt@2-3"), [2, 3]);
        assert_eq!(struck("out-of-memory@2-:EXEC"), [3, 5]);
    }

    #[test]
    fn refuses_other_text() {
        for text in ["timeout", "flood@1", "timeout@", "timeout@x", "timeout@-3"] {
            assert_eq!(Injection::parse(text), None, "{text}");
        }
    }
}
