// Kernels that memory bandwidth limits.

kernel void add(global float *sum, global const float *a, global const float *b, uint count) {
    size_t i = get_global_id(0);
    if (i < count) sum[i] = a[i] + b[i];
}

kernel void triad(global float4 *out, global const float4 *a, global const float4 *b, float scale, uint count) {
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0)) out[i] = a[i] + scale * b[i];
}

kernel void luminance(global uchar *grey, global const uchar4 *pixels) {
    size_t i = get_global_id(0);
    uchar4 pixel = pixels[i];
    grey[i] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

kernel void transpose(global float *out, global const float *in, int side) {
    local float tile[16][17];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[y][x] = in[(top + y) * side + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * side + top + x] = tile[x][y];
}
