//! Image objects and samplers, against a model of their texels on the host.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use anyhow::Result;
use fastrand::Rng;
use opencl_client::sys::*;
use opencl_client::{Range, check, code};

use super::{enqueue, status};
use crate::cases;
use crate::clients::{Setup, assert_same, noise};
use crate::ladder::{Outcome, Rung};

const BYTES: (u32, u32) = (CL_RGBA, CL_UNSIGNED_INT8);

pub fn rung() -> Rung {
    let cases = cases![
        texels_follow_commands_in_every_shape,
        a_fill_converts_its_colour,
        a_kernel_filters_with_a_sampler_object,
        a_kernel_writes_an_image_that_lies_in_a_buffer,
        a_kernel_writes_a_volume,
        kernels_write_and_read_every_listed_format,
        wrong_images_are_refused,
    ];
    Rung::new("images", "images hold, move and filter their texels", cases)
}

/// `extent` is in the order of the coordinates.
fn description(kind: u32, extent: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type: kind,
        image_width: extent[0],
        image_height: extent[1],
        image_depth: extent[2],
        image_array_size: extent[if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY {
            1
        } else {
            2
        }],
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

fn create<T>(
    setup: &Setup,
    (image_channel_order, image_channel_data_type): (u32, u32),
    description: cl_image_desc,
    texels: &[T],
) -> opencl_client::Result<cl_mem> {
    let format = cl_image_format {
        image_channel_order,
        image_channel_data_type,
    };
    let (flags, host) = match texels {
        [] => (0, null_mut()),
        _ => (CL_MEM_COPY_HOST_PTR, texels.as_ptr().cast_mut().cast()),
    };
    let mut code = 0;
    let image = status!(clCreateImage(
        setup.context.raw(),
        flags,
        &format,
        &description,
        host,
        &mut code
    ));
    check("clCreateImage", code).map(|()| image)
}

/// For texels of four bytes.
fn read(setup: &Setup, image: cl_mem, extent: [usize; 3]) -> Vec<u32> {
    let mut texels = vec![0; extent.iter().product()];
    let (origin, host) = ([0; 3], texels.as_mut_ptr().cast());
    enqueue!(clEnqueueReadImage(
        setup.queue.raw(),
        image,
        CL_TRUE,
        origin.as_ptr(),
        extent.as_ptr(),
        0,
        0,
        host
    ));
    texels
}

fn points(region: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let [width, height, depth] = region;
    (0..width * height * depth).map(move |n| [n % width, n / width % height, n / width / height])
}

fn exercise(setup: &Setup, kind: u32, extent: [usize; 3], random: &mut Rng) -> Outcome {
    let queue = setup.queue.raw();
    let mut model: Vec<u32> = noise(random.u64(..), extent.iter().product());
    let image = create(setup, BYTES, description(kind, extent), &model)?;
    for step in 0..30 {
        let region = extent.map(|size| random.usize(1..=size));
        let origin: [usize; 3] =
            std::array::from_fn(|axis| random.usize(..=extent[axis] - region[axis]));
        let (at, size, zero) = (origin.as_ptr(), region.as_ptr(), [0; 3]);
        let mut new: Vec<u32> = noise(random.u64(..), region.iter().product());
        let places = Vec::from_iter(points(region).map(|[x, y, z]| {
            origin[0] + x + extent[0] * (origin[1] + y + extent[1] * (origin[2] + z))
        }));
        let old = Vec::from_iter(places.iter().map(|&place| model[place]));
        match step % 5 {
            0 => enqueue!(clEnqueueWriteImage(
                queue,
                image,
                CL_TRUE,
                at,
                size,
                0,
                0,
                new.as_ptr().cast()
            )),
            1 => {
                let texel = new[0];
                new.fill(texel);
                let color = texel.to_le_bytes().map(u32::from);
                enqueue!(clEnqueueFillImage(
                    queue,
                    image,
                    color.as_ptr().cast(),
                    at,
                    size
                ));
            }
            2 => {
                let source = create(setup, BYTES, description(kind, region), &new)?;
                enqueue!(clEnqueueCopyImage(
                    queue,
                    source,
                    image,
                    zero.as_ptr(),
                    at,
                    size
                ));
            }
            3 => {
                let (saved, source) = (setup.buffer(&new)?, setup.buffer(&new)?);
                enqueue!(clEnqueueCopyImageToBuffer(
                    queue,
                    image,
                    saved.raw(),
                    at,
                    size,
                    0
                ));
                enqueue!(clEnqueueCopyBufferToImage(
                    queue,
                    source.raw(),
                    image,
                    0,
                    at,
                    size
                ));
                assert_same(&setup.read(&saved)?, &old, "the copy in the buffer");
            }
            _ => {
                let (mut row, mut slice) = (0, 0);
                let start = status!(clEnqueueMapImage(
                    queue,
                    image,
                    CL_TRUE,
                    CL_MAP_WRITE,
                    at,
                    size,
                    &mut row,
                    &mut slice,
                    0,
                    null(),
                    null_mut(),
                    null_mut()
                ));
                assert!(!start.is_null());
                for (index, [x, y, z]) in points(region).enumerate() {
                    // SAFETY: the texel is within the mapped region.
                    let texel =
                        unsafe { &mut *start.add(4 * x + y * row + z * slice).cast::<u32>() };
                    assert_eq!(std::mem::replace(texel, new[index]), old[index]);
                }
                enqueue!(clEnqueueUnmapMemObject(queue, image, start));
            }
        }
        for (place, texel) in places.into_iter().zip(new) {
            model[place] = texel;
        }
        assert_same(
            &read(setup, image, extent),
            &model,
            &format!("kind {kind:#x}, step {step}"),
        );
    }
    Ok(())
}

fn texels_follow_commands_in_every_shape() -> Outcome {
    let (setup, mut random) = (Setup::new()?, Rng::with_seed(5));
    for (kind, extent) in [
        (CL_MEM_OBJECT_IMAGE1D, [37, 1, 1]),
        (CL_MEM_OBJECT_IMAGE1D_ARRAY, [9, 5, 1]),
        (CL_MEM_OBJECT_IMAGE2D, [13, 7, 1]),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, [6, 5, 3]),
        (CL_MEM_OBJECT_IMAGE3D, [5, 4, 6]),
    ] {
        exercise(&setup, kind, extent, &mut random)?;
    }
    Ok(())
}

