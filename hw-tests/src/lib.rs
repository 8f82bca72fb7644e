//! Bring-up tests, OpenCL clients and benchmarks.
