//! The IR's tests.

mod checkers;
mod division;
mod passes;
mod random;