fn a_fill_converts_its_colour() -> Outcome {
    let setup = Setup::new()?;
    let floats = |color: [f32; 4]| color.map(f32::to_bits);
    for (format, color, texel) in [
        (
            (CL_BGRA, CL_UNORM_INT8),
            floats([2.0, 0.5, -1.0, 0.2]),
            0x33ff_8000,
        ),
        (
            (CL_RG, CL_SNORM_INT16),
            floats([-3.0, 1.0, 0.0, 0.0]),
            0x7fff_8001,
        ),
        (
            (CL_RA, CL_HALF_FLOAT),
            floats([1.0, 0.0, 0.0, -2.0]),
            0xc000_3c00,
        ),
        (
            (CL_INTENSITY, CL_FLOAT),
            floats([1.0, 2.0, 3.0, 4.0]),
            0x3f80_0000,
        ),
        (
            (CL_RGBA, CL_SIGNED_INT8),
            [300, -300, -1, 5].map(|n| n as u32),
            0x05ff_807f,
        ),
        ((CL_RG, CL_UNSIGNED_INT16), [u32::MAX, 7, 0, 0], 0x0007_ffff),
    ] {
        let (origin, one) = ([0; 3], [1; 3]);
        let image = create::<u8>(&setup, format, description(CL_MEM_OBJECT_IMAGE2D, one), &[])?;
        enqueue!(clEnqueueFillImage(
            setup.queue.raw(),
            image,
            color.as_ptr().cast(),
            origin.as_ptr(),
            one.as_ptr()
        ));
        assert_eq!(read(&setup, image, one), [texel], "{format:x?}");
    }
    Ok(())
}

/// A handle as a kernel argument.
fn argument(handle: *mut c_void) -> u64 {
    handle.expose_provenance() as u64
}

