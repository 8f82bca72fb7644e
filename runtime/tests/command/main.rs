//! The `katydid` command, run from an installation of its own.

mod compile;
mod doctor;
mod installation;
mod mpi;
mod run;
