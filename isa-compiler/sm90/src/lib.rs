//! The sm_90 instruction set.