fn a_kernel_filters_with_a_sampler_object() -> Outcome {
    let setup = Setup::new()?;
    let source = "
        kernel void k(read_only image2d_t image, sampler_t sampler, global float2 *places) {
            size_t i = get_global_id(0);
            places[i].x = read_imagef(image, sampler, places[i]).x;
        }";
    let program = setup.context.build(source, "")?;
    let padded = cl_image_desc {
        image_row_pitch: 12,
        ..description(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1])
    };
    let image = create(
        &setup,
        (CL_R, CL_FLOAT),
        padded,
        &[1f32, 2.0, f32::NAN, 4.0, 8.0, f32::NAN],
    )?;
    let sample = |normalized, addressing, filter, place: [f32; 2]| -> Result<f32> {
        let sampler = status!(clCreateSampler(
            setup.context.raw(),
            normalized,
            addressing,
            filter,
            null_mut()
        ));
        let places = setup.buffer(&place)?;
        let kernel = program.kernel("k", &[&argument(image), &argument(sampler), &places])?;
        setup.queue.task(&kernel, &[])?;
        Ok(setup.read(&places)?[0])
    };
    assert_eq!(
        sample(0, CL_ADDRESS_NONE, CL_FILTER_LINEAR, [1.0, 1.0])?,
        3.75
    );
    assert_eq!(
        sample(0, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, [5.0, 0.0])?,
        0.0
    );
    assert_eq!(
        sample(0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, [5.0, 0.0])?,
        2.0
    );
    assert_eq!(
        sample(1, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, [1.25, 0.75])?,
        4.0
    );
    assert_eq!(
        sample(
            1,
            CL_ADDRESS_MIRRORED_REPEAT,
            CL_FILTER_NEAREST,
            [1.25, 0.75]
        )?,
        8.0
    );
    Ok(())
}

fn a_kernel_writes_an_image_that_lies_in_a_buffer() -> Outcome {
    let setup = Setup::new()?;
    let source = "
        kernel void k(read_write image2d_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageui(image, at, read_imageui(image, at) + get_image_height(image));
        }";
    let buffer = setup.buffer(&[10u32, 20, 30, 40, 50, 60])?;
    let inside = cl_image_desc {
        image_row_pitch: 12,
        buffer: buffer.raw(),
        ..description(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1])
    };
    let image = create::<u8>(&setup, (CL_R, CL_UNSIGNED_INT32), inside, &[])?;
    let kernel = setup
        .context
        .build(source, "-cl-std=CL3.0")?
        .kernel("k", &[&argument(image)])?;
    setup.queue.launch(&kernel, Range::new(&[2, 2]), &[])?;
    assert_eq!(setup.read::<u32>(&buffer)?, [12, 22, 30, 42, 52, 60]);
    assert_eq!(code(kernel.set(0, &buffer)), CL_INVALID_MEM_OBJECT);
    Ok(())
}

fn a_kernel_writes_a_volume() -> Outcome {
    let setup = Setup::new()?;
    let source = "
        #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
        kernel void k(write_only image3d_t image) {
            int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            write_imageui(image, at, as_uint4(at));
        }";
    let extent = [3, 4, 5];
    let image = create::<u8>(
        &setup,
        BYTES,
        description(CL_MEM_OBJECT_IMAGE3D, extent),
        &[],
    )?;
    let kernel = setup
        .context
        .build(source, "")?
        .kernel("k", &[&argument(image)])?;
    setup.queue.launch(&kernel, Range::new(&extent), &[])?;
    let expected = points(extent).map(|[x, y, z]| (x | y << 8 | z << 16) as u32);
    assert_same(
        &read(&setup, image, extent),
        &Vec::from_iter(expected),
        "texels",
    );
    Ok(())
}

fn listed_formats(setup: &Setup) -> Vec<(u32, u32)> {
    let (mut formats, mut count) = ([[0u32; 2]; 256], 0);
    let code = status!(clGetSupportedImageFormats(
        setup.context.raw(),
        CL_MEM_READ_WRITE,
        CL_MEM_OBJECT_IMAGE2D,
        formats.len() as u32,
        formats.as_mut_ptr().cast(),
        &mut count
    ));
    assert!(code == CL_SUCCESS && count > 0);
    Vec::from_iter(formats[..count as usize].iter().map(|&pair| pair.into()))
}

