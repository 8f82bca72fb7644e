// Work-items that combine their values through local memory.

#define GROUP 256

// Each group adds `span` values.
kernel void sum(global float *sums, global const float *values, uint span) {
    local float partial[GROUP];
    uint me = get_local_id(0);
    global const float *ours = values + get_group_id(0) * span;
    float mine = 0;
    for (uint i = me; i < span; i += get_local_size(0)) mine += ours[i];
    partial[me] = mine;
    for (uint reach = get_local_size(0) / 2; reach > 0; reach >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) partial[me] += partial[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = partial[0];
}

// Each group finds the place of the first largest of `span` values.
kernel void largest(global uint *places, global const float *values, uint span) {
    local float best[GROUP];
    local uint where[GROUP];
    uint me = get_local_id(0), place = 0;
    float top = -INFINITY;
    for (uint i = me; i < span; i += GROUP) {
        float value = values[get_group_id(0) * span + i];
        if (value > top) top = value, place = i;
    }
    best[me] = top;
    where[me] = place;
    for (uint reach = GROUP / 2; reach > 0; reach >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint other = me + reach;
        if (me < reach && (best[other] > best[me] || (best[other] == best[me] && where[other] < where[me]))) {
            best[me] = best[other];
            where[me] = where[other];
        }
    }
    if (me == 0) places[get_group_id(0)] = where[0];
}

kernel void scan(global uint *sums, global const uint *values) {
    local uint rows[2][GROUP];
    uint me = get_local_id(0), from = 0;
    rows[0][me] = values[get_global_id(0)];
    for (uint reach = 1; reach < GROUP; reach *= 2, from ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[from ^ 1][me] = rows[from][me] + (me >= reach ? rows[from][me - reach] : 0);
    }
    sums[get_global_id(0)] = rows[from][me];
}

kernel void bitonic_sort(global uint *sorted, global const uint *values) {
    local uint keys[2 * GROUP];
    uint me = get_local_id(0), base = get_group_id(0) * 2 * GROUP;
    keys[me] = values[base + me];
    keys[me + GROUP] = values[base + me + GROUP];
    for (uint run = 2; run <= 2 * GROUP; run *= 2) {
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint low = 2 * me - (me & (gap - 1)), a = keys[low], b = keys[low + gap];
            if ((a > b) == ((low & run) == 0)) keys[low] = b, keys[low + gap] = a;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    sorted[base + me] = keys[me];
    sorted[base + me + GROUP] = keys[me + GROUP];
}
