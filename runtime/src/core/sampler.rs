//! Samplers.

use opencl_sys::*;

use super::Context;
use crate::object::{Kind, Ref};

pub struct Sampler {
    pub normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    /// The same three, as a kernel takes them.
    pub bits: u32,
    /// As the program gave them, terminator included.
    pub properties: Vec<cl_sampler_properties>,
    pub context: Ref<Context>,
}

impl Kind for Sampler {
    const TAG: [u8; 4] = *b"samp";
    const INVALID: cl_int = CL_INVALID_SAMPLER;
}
