kernel void count(global uint *counters) { counters[get_global_id(0)]++; }

kernel void spin(global uint *words, uint rounds) {
    uint x = get_global_id(0);
    while (rounds--) x = (x ^ x >> 7) * 1664525 + 1;
    words[get_global_id(0)] = x;
}

// Inputs are made on the device, and the host works out the few that it needs for its checks.
uint noise(uint seed) {
    uint x = (uint)get_global_id(0) * 0x9e3779b1 + seed * 0x85ebca6b;
    x = (x ^ x >> 16) * 0x7feb352d;
    x = (x ^ x >> 15) * 0x846ca68b;
    return x ^ x >> 16;
}

kernel void make_words(global uint *values, uint seed) { values[get_global_id(0)] = noise(seed); }
kernel void make_floats(global float *values, uint seed) { values[get_global_id(0)] = (noise(seed) >> 8) * 0x1p-24f; }
kernel void make_doubles(global double *values, uint seed) { values[get_global_id(0)] = (noise(seed) >> 8) * 0x1p-24; }
