kernel void integers(global int *o, uchar2 c, long l) {
    o[get_global_id(0)] = (o[1] * c.x + 7) / o[2] % 5 ^ (l >> c.y) << 3 | -o[3] & ~(uint)l / 3u;
}

kernel void floats(global float *o, double d, float2 v) {
    o[0] = o[1] * v.x + v.y / (float)d - (o[2] < 0.5f ? -o[3] : (int)d);
    o[4] = isnan(d) + isless(v, v.yx).x + signbit(o[5]) + any(isfinite(v));
}

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void halves(global half *o, global float *f) {
    o[0] = o[1] * o[2] + (half)f[0];
    vstorea_half2_rtz(vload_half2(1, o), 2, o);
    vstore3(vload3(1, f), 2, f);
}

kernel void conversions(global char2 *o, float2 f, ulong u) {
    o[0] = convert_char2_sat_rte(f) + convert_char2_sat(as_ushort4(u).odd);
    o[1] = as_char2(convert_short_rtn(convert_float_rtp(u)));
}

kernel void vectors(global int4 *o, int3 v, uint i) {
    int4 w = (int4)(v, 1).wzyx;
    w[i] = v[i];
    o[0] = select(shuffle2(w, o[1], (uint4)(i, 1, 5, 2)), bitselect(w, o[2], w), w > 2);
}

kernel void integer_functions(global int *o, uint u) {
    o[0] = mad_sat(o[1], o[2], clz(o[3])) + rotate(u, 3u) + upsample((short)u, (ushort)1);
    o[1] = dot_4x8packed_uu_uint(u, u) + bitfield_insert(u, u, 2, u) + bit_reverse(u);
}

kernel void float_functions(global float *o, global int *i, float3 v) {
    o[0] = fract(o[1], o + 2) + frexp(o[3], i) + ldexp(o[4], *i) + native_sin(fmin(o[5], 1));
    o[1] = dot(cross(v, v.zyx), v) + clamp(o[0], 0.f, 1.f);
}

kernel void maths(global float *o) { *o = exp(*o); }

kernel void flow(global int *o, int n) {
    #pragma unroll 2
    for (int i = 0; i < n && o[i]; i++) {
        switch (o[i]) { case 1: continue; case 7: o[0]++; default: o[i] = i; break; case 9: return; }
    }
}

kernel void irreducible(global int *o, long n) {
    if (n & 1) goto inside;
    do { o[0]++; inside: o[1] += 2; } while (--n > 0);
    switch (n) { case 1L << 40: __builtin_unreachable(); }
}

kernel void arrays(global int *o, int n) {
    int a[4][2] = {{1, 2}, {3}}, z[6] = {0};
    for (int i = 0; i < 4; i++) z[i] += a[i][n & 1];
    *o = z[n];
}

typedef struct { char c; float2 v; short a[3]; } S;
typedef struct __attribute__((packed)) { char c; union { int i; float f; } u; } P;
static S changed(S s, P *p) { s.a[p->c] = p->u.i; return s; }
kernel void structures(global S *o, S s, P p) { o[1] = changed(s, &p); }

typedef struct { int n; constant char *name; global int *p; } Entry;
global int counter = 4, zeros[8];
global Entry entries[2] = {{1, "one", &counter}, {2, "two", zeros + 3}};
constant double2 table[2] = {(double2)(1, 2), (double2)(3, 4)};
kernel void variables(global int *o) { *o = *entries[*o].p + entries[1].name[*o] + table[*o].y; }

static int read(int *p) { return to_local(p) ? *p : get_fence(p); }
kernel void pointers(global int *g, local int *l, constant int *c) {
    int own = *c, *p = own ? (int *)g : &own;
    *g = read(p) + read(l) + (p - (int *)g) + (p == 0) + *(global int *)((ulong)g + 4);
}

__attribute__((reqd_work_group_size(8, 2, 1), vec_type_hint(int2), work_group_size_hint(1, 2, 3)))
kernel void work_items(global ulong *restrict o, const uint d) {
    *o = get_local_id(d) + get_group_id(1) + get_global_offset(2) + get_work_dim()
        + get_global_linear_id() + get_enqueued_local_size(0) + get_sub_group_id();
}

kernel void copies(global int *o, int n) {
    local int tile[16];
    event_t event = async_work_group_strided_copy(tile, o, 16, n, 0);
    wait_group_events(1, &event);
    prefetch(o, 4);
    barrier(CLK_LOCAL_MEM_FENCE);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    *o = tile[n];
}

kernel void atomics(volatile global int *o, local atomic_long *l, global atomic_flag *flag) {
    long expected = atomic_add(o, atomic_cmpxchg(o, 1, atomic_inc(o)));
    atomic_compare_exchange_strong(l, &expected, atomic_load(l));
    atomic_store_explicit(l, atomic_flag_test_and_set(flag), memory_order_release, memory_scope_device);
    atomic_flag_clear(flag);
    *o = atomic_xchg((global float *)o, 1.f);
}

kernel void groups(global int *o) {
    *o = work_group_scan_inclusive_add(*o) + work_group_broadcast(*o, 1, 2) + work_group_any(*o);
}

kernel void sub_groups(global int *o, float f) {
    o[0] = sub_group_reduce_max(f) + sub_group_shuffle_xor(*o, 1) + sub_group_rotate(*o, 2);
    o[1] = sub_group_ballot_bit_count(sub_group_ballot(*o)) + sub_group_elect();
    o[2] = sub_group_clustered_reduce_add(*o, 4) + get_sub_group_lt_mask().x;
}

kernel void prints(int i, float2 v) { printf("%-4d %s %.2v2hlf%%\n", i, "text", v); }

constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
kernel void reads(global int4 *o, read_only image1d_t in) {
    *o = read_imagei(in, nearest, o->x) + get_image_width(in) + get_image_channel_order(in);
}

kernel void writes(write_only image2d_array_t out, read_only image1d_buffer_t in, sampler_t s) {
    write_imageui(out, (int4)(get_image_dim(out), get_image_array_size(out), 0), read_imageui(in, 1));
}

kernel void callee(global int *o) { local int own; own = *o; o[1] = own; }
kernel void caller(global int *o) { callee(o + 1); }
