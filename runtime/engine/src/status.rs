//! What an event says about its command.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Queued,
    Submitted,
    Running,
    Complete,
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The negative status that a user event was set to.
    User(i32),
    /// Something that the command depended on failed.
    Dependency,
    OutOfResources,
    /// A GPU fault, a timeout or a lost device.
    DeviceFault,
}

/// Nanoseconds on the GPU's clock, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub start: u64,
    pub end: u64,
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Complete | Self::Failed(_))
    }

    /// A failure reaches every status.
    pub fn has_reached(self, other: Self) -> bool {
        self.stage() >= other.stage()
    }

    pub(crate) fn stage(self) -> u8 {
        match self {
            Self::Queued => 0,
            Self::Submitted => 1,
            Self::Running => 2,
            Self::Complete | Self::Failed(_) => 3,
        }
    }
}

impl From<&crate::Error> for Failure {
    fn from(error: &crate::Error) -> Self {
        match error {
            crate::Error::OutOfMemory => Self::OutOfResources,
            _ => Self::DeviceFault,
        }
    }
}
