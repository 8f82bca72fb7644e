//! Small programs, compiled and run at every stage, against answers computed on the host.

mod collectives;
mod conversions;
mod elementwise;
mod front_end;
mod images;
mod integers;
mod machine;
mod maths;
mod meetings;
mod modules;
mod printf;
mod programs;
mod refusals;
mod sweeps;
