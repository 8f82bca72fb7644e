//! Switches, mostly for finding a miscompilation.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Lets each instruction finish before the next starts.
    pub serial_issue: bool,
    /// The most registers to declare. It is raised to [`MIN_REGISTER_LIMIT`], which forces spills.
    pub register_limit: Option<u32>,
    /// Runs the allocation and hazard checkers.
    pub check: bool,
    /// Prints the code to standard error after each pass.
    pub dump: bool,
    /// Names from [`OPTIONAL_PASSES`]. Other names are ignored.
    pub disabled: Vec<String>,
}

/// Enough for the operands of any one instruction.
pub const MIN_REGISTER_LIMIT: u32 = 16;

/// The passes that only make code faster.
pub const OPTIONAL_PASSES: [&str; 10] = [
    "halves",
    "combine",
    "sink",
    "repeats",
    "uniform",
    "demand",
    "schedule",
    "predicate",
    "balance",
    "reorder",
];

impl Default for Options {
    fn default() -> Self {
        Self {
            serial_issue: false,
            register_limit: None,
            check: cfg!(debug_assertions),
            dump: false,
            disabled: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn dump(&self, pass: &str, function: &crate::mir::Function) {
        if self.dump {
            eprintln!("after {pass}:\n{function}");
        }
    }

    pub(crate) fn runs(&self, pass: &str) -> bool {
        !self.disabled.iter().any(|name| name == pass)
    }
}
