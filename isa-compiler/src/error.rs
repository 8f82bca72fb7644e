//! Why a build failed.

/// A failed build. Its text is the build log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("error: malformed SPIR-V: {0}")]
    Malformed(String),
    #[error("error: {0} is not supported")]
    Unsupported(String),
    /// The program is well formed, but cannot be linked or does not fit the device.
    #[error("error: {0}")]
    Rejected(String),
    #[error("error: internal compiler error: {0}")]
    Internal(String),
    #[error("{source}\n  in {place}")]
    Within { place: String, source: Box<Error> },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Adds the kernel, function or variable that was being compiled.
    pub(crate) fn within(self, place: String) -> Self {
        let source = Box::new(self);
        Self::Within { place, source }
    }
}

impl From<isa_ir::Error> for Error {
    fn from(error: isa_ir::Error) -> Self {
        match error {
            isa_ir::Error::Invalid { .. } => Self::Internal(error.to_string()),
            _ => Self::Rejected(error.to_string()),
        }
    }
}

impl From<isa_codegen::Error> for Error {
    fn from(error: isa_codegen::Error) -> Self {
        match error {
            isa_codegen::Error::Bug(what) => Self::Internal(what),
            _ => Self::Rejected(error.to_string()),
        }
    }
}

macro_rules! malformed {
    ($($text:tt)*) => { $crate::Error::Malformed(format!($($text)*)) };
}
macro_rules! unsupported {
    ($($text:tt)*) => { $crate::Error::Unsupported(format!($($text)*)) };
}
macro_rules! rejected {
    ($($text:tt)*) => { $crate::Error::Rejected(format!($($text)*)) };
}
pub(crate) use {malformed, rejected, unsupported};
