//! Whole kernels: memory, layout, control flow and the work-item functions.

use isa_compiler::Module;

use crate::front_end::{options, spirv_in_version};
use crate::machine::{Argument, Built, Range, buffer, value, zeros};

fn one_item() -> Range {
    Range::linear(1, 1)
}

#[test]
fn work_item_functions_describe_the_range() {
    let built = Built::new(
        "kernel void k(global ulong *o, uint missing) {
             o += 16 * get_global_linear_id();
             for (uint d = 0; d < 3; d++) {
                 *o++ = get_global_id(d);
                 *o++ = get_local_id(d);
                 *o++ = get_group_id(d);
                 *o++ = get_global_size(d) + 100 * get_num_groups(d) + 10000 * get_local_size(d);
             }
             *o++ = get_local_linear_id();
             *o++ = get_work_dim() + get_global_offset(1) + get_enqueued_local_size(2);
             *o++ = get_global_size(missing) + get_num_groups(missing) + get_local_size(3);
             *o++ = get_global_id(missing) + get_group_id(7);
         }",
    );
    let range = Range {
        groups: [2, 1, 3],
        local_size: [3, 2, 2],
        offset: [1 << 33, 7, 0],
        ..one_item()
    };
    let mut expected = Vec::new();
    for linear in 0..72u64 {
        let id = [linear % 6, linear / 6 % 2, linear / 12];
        for (d, id) in id.into_iter().enumerate() {
            let (size, groups) = (u64::from(range.local_size[d]), u64::from(range.groups[d]));
            expected.extend([id + range.offset[d], id % size, id / size]);
            expected.push(size * groups + 100 * groups + 10000 * size);
        }
        expected.extend([id[0] % 3 + 3 * id[1] + 6 * (id[2] % 2), 3 + 7 + 2, 3, 0]);
    }
    built.expect("k", range, &[value(3u32)], &expected);
}

#[test]
fn tiles_pass_through_local_memory() {
    let built = Built::new(
        "kernel void k(global float *c, global const float *a, constant float *b, local float *tb, int n) {
             local float ta[4][4];
             int x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
             float sum = 0;
             for (int t = 0; t < n; t += 4) {
                 ta[y][x] = a[row * n + t + x];
                 tb[y * 4 + x] = b[(t + y) * n + col];
                 barrier(CLK_LOCAL_MEM_FENCE);
                 #pragma unroll
                 for (int i = 0; i < 4; i++) sum += ta[y][i] * tb[i * 4 + x];
                 barrier(CLK_LOCAL_MEM_FENCE);
             }
             c[row * n + col] = sum;
         }",
    );
    let [a, b] = [7, 5].map(|period| (0..64).map(|i| (i % period) as f32).collect::<Vec<_>>());
    let product = |i: usize| (0..8).map(|k| a[i / 8 * 8 + k] * b[k * 8 + i % 8]).sum();
    let expected: Vec<f32> = (0..64).map(product).collect();
    let range = Range {
        groups: [2, 2, 1],
        local_size: [4, 4, 1],
        ..one_item()
    };
    built.expect(
        "k",
        range,
        &[buffer(&a), buffer(&b), Argument::Local(64), value(8)],
        &expected,
    );
}

#[test]
fn control_flow_may_be_irreducible() {
    let built = Built::new(
        "kernel void k(global ulong *o) {
             ulong n = get_global_id(0) + 1, steps = 0;
             if (n & 1) goto odd;
         even:
             n /= 2, steps++;
             if (n % 2 == 0) goto even;
         odd:
             switch (n) {
             case 1: o[get_global_id(0)] = steps; return;
             case 0x100000001: return;
             case 5: steps += 100;
             default: n = 3 * n + 1, steps++;
             }
             goto even;
         }",
    );
    let steps = |start: u64| {
        let path = std::iter::successors(Some(start), |&n| {
            Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 })
        });
        path.take_while(|&n| n != 1)
            .map(|n| if n == 5 { 101 } else { 1 })
            .sum()
    };
    built.expect(
        "k",
        Range::linear(1, 40),
        &[],
        &(1..=40).map(steps).collect::<Vec<u64>>(),
    );
}

