//! SPIR-V to sm_90 machine code.
