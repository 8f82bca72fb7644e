// Counting with atomics.

kernel void local_histogram(global uint *counts, global const uint *words, uint count) {
    local uint ours[256];
    ours[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {
        uchar4 bytes = as_uchar4(words[i]);
        atomic_inc(&ours[bytes.x]);
        atomic_inc(&ours[bytes.y]);
        atomic_inc(&ours[bytes.z]);
        atomic_inc(&ours[bytes.w]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[get_local_id(0)], ours[get_local_id(0)]);
}

// The last counter is for all odd words together.
kernel void global_histogram(global uint *counts, global const uint *words, uint bins) {
    uint word = words[get_global_id(0)];
    atomic_inc(&counts[(word >> 8) % bins]);
    if (word & 1) atomic_inc(&counts[bins]);
}
