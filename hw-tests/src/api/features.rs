//! One use of each optional part of the language.

use std::ptr::null_mut;

use opencl_client::Range;
use opencl_client::sys::*;

use super::status;
use crate::cases;
use crate::clients::{Setup, assert_same, noise};
use crate::ladder::{Case, Outcome, Rung};

const ITEMS: u64 = 64;

/// Names without their prefix; statements that set `r` in work-item `i` of one group, where `g`
/// and `l` point to zeroed global and local words; and the right `r`.
type Use = (&'static str, &'static str, fn(u64) -> u64);

#[rustfmt::skip]
const USES: &[Use] = &[
    ("byte_addressable_store", "((global uchar *)g)[i] = i; SYNC; r = ((global uchar *)g)[63 - i];", |i| 63 - i),
    ("int64", "r = (i << 40) / 3;", |i| (i << 40) / 3),
    ("fp64", "r = sqrt((double)(i * i << 40)) + 0.5;", |i| i << 20),
    ("fp16", "r = (half)(2048 + i) + (half)0;", |i| (2048 + i + i / 2 % 2) & !1),
    ("extended_bit_ops", "r = bitfield_insert(bit_reverse((uint)i), 5u, 0, 3);", |i| u64::from((i as u32).reverse_bits() | 5)),
    ("integer_dot_product integer_dot_product_input_4x8bit", "r = dot((uchar4)(i, 1, 2, 3), (uchar4)(200));", |i| 200 * (i + 6)),
    ("integer_dot_product_input_4x8bit_packed", "r = dot_4x8packed_uu_uint(0x0100 + i, 0x0302);", |i| 2 * i + 3),
    ("global_int32_base_atomics", "atom_add((global int *)g, (int)i); SYNC; r = *g;", |_| 2016),
    ("global_int32_extended_atomics", "atom_max((global int *)g, (int)i); SYNC; r = *g;", |_| 63),
    ("local_int32_base_atomics", "atom_inc((local int *)l); SYNC; r = *l;", |_| 64),
    ("local_int32_extended_atomics", "atom_or((local int *)l, (int)i); SYNC; r = *l;", |_| 63),
    ("int64_base_atomics", "atom_add(g, i << 32); atom_inc(l); SYNC; r = *g + *l;", |_| (2016 << 32) + 64),
    ("int64_extended_atomics", "atom_xor(g, 1ul << i); SYNC; r = *g;", |_| u64::MAX),
    ("atomic_order_acq_rel atomic_scope_device", "atomic_fetch_add_explicit((global atomic_uint *)g, 2, memory_order_acq_rel, memory_scope_device); SYNC; r = *g;", |_| 128),
    ("atomic_order_seq_cst atomic_scope_all_devices", "atomic_fetch_add_explicit((global atomic_uint *)g, 3, memory_order_seq_cst, memory_scope_all_devices); SYNC; r = *g;", |_| 192),
    ("generic_address_space", "ulong own = 7, *any = i & 1 ? (ulong *)l : &own; r = *any + !to_local(any);", |i| 8 * (1 - i % 2)),
    ("program_scope_global_variables", "static global uint count = 5; atomic_inc(&count); SYNC; r = count;", |_| 69),
    ("work_group_collective_functions", "r = work_group_scan_inclusive_add(i);", |i| i * (i + 1) / 2),
    ("subgroups", "r = sub_group_reduce_max(i) + get_sub_group_id();", |i| (i | 31) + i / 32),
    ("subgroup_extended_types", "r = sub_group_broadcast((uchar2)(0, i), 3).y;", |i| i & 32 | 3),
    ("subgroup_non_uniform_vote", "if (i % 32 > 4) r = sub_group_elect();", |i| (i % 32 == 5).into()),
    ("subgroup_ballot", "r = sub_group_ballot(i & 1).x;", |_| 0xaaaa_aaaa),
    ("subgroup_non_uniform_arithmetic", "if (i & 1) r = sub_group_non_uniform_reduce_add(1);", |i| i % 2 * 16),
    ("subgroup_shuffle", "r = sub_group_shuffle_xor(i, 5);", |i| i ^ 5),
    ("subgroup_shuffle_relative", "r = sub_group_shuffle_up(i, 1); if (i % 32 == 0) r = 0;", |i| if i % 32 == 0 { 0 } else { i - 1 }),
    ("subgroup_clustered_reduce", "r = sub_group_clustered_reduce_min(i, 4);", |i| i & !3),
    ("subgroup_rotate", "r = sub_group_rotate(i, 2);", |i| i & 32 | (i + 2) & 31),
];

/// The extensions and language features that have a case here, without their prefixes.
pub fn used() -> impl Iterator<Item = &'static str> {
    USES.iter().flat_map(|row| row.0.split(' '))
}

pub fn rung() -> Rung {
    let mut cases = cases![
        extensions_may_be_enabled_in_the_default_language,
        division_and_roots_are_exact_when_asked,
        denormals_are_flushed_only_when_asked,
        sub_groups_are_counted_as_kernels_see_them,
        a_sub_group_may_wait_for_another,
        every_precision_has_ieee_arithmetic,
    ];
    cases.extend(
        USES.iter()
            .map(|row| Case::new(row.0.replace(' ', "_and_"), || check(row))),
    );
    Rung::new("features", "what the device lists, it does", cases)
}

