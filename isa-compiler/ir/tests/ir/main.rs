//! The IR's tests.

mod division;
mod random;
