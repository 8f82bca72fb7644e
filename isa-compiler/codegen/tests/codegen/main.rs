//! Compiled kernels on the simulator, against the IR's interpreter.

mod forms;
mod generator;
mod harness;
mod random_programs;
