//! Executes sm_90 machine code, a warp at a time.
