//! What Hopper reads from a channel: methods and launch descriptors.
