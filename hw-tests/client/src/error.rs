//! Failed calls.

use cl_sys::{CL_SUCCESS, cl_int};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call} gave {code}")]
pub struct Error {
    pub call: &'static str,
    pub code: cl_int,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Turns the code that `call` returned into a result.
pub fn check(call: &'static str, code: cl_int) -> Result<()> {
    match code {
        CL_SUCCESS => Ok(()),
        _ => Err(Error { call, code }),
    }
}

/// The code that a call gave.
pub fn code<T>(outcome: Result<T>) -> cl_int {
    outcome.err().map_or(CL_SUCCESS, |error| error.code)
}

/// Calls a function that returns its error code.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::check(stringify!($function), cl_sys::$function($($argument),*))
    };
}

/// Calls a function that takes the place for its error code last.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = cl_sys::cl_int::MIN;
        let made = cl_sys::$function($($argument,)* &mut code);
        $crate::check(stringify!($function), code).map(|()| made)
    }};
}

pub(crate) use {call, create};
