// Loops whose length differs from one work-item to the next.

// Every rounding is spelt out, since the count at the set's edge depends on each.
#pragma OPENCL FP_CONTRACT OFF

kernel void mandelbrot(global uint *counts, float step, uint most) {
    float real = fma((float)get_global_id(0), step, -2.0f), imaginary = fma((float)get_global_id(1), step, -1.0f);
    float x = 0, y = 0;
    uint count = 0;
    for (; count < most && fma(x, x, y * y) <= 4; count++) {
        float next = fma(x, x, fma(-y, y, real));
        y = fma(x + x, y, imaginary);
        x = next;
    }
    counts[get_global_id(1) * get_global_size(0) + get_global_id(0)] = count;
}

kernel void collatz(global uint *lengths) {
    uint length = 0;
    for (ulong n = get_global_id(0) + 1; n != 1; length++) n = n % 2 ? 3 * n + 1 : n / 2;
    lengths[get_global_id(0)] = length;
}

kernel void common_divisor(global uint *divisors, global const uint *left, global const uint *right) {
    uint a = left[get_global_id(0)], b = right[get_global_id(0)];
    while (b != 0) {
        uint rest = a % b;
        a = b;
        b = rest;
    }
    divisors[get_global_id(0)] = a;
}
