//! What a test is made of.

use std::time::Duration;

use opencl_client::process::Finished;

/// A case fails by returning an error or by panicking.
pub type Outcome = anyhow::Result<()>;

/// The exit status of a case that cannot run here, as in Automake.
pub(super) const SKIPPED: i32 = 77;

type Body = dyn Fn() -> Outcome + Send + Sync;
type Judge = dyn Fn(&Finished) -> Outcome + Send + Sync;

pub struct Case {
    /// Starts with its rung's name and a slash, once it is in one.
    pub name: String,
    pub(super) body: Box<Body>,
    pub(super) judge: Option<Box<Judge>>,
    pub(super) environment: Vec<(String, String)>,
    pub(super) simulated_gpus: Option<usize>,
    pub(super) simulator_only: Option<&'static str>,
    pub(super) limit: Duration,
}

/// Cases that together prove one thing.
pub struct Rung {
    pub name: &'static str,
    pub proves: &'static str,
    pub cases: Vec<Case>,
}

impl Case {
    /// `body` runs in a new process, whose working folder is empty and temporary.
    pub fn new(
        name: impl Into<String>,
        body: impl Fn() -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            body: Box::new(body),
            judge: None,
            environment: Vec::new(),
            simulated_gpus: None,
            simulator_only: None,
            limit: Duration::from_secs(120),
        }
    }

    pub fn with_env(mut self, variable: &str, value: impl Into<String>) -> Self {
        self.environment.push((variable.into(), value.into()));
        self
    }

    /// On the simulator, the case gets so many GPUs. Elsewhere it gets what there is.
    pub fn with_simulated_gpus(self, count: usize) -> Self {
        Self {
            simulated_gpus: Some(count),
            ..self
        }
    }

    /// The case is skipped on a real GPU, for this reason.
    pub fn simulator_only(self, reason: &'static str) -> Self {
        Self {
            simulator_only: Some(reason),
            ..self
        }
    }

    /// Replaces the limit against hangs.
    pub fn with_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// `judge` looks at the process once it has ended. It stands in for the check of the exit
    /// status, so it must make its own.
    pub fn judged_by(self, judge: impl Fn(&Finished) -> Outcome + Send + Sync + 'static) -> Self {
        Self {
            judge: Some(Box::new(judge)),
            ..self
        }
    }

    pub fn run_in_this_process(&self) -> Outcome {
        (self.body)()
    }
}

impl Rung {
    pub fn new(
        name: &'static str,
        proves: &'static str,
        cases: impl IntoIterator<Item = Case>,
    ) -> Self {
        let cases = cases.into_iter().map(|case| Case {
            name: format!("{name}/{}", case.name),
            ..case
        });
        Self {
            name,
            proves,
            cases: cases.collect(),
        }
    }
}

/// Ends a case that cannot run here.
pub fn skip(reason: &str) -> ! {
    println!("{reason}");
    std::process::exit(SKIPPED)
}

/// A vector of cases, each named after its function.
#[macro_export]
macro_rules! cases {
    ($($function:ident),* $(,)?) => {
        vec![$($crate::case!($function)),*]
    };
}

/// A case named after its function.
#[macro_export]
macro_rules! case {
    ($function:ident) => {
        $crate::ladder::Case::new(stringify!($function), $function)
    };
}
