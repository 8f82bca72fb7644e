mod chains;
mod corpus;
mod disassembler;
mod hazards;
mod ptxas;
mod refusals;