/// Where red, green, blue and alpha come from on reading: a channel that was written, or a digit.
fn sources_of_channels(order: u32) -> &'static str {
    const CL_ABGR: u32 = 0x10c3;
    match order {
        CL_R => "r001",
        CL_A => "000a",
        CL_RG => "rg01",
        CL_RA => "r00a",
        CL_RGBA | CL_BGRA | CL_ARGB | CL_ABGR => "rgba",
        CL_INTENSITY => "rrrr",
        CL_LUMINANCE => "rrr1",
        _ => panic!("channel order {order:#x} is listed, but has no test"),
    }
}

/// Texel `n` is written with a one in channel `n` alone, which every channel type holds exactly.
fn kernels_write_and_read_every_listed_format() -> Outcome {
    let source = "
        #define ROUND_TRIP(S, T) kernel void S(read_write image2d_t image, global int4 *out) { \\
            int n = get_global_id(0); \\
            write_image##S(image, (int2)(n, 0), convert_##T(-((int4)(0, 1, 2, 3) == n))); \\
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item); \\
            out[n] = convert_int4(read_image##S(image, (int2)(n, 0)) * 100); \\
        }
        ROUND_TRIP(f, float4) ROUND_TRIP(i, int4) ROUND_TRIP(ui, uint4)";
    let setup = Setup::new()?;
    let program = setup.context.build(source, "-cl-std=CL3.0")?;
    for format @ (order, data) in listed_formats(&setup) {
        let name = match data {
            CL_SIGNED_INT8..=CL_SIGNED_INT32 => "i",
            CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 => "ui",
            _ => "f",
        };
        let shape = description(CL_MEM_OBJECT_IMAGE2D, [4, 1, 1]);
        let image = create::<u8>(&setup, format, shape, &[])?;
        let out = setup.buffer(&[-1; 16])?;
        let kernel = program.kernel(name, &[&argument(image), &out])?;
        setup.queue.launch(&kernel, 4, &[])?;
        let expected = "rgba".chars().flat_map(|written| {
            (sources_of_channels(order).chars())
                .map(move |source| 100 * i32::from(source == written || source == '1'))
        });
        let found = setup.read::<i32>(&out)?;
        assert_eq!(found, Vec::from_iter(expected), "{format:#x?}");
    }
    Ok(())
}

fn wrong_images_are_refused() -> Outcome {
    let setup = Setup::new()?;
    let plane = |width| description(CL_MEM_OBJECT_IMAGE2D, [width, 4, 1]);
    let small = setup.buffer(&[0u32; 15])?;
    for (format, description, expected) in [
        (BYTES, plane(0), CL_INVALID_IMAGE_SIZE),
        (BYTES, plane(usize::MAX), CL_INVALID_IMAGE_SIZE),
        (
            (CL_BGRA, CL_FLOAT),
            plane(4),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        ),
        (
            (CL_RGB, CL_UNORM_SHORT_565),
            plane(4),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
        ),
        (
            BYTES,
            description(CL_MEM_OBJECT_BUFFER, [4; 3]),
            CL_INVALID_IMAGE_DESCRIPTOR,
        ),
        (
            BYTES,
            cl_image_desc {
                image_row_pitch: 64,
                ..plane(4)
            },
            CL_INVALID_IMAGE_DESCRIPTOR,
        ),
        (
            BYTES,
            cl_image_desc {
                buffer: small.raw(),
                ..plane(4)
            },
            CL_INVALID_IMAGE_DESCRIPTOR,
        ),
    ] {
        assert_eq!(
            code(create::<u8>(&setup, format, description, &[])),
            expected
        );
    }
    let image = create::<u8>(&setup, BYTES, plane(4), &[])?;
    let (queue, color) = (setup.queue.raw(), [0u32; 4]);
    let (color, origin, region) = (color.as_ptr().cast(), [1, 0, 0], [4, 1, 1]);
    let outside = status!(clEnqueueFillImage(
        queue,
        image,
        color,
        origin.as_ptr(),
        region.as_ptr(),
        0,
        null(),
        null_mut()
    ));
    assert_eq!(outside, CL_INVALID_VALUE);
    let as_buffer = status!(clEnqueueFillBuffer(
        queue,
        image,
        color,
        4,
        0,
        4,
        0,
        null(),
        null_mut()
    ));
    assert_eq!(as_buffer, CL_INVALID_MEM_OBJECT);
    Ok(())
}
