//! Samplers.

use isa_abi::sampler as bits;
use opencl_sys::*;

use super::arguments::Handle;
use super::properties::Properties;
use super::query::Query;
use crate::core::{Context, Sampler};
use crate::object::{Object, Ref};
use crate::{Result, ensure};

pub fn create(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<Ref<Sampler>> {
    make(context.get()?, [normalized, addressing, filter], Vec::new())
}

pub fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<cl_sampler_properties>,
) -> Result<Ref<Sampler>> {
    let context = context.get()?;
    let names = [
        CL_SAMPLER_NORMALIZED_COORDS,
        CL_SAMPLER_ADDRESSING_MODE,
        CL_SAMPLER_FILTER_MODE,
    ];
    let mut modes = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST];
    for &[name, value] in properties.pairs(CL_INVALID_VALUE)? {
        let index = names.iter().position(|&known| u64::from(known) == name);
        modes[index.ok_or(CL_INVALID_VALUE)?] = value.try_into().or(Err(CL_INVALID_VALUE))?;
    }
    make(context, modes, properties.to_vec())
}

fn make(
    context: Ref<Context>,
    [normalized, addressing, filter]: [cl_uint; 3],
    properties: Vec<cl_sampler_properties>,
) -> Result<Ref<Sampler>> {
    ensure(matches!(normalized, CL_FALSE | CL_TRUE), CL_INVALID_VALUE)?;
    let address_bits = match addressing {
        CL_ADDRESS_NONE => bits::ADDRESS_NONE,
        CL_ADDRESS_CLAMP_TO_EDGE => bits::ADDRESS_CLAMP_TO_EDGE,
        CL_ADDRESS_CLAMP => bits::ADDRESS_CLAMP,
        CL_ADDRESS_REPEAT => bits::ADDRESS_REPEAT,
        CL_ADDRESS_MIRRORED_REPEAT => bits::ADDRESS_MIRRORED_REPEAT,
        _ => return Err(CL_INVALID_VALUE),
    };
    let filter_bits = match filter {
        CL_FILTER_NEAREST => bits::FILTER_NEAREST,
        CL_FILTER_LINEAR => bits::FILTER_LINEAR,
        _ => return Err(CL_INVALID_VALUE),
    };
    Ok(Object::new(Sampler {
        normalized: normalized == CL_TRUE,
        addressing,
        filter,
        bits: (normalized * bits::NORMALIZED_COORDS) | address_bits | filter_bits,
        properties,
        context,
    }))
}

pub fn get_info(sampler: Handle<Sampler>, name: cl_sampler_info, query: Query) -> Result<()> {
    let sampler = sampler.get()?;
    match name {
        CL_SAMPLER_REFERENCE_COUNT => query.uint(sampler.references()),
        CL_SAMPLER_CONTEXT => query.object(&sampler.context),
        CL_SAMPLER_NORMALIZED_COORDS => query.flag(sampler.normalized),
        CL_SAMPLER_ADDRESSING_MODE => query.uint(sampler.addressing),
        CL_SAMPLER_FILTER_MODE => query.uint(sampler.filter),
        CL_SAMPLER_PROPERTIES => query.list(&sampler.properties),
        _ => Err(CL_INVALID_VALUE),
    }
}
