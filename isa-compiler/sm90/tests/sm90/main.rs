//! The encoding and the timing rules, against NVIDIA's tools.

mod chains;
mod corpus;
mod disassembler;
mod hazards;
mod ptxas;
mod refusals;
