//! GPU memory: addresses, sub-allocation, and which GPU holds a buffer's current bytes.

mod addresses;
mod heap;
mod residency;

pub use addresses::{Reservation, low_addresses};
pub use heap::{Block, Heap, Pages};
pub use residency::Residency;