#[test]
fn structures_are_laid_out_and_copied_as_in_c() {
    let built = Built::new(
        "typedef struct { char c; short3 v; long l; } Padded;
         typedef struct __attribute__((packed)) { char c; int i; short2 v; } Packed;
         typedef union { float f; uchar4 bytes; } Pun;
         Padded bump(Padded p) { p.l++; p.v.z = 9; return p; }
         kernel void k(global long *o, char first, Padded p, Packed q, int index) {
             Padded all[3] = {p, bump(p)};
             Pun pun = {1.0f};
             int zeros[40] = {0};
             zeros[index] = 4;
             *o++ = first + p.c + p.v.y + p.l;
             *o++ = all[index].l + all[index].v.z + all[index + 1].l;
             *o++ = q.c + q.i + q.v.y;
             *o++ = pun.bytes[index + 2] + zeros[index] + zeros[index + 30];
         }",
    );
    let padded = [1u64, 2 | 3 << 16 | 4 << 32, 1000];
    let packed = [5u8, 0, 1, 0, 0, 7, 0, 8, 0];
    let arguments = [value(-1i8), value(padded), value(packed), value(1)];
    built.expect(
        "k",
        one_item(),
        &arguments,
        &[1003i64, 1010, 5 + 256 + 8, 0x3f + 4],
    );
}

#[test]
fn initialisers_may_mix_constant_arrays_with_variables() {
    let built = Built::new(
        "struct Mixed { int squares[12]; int *chosen; short grid[2][10]; };
         int pick(int i, int value) {
             struct Mixed mixed = {
                 {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121},
                 &value,
                 {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, {-1, -2, -3, -4, -5, -6, -7, -8, -9}},
             };
             return mixed.squares[i]++ + *mixed.chosen + mixed.grid[1][i];
         }
         kernel void k(global int *o, int i) {
             for (int round = 0; round < 3; round++) o[round] = pick(i + round / 2, 1000 * round);
         }",
    );
    built.expect("k", one_item(), &[value(8)], &[55, 1055, 2081]);
}

#[test]
fn program_scope_variables_may_point_at_each_other() {
    let built = Built::new(
        "struct Node { global struct Node *next; short3 value; };
         global struct Node last = {0, (short3)(4, 5, 6)}, middle = {&last, (short3)(7)};
         global struct Node heads[2] = {{&last, (short3)(1, 2, 3)}, {&middle}};
         global long unset[100];
         global ulong address = (ulong)&unset[3];
         constant char *constant words[] = {\"ab\", \"cde\" + 1};
         kernel void k(global int *o, int one) {
             static global int calls = 41;
             o[0] = heads[one].next->next->value.y;
             o[1] = words[one][one];
             o[2] = ++calls + unset[99];
             o[3] = (global long *)address - unset;
         }",
    );
    built.expect("k", one_item(), &[value(1)], &[5, i32::from(b'e'), 42, 3]);
}

#[test]
fn generic_pointers_reach_every_space() {
    let built = Built::new(
        "kernel void k(global int *o, int one) {
             local int shared;
             int own;
             int *places[] = {&o[6], &shared, &own};
             for (int i = 0; i < 3; i++) {
                 int *p = places[i * one];
                 *p = 10 + i;
                 o[i] = !!to_global(p) + 2 * !!to_local(p) + 4 * !!to_private(p) + 8 * get_fence(p);
             }
             local int *kept[2] = {0, &shared};
             o[3] = *kept[one];
             o[4] = own;
             o[5] = ((int *)kept[one - 1] == 0) + (((ulong *)kept)[one] == (ulong)&shared);
         }",
    );
    built.expect(
        "k",
        one_item(),
        &[value(1)],
        &[1 + 16, 2 + 8, 4 + 16, 11, 12, 2, 10],
    );
}

#[test]
fn vectors_load_store_and_shuffle() {
    let built = Built::new(
        "kernel void k(global short *o, global const short *in, global half *h, uint4 mask) {
             vstore3(vload3(1, in).zxy, 0, o);
             vstore4(shuffle2(vload2(0, in), vload2(1, in + 1), convert_ushort4(mask)), 0, o + 3);
             vstore4(as_short4(as_long(vload8(0, (global char *)in + 2)) + 1), 0, o + 7);
             vstorea_half3(convert_float3(vload3(0, in)), 1, h);
             vstore3(convert_short3(vloada_half3(1, h) + vload_half3(1, h)), 0, o + 11);
             short8 lanes = 0;
             lanes[mask.x] = 7;
             o[14] = lanes.s3 + any(lanes > (short)6) + all(lanes > (short)6);
         }",
    );
    let arguments = [
        buffer(&[10i16, 11, 12, 13, 14, 15]),
        zeros::<u16>(8),
        value([3u32, 0, 6, 1]),
    ];
    let expected = [15i16, 13, 14, 14, 10, 13, 11, 12, 12, 13, 14, 10, 21, 23, 8];
    built.expect("k", one_item(), &arguments, &expected);
}

