//! Why a kernel has no code.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no sm_90 code for {0}")]
    Unsupported(String),
    #[error("needs {needed} bytes of {memory} memory, and the limit is {limit}")]
    TooMuchMemory {
        memory: &'static str,
        needed: u32,
        limit: u32,
    },
    /// A checker or the encoder refused the code.
    #[error("compiler bug: {0}")]
    Bug(String),
}

pub type Result<T> = std::result::Result<T, Error>;
