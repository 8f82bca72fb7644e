//! What the simulator refuses, and the hard edges of nouveau that it reproduces. What it accepts
//! is tested in `hw-tests`, on the chip too.

mod back_end;
mod ioctls;
mod kernels;
mod order;
mod rig;
mod strictness;
