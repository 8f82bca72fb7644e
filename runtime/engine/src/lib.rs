//! Runs a graph of commands on GPUs.
