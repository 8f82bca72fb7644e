//! The back end for NVIDIA's open kernel module.
