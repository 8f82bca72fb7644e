//! The OpenCL ICD and the katydid command.
