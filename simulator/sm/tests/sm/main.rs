//! The executor against ptxas's code, and against code that breaks each of its rules.

mod collectives;
mod floats;
mod halves;
mod integers;
mod kernels;
mod ptx;
mod snippets;
mod strictness;