fn check(&(_, statements, expected): &Use) -> Outcome {
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #define SYNC barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)
        kernel void k(global ulong *out, global ulong *g) {{
            local ulong l[1];
            ulong i = get_local_id(0), r = 0;
            if (i == 0) *l = 0;
            SYNC;
            {statements}
            out[i] = r;
        }}"
    );
    let setup = Setup::new()?;
    let zeros = [0u64; ITEMS as usize];
    let (out, words) = (setup.buffer(&zeros)?, setup.buffer(&zeros)?);
    let kernel = setup
        .context
        .build(&source, "-cl-std=CL3.0")?
        .kernel("k", &[&out, &words])?;
    setup.queue.launch(
        &kernel,
        Range::new(&[zeros.len()]).in_groups(&[zeros.len()]),
        &[],
    )?;
    assert_same(
        &setup.read(&out)?,
        &Vec::from_iter((0..ITEMS).map(expected)),
        statements,
    );
    Ok(())
}

fn extensions_may_be_enabled_in_the_default_language() -> Outcome {
    let setup = Setup::new()?;
    let pragma = |name| format!("#pragma OPENCL EXTENSION {name} : enable\n");
    let mut source: String = setup
        .device
        .text(CL_DEVICE_EXTENSIONS)?
        .split(' ')
        .map(pragma)
        .collect();
    source += "kernel void answer(global int *out) { *out = sub_group_reduce_add(dot_4x8packed_uu_uint(6, 7)); }";
    let program = setup.context.build(&source, "-Werror")?;
    assert_eq!(setup.answer(&program)?, 42);
    Ok(())
}

fn division_and_roots_are_exact_when_asked() -> Outcome {
    let setup = Setup::new()?;
    let config: u64 = setup.device.info(CL_DEVICE_SINGLE_FP_CONFIG)?;
    assert_ne!(config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 0);
    let source = "kernel void k(global float2 *p) { p += get_global_id(0); *p = (float2)(p->x / p->y, sqrt(p->x)); }";
    let positive = |bits: u32| f32::from_bits(1 + bits % f32::MAX.to_bits());
    let pairs = Vec::from_iter(
        noise::<[u32; 2]>(6, 4096)
            .into_iter()
            .map(|pair| pair.map(positive)),
    );
    let buffer = setup.buffer(&pairs)?;
    let program = setup
        .context
        .build(source, "-cl-fp32-correctly-rounded-divide-sqrt")?;
    setup
        .queue
        .launch(&program.kernel("k", &[&buffer])?, pairs.len(), &[])?;
    let expected = Vec::from_iter(pairs.iter().map(|[x, y]| [x / y, x.sqrt()]));
    assert_same(&setup.read(&buffer)?, &expected, "quotients and roots");
    Ok(())
}

fn denormals_are_flushed_only_when_asked() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void k(global float4 *out, float x, float two) {
        *out = (float4)(x + x, x * two, fma(x, two, x), ldexp(x, 149));
    }";
    let (least, out) = (f32::from_bits(1), setup.buffer(&[9u32; 4])?);
    let one = 1f32.to_bits();
    for (options, expected) in [
        ("", [2, 2, 3, one]),
        ("-cl-denorms-are-zero", [0, 0, 0, one]),
    ] {
        let program = setup.context.build(source, options)?;
        setup
            .queue
            .task(&program.kernel("k", &[&out, &least, &2f32])?, &[])?;
        assert_eq!(setup.read::<u32>(&out)?, expected, "with {options:?}");
    }
    Ok(())
}

fn sub_groups_are_counted_as_kernels_see_them() -> Outcome {
    let setup = Setup::new()?;
    let source = "kernel void k(global ulong2 *out) { *out = (ulong2)(get_max_sub_group_size(), get_num_sub_groups()); }";
    let out = setup.buffer(&[0usize; 2])?;
    let kernel = setup
        .context
        .build(source, "-cl-std=CL3.0")?
        .kernel("k", &[&out])?;
    for local in [[1usize, 1], [11, 3], [32, 32]] {
        let asked = [
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
        ]
        .map(|name| {
            let mut answer = 0usize;
            let (input, place) = (local.as_ptr().cast(), (&raw mut answer).cast());
            let code = status!(clGetKernelSubGroupInfo(
                kernel.raw(),
                null_mut(),
                name,
                16,
                input,
                8,
                place,
                null_mut()
            ));
            assert_eq!(code, CL_SUCCESS);
            answer
        });
        setup
            .queue
            .launch(&kernel, Range::new(&local).in_groups(&local), &[])?;
        assert_eq!(setup.read::<usize>(&out)?, asked);
    }
    Ok(())
}

fn a_sub_group_may_wait_for_another() -> Outcome {
    let statements = "
        local atomic_uint *flag = (local atomic_uint *)l;
        if (get_sub_group_id() == 1) atomic_store(flag, 1);
        for (int tries = 0; tries < 1 << 20 && !r; tries++) r = atomic_load(flag);";
    check(&("", statements, |_| 1))
}

/// Each bit of `r` is one claim of the device's floating-point configuration.
fn every_precision_has_ieee_arithmetic() -> Outcome {
    let statements = "
        #define CLAIMS(T, P) { \\
            T one = 1 + *g, zero = *g, step = P##_EPSILON, above = one + step; \\
            long even = 1l << P##_MANT_DIG, odd = even + 1 + *g; \\
            r = r << 1 | (P##_MIN * one / 4 > 0); \\
            r = r << 1 | (isinf(one / zero) && isnan(zero / zero)); \\
            r = r << 1 | ((long)(T)odd == even && (long)(T)(odd + 2) == even + 4); \\
            r = r << 1 | ((long)convert_##T##_rtz(odd + 2) == even + 2); \\
            r = r << 1 | ((long)convert_##T##_rtp(odd) == even + 2); \\
            r = r << 1 | ((long)convert_##T##_rtn(-odd) == -even - 2); \\
            r = r << 1 | (fma(above, one - step, -one) == -step * step); \\
        }
        CLAIMS(half, HALF) CLAIMS(float, FLT) CLAIMS(double, DBL)";
    check(&("", statements, |_| (1 << 21) - 1))
}
