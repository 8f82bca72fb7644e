//! Why a module cannot be read, verified or optimised.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("kernel `{kernel}` calls `{function}` recursively, which OpenCL does not allow")]
    Recursion { kernel: String, function: String },
    #[error("kernel `{kernel}` has more than {limit} instructions once its calls are inlined")]
    TooLarge { kernel: String, limit: usize },
    #[error("kernel `{kernel}` has calls that nest more than {limit} deep")]
    TooDeep { kernel: String, limit: usize },
    #[error("there is no pass called `{0}`")]
    UnknownPass(String),
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    /// A bug in whatever made the IR.
    #[error("invalid IR in `{function}` {stage}:\n{}", violations.join("\n"))]
    Invalid {
        function: String,
        stage: String,
        violations: Vec<String>,
    },
}
