global int launches;

// Each of a variant's assumptions changes this code. The quotients are not correctly rounded.
kernel void mix_up(global float *out, global const float *in, int rounds, float divisor) {
    local float shared[128];
    size_t i = get_global_id(0), size = get_local_size(0);
    float sum = in[2 * i] - in[2 * i + 1];
    for (int round = 1; round <= rounds; round++) {
        out[2 * i] = sum / divisor + sqrt((float)round);
        sum += in[2 * i] / round;
    }
    shared[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[2 * i + 1] = shared[size - 1 - get_local_id(0)] + i % rounds + get_global_size(0);
    if (i == get_global_offset(0)) launches++;
}

kernel void count(global int *out) { *out = launches; }

// Loses most of its work once `divisor` is known.
kernel void divide(global ulong *out, ulong divisor, int rounds) {
    ulong x = get_global_id(0);
    for (int round = 0; round < rounds; round++) x = x * 6364136223846793005 + x / divisor + 1;
    out[get_global_id(0)] = x;
}
