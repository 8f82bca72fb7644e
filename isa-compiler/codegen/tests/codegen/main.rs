//! Compiled kernels on the simulator, against the IR's interpreter.

mod convergence;
mod forms;
mod generator;
mod harness;
mod kernels;
mod random_programs;
mod resources;
mod selection;
