// It reads first and writes last, so that a missing wait on either side shows.
kernel void mix_cells(global uint *cell, global const uint *a, global const uint *b,
                      global const uint *more_salt, uint salt, uint rounds) {
    uint x = *a * 31 ^ rotate(*b, 9u) ^ *more_salt ^ salt;
    while (rounds--) x = (x ^ x >> 7) * 1664525 + 1;
    *cell = x;
}

#define EACH_CELL(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) \
    DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15) DO(16)
#define PARAMETER(n) , global const uint *cell##n
#define FETCH(n) all[n] = *cell##n;

kernel void gather(global uint *all EACH_CELL(PARAMETER)) { EACH_CELL(FETCH) }