#[test]
fn asynchronous_copies_gather_and_scatter() {
    let built = Built::new(
        "kernel void k(global int2 *o, global const int2 *in) {
             local int2 staged[50];
             event_t done = async_work_group_strided_copy(staged, in, 50, 3, 0);
             wait_group_events(1, &done);
             done = async_work_group_strided_copy(o, staged, 50, 2, 0);
             wait_group_events(1, &done);
         }",
    );
    let input: Vec<[i32; 2]> = (0..150).map(|i| [i, -i]).collect();
    let expected: Vec<_> = (0..100)
        .map(|i| if i % 2 == 0 { input[i / 2 * 3] } else { [0, 0] })
        .collect();
    built.expect("k", Range::linear(1, 40), &[buffer(&input)], &expected);
}

#[test]
fn atomics_of_both_widths_count_every_work_item() {
    let built = Built::new(
        "kernel void k(global long *o, memory_order order, memory_scope scope) {
             local atomic_long total;
             int id = get_global_id(0);
             global int *words = (global int *)o;
             if (get_local_id(0) == 0) atomic_init(&total, 0);
             barrier(CLK_LOCAL_MEM_FENCE);
             atomic_inc(&words[0]);
             atomic_sub(&words[2], -2);
             atomic_max((global uint *)&words[4], id - 5);
             atom_min(&o[3], 5L - id);
             atomic_fetch_or_explicit((atomic_ulong *)&o[4], 1UL << id, order, scope);
             atomic_fetch_add(&total, 1L << 32);
             long seen = 0;
             while (!atomic_compare_exchange_weak((atomic_long *)&o[5], &seen, seen + 3)) {}
             if (!atomic_flag_test_and_set((atomic_flag *)&o[6])) atomic_xchg((global float *)&o[7], 1.0f);
             work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
             if (get_local_id(0) == 0) atom_add(&o[8], atomic_load(&total));
         }",
    );
    let expected = [
        40i64,
        80,
        0xffff_ffff,
        -34,
        (1 << 40) - 1,
        120,
        1,
        0x3f80_0000,
        40 << 32,
    ];
    built.expect("k", Range::linear(2, 20), &[value(0), value(2)], &expected);
}

#[test]
fn fences_take_run_time_flags_and_floats_compare_and_exchange() {
    let built = Built::new(
        "kernel void k(global double *o, uint flags, memory_order order, memory_scope scope) {
             local atomic_float sum;
             if (get_local_id(0) == 0) atomic_init(&sum, 0);
             barrier(flags);
             float narrow = 0;
             while (!atomic_compare_exchange_strong(&sum, &narrow, narrow + 0.5f)) mem_fence(flags);
             double wide = 0;
             while (!atomic_compare_exchange_weak_explicit(
                 (atomic_double *)o, &wide, wide + 0.25, order, memory_order_relaxed, scope)) {}
             atomic_work_item_fence(flags, order, scope);
             sub_group_barrier(flags);
             work_group_barrier(flags, scope);
             if (get_local_id(0) == 39) o[1] = atomic_load(&sum);
         }",
    );
    built.expect(
        "k",
        Range::linear(1, 40),
        &[value(3), value(4), value(2)],
        &[10.0, 20.0],
    );
}

#[test]
fn barriers_take_run_time_flags_in_early_versions() {
    let source = "kernel void k(global int *o, uint flags) {
                      local int last;
                      if (get_local_id(0) == 39) last = 7;
                      write_mem_fence(flags);
                      barrier(flags);
                      read_mem_fence(flags);
                      if (get_local_id(0) == 1) o[0] = last;
                      mem_fence(flags);
                      sub_group_barrier(flags);
                      if (get_local_id(0) == 0) o[1] = o[0] + 1;
                  }";
    for version in ["1.0", "1.1", "1.2"] {
        let module = Module::parse(&spirv_in_version(version, source)).unwrap();
        let built = Built::link(&[&module], &options());
        built.expect("k", Range::linear(1, 40), &[value(3)], &[7, 8]);
    }
}
