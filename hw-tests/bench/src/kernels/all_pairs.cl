// Every item against every other.

// A body is a position and a mass.
kernel void gravity(global float4 *pulls, global const float4 *bodies, uint count) {
    local float4 tile[256];
    float4 me = bodies[get_global_id(0)];
    float3 pull = 0;
    for (uint start = 0; start < count; start += 256) {
        tile[get_local_id(0)] = bodies[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 256; j++) {
            float3 towards = tile[j].xyz - me.xyz;
            float nearness = rsqrt(dot(towards, towards) + 0.0625f);
            pull += towards * (tile[j].w * nearness * nearness * nearness);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pulls[get_global_id(0)] = (float4)(pull / (float)count, 0);
}

#define FEATURES 16

kernel void nearest_centre(global float *distances, global const float *points, global const float *centres, uint count) {
    float point[FEATURES], nearest = INFINITY;
    for (int f = 0; f < FEATURES; f++) point[f] = points[f * get_global_size(0) + get_global_id(0)];
    for (uint c = 0; c < count; c++) {
        float squared = 0;
        for (int f = 0; f < FEATURES; f++) {
            float gap = point[f] - centres[c * FEATURES + f];
            squared += gap * gap;
        }
        nearest = fmin(nearest, squared);
    }
    distances[get_global_id(0)] = sqrt(nearest);
}
