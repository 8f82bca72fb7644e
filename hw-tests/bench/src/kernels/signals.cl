// Transforms and filters of sound and pictures.

// A group of 128 for each 256 points.
kernel void fourier(global float2 *out, global const float2 *in) {
    local float2 points[2][256];
    int me = get_local_id(0), from = 0;
    size_t first = get_group_id(0) * 256;
    points[0][me] = in[first + me];
    points[0][me + 128] = in[first + me + 128];
    for (int span = 1; span < 256; span *= 2, from ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int k = me & (span - 1);
        float cosine, sine = sincos(-M_PI_F * k / span, &cosine);
        float2 a = points[from][me], b = points[from][me + 128];
        b = (float2)(b.x * cosine - b.y * sine, b.x * sine + b.y * cosine);
        points[from ^ 1][2 * me - k] = a + b;
        points[from ^ 1][2 * me - k + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[first + me] = points[from][me];
    out[first + me + 128] = points[from][me + 128];
}

kernel void median(global uchar *out, global const uchar *in, int side) {
    int x = get_global_id(0), y = get_global_id(1), count = 0;
    uchar near[9];
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            near[count++] = in[clamp(y + dy, 0, side - 1) * side + clamp(x + dx, 0, side - 1)];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++) {
            uchar low = min(near[i], near[j]);
            near[j] = max(near[i], near[j]);
            near[i] = low;
        }
    out[y * side + x] = near[4];
}

// To 8/5 of the size, between the four nearest pixels.
kernel void enlarge(global uchar4 *out, global const uchar4 *in, int side) {
    int2 to = (int2)(get_global_id(0), get_global_id(1));
    float2 place = convert_float2(to) * 0.625f, corner = floor(place), part = place - corner;
    global const uchar4 *near = in + (int)corner.y * side + (int)corner.x;
    float4 upper = mix(convert_float4(near[0]), convert_float4(near[1]), part.x);
    float4 lower = mix(convert_float4(near[side]), convert_float4(near[side + 1]), part.x);
    out[to.y * side + to.x] = convert_uchar4_sat_rte(mix(upper, lower, part.y));
}

// Tomography: each view is a row of 2 * side detectors.
kernel void back_projection(global float *picture, global const float *views, global const float *angles,
                            int count, int side) {
    float x = (int)get_global_id(0) - side / 2, y = (int)get_global_id(1) - side / 2, sum = 0;
    for (int view = 0; view < count; view++) {
        float t = angles[view], scale = 1 / (1 + t * t);
        float place = (x * (1 - t * t) + y * 2 * t) * scale + side;
        int left = (int)place;
        global const float *near = views + view * 2 * side + left;
        sum += near[0] + (near[1] - near[0]) * (place - left);
    }
    picture[get_global_id(1) * side + get_global_id(0)] = sum / count;
}
