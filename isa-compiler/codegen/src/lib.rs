//! From the IR to scheduled sm_90 instructions.
