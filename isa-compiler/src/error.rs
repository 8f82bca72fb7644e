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
