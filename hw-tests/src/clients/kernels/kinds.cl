// One kernel of each kind that the compiler must get right before any other.

kernel void add(global float *sum, global const float *a, global const float *b, uint count) {
    size_t i = get_global_id(0);
    if (i < count) sum[i] = a[i] + b[i];
}

#define TILE 16

// c = a * b, where a has `depth` columns.
kernel void multiply(global float *c, global const float *a, global const float *b, int depth) {
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1), width = get_global_size(0);
    float sum = 0;
    for (int start = 0; start < depth; start += TILE) {
        left[y][x] = a[row * depth + start + x];
        right[y][x] = b[(start + y) * width + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * width + column] = sum;
}

kernel void reduce(global uint *sums, global const uint *values, uint count, local uint *partial) {
    uint me = get_local_id(0), sum = 0;
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0)) sum += values[i];
    partial[me] = sum;
    for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) partial[me] += partial[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = partial[0];
}

kernel void collatz(global ulong2 *steps_and_peak, ulong first) {
    ulong n = first + get_global_id(0), steps = 0, peak = n;
    while (n != 1) {
        if (n & 1) {
            n = 3 * n + 1;
            peak = max(peak, n);
        } else {
            n /= 2;
        }
        steps++;
    }
    steps_and_peak[get_global_id(0)] = (ulong2)(steps, peak);
}

kernel void histogram(global uint *counts, global const uchar *bytes, uint count) {
    local uint ours[256];
    for (uint bin = get_local_id(0); bin < 256; bin += get_local_size(0)) ours[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0)) atomic_inc(&ours[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < 256; bin += get_local_size(0)) atomic_add(&counts[bin], ours[bin]);
}

// An array that is indexed by data cannot live in registers.
kernel void sort_privately(global int *rows) {
    int row[24];
    global int *mine = rows + 24 * get_global_id(0);
    for (int i = 0; i < 24; i++) {
        int value = mine[i], place = i;
        for (; place > 0 && row[place - 1] > value; place--) row[place] = row[place - 1];
        row[place] = value;
    }
    for (int i = 0; i < 24; i++) mine[i] = row[i];
}

kernel void locate(global uint *facts) {
    size_t index = 0;
    for (int axis = 2; axis >= 0; axis--)
        index = index * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
    for (uint axis = 0; axis < 3; axis++) {
        uint4 mine = (uint4)(get_global_id(axis), get_local_id(axis), get_group_id(axis), get_num_groups(axis));
        vstore4(mine, 3 * index + axis, facts);
    }
}
