//! Image formats, addressing and filtering.

use isa_abi::{ImageDescriptor, ImageFormat, sampler};

use crate::machine::{Argument, Built, Range, buffer, value, zeros};

const R: u32 = 0x10b0;
const RG: u32 = 0x10b2;
const RGBA: u32 = 0x10b5;
const BGRA: u32 = 0x10b6;
const LUMINANCE: u32 = 0x10b9;
const SNORM_INT8: u32 = 0x10d0;
const UNORM_INT8: u32 = 0x10d2;
const UNORM_INT16: u32 = 0x10d3;
const SIGNED_INT16: u32 = 0x10d8;
const UNSIGNED_INT8: u32 = 0x10da;
const HALF_FLOAT: u32 = 0x10dd;
const FLOAT: u32 = 0x10de;

fn image(order: u32, channel_type: u32, extent: [u32; 3], texels: &[u8]) -> Argument {
    let format = ImageFormat::new(order, channel_type).unwrap();
    let row_pitch = extent[0] * u32::from(format.texel_bytes);
    let slice_pitch = (row_pitch * extent[1]).into();
    let mut texels = texels.to_vec();
    texels.resize(
        (slice_pitch as usize * extent[2] as usize).next_multiple_of(4),
        0,
    );
    Argument::Image(
        ImageDescriptor {
            address: 0,
            slice_pitch,
            extent,
            row_pitch,
            format,
        },
        texels,
    )
}

#[test]
fn texels_are_converted_both_ways() {
    let built = Built::new(
        "kernel void floats(global float4 *o, read_write image1d_t image, float4 color) {
             write_imagef(image, 1, color);
             write_imagef(image, 2, 9);
             atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
             *o = read_imagef(image, 1);
         }
         kernel void ints(global int4 *o, read_write image1d_t a, read_write image1d_t b) {
             write_imagei(a, 1, (int4)(-70000, -5, 0, 0));
             write_imageui(b, 1, (uint4)(1, 256, -1, 4));
             o[0] = read_imagei(a, 1);
             o[1] = as_int4(read_imageui(b, 1));
             o[2] = (int4)(get_image_width(a), get_image_channel_order(b), get_image_channel_data_type(b), 0);
         }",
    );
    let color = [1.0f32, -2.0, 0.2, f32::NAN];
    let rows: [(u32, u32, &[u8], [f32; 4]); 5] = [
        (BGRA, UNORM_INT8, &[51, 0, 255, 0], [1.0, 0.0, 0.2, 0.0]),
        (RG, SNORM_INT8, &[127, 128], [1.0, -1.0, 0.0, 1.0]),
        (LUMINANCE, UNORM_INT16, &[255, 255], [1.0; 4]),
        (RG, HALF_FLOAT, &[0, 0x3c, 0, 0xc0], [1.0, -2.0, 0.0, 1.0]),
        (R, FLOAT, &[0, 0, 0x80, 0x3f], [1.0, 0.0, 0.0, 1.0]),
    ];
    for (order, channel_type, stored, read_back) in rows {
        let arguments = [
            zeros::<f32>(4),
            image(order, channel_type, [2, 1, 1], &[]),
            value(color),
        ];
        for outcome in built.run("floats", Range::linear(1, 1), &arguments) {
            assert_eq!(
                outcome.arguments[1],
                [&vec![0; stored.len()], stored].concat()
            );
            for (actual, expected) in outcome.read::<f32>(0).into_iter().zip(read_back) {
                let allowed = if expected.fract() == 0.0 { 0.0 } else { 1e-7 };
                assert!(
                    (actual - expected).abs() <= allowed,
                    "{actual} in {channel_type:#x}"
                );
            }
        }
    }
    let images = [
        image(RG, SIGNED_INT16, [3, 1, 1], &[]),
        image(RGBA, UNSIGNED_INT8, [2, 1, 1], &[]),
    ];
    let expected = [
        [-32768, -5, 0, 1],
        [1, 255, 255, 4],
        [3, RGBA as i32, UNSIGNED_INT8 as i32, 0],
    ];
    built.expect("ints", Range::linear(1, 1), &images, &expected);
}

#[test]
fn samplers_address_and_filter() {
    let built = Built::new(
        "kernel void plane(global float *o, read_only image2d_t image, sampler_t s, global float2 *at) {
             o[get_global_id(0)] = read_imagef(image, s, at[get_global_id(0)]).x;
         }
         constant sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
         constant sampler_t framed = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
         kernel void deep(global float *o, read_only image3d_t volume, read_only image2d_array_t layers) {
             o[0] = read_imagef(volume, smooth, (float4)(1, 1, 0.75f, 0)).x;
             o[1] = read_imagef(layers, smooth, (float4)(1, 1, 0.75f, 0)).x;
             o[2] = read_imagef(layers, framed, (int4)(1, 0, 9, 0)).x;
             o[3] = read_imagef(volume, framed, (int4)(1, 0, 9, 0)).x;
             o[4] = get_image_array_size(layers) + get_image_depth(volume);
         }",
    );
    let texels = [1f32, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0];
    let texels: &[u8] = bytemuck::cast_slice(&texels);
    let points = [[0.375f32, 0.25], [1.0, 0.25], [-0.375, 1.25]];
    let (nearest, linear) = (sampler::FILTER_NEAREST, sampler::FILTER_LINEAR);
    let rows = [
        (nearest | sampler::ADDRESS_CLAMP_TO_EDGE, [2f32, 8.0, 16.0]),
        (nearest | sampler::ADDRESS_CLAMP, [2.0, 0.0, 0.0]),
        (nearest | sampler::ADDRESS_REPEAT, [2.0, 1.0, 4.0]),
        (nearest | sampler::ADDRESS_MIRRORED_REPEAT, [2.0, 8.0, 32.0]),
        (linear | sampler::ADDRESS_CLAMP, [2.0, 4.0, 0.0]),
        (linear | sampler::ADDRESS_REPEAT, [2.0, 4.5, 4.0]),
        (linear | sampler::ADDRESS_MIRRORED_REPEAT, [2.0, 8.0, 32.0]),
    ];
    for (mode, expected) in rows {
        let arguments = [
            image(R, FLOAT, [4, 2, 1], texels),
            value(mode | sampler::NORMALIZED_COORDS),
            buffer(&points),
        ];
        built.expect("plane", Range::linear(1, 3), &arguments, &expected);
    }
    let cubes = [(); 2].map(|()| image(R, FLOAT, [2; 3], texels));
    built.expect(
        "deep",
        Range::linear(1, 1),
        &cubes,
        &[3.75f32 * 0.75 + 15.0, 60.0, 32.0, 0.0, 4.0],
    );
}
